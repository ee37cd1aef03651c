// These functions compute a square block's SAD at the eight neighbours of a position, on a CPU. The position is the
// address that half_pixel gives for a whole-pixel vector. If half_pixel has clamped the vector, the position is so far
// into the padding that its neighbours on that axis are all the same, so the neighbours need no clamping.

// rows_from loads 32 samples of a block, starting at row y. For a 16×16 block they are rows y and y + 8. For an 8×8
// block they are rows y, y + 2, y + 4 and y + 6.
INLINE TwoRows rows_from(global const uchar *at, long pitch, int width) {
    if (width == 16) return two_rows(at, at + 8 * pitch);
#define EIGHT_SAMPLES(row) (*(global const any_ulong *)(at + row * pitch))
    return (ulong4)(EIGHT_SAMPLES(0), EIGHT_SAMPLES(2), EIGHT_SAMPLES(4), EIGHT_SAMPLES(6));
}

// PASSES is the number of calls to rows_from that cover a block.
#define PASSES(width) ((width) == 16 ? 8 : 2)

// compare_column compares a block at up to three positions, each one row below the last, and loads each row only once.
// A null sum skips its position.
INLINE void compare_column(const TwoRows *current, global const uchar *top, long pitch, int width, TwoSums *first,
                           TwoSums *second, TwoSums *third) {
    UNROLL for (int y = 0; y < PASSES(width) + (third ? 2 : 1); y++) {
        TwoRows rows = rows_from(top + y * pitch, pitch, width);
        if (y < PASSES(width)) *first = add_sads(*first, current[y], rows);
        if (second && y >= 1 && y <= PASSES(width)) *second = add_sads(*second, current[y - 1], rows);
        if (third && y >= 2) *third = add_sads(*third, current[y - 2], rows);
    }
}

INLINE TwoSums compare(const TwoRows *current, global const uchar *at, long pitch, int width) {
    TwoSums sum = 0;
    UNROLL for (int y = 0; y < PASSES(width); y++)
        sum = add_sads(sum, current[y], rows_from(at + y * pitch, pitch, width));
    return sum;
}

// compare_quarters interpolates as source_at does. A horizontal or vertical neighbour is the mean of the centre and the
// half pixel on that side. A diagonal neighbour is the mean of the centre and the diagonal half pixel or, if crossed,
// of the two half pixels beside it. A half pixel's offset is the sum of an entry of across and an entry of down.
INLINE void compare_quarters(global const uchar *block, global const uchar *at, const int *across, const int *down,
                             long pitch, bool crossed, TwoSums *sums) {
#define HALF_PIXELS(x, y) rows_from(at + (across[x + 1] + down[y + 1]), pitch, 16)
    ROLLED for (int y = 0; y < 8; y++, at += pitch, block += pitch) {
        TwoRows current = rows_from(block, pitch, 16), centre = HALF_PIXELS(0, 0);
        UNROLL for (int i = 0; i < 8; i++) {
            int2 d = neighbour(i);
            TwoRows mean = crossed && d.x && d.y ? averages(HALF_PIXELS(d.x, 0), HALF_PIXELS(0, d.y))
                                                 : averages(centre, HALF_PIXELS(d.x, d.y));
            sums[i] = add_sads(sums[i], current, mean);
        }
    }
}

// packed returns eight SADs, in 16 bits each.
INLINE ulong2 packed(const TwoSums *sums) {
    ulong fours[2];
    UNROLL for (int i = 0; i < 2; i++, sums += 4) fours[i] = four_totals(sums[0], sums[1], sums[2], sums[3]);
    return (ulong2)(fours[0], fours[1]);
}

#define LOAD_BLOCK(width)  \
    TwoRows current[8];    \
    TwoSums sums[8] = {0}; \
    UNROLL for (int y = 0; y < PASSES(width); y++) current[y] = rows_from(block + y * pitch, pitch, width)

INLINE ulong2 whole_square(global const uchar *block, global const uchar *at, long pitch, int width) {
    LOAD_BLOCK(width);
    compare_column(current, at - pitch - 1, pitch, width, &sums[0], &sums[3], &sums[5]);
    compare_column(current, at - pitch, pitch, width, &sums[1], 0, &sums[6]);
    compare_column(current, at - pitch + 1, pitch, width, &sums[2], &sums[4], &sums[7]);
    return packed(sums);
}

APART ulong2 whole_square_of_8(global const uchar *block, global const uchar *at, long pitch) {
    return whole_square(block, at, pitch, 8);
}
APART ulong2 whole_square_of_16(global const uchar *block, global const uchar *at, long pitch) {
    return whole_square(block, at, pitch, 16);
}

APART ulong2 half_square(global const uchar *block, global const uchar *at, long pitch, long plane) {
    LOAD_BLOCK(16);
    sums[3] = compare(current, at + plane - 1, pitch, 16);
    sums[4] = compare(current, at + plane, pitch, 16);
    compare_column(current, at + 2 * plane - pitch, pitch, 16, &sums[1], &sums[6], 0);
    compare_column(current, at + 3 * plane - pitch - 1, pitch, 16, &sums[0], &sums[5], 0);
    compare_column(current, at + 3 * plane - pitch, pitch, 16, &sums[2], &sums[7], 0);
    return packed(sums);
}

// quarter_square compares the quarter-pixel neighbours of a centre. right and below are the centre's offset from `at`,
// in half pixels: 0 or 1.
APART ulong2 quarter_square(global const uchar *block, global const uchar *at, long pitch, int plane, int right,
                            int below) {
    TwoSums sums[8] = {0};
    int across[3], down[3];
    UNROLL for (int i = 0; i < 3; i++) {
        across[i] = ((right + i - 1) & 1) * plane + ((right + i - 1) >> 1);
        down[i] = ((below + i - 1) & 1) * 2 * plane + ((below + i - 1) >> 1) * (int)pitch;
    }
    if (right == below)
        compare_quarters(block, at, across, down, pitch, true, sums);
    else
        compare_quarters(block, at, across, down, pitch, false, sums);
    return packed(sums);
}

// block_sads returns an 8×8 block's SAD at eight neighbouring positions, and then at the eight positions one row below.
INLINE int16 block_sads(global const uchar *block, global const uchar *at, long pitch) {
    ushort16 sums = 0;
    UNROLL for (int y = 0; y < 8; y++, block += pitch, at += pitch) sums += eight_sads_twice(block, at, at + pitch);
    return convert_int16(sums);
}
