// The mock platform. Its dispatch table is the real runtime's, except for the functions that must know about the
// vendors' objects.
#include "opencl.h"

#include <dlfcn.h>
#include <fcntl.h>

cl_icd_dispatch real;
static cl_icd_dispatch table;
static struct {
    cl_icd_dispatch *dispatch;
} own_platform = {&table};
static cl_platform_id real_platform;
static Object *objects;
enum { MAX_SLOTS = 256, MAX_ARGUMENTS = 24 };
static struct {
    cl_context context;
    cl_context_properties properties[16];
    size_t size;
} contexts[MAX_SLOTS];
static struct {
    cl_kernel kernel;
    cl_mem arguments[MAX_ARGUMENTS];
} kernels[MAX_SLOTS];

Object *track(cl_context context, cl_mem memory) {
    LOCKED;
    if (!memory) return NULL;
    Object *o = malloc(sizeof *o);
    *o = (Object){objects, .real = memory, .context = context, .owned_fd = -1, .borrowed_fd = -1};
    objects = o;
    return o;
}

Object *find(cl_mem memory) {
    LOCKED;
    Object *o = objects;
    while (o && o->real != memory) o = o->next;
    return o;
}

cl_device_id only_device(void) {
    cl_device_id device;
    real.clGetDeviceIDs(real_platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    return device;
}

static cl_int answer(const void *value, size_t size, size_t room, void *out, size_t *needed) {
    if (needed) *needed = size;
    if (out && room < size) return CL_INVALID_VALUE;
    if (out) memcpy(out, value, size);
    return 0;
}
#define ANSWER(type, value) answer(&(type){value}, sizeof(type), room, out, needed)

static cl_int platform_info(cl_platform_id platform, cl_platform_info name, size_t room, void *out, size_t *needed) {
    return real.clGetPlatformInfo(real_platform, name, room, out, needed);
}

static cl_int device_ids(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                         cl_uint *count) {
    return real.clGetDeviceIDs(real_platform, CL_DEVICE_TYPE_ALL, room, devices, count);
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *out, size_t *needed) {
    switch (name) {
    case CL_DEVICE_TYPE: return ANSWER(cl_device_type, has("gpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU);
    case CL_DEVICE_SVM_CAPABILITIES: return ANSWER(cl_bitfield, 0);
    case CL_DEVICE_PLATFORM: return ANSWER(void *, &own_platform);
    case CL_DEVICE_EXTENSIONS:
        return answer(getenv("TEST_DRIVER"), strlen(getenv("TEST_DRIVER")) + 1, room, out, needed);
    case CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR:
        return has("cl_khr_external_memory") ? ANSWER(cl_uint, CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR)
                                             : CL_INVALID_VALUE;
    case QCOM_DEVICE_PADDING: return has("cl_qcom_ext_host_ptr") ? ANSWER(cl_uint, QCOM_PADDING) : CL_INVALID_VALUE;
    }
    return real.clGetDeviceInfo(device, name, room, out, needed);
}

static int context_slot(cl_context context) {
    int i = 0;
    while (i < MAX_SLOTS - 1 && contexts[i].context != context) i++;
    return i;
}

VADisplay display_of(cl_context context) {
    for (cl_context_properties *p = contexts[context_slot(context)].properties; *p; p += 2)
        if (*p == INTEL_CONTEXT_DISPLAY) return (VADisplay)p[1];
    return NULL;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *err) {
    LOCKED;
    const cl_context_properties *p = properties;
    for (; *p; p += 2) {
        bool hint = (*p == QCOM_PERF_HINT && has("cl_qcom_perf_hint")) ||
                    (*p == QCOM_PRIORITY_HINT && has("cl_qcom_priority_hint"));
        if (hint && p[1] > *p && p[1] <= *p + 3)
            note("hint %lx %lx", *p, p[1]);
        else if (*p == INTEL_CONTEXT_DISPLAY && !(has("cl_intel_va_api_media_sharing") && is_display((void *)p[1])))
            return REFUSE(-1098, "that is not a display to share");
        else if (*p != INTEL_CONTEXT_DISPLAY && *p != CL_CONTEXT_PLATFORM && *p != CL_CONTEXT_INTEROP_USER_SYNC)
            return REFUSE(CL_INVALID_PROPERTY, "the device lacks a property");
    }
    cl_context context = real.clCreateContext(NULL, count, devices, notify, data, err);
    int slot = context_slot(NULL);
    contexts[slot].context = context;
    contexts[slot].size = (p + 1 - properties) * sizeof *p;
    memcpy(contexts[slot].properties, properties, contexts[slot].size);
    note("opened context");
    return context;
}

static cl_int context_info(cl_context context, cl_context_info name, size_t room, void *out, size_t *needed) {
    LOCKED;
    int slot = context_slot(context);
    if (name == CL_CONTEXT_PROPERTIES) return answer(contexts[slot].properties, contexts[slot].size, room, out, needed);
    return real.clGetContextInfo(context, name, room, out, needed);
}

static cl_int release_context(cl_context context) {
    LOCKED;
    for (Object *o = objects; o; o = o->next)
        if (o->context == context) REJECT(0, "a buffer or an image was leaked");
    contexts[context_slot(context)].context = NULL;
    note("closed context");
    return real.clReleaseContext(context);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *err) {
    if (flags & QCOM_HOST_POINTER) return qualcomm_buffer(context, flags, size, host, err);
    cl_mem buffer = real.clCreateBuffer(context, flags, size, host, err);
    track(context, buffer);
    return buffer;
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *d, void *host, cl_int *err) {
    LOCKED;
    cl_channel_order order =
        d->mem_object ? find(d->mem_object)->shown.image_channel_order : format->image_channel_order;
    if (order == INTEL_ORDER_NV12 || order - INTEL_ORDER_YUYV < 4)
        return intel_image(context, flags, format, d, host, err);
    if (order > 0x4100 || order == QCOM_OLD_COMPRESSED_NV12)
        return qualcomm_image(context, flags, format, d, host, err);
    cl_mem image = real.clCreateImage(context, flags, format, d, host, err);
    track(context, image);
    return image;
}

static cl_int image_formats(cl_context context, cl_mem_flags flags, cl_mem_object_type type, cl_uint room,
                            cl_image_format *formats, cl_uint *count) {
    if (flags >> 24) return qualcomm_formats(flags, room, formats, count);
    return real.clGetSupportedImageFormats(context, flags, type, room, formats, count);
}

static cl_int image_info(cl_mem image, cl_image_info name, size_t room, void *out, size_t *needed) {
    Object *o = find(image);
    if (o && o->shown.image_channel_order && name == CL_IMAGE_FORMAT)
        return answer(&o->shown, sizeof o->shown, room, out, needed);
    return real.clGetImageInfo(image, name, room, out, needed);
}

static cl_int release_memory(cl_mem memory) {
    LOCKED;
    Object **link = &objects;
    while (*link && (*link)->real != memory) link = &(*link)->next;
    Object *o = *link;
    if (!o) return REJECT(CL_INVALID_MEM_OBJECT, "it was released twice");
    if (o->acquired || o->children) return REJECT(CL_INVALID_OPERATION, "it is still acquired, or has children");
    if (o->borrowed_fd >= 0 && fcntl(o->borrowed_fd, F_GETFD) < 0) REJECT(0, "its descriptor was closed first");
    cl_int status = real.clReleaseMemObject(memory);
    if (o->surface) o->surface->shared[o->plane] = false;
    if (o->parent) o->parent->children--;
    if (o->mapping) munmap(o->mapping, o->mapped);
    if (o->owned_fd >= 0 && close(o->owned_fd)) REJECT(0, "the driver's descriptor was closed for it");
    *link = o->next;
    free(o->copy);
    free(o);
    return status;
}

Object *new_plane(cl_context context, int width, int height, int channels, int bits, cl_int *err) {
    cl_image_format format = {channels == 1   ? CL_R
                              : channels == 2 ? CL_RG
                                              : CL_RGBA,
                              bits == 8 ? CL_UNORM_INT8 : CL_UNORM_INT16};
    Object *o = track(context, real.clCreateImage(context, CL_MEM_READ_ONLY, &format,
                                                  &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, width, height}, NULL, err));
    if (!o) abort();
    o->from.width = width;
    o->from.height = height;
    o->from.channels = channels;
    o->from.bits = bits;
    return o;
}

cl_mem new_parent(cl_context context, const cl_image_format *format, const cl_image_desc *d, cl_int *err) {
    Object *o = new_plane(context, d->image_width, d->image_height, 1, 8, err);
    o->shown = *format;
    o->is_parent = true;
    return o->real;
}

// Copies an image's samples into the real image. A 10-bit sample becomes the 16-bit sample that reads as the same
// fraction.
static void refresh(cl_command_queue queue, Object *o) {
    int samples = o->from.width * o->from.channels;
    uint16_t *words = malloc(2 * samples * o->from.height);
    for (int y = 0, at = 0; y < o->from.height; y++) {
        const uint8_t *row = o->from.bytes + (size_t)y * o->from.pitch;
        bool is_compressed = o->surface && !o->surface->decompressed && has("compressed-surfaces");
        uint32_t mask = (o->from.scramble | is_compressed) * 0x01010101u;
        for (int i = 0; i < samples; i++, at++) {
            if (o->from.bits == 8) {
                ((uint8_t *)words)[at] = row[i] ^ mask;
                continue;
            }
            uint32_t value = o->from.three_to_a_word ? (((uint32_t *)row)[i / 3] ^ mask) >> i % 3 * 10 << 6 & 0xFFC0
                                                     : (uint16_t)(((uint16_t *)row)[i] ^ mask);
            words[at] = o->from.bits == 16 ? value : ((value >> 6) * 65535 + 511) / 1023;
        }
    }
    real.clEnqueueWriteImage(queue, o->real, CL_TRUE, (size_t[3]){0}, (size_t[3]){o->from.width, o->from.height, 1}, 0,
                             0, words, 0, NULL, NULL);
    free(words);
}

static cl_mem *arguments_of(cl_kernel kernel) {
    int i = 0;
    while (i < MAX_SLOTS - 1 && kernels[i].kernel && kernels[i].kernel != kernel) i++;
    kernels[i].kernel = kernel;
    return kernels[i].arguments;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    LOCKED;
    arguments_of(kernel)[index % MAX_ARGUMENTS] = size == sizeof(cl_mem) && value ? *(cl_mem *)value : NULL;
    return real.clSetKernelArg(kernel, index, size, value);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset, const size_t *global,
                     const size_t *local, cl_uint waits, const cl_event *list, cl_event *event) {
    LOCKED;
    cl_mem *arguments = arguments_of(kernel);
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        Object *o = find(arguments[i]);
        if (o && o->guarded && !o->acquired) return REJECT(-1101, "an argument has not been acquired");
        if (o && o->is_parent)
            return REJECT(CL_INVALID_KERNEL_ARGS, "a planar image must be read through its children");
        if (o && o->from.bytes) refresh(queue, o);
        arguments[i] = NULL;
    }
    return real.clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, waits, list, event);
}

