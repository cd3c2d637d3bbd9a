/* Class probabilities from the probabilities of each class against each other one. */
#ifndef FR_OPS_ML_COUPLING_H
#define FR_OPS_ML_COUPLING_H

#include "base/common.h"

typedef struct fr_coupling {
    size_t class_count;
    double *matrix;                  /* class_count squared */
    double *probabilities, *product; /* class_count each */
} fr_coupling;

/* The doubles of `room`. */
static inline size_t fr_coupling_size(size_t class_count) {
    return fr_size_mul(class_count, class_count + 2);
}

fr_coupling fr_coupling_start(double *room, size_t class_count);

/* Gives the probability that `first` beats `second`; once for each pair. */
void fr_coupling_add(fr_coupling *coupling, size_t first, size_t second, double probability);

void fr_coupling_solve(fr_coupling *coupling, float *probabilities);

#endif
