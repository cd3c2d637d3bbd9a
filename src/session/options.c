/* The options table: each row's name, its meaning, and how its text becomes a field. */
#include "session/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/text.h"
#include "session/api.h"
#include "session/devices.h"

#define MOST_THREADS 1024

typedef enum outcome { ACCEPTED, REFUSED, NO_MEMORY } outcome;

/* Leaves the options as they were unless it accepts. */
typedef outcome (*setter)(fr_options *options, void *field, const char *text);

static bool parse_integer(const char *text, long long least, long long most, long long *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && !errno && *value >= least && *value <= most;
}

static outcome set_integer(int *field, const char *text, int least, int most) {
    long long value;
    if (!parse_integer(text, least, most, &value))
        return REFUSED;
    *field = (int)value;
    return ACCEPTED;
}

static outcome set_either(bool *field, const char *text, const char *no, const char *yes) {
    const bool is_yes = strcmp(text, yes) == 0 || strcmp(text, "1") == 0;
    if (!is_yes && strcmp(text, no) != 0 && strcmp(text, "0") != 0)
        return REFUSED;
    *field = is_yes;
    return ACCEPTED;
}

static outcome set_flag(fr_options *options, void *field, const char *text) {
    (void)options;
    return set_either(field, text, "false", "true");
}

static outcome set_mode(fr_options *options, void *field, const char *text) {
    (void)options;
    return set_either(field, text, "sequential", "parallel");
}

static outcome set_precision(fr_options *options, void *field, const char *text) {
    (void)options;
    return set_either(field, text, "exact", "fast");
}

/* ONNX Runtime lets a negative count pass as the default. */
static outcome set_threads(fr_options *options, void *field, const char *text) {
    (void)options;
    return set_integer(field, text, INT_MIN, MOST_THREADS);
}

static outcome set_severity(fr_options *options, void *field, const char *text) {
    (void)options;
    return set_integer(field, text, -1, FR_LOG_FATAL);
}

static outcome set_verbosity(fr_options *options, void *field, const char *text) {
    (void)options;
    return set_integer(field, text, INT_MIN, INT_MAX);
}

static outcome set_count(fr_options *options, void *field, const char *text) {
    (void)options;
    return set_integer(field, text, 0, INT_MAX);
}

static outcome set_memory_size(fr_options *options, void *field, const char *text) {
    (void)options;
    static const char units[] = "KMG";
    char *end;
    errno = 0;
    const long long number = strtoll(text, &end, 10);
    const char *unit = *end && !end[1] ? strchr(units, *end) : NULL;
    if (end == text || errno || number < 0 || (*end && !unit))
        return REFUSED;
    size_t count;
    *(size_t *)field = fr_size_from(number, &count)
                           ? fr_size_mul(count, unit ? (size_t)1 << 10 * (unit - units + 1) : 1)
                           : SIZE_MAX;
    return ACCEPTED;
}

static outcome set_format(fr_options *options, void *field, const char *text) {
    (void)options;
    const bool is_ort = strcmp(text, "ort") == 0 || strcmp(text, "ORT") == 0;
    if (*text && !is_ort && strcmp(text, "onnx") != 0 && strcmp(text, "ONNX") != 0)
        return REFUSED;
    *(fr_format *)field = is_ort ? FR_FORMAT_ORT : *text ? FR_FORMAT_ONNX : FR_FORMAT_BY_NAME;
    return ACCEPTED;
}

static outcome set_seed(fr_options *options, void *field, const char *text) {
    (void)options;
    long long value = 0;
    if (*text && !parse_integer(text, INT64_MIN, INT64_MAX, &value))
        return REFUSED;
    *(fr_seed_option *)field = (fr_seed_option){*text != '\0', (uint64_t)value};
    return ACCEPTED;
}

