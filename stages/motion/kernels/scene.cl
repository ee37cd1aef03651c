// Scene analysis reduces the macroblocks' vectors to a camera for each pair, and a few numbers for each row of
// macroblocks. summary.go lists the steps and describes the structs. reference_scene.go, reference_camera.go and
// reference_cut.go explain the arithmetic.

#define GUESSES 64
#define SHARES 16
#define DRIFTS (17 * 17)
#define NOISE 640
#define BLACK 17
#define MAX_RUNS 12
// LOADS_AHEAD unrolls a serial loop that has too few work-items to hide its latency, and would otherwise wait for each
// load in turn.
#define LOADS_AHEAD _Pragma("unroll 16")

typedef struct {
    short x, y;
    int residual;
    uchar firm, marked;
} Trace;

typedef struct {
    int x, y, light, cost;
} Drift;

typedef struct {
    long x, y, zoom, turn;
} Camera;

typedef struct {
    long count, x, y, u, v, radius, along, around;
} Moments;

typedef struct {
    int2 low, high;
    int firm, weak;
} Tally;

typedef struct {
    short x, y;
    ushort weight, unlike, evidence, unused;
} Verdict;

typedef struct {
    ushort from, to;
    int weight, x, y;
} Run;

typedef struct {
    int unlike, evidence, runs, unused;
    Run run[MAX_RUNS];
} Line;

#define MAGNITUDES(v) ((v) < (Lane)0 ? -(v) : (v))

INLINE Row predicted_row(Source s, int at) {
    return average(row_of(rows_at(s.a), at, 16), row_of(rows_at(s.b), at, 16));
}
#define EACH_ROW(pitch)                                        \
    ROLLED for (int y = 0; y < 16 * (pitch); y += 2 * (pitch)) \
        UNROLL for (int at = y, i = 0; i < 2; at += (pitch), i++)

// residual returns the mean difference between a block and its prediction, and the SAD that is left without the mean.
// To stay in bytes, it raises the darker block by the mean, a row at a time, with saturation. Whatever saturation takes
// off a sample would only have added to that sample's difference, so the lost amount is added back at the end.
#ifdef WORD_ROWS
APART int2 residual(global const uchar *current, global const uchar *a, global const uchar *b, int pitch) {
    Source source = {a, b};
    Sum own = 0, predicted = 0, plain = 0;
    EACH_ROW(pitch) {
        Row here = row_of(rows_at(current), at, 16), there = predicted_row(source, at);
        own = add_sad(own, here, (Row)0, 16);
        predicted = add_sad(predicted, there, (Row)0, 16);
        plain = add_sad(plain, here, there, 16);
    }
    int mean = (total(own) - total(predicted) + 128) >> 8;
    if (mean == 0) return (int2)(0, total(plain));
    Row rise = repeated(magnitude(mean));
    Sum left = 0, raised = 0;
    EACH_ROW(pitch) {
        Row here = row_of(rows_at(current), at, 16), there = predicted_row(source, at);
        Row darker = add_saturated(mean > 0 ? there : here, rise);
        left = add_sad(left, darker, mean > 0 ? here : there, 16);
        raised = add_sad(raised, darker, (Row)0, 16);
    }
    return (int2)(mean, total(left) + total(mean > 0 ? predicted : own) + 256 * magnitude(mean) - total(raised));
}
#else
// A CPU has enough registers to keep both blocks between the two passes.
APART int2 residual(global const uchar *current, global const uchar *a, global const uchar *b, int pitch) {
    TwoRows here[8], there[8];
    TwoSums own = 0, predicted = 0, left = 0, raised = 0;
    long down = 8 * (long)pitch;
    UNROLL for (int y = 0; y < 8; y++, current += pitch, a += pitch, b += pitch) {
        here[y] = two_rows(current, current + down);
        there[y] = averages(two_rows(a, a + down), two_rows(b, b + down));
        own = add_sads(own, here[y], 0);
        predicted = add_sads(predicted, there[y], 0);
    }
    int own_sum = total(joined(own)), predicted_sum = total(joined(predicted)),
        mean = (own_sum - predicted_sum + 128) >> 8;
    Row own_rise = repeated(max(-mean, 0)), predicted_rise = repeated(max(mean, 0));
    UNROLL for (int y = 0; y < 8; y++) {
        TwoRows one = both_saturated(here[y], own_rise), other = both_saturated(there[y], predicted_rise);
        left = add_sads(left, one, other);
        raised = add_sads(add_sads(raised, one, 0), other, 0);
    }
    return (int2)(mean, total(joined(left)) + own_sum + predicted_sum + 256 * magnitude(mean) - total(joined(raised)));
}
#endif

