// The fused conversion, shaped for a CPU.
//
// One work-item makes a band of WIDTH rows. It blends source rows with vectors that run along a row, then transposes
// the result, so that columns too are blended with whole vectors and nothing is gathered.

// The cells across that are made at a time, and the samples staged for them. Long rows suit the prefetcher.
#define TILE 640
#define STAGED 2048
// The vectors that make up a cache line of bytes.
#define RUN 4
#ifdef NARROW_REGISTERS
#define CELLS 4
#else
#define CELLS 8
#endif

// FETCH gives WIDTH samples from a row. All else is read through sample_at.
#define FETCH(row, sample_bytes) \
    convert_float16(sample_bytes == 1 ? convert_int16(*(global const any_uchar16 *)(row)) : convert_int16(*(global const any_ushort16 *)(row)))

// The same for the end of a row, where fewer than WIDTH samples remain.
static float16 fetch_tail(global const uchar *row, int samples, int sample_bytes) {
    float values[WIDTH] = {0};
    for (int i = 0; i < samples; i++) values[i] = sample_bytes == 1 ? row[i] : ((global const ushort *)row)[i];
    return vload16(0, values);
}

typedef struct {
    global const int *tables;
    // The picture's size in cells, and the band's first row within it.
    int count_u, count_v, v;
} Band;

// Blends a run of vectors from the rows under one cell into every WIDTH-th element of sums.
INLINE void blend_run(global const uchar *row, long pitch, global const float *weight, int count, int taps, float16 *sums,
                      int vectors, int sample_bytes) {
    float16 sum[RUN] = {0};
    ROLLED for (int t = 0; t < taps; t++, row += pitch, weight += count) {
        // These rows are under the next cells.
        PREFETCH(row + taps * pitch);
        UNROLL for (int i = 0; i < vectors; i++) sum[i] += *weight * FETCH(row + i * WIDTH * sample_bytes, sample_bytes);
    }
    UNROLL for (int i = 0; i < vectors; i++) sums[i * WIDTH] = sum[i];
}

// Stages samples from..to−1 and up to the next whole vector, blended for each of the band's rows.
#ifdef ANY_SOURCE
static void blend_rows(PLANES, const Band *band, global const Pass *pass, int from, int to, float16 *staged, int sample_bytes) {
    global const int *first = band->tables + pass->y_table;
    int count = band->count_v, wanted = min(to, pass->from.row_samples) - from;
    float *sums = (float *)staged;
    for (int at = 0; at < to - from; at++) staged[at] = 0;
    for (int r = 0; r < WIDTH; r++) {
        int v = clamp(band->v + r, 0, count - 1);
        for (int t = 0; t < pass->y_taps; t++) {
            float weight = ((global const float *)first)[(t + 1) * count + v];
            for (int at = 0; at < wanted; at++) sums[at * WIDTH + r] += weight * (int)sample_at(THE_PLANES, &pass->from, from + at, first[v] + t);
        }
    }
}
#else
INLINE void blend_rows(PLANES, const Band *band, global const Pass *pass, int from, int to, float16 *staged, int sample_bytes) {
    global const int *first = band->tables + pass->y_table;
    long pitch = pass->from.pitch;
    int taps = pass->y_taps, count = band->count_v, wanted = to - from, present = pass->from.row_samples - from;
    int whole = min(wanted + WIDTH - 1, present) / WIDTH * WIDTH;
    for (int r = 0; r < WIDTH; r++) {
        int v = clamp(band->v + r, 0, count - 1), at = 0;
        global const uchar *row = ROW_IN(plane0, &pass->from, first[v]) + from * sample_bytes;
        global const float *weight = (global const float *)first + count + v;
        for (; at + RUN * WIDTH <= whole; at += RUN * WIDTH)
            blend_run(row + at * sample_bytes, pitch, weight, count, taps, staged + at + r, RUN, sample_bytes);
        for (; at < whole; at += WIDTH) blend_run(row + at * sample_bytes, pitch, weight, count, taps, staged + at + r, 1, sample_bytes);
        if (at < wanted) {
            staged[at + r] = 0;
            for (int t = 0; t < taps; t++)
                staged[at + r] += weight[t * count] * fetch_tail(row + t * pitch + at * sample_bytes, present - at, sample_bytes);
        }
    }
    for (int at = 0; at < wanted; at += WIDTH) transpose(staged + at);
}
#endif