static outcome set_level(fr_options *options, void *field, const char *text) {
    (void)options;
    static const struct {
        const char *name, *number;
        fr_level level;
    } levels[] = {{"disabled", "0", FR_LEVEL_DISABLED},
                  {"basic", "1", FR_LEVEL_BASIC},
                  {"extended", "2", FR_LEVEL_EXTENDED},
                  {"layout", "3", FR_LEVEL_LAYOUT},
                  {"all", "99", FR_LEVEL_ALL}};
    for (size_t i = 0; i < FR_COUNT_OF(levels); i++) {
        if (strcmp(text, levels[i].name) == 0 || strcmp(text, levels[i].number) == 0) {
            *(fr_level *)field = levels[i].level;
            return ACCEPTED;
        }
    }
    return REFUSED;
}

static outcome set_text(fr_options *options, void *field, const char *text) {
    const char *copy = fr_arena_string(&options->arena, text);
    if (copy)
        *(const char **)field = copy;
    return copy ? ACCEPTED : NO_MEMORY;
}

static outcome add_item(fr_options *options, fr_text_list *list, const char *text, size_t size) {
    const char *copy = fr_arena_text(&options->arena, text, size);
    return copy && FR_PUSH(&options->arena, list, copy) ? ACCEPTED : NO_MEMORY;
}

static outcome add_text(fr_options *options, void *field, const char *text) {
    if (*text)
        return add_item(options, field, text, strlen(text));
    ((fr_text_list *)field)->count = 0;
    return ACCEPTED;
}

/* ONNX Runtime has separated such names with commas and with semicolons. */
static outcome add_names(fr_options *options, void *field, const char *text) {
    outcome result = *text ? ACCEPTED : add_text(options, field, text);
    for (size_t size; *text && result == ACCEPTED; text += size + (text[size] != '\0')) {
        size = strcspn(text, ",;");
        result = add_item(options, field, text, size);
    }
    return result;
}

static outcome add_size(fr_options *options, void *field, const char *text) {
    const char *equals = strrchr(text, '=');
    long long size;
    if (*text && !(equals && parse_integer(equals + 1, 0, INT64_MAX, &size)))
        return REFUSED;
    return add_text(options, field, text);
}

static outcome add_provider_option(fr_options *options, void *field, const char *text) {
    const size_t name_size = strcspn(text, ".");
    if (*text && !(fr_provider_entry_named(text, name_size) && strchr(text + name_size, '=')))
        return REFUSED;
    return add_text(options, field, text);
}

static outcome set_providers(fr_options *options, void *field, const char *text) {
    (void)field;
    fr_options changed = {0};
    for (size_t size; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, ",");
        const fr_provider_entry *entry = fr_provider_entry_named(text, size);
        if (!entry)
            return REFUSED;
        if (!FR_PUSH(&options->arena, &changed.providers, entry))
            return NO_MEMORY;
    }
    options->providers = changed.providers;
    return ACCEPTED;
}

static outcome set_config_entry(fr_options *options, void *field, const char *text);

typedef struct option {
    fr_option_info info;
    setter set;
    size_t field_offset;
    const char *config_key; /* ONNX Runtime's config entry with the same meaning */
} option;

#define FIELD(name) .field_offset = offsetof(fr_options, name)
#define FLAG(name, fallback, text) {name, "true|false", fallback, .meaning = (text)}, set_flag
#define TEXT(name, values, fallback, text) {name, values, fallback, .meaning = (text)}
#define LIST(name, values, text) {name, values, "", text, true}

