/* Matrix products of quantised operands: MatMulInteger, QLinearMatMul, and onnxruntime's
 * MatMulIntegerToFloat, DynamicQuantizeMatMul, QGemm and QAttention. */
#include "ops/builder.h"
#include "ops/copy.h"
#include "ops/linalg/matrices.h"
#include "ops/quantize/fused.h"
#include "ops/registry.h"
#include "ops/transformer/multihead.h"
#include "tensor/convert.h"

/* Where an operator has its inputs. */
typedef struct signature {
    fr_quantized a, b, y;
    int bias, float_bias;
} signature;

#define NONE FR_NO_INPUT
static const signature integer_inputs = {
    {0, NONE, 2}, {1, NONE, 3}, {NONE, NONE, NONE}, NONE, NONE};
static const signature qlinear_inputs = {{0, 1, 2}, {3, 4, 5}, {NONE, 6, 7}, NONE, NONE};
static const signature to_float_inputs = {{0, 2, 4}, {1, 3, 5}, {NONE, NONE, NONE}, NONE, 6};
static const signature gemm_inputs = {{0, 1, 2}, {3, 4, 5}, {NONE, 7, 8}, 6, NONE};
static const signature attention_inputs = {{0, 3, 6}, {1, 4, 7}, {NONE, NONE, NONE}, NONE, 2};
static const signature fused_inputs = {{0, 1, 2}, {3, 4, 5}, {NONE, NONE, NONE}, NONE, NONE};

typedef fr_integer_matmul_attrs matmul_attrs;

static fr_status matmul_parse(fr_parser *parser, void *attrs) {
    (void)parser;
    ((matmul_attrs *)attrs)->alpha = 1;
    return FR_OK;
}

/* ---- Shapes ---- */

/* A parameter is single, or a vector with an element for each row of A or column of B, or has the
 * operand's shape but for a 1 along the depth; then the leading axes may all be 1 too. */
static fr_status expect_per_line(fr_inference *inference, int input, const fr_info *operand,
                                 bool is_a) {
    const fr_info *info = fr_optional_info(inference, input);
    if (operand->rank < 2)
        return fr_expect_one_or(inference, input, fr_dim_of(1));
    const fr_dim lines = operand->dims[operand->rank - 1 - is_a];
    if (!info || info->rank < 2 || fr_info_count(info) < 0 || fr_info_count(info) == 1)
        return fr_expect_one_or(inference, input, lines);
    const bool is_shared = fr_dim_is(fr_info_span(NULL, info, 0, info->rank - 2), 1);
    bool fits = fr_dim_is(info->dims[info->rank - 2 + is_a], 1) &&
                !fr_dim_differ(info->dims[info->rank - 1 - is_a], lines) &&
                (is_shared || info->rank == operand->rank);
    for (int axis = 0; fits && !is_shared && axis < info->rank - 2; axis++)
        fits = !fr_dim_differ(info->dims[axis], operand->dims[axis]);
    if (fits)
        return FR_OK;
    return fr_bad_shape(inference, "input %d has shape %s, which is not one value per %s of %s",
                        input, fr_info_shape_text(info).text, is_a ? "row" : "column",
                        fr_info_shape_text(operand).text);
}

static fr_status check_operands(fr_inference *inference, const signature *s, const fr_info *a,
                                const fr_info *b) {
    FR_TRY(fr_expect_quantized_bytes(inference, s->a));
    FR_TRY(fr_expect_quantized_bytes(inference, s->b));
    FR_TRY(fr_expect_quantized_bytes(inference, s->y));
    FR_TRY(expect_per_line(inference, s->a.scale, a, true));
    FR_TRY(expect_per_line(inference, s->a.zero_point, a, true));
    FR_TRY(expect_per_line(inference, s->b.scale, b, false));
    FR_TRY(expect_per_line(inference, s->b.zero_point, b, false));
    if (s->float_bias != NONE) {
        FR_TRY(fr_expect_dtype(inference, s->float_bias, FR_SCALE_TYPES));
        FR_TRY(fr_expect_one_or(inference, s->float_bias,
                                b->rank > 1 ? b->dims[b->rank - 1] : fr_dim_of(1)));
    }
    return fr_expect_parameters(inference, s->y, fr_dim_of(1));
}

