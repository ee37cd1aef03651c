// Picks out a detector's anchors that score enough, so that only they go to the host. scan.go describes the structs.

#define THREADS 64
#define MAX_EXTRAS 10

enum { PLAIN, SIGMOID, SOFTMAX, LABELLED };

typedef struct {
    int output, is_half, offset, row, anchor, column;
} View;

typedef struct {
    View box, object, scores, extra;
    int has_object, anchors, classes, extras, activation;
} Scan;

typedef struct {
    int row, layer, anchor, class;
    float score, box[4], extra[MAX_EXTRAS];
} Candidate;

static inline float fetch(global const float *data, global const View *view, int row, int anchor, int column)
{
    size_t at = (size_t)row * view->row + (view->offset + anchor * view->anchor + column * view->column);
    return view->is_half ? vload_half(at, (global const half *)data) : data[at];
}

// OpenCL promises nothing of a native function's precision, and on some processors it has only 12 bits.
#ifdef PTX
static inline float power_of_e(float x) { return native_exp2(x * M_LOG2E_F); }
#else
#define power_of_e exp
#endif

// It tests the bits, since a compiler may assume that no float is NaN.
static inline bool is_nan(float x) { return (as_uint(x) & 0x7FFFFFFFu) > 0x7F800000u; }

// Candidates come in any order, and include the anchors whose score is NaN. There is room for every anchor.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void scan(
    global const Scan *scans, int layer, int least_bits, global const float *boxes, global const float *objects,
    global const float *scores, global const float *extras, global int *count, global Candidate *found)
{
    global const Scan *s = scans + layer;
    int anchor = get_group_id(0) * THREADS + get_local_id(0), row = get_group_id(1), class = 0;
    float least = as_float(least_bits);
    if (anchor >= s->anchors) return;
    float object = s->has_object ? fetch(objects, &s->object, row, anchor, 0) : 1.0f;
    if (s->has_object && object < least && !is_nan(object)) return;

    float score = fetch(scores, &s->scores, row, anchor, 0);
    if (s->activation == LABELLED) class = (int)fetch(scores, &s->scores, row, anchor, 1);
    bool broken = is_nan(object) || is_nan(score);
    for (int c = 1; c < s->classes; c++) {
        float value = fetch(scores, &s->scores, row, anchor, c);
        if (value > score) class = c, score = value;
        broken |= is_nan(value);
    }
    if (s->activation == SIGMOID) score = 1.0f / (1.0f + power_of_e(-score));
    if (s->activation == SOFTMAX) {
        float sum = 0.0f;
        for (int c = 0; c <= s->classes; c++) sum += power_of_e(fetch(scores, &s->scores, row, anchor, c) - score);
        score = 1.0f / sum;
    }
    score *= object;
    if (broken || is_nan(score))
        score = as_float(0x7FC00000);
    else if (score < least)
        return;

    global Candidate *c = found + atomic_inc(count);
    c->row = row, c->layer = layer, c->anchor = anchor, c->class = class, c->score = score;
    for (int i = 0; i < 4; i++) c->box[i] = fetch(boxes, &s->box, row, anchor, i);
    for (int i = 0; i < MAX_EXTRAS; i++) c->extra[i] = i < s->extras ? fetch(extras, &s->extra, row, anchor, i) : 0.0f;
}
