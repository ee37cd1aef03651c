// Operations on rows of samples, for a GPU. A word holds four samples, which are loaded from aligned addresses and
// shifted into place. cpu.cl defines the same operations for a CPU.

// WORD_ROWS selects the GPU's code in other files. Lanes holds LANES samples for arithmetic. A Row holds up to 16
// samples as bytes, and a Sum accumulates SADs.
#define VECTORS
#define WORD_ROWS
#define LANES 4
typedef int Lane;
typedef int4 Lanes;
typedef int4 Wide;
#define WIDEN
#define NARROW
typedef uint4 Row;
typedef uint Sum;

// Only CPUs prefetch.
INLINE void fetch_ahead(global const uchar *band, int share, int bytes) {}

INLINE uint sad_word(uint a, uint b, uint sum) {
#if defined PTX || defined __NV_CL_C_VERSION
    __asm__("vabsdiff4.u32.u32.u32.add %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#else
    uchar4 d = abs_diff(as_uchar4(a), as_uchar4(b));
    return sum + d.x + d.y + d.z + d.w;
#endif
}

// straddle returns the word that starts (bytes % 4) bytes into low, and continues in high.
INLINE uint straddle(uint low, uint high, uint bytes) { return (uint)(((ulong)high << 32 | low) >> (8 * bytes & 31)); }

// Rows is the address of a block, as an aligned address plus a skew in bytes. Pitches are multiples of 16, so every row
// of the block has the same skew.
typedef struct {
    global const uchar *aligned;
    uint skew;
} Rows;

INLINE Rows rows_at(global const uchar *from) {
    uint skew = (size_t)from & 7;
    return (Rows){from - skew, skew};
}

// either is a function of values, so that the compiler selects between registers and does not index an array.
INLINE uint either(bool first, uint a, uint b) { return first ? a : b; }

// load_words loads count words, starting at byte offset `at` in the block. Neighbouring work-items read different cache
// lines, so loading two words at a time costs no more than loading one.
INLINE void load_words(Rows rows, int at, int count, uint *words) {
    uint loaded[10];
    UNROLL for (int i = 0; i < count + 2; i += 2) {
        uint2 two = ((global const uint2 *)(rows.aligned + at))[i / 2];
        loaded[i] = two.x, loaded[i + 1] = two.y;
    }
    UNROLL for (int i = 0; i < count + 1; i++) loaded[i] = either(rows.skew & 4, loaded[i + 1], loaded[i]);
    UNROLL for (int i = 0; i < count; i++) words[i] = straddle(loaded[i], loaded[i + 1], rows.skew);
}

INLINE Row row_of(Rows rows, int at, int width) {
    uint words[4] = {0};
    load_words(rows, at, width / 4, words);
    return (Row)(words[0], words[1], words[2], words[3]);
}

INLINE Row load_aligned_row(global const uchar *from, int width) {
    if (width == 16) return *(global const uint4 *)from;
    return width == 8 ? (Row)(*(global const uint2 *)from, 0, 0) : (Row)(*(global const uint *)from, 0, 0, 0);
}

// average returns the mean of each pair of bytes, rounded up.
INLINE Row average(Row a, Row b) { return (a | b) - ((a ^ b) >> 1 & 0x7F7F7F7Fu); }

INLINE Row repeated(int sample) { return (Row)(sample * 0x01010101u); }

INLINE Row add_saturated(Row a, Row b) {
    Row sum = ((a & 0x7F7F7F7Fu) + (b & 0x7F7F7F7Fu)) ^ ((a ^ b) & 0x80808080u);
    Row carries = ((a & b) | ((a | b) & ~sum)) & 0x80808080u;
    return sum | (carries >> 7) * 255u;
}

INLINE Sum add_sad(Sum sum, Row a, Row b, int width) {
    sum = sad_word(a.x, b.x, sum);
    if (width > 4) sum = sad_word(a.y, b.y, sum);
    return width > 8 ? sad_word(a.w, b.w, sad_word(a.z, b.z, sum)) : sum;
}

INLINE int total(Sum sum) { return sum; }

// add_sad_run adds a row's SAD at each of `run` neighbouring positions. The positions share their loads and shifts,
// which all stay in registers.
INLINE void add_sad_run(Sum *sums, Row current, Rows from, int at, int width, int run) {
    uint words[9] = {0};
    load_words(from, at, (width + run) / 4, words);
    UNROLL for (int i = 0; i < run; i++) {
        const uint *w = words + i / 4;
        Row moved = (Row)(straddle(w[0], w[1], i % 4), straddle(w[1], w[2], i % 4), straddle(w[2], w[3], i % 4),
                          straddle(w[3], w[4], i % 4));
        sums[i] = add_sad(sums[i], current, moved, width);
    }
}

// RUN is the number of positions that run_sads takes at once.
#define RUN(wanted) (wanted)

// run_sads computes a block's SAD at `run` neighbouring positions. Only the CPU's version stops early at the limit.
INLINE bool run_sads(global const uchar *current, global const uchar *from, int pitch, int width, int height, int run,
                     int limit, int *sads) {
    Sum sums[16] = {0};
    Rows rows = rows_at(from);
    ROLLED for (int at = 0; at < height * pitch; at += 2 * pitch) {
        add_sad_run(sums, load_aligned_row(current + at, width), rows, at, width, run);
        add_sad_run(sums, load_aligned_row(current + at + pitch, width), rows, at + pitch, width, run);
    }
    UNROLL for (int i = 0; i < run; i++) sads[i] = total(sums[i]);
    return true;
}

INLINE int4 load_four(global const uchar *from) {
    // This function also reads the caller's surfaces, which have no padding, so it touches only the words that it
    // needs.
    uint skew = (size_t)from & 3;
    global const uint *aligned = (global const uint *)(from - skew);
    uint word = straddle(aligned[0], aligned[skew != 0], skew);
    return (int4)(word & 255, word >> 8 & 255, word >> 16 & 255, word >> 24);
}

INLINE Lanes load_lanes(global const uchar *from) { return load_four(from); }

// load_taps loads the six inputs of the half-pixel filter. They start from two samples before `at` to three samples
// after it. `at` must be aligned to a word.
INLINE void load_taps(global const uchar *at, Lanes *taps) {
    int samples[9];
    UNROLL for (int i = 2; i < 11; i++) samples[i - 2] = ((global const uint *)at)[i / 4 - 1] >> 8 * (i % 4) & 255;
    UNROLL for (int i = 0; i < 6; i++) taps[i] = (Lanes)(samples[i], samples[i + 1], samples[i + 2], samples[i + 3]);
}

INLINE void store_lanes(global uchar *to, Lanes v) {
    *(global uint *)to = v.x | v.y << 8 | v.z << 16 | (uint)v.w << 24;
}
INLINE Lanes lanes_of(const int *values) { return (Lanes)(values[0], values[1], values[2], values[3]); }
INLINE int sum_wide(Wide v) { return v.x + v.y + v.z + v.w; }
