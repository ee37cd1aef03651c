// These functions measure how well a block matches a reference at a given vector.

// Target is the block that is being predicted, at one level of the pyramid. last_x and last_y are the furthest
// positions at which a reference is read.
typedef struct {
    global const uchar *current;
    int x, y, width, height, pitch, last_x, last_y, plane_bytes;
} Target;

// Source is a motion-compensated block: the mean of the blocks at a and b. In H.264, every quarter-pixel sample is the
// mean of two samples from the whole- and half-pixel planes. At a whole or half pixel, a and b are the same.
typedef struct {
    global const uchar *a, *b;
} Source;

INLINE Target target_at(global const Plan *plan, global const uchar *picture, int level, int x, int y, int width,
                        int height) {
    int pitch = plan->pitch[level];
    return (Target){picture + y * pitch + x, x, y, width, height, pitch,
                    (16 * plan->columns >> level) + 4, (16 * plan->rows >> level) + 4, plan->plane_bytes};
}

// half_pixel returns the block of a reference that is (x, y) half pixels from the target. Far outside the picture the
// samples no longer change, so the position can be clamped to stay within the padding.
INLINE global const uchar *half_pixel(const Target *t, global const uchar *reference, int x, int y) {
    return reference + ((x & 1) + 2 * (y & 1)) * t->plane_bytes + clamp(t->y + (y >> 1), -36, t->last_y) * t->pitch +
           clamp(t->x + (x >> 1), -36, t->last_x);
}

// source_at returns the block at a vector in quarter pixels. At a diagonal position four samples are equally near, and
// `crossed` picks the two that lie at a half pixel on only one axis.
INLINE Source source_at(const Target *t, global const uchar *reference, int2 v) {
    int2 low = v >> 1, high = (v + 1) >> 1;
    bool crossed = (low.x + low.y) % 2 == 0;
    return (Source){half_pixel(t, reference, low.x, crossed ? high.y : low.y),
                    half_pixel(t, reference, high.x, crossed ? low.y : high.y)};
}

// fetch_below prefetches a macroblock's share of the rows that lie one and a half macroblocks further down. A share is
// a little larger than a macroblock, so that the shares also cover the padding.
INLINE void fetch_below(global const uchar *plane, int pitch, int column, int row) {
    fetch_ahead(plane + (16 * row + 24) * pitch, column, 17 * 16);
}

INLINE void fetch_pair_below(global const Plan *plan, global const uchar *current, global const uchar *reference,
                             int column, int row) {
    fetch_below(current, plan->pitch[0], column, row);
    for (int plane = 0; plane < (plan->finest < 4 ? 4 : 1); plane++)
        fetch_below(reference + plane * plan->plane_bytes, plan->pitch[0], column, row);
}

INLINE int sad_of_width(global const uchar *current, global const uchar *a, global const uchar *b, int pitch, int width,
                        int height) {
    Sum sum = 0;
    Rows one = rows_at(a), other = rows_at(b);
    if (a == b) {
        ROLLED for (int y = 0; y < height * pitch; y += 4 * pitch)
            UNROLL for (int r = 0; r < 4; r++)
                sum = add_sad(sum, load_aligned_row(current + y + r * pitch, width), row_of(one, y + r * pitch, width),
                              width);
    } else {
        ROLLED for (int y = 0; y < height * pitch; y += 4 * pitch)
            UNROLL for (int r = 0; r < 4; r++)
                sum = add_sad(sum, load_aligned_row(current + y + r * pitch, width),
                              average(row_of(one, y + r * pitch, width), row_of(other, y + r * pitch, width)), width);
    }
    return total(sum);
}

APART int sad(global const uchar *current, global const uchar *a, global const uchar *b, int pitch, int width,
              int height) {
    if (width == 16) return sad_of_width(current, a, b, pitch, 16, height);
    return width == 8 ? sad_of_width(current, a, b, pitch, 8, height) : sad_of_width(current, a, b, pitch, 4, height);
}

// neighbour returns the offset of the i-th of a position's eight neighbours, in raster order.
INLINE int2 neighbour(int i) { return (int2)((i + i / 4) % 3 - 1, (i + i / 4) / 3 - 1); }

