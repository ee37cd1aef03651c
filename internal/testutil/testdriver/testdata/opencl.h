#include "driver.h"

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

// Object is a real buffer or image, with what the vendor's driver would know of it.
typedef struct Object {
    struct Object *next, *parent;
    cl_mem real;
    cl_context context;
    // shown is the format that queries give. A parent's own texels mean nothing.
    cl_image_format shown;
    bool is_parent, guarded, acquired;
    int children;
    // Where an image's samples really are. They are copied into it before each use.
    struct {
        const uint8_t *bytes;
        int pitch, width, height, channels, bits;
        bool three_to_a_word;
        uint8_t scramble;
    } from;
    size_t chroma_offset;
    Surface *surface;
    int plane;
    // These go with it. A borrowed descriptor must stay open until then.
    void *mapping, *copy;
    size_t mapped;
    int owned_fd, borrowed_fd;
} Object;

HIDDEN extern cl_icd_dispatch real;
HIDDEN Object *track(cl_context context, cl_mem memory);
HIDDEN Object *find(cl_mem memory);
HIDDEN VADisplay display_of(cl_context context);
HIDDEN cl_device_id only_device(void);
// Returns an image that is filled from its object's from.
HIDDEN Object *new_plane(cl_context context, int width, int height, int channels, int bits, cl_int *err);
HIDDEN cl_mem new_parent(cl_context context, const cl_image_format *format, const cl_image_desc *d, cl_int *err);
HIDDEN cl_int hand_over(cl_uint count, const cl_mem *list, bool acquire, bool from_va);
HIDDEN cl_mem import_fd(cl_context context, int fd, size_t size, cl_int *err);

#define REFUSE(code, what) (*err = REJECT(code, what), NULL)

HIDDEN void *intel_function(const char *name);
HIDDEN cl_mem intel_image(cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *, cl_int *);
HIDDEN void *qualcomm_function(const char *name);
HIDDEN cl_mem qualcomm_image(cl_context, cl_mem_flags, const cl_image_format *, const cl_image_desc *, void *, cl_int *);
HIDDEN cl_mem qualcomm_buffer(cl_context, cl_mem_flags, size_t, void *, cl_int *);
HIDDEN cl_int qualcomm_formats(cl_mem_flags, cl_uint, cl_image_format *, cl_uint *);
HIDDEN void *import_function(const char *name);
HIDDEN cl_mem external_buffer(cl_context, const cl_mem_properties *, cl_mem_flags, size_t, void *, cl_int *);

enum { QCOM_HOST_POINTER = 1 << 29, QCOM_PADDING = 256 };