// level_and_contrast returns the mean of a 16×16 block, and the sum of the samples' distances from the mean.
INLINE int2 level_and_contrast(Source block, int pitch) {
    Sum sum = 0;
    EACH_ROW(pitch) sum = add_sad(sum, predicted_row(block, at), (Row)0, 16);
    int mean = (total(sum) + 128) >> 8;
    sum = 0;
    EACH_ROW(pitch) sum = add_sad(sum, predicted_row(block, at), repeated(mean), 16);
    return (int2)(mean, total(sum));
}

// difference_after_gain returns the SAD of two blocks, after subtracting each block's mean and multiplying the
// reference by a gain. The gain and the result are in 256ths.
#ifdef WORD_ROWS
INLINE int difference_after_gain(global const uchar *current, int mean, Source reference, int other_mean, int gain,
                                 int pitch) {
    Wide sum = 0;
    EACH_ROW(pitch) {
        Row here = row_of(rows_at(current), at, 16), there = predicted_row(reference, at);
        UNROLL for (int shift = 0; shift < 32; shift += 8) {
            Wide difference = (as_int4(here >> shift & 255u) - mean) * 256 -
                              (as_int4(there >> shift & 255u) - other_mean) * gain;
            sum += MAGNITUDES(difference);
        }
    }
    return sum_wide(sum);
}
#else
INLINE int difference_after_gain(global const uchar *current, int mean, Source reference, int other_mean, int gain,
                                 int pitch) {
    Wide sum = 0;
    EACH_ROW(pitch) {
        Wide difference = (WIDEN(load_lanes(current + at)) - mean) * 256 -
                          (WIDEN(predicted_row(reference, at)) - other_mean) * gain;
        sum += MAGNITUDES(difference);
    }
    return sum_wide(sum);
}
#endif

INLINE int2 residual_at(global const Plan *plan, int layer, global const uchar *pictures, int column, int row, int2 v) {
    global const Pair *pair = PAIR(plan, layer);
    Target t = target_at(plan, PICTURE(pictures, plan, pair->current, 0), 0, 16 * column, 16 * row, 16, 16);
    Source s = source_at(&t, PICTURE(pictures, plan, pair->references[0], 0), v);
    return residual(t.current, s.a, s.b, t.pitch);
}

INLINE long macroblock_at(global const Plan *plan, int layer, int column, int row) {
    return ((long)layer * plan->rows + row) * plan->columns + column;
}

// try_drifts measures one candidate for the drift, on twelve blocks of the pyramid's smallest level.
KERNEL try_drifts(global const Plan *plan, global const uchar *pictures, global Drift *tried) {
    global const Pair *pair = PAIR(plan, LAYER);
    if (ITEM >= DRIFTS) return;
    Drift d = {ITEM % 17 - 8, ITEM / 17 - 8};
    d.cost = magnitude(d.x) + magnitude(d.y);
    ROLLED for (int i = 0; i < 12; i++) {
        int x = 2 * pair->left + max(2 * (pair->right - pair->left) - 16, 0) * (i % 4) / 3;
        int y = 2 * pair->top + max(2 * (pair->bottom - pair->top) - 16, 0) * (i / 4) / 2;
        Target t = target_at(plan, PICTURE(pictures, plan, pair->current, 3), 3, x, y, 16, 16);
        global const uchar *moved = half_pixel(&t, PICTURE(pictures, plan, pair->references[0], 3), 2 * d.x, 2 * d.y);
        int2 found = residual(t.current, moved, moved, t.pitch);
        d.light += found.x;
        d.cost += found.y;
    }
    tried[LAYER * DRIFTS + ITEM] = d;
}

