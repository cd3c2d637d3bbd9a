/* Finds attention by what it computes, whichever exporter wrote it:
 *
 *     MatMul(q, k) -> scalar factors -> masks -> Softmax -> NaN to zero -> MatMul(., v)
 *
 * The middle steps but Softmax are optional. Scalar factors on q and k go into the scale, and
 * transpositions of q, k, v and the result into strides. On the CPU, heads of k and v that are
 * repeated for several queries are read in place. Matching runs backwards from the end. */
#include <math.h>
#include <string.h>

#include "ops/builder.h"
#include "ops/movement/transpose.h"
#include "ops/node.h"
#include "providers/cpu/attention_op.h"
#include "providers/cpu/passes.h"
#include "tensor/convert.h"

/* Before an operand, which many products may share: each would walk a long run again. */
#define MOST_SKIPPED_STEPS 16

typedef struct match {
    fr_node *last; /* the product with the values */
    fr_dtype dtype;
    fr_fused_attention fused;
    fr_edge *inputs[FR_FUSED_FIRST_MASK + FR_MOST_SCORE_MASKS];
} match;

/* Whether a node is this operator, and may be fused with the last. */
static bool is_part(const match *m, const fr_node *node, const char *op_type) {
    return fr_is_placed_with(m->last, node) && fr_node_is(node, op_type);
}

static fr_node *made_by(const match *m, const fr_edge *edge, const char *op_type) {
    return is_part(m, edge->producer, op_type) ? edge->producer : NULL;
}

static bool is_tensor(const fr_edge *edge, fr_dtype dtype, int least_rank) {
    return edge && edge->info.dtype == dtype && edge->info.rank >= least_rank &&
           edge->info.rank <= 4;
}

/* A constant of one element that leaves the shape of `other` as it is. */
static bool read_scalar(const fr_edge *edge, const fr_edge *other, float *value) {
    const fr_value *constant = edge->constant;
    if (!constant || constant->dtype != other->info.dtype ||
        !fr_dtype_in(constant->dtype, FR_FLOATS) || constant->count != 1 ||
        constant->rank > other->info.rank)
        return false;
    uint64_t aligned;
    memcpy(&aligned, constant->data, fr_value_bytes(constant));
    fr_convert(value, FR_FLOAT32, &aligned, constant->dtype, 1);
    return true;
}

/* ---- Operands: each `skip` moves an edge back past one step, if it can ---- */

static bool skip_factor(match *m, fr_edge **edge) {
    const fr_node *node = (*edge)->producer;
    const bool divides = is_part(m, node, "Div");
    if (!divides && !is_part(m, node, "Mul"))
        return false;
    for (int side = 0; side < (divides ? 1 : 2); side++) {
        fr_edge *scaled = fr_node_input(node, side);
        float factor;
        if (!read_scalar(fr_node_input(node, 1 - side), scaled, &factor) || !isnormal(factor))
            continue;
        const double scale = divides ? m->fused.scale / factor : m->fused.scale * factor;
        if (!isnormal((float)scale))
            return false;
        m->fused.scale = scale;
        *edge = scaled;
        return true;
    }
    return false;
}

static fr_axis_order plain_order(int rank) {
    return (fr_axis_order){rank, {0, 1, 2, 3}};
}

/* The axis of a Transpose's input behind each axis of its output. */
static bool read_permutation(const fr_node *transpose, int rank, fr_axis_order *order) {
    if (fr_node_input(transpose, 0)->info.rank != rank || transpose->outputs[0]->info.rank != rank)
        return false;
    int perm[4];
    fr_transpose_permutation(transpose, rank, perm);
    *order = plain_order(rank);
    for (int axis = 0; axis < rank; axis++)
        order->axes[4 - rank + axis] = 4 - rank + perm[axis];
    return true;
}

static void compose(fr_axis_order *order, const fr_axis_order *earlier) {
    for (int i = 0; i < 4; i++)
        order->axes[i] = earlier->axes[order->axes[i]];
}

