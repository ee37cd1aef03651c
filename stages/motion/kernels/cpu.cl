// Rows of bytes on a CPU: one vector register each.

#define LANES 16
typedef int16 Lanes;
typedef uchar16 Row;
typedef uchar16 __attribute__((aligned(1))) any_uchar16;
typedef ulong __attribute__((aligned(1))) any_ulong;
typedef uint __attribute__((aligned(1))) any_uint;

INLINE Row load_row(global const uchar *from, int width) {
    if (width == 16) return *(global const any_uchar16 *)from;
    return width == 8 ? as_uchar16((ulong2)(*(global const any_ulong *)from, 0)) : as_uchar16((uint4)(*(global const any_uint *)from, 0, 0, 0));
}

#define load_aligned_row load_row

INLINE Row average(Row a, Row b) { return convert_uchar16((convert_ushort16(a) + convert_ushort16(b) + (ushort)1) >> (ushort)1); }

#if defined __SSE2__ && defined __clang__
typedef ulong2 Sum;
typedef char sse_bytes __attribute__((vector_size(16)));

INLINE Sum add_sad(Sum sum, Row a, Row b, int width) {
    return sum + __builtin_astype(__builtin_ia32_psadbw128(__builtin_astype(a, sse_bytes), __builtin_astype(b, sse_bytes)), ulong2);
}

INLINE int total(Sum sum) { return (int)(sum.x + sum.y); }
#else
typedef ushort8 Sum;

INLINE Sum add_sad(Sum sum, Row a, Row b, int width) {
    Row d = max(a, b) - min(a, b);
    return sum + convert_ushort8(d.lo) + convert_ushort8(d.hi);
}

INLINE int total(Sum sum) { return sum.s0 + sum.s1 + sum.s2 + sum.s3 + sum.s4 + sum.s5 + sum.s6 + sum.s7; }
#endif

INLINE void add_sad_run(Sum *sums, Row current, global const uchar *from, int width, int run) {
    UNROLL for (int i = 0; i < run; i++) sums[i] = add_sad(sums[i], current, load_row(from + i, width), width);
}

INLINE int4 load_four(global const uchar *from) { return convert_int4(as_uchar4(*(global const any_uint *)from)); }
INLINE Lanes load_lanes(global const uchar *from) { return convert_int16(load_row(from, 16)); }
INLINE void store_lanes(global uchar *to, Lanes v) { *(global any_uchar16 *)to = convert_uchar16(v); }
INLINE Lanes lanes_of(const int *values) { return vload16(0, values); }

INLINE int sum_lanes(Lanes v) {
    int8 eight = v.lo + v.hi;
    int4 four = eight.lo + eight.hi;
    return four.x + four.y + four.z + four.w;
}
