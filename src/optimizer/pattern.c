#include "optimizer/pattern.h"

#include <math.h>

#include "ops/movement/transpose.h"

void fr_node_discard(fr_node *node) {
    fr_model *model = node->graph->model;
    for (int i = 0; i < node->input_count; i++) {
        fr_edge *input = fr_node_input(node, i);
        fr_node_set_input(node, i, NULL);
        fr_edge_discard_if_unused(model, input);
    }
    fr_node_remove(node);
}

void fr_node_bypass(fr_node *node, fr_edge *edge) {
    fr_edge_replace_uses(node->outputs[0], edge);
    fr_node_discard(node);
}

fr_node *fr_produced_by(const fr_edge *edge, const char *op_type) {
    return edge && fr_node_is(edge->producer, op_type) ? edge->producer : NULL;
}

fr_node *fr_private_producer(const fr_node *user, const fr_edge *edge) {
    const bool is_private = edge && edge->producer && edge->producer->graph == user->graph &&
                            fr_edge_sole_user(edge) == user;
    return is_private ? edge->producer : NULL;
}

fr_node *fr_private_user(const fr_node *node) {
    fr_node *user = fr_edge_sole_user(node->outputs[0]);
    return user && user->graph == node->graph ? user : NULL;
}

fr_edge *fr_other_input(const fr_node *node, const fr_edge *edge) {
    return fr_node_input(node, fr_node_input(node, 0) == edge);
}

fr_edge *fr_split_scalar(const fr_node *node, bool commutes, double *scalar) {
    if (!node || node->input_count != 2)
        return NULL;
    for (int i = 1; i >= !commutes; i--) {
        const fr_value *constant = fr_node_input(node, i)->info.value;
        fr_edge *other = fr_node_input(node, !i);
        if (constant && constant->dtype == FR_FLOAT32 && constant->count == 1 &&
            constant->rank <= FR_MAX(other->info.rank, 0)) {
            *scalar = *(const float *)constant->data;
            return other;
        }
    }
    return NULL;
}

bool fr_is_about(double constant, double exact) {
    return fabs(constant - exact) <= 1e-6 * fabs(exact);
}

bool fr_is_constant_along(const fr_edge *edge, int rank, int axis, int64_t size) {
    const fr_value *constant = edge->constant;
    if (!constant || constant->dtype != FR_FLOAT32 || constant->rank > FR_MAX(rank, 0))
        return false;
    const int own_axis = axis - (rank - constant->rank);
    return constant->count == 1 ||
           (own_axis >= 0 && constant->dims[own_axis] == size && constant->count == (size_t)size);
}

bool fr_read_list(const fr_node *node, const char *attribute, int input, fr_known_list *list) {
    const fr_attribute *given = fr_node_attribute(node, attribute);
    const fr_edge *edge = fr_node_input(node, input);
    const fr_value *value = edge ? edge->info.value : NULL;
    list->count = -1;
    if (!given && !edge)
        return true;
    if (given ? given->type != FR_ATTRIBUTE_INTS : !value || !fr_dtype_in(value->dtype, FR_INDICES))
        return false;
    const size_t count = given ? given->count : value->count;
    if (count > FR_COUNT_OF(list->items))
        return false;
    list->count = (int)count;
    for (size_t i = 0; i < count; i++)
        list->items[i] = given ? given->ints[i] : fr_value_int(value, i);
    return true;
}

fr_status fr_write_list(fr_node *node, const char *attribute, int input, const fr_known_list *list,
                        fr_error *err) {
    const size_t count = (size_t)list->count;
    if (fr_node_attribute(node, attribute))
        return fr_node_set_attribute(node, fr_ints_attribute(attribute, list->items, count))
                   ? FR_OK
                   : fr_out_of_memory(err);
    fr_builder builder = fr_builder_at(node, err);
    fr_edge *edge = fr_build_ints(&builder, list->items, count);
    if (edge)
        fr_node_set_input(node, input, edge);
    return builder.status;
}

bool fr_known_transpose(const fr_node *node, int *perm) {
    if (!fr_node_is(node, "Transpose"))
        return false;
    const int rank = node->outputs[0]->info.rank;
    if (rank == FR_UNKNOWN_RANK || fr_node_input(node, 0)->info.rank != rank)
        return false;
    fr_transpose_permutation(node, rank, perm);
    return true;
}

fr_edge *fr_build_transpose(fr_builder *builder, fr_edge *edge, const int *perm) {
    if (!edge)
        return NULL;
    int inner[FR_MAX_RANK];
    const bool merges = fr_known_transpose(edge->producer, inner);
    const int rank = edge->info.rank;
    int64_t merged[FR_MAX_RANK];
    bool is_identity = true;
    for (int axis = 0; axis < rank; axis++) {
        merged[axis] = merges ? inner[perm[axis]] : perm[axis];
        is_identity &= merged[axis] == axis;
    }
    fr_edge *source = merges ? fr_node_input(edge->producer, 0) : edge;
    return is_identity ? source
                       : FR_BUILD(builder, "Transpose", {source},
                                  {fr_ints_attribute("perm", merged, (size_t)rank)});
}