// choose_drift copies each pair's cheapest drift into the place of the pair's first candidate.
KERNEL choose_drift(global const Plan *plan, global Drift *tried) {
    if (ITEM > 0) return;
    int best = 0, least = INT_MAX;
    LOADS_AHEAD for (int i = 0; i < DRIFTS; i++) {
        int cost = tried[LAYER * DRIFTS + i].cost;
        if (cost < least) best = i, least = cost;
    }
    tried[LAYER * DRIFTS] = tried[LAYER * DRIFTS + best];
}

// trace_block measures how reliable a macroblock's match is. If the light has changed, it also searches again from the
// drift, minimising the residual.
INLINE void trace_block(global const Plan *plan, int layer, global const uchar *pictures, int column, int row, Match m,
                        global const Drift *drifts, global Trace *traces) {
    int pitch = plan->pitch[0];
    global const uchar *at = PICTURE(pictures, plan, PAIR(plan, layer)->current, 0) + 16 * (row * pitch + column);
    int across = sad(at, at + 2, at + 2, pitch, 16, 16), down = sad(at, at + 2 * pitch, at + 2 * pitch, pitch, 16, 16);
    int2 own = m.distortion == 0 ? (int2)0 : residual_at(plan, layer, pictures, column, row, (int2)(m.x, m.y));
    int left = own.y;
    Drift drift = drifts[layer * DRIFTS];
    bool follows_drift = own.x == 0 && max(magnitude(m.x - 32 * drift.x), magnitude(m.y - 32 * drift.y)) < 32;
    if (magnitude(drift.light) >= 18 && !follows_drift && 2 * max(across, down) > 256) {
        int2 v = 32 * (int2)(drift.x, drift.y);
        int least = residual_at(plan, layer, pictures, column, row, v).y;
        ROLLED for (int step = 16; step >= plan->finest; step /= 2) {
            int2 from = v;
            ROLLED for (int i = 0; i < 9; i++) {
                int2 next = from + step * (int2)(i % 3 - 1, i / 3 - 1);
                int found = i == 4 ? least : residual_at(plan, layer, pictures, column, row, next).y;
                if (found < least) least = found, v = next;
            }
        }
        if (least + 64 < left) left = least, m.x = v.x, m.y = v.y;
    }
    traces[macroblock_at(plan, layer, column, row)] = (Trace){m.x, m.y, left, 2 * min(across, down) > 3 * left + 256,
                                                              2 * max(across, down) > left + 128};
}

KERNEL trace(global const Plan *plan, global const uchar *pictures, global const Match *matches,
             global const Drift *drifts, global Trace *traces) {
    global const Pair *pair = PAIR(plan, LAYER);
    int column = ITEM % plan->columns, row = ITEM / plan->columns;
    if (!in_region(pair, column, row)) return;
    fetch_pair_below(plan, PICTURE(pictures, plan, pair->current, 0), PICTURE(pictures, plan, pair->references[0], 0),
                     column, row);
    trace_block(plan, LAYER, pictures, column, row, matches[match_at(plan, LAYER * plan->references, 0, ITEM)], drifts,
                traces);
}

INLINE void add_moments(global const Plan *plan, Moments *m, int column, int row, Trace t) {
    long x = 2 * column + 1 - plan->columns, y = 2 * row + 1 - plan->rows;
    *m = (Moments){m->count + 1, m->x + x, m->y + y, m->u + t.x, m->v + t.y, m->radius + x * x + y * y,
                   m->along + x * t.x + y * t.y, m->around + x * t.y - y * t.x};
}