INLINE int sum_of_magnitudes(int4 v) { return magnitude(v.x) + magnitude(v.y) + magnitude(v.z) + magnitude(v.w); }
INLINE int haar_row(int4 v) {
    return sum_of_magnitudes((int4)(v.x + v.y + v.z + v.w, v.x + v.y - v.z - v.w, v.x - v.y, v.z - v.w));
}

// distortion_4x4 returns the distortion of a 4×4 block of differences.
INLINE int distortion_4x4(const int4 *d, bool haar) {
    if (!haar)
        return sum_of_magnitudes(d[0]) + sum_of_magnitudes(d[1]) + sum_of_magnitudes(d[2]) + sum_of_magnitudes(d[3]);
    return (haar_row(d[0] + d[1] + d[2] + d[3]) + haar_row(d[0] + d[1] - d[2] - d[3]) +
            haar_row(d[0] - d[1]) + haar_row(d[2] - d[3]) + 1) >> 1;
}

// blended_distortion is the general case, for either metric. The prediction blends the mean of a and b with the mean of
// c and d, and weight is the second mean's share in sixty-fourths.
APART int blended_distortion(global const uchar *current, global const uchar *a, global const uchar *b,
                             global const uchar *c, global const uchar *d, int weight, int pitch, int width, int height,
                             bool haar) {
    int sum = 0;
    ROLLED for (int y = 0; y < height; y += 4) {
        ROLLED for (int x = 0; x < width; x += 4) {
            int4 rows[4];
            UNROLL for (int r = 0; r < 4; r++) {
                int at = (y + r) * pitch + x;
                int4 predicted = (load_four(a + at) + load_four(b + at) + 1) >> 1;
                if (weight)
                    predicted = ((64 - weight) * predicted +
                                 weight * ((load_four(c + at) + load_four(d + at) + 1) >> 1) + 32) >> 6;
                rows[r] = load_four(current + at) - predicted;
            }
            sum += distortion_4x4(rows, haar);
        }
    }
    return sum;
}

INLINE int distortion(const Target *t, Source one, Source other, int weight, bool haar) {
    if (!haar && !weight) return sad(t->current, one.a, one.b, t->pitch, t->width, t->height);
    return blended_distortion(t->current, one.a, one.b, other.a, other.b, weight, t->pitch, t->width, t->height, haar);
}

// predicted_distortion returns the distortion of a block that is predicted forward, backward or from both references. A
// reference that is not used is null.
INLINE int predicted_distortion(global const Plan *plan, const Target *t, global const uchar *forward, int2 u,
                                global const uchar *backward, int2 v) {
    Source one = forward ? source_at(t, forward, u) : source_at(t, backward, v);
    bool both = forward && backward;
    return distortion(t, one, both ? source_at(t, backward, v) : one, both ? plan->weight : 0, plan->haar);
}

// check scores the caller's skips. Each skip is six shorts: two vectors, and then each vector's reference or −1.
KERNEL check(global const Plan *plan, global const uchar *pictures, global ushort *costs) {
    global const Pair *pair = PAIR(plan, LAYER);
    int size = plan->grid, columns = (plan->width + size - 1) / size,
        count = columns * ((plan->height + size - 1) / size) * plan->predictors;
    if (ITEM >= count) return;
    int block = ITEM / plan->predictors;
    long at = (long)LAYER * count + ITEM;
    global const short *given = GIVEN(plan) + 6 * at;
    Target t = target_at(plan, PICTURE(pictures, plan, pair->current, 0), 0, block % columns * size,
                         block / columns * size, size, size);
    global const uchar *forward = given[4] < 0 ? 0 : PICTURE(pictures, plan, pair->references[given[4]], 0);
    global const uchar *backward = given[5] < 0 ? 0 : PICTURE(pictures, plan, pair->references[given[5]], 0);
    costs[at] = min(predicted_distortion(plan, &t, forward, (int2)(given[0], given[1]),
                                         backward, (int2)(given[2], given[3])), 65535);
}
