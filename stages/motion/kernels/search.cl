// The search for one block's vector in one reference. Vectors are in quarter pixels of their own level.

typedef struct {
    short x, y;
    ushort rate, border;
    int distortion;
} Match;

typedef struct {
    global const Plan *plan;
    global const uchar *reference;
    Target target;
    bool coarse, haar;
    // Vectors are costed from centre, and whole-pixel ones must lie from low to high.
    int2 centre, low, high;
    // The best so far, as a key: least cost, then nearest the centre, then topmost, then leftmost.
    ulong best;
} Search;

#define NO_KEY (~0UL)
INLINE int cost_of(ulong key) { return (int)(key >> 46); }
INLINE int2 vector_of(ulong key) { return (int2)((int)(key & 0xFFFF), (int)(key >> 16 & 0xFFFF)) - 32768; }

INLINE int rate_of(const Search *s, int2 v) {
    int x = magnitude(v.x - s->centre.x), y = magnitude(v.y - s->centre.y);
    if (s->coarse) return (x + y) >> 2;
    global const Plan *plan = s->plan;
    return plan->vector_cost[min(x >> plan->precision, VECTOR_COSTS - 1)] + plan->vector_cost[min(y >> plan->precision, VECTOR_COSTS - 1)];
}

INLINE void offer(Search *s, int2 v, int distortion) {
    if (distortion > cost_of(s->best)) return;
    uint away = min(magnitude(v.x - s->centre.x) + magnitude(v.y - s->centre.y), 16383);
    ulong key = (ulong)(distortion + rate_of(s, v)) << 46 | (ulong)away << 32 | (uint)(v.y + 32768) << 16 | (uint)(v.x + 32768);
    s->best = min(s->best, key);
}

INLINE bool is_outside(const Search *s, int2 v) { return v.x < s->low.x || v.x > s->high.x || v.y < s->low.y || v.y > s->high.y; }

INLINE void try_vector(Search *s, int2 v) {
    int2 best = vector_of(s->best);
    if (is_outside(s, v) || (v.x == best.x && v.y == best.y)) return;
    int limit = cost_of(s->best) - rate_of(s, v);
    if (limit < 0) return;
    Source source = source_at(&s->target, s->reference, v);
    offer(s, v, distortion(&s->target, source, source, 0, s->haar, limit));
}

// Nothing beats a perfect match at the centre.
INLINE bool settled(const Search *s) { return s->best >> 32 == 0; }

INLINE void scan_of_width(Search *s, int width, int run) {
    const Target *t = &s->target;
    ROLLED for (int y = s->low.y; y <= s->high.y && !settled(s); y += 4) {
        int least_rate = rate_of(s, (int2)(s->centre.x, y));
        ROLLED for (int x = s->low.x; x <= s->high.x && least_rate <= cost_of(s->best); x += 4 * run) {
            int sads[16];
            if (!run_sads(t->current, half_pixel(t, s->reference, x >> 1, y >> 1), t->pitch, width, t->height, run, cost_of(s->best) - least_rate, sads))
                continue;
            UNROLL for (int i = 0; i < run; i++)
                if (x + 4 * i <= s->high.x) offer(s, (int2)(x + 4 * i, y), sads[i]);
        }
    }
}