INLINE Camera solve(Moments m) {
    if (m.count == 0) return (Camera){0, 0, 0, 0};
    long spread = m.radius - (m.x * m.x + m.y * m.y) / m.count, zoom = 0, turn = 0;
    if (spread > 8 * m.count) {
        zoom = (m.along - (m.x * m.u + m.y * m.v) / m.count) * 65536 / spread;
        turn = (m.around - (m.x * m.v - m.y * m.u) / m.count) * 65536 / spread;
    }
    return (Camera){(m.u * 65536 - zoom * m.x + turn * m.y) / m.count,
                    (m.v * 65536 - turn * m.x - zoom * m.y) / m.count, zoom, turn};
}

INLINE int2 expected(global const Plan *plan, Camera c, int column, int row) {
    long x = 2 * column + 1 - plan->columns, y = 2 * row + 1 - plan->rows;
    return (int2)((int)((c.x + c.zoom * x - c.turn * y + 32768) >> 16),
                  (int)((c.y + c.turn * x + c.zoom * y + 32768) >> 16));
}

INLINE int miss(global const Plan *plan, Camera c, int column, int row, Trace t) {
    int2 v = expected(plan, c, column, row);
    return max(magnitude(t.x - v.x), magnitude(t.y - v.y));
}

INLINE int tolerance(global const Plan *plan) { return 1 + plan->finest; }

// guess fits one of RANSAC's cameras to one or two pseudo-random firm blocks. Guess 0 is a still camera.
KERNEL guess(global const Plan *plan, global const Trace *traces, global Camera *cameras) {
    global const Pair *pair = PAIR(plan, LAYER);
    int width = pair->right - pair->left, count = width * (pair->bottom - pair->top), index = ITEM;
    Moments m = {0};
    uint random = index;
    for (int tries = 0; index > 0 && tries < 64 && m.count < (index % 4 ? 2 : 1); tries++) {
        random = random * 2891336453u + 747796405u * (tries + 1);
        int pick = (random >> 8) % count, column = pair->left + pick % width, row = pair->top + pick / width;
        Trace t = traces[macroblock_at(plan, LAYER, column, row)];
        if (t.firm) add_moments(plan, &m, column, row, t);
    }
    cameras[LAYER * GUESSES + index] = solve(m);
}

// vote lets about a thousand macroblocks vote on each guess. The macroblocks are divided into SHARES, which run in
// parallel. CPUs run vote_in_lanes instead.
#ifdef WORD_ROWS
KERNEL vote(global const Plan *plan, global const Trace *traces, global const Camera *cameras, global Tally *tallies) {
    global const Pair *pair = PAIR(plan, LAYER);
    int width = pair->right - pair->left, count = width * (pair->bottom - pair->top), stride = count / 1024 | 1;
    Camera camera = cameras[LAYER * GUESSES + ITEM % GUESSES];
    int2 low = INT_MAX, high = 0;
    int firm = 0, weak = 0;
    int first = ITEM / GUESSES * stride, column = pair->left + first % width, row = pair->top + first / width;
    int across = SHARES * stride % width, down = SHARES * stride / width;
    while (row < pair->bottom) {
        Trace t = traces[macroblock_at(plan, LAYER, column, row)];
        int vote = clamp(tolerance(plan) + 1 - miss(plan, camera, column, row, t), 0, tolerance(plan));
        int agrees = -(t.firm & (vote > 0));
        low = min(low, (int2)(column, row) | (~agrees & INT_MAX));
        high = max(high, (int2)(column, row) & agrees);
        firm += t.firm ? vote : 0;
        weak += t.firm ? 0 : vote;
        bool wraps = column + across >= pair->right;
        column += across - wraps * width;
        row += down + wraps;
    }
    tallies[LAYER * GUESSES * SHARES + ITEM] = (Tally){low, high, firm, weak};
}
#endif

