/* The product of two matrices of bytes, behind every operator that multiplies quantised tensors:
 *
 *     C = finish((A - a_zero_points) (B - b_zero_points) + bias) */
#ifndef FR_OPS_QUANTIZE_PRODUCT_H
#define FR_OPS_QUANTIZE_PRODUCT_H

#include "kernels/integer_gemm.h"
#include "ops/linalg/product.h"
#include "ops/quantize/parameters.h"

/* B after packing. */
typedef struct fr_packed_integers {
    const int8_t *panels; /* NULL if not packed yet */
    size_t depth, columns, groups;
} fr_packed_integers;

/* In these two, `weights` describes bytes, and its `data` is filled in from the input. The first
 * does nothing unless that is a constant; the second, if it is packed already. */
fr_status fr_pack_constant_integers(fr_preparer *preparer, int input, fr_weights weights,
                                    fr_packed_integers *packed);
fr_status fr_pack_integers_for_call(fr_call *call, int input, fr_weights weights,
                                    fr_packed_integers *packed);

fr_packed_integers fr_packed_integers_group(const fr_kernels *kernels, fr_packed_integers packed,
                                            size_t group);

/* Fills in the zero points and scales of `count` columns of B; a scale is the operand's, times
 * `a_scale`, over `y_scale`. */
fr_status fr_read_column_parameters(fr_call *call, fr_quantized b, size_t count, float a_scale,
                                    float y_scale, fr_finish *finish);

/* The same for the columns from `column` on. */
fr_finish fr_finish_from(fr_finish finish, size_t column);

/* How sums become an output of this type, with nothing added and no needless clamp. */
fr_finish fr_finish_for(fr_dtype dtype, float zero_point);

static inline uint8_t fr_flip_to_unsigned(fr_dtype dtype) {
    return dtype == FR_INT8 ? FR_SIGN_FLIP : 0;
}

/* The starts of consecutive rows of A on a grid. */
typedef struct fr_row_cursor {
    const fr_row_grid *grid;
    size_t offset, position[FR_MAX_RANK];
} fr_row_cursor;

void fr_row_cursor_init(fr_row_cursor *cursor, const fr_row_grid *grid, size_t row);

/* Returns the offset of the present row. */
static inline size_t fr_row_cursor_next(fr_row_cursor *cursor) {
    const fr_row_grid *grid = cursor->grid;
    const size_t offset = cursor->offset;
    for (int axis = grid->rank; axis-- > 0; cursor->position[axis] = 0) {
        cursor->offset += grid->a_strides[axis];
        if (++cursor->position[axis] < grid->dims[axis])
            break;
        cursor->offset -= grid->dims[axis] * grid->a_strides[axis];
    }
    return offset;
}

/* B's groups lie side by side in C, and meet parts of A's rows that are `a_group_stride` apart. */
typedef struct fr_integer_product {
    size_t rows;
    const uint8_t *a;
    fr_dtype a_dtype;
    int32_t a_zero_point;
    fr_packed_integers b;
    fr_finish finish;
    void *c;
    size_t c_stride;
    char *scratch; /* from fr_integer_scratch; inside a task, the thread's own part of it */
    size_t scratch_stride;

    /* The rest is optional. */
    const int32_t *row_zero_points; /* in place of a_zero_point */
    const float *row_scales;
    fr_activation activation; /* of float32 results; its bounds are in `finish` too */
    /* These three go together, in place of dense rows of A and one group. */
    const fr_row_grid *grid; /* its c_strides are not used */
    const fr_byte_spans *spans;
    size_t a_group_stride;
} fr_integer_product;

/* Gives a product the scratch memory for a depth of at most `depth`. */
fr_status fr_integer_scratch(fr_call *call, size_t depth, fr_integer_product *product);

/* Writes the results of some of a product's sums. */
void fr_finish_sums(const fr_kernels *kernels, const fr_integer_product *product,
                    const fr_sum_block *block);

void fr_multiply_integers(const fr_kernels *kernels, fr_pool *pool,
                          const fr_integer_product *product);

#endif
