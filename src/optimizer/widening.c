/* Narrow types: weights that may stay narrow, and 16-bit floats that are computed in float32.
 *
 * A processor computes in float32 anyway. Staying there between operators saves the conversions and
 * their rounding, and lets every fusion apply. A node that is widened is followed by a Cast back,
 * so the graph is right at every moment; its users look through that Cast if they can, and it dies.
 */
#include "ops/linalg/product.h"
#include "ops/registry.h"
#include "optimizer/passes.h"

bool fr_dequantizes(const fr_node *node) {
    return node &&
           (node->op == &fr_op_dequantize_linear || node->op == &fr_op_ms_dequantize_linear);
}

static bool is_product(const fr_node *node) {
    return node->op &&
           (fr_node_is(node, "MatMul") || fr_node_is(node, "Gemm") || fr_node_is(node, "Conv"));
}

fr_edge *fr_narrow_source(const fr_edge *edge) {
    const fr_node *cast = fr_produced_by(edge, "Cast");
    fr_edge *source = cast && edge->info.dtype == FR_FLOAT32 ? fr_node_input(cast, 0) : NULL;
    return source && source->constant && fr_dtype_in(source->constant->dtype, FR_HALVES) &&
                   source->constant->count >= FR_LEAST_NARROW_WEIGHTS
               ? source
               : NULL;
}

bool fr_suits_blocks(const fr_value *weights) {
    const fr_dtypes narrow =
        FR_ONLY(FR_INT4) | FR_ONLY(FR_UINT4) | FR_ONLY(FR_INT8) | FR_ONLY(FR_UINT8);
    return weights->rank == 2 && weights->count >= FR_LEAST_NARROW_WEIGHTS &&
           weights->count <= INT32_MAX && fr_dtype_in(weights->dtype, narrow);
}

/* A product reads quantised weights if its input is quantised too, or if they make blocks. */
static bool takes_quantized(const fr_node *product, const fr_value *weights) {
    return fr_dequantizes(fr_node_input(product, 0)->producer) ||
           (fr_node_is(product, "MatMul") && fr_suits_blocks(weights));
}

bool fr_widens_weights(const fr_node *node) {
    const bool dequantizes = fr_dequantizes(node) && fr_node_input(node, 0)->constant;
    if (!dequantizes && !(fr_node_is(node, "Cast") && fr_narrow_source(node->outputs[0])))
        return false;
    FR_EACH_USE (use, node->outputs[0]) {
        const bool is_first = use == use->node->inputs;
        if (is_product(use->node) && !is_first &&
            (!dequantizes || takes_quantized(use->node, fr_node_input(node, 0)->constant)))
            return true;
        if (!dequantizes && is_first && use->node->op == &fr_op_gather)
            return true;
    }
    return false;
}

/* ---- Computing in float32 ---- */

/* Marks the casts that restore a type. A model's own must still round. */
#define RESTORES_TYPE (SIZE_MAX - 1)

static bool is_half(const fr_edge *edge) {
    return edge && edge->info.kind == FR_TENSOR && fr_dtype_in(edge->info.dtype, FR_HALVES);
}

/* The float32 tensor of which `edge` is the rounded form, or NULL. */
static fr_edge *twin_of(const fr_edge *edge) {
    return edge && edge->producer && edge->producer->mark == RESTORES_TYPE
               ? fr_node_input(edge->producer, 0)
               : NULL;
}

static bool leaves_graph(const fr_edge *edge) {
    FR_EACH_USE (use, edge)
        if (use->node == &use->node->graph->sink)
            return true;
    return false;
}

/* A type that only the run reveals may be a half, and no Cast would be there to match the rest. */
static bool has_unknown_type(const fr_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (fr_node_input(node, i) && fr_node_input(node, i)->info.dtype == FR_UNDEFINED)
            return true;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && node->outputs[i]->info.dtype == FR_UNDEFINED)
            return true;
    return false;
}

/* Moving elements is cheaper while they are narrow, and so is updating a state, such as a decoder's
 * cache, that comes from the caller and goes back there. */
