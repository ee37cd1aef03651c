// Operations on rows of samples, for a CPU. A row is one vector register. gpu.cl defines the same operations for a GPU.

// VECTORS tells the compiler that the kernels are already vectorized. Intel's runtime would otherwise also vectorize
// across work-items, which takes minutes to compile and makes 64-bit divisions trap.
#define VECTORS __attribute__((vec_type_hint(uchar16)))
#define LANES 16
typedef short Lane;
typedef short16 Lanes;
typedef int16 Wide;
#define WIDEN convert_int16
#define NARROW convert_short16
typedef uchar16 Row;
typedef uchar16 __attribute__((aligned(1))) any_uchar16;
typedef ulong __attribute__((aligned(1))) any_ulong;
typedef uint __attribute__((aligned(1))) any_uint;

// fetch_ahead prefetches one work-item's share of a band of rows further down the plane. The work-items move along more
// rows at once than the processor's own prefetcher can follow. The shares are consecutive in memory, starting at band,
// because memory serves that order best.
INLINE void fetch_ahead(global const uchar *band, int share, int bytes) {
#ifdef __clang__
    UNROLL for (int at = 0; at < bytes; at += 64)
        __builtin_prefetch((const void *)(size_t)(band + share * bytes + at), 0, 2);
#endif
}

INLINE Row load_row(global const uchar *from, int width) {
    if (width == 16) return *(global const any_uchar16 *)from;
    return width == 8 ? as_uchar16((ulong2)(*(global const any_ulong *)from, 0))
                      : as_uchar16((uint4)(*(global const any_uint *)from, 0, 0, 0));
}

#define load_aligned_row load_row

typedef global const uchar *Rows;
INLINE Rows rows_at(global const uchar *from) { return from; }
INLINE Row row_of(Rows rows, int at, int width) { return load_row(rows + at, width); }

INLINE Row repeated(int sample) { return (Row)((uchar)sample); }

#if defined __SSE2__ && defined __clang__
typedef ulong2 Sum;
typedef char sse_bytes __attribute__((vector_size(16)));

INLINE Sum add_sad(Sum sum, Row a, Row b, int width) {
    return sum + __builtin_astype(
        __builtin_ia32_psadbw128(__builtin_astype(a, sse_bytes), __builtin_astype(b, sse_bytes)), ulong2);
}

INLINE int total(Sum sum) { return (int)(sum.x + sum.y); }

INLINE Row average(Row a, Row b) {
    return __builtin_astype(
        __builtin_ia32_pavgb128(__builtin_astype(a, sse_bytes), __builtin_astype(b, sse_bytes)), Row);
}
#else
INLINE Row average(Row a, Row b) { return (a | b) - ((a ^ b) >> (uchar)1); }

typedef ushort8 Sum;

INLINE Sum add_sad(Sum sum, Row a, Row b, int width) {
    Row d = max(a, b) - min(a, b);
    return sum + convert_ushort8(d.lo) + convert_ushort8(d.hi);
}

INLINE int total(Sum sum) { return sum.s0 + sum.s1 + sum.s2 + sum.s3 + sum.s4 + sum.s5 + sum.s6 + sum.s7; }
#endif

// TwoRows holds two rows of a block, which AVX2 compares at once. TwoSums accumulates their SADs.
typedef ulong4 TwoRows;
INLINE TwoRows two_rows(global const uchar *one, global const uchar *other) {
    return (ulong4)(as_ulong2(load_row(one, 16)), as_ulong2(load_row(other, 16)));
}

#if defined __AVX2__ && defined __clang__
typedef char avx_bytes __attribute__((vector_size(32)));
#define ON_BYTES(f, a, b) __builtin_astype(f(__builtin_astype(a, avx_bytes), __builtin_astype(b, avx_bytes)), ulong4)
typedef ulong4 TwoSums;
INLINE TwoSums add_sads(TwoSums sums, TwoRows a, TwoRows b) { return sums + ON_BYTES(__builtin_ia32_psadbw256, a, b); }
INLINE TwoRows averages(TwoRows a, TwoRows b) { return ON_BYTES(__builtin_ia32_pavgb256, a, b); }
INLINE TwoRows both_saturated(TwoRows a, Row b) {
    typedef uchar __attribute__((vector_size(32))) unsigned_bytes;
    TwoRows twice = (ulong4)(as_ulong2(b), as_ulong2(b));
    unsigned_bytes one = __builtin_astype(a, unsigned_bytes), other = __builtin_astype(twice, unsigned_bytes);
    return __builtin_astype(one + __builtin_elementwise_min(other, ~one), ulong4);
}
INLINE Sum joined(TwoSums sums) { return sums.lo + sums.hi; }
INLINE ulong four_totals(TwoSums a, TwoSums b, TwoSums c, TwoSums d) {
    Sum all = joined(a | b << 16 | c << 32 | d << 48);
    return all.x + all.y;
}
#else
typedef Sum TwoSums;
INLINE TwoSums add_sads(TwoSums sums, TwoRows a, TwoRows b) {
    return add_sad(add_sad(sums, as_uchar16(a.lo), as_uchar16(b.lo), 16), as_uchar16(a.hi), as_uchar16(b.hi), 16);
}
INLINE TwoRows averages(TwoRows a, TwoRows b) {
    return (ulong4)(as_ulong2(average(as_uchar16(a.lo), as_uchar16(b.lo))),
                    as_ulong2(average(as_uchar16(a.hi), as_uchar16(b.hi))));
}
INLINE TwoRows both_saturated(TwoRows a, Row b) {
    Row one = as_uchar16(a.lo), other = as_uchar16(a.hi);
    return (ulong4)(as_ulong2(one + min(b, ~one)), as_ulong2(other + min(b, ~other)));
}
INLINE Sum joined(TwoSums sums) { return sums; }
INLINE ulong four_totals(TwoSums a, TwoSums b, TwoSums c, TwoSums d) {
    return total(a) | (ulong)total(b) << 16 | (ulong)total(c) << 32 | (ulong)total(d) << 48;
}
#endif

