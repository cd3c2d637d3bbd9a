/* What can be done with a model file without a session. */
#include "formats/properties.h"
#include "session/api.h"
#include "session/environment.h"

static fr_status read_description(const char *path, fr_model **model, fr_error *err) {
    const fr_logger logger = fr_default_logger();
    const fr_read_settings settings = {
        .allocator = &fr_system_allocator, .logger = &logger, .description_only = true};
    return fr_model_read_file(path, &settings, model, err);
}

fr_status fr_model_info_load(const char *path, fr_model_info **info, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(info, err);
    *info = NULL;
    FR_REQUIRE_ARGUMENT(path, err);
    fr_model *model;
    FR_TRY(read_description(path, &model, err));
    *info = &model->description->info;
    model->description = NULL;
    fr_model_destroy(model);
    return FR_OK;
}

fr_status fr_model_copy_with_properties(const char *path, const char *out_path,
                                        const fr_property *properties, size_t count,
                                        bool keep_others, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(path, err);
    FR_REQUIRE_ARGUMENT(out_path, err);
    for (size_t i = 0; i < count; i++) {
        FR_REQUIRE_ARGUMENT(properties, err);
        FR_REQUIRE_ARGUMENT(properties[i].key, err);
        FR_REQUIRE_ARGUMENT(properties[i].value, err);
    }
    fr_model *model;
    FR_TRY(read_description(path, &model, err));
    const fr_property_edit edit = {properties, count, keep_others};
    const fr_status status = fr_properties_write(model, path, out_path, &edit, err);
    fr_model_destroy(model);
    return status;
}
