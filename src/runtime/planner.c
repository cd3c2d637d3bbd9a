#include "runtime/planner.h"

static size_t end_of(fr_range range) {
    return range.offset + range.size_bytes;
}

static void remove_hole(fr_planner *planner, fr_range *hole) {
    *hole = planner->holes[--planner->hole_count];
}

/* The tightest hole that fits; failing that the arena grows, from a hole at its end if any. */
fr_range fr_planner_take(fr_planner *planner, size_t size_bytes) {
    size_bytes = fr_round_up(size_bytes, FR_ALIGNMENT);
    fr_range *best = NULL, *last = NULL;
    for (fr_range *hole = planner->holes; hole < planner->holes + planner->hole_count; hole++) {
        if (hole->size_bytes >= size_bytes && (!best || hole->size_bytes < best->size_bytes))
            best = hole;
        if (end_of(*hole) == planner->total_bytes)
            last = hole;
    }
    if (best) {
        const fr_range taken = {best->offset, size_bytes};
        *best = (fr_range){end_of(taken), best->size_bytes - size_bytes};
        if (!best->size_bytes)
            remove_hole(planner, best);
        return taken;
    }
    const fr_range taken = {last ? last->offset : planner->total_bytes, size_bytes};
    if (last)
        remove_hole(planner, last);
    if (planner->total_bytes != SIZE_MAX)
        planner->total_bytes = fr_size_add(taken.offset, size_bytes);
    return taken;
}

void fr_planner_give_back(fr_planner *planner, fr_range range) {
    if (!range.size_bytes)
        return;
    for (size_t i = planner->hole_count; i-- > 0;) {
        fr_range *hole = &planner->holes[i];
        if (end_of(*hole) == range.offset || hole->offset == end_of(range)) {
            range =
                (fr_range){FR_MIN(hole->offset, range.offset), hole->size_bytes + range.size_bytes};
            remove_hole(planner, hole);
        }
    }
    if (planner->hole_count < FR_MOST_HOLES) {
        planner->holes[planner->hole_count++] = range;
        return;
    }
    fr_range *smallest = planner->holes;
    for (fr_range *hole = planner->holes; hole < planner->holes + FR_MOST_HOLES; hole++)
        if (hole->size_bytes < smallest->size_bytes)
            smallest = hole;
    if (smallest->size_bytes < range.size_bytes)
        *smallest = range;
}
