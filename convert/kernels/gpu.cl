// The fused conversion, shaped for a GPU.
//
// A work-group makes a tile of TILE_U × TILE_V cells. For each plane, it first filters vertically into local memory,
// which is called staging. That step reads whole words, and neighbouring threads read neighbouring bytes. Each thread
// then filters horizontally for its own column of cells. Filtering vertically first shrinks the data before the
// horizontal step, whose reads are strided.

#define TILE_U 128
#define TILE_V 8
// A thread loads WORDS 32-bit words at a time, and has loads in flight for up to MAX_TAPS rows.
#define WORDS 2
#define MAX_TAPS 6

// On NVIDIA, a sample's bits are reinterpreted as a denormal float, which multiplies at full speed. This saves
// converting each sample, an instruction that runs at an eighth of that speed. The two scales bring the sums back to
// their true size.
#if defined PTX || defined __NV_CL_C_VERSION
#define SAMPLE(bits) as_float(bits)
#define ROW_SCALE 0x1p100f
#define COLUMN_SCALE 0x1p49f
#else
#define SAMPLE(bits) ((float)(bits))
#define ROW_SCALE 1.0f
#define COLUMN_SCALE 1.0f
#endif

#ifdef PTX
#define BYTE(word, i) ((uint)__nvvm_prmt(word, 0, 0x4440 + (i)))
#else
#define BYTE(word, i) ((word) >> 8 * (i) & 0xFFu)
#endif

typedef struct __attribute__((aligned(4 * WORDS))) {
    uint word[WORDS];
} Load;

// FETCH reads one Load from an aligned row, and UNPACK returns the Load's i-th sample. Sources that cannot be read this
// way go through sample_at.
#define FETCH(address) (*(global const Load *)(address))
#define PER_LOAD(packing) (WORDS * (packing == BYTES ? 4 : packing == WORDS16 ? 2 : 3))
#define UNPACK(load, i, packing)                                           \
    SAMPLE(packing == BYTES     ? BYTE((load).word[(i) / 4], (i) % 4)      \
           : packing == WORDS16 ? (load).word[(i) / 2] >> (i) % 2 * 16 & 0xFFFFu \
                                : (load).word[(i) / 3] >> (i) % 3 * 10 & 0x3FFu)

// Each staged run starts on the boundary of a Load, and SPAN, its length in pixels, is a whole number of Loads.
#ifdef ANY_SOURCE
#define WHOLE_LOADS(pixels) ((int)((uint)(pixels) / PER_LOAD(TP10) * PER_LOAD(TP10)))
#define SPAN(pass) WHOLE_LOADS((pass)->span)
#else
#define WHOLE_LOADS(pixels) ((pixels) & -PER_LOAD(BYTES))
#define SPAN(pass) (pass)->span
#endif

typedef struct {
    global const int *tables;
    local float4 *staged;
    // count_u and count_v are the picture's size in cells, and (u, v) is the tile's corner within the picture. low and
    // high are the first and last columns of the picture that the tile covers.
    int count_u, count_v, u, v, low, high;
} Tile;

// Adds taps weighted rows to sum. All the loads are issued first, so that their latencies overlap.
INLINE void add_rows(float *sum, global const uchar *row, int pitch, global const float *weight, int count, int taps,
                     int packing) {
    Load loads[MAX_TAPS];
    float weights[MAX_TAPS];
    UNROLL for (int t = 0; t < taps; t++) {
        loads[t] = FETCH(row + (long)t * pitch);
        weights[t] = weight[(long)t * count];
    }
    UNROLL for (int t = 0; t < taps; t++) {
        float w = weights[t] * ROW_SCALE;
        UNROLL for (int i = 0; i < PER_LOAD(packing); i++) sum[i] += w * UNPACK(loads[t], i, packing);
    }
}

