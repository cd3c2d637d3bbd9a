/* Libraries of custom operators that were built for ONNX Runtime. A library registers with session
 * options of that API, which a capsule then holds. */
#include "extension.h"

#include <stdio.h>

#include "../../ort_abi/custom.h"

#define CAPSULE_NAME "ferrule._core.CustomOps"

/* Raises the exception for a failure, and releases it. */
static bool succeeded(const module_state *state, OrtStatus *status) {
    if (!status)
        return true;
    fr_error err = {.status = (fr_status)ort_GetErrorCode(status)};
    snprintf(err.message, sizeof err.message, "%s", ort_GetErrorMessage(status));
    ort_ReleaseStatus(status);
    raise_error(state, &err);
    return false;
}

static void release_capsule(PyObject *capsule) {
    ort_ReleaseSessionOptions(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

/* New options with the (key, value) of the tuple `config`, and a capsule that owns them. */
static PyObject *create_options(const module_state *state, PyObject *config,
                                OrtSessionOptions **options) {
    if (!succeeded(state, ort_CreateSessionOptions(options)))
        return NULL;
    PyObject *capsule = PyCapsule_New(*options, CAPSULE_NAME, release_capsule);
    if (!capsule)
        ort_ReleaseSessionOptions(*options);
    for (Py_ssize_t i = 0; capsule && i < PyTuple_Size(config); i++) {
        const char *key = NULL, *value = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(config, i), "ss", &key, &value) ||
            !succeeded(state, ort_pairs_put(&(*options)->config, key, value)))
            Py_CLEAR(capsule);
    }
    return capsule;
}

PyObject *load_custom_ops(PyObject *module, PyObject *args) {
    const module_state *state = PyModule_GetState(module);
    const char *path = NULL;
    PyObject *config = NULL;
    if (!PyArg_ParseTuple(args, "yO!", &path, &PyTuple_Type, &config))
        return NULL;
    OrtSessionOptions *options = NULL;
    PyObject *capsule = create_options(state, config, &options);
    if (capsule && !succeeded(state, ort_RegisterCustomOpsLibrary_V2(options, path)))
        Py_CLEAR(capsule);
    return capsule;
}

PyObject *add_custom_ops(const module_state *state, PyObject *libraries, PyObject *config,
                         fr_options *target) {
    if (!PyTuple_Size(libraries))
        return Py_NewRef(Py_None);
    OrtSessionOptions *all = NULL;
    PyObject *capsule = create_options(state, config, &all);
    for (Py_ssize_t i = 0; capsule && i < PyTuple_Size(libraries); i++) {
        const OrtSessionOptions *each =
            PyCapsule_GetPointer(PyTuple_GetItem(libraries, i), CAPSULE_NAME);
        if (!each || !succeeded(state, ort_custom_domains_share(all, each)))
            Py_CLEAR(capsule);
    }
    if (capsule && !succeeded(state, ort_custom_ops_apply(all, target)))
        Py_CLEAR(capsule);
    return capsule;
}