static bool gains_from_widening(const fr_node *node) {
    bool has_half = false, has_twin = false, has_foreign = false, is_fed = false;
    for (int i = 0; i < node->input_count; i++) {
        const fr_edge *x = fr_node_input(node, i);
        if (!is_half(x))
            continue;
        has_half = true;
        has_twin |= twin_of(x) != NULL;
        has_foreign |= !twin_of(x) && !x->constant;
        is_fed |= !x->producer && !x->constant;
    }
    bool gives_half = false, is_fetched = false;
    for (int i = 0; i < node->output_count; i++) {
        gives_half |= is_half(node->outputs[i]);
        is_fetched |= is_half(node->outputs[i]) && leaves_graph(node->outputs[i]);
    }
    if (!has_half || !gives_half || node->op->advance || node->op->expand ||
        fr_op_has(node->op, FR_OP_CONTAINERS | FR_OP_RANDOM))
        return false;
    if (fr_op_has(node->op, FR_OP_MOVES_FIRST | FR_OP_MOVES_ALL))
        return has_twin && !has_foreign;
    return !(is_fed && is_fetched) || (is_product(node) && fr_node_input(node, 1)->constant);
}

static fr_edge *build_cast(fr_builder *b, fr_edge *edge, fr_dtype dtype) {
    return FR_BUILD(b, "Cast", {edge}, {fr_int_attribute("to", dtype)});
}

/* A copy of the node on float32 inputs; NULL if its outputs would not follow them. */
static fr_status widened_copy(fr_builder *b, fr_node *node, fr_node **copy) {
    fr_node *wide = fr_node_create(node->graph, node, node->input_count, node->output_count);
    if (!wide)
        return fr_out_of_memory(b->err);
    wide->name = node->name;
    wide->domain = node->domain;
    wide->op_type = node->op_type;
    wide->opset = node->opset;
    wide->attributes = node->attributes;
    wide->op = node->op;
    wide->attrs = node->attrs;
    b->anchor = wide;
    for (int i = 0; i < node->input_count; i++) {
        fr_edge *x = fr_node_input(node, i);
        fr_node_set_input(wide, i,
                          twin_of(x)   ? twin_of(x)
                          : is_half(x) ? build_cast(b, x, FR_FLOAT32)
                                       : x);
    }
    b->anchor = node;
    FR_TRY(b->status);
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        fr_node_set_output(wide, i, fr_edge_create(node->graph->model, node->outputs[i]->name));
        if (!wide->outputs[i])
            return fr_out_of_memory(b->err);
    }
    const fr_status inferred = fr_node_infer(wide, b->err);
    bool follows = inferred == FR_OK;
    for (int i = 0; follows && i < node->output_count; i++)
        follows = !node->outputs[i] ||
                  wide->outputs[i]->info.dtype ==
                      (is_half(node->outputs[i]) ? FR_FLOAT32 : node->outputs[i]->info.dtype);
    *copy = follows ? wide : NULL;
    if (!follows)
        fr_node_remove(wide);
    return inferred == FR_FAIL ? FR_FAIL : FR_OK;
}

fr_status fr_widen_halves(fr_node *node, fr_error *err) {
    fr_edge *twin = twin_of(fr_node_input(node, 0));
    const bool casts = fr_node_is(node, "Cast") || fr_node_is(node, "CastLike");
    if (twin && (fr_op_has(node->op, FR_OP_READS_SHAPE_ONLY) ||
                 (fr_node_is(node, "Cast") && node->outputs[0]->info.dtype == FR_FLOAT32)))
        fr_node_set_input(node, 0, twin);
    if (casts || has_unknown_type(node) || !gains_from_widening(node))
        return FR_OK;
    fr_builder b = fr_builder_at(node, err);
    fr_node *wide;
    FR_TRY(widened_copy(&b, node, &wide));
    for (int i = 0; wide && i < node->output_count; i++) {
        fr_edge *y = wide->outputs[i];
        if (is_half(node->outputs[i]) && (y = build_cast(&b, y, node->outputs[i]->info.dtype)))
            y->producer->mark = RESTORES_TYPE;
        FR_TRY(fr_build_output(&b, i, y));
    }
    if (wide)
        fr_node_discard(node);
    return FR_OK;
}

bool fr_has_halves(const fr_model *model) {
    for (size_t i = 0; i < model->edges.count; i++)
        if (is_half(model->edges.items[i]))
            return true;
    return false;
}
