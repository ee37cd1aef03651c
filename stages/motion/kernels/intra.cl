// H.264's intra prediction, from the neighbouring pixels of the same picture. reference_intra.go explains the steps.

#define INTRA_BLOCKS 22

typedef struct {
    // line holds the samples around the block. It runs up the left column to the corner, and then along the row above
    // the block and the row above its right neighbour.
    int line[16 + 1 + 32];
    int size;
    bool left, top;
} Edge;

// E indexes the line from the corner, T the top row, and L the left column. A is the mean of a sample and the next, and
// B smooths a sample with its two neighbours.
#define E(i) (e->line[16 + (i)])
#define T(i) E((i) + 1)
#define L(i) E(-(i)-1)
#define SMOOTH(a, b, c) (((a) + 2 * (b) + (c) + 2) >> 2)
#define A(i) ((E(i) + E((i) + 1) + 1) >> 1)
#define B(i) SMOOTH(E((i)-1), E(i), E((i) + 1))

APART void read_edge(Edge *e, global const uchar *at, int pitch, int size, bool left, bool top, bool top_right,
                     bool smooth) {
    e->size = size;
    e->left = left;
    e->top = top;
    E(0) = at[-pitch - 1];
    for (int i = 0; i < size; i++) {
        L(i) = at[i * pitch - 1];
        T(i) = at[i - pitch];
        T(size + i) = at[(top_right ? size + i : size - 1) - pitch];
    }
    if (!smooth) return;
    // H.264 has special cases for a missing side. They need no code, because the padding already makes the corner
    // repeat the first sample of the other side.
    int before = E(-size);
    for (int i = -size; i <= 2 * size; i++) {
        int here = E(i);
        E(i) = SMOOTH(before, here, E(min(i + 1, 2 * size)));
        before = here;
    }
}

INLINE int mean_of_edges(const Edge *e, int x, int y, int count, bool top, bool left) {
    int sum = 0, samples = count * (top + left);
    for (int i = 0; i < count; i++) sum += top * T(x + i) + left * L(y + i);
    return samples ? (sum + samples / 2) / samples : 128;
}

APART int plane_at(const Edge *e, int x, int y) {
    int n = e->size, g = n / 2, h = 0, v = 0, factor = n == 16 ? 5 : 34;
    for (int i = 1; i <= g; i++) {
        h += i * (T(g - 1 + i) - T(g - 1 - i));
        v += i * (L(g - 1 + i) - L(g - 1 - i));
    }
    int b = (factor * h + 32) >> 6, c = (factor * v + 32) >> 6;
    return clamp((16 * (T(n - 1) + L(n - 1)) + b * (x - g + 1) + c * (y - g + 1) + 16) >> 5, 0, 255);
}

enum {
    VERTICAL,
    HORIZONTAL,
    DC,
    DOWN_LEFT,
    DOWN_RIGHT,
    VERTICAL_RIGHT,
    HORIZONTAL_DOWN,
    VERTICAL_LEFT,
    HORIZONTAL_UP,
    PLANE,
    CHROMA_DC
};

APART int predict(const Edge *e, int predictor, int x, int y) {
    int n = e->size, z, k;
    switch (predictor) {
    case VERTICAL: return T(x);
    case HORIZONTAL: return L(y);
    case DC: return mean_of_edges(e, 0, 0, n, e->top, e->left);
    case DOWN_LEFT: return SMOOTH(T(x + y), T(x + y + 1), T(min(x + y + 2, 2 * n - 1)));
    case DOWN_RIGHT: return B(x - y);
    case VERTICAL_RIGHT: z = 2 * x - y, k = x - (y >> 1); return z < 0 ? B(z + 1) : z % 2 ? B(k) : A(k);
    case HORIZONTAL_DOWN: z = 2 * y - x, k = y - (x >> 1); return z < 0 ? B(-z - 1) : z % 2 ? B(-k) : A(-k - 1);
    case VERTICAL_LEFT: k = x + (y >> 1); return y % 2 ? B(k + 2) : A(k + 1);
    case HORIZONTAL_UP:
        k = min(y + (x >> 1), n - 1);
        return x % 2 ? SMOOTH(L(k), L(min(k + 1, n - 1)), L(min(k + 2, n - 1)))
                     : (L(k) + L(min(k + 1, n - 1)) + 1) >> 1;
    case PLANE: return plane_at(e, x, y);
    default:
        x &= 4, y &= 4;
        return mean_of_edges(e, x, y, 4, e->top && !(e->left && y > x), e->left && !(e->top && x > y));
    }
}

