/* Optimising a model so that it can be written to a file. */
#ifndef FR_OPTIMIZER_SAVING_H
#define FR_OPTIMIZER_SAVING_H

#include "formats/model.h"
#include "optimizer/optimizer.h"

/* Like fr_optimize, but makes only those changes that the model's own opsets can express, and lists
 * the opsets in `file`, whose format is decided. To be run, the model then needs fr_optimize. */
fr_status fr_optimize_for_file(fr_model *model, const fr_optimization *settings,
                               fr_write_settings *file, fr_error *err);

#endif
