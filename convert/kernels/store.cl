// The CPU's last step: writes vectors of cells to the tensor.

INLINE void store_vector(global uchar *out, long at, float16 values, int dtype) {
#ifdef __AVX2__
    // A tensor is far larger than the cache. A non-temporal store saves reading each cache line before writing it.
    if (dtype == F32 && (size_t)(out + 4 * at) % sizeof values == 0) {
        __builtin_nontemporal_store(values, (global float16 *)(out + 4 * at));
        return;
    }
#endif
    if (dtype == F32)
        *(global any_float16 *)(out + 4 * at) = values;
    else if (dtype == U8)
        *(global any_uchar16 *)(out + at) = convert_uchar16(convert_int16(values + 0.5f));
    else if (dtype == F16)
        vstore_half16(values, 0, (global half *)out + at);
    else
        *(global any_ushort16 *)(out + 2 * at) = convert_ushort16(BF16_BITS(as_uint16(values)));
}

// values points into the first channel of a Pixel.
static void store_scattered(global const Job *job, global uchar *out, long at, int stride, int count,
                            const float *values) {
    for (int c = 0; c < abs(job->channels); c++, at += job->channel_stride, values += WIDTH)
        for (int i = 0; i < count; i++) store_element(out, at + i * stride, values[i], job->dtype);
}

// Writes WIDTH pixels with interleaved channels, as in NHWC.
INLINE void store_interleaved(global uchar *out, long at, Pixel p, int dtype) {
    if (dtype == U8) {
        int16 pixels = convert_int16(p.r + 0.5f) | convert_int16(p.g + 0.5f) << 8 | convert_int16(p.b + 0.5f) << 16;
        uchar16 a = as_uchar16(pixels.s0123), b = as_uchar16(pixels.s4567), c = as_uchar16(pixels.s89AB),
            d = as_uchar16(pixels.sCDEF);
        global any_uchar16 *to = (global any_uchar16 *)(out + at);
        to[0] = (uchar16)(a.s0124, a.s5689, a.sACDE, b.s0124);
        to[1] = (uchar16)(b.s5689, b.sACDE, c.s0124, c.s5689);
        to[2] = (uchar16)(c.sACDE, d.s0124, d.s5689, d.sACDE);
        return;
    }
#define CELL(i) p.r.s##i, p.g.s##i, p.b.s##i
    store_vector(out, at, (float16)(CELL(0), CELL(1), CELL(2), CELL(3), CELL(4), p.r.s5), dtype);
    store_vector(out, at + WIDTH, (float16)(p.g.s5, p.b.s5, CELL(6), CELL(7), CELL(8), CELL(9), p.r.sA, p.g.sA), dtype);
    store_vector(out, at + 2 * WIDTH, (float16)(p.b.sA, CELL(B), CELL(C), CELL(D), CELL(E), CELL(F)), dtype);
}

// Writes count cells that lie stride elements apart.
INLINE void store_cells(global const Job *job, global uchar *out, long at, int stride, int count, Pixel p) {
    int dtype = job->dtype, apart = job->channel_stride;
    if (count >= WIDTH && stride < 0) {
        p = (Pixel){p.r.sFEDCBA9876543210, p.g.sFEDCBA9876543210, p.b.sFEDCBA9876543210};
        at += (WIDTH - 1) * stride;
        stride = -stride;
    }
    if (count >= WIDTH && stride == 1) {
        store_vector(out, at, p.r, dtype);
        if (job->channels == 1) return;
        store_vector(out, at + apart, p.g, dtype);
        store_vector(out, at + 2 * apart, p.b, dtype);
    } else if (count >= WIDTH && stride == 3 && apart == 1 && job->channels != 1) {
        store_interleaved(out, at, p, dtype);
    } else {
        Pixel copy = p;
        store_scattered(job, out, at, stride, min(count, WIDTH), (const float *)&copy);
    }
}

// Writes up to WIDTH cells to a tensor of patches, from cell (u, v) on. They run along v if turned is set.
static void store_in_patches(global const Job *job, global uchar *out, int u, int v, bool turned, int count,
                             const Pixel *p) {
    int stride = turned ? job->along_v.cell : job->along_u.cell;
    for (int i = 0, run; i < min(count, WIDTH); i += run) {
        int run_u = turned ? u : u + i, run_v = turned ? v + i : v;
        run = min(job->patch_side - (turned ? run_v : run_u) % job->patch_side, min(count, WIDTH) - i);
        long at = job->origin + offset_along(job, &job->along_u, run_u) + offset_along(job, &job->along_v, run_v);
        store_scattered(job, out, at, stride, run, (const float *)p + i);
    }
}

// The fast path for the usual row, which has three channels, is stored forwards and is not tone-mapped. Those cases
// need no test for each vector. The row starts at column left of the picture. If left is count_u, the row is all
// padding.
INLINE void store_plain_row(global const Job *job, global uchar *out, long at, float16 *planes, int row, int left,
                            int columns) {
    int dtype = job->dtype, apart = job->channel_stride, red = job->channels == CHANNELS_BGR ? 2 : 0;
    bool interleaved = job->along_u.cell == 3;
    uint count = job->count_u;
    float4 r = job->decode[red], g = job->decode[1], b = job->decode[2 - red], gain = job->gain, bias = job->bias,
        pad = job->pad;
    for (int i = 0; i < columns; i += WIDTH) {
        Pixel p = {(real)pad.x, (real)pad.y, (real)pad.z};
        if (left < (int)count) {
            Pixel cell = {planes[i + row], planes[TILE + i + row], planes[2 * TILE + i + row]};
            p = (Pixel){mix_row(r, cell) * gain.x + bias.x, mix_row(g, cell) * gain.y + bias.y,
                        mix_row(b, cell) * gain.z + bias.z};
            if (left + i < 0 || left + i + WIDTH > (int)count) {
                int16 inside = as_uint16(left + i + LANES) < count;
                p = (Pixel){inside ? p.r : pad.x, inside ? p.g : pad.y, inside ? p.b : pad.z};
            }
        }
        if (interleaved) {
            if (dtype == U8) PREFETCH(out + at + 3 * i + job->along_v.cell);
            store_interleaved(out, at + 3 * i, p, dtype);
            continue;
        }
        store_vector(out, at + i, p.r, dtype);
        store_vector(out, at + i + apart, p.g, dtype);
        store_vector(out, at + i + 2 * apart, p.b, dtype);
    }
}
