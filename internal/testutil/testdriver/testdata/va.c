// The mock VA-API driver. It "decodes" by copying the next raw picture from the file TEST_DRIVER_PICTURES. The copy
// happens only when the surface is waited for, so a missing wait shows as wrong pixels.
#include "driver.h"

#include <fcntl.h>
#include <va/va_drmcommon.h>

enum { MAX_SLOTS = 512 };
static Surface surfaces[MAX_SLOTS];
static struct {
    void *bytes;
    VAImage image;
} buffers[MAX_SLOTS];
static struct {
    bool live;
    int decoded;
    VASurfaceID target;
} contexts[MAX_SLOTS];
static VADriverContextP drivers[MAX_SLOTS];

static VADriverContextP driver_of(VADisplay display) { return ((VADisplayContextP)display)->pDriverContext; }

bool is_display(void *display) {
    for (int i = 0; i < MAX_SLOTS; i++)
        if (drivers[i] && drivers[i]->pDisplayContext == display) return true;
    return false;
}

static Surface *own_surface(VADriverContextP driver, VASurfaceID id) {
    return id < MAX_SLOTS && surfaces[id].live && surfaces[id].driver == driver ? &surfaces[id] : NULL;
}

Surface *find_surface(VADisplay display, VASurfaceID id) { return own_surface(driver_of(display), id); }

static size_t size_of(Surface *s) { return (size_t)s->pitch * s->rows * (s->planes + 1) / 2; }
static int rows_of(int height, int plane) { return plane ? (height + 1) / 2 : height; }
static uint8_t *row_of(Surface *s, int plane, int y) { return s->bytes + (size_t)(plane * s->rows + y) * s->pitch; }

void finish_surface(Surface *s) {
    if (s->pending < 0) return;
    const char *path = getenv("TEST_DRIVER_PICTURES");
    int fd = open(path, O_RDONLY | O_CLOEXEC), width = atoi(getenv("TEST_DRIVER_WIDTH")) * s->sample_bytes,
        height = atoi(getenv("TEST_DRIVER_HEIGHT"));
    off_t at = (off_t)s->pending * width * height * 3 / 2;
    for (int plane = 0; plane < 2; plane++)
        for (int y = 0; y < rows_of(height, plane); y++, at += width)
            if (pread(fd, row_of(s, plane, y), width, at) != width)
                REJECT(0, "more pictures were decoded than there are");
    close(fd);
    s->pending = -1;
    s->decompressed = false;
}

static VAStatus create_surfaces(VADriverContextP driver, unsigned kind, unsigned width, unsigned height,
                                VASurfaceID *ids, unsigned count, VASurfaceAttrib *attributes,
                                unsigned attribute_count) {
    LOCKED;
    for (int id = 0; count > 0; id++) {
        if (id == MAX_SLOTS) return REJECT(VA_STATUS_ERROR_ALLOCATION_FAILED, "surfaces are piling up");
        if (surfaces[id].live) continue;
        Surface *s = &surfaces[id];
        *s =
            (Surface){true, driver, memfd_create("surface", MFD_CLOEXEC), UP(width, 16), UP(height, 16), .pending = -1};
        s->asked_width = width;
        s->asked_height = height;
        s->sample_bytes = kind == VA_RT_FORMAT_YUV420 ? 1 : 2;
        s->planes = kind == VA_RT_FORMAT_YUV422 ? 1 : 2;
        s->pitch = UP(s->width * s->sample_bytes, 128);
        s->rows = UP(height, 32);
        if (ftruncate(s->fd, size_of(s))) abort();
        s->bytes = mmap(NULL, size_of(s), PROT_READ | PROT_WRITE, MAP_SHARED, s->fd, 0);
        count--;
        ids[count] = id;
    }
    return 0;
}

static VAStatus destroy_surfaces(VADriverContextP driver, VASurfaceID *ids, int count) {
    LOCKED;
    for (int i = 0; i < count; i++) {
        Surface *s = own_surface(driver, ids[i]);
        if (!s || s->shared[0] || s->shared[1])
            return REJECT(VA_STATUS_ERROR_INVALID_SURFACE, "it is unknown, or still has an OpenCL image");
        munmap(s->bytes, size_of(s));
        close(s->fd);
        s->live = false;
    }
    return 0;
}

static VAStatus sync_surface(VADriverContextP driver, VASurfaceID id) {
    LOCKED;
    Surface *s = own_surface(driver, id);
    if (s) finish_surface(s);
    return s ? 0 : VA_STATUS_ERROR_INVALID_SURFACE;
}

