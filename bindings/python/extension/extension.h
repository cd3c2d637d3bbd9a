/* What the files of the extension module `ferrule._core` share. The extension keeps to CPython's
 * stable ABI and reaches NumPy through the buffer protocol, so one binary serves every version of
 * both. Functions that fail set a Python exception and return NULL or false. */
#ifndef FERRULE_PYTHON_EXTENSION_H
#define FERRULE_PYTHON_EXTENSION_H

#include <Python.h>

#include "ferrule.h"

/* NumPy's limit on the number of axes. */
enum { MAX_RANK = 64 };

typedef struct module_state {
    PyObject *value_type;
    PyObject *session_type;
    PyObject *control_type;
    PyObject *ndarray;      /* numpy.ndarray */
    PyObject *numpy_dtypes; /* maps an fr_dtype to NumPy's */
    PyObject *make_error;   /* (status, message) -> exception */
    fr_run_options *default_run_options;
    _Atomic unsigned long main_thread;
} module_state;

/* ---- module.c ---- */

/* Raises the exception that stands for `err`. */
PyObject *raise_error(const module_state *state, const fr_error *err);

/* Models hold bytes that need not be UTF-8; those that are not become U+FFFD. */
PyObject *decode_text(const char *text, size_t size);

/* The contents of a str, which live as long as it does. `what` names it in an error. */
const char *borrow_name(PyObject *name, const char *what);

/* Appends `item`, which may be the NULL of a failed call, and gives up the reference to it. */
bool append_new(PyObject *list, PyObject *item);

typedef fr_status (*option_setter)(void *options, const char *name, const char *value,
                                   fr_error *err);

/* Passes each (name, value) of the tuple `settings` to `set`. */
bool apply_settings(const module_state *state, PyObject *settings, option_setter set,
                    void *options);

/* ---- value.c ---- */

/* `_core.Value` owns a library value and keeps alive the memory that the value borrows. */
typedef struct value_object {
    PyObject ob_base;
    fr_value *value;
    PyObject *lender;
} value_object;

extern PyType_Spec value_spec;

/* Takes over `value`, also when it fails. `lender` may be NULL. */
PyObject *value_adopt(const module_state *state, fr_value *value, PyObject *lender);

/* The library value inside a `_core.Value`. */
const fr_value *value_unwrap(const module_state *state, PyObject *object);

/* ---- feeds.c ---- */

/* A feed and what holds its memory during a run. Starts zeroed. */
typedef struct feed_hold {
    Py_buffer view;
    fr_value *wrapped;
    PyObject *converted;
} feed_hold;

bool feed_acquire(const module_state *state, PyObject *name, PyObject *object, PyObject *convert,
                  feed_hold *hold, fr_feed *feed);
void feed_release(feed_hold *hold);

/* Reads a tuple of sizes. */
bool read_shape(PyObject *shape, int64_t dims[MAX_RANK]);

PyObject *make_tensor(PyObject *module, PyObject *args);
PyObject *make_string_tensor(PyObject *module, PyObject *args);
PyObject *make_sequence(PyObject *module, PyObject *args);
PyObject *make_map(PyObject *module, PyObject *args);

/* ---- outputs.c ---- */

PyObject *shape_of(const fr_value *tensor);

/* An array, list, dict or None, or a `_core.Value` for a tensor on a device. Takes over `value`,
 * also when it fails. */
PyObject *output_to_python(const module_state *state, fr_value *value);

/* ---- describe.c ---- */

PyObject *describe_ports(const fr_model_info *info, fr_port_role role);
PyObject *describe_model(const fr_model_info *info);

/* ---- devices.c ---- */

bool is_on_host(const fr_value *value);

PyObject *make_device_tensor(PyObject *module, PyObject *args);
PyObject *describe_tensor(PyObject *module, PyObject *object);
PyObject *copy_tensor(PyObject *module, PyObject *args);
PyObject *synchronize_device(PyObject *module, PyObject *name);

/* ---- dlpack.c ---- */

PyObject *relabel_dlpack(PyObject *module, PyObject *args);

/* ---- control.c ---- */

extern PyType_Spec control_spec;

/* Options whose runs end, with the exception set, when one of Python's signal handlers raises. */
fr_run_options *interruptible_options(module_state *state);

/* The options inside a `_core.RunControl`, or the default ones for None. */
const fr_run_options *control_unwrap(const module_state *state, PyObject *object);

/* ---- properties.c ---- */

PyObject *describe_file(PyObject *module, PyObject *args);
PyObject *copy_with_property(PyObject *module, PyObject *args);

/* ---- custom.c ---- */

PyObject *load_custom_ops(PyObject *module, PyObject *args);

/* Adds the operators of a tuple of results of load_custom_ops. Returns what must be kept until the
 * session is created. */
PyObject *add_custom_ops(const module_state *state, PyObject *libraries, PyObject *config,
                         fr_options *target);

/* ---- session.c ---- */

extern PyType_Spec session_spec;

#endif
