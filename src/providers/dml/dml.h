/* The provider for any Direct3D 12 GPU, through DirectML. This is its entry in the catalogue. */
#ifndef FR_PROVIDERS_DML_DML_H
#define FR_PROVIDERS_DML_DML_H

#include "runtime/provider.h"

fr_status fr_dml_start(const fr_property *options, size_t option_count,
                       const fr_provider **provider, fr_error *err);

#endif