// score adds up the shares of one guess's votes.
KERNEL score(global const Plan *plan, global const Tally *tallies, global int *scores) {
    global const Pair *pair = PAIR(plan, LAYER);
    Tally all = {(int2)INT_MAX, (int2)0, 0, 0};
    for (int share = 0; share < SHARES; share++) {
        Tally t = tallies[(LAYER * SHARES + share) * GUESSES + ITEM];
        all = (Tally){min(all.low, t.low), max(all.high, t.high), all.firm + t.firm, all.weak + t.weak};
    }
    bool widespread = all.firm > 0 && (2 * (all.high.x - all.low.x) > pair->right - pair->left ||
                                       3 * (all.high.y - all.low.y) > 2 * (pair->bottom - pair->top));
    scores[LAYER * GUESSES + ITEM] = all.firm * (widespread ? 48 : 8) + all.weak;
}

// gather sums the moments of one row's inliers: the firm blocks that follow the guess with the best score.
KERNEL gather(global const Plan *plan, global const Trace *traces, global const Camera *cameras,
              global const int *scores, global Moments *sums) {
    global const Pair *pair = PAIR(plan, LAYER);
    int row = ITEM, best = LAYER * GUESSES;
    if (row >= plan->rows) return;
    int highest = INT_MIN;
    LOADS_AHEAD for (int i = LAYER * GUESSES; i < (LAYER + 1) * GUESSES; i++) {
        int votes = scores[i];
        if (votes > highest) best = i, highest = votes;
    }
    Camera camera = cameras[best];
    Moments m = {0};
    int right = in_region(pair, pair->left, row) ? pair->right : 0;
    for (int column = pair->left; column < right; column += 8) {
        Trace some[8];
        UNROLL for (int i = 0; i < 8; i++)
            some[i] = traces[macroblock_at(plan, LAYER, min(column + i, right - 1), row)];
        UNROLL for (int i = 0; i < 8; i++)
            if (column + i < right && some[i].firm && miss(plan, camera, column + i, row, some[i]) <= tolerance(plan))
                add_moments(plan, &m, column + i, row, some[i]);
    }
    sums[LAYER * plan->rows + row] = m;
}

// fit solves for the camera from the moments of all the rows. The result replaces guess 0 and gets the highest score,
// so that gather can run again for another refit.
KERNEL fit(global const Plan *plan, global const Moments *sums, global Camera *cameras, global int *scores,
           global Camera *fitted) {
    if (ITEM > 0) return;
    long all[8] = {0};
    _Pragma("unroll 4") for (int row = 0; row < plan->rows; row++)
        UNROLL for (int i = 0; i < 8; i++) all[i] += ((global const long *)(sums + LAYER * plan->rows + row))[i];
    Moments m = {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7]};
    fitted[LAYER] = cameras[LAYER * GUESSES] = solve(m);
    scores[LAYER * GUESSES] = INT_MAX;
}

// unlikeness compares a block with one prediction. It returns the inter cost over the intra cost in 256ths, and the
// weight of that ratio as evidence.
APART int2 unlikeness(global const uchar *current, int mean, int contrast, global const uchar *a, global const uchar *b,
                      int pitch) {
    Source reference = {a, b};
    int2 other = level_and_contrast(reference, pitch);
    int evidence = clamp(min(contrast, other.y) - NOISE, 0, 2048);
    if (evidence == 0) return (int2)(256, 0);
    int difference = difference_after_gain(current, mean, reference, other.x, contrast * 256 / other.y, pitch);
    return (int2)(min(difference / contrast, 256), evidence);
}

INLINE int2 cut_evidence(global const Plan *plan, int layer, global const uchar *pictures, int column, int row,
                         int2 own, int2 scene) {
    global const Pair *pair = PAIR(plan, layer);
    Target t = target_at(plan, PICTURE(pictures, plan, pair->current, 2), 2, 4 * column - 6, 4 * row - 6, 16, 16);
    global const uchar *reference = PICTURE(pictures, plan, pair->references[0], 2);
    int top = 0, bottom = 0, left = 0, right = 0;
    ROLLED for (int i = 0; i < 16; i++)
        top += t.current[i], bottom += t.current[15 * t.pitch + i],
        left += t.current[i * t.pitch], right += t.current[i * t.pitch + 15];
    if (min(min(top, bottom), min(left, right)) <= 16 * BLACK) return (int2)0;
    int2 here = level_and_contrast((Source){t.current, t.current}, t.pitch), best = (int2)(257, 0);
    ROLLED for (int i = 0; i < 3 && here.y > NOISE; i++) {
        int2 v = i == 0 ? (int2)0 : i == 1 ? scene : own, low = ((v + 4) >> 4) * 2, high = ((v + 12) >> 4) * 2;
        if (i > 0 && (low.x | low.y | high.x | high.y) == 0) continue;
        int2 found = unlikeness(t.current, here.x, here.y, half_pixel(&t, reference, low.x, low.y),
                                half_pixel(&t, reference, high.x, high.y), t.pitch);
        if (found.x < best.x) best = found;
    }
    return best;
}

