// The pyramid search on a CPU, with one block in each SIMD lane. Costs, windows and choices are computed for all the
// lanes at once, and only the SADs are computed block by block. The SADs are then independent of each other, with few
// branches between them, and that gives most of the speed. The predictor is always zero.

#define LANE_KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1))) VECTORS void
#define EACH_LANE ROLLED for (int lane = 0; lane < LANES; lane++)

typedef union {
    int16 all;
    int at[LANES];
} Ints;

typedef struct {
    global const Plan *plan;
    // target is the first lane's block. The other lanes' blocks follow it to the right.
    Target target;
    global const uchar *reference;
    int level;
    // searched masks out the lanes that are past the end of the row, or outside the region of interest.
    int16 searched, low_x, high_x, low_y, high_y;
    // x and y are the best vector so far. rank holds its cost in the high bits, and its distance from zero in the low
    // 14.
    int16 x, y;
    uint16 rank;
} Searches;

INLINE int16 lane_numbers(void) { return (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15); }

INLINE Searches start_lanes(const Search *first, int level, int16 searched, int radius_x, int radius_y) {
    return (Searches){first->plan, first->target, first->reference, level, searched,
                      (int16)(-4 * radius_x), (int16)(4 * radius_x - 4),
                      (int16)(-4 * radius_y), (int16)(4 * radius_y - 4),
                      (int16)0, (int16)0, (uint16)UINT_MAX};
}

// unsettled masks out the lanes that have a perfect match at zero, because no vector can beat that.
INLINE int16 unsettled(const Searches *s) { return s->searched & (s->rank != 0); }

INLINE int16 inside(const Searches *s, int16 x, int16 y) {
    return (x >= s->low_x) & (x <= s->high_x) & (y >= s->low_y) & (y <= s->high_y);
}

// places_of is half_pixel for the whole-pixel part of each lane's vector. It returns offsets from the reference.
INLINE int16 places_of(const Searches *s, int16 x, int16 y) {
    const Target *t = &s->target;
    return clamp(t->y + (y >> 2), (int16)-36, (int16)t->last_y) * t->pitch +
           clamp(t->x + t->width * lane_numbers() + (x >> 2), (int16)-36, (int16)t->last_x);
}

INLINE int16 component_rates(const Searches *s, int16 v) {
    if (s->level > 0) return MAGNITUDES(v);
    Ints rates = {min(MAGNITUDES(v) >> s->plan->precision, (int16)(VECTOR_COSTS - 1))};
    UNROLL for (int lane = 0; lane < LANES; lane++) rates.at[lane] = s->plan->vector_cost[rates.at[lane]];
    return rates.all;
}

INLINE int16 rates_of(const Searches *s, int16 across, int16 down) {
    return s->level > 0 ? (across + down) >> 2 : across + down;
}

INLINE void offer_lanes(Searches *s, int16 offered, int16 x, int16 y, int16 costs) {
    uint16 rank = as_uint16(costs << 14 | (MAGNITUDES(x) + MAGNITUDES(y)));
    int16 earlier = (y < s->y) | ((y == s->y) & (x < s->x));
    int16 better = offered & ((rank < s->rank) | ((rank == s->rank) & earlier));
    s->rank = better ? rank : s->rank;
    s->x = better ? x : s->x;
    s->y = better ? y : s->y;
}

// list_lanes writes the numbers of the lanes that are set in a mask, and returns their count.
INLINE int list_lanes(int16 set, uchar *lanes) {
    Ints flags = {set};
    int count = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        lanes[count] = lane;
        count -= flags.at[lane];
    }
    return count;
}

INLINE void try_lanes(Searches *s, int16 wanted, int16 x, int16 y, int width) {
    Ints places = {places_of(s, x, y)}, sads = {(int16)0};
    uchar lanes[LANES + 1];
    wanted &= unsettled(s) & inside(s, x, y);
    int count = list_lanes(wanted, lanes);
    ROLLED for (int i = 0; i < count; i++) {
        global const uchar *there = s->reference + places.at[lanes[i]];
        sads.at[lanes[i]] = sad_of_width(s->target.current + width * lanes[i], there, there, s->target.pitch, width,
                                         width);
    }
    if (count > 0) offer_lanes(s, wanted, x, y, sads.all + rates_of(s, component_rates(s, x), component_rates(s, y)));
}

