/* Stacks of matrix products, for every numeric type: the work behind MatMul and Gemm. */
#ifndef FR_OPS_LINALG_MATRICES_H
#define FR_OPS_LINALG_MATRICES_H

#include "ops/linalg/product.h"

/* The leading axes of two operands, broadcast together. Strides count matrices. */
typedef struct fr_batch {
    int rank;
    size_t count, a_count, b_count;
    size_t dims[FR_MAX_RANK], a_strides[FR_MAX_RANK], b_strides[FR_MAX_RANK];
} fr_batch;

/* The shapes of a product in NumPy's sense, where a vector stands for one row or column. */
typedef struct fr_matrices {
    size_t rows, depth, columns;
    fr_batch batch;
} fr_matrices;

/* The shape rule for two ranked operands. */
fr_status fr_matrices_infer(fr_inference *inference, const fr_info *a, const fr_info *b,
                            fr_dtype dtype, fr_info *output);
fr_matrices fr_matrices_of(const fr_value *a, const fr_value *b);

/* Which matrices of the operands make product number `index`. */
void fr_batch_locate(const fr_batch *batch, size_t index, size_t *a_index, size_t *b_index);

/* The type that products are computed in: float32, double, or int64 with wrap-around. */
fr_dtype fr_matrices_dtype(fr_dtype dtype);

/* For fr_op.count_operations, where the last axis of input 0 is summed over. */
double fr_matrices_count_operations(const fr_call *call);

/* Input 1 as a right-hand operand, with no data yet. */
fr_weights fr_matrices_weights(const fr_value *b, bool is_transposed);

/* c = a b (+ bias, for float32 only), where b is input 1 unless it is `packed` already, and `a`
 * and `c` are dense and of the computing type. */
fr_status fr_matrices_multiply(fr_call *call, const fr_matrices *shape, const void *a,
                               bool b_is_transposed, fr_packed packed, const float *bias, void *c);

#endif
