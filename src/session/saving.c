#include "session/saving.h"

#include "optimizer/saving.h"
#include "session/limits.h"

fr_status fr_optimize_and_save(fr_model *model, const fr_options *options,
                               const fr_optimization *optimization, fr_error *err) {
    if (!*options->saved_path)
        return fr_optimize(model, optimization, err);
    fr_write_settings file = {.format = fr_format_of(options->saved_path, options->saved_format),
                              .data_name = options->saved_data_name,
                              .least_external_bytes = (size_t)options->least_external_bytes};
    FR_TRY(fr_optimize_for_file(model, optimization, &file, err));
    FR_TRY(fr_blame_shortage(model->arena.allocator, FR_OK, err));
    FR_TRY(fr_model_write(model, options->saved_path, &file, err));

    /* What the file could not express is done now. The log has told of each pass already. */
    fr_logger logger = *optimization->logger;
    logger.least_severity = FR_MAX(logger.least_severity, FR_LOG_ERROR);
    fr_optimization rest = *optimization;
    rest.logger = &logger;
    return fr_optimize(model, &rest, err);
}