static const option table[] = {
    {TEXT("graph_optimization_level", "disabled|basic|extended|layout|all", "all",
          "How far the graph is rewritten before it runs."),
     set_level, FIELD(level)},
    {LIST("disabled_passes", "comma-separated names", "Optimisation passes to leave out."),
     add_names, FIELD(disabled_passes), "optimization.disable_specified_optimizers"},
    {TEXT("precision", "exact|fast", "exact",
          "With fast, products with float32 weights use 16-bit integers, and are about as exact as "
          "TF32."),
     set_precision, FIELD(is_fast)},
    {FLAG("flush_denormals", "true",
          "Whether float32 products, convolutions, attention and recurrent layers take numbers "
          "below 1.2e-38 for zero."),
     FIELD(flushes_denormals), "session.set_denormal_as_zero"},
    {TEXT("intra_op_num_threads", "an integer up to 1024", "0",
          "Threads that share the work of an operator, the caller included; 0 for the usable "
          "cores."),
     set_threads, FIELD(thread_count)},
    {TEXT("execution_mode", "sequential|parallel", "sequential",
          "Whether independent branches of the graph run at once."),
     set_mode, FIELD(is_parallel)},
    {TEXT("inter_op_num_threads", "an integer up to 1024", "0",
          "Threads that run branches in parallel mode, the caller included; 0 for the usable "
          "cores."),
     set_threads, FIELD(branch_thread_count)},
    {FLAG("use_per_session_threads", "true",
          "If false, the session shares one pool with all such sessions; the first one sizes it."),
     FIELD(has_own_threads)},
    {FLAG("allow_spinning", "true",
          "Whether an idle worker spins for up to 0.3 ms before it sleeps."),
     FIELD(spins), "session.intra_op.allow_spinning"},
    {FLAG("enable_mem_pattern", "true", "Plan values into one block, in place of allocating each."),
     FIELD(plans_memory)},
    {FLAG("enable_mem_reuse", "true", "Let a planned value take the place of a dead one."),
     FIELD(reuses_memory)},
    {FLAG("enable_cpu_mem_arena", "true", "Keep working memory from one run to the next."),
     FIELD(keeps_memory)},
    {TEXT("memory_limit", "a number of bytes, which K, M or G may follow", "0",
          "The most memory that the session may hold, to load and for all its runs; 0 for no "
          "limit."),
     set_memory_size, FIELD(memory_limit_bytes)},
    {TEXT("load_timeout_ms", "a number of milliseconds", "0",
          "The time after which creating the session fails; 0 for no limit."),
     set_count, FIELD(load_timeout_ms)},
    {TEXT("run_timeout_ms", "a number of milliseconds", "0",
          "The time after which each run fails; 0 for no limit."),
     set_count, FIELD(run_timeout_ms)},
    {FLAG("enable_profiling", "false",
          "Record the time of every node, until the profile is ended."),
     FIELD(profiles)},
    {TEXT("profile_file_prefix", "a path", "onnxruntime_profile_",
          "The start of the profile's file name; the date and time follow."),
     set_text, FIELD(profile_prefix)},
    {TEXT("log_severity_level", "an integer from -1 to 4", "-1",
          "The least severe messages to log: 0 verbose, 1 info, 2 warning, 3 error, 4 fatal; -1 "
          "for the process's default."),
     set_severity, FIELD(log.severity)},
    {TEXT("log_verbosity_level", "an integer", "0",
          "Above 0, verbose messages include every step of a run."),
     set_verbosity, FIELD(log.verbosity)},
    {TEXT("logid", "text", "", "A label for the session's messages."), set_text, FIELD(log.id)},
    {TEXT("providers", "comma-separated names of: cuda dml webgpu webgl wasm cpu", "cpu",
          "Execution providers, best first. The first that starts is used, and the CPU takes the "
          "rest."),
     set_providers, FIELD(providers)},
    {LIST("provider_option", "PROVIDER.KEY=VALUE", "An option for one of the providers."),
     add_provider_option, FIELD(provider_options)},
    {FLAG("strict_providers", "false",
          "Make a provider that cannot start an error, not a warning."),
     FIELD(providers_are_strict), "session.disable_cpu_ep_fallback"},
    {LIST("free_dimension", "NAME=SIZE", "Fixes the inputs' free dimensions of this name."),
     add_size, FIELD(sizes_by_name)},
    {LIST("free_dimension_by_denotation", "DENOTATION=SIZE",
          "Fixes the inputs' free dimensions of this denotation, such as DATA_BATCH."),
     add_size, FIELD(sizes_by_denotation)},
    {LIST("extra_output", "a name",
          "A value of the main graph to add to the outputs; * for all of them."),
     add_text, FIELD(extra_outputs)},
    {TEXT("random_seed", "a 64-bit integer", "",
          "Makes the random operators that have no seed of their own repeat from one session to "
          "the next."),
     set_seed, FIELD(seed)},
    {TEXT("external_data_folder", "a path", "",
          "Where a model's external data lies, if not beside the model."),
     set_text, FIELD(external_data_folder), "session.model_external_initializers_file_folder_path"},
    {LIST("required_initializer", "a name", "An added initializer that the model must have."),
     add_text, FIELD(required_initializers)},
    {TEXT("optimized_model_filepath", "a path", "",
          "Where to save the model once it is optimised."),
     set_text, FIELD(saved_path)},
    {TEXT("optimized_model_format", "onnx|ort", "",
          "The saved model's format; if not set, ort for a name that ends in .ort."),
     set_format, FIELD(saved_format), "session.save_model_format"},
    {TEXT("optimized_model_data_file", "a path within the saved model's folder", "",
          "A file for the saved model's weights; if not set, only a model over 2 GB gets one."),
     set_text, FIELD(saved_data_name), "session.optimized_model_external_initializers_file_name"},
    {TEXT("optimized_model_data_threshold", "a number of bytes", "1024",
          "The size from which a weight goes into that file."),
     set_count, FIELD(least_external_bytes),
     "session.optimized_model_external_initializers_min_size_in_bytes"},
    {LIST("config_entry", "KEY=VALUE",
          "One of ONNX Runtime's config entries, or ferrule.OPTION. Keys that are not known are "
          "ignored."),
     set_config_entry, .field_offset = 0},
};