static fr_status infer_product(fr_inference *inference, const signature *s, const fr_info *a,
                               const fr_info *b) {
    FR_TRY(check_operands(inference, s, a, b));
    const fr_info *zero_point = fr_optional_info(inference, s->y.zero_point);
    const fr_info *scale = fr_optional_info(inference, s->a.scale);
    const fr_dtype dtype = zero_point ? zero_point->dtype : scale ? scale->dtype : FR_INT32;
    return fr_matrices_infer(inference, a, b, dtype, &inference->outputs[0]);
}

static fr_status matmul_infer(fr_inference *inference) {
    const signature *s = inference->op->variant;
    return infer_product(inference, s, inference->inputs[s->a.data], inference->inputs[s->b.data]);
}

static fr_status matmul_prepare(fr_preparer *preparer, void *attrs) {
    matmul_attrs *matmul = attrs;
    const int input = ((const signature *)preparer->node->op->variant)->b.data;
    const fr_value *b = fr_prepare_constant(preparer, input);
    if (!b || b->rank == 0 || (matmul->transposes_b && b->rank != 2))
        return FR_OK;
    return fr_pack_constant_integers(preparer, input, fr_matrices_weights(b, matmul->transposes_b),
                                     &matmul->packed);
}

/* ---- Stacks of products ---- */

typedef struct stack_job {
    const fr_kernels *kernels;
    fr_pool *pool; /* for each product, when there are too few of them to share out */
    fr_matrices shape;
    fr_integer_product all; /* its arrays cover the whole stack */
} stack_job;

static void multiply_matrices(const void *context, size_t begin, size_t end, size_t thread) {
    const stack_job *job = context;
    const fr_matrices *shape = &job->shape;
    const size_t element_bytes = job->all.finish.form >= FR_SUMS_UINT8 ? 1 : sizeof(float);
    for (size_t index = begin, a_index, b_index; index < end; index++) {
        fr_batch_locate(&shape->batch, index, &a_index, &b_index);
        fr_integer_product p = job->all;
        const size_t row = a_index * shape->rows;
        p.a = shape->depth ? p.a + row * shape->depth : NULL;
        p.row_zero_points = p.row_zero_points ? p.row_zero_points + row : NULL;
        p.row_scales = p.row_scales ? p.row_scales + row : NULL;
        p.b = fr_packed_integers_group(job->kernels, p.b, b_index);
        p.finish = fr_finish_from(p.finish, b_index * shape->columns);
        const size_t start = index * shape->rows * shape->columns;
        p.c = (char *)p.c + start * element_bytes;
        p.finish.residual = p.finish.residual ? p.finish.residual + start : NULL;
        if (p.finish.byte_residual.data)
            p.finish.byte_residual.data += start;
        p.scratch += thread * p.scratch_stride;
        fr_multiply_integers(job->kernels, job->pool, &p);
    }
}

static bool varies(const fr_call *call, int input) {
    const fr_value *value = fr_optional_value(call, input);
    return value && value->count > 1;
}

static fr_status read_parameters(fr_call *call, const signature *s, const fr_matrices *shape,
                                 fr_integer_product *p) {
    const size_t rows = shape->batch.a_count * shape->rows;
    const bool has_row_scales = varies(call, s->a.scale);
    const bool has_row_zero_points = varies(call, s->a.zero_point);
    const bool has_float_bias = fr_optional_value(call, s->float_bias) != NULL;
    if (has_row_scales)
        p->row_scales = fr_read_repeated(call, s->a.scale, FR_FLOAT32, rows);
    if (has_row_zero_points)
        p->row_zero_points = fr_read_repeated(call, s->a.zero_point, FR_INT32, rows);
    if (has_float_bias)
        p->finish.float_bias = fr_read_repeated(call, s->float_bias, FR_FLOAT32, shape->columns);
    if ((has_row_scales && !p->row_scales) || (has_row_zero_points && !p->row_zero_points) ||
        (has_float_bias && !p->finish.float_bias))
        return fr_out_of_memory(call->err);
    p->a_zero_point = (int32_t)fr_scalar_or(call, s->a.zero_point, 0);
    const matmul_attrs *matmul = call->attrs;
    const size_t count = shape->batch.b_count * shape->columns;
    const float a_scale = has_row_scales ? 1 : fr_scalar_or(call, s->a.scale, 1);
    FR_TRY(fr_read_column_parameters(call, s->b, count, matmul->alpha * a_scale,
                                     fr_scalar_or(call, s->y.scale, 1), &p->finish));
    return s == &fused_inputs ? fr_integer_epilogue_apply(call, &matmul->epilogue, count, p)
                              : FR_OK;
}

