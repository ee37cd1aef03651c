// What the host tells a kernel about one frame. These structs match those in job.go byte for byte, and their fields are
// described there.

enum { TRANSFER_NONE, TRANSFER_PQ, TRANSFER_HLG, TRANSFER_BT1886, TRANSFER_SRGB };
enum { U8, F16, BF16, F32 };
#define CHANNELS_BGR (-3)
#define STAGED_SAMPLES 512

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("nounroll")

typedef struct __attribute__((aligned(16))) {
    Plane from;
    int step, span, lead, second;
    int x_table, x_taps, y_table, y_taps;
    int pair_table, pairs, copies_columns, unused;
} Pass;

typedef struct {
    int cell, patch, block;
} Strides;

typedef struct __attribute__((aligned(16))) {
    int first_u, first_v, count_u, count_v;
    int grid_u, grid_v, patch_side, block_side;
    Strides along_u, along_v;
    int unused[2];
    long origin;
    int channel_stride, channels;
    int dtype, transfer, passes, sample_bytes;
    float4 decode[3], gamut[3];
    float4 gain, bias, pad;
    Pass pass[3];
} Job;

// Returns the distance in a tensor of patches from an axis's first cell to another.
INLINE int offset_along(global const Job *job, global const Strides *along, uint cell) {
    return cell * along->cell + cell / job->patch_side * along->patch + cell / job->block_side * along->block;
}

// Rounds a float's bits to the nearest bfloat16, ties to even.
#define BF16_BITS(bits) (((bits) + 0x7FFFu + ((bits) >> 16 & 1u)) >> 16)