static outcome set_row(fr_options *options, const option *row, const char *text) {
    return row->set(options, (char *)options + row->field_offset, text);
}

static bool is_key(const char *text, size_t size, const char *prefix, const char *name) {
    const size_t prefix_size = strlen(prefix);
    return name && size == prefix_size + strlen(name) && memcmp(text, prefix, prefix_size) == 0 &&
           memcmp(text + prefix_size, name, size - prefix_size) == 0;
}

static const option *row_of_config_entry(const char *text) {
    const size_t key_size = strcspn(text, "=");
    for (const option *row = table; text[key_size] && row < table + FR_COUNT_OF(table); row++)
        if (row->set != set_config_entry && (is_key(text, key_size, "", row->config_key) ||
                                             is_key(text, key_size, "ferrule.", row->info.name)))
            return row;
    return NULL;
}

/* Sees only the entries that stand for no option. */
static outcome set_config_entry(fr_options *options, void *field, const char *text) {
    (void)options, (void)field;
    return !*text || strchr(text, '=') ? ACCEPTED : REFUSED;
}

const fr_option_info *fr_option_at(size_t index) {
    return index < FR_COUNT_OF(table) ? &table[index].info : NULL;
}

fr_status fr_options_init(fr_options *options, fr_error *err) {
    *options = (fr_options){.allocator = &fr_system_allocator,
                            .arena = fr_arena_make(&fr_system_allocator)};
    for (size_t i = 0; i < FR_COUNT_OF(table); i++)
        if (set_row(options, &table[i], table[i].info.default_value) != ACCEPTED)
            return fr_out_of_memory(err);
    return FR_OK;
}

void fr_options_deinit(fr_options *options) {
    fr_arena_deinit(&options->arena);
}

fr_status fr_options_create(fr_options **options, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    *options = fr_allocate(&fr_system_allocator, sizeof **options);
    if (*options && fr_options_init(*options, err) == FR_OK)
        return FR_OK;
    fr_options_destroy(*options);
    *options = NULL;
    return fr_out_of_memory(err);
}

