// Extraction copies decoded surfaces into the planes that the other kernels read. Those planes are upright, have 8
// bits, and are padded with their edge samples.

// Each work-item writes a strip that is LANES samples wide and STRIP rows high.
#define STRIP 8

// Extract matches the extract struct in picture.go, which describes its fields.
typedef struct {
    Plane source[3];
    int step[3], lead[3];
    int components, drop_bits, shift_x, shift_y;
    int left, top, width, height, transpose, flip_x, flip_y;
    int field, stretch;
    int picture, origin, pitch, rows, scale, unused[3];
} Extract;

// FETCH returns the top 8 bits of a sample. Only FETCH and the fast paths of the extract kernel read surfaces.
INLINE int FETCH(PLANES, global const Extract *e, int c, int x, int y) {
    return min((int)sample_at(THE_PLANES, &e->source[c],
                              (x >> e->shift_x) * e->step[c] + e->lead[c], y >> e->shift_y) >> e->drop_bits,
               255);
}

APART int luma_at(PLANES, global const Extract *e, int x, int y) {
    int sum = 128;
    ROLLED for (int c = 0; c < e->components; c++)
        sum += (e->components == 1 ? 256 : c == 0 ? 77 : c == 1 ? 150 : 29) * FETCH(THE_PLANES, e, c, x, y);
    return sum >> 8;
}

// source_rows returns the two rows of the surface whose mean is row v of the cropped picture. They differ only where a
// missing field is interpolated.
INLINE int2 source_rows(global const Extract *e, int v) {
    int y = e->top + v;
    if (e->field < 0) return (int2)(y, y);
    if (!e->stretch) return (int2)(e->top + 2 * v + ((e->top ^ e->field) & 1));
    if ((y & 1) == e->field) return (int2)(y, y);
    return (int2)(v > 0 ? y - 1 : y + 1, v + 1 < e->height ? y + 1 : y - 1);
}

APART int picture_at(PLANES, global const Extract *e, int x, int y) {
    if (e->components == 0) return 128;
    int width = e->transpose ? e->height : e->width, height = e->transpose ? e->width : e->height;
    x = clamp(x * e->scale, 0, width - 1);
    y = clamp(y * e->scale, 0, height - 1);
    if (e->flip_x) x = width - 1 - x;
    if (e->flip_y) y = height - 1 - y;
    int u = e->left + (e->transpose ? y : x);
    int2 rows = source_rows(e, e->transpose ? x : y);
    int first = luma_at(THE_PLANES, e, u, rows.x);
    return rows.x == rows.y ? first : (first + luma_at(THE_PLANES, e, u, rows.y) + 1) >> 1;
}

KERNEL extract(global const Plan *plan, global const Extract *extracts, PLANES, global uchar *restrict pictures) {
    global const Extract *e = extracts + LAYER;
    int across = e->pitch / LANES, x = ITEM % across * LANES - PAD, top = ITEM / across * STRIP - PAD;
    global uchar *to = pictures + (long)e->picture * plan->picture_bytes + e->origin + x;
// A plain source is an aligned 8-bit plane that needs no rotation, flip or scaling. Its rows can be loaded directly.
#ifdef IMAGES
    const bool plain = false;
    global const uchar *column = 0;
#else
    bool plain = e->components == 1 && e->step[0] == 1 && e->source[0].packing == BYTES && e->source[0].aligned &&
                 e->scale == 1 && !(e->transpose | e->flip_x | e->flip_y);
    global const uchar *column = ROW_IN(plane0, e->source, 0) + e->left + x;
#endif
    int pitch = e->source[0].pitch;
    fetch_ahead(to - x - PAD + (top + STRIP) * e->pitch, ITEM % across, STRIP * LANES);
    if (plain) fetch_ahead(column - x + (long)(e->top + top + STRIP) * pitch, ITEM % across, STRIP * LANES);
    if (plain && e->field < 0 && x >= 0 && x + LANES <= e->width && top >= 0 && top + STRIP <= e->height) {
        int to_pitch = e->pitch;
        column += (long)(e->top + top) * pitch;
        UNROLL for (int r = 0; r < STRIP; r++)
            store_lanes(to + (top + r) * to_pitch, load_lanes(column + (long)r * pitch));
        return;
    }
    ROLLED for (int y = top; y < min(top + STRIP, e->rows - PAD); y++) {
        Lanes samples;
        if (plain && x >= 0 && x + LANES <= e->width) {
            int2 rows = source_rows(e, clamp(y, 0, e->height - 1));
            samples = load_lanes(column + (long)rows.x * pitch);
            if (rows.x != rows.y) samples = (samples + load_lanes(column + (long)rows.y * pitch) + (Lane)1) >> (Lane)1;
        } else if (plain && (x + LANES <= 0 || x >= e->width)) {
            samples = (Lane)picture_at(THE_PLANES, e, x, y);
        } else {
            int values[LANES];
            UNROLL for (int i = 0; i < LANES; i++) values[i] = picture_at(THE_PLANES, e, x + i, y);
            samples = lanes_of(values);
        }
        store_lanes(to + y * e->pitch, samples);
    }
}
