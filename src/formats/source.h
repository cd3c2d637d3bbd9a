/* The files that a model's constants view: its own, and those of its external data. */
#ifndef FR_FORMATS_SOURCE_H
#define FR_FORMATS_SOURCE_H

#include "formats/loader.h"

/* The file stays open as long as the model. */
fr_status fr_source_open(fr_model *model, const char *path, const fr_source **source,
                         fr_error *err);

/* Lets the system drop all the files from memory. */
void fr_source_evict_all(const fr_model *model);

/* Judges the text alone, so that a model cannot learn what exists elsewhere. */
bool fr_location_stays_inside(const char *location);

/* Opens a data file, once, by its path within the model's folder. */
fr_status fr_source_open_external(fr_loader *l, fr_string location, const fr_source **source);

#endif
