/* Rewrites of the operators that only rearrange a tensor. */
#include "optimizer/passes.h"

fr_status fr_merge_transposes(fr_node *node, fr_error *err) {
    int perm[FR_MAX_RANK];
    if (!fr_known_transpose(node, perm))
        return FR_OK;
    fr_edge *input = fr_node_input(node, 0);
    bool is_identity = true;
    for (int axis = 0; axis < input->info.rank; axis++)
        is_identity &= perm[axis] == axis;
    if (!is_identity && !fr_produced_by(input, "Transpose"))
        return FR_OK;
    fr_builder builder = fr_builder_at(node, err);
    return fr_build_output(&builder, 0, fr_build_transpose(&builder, input, perm));
}

/* A size can be written as itself, or as 0 if it is the input's. One more may be -1, provided that
 * the others cannot be zero: else an empty tensor would leave it undetermined. */
fr_status fr_settle_reshape(fr_node *node, fr_error *err) {
    const fr_edge *shape = fr_node_is(node, "Reshape") ? fr_node_input(node, 1) : NULL;
    if (!shape || !shape->info.content || node->outputs[0]->info.rank < 1)
        return FR_OK;
    fr_edge *input = fr_node_input(node, 0);
    const fr_info *from = &input->info, *to = &node->outputs[0]->info;
    int64_t sizes[FR_MAX_RANK];
    int copied_count = 0, free_count = 0;
    for (int axis = 0; axis < to->rank; axis++) {
        sizes[axis] = fr_dim_or(to->dims[axis], -1);
        if (sizes[axis] == 0)
            return FR_OK;
        if (sizes[axis] < 0 && axis < from->rank && fr_dim_same(to->dims[axis], from->dims[axis]))
            sizes[axis] = 0;
        copied_count += sizes[axis] == 0;
        free_count += sizes[axis] < 0;
    }
    if (free_count > (copied_count == 0))
        return FR_OK;
    fr_builder b = fr_builder_at(node, err);
    fr_edge *settled = FR_BUILD(&b, "Reshape", {input, fr_build_ints(&b, sizes, (size_t)to->rank)});
    if (!settled) /* the sizes cannot fit, which the original reports if it runs */
        return b.status == FR_FAIL ? FR_FAIL : FR_OK;
    settled->info = *to;
    return fr_build_output(&b, 0, settled);
}