// try_coarser_lanes tries the vectors of the 3×3 blocks around each block in the next smaller level, doubled to suit
// this level. It tries each distinct vector once, and skips zero, which the caller has already tried.
INLINE void try_coarser_lanes(Searches *s, global const short2 *vectors, int layer, int column, int row, int width) {
    int level = s->level + 1, halving = s->level > 0, last = level_size(s->plan->columns, level) - 1;
    int16 tried[9];
    ROLLED for (int i = 0; i < 9; i++) {
        global const int *around = (global const int *)vectors +
                                   coarse_at(s->plan, layer, level, 0, (row >> halving) + i / 3 - 1);
        Ints v = {clamp(((column + lane_numbers()) >> halving) + i % 3 - 1, (int16)0, (int16)last)};
        UNROLL for (int lane = 0; lane < LANES; lane++) v.at[lane] = around[v.at[lane]];
        int16 fresh = v.all != 0;
        ROLLED for (int k = 0; k < i; k++) fresh &= v.all != tried[k];
        tried[i] = v.all;
        try_lanes(s, fresh, 2 * (v.all << 16 >> 16), 2 * (v.all >> 16), width);
    }
}

// fetch_for_step prefetches a different set of planes at each step size, so that memory stays busy during the whole
// search.
INLINE void fetch_for_step(const Searches *s, int step, int lane) {
    const Target *t = &s->target;
    global const uchar *planes = s->reference + (step == 4 ? 0 : step == 2 ? 1 : 3) * t->plane_bytes;
    global const uchar *other = step == 4 ? t->current - t->y * t->pitch - t->x : planes + t->plane_bytes;
    fetch_below(planes, t->pitch, t->x / 16 + lane, t->y / 16);
    if (step > 1) fetch_below(other, t->pitch, t->x / 16 + lane, t->y / 16);
}

// descend_lanes moves each lane to the best of its eight neighbours. It repeats until no lane moves, or until it has
// used all its moves.
INLINE void descend_lanes(Searches *s, int step, int moves, int width) {
    const Target *t = &s->target;
    int16 moving = unsettled(s);
    uchar lanes[LANES + 1];
    ROLLED for (int count; moves > 0 && (count = list_lanes(moving, lanes)) > 0; moves--) {
        Ints x = {s->x}, y = {s->y}, places = {places_of(s, s->x, s->y)},
             pairs[4] = {{(int16)0}, {(int16)0}, {(int16)0}, {(int16)0}};
        ROLLED for (int i = 0; i < count; i++) {
            int lane = lanes[i];
            global const uchar *block = t->current + width * lane, *at = s->reference + places.at[lane];
            if (width == 16) fetch_for_step(s, step, lane);
            int4 sads = as_int4(width == 8  ? whole_square_of_8(block, at, t->pitch)
                                : step == 4 ? whole_square_of_16(block, at, t->pitch)
                                : step == 2 ? half_square(block, at, t->pitch, t->plane_bytes)
                                            : quarter_square(block, at, t->pitch, t->plane_bytes, x.at[lane] >> 1 & 1,
                                                             y.at[lane] >> 1 & 1));
            pairs[0].at[lane] = sads.x, pairs[1].at[lane] = sads.y,
            pairs[2].at[lane] = sads.z, pairs[3].at[lane] = sads.w;
        }
        int16 across[3], down[3];
        ROLLED for (int i = 0; i < 3; i++) {
            across[i] = component_rates(s, x.all + (i - 1) * step);
            down[i] = component_rates(s, y.all + (i - 1) * step);
        }
        ROLLED for (int i = 0; i < 8; i++) {
            int2 d = neighbour(i);
            int16 to_x = x.all + d.x * step, to_y = y.all + d.y * step,
                  sads = pairs[i / 2].all >> 16 * (i % 2) & 0xFFFF;
            offer_lanes(s, moving & inside(s, to_x, to_y), to_x, to_y,
                        sads + rates_of(s, across[d.x + 1], down[d.y + 1]));
        }
        moving = ((s->x != x.all) | (s->y != y.all)) & unsettled(s);
    }
}

