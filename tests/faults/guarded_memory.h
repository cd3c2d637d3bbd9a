/* Memory that touches a page which may be neither read nor written. Unlike a sanitizer, that page
 * also stops masked vector loads and stores, and it tests the very code that is released. */
#ifndef FR_TESTS_FAULTS_GUARDED_MEMORY_H
#define FR_TESTS_FAULTS_GUARDED_MEMORY_H

#include "base/common.h"

typedef enum guard_side { GUARD_BEFORE, GUARD_BEHIND } guard_side;

/* For the blocks to come. They start as zeros with the guard before them, and as 0xff, which is
 * NaN, with the guard behind. */
void guarded_choose_side(guard_side side);

/* Aligned to FR_ALIGNMENT, which may leave a gap before the guard; a write there aborts the
 * release. NULL when the system allows no more guards. */
void *guarded_allocate(size_t size_bytes);

/* False if the block is not one of these. */
bool guarded_release(void *memory, size_t size_bytes);

/* A read-only copy with no gap. */
const void *guarded_copy(const void *source, size_t size_bytes);
void guarded_release_copy(const void *copy, size_t size_bytes);

#endif
