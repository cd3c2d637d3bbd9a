/* The CPU provider, which takes every node. */
#ifndef FR_PROVIDERS_CPU_CPU_H
#define FR_PROVIDERS_CPU_CPU_H

#include "runtime/provider.h"

extern const fr_provider fr_cpu_provider;

#endif