// scan_lanes tries every whole pixel within a radius of zero, in the wanted lanes.
APART void scan_lanes(Searches *s, int16 wanted, int radius) {
    Ints flags = {wanted}, best_x = {(int16)0}, best_y = {(int16)0}, costs = {as_int16(s->rank >> 14)};
    const Target *t = &s->target;
    EACH_LANE {
        if (!flags.at[lane]) continue;
        // From its top bits down, a key holds a position's cost, its distance from zero, y and x.
        uint16 keys = UINT_MAX;
        ROLLED for (int x = -radius; x < radius; x += 8) {
            global const uchar *column = s->reference + t->y * t->pitch + t->x + 8 * lane + x;
            ROLLED for (int y = -radius; y < radius; y += 2) {
                int16 across = x + (lane_numbers() & 7), down = y + (lane_numbers() >> 3),
                      away = MAGNITUDES(across) + MAGNITUDES(down);
                int16 sads = block_sads(t->current + 8 * lane, column + y * t->pitch, t->pitch);
                uint16 found = as_uint16((sads + away) << 16 | away << 10 | (down + 16) << 5 | (across + 16));
                keys = across < radius ? min(keys, found) : keys;
            }
        }
        uint8 eight = min(keys.lo, keys.hi);
        uint4 four = min(eight.lo, eight.hi);
        uint key = min(min(four.x, four.y), min(four.z, four.w));
        best_x.at[lane] = 4 * ((int)(key & 31) - 16), best_y.at[lane] = 4 * ((int)(key >> 5 & 31) - 16),
        costs.at[lane] = key >> 16;
    }
    offer_lanes(s, wanted, best_x.all, best_y.all, costs.all);
}

// search_coarse_in_lanes does the work of search_coarse, for LANES blocks of a row.
LANE_KERNEL search_coarse_in_lanes(global const Plan *plan, global const uchar *pictures, global short2 *vectors,
                                   int level) {
    int column = get_group_id(0) * LANES, row = get_group_id(1),
        count = min(level_size(plan->columns, level) - column, LANES);
    Search first = start(plan, LAYER, pictures, level, 8 * column, 8 * row, 8, 8);
    Searches s = start_lanes(&first, level, lane_numbers() < count, plan->radius_x >> level, plan->radius_y >> level);
    // The level is never 0 here, and saying so lets the compiler drop the code for level 0.
    s.level = max(level, 1);
    UNROLL for (int i = 0; i < 2; i++)
        fetch_ahead((i ? first.reference : first.target.current - 8 * (row * first.target.pitch + column)) +
                        8 * (row + 2) * first.target.pitch,
                    column / LANES, 9 * 8 * LANES);
    try_lanes(&s, s.searched, 0, 0, 8);
    if (level > 1) scan_lanes(&s, unsettled(&s), level == LEVELS - 1 ? 10 : 4);
    if (level < LEVELS - 1) {
        try_coarser_lanes(&s, vectors, LAYER, column, row, 8);
        descend_lanes(&s, 4, 4, 8);
    }
    if (level == 2) scan_lanes(&s, s.searched & (s.rank >> 14 > 8 * 8 * 6), 16);
    Ints found = {s.y << 16 | (s.x & 0xFFFF)};
    global int *to = (global int *)vectors + coarse_at(plan, LAYER, level, column, row);
    for (int lane = 0; lane < count; lane++) to[lane] = found.at[lane];
}

