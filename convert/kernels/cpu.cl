// The fused conversion, shaped for a CPU.

// Resamples the given number of the band's columns, from column left of the picture on, into three planes that are TILE
// vectors apart. If turned is set, each vector of the result is a column. Otherwise each group of WIDTH columns becomes
// WIDTH vectors, one for each row.
INLINE void make_planes(PLANES, global const Job *job, const Band *band, int left, int columns, bool turned,
                        float16 *planes) {
    int low = max(left, 0), high = min(left + TILE, band->count_u), sample_bytes = job->sample_bytes;
    // The passes do not write the padding, or the chroma that a grey picture lacks, so those are cleared first.
    for (int c = 0; c < 3 && (job->passes == 1 || high - low < (columns + WIDTH - 1 & -WIDTH)); c++)
        for (int i = 0; i < TILE; i++) planes[c * TILE + i] = 0;

    // finished counts the columns of each plane that are already arranged as rows.
    int finished[3] = {0};
    for (int p = 0; p < job->passes; p++) {
        global const Pass *pass = &job->pass[p];
        float16 *cells = planes + p * TILE + low - left;
#ifndef ANY_SOURCE
        // Columns that are not scaled need no transposing.
        if (pass->copies_columns && !turned && (low - left) % WIDTH == 0) {
            finished[p] = TILE;
            int from = band->tables[pass->x_table + low];
            if (sample_bytes == 1)
                blend_rows(THE_PLANES, band, pass, from, from + high - low, cells, 1);
            else
                blend_rows(THE_PLANES, band, pass, from, from + high - low, cells, 2);
            continue;
        }
#endif
#ifdef HAS_INTEGER_RESAMPLING
        if (pass->pairs > 0) {
            finished[p] = resample_in_integers(THE_PLANES, band, pass, left, low, high, !turned, planes + p * TILE);
            continue;
        }
#endif
        resample(THE_PLANES, band, pass, sample_bytes, low, high, cells, planes + 2 * TILE + low - left);
    }
    for (int c = 0; c < 3 && !turned; c++)
        for (int i = finished[c]; i < columns; i += WIDTH) transpose(planes + c * TILE + i);
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void convert(global const Job *restrict jobs, PLANES, global uchar *restrict out) {
    global const Job *job = jobs + get_group_id(2);
    int v = get_group_id(1) * WIDTH, rows = min(job->grid_v - v, WIDTH);
    if (rows <= 0) return;
    Band band = {(global const int *)jobs, job->count_u, job->count_v, v - job->first_v};
    const Pixel pad = {(real)job->pad.x, (real)job->pad.y, (real)job->pad.z};
    // In a transposed picture, a band's rows are neighbours in the tensor. Vectors of columns are then stored as they
    // are.
    bool turned = abs(job->along_u.cell) > abs(job->along_v.cell);
    bool plain = !turned && (job->along_u.cell == 1 || (job->along_u.cell == 3 && job->channel_stride == 1)) &&
        job->channels != 1 && job->transfer == TRANSFER_NONE && !job->patch_side;

    for (int u = 0; u < job->grid_u; u += TILE) {
        int columns = min(job->grid_u - u, TILE), left = u - job->first_u;
        int low = max(left, 0), high = min(left + TILE, band.count_u);
        bool covered = low < high && band.v + WIDTH > 0 && band.v < band.count_v;
        float16 planes[3 * TILE];
        if (covered) make_planes(THE_PLANES, job, &band, left, columns, turned, planes);
        for (int r = 0; r < (turned ? 1 : rows); r++) {
            int i = plain ? columns & -WIDTH : 0;
            long start = job->origin + (u * job->along_u.cell + (v + r) * job->along_v.cell);
            store_plain_row(job, out, start, planes, r,
                            covered && (uint)(band.v + r) < band.count_v ? left : band.count_u, i);
            for (; i < columns; i += turned ? 1 : WIDTH) {
                Pixel p = pad;
                if (covered) {
                    p = transform(job->decode, (Pixel){planes[i + r], planes[TILE + i + r], planes[2 * TILE + i + r]});
                    if (job->transfer != TRANSFER_NONE) p = tone_map(job, p);
                    p = to_channels(job, p);
                    uint16 across = as_uint16(left + i + (turned ? (int16)0 : LANES)),
                        down = as_uint16(band.v + r + (turned ? LANES : (int16)0));
                    int16 inside = (across < (uint)band.count_u) & (down < (uint)band.count_v);
                    p = (Pixel){inside ? p.r : pad.r, inside ? p.g : pad.g, inside ? p.b : pad.b};
                }
                int count = turned ? rows : columns - i;
                if (job->patch_side) {
                    Pixel copy = p;
                    store_in_patches(job, out, u + i, v + r, turned, count, &copy);
                    continue;
                }
                long at = job->origin + ((u + i) * job->along_u.cell + (v + r) * job->along_v.cell);
                store_cells(job, out, at, turned ? job->along_v.cell : job->along_u.cell, count, p);
            }
        }
    }
}