static bool skip_transpose(const match *m, fr_edge **edge, fr_axis_order *order) {
    const fr_node *transpose = made_by(m, *edge, "Transpose");
    fr_axis_order permutation;
    if (!transpose || !read_permutation(transpose, order->rank, &permutation))
        return false;
    compose(order, &permutation);
    *edge = fr_node_input(transpose, 0);
    return true;
}

/* Whether `stacked` is certainly `x` with its two batch axes merged. */
static bool stacks_matrices(const fr_info *stacked, const fr_info *x) {
    return stacked->rank == 3 && x->rank == 4 && fr_dim_same(stacked->dims[1], x->dims[2]) &&
           fr_dim_same(stacked->dims[2], x->dims[3]);
}

/* Reshape, Transpose and Reshape that merge the batch axes, swap the last two and part them. */
static bool skip_stacked_transpose(const match *m, fr_edge **edge, fr_axis_order *order) {
    static const fr_axis_order swap = {3, {0, 1, 3, 2}};
    const fr_node *parting = made_by(m, *edge, "Reshape");
    fr_edge *stacked = parting ? fr_node_input(parting, 0) : NULL;
    fr_axis_order inner = plain_order(3);
    if (!stacked || !stacks_matrices(&stacked->info, &(*edge)->info) ||
        !skip_transpose(m, &stacked, &inner) || memcmp(&inner, &swap, sizeof swap) != 0)
        return false;
    const fr_node *merging = made_by(m, stacked, "Reshape");
    fr_edge *source = merging ? fr_node_input(merging, 0) : NULL;
    if (!source || !stacks_matrices(&stacked->info, &source->info) ||
        !fr_dim_same(source->info.dims[0], (*edge)->info.dims[0]) ||
        !fr_dim_same(source->info.dims[1], (*edge)->info.dims[1]))
        return false;
    compose(order, &swap);
    *edge = source;
    return true;
}

/* A factor on the values stays: it is not part of the scores. */
static bool match_operand(match *m, int input, fr_edge *edge) {
    if (!is_tensor(edge, m->dtype, 3))
        return false;
    fr_axis_order *order = &m->fused.operands[input];
    *order = plain_order(edge->info.rank);
    for (int skipped = 0; skipped < MOST_SKIPPED_STEPS; skipped++)
        if (!skip_transpose(m, &edge, order) && !skip_stacked_transpose(m, &edge, order) &&
            (input == FR_FUSED_VALUE || !skip_factor(m, &edge)))
            break;
    m->inputs[input] = edge;
    return true;
}

/* The heads behind an operand that is made by Unsqueeze, Expand and Reshape:
 * [b, h, n, d] -> [b, h, 1, n, d] -> [b, h, repeats, n, d] -> [b, h repeats, n, d].
 * Exporters take b and n for these from other tensors, so they cannot be proved equal. */
static fr_edge *unrepeated(const match *m, int input, int64_t *repeats) {
    const fr_edge *edge = m->inputs[input];
    const fr_node *merging = made_by(m, edge, "Reshape");
    const fr_node *expand = merging ? made_by(m, fr_node_input(merging, 0), "Expand") : NULL;
    const fr_node *unsqueeze = expand ? made_by(m, fr_node_input(expand, 0), "Unsqueeze") : NULL;
    if (!unsqueeze || m->fused.operands[input].axes[1] != 1)
        return NULL;
    fr_edge *source = fr_node_input(unsqueeze, 0);
    const fr_info *x = &source->info, *narrow = &unsqueeze->outputs[0]->info;
    const fr_info *wide = &expand->outputs[0]->info, *y = &edge->info;
    if (x->rank != 4 || narrow->rank != 5 || wide->rank != 5 || y->rank != 4)
        return NULL;
    const int64_t heads = fr_dim_or(x->dims[1], 0), depth = fr_dim_or(x->dims[3], 0);
    *repeats = fr_dim_or(wide->dims[2], 0);
    bool fits = heads > 0 && heads <= FR_MOST_HEADS && *repeats > 1 && *repeats <= FR_MOST_HEADS &&
                fr_dim_is(narrow->dims[2], 1) && fr_dim_is(wide->dims[1], heads) &&
                fr_dim_is(y->dims[1], heads * *repeats) && depth && fr_dim_is(y->dims[3], depth);
    for (int axis = 0; axis < 4; axis++) {
        const int place = axis + (axis > 1);
        fits &= fr_dim_same(x->dims[axis], narrow->dims[place]) &&
                !fr_dim_differ(x->dims[axis], wide->dims[place]) &&
                (axis == 1 || !fr_dim_differ(x->dims[axis], y->dims[axis]));
    }
    return fits ? source : NULL;
}