// search_in_lanes does the work of search, for LANES macroblocks of a row. It serves only the pyramid search of 16×16
// blocks by SAD, without predictors. Unless traces is null, it also does the work of trace while the blocks are still
// in the cache.
LANE_KERNEL search_in_lanes(global const Plan *plan, global const uchar *pictures, global const short2 *coarse,
                            global Match *matches, global const Drift *drifts, global Trace *traces) {
    int column = get_group_id(0) * LANES, row = get_group_id(1);
    global const Pair *pair = PAIR(plan, LAYER / plan->references);
    if (row < pair->top || row >= pair->bottom) return;
    Search first = start(plan, LAYER, pictures, 0, 16 * column, 16 * row, 16, 16);
    int16 columns = column + lane_numbers();
    Searches s = start_lanes(&first, 0, (columns >= pair->left) & (columns < pair->right), plan->radius_x,
                             plan->radius_y);
    try_lanes(&s, s.searched, 0, 0, 16);
    try_coarser_lanes(&s, coarse, LAYER, column, row, 16);
    descend_lanes(&s, 4, 16, 16);
    Ints borders = {-(s.x == s.low_x) | -(s.x == s.high_x) << 1 | -(s.y == s.low_y) << 2 | -(s.y == s.high_y) << 3};

    s.low_x = s.x - 8, s.high_x = s.x + 4, s.low_y = s.y - 8, s.high_y = s.y + 4;
    ROLLED for (int step = 2; step >= plan->finest; step /= 2) descend_lanes(&s, step, 1, 16);

    Ints x = {s.x}, y = {s.y}, searched = {s.searched}, costs = {as_int16(s.rank >> 14)};
    Ints rates = {component_rates(&s, s.x) + component_rates(&s, s.y)};
    global Match *to = matches + match_at(plan, LAYER, 0, row * plan->columns + column);
    EACH_LANE {
        if (!searched.at[lane]) continue;
        to[lane] = (Match){x.at[lane], y.at[lane], rates.at[lane], borders.at[lane], costs.at[lane] - rates.at[lane]};
        if (traces && LAYER % plan->references == 0)
            trace_block(plan, LAYER / plan->references, pictures, column + lane, row, to[lane], drifts, traces);
    }
}

// vote_in_lanes does the work of vote, with one guess in each lane. A work-item takes one share of the macroblocks.
LANE_KERNEL vote_in_lanes(global const Plan *plan, global const Trace *traces, global const Camera *cameras,
                          global Tally *tallies) {
    global const Pair *pair = PAIR(plan, LAYER);
    int width = pair->right - pair->left, count = width * (pair->bottom - pair->top), stride = count / 1024 | 1;
    int guess = get_group_id(0) * LANES, share = get_group_id(1), tolerated = tolerance(plan);
    int column = pair->left + share * stride % width, row = pair->top + share * stride / width;
    int across = SHARES * stride % width, down = SHARES * stride / width;
    // x and y are each camera's expected vector, in 16.16 fixed point. From one voting macroblock to the next they
    // change by step 1 if the column wraps around, and otherwise by step 0.
    union {
        long16 all;
        long at[LANES];
    } x, y, step_x[2], step_y[2];
    EACH_LANE {
        Camera c = cameras[LAYER * GUESSES + guess + lane];
        long u = 2 * column + 1 - plan->columns, v = 2 * row + 1 - plan->rows;
        x.at[lane] = c.x + c.zoom * u - c.turn * v + 32768;
        y.at[lane] = c.y + c.turn * u + c.zoom * v + 32768;
        UNROLL for (int wraps = 0; wraps < 2; wraps++) {
            u = 2 * (across - wraps * width), v = 2 * (down + wraps);
            step_x[wraps].at[lane] = c.zoom * u - c.turn * v;
            step_y[wraps].at[lane] = c.turn * u + c.zoom * v;
        }
    }
    Ints left = {(int16)INT_MAX}, top = {(int16)INT_MAX}, right = {(int16)0}, bottom = {(int16)0}, firm = {(int16)0},
         weak = {(int16)0};
    while (row < pair->bottom) {
        Trace t = traces[macroblock_at(plan, LAYER, column, row)];
        int16 off_x = (int)t.x - convert_int16(as_ulong16(x.all) >> 16),
              off_y = (int)t.y - convert_int16(as_ulong16(y.all) >> 16);
        int16 votes = clamp(tolerated + 1 - max(MAGNITUDES(off_x), MAGNITUDES(off_y)), (int16)0, (int16)tolerated);
        int16 firm_votes = votes & -(int)t.firm, agrees = firm_votes > 0;
        firm.all += firm_votes;
        weak.all += votes - firm_votes;
        left.all = agrees ? min(left.all, (int16)column) : left.all;
        top.all = agrees ? min(top.all, (int16)row) : top.all;
        right.all = max(right.all, agrees & column);
        bottom.all = max(bottom.all, agrees & row);
        int wraps = column + across >= pair->right;
        column += across - wraps * width;
        row += down + wraps;
        x.all += step_x[wraps].all;
        y.all += step_y[wraps].all;
    }
    global Tally *to = tallies + (LAYER * SHARES + share) * GUESSES + guess;
    EACH_LANE to[lane] = (Tally){(int2)(left.at[lane], top.at[lane]), (int2)(right.at[lane], bottom.at[lane]),
                                 firm.at[lane], weak.at[lane]};
}
