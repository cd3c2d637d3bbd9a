/* `_core.Session`. Loading and running release the GIL; all that the library reads meanwhile is
 * held through references that no other thread can drop. */
#include "extension.h"

typedef struct session_object {
    PyObject ob_base;
    fr_session *session;
} session_object;

static fr_session *session_of(PyObject *self) {
    return ((session_object *)self)->session;
}

/* ---- Loading ---- */

static fr_status set_option(void *options, const char *name, const char *value, fr_error *err) {
    return fr_options_set(options, name, value, err);
}

typedef fr_status (*value_adder)(fr_options *options, const char *name, const fr_value *value,
                                 fr_error *err);

static fr_status add_file(fr_options *options, const char *name, const fr_value *bytes,
                          fr_error *err) {
    const size_t size = fr_value_count(bytes) * fr_dtype_size(fr_value_dtype(bytes));
    return fr_options_add_external_file(options, name, fr_value_data(bytes), size, err);
}

/* Passes each (name, Value) of the tuple `pairs` to `add`. */
static bool add_values(const module_state *state, PyObject *pairs, value_adder add,
                       fr_options *options) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++) {
        const char *name = NULL;
        value_object *item = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "sO!", &name, state->value_type, &item))
            return false;
        fr_error err;
        if (add(options, name, item->value, &err) != FR_OK) {
            raise_error(state, &err);
            return false;
        }
    }
    return true;
}

/* `model` is a str, which is a path, or bytes. */
static fr_session *load(const module_state *state, PyObject *model, const fr_options *options) {
    const bool is_path = PyUnicode_Check(model);
    PyObject *bytes = is_path ? PyUnicode_EncodeFSDefault(model) : Py_NewRef(model);
    char *data = NULL;
    Py_ssize_t size = 0;
    fr_session *session = NULL;
    if (bytes && PyBytes_AsStringAndSize(bytes, &data, is_path ? NULL : &size) == 0) {
        fr_error err;
        PyThreadState *thread = PyEval_SaveThread();
        const fr_status status =
            is_path ? fr_session_create(data, options, &session, &err)
                    : fr_session_create_from_bytes(data, (size_t)size, options, &session, &err);
        PyEval_RestoreThread(thread);
        if (status != FR_OK)
            raise_error(state, &err);
    }
    Py_XDECREF(bytes);
    return session;
}

static PyObject *session_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    const module_state *state = PyType_GetModuleState(type);
    PyObject *model = NULL;
    PyObject *settings = NULL;
    PyObject *initializers = NULL;
    PyObject *files = NULL;
    PyObject *libraries = NULL;
    PyObject *config = NULL;
    if (!PyArg_ParseTuple(args, "OO!O!O!O!O!", &model, &PyTuple_Type, &settings, &PyTuple_Type,
                          &initializers, &PyTuple_Type, &files, &PyTuple_Type, &libraries,
                          &PyTuple_Type, &config))
        return NULL;

    fr_options *options = NULL;
    fr_error err;
    if (fr_options_create(&options, &err) != FR_OK)
        return raise_error(state, &err);
    const bool is_configured =
        apply_settings(state, settings, set_option, options) &&
        add_values(state, initializers, fr_options_add_initializer, options) &&
        add_values(state, files, add_file, options);
    PyObject *operators = is_configured ? add_custom_ops(state, libraries, config, options) : NULL;
    fr_session *session = operators ? load(state, model, options) : NULL;
    fr_options_destroy(options);
    Py_XDECREF(operators);
    if (!session)
        return NULL;

    session_object *self = PyObject_New(session_object, type);
    if (self)
        self->session = session;
    else
        fr_session_destroy(session);
    return (PyObject *)self;
}

static void session_dealloc(PyObject *self) {
    PyTypeObject *type = Py_TYPE(self);
    fr_session_destroy(session_of(self));
    PyObject_Free(self);
    Py_DECREF(type);
}

/* ---- Running ---- */

