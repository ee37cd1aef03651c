// The CPU's first step, in floats: vertical filtering, for each of a band's rows. Each group of WIDTH columns becomes
// WIDTH consecutive vectors in staged, one for each row.

// RUN vectors of 8-bit samples make up a cache line.
#define RUN 4

#ifdef ANY_SOURCE
// Unpacked rows are cached, because the taps of neighbouring rows of cells overlap.
#define KEPT_ROWS 16

// Stages samples from..to−1, rounded up to a whole vector.
static void blend_rows(PLANES, const Band *band, global const Pass *pass, int from, int to, float16 *staged,
                       int sample_bytes) {
    global const int *first = band->tables + pass->y_table;
    int count = band->count_v, taps = pass->y_taps, kept[KEPT_ROWS];
    // The green plane of a Bayer mosaic needs one more sample on each side.
    Unpacker unpacker = {&pass->from, max(from - 1, 0) / PACKET * PACKET, min(to + 1, pass->from.row_samples),
                         {-1, -1, -1}};
    ushort rows[KEPT_ROWS][UNPACKED], mosaic[3][UNPACKED];
    for (int i = 0; i < KEPT_ROWS; i++) kept[i] = -1;
    for (int r = 0; r < WIDTH; r++) {
        int v = clamp(band->v + r, 0, count - 1);
        for (int tap = 0; tap < taps; tap += KEPT_ROWS) {
            int top = first[v] + tap, some = min(taps - tap, KEPT_ROWS);
            float weights[KEPT_ROWS];
            for (int y = top; y < top + some; y++) {
                if (kept[y % KEPT_ROWS] != y) unpack_row(THE_PLANES, &unpacker, y, mosaic, rows[y % KEPT_ROWS]);
                kept[y % KEPT_ROWS] = y;
                weights[y - top] = ((global const float *)first)[(tap + y - top + 1) * count + v];
            }
            for (int at = 0; at < to - from; at += RUN * WIDTH) {
                float16 sum[RUN] = {0};
                ROLLED for (int t = 0; t < some; t++) {
                    const any_ushort16 *row =
                        (const any_ushort16 *)(rows[(uint)(top + t) % KEPT_ROWS] + from - unpacker.from + at);
                    UNROLL for (int i = 0; i < RUN; i++) sum[i] += weights[t] * convert_float16(convert_int16(row[i]));
                }
                UNROLL for (int i = 0; i < RUN; i++)
                    staged[at + i * WIDTH + r] = tap ? staged[at + i * WIDTH + r] + sum[i] : sum[i];
            }
        }
    }
}
#else
// FETCH gives WIDTH samples from a row.
#define FETCH(row, sample_bytes) \
    convert_float16(sample_bytes == 1 ? convert_int16(*(global const any_uchar16 *)(row)) \
                                      : convert_int16(*(global const any_ushort16 *)(row)))

// Does what FETCH does at the end of a row, where fewer than WIDTH samples remain.
static float16 fetch_tail(global const uchar *row, int samples, int sample_bytes) {
    float values[WIDTH] = {0};
    for (int i = 0; i < samples; i++) values[i] = sample_bytes == 1 ? row[i] : ((global const ushort *)row)[i];
    return vload16(0, values);
}

// Filters a run of vectors vertically for one row of cells, and writes them to every WIDTH-th element of sums.
INLINE void blend_run(global const uchar *row, long pitch, global const float *weight, int count, int taps,
                      float16 *sums, int vectors, int sample_bytes) {
    float16 sum[RUN] = {0};
    ROLLED for (int t = 0; t < taps; t++, row += pitch, weight += count) {
        // The next row of cells will read this row.
        PREFETCH(row + taps * pitch);
        UNROLL for (int i = 0; i < vectors; i++)
            sum[i] += *weight * FETCH(row + i * WIDTH * sample_bytes, sample_bytes);
    }
    UNROLL for (int i = 0; i < vectors; i++) sums[i * WIDTH] = sum[i];
}

// Stages samples from..to−1, rounded up to a whole vector.
INLINE void blend_rows(PLANES, const Band *band, global const Pass *pass, int from, int to, float16 *staged,
                       int sample_bytes) {
    global const int *first = band->tables + pass->y_table;
    long pitch = pass->from.pitch;
    int taps = pass->y_taps, count = band->count_v, wanted = to - from, present = pass->from.row_samples - from;
    int whole = min(wanted + WIDTH - 1, present) / WIDTH * WIDTH;
    for (int r = 0; r < WIDTH; r++) {
        int v = clamp(band->v + r, 0, count - 1), at = 0;
        global const uchar *row = ROW_IN(plane0, &pass->from, first[v]) + from * sample_bytes;
        global const float *weight = (global const float *)first + count + v;
        for (; at + RUN * WIDTH <= whole; at += RUN * WIDTH)
            blend_run(row + at * sample_bytes, pitch, weight, count, taps, staged + at + r, RUN, sample_bytes);
        for (; at < whole; at += WIDTH)
            blend_run(row + at * sample_bytes, pitch, weight, count, taps, staged + at + r, 1, sample_bytes);
        if (at < wanted) {
            staged[at + r] = 0;
            for (int t = 0; t < taps; t++)
                staged[at + r] += weight[t * count] *
                    fetch_tail(row + t * pitch + at * sample_bytes, present - at, sample_bytes);
        }
    }
}
#endif
