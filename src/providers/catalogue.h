/* The providers that Ferrule knows by name, and starting them. */
#ifndef FR_PROVIDERS_CATALOGUE_H
#define FR_PROVIDERS_CATALOGUE_H

#include "runtime/provider.h"

typedef struct fr_provider_entry {
    const char *name;
    /* Fails with FR_PROVIDER_FAIL and the reason if the provider cannot run here. NULL if it is not
     * part of this build. With a NULL `provider` it only checks, as cheaply as it can. */
    fr_status (*start)(const fr_property *options, size_t option_count,
                       const fr_provider **provider, fr_error *err);

    /* NULL if it has no devices. */
    fr_status (*find_device)(int number, fr_device **device, fr_error *err);
} fr_provider_entry;

/* Best first; NULL past the end, or for a name that is not known. */
const fr_provider_entry *fr_provider_entry_at(size_t index);
const fr_provider_entry *fr_provider_entry_named(const char *name, size_t name_size);

fr_status fr_provider_start(const fr_provider_entry *entry, const fr_property *options,
                            size_t option_count, const fr_provider **provider, fr_error *err);

#endif
