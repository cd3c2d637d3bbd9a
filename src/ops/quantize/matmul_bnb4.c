/* onnxruntime's MatMulBnb4: floats times weights in the 4-bit codes of bitsandbytes. The weights
 * are [N, K], flattened into blocks that ignore rows, with the earlier of two in a byte's high
 * bits. */
#include <string.h>

#include "ops/linalg/matrices.h"
#include "ops/quantize/narrow_product.h"
#include "ops/registry.h"

enum { A, B, SCALES, INPUT_COUNT };

/* FP4, then NF4. */
static const float code_values[2][16] = {
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F, -1.0F / 192, -2.0F / 3, -1,
     -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928010F, -0.5250730515F, -0.3949174881F, -0.2844413817F, -0.1847734302F,
     -0.0910500363F, 0, 0.0795802996F, 0.1609302014F, 0.2461123019F, 0.3379152417F, 0.4407098293F,
     0.5626170039F, 0.7229568362F, 1}};

typedef struct bnb4_attrs {
    size_t depth, columns, depth_stride, column_stride;
    int block_size_log2;
    const float *values;
} bnb4_attrs;

static fr_status bnb4_parse(fr_parser *parser, void *attrs) {
    fr_narrow_shape shape;
    FR_TRY(fr_narrow_parse(parser, &shape));
    bnb4_attrs *own = attrs;
    *own = fr_attr_bool(parser, "transB", true)
               ? (bnb4_attrs){shape.depth, shape.columns, 1, .column_stride = shape.depth}
               : (bnb4_attrs){shape.columns, shape.depth, shape.depth, .column_stride = 1};
    own->block_size_log2 = __builtin_ctzll(shape.block_size);
    fr_attr_require(parser, "quant_type");
    own->values = code_values[fr_attr_int_in(parser, "quant_type", 0, 0, 1)];
    fr_attr_ignore(parser, "training_mode");
    return FR_OK;
}

static fr_status bnb4_infer(fr_inference *inference) {
    const bnb4_attrs *own = inference->attrs;
    const uint64_t count = (uint64_t)own->depth * own->columns;
    const uint64_t block_size = (uint64_t)1 << own->block_size_log2;
    FR_TRY(fr_narrow_infer(inference, own->depth, own->columns));
    FR_TRY(fr_expect_count(inference, B, "B", (count + 1) / 2));
    return fr_expect_count(inference, SCALES, "absmax", (count + block_size - 1) / block_size);
}

typedef struct bnb4_weights {
    bnb4_attrs attrs;
    const uint8_t *codes;
    const float *scales;
    size_t panel_width;
} bnb4_weights;

static void widen_panel(const void *weights, float *panel, size_t column, size_t first,
                        size_t depth) {
    const bnb4_weights w = *(const bnb4_weights *)weights;
    const size_t columns = FR_MIN(w.panel_width, w.attrs.columns - column);
    if (columns < w.panel_width)
        memset(panel, 0, depth * w.panel_width * sizeof *panel);
    for (size_t i = 0; i < columns; i++) {
        size_t at = (column + i) * w.attrs.column_stride + first * w.attrs.depth_stride;
        for (size_t k = 0; k < depth; k++, at += w.attrs.depth_stride) {
            const int code = w.codes[at / 2] >> (~at & 1) * 4 & 0xF;
            panel[k * w.panel_width + i] =
                w.attrs.values[code] * w.scales[at >> w.attrs.block_size_log2];
        }
    }
}

static fr_status bnb4_run(fr_call *call) {
    const bnb4_weights weights = {*(const bnb4_attrs *)call->attrs, call->inputs[B]->data,
                                  fr_call_read(call, SCALES, FR_FLOAT32),
                                  call->kernels->gemm->tile_columns};
    if (!weights.scales)
        return fr_out_of_memory(call->err);
    return fr_narrow_multiply(call, weights.attrs.depth, widen_panel, &weights, NULL);
}

const fr_op fr_op_matmul_bnb4 = {
    .name = "MatMulBnb4",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {INPUT_COUNT, INPUT_COUNT},
    .outputs = {1, 1},
    .attrs_size = sizeof(bnb4_attrs),
    .parse = bnb4_parse,
    .infer = bnb4_infer,
    .run = bnb4_run,
    .count_operations = fr_matrices_count_operations,
};
