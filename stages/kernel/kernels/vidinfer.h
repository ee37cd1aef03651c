// vidinfer's helpers for users' kernels, in OpenCL C 1.2. Each evaluates its arguments once.
#ifndef VIDINFER_H
#define VIDINFER_H

#define VI_OVERLOAD static inline __attribute__((overloadable))

// Parameters. Each is two arguments: a pointer NAME, and its description NAME_info. Write const before an input.

#define VI_IMAGE(name) global uchar *name, vi_image name##_info
#define VI_TENSOR(type, name) global type *name, vi_tensor name##_info
#define VI_ARRAY(type, name) global type *name, vi_array name##_info
#define VI_MATRIX(type, name) global type *name, vi_matrix name##_info
#define VI_CONVOLUTION(name) global short *name, vi_convolution name##_info
#define VI_HISTOGRAM(name) global int *name, vi_histogram name##_info

// VI_PASS hands a parameter to a function that declares it in the same way.
#define VI_PASS(name) name, name##_info

// vi_has is false for an optional parameter that was left out, which reads as 0 and ignores writes.
#define vi_has(name) (name##_info.count > 0)

typedef struct vi_component {
    ulong origin;
    long pitch;
    int step, shift_x, shift_y, rows;
} vi_component;

typedef struct vi_image {
    // count is of pixels. The components are Y, U, V; or R, G, B if rgb; or grey alone. A sample has depth bits.
    long count;
    int width, height, components, rgb, depth;
    // The rest is for the helpers.
    int shift, field, transposed, x0, y0, dx, dy;
    vi_component component[3];
} vi_image;

typedef struct vi_tensor { long count, rank, shape[8]; } vi_tensor;
typedef struct vi_array { long count; } vi_array;
typedef struct vi_matrix { long count, columns, rows; } vi_matrix;
typedef struct vi_convolution { long count, columns, rows, scale; } vi_convolution;
typedef struct vi_histogram { long count, offset, range; } vi_histogram;

// Elements. vi_load and vi_store take any pointer and check nothing. They work in float, and round and saturate.

typedef struct vi_bf16 { ushort bits; } vi_bf16;