static VAStatus export_surface(VADriverContextP driver, VASurfaceID id, uint32_t kind, uint32_t flags, void *out) {
    LOCKED;
    Surface *s = own_surface(driver, id);
    if (!s) return VA_STATUS_ERROR_INVALID_SURFACE;
    if (kind != VA_SURFACE_ATTRIB_MEM_TYPE_DRM_PRIME_2 ||
        flags != (VA_EXPORT_SURFACE_READ_ONLY | VA_EXPORT_SURFACE_SEPARATE_LAYERS))
        return REJECT(VA_STATUS_ERROR_INVALID_PARAMETER, "wrong flags");
    VADRMPRIMESurfaceDescriptor *d = out;
    *d = (VADRMPRIMESurfaceDescriptor){.num_objects = 1, .num_layers = s->planes};
    d->objects[0].fd = dup(s->fd);
    d->objects[0].drm_format_modifier = has("tiled-surfaces") ? 1ull << 56 | 2 : 0;
    for (int p = 0; p < s->planes; p++) {
        d->layers[p].num_planes = 1;
        d->layers[p].offset[0] = p * s->rows * s->pitch;
        d->layers[p].pitch[0] = s->pitch;
    }
    return 0;
}

static VAStatus create_buffer(VADriverContextP driver, VAContextID context, VABufferType type, unsigned size,
                              unsigned count, void *data, VABufferID *id) {
    LOCKED;
    for (*id = 0; buffers[*id].bytes; ++*id)
        if (*id == MAX_SLOTS - 1) return REJECT(VA_STATUS_ERROR_ALLOCATION_FAILED, "buffers are piling up");
    buffers[*id].bytes = calloc(size + 1, count);
    return 0;
}

static VAStatus map_buffer(VADriverContextP driver, VABufferID id, void **bytes) {
    *bytes = buffers[id].bytes;
    return 0;
}

static VAStatus destroy_buffer(VADriverContextP driver, VABufferID id) {
    LOCKED;
    free(buffers[id].bytes);
    buffers[id].bytes = NULL;
    return 0;
}

static VAStatus create_image(VADriverContextP driver, VAImageFormat *format, int width, int height, VAImage *image) {
    int pitch = UP(width * (format->fourcc == VA_FOURCC_NV12 ? 1 : 2), 64),
        planes = format->fourcc == VA_FOURCC_YUY2 ? 1 : 2;
    *image = (VAImage){.format = *format,
                       .width = width,
                       .height = height,
                       .data_size = 2 * pitch * height,
                       .num_planes = planes,
                       .pitches = {pitch, pitch},
                       .offsets = {0, pitch * height}};
    VAStatus status = create_buffer(driver, 0, VAImageBufferType, image->data_size, 1, NULL, &image->buf);
    image->image_id = image->buf;
    buffers[image->buf].image = *image;
    return status;
}

static VAStatus copy_image(VADriverContextP driver, VASurfaceID id, VAImageID image_id, unsigned width, unsigned height,
                           bool put) {
    LOCKED;
    Surface *s = own_surface(driver, id);
    VAImage *image = &buffers[image_id].image;
    if (!s || width > s->asked_width || height > s->asked_height) return VA_STATUS_ERROR_INVALID_SURFACE;
    if (s->acquired) return REJECT(VA_STATUS_ERROR_SURFACE_BUSY, "OpenCL has acquired the surface");
    s->decompressed = !put;
    for (int plane = 0; plane < s->planes; plane++)
        for (int y = 0; y < rows_of(height, plane); y++) {
            uint8_t *row = (uint8_t *)buffers[image_id].bytes + image->offsets[plane] + y * image->pitches[plane];
            memcpy(put ? row_of(s, plane, y) : row, put ? row : row_of(s, plane, y), UP(width, 2) * s->sample_bytes);
        }
    return 0;
}

static VAStatus get_image(VADriverContextP driver, VASurfaceID id, int x, int y, unsigned width, unsigned height,
                          VAImageID image) {
    return copy_image(driver, id, image, width, height, false);
}

static VAStatus put_image(VADriverContextP driver, VASurfaceID id, VAImageID image, int x, int y, unsigned width,
                          unsigned height, int to_x, int to_y, unsigned to_width, unsigned to_height) {
    return copy_image(driver, id, image, width, height, true);
}

static VAStatus create_context(VADriverContextP driver, VAConfigID config, int width, int height, int flags,
                               VASurfaceID *targets, int count, VAContextID *id) {
    LOCKED;
    *id = 0;
    while (contexts[*id].live) ++*id;
    contexts[*id].live = true;
    contexts[*id].decoded = 0;
    return 0;
}

