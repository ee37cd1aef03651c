// Both steps of resampling in 16-bit integers, for planes of 8-bit samples on x86. A vector holds twice as many samples
// as it does in floats. A staged sample is (level − 128) × 128.

#if defined __clang__ && defined __AVX2__ && !defined ANY_SOURCE
#define HAS_INTEGER_RESAMPLING
#define INTEGER_ONE 16384
// STAGED_PAIRS pairs of columns are staged at a time, and BLOCK columns are filtered vertically at a time.
#define STAGED_PAIRS 1024
#define BLOCK 64

typedef char __attribute__((vector_size(BLOCK), aligned(1))) Bytes;
typedef short __attribute__((vector_size(BLOCK))) Words;
typedef long __attribute__((vector_size(BLOCK))) Quads;
#define NOTHING(type) __builtin_astype((int16)0, type)

#ifdef __AVX512BW__
#define SCALE_WORDS(a, b) __builtin_ia32_pmulhrsw512(a, b)
#define DOT_PAIRS(a, b) __builtin_astype(__builtin_ia32_pmaddwd512(a, b), int16)
#else
typedef short __attribute__((vector_size(BLOCK / 2))) HalfOfWords;
#define HALF(words, which) __builtin_astype(__builtin_astype(words, int16).which, HalfOfWords)
#define BY_HALVES(f, a, b) \
    ((int16)(__builtin_astype(f(HALF(a, lo), HALF(b, lo)), int8), __builtin_astype(f(HALF(a, hi), HALF(b, hi)), int8)))
#define SCALE_WORDS(a, b) __builtin_astype(BY_HALVES(__builtin_ia32_pmulhrsw256, a, b), Words)
#define DOT_PAIRS(a, b) BY_HALVES(__builtin_ia32_pmaddwd256, a, b)
#endif

// RAISE takes eight of every sixteen bytes, from byte i on, and makes each the high byte of a word. It compiles to one
// unpack instruction.
#define EIGHT(i) \
    i, i + 64, i + 1, i + 65, i + 2, i + 66, i + 3, i + 67, i + 4, i + 68, i + 5, i + 69, i + 6, i + 70, i + 7, i + 71
#define RAISE(bytes, i) \
    __builtin_astype(__builtin_shufflevector(NOTHING(Bytes), bytes, EIGHT(i), EIGHT(i + 16), EIGHT(i + 32), \
                                             EIGHT(i + 48)), Words)

static Bytes fetch_last_bytes(global const uchar *row, int count) {
    char bytes[BLOCK] = {0};
    for (int i = 0; i < count; i++) bytes[i] = row[i];
    return *(Bytes *)bytes;
}

// Filters one block vertically for one row of cells, into two vectors of pairs that are WIDTH apart in staged. Only
// present bytes of each row may be read.
INLINE void blend_block(global const uchar *row, long pitch, const int *weights, int taps, int present,
                        float16 *staged) {
    Words low = NOTHING(Words), high = NOTHING(Words);
    ROLLED for (int t = 0; t < taps; t++, row += pitch) {
        // The next row of cells will read this row.
        PREFETCH(row + taps * pitch);
        Bytes bytes = (present < BLOCK ? fetch_last_bytes(row, present) : *(global const Bytes *)row) ^ (char)-128;
        Words weight = __builtin_astype((int16)weights[t], Words);
        low += SCALE_WORDS(RAISE(bytes, 0), weight);
        high += SCALE_WORDS(RAISE(bytes, 8), weight);
    }
    Quads a = __builtin_astype(low, Quads), b = __builtin_astype(high, Quads);
    staged[0] = __builtin_astype(__builtin_shufflevector(a, b, 0, 1, 8, 9, 2, 3, 10, 11), float16);
    staged[WIDTH] = __builtin_astype(__builtin_shufflevector(a, b, 4, 5, 12, 13, 6, 7, 14, 15), float16);
}

