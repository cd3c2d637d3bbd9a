/* The provider for any GPU that WebGPU reaches. These two are its entry in the catalogue. */
#ifndef FR_PROVIDERS_WEBGPU_WEBGPU_H
#define FR_PROVIDERS_WEBGPU_WEBGPU_H

#include "runtime/provider.h"

fr_status fr_webgpu_start(const fr_property *options, size_t option_count,
                          const fr_provider **provider, fr_error *err);
fr_status fr_webgpu_find_device(int number, fr_device **device, fr_error *err);

#endif
