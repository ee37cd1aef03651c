// What the host tells the kernels. plan.go describes the fields, and matches this byte for byte.
//
// Every kernel is a plain function of one item, with no barriers, so the same code suits GPUs and CPUs and its Go
// twin reads the same. All arithmetic is in integers, so results are the same everywhere.

#define INLINE static inline __attribute__((always_inline))
#define APART static __attribute__((noinline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")
#define THREADS 64
#define KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) VECTORS void
#define ITEM ((int)(get_group_id(0) * THREADS + get_local_id(0)))
#define LAYER ((int)get_group_id(2))

#define PAD 48
#define LEVELS 4
#define VECTOR_COSTS 320
#define MAX_REFERENCES 16
enum { EXHAUSTIVE, DIAMOND, PYRAMID };

typedef struct {
    int x, y, width, height, shape;
} Block;

typedef struct {
    int current, references[MAX_REFERENCES];
    int left, top, right, bottom;
} Pair;

typedef struct {
    int width, height, columns, rows;
    int pitch[LEVELS], origin[LEVELS], plane_bytes, chroma[2], picture_bytes;
    int search, radius_x, radius_y, finest, haar, precision, weight, backward_penalty, reference_penalty;
    int forward, references, predictors, given, grid, shapes, shape_penalty[7], blocks;
    Block block[41];
    int vector_cost[VECTOR_COSTS];
} Plan;

// Pairs follow the plan, and the caller's vectors follow them.
#define PAIR(plan, i) ((global const Pair *)((plan) + 1) + (i))
#define GIVEN(plan) ((global const short *)((global const uchar *)(plan) + (plan)->given))
#define PICTURE(pictures, plan, index, level) ((pictures) + (long)(index) * (plan)->picture_bytes + (plan)->origin[level])

INLINE int magnitude(int v) { return (int)abs(v); }

INLINE bool in_region(global const Pair *pair, int column, int row) {
    return column >= pair->left && column < pair->right && row >= pair->top && row < pair->bottom;
}
