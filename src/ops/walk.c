#include "ops/walk.h"

static bool continues(const fr_walk_axis *inner, const fr_walk_axis *outer) {
    for (int i = 0; i < FR_WALK_OPERANDS; i++)
        if (outer->strides[i] != inner->strides[i] * (ptrdiff_t)inner->size)
            return false;
    return true;
}

void fr_walk_add_axis(fr_walk *walk, const fr_walk_axis *axis) {
    fr_walk_axis *last = &walk->axes[walk->rank - 1];
    if (axis->size == 1)
        return;
    if (last->size == 1)
        *last = *axis;
    else if (continues(last, axis))
        last->size *= axis->size;
    else
        walk->axes[walk->rank++] = *axis;
}

void fr_walk_broadcast(fr_walk *walk, const fr_value *shape, const fr_value *const *operands,
                       int operand_count) {
    ptrdiff_t spans[FR_WALK_OPERANDS] = {1, 1, 1};
    fr_walk_init(walk);
    for (int back = 1; back <= shape->rank; back++) {
        fr_walk_axis axis = {.size = (size_t)shape->dims[shape->rank - back]};
        if (axis.size == 1)
            continue;
        for (int i = 0; i < operand_count; i++) {
            const fr_value *operand = operands[i];
            if (back > operand->rank || operand->dims[operand->rank - back] == 1)
                continue;
            axis.strides[i] = spans[i];
            spans[i] *= (ptrdiff_t)axis.size;
        }
        fr_walk_add_axis(walk, &axis);
    }
}

void fr_walk_seek(const fr_walk *walk, fr_walk_cursor *cursor, size_t position) {
    *cursor = (fr_walk_cursor){0};
    for (int axis = 0; position && axis < walk->rank; axis++) {
        const fr_walk_axis *along = &walk->axes[axis];
        cursor->indices[axis] = position % along->size;
        position /= along->size;
        for (int i = 0; i < FR_WALK_OPERANDS; i++)
            cursor->offsets[i] += (ptrdiff_t)cursor->indices[axis] * along->strides[i];
    }
}
