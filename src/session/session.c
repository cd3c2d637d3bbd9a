/* Creating a session: the way from bytes to a program. */
#include "session/session.h"

#include <string.h>

#include "base/clock.h"
#include "base/cpu.h"
#include "formats/model.h"
#include "session/api.h"
#include "session/limits.h"
#include "session/overrides.h"
#include "session/saving.h"
#include "session/summary.h"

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

static size_t threads_or_cores(int count) {
    return count > 0 ? (size_t)count : fr_cpu_usable_cores();
}

/* Takes from the options all that the session needs after it is loaded. */
static fr_status configure(fr_session *session, const fr_options *options, fr_error *err) {
    session->logger = fr_default_logger();
    fr_log_options_apply(&options->log, &session->logger);
    session->logger.id = fr_arena_string(&session->arena, options->log.id);
    session->logger.callback = options->log_callback;
    session->logger.user_data = options->log_user_data;
    if (!session->logger.id)
        return fr_out_of_memory(err);

    FR_TRY(fr_custom_ops_init(&session->custom_ops, options->operators.items,
                              options->operators.count, fr_capped(&session->cap), &session->logger,
                              err));
    FR_TRY(fr_choose_providers(options, &session->logger, &session->providers, err));
    const fr_provider *first = session->providers.items[0];

    /* A device does its work in one order, so branches cannot run at once. */
    const size_t thread_count = threads_or_cores(options->thread_count);
    const size_t branch_count =
        options->is_parallel && !first->device ? threads_or_cores(options->branch_thread_count) : 1;
    session->owns_pool = options->has_own_threads;
    session->execution = (fr_execution){
        .allocator = options->memory_limit_bytes ? fr_capped(&session->cap) : session->allocator,
        .arena_allocator = &session->run_arenas.allocator,
        .timeout_ms = options->run_timeout_ms,
        .pool = session->owns_pool
                    ? fr_pool_create(session->allocator, thread_count, options->spins)
                    : fr_shared_pool(thread_count, options->spins),
        .branch_pool = branch_count > 1
                           ? fr_pool_create(session->allocator, branch_count, options->spins)
                           : NULL,
        .plans_memory = options->plans_memory,
        .reuses_memory = options->reuses_memory,
        .keeps_memory = options->keeps_memory,
        .flushes_denormals = options->flushes_denormals,
        .device_provider = first->device ? first : NULL};
    fr_tally_init(&session->run_arenas, session->execution.allocator);
    if (options->profiles)
        session->profiler =
            fr_profiler_create(session->execution.allocator, options->profile_prefix);
    if (!session->execution.pool || (branch_count > 1 && !session->execution.branch_pool) ||
        (options->profiles && !session->profiler))
        return fr_out_of_memory(err);
    return FR_OK;
}

static fr_status compile(fr_session *session, const fr_options *options, fr_model *model,
                         fr_error *err) {
    const fr_optimization optimization = {.level = options->level,
                                          .is_fast = options->is_fast,
                                          .is_for_cpu = !session->execution.device_provider,
                                          .disabled_passes = options->disabled_passes.items,
                                          .disabled_pass_count = options->disabled_passes.count,
                                          .custom_ops = &session->custom_ops,
                                          .pool = session->execution.pool,
                                          .logger = &session->logger};
    FR_TRY(fr_apply_overrides(model, options, err));
    FR_TRY(fr_optimize_and_save(model, options, &optimization, err));
    FR_TRY(fr_partition(model, session->providers.items, session->providers.count, &optimization,
                        err));
    FR_TRY(fr_program_create(model, &session->execution, &session->program, err));

    session->description = model->description;
    model->description = NULL;
    FR_TRY(index_ports(session->description, FR_PORT_INPUT, &session->inputs, err));
    FR_TRY(index_ports(session->description, FR_PORT_OVERRIDABLE, &session->inputs, err));
    return index_ports(session->description, FR_PORT_OUTPUT, &session->outputs, err);
}

