#include "ops/linalg/coarse.h"

/* Below these, encoding the rows and scaling the sums cost what the products save (Zen 3). */
#define LEAST_DEPTH 32
#define LEAST_COLUMNS 32

typedef struct encoding {
    const fr_kernels *kernels;
    fr_sections sections;
    const float *source;
    float *words;
    atomic_bool *failed;
} encoding;

static void encode_panels(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const encoding *e = context;
    const size_t width = e->kernels->gemm->tile_columns;
    for (size_t i = begin; i < end; i++)
        if (!e->kernels->coarse->encode_panel(e->words + i * fr_sections_words(e->sections) * width,
                                              e->source + i * e->sections.depth * width,
                                              e->sections))
            atomic_store(e->failed, true);
}

bool fr_coarse_may_pay(const fr_coarse *coarse, size_t tap_depth, size_t columns) {
    return coarse->is_allowed && tap_depth >= LEAST_DEPTH && columns >= LEAST_COLUMNS;
}

fr_status fr_coarse_prepare(fr_preparer *preparer, int input, fr_packed exact, size_t tap_depth,
                            fr_coarse *coarse) {
    if (!exact.panels || exact.groups != 1 || !fr_coarse_may_pay(coarse, tap_depth, exact.columns))
        return FR_OK;
    coarse->sections = fr_sections_of(tap_depth);
    const size_t width = preparer->kernels->gemm->tile_columns, taps = exact.depth / tap_depth;
    const size_t piece_count = fr_ceil_div(exact.columns, width) * taps;
    const size_t words = fr_sections_words(coarse->sections), count = piece_count * words * width;

    /* Whether the encoding failed is stored behind it, for the nodes that share it. */
    const fr_layout layout = {"coarse", {(int64_t)(intptr_t)exact.panels, (int64_t)tap_depth}};
    void *room;
    bool is_new;
    FR_TRY(fr_prepare_packed(preparer, input, &layout, count * sizeof(float) + sizeof(atomic_bool),
                             &room, &is_new));
    const encoding e = {preparer->kernels, coarse->sections, exact.panels, room,
                        (atomic_bool *)((float *)room + count)};
    if (is_new) {
        atomic_init(e.failed, false);
        fr_parallel(preparer->pool, piece_count, tap_depth * width, encode_panels, &e);
    }
    if (!atomic_load(e.failed))
        coarse->packed = (fr_packed){room, taps * words, exact.columns, 1,
                                     .section_depth = coarse->sections.half + 1};
    return FR_OK;
}

static void encode_rows(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const encoding *e = context;
    if (!e->kernels->coarse->encode_rows(e->words + begin * fr_sections_words(e->sections),
                                         e->source + begin * e->sections.depth, end - begin,
                                         e->sections))
        atomic_store(e->failed, true);
}

fr_status fr_coarse_encode(fr_call *call, const fr_coarse *coarse, const float *rows,
                           size_t row_count, const float **words) {
    *words = NULL;
    if (!coarse->packed.panels)
        return FR_OK;
    atomic_bool failed = false;
    float *room = FR_SCRATCH(call, float, row_count *fr_sections_words(coarse->sections));
    if (!room)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, row_count, coarse->sections.depth / 2 + 40, encode_rows,
                &(encoding){call->kernels, coarse->sections, rows, room, &failed});
    *words = failed ? NULL : room;
    return FR_OK;
}
