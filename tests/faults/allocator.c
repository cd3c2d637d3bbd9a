#include "allocator.h"

#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/allocator.h"
#include "guarded_memory.h"

/* Some cases ask for absurd amounts, to see them refused. */
#define LARGEST_BLOCK_BYTES ((size_t)1 << 30)

/* Enough to pass through the arena and the helpers that many callers share. */
#define SITE_FRAMES 9

static fault plan;
static uint64_t *noted_sites;
static size_t noted_capacity;
static void *refused_stack[SITE_FRAMES];
static int refused_depth;
static bool is_guarded;
static atomic_size_t requests, refused_blocks, refused_threads, live_blocks, live_bytes;

/* Relaxed, since to order the threads here would hide races from the thread sanitizer. */
static size_t add(atomic_size_t *counter, size_t amount) {
    return atomic_fetch_add_explicit(counter, amount, memory_order_relaxed) + amount;
}

void faults_start(fault planned) {
    plan = planned;
    refused_depth = 0;
    requests = refused_blocks = refused_threads = 0;
}

tally faults_stop(void) {
    plan = (fault){0};
    noted_capacity = 0;
    return (tally){requests, refused_blocks, refused_threads};
}

void faults_note_sites(uint64_t *sites, size_t capacity) {
    noted_sites = sites;
    noted_capacity = capacity;
}

void faults_print_stack(void) {
    backtrace_symbols_fd(refused_stack, refused_depth, STDERR_FILENO);
}

holdings live_memory(void) {
    return (holdings){live_blocks, live_bytes};
}

void guard_all_blocks(void) {
    is_guarded = true;
}

static uint64_t hash_of_call_stack(void) {
    void *frames[SITE_FRAMES];
    uint64_t hash = 0;
    for (int i = backtrace(frames, SITE_FRAMES); i-- > 0;)
        hash = (hash ^ hash >> 29 ^ (uintptr_t)frames[i]) * 0x9e3779b97f4a7c15U;
    return hash;
}

static bool is_refused(atomic_size_t *refusals) {
    const size_t number = add(&requests, 1);
    if (number <= noted_capacity)
        noted_sites[number - 1] = hash_of_call_stack();
    if (number == plan.request)
        refused_depth = backtrace(refused_stack, FR_COUNT_OF(refused_stack));
    const bool refused = plan.is_lasting ? number >= plan.request : number == plan.request;
    add(refusals, refused);
    return refused;
}

static void *allocate(const fr_allocator *self, size_t size_bytes) {
    (void)self;
    if (is_refused(&refused_blocks) || size_bytes > LARGEST_BLOCK_BYTES)
        return NULL;
    void *memory = is_guarded ? guarded_allocate(size_bytes) : NULL;
    if (!memory && posix_memalign(&memory, FR_ALIGNMENT, FR_MAX(size_bytes, 1)) != 0)
        return NULL;
    add(&live_blocks, 1);
    add(&live_bytes, size_bytes);
    return memory;
}

static void release(const fr_allocator *self, void *memory, size_t size_bytes) {
    (void)self;
    add(&live_blocks, -(size_t)1);
    add(&live_bytes, -size_bytes);
    if (!is_guarded || !guarded_release(memory, size_bytes))
        free(memory);
}

const fr_allocator fr_system_allocator = {.allocate = allocate, .release = release};

void fr_system_trim(void) {}

/* The linker's --wrap dictates these names. NOLINTBEGIN(bugprone-reserved-identifier) */
typedef int thread_creator(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
thread_creator __real_pthread_create, __wrap_pthread_create;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
    return is_refused(&refused_threads)
               ? EAGAIN
               : __real_pthread_create(thread, attributes, start, argument);
}
/* NOLINTEND(bugprone-reserved-identifier) */