/* The arguments of one fr_session_run. The six arrays share the allocation at `holds`. */
typedef struct call {
    PyObject *feed_items;  /* a private list of (name, value) */
    PyObject *asked_names; /* a tuple; empty for all outputs */
    size_t feed_count;
    size_t output_count;
    feed_hold *holds;
    fr_feed *feeds;
    const char **output_names;
    const char **output_devices;
    fr_value **outputs, **targets;
    PyObject *asked_devices, *target_feeds; /* borrowed tuples, or NULL */
} call;

static PyObject *names_to_tuple(PyObject *names) {
    if (names == Py_None)
        return PyTuple_New(0);
    if (!PyUnicode_Check(names) && !PyBytes_Check(names))
        return PySequence_Tuple(names);
    return PyErr_Format(PyExc_TypeError, "output_names must be a list of names or None, not %R",
                        names);
}

static PyObject *feed_to_items(PyObject *feed) {
    if (PyDict_Check(feed) || PyObject_HasAttrString(feed, "items"))
        return PyMapping_Items(feed);
    return PyErr_Format(PyExc_TypeError, "input_feed must be a mapping, not %R",
                        (PyObject *)Py_TYPE(feed));
}

static bool call_init(call *c, const fr_session *session, PyObject *names, PyObject *feed) {
    c->asked_names = names_to_tuple(names);
    if (!c->asked_names)
        return false;
    c->feed_items = feed_to_items(feed);
    if (!c->feed_items)
        return false;
    const size_t feed_count = (size_t)PyList_Size(c->feed_items);
    size_t output_count = (size_t)PyTuple_Size(c->asked_names);
    if (output_count == 0)
        output_count = fr_model_port_count(fr_session_info(session), FR_PORT_OUTPUT);

    c->holds =
        PyMem_Calloc(1, feed_count * (sizeof *c->holds + sizeof *c->feeds) +
                            output_count * 2 * (sizeof *c->output_names + sizeof *c->outputs));
    if (!c->holds) {
        PyErr_NoMemory();
        return false;
    }
    c->feeds = (fr_feed *)(c->holds + feed_count);
    c->output_names = (const char **)(c->feeds + feed_count);
    c->output_devices = c->output_names + output_count;
    c->outputs = (fr_value **)(c->output_devices + output_count);
    c->targets = c->outputs + output_count;
    c->feed_count = feed_count;
    c->output_count = output_count;
    return true;
}

static void call_deinit(call *c) {
    for (size_t i = 0; i < c->feed_count; i++)
        feed_release(&c->holds[i]);
    for (size_t i = 0; i < c->output_count; i++)
        fr_value_destroy(c->outputs[i]);
    PyMem_Free(c->holds);
    Py_XDECREF(c->feed_items);
    Py_XDECREF(c->asked_names);
}

static bool call_bind(call *c, const module_state *state, PyObject *convert) {
    for (size_t i = 0; c->asked_devices && i < c->output_count; i++) {
        PyObject *device = PyTuple_GetItem(c->asked_devices, (Py_ssize_t)i);
        c->output_devices[i] = device ? borrow_name(device, "a device's name") : NULL;
        if (!c->output_devices[i])
            return false;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(c->asked_names); i++) {
        c->output_names[i] = borrow_name(PyTuple_GetItem(c->asked_names, i), "an output name");
        if (!c->output_names[i])
            return false;
    }
    for (size_t i = 0; i < c->feed_count; i++) {
        PyObject *item = PyList_GetItem(c->feed_items, (Py_ssize_t)i);
        PyObject *value = item ? PyTuple_GetItem(item, 1) : NULL;
        if (!value || !feed_acquire(state, PyTuple_GetItem(item, 0), value, convert, &c->holds[i],
                                    &c->feeds[i]))
            return false;
    }
    for (size_t i = 0; c->target_feeds && i < c->output_count; i++) {
        PyObject *item = PyTuple_GetItem(c->target_feeds, (Py_ssize_t)i);
        const size_t feed = item ? (size_t)PyLong_AsSsize_t(item) : 0;
        if (PyErr_Occurred())
            return false;
        c->targets[i] = feed < c->feed_count ? (fr_value *)c->feeds[feed].value : NULL;
    }
    return true;
}