static void share_heads(match *m) {
    int64_t key_repeats, value_repeats;
    fr_edge *keys = unrepeated(m, FR_FUSED_KEY, &key_repeats);
    fr_edge *values = unrepeated(m, FR_FUSED_VALUE, &value_repeats);
    if (!keys || !values || key_repeats != value_repeats ||
        !fr_dim_same(keys->info.dims[1], values->info.dims[1]))
        return;
    m->inputs[FR_FUSED_KEY] = keys;
    m->inputs[FR_FUSED_VALUE] = values;
    m->fused.head_repeats = key_repeats;
}

/* ---- Scores ---- */

static bool match_product(match *m, fr_edge *scores) {
    while (scores->use_count == 1 && skip_factor(m, &scores))
        continue;
    const fr_node *product = made_by(m, scores, "MatMul");
    return product && scores->use_count == 1 &&
           match_operand(m, FR_FUSED_QUERY, fr_node_input(product, 0)) &&
           match_operand(m, FR_FUSED_KEY, fr_node_input(product, 1));
}

/* Reads an Add or a Where as a mask on the scores that enter on one `side` of it. */
static bool read_mask(const match *m, const fr_node *node, int side, fr_edge **scores,
                      fr_edge **operand, fr_score_mask *mask) {
    if (is_part(m, node, "Add")) {
        *scores = fr_node_input(node, side);
        *operand = fr_node_input(node, 1 - side);
        *mask = (fr_score_mask){.kind = FR_MASK_ADDS};
        return node->opset >= 7 && is_tensor(*operand, m->dtype, 0);
    }
    if (!is_part(m, node, "Where"))
        return false;
    *scores = fr_node_input(node, 1 + side);
    *operand = fr_node_input(node, 0);
    *mask = (fr_score_mask){.kind = side == 0 ? FR_MASK_FILLS_FALSE : FR_MASK_FILLS_TRUE};
    return is_tensor(*operand, FR_BOOL, 0) &&
           read_scalar(fr_node_input(node, 2 - side), *scores, &mask->fill);
}

/* Leaves the match as it was if it fails. */
static bool match_scores(match *m, fr_edge *scores, int masks_left) {
    match attempt = *m;
    if (match_product(&attempt, scores)) {
        *m = attempt;
        return true;
    }
    for (int side = 0; side < 2 && masks_left && scores->use_count == 1; side++) {
        fr_edge *earlier, *operand;
        fr_score_mask mask;
        if (read_mask(m, scores->producer, side, &earlier, &operand, &mask) &&
            match_scores(m, earlier, masks_left - 1)) {
            m->inputs[FR_FUSED_FIRST_MASK + m->fused.mask_count] = operand;
            m->fused.masks[m->fused.mask_count++] = mask;
            return true;
        }
    }
    return false;
}

