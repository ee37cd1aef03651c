// The fused conversion, shaped for a GPU.
//
// A work-group makes a tile of TILE_U × TILE_V cells. For each plane it first blends source rows into local memory,
// reading whole words so that neighbouring threads read neighbouring bytes. Each thread then blends the columns
// under its own cells. Blending rows first shrinks the data before the awkward, strided step.

#define TILE_U 128
#ifndef TILE_V
#define TILE_V 8
#endif
#ifndef TAP_UNROLL
#define TAP_UNROLL 2
#endif
#define LANES 32
#define QUADS (STAGED_SAMPLES / 4)
#define PRAGMA(x) _Pragma(#x)
#define UNROLL_BY(n) PRAGMA(unroll n)

// Integer to float by way of the mantissa: conversion instructions run at a fraction of the arithmetic rate.
INLINE float2 two_bytes(uint word) {
    return (float2)(as_float((word & 0xFFu) | 0x4B000000u) - 0x1p23f, as_float((word & 0xFF00u) | 0x47000000u) - 0x1p15f);
}

INLINE float2 two_shorts(uint word) {
    return (float2)(as_float((word & 0xFFFFu) | 0x4B000000u), as_float(word >> 16 | 0x4B000000u)) - 0x1p23f;
}

// FETCH gives samples 4×quad to 4×quad+3 of a row. It is the only code that reads a surface.
#define FETCH(row, quad, sample_bytes) (sample_bytes == 1 ? fetch_bytes(row, quad) : fetch_shorts(row, quad))

INLINE float4 fetch_bytes(global const uchar *row, int quad) {
    uint word = ((global const uint *)row)[quad];
    return (float4)(two_bytes(word), two_bytes(word >> 16));
}

INLINE float4 fetch_shorts(global const uchar *row, int quad) {
    uint2 words = ((global const uint2 *)row)[quad];
    return (float4)(two_shorts(words.x), two_shorts(words.y));
}

typedef struct {
    global const int *tables;
    global const uchar *base;
    local float4 *staged;
    // The picture's size in cells, the tile's corner within it, and the tile's first and last columns inside it.
    int count_u, count_v, u, v, low, high;
} Tile;

// Stages the quads from plane onwards, blended for each of the tile's rows. LANES threads share a row.
INLINE void blend_rows(const Tile *tile, global const Pass *pass, global const uchar *plane, int quads, int sample_bytes) {
    int lane = get_local_id(0) % LANES, pitch = pass->pitch, taps = pass->y_taps;
    global const int *first = tile->tables + pass->y_table;
    // Threads past the last quad read it again, which costs less than a branch around each load.
    int at[QUADS / LANES];
    UNROLL for (int i = 0; i < QUADS / LANES; i++) at[i] = min(lane + i * LANES, quads - 1);

    for (int r = get_local_id(0) / LANES; r < TILE_V; r += TILE_U / LANES) {
        int v = clamp(tile->v + r, 0, tile->count_v - 1);
        global const uchar *row = plane + (long)first[v] * pitch;
        global const float *weight = (global const float *)first + tile->count_v + v;
        float4 sum[QUADS / LANES] = {0};
        UNROLL_BY(TAP_UNROLL) for (int t = 0; t < taps; t++, row += pitch, weight += tile->count_v) {
            float w = *weight;
            UNROLL for (int i = 0; i < QUADS / LANES; i++) sum[i] += w * FETCH(row, at[i], sample_bytes);
        }
        UNROLL for (int i = 0; i < QUADS / LANES; i++) tile->staged[r * QUADS + lane + i * LANES] = sum[i];
    }
}

