/* `_core.Value`, the Python owner of a library value. A tensor lends its bytes through the buffer
 * protocol, which makes it the `base` of an output array. */
#include "extension.h"

PyObject *value_adopt(const module_state *state, fr_value *value, PyObject *lender) {
    value_object *self = PyObject_New(value_object, (PyTypeObject *)state->value_type);
    if (!self) {
        fr_value_destroy(value);
        return NULL;
    }
    self->value = value;
    self->lender = Py_XNewRef(lender);
    return (PyObject *)self;
}

const fr_value *value_unwrap(const module_state *state, PyObject *object) {
    if (Py_IS_TYPE(object, (PyTypeObject *)state->value_type))
        return ((value_object *)object)->value;
    PyErr_Format(PyExc_TypeError, "expected a Value, found %R", (PyObject *)Py_TYPE(object));
    return NULL;
}

static void value_dealloc(PyObject *object) {
    value_object *self = (value_object *)object;
    PyTypeObject *type = Py_TYPE(object);
    fr_value_destroy(self->value);
    Py_XDECREF(self->lender);
    PyObject_Free(object);
    Py_DECREF(type);
}

static int value_get_buffer(PyObject *object, Py_buffer *view, int flags) {
    const fr_value *value = ((value_object *)object)->value;
    const fr_dtype dtype = fr_value_dtype(value);
    if (fr_value_kind(value) != FR_TENSOR || dtype == FR_STRING || !is_on_host(value)) {
        view->obj = NULL;
        PyErr_SetString(PyExc_BufferError, "only a tensor of numbers on the host has a buffer");
        return -1;
    }
    const size_t size_bytes = fr_value_count(value) * fr_dtype_size(dtype);
    return PyBuffer_FillInfo(view, object, fr_value_data(value), (Py_ssize_t)size_bytes, 0, flags);
}

static PyType_Slot value_slots[] = {
    {Py_tp_dealloc, (void *)value_dealloc},
    {Py_bf_getbuffer, (void *)value_get_buffer},
    {0},
};

PyType_Spec value_spec = {
    .name = "ferrule._core.Value",
    .basicsize = sizeof(value_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = value_slots,
};
