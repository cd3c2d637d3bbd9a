/* A model's ports and metadata as plain tuples and dicts, laid out in _core.pyi. */
#include "extension.h"

#include <string.h>

static PyObject *text(const char *string) {
    return decode_text(string, strlen(string));
}

static PyObject *describe_dim(const fr_port *port, int axis) {
    if (port->dims[axis] >= 0)
        return PyLong_FromLongLong(port->dims[axis]);
    if (port->dim_names[axis])
        return text(port->dim_names[axis]);
    Py_RETURN_NONE;
}

static PyObject *describe_port(const fr_port *port) {
    PyObject *shape = PyList_New(0);
    for (int axis = 0; shape && axis < port->rank; axis++)
        if (!append_new(shape, describe_dim(port, axis)))
            Py_CLEAR(shape);
    if (!shape)
        return NULL;
    return Py_BuildValue("(NsNiiiN)", text(port->name), port->type, shape, (int)port->kind,
                         (int)port->dtype, (int)port->key_dtype,
                         PyBool_FromLong(port->is_optional));
}

PyObject *describe_ports(const fr_model_info *info, fr_port_role role) {
    PyObject *ports = PyList_New(0);
    for (size_t i = 0; ports && i < fr_model_port_count(info, role); i++)
        if (!append_new(ports, describe_port(fr_model_port(info, role, i))))
            Py_CLEAR(ports);
    return ports;
}

PyObject *describe_model(const fr_model_info *info) {
    PyObject *properties = PyList_New(0);
    for (size_t i = 0; properties && i < info->property_count; i++) {
        const fr_property *property = &info->properties[i];
        PyObject *pair = Py_BuildValue("(NN)", text(property->key), text(property->value));
        if (!append_new(properties, pair))
            Py_CLEAR(properties);
    }
    if (!properties)
        return NULL;
    return Py_BuildValue("(NNNNNLN)", text(info->producer_name), text(info->graph_name),
                         text(info->domain), text(info->description), text(info->graph_description),
                         (long long)info->model_version, properties);
}
