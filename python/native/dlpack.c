// Capsules are made and freed in C, since a consumer may let go of one on any thread, while Python shuts down, or in a
// forked child where Go must not be entered.
#include <stdlib.h>
#include <unistd.h>

#include "_cgo_export.h"

typedef struct Legacy {
    DLTensor tensor;
    void *context;
    void (*deleter)(struct Legacy *);
} Legacy;

typedef struct Versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct Versioned *);
    uint64_t flags;
    DLTensor tensor;
} Versioned;

typedef struct {
    Legacy legacy;
    Versioned versioned;
    Layout layout;
    uintptr_t handle;
    pid_t process;
} Loan;

// These are the interpreter's. Being weak, they let the package link without it.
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

// A consumer renames the capsule that it takes, and then calls the deleter itself.
static void destroy_capsule(void *capsule) {
    if (PyCapsule_IsValid(capsule, LEGACY)) delete_legacy(PyCapsule_GetPointer(capsule, LEGACY));
    if (PyCapsule_IsValid(capsule, VERSIONED)) delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
}

// The caller holds the interpreter's lock.
void *vidinfer_capsule(uintptr_t handle, int versioned, int user) {
    Loan *loan = calloc(1, sizeof *loan);
    if (!loan) return PyErr_NoMemory();
    Layout *l = &loan->layout;
    loan->handle = handle;
    loan->process = getpid();
    vidinfer_lend(handle, user, l);
    DLTensor tensor = {(void *)l->data, l->device_type, l->device_id, l->axes, l->code, l->bits, 1, l->shape, l->strides, 0};
    loan->legacy = (Legacy){tensor, loan, delete_legacy};
    loan->versioned = (Versioned){1, 0, loan, delete_versioned, 0, tensor};
    void *capsule = PyCapsule_New(versioned ? (void *)&loan->versioned : (void *)&loan->legacy, versioned ? VERSIONED : LEGACY, destroy_capsule);
    if (!capsule) end_loan(loan);
    return capsule;
}
