/* Optimising a session's model, and saving it on the way if the options ask for that. */
#ifndef FR_SESSION_SAVING_H
#define FR_SESSION_SAVING_H

#include "session/options.h"

fr_status fr_optimize_and_save(fr_model *model, const fr_options *options,
                               const fr_optimization *optimization, fr_error *err);

#endif