static VAStatus destroy_context(VADriverContextP driver, VAContextID id) {
    contexts[id].live = false;
    return 0;
}

static VAStatus begin_picture(VADriverContextP driver, VAContextID id, VASurfaceID target) {
    LOCKED;
    Surface *s = own_surface(driver, target);
    if (!s || s->acquired)
        return REJECT(VA_STATUS_ERROR_SURFACE_BUSY, "the surface is unknown, or OpenCL has acquired it");
    memset(s->bytes, 0xA5, size_of(s));
    s->pending = contexts[id].decoded++;
    return 0;
}

static VAStatus query_profiles(VADriverContextP driver, VAProfile *profiles, int *count) {
    const VAProfile known[] = {VAProfileH264ConstrainedBaseline, VAProfileH264Main, VAProfileH264High,
                               VAProfileHEVCMain10};
    memcpy(profiles, known, sizeof known);
    *count = getenv("TEST_DRIVER_PICTURES") ? sizeof known / sizeof *known : 0;
    return 0;
}

static VAStatus create_config(VADriverContextP driver, VAProfile profile, VAEntrypoint entry, VAConfigAttrib *list,
                              int count, VAConfigID *id) {
    *id = profile;
    return 0;
}

static VAStatus query_attributes(VADriverContextP driver, VAConfigID config, VASurfaceAttrib *list, unsigned *count) {
    if (list)
        *list = (VASurfaceAttrib){
            VASurfaceAttribPixelFormat,
            0,
            {VAGenericValueTypeInteger, {config == VAProfileHEVCMain10 ? VA_FOURCC_P010 : VA_FOURCC_NV12}}};
    *count = 1;
    return 0;
}

static VAStatus query_formats(VADriverContextP driver, VAImageFormat *formats, int *count) {
    formats[0] = (VAImageFormat){VA_FOURCC_NV12};
    formats[1] = (VAImageFormat){VA_FOURCC_P010};
    *count = 2;
    return 0;
}

static VAStatus terminate(VADriverContextP driver) {
    LOCKED;
    int others = 0;
    for (int i = 0; i < MAX_SLOTS; i++) {
        if (own_surface(driver, i)) REJECT(0, "a surface was leaked");
        if (drivers[i] == driver) drivers[i] = NULL;
        others += drivers[i] != NULL;
    }
    for (int i = 0; i < MAX_SLOTS && !others; i++)
        if (buffers[i].bytes) REJECT(0, "a buffer or an image was leaked");
    note("closed display");
    return 0;
}

static VAStatus succeed(void) { return 0; }
static VAStatus unimplemented(void) { return VA_STATUS_ERROR_UNIMPLEMENTED; }

VAStatus __vaDriverInit_1_0(VADriverContextP driver) {
    LOCKED;
    struct VADriverVTable *v = driver->vtable;
    // libva requires every function of its first version to be set.
    for (void **slot = (void **)v; slot <= (void **)&v->vaSetDisplayAttributes; slot++) *slot = unimplemented;
    v->vaDestroyConfig = v->vaUnmapBuffer = v->vaEndPicture = (void *)succeed;
    v->vaRenderPicture = (void *)succeed;
    v->vaTerminate = terminate;
    v->vaQueryConfigProfiles = query_profiles;
    v->vaCreateConfig = create_config;
    v->vaQuerySurfaceAttributes = query_attributes;
    v->vaQueryImageFormats = query_formats;
    v->vaCreateSurfaces2 = create_surfaces;
    v->vaDestroySurfaces = destroy_surfaces;
    v->vaSyncSurface = sync_surface;
    v->vaExportSurfaceHandle = export_surface;
    v->vaCreateContext = create_context;
    v->vaDestroyContext = destroy_context;
    v->vaCreateBuffer = create_buffer;
    v->vaMapBuffer = map_buffer;
    v->vaDestroyBuffer = v->vaDestroyImage = destroy_buffer;
    v->vaCreateImage = create_image;
    v->vaGetImage = get_image;
    v->vaPutImage = put_image;
    v->vaBeginPicture = begin_picture;
    driver->max_profiles = driver->max_entrypoints = driver->max_attributes = driver->max_image_formats = 8;
    driver->max_subpic_formats = driver->max_display_attributes = 1;
    driver->str_vendor = "test driver";
    int free_slot = 0;
    while (drivers[free_slot]) free_slot++;
    drivers[free_slot] = driver;
    note("opened display");
    return 0;
}