/* `product` comes with its A, its C, the form of the result and any integer bias. */
static fr_status multiply(fr_call *call, const signature *s, fr_matrices shape,
                          fr_integer_product product) {
    const matmul_attrs *matmul = call->attrs;
    if (!product.c)
        return fr_out_of_memory(call->err);
    /* With one right-hand matrix, the stack on the left is one tall matrix. */
    if (shape.batch.b_count == 1)
        shape = (fr_matrices){shape.rows * shape.batch.count, shape.depth, shape.columns,
                              .batch = {.count = 1, .a_count = 1, .b_count = 1}};
    product.rows = shape.rows;
    product.a_dtype = call->inputs[s->a.data]->dtype;
    product.b = matmul->packed;
    product.c_stride = shape.columns;
    FR_TRY(fr_pack_integers_for_call(
        call, s->b.data, fr_matrices_weights(call->inputs[s->b.data], matmul->transposes_b),
        &product.b));
    FR_TRY(read_parameters(call, s, &shape, &product));
    FR_TRY(fr_integer_scratch(call, shape.depth, &product));
    const bool are_few = shape.batch.count < 2 * fr_pool_thread_count(call->pool);
    const stack_job job = {call->kernels, are_few ? call->pool : NULL, shape, product};
    fr_parallel(are_few ? NULL : call->pool, shape.batch.count,
                fr_size_mul(shape.rows * shape.columns, shape.depth) / 16 + 200, multiply_matrices,
                &job);
    return FR_OK;
}

static fr_integer_product product_into_output(fr_call *call, const signature *s, const void *a) {
    const fr_value *y = call->outputs[0];
    const fr_finish finish = fr_finish_for(y->dtype, fr_scalar_or(call, s->y.zero_point, 0));
    return (fr_integer_product){
        .a = a,
        .c = fr_call_write(call, 0, finish.form == FR_SUMS_FLOAT32 ? FR_FLOAT32 : y->dtype),
        .finish = finish};
}

static fr_status run_product(fr_call *call, const signature *s) {
    const fr_value *a = call->inputs[s->a.data];
    return multiply(call, s, fr_matrices_of(a, call->inputs[s->b.data]),
                    product_into_output(call, s, a->data));
}

static fr_status matmul_run(fr_call *call) {
    return run_product(call, call->op->variant);
}

#define MATMUL_OP(op_name, inputs_at, ...)                                                         \
    {.name = (op_name), .variant = &(inputs_at), .prepare = matmul_prepare, __VA_ARGS__}

const fr_op fr_op_matmul_integer = MATMUL_OP(
    "MatMulInteger", integer_inputs, .since_opset = 10, .inputs = {2, 4}, .outputs = {1, 1},
    .attrs_size = sizeof(matmul_attrs), .parse = matmul_parse, .infer = matmul_infer,
    .run = matmul_run, .count_operations = fr_matrices_count_operations);

const fr_op fr_op_qlinear_matmul_10 = MATMUL_OP(
    "QLinearMatMul", qlinear_inputs, .since_opset = 10, .inputs = {8, 8}, .outputs = {1, 1},
    .attrs_size = sizeof(matmul_attrs), .parse = matmul_parse, .infer = matmul_infer,
    .run = matmul_run, .count_operations = fr_matrices_count_operations);

/* ---- QLinearMatMul from opset 21, whose operands may be 8-bit floats ---- */

static fr_edge *as_float(fr_builder *b, const fr_node *node, int input) {
    return FR_BUILD(b, "Cast", {fr_node_input(node, input)}, {fr_int_attribute("to", FR_FLOAT32)});
}

