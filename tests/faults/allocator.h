/* The library's allocator in `torture`. It keeps accounts, and fails when it is told to.
 *
 * A request is an allocation or the creation of a thread. Requests are numbered from 1. */
#ifndef FR_TESTS_FAULTS_ALLOCATOR_H
#define FR_TESTS_FAULTS_ALLOCATOR_H

#include "base/common.h"

typedef struct fault {
    size_t request;  /* the one that fails; 0 for none */
    bool is_lasting; /* all later ones fail too */
} fault;

typedef struct tally {
    size_t requests, refused_blocks, refused_threads;
} tally;

void faults_start(fault planned);
tally faults_stop(void);

/* Until the next stop, writes a hash of each request's call stack to `sites[number - 1]`. */
void faults_note_sites(uint64_t *sites, size_t capacity);

/* Of the request that was refused, as offsets for addr2line. Safe in a signal handler. */
void faults_print_stack(void);

typedef struct holdings {
    size_t blocks, bytes;
} holdings;

holdings live_memory(void);

/* Puts all blocks between guard pages. To be called before the first allocation. */
void guard_all_blocks(void);

#endif
