// Definitions that the parts of the CPU variant share. One work-item makes a band, which is WIDTH rows of cells.

// A band is made TILE columns at a time, for which up to STAGED samples of a row are staged. Long runs suit the
// hardware prefetcher.
#define TILE 640
#define STAGED 2048
// CELLS columns are filtered horizontally at once. Their independent sums hide the latency of each multiply-add.
#ifdef NARROW_REGISTERS
#define CELLS 4
#else
#define CELLS 8
#endif

typedef struct {
    global const int *tables;
    // count_u and count_v are the picture's size in cells, and v is the band's first row within the picture.
    int count_u, count_v, v;
} Band;
