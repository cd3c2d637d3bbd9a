/* From the command line's options and initializers to a session. */
#include "session.h"

#include <stdlib.h>
#include <string.h>

#include "system.h"
#include "text.h"

static bool apply_settings(fr_options *options, setting_list settings) {
    fr_error err;
    for (const fr_property *s = settings.items; settings.count--; s++)
        if (!succeeded(fr_options_set(options, s->key, s->value, &err), &err))
            return false;
    return true;
}

/* The name is required, since a mistyped one would otherwise change nothing and say nothing. */
static bool add_initializer(fr_options *options, const char *word, fr_value **tensor) {
    char *name = format_text("%.*s", (int)strcspn(word, "="), word);
    fr_error err;
    const bool ok = fr_tensor_load_npy(value_for_name(word, name), tensor, &err) == FR_OK &&
                    fr_options_add_initializer(options, name, *tensor, &err) == FR_OK &&
                    fr_options_set(options, "required_initializer", name, &err) == FR_OK;
    if (!ok)
        fail("initializer '%s': %s", name, err.message);
    free(name);
    return ok;
}

bool open_session(const arguments *args, setting_list overrides, listener log,
                  fr_session **session) {
    fr_options *options = NULL;
    fr_error err;
    if (!succeeded(fr_options_create(&options, &err), &err))
        return false;
    fr_options_set_log_callback(options, log.callback, log.user_data);
    const word_list *initializers = &args->initializers;
    fr_value **tensors = allocate(initializers->count, sizeof(fr_value *));
    bool ok = apply_settings(options, args->settings) && apply_settings(options, overrides);
    for (size_t i = 0; ok && i < initializers->count; i++)
        ok = add_initializer(options, initializers->items[i], &tensors[i]);
    ok = ok && succeeded(fr_session_create(args->model, options, session, &err), &err);

    fr_options_destroy(options);
    for (size_t i = 0; i < initializers->count; i++)
        fr_value_destroy(tensors[i]);
    free(tensors);
    return ok;
}

bool close_session(fr_session *session) {
    const char *path = "";
    fr_error err;
    const bool ok = !session || succeeded(fr_session_end_profiling(session, &path, &err), &err);
    if (ok && path[0]) {
        fflush(stdout);
        fputs("ferrule: the profile is in ", stderr);
        put_text(stderr, path);
        fputc('\n', stderr);
    }
    fr_session_destroy(session);
    return ok;
}
