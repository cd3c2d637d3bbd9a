/* Comparing vectors: what support-vector machines and nearest neighbours spend their time on. */
#ifndef FR_KERNELS_DISTANCE_H
#define FR_KERNELS_DISTANCE_H

#include "base/common.h"

/* Points are stored in panels, [ceil(count / FR_PANEL_POINTS)][depth][FR_PANEL_POINTS]. */
#define FR_PANEL_POINTS 16

typedef struct fr_distance_kernels {
    /* y[i][j] = |x[i] - point j|^2. Sums the squares of the differences themselves: expanding the
     * square into a matrix product would lose the digits that tell near points apart. */
    void (*squared_f32)(float *y, const float *x, size_t rows, const float *panels, size_t count,
                        size_t depth);
    void (*squared_f64)(double *y, const double *x, size_t rows, const double *panels, size_t count,
                        size_t depth);

    /* Adds up in double, since terms of both signs mostly cancel. */
    double (*dot)(const float *a, const float *b, size_t count);

    void (*root_f32)(float *x, size_t count);
    void (*root_f64)(double *x, size_t count);
} fr_distance_kernels;

#endif
