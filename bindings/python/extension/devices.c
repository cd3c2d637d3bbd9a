/* Tensors on devices. _resident.py holds each as a `_core.Value`. Whatever may wait for a device
 * releases the GIL. */
#include "extension.h"

#include <string.h>

bool is_on_host(const fr_value *value) {
    return strcmp(fr_value_device(value), "cpu") == 0;
}

PyObject *make_device_tensor(PyObject *module, PyObject *args) {
    const module_state *state = PyModule_GetState(module);
    const char *device = NULL;
    int dtype = 0;
    PyObject *shape = NULL;
    PyObject *number = NULL;
    int64_t dims[MAX_RANK];
    if (!PyArg_ParseTuple(args, "siO!O", &device, &dtype, &PyTuple_Type, &shape, &number) ||
        !read_shape(shape, dims))
        return NULL;
    const void *address = number == Py_None ? NULL : PyLong_AsVoidPtr(number);
    if (PyErr_Occurred())
        return NULL;

    const size_t rank = (size_t)PyTuple_Size(shape);
    fr_value *tensor = NULL;
    fr_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const fr_status status =
        number == Py_None
            ? fr_tensor_create_on(device, (fr_dtype)dtype, dims, rank, &tensor, &err)
            : fr_tensor_wrap_on(device, (fr_dtype)dtype, dims, rank, address, &tensor, &err);
    PyEval_RestoreThread(thread);
    return status == FR_OK ? value_adopt(state, tensor, NULL) : raise_error(state, &err);
}

PyObject *describe_tensor(PyObject *module, PyObject *object) {
    const fr_value *tensor = value_unwrap(PyModule_GetState(module), object);
    if (!tensor)
        return NULL;
    return Py_BuildValue("siNN", fr_value_device(tensor), (int)fr_value_dtype(tensor),
                         shape_of(tensor), PyLong_FromVoidPtr(fr_value_data(tensor)));
}

PyObject *copy_tensor(PyObject *module, PyObject *args) {
    const module_state *state = PyModule_GetState(module);
    value_object *target = NULL;
    value_object *source = NULL;
    if (!PyArg_ParseTuple(args, "O!O!", state->value_type, &target, state->value_type, &source))
        return NULL;
    fr_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const fr_status status = fr_tensor_copy(target->value, source->value, &err);
    PyEval_RestoreThread(thread);
    return status == FR_OK ? Py_NewRef(Py_None) : raise_error(state, &err);
}

PyObject *synchronize_device(PyObject *module, PyObject *name) {
    const char *device = borrow_name(name, "a device's name");
    if (!device)
        return NULL;
    fr_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const fr_status status = fr_device_synchronize(device, &err);
    PyEval_RestoreThread(thread);
    return status == FR_OK ? Py_NewRef(Py_None) : raise_error(PyModule_GetState(module), &err);
}
