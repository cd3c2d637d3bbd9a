/* NumPy speaks DLPack for the package, but has no bfloat16. Such a tensor passes through NumPy as
 * one of uint16, and its capsule is relabelled here. */
#include "extension.h"

/* The first fields of DLTensor, with which DLManagedTensor begins. */
typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code;
} dl_tensor;

/* The first fields of DLManagedTensorVersioned. */
typedef struct dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* NULL for a capsule that is used up or of an unknown version, which NumPy goes on to refuse. */
static dl_tensor *tensor_in(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return PyCapsule_GetPointer(capsule, "dltensor");
    if (!PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return NULL;
    dl_versioned *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    return versioned->major == 1 ? &versioned->tensor : NULL;
}

PyObject *relabel_dlpack(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule = NULL;
    uint8_t old_code = 0, new_code = 0;
    if (!PyArg_ParseTuple(args, "Obb", &capsule, &old_code, &new_code))
        return NULL;
    dl_tensor *tensor = tensor_in(capsule);
    if (!tensor || tensor->type_code != old_code)
        Py_RETURN_FALSE;
    tensor->type_code = new_code;
    Py_RETURN_TRUE;
}
