/* The files that a model's constants view: its own, and those of its external data. */
#ifndef FR_FORMATS_SOURCE_H
#define FR_FORMATS_SOURCE_H

#include "formats/loader.h"

/* The file stays open as long as the model. */
fr_status fr_source_open(fr_model *model, const char *path, const fr_source **source,
                         fr_error *err);

/* Opens a data file, once, by its path within the model's folder. */
fr_status fr_source_open_external(fr_loader *l, fr_string location, const fr_source **source);

#endif
