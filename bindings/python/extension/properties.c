/* The metadata of a model file, read and changed without a session. */
#include "extension.h"

PyObject *describe_file(PyObject *module, PyObject *args) {
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    fr_model_info *info = NULL;
    fr_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const fr_status status = fr_model_info_load(path, &info, &err);
    PyEval_RestoreThread(thread);
    if (status != FR_OK)
        return raise_error(PyModule_GetState(module), &err);
    PyObject *description = describe_model(info);
    fr_model_info_destroy(info);
    return description;
}

PyObject *copy_with_property(PyObject *module, PyObject *args) {
    const char *path = NULL;
    const char *out_path = NULL;
    fr_property property = {0};
    int keep_others = 0;
    if (!PyArg_ParseTuple(args, "yyssp", &path, &out_path, &property.key, &property.value,
                          &keep_others))
        return NULL;
    fr_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const fr_status status =
        fr_model_copy_with_properties(path, out_path, &property, 1, keep_others, &err);
    PyEval_RestoreThread(thread);
    if (status != FR_OK)
        return raise_error(PyModule_GetState(module), &err);
    Py_RETURN_NONE;
}