// RUN is the number of positions that run_sads takes at once. A CPU always takes a whole vector of them.
#define RUN(wanted) 16

#if defined __AVX2__ && defined __clang__
#define TWICE(low, high) __builtin_astype((ulong4)(as_ulong2(low), as_ulong2(high)), avx_bytes)
// QUAD_SADS compares the row's i-th group of four samples at sixteen positions.
#define QUAD_SADS(places, row, i) \
    __builtin_astype(__builtin_ia32_mpsadbw256(places, row, ((i) | (i) % 2 << 2) * 9), ushort16)

INLINE ushort16 row_sads(global const uchar *current, global const uchar *from, int width) {
    Row row = load_row(current, width), middle = load_row(from + 8, 16);
    avx_bytes both = TWICE(row, row), near = TWICE(load_row(from, 16), middle),
              far = TWICE(middle, load_row(from + 16, 16));
    ushort16 sads = QUAD_SADS(near, both, 0);
    if (width > 4) sads += QUAD_SADS(near, both, 1);
    return width > 8 ? sads + QUAD_SADS(far, both, 2) + QUAD_SADS(far, both, 3) : sads;
}

// eight_sads_twice compares eight samples at eight positions in each of two rows.
INLINE ushort16 eight_sads_twice(global const uchar *current, global const uchar *one, global const uchar *other) {
    avx_bytes row = __builtin_astype((ulong4)*(global const any_ulong *)current, avx_bytes),
              places = __builtin_astype(two_rows(one, other), avx_bytes);
    return QUAD_SADS(places, row, 0) + QUAD_SADS(places, row, 1);
}

INLINE bool all_above(ushort16 v, int limit) {
    return __builtin_ia32_pmovmskb256(__builtin_astype(v <= (ushort)limit, avx_bytes)) == 0;
}
#else
INLINE ushort16 row_sads(global const uchar *current, global const uchar *from, int width) {
    ushort16 sads = 0;
    UNROLL for (int x = 0; x < width; x++) {
        Row a = current[x], b = load_row(from + x, 16);
        sads += convert_ushort16(max(a, b) - min(a, b));
    }
    return sads;
}

INLINE ushort16 eight_sads_twice(global const uchar *current, global const uchar *one, global const uchar *other) {
    ushort16 sads = 0;
    UNROLL for (int x = 0; x < 8; x++) {
        Row a = current[x],
            b = as_uchar16((ulong2)(*(global const any_ulong *)(one + x), *(global const any_ulong *)(other + x)));
        sads += convert_ushort16(max(a, b) - min(a, b));
    }
    return sads;
}

INLINE bool all_above(ushort16 v, int limit) { return all(v > (ushort)limit); }
#endif

// run_sads computes a block's SAD at a run of neighbouring positions. It gives up and returns false as soon as every
// SAD is above the limit.
INLINE bool run_sads(global const uchar *current, global const uchar *from, int pitch, int width, int height, int run,
                     int limit, int *sads) {
    ushort16 sums = 0;
    ROLLED for (int at = 0; at < height * pitch; at += 2 * pitch) {
        sums += row_sads(current + at, from + at, width) + row_sads(current + at + pitch, from + at + pitch, width);
        if (all_above(sums, min(limit, 65535))) return false;
    }
    vstore16(convert_int16(sums), 0, sads);
    return true;
}

INLINE int4 load_four(global const uchar *from) { return convert_int4(as_uchar4(*(global const any_uint *)from)); }
INLINE Lanes load_lanes(global const uchar *from) { return convert_short16(load_row(from, 16)); }
INLINE void load_taps(global const uchar *at, Lanes *taps) {
    UNROLL for (int i = 0; i < 6; i++) taps[i] = load_lanes(at + i - 2);
}
INLINE void store_lanes(global uchar *to, Lanes v) { *(global any_uchar16 *)to = convert_uchar16(v); }
INLINE Lanes lanes_of(const int *values) { return NARROW(vload16(0, values)); }

INLINE int sum_wide(Wide v) {
    int8 eight = v.lo + v.hi;
    int4 four = eight.lo + eight.hi;
    return four.x + four.y + four.z + four.w;
}
