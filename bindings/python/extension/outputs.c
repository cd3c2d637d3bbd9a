/* From library values to Python objects. An array of numbers is a view of the library's memory,
 * which its `base` keeps alive. */
#include "extension.h"

PyObject *shape_of(const fr_value *tensor) {
    const Py_ssize_t rank = (Py_ssize_t)fr_value_rank(tensor);
    const int64_t *dims = fr_value_dims(tensor);
    PyObject *shape = PyTuple_New(rank);
    for (Py_ssize_t axis = 0; shape && axis < rank; axis++) {
        PyObject *size = PyLong_FromLongLong(dims[axis]);
        if (!size || PyTuple_SetItem(shape, axis, size) < 0)
            Py_CLEAR(shape);
    }
    return shape;
}

/* numpy.ndarray(shape, dtype, buffer); with a NULL `buffer`, NumPy allocates. */
static PyObject *new_array(const module_state *state, const fr_value *tensor, PyObject *buffer) {
    PyObject *code = PyLong_FromLong(fr_value_dtype(tensor));
    PyObject *dtype = code ? PyObject_GetItem(state->numpy_dtypes, code) : NULL;
    PyObject *shape = dtype ? shape_of(tensor) : NULL;
    PyObject *array =
        shape ? PyObject_CallFunctionObjArgs(state->ndarray, shape, dtype, buffer, NULL) : NULL;
    Py_XDECREF(shape);
    Py_XDECREF(dtype);
    Py_XDECREF(code);
    return array;
}

static PyObject *strings_to_list(const fr_value *tensor) {
    const fr_string *strings = fr_value_data(tensor);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < fr_value_count(tensor); i++)
        if (!append_new(list, decode_text(strings[i].data, strings[i].size)))
            Py_CLEAR(list);
    return list;
}

static PyObject *strings_to_array(const module_state *state, const fr_value *tensor) {
    PyObject *array = new_array(state, tensor, NULL);
    PyObject *flat = array ? PyObject_CallMethod(array, "ravel", NULL) : NULL;
    PyObject *list = flat ? strings_to_list(tensor) : NULL;
    if (!list || PyObject_SetItem(flat, Py_Ellipsis, list) < 0)
        Py_CLEAR(array);
    Py_XDECREF(list);
    Py_XDECREF(flat);
    return array;
}

/* A buffer over a tensor that lies inside `owner`. */
static PyObject *lend_item(const module_state *state, const fr_value *item, PyObject *owner) {
    fr_value *view = NULL;
    fr_error err;
    if (fr_tensor_wrap(fr_value_dtype(item), fr_value_dims(item), fr_value_rank(item),
                       fr_value_data(item), &view, &err) != FR_OK)
        return raise_error(state, &err);
    return value_adopt(state, view, owner);
}

static PyObject *tensor_to_array(const module_state *state, const fr_value *tensor,
                                 PyObject *owner) {
    if (fr_value_dtype(tensor) == FR_STRING)
        return strings_to_array(state, tensor);
    if (fr_value_count(tensor) == 0)
        return new_array(state, tensor, NULL);
    if (tensor == ((value_object *)owner)->value)
        return new_array(state, tensor, owner);
    PyObject *buffer = lend_item(state, tensor, owner);
    PyObject *array = buffer ? new_array(state, tensor, buffer) : NULL;
    Py_XDECREF(buffer);
    return array;
}

/* ZipMap gives a small map for every row, so its types do not go through NumPy. */
static PyObject *element_to_python(const module_state *state, const fr_value *vector, size_t index,
                                   PyObject *owner) {
    const void *data = fr_value_data(vector);
    const fr_string *strings = data;
    switch (fr_value_dtype(vector)) {
    case FR_STRING: return decode_text(strings[index].data, strings[index].size);
    case FR_INT64: return PyLong_FromLongLong(((const int64_t *)data)[index]);
    case FR_FLOAT32: return PyFloat_FromDouble(((const float *)data)[index]);
    default: break;
    }
    PyObject *array = tensor_to_array(state, vector, owner);
    PyObject *element = array ? PyObject_CallMethod(array, "item", "n", (Py_ssize_t)index) : NULL;
    Py_XDECREF(array);
    return element;
}

static PyObject *map_to_dict(const module_state *state, const fr_value *map, PyObject *owner) {
    const fr_value *keys = fr_value_item(map, 0), *values = fr_value_item(map, 1);
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < fr_value_count(keys); i++) {
        PyObject *key = element_to_python(state, keys, i, owner);
        PyObject *value = key ? element_to_python(state, values, i, owner) : NULL;
        if (!value || PyDict_SetItem(dict, key, value) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
        Py_XDECREF(key);
    }
    return dict;
}

static PyObject *to_python(const module_state *state, const fr_value *value, PyObject *owner);

static PyObject *sequence_to_list(const module_state *state, const fr_value *sequence,
                                  PyObject *owner) {
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < fr_value_count(sequence); i++)
        if (!append_new(list, to_python(state, fr_value_item(sequence, i), owner)))
            Py_CLEAR(list);
    return list;
}

static PyObject *to_python(const module_state *state, const fr_value *value, PyObject *owner) {
    switch (fr_value_kind(value)) {
    case FR_TENSOR: return tensor_to_array(state, value, owner);
    case FR_SEQUENCE: return sequence_to_list(state, value, owner);
    case FR_MAP: return map_to_dict(state, value, owner);
    case FR_NONE: break;
    }
    Py_RETURN_NONE;
}

PyObject *output_to_python(const module_state *state, fr_value *value) {
    PyObject *owner = value_adopt(state, value, NULL);
    if (!owner || !is_on_host(value))
        return owner;
    PyObject *result = to_python(state, value, owner);
    Py_DECREF(owner);
    return result;
}
