/* Output names come from the model, so they are made safe and distinct before they name files. */
#include "save.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "system.h"
#include "text.h"

/* Leaves room, in the 255 bytes of a file name, for a number, the extension and a temporary name.
 */
enum { LONGEST_STEM = 160 };

/* Keeps letters, digits, and dots and dashes that do not come first. */
static char *safe_stem(const char *name) {
    char *stem =
        format_text("%s%.*s", !name[0] || names_a_device(name) ? "_" : "", LONGEST_STEM, name);
    for (char *c = stem; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == stem || !strchr(".-", *c)))
            *c = '_';
    return stem;
}

/* Some file systems ignore case. */
static bool is_taken(const char *path, char *const *paths, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (paths[i] && strcasecmp(paths[i], path) == 0)
            return true;
    return false;
}

static const char *extension_of(const fr_value *value) {
    return fr_value_kind(value) == FR_TENSOR ? ".npy" : "";
}

static char *distinct_path(const job *j, size_t index, const char *folder, char *const *paths) {
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    const char *extension = extension_of(j->outputs[index]);
    char *stem = safe_stem(j->output_names[index]);
    char *path = format_text("%s%s%s%s", folder, slash, stem, extension);
    for (size_t number = 2; is_taken(path, paths, j->output_count); number++) {
        free(path);
        path = format_text("%s%s%s-%zu%s", folder, slash, stem, number, extension);
    }
    free(stem);
    return path;
}

static bool save_value(const fr_value *value, const char *path) {
    if (fr_value_kind(value) == FR_TENSOR) {
        fr_error err;
        return succeeded(fr_tensor_save_npy(value, path, &err), &err);
    }
    bool ok = make_folder(path);
    for (size_t i = 0; ok && fr_value_item(value, i); i++) {
        const fr_value *item = fr_value_item(value, i);
        char *item_path = fr_value_kind(value) == FR_MAP
                              ? format_text("%s/%s.npy", path, i ? "values" : "keys")
                              : format_text("%s/%zu%s", path, i, extension_of(item));
        ok = save_value(item, item_path);
        free(item_path);
    }
    return ok;
}

bool save_outputs(const job *j, const char *folder, char **paths) {
    if (!make_folder(folder))
        return false;
    for (size_t i = 0; i < j->output_count; i++) {
        if (fr_value_kind(j->outputs[i]) == FR_NONE)
            continue;
        paths[i] = distinct_path(j, i, folder, paths);
        if (!save_value(j->outputs[i], paths[i]))
            return false;
    }
    return true;
}
