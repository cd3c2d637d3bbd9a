#include "base/cpu.h"

#include "base/wasm/host.h"

bool fr_cpu_has_avx512(void) {
    return false;
}

size_t fr_cpu_usable_cores(void) {
    return fr_host_thread_count();
}
