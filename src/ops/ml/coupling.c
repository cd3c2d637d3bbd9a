/* The second method of Wu, Lin and Weng, "Probability Estimates for Multi-class Classification by
 * Pairwise Coupling": minimise p'Qp over the p that sum to 1, one coordinate at a time. The limits
 * are LIBSVM's; stopping elsewhere would give other probabilities than the trained model does. */
#include "ops/ml/coupling.h"

#include <math.h>
#include <string.h>

#define LEAST_PROBABILITY 1e-7
#define TOLERANCE 0.005
#define MOST_SWEEPS 100

fr_coupling fr_coupling_start(double *room, size_t class_count) {
    memset(room, 0, fr_coupling_size(class_count) * sizeof *room);
    return (fr_coupling){class_count, room + 2 * class_count, room, room + class_count};
}

void fr_coupling_add(fr_coupling *coupling, size_t first, size_t second, double probability) {
    const size_t n = coupling->class_count;
    const double win = FR_MIN(1 - LEAST_PROBABILITY, FR_MAX(LEAST_PROBABILITY, probability));
    const double loss = 1 - win;
    double *q = coupling->matrix;
    q[first * n + first] += loss * loss;
    q[second * n + second] += win * win;
    q[first * n + second] = q[second * n + first] = -win * loss;
}

/* Sets the product Qp, and returns p'Qp. */
static double evaluate(fr_coupling *coupling) {
    const size_t n = coupling->class_count;
    double objective = 0;
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (size_t j = 0; j < n; j++)
            sum += coupling->matrix[i * n + j] * coupling->probabilities[j];
        coupling->product[i] = sum;
        objective += sum * coupling->probabilities[i];
    }
    return objective;
}

/* At the minimum, every element of Qp equals p'Qp. */
static bool is_settled(const fr_coupling *coupling, double objective) {
    for (size_t i = 0; i < coupling->class_count; i++)
        if (fabs(coupling->product[i] - objective) >= TOLERANCE / (double)coupling->class_count)
            return false;
    return true;
}

static void sweep(fr_coupling *coupling, double objective) {
    const size_t n = coupling->class_count;
    double *p = coupling->probabilities, *product = coupling->product;
    for (size_t i = 0; i < n; i++) {
        const double *row = coupling->matrix + i * n;
        const double step = (objective - product[i]) / row[i], shrink = 1 / (1 + step);
        objective = (objective + step * (step * row[i] + 2 * product[i])) * shrink * shrink;
        p[i] += step;
        for (size_t j = 0; j < n; j++) {
            product[j] = (product[j] + step * row[j]) * shrink;
            p[j] *= shrink;
        }
    }
}

void fr_coupling_solve(fr_coupling *coupling, float *probabilities) {
    for (size_t i = 0; i < coupling->class_count; i++)
        coupling->probabilities[i] = 1 / (double)coupling->class_count;
    double objective = evaluate(coupling);
    for (int i = 0; i < MOST_SWEEPS && !is_settled(coupling, objective); i++) {
        sweep(coupling, objective);
        objective = evaluate(coupling);
    }
    for (size_t i = 0; i < coupling->class_count; i++)
        probabilities[i] = isnan(objective) ? NAN : (float)coupling->probabilities[i];
}