// Filters a run of samples vertically for each of the tile's rows, into local memory. plane points at the run's start
// in the plane's first row.
INLINE void blend_rows(const Tile *tile, global const Pass *pass, global const uchar *plane, int samples, int packing) {
    const int each = PER_LOAD(packing);
    int pitch = pass->from.pitch, count = tile->count_v, loads = (uint)(samples + each - 1) / each;
    global const int *first = tile->tables + pass->y_table;
    float per_load = native_divide(1.0f, (float)loads);

    ROLLED for (int item = get_local_id(0); item < TILE_V * loads; item += TILE_U) {
        int r = (int)((item + 0.5f) * per_load), at = (item - r * loads) * each;
        int v = clamp(tile->v + r, 0, count - 1), taps = pass->y_taps;
        global const uchar *row = plane + (long)first[v] * pitch +
            (packing == TP10 ? (item - r * loads) * (int)sizeof(Load) : at * packing);
        global const float *weight = (global const float *)first + (count + v);
        float sum[sizeof(Load)] = {0};
        ROLLED for (; taps > MAX_TAPS; taps -= MAX_TAPS, row += (long)MAX_TAPS * pitch, weight += MAX_TAPS * count)
            add_rows(sum, row, pitch, weight, count, MAX_TAPS, packing);
        UNROLL for (int n = 1; n <= MAX_TAPS; n++)
            if (taps == n) add_rows(sum, row, pitch, weight, count, n, packing);
        if (each % 4 == 0) {
            local float4 *to = tile->staged + (uint)(r * STAGED_SAMPLES + at) / 4;
            UNROLL for (int i = 0; i < each; i += 4) to[i / 4] = (float4)(sum[i], sum[i + 1], sum[i + 2], sum[i + 3]);
        } else {
            local float2 *to = (local float2 *)tile->staged + (uint)(r * STAGED_SAMPLES + at) / 2;
            UNROLL for (int i = 0; i < each; i += 2) to[i / 2] = (float2)(sum[i], sum[i + 1]);
        }
    }
}

// Does what blend_rows does for any kind of source, one sample at a time.
INLINE void blend_any_rows(PLANES, const Tile *tile, global const Pass *pass, int from, int samples) {
    global const int *first = tile->tables + pass->y_table;
    int count = tile->count_v;
    samples = min(samples, pass->from.row_samples - from);
    ROLLED for (int item = get_local_id(0); item < TILE_V * samples; item += TILE_U) {
        int r = (uint)item / samples, at = item - r * samples, v = clamp(tile->v + r, 0, count - 1);
        global const float *weight = (global const float *)first + (count + v);
        float sum = 0;
        ROLLED for (int t = 0; t < pass->y_taps; t++)
            sum += weight[(long)t * count] * ROW_SCALE *
                SAMPLE(sample_at(THE_PLANES, &pass->from, from + at, first[v] + t));
        ((local float *)tile->staged)[r * STAGED_SAMPLES + at] = sum;
    }
}

// Stages a run of samples by the fastest method that their source allows.
INLINE void stage(PLANES, const Tile *tile, global const Pass *pass, int from, int samples, int sample_bytes) {
#ifndef ANY_SOURCE
    global const uchar *plane = ROW_IN(plane0, &pass->from, 0) + from * sample_bytes;
    if (sample_bytes == 1)
        blend_rows(tile, pass, plane, samples, BYTES);
    else
        blend_rows(tile, pass, plane, samples, WORDS16);
#else
#ifndef IMAGES
    if (pass->from.packing == TP10 && pass->from.aligned)
        blend_rows(tile, pass, ROW(&pass->from, 0) + (uint)from / 3 * 4, samples, TP10);
    else
#endif
        blend_any_rows(THE_PLANES, tile, pass, from, samples);
#endif
}

INLINE void load_weights(float *weights, global const float *weight, int count, int taps) {
    UNROLL for (int t = 0; t < MAX_TAPS; t++) weights[t] = t < taps ? weight[(long)t * count] : 0;
}

// Adds up to MAX_TAPS weighted, staged columns to last. If pair is set, the plane interleaves two components: the
// leading component is then added to before, and the second to last.
INLINE void add_columns(const Tile *tile, const float *weights, int taps, int at, int step, int apart, bool pair,
                        float *before, float *last) {
    local const float *staged = (local const float *)tile->staged;
    UNROLL for (int t = 0; t < MAX_TAPS; t++, at += step) {
        if (t >= taps) break;
        float w = weights[t] * COLUMN_SCALE;
        UNROLL for (int r = 0; r < TILE_V; r++) {
            if (pair) before[r] += w * staged[r * STAGED_SAMPLES + at];
            last[r] += w * staged[r * STAGED_SAMPLES + at + apart];
        }
    }
}

