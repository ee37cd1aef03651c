// Mode decision turns each block's match in each reference into the vector field. It chooses the references, the
// direction and the partition.

#define NONE 255
#define FORBIDDEN (1 << 24)

// Side is a block's best match in one direction, forward or backward. penalty is every part of the cost but the
// distortion.
typedef struct {
    global const uchar *picture;
    int2 vector;
    int index, penalty, distortion, border;
} Side;

typedef struct {
    Side forward, backward;
    int penalty, distortion;
} Choice;

#define NO_SIDE ((Side){0, (int2)0, NONE, 0, 0, 0})

INLINE Side best_side(global const Plan *plan, int layer, int macroblock, global const uchar *pictures,
                      global const Match *matches, int block, bool backward) {
    int first = backward ? plan->forward : 0, end = backward ? plan->references : plan->forward;
    Side best = NO_SIDE;
    for (int r = first; r < end; r++) {
        Match m = matches[match_at(plan, layer * plan->references + r, block, macroblock)];
        int index = r - first, steps = (index > 0) + (index > 2) + (index > 6);
        int penalty = m.rate + steps * plan->reference_penalty + backward * plan->backward_penalty;
        if (!best.picture || penalty + m.distortion < best.penalty + best.distortion)
            best = (Side){PICTURE(pictures, plan, PAIR(plan, layer)->references[r], 0),
                          (int2)(m.x, m.y), index, penalty, m.distortion, m.border};
    }
    return best;
}

INLINE int part_distortion(global const Plan *plan, int layer, global const uchar *pictures, const Choice *c, int x,
                           int y, int width, int height) {
    Target t = target_at(plan, PICTURE(pictures, plan, PAIR(plan, layer)->current, 0), 0, x, y, width, height);
    return predicted_distortion(plan, &t, c->forward.picture, c->forward.vector, c->backward.picture,
                                c->backward.vector);
}

// choose decides a block's direction. On a tie, forward beats backward, and a single direction beats both.
INLINE Choice choose(global const Plan *plan, int layer, int macroblock, global const uchar *pictures,
                     global const Match *matches, int block, int x, int y) {
    global const Block *b = &plan->block[block];
    Side f = best_side(plan, layer, macroblock, pictures, matches, block, false),
         g = best_side(plan, layer, macroblock, pictures, matches, block, true);
    Choice best = {f, NO_SIDE, f.penalty, f.distortion};
    if (!f.picture || (g.picture && g.penalty + g.distortion < f.penalty + f.distortion))
        best = (Choice){NO_SIDE, g, g.penalty, g.distortion};
    if (f.picture && g.picture && plan->weight) {
        Choice both = {f, g, f.penalty + g.penalty, 0};
        both.distortion = part_distortion(plan, layer, pictures, &both, x + b->x, y + b->y, b->width, b->height);
        if (both.penalty + both.distortion < best.penalty + best.distortion) best = both;
    }
    best.penalty += plan->shape_penalty[b->shape];
    return best;
}

INLINE int quadrant_of(global const Block *b) { return b->x / 8 + b->y / 8 * 2; }

// partition sets the cheapest shape for each quadrant of a macroblock. On a tie, the larger shape wins.
INLINE void partition(global const Plan *plan, int layer, int macroblock, global const uchar *pictures,
                      global const Match *matches, int x, int y, int *shapes) {
    int costs[4][7];
    for (int i = 0; i < 4 * 7; i++) costs[i / 7][i % 7] = plan->shapes >> i % 7 & 1 ? 0 : FORBIDDEN;
    ROLLED for (int block = 0; block < plan->blocks; block++) {
        Choice c = choose(plan, layer, macroblock, pictures, matches, block, x, y);
        global const Block *b = &plan->block[block];
        costs[b->shape < 3 ? 0 : quadrant_of(b)][b->shape] += c.penalty + c.distortion;
    }
    int split = 0, whole = 0;
    for (int q = 0; q < 4; q++) {
        shapes[q] = 3;
        for (int shape = 4; shape < 7; shape++)
            if (costs[q][shape] < costs[q][shapes[q]]) shapes[q] = shape;
        split += costs[q][shapes[q]];
    }
    for (int shape = 1; shape < 3; shape++)
        if (costs[0][shape] < costs[0][whole]) whole = shape;
    for (int q = 0; q < 4 && costs[0][whole] <= split; q++) shapes[q] = whole;
}

KERNEL decide(global const Plan *plan, global const uchar *pictures, global const Match *matches,
              global short2 *forward, global short2 *backward, global ushort *costs, global uchar4 *modes) {
    int column = ITEM % plan->columns, row = ITEM / plan->columns, x = 16 * column, y = 16 * row, grid = plan->grid;
    if (row >= plan->rows) return;
    bool searched = in_region(PAIR(plan, LAYER), column, row);
    // With one block and one forward reference, there is nothing to choose.
    if (plan->blocks == 1 && grid == 16 && plan->references == 1 && plan->forward == 1) {
        Match m = searched ? matches[match_at(plan, LAYER, 0, ITEM)] : (Match){0};
        long at = match_at(plan, LAYER, 0, ITEM);
        forward[at] = (short2)(m.x, m.y);
        backward[at] = 0;
        costs[at] = searched ? min(m.distortion + m.rate + plan->shape_penalty[0], 65535) : 0;
        modes[at] = (uchar4)((uchar)0, (uchar)(searched ? 0 : NONE), (uchar)NONE, (uchar)m.border);
        return;
    }
    int last = plan->block[plan->blocks - 1].shape, shapes[4] = {last, last, last, last};
    if (searched && plan->shapes != 1 << last) partition(plan, LAYER, ITEM, pictures, matches, x, y, shapes);

    int across = (plan->width + grid - 1) / grid, down = (plan->height + grid - 1) / grid;
    ROLLED for (int block = 0; block < plan->blocks; block++) {
        global const Block *b = &plan->block[block];
        if (b->shape != shapes[quadrant_of(b)]) continue;
        Choice c = {NO_SIDE, NO_SIDE, 0, 0};
        if (searched) c = choose(plan, LAYER, ITEM, pictures, matches, block, x, y);
        // Where a block covers several cells, each cell gets its own distortion, and the first cell also gets the
        // penalties.
        ROLLED for (int v = y + b->y; v < min(y + b->y + b->height, plan->height); v += grid) {
            ROLLED for (int u = x + b->x; u < min(x + b->x + b->width, plan->width); u += grid) {
                if (searched && b->width * b->height > grid * grid)
                    c.distortion = part_distortion(plan, LAYER, pictures, &c, u, v, grid, grid);
                long at = ((long)LAYER * down + v / grid) * across + u / grid;
                forward[at] = (short2)((short)c.forward.vector.x, (short)c.forward.vector.y);
                backward[at] = (short2)((short)c.backward.vector.x, (short)c.backward.vector.y);
                costs[at] = min(c.distortion + c.penalty, 65535);
                modes[at] = (uchar4)((uchar)b->shape, (uchar)c.forward.index, (uchar)c.backward.index,
                                     (uchar)(c.forward.border | c.backward.border));
                c.penalty = 0;
            }
        }
    }
}
