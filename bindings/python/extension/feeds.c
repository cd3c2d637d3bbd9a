/* From Python objects to library values. A dense, aligned array of a native type is wrapped here.
 * All else goes to _feeds.py, which builds a `_core.Value` with the `make_` functions below. */
#include "extension.h"

#include <string.h>

/* The type that a `struct` format stands for. NumPy prefixes the format of a byte-swapped or
 * unaligned array, so those are FR_UNDEFINED too. */
static fr_dtype dtype_of_format(const char *format, Py_ssize_t item_size) {
    if (strcmp(format, "Zf") == 0)
        return FR_COMPLEX64;
    if (strcmp(format, "Zd") == 0)
        return FR_COMPLEX128;
    if (format[0] == '\0' || format[1] != '\0')
        return FR_UNDEFINED;
    switch (format[0]) {
    case '?': return FR_BOOL;
    case 'b': return FR_INT8;
    case 'B': return FR_UINT8;
    case 'h': return FR_INT16;
    case 'H': return FR_UINT16;
    case 'i':
    case 'l':
    case 'q': return item_size == 8 ? FR_INT64 : FR_INT32;
    case 'I':
    case 'L':
    case 'Q': return item_size == 8 ? FR_UINT64 : FR_UINT32;
    case 'e': return FR_FLOAT16;
    case 'f': return FR_FLOAT32;
    case 'd': return FR_FLOAT64;
    default: return FR_UNDEFINED;
    }
}

static bool wrap_view(const module_state *state, fr_dtype dtype, const Py_buffer *view,
                      fr_value **tensor) {
    if (view->ndim > MAX_RANK || (size_t)view->itemsize != fr_dtype_size(dtype)) {
        PyErr_Format(PyExc_ValueError, "%d axes of %zd-byte items do not make a tensor of %s",
                     view->ndim, view->itemsize, fr_dtype_name(dtype));
        return false;
    }
    int64_t dims[MAX_RANK];
    for (int axis = 0; axis < view->ndim; axis++)
        dims[axis] = view->shape[axis];
    fr_error err;
    if (fr_tensor_wrap(dtype, dims, (size_t)view->ndim, view->buf, tensor, &err) == FR_OK)
        return true;
    raise_error(state, &err);
    return false;
}

/* The element type if the library can read `object` where it lies, and then `view` is held. */
static fr_dtype view_in_place(const module_state *state, PyObject *object, Py_buffer *view) {
    if (!PyObject_TypeCheck(object, (PyTypeObject *)state->ndarray))
        return FR_UNDEFINED;
    if (PyObject_GetBuffer(object, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) {
        PyErr_Clear();
        return FR_UNDEFINED;
    }
    const fr_dtype dtype = dtype_of_format(view->format, view->itemsize);
    if (dtype == FR_UNDEFINED)
        PyBuffer_Release(view);
    return dtype;
}

bool feed_acquire(const module_state *state, PyObject *name, PyObject *object, PyObject *convert,
                  feed_hold *hold, fr_feed *feed) {
    feed->name = borrow_name(name, "an input name");
    feed->value = NULL;
    if (!feed->name)
        return false;
    if (object == Py_None)
        return true;

    const fr_dtype dtype = view_in_place(state, object, &hold->view);
    if (dtype == FR_UNDEFINED) {
        hold->converted = PyObject_CallFunctionObjArgs(convert, name, object, NULL);
        if (hold->converted == Py_None)
            return true;
        if (hold->converted)
            feed->value = value_unwrap(state, hold->converted);
    } else if (wrap_view(state, dtype, &hold->view, &hold->wrapped)) {
        feed->value = hold->wrapped;
    }
    return feed->value != NULL;
}

void feed_release(feed_hold *hold) {
    fr_value_destroy(hold->wrapped);
    if (hold->view.obj)
        PyBuffer_Release(&hold->view);
    Py_XDECREF(hold->converted);
}

PyObject *make_tensor(PyObject *module, PyObject *args) {
    const module_state *state = PyModule_GetState(module);
    int dtype = 0;
    PyObject *array = NULL;
    if (!PyArg_ParseTuple(args, "iO!", &dtype, state->ndarray, &array))
        return NULL;
    if (dtype == FR_STRING)
        return PyErr_Format(PyExc_ValueError, "strings have no buffer");
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS) < 0)
        return NULL;
    fr_value *tensor = NULL;
    const bool wrapped = wrap_view(state, (fr_dtype)dtype, &view, &tensor);
    PyBuffer_Release(&view);
    return wrapped ? value_adopt(state, tensor, array) : NULL;
}

