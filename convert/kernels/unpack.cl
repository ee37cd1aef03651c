// Turns rows of any source into 16-bit samples, with whole vectors wherever that is possible.

#ifdef ANY_SOURCE
// In every packing, PACKET samples take a whole number of bytes, and fill a whole number of vectors.
#define PACKET 48
// An unpacked row has room for a packet before the staged samples, and for the vectors that are read past their end.
#define UNPACKED (STAGED + 4 * PACKET)

// An Unpacker reads samples from..to−1 of a plane's rows. For a Bayer mosaic, kept has the numbers of the three rows
// that were unpacked last.
typedef struct {
    global const Plane *plane;
    int from, to, kept[3];
} Unpacker;

#define BYTES_AT(at) (*(global const any_uchar16 *)(at))

INLINE ushort16 unpack_mipi10(global const uchar *at) {
    uchar16 a = BYTES_AT(at), b = BYTES_AT(at + 4);
    // Each word gets a sample's high byte, above the byte that holds the low bits of four samples.
    ushort16 words = (ushort16)(as_ushort8((uchar16)(a.s4041, a.s4243, a.s9596, a.s9798)),
                                as_ushort8((uchar16)(b.sA6A7, b.sA8A9, b.sFBFC, b.sFDFE)));
    ushort16 shared = words * (ushort16)(64, 16, 4, 1, 64, 16, 4, 1, 64, 16, 4, 1, 64, 16, 4, 1);
    return ((words & (ushort)0xFF00) | (shared & (ushort)0xC0)) >> (ushort)6;
}

INLINE ushort16 unpack_mipi12(global const uchar *at) {
    uchar16 a = BYTES_AT(at), b = BYTES_AT(at + 8);
    ushort16 upper = convert_ushort16((uchar16)(a.s0134, a.s679A, b.s4578, b.sABDE));
    ushort16 lower = convert_ushort16((uchar16)(a.s2255, a.s88BB, b.s6699, b.sCCFF));
    return upper << (ushort)4 |
           (lower * (ushort16)(16, 1, 16, 1, 16, 1, 16, 1, 16, 1, 16, 1, 16, 1, 16, 1) >> (ushort)4 & (ushort)15);
}

// Unpacks one packet. Each sample lies within two bytes, and a multiplication shifts it to the top of those bytes.
INLINE void unpack_tp10(global const uchar *at, any_ushort16 *to) {
    UNROLL for (int i = 0; i < 2; i++) {
        uchar16 a = BYTES_AT(at + 32 * i), b = BYTES_AT(at + 32 * i + 8), c = BYTES_AT(at + 32 * i + 16);
        ushort8 first = as_ushort8((uchar16)(a.s0112, a.s2345, a.s5667, a.s899A)) *
            (ushort8)(64, 16, 4, 64, 16, 4, 64, 16);
        ushort8 second = as_ushort8((uchar16)(b.s2345, b.s5667, b.s899A, b.sABCD)) *
            (ushort8)(4, 64, 16, 4, 64, 16, 4, 64);
        ushort8 third = as_ushort8((uchar16)(c.s5667, c.s899A, c.sABCD, c.sDEEF)) *
            (ushort8)(16, 4, 64, 16, 4, 64, 16, 4);
        any_ushort8 *eights = (any_ushort8 *)to + 3 * i;
        eights[0] = first >> (ushort)6, eights[1] = second >> (ushort)6, eights[2] = third >> (ushort)6;
    }
}

static void unpack_stored(PLANES, const Unpacker *u, int y, ushort *to) {
    int i = u->from;
#ifndef IMAGES
    global const uchar *row = ROW(u->plane, y);
    int whole = min(u->to + PACKET - 1, u->plane->row_samples) / PACKET * PACKET, packing = u->plane->packing;
    // These sizes of a sample are approximate, which is good enough for prefetching the row after next.
    int bits = packing == BYTES ? 8 : packing == WORDS16 ? 16 : packing == MIPI10 ? 10 : packing == TP10 ? 11 : 12;
    for (int at = i * bits / 8; at < whole * bits / 8; at += 64) PREFETCH(row + 2 * (long)u->plane->pitch + at);
#define EACH_VECTOR(value) for (; i < whole; i += WIDTH) *(any_ushort16 *)(to + i - u->from) = value
    if (packing == BYTES) EACH_VECTOR(convert_ushort16(BYTES_AT(row + i)));
    if (packing == WORDS16) EACH_VECTOR(*(global const any_ushort16 *)(row + 2 * i));
    if (packing == MIPI10) EACH_VECTOR(unpack_mipi10(row + (uint)i / 4 * 5));
    if (packing == MIPI12) EACH_VECTOR(unpack_mipi12(row + (uint)i / 2 * 3));
    for (; packing == TP10 && i < whole; i += PACKET)
        unpack_tp10(row + (uint)i / 3 * 4, (any_ushort16 *)(to + i - u->from));
#endif
    for (; i < u->to; i++) to[i - u->from] = stored(THE_PLANES, u->plane, i, y);
}

// Returns the mean of four values, rounded to the nearest, without overflowing 16 bits.
INLINE ushort16 mean_of_four(ushort16 a, ushort16 b, ushort16 c, ushort16 d) {
    const ushort16 two = 2, three = 3;
    return (a >> two) + (b >> two) + (c >> two) + (d >> two) +
        (((a & three) + (b & three) + (c & three) + (d & three) + two) >> two);
}

// Unpacks row y of a Bayer mosaic's green plane, with the same results as sample_at. mosaic caches the three stored
// rows that were unpacked last.
static void unpack_green(PLANES, Unpacker *u, int y, ushort mosaic[3][UNPACKED], ushort *to) {
    global const Plane *plane = u->plane;
    int count = u->to - u->from, rows[3] = {y > 0 ? y - 1 : 1, y, y + 1 < plane->rows ? y + 1 : y - 1};
    const ushort *near[3];
    for (int i = 0; i < 3; i++) {
        ushort *row = mosaic[rows[i] % 3] + WIDTH;
        near[i] = row;
        if (u->kept[rows[i] % 3] == rows[i]) continue;
        u->kept[rows[i] % 3] = rows[i];
        unpack_stored(THE_PLANES, u, rows[i], row);
        // At the picture's edges, these two samples are the mirrored neighbours. Elsewhere they affect only samples
        // that are not used.
        row[-1] = row[1], row[count] = row[count - 2];
    }
    short16 missing = convert_short16(((LANES + y + plane->green) & 1) == 0);
#define VECTOR_AT(row, i) (*(const any_ushort16 *)(near[row] + (i)))
    for (int i = 0; i < count; i += WIDTH) {
        ushort16 mean = mean_of_four(VECTOR_AT(1, i - 1), VECTOR_AT(1, i + 1), VECTOR_AT(0, i), VECTOR_AT(2, i));
        *(any_ushort16 *)(to + i) = missing ? mean : VECTOR_AT(1, i);
    }
}

INLINE void unpack_row(PLANES, Unpacker *u, int y, ushort mosaic[3][UNPACKED], ushort *to) {
    if (u->plane->green)
        unpack_green(THE_PLANES, u, y, mosaic, to);
    else
        unpack_stored(THE_PLANES, u, y, to);
}
#endif
