/* Keeps images channels-last from the first convolution for as long as possible.
 *
 * A node that moves to that layout is followed by a Transpose back, so the graph is right at every
 * moment. Its users look through that Transpose if they can move too, and then it dies. */
#include <string.h>

#include "ops/conv/conv.h"
#include "ops/conv/pool.h"
#include "ops/image/resize.h"
#include "ops/quantize/fused.h"
#include "ops/reduce/reduce.h"
#include "optimizer/passes.h"
#include "providers/cpu/passes.h"

/* Where an axis of a channels-first tensor lies when the channels are last. */
static int moved_axis(int64_t axis, int rank) {
    const int from = fr_axis(axis, rank);
    return from == 0 ? 0 : from == 1 ? rank - 1 : from - 1;
}

/* Marks the transposes that restore a layout. A model's own must not pass for one: that would drag
 * the residual stream of a transformer into the wrong layout. */
#define RESTORES_LAYOUT SIZE_MAX

/* The channels-last tensor of which `edge` is the channels-first form, or NULL. */
static fr_edge *twin_of(const fr_node *user, const fr_edge *edge) {
    const bool has_twin =
        edge && fr_is_placed_with(user, edge->producer) && edge->producer->mark == RESTORES_LAYOUT;
    return has_twin ? fr_node_input(edge->producer, 0) : NULL;
}

