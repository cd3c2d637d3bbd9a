/* The module `ferrule._core`: its state, its functions and the helpers that its types share. */
#include "extension.h"

#include <string.h>

PyObject *decode_text(const char *text, size_t size) {
    return PyUnicode_DecodeUTF8(size ? text : "", (Py_ssize_t)size, "replace");
}

PyObject *raise_error(const module_state *state, const fr_error *err) {
    PyObject *message = decode_text(err->message, strlen(err->message));
    PyObject *error = PyObject_CallFunction(state->make_error, "iN", (int)err->status, message);
    if (error) {
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
        Py_DECREF(error);
    }
    return NULL;
}

const char *borrow_name(PyObject *name, const char *what) {
    if (!PyUnicode_Check(name)) {
        PyErr_Format(PyExc_TypeError, "%s must be a str, not %R", what, (PyObject *)Py_TYPE(name));
        return NULL;
    }
    Py_ssize_t size = 0;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    if (text && strlen(text) != (size_t)size) {
        PyErr_Format(PyExc_ValueError, "%s holds a null character: %R", what, name);
        return NULL;
    }
    return text;
}

bool append_new(PyObject *list, PyObject *item) {
    const bool appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return appended;
}

static PyObject *list_providers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && fr_provider_at(i); i++)
        if (fr_provider_check(fr_provider_at(i), NULL) == FR_OK &&
            !append_new(names, PyUnicode_FromString(fr_provider_at(i))))
            Py_CLEAR(names);
    return names;
}

static PyObject *import_from(const char *module_name, const char *name) {
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *member = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return member;
}

static PyObject *add_type(PyObject *module, PyType_Spec *spec) {
    PyObject *type = PyType_FromModuleAndSpec(module, spec, NULL);
    if (type && PyModule_AddType(module, (PyTypeObject *)type) < 0)
        Py_CLEAR(type);
    return type;
}

static int module_exec(PyObject *module) {
    module_state *state = PyModule_GetState(module);
    state->value_type = add_type(module, &value_spec);
    if (!state->value_type)
        return -1;
    state->session_type = add_type(module, &session_spec);
    if (!state->session_type)
        return -1;
    state->ndarray = import_from("numpy", "ndarray");
    if (!state->ndarray)
        return -1;
    state->numpy_dtypes = import_from("ferrule._dtypes", "NUMPY_DTYPES");
    if (!state->numpy_dtypes)
        return -1;
    state->make_error = import_from("ferrule._errors", "make_error");
    if (!state->make_error)
        return -1;
    return PyModule_AddStringConstant(module, "VERSION", fr_version());
}

static int module_traverse(PyObject *module, visitproc visit, void *arg) {
    const module_state *state = PyModule_GetState(module);
    Py_VISIT(state->value_type);
    Py_VISIT(state->session_type);
    Py_VISIT(state->ndarray);
    Py_VISIT(state->numpy_dtypes);
    Py_VISIT(state->make_error);
    return 0;
}

static int module_clear(PyObject *module) {
    module_state *state = PyModule_GetState(module);
    Py_CLEAR(state->value_type);
    Py_CLEAR(state->session_type);
    Py_CLEAR(state->ndarray);
    Py_CLEAR(state->numpy_dtypes);
    Py_CLEAR(state->make_error);
    return 0;
}

static void module_free(void *module) {
    module_clear(module);
}

/* Documented in _core.pyi. */
static PyMethodDef module_methods[] = {
    {"providers", list_providers, METH_NOARGS, NULL},
    {"make_tensor", make_tensor, METH_VARARGS, NULL},
    {"make_string_tensor", make_string_tensor, METH_VARARGS, NULL},
    {"make_sequence", make_sequence, METH_VARARGS, NULL},
    {"make_map", make_map, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, (void *)module_exec}, {0}};

static PyModuleDef module_definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "ferrule._core",
    .m_size = sizeof(module_state),
    .m_methods = module_methods,
    .m_slots = module_slots,
    .m_traverse = module_traverse,
    .m_clear = module_clear,
    .m_free = module_free,
};

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void) {
    return PyModuleDef_Init(&module_definition);
}
