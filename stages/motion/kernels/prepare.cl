// From decoded surfaces to the planes that the other kernels read: upright, 8-bit, and padded with their edges.

// Each item makes LANES samples in each of STRIP rows.
#define STRIP 8

typedef struct {
    ulong origin;
    int pitch, step;
} Component;

typedef struct {
    Component component[3];
    int components, sample_bytes, drop_bits, shift_x, shift_y;
    int left, top, width, height, transpose, flip_x, flip_y;
    int field, stretch;
    int picture, origin, pitch, rows, scale, unused;
} Extract;

// FETCH gives a sample's top 8 bits. With the fast path below, it is the only code that reads a surface.
INLINE int FETCH(global const uchar *base, global const Extract *e, int c, int x, int y) {
    global const Component *from = &e->component[c];
    global const uchar *at = (global const uchar *)((size_t)base + (size_t)from->origin) + (long)(y >> e->shift_y) * from->pitch +
                             (x >> e->shift_x) * from->step;
    return e->sample_bytes == 1 ? *at : min(*(global const ushort *)at >> e->drop_bits, 255);
}

INLINE int luma_at(global const uchar *base, global const Extract *e, int x, int y) {
    if (e->components == 1) return FETCH(base, e, 0, x, y);
    return (77 * FETCH(base, e, 0, x, y) + 150 * FETCH(base, e, 1, x, y) + 29 * FETCH(base, e, 2, x, y) + 128) >> 8;
}

// Gives the two surface rows whose mean is row v of the cropped surface.
INLINE int2 source_rows(global const Extract *e, int v) {
    int y = e->top + v;
    if (e->field < 0) return (int2)(y, y);
    if (!e->stretch) return (int2)(e->top + 2 * v + ((e->top ^ e->field) & 1));
    if ((y & 1) == e->field) return (int2)(y, y);
    return (int2)(v > 0 ? y - 1 : y + 1, v + 1 < e->height ? y + 1 : y - 1);
}

APART int picture_at(global const uchar *base, global const Extract *e, int x, int y) {
    if (e->components == 0) return 128;
    int width = e->transpose ? e->height : e->width, height = e->transpose ? e->width : e->height;
    x = clamp(x * e->scale, 0, width - 1);
    y = clamp(y * e->scale, 0, height - 1);
    if (e->flip_x) x = width - 1 - x;
    if (e->flip_y) y = height - 1 - y;
    int u = e->left + (e->transpose ? y : x);
    int2 rows = source_rows(e, e->transpose ? x : y);
    int first = luma_at(base, e, u, rows.x);
    return rows.x == rows.y ? first : (first + luma_at(base, e, u, rows.y) + 1) >> 1;
}

KERNEL extract(global const Plan *plan, global const Extract *extracts, global const uchar *base, global uchar *restrict pictures) {
    global const Extract *e = extracts + LAYER;
    int across = e->pitch / LANES, x = ITEM % across * LANES - PAD, top = ITEM / across * STRIP - PAD;
    global uchar *to = pictures + (long)e->picture * plan->picture_bytes + e->origin + x;
    bool plain = e->components == 1 && e->component[0].step == 1 && e->scale == 1 && !(e->transpose | e->flip_x | e->flip_y);
    fetch_ahead(to + top * e->pitch, e->pitch, STRIP, ITEM);
    fetch_ahead((global const uchar *)((size_t)base + (size_t)e->component[0].origin) + (long)(e->top + top) * e->component[0].pitch + e->left + x,
                e->component[0].pitch, STRIP, ITEM);
    ROLLED for (int y = top; y < min(top + STRIP, e->rows - PAD); y++) {
        Lanes samples;
        if (plain && x >= 0 && x + LANES <= e->width) {
            global const uchar *column = (global const uchar *)((size_t)base + (size_t)e->component[0].origin) + e->left + x;
            int2 rows = source_rows(e, clamp(y, 0, e->height - 1));
            samples = load_lanes(column + (long)rows.x * e->component[0].pitch);
            if (rows.x != rows.y) samples = (samples + load_lanes(column + (long)rows.y * e->component[0].pitch) + (Lane)1) >> (Lane)1;
        } else if (plain && (x + LANES <= 0 || x >= e->width)) {
            samples = (Lane)picture_at(base, e, x, y);
        } else {
            int values[LANES];
            UNROLL for (int i = 0; i < LANES; i++) values[i] = picture_at(base, e, x + i, y);
            samples = lanes_of(values);
        }
        store_lanes(to + y * e->pitch, samples);
    }
}