// Stages columns from..to−1, rounded up to a whole block. staged has the type float16 only so that transpose can move
// the pairs' bits.
INLINE void blend_rows_in_integers(PLANES, const Band *band, global const Pass *pass, int from, int to,
                                   float16 *staged) {
    global const int *first = band->tables + pass->y_table;
    long pitch = pass->from.pitch;
    int taps = pass->y_taps, count = band->count_v;
    for (int r = 0; r < WIDTH; r++) {
        int v = clamp(band->v + r, 0, count - 1), weights[32], given = 0, at = from;
        float sum = 0;
        for (int t = 0; t < taps; t++) {
            sum += ((global const float *)first)[(t + 1) * count + v];
            int weight = (int)((sum + 1) * INTEGER_ONE + 0.5f) - INTEGER_ONE - given;
            given += weight;
            weights[t] = (uint)(ushort)weight * 0x10001;
        }
        global const uchar *row = ROW_IN(plane0, &pass->from, first[v]);
        // A block may run on into the rows below, but not out of the plane.
        long readable = (pass->from.rows - first[v] - taps) * pitch + pass->from.row_samples;
        for (; at < to && at + BLOCK <= readable; at += BLOCK)
            blend_block(row + at, pitch, weights, taps, BLOCK, staged + (at - from) / 2 + r);
        if (at < to)
            blend_block(row + at, pitch, weights, taps, min(pass->from.row_samples - at, BLOCK - 1),
                        staged + (at - from) / 2 + r);
    }
}

INLINE void blend_pairs(const float16 *staged, global const int *first, global const int *weights, int count,
                        int pairs, int many, float16 *cells) {
    const Words *samples[CELLS];
    int16 sums[CELLS] = {0};
    UNROLL for (int i = 0; i < many; i++) samples[i] = (const Words *)staged + first[i];
    ROLLED for (int p = 0; p < pairs; p++, weights += count)
        UNROLL for (int i = 0; i < many; i++)
            sums[i] += DOT_PAIRS(samples[i][p], __builtin_astype((int16)weights[i], Words));
    UNROLL for (int i = 0; i < many; i++) cells[i] = convert_float16(sums[i]) * (1.0f / 128 / INTEGER_ONE) + 128;
}

// Resamples columns low..high−1 of the picture into a tile's plane, which starts at column left. The host has checked
// that the taps are few, and that no sum overflows.
//
// If wants_rows is set, each complete group of WIDTH columns is transposed back into rows, and the function returns how
// many columns that covered. Each transposition is done next to the filtering, while the vectors are still in the L1
// cache.
static int resample_in_integers(PLANES, const Band *band, global const Pass *pass, int left, int low, int high,
                                bool wants_rows, float16 *plane) {
    float16 staged[STAGED_PAIRS];
    global const int *first = band->tables + pass->pair_table, *weights = first + band->count_u;
    int pairs = pass->pairs, count = band->count_u, finished = 0;
    for (int u = low; u < high;) {
        int begin = first[u] & -(BLOCK / 2), end = high, ready = begin;
        while (first[end - 1] + pairs - begin > STAGED_PAIRS) end = u + (end - u + 1) / 2;
        blend_rows_in_integers(THE_PLANES, band, pass, 2 * begin,
                               min(2 * (first[end - 1] + pairs), pass->from.row_samples), staged);
        while (u < end) {
            int many = u + CELLS <= end ? CELLS : 1;
            for (; ready < first[u + many - 1] + pairs; ready += WIDTH) transpose(staged + ready - begin);
            if (many == CELLS)
                blend_pairs(staged - begin, first + u, weights + u, count, pairs, CELLS, plane + u - left);
            else
                blend_pairs(staged - begin, first + u, weights + u, count, pairs, 1, plane + u - left);
            u += many;
            for (; wants_rows && finished + WIDTH <= u - left; finished += WIDTH) transpose(plane + finished);
        }
    }
    return finished;
}
#endif
