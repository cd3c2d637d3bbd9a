/* Packing weights that take only 16 bits each. */
#include <stdalign.h>
#include <string.h>

#include "kernels/half_gemm.h"
#include "ops/linalg/product.h"
#include "tensor/convert.h"

#define PIECE_COUNT ((size_t)2048)

/* ---- Float32 weights that were trained in 16 bits ---- */

typedef struct survey {
    const fr_value *weights;
    fr_dtype dtype;
    atomic_bool *fails;
} survey;

static bool survives(const float *values, size_t count, fr_dtype dtype) {
    uint16_t narrow[PIECE_COUNT];
    float again[PIECE_COUNT];
    fr_convert(narrow, dtype, values, FR_FLOAT32, count);
    fr_convert(again, FR_FLOAT32, narrow, dtype, count);
    return memcmp((const void *)again, (const void *)values, count * sizeof *values) == 0;
}

static void survey_pieces(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const survey *s = context;
    for (size_t piece = begin; piece < end && !atomic_load(s->fails); piece++) {
        float aligned[PIECE_COUNT];
        const size_t first = piece * PIECE_COUNT;
        const size_t count = FR_MIN(PIECE_COUNT, s->weights->count - first);
        memcpy(aligned, (const char *)s->weights->data + first * sizeof(float),
               count * sizeof(float));
        if (!survives(aligned, count, s->dtype))
            atomic_store(s->fails, true);
    }
}

/* The type of 16 bits that holds every element exactly, if there is one. */
static fr_dtype narrow_dtype(const fr_preparer *preparer, const fr_value *weights) {
    if (weights->dtype != FR_FLOAT32)
        return fr_dtype_in(weights->dtype, FR_HALVES) ? weights->dtype : FR_UNDEFINED;
    static const fr_dtype candidates[] = {FR_BFLOAT16, FR_FLOAT16};
    const size_t count = preparer->kernels->half_gemm->converts_f16 ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        atomic_bool fails = false;
        const survey s = {weights, candidates[i], &fails};
        survey_pieces(&s, 0, 1, 0); /* which most weights fail, with no thread woken */
        if (!fails)
            fr_parallel(preparer->pool, fr_ceil_div(weights->count, PIECE_COUNT), PIECE_COUNT / 2,
                        survey_pieces, &s);
        if (!fails)
            return candidates[i];
    }
    return FR_UNDEFINED;
}

/* ---- Packing ---- */

typedef struct pack_job {
    const fr_gemm_kernels *gemm;
    const fr_weights *weights;
    fr_dtype source_dtype;
    fr_packed packed;
} pack_job;

static void gather_halves(uint16_t *rows, size_t width, const char *source, size_t depth,
                          size_t columns, const fr_weights *w) {
    if (columns < width)
        memset(rows, 0, depth * width * sizeof *rows);
    for (size_t k = 0; k < depth; k++, rows += width, source += w->depth_stride * sizeof *rows) {
        if (w->column_stride == 1)
            memcpy(rows, source, columns * sizeof *rows);
        else
            for (size_t column = 0; column < columns; column++)
                memcpy(&rows[column], source + column * w->column_stride * sizeof *rows,
                       sizeof *rows);
    }
}

static void pack_piece(const pack_job *job, size_t panel, size_t tap, size_t row, size_t depth) {
    const fr_weights *w = job->weights;
    const size_t width = job->gemm->tile_columns, column = panel * width;
    const size_t columns = FR_MIN(width, w->columns - column);
    const char *source = (const char *)w->data +
                         (tap * w->tap_stride + row * w->depth_stride + column * w->column_stride) *
                             fr_dtype_size(job->source_dtype);
    uint16_t *target =
        (uint16_t *)job->packed.panels + (panel * job->packed.depth + tap * w->depth + row) * width;
    if (job->source_dtype != FR_FLOAT32) {
        gather_halves(target, width, source, depth, columns, w);
        return;
    }
    alignas(FR_ALIGNMENT) float wide[PIECE_COUNT];
    job->gemm->pack(wide, source, depth, columns, w->depth_stride, w->column_stride);
    fr_convert(target, job->packed.half, wide, FR_FLOAT32, depth * width);
}

static void pack_panels(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const pack_job *job = context;
    const size_t depth = job->weights->depth, step = PIECE_COUNT / job->gemm->tile_columns;
    for (size_t row = 0; row < depth; row += step)
        for (size_t panel = begin; panel < end; panel++)
            for (size_t tap = 0; tap * depth < job->packed.depth; tap++)
                pack_piece(job, panel, tap, row, FR_MIN(step, depth - row));
}

static size_t panel_count(const fr_kernels *kernels, fr_packed packed) {
    return fr_ceil_div(packed.columns, kernels->gemm->tile_columns);
}

static size_t element_count(const fr_kernels *kernels, fr_packed packed) {
    return fr_size_mul(panel_count(kernels, packed) * kernels->gemm->tile_columns, packed.depth);
}

fr_status fr_pack_constant_narrowly(fr_preparer *preparer, int input, fr_weights weights,
                                    fr_packed *packed) {
    const fr_value *constant = fr_prepare_constant(preparer, input);
    const fr_dtype half =
        constant && constant->count >= FR_LEAST_NARROW_WEIGHTS && weights.groups <= 1
            ? narrow_dtype(preparer, constant)
            : FR_UNDEFINED;
    if (!half)
        return fr_pack_constant(preparer, input, weights, packed);
    *packed = (fr_packed){.depth = FR_MAX(weights.taps, 1) * weights.depth,
                          .columns = weights.columns,
                          .groups = 1,
                          .half = half};
    const fr_layout layout = fr_weights_layout("half panels", &weights);
    void *room;
    bool is_new;
    FR_TRY(fr_prepare_packed(preparer, input, &layout,
                             element_count(preparer->kernels, *packed) * sizeof(uint16_t), &room,
                             &is_new));
    packed->panels = room;
    weights.data = constant->data;
    if (is_new)
        fr_parallel(preparer->pool, panel_count(preparer->kernels, *packed),
                    packed->depth * preparer->kernels->gemm->tile_columns, pack_panels,
                    &(pack_job){preparer->kernels->gemm, &weights, constant->dtype, *packed});
    return FR_OK;
}

/* ---- Widening ---- */

typedef struct widen_job {
    const fr_kernels *kernels;
    fr_packed packed;
    float *wide;
} widen_job;

static void widen_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const widen_job *job = context;
    const size_t start = begin * job->kernels->gemm->tile_columns;
    job->kernels->half_gemm->widen(job->wide + start, (const uint16_t *)job->packed.panels + start,
                                   end - begin, job->packed.half == FR_BFLOAT16);
}

fr_status fr_widen_for_call(fr_call *call, fr_packed *packed) {
    if (!packed->half)
        return FR_OK;
    float *wide = FR_SCRATCH(call, float, element_count(call->kernels, *packed));
    if (!wide)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, panel_count(call->kernels, *packed) * packed->depth, 8, widen_rows,
                &(widen_job){call->kernels, *packed, wide});
    packed->panels = wide;
    packed->half = FR_UNDEFINED;
    return FR_OK;
}