void fr_options_destroy(fr_options *options) {
    if (options)
        fr_options_deinit(options);
    fr_release(&fr_system_allocator, options, sizeof *options);
}

fr_status fr_options_set(fr_options *options, const char *name, const char *value, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    FR_REQUIRE_ARGUMENT(name, err);
    FR_REQUIRE_ARGUMENT(value, err);
    const option *row = table;
    while (row < table + FR_COUNT_OF(table) && strcmp(row->info.name, name) != 0)
        row++;
    if (row == table + FR_COUNT_OF(table)) {
        fr_error_set(err, FR_INVALID_ARGUMENT, "unknown option '%.200s'; the options are:", name);
        for (size_t i = 0; i < FR_COUNT_OF(table); i++)
            fr_error_append(err, " %s", table[i].info.name);
        return FR_INVALID_ARGUMENT;
    }
    if (row->set == set_config_entry && row_of_config_entry(value)) {
        row = row_of_config_entry(value);
        const bool is_foreign = is_key(value, strcspn(value, "="), "", row->config_key);
        value = strchr(value, '=') + 1;
        /* To ONNX Runtime, whatever is not "1" is false. */
        if (is_foreign && row->set == set_flag && strcmp(value, "1") != 0)
            value = "0";
    }
    const outcome result = set_row(options, row, value);
    if (result == REFUSED)
        return fr_fail(err, FR_INVALID_ARGUMENT, "option %s takes %s, not '%s'", row->info.name,
                       row->info.values, value);
    return result == ACCEPTED ? FR_OK : fr_out_of_memory(err);
}

static fr_status add_once(fr_options *options, fr_table *added, const char *kind, fr_string name,
                          const void *item, size_t item_bytes, fr_error *err) {
    void **slot = fr_table_slot(added, &options->arena, name.data, name.size);
    if (slot && *slot)
        return fr_fail(err, FR_INVALID_ARGUMENT, "%s '%.*s' has already been added", kind,
                       FR_TEXT_ARGS(name));
    if (slot)
        *slot = fr_arena_copy(&options->arena, item, item_bytes);
    return slot && *slot ? FR_OK : fr_out_of_memory(err);
}

fr_status fr_options_add_initializer(fr_options *options, const char *name, const fr_value *value,
                                     fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    FR_REQUIRE_ARGUMENT(name, err);
    FR_REQUIRE_ARGUMENT(value, err);
    if (value->kind != FR_TENSOR)
        return fr_fail(err, FR_INVALID_ARGUMENT, "initializer '%.256s' must be a tensor, not a %s",
                       name, fr_kind_name(value->kind));
    FR_TRY(fr_require_host(value, "an initializer", err));
    /* Without its buffer it is a view, which a session copies: the caller may go on to change it.
     */
    fr_value view = *value;
    view.buffer = NULL;
    return add_once(options, &options->initializers, "initializer", fr_text_of(name), &view,
                    sizeof view, err);
}

fr_status fr_options_add_external_file(fr_options *options, const char *name, const void *bytes,
                                       size_t size, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    FR_REQUIRE_ARGUMENT(name, err);
    if (size)
        FR_REQUIRE_ARGUMENT(bytes, err);
    const fr_source file = {.bytes = size ? bytes : "", .size = size};
    return add_once(options, &options->external_files, "external file",
                    fr_location_key(fr_text_of(name)), &file, sizeof file, err);
}

void fr_options_set_log_callback(fr_options *options, fr_log_callback callback, void *user_data) {
    options->log_callback = callback;
    options->log_user_data = user_data;
}

void fr_log_options_apply(const fr_log_options *options, fr_logger *logger) {
    if (options->severity >= 0)
        logger->least_severity = (fr_severity)options->severity;
    if (options->verbosity)
        logger->verbosity = options->verbosity;
    if (options->id[0])
        logger->id = options->id;
}
