// sample_at reads one sample of any surface. Plane matches Source in source.go byte for byte, and its fields are
// described there.

enum { BYTES = 1, WORDS16, TP10, MIPI10, MIPI12 };

typedef struct __attribute__((aligned(16))) {
    ulong origin;
    int pitch, row_samples;
    int packing, rows, argument, green;
    int aligned, texel, levels, lift;
} Plane;

// OpenCL C cannot keep an image in a variable, so a kernel passes its three plane arguments on to every function that
// reads samples. PLANES declares them, and THE_PLANES passes them.
#ifdef IMAGES
#define PLANES read_only image2d_t plane0, read_only image2d_t plane1, read_only image2d_t plane2
#else
#define PLANES \
    global const uchar *restrict plane0, global const uchar *restrict plane1, global const uchar *restrict plane2
#endif
#define THE_PLANES plane0, plane1, plane2

#ifdef IMAGES
#if defined POCL_DEVICE_ADDRESS_BITS && defined read_imagef && !defined __opencl_c_images
// Under OpenCL C 1.2, PoCL 7 does not declare the reads without a sampler. It needs them all the same, because it
// crashes on loading the binary of a program that has a sampler.
float4 __attribute__((overloadable)) read_imagef(read_only image2d_t, int2);
uint4 __attribute__((overloadable)) read_imageui(read_only image2d_t, int2);
#define EXACTLY(at) at
#else
// Vendors document reading their YUV images only with a sampler.
constant sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
#define EXACTLY(at) exact, at
#endif

static inline uint texel_part(read_only image2d_t image, global const Plane *s, int2 at, int part) {
    if (s->levels == 0) {
        uint4 v = read_imageui(image, EXACTLY(at));
        return part == 0 ? v.x : part == 1 ? v.y : part == 2 ? v.z : v.w;
    }
    float4 v = read_imagef(image, EXACTLY(at));
    return (uint)((part == 0 ? v.x : part == 1 ? v.y : part == 2 ? v.z : v.w) * s->levels + 0.5f);
}

static inline uint stored(PLANES, global const Plane *s, int i, int y) {
    int2 at = (int2)(i >> (s->texel >> 8), (int)s->origin + y * s->pitch);
    int part = s->texel >> 2 * (i & 3) & 3;
    if (s->argument == 0) return texel_part(plane0, s, at, part) << s->lift;
    if (s->argument == 1) return texel_part(plane1, s, at, part) << s->lift;
    return texel_part(plane2, s, at, part) << s->lift;
}
#else
// A plane starts at an offset from a buffer, or at a plain address when the buffer is null.
#define ROW_IN(base, s, y) ((global const uchar *)((size_t)(base) + (size_t)(s)->origin) + (long)(y) * (s)->pitch)
#define ROW(s, y) ROW_IN((s)->argument == 0 ? plane0 : (s)->argument == 1 ? plane1 : plane2, s, y)

// Returns sample i of row y as it is stored. Bytes are read one by one, so the address and the pitch need no alignment.
static inline uint stored(PLANES, global const Plane *s, int i, int y) {
    global const uchar *row = ROW(s, y);
    uint n = i, bit = n / 3 * 32 + n % 3 * 10;
    switch (s->packing) {
    case BYTES: return row[n];
    case WORDS16: return row[2 * n] | row[2 * n + 1] << 8;
    case TP10: return (row[bit / 8] | row[bit / 8 + 1] << 8) >> bit % 8 & 1023;
    case MIPI10: return row[n / 4 * 5 + n % 4] << 2 | (row[n / 4 * 5 + 4] >> n % 4 * 2 & 3);
    default: return row[n / 2 * 3 + n % 2] << 4 | (row[n / 2 * 3 + 2] >> n % 2 * 4 & 15);
    }
}
#endif

// Returns sample i of row y. In the green plane of a Bayer mosaic, a missing sample is the mean of its four neighbours.
static inline uint sample_at(PLANES, global const Plane *s, int i, int y) {
    bool missing = s->green && (i + y + s->green) % 2 == 0;
    int left = i > 0 ? i - 1 : 1, right = i + 1 < s->row_samples ? i + 1 : i - 1;
    int above = y > 0 ? y - 1 : 1, below = y + 1 < s->rows ? y + 1 : y - 1;
    if (!missing) return stored(THE_PLANES, s, i, y);
    return (stored(THE_PLANES, s, left, y) + stored(THE_PLANES, s, right, y) + stored(THE_PLANES, s, i, above) +
            stored(THE_PLANES, s, i, below) + 2) / 4;
}
