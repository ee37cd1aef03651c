// Picks out a detector's anchors that score enough, and then the key points or masks of the anchors that are kept, so
// that nothing else goes to the host. scan.go and gather.go describe the structs, and hold the reference
// implementations.

#define THREADS 64
#define GROUPS 16
#define MAX_EXTRAS 10

enum { PLAIN, SIGMOID, SOFTMAX, LABELLED };

typedef struct {
    int output, is_half, offset, row_stride, anchor_stride, column_stride;
} View;

typedef struct {
    View box, objectness, scores, extra;
    int has_objectness, anchors, classes, extras, activation, every_class;
} Layer;

typedef struct {
    int row, layer, anchor, class;
    float score, box[4], extra[MAX_EXTRAS];
} Candidate;

typedef struct {
    View values, prototypes;
    int coefficients, width;
} Source;

typedef struct {
    int row, anchor, left, top, width, height, offset;
} Window;

static inline float fetch(global const float *data, global const View *view, int row, int anchor, int column)
{
    size_t at = (size_t)row * view->row_stride +
                (view->offset + anchor * view->anchor_stride + column * view->column_stride);
    return view->is_half ? vload_half(at, (global const half *)data) : data[at];
}

// Only the CUDA build uses a native function. OpenCL promises nothing of a native function's precision, which is only
// 12 bits on some processors.
#ifdef PTX
static inline float power_of_e(float x) { return native_exp2(x * M_LOG2E_F); }
#else
#define power_of_e exp
#endif

// is_nan tests the bits, since a compiler may assume that no float is NaN.
static inline bool is_nan(float x) { return (as_uint(x) & 0x7FFFFFFFu) > 0x7F800000u; }

static inline float sigmoid(float x) { return 1.0f / (1.0f + power_of_e(-x)); }

// Each work item scores one anchor of one picture. Candidates are appended to found in any order, and include the
// anchors whose score is NaN. Candidates beyond the capacity are only counted.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void scan(
    global const Layer *layers, int layer, int min_score_bits, int capacity, global const float *boxes,
    global const float *objectness, global const float *scores, global const float *extras, global int *count,
    global Candidate *found)
{
    global const Layer *l = layers + layer;
    int anchor = get_group_id(0) * THREADS + get_local_id(0);
    int row = get_group_id(1);
    float min_score = as_float(min_score_bits);
    if (anchor >= l->anchors) return;
    float object = l->has_objectness ? fetch(objectness, &l->objectness, row, anchor, 0) : 1.0f;
    if (l->has_objectness && object < min_score && !is_nan(object)) return;

    int class = 0;
    float score = fetch(scores, &l->scores, row, anchor, 0);
    if (l->activation == LABELLED) class = (int)fetch(scores, &l->scores, row, anchor, 1);
    bool saw_nan = is_nan(object) || is_nan(score);
    for (int c = 1; c < l->classes; c++) {
        float value = fetch(scores, &l->scores, row, anchor, c);
        if (value > score) {
            class = c;
            score = value;
        }
        saw_nan |= is_nan(value);
    }
    if (l->activation == SIGMOID) score = sigmoid(score);
    if (l->activation == SOFTMAX) {
        float sum = 0.0f;
        for (int c = 0; c <= l->classes; c++) sum += power_of_e(fetch(scores, &l->scores, row, anchor, c) - score);
        score = 1.0f / sum;
    }
    score *= object;
    saw_nan |= is_nan(score);
    if (saw_nan)
        score = as_float(0x7FC00000); // a quiet NaN
    else if (score < min_score)
        return;

    bool every_class = l->every_class && !saw_nan;
    for (int pair = 0; pair < (every_class ? l->classes : 1); pair++) {
        if (every_class) {
            class = pair;
            score = fetch(scores, &l->scores, row, anchor, class);
            if (l->activation == SIGMOID) score = sigmoid(score);
            score *= object;
            if (score < min_score) continue;
        }
        int place = atomic_inc(count);
        if (place >= capacity) continue;
        global Candidate *c = found + place;
        c->row = row;
        c->layer = layer;
        c->anchor = anchor;
        c->class = class;
        c->score = score;
        for (int i = 0; i < 4; i++) c->box[i] = fetch(boxes, &l->box, row, anchor, i);
        for (int i = 0; i < MAX_EXTRAS; i++)
            c->extra[i] = i < l->extras ? fetch(extras, &l->extra, row, anchor, i) : 0.0f;
    }
}

// Up to GROUPS work-groups share each window, and there are fewer only if they cover the largest window in one step.
// The windows follow the source in its buffer.
kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void gather(
    global const Source *source, global const float *values, global const float *prototypes, global float *gathered)
{
    global const Window *w = (global const Window *)(source + 1) + get_group_id(0);
    int count = w->width * w->height;
    for (int i = get_group_id(1) * THREADS + get_local_id(0); i < count; i += GROUPS * THREADS) {
        int cell = (w->top + i / w->width) * source->width + w->left + i % w->width;
        float value = source->coefficients ? 0.0f : fetch(values, &source->values, w->row, w->anchor, cell);
        for (int k = 0; k < source->coefficients; k++)
            value += fetch(values, &source->values, w->row, w->anchor, k) *
                     fetch(prototypes, &source->prototypes, w->row, k, cell);
        gathered[w->offset + i] = value;
    }
}
