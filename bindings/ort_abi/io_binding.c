/* Inputs and outputs that are named once and serve many runs. */
#include <stdlib.h>
#include <string.h>

#include "session.h"
#include "value.h"

/* Values by name, in the order of their first binding. */
typedef struct bound_list {
    OrtKeyValuePairs places; /* the device that a run allocates on, or "" for a given value */
    OrtValue **values;       /* NULL until a run has allocated it */
} bound_list;

struct OrtIoBinding {
    const OrtSession *session;
    bound_list inputs, outputs;
};

static OrtStatus *bind(bound_list *list, const char *name, const OrtValue *value,
                       const char *device) {
    const size_t count = list->places.count;
    OrtValue **grown = realloc(list->values, (count + 1) * sizeof(OrtValue *));
    if (!grown)
        return ort_out_of_memory();
    list->values = grown;
    grown[count] = NULL;
    TRY(ort_pairs_put(&list->places, name, device));
    OrtValue **place = &grown[ort_pairs_find(&list->places, name)];
    OrtValue *earlier = *place;
    *place = value ? ort_value_retain(value) : NULL;
    ort_ReleaseValue(earlier);
    return NULL;
}

static void clear(bound_list *list) {
    for (size_t i = 0; i < list->places.count; i++)
        ort_ReleaseValue(list->values[i]);
    free(list->values);
    list->values = NULL;
    ort_pairs_deinit(&list->places);
}

OrtStatus *ort_CreateIoBinding(OrtSession *session, OrtIoBinding **out) {
    REQUIRE(session, out);
    return CREATE(out, (OrtIoBinding){.session = session});
}

void ort_ClearBoundInputs(OrtIoBinding *binding) {
    if (binding)
        clear(&binding->inputs);
}

void ort_ClearBoundOutputs(OrtIoBinding *binding) {
    if (binding)
        clear(&binding->outputs);
}

void ort_ReleaseIoBinding(OrtIoBinding *binding) {
    ort_ClearBoundInputs(binding);
    ort_ClearBoundOutputs(binding);
    free(binding);
}

static bool has_port(const fr_model_info *info, fr_port_role role, const char *name) {
    for (size_t i = 0; i < fr_model_port_count(info, role); i++)
        if (strcmp(fr_model_port(info, role, i)->name, name) == 0)
            return true;
    return false;
}

OrtStatus *ort_BindInput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
    REQUIRE(binding, name, value);
    const fr_model_info *info = fr_session_info(binding->session->session);
    if (!has_port(info, FR_PORT_INPUT, name) && !has_port(info, FR_PORT_OVERRIDABLE, name))
        return ort_fail(ORT_FAIL, "the model has no input named '%.200s'", name);
    return bind(&binding->inputs, name, value, "");
}

OrtStatus *ort_BindOutput(OrtIoBinding *binding, const char *name, const OrtValue *value) {
    REQUIRE(binding, name, value);
    return bind(&binding->outputs, name, value, "");
}

/* As in ONNX Runtime, a device that the session does not use means the host. */
OrtStatus *ort_BindOutputToDevice(OrtIoBinding *binding, const char *name,
                                  const OrtMemoryInfo *memory) {
    REQUIRE(binding, name, memory);
    ort_device_name device = {"cpu"};
    if (ort_session_uses_cuda(binding->session))
        TRY(ort_device_of(memory, &device));
    return bind(&binding->outputs, name, NULL, device.text);
}

/* An output that is bound to a device is new at each run, so its shape may change and earlier ones
 * keep their contents. */
OrtStatus *ort_RunWithBinding(OrtSession *session, const OrtRunOptions *options,
                              const OrtIoBinding *binding) {
    REQUIRE(session, binding);
    const bound_list *inputs = &binding->inputs, *outputs = &binding->outputs;
    const size_t count = outputs->places.count;
    const char **devices = calloc(count + 1, sizeof *devices);
    if (!devices)
        return ort_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        devices[i] = outputs->places.values[i];
        if (*devices[i]) {
            ort_ReleaseValue(outputs->values[i]);
            outputs->values[i] = NULL;
        } else {
            devices[i] = fr_value_device(outputs->values[i]->contents);
        }
    }
    const ort_request request = {.options = options,
                                 .input_names = (const char *const *)inputs->places.keys,
                                 .inputs = (const OrtValue *const *)inputs->values,
                                 .input_count = inputs->places.count,
                                 .output_names = (const char *const *)outputs->places.keys,
                                 .output_devices = devices,
                                 .outputs = outputs->values,
                                 .output_count = count};
    OrtStatus *status = ort_session_run(session, &request);
    free(devices);
    return status;
}

/* The names lie end to end, with no terminators. */
OrtStatus *ort_GetBoundOutputNames(const OrtIoBinding *binding, OrtAllocator *allocator,
                                   char **buffer, size_t **sizes, size_t *count) {
    REQUIRE(binding, allocator, buffer, sizes, count);
    const OrtKeyValuePairs *names = &binding->outputs.places;
    TRY(ort_allocate(allocator, names->count * sizeof **sizes, sizes));
    size_t total = 0;
    for (size_t i = 0; i < names->count; i++)
        total += (*sizes)[i] = strlen(names->keys[i]);
    OrtStatus *status = ort_allocate(allocator, total, buffer);
    if (status) {
        allocator->Free(allocator, *sizes);
        *sizes = NULL;
        return status;
    }
    for (size_t i = 0, offset = 0; offset < total; offset += (*sizes)[i++])
        memcpy(*buffer + offset, names->keys[i], (*sizes)[i]);
    *count = names->count;
    return NULL;
}

OrtStatus *ort_GetBoundOutputValues(const OrtIoBinding *binding, OrtAllocator *allocator,
                                    OrtValue ***values, size_t *count) {
    REQUIRE(binding, allocator, values, count);
    const bound_list *outputs = &binding->outputs;
    for (size_t i = 0; i < outputs->places.count; i++)
        if (!outputs->values[i])
            return ort_fail(ORT_FAIL, "output '%.200s' has no value until a run succeeds",
                            outputs->places.keys[i]);
    TRY(ort_allocate(allocator, outputs->places.count * sizeof(OrtValue *), values));
    *count = outputs->places.count;
    for (size_t i = 0; i < *count; i++)
        (*values)[i] = ort_value_retain(outputs->values[i]);
    return NULL;
}

/* Waits for other libraries' work on the devices of the inputs. */
OrtStatus *ort_SynchronizeBoundInputs(OrtIoBinding *binding) {
    REQUIRE(binding);
    fr_error err;
    for (size_t i = 0; i < binding->inputs.places.count; i++) {
        const char *device = fr_value_device(binding->inputs.values[i]->contents);
        TRY(ort_check(fr_device_synchronize(device, &err), &err));
    }
    return NULL;
}
