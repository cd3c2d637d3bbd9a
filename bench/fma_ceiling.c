/* Prints how many float32 operations a second THREADS threads can do with multiply-adds alone.
 *
 * Built on the spot with -march=native, so that it uses the widest vectors the machine has.
 */
#define _POSIX_C_SOURCE 200809L

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* CHAINS independent sums: enough to hide the latency of every FMA pipe, too few to spill. */
#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 12 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif

/* A trial takes about 20 ms: long beside starting a thread, short enough to go undisturbed. */
enum { STEPS = 10000000, TRIALS = 25, MAX_THREADS = 1024 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

static double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void *multiply_add(void *unused) {
    /* Going through a volatile keeps the compiler from folding, merging or dropping the chains. */
    volatile vector opaque = (vector){0} + 0.5F;
    const vector factor = opaque;
    vector sums[CHAINS];
    for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] = opaque;
    for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 24
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] = sums[chain] * factor + factor;
    }
    for (int chain = 0; chain < CHAINS; chain++)
        opaque = sums[chain];
    return unused;
}

int main(int argc, char **argv) {
    const long threads = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (threads < 1 || threads > MAX_THREADS) {
        fprintf(stderr, "usage: fma_ceiling THREADS (1 to %d)\n", MAX_THREADS);
        return EXIT_FAILURE;
    }

    const double flops = 2.0 * LANES * CHAINS * STEPS * (double)threads;
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        pthread_t workers[MAX_THREADS];
        const double start = now_seconds();
        for (long i = 1; i < threads; i++) {
            if (pthread_create(&workers[i], NULL, multiply_add, NULL) != 0) {
                fprintf(stderr, "fma_ceiling: cannot start %ld threads\n", threads);
                return EXIT_FAILURE;
            }
        }
        multiply_add(NULL);
        for (long i = 1; i < threads; i++)
            pthread_join(workers[i], NULL);
        const double rate = flops / (now_seconds() - start);
        if (rate > best)
            best = rate;
    }
    printf("%.0f\n", best);
    return EXIT_SUCCESS;
}
