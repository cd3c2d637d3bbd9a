/* Creating a session: the way from bytes to a program. */
#include "session/session.h"

#include <string.h>

#include "base/clock.h"
#include "base/cpu.h"
#include "formats/model.h"
#include "session/api.h"
#include "session/summary.h"

const char *fr_version(void) {
    return FR_VERSION;
}

const char *fr_instruction_set(void) {
    return fr_kernels_get()->isa;
}

static fr_status index_ports(fr_description *description, fr_port_role role, fr_table *table,
                             fr_error *err) {
    for (size_t i = 0; i < description->ports[role].count; i++) {
        fr_port *port = &description->ports[role].items[i];
        void **slot = fr_table_slot(table, &description->arena, port->name, strlen(port->name));
        if (!slot)
            return fr_out_of_memory(err);
        *slot = port;
    }
    return FR_OK;
}

static fr_status compile(fr_session *session, fr_model *model, fr_error *err) {
    const fr_options *options = &session->options;
    session->pool = fr_pool_create(
        options->allocator, options->thread_count ? options->thread_count : fr_cpu_usable_cores());
    if (!session->pool)
        return fr_out_of_memory(err);
    FR_TRY(fr_optimize(model, options->level, session->pool, &options->logger, err));
    FR_TRY(fr_partition(model->graph, options->providers, options->provider_count, options->level,
                        err));
    FR_TRY(fr_program_create(model, session->pool, &session->program, err));

    session->description = model->description;
    model->description = NULL;
    FR_TRY(index_ports(session->description, FR_PORT_INPUT, &session->inputs, err));
    FR_TRY(index_ports(session->description, FR_PORT_OVERRIDABLE, &session->inputs, err));
    return index_ports(session->description, FR_PORT_OUTPUT, &session->outputs, err);
}

/* From `path`, or else from the bytes. */
static fr_status load(fr_session *session, const char *path, const void *bytes, size_t size,
                      fr_error *err) {
    const fr_options *options = &session->options;
    const fr_read_settings settings = {.allocator = options->allocator,
                                       .logger = &options->logger,
                                       .external_data_folder = options->external_data_folder[0]
                                                                   ? options->external_data_folder
                                                                   : NULL};
    const int64_t start_ns = fr_clock_ns();
    fr_model *model;
    FR_TRY(path ? fr_model_read_file(path, &settings, &model, err)
                : fr_model_read_bytes(bytes, size, &settings, &model, err));
    const fr_status status = compile(session, model, err);
    fr_model_destroy(model);
    FR_TRY(status);
    fr_log(&options->logger, FR_LOG_INFO, "loaded in %" PRId64 " us; kernels: %s; threads: %zu",
           (fr_clock_ns() - start_ns) / 1000, fr_instruction_set(),
           fr_pool_thread_count(session->pool));
    fr_log_program(&options->logger, session->program);
    return FR_OK;
}

static fr_status create(const char *path, const void *bytes, size_t size, const fr_options *options,
                        fr_session **created, fr_error *err) {
    fr_session *session =
        fr_allocate(options ? options->allocator : &fr_system_allocator, sizeof *session);
    if (!session)
        return fr_out_of_memory(err);
    memset(session, 0, sizeof *session);
    if (options)
        session->options = *options;
    else
        fr_options_init(&session->options);
    const fr_status status = load(session, path, bytes, size, err);
    if (status == FR_OK)
        *created = session;
    else
        fr_session_destroy(session);
    return status;
}

fr_status fr_session_create(const char *path, const fr_options *options, fr_session **session,
                            fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(session, err);
    *session = NULL;
    FR_REQUIRE_ARGUMENT(path, err);
    return create(path, NULL, 0, options, session, err);
}

fr_status fr_session_create_from_bytes(const void *bytes, size_t size, const fr_options *options,
                                       fr_session **session, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(session, err);
    *session = NULL;
    if (size)
        FR_REQUIRE_ARGUMENT(bytes, err);
    return create(NULL, bytes, size, options, session, err);
}

void fr_session_destroy(fr_session *session) {
    if (!session)
        return;
    for (size_t i = 0; i < FR_KEPT_CONTEXTS; i++)
        fr_context_destroy(atomic_load(&session->idle_contexts[i]));
    fr_program_destroy(session->program);
    fr_description_destroy(session->description);
    fr_pool_destroy(session->pool);
    fr_release(session->options.allocator, session, sizeof *session);
}

const fr_model_info *fr_session_info(const fr_session *session) {
    return &session->description->info;
}

const char *fr_session_provider_at(const fr_session *session, size_t index) {
    return index < session->options.provider_count ? session->options.providers[index]->name : NULL;
}

fr_status fr_model_info_load(const char *path, fr_model_info **info, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(info, err);
    *info = NULL;
    FR_REQUIRE_ARGUMENT(path, err);
    const fr_read_settings settings = {.allocator = &fr_system_allocator,
                                       .logger = &(fr_logger){FR_LOG_WARNING},
                                       .description_only = true};
    fr_model *model;
    FR_TRY(fr_model_read_file(path, &settings, &model, err));
    *info = &model->description->info;
    model->description = NULL;
    fr_model_destroy(model);
    return FR_OK;
}