cl_int hand_over(cl_uint count, const cl_mem *list, bool acquire, bool from_va) {
    LOCKED;
    for (cl_uint i = 0; i < count; i++) {
        Object *o = find(list[i]);
        if (!o || !o->guarded || from_va != (o->surface != NULL))
            return REJECT(CL_INVALID_MEM_OBJECT, "it is not that API's");
        if (o->acquired == acquire) return REJECT(acquire ? -1100 : -1101, "acquires and releases must alternate");
        o->acquired = acquire;
        if (from_va) {
            finish_surface(o->surface);
            o->surface->acquired += acquire ? 1 : -1;
        }
    }
    return 0;
}

static void *extension_function(cl_platform_id platform, const char *name) {
    void *own = intel_function(name) ?: qualcomm_function(name) ?: import_function(name);
    if (own || !has("cl_intel_unified_shared_memory") || strstr(name, "VA_API") || !strstr(name, "INTEL")) return own;
    return real.clGetExtensionFunctionAddressForPlatform(real_platform, name);
}

static cl_int platform_ids(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    LOCKED;
    if (!real_platform) {
        void *(*lookup)(const char *) =
            dlsym(dlopen(getenv("TEST_DRIVER_OVER"), RTLD_NOW), "clGetExtensionFunctionAddress");
        ((cl_int (*)(cl_uint, cl_platform_id *, cl_uint *))lookup("clIcdGetPlatformIDsKHR"))(1, &real_platform, NULL);
        real = **(cl_icd_dispatch **)real_platform;
        table = real;
        table.clGetPlatformInfo = platform_info;
        table.clGetDeviceIDs = device_ids;
        table.clGetDeviceInfo = device_info;
        table.clCreateContext = create_context;
        table.clGetContextInfo = context_info;
        table.clReleaseContext = release_context;
        table.clCreateBuffer = create_buffer;
        table.clCreateBufferWithProperties = external_buffer;
        table.clReleaseMemObject = release_memory;
        table.clCreateImage = create_image;
        table.clGetSupportedImageFormats = image_formats;
        table.clGetImageInfo = image_info;
        table.clSetKernelArg = set_argument;
        table.clEnqueueNDRangeKernel = launch;
        table.clGetExtensionFunctionAddressForPlatform = extension_function;
    }
    if (count) *count = 1;
    if (room) *platforms = (cl_platform_id)&own_platform;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) {
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platform_ids;
}