INLINE bool available(const Edge *e, int predictor) {
    const int need_top = 1 << VERTICAL | 1 << DOWN_LEFT | 1 << VERTICAL_LEFT,
              need_left = 1 << HORIZONTAL | 1 << HORIZONTAL_UP;
    const int need_both = 1 << DOWN_RIGHT | 1 << VERTICAL_RIGHT | 1 << HORIZONTAL_DOWN | 1 << PLANE;
    return (e->top || !((need_top | need_both) >> predictor & 1)) &&
           (e->left || !((need_left | need_both) >> predictor & 1));
}

APART int intra_distortion(const Edge *e, int predictor, global const uchar *at, int pitch, bool haar) {
    int sum = 0;
    ROLLED for (int y = 0; y < e->size; y += 4) {
        ROLLED for (int x = 0; x < e->size; x += 4) {
            int4 rows[4];
            ROLLED for (int i = 0; i < 16; i++)
                ((int *)rows)[i] = at[(y + i / 4) * pitch + x + i % 4] - predict(e, predictor, x + i % 4, y + i / 4);
            sum += distortion_4x4(rows, haar);
        }
    }
    return sum;
}

// intra finds the best mode of one block. A macroblock has one 16×16 block, four 8×8 blocks in Z order, sixteen 4×4
// blocks in Z order, and then the chroma.
KERNEL intra(global const Plan *plan, global const uchar *pictures, global uchar *modes, global ushort *costs) {
    int column = ITEM % plan->columns, row = ITEM / plan->columns, block = get_group_id(1);
    if (row >= plan->rows) return;
    bool chroma = block == INTRA_BLOCKS - 1;
    int size = block == 0 ? 16 : block < 5 || chroma ? 8 : 4,
        z = block == 0 || chroma ? 0 : block < 5 ? 4 * (block - 1) : block - 5;
    int x = 4 * (z & 1) + 2 * (z & 4), y = 2 * (z & 2) + (z & 8), pitch = plan->pitch[chroma];
    bool left = column > 0 || x > 0, top = row > 0 || y > 0;
    bool top_right = y == 0 ? x + size < 16 || column + 1 < plan->columns : x + size < 16 && z != 3 && z != 11;
    global const uchar *picture = pictures + (long)PAIR(plan, LAYER)->current * plan->picture_bytes;

    int sums[9] = {0}, count = size == 16 || chroma ? 4 : 9;
    ROLLED for (int c = 0; c <= chroma; c++) {
        global const uchar *at = chroma ? picture + plan->chroma[c] + 8 * (row * pitch + column)
                                        : picture + plan->origin[0] + (16 * row + y) * pitch + 16 * column + x;
        Edge edge;
        read_edge(&edge, at, pitch, size, left, top, top_right, size == 8 && !chroma);
        ROLLED for (int mode = 0; mode < count; mode++) {
            int predictor = count == 4 && mode == 3 ? PLANE : !chroma ? mode : mode == 0 ? CHROMA_DC : 2 - mode;
            sums[mode] += available(&edge, predictor) ? intra_distortion(&edge, predictor, at, pitch, plan->haar)
                                                      : FORBIDDEN;
        }
    }
    int best = 0;
    for (int mode = 1; mode < count; mode++)
        if (sums[mode] < sums[best]) best = mode;
    long at = ((long)LAYER * plan->columns * plan->rows + ITEM) * INTRA_BLOCKS + block;
    modes[at] = best;
    costs[at] = min(sums[best], 65535);
}