INLINE void blend_cells(const float16 *staged, global const int *first, global const float *weights, int count, int taps, int step, float16 *cells) {
    const float16 *samples[CELLS];
    float16 sums[CELLS] = {0};
    UNROLL for (int i = 0; i < CELLS; i++) samples[i] = staged + first[i] * step;
    ROLLED for (int at = 0; at < taps * step; at += step, weights += count)
        UNROLL for (int i = 0; i < CELLS; i++) sums[i] += weights[i] * samples[i][at];
    UNROLL for (int i = 0; i < CELLS; i++) cells[i] = sums[i];
}

// Writes a pass's components to lead and second, for columns low..high−1 of the picture.
static void resample(PLANES, const Band *band, global const Pass *pass, int sample_bytes, int low, int high, float16 *lead, float16 *second) {
    float16 staged[STAGED];
    global const int *first = band->tables + pass->x_table;
    int taps = pass->x_taps, step = pass->step, span = STAGED / step & -WIDTH, end = first[high - 1] + taps;
    int count = band->count_u, apart = pass->second - pass->lead;
    int begin = first[low] & -WIDTH;
    bool pair = pass->second >= 0, whole = end - begin <= span;

    for (int from = begin; from < end; from += span) {
        int to = min(from + span, end);
        if (sample_bytes == 1)
            blend_rows(THE_PLANES, band, pass, from * step, to * step, staged, 1);
        else
            blend_rows(THE_PLANES, band, pass, from * step, to * step, staged, 2);

        const float16 *origin = staged + pass->lead - from * step;
        global const float *weights = (global const float *)first + count;
        int u = low;
        // Several cells at once, while all their taps are staged, hide the wait for each sum.
        for (; whole && u + CELLS <= high; u += CELLS) {
            blend_cells(origin, first + u, weights + u, count, taps, step, lead + u - low);
            if (pair) blend_cells(origin + apart, first + u, weights + u, count, taps, step, second + u - low);
        }
        for (; u < high; u++) {
            float16 a = 0, b = 0;
            ROLLED for (int t = max(from - first[u], 0); t < min(to - first[u], taps); t++) {
                a += weights[t * count + u] * origin[(first[u] + t) * step];
                if (pair) b += weights[t * count + u] * origin[(first[u] + t) * step + apart];
            }
            lead[u - low] = from == begin ? a : lead[u - low] + a;
            if (pair) second[u - low] = from == begin ? b : second[u - low] + b;
        }
    }
}

INLINE void store_vector(global uchar *out, long at, float16 values, int dtype) {
#ifdef __AVX512F__
    // A tensor is far larger than the cache. Writing past it pays only where one register fills a line.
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

static void store_scattered(global const Job *job, global uchar *out, long at, int stride, int count, const Pixel *p) {
    const float *values = (const float *)p;
    for (int c = 0; c < abs(job->channels); c++, at += job->channel_stride, values += WIDTH)
        for (int i = 0; i < count; i++) store_element(out, at + i * stride, values[i], job->dtype);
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
#define CELL(i) p.r.s##i, p.g.s##i, p.b.s##i
        store_vector(out, at, (float16)(CELL(0), CELL(1), CELL(2), CELL(3), CELL(4), p.r.s5), dtype);
        store_vector(out, at + WIDTH, (float16)(p.g.s5, p.b.s5, CELL(6), CELL(7), CELL(8), CELL(9), p.r.sA, p.g.sA), dtype);
        store_vector(out, at + 2 * WIDTH, (float16)(p.b.sA, CELL(B), CELL(C), CELL(D), CELL(E), CELL(F)), dtype);
    } else {
        Pixel copy = p;
        store_scattered(job, out, at, stride, min(count, WIDTH), &copy);
    }
}

