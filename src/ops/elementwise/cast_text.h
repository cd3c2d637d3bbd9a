/* Cast between numbers and strings, whatever the locale of the process. */
#ifndef FR_OPS_ELEMENTWISE_CAST_TEXT_H
#define FR_OPS_ELEMENTWISE_CAST_TEXT_H

#include "ops/op.h"
#include "tensor/convert.h"

/* Both make output 0 from input 0. */
fr_status fr_cast_to_text(fr_call *call);
fr_status fr_cast_from_text(fr_call *call, fr_narrowing narrowing);

#endif
