/* A dimension is a number, an interned expression over symbols, or unknown.
 *
 * One shape rule serves the optimizer, which has symbols, and binding, where every dimension is a
 * number and `symbols` is NULL. Arithmetic never fails: overflow, division by zero, an expression
 * that grows too large and lack of memory all give an unknown. */
#ifndef FR_TENSOR_DIM_H
#define FR_TENSOR_DIM_H

#include "base/table.h"

/* A number stands for itself, except in one band of huge negative values that no model uses (the
 * customary INT64_MIN is outside it). The band starts with "unknown"; expressions follow. */
typedef struct fr_dim {
    int64_t bits;
} fr_dim;

#define FR_DIM_BAND_SIZE ((int64_t)1 << 32)
#define FR_DIM_BAND_START (INT64_MIN + FR_DIM_BAND_SIZE)
#define FR_DIM_UNKNOWN ((fr_dim){FR_DIM_BAND_START})

/* The expressions of one model. Starts zeroed but for its arena. */
typedef struct fr_symbols {
    fr_arena *arena;
    FR_VECTOR(const struct fr_polynomial *) expressions;
    FR_VECTOR(struct fr_atom *) atoms;
    fr_table expression_index, atom_index;
} fr_symbols;

static inline bool fr_dim_is_number(fr_dim dim) {
    return (uint64_t)dim.bits - (uint64_t)FR_DIM_BAND_START >= (uint64_t)FR_DIM_BAND_SIZE;
}

static inline bool fr_dim_is_unknown(fr_dim dim) {
    return dim.bits == FR_DIM_BAND_START;
}

static inline fr_dim fr_dim_of(int64_t number) {
    const fr_dim dim = {number};
    return fr_dim_is_number(dim) ? dim : FR_DIM_UNKNOWN;
}

/* The number, or `fallback` if it is not one. */
static inline int64_t fr_dim_or(fr_dim dim, int64_t fallback) {
    return fr_dim_is_number(dim) ? dim.bits : fallback;
}

/* These three answer true only for what is certain. */
static inline bool fr_dim_is(fr_dim dim, int64_t number) {
    return dim.bits == number;
}

static inline bool fr_dim_same(fr_dim a, fr_dim b) {
    return a.bits == b.bits && !fr_dim_is_unknown(a);
}

static inline bool fr_dim_differ(fr_dim a, fr_dim b) {
    return a.bits != b.bits && fr_dim_is_number(a) && fr_dim_is_number(b);
}

/* True if it is certainly not negative. Symbols stand for sizes. */
bool fr_dim_is_size(const fr_symbols *symbols, fr_dim dim);

/* A size about which nothing is known, except that it equals itself. */
fr_dim fr_dim_symbol(fr_symbols *symbols);

fr_dim fr_dim_add_symbolic(fr_symbols *symbols, fr_dim a, fr_dim b);
fr_dim fr_dim_mul_symbolic(fr_symbols *symbols, fr_dim a, fr_dim b);

static inline fr_dim fr_dim_add(fr_symbols *symbols, fr_dim a, fr_dim b) {
    int64_t sum;
    if (!fr_dim_is_number(a) || !fr_dim_is_number(b))
        return fr_dim_add_symbolic(symbols, a, b);
    return __builtin_add_overflow(a.bits, b.bits, &sum) ? FR_DIM_UNKNOWN : fr_dim_of(sum);
}

static inline fr_dim fr_dim_mul(fr_symbols *symbols, fr_dim a, fr_dim b) {
    int64_t product;
    if (!fr_dim_is_number(a) || !fr_dim_is_number(b))
        return fr_dim_mul_symbolic(symbols, a, b);
    return __builtin_mul_overflow(a.bits, b.bits, &product) ? FR_DIM_UNKNOWN : fr_dim_of(product);
}

fr_dim fr_dim_sub(fr_symbols *symbols, fr_dim a, fr_dim b);

/* Rounds towards minus infinity. */
fr_dim fr_dim_div(fr_symbols *symbols, fr_dim a, fr_dim b);
fr_dim fr_dim_min(fr_symbols *symbols, fr_dim a, fr_dim b);
fr_dim fr_dim_max(fr_symbols *symbols, fr_dim a, fr_dim b);

/* The size that two sizes broadcast to. False if they certainly cannot. */
bool fr_dim_broadcast(fr_symbols *symbols, fr_dim a, fr_dim b, fr_dim *result);

#endif