/* A vector of parameters runs down A's rows. */
static fr_edge *float_parameter(fr_builder *b, const fr_node *node, int input, bool is_a) {
    const fr_info *info = &fr_node_input(node, input)->info;
    fr_edge *wide = as_float(b, node, input);
    return is_a && info->rank == 1 && fr_info_count(info) != 1
               ? FR_BUILD(b, "Unsqueeze", {wide, FR_BUILD_INTS(b, 1)})
               : wide;
}

static fr_edge *dequantize_operand(fr_builder *b, const fr_node *node, fr_quantized q, bool is_a) {
    fr_edge *centred = FR_BUILD(
        b, "Sub", {as_float(b, node, q.data), float_parameter(b, node, q.zero_point, is_a)});
    return FR_BUILD(b, "Mul", {centred, float_parameter(b, node, q.scale, is_a)});
}

static fr_status qlinear_matmul_expand(fr_builder *b, const fr_node *node) {
    const signature *s = &qlinear_inputs;
    fr_recipe integers = {.op = &fr_op_qlinear_matmul_10};
    bool has_floats = false;
    for (int i = 0; i < node->input_count; i++) {
        integers.inputs[i] = fr_node_input(node, i);
        has_floats |= fr_dtype_in(integers.inputs[i]->info.dtype, FR_FLOAT8S);
    }
    if (!has_floats)
        return fr_build_output(b, 0, fr_build(b, &integers));
    fr_edge *product = FR_BUILD(
        b, "MatMul",
        {dequantize_operand(b, node, s->a, true), dequantize_operand(b, node, s->b, false)});
    return fr_build_output(
        b, 0,
        FR_BUILD(b, "QuantizeLinear",
                 {product, as_float(b, node, s->y.scale), fr_node_input(node, s->y.zero_point)}));
}

const fr_op fr_op_qlinear_matmul = {
    .name = "QLinearMatMul",
    .since_opset = 21,
    .inputs = {8, 8},
    .outputs = {1, 1},
    .expand = qlinear_matmul_expand,
};

/* ---- MatMulIntegerToFloat and DynamicQuantizeMatMul ---- */

/* onnxruntime's optimizer takes the scales in the order of a Mul, so B's may come first. */
static signature order_scales(bool first_is_row_vector, bool second_is_single) {
    signature s = to_float_inputs;
    if (first_is_row_vector && second_is_single) {
        s.a.scale = to_float_inputs.b.scale;
        s.b.scale = to_float_inputs.a.scale;
    }
    return s;
}

static fr_status to_float_infer(fr_inference *inference) {
    const fr_info *first = inference->inputs[to_float_inputs.a.scale];
    const int64_t second_count = fr_info_count(inference->inputs[to_float_inputs.b.scale]);
    const signature s = order_scales(first->rank > 0 && !fr_dim_is(first->dims[first->rank - 1], 1),
                                     second_count == 1 || second_count < 0);
    FR_TRY(fr_expect_same_dtype(inference, s.b.scale, s.a.scale));
    return infer_product(inference, &s, inference->inputs[0], inference->inputs[1]);
}

static fr_status to_float_run(fr_call *call) {
    const fr_value *first = call->inputs[to_float_inputs.a.scale];
    const signature s = order_scales(first->rank > 0 && first->dims[first->rank - 1] != 1,
                                     call->inputs[to_float_inputs.b.scale]->count == 1);
    return run_product(call, &s);
}

const fr_op fr_op_matmul_integer_to_float = MATMUL_OP(
    "MatMulIntegerToFloat", to_float_inputs, .domain = FR_DOMAIN_MICROSOFT, .since_opset = 1,
    .inputs = {4, 7}, .outputs = {1, 1}, .attrs_size = sizeof(matmul_attrs), .parse = matmul_parse,
    .infer = to_float_infer, .run = to_float_run, .count_operations = fr_matrices_count_operations);

static fr_status dynamic_matmul_expand(fr_builder *b, const fr_node *node) {
    fr_edge *a = FR_BUILD(b, "DynamicQuantizeLinear", {fr_node_input(node, 0)}, .output_count = 3);
    if (!a)
        return b->status;
    fr_edge *const *parts = a->producer->outputs;
    return fr_build_output(b, 0,
                           FR_BUILD(b, "MatMulIntegerToFloat",
                                    {a, fr_node_input(node, 1), parts[1], fr_node_input(node, 2),
                                     parts[2], fr_node_input(node, 3), fr_node_input(node, 4)},
                                    .domain = FR_DOMAIN_MICROSOFT));
}

