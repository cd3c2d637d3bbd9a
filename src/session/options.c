#include "session/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "providers/cpu/cpu.h"
#include "session/api.h"

#define MOST_THREADS 1024

/* Best first. */
static const fr_provider *const built_providers[] = {&fr_cpu_provider};

static bool parse_integer(const char *text, long least, long most, long *value) {
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    return end != text && !*end && !errno && *value >= least && *value <= most;
}

/* ONNX Runtime lets a negative count pass as the default. */
static bool set_threads(fr_options *options, const char *text) {
    long count;
    if (!parse_integer(text, INT_MIN, MOST_THREADS, &count))
        return false;
    options->thread_count = (size_t)FR_MAX(count, 0);
    return true;
}

static bool set_level(fr_options *options, const char *text) {
    static const struct {
        const char *name;
        fr_level level;
    } levels[] = {{"disabled", FR_LEVEL_DISABLED},
                  {"basic", FR_LEVEL_BASIC},
                  {"extended", FR_LEVEL_EXTENDED},
                  {"layout", FR_LEVEL_LAYOUT},
                  {"all", FR_LEVEL_ALL}};
    long number;
    const bool is_number = parse_integer(text, 0, FR_LEVEL_ALL, &number);
    for (size_t i = 0; i < FR_COUNT_OF(levels); i++) {
        if (is_number ? number == (long)levels[i].level : strcmp(text, levels[i].name) == 0) {
            options->level = levels[i].level;
            return true;
        }
    }
    return false;
}

static bool set_severity(fr_options *options, const char *text) {
    long severity;
    if (!parse_integer(text, -1, FR_LOG_FATAL, &severity))
        return false;
    options->logger.least_severity = severity < 0 ? FR_LOG_WARNING : (fr_severity)severity;
    return true;
}

static const fr_provider *find_provider(const char *name, size_t size) {
    for (size_t i = 0; i < FR_COUNT_OF(built_providers); i++)
        if (strlen(built_providers[i]->name) == size &&
            !memcmp(built_providers[i]->name, name, size))
            return built_providers[i];
    return NULL;
}

static void add_provider(fr_options *options, const fr_provider *provider) {
    for (size_t i = 0; i < options->provider_count; i++)
        if (options->providers[i] == provider)
            return;
    options->providers[options->provider_count++] = provider;
}

static bool set_providers(fr_options *options, const char *text) {
    options->provider_count = 0;
    while (*text) {
        const size_t size = strcspn(text, ",");
        const fr_provider *provider = find_provider(text, size);
        if (!provider)
            return false;
        add_provider(options, provider);
        text += size + (text[size] == ',');
    }
    add_provider(options, &fr_cpu_provider);
    return true;
}

static bool set_external_data_folder(fr_options *options, const char *text) {
    const size_t size = strlen(text) + 1;
    if (size > sizeof options->external_data_folder)
        return false;
    memcpy(options->external_data_folder, text, size);
    return true;
}

typedef struct option {
    fr_option_info info;
    bool (*set)(fr_options *options, const char *text);
} option;

static const option table[] = {
    {{"intra_op_num_threads", "an integer up to 1024", "0",
      "Threads that share the work of an operator, the caller included; 0 for the usable cores."},
     set_threads},
    {{"graph_optimization_level", "disabled|basic|extended|layout|all", "all",
      "How far the graph is rewritten before it runs."},
     set_level},
    {{"log_severity_level", "an integer from -1 to 4", "-1",
      "The least severe messages to log: 0 verbose, 1 info, 2 (or -1) warning, 3 error, 4 fatal."},
     set_severity},
    {{"providers", "a comma-separated list of: cpu", "cpu",
      "Execution providers, best first. The CPU runs whatever the others leave."},
     set_providers},
    {{"external_data_folder", "a path", "",
      "Where a model's external data lies, if not beside the model."},
     set_external_data_folder},
};

const fr_option_info *fr_option_at(size_t index) {
    return index < FR_COUNT_OF(table) ? &table[index].info : NULL;
}

const char *fr_provider_at(size_t index) {
    return index < FR_COUNT_OF(built_providers) ? built_providers[index]->name : NULL;
}

void fr_options_init(fr_options *options) {
    options->allocator = &fr_system_allocator;
    for (size_t i = 0; i < FR_COUNT_OF(table); i++)
        table[i].set(options, table[i].info.default_value);
}

fr_status fr_options_create(fr_options **options, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    *options = fr_allocate(&fr_system_allocator, sizeof **options);
    if (!*options)
        return fr_out_of_memory(err);
    fr_options_init(*options);
    return FR_OK;
}

void fr_options_destroy(fr_options *options) {
    fr_release(&fr_system_allocator, options, sizeof *options);
}

fr_status fr_options_set(fr_options *options, const char *name, const char *value, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(options, err);
    FR_REQUIRE_ARGUMENT(name, err);
    FR_REQUIRE_ARGUMENT(value, err);
    for (const option *row = table; row < table + FR_COUNT_OF(table); row++) {
        if (strcmp(row->info.name, name) != 0)
            continue;
        fr_options changed = *options;
        if (!row->set(&changed, value))
            return fr_fail(err, FR_INVALID_ARGUMENT, "option %s takes %s, not '%s'", name,
                           row->info.values, value);
        *options = changed;
        return FR_OK;
    }
    fr_error_set(err, FR_INVALID_ARGUMENT, "unknown option '%.200s'; the options are:", name);
    for (size_t i = 0; i < FR_COUNT_OF(table); i++)
        fr_error_append(err, " %s", table[i].info.name);
    return FR_INVALID_ARGUMENT;
}
