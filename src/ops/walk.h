/* Visiting the elements of a shape in order, while following several strided operands.
 *
 * A walk drops axes of size 1 and merges neighbours that every operand crosses evenly, so that its
 * innermost axis is as long as it can be. A task seeks to the start of its range, then alternates
 * between handling a run of the innermost axis and advancing past it. Strides are in elements. */
#ifndef FR_OPS_WALK_H
#define FR_OPS_WALK_H

#include "tensor/value.h"

#define FR_WALK_OPERANDS 3

typedef struct fr_walk_axis {
    size_t size;
    ptrdiff_t strides[FR_WALK_OPERANDS];
} fr_walk_axis;

typedef struct fr_walk {
    int rank;                       /* at least 1 */
    fr_walk_axis axes[FR_MAX_RANK]; /* the innermost first */
} fr_walk;

/* Starts a walk over one element. */
static inline void fr_walk_init(fr_walk *walk) {
    walk->rank = 1;
    walk->axes[0] = (fr_walk_axis){.size = 1};
}

/* Adds an axis outside those so far, of which there may be FR_MAX_RANK. Its size is not 0. */
void fr_walk_add_axis(fr_walk *walk, const fr_walk_axis *axis);

/* A walk over `shape`, which is not empty, with dense operands that broadcast to it. */
void fr_walk_broadcast(fr_walk *walk, const fr_value *shape, const fr_value *const *operands,
                       int operand_count);

typedef struct fr_walk_cursor {
    size_t indices[FR_MAX_RANK];
    ptrdiff_t offsets[FR_WALK_OPERANDS];
} fr_walk_cursor;

void fr_walk_seek(const fr_walk *walk, fr_walk_cursor *cursor, size_t position);

/* Moves along an axis, at most to its end, from where it carries into the outer ones. */
static inline void fr_walk_advance(const fr_walk *walk, fr_walk_cursor *cursor, int axis,
                                   size_t steps) {
    for (; axis < walk->rank; axis++, steps = 1) {
        const fr_walk_axis *along = &walk->axes[axis];
        const size_t index = cursor->indices[axis];
        const bool carries = index + steps == along->size;
        const ptrdiff_t distance = carries ? -(ptrdiff_t)index : (ptrdiff_t)steps;
        cursor->indices[axis] = carries ? 0 : index + steps;
        for (int i = 0; i < FR_WALK_OPERANDS; i++)
            cursor->offsets[i] += distance * along->strides[i];
        if (!carries)
            return;
    }
}

#endif
