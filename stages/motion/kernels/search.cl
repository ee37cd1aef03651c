// The search for one block's vector in one reference.

INLINE void scan_of_width(Search *s, int width, int run) {
    const Target *t = &s->target;
    ROLLED for (int y = s->low.y; y <= s->high.y && !settled(s); y += 4) {
        int least_rate = rate_of(s, (int2)(s->centre.x, y));
        ROLLED for (int x = s->low.x; x <= s->high.x && least_rate <= cost_of(s->best); x += 4 * run) {
            int sads[16];
            if (!run_sads(t->current, half_pixel(t, s->reference, x >> 1, y >> 1), t->pitch, width, t->height, run,
                          cost_of(s->best) - least_rate, sads))
                continue;
            offer_run(s, (int2)(x, y), run, sads);
        }
    }
}

// scan tries every whole pixel of the window. The window's width must be a multiple of 4.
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

// descend moves to the best of eight neighbours, which form a square or a diamond. It repeats until the best vector
// stays the same, or until it has used all its moves.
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

INLINE Search start(global const Plan *plan, int layer, global const uchar *pictures, int level, int x, int y,
                    int width, int height) {
    global const Pair *pair = PAIR(plan, layer / plan->references);
    return (Search){plan,
                    layer,
                    PICTURE(pictures, plan, pair->references[layer % plan->references], level),
                    target_at(plan, PICTURE(pictures, plan, pair->current, level), level, x, y, width, height),
                    level > 0,
                    level == 0 && plan->haar,
                    (int2)0,
                    (int2)0,
                    (int2)0,
                    NO_KEY};
}

// search_coarse finds the vector of each 8×8 block of a smaller level of the pyramid. CPUs run search_coarse_in_lanes
// instead.
#ifdef WORD_ROWS
KERNEL search_coarse(global const Plan *plan, global const uchar *pictures, global short2 *vectors, int level) {
    int columns = level_size(plan->columns, level), column = ITEM % columns, row = ITEM / columns;
    if (row >= level_size(plan->rows, level)) return;
    Search s = start(plan, LAYER, pictures, level, 8 * column, 8 * row, 8, 8);
    // The smallest level finds large motion, and level 2 finds objects that are too small to show on the smallest
    // level.
    set_window(&s, 0, level == LEVELS - 1 ? 10 : 4, level == LEVELS - 1 ? 10 : 4);
    try_vector(&s, 0);
    if (level > 1) scan_of_width(&s, 8, RUN(4));
    if (level < LEVELS - 1) {
        set_window(&s, 0, plan->radius_x >> level, plan->radius_y >> level);
        try_coarser(&s, vectors, level + 1, column / 2, row / 2);
        descend(&s, 4, false, 4);
    }
    // A block that still matches badly may hold a small, fast object, and gets a wider exhaustive search.
    if (level == 2 && cost_of(s.best) > 8 * 8 * 6) {
        set_window(&s, 0, 16, 16);
        scan_of_width(&s, 8, 16);
    }
    int2 v = vector_of(s.best);
    vectors[coarse_at(plan, LAYER, level, column, row)] = (short2)((short)v.x, (short)v.y);
}
#endif

INLINE long match_at(global const Plan *plan, int layer, int block, int macroblock) {
    return ((long)layer * plan->blocks + block) * plan->columns * plan->rows + macroblock;
}

// search finds the match of one block of a macroblock, in one reference. It searches whole pixels around each
// predictor, and then refines the best vector.
KERNEL search(global const Plan *plan, global const uchar *pictures, global const short2 *coarse,
              global Match *matches) {
    int macroblocks = plan->columns * plan->rows, macroblock = ITEM, column = ITEM % plan->columns,
        row = ITEM / plan->columns;
    int pair = LAYER / plan->references;
    if (!in_region(PAIR(plan, pair), column, row)) return;
    global const Block *block = &plan->block[get_group_id(1)];
    Search s = start(plan, LAYER, pictures, 0, 16 * column + block->x, 16 * row + block->y, block->width,
                     block->height);

    fetch_pair_below(plan, PICTURE(pictures, plan, PAIR(plan, pair)->current, 0), s.reference, column, row);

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
    matches[match_at(plan, LAYER, get_group_id(1), macroblock)] =
        (Match){v.x, v.y, rate, border, cost_of(s.best) - rate};
}
