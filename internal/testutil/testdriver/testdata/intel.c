// cl_intel_va_api_media_sharing, cl_intel_planar_yuv and cl_intel_packed_yuv.
#include "opencl.h"

static cl_int va_devices(cl_platform_id platform, cl_uint source, void *display, cl_uint set, cl_uint room,
                         cl_device_id *devices, cl_uint *count) {
    if (source != INTEL_VA_DISPLAY_SOURCE || (set != INTEL_PREFERRED_DEVICES && set != INTEL_ALL_DEVICES) ||
        !is_display(display))
        return REJECT(CL_INVALID_VALUE, "Intel's driver would abort");
    if (count) *count = 1;
    if (room) *devices = only_device();
    return 0;
}

static cl_mem va_image(cl_context context, cl_mem_flags flags, VASurfaceID *id, cl_uint plane, cl_int *err) {
    LOCKED;
    if (!display_of(context)) return REFUSE(CL_INVALID_CONTEXT, "the context has no display");
    if (flags != CL_MEM_READ_ONLY && flags != CL_MEM_WRITE_ONLY && flags != CL_MEM_READ_WRITE)
        return REFUSE(CL_INVALID_VALUE, "wrong flags");
    Surface *s = find_surface(display_of(context), *id);
    if (!s) {
        *err = VA_STATUS_ERROR_INVALID_SURFACE; // Intel's driver also returns this positive code
        return NULL;
    }
    if (plane >= s->planes || s->shared[plane]) return REFUSE(-1099, "there is no such plane, or it is shared already");
    if (s->planes == 1) {
        *err = CL_INVALID_IMAGE_FORMAT_DESCRIPTOR;
        return NULL;
    }
    Object *o = new_plane(context, s->width >> plane, s->height >> plane, 1 + plane, 8 * s->sample_bytes, err);
    o->surface = s;
    o->plane = plane;
    o->guarded = s->shared[plane] = true;
    o->from.bytes = s->bytes + (size_t)plane * s->rows * s->pitch;
    o->from.pitch = s->pitch;
    o->from.scramble = plane == 1 && has("garbled-sharing");
    return o->real;
}

static cl_int va_acquire(cl_command_queue queue, cl_uint count, const cl_mem *list, cl_uint waits,
                         const cl_event *events, cl_event *event) {
    return hand_over(count, list, true, true);
}

// Like Intel's driver, the release waits for the queue to finish.
static cl_int va_release(cl_command_queue queue, cl_uint count, const cl_mem *list, cl_uint waits,
                         const cl_event *events, cl_event *event) {
    return real.clFinish(queue) ?: hand_over(count, list, false, true);
}

void *intel_function(const char *name) {
    if (!has("cl_intel_va_api_media_sharing")) return NULL;
    if (!strcmp(name, "clGetDeviceIDsFromVA_APIMediaAdapterINTEL")) return va_devices;
    if (!strcmp(name, "clCreateFromVA_APIMediaSurfaceINTEL")) return va_image;
    if (!strcmp(name, "clEnqueueAcquireVA_APIMediaSurfacesINTEL")) return va_acquire;
    if (!strcmp(name, "clEnqueueReleaseVA_APIMediaSurfacesINTEL")) return va_release;
    return NULL;
}

static cl_mem planar_child(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *d, cl_int *err) {
    Object *parent = find(d->mem_object);
    size_t plane = d->image_depth;
    if (plane > 1 || format->image_channel_order != (plane ? CL_RG : CL_R) ||
        format->image_channel_data_type != CL_UNORM_INT8)
        return REFUSE(CL_INVALID_IMAGE_DESCRIPTOR, "the depth and the format disagree");
    if (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR))
        return REFUSE(CL_INVALID_VALUE, "a child has no host pointer");
    Object *o = new_plane(context, parent->from.width >> plane, parent->from.height >> plane, 1 + plane, 8, err);
    o->parent = parent;
    o->from.pitch = parent->from.pitch;
    parent->children++;
    o->from.bytes = (uint8_t *)parent->copy + plane * parent->chroma_offset;
    return o->real;
}

static cl_mem planar_parent(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                            const cl_image_desc *d, void *host, cl_int *err) {
    if (!has("cl_intel_planar_yuv") || !(flags & CL_MEM_HOST_NO_ACCESS) || !host)
        return REFUSE(CL_INVALID_VALUE, "wrong flags");
    if (d->image_width % 4 || d->image_height % 4)
        return REFUSE(CL_INVALID_IMAGE_DESCRIPTOR, "sides must be multiples of 4");
    Object *o = find(new_parent(context, format, d, err));
    o->from.pitch = d->image_row_pitch;
    o->chroma_offset = d->image_row_pitch * d->image_height;
    o->copy = memcpy(malloc(o->chroma_offset * 3 / 2), host, o->chroma_offset * 3 / 2);
    return o->real;
}

// Each texel reads as V, Y, U.
static cl_mem packed(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *d,
                     const uint8_t *host, cl_int *err) {
    static const int places[4][4] = {{0, 2, 1, 3}, {1, 3, 0, 2}, {0, 2, 3, 1}, {1, 3, 2, 0}}; // of Y0, Y1, U and V
    if (!has("cl_intel_packed_yuv") || !(flags & CL_MEM_READ_ONLY) || d->image_width % 2 || !host)
        return REFUSE(CL_INVALID_VALUE, "wrong flags or width");
    Object *o = new_plane(context, d->image_width, d->image_height, 4, 8, err);
    o->copy = malloc(4 * d->image_width * d->image_height);
    uint8_t *texel = o->copy;
    const int *at = places[format->image_channel_order - INTEL_ORDER_YUYV];
    o->shown = *format;
    o->from.bytes = o->copy;
    o->from.pitch = 4 * d->image_width;
    for (size_t y = 0; y < d->image_height; y++)
        for (size_t x = 0; x < d->image_width; x++, texel += 4) {
            const uint8_t *pair = host + y * d->image_row_pitch + x / 2 * 4;
            memcpy(texel, (uint8_t[]){pair[at[3]], pair[at[x % 2]], pair[at[2]], 255}, 4);
        }
    return o->real;
}

cl_mem intel_image(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *d,
                   void *host, cl_int *err) {
    if (d->mem_object) return planar_child(context, flags, format, d, err);
    return format->image_channel_order == INTEL_ORDER_NV12 ? planar_parent(context, flags, format, d, host, err)
                                                           : packed(context, flags, format, d, host, err);
}
