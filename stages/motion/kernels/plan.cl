// The parameters that the host gives every kernel. The structs match plan.go byte for byte, and plan.go describes their
// fields.
//
// Every kernel is a plain function of one work-item, with no barriers. The same code therefore suits GPUs and CPUs, and
// follows the Go reference implementation closely. All arithmetic is in integers, so every device gives the same
// results.

// An INLINE function is always inlined, and an APART function never is. UNROLL and ROLLED decide the same for a loop.
#define INLINE static inline __attribute__((always_inline))
#define APART static __attribute__((noinline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")
#define THREADS 64
#define KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) VECTORS void
// ITEM is the work-item's index along the grid's first axis. LAYER is its index along the third axis, which numbers
// pictures, pairs, or each reference of each pair.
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

// The parameter buffer holds the plan, then the pairs, and then the caller's vectors.
#define PAIR(plan, i) ((global const Pair *)((plan) + 1) + (i))
#define GIVEN(plan) ((global const short *)((global const uchar *)(plan) + (plan)->given))
// PICTURE is the address of pixel (0, 0) in a level of a prepared picture.
#define PICTURE(pictures, plan, index, level) \
    ((pictures) + (long)(index) * (plan)->picture_bytes + (plan)->origin[level])

INLINE int magnitude(int v) { return (int)abs(v); }

INLINE bool in_region(global const Pair *pair, int column, int row) {
    return column >= pair->left && column < pair->right && row >= pair->top && row < pair->bottom;
}