/* From `path`, or else from the bytes. */
static fr_status load(fr_session *session, const fr_options *options, const char *path,
                      fr_string bytes, fr_error *err) {
    FR_TRY(configure(session, options, err));
    fr_deadline deadline;
    fr_deadline_start(&deadline, "load_timeout_ms", options->load_timeout_ms);
    const fr_read_settings settings = {
        .allocator = fr_capped(&session->cap),
        .cap = options->memory_limit_bytes ? NULL : &session->cap,
        .deadline = options->load_timeout_ms ? &deadline : NULL,
        .logger = &session->logger,
        .external_data_folder = options->external_data_folder,
        .reads_declared_dtypes = options->operators.count > 0,
        .initializers = options->initializers,
        .external_files = options->external_files,
        .required_initializers = options->required_initializers.items,
        .required_initializer_count = options->required_initializers.count};
    const int64_t start_ns = fr_clock_ns();
    fr_model *model;
    FR_TRY(path ? fr_model_read_file(path, &settings, &model, err)
                : fr_model_read_bytes(bytes.data, bytes.size, &settings, &model, err));
    fr_profile_phase(session->profiler, path ? "model_loading_uri" : "model_loading_array",
                     start_ns);

    const int64_t read_ns = fr_clock_ns();
    const fr_status status = compile(session, options, model, err);
    fr_model_destroy(model);
    FR_TRY(status);
    fr_profile_phase(session->profiler, "session_initialization", read_ns);
    fr_log(&session->logger, FR_LOG_INFO, "loaded in %" PRId64 " us; kernels: %s; threads: %zu",
           (fr_clock_ns() - start_ns) / 1000, fr_instruction_set(),
           fr_pool_thread_count(session->execution.pool));
    fr_log_program(&session->logger, session->program);
    return FR_OK;
}

static fr_status create(const char *path, fr_string bytes, const fr_options *options,
                        fr_session **created, fr_error *err) {
    if (!options) {
        fr_options defaults;
        fr_status status = fr_options_init(&defaults, err);
        if (status == FR_OK)
            status = create(path, bytes, &defaults, created, err);
        fr_options_deinit(&defaults);
        return status;
    }
    fr_session *session = fr_allocate(options->allocator, sizeof *session);
    if (!session)
        return fr_out_of_memory(err);
    *session =
        (fr_session){.allocator = options->allocator, .arena = fr_arena_make(options->allocator)};
    const size_t limit_bytes = options->memory_limit_bytes;
    fr_memory_cap_init(&session->cap, options->allocator, limit_bytes ? limit_bytes : SIZE_MAX);
    fr_status status = load(session, options, path, bytes, err);
    status = fr_blame_shortage(fr_capped(&session->cap), status, err);
    status = fr_blame_cap(&session->cap, 0, limit_bytes != 0, status, err);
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
    return create(path, (fr_string){0}, options, session, err);
}

fr_status fr_session_create_from_bytes(const void *bytes, size_t size, const fr_options *options,
                                       fr_session **session, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(session, err);
    *session = NULL;
    if (size)
        FR_REQUIRE_ARGUMENT(bytes, err);
    return create(NULL, (fr_string){bytes, size}, options, session, err);
}

void fr_session_destroy(fr_session *session) {
    if (!session)
        return;
    const char *path;
    fr_error err;
    if (session->program && fr_session_end_profiling(session, &path, &err) != FR_OK)
        fr_log(&session->logger, FR_LOG_ERROR, "the profile is lost: %s", err.message);
    fr_profiler_destroy(session->profiler);
    for (size_t i = 0; i < FR_KEPT_CONTEXTS; i++)
        fr_context_destroy(atomic_load(&session->idle_contexts[i]));
    fr_custom_ops_deinit(&session->custom_ops);
    fr_program_destroy(session->program);
    if (session->execution.device_provider)
        session->execution.device_provider->stop(session->execution.device_provider);
    fr_description_destroy(session->description);
    fr_pool_destroy(session->owns_pool ? session->execution.pool : NULL);
    fr_pool_destroy(session->execution.branch_pool);
    fr_arena_deinit(&session->arena);
    fr_release(session->allocator, session, sizeof *session);
}

fr_status fr_session_end_profiling(fr_session *session, const char **path, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(session, err);
    FR_REQUIRE_ARGUMENT(path, err);
    return fr_profiler_write(session->profiler, &session->logger, path, err);
}

int64_t fr_session_profile_start_ns(const fr_session *session) {
    return fr_profiler_start_wall_ns(session->profiler);
}

size_t fr_session_arena_figure(const fr_session *session, fr_arena_figure figure) {
    const fr_tally *tally = &session->run_arenas;
    switch (figure) {
    case FR_ARENA_HELD_BYTES: return tally->held_bytes;
    case FR_ARENA_PEAK_BYTES: return tally->peak_bytes;
    case FR_ARENA_LARGEST_BLOCK_BYTES: return tally->largest_bytes;
    case FR_ARENA_BLOCKS_TAKEN: return tally->allocation_count;
    case FR_ARENA_BLOCKS_RETURNED: return tally->release_count;
    default: return 0;
    }
}

const fr_model_info *fr_session_info(const fr_session *session) {
    return &session->description->info;
}

const char *fr_session_provider_at(const fr_session *session, size_t index) {
    return index < session->providers.count ? session->providers.items[index]->name : NULL;
}