/* Gives an input, broadcast to `rank`, the channels-last layout. */
static fr_status move_input(fr_node *node, int input, int rank, fr_error *err) {
    fr_builder b = fr_builder_at(node, err);
    fr_edge *edge = fr_node_input(node, input);
    if (edge->info.rank < rank) {
        int64_t leading[FR_MAX_RANK];
        for (int axis = 0; axis < rank; axis++)
            leading[axis] = axis;
        edge = FR_BUILD(&b, "Unsqueeze",
                        {edge, fr_build_ints(&b, leading, (size_t)(rank - edge->info.rank))});
    }
    int perm[FR_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        perm[moved_axis(axis, rank)] = axis;
    edge = fr_build_transpose(&b, edge, perm);
    if (edge)
        fr_node_set_input(node, input, edge);
    return b.status;
}

/* Declares an output channels-last, and restores the old layout for its users. */
static fr_status move_output(fr_node *node, int output, fr_error *err) {
    fr_edge *original = node->outputs[output];
    if (!original || original->info.rank < 3)
        return FR_OK;
    fr_edge *twin = fr_edge_create(node->graph->model, original->name);
    if (!twin)
        return fr_out_of_memory(err);
    const int rank = original->info.rank;
    int perm[FR_MAX_RANK];
    fr_info_set_tensor(&twin->info, original->info.dtype, rank);
    for (int axis = 0; axis < rank; axis++) {
        perm[axis] = moved_axis(axis, rank);
        twin->info.dims[perm[axis]] = original->info.dims[axis];
    }
    fr_builder b = fr_builder_at(node, err);
    const fr_edge *restored = fr_build_transpose(&b, twin, perm);
    FR_TRY(b.status);
    fr_node *transpose = restored->producer;
    transpose->mark = RESTORES_LAYOUT;
    fr_node_set_output(node, output, twin);
    fr_node_set_output(transpose, 0, original);
    fr_node_move(transpose, node->graph, node->next);
    return FR_OK;
}

static fr_status move_outputs(fr_node *node, fr_error *err) {
    for (int i = 0; i < node->output_count; i++)
        FR_TRY(move_output(node, i, err));
    return FR_OK;
}

/* ---- Operators that start a channels-last region ---- */

static fr_status move_conv(fr_node *node, fr_error *err) {
    fr_conv_attrs *conv = node->attrs;
    const fr_edge *x = fr_node_input(node, 0);
    /* A convolution can transpose its input while padding it, unless a Transpose is there to merge.
     */
    conv->reads_channels_last = x->info.rank != FR_UNKNOWN_RANK && fr_produced_by(x, "Transpose");
    conv->writes_channels_last = true;
    if (node->op != &fr_op_integer_conv && node->outputs[0]->info.dtype == FR_FLOAT32)
        node->op = &fr_op_fused_conv;
    if (!fr_node_set_input_count(node, node->op->inputs.max))
        return fr_out_of_memory(err);
    if (conv->reads_channels_last)
        FR_TRY(move_input(node, 0, x->info.rank, err));
    return move_outputs(node, err);
}

static fr_status move_pool(fr_node *node, fr_error *err) {
    /* A maximum is as quick with the channels first, so it joins a region but starts none. */
    if (fr_node_is(node, "MaxPool") && (node->outputs[1] || !twin_of(node, fr_node_input(node, 0))))
        return FR_OK;
    ((fr_pool_attrs *)node->attrs)->is_channels_last = true;
    FR_TRY(move_input(node, 0, node->outputs[0]->info.rank, err));
    return move_outputs(node, err);
}

/* ---- Operators that continue one ---- */

/* For nodes whose inputs are all broadcast or joined. */
static fr_status move_all_inputs(fr_node *node, bool *moved, fr_error *err) {
    const int rank = node->outputs[0]->info.rank;
    int twin_count = 0, foreign_count = 0;
    for (int i = 0; i < node->input_count; i++) {
        const fr_edge *input = fr_node_input(node, i);
        if (input && (input->info.rank == FR_UNKNOWN_RANK || input->info.rank > rank))
            return FR_OK;
        if (input && input->info.rank == rank && twin_of(node, input))
            twin_count++;
        else if (input && !input->constant && input->info.rank > 0)
            foreign_count++;
    }
    *moved = twin_count > 0 && twin_count >= foreign_count;
    for (int i = 0; *moved && i < node->input_count; i++) {
        const fr_edge *input = fr_node_input(node, i);
        if (input && (fr_info_count(&input->info) != 1 || input->info.rank == rank))
            FR_TRY(move_input(node, i, rank, err));
    }
    return *moved ? move_outputs(node, err) : FR_OK;
}

static fr_status move_axis_attribute(fr_node *node, int64_t axis, int rank, fr_error *err) {
    const fr_attribute *given = fr_node_attribute(node, "axis");
    const int moved = moved_axis(given ? given->i : axis, rank);
    return fr_node_set_attribute(node, fr_int_attribute("axis", moved))
               ? fr_node_resolve(node, node->op, err)
               : fr_out_of_memory(err);
}

/* Renumbers the axes that a node lists. `drops_axes` says that the channels must stay, because the
 * listed axes are removed or inserted. */
static fr_status move_listed_axes(fr_node *node, int input, int rank, bool drops_axes, bool *moved,
                                  fr_error *err) {
    fr_known_list axes;
    if (!fr_read_list(node, "axes", input, &axes) || axes.count <= 0)
        return FR_OK;
    for (int i = 0; i < axes.count; i++) {
        if (drops_axes && fr_axis(axes.items[i], rank) < 2)
            return FR_OK;
        axes.items[i] = moved_axis(axes.items[i], rank);
    }
    *moved = true;
    FR_TRY(fr_write_list(node, "axes", input, &axes, err));
    return fr_node_resolve(node, node->op, err);
}

/* Reorders a constant input that has `sets` numbers for each axis. */
static fr_status move_per_axis_input(fr_node *node, int input, int rank, fr_error *err) {
    const fr_value *old = fr_node_input(node, input)->info.value;
    const size_t size = fr_dtype_size(old->dtype);
    fr_builder b = fr_builder_at(node, err);
    fr_edge *reordered = fr_build_constant(&b, old->dtype, old->dims, old->rank, NULL);
    FR_TRY(b.status);
    for (int i = 0; i < (int)old->count; i++)
        memcpy((char *)reordered->constant->data +
                   (size_t)(i - i % rank + moved_axis(i % rank, rank)) * size,
               (const char *)old->data + (size_t)i * size, size);
    fr_node_set_input(node, input, reordered);
    return FR_OK;
}

/* Sizes that are computed while the model runs are reordered then. */
static fr_status move_per_axis_list(fr_node *node, int input, int rank, fr_error *err) {
    fr_edge *list = input ? fr_node_input(node, input) : NULL;
    const int64_t count = list ? fr_info_count(&list->info) : 0;
    if (count == 0)
        return FR_OK;
    if (list->info.value)
        return move_per_axis_input(node, input, rank, err);
    int64_t order[2 * FR_MAX_RANK];
    for (int i = 0; i < count; i++)
        order[i - i % rank + moved_axis(i % rank, rank)] = i;
    fr_builder b = fr_builder_at(node, err);
    fr_edge *reordered = FR_BUILD(&b, "Gather", {list, fr_build_ints(&b, order, (size_t)count)});
    if (reordered)
        fr_node_set_input(node, input, reordered);
    return b.status;
}

static bool is_per_axis_list(const fr_node *node, int input, int64_t count) {
    const fr_edge *list = input ? fr_node_input(node, input) : NULL;
    return !list || fr_info_count(&list->info) == 0 ||
           (list->info.rank == 1 && fr_info_count(&list->info) == count);
}

static fr_status move_resize(fr_node *node, int rank, bool *moved, fr_error *err) {
    const fr_resize_attrs *resize = node->attrs;
    if (resize->axes.count || resize->scales.count || resize->transform == FR_RESIZE_CROP ||
        !is_per_axis_list(node, resize->scales_input, rank) ||
        !is_per_axis_list(node, resize->sizes_input, rank))
        return FR_OK;
    *moved = true;
    FR_TRY(move_per_axis_list(node, resize->scales_input, rank, err));
    return move_per_axis_list(node, resize->sizes_input, rank, err);
}

static bool quantizes_per_tensor(const fr_node *node) {
    if (fr_node_is(node, "QuantizeLinear") || fr_node_is(node, "DequantizeLinear"))
        return fr_info_count(&fr_node_input(node, 1)->info) == 1;
    return fr_node_is(node, "DynamicQuantizeLinear");
}

/* Adapts the attributes and the further inputs of a node whose input 0 is to move. */
static fr_status adapt(fr_node *node, int rank, bool *moved, fr_error *err) {
    unsigned reduced;
    bool keeps_dims;
    if (fr_reduce_known_axes(node, &reduced, &keeps_dims))
        return move_listed_axes(node, 1, rank, !keeps_dims, moved, err);
    if (fr_node_is(node, "Squeeze") || fr_node_is(node, "Unsqueeze"))
        return move_listed_axes(node, 1, FR_MAX(rank, node->outputs[0]->info.rank), true, moved,
                                err);
    if (fr_node_is(node, "Slice"))
        return move_listed_axes(node, 3, rank, false, moved, err);
    if (fr_node_is(node, "Resize") || fr_node_is(node, "Upsample"))
        return move_resize(node, rank, moved, err);
    if (fr_node_is(node, "Pad") && fr_node_input(node, 1) && !fr_node_input(node, 3)) {
        *moved = is_per_axis_list(node, 1, 2 * (int64_t)rank);
        return *moved ? move_per_axis_list(node, 1, rank, err) : FR_OK;
    }
    *moved = quantizes_per_tensor(node);
    if (*moved)
        return FR_OK;
    *moved = fr_node_is(node, "Split");
    return *moved ? move_axis_attribute(node, 0, rank, err) : FR_OK;
}

/* Reads the sizes off the twin, so that the Transpose need not run for their sake. */
static fr_status move_shape(fr_node *node, fr_edge *twin, fr_error *err) {
    const fr_attribute *start = fr_node_attribute(node, "start");
    const int rank = twin->info.rank;
    const int64_t count = fr_info_count(&node->outputs[0]->info), first = start ? start->i : 0;
    int64_t order[FR_MAX_RANK];
    for (int64_t i = 0; i < count; i++)
        order[i] = moved_axis(FR_MAX(first < 0 ? first + rank : first, 0) + i, rank);
    fr_builder b = fr_builder_at(node, err);
    fr_edge *shape = FR_BUILD(&b, "Shape", {twin});
    return fr_build_output(
        &b, 0, FR_BUILD(&b, "Gather", {shape, fr_build_ints(&b, order, (size_t)count)}));
}

static fr_status move_batch_norm(fr_node *node, fr_error *err) {
    fr_edge *sum;
    bool moved;
    FR_TRY(fr_split_batch_norm(node, &sum, err));
    if (!sum)
        return FR_OK;
    FR_TRY(move_all_inputs(fr_node_input(sum->producer, 0)->producer, &moved, err));
    return move_all_inputs(sum->producer, &moved, err);
}

fr_status fr_move_channels_last(fr_node *node, fr_dtypes dtypes, fr_error *err) {
    const fr_edge *y = node->output_count ? node->outputs[0] : NULL;
    if (!y || y->info.rank == FR_UNKNOWN_RANK)
        return FR_OK;
    const bool suits = fr_dtype_in(y->info.dtype, dtypes);
    if (suits && (fr_node_is(node, "Conv") || fr_node_is(node, "ConvTranspose")))
        return move_conv(node, err);
    if (fr_node_is(node, "QLinearConv") || fr_node_is(node, "ConvInteger") ||
        (node->op == &fr_op_integer_conv && !((fr_conv_attrs *)node->attrs)->reads_channels_last))
        return move_conv(node, err);
    if (suits && (fr_node_is(node, "MaxPool") || fr_node_is(node, "AveragePool")))
        return move_pool(node, err);

    bool moved = false;
    if (fr_op_has(node->op, FR_OP_ELEMENTWISE))
        return move_all_inputs(node, &moved, err);
    if (fr_node_is(node, "Concat")) {
        FR_TRY(move_all_inputs(node, &moved, err));
        return moved ? move_axis_attribute(node, 1, y->info.rank, err) : FR_OK;
    }
    fr_edge *twin = twin_of(node, fr_node_input(node, 0));
    if (!twin)
        return FR_OK;
    if (fr_node_is(node, "BatchNormalization"))
        return move_batch_norm(node, err);
    if (fr_node_is(node, "Shape"))
        return move_shape(node, twin, err);
    FR_TRY(adapt(node, twin->info.rank, &moved, err));
    if (moved)
        fr_node_set_input(node, 0, twin);
    return moved ? move_outputs(node, err) : FR_OK;
}

fr_status fr_cpu_move_channels_last(fr_node *node, fr_error *err) {
    return fr_cpu_owns(node->graph, node)
               ? fr_move_channels_last(node, FR_ONLY(FR_FLOAT32) | FR_BYTES, err)
               : FR_OK;
}
