/* The provider for a browser's WebGL 2. This is its entry in the catalogue. */
#ifndef FR_PROVIDERS_WEBGL_WEBGL_H
#define FR_PROVIDERS_WEBGL_WEBGL_H

#include "runtime/provider.h"

fr_status fr_webgl_start(const fr_property *options, size_t option_count,
                         const fr_provider **provider, fr_error *err);

#endif
