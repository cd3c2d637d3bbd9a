/* Products of floats with weights that stay narrow in memory, and are widened a tile at a time. */
#ifndef FR_OPS_QUANTIZE_NARROW_PRODUCT_H
#define FR_OPS_QUANTIZE_NARROW_PRODUCT_H

#include "ops/linalg/product.h"

/* Such operators state the shape of their weights in attributes. */
typedef struct fr_narrow_shape {
    size_t depth, columns, block_size;
} fr_narrow_shape;

/* Reads K, N and block_size. */
fr_status fr_narrow_parse(fr_parser *parser, fr_narrow_shape *shape);

/* Checks input 0, bytes at input 1 and scales at input 2, and describes the output. */
fr_status fr_narrow_infer(fr_inference *inference, size_t depth, size_t columns);

/* Checks the number of an input's elements. Passes if it is omitted. */
fr_status fr_expect_count(fr_inference *inference, int input, const char *name, uint64_t count);

/* Makes a float32 panel, as in gemm.h, of rows [first, first + depth) from `column` on. */
typedef void (*fr_widen_panel)(const void *weights, float *panel, size_t column, size_t first,
                               size_t depth);

/* Output 0 becomes input 0 times the weights, plus `bias` unless that is NULL. */
fr_status fr_narrow_multiply(fr_call *call, size_t depth, fr_widen_panel widen, const void *weights,
                             const float *bias);

/* Element `index` of integers of 2, 4 or 8 bits that fill bytes from their lowest bits. */
static inline int fr_packed_integer(const uint8_t *bytes, size_t index, int bits) {
    const size_t per_byte = (size_t)(8 / bits);
    return bytes[index / per_byte] >> (index % per_byte * (size_t)bits) & ((1 << bits) - 1);
}

/* Reads the attribute that gives that width. */
fr_status fr_parse_bits(fr_parser *parser, int *bits);

#endif
