// Qualcomm's imports and planar images. The real tiled and compressed layouts are not public, so the mock uses the
// linear layout with some bits flipped. Reading such an image as linear therefore gives noise.
#include "opencl.h"

enum { NV12, P010, TP10, SCRAMBLE = 0x5A, UNORM_INT10 = 0x415D };

typedef struct {
    cl_uint kind, cache_policy;
    int fd;
    void *mapping;
} HostPointer;

// Each format has three parent orders: linear, tiled and compressed. Each parent's order is followed by the orders of
// its two children. A family is 3 * format + layout.
static cl_channel_order parent_order(int format, int layout) {
    if (format == NV12 && layout == 2 && has("old-header")) return QCOM_OLD_COMPRESSED_NV12;
    return QCOM_FIRST_ORDER + 9 * format + 3 * layout;
}

static int family_of(cl_channel_order order) {
    for (int family = 0; family < 9; family++)
        if (parent_order(family / 3, family % 3) == order) return family;
    return -1;
}

static cl_channel_type type_of(int format) { return format == NV12 ? CL_UNORM_INT8 : UNORM_INT10; }
static size_t pitch_of(int format, size_t width) {
    return UP(format == NV12 ? width : format == P010 ? 2 * width : UP(width, 6) / 3 * 4, 128);
}

cl_int qualcomm_formats(cl_mem_flags flags, cl_uint room, cl_image_format *formats, cl_uint *count) {
    cl_mem_flags other = has("old-header") ? 1 << 25 : 1ull << 37,
                 compressed = has("old-header") ? 1 << 27 : 1ull << 38;
    if (!has("cl_qcom_other_image")) return REJECT(CL_INVALID_VALUE, "those flags mean something else here");
    if (flags & ~(other | compressed | CL_MEM_READ_ONLY)) return CL_INVALID_VALUE;
    cl_uint found = 0;
    bool wants_compressed = flags & compressed;
    for (int family = 0; family < 9; family++) {
        bool is_compressed = family % 3 == 2;
        if (is_compressed != wants_compressed) continue;
        if (found < room) formats[found] = (cl_image_format){parent_order(family / 3, family % 3), type_of(family / 3)};
        found++;
    }
    if (count) *count = found;
    return 0;
}

static cl_int check_pointer(cl_mem_flags flags, HostPointer *p, size_t size) {
    bool known = (p->kind == QCOM_DMABUF && has("cl_qcom_dmabuf_host_ptr")) ||
                 (p->kind == QCOM_ION && has("cl_qcom_ion_host_ptr"));
    if (!known || !(flags & CL_MEM_USE_HOST_PTR) || (uintptr_t)p->mapping % getpagesize())
        return REJECT(CL_INVALID_VALUE, "wrong kind, flags or alignment");
    if (p->cache_policy != QCOM_UNCACHED && p->cache_policy != QCOM_WRITE_BACK &&
        !(p->cache_policy == QCOM_COHERENT && has("cl_qcom_ext_host_ptr_iocoherent")))
        return REJECT(CL_INVALID_VALUE, "wrong cache policy");
    return size + QCOM_PADDING > lseek(p->fd, 0, SEEK_END)
               ? REJECT(CL_INVALID_BUFFER_SIZE, "there is no room for the padding")
               : 0;
}

cl_mem qualcomm_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *err) {
    *err = check_pointer(flags, host, size);
    if (*err) return NULL;
    return import_fd(context, ((HostPointer *)host)->fd, size, err);
}

static cl_mem child(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *d,
                    void *host, cl_int *err) {
    Object *parent = find(d->mem_object);
    int family = family_of(parent->shown.image_channel_order);
    cl_uint plane = format->image_channel_order - (QCOM_FIRST_ORDER + 1 + 3 * family);
    if (plane > 1 || format->image_channel_data_type != type_of(family / 3))
        return REFUSE(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "not of its parent's family");
    if (d->image_width != parent->from.width || d->image_height != parent->from.height || d->image_row_pitch)
        return REFUSE(CL_INVALID_IMAGE_DESCRIPTOR, "a child has its parent's size, and no pitch");
    if (host || flags & (CL_MEM_USE_HOST_PTR | QCOM_HOST_POINTER))
        return REFUSE(CL_INVALID_VALUE, "a child has no host pointer");
    Object *o = new_plane(context, (parent->from.width + plane) >> plane, (parent->from.height + plane) >> plane,
                          1 + plane, family / 3 == NV12 ? 8 : 10, err);
    o->shown = *format;
    o->parent = parent;
    parent->children++;
    o->from.bytes = (uint8_t *)parent->mapping + plane * parent->chroma_offset;
    o->from.pitch = parent->from.pitch;
    o->from.three_to_a_word = family / 3 == TP10;
    o->from.scramble = family % 3 ? SCRAMBLE : 0;
    return o->real;
}

cl_mem qualcomm_image(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *d,
                      void *host, cl_int *err) {
    if (d->mem_object) return child(context, flags, format, d, host, err);
    int family = family_of(format->image_channel_order);
    if (family < 0 || format->image_channel_data_type != type_of(family / 3))
        return REFUSE(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "unknown format");
    if (flags != (CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR | QCOM_HOST_POINTER) || d->image_row_pitch)
        return REFUSE(CL_INVALID_VALUE, "wrong flags, or a pitch");
    size_t pitch = pitch_of(family / 3, d->image_width), luma = pitch * UP(d->image_height, 32);
    *err = check_pointer(flags, host, luma * 3 / 2);
    if (*err) return NULL;
    Object *o = find(new_parent(context, format, d, err));
    o->from.pitch = pitch;
    o->chroma_offset = luma;
    o->borrowed_fd = ((HostPointer *)host)->fd;
    o->mapped = luma * 3 / 2;
    o->mapping = mmap(NULL, o->mapped, PROT_READ, MAP_SHARED, o->borrowed_fd, 0);
    note("imported");
    return o->real;
}

static cl_int image_pitch(cl_device_id device, size_t width, size_t height, const cl_image_format *format, cl_uint name,
                          size_t room, cl_uint *out, size_t *needed) {
    *out = pitch_of(family_of(format->image_channel_order) / 3, width);
    return 0;
}

void *qualcomm_function(const char *name) {
    return has("cl_qcom_ext_host_ptr") && !strcmp(name, "clGetDeviceImageInfoQCOM") ? image_pitch : NULL;
}
