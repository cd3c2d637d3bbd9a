/* The changes that options make to a model as it was read. */
#ifndef FR_SESSION_OVERRIDES_H
#define FR_SESSION_OVERRIDES_H

#include "session/options.h"

/* Fixes free dimensions and adds outputs. */
fr_status fr_apply_overrides(fr_model *model, const fr_options *options, fr_error *err);

#endif
