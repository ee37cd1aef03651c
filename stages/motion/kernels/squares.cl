// A square block's SAD at the eight neighbours of a place, on a CPU. The place is where half_pixel puts a whole-pixel vector. If it
// has moved the vector, the neighbours are all the same, so they need no moving of their own.

// Gives rows y and y + 8 of a block of 16×16. Of one of 8×8 it gives rows y, y + 2, y + 4 and y + 6.
INLINE TwoRows rows_from(global const uchar *at, long pitch, int width) {
    if (width == 16) return two_rows(at, at + 8 * pitch);
#define EIGHT_SAMPLES(row) (*(global const any_ulong *)(at + row * pitch))
    return (ulong4)(EIGHT_SAMPLES(0), EIGHT_SAMPLES(2), EIGHT_SAMPLES(4), EIGHT_SAMPLES(6));
}

// So many calls of rows_from cover a block.
#define PASSES(width) ((width) == 16 ? 8 : 2)

// Compares a block with a column of places, each one row below the last, for which a sum is named. Each row is loaded once.
INLINE void compare_column(const TwoRows *current, global const uchar *top, long pitch, int width, TwoSums *first, TwoSums *second, TwoSums *third) {
    UNROLL for (int y = 0; y < PASSES(width) + (third ? 2 : 1); y++) {
        TwoRows rows = rows_from(top + y * pitch, pitch, width);
        if (y < PASSES(width)) *first = add_sads(*first, current[y], rows);
        if (second && y >= 1 && y <= PASSES(width)) *second = add_sads(*second, current[y - 1], rows);
        if (third && y >= 2) *third = add_sads(*third, current[y - 2], rows);
    }
}

INLINE TwoSums compare(const TwoRows *current, global const uchar *at, long pitch, int width) {
    TwoSums sum = 0;
    UNROLL for (int y = 0; y < PASSES(width); y++) sum = add_sads(sum, current[y], rows_from(at + y * pitch, pitch, width));
    return sum;
}

// As in source_at, a side is the mean of the centre and that side's half pixel. A corner is that of the centre and its own half
// pixel or, if crossed, of the two sides' beside it. A half pixel's place is the sum of one across and one down.
INLINE void compare_quarters(global const uchar *block, global const uchar *at, const int *across, const int *down, long pitch, bool crossed, TwoSums *sums) {
#define HALF_PIXELS(x, y) rows_from(at + (across[x + 1] + down[y + 1]), pitch, 16)
    ROLLED for (int y = 0; y < 8; y++, at += pitch, block += pitch) {
        TwoRows current = rows_from(block, pitch, 16), centre = HALF_PIXELS(0, 0);
        UNROLL for (int i = 0; i < 8; i++) {
            int2 d = neighbour(i);
            TwoRows mean = crossed && d.x && d.y ? averages(HALF_PIXELS(d.x, 0), HALF_PIXELS(0, d.y)) : averages(centre, HALF_PIXELS(d.x, d.y));
            sums[i] = add_sads(sums[i], current, mean);
        }
    }
}

// Each SAD takes 16 bits.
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

APART ulong2 whole_square_of_8(global const uchar *block, global const uchar *at, long pitch) { return whole_square(block, at, pitch, 8); }
APART ulong2 whole_square_of_16(global const uchar *block, global const uchar *at, long pitch) { return whole_square(block, at, pitch, 16); }

APART ulong2 half_square(global const uchar *block, global const uchar *at, long pitch, long plane) {
    LOAD_BLOCK(16);
    sums[3] = compare(current, at + plane - 1, pitch, 16);
    sums[4] = compare(current, at + plane, pitch, 16);
    compare_column(current, at + 2 * plane - pitch, pitch, 16, &sums[1], &sums[6], 0);
    compare_column(current, at + 3 * plane - pitch - 1, pitch, 16, &sums[0], &sums[5], 0);
    compare_column(current, at + 3 * plane - pitch, pitch, 16, &sums[2], &sums[7], 0);
    return packed(sums);
}

// The square's centre is so many half pixels, 0 or 1, right of and below the place.
APART ulong2 quarter_square(global const uchar *block, global const uchar *at, long pitch, int plane, int right, int below) {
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

// Gives the SAD of a block of 8×8 at eight neighbouring places, and at the eight below those.
INLINE int16 block_sads(global const uchar *block, global const uchar *at, long pitch) {
    ushort16 sums = 0;
    UNROLL for (int y = 0; y < 8; y++, block += pitch, at += pitch) sums += eight_sads_twice(block, at, at + pitch);
    return convert_int16(sums);
}
