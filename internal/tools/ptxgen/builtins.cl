// The OpenCL built-ins that the kernels use, defined through clang's NVPTX built-ins. If a kernel uses any other
// built-in, ptxgen reports it as undefined.

#define PTX 1

#define get_local_id(axis) ((uint)__nvvm_read_ptx_sreg_tid_x())
#define get_group_id(axis) \
    ((uint)((axis) == 0 ? __nvvm_read_ptx_sreg_ctaid_x() \
            : (axis) == 1 ? __nvvm_read_ptx_sreg_ctaid_y() \
                          : __nvvm_read_ptx_sreg_ctaid_z()))
#define barrier(fence) __syncthreads()

#define min(a, b) __builtin_elementwise_min(a, b)
#define max(a, b) __builtin_elementwise_max(a, b)
#define abs(x) __builtin_elementwise_abs(x)
#define clamp(x, low, high) min(max(x, low), high)
#define fmin(a, b) __builtin_fminf(a, b)
#define fmax(a, b) __builtin_fmaxf(a, b)

#define native_exp2(x) __nvvm_ex2_approx_ftz_f(x)
#define native_log2(x) __nvvm_lg2_approx_ftz_f(x)
#define native_divide(a, b) __nvvm_div_approx_ftz_f(a, b)

#define atomic_inc(pointer) __atomic_fetch_add(pointer, 1, __ATOMIC_RELAXED)

#define vload_half(offset, pointer) __builtin_load_halff((pointer) + (offset))
#define vstore_half(value, offset, pointer) __builtin_store_halff(value, (pointer) + (offset))
