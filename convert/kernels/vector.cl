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

// Taking the even and the odd elements of each pair of vectors, four times over, transposes sixteen of them.
INLINE void transpose(float16 *rows) {
    UNROLL for (int round = 0; round < 4; round++) {
        float16 dealt[WIDTH];
        UNROLL for (int i = 0; i < WIDTH / 2; i++) {
            dealt[i] = (float16)(rows[2 * i].even, rows[2 * i + 1].even);
            dealt[i + WIDTH / 2] = (float16)(rows[2 * i].odd, rows[2 * i + 1].odd);
        }
        UNROLL for (int i = 0; i < WIDTH; i++) rows[i] = dealt[i];
    }
}

// Runtimes build vloadn and vstoren from narrow pieces. These are one instruction each.
#define UNALIGNED(type) typedef type __attribute__((aligned(1))) any_##type
UNALIGNED(uchar16);
UNALIGNED(ushort16);
UNALIGNED(float16);

// A tensor is far larger than the cache, so whole lines of it are written without first being read.
#ifdef __clang__
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#define STREAM(value, address) __builtin_nontemporal_store(value, address)
#else
#define PREFETCH(address) prefetch(address, 1)
#define STREAM(value, address) (*(address) = (value))
#endif