const fr_op fr_op_dynamic_quantize_matmul = {
    .name = "DynamicQuantizeMatMul",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {3, 5},
    .outputs = {1, 1},
    .expand = dynamic_matmul_expand,
};

/* ---- QGemm ---- */

static fr_status gemm_parse(fr_parser *parser, void *attrs) {
    matmul_attrs *matmul = attrs;
    matmul->alpha = fr_attr_float(parser, "alpha", 1);
    matmul->transposes_a = fr_attr_int(parser, "transA", 0);
    matmul->transposes_b = fr_attr_int(parser, "transB", 0);
    if (!fr_node_input(parser->node, gemm_inputs.y.scale) !=
        !fr_node_input(parser->node, gemm_inputs.y.zero_point))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "y_scale and y_zero_point must be given together");
    return FR_OK;
}

static fr_info oriented(const fr_info *matrix, bool transposes) {
    fr_info result = *matrix;
    result.dims[0] = matrix->dims[transposes];
    result.dims[1] = matrix->dims[!transposes];
    return result;
}

static fr_status gemm_infer(fr_inference *inference) {
    const matmul_attrs *matmul = inference->attrs;
    const signature *s = &gemm_inputs;
    FR_TRY(fr_expect_rank(inference, s->a.data, 2, 2));
    FR_TRY(fr_expect_rank(inference, s->b.data, 2, 2));
    FR_TRY(fr_expect_dtype(inference, s->bias, FR_ONLY(FR_INT32)));
    const fr_info a = oriented(inference->inputs[s->a.data], matmul->transposes_a);
    const fr_info b = oriented(inference->inputs[s->b.data], matmul->transposes_b);
    FR_TRY(infer_product(inference, s, &a, &b));
    return fr_expect_broadcastable(inference, s->bias, &inference->outputs[0]);
}

/* A dense copy of a matrix whose elements are the given strides apart. */
static void *copy_matrix(fr_call *call, const fr_value *source, size_t rows, size_t columns,
                         size_t row_stride, size_t column_stride) {
    const size_t size = fr_dtype_size(source->dtype);
    void *copy = fr_arena_bytes(call->scratch, fr_size_mul(rows * columns, size));
    if (copy && source->count)
        fr_copy_strided(call->kernels, call->pool, copy, (ptrdiff_t[]){(ptrdiff_t)columns, 1},
                        source->data,
                        (ptrdiff_t[]){(ptrdiff_t)row_stride, (ptrdiff_t)column_stride},
                        (size_t[]){rows, columns}, 2, size);
    return copy;
}

static fr_status gemm_run(fr_call *call) {
    const matmul_attrs *matmul = call->attrs;
    const fr_value *a = call->inputs[gemm_inputs.a.data], *bias = call->inputs[gemm_inputs.bias];
    const size_t rows = (size_t)call->outputs[0]->dims[0];
    const size_t columns = (size_t)call->outputs[0]->dims[1];
    const size_t depth = (size_t)a->dims[!matmul->transposes_a];
    fr_integer_product product = product_into_output(
        call, &gemm_inputs,
        matmul->transposes_a ? copy_matrix(call, a, rows, depth, 1, rows) : a->data);
    if (bias) {
        const size_t width = bias->rank ? (size_t)bias->dims[bias->rank - 1] : 1;
        const size_t height = bias->count / width;
        product.finish.bias = copy_matrix(call, bias, height, columns, width, width > 1);
        product.finish.bias_row_stride = height > 1 ? columns : 0;
    }
    if ((depth && !product.a) || (bias && !product.finish.bias))
        return fr_out_of_memory(call->err);
    return multiply(call, &gemm_inputs,
                    (fr_matrices){rows, depth, columns, .batch = {.count = 1, .b_count = 1}},
                    product);
}

static double gemm_count_operations(const fr_call *call) {
    return 2 * (double)call->inputs[gemm_inputs.a.data]->count * (double)call->outputs[0]->dims[1];
}

