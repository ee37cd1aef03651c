// vidinfer's helpers for users' kernels, in OpenCL C 1.2. Every helper evaluates its arguments once. Functions whose
// names end in an underscore are for the macros alone.
#ifndef VIDINFER_H
#define VIDINFER_H

#define VI_OVERLOAD static inline __attribute__((overloadable))

// Parameters. Each macro declares two arguments: a pointer NAME, and a struct NAME_info that describes the data.
// Write const in front of an input.

#define VI_IMAGE(name) global uchar *name, vi_image name##_info
#define VI_TENSOR(type, name) global type *name, vi_tensor name##_info
#define VI_ARRAY(type, name) global type *name, vi_array name##_info
#define VI_MATRIX(type, name) global type *name, vi_matrix name##_info
#define VI_CONVOLUTION(name) global short *name, vi_convolution name##_info
#define VI_HISTOGRAM(name) global int *name, vi_histogram name##_info

// VI_PASS passes a parameter on to a function that declares the parameter with the same macro.
#define VI_PASS(name) name, name##_info

// vi_has is false for an optional parameter that was left out. The helpers read such a parameter as 0, and ignore
// writes to it.
#define vi_has(name) (name##_info.count > 0)

typedef struct vi_component {
    ulong origin;
    long pitch;
    int step, shift_x, shift_y, rows;
} vi_component;

typedef struct vi_image {
    // count is the number of pixels.
    long count;
    // The components are R, G and B if rgb is set. Otherwise they are Y, U and V, or grey alone. depth is the number of
    // bits in a sample.
    int width, height, components, rgb, depth;
    // The remaining fields are for the helpers alone.
    int shift, field, transposed, x0, y0, dx, dy;
    vi_component component[3];
} vi_image;

// In each of these structs, count is the number of elements.
typedef struct vi_tensor { long count, rank, shape[8]; } vi_tensor;
typedef struct vi_array { long count; } vi_array;
typedef struct vi_matrix { long count, columns, rows; } vi_matrix;
typedef struct vi_convolution { long count, columns, rows, scale; } vi_convolution;
typedef struct vi_histogram { long count, offset, range; } vi_histogram;

// Elements. vi_load(p, i) reads an element as a float. vi_store(p, i, value) writes a float, with rounding and
// saturation. They take a pointer to any element type but double, and do not check bounds.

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

// These macros define the overloads for each element type. VI_EXACT reads and writes items in their own type,
// VI_SHORT_FLOAT converts 16-bit floats to and from float, and VI_WHOLE serves the integer types.
#define VI_EXACT(T) \
    VI_OVERLOAD T vi_get_(global const T *p, long count, long i) { return vi_inside(i, count) ? p[i] : 0; } \
    VI_OVERLOAD void vi_set_(global T *p, long count, long i, T value) { if (vi_inside(i, count)) p[i] = value; }
#define VI_SHORT_FLOAT(T) \
    VI_OVERLOAD float vi_get_(global const T *p, long count, long i) { \
        return vi_inside(i, count) ? vi_load(p, i) : 0; \
    } \
    VI_OVERLOAD void vi_set_(global T *p, long count, long i, float value) { \
        if (vi_inside(i, count)) vi_store(p, i, value); \
    }