// Adds one component to lead, and with pair set its neighbour to second, for this thread's column of cells.
INLINE void resample(const Tile *tile, global const Pass *pass, int sample_bytes, bool pair, float *lead, float *second) {
    global const int *first = tile->tables + pass->x_table;
    int u = clamp(tile->u + (int)get_local_id(0), tile->low, tile->high);
    int start = first[u], taps = pass->x_taps, step = pass->step, span = pass->span;
    int end = first[tile->high] + taps;

    // Only a steep shrink takes more than one turn.
    for (int from = first[tile->low] & ~3; from < end; from += span) {
        global const uchar *plane = PLANE(tile->base, pass) + from * step * sample_bytes;
        int quads = (min(end - from, span) * step + 3) / 4;
        if (sample_bytes == 1)
            blend_rows(tile, pass, plane, quads, 1);
        else
            blend_rows(tile, pass, plane, quads, 2);
        barrier(CLK_LOCAL_MEM_FENCE);

        int t = max(from - start, 0), last = min(from + span - start, taps), apart = pass->second - pass->lead;
        global const float *weight = (global const float *)first + (t + 1) * tile->count_u + u;
        local const float *sample = (local const float *)tile->staged + (start + t - from) * step + pass->lead;
        UNROLL_BY(TAP_UNROLL) for (; t < last; t++, sample += step, weight += tile->count_u) {
            float w = *weight;
            UNROLL for (int r = 0; r < TILE_V; r++) {
                lead[r] += w * sample[r * STAGED_SAMPLES];
                if (pair) second[r] += w * sample[r * STAGED_SAMPLES + apart];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

INLINE void store_column(global const Job *job, global uchar *out, int u, int v, const Pixel *cells, int dtype) {
    int rows = job->grid_v - v, stride = job->stride_v, apart = job->channel_stride;
    bool color = job->channels != 1;
    long at = job->origin + (u * job->stride_u + v * stride);
    UNROLL for (int r = 0; r < TILE_V; r++, at += stride) {
        if (r < rows) store_element(out, at, cells[r].r, dtype);
        if (r < rows && color) {
            store_element(out, at + apart, cells[r].g, dtype);
            store_element(out, at + 2 * apart, cells[r].b, dtype);
        }
    }
}

kernel __attribute__((reqd_work_group_size(TILE_U, 1, 1)))
void convert(global const Job *restrict jobs, global const uchar *restrict base, global uchar *restrict out) {
    local float4 staged[TILE_V * QUADS];
    global const Job *job = jobs + get_group_id(2);
    int u = get_group_id(0) * TILE_U, v = get_group_id(1) * TILE_V;
    Tile tile = {(global const int *)jobs, base, staged, job->count_u, job->count_v, u - job->first_u, v - job->first_v};
    tile.low = max(tile.u, 0);
    tile.high = min(tile.u + TILE_U, tile.count_u) - 1;

    float4 pad = job->pad;
    Pixel cells[TILE_V];
    if (tile.low <= tile.high && tile.v + TILE_V > 0 && tile.v < tile.count_v) {
        float y[TILE_V] = {0}, cb[TILE_V] = {0}, cr[TILE_V] = {0};
        int sample_bytes = job->sample_bytes;
        resample(&tile, &job->pass[0], sample_bytes, false, y, y);
        if (job->passes == 2) {
            resample(&tile, &job->pass[1], sample_bytes, true, cb, cr);
        } else if (job->passes == 3) {
            resample(&tile, &job->pass[1], sample_bytes, false, cb, cb);
            resample(&tile, &job->pass[2], sample_bytes, false, cr, cr);
        }
        UNROLL for (int r = 0; r < TILE_V; r++) cells[r] = transform(job->decode, (Pixel){y[r], cb[r], cr[r]});
        if (job->transfer != TRANSFER_NONE) {
            UNROLL for (int r = 0; r < TILE_V; r++) cells[r] = tone_map(job, cells[r]);
        }
        UNROLL for (int r = 0; r < TILE_V; r++) cells[r] = to_channels(job, cells[r]);
        bool beside = (uint)(tile.u + (int)get_local_id(0)) >= (uint)tile.count_u;
        UNROLL for (int r = 0; r < TILE_V; r++) {
            if (beside || (uint)(tile.v + r) >= (uint)tile.count_v) cells[r] = (Pixel){pad.x, pad.y, pad.z};
        }
    } else {
        UNROLL for (int r = 0; r < TILE_V; r++) cells[r] = (Pixel){pad.x, pad.y, pad.z};
    }

    u += get_local_id(0);
    if (u >= job->grid_u) return;
    switch (job->dtype) {
    case F16: store_column(job, out, u, v, cells, F16); break;
    case F32: store_column(job, out, u, v, cells, F32); break;
    case U8: store_column(job, out, u, v, cells, U8); break;
    default: store_column(job, out, u, v, cells, BF16);
    }
}
