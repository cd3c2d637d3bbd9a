/* Packing vectors. */
#include "ops/ml/vectors.h"

#include "kernels/distance.h"
#include "ops/ml/rows.h"

fr_status fr_vectors_init(fr_vectors *vectors, fr_parser *parser, const char *name,
                          fr_floats floats, size_t count) {
    FR_TRY(parser->status);
    if (!floats.count || floats.count % count)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute '%s' must hold %zu vectors of one length, but has %zu elements",
                       name, count, floats.count);
    const size_t depth = floats.count / count;
    vectors->weights = (fr_weights){.data = floats.items,
                                    .depth = depth,
                                    .columns = count,
                                    .depth_stride = 1,
                                    .column_stride = depth};
    return FR_OK;
}

fr_status fr_vectors_prepare(fr_vectors *vectors, fr_preparer *preparer) {
    float *room =
        fr_arena_bytes(preparer->arena, fr_packed_bytes(preparer->kernels, &vectors->weights));
    if (!room)
        return fr_out_of_memory(preparer->err);
    vectors->packed = fr_pack(preparer->kernels, preparer->pool, &vectors->weights, room);
    return FR_OK;
}

fr_status fr_vectors_packed(const fr_vectors *vectors, fr_call *call, fr_packed *packed) {
    *packed = vectors->packed;
    return packed->panels ? FR_OK : fr_pack_for_call(call, &vectors->weights, packed);
}

const void *fr_panels_create(fr_arena *arena, const void *points, size_t count, size_t depth,
                             size_t element_bytes) {
    const size_t padded_count = fr_round_up(count, FR_PANEL_POINTS);
    void *panels = fr_arena_bytes(arena, fr_size_mul(padded_count, depth * element_bytes));
    for (size_t point = 0; panels && point < padded_count; point++) {
        const size_t lane = point % FR_PANEL_POINTS, start = (point - lane) * depth + lane;
        const size_t source = FR_MIN(point, count - 1) * depth;
        for (size_t k = 0; k < depth; k++)
            fr_element_copy(panels, start + k * FR_PANEL_POINTS, points, source + k, element_bytes);
    }
    return panels;
}