#define VI_WHOLE(T) VI_EXACT(T) \
    VI_OVERLOAD float vi_load(global const T *p, long i) { return p[i]; } \
    VI_OVERLOAD void vi_store(global T *p, long i, float value) { p[i] = convert_##T##_sat_rte(value); }

VI_WHOLE(char) VI_WHOLE(uchar) VI_WHOLE(short) VI_WHOLE(ushort)
VI_WHOLE(int) VI_WHOLE(uint) VI_WHOLE(long) VI_WHOLE(ulong)
VI_EXACT(float) VI_SHORT_FLOAT(half) VI_SHORT_FLOAT(vi_bf16)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
VI_EXACT(double)
#endif

// Tensors, arrays, matrices and convolutions. Out of bounds, a read gives 0 and a write does nothing.

// vi_item and vi_set_item read and write an element by its flat index.
#define vi_item(name, i) vi_get_(name, name##_info.count, (i))
#define vi_set_item(name, i, value) vi_set_(name, name##_info.count, (i), (value))

// vi_append atomically adds an item to an array. length is an i32 output scalar. It also counts the items that did not
// fit, so it can exceed the array's count.
#define vi_append(name, length, value) vi_set_item(name, atomic_inc(length), (value))

// vi_index returns the flat index of a tensor's item, or -1 out of bounds. c, y and x index the last three axes, and n
// indexes all the earlier axes together.
#define vi_index(name, n, c, y, x) vi_index_(name##_info, (n), (c), (y), (x))
static inline long vi_index_(vi_tensor t, long n, long c, long y, long x) {
    long width = t.rank > 0 ? t.shape[t.rank - 1] : 1, height = t.rank > 1 ? t.shape[t.rank - 2] : 1;
    long channels = t.rank > 2 ? t.shape[t.rank - 3] : 1;
    if (!vi_inside(n, t.count) || !vi_inside(c, channels) || !vi_inside(y, height) || !vi_inside(x, width)) return -1;
    long i = ((n * channels + c) * height + y) * width + x;
    return vi_inside(i, t.count) ? i : -1;
}

// vi_cell and vi_set_cell read and write an element of a matrix or a convolution.
#define vi_cell(name, column, row) vi_item(name, vi_cell_(name##_info.columns, name##_info.rows, (column), (row)))
#define vi_set_cell(name, column, row, value) \
    vi_set_item(name, vi_cell_(name##_info.columns, name##_info.rows, (column), (row)), (value))
static inline long vi_cell_(long columns, long rows, long column, long row) {
    return vi_inside(column, columns) && vi_inside(row, rows) ? row * columns + column : -1;
}

// Histograms. The bins divide the values from offset up to, and not including, offset + range. vi_bin returns the index
// of a value's bin, or -1 outside that range. vi_frequency returns the bin's count. vi_increment and vi_decrement
// change the count atomically.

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
// Outside the picture, a read gives the nearest edge sample and a write does nothing. vi_luma returns the first
// component, or the BT.601 luma of an RGB image.

#define vi_sample(name, component, x, y) vi_sample_(name, &name##_info, (component), (x), (y))
#define vi_set_sample(name, component, x, y, value) vi_set_sample_(name, &name##_info, (component), (x), (y), (value))
#define vi_luma(name, x, y) vi_luma_(name, &name##_info, (x), (y))

static inline global uchar *vi_address_(global const uchar *base, const vi_image *image, int component, int x, int y) {
    vi_component c = component == 0 ? image->component[0] : component == 1 ? image->component[1] : image->component[2];
    int across = image->x0 + image->dx * x, down = image->y0 + image->dy * y;
    int column = (image->transposed ? down : across) >> c.shift_x,
        row = (image->transposed ? across : down) >> c.shift_y;
    // If only one field is shown, a row of the other field is read from a neighbouring row.
    if (image->field >= 0 && c.rows > 1) {
        row = (row & ~1) | image->field;
        if (row >= c.rows) row -= 2;
    }
    // For some memory, base is null and origin is the whole address.
    return (global uchar *)((size_t)base + (size_t)(c.origin + row * c.pitch + (long)column * c.step));
}

static inline int vi_sample_(global const uchar *base, const vi_image *image, int component, int x, int y) {
    if (!vi_inside(component, image->components)) return 0;
    global uchar *at =
        vi_address_(base, image, component, clamp(x, 0, image->width - 1), clamp(y, 0, image->height - 1));
    // A 16-bit sample is read as two bytes, because a plane may start at an odd address.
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

// Transforms. A vi_batch describes the input tensor. vi_locate and vi_at let one kernel serve both NCHW and NHWC.

typedef struct vi_batch { long count; int frames, channels, height, width, channels_last, unused; } vi_batch;
typedef struct vi_place { int frame, channel, x, y; } vi_place;

// vi_locate returns the coordinates of the element at a flat index.
static inline vi_place vi_locate(vi_batch b, long i) {
    int pixels = b.width * b.height, frame = i / (pixels * b.channels), within = i - (long)frame * pixels * b.channels;
    int pixel = b.channels_last ? within / b.channels : within % pixels;
    vi_place place = {frame, b.channels_last ? within % b.channels : within / pixels, pixel % b.width, pixel / b.width};
    return place;
}

// vi_at returns the flat index of an element. Coordinates outside the tensor are clamped to its edges.
static inline long vi_at(vi_batch b, int frame, int channel, int x, int y) {
    long pixels = b.width * b.height, pixel = clamp(y, 0, b.height - 1) * b.width + clamp(x, 0, b.width - 1);
    channel = clamp(channel, 0, b.channels - 1);
    return clamp(frame, 0, b.frames - 1) * pixels * b.channels +
           (b.channels_last ? pixel * b.channels + channel : channel * pixels + pixel);
}

#endif