// Waits until the work-group has staged its rows, and then filters horizontally for this thread's cells.
INLINE void blend_columns(const Tile *tile, global const Pass *pass, int from, int u, int start, bool pair,
                          float *before, float *last) {
    int t = max(from - start, 0), taps = min(from + SPAN(pass) - start, pass->x_taps) - t, step = pass->step,
        count = tile->count_u;
    int at = (start + t - from) * step + pass->lead;
    global const float *weight = (global const float *)tile->tables + (pass->x_table + (t + 1) * count + u);
    float weights[MAX_TAPS];
    load_weights(weights, weight, count, taps);
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED for (;;) {
        add_columns(tile, weights, taps, at, step, pair ? pass->second - pass->lead : 0, pair, before, last);
        if ((taps -= MAX_TAPS) <= 0) break;
        at += MAX_TAPS * step;
        load_weights(weights, weight += MAX_TAPS * count, count, taps);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Prefetches the tile's part of a plane into the L2 cache, so that the latencies of all the planes overlap.
INLINE void fetch_ahead(PLANES, const Tile *tile, global const Pass *pass, int sample_bytes) {
#if (defined PTX || defined __NV_CL_C_VERSION) && !defined IMAGES
#ifdef ANY_SOURCE
    if (pass->from.packing != TP10) return;
#define BYTES_IN(samples) ((int)((uint)(samples) / 3 * 4))
#define AHEAD(y) ROW(&pass->from, y)
#else
#define BYTES_IN(samples) ((samples) * sample_bytes)
#define AHEAD(y) ROW_IN(plane0, &pass->from, y)
#endif
    global const int *across = tile->tables + pass->x_table, *down = tile->tables + pass->y_table;
    int y = down[max(tile->v, 0)] + get_local_id(0) / 4,
        x = BYTES_IN(across[tile->low] * pass->step) + get_local_id(0) % 4 * 128;
    if (y < down[min(tile->v + TILE_V, tile->count_v) - 1] + pass->y_taps && x < BYTES_IN(pass->from.row_samples))
        __asm__ volatile("prefetch.global.L2 [%0];" : : "l"(AHEAD(y) + x));
#endif
}

INLINE void resample(PLANES, const Tile *tile, global const Pass *pass, int sample_bytes, bool pair, float *before,
                     float *last) {
    global const int *first = tile->tables + pass->x_table;
    int u = clamp(tile->u + (int)get_local_id(0), tile->low, tile->high);
    int start = first[u], end = first[tile->high] + pass->x_taps;

    // The loop runs more than once only if the picture is shrunk so much that the tile's samples do not fit in local
    // memory.
    ROLLED for (int from = WHOLE_LOADS(first[tile->low]); from < end; from += SPAN(pass)) {
        stage(THE_PLANES, tile, pass, from * pass->step, min(end - from, SPAN(pass)) * pass->step, sample_bytes);
        blend_columns(tile, pass, from, u, start, pair, before, last);
    }
}

// Writes a thread's TILE_V cells, from cell (u, v) down, to the tensor.
INLINE void store_column(global const Job *job, global uchar *out, int u, int v, const Pixel *cells, int dtype) {
    const int size = dtype == F32 ? 4 : dtype == U8 ? 1 : 2;
    int rows = job->grid_v - v, stride = job->along_v.cell, apart = job->channel_stride;
    bool color = job->channels != 1;
    out += (job->origin + (u * job->along_u.cell + v * stride)) * size;
    // Nearly every tile is whole and has three channels. A test before each store would double the cost of the stores.
    if (rows >= TILE_V && color) {
        UNROLL for (int r = 0; r < TILE_V; r++, out += (long)stride * size) {
            store_element(out, 0, cells[r].r, dtype);
            store_element(out, apart, cells[r].g, dtype);
            store_element(out, 2 * apart, cells[r].b, dtype);
        }
        return;
    }
    UNROLL for (int r = 0; r < TILE_V; r++) {
        if (r < rows) store_element(out, r * stride, cells[r].r, dtype);
        if (r < rows && color) {
            store_element(out, r * stride + apart, cells[r].g, dtype);
            store_element(out, r * stride + 2 * apart, cells[r].b, dtype);
        }
    }
}

// Does what store_column does for a tensor of patches.
INLINE void store_in_patches(global const Job *job, global uchar *out, int u, int v, const Pixel *cells) {
    int rows = job->grid_v - v, apart = job->channel_stride, dtype = job->dtype;
    long column = job->origin + offset_along(job, &job->along_u, u);
    UNROLL for (int r = 0; r < TILE_V; r++) {
        if (r >= rows) break;
        long at = column + offset_along(job, &job->along_v, v + r);
        store_element(out, at, cells[r].r, dtype);
        if (job->channels == 1) continue;
        store_element(out, at + apart, cells[r].g, dtype);
        store_element(out, at + 2 * apart, cells[r].b, dtype);
    }
}

kernel __attribute__((reqd_work_group_size(TILE_U, 1, 1)))
void convert(global const Job *restrict jobs, PLANES, global uchar *restrict out) {
    local float4 staged[TILE_V * STAGED_SAMPLES / 4];
    global const Job *job = jobs + get_group_id(2);
    int u = get_group_id(0) * TILE_U, v = get_group_id(1) * TILE_V;
    Tile tile = {(global const int *)jobs, staged, job->count_u, job->count_v, u - job->first_u, v - job->first_v};
    tile.low = max(tile.u, 0);
    tile.high = min(tile.u + TILE_U, tile.count_u) - 1;

    float4 pad = job->pad;
    Pixel cells[TILE_V];
    if (tile.low <= tile.high && tile.v + TILE_V > 0 && tile.v < tile.count_v) {
        fetch_ahead(THE_PLANES, &tile, &job->pass[0], job->sample_bytes);
        if (job->passes > 1) fetch_ahead(THE_PLANES, &tile, &job->pass[1], job->sample_bytes);
        float y[TILE_V] = {0}, cb[TILE_V] = {0}, cr[TILE_V] = {0};
        resample(THE_PLANES, &tile, &job->pass[0], job->sample_bytes, false, y, y);
        if (job->passes == 2) {
            resample(THE_PLANES, &tile, &job->pass[1], job->sample_bytes, true, cb, cr);
        } else {
            ROLLED for (int p = 1; p < job->passes; p++) {
                UNROLL for (int r = 0; r < TILE_V; r++) cb[r] = cr[r], cr[r] = 0;
                resample(THE_PLANES, &tile, &job->pass[p], job->sample_bytes, false, cr, cr);
            }
        }
        UNROLL for (int r = 0; r < TILE_V; r++) cells[r] = transform(job->decode, (Pixel){y[r], cb[r], cr[r]});
        if (job->transfer != TRANSFER_NONE) {
            UNROLL for (int r = 0; r < TILE_V; r++) cells[r] = tone_map(job, cells[r]);
        }
        UNROLL for (int r = 0; r < TILE_V; r++) cells[r] = to_channels(job, cells[r]);
        bool beside = (uint)(tile.u + (int)get_local_id(0)) >= (uint)tile.count_u;
        if (beside || tile.v < 0 || tile.v + TILE_V > tile.count_v) {
            UNROLL for (int r = 0; r < TILE_V; r++)
                if (beside || (uint)(tile.v + r) >= (uint)tile.count_v) cells[r] = (Pixel){pad.x, pad.y, pad.z};
        }
    } else {
        UNROLL for (int r = 0; r < TILE_V; r++) cells[r] = (Pixel){pad.x, pad.y, pad.z};
    }

    u += get_local_id(0);
    if (u >= job->grid_u) return;
    if (job->patch_side) {
        store_in_patches(job, out, u, v, cells);
        return;
    }
    switch (job->dtype) {
    case F16: store_column(job, out, u, v, cells, F16); break;
    case F32: store_column(job, out, u, v, cells, F32); break;
    case U8: store_column(job, out, u, v, cells, U8); break;
    default: store_column(job, out, u, v, cells, BF16);
    }
}
