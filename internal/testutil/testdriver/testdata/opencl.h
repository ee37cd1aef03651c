#include "driver.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

// Numbers from the vendors' extensions.
enum {
    INTEL_VA_DISPLAY_SOURCE = 0x4094,
    INTEL_PREFERRED_DEVICES = 0x4095,
    INTEL_ALL_DEVICES = 0x4096,
    INTEL_CONTEXT_DISPLAY = 0x4097,
    INTEL_ORDER_YUYV = 0x4076, // the first of four packed orders
    INTEL_ORDER_NV12 = 0x410E,

    QCOM_DEVICE_PADDING = 0x40A0,
    QCOM_UNCACHED = 0x40A4,
    QCOM_WRITE_BACK = 0x40A5,
    QCOM_ION = 0x40A8,
    QCOM_COHERENT = 0x40A9,
    QCOM_PERF_HINT = 0x40C2,
    QCOM_PRIORITY_HINT = 0x40C9,
    QCOM_DMABUF = 0x411D,
    QCOM_FIRST_ORDER = 0x4133,
    QCOM_OLD_COMPRESSED_NV12 = 0x10C4,
};

// Object is a real buffer or image, together with the state that the vendor's driver would keep for it.
typedef struct Object {
    struct Object *next, *parent;
    cl_mem real;
    cl_context context;
    // shown is the format that queries report. The real image behind a parent holds no samples.
    cl_image_format shown;
    bool is_parent, guarded, acquired;
    int children;
    // from says where an image's samples really are. They are copied into the real image before each launch.
    struct {
        const uint8_t *bytes;
        int pitch, width, height, channels, bits;
        bool three_to_a_word;
        uint8_t scramble;
    } from;
    size_t chroma_offset;
    Surface *surface;
    int plane;
    // The mapping, the copy and owned_fd are freed with the object. borrowed_fd must stay open until then.
    void *mapping, *copy;
    size_t mapped;
    int owned_fd, borrowed_fd;
} Object;

HIDDEN extern cl_icd_dispatch real;
HIDDEN Object *track(cl_context context, cl_mem memory);
HIDDEN Object *find(cl_mem memory);
HIDDEN VADisplay display_of(cl_context context);
HIDDEN cl_device_id only_device(void);
// Returns a new image, whose samples come from the memory that the caller puts in its from field.
HIDDEN Object *new_plane(cl_context context, int width, int height, int channels, int bits, cl_int *err);
HIDDEN cl_mem new_parent(cl_context context, const cl_image_format *format, const cl_image_desc *d, cl_int *err);
HIDDEN cl_int hand_over(cl_uint count, const cl_mem *list, bool acquire, bool from_va);
HIDDEN cl_mem import_fd(cl_context context, int fd, size_t size, cl_int *err);

// REFUSE is REJECT for a function that returns a pointer, and gives its status in *err.
#define REFUSE(code, what) (*err = REJECT(code, what), NULL)

HIDDEN void *intel_function(const char *name);
HIDDEN cl_mem intel_image(cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *, cl_int *);
HIDDEN void *qualcomm_function(const char *name);
HIDDEN cl_mem qualcomm_image(cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *,
                             cl_int *);
HIDDEN cl_mem qualcomm_buffer(cl_context, cl_mem_flags, size_t, void *, cl_int *);
HIDDEN cl_int qualcomm_formats(cl_mem_flags, cl_uint, cl_image_format *, cl_uint *);
HIDDEN void *import_function(const char *name);
HIDDEN cl_mem external_buffer(cl_context, const cl_mem_properties *, cl_mem_flags, size_t, void *, cl_int *);

enum { QCOM_HOST_POINTER = 1 << 29, QCOM_PADDING = 256 };