static PyObject *call_run(call *c, const module_state *state, fr_session *session,
                          const fr_run_options *options) {
    const char *const *names = PyTuple_Size(c->asked_names) ? c->output_names : NULL;
    fr_error err;
    PyThreadState *thread = PyEval_SaveThread();
    const fr_status status =
        fr_session_run_into(session, options, c->feeds, c->feed_count, names,
                            c->asked_devices ? c->output_devices : NULL,
                            c->target_feeds ? c->targets : NULL, c->output_count, c->outputs, &err);
    PyEval_RestoreThread(thread);
    if (status != FR_OK) /* what a signal handler raised comes first */
        return PyErr_Occurred() ? NULL : raise_error(state, &err);

    PyObject *results = PyList_New(0);
    for (size_t i = 0; results && i < c->output_count; i++) {
        if (!append_new(results, c->targets[i] ? Py_NewRef(Py_None)
                                               : output_to_python(state, c->outputs[i])))
            Py_CLEAR(results);
        c->outputs[i] = NULL;
    }
    return results;
}

static PyObject *session_run(PyObject *self, PyObject *const *args, Py_ssize_t count) {
    if (count != 4 && count != 6)
        return PyErr_Format(PyExc_TypeError, "run takes 4 or 6 arguments, not %zd", count);
    const module_state *state = PyType_GetModuleState(Py_TYPE(self));
    const fr_run_options *options = control_unwrap(state, args[3]);
    if (!options)
        return NULL;
    call c = {.asked_devices = count == 6 ? args[4] : NULL,
              .target_feeds = count == 6 ? args[5] : NULL};
    PyObject *results = NULL;
    if (call_init(&c, session_of(self), args[0], args[1]) && call_bind(&c, state, args[2]))
        results = call_run(&c, state, session_of(self), options);
    call_deinit(&c);
    return results;
}

/* ---- Profiling ---- */

static PyObject *session_end_profiling(PyObject *self, PyObject *Py_UNUSED(args)) {
    const char *path = NULL;
    fr_error err;
    if (fr_session_end_profiling(session_of(self), &path, &err) != FR_OK)
        return raise_error(PyType_GetModuleState(Py_TYPE(self)), &err);
    return PyUnicode_DecodeFSDefault(path);
}

static PyObject *session_profile_start_ns(PyObject *self, PyObject *Py_UNUSED(args)) {
    return PyLong_FromLongLong(fr_session_profile_start_ns(session_of(self)));
}

/* ---- Describing ---- */

static PyObject *session_ports(PyObject *self, PyObject *Py_UNUSED(args)) {
    const fr_model_info *info = fr_session_info(session_of(self));
    const fr_port_role roles[] = {FR_PORT_INPUT, FR_PORT_OUTPUT, FR_PORT_OVERRIDABLE};
    PyObject *lists = PyList_New(0);
    for (size_t i = 0; lists && i < sizeof roles / sizeof *roles; i++)
        if (!append_new(lists, describe_ports(info, roles[i])))
            Py_CLEAR(lists);
    return lists;
}

static PyObject *session_metadata(PyObject *self, PyObject *Py_UNUSED(args)) {
    return describe_model(fr_session_info(session_of(self)));
}

static PyObject *session_providers(PyObject *self, PyObject *Py_UNUSED(args)) {
    const fr_session *session = session_of(self);
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && fr_session_provider_at(session, i); i++)
        if (!append_new(names, PyUnicode_FromString(fr_session_provider_at(session, i))))
            Py_CLEAR(names);
    return names;
}

/* Documented in _core.pyi. */
static PyMethodDef session_methods[] = {
    {"run", (PyCFunction)(void (*)(void))session_run, METH_FASTCALL, NULL},
    {"end_profiling", session_end_profiling, METH_NOARGS, NULL},
    {"profile_start_ns", session_profile_start_ns, METH_NOARGS, NULL},
    {"ports", session_ports, METH_NOARGS, NULL},
    {"metadata", session_metadata, METH_NOARGS, NULL},
    {"providers", session_providers, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot session_slots[] = {
    {Py_tp_new, (void *)session_new},
    {Py_tp_dealloc, (void *)session_dealloc},
    {Py_tp_methods, session_methods},
    {0},
};

PyType_Spec session_spec = {
    .name = "ferrule._core.Session",
    .basicsize = sizeof(session_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = session_slots,
};
