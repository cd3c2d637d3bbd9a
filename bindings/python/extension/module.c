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

bool apply_settings(const module_state *state, PyObject *settings, option_setter set,
                    void *options) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(settings); i++) {
        const char *name = NULL;
        PyObject *value = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(settings, i), "sO", &name, &value))
            return false;
        const char *text = borrow_name(value, name);
        if (!text)
            return false;
        fr_error err;
        if (set(options, name, text, &err) != FR_OK) {
            raise_error(state, &err);
            return false;
        }
    }
    return true;
}

static PyObject *list_providers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && fr_provider_at(i); i++)
        if (!append_new(names, PyUnicode_FromString(fr_provider_at(i))))
            Py_CLEAR(names);
    return names;
}

static PyObject *why_unavailable(PyObject *Py_UNUSED(module), PyObject *provider) {
    const char *name = borrow_name(provider, "a provider's name");
    if (!name)
        return NULL;
    fr_error err;
    if (fr_provider_check(name, &err) == FR_OK)
        Py_RETURN_NONE;
    return decode_text(err.message, strlen(err.message));
}

static PyObject *set_log_severity(PyObject *Py_UNUSED(module), PyObject *args) {
    int severity = 0;
    if (!PyArg_ParseTuple(args, "i", &severity))
        return NULL;
    fr_set_default_log_severity((fr_severity)severity);
    Py_RETURN_NONE;
}

static PyObject *set_log_verbosity(PyObject *Py_UNUSED(module), PyObject *args) {
    int verbosity = 0;
    if (!PyArg_ParseTuple(args, "i", &verbosity))
        return NULL;
    fr_set_default_log_verbosity(verbosity);
    Py_RETURN_NONE;
}

static PyObject *set_main_thread(PyObject *module, PyObject *args) {
    unsigned long thread = PyThread_get_thread_ident();
    if (!PyArg_ParseTuple(args, "|k", &thread))
        return NULL;
    ((module_state *)PyModule_GetState(module))->main_thread = thread;
    Py_RETURN_NONE;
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
    state->control_type = add_type(module, &control_spec);
    if (!state->control_type)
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
    state->default_run_options = interruptible_options(state);
    if (!state->default_run_options ||
        PyModule_AddStringConstant(module, "INSTRUCTION_SET", fr_instruction_set()) < 0)
        return -1;
    return PyModule_AddStringConstant(module, "VERSION", fr_version());
}

static int module_traverse(PyObject *module, visitproc visit, void *arg) {
    const module_state *state = PyModule_GetState(module);
    Py_VISIT(state->value_type);
    Py_VISIT(state->session_type);
    Py_VISIT(state->control_type);
    Py_VISIT(state->ndarray);
    Py_VISIT(state->numpy_dtypes);
    Py_VISIT(state->make_error);
    return 0;
}

static int module_clear(PyObject *module) {
    module_state *state = PyModule_GetState(module);
    Py_CLEAR(state->value_type);
    Py_CLEAR(state->session_type);
    Py_CLEAR(state->control_type);
    Py_CLEAR(state->ndarray);
    Py_CLEAR(state->numpy_dtypes);
    Py_CLEAR(state->make_error);
    return 0;
}

static void module_free(void *module) {
    module_clear(module);
    fr_run_options_destroy(((module_state *)PyModule_GetState(module))->default_run_options);
}

/* Documented in _core.pyi. */
static PyMethodDef module_methods[] = {
    {"providers", list_providers, METH_NOARGS, NULL},
    {"why_unavailable", why_unavailable, METH_O, NULL},
    {"set_log_severity", set_log_severity, METH_VARARGS, NULL},
    {"set_log_verbosity", set_log_verbosity, METH_VARARGS, NULL},
    {"set_main_thread", set_main_thread, METH_VARARGS, NULL},
    {"relabel_dlpack", relabel_dlpack, METH_VARARGS, NULL},
    {"make_tensor", make_tensor, METH_VARARGS, NULL},
    {"make_string_tensor", make_string_tensor, METH_VARARGS, NULL},
    {"make_sequence", make_sequence, METH_VARARGS, NULL},
    {"make_map", make_map, METH_VARARGS, NULL},
    {"make_device_tensor", make_device_tensor, METH_VARARGS, NULL},
    {"describe_tensor", describe_tensor, METH_O, NULL},
    {"copy_tensor", copy_tensor, METH_VARARGS, NULL},
    {"synchronize_device", synchronize_device, METH_O, NULL},
    {"describe_file", describe_file, METH_VARARGS, NULL},
    {"copy_with_property", copy_with_property, METH_VARARGS, NULL},
    {"load_custom_ops", load_custom_ops, METH_VARARGS, NULL},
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