VI_OVERLOAD float vi_load(global const float *p, long i) { return p[i]; }
VI_OVERLOAD float vi_load(global const half *p, long i) { return vload_half(i, p); }
VI_OVERLOAD float vi_load(global const vi_bf16 *p, long i) { return as_float((uint)p[i].bits << 16); }
VI_OVERLOAD void vi_store(global float *p, long i, float value) { p[i] = value; }
VI_OVERLOAD void vi_store(global half *p, long i, float value) { vstore_half_rte(value, i, p); }
VI_OVERLOAD void vi_store(global vi_bf16 *p, long i, float value) {
    uint bits = as_uint(value);
    p[i].bits = isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

static inline bool vi_inside(long i, long count) { return i >= 0 && i < count; }

#define VI_EXACT(T) \
    VI_OVERLOAD T vi_get_(global const T *p, long count, long i) { return vi_inside(i, count) ? p[i] : 0; } \
    VI_OVERLOAD void vi_set_(global T *p, long count, long i, T value) { if (vi_inside(i, count)) p[i] = value; }
#define VI_SHORT_FLOAT(T) \
    VI_OVERLOAD float vi_get_(global const T *p, long count, long i) { return vi_inside(i, count) ? vi_load(p, i) : 0; } \
    VI_OVERLOAD void vi_set_(global T *p, long count, long i, float value) { if (vi_inside(i, count)) vi_store(p, i, value); }
#define VI_WHOLE(T) VI_EXACT(T) \
    VI_OVERLOAD float vi_load(global const T *p, long i) { return p[i]; } \
    VI_OVERLOAD void vi_store(global T *p, long i, float value) { p[i] = convert_##T##_sat_rte(value); }

VI_WHOLE(char) VI_WHOLE(uchar) VI_WHOLE(short) VI_WHOLE(ushort) VI_WHOLE(int) VI_WHOLE(uint) VI_WHOLE(long) VI_WHOLE(ulong)
VI_EXACT(float) VI_SHORT_FLOAT(half) VI_SHORT_FLOAT(vi_bf16)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
VI_EXACT(double)
#endif

// Tensors, arrays, matrices and convolutions. Outside them, reads give 0 and writes do nothing.

#define vi_item(name, i) vi_get_(name, name##_info.count, (i))
#define vi_set_item(name, i, value) vi_set_(name, name##_info.count, (i), (value))

// vi_append adds an item to an array. length is an i32 output scalar, and also counts those that did not fit.
#define vi_append(name, length, value) vi_set_item(name, atomic_inc(length), (value))

// vi_index numbers a tensor's item by its last four axes, or gives -1. The first spans any axes before it.
#define vi_index(name, n, c, y, x) vi_index_(name##_info, (n), (c), (y), (x))
static inline long vi_index_(vi_tensor t, long n, long c, long y, long x) {
    long width = t.rank > 0 ? t.shape[t.rank - 1] : 1, height = t.rank > 1 ? t.shape[t.rank - 2] : 1;
    long channels = t.rank > 2 ? t.shape[t.rank - 3] : 1;
    if (!vi_inside(n, t.count) || !vi_inside(c, channels) || !vi_inside(y, height) || !vi_inside(x, width)) return -1;
    long i = ((n * channels + c) * height + y) * width + x;
    return vi_inside(i, t.count) ? i : -1;
}

#define vi_cell(name, column, row) vi_item(name, vi_cell_(name##_info.columns, name##_info.rows, (column), (row)))
#define vi_set_cell(name, column, row, value) \
    vi_set_item(name, vi_cell_(name##_info.columns, name##_info.rows, (column), (row)), (value))
static inline long vi_cell_(long columns, long rows, long column, long row) {
    return vi_inside(column, columns) && vi_inside(row, rows) ? row * columns + column : -1;
}

// Histograms count the values from offset up to, and not including, offset + range. Counting is atomic.

#define vi_bin(name, value) vi_bin_(name##_info, (value))
#define vi_frequency(name, value) vi_item(name, vi_bin(name, (value)))
#define vi_increment(name, value) vi_count_(name, vi_bin(name, (value)), 1)
#define vi_decrement(name, value) vi_count_(name, vi_bin(name, (value)), -1)
static inline long vi_bin_(vi_histogram h, long value) {
    if (value < h.offset || value >= h.offset + h.range) return -1;
    return h.count == h.range ? value - h.offset : (value - h.offset) * h.count / h.range;
}
static inline void vi_count_(global int *counts, long bin, int change) {
    if (bin >= 0) atomic_add(counts + bin, change);
}

// Images. Every component is addressed in the upright picture's pixels, so neighbours share subsampled chroma.
// Outside the picture, reads give the nearest edge and writes do nothing.

#define vi_sample(name, component, x, y) vi_sample_(name, &name##_info, (component), (x), (y))
#define vi_set_sample(name, component, x, y, value) vi_set_sample_(name, &name##_info, (component), (x), (y), (value))
#define vi_luma(name, x, y) vi_luma_(name, &name##_info, (x), (y))

static inline global uchar *vi_address_(global const uchar *base, const vi_image *image, int component, int x, int y) {
    vi_component c = component == 0 ? image->component[0] : component == 1 ? image->component[1] : image->component[2];
    int across = image->x0 + image->dx * x, down = image->y0 + image->dy * y;
    int column = (image->transposed ? down : across) >> c.shift_x, row = (image->transposed ? across : down) >> c.shift_y;
    if (image->field >= 0 && c.rows > 1) {
        row = (row & ~1) | image->field;
        if (row >= c.rows) row -= 2;
    }
    // The base is null where the origin is itself an address.
    return (global uchar *)((size_t)base + (size_t)(c.origin + row * c.pitch + (long)column * c.step));
}

static inline int vi_sample_(global const uchar *base, const vi_image *image, int component, int x, int y) {
    if (!vi_inside(component, image->components)) return 0;
    global uchar *at = vi_address_(base, image, component, clamp(x, 0, image->width - 1), clamp(y, 0, image->height - 1));
    // Byte by byte, since a plane may start anywhere.
    return image->depth > 8 ? (at[0] | at[1] << 8) >> image->shift : at[0];
}

static inline void vi_set_sample_(global uchar *base, const vi_image *image, int component, int x, int y, int value) {
    if (!vi_inside(component, image->components) || !vi_inside(x, image->width) || !vi_inside(y, image->height)) return;
    global uchar *at = vi_address_(base, image, component, x, y);
    value = clamp(value, 0, (1 << image->depth) - 1);
    if (image->depth > 8) *(global ushort *)at = value << image->shift;
    else *at = value;
}

static inline int vi_luma_(global const uchar *base, const vi_image *image, int x, int y) {
    int first = vi_sample_(base, image, 0, x, y);
    if (!image->rgb) return first;
    return (299 * first + 587 * vi_sample_(base, image, 1, x, y) + 114 * vi_sample_(base, image, 2, x, y) + 500) / 1000;
}

// Transforms. A vi_batch describes the input, and vi_locate and vi_at hide its layout.

typedef struct vi_batch { long count; int frames, channels, height, width, channels_last, unused; } vi_batch;
typedef struct vi_place { int frame, channel, x, y; } vi_place;

static inline vi_place vi_locate(vi_batch b, long i) {
    int pixels = b.width * b.height, frame = i / (pixels * b.channels), within = i - (long)frame * pixels * b.channels;
    int pixel = b.channels_last ? within / b.channels : within % pixels;
    vi_place place = {frame, b.channels_last ? within % b.channels : within / pixels, pixel % b.width, pixel / b.width};
    return place;
}

// vi_at numbers an element, or the nearest that there is.
static inline long vi_at(vi_batch b, int frame, int channel, int x, int y) {
    long pixels = b.width * b.height, pixel = clamp(y, 0, b.height - 1) * b.width + clamp(x, 0, b.width - 1);
    channel = clamp(channel, 0, b.channels - 1);
    return clamp(frame, 0, b.frames - 1) * pixels * b.channels + (b.channels_last ? pixel * b.channels + channel : channel * pixels + pixel);
}

#endif
