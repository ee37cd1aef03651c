// The parts of DLPack 1.0's ABI that a producer needs.
#include <stdint.h>

enum { DL_CPU = 1, DL_CUDA = 2 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4 };
enum { DL_IS_COPIED = 1 << 1 };
// Who a capsule is for: Python's own Tensor, or a consumer on the default CUDA stream or on another stream.
// _tensors.py has the same numbers.
enum { HOLDER, DEFAULT_STREAM, OTHER_STREAM };
enum { MAX_AXES = 8 };

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t axes;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} DLTensor;

// Layout is the description of a tensor that Go gives to C.
typedef struct {
    uintptr_t data;
    int32_t device_type, device_id, axes;
    uint8_t code, bits;
    int64_t shape[MAX_AXES], strides[MAX_AXES];
} Layout;