const fr_op fr_op_qgemm = MATMUL_OP(
    "QGemm", gemm_inputs, .domain = FR_DOMAIN_MICROSOFT, .since_opset = 1, .inputs = {6, 9},
    .outputs = {1, 1}, .attrs_size = sizeof(matmul_attrs), .parse = gemm_parse, .infer = gemm_infer,
    .run = gemm_run, .count_operations = gemm_count_operations);

/* ---- The CPU provider's own ---- */

static fr_status fused_infer(fr_inference *inference) {
    const matmul_attrs *matmul = inference->attrs;
    const fr_info *given = inference->inputs[FR_INTEGER_W];
    const fr_info w = matmul->transposes_b ? oriented(given, true) : *given;
    FR_TRY(infer_product(inference, &fused_inputs, inference->inputs[FR_INTEGER_X], &w));
    return fr_integer_epilogue_infer(inference, w.rank > 1 ? w.dims[w.rank - 1] : fr_dim_of(1),
                                     &matmul->epilogue);
}

static fr_status fused_run(fr_call *call) {
    const fr_value *x = call->inputs[FR_INTEGER_X], *given = call->inputs[FR_INTEGER_W];
    fr_value w = *given;
    if (((const matmul_attrs *)call->attrs)->transposes_b) {
        w.dims[0] = given->dims[1];
        w.dims[1] = given->dims[0];
    }
    return multiply(call, &fused_inputs, fr_matrices_of(x, &w),
                    product_into_output(call, &fused_inputs, x->data));
}

const fr_op fr_op_integer_matmul = MATMUL_OP(
    "IntegerMatMul", fused_inputs, .domain = FR_DOMAIN_PRIVATE,
    .inputs = {1, FR_INTEGER_INPUT_COUNT}, .outputs = {1, 1}, .attrs_size = sizeof(matmul_attrs),
    .infer = fused_infer, .run = fused_run, .count_operations = fr_matrices_count_operations);

/* ---- QAttention ---- */

enum { ATTENTION_PADDING = 5, ATTENTION_PAST = 8 };

typedef struct attention_attrs {
    matmul_attrs projection; /* first, where the product looks for it */
    fr_self_attention attention;
} attention_attrs;

static fr_status attention_parse(fr_parser *parser, void *attrs) {
    attention_attrs *own = attrs;
    own->projection.alpha = 1;
    return fr_self_attention_parse(parser, ATTENTION_PADDING, ATTENTION_PAST, NONE,
                                   &own->attention);
}

static fr_status attention_infer(fr_inference *inference) {
    const signature *s = &attention_inputs;
    FR_TRY(
        check_operands(inference, s, inference->inputs[s->a.data], inference->inputs[s->b.data]));
    return fr_self_attention_infer(inference,
                                   &((const attention_attrs *)inference->attrs)->attention,
                                   inference->inputs[s->a.scale]->dtype);
}

static fr_status attention_run(fr_call *call) {
    const fr_value *x = call->inputs[attention_inputs.a.data];
    const fr_matrices shape = fr_matrices_of(x, call->inputs[attention_inputs.b.data]);
    float *projection = FR_SCRATCH(call, float, fr_size_mul(fr_value_span(x, 0, 2), shape.columns));
    FR_TRY(multiply(call, &attention_inputs, shape,
                    (fr_integer_product){
                        .a = x->data, .c = projection, .finish = fr_finish_for(FR_FLOAT32, 0)}));
    return fr_self_attention_run(call, &((const attention_attrs *)call->attrs)->attention,
                                 projection);
}

static double attention_count_operations(const fr_call *call) {
    return fr_self_attention_operations(call, &((const attention_attrs *)call->attrs)->attention);
}

const fr_op fr_op_qattention = MATMUL_OP(
    "QAttention", attention_inputs, .domain = FR_DOMAIN_MICROSOFT, .since_opset = 1,
    .inputs = {5, ATTENTION_PAST + 1}, .outputs = {1, 2}, .attrs_size = sizeof(attention_attrs),
    .parse = attention_parse, .infer = attention_infer, .run = attention_run,
    .count_operations = attention_count_operations);
