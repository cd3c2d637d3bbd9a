/* A MatMul of floats with dequantised weights becomes a MatMulNBits, so that they stay narrow. */
#include <string.h>

#include "optimizer/passes.h"
#include "providers/cpu/passes.h"

/* For weights that have no blocks of their own: their scales then add 3% to 8-bit ones. */
#define DEFAULT_BLOCK_SIZE 128

/* Columns that are transposed together, a cache line of each row. */
#define COLUMN_GROUP ((size_t)64)

typedef struct layout {
    size_t depth, columns, block_size, block_count;
    size_t block_stride, column_stride; /* of the scales and zero points */
    int bits;
    uint8_t offset; /* makes the numbers unsigned */
} layout;

static bool read_layout(const fr_node *node, layout *l) {
    const fr_value *w = fr_node_input(node, 0)->constant, *scale = fr_node_input(node, 1)->constant;
    const fr_edge *zero_point = fr_node_input(node, 2);
    const fr_attribute *axis = fr_node_attribute(node, "axis");
    const fr_attribute *block = fr_node_attribute(node, "block_size");
    if (!w || !scale || (zero_point && !zero_point->constant) || !fr_suits_blocks(w) ||
        scale->dtype != FR_FLOAT32 || node->outputs[0]->info.dtype != FR_FLOAT32)
        return false;
    const bool is_blocked = scale->count > 1 && block && block->i;
    *l = (layout){.depth = (size_t)w->dims[0],
                  .columns = (size_t)w->dims[1],
                  .block_size = is_blocked ? (size_t)block->i : DEFAULT_BLOCK_SIZE,
                  .block_stride = is_blocked ? (size_t)w->dims[1] : 0,
                  .column_stride = scale->count > 1,
                  .bits = w->dtype == FR_INT4 || w->dtype == FR_UINT4 ? 4 : 8};
    l->block_count = fr_ceil_div(l->depth, l->block_size);
    l->offset = w->dtype == FR_INT4 ? 8 : w->dtype == FR_INT8 ? 128 : 0;
    return (scale->count == 1 || fr_axis(axis ? axis->i : 1, 2) == !is_blocked) &&
           l->block_size >= 16 && l->block_size <= 2 * l->depth &&
           !(l->block_size & (l->block_size - 1));
}

/* Element (row, column) of `source` is at row * strides[0] + column * strides[1]; NULL has zeros.
 * The result has `length` places for each column. */
static fr_edge *pack_columns(fr_builder *b, const layout *l, const uint8_t *source,
                             const size_t strides[2], size_t rows, size_t length) {
    const size_t bits = (size_t)l->bits, column_bytes = fr_ceil_div(length * bits, 8);
    fr_edge *edge =
        fr_build_constant(b, FR_UINT8, &(int64_t){(int64_t)(l->columns * column_bytes)}, 1, NULL);
    if (!edge)
        return NULL;
    uint8_t *bytes = memset(edge->constant->data, 0, edge->constant->count);
    for (size_t first = 0; first < l->columns; first += COLUMN_GROUP) {
        for (size_t row = 0; row < rows; row++) {
            for (size_t column = first; column < FR_MIN(first + COLUMN_GROUP, l->columns);
                 column++) {
                const unsigned code = source ? source[row * strides[0] + column * strides[1]] : 0;
                bytes[column * column_bytes + row * bits / 8] |=
                    (uint8_t)(((code ^ l->offset) & ((1U << bits) - 1)) << row * bits % 8);
            }
        }
    }
    return edge;
}

static fr_edge *transpose_scales(fr_builder *b, const layout *l, const char *source) {
    fr_edge *edge = fr_build_constant(b, FR_FLOAT32,
                                      &(int64_t){(int64_t)(l->columns * l->block_count)}, 1, NULL);
    for (size_t i = 0; edge && i < edge->constant->count; i++) {
        const size_t at =
            i % l->block_count * l->block_stride + i / l->block_count * l->column_stride;
        memcpy((float *)edge->constant->data + i, source + at * sizeof(float), sizeof(float));
    }
    return edge;
}

fr_status fr_cpu_keep_weights_quantized(fr_node *node, fr_error *err) {
    if (!fr_cpu_owns(node->graph, node) || !fr_node_is(node, "MatMul"))
        return FR_OK;
    fr_node *weights = fr_private_producer(node, fr_node_input(node, 1));
    layout l;
    if (!weights || !fr_dequantizes(weights) || !read_layout(weights, &l) ||
        node->outputs[0]->info.rank == FR_UNKNOWN_RANK)
        return FR_OK;
    const fr_edge *zero_point = fr_node_input(weights, 2);
    fr_builder b = fr_builder_at(node, err);
    fr_edge *codes = pack_columns(&b, &l, fr_node_input(weights, 0)->constant->data,
                                  (size_t[]){l.columns, 1}, l.depth, l.block_count * l.block_size);
    fr_edge *scales = transpose_scales(&b, &l, fr_node_input(weights, 1)->constant->data);
    fr_edge *zero_points =
        pack_columns(&b, &l, zero_point ? zero_point->constant->data : NULL,
                     (size_t[]){l.block_stride, l.column_stride}, l.block_count, l.block_count);
    fr_edge *y = FR_BUILD(
        &b, "MatMulNBits", {fr_node_input(node, 0), codes, scales, zero_points},
        {fr_int_attribute("K", (int64_t)l.depth), fr_int_attribute("N", (int64_t)l.columns),
         fr_int_attribute("bits", l.bits), fr_int_attribute("block_size", (int64_t)l.block_size)},
        .domain = FR_DOMAIN_MICROSOFT);
    FR_TRY(b.status);
    y->info = node->outputs[0]->info; /* so that later nodes' symbols still relate to it */
    fr_node_bypass(node, y);
    fr_node_discard(weights);
    return FR_OK;
}
