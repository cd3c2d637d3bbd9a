#include "formats/adapter.h"

#include <inttypes.h>

#include "formats/elements.h"
#include "formats/flatbuffer.h"

enum { ADAPTER_FORMAT_VERSION = 0, ADAPTER_PARAMETERS = 3 };
enum { PARAMETER_NAME, PARAMETER_DIMS, PARAMETER_TYPE, PARAMETER_BYTES };

static fr_status read_tensor(fr_fb_table parameter, fr_arena *arena, fr_value *tensor,
                             fr_error *err) {
    const fr_string shape = fr_fb_scalars(parameter, PARAMETER_DIMS, sizeof(int64_t));
    const fr_string elements = fr_fb_scalars(parameter, PARAMETER_BYTES, 1);
    int64_t dims[FR_MAX_RANK];
    memcpy(dims, shape.data, FR_MIN(shape.size, sizeof dims));
    fr_dtype dtype;
    FR_TRY(fr_dtype_from_file(fr_fb_int(parameter, PARAMETER_TYPE, 4, 0), &dtype, err));
    if (dtype == FR_STRING || fr_elements_are_converted(dtype))
        return fr_fail(err, FR_NOT_IMPLEMENTED, "an adapter cannot hold %s", fr_dtype_name(dtype));
    FR_TRY(fr_value_describe(tensor, dtype, dims, (int)(shape.size / sizeof(int64_t)), err));
    if (elements.size != fr_value_bytes(tensor))
        return fr_fail(err, FR_FAIL, "%s %s takes %zu bytes, but has %zu", fr_dtype_name(dtype),
                       fr_value_shape_text(tensor).text, fr_value_bytes(tensor), elements.size);
    tensor->data = fr_arena_bytes(arena, elements.size);
    if (!tensor->data)
        return fr_out_of_memory(err);
    memcpy(tensor->data, elements.data, elements.size);
    return FR_OK;
}

static fr_status read_parameters(fr_fb_table adapter, fr_arena *arena, fr_feed **feeds,
                                 size_t *count, fr_error *err) {
    const int64_t version = fr_fb_int(adapter, ADAPTER_FORMAT_VERSION, 4, 0);
    if (version != 1)
        return fr_fail(err, FR_FAIL, "the adapter's format has version %" PRId64 ", not 1",
                       version);
    const fr_fb_vector parameters = fr_fb_list(adapter, ADAPTER_PARAMETERS);
    *count = parameters.count;
    if (!(*feeds = FR_NEW(arena, fr_feed, parameters.count)))
        return fr_out_of_memory(err);
    for (size_t i = 0; i < parameters.count; i++) {
        const fr_fb_table parameter = fr_fb_table_at(parameters, i);
        const char *name = fr_text_copy(arena, fr_fb_string(parameter, PARAMETER_NAME));
        fr_value *tensor = FR_NEW(arena, fr_value, 1);
        if (!name || !tensor)
            return fr_out_of_memory(err);
        const fr_status status = read_tensor(parameter, arena, tensor, err);
        if (status != FR_OK) {
            fr_error_prefix(err, "parameter '%s'", name);
            return status;
        }
        (*feeds)[i] = (fr_feed){name, tensor};
    }
    return FR_OK;
}

fr_status fr_adapter_read(fr_string bytes, fr_arena *arena, fr_feed **feeds, size_t *count,
                          fr_error *err) {
    if (bytes.size < 8 || memcmp(bytes.data + 4, "TORT", 4) != 0)
        return fr_fail(err, FR_FAIL, "this is not an .onnx_adapter file");
    fr_flatbuffer buffer;
    const fr_status status = read_parameters(fr_fb_open(&buffer, bytes), arena, feeds, count, err);
    return buffer.is_damaged ? fr_fail(err, FR_FAIL, "the adapter is damaged or cut short")
                             : status;
}
