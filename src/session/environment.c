#include "session/environment.h"

#include <string.h>

#include "providers/cpu/cpu.h"
#include "session/api.h"

static atomic_int default_severity = FR_LOG_WARNING, default_verbosity;

const char *fr_version(void) {
    return FR_VERSION;
}

const char *fr_instruction_set(void) {
    return fr_kernels_get()->isa;
}

void fr_set_default_log_severity(fr_severity severity) {
    atomic_store(&default_severity, (int)FR_MIN((unsigned)severity, FR_LOG_FATAL));
}

void fr_set_default_log_verbosity(int verbosity) {
    atomic_store(&default_verbosity, verbosity);
}

fr_logger fr_default_logger(void) {
    return (fr_logger){.least_severity = (fr_severity)atomic_load(&default_severity),
                       .verbosity = atomic_load(&default_verbosity)};
}

fr_pool *fr_shared_pool(size_t thread_count, bool spins) {
    static _Atomic(fr_pool *) shared;
    fr_pool *existing = atomic_load(&shared);
    fr_pool *made = existing ? NULL : fr_pool_create(&fr_system_allocator, thread_count, spins);
    if (made && atomic_compare_exchange_strong(&shared, &existing, made))
        return made;
    fr_pool_destroy(made);
    return existing;
}

const char *fr_provider_at(size_t index) {
    const fr_provider_entry *entry = fr_provider_entry_at(index);
    return entry ? entry->name : NULL;
}

fr_status fr_provider_check(const char *name, fr_error *err) {
    FR_ENSURE_ERROR(err);
    FR_REQUIRE_ARGUMENT(name, err);
    const fr_provider_entry *entry = fr_provider_entry_named(name, strlen(name));
    return entry ? fr_provider_start(entry, NULL, 0, NULL, err)
                 : fr_fail(err, FR_INVALID_ARGUMENT, "there is no provider named '%s'", name);
}

static fr_status start_with_options(const fr_provider_entry *entry, const fr_text_list *texts,
                                    fr_arena *arena, const fr_provider **provider, fr_error *err) {
    FR_VECTOR(fr_property) own = {0};
    const size_t name_size = strlen(entry->name);
    for (size_t i = 0; i < texts->count; i++) {
        const char *text = texts->items[i];
        if (strncmp(text, entry->name, name_size) != 0 || text[name_size] != '.')
            continue;
        const char *key = text + name_size + 1;
        const size_t key_size = strcspn(key, "=");
        const fr_property option = {fr_arena_text(arena, key, key_size), key + key_size + 1};
        if (!option.key || !FR_PUSH(arena, &own, option))
            return fr_out_of_memory(err);
    }
    return fr_provider_start(entry, own.items, own.count, provider, err);
}

fr_status fr_choose_providers(const fr_options *options, const fr_logger *logger,
                              fr_provider_choice *choice, fr_error *err) {
    const fr_provider *first = &fr_cpu_provider;
    for (size_t i = 0; i < options->providers.count; i++) {
        fr_arena arena = fr_arena_make(options->allocator);
        const fr_provider *provider;
        const fr_status status = start_with_options(
            options->providers.items[i], &options->provider_options, &arena, &provider, err);
        fr_arena_deinit(&arena);
        if (status == FR_OK) {
            first = provider;
            break;
        }
        if (status != FR_PROVIDER_FAIL || options->providers_are_strict)
            return status;
        fr_log(logger, FR_LOG_WARNING, "%s", err->message);
    }
    *choice = (fr_provider_choice){{first, &fr_cpu_provider}, first == &fr_cpu_provider ? 1 : 2};
    return FR_OK;
}