INLINE Lanes six_taps(Lanes a, Lanes b, Lanes c, Lanes d, Lanes e, Lanes f) { return a + f - (Lane)5 * (b + e) + (Lane)20 * (c + d); }
INLINE Lanes to_byte(Lanes v) { return min(max(v, (Lanes)0), (Lanes)255); }
INLINE Lanes once_filtered(Lanes v) { return to_byte((v + (Lane)16) >> (Lane)5); }

// Filters rows that were filtered across. Shifting by parts rounds the same, and keeps to sixteen bits: only the
// middle term can pass them, and then by so much that clamping it changes no byte.
INLINE Lanes twice_filtered(const Lanes *h) {
    Lanes outer = h[0] + h[5], near = h[1] + h[4], inner = h[2] + h[3];
    Lanes middle = ((outer - near) >> (Lane)2) + min(max(inner - near, (Lanes)-25000), (Lanes)25000);
    return to_byte(((middle >> (Lane)2) + inner + (Lane)32) >> (Lane)6);
}

// Makes H.264's three half-pixel planes, but for a rim of the padding that nothing reads.
KERNEL interpolate(global const Plan *plan, global uchar *pictures) {
    int pitch = plan->pitch[0], across = pitch / LANES, apart = plan->plane_bytes;
    int x = ITEM % across * LANES - PAD, top = (ITEM / across + 1) * STRIP - PAD;
    if (top + 2 * STRIP > 16 * plan->rows + PAD) return;
    global uchar *at = PICTURE(pictures, plan, LAYER, 0) + (top - 2) * pitch + x;
    UNROLL for (int plane = 0; plane < 4; plane++) fetch_ahead(at + plane * apart + (plane ? 2 : 5) * pitch, pitch, STRIP, ITEM);
    Lanes whole[STRIP + 5], across_half[STRIP + 5];
    UNROLL for (int r = 0; r < STRIP + 5; r++, at += pitch) {
        whole[r] = load_lanes(at);
        across_half[r] = six_taps(load_lanes(at - 2), load_lanes(at - 1), whole[r], load_lanes(at + 1), load_lanes(at + 2), load_lanes(at + 3));
        if (r < 5) continue;
        const Lanes *w = whole + r - 5, *h = across_half + r - 5;
        global uchar *to = at - 3 * pitch;
        store_lanes(to + apart, once_filtered(h[2]));
        store_lanes(to + 2 * apart, once_filtered(six_taps(w[0], w[1], w[2], w[3], w[4], w[5])));
        store_lanes(to + 3 * apart, twice_filtered(h));
    }
}

// Makes a level of the pyramid from the one before, by the mean of each 2×2.
KERNEL shrink(global const Plan *plan, global uchar *pictures, int level) {
    int pitch = plan->pitch[level], wide = plan->pitch[level - 1], across = pitch / LANES, height = 16 * plan->rows >> level;
    int x = ITEM % across * LANES - PAD, top = ITEM / across * STRIP - PAD;
    global const uchar *column = PICTURE(pictures, plan, LAYER, level - 1) + clamp(2 * x, -PAD, wide - PAD - 2 * LANES);
    global uchar *to = PICTURE(pictures, plan, LAYER, level) + x;
    fetch_ahead(to + top * pitch, pitch, STRIP, ITEM);
    UNROLL for (int i = 0; i < 2; i++) fetch_ahead(column + 2 * top * wide + 64, wide, 2 * STRIP, 2 * ITEM + i);
    for (int y = top; y < min(top + STRIP, height + PAD); y++) {
        global const uchar *from = column + clamp(2 * y, -2, 2 * height) * wide;
        Lanes left = load_lanes(from) + load_lanes(from + wide), right = load_lanes(from + LANES) + load_lanes(from + wide + LANES);
        store_lanes(to + y * pitch, ((Lanes)(left.even + left.odd, right.even + right.odd) + (Lane)2) >> (Lane)2);
    }
}