/* Where(IsNaN(weights), 0, weights), and nothing else uses them. */
static bool skip_nan_guard(const match *m, fr_edge **edge) {
    const fr_node *where = made_by(m, *edge, "Where");
    if (!where)
        return false;
    fr_edge *flags = where->inputs[0].edge, *weights = where->inputs[2].edge;
    const fr_node *test = made_by(m, flags, "IsNaN");
    float fill;
    if (!test || test->inputs[0].edge != weights || flags->use_count != 1 ||
        weights->use_count != 2 || !read_scalar(fr_node_input(where, 1), weights, &fill) ||
        fill != 0)
        return false;
    *edge = weights;
    return true;
}

static bool normalises_last_axis(const fr_node *softmax, int rank) {
    const fr_attribute *axis = fr_node_attribute(softmax, "axis");
    return axis ? fr_axis(axis->i, rank) == rank - 1 : softmax->opset >= 13;
}

static bool match_attention(match *m) {
    fr_edge *weights = fr_node_input(m->last, 0);
    if (!is_tensor(weights, m->dtype, 3) || !fr_edge_sole_user(weights) ||
        !is_tensor(m->last->outputs[0], m->dtype, 3))
        return false;
    if (skip_nan_guard(m, &weights))
        m->fused.undefined_rows = FR_UNDEFINED_IS_ZERO;
    const fr_node *softmax = made_by(m, weights, "Softmax");
    return softmax && normalises_last_axis(softmax, weights->info.rank) &&
           match_scores(m, fr_node_input(softmax, 0), FR_MOST_SCORE_MASKS) &&
           match_operand(m, FR_FUSED_VALUE, fr_node_input(m->last, 1));
}

/* Returns the edge that the fused node's output stands for. */
static fr_edge *match_result(match *m) {
    fr_edge *result = m->last->outputs[0];
    const fr_node *user = fr_edge_sole_user(result);
    fr_axis_order permutation;
    m->fused.output = plain_order(result->info.rank);
    if (!is_part(m, user, "Transpose") || !read_permutation(user, result->info.rank, &permutation))
        return result;
    for (int i = 0; i < 4; i++)
        m->fused.output.axes[permutation.axes[i]] = i;
    return user->outputs[0];
}

static fr_status replace(match *m, fr_error *err) {
    fr_edge *result = match_result(m);
    fr_builder builder = fr_builder_at(m->last, err);
    fr_edge *fused = fr_build(&builder, &(fr_recipe){.op = &fr_cpu_fused_attention,
                                                     .attrs = &m->fused,
                                                     .many_inputs = m->inputs,
                                                     .many_input_count = FR_COUNT_OF(m->inputs)});
    FR_TRY(builder.status);
    fused->info = result->info; /* so that later nodes' symbols still relate to it */
    fr_edge_replace_uses(result, fused);
    return FR_OK;
}

static bool is_no_deeper(const match *m, int input, int64_t most_depth) {
    const fr_axis_order *order = &m->fused.operands[input];
    const int axis = order->axes[3] - (4 - order->rank);
    return !most_depth || fr_dim_or(m->inputs[input]->info.dims[axis], INT64_MAX) <= most_depth;
}

fr_status fr_fuse_attention_at(fr_node *node, fr_dtype dtype, int64_t most_depth, fr_error *err) {
    match m = {.last = node, .dtype = dtype, .fused = {.scale = 1}};
    const bool matches = fr_node_is(node, "MatMul") && match_attention(&m) &&
                         is_no_deeper(&m, FR_FUSED_QUERY, most_depth) &&
                         is_no_deeper(&m, FR_FUSED_VALUE, most_depth);
    if (matches && node->provider == &fr_cpu_provider)
        share_heads(&m);
    return matches ? replace(&m, err) : FR_OK;
}

fr_status fr_cpu_fuse_attention(fr_graph *graph, fr_error *err) {
    FR_EACH_NODE (node, graph)
        if (fr_cpu_owns(graph, node))
            FR_TRY(fr_fuse_attention_at(node, FR_FLOAT32, 0, err));
    return FR_OK;
}