// judge decides whether a macroblock moves against the camera, and measures its evidence of a cut.
KERNEL judge(global const Plan *plan, global const uchar *pictures, global const Trace *traces,
             global const Camera *fitted, global Verdict *verdicts) {
    global const Pair *pair = PAIR(plan, LAYER);
    int column = ITEM % plan->columns, row = ITEM / plan->columns;
    if (!in_region(pair, column, row)) return;
    Trace t = traces[macroblock_at(plan, LAYER, column, row)];
    int2 own = (int2)(t.x, t.y), scene = expected(plan, fitted[LAYER], column, row),
         from = 16 * (int2)(column, row) + scene / 4;
    Verdict verdict = {0};
    bool entering = from.x < 0 || from.y < 0 || from.x > 16 * plan->columns - 16 || from.y > 16 * plan->rows - 16;
    if (!entering && t.marked && miss(plan, fitted[LAYER], column, row, t) > tolerance(plan)) {
        int2 source = (int2)(column, row) + ((own - scene + 32) >> 6);
        bool uncovered = false;
        if (miss(plan, fitted[LAYER], column, row, t) >= 64 && in_region(pair, source.x, source.y)) {
            Trace there = traces[macroblock_at(plan, LAYER, source.x, source.y)];
            uncovered = there.residual <= t.residual &&
                        miss(plan, fitted[LAYER], source.x, source.y, there) <= tolerance(plan);
        }
        int unexplained = residual_at(plan, LAYER, pictures, column, row, (scene + plan->finest / 2) & -plan->finest).y;
        int better = clamp(unexplained / (t.residual + 64), 1, 15);
        if (!uncovered && 2 * unexplained > 3 * t.residual + 512)
            verdict = (Verdict){scene.x - own.x, scene.y - own.y, better * better};
    }
    if ((column - pair->left) % 2 == 0 && (row - pair->top) % 2 == 0) {
        int2 cut = cut_evidence(plan, LAYER, pictures, column, row, own, scene);
        verdict.unlike = cut.x * cut.y >> 8;
        verdict.evidence = cut.y;
    }
    verdicts[macroblock_at(plan, LAYER, column, row)] = verdict;
}

// summarize adds up one row of verdicts into a line. The lines are stored after all the pairs' cameras, so that one
// copy brings both to the host.
KERNEL summarize(global const Plan *plan, global const Verdict *verdicts, global Camera *fitted, int pairs) {
    global const Pair *pair = PAIR(plan, LAYER);
    int row = ITEM, unlike = 0, evidence = 0, runs = 0;
    if (row >= plan->rows) return;
    global Line *line = (global Line *)(fitted + pairs) + LAYER * plan->rows + row;
    for (int column = pair->left; column < pair->right && in_region(pair, column, row); column++) {
        Verdict v = verdicts[macroblock_at(plan, LAYER, column, row)];
        unlike += v.unlike;
        evidence += v.evidence;
        if (v.weight == 0) continue;
        if (runs == 0 || (line->run[runs - 1].to != column && runs < MAX_RUNS)) line->run[runs++] = (Run){column};
        Run run = line->run[runs - 1];
        line->run[runs - 1] = (Run){run.from, column + 1, run.weight + v.weight, run.x + v.weight * v.x,
                                    run.y + v.weight * v.y};
    }
    line->unlike = unlike;
    line->evidence = evidence;
    line->runs = runs;
}
