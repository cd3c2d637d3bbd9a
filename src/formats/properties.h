/* Changing the metadata of a model file without decoding the rest of it. */
#ifndef FR_FORMATS_PROPERTIES_H
#define FR_FORMATS_PROPERTIES_H

#include "formats/model.h"

typedef struct fr_property_edit {
    const fr_property *properties;
    size_t count;
    bool keeps_others;
} fr_property_edit;

/* `model` was read from `path`, for which its description is enough. */
fr_status fr_properties_write(fr_model *model, const char *path, const char *out_path,
                              const fr_property_edit *edit, fr_error *err);

#endif
