// Vector building blocks for the CPU variant.

#define real float16
#define WIDTH 16
#define LANES ((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))

// On Intel's runtime the native functions are rough enough to move tone-mapped samples by a level or two.
#undef native_divide
#undef native_exp2
#undef native_log2
#define native_divide(a, b) ((a) / (b))
#define native_exp2(x) exp2(x)
#define native_log2(x) log2(x)

// Without AVX-512 there are sixteen registers that each hold half a float16, and shuffles are fast only within each
// 128-bit lane.
#if defined(__AVX__) && !defined(__AVX512F__)
#define NARROW_REGISTERS

// Transposes an 8 × 8 quarter of a 16 × 16 matrix of floats, given the quarter's top left corner.
INLINE void transpose_quarter(const float4 *corner, float8 *columns) {
    UNROLL for (int side = 0; side < 2; side++) {
        float8 row[4];
        UNROLL for (int i = 0; i < 4; i++) row[i] = (float8)(corner[4 * i + side], corner[4 * i + 16 + side]);
#define ZIP(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
        float8 a = ZIP(row[0], row[1], 0, 8, 1, 9, 4, 12, 5, 13), b = ZIP(row[0], row[1], 2, 10, 3, 11, 6, 14, 7, 15);
        float8 c = ZIP(row[2], row[3], 0, 8, 1, 9, 4, 12, 5, 13), d = ZIP(row[2], row[3], 2, 10, 3, 11, 6, 14, 7, 15);
        columns[4 * side] = ZIP(a, c, 0, 1, 8, 9, 4, 5, 12, 13);
        columns[4 * side + 1] = ZIP(a, c, 2, 3, 10, 11, 6, 7, 14, 15);
        columns[4 * side + 2] = ZIP(b, d, 0, 1, 8, 9, 4, 5, 12, 13);
        columns[4 * side + 3] = ZIP(b, d, 2, 3, 10, 11, 6, 7, 14, 15);
    }
}

INLINE void transpose(float16 *rows) {
    const float4 *from = (const float4 *)rows;
    float8 *to = (float8 *)rows, one[8], other[8];
    transpose_quarter(from, one);
    UNROLL for (int i = 0; i < 8; i++) to[2 * i] = one[i];
    transpose_quarter(from + 2, one);
    transpose_quarter(from + 32, other);
    UNROLL for (int i = 0; i < 8; i++) to[2 * i + 1] = other[i], to[2 * i + 16] = one[i];
    transpose_quarter(from + 34, one);
    UNROLL for (int i = 0; i < 8; i++) to[2 * i + 17] = one[i];
}
#else
// With AVX-512 each of these is one shuffle. The portable form, which joins two halves, would compile to three.
#ifdef __AVX512F__
#define EVEN(a, b) __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30)
#define ODD(a, b) __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31)
#else
#define EVEN(a, b) (float16)(a.even, b.even)
#define ODD(a, b) (float16)(a.odd, b.odd)
#endif

// Transposes 16 vectors in four rounds. Each round separates the even and the odd elements of every pair of vectors.
INLINE void transpose(float16 *rows) {
    UNROLL for (int round = 0; round < 4; round++) {
        float16 dealt[WIDTH];
        UNROLL for (int i = 0; i < WIDTH / 2; i++) {
            dealt[i] = EVEN(rows[2 * i], rows[2 * i + 1]);
            dealt[i + WIDTH / 2] = ODD(rows[2 * i], rows[2 * i + 1]);
        }
        UNROLL for (int i = 0; i < WIDTH; i++) rows[i] = dealt[i];
    }
}
#endif

// OpenCL runtimes build vloadn and vstoren from narrow accesses. An access through these unaligned types is one
// instruction.
#define UNALIGNED(type) typedef type __attribute__((aligned(1))) any_##type
UNALIGNED(uchar16);
UNALIGNED(ushort16);
UNALIGNED(ushort8);
UNALIGNED(float16);

#ifdef __clang__
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address))
#else
#define PREFETCH(address) prefetch(address, 1)
#endif
