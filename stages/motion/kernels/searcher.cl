// The state of the search for one block's vector in one reference. Vectors are in quarter pixels of the block's level.

// Match is a block's best vector. rate is the cost of the vector itself, and border has a bit for each edge of the
// window that the vector reached.
typedef struct {
    short x, y;
    ushort rate, border;
    int distortion;
} Match;

typedef struct {
    global const Plan *plan;
    int layer;
    global const uchar *reference;
    Target target;
    bool coarse, haar;
    // A vector's rate depends on its distance from centre. low and high are the corners of the window, and are inside
    // it.
    int2 centre, low, high;
    // best is the best vector so far, as a key. From its top bits down, a key holds the cost, the distance from the
    // centre, y and x. The smallest key wins, so ties do not depend on the order in which vectors are tried.
    ulong best;
} Search;

#define NO_KEY (~0UL)
INLINE int cost_of(ulong key) { return (int)(key >> 46); }
INLINE int2 vector_of(ulong key) { return (int2)((int)(key & 0xFFFF), (int)(key >> 16 & 0xFFFF)) - 32768; }

INLINE int component_rate(global const Plan *plan, int difference) {
    return plan->vector_cost[min(magnitude(difference) >> plan->precision, VECTOR_COSTS - 1)];
}

INLINE int rate_of(const Search *s, int2 v) {
    int2 d = v - s->centre;
    return s->coarse ? (magnitude(d.x) + magnitude(d.y)) >> 2
                     : component_rate(s->plan, d.x) + component_rate(s->plan, d.y);
}

#define MAX_AWAY 16383
INLINE int distance_of(const Search *s, int2 v) {
    return min(magnitude(v.x - s->centre.x) + magnitude(v.y - s->centre.y), MAX_AWAY);
}

INLINE ulong key_of(const Search *s, int2 v, int cost) {
    return (ulong)cost << 46 | (ulong)distance_of(s, v) << 32 | (uint)(v.y + 32768) << 16 | (uint)(v.x + 32768);
}

// offer keeps a vector, whose distortion is known, if it beats the best so far.
INLINE void offer(Search *s, int2 v, int distortion) {
    if (distortion <= cost_of(s->best)) s->best = min(s->best, key_of(s, v, distortion + rate_of(s, v)));
}

INLINE bool is_outside(const Search *s, int2 v) {
    return v.x < s->low.x || v.x > s->high.x || v.y < s->low.y || v.y > s->high.y;
}

INLINE void try_vector(Search *s, int2 v) {
    int2 best = vector_of(s->best);
    if (is_outside(s, v) || (v.x == best.x && v.y == best.y)) return;
    if (rate_of(s, v) > cost_of(s->best)) return;
    Source source = source_at(&s->target, s->reference, v);
    offer(s, v, distortion(&s->target, source, source, 0, s->haar));
}

// A search is settled once it has a perfect match at the centre, because no vector can beat that.
INLINE bool settled(const Search *s) { return s->best >> 32 == 0; }

// offer_run offers a run of whole-pixel vectors, from v to the right.
INLINE void offer_run(Search *s, int2 v, int run, const int *sads) {
    UNROLL for (int i = 0; i < run; i++)
        if (v.x + 4 * i <= s->high.x) offer(s, v + (int2)(4 * i, 0), sads[i]);
}

// Each smaller level of the pyramid has a vector for each of its 8×8 blocks. level_size counts those blocks along one
// axis. Every level's vectors are stored in a grid of the same size as the macroblock grid.
INLINE int level_size(int macroblocks, int level) { return (macroblocks + (1 << (level - 1)) - 1) >> (level - 1); }

INLINE long coarse_at(global const Plan *plan, int layer, int level, int column, int row) {
    column = clamp(column, 0, level_size(plan->columns, level) - 1);
    row = clamp(row, 0, level_size(plan->rows, level) - 1);
    return (((long)layer * (LEVELS - 1) + level - 1) * plan->rows + row) * plan->columns + column;
}
