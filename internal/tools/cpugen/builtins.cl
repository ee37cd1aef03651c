// The OpenCL built-ins that the CPU kernels use, defined through clang's own built-ins. If a kernel uses any other
// built-in, cpugen reports it as undefined.

#define AHEAD_OF_TIME 1

// Item holds a work-item's IDs. cpugen passes it to each kernel as the first parameter, so get_group_id and
// get_local_id work only in a kernel's own body.
typedef struct {
    uint group[3], thread;
} Item;

#define get_group_id(axis) item.group[axis]
#define get_local_id(axis) item.thread

#define min(a, b) __builtin_elementwise_min(a, b)
#define max(a, b) __builtin_elementwise_max(a, b)
#define abs(x) __builtin_elementwise_abs(x)
#define clamp(x, low, high) min(max(x, low), high)
#define all(v) (__builtin_reduce_and(v) < 0)

#define convert_uchar16(v) __builtin_convertvector(v, uchar16)
#define convert_short16(v) __builtin_convertvector(v, short16)
#define convert_ushort8(v) __builtin_convertvector(v, ushort8)
#define convert_ushort16(v) __builtin_convertvector(v, ushort16)
#define convert_int4(v) __builtin_convertvector(v, int4)
#define convert_int16(v) __builtin_convertvector(v, int16)
#define convert_uint16(v) __builtin_convertvector(v, uint16)
#define convert_float16(v) __builtin_convertvector(v, float16)

#define BUILT_IN static inline __attribute__((always_inline, overloadable))

#define WHOLE_VECTORS(type)                                                              \
    typedef type##16 __attribute__((aligned(4))) loose_##type##16;                       \
    BUILT_IN type##16 vload16(int at, const type *from) { return ((const loose_##type##16 *)from)[at]; } \
    BUILT_IN void vstore16(type##16 v, int at, type *to) { ((loose_##type##16 *)to)[at] = v; }
WHOLE_VECTORS(int)
WHOLE_VECTORS(float)

// fmin and fmax are one instruction each on x86, where the standard's handling of NaN would take three. If a is NaN,
// the result is b.
BUILT_IN float16 fmin(float16 a, float16 b) { return a < b ? a : b; }
BUILT_IN float16 fmax(float16 a, float16 b) { return a > b ? a : b; }

// log2 takes a positive, normal number. It sums the series of atanh, on a mantissa between sqrt(1/2) and sqrt(2).
BUILT_IN float16 log2(float16 x) {
    int16 exponent = (as_int16(x) - 0x3F3504F3) >> 23;
    float16 mantissa = as_float16(as_int16(x) - (exponent << 23));
    float16 t = (mantissa - 1.0f) / (mantissa + 1.0f), square = t * t;
    float16 series = 2.0f + square * (2.0f / 3 + square * (2.0f / 5 + square * (2.0f / 7 + square * (2.0f / 9))));
    return convert_float16(exponent) + M_LOG2E_F * t * series;
}

// exp2 sums the Taylor series on the difference between x and the nearest integer. The result is clamped to the range
// of normal numbers.
BUILT_IN float16 exp2(float16 x) {
    x = fmin(fmax(x, (float16)-126.0f), (float16)127.0f);
    int16 whole = convert_int16(x + 127.5f);
    float16 r = (x - convert_float16(whole - 127)) * M_LN2_F;
    float16 series = 1.0f + r * (1.0f + r * (1.0f / 2 + r * (1.0f / 6 +
                     r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)))))));
    return series * as_float16(whole << 23);
}

#if defined __F16C__ || defined __aarch64__
typedef half __attribute__((ext_vector_type(16))) halves;
BUILT_IN ushort16 half_bits(float16 v) { return __builtin_astype(__builtin_convertvector(v, halves), ushort16); }
#else
// half_bits converts to half precision, rounding to the nearest with ties to even. For a subnormal result, adding 0.5
// moves the bits into place, and rounds them in the same way.
BUILT_IN ushort16 half_bits(float16 v) {
    int16 bits = as_int16(v) & 0x7FFFFFFF, sign = as_int16(v) >> 16 & 0x8000;
    int16 normal = (bits - ((127 - 15) << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
    int16 subnormal = as_int16(as_float16(bits) + 0.5f) - as_int(0.5f);
    int16 beyond = bits > 0x7F800000 ? (int16)0x7E00 : (int16)0x7C00;
    return convert_ushort16(sign | (bits >= (127 + 16) << 23 ? beyond : bits < (127 - 14) << 23 ? subnormal : normal));
}
#endif

typedef ushort16 __attribute__((aligned(2))) loose_ushort16;
#define vstore_half16(v, at, to) (((global loose_ushort16 *)(to))[at] = half_bits(v))
#define vstore_half(v, at, to) (((global ushort *)(to))[at] = half_bits((float16)(v)).s0)
