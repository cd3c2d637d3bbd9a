#include "ops/quantize/narrow_product.h"

#include "ops/quantize/parameters.h"

/* A widened tile takes 128 KB, which stays in the second-level cache beside rows of A. */
#define TILE_DEPTH ((size_t)512)
#define TILE_COLUMNS ((size_t)64)

fr_status fr_narrow_parse(fr_parser *parser, fr_narrow_shape *shape) {
    fr_attr_require(parser, "K");
    fr_attr_require(parser, "N");
    fr_attr_require(parser, "block_size");
    shape->depth = (size_t)fr_attr_int_in(parser, "K", 0, 0, INT32_MAX);
    shape->columns = (size_t)fr_attr_int_in(parser, "N", 0, 0, INT32_MAX);
    shape->block_size = (size_t)fr_attr_int_in(parser, "block_size", 16, 16, 1 << 24);
    if (shape->block_size & (shape->block_size - 1))
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'block_size' must be a power of 2, but is %zu",
                       shape->block_size);
    return parser->status;
}

fr_status fr_parse_bits(fr_parser *parser, int *bits) {
    *bits = (int)fr_attr_int_in(parser, "bits", 4, 2, 8);
    if (8 % *bits)
        return fr_fail(parser->err, FR_INVALID_GRAPH,
                       "attribute 'bits' must be 2, 4 or 8, but is %d", *bits);
    return parser->status;
}

fr_status fr_narrow_infer(fr_inference *inference, size_t depth, size_t columns) {
    const fr_info *a = inference->inputs[0];
    FR_TRY(fr_expect_dtype(inference, 0, FR_SCALE_TYPES));
    FR_TRY(fr_expect_dtype(inference, 1, FR_ONLY(FR_UINT8)));
    FR_TRY(fr_expect_same_dtype(inference, 2, 0));
    FR_TRY(fr_expect_rank(inference, 0, 1, FR_MAX_RANK));
    if (fr_dim_differ(a->dims[a->rank - 1], fr_dim_of((int64_t)depth)))
        return fr_bad_shape(inference, "the input %s must have %zu columns",
                            fr_info_shape_text(a).text, depth);
    fr_info_set_like(&inference->outputs[0], a->dtype, a);
    inference->outputs[0].dims[a->rank - 1] = fr_dim_of((int64_t)columns);
    return FR_OK;
}

fr_status fr_expect_count(fr_inference *inference, int input, const char *name, uint64_t count) {
    const fr_info *info = inference->inputs[input];
    if (!info || fr_info_count(info) < 0 || (uint64_t)fr_info_count(info) == count)
        return FR_OK;
    return fr_bad_shape(inference, "%s must have %" PRIu64 " elements, but has shape %s", name,
                        count, fr_info_shape_text(info).text);
}

typedef struct tile_job {
    const fr_kernels *kernels;
    fr_product whole;
    fr_widen_panel widen;
    const void *weights;
    char *scratch;
    size_t scratch_stride;
} tile_job;

static void multiply_columns(const tile_job *job, size_t column, float *tile) {
    const fr_product *whole = &job->whole;
    const size_t width = job->kernels->gemm->tile_columns;
    fr_product part = *whole;
    part.c += column;
    part.bias = whole->bias ? whole->bias + column : NULL;
    size_t first = 0;
    do {
        part.b = (fr_packed){tile, FR_MIN(TILE_DEPTH, whole->b.depth - first),
                             FR_MIN(TILE_COLUMNS, whole->b.columns - column), .groups = 1};
        for (size_t i = 0; i < part.b.columns && part.b.depth; i += width)
            job->widen(job->weights, tile + i * part.b.depth, column + i, first, part.b.depth);
        part.a = whole->a + first;
        part.accumulates = first > 0;
        fr_multiply(job->kernels, NULL, &part);
        first += TILE_DEPTH;
    } while (first < whole->b.depth);
}

static void multiply_tiles(const void *context, size_t begin, size_t end, size_t thread) {
    const tile_job *job = context;
    for (size_t item = begin; item < end; item++)
        multiply_columns(job, item * TILE_COLUMNS,
                         (void *)(job->scratch + thread * job->scratch_stride));
}

fr_status fr_narrow_multiply(fr_call *call, size_t depth, fr_widen_panel widen, const void *weights,
                             const float *bias) {
    const fr_value *y = call->outputs[0];
    const size_t columns = (size_t)y->dims[y->rank - 1];
    tile_job job = {.kernels = call->kernels,
                    .whole = {.rows = y->count / columns,
                              .a = fr_call_read(call, 0, FR_FLOAT32),
                              .a_stride = (size_t)call->inputs[0]->dims[y->rank - 1],
                              .b = {.depth = depth, .columns = columns},
                              .c = fr_call_write(call, 0, FR_FLOAT32),
                              .c_stride = columns,
                              .bias = bias},
                    .widen = widen,
                    .weights = weights};
    job.scratch = fr_call_thread_scratch(
        call, FR_MIN(depth, TILE_DEPTH) * TILE_COLUMNS * sizeof(float), &job.scratch_stride);
    if (!job.whole.a || !job.whole.c || !job.scratch)
        return fr_out_of_memory(call->err);
    fr_parallel(call->pool, fr_ceil_div(columns, TILE_COLUMNS),
                fr_size_mul(job.whole.rows + 4, depth) / 16 * TILE_COLUMNS, multiply_tiles, &job);
    return FR_OK;
}