bool read_shape(PyObject *shape, int64_t dims[MAX_RANK]) {
    if (PyTuple_Size(shape) > MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "a shape has at most %d axes", MAX_RANK);
        return false;
    }
    for (Py_ssize_t axis = 0; axis < PyTuple_Size(shape); axis++) {
        dims[axis] = PyLong_AsLongLong(PyTuple_GetItem(shape, axis));
        if (PyErr_Occurred())
            return false;
    }
    return true;
}

static bool borrow_strings(PyObject *items, fr_value *tensor) {
    if ((size_t)PyTuple_Size(items) != fr_value_count(tensor)) {
        PyErr_SetString(PyExc_ValueError, "the strings do not fill the shape");
        return false;
    }
    fr_string *strings = fr_value_data(tensor);
    for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++) {
        PyObject *item = PyTuple_GetItem(items, i);
        const bool is_text = PyUnicode_CheckExact(item);
        Py_ssize_t size = is_text ? 0 : PyBytes_Size(item);
        const char *data = is_text ? PyUnicode_AsUTF8AndSize(item, &size) : PyBytes_AsString(item);
        if (!data)
            return false;
        strings[i] = (fr_string){data, (size_t)size};
    }
    return true;
}

PyObject *make_string_tensor(PyObject *module, PyObject *args) {
    const module_state *state = PyModule_GetState(module);
    PyObject *shape = NULL;
    PyObject *items = NULL;
    int64_t dims[MAX_RANK];
    if (!PyArg_ParseTuple(args, "O!O!", &PyTuple_Type, &shape, &PyTuple_Type, &items))
        return NULL;
    if (!read_shape(shape, dims))
        return NULL;
    fr_value *tensor = NULL;
    fr_error err;
    if (fr_tensor_create(FR_STRING, dims, (size_t)PyTuple_Size(shape), &tensor, &err) != FR_OK)
        return raise_error(state, &err);
    PyObject *result = value_adopt(state, tensor, items);
    if (result && !borrow_strings(items, tensor))
        Py_CLEAR(result);
    return result;
}

static PyObject *sequence_of(const module_state *state, fr_dtype dtype, PyObject *items,
                             const fr_value **values) {
    const Py_ssize_t count = PyTuple_Size(items);
    for (Py_ssize_t i = 0; i < count; i++) {
        values[i] = value_unwrap(state, PyTuple_GetItem(items, i));
        if (!values[i])
            return NULL;
    }
    fr_value *sequence = NULL;
    fr_error err;
    if (fr_sequence_create(dtype, values, (size_t)count, &sequence, &err) != FR_OK)
        return raise_error(state, &err);
    return value_adopt(state, sequence, items);
}

PyObject *make_sequence(PyObject *module, PyObject *args) {
    int dtype = 0;
    PyObject *items = NULL;
    if (!PyArg_ParseTuple(args, "iO!", &dtype, &PyTuple_Type, &items))
        return NULL;
    const fr_value **values =
        (const fr_value **)PyMem_Calloc((size_t)PyTuple_Size(items), sizeof *values);
    if (!values)
        return PyErr_NoMemory();
    PyObject *sequence = sequence_of(PyModule_GetState(module), (fr_dtype)dtype, items, values);
    PyMem_Free((void *)values);
    return sequence;
}

PyObject *make_map(PyObject *module, PyObject *args) {
    const module_state *state = PyModule_GetState(module);
    value_object *keys = NULL;
    value_object *values = NULL;
    if (!PyArg_ParseTuple(args, "O!O!", state->value_type, &keys, state->value_type, &values))
        return NULL;
    fr_value *map = NULL;
    fr_error err;
    if (fr_map_create(keys->value, values->value, &map, &err) != FR_OK)
        return raise_error(state, &err);
    return value_adopt(state, map, args);
}
