// The steps of a search that try several vectors at once.

// square_sads computes a block's SAD at the eight whole- or half-pixel neighbours of a vector. One pass over the rows
// serves all eight, so each row is read while it is still in the cache.
INLINE void square_sads(const Target *t, global const uchar *reference, int2 v, int step, int width, int *sads) {
    Rows around[8];
    Sum sums[8] = {0};
    UNROLL for (int i = 0; i < 8; i++) {
        int2 place = (v + step * neighbour(i)) >> 1;
        around[i] = rows_at(half_pixel(t, reference, place.x, place.y));
    }
    ROLLED for (int at = 0; at < t->height * t->pitch; at += t->pitch) {
        Row current = load_aligned_row(t->current + at, width);
        UNROLL for (int i = 0; i < 8; i++) sums[i] = add_sad(sums[i], current, row_of(around[i], at, width), width);
    }
    UNROLL for (int i = 0; i < 8; i++) sads[i] = total(sums[i]);
}

// quarter_sads computes a block's SAD at the eight quarter-pixel neighbours of a vector. It interpolates as source_at
// does. A horizontal or vertical neighbour is the mean of the centre and the half pixel on that side. A diagonal
// neighbour is the mean of the centre and the diagonal half pixel or, if crossed, of the two half pixels beside it.
INLINE void quarter_sads(const Target *t, global const uchar *reference, int2 v, int width, int *sads) {
    int2 centre = v >> 1;
    bool crossed = ((centre.x + centre.y) & 1) == 0;
    Rows middle = rows_at(half_pixel(t, reference, centre.x, centre.y)), around[8];
    Sum sums[8] = {0};
    UNROLL for (int i = 0; i < 8; i++) {
        int2 d = neighbour(i);
        around[i] = rows_at(half_pixel(t, reference, centre.x + (crossed && d.y ? 0 : d.x), centre.y + d.y));
    }
    ROLLED for (int at = 0; at < t->height * t->pitch; at += t->pitch) {
        Row current = load_aligned_row(t->current + at, width), own = row_of(middle, at, width);
        Row left = row_of(around[3], at, width), right = row_of(around[4], at, width);
        UNROLL for (int i = 0; i < 8; i++) {
            int2 d = neighbour(i);
            Row side = d.x < 0 ? left : right, other = d.y ? row_of(around[i], at, width) : side;
            sums[i] = add_sad(sums[i], current, average(d.x && d.y && crossed ? side : own, other), width);
        }
    }
    UNROLL for (int i = 0; i < 8; i++) sads[i] = total(sums[i]);
}

INLINE void try_square(Search *s, int2 from, int step, int width) {
    int sads[8];
    if (step == 1)
        quarter_sads(&s->target, s->reference, from, width, sads);
    else
        square_sads(&s->target, s->reference, from, step, width, sads);
    UNROLL for (int i = 0; i < 8; i++)
        if (!is_outside(s, from + step * neighbour(i))) offer(s, from + step * neighbour(i), sads[i]);
}

// try_coarser tries the vectors of the 3×3 blocks around a block of the next smaller level, doubled to suit this level.
// It starts with the central block.
INLINE void try_coarser(Search *s, global const short2 *vectors, int level, int column, int row) {
    int last = INT_MAX;
    ROLLED for (int i = 4; i < 13 && !settled(s); i++) {
        short2 v = vectors[coarse_at(s->plan, s->layer, level, column + i % 3 - 1, row + i % 9 / 3 - 1)];
        if (as_int(v) != last) try_vector(s, 2 * (int2)(v.x, v.y));
        last = as_int(v);
    }
}
