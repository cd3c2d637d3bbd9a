/* `_core.RunControl`, the options of runs, through which Ctrl-C also reaches them. Its log settings
 * are fixed, because a run reads them without the GIL. */
#include "extension.h"

#include <structmember.h>

typedef struct control_object {
    PyObject ob_base;
    fr_run_options *options;
    PyObject *weak_references;
} control_object;

/* Only the main thread handles signals, so no other waits for the GIL. What a handler raises stays
 * set on the thread until the run returns. */
static bool signal_handler_raised(void *user_data) {
    const module_state *state = user_data;
    if (PyThread_get_thread_ident() != state->main_thread)
        return false;
    const PyGILState_STATE gil = PyGILState_Ensure();
    const bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(gil);
    return raised;
}

fr_run_options *interruptible_options(module_state *state) {
    fr_run_options *options = NULL;
    fr_error err;
    if (fr_run_options_create(&options, &err) == FR_OK)
        fr_run_options_set_poll(options, signal_handler_raised, state);
    else
        raise_error(state, &err);
    return options;
}

const fr_run_options *control_unwrap(const module_state *state, PyObject *object) {
    if (object == Py_None)
        return state->default_run_options;
    if (Py_IS_TYPE(object, (PyTypeObject *)state->control_type))
        return ((control_object *)object)->options;
    PyErr_Format(PyExc_TypeError, "expected a RunControl, found %R", (PyObject *)Py_TYPE(object));
    return NULL;
}

static fr_status set_run_option(void *options, const char *name, const char *value, fr_error *err) {
    return fr_run_options_set(options, name, value, err);
}

static PyObject *control_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    module_state *state = PyType_GetModuleState(type);
    PyObject *settings = NULL;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &settings))
        return NULL;
    control_object *self = (control_object *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->options = interruptible_options(state);
    if (!self->options || !apply_settings(state, settings, set_run_option, self->options))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void control_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_ClearWeakRefs(self);
    fr_run_options_destroy(((control_object *)self)->options);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *control_set_terminate(PyObject *self, PyObject *terminate) {
    fr_run_options_set_terminate(((control_object *)self)->options, terminate == Py_True);
    Py_RETURN_NONE;
}

/* Documented in _core.pyi. */
static PyMethodDef control_methods[] = {
    {"set_terminate", control_set_terminate, METH_O, NULL},
    {0},
};

static PyMemberDef control_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(control_object, weak_references), READONLY, NULL},
    {0},
};

static PyType_Slot control_slots[] = {
    {Py_tp_new, (void *)control_new},
    {Py_tp_dealloc, (void *)control_dealloc},
    {Py_tp_methods, control_methods},
    {Py_tp_members, control_members},
    {0},
};

PyType_Spec control_spec = {
    .name = "ferrule._core.RunControl",
    .basicsize = sizeof(control_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = control_slots,
};
