// cl_khr_external_memory and cl_arm_import_memory. A dma-buf is any file that can be mapped.
#include "opencl.h"

cl_mem import_fd(cl_context context, int fd, size_t size, cl_int *err) {
    off_t whole = lseek(fd, 0, SEEK_END);
    if (whole < 0 || size == 0 || size > whole)
        return REFUSE(CL_INVALID_BUFFER_SIZE, "the size is not within the dma-buf's");
    // With this quirk, the device sees different bytes from the host, as it would if the buffer were tiled.
    void *mapping = has("garbled-imports") ? mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                                           : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    Object *o =
        track(context, real.clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, size, mapping, err));
    o->mapping = mapping;
    o->mapped = size;
    o->borrowed_fd = fd;
    note("imported");
    return o->real;
}

cl_mem external_buffer(cl_context context, const cl_mem_properties *p, cl_mem_flags flags, size_t size, void *host,
                       cl_int *err) {
    if (!has("cl_khr_external_memory") || p[0] != CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR || p[2])
        return REFUSE(CL_INVALID_PROPERTY, "want one dma-buf");
    if (host || flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR | CL_MEM_ALLOC_HOST_PTR))
        return REFUSE(CL_INVALID_VALUE, "wrong flags");
    cl_mem buffer = import_fd(context, p[1], size, err);
    if (buffer) {
        find(buffer)->owned_fd = p[1];
        find(buffer)->guarded = true;
    }
    return buffer;
}

static cl_int acquire(cl_command_queue queue, cl_uint count, const cl_mem *list, cl_uint waits, const cl_event *events,
                      cl_event *event) {
    return hand_over(count, list, true, false);
}

static cl_int release(cl_command_queue queue, cl_uint count, const cl_mem *list, cl_uint waits, const cl_event *events,
                      cl_event *event) {
    return hand_over(count, list, false, false);
}

static cl_mem arm_import(cl_context context, cl_mem_flags flags, const intptr_t *p, int *fd, size_t size, cl_int *err) {
    if (!p || p[0] != CL_IMPORT_TYPE_ARM || p[1] != CL_IMPORT_TYPE_DMA_BUF_ARM || p[2])
        return REFUSE(CL_INVALID_PROPERTY, "want a dma-buf");
    return import_fd(context, *fd, size, err);
}

void *import_function(const char *name) {
    if (has("cl_arm_import_memory_dma_buf") && !strcmp(name, "clImportMemoryARM")) return arm_import;
    if (!has("cl_khr_external_memory")) return NULL;
    if (!strcmp(name, "clEnqueueAcquireExternalMemObjectsKHR")) return acquire;
    if (!strcmp(name, "clEnqueueReleaseExternalMemObjectsKHR")) return release;
    return NULL;
}
