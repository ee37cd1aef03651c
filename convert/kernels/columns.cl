// The CPU's second step, in floats: horizontal filtering. The staged rows are transposed first, so that each vector is
// one column of the band. The filter then works on whole vectors, and needs no gather.

INLINE void blend_cells(const float16 *staged, global const int *first, global const float *weights, int count,
                        int taps, int step, float16 *cells) {
    const float16 *samples[CELLS];
    float16 sums[CELLS] = {0};
    UNROLL for (int i = 0; i < CELLS; i++) samples[i] = staged + first[i] * step;
    ROLLED for (int at = 0; at < taps * step; at += step, weights += count)
        UNROLL for (int i = 0; i < CELLS; i++) sums[i] += weights[i] * samples[i][at];
    UNROLL for (int i = 0; i < CELLS; i++) cells[i] = sums[i];
}

// Resamples columns low..high−1 of the picture for one pass. It writes the pass's first component to lead, and its
// other component, if it has two, to second.
static void resample(PLANES, const Band *band, global const Pass *pass, int sample_bytes, int low, int high,
                     float16 *lead, float16 *second) {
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
        for (int at = 0; at < (to - from) * step; at += WIDTH) transpose(staged + at);

        const float16 *origin = staged + pass->lead - from * step;
        global const float *weights = (global const float *)first + count;
        int u = low;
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