// The usual row has three planes, is stored forwards and is not tone-mapped, so nothing is decided for each vector.
// It starts at column left of the picture, and has only padding where that is count_u.
INLINE void store_plain_row(global const Job *job, global uchar *out, long at, float16 planes[3][TILE], int row, int left, int columns) {
    int dtype = job->dtype, apart = job->channel_stride, red = job->channels == CHANNELS_BGR ? 2 : 0;
    uint count = job->count_u;
    float4 r = job->decode[red], g = job->decode[1], b = job->decode[2 - red], gain = job->gain, bias = job->bias, pad = job->pad;
    for (int i = 0; i < columns; i += WIDTH) {
        Pixel p = {(real)pad.x, (real)pad.y, (real)pad.z};
        if (left < (int)count) {
            Pixel cell = {planes[0][i + row], planes[1][i + row], planes[2][i + row]};
            p = (Pixel){mix_row(r, cell) * gain.x + bias.x, mix_row(g, cell) * gain.y + bias.y, mix_row(b, cell) * gain.z + bias.z};
            if (left + i < 0 || left + i + WIDTH > (int)count) {
                int16 inside = as_uint16(left + i + LANES) < count;
                p = (Pixel){inside ? p.r : pad.x, inside ? p.g : pad.y, inside ? p.b : pad.z};
            }
        }
        store_vector(out, at + i, p.r, dtype);
        store_vector(out, at + i + apart, p.g, dtype);
        store_vector(out, at + i + 2 * apart, p.b, dtype);
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void convert(global const Job *restrict jobs, PLANES, global uchar *restrict out) {
    global const Job *job = jobs + get_group_id(2);
    int v = get_group_id(1) * WIDTH, rows = min(job->grid_v - v, WIDTH);
    if (rows <= 0) return;
    Band band = {(global const int *)jobs, job->count_u, job->count_v, v - job->first_v};
    const Pixel pad = {(real)job->pad.x, (real)job->pad.y, (real)job->pad.z};
    // In a turned picture a band's rows are neighbours in the tensor, so vectors are stored without transposing back.
    bool turned = abs(job->stride_u) > abs(job->stride_v);
    bool plain = !turned && job->stride_u == 1 && job->channels != 1 && job->transfer == TRANSFER_NONE;

    for (int u = 0; u < job->grid_u; u += TILE) {
        int columns = min(job->grid_u - u, TILE), left = u - job->first_u;
        int low = max(left, 0), high = min(left + TILE, band.count_u);
        bool covered = low < high && band.v + WIDTH > 0 && band.v < band.count_v;
        float16 planes[3][TILE];
        if (covered) {
            // Whatever resample leaves unset is padding, or the chroma that grey lacks.
            for (int c = 0; c < 3 && (job->passes == 1 || high - low < (columns + WIDTH - 1 & -WIDTH)); c++)
                for (int i = 0; i < TILE; i++) planes[c][i] = 0;
            for (int p = 0; p < job->passes; p++)
                resample(THE_PLANES, &band, &job->pass[p], job->sample_bytes, low, high, planes[p] + low - left, planes[2] + low - left);
            for (int c = 0; c < 3 && !turned; c++)
                for (int i = 0; i < columns; i += WIDTH) transpose(planes[c] + i);
        }
        for (int r = 0; r < (turned ? 1 : rows); r++) {
            int i = plain ? columns & -WIDTH : 0;
            long start = job->origin + (u + (v + r) * job->stride_v);
            store_plain_row(job, out, start, planes, r, covered && (uint)(band.v + r) < band.count_v ? left : band.count_u, i);
            for (; i < columns; i += turned ? 1 : WIDTH) {
                Pixel p = pad;
                if (covered) {
                    p = transform(job->decode, (Pixel){planes[0][i + r], planes[1][i + r], planes[2][i + r]});
                    if (job->transfer != TRANSFER_NONE) p = tone_map(job, p);
                    p = to_channels(job, p);
                    uint16 across = as_uint16(left + i + (turned ? (int16)0 : LANES)), down = as_uint16(band.v + r + (turned ? LANES : (int16)0));
                    int16 inside = (across < (uint)band.count_u) & (down < (uint)band.count_v);
                    p = (Pixel){inside ? p.r : pad.r, inside ? p.g : pad.g, inside ? p.b : pad.b};
                }
                long at = job->origin + ((u + i) * job->stride_u + (v + r) * job->stride_v);
                store_cells(job, out, at, turned ? job->stride_v : job->stride_u, turned ? rows : columns - i, p);
            }
        }
    }
}
