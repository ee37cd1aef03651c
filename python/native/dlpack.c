// DLPack capsules are made and freed in C. A consumer may release a tensor on any thread, while Python shuts down, or
// in a forked child, where Go must not be entered.
#include <stdlib.h>
#include <unistd.h>

#include "_cgo_export.h"

// DLManagedTensor, for consumers of DLPack before 1.0.
typedef struct Legacy {
    DLTensor tensor;
    void *context;
    void (*deleter)(struct Legacy *);
} Legacy;

// DLManagedTensorVersioned.
typedef struct Versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct Versioned *);
    uint64_t flags;
    DLTensor tensor;
} Versioned;

// A Loan is one capsule's reference to a tensor. The capsule points to either the legacy or the versioned struct.
typedef struct {
    Legacy legacy;
    Versioned versioned;
    Layout layout;
    uintptr_t handle;
    pid_t process;
} Loan;

// The Python interpreter provides these functions. They are weak symbols, so that the library links without libpython.
#define PYTHON __attribute__((weak))
PYTHON void *PyCapsule_New(void *pointer, const char *name, void (*destructor)(void *));
PYTHON int PyCapsule_IsValid(void *capsule, const char *name);
PYTHON void *PyCapsule_GetPointer(void *capsule, const char *name);
PYTHON void *PyErr_NoMemory(void);

static const char LEGACY[] = "dltensor", VERSIONED[] = "dltensor_versioned";

static void end_loan(Loan *loan) {
    if (loan->process == getpid()) vidinfer_release(loan->handle);
    free(loan);
}

static void delete_legacy(Legacy *self) { end_loan(self->context); }
static void delete_versioned(Versioned *self) { end_loan(self->context); }

// A consumer renames the capsule that it takes, and later calls the deleter itself.
// Only an unused capsule is freed here.
static void destroy_capsule(void *capsule) {
    if (PyCapsule_IsValid(capsule, LEGACY)) delete_legacy(PyCapsule_GetPointer(capsule, LEGACY));
    if (PyCapsule_IsValid(capsule, VERSIONED)) delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
}

// vidinfer_capsule returns a new capsule for a tensor. copied says that the consumer is the tensor's only user. The
// caller holds the GIL.
void *vidinfer_capsule(uintptr_t handle, int versioned, int user, int copied) {
    Loan *loan = calloc(1, sizeof *loan);
    if (!loan) return PyErr_NoMemory();
    Layout *l = &loan->layout;
    loan->handle = handle;
    loan->process = getpid();
    vidinfer_lend(handle, user, l);
    DLTensor tensor = {
        .data = (void *)l->data,
        .device_type = l->device_type,
        .device_id = l->device_id,
        .axes = l->axes,
        .code = l->code,
        .bits = l->bits,
        .lanes = 1,
        .shape = l->shape,
        .strides = l->strides,
    };
    loan->legacy = (Legacy){.tensor = tensor, .context = loan, .deleter = delete_legacy};
    loan->versioned = (Versioned){.major = 1, .context = loan, .deleter = delete_versioned, .tensor = tensor};
    if (copied) loan->versioned.flags = DL_IS_COPIED;
    void *capsule = versioned ? PyCapsule_New(&loan->versioned, VERSIONED, destroy_capsule)
                              : PyCapsule_New(&loan->legacy, LEGACY, destroy_capsule);
    if (!capsule) end_loan(loan);
    return capsule;
}