// Tries every whole pixel of the window, whose width is a multiple of 4.
INLINE void scan(Search *s) {
    if (s->haar) {
        ROLLED for (int y = s->low.y; y <= s->high.y; y += 4)
            ROLLED for (int x = s->low.x; x <= s->high.x; x += 4) try_vector(s, (int2)(x, y));
    } else if (s->target.width == 16 && s->high.x - s->low.x == 4 * 31) {
        scan_of_width(s, 16, 16);
    } else if (s->target.width == 16) {
        scan_of_width(s, 16, RUN(4));
    } else if (s->target.width == 8) {
        scan_of_width(s, 8, RUN(4));
    } else {
        scan_of_width(s, 4, RUN(4));
    }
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

// Moves to the best of eight neighbours, a square or a diamond, until it stays or has made so many moves.
INLINE void descend(Search *s, int step, bool diamond, int moves) {
    int2 before = 1 << 20;
    int usual_width = s->coarse ? 8 : 16;
    ROLLED for (; moves > 0 && !settled(s); moves--) {
        int2 from = vector_of(s->best);
        if (!diamond && !s->haar && s->target.width == usual_width) {
            try_square(s, from, step, usual_width);
        } else {
            ROLLED for (int i = 0; i < 8; i++) {
                int2 d = neighbour(i), v = from + step * (diamond ? (int2)(d.x + d.y, d.x - d.y) : d);
                bool tried = !diamond && magnitude(v.x - before.x) <= step && magnitude(v.y - before.y) <= step;
                if (!tried) try_vector(s, v);
            }
        }
        int2 to = vector_of(s->best);
        if (to.x == from.x && to.y == from.y) break;
        before = from;
    }
}

INLINE void set_window(Search *s, int2 centre, int radius_x, int radius_y) {
    s->low = centre - 4 * (int2)(radius_x, radius_y);
    s->high = centre + 4 * (int2)(radius_x - 1, radius_y - 1);
}

// Each level of the pyramid has a vector for each of its 8×8 blocks, in a grid as wide as the macroblocks'.
INLINE int level_size(int macroblocks, int level) { return (macroblocks + (1 << (level - 1)) - 1) >> (level - 1); }

INLINE long coarse_at(global const Plan *plan, int level, int column, int row) {
    column = clamp(column, 0, level_size(plan->columns, level) - 1);
    row = clamp(row, 0, level_size(plan->rows, level) - 1);
    return (((long)LAYER * (LEVELS - 1) + level - 1) * plan->rows + row) * plan->columns + column;
}

// Tries the doubled vectors of the 3×3 blocks around one in the coarser level.
INLINE void try_coarser(Search *s, global const short2 *vectors, int level, int column, int row) {
    int last = INT_MAX;
    ROLLED for (int i = 4; i < 13 && !settled(s); i++) {
        short2 v = vectors[coarse_at(s->plan, level, column + i % 3 - 1, row + i % 9 / 3 - 1)];
        if (as_int(v) != last) try_vector(s, 2 * (int2)(v.x, v.y));
        last = as_int(v);
    }
}

INLINE Search start(global const Plan *plan, global const uchar *pictures, int level, int x, int y, int width, int height) {
    global const Pair *pair = PAIR(plan, LAYER / plan->references);
    return (Search){plan,
                    PICTURE(pictures, plan, pair->references[LAYER % plan->references], level),
                    target_at(plan, PICTURE(pictures, plan, pair->current, level), level, x, y, width, height),
                    level > 0,
                    level == 0 && plan->haar,
                    (int2)0,
                    (int2)0,
                    (int2)0,
                    NO_KEY};
}

KERNEL search_coarse(global const Plan *plan, global const uchar *pictures, global short2 *vectors, int level) {
    int columns = level_size(plan->columns, level), column = ITEM % columns, row = ITEM / columns;
    if (row >= level_size(plan->rows, level)) return;
    Search s = start(plan, pictures, level, 8 * column, 8 * row, 8, 8);
    // The top level finds large motion, and the next one objects too small to show there.
    set_window(&s, 0, level == LEVELS - 1 ? 10 : 4, level == LEVELS - 1 ? 10 : 4);
    try_vector(&s, 0);
    if (level > 1) scan_of_width(&s, 8, RUN(4));
    if (level < LEVELS - 1) {
        set_window(&s, 0, plan->radius_x >> level, plan->radius_y >> level);
        try_coarser(&s, vectors, level + 1, column / 2, row / 2);
        descend(&s, 4, false, 4);
    }
    // A block that nothing has fitted may hold something small and fast.
    if (level == 2 && cost_of(s.best) > 8 * 8 * 6) {
        set_window(&s, 0, 16, 16);
        scan_of_width(&s, 8, 16);
    }
    int2 v = vector_of(s.best);
    vectors[coarse_at(plan, level, column, row)] = (short2)((short)v.x, (short)v.y);
}

INLINE long match_at(global const Plan *plan, int layer, int block, int macroblock) {
    return ((long)layer * plan->blocks + block) * plan->columns * plan->rows + macroblock;
}

KERNEL search(global const Plan *plan, global const uchar *pictures, global const short2 *coarse, global Match *matches) {
    int macroblocks = plan->columns * plan->rows, macroblock = ITEM, column = ITEM % plan->columns, row = ITEM / plan->columns;
    int pair = LAYER / plan->references;
    if (!in_region(PAIR(plan, pair), column, row)) return;
    global const Block *block = &plan->block[get_group_id(1)];
    Search s = start(plan, pictures, 0, 16 * column + block->x, 16 * row + block->y, block->width, block->height);

    fetch_ahead(s.target.current, s.target.pitch, 16, ITEM);
    for (int plane = 0; plane < (plan->finest < 4 ? 4 : 1); plane++)
        fetch_ahead(half_pixel(&s.target, s.reference, plane & 1, plane >> 1), s.target.pitch, 20, ITEM);

    global const short *predictors = GIVEN(plan) + 2 * ((long)pair * macroblocks + macroblock) * plan->predictors;
    ulong best = NO_KEY;
    int border = 0;
    ROLLED for (int p = 0; p < max(plan->predictors, 1); p++) {
        int2 predictor = plan->predictors ? (int2)(predictors[2 * p], predictors[2 * p + 1]) / 4 * 4 : (int2)0;
        if (p == 0) s.centre = predictor;
        s.best = NO_KEY;
        set_window(&s, predictor, plan->radius_x, plan->radius_y);
        try_vector(&s, predictor);
        if (plan->search == EXHAUSTIVE) {
            scan(&s);
        } else {
            if (plan->search == PYRAMID) try_coarser(&s, coarse, 1, column, row);
            ROLLED for (int fine = plan->search == PYRAMID; fine < 2; fine++) descend(&s, 4, !fine, 16);
        }
        if (s.best < best) {
            int2 v = vector_of(best = s.best);
            border = (v.x == s.low.x) | (v.x == s.high.x) << 1 | (v.y == s.low.y) << 2 | (v.y == s.high.y) << 3;
        }
    }

    s.best = best;
    set_window(&s, vector_of(best), 2, 2);
    ROLLED for (int step = 2; step >= plan->finest; step /= 2) descend(&s, step, false, 1);
    int2 v = vector_of(s.best);
    int rate = rate_of(&s, v);
    matches[match_at(plan, LAYER, get_group_id(1), macroblock)] = (Match){v.x, v.y, rate, border, cost_of(s.best) - rate};
}
