// These kernels make the half-pixel planes and the pyramid from the extracted luma.

INLINE Lanes six_taps(Lanes a, Lanes b, Lanes c, Lanes d, Lanes e, Lanes f) {
    return a + f - (Lane)5 * (b + e) + (Lane)20 * (c + d);
}
INLINE Lanes to_byte(Lanes v) { return min(max(v, (Lanes)0), (Lanes)255); }
INLINE Lanes once_filtered(Lanes v) { return to_byte((v + (Lane)16) >> (Lane)5); }

// twice_filtered applies the vertical filter to six rows of the horizontal filter's sums. Shifting in stages gives the
// same rounding as H.264's formula, and needs only 16 bits. Only the middle term can exceed 16 bits. The result then
// saturates anyway, so clamping that term changes no sample.
INLINE Lanes twice_filtered(const Lanes *h) {
    Lanes outer = h[0] + h[5], near = h[1] + h[4], inner = h[2] + h[3];
    Lanes middle = ((outer - near) >> (Lane)2) + min(max(inner - near, (Lanes)-25000), (Lanes)25000);
    return to_byte(((middle >> (Lane)2) + inner + (Lane)32) >> (Lane)6);
}

// interpolate makes H.264's three half-pixel planes. It skips the outermost rows of the padding, which nothing reads.
KERNEL interpolate(global const Plan *plan, global uchar *pictures) {
    int pitch = plan->pitch[0], across = pitch / LANES, apart = plan->plane_bytes;
    int x = ITEM % across * LANES - PAD, top = (ITEM / across + 1) * STRIP - PAD;
    if (top + 2 * STRIP > 16 * plan->rows + PAD) return;
    global uchar *at = PICTURE(pictures, plan, LAYER, 0) + (top - 2) * pitch + x;
    UNROLL for (int plane = 0; plane < 4; plane++)
        fetch_ahead(at - x - PAD + plane * apart + (plane ? 2 + STRIP : 5 + STRIP) * pitch, ITEM % across,
                    STRIP * LANES);
    Lanes whole[STRIP + 5], across_half[STRIP + 5];
    UNROLL for (int r = 0; r < STRIP + 5; r++, at += pitch) {
        Lanes taps[6];
        load_taps(at, taps);
        whole[r] = taps[2];
        across_half[r] = six_taps(taps[0], taps[1], taps[2], taps[3], taps[4], taps[5]);
        if (r < 5) continue;
        const Lanes *w = whole + r - 5, *h = across_half + r - 5;
        global uchar *to = at - 3 * pitch;
        store_lanes(to + apart, once_filtered(h[2]));
        store_lanes(to + 2 * apart, once_filtered(six_taps(w[0], w[1], w[2], w[3], w[4], w[5])));
        store_lanes(to + 3 * apart, twice_filtered(h));
    }
}

// shrink makes a level of the pyramid from the previous level, by taking the mean of each 2×2 samples.
KERNEL shrink(global const Plan *plan, global uchar *pictures, int level) {
    int pitch = plan->pitch[level], wide = plan->pitch[level - 1], across = pitch / LANES,
        height = 16 * plan->rows >> level;
    int x = ITEM % across * LANES - PAD, top = ITEM / across * STRIP - PAD;
    global const uchar *column = PICTURE(pictures, plan, LAYER, level - 1) + clamp(2 * x, -PAD, wide - PAD - 2 * LANES);
    global uchar *to = PICTURE(pictures, plan, LAYER, level) + x;
    fetch_ahead(to - x - PAD + (top + STRIP) * pitch, ITEM % across, STRIP * LANES);
    fetch_ahead(PICTURE(pictures, plan, LAYER, level - 1) + 2 * (top + STRIP) * wide, ITEM % across, 4 * STRIP * LANES);
    for (int y = top; y < min(top + STRIP, height + PAD); y++) {
        global const uchar *from = column + clamp(2 * y, -2, 2 * height) * wide;
        Lanes left = load_lanes(from) + load_lanes(from + wide),
              right = load_lanes(from + LANES) + load_lanes(from + wide + LANES);
        store_lanes(to + y * pitch, ((Lanes)(left.even + left.odd, right.even + right.odd) + (Lane)2) >> (Lane)2);
    }
}
