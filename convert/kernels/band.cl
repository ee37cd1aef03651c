// What the CPU variant's parts share. One work-item makes a band of WIDTH rows of the tensor.

// The cells across that are made at a time, and the samples staged for them. Long rows suit the prefetcher.
#define TILE 640
#define STAGED 2048
// The cells whose columns are blended at once, which hides the wait for each sum.
#ifdef NARROW_REGISTERS
#define CELLS 4
#else
#define CELLS 8
#endif

typedef struct {
    global const int *tables;
    // The picture's size in cells, and the band's first row within it.
    int count_u, count_v, v;
} Band;
