/* Convolutions and pools, with the channels first or last.
 *
 * A convolution of one group is a matrix product where the backend has one: a kernel copies each
 * output pixel's patch of the input into a row, unless the pixels are those rows already. Where
 * the backend takes tiles, those read the input in place, a tap at a time. All else is a sum for
 * each element. */
#include <math.h>
#include <string.h>

#include "ops/conv/conv.h"
#include "ops/conv/image.h"
#include "ops/conv/pool.h"
#include "ops/registry.h"
#include "providers/gpu/lowering.h"
#include "providers/gpu/tiles.h"

/* Patches are copied for so many pixels at a time: little memory, yet enough to fill a device. */
#define MOST_PATCH_ELEMENTS ((size_t)1 << 26)

/* A tile finds the taps of each of its rows, which beyond this takes too long a kernel. */
#define MOST_TILED_AXES 3

typedef struct sliding {
    fr_gpu_kernel *k;
    const fr_value *x, *y;
    fr_window window;
    bool reads_last, writes_last, is_transposed;
    int64_t input_channels, output_channels, channel_stride; /* the last is the input's */
} sliding;

/* A pixel of the output. */
typedef struct pixel {
    fr_term image_start; /* in the input */
    fr_term positions[FR_MAX_SPATIAL];
} pixel;

/* Where one tap of a pixel's window lies, for the input's first channel. */
typedef struct tap {
    fr_term offset, is_inside, is_within_padding;
} tap;

static fr_status begin_sliding(sliding *s, const fr_gpu_job *job, const fr_window_attrs *attrs,
                               const int64_t *kernel, bool reads_last, bool writes_last) {
    const fr_value *x = job->call.inputs[0], *y = job->call.outputs[0];
    const int channel_axis = fr_channel_axis(x->rank, reads_last);
    *s = (sliding){job->k,
                   x,
                   y,
                   .reads_last = reads_last,
                   .writes_last = writes_last,
                   .is_transposed = attrs->is_transposed,
                   .input_channels = x->dims[channel_axis],
                   .output_channels = y->dims[fr_channel_axis(y->rank, writes_last)],
                   .channel_stride = fr_gpu_stride(x, channel_axis)};
    fr_window_resolve(&s->window, attrs, x->rank - 2, &x->dims[fr_first_spatial_axis(reads_last)],
                      kernel, &y->dims[fr_first_spatial_axis(writes_last)]);
    bool fits = s->window.tap_count <= INT32_MAX;
    for (const fr_window_axis *axis = s->window.axes; axis < s->window.axes + s->window.rank;
         axis++) {
        const int64_t reach = (axis->kernel - 1) * axis->dilation;
        const int64_t sweep = s->is_transposed ? axis->output : (axis->output - 1) * axis->stride;
        fits &= FR_MAX(sweep + reach, axis->input + axis->pad_end) + axis->pad_begin <= INT32_MAX;
    }
    return fits ? FR_OK
                : fr_fail(job->call.err, FR_PROVIDER_FAIL,
                          "the window reaches beyond a GPU's 32-bit positions; use the CPU");
}

static pixel find_pixel(const sliding *s, fr_term number) {
    pixel p = {0};
    for (int axis = s->window.rank; axis-- > 0;)
        p.positions[axis] = fr_emit_split(s->k, &number, s->window.axes[axis].output);
    p.image_start = fr_emit(s->k, FR_DO_MUL, number, fr_emit_size(s->k, fr_gpu_stride(s->x, 0)));
    return p;
}

/* Returns the channel of an element of the output, and leaves its pixel's number in `index`. */
static fr_term split_channel(const sliding *s, fr_term *index) {
    if (s->writes_last)
        return fr_emit_split(s->k, index, s->output_channels);
    const int64_t plane = (int64_t)s->window.output_count;
    const fr_term within = fr_emit_split(s->k, index, plane);
    const fr_term channel = fr_emit_split(s->k, index, s->output_channels);
    *index = fr_emit_step(s->k, within, *index, plane);
    return channel;
}

/* The input position that a tap of a transposed window meets, or -1. */
static fr_term transposed_position(fr_gpu_kernel *k, const fr_window_axis *axis, fr_term output,
                                   fr_term step) {
    const fr_term padded = fr_emit(k, FR_DO_ADD, output, fr_emit_size(k, axis->pad_begin));
    const fr_term spread = fr_emit_step(k, padded, step, -axis->dilation);
    fr_term position = fr_emit_with(k, FR_DO_MAX, spread, 0);
    fr_emit_split(k, &position, axis->stride);
    const fr_term meets = fr_emit(
        k, FR_DO_EQUAL, fr_emit(k, FR_DO_MUL, position, fr_emit_size(k, axis->stride)), spread);
    return fr_emit_select(k, meets, position, fr_emit_literal(k, FR_TERM_I32, -1));
}

static fr_term forward_position(fr_gpu_kernel *k, const fr_window_axis *axis, fr_term output,
                                fr_term step) {
    const fr_term start = fr_emit_step(k, fr_emit_size(k, -axis->pad_begin), output, axis->stride);
    return fr_emit_step(k, start, step, axis->dilation);
}

/* A tap's place in the window. */
typedef struct tap_steps {
    fr_term along[FR_MAX_SPATIAL];
} tap_steps;

static tap_steps split_tap(const sliding *s, fr_term number) {
    tap_steps steps = {0};
    for (int i = s->window.rank; i-- > 0;)
        steps.along[i] = i ? fr_emit_split(s->k, &number, s->window.axes[i].kernel) : number;
    return steps;
}

static tap find_tap(const sliding *s, const pixel *p, tap_steps steps) {
    fr_gpu_kernel *k = s->k;
    const fr_term yes = fr_emit_literal(k, FR_TERM_BOOL, 1);
    tap t = {p->image_start, yes, yes};
    for (int i = s->window.rank; i-- > 0;) {
        const fr_window_axis *axis = &s->window.axes[i];
        const fr_term position = (s->is_transposed ? transposed_position : forward_position)(
            k, axis, p->positions[i], steps.along[i]);
        const fr_term padded_end = fr_emit_size(k, axis->input + axis->pad_end);
        t.is_inside =
            fr_emit(k, FR_DO_AND, t.is_inside, fr_emit_is_inside(k, position, axis->input));
        t.is_within_padding = fr_emit(k, FR_DO_AND, t.is_within_padding,
                                      fr_emit(k, FR_DO_LESS, position, padded_end));
        t.offset = fr_emit_step(k, t.offset, position,
                                fr_gpu_stride(s->x, fr_first_spatial_axis(s->reads_last) + i));
    }
    return t;
}

static fr_term read_tap(const sliding *s, tap t, fr_term channel, double outside) {
    const fr_term offset = fr_emit_step(s->k, t.offset, channel, s->channel_stride);
    return fr_emit_load_if(s->k, t.is_inside, s->x, offset,
                           fr_emit_literal(s->k, fr_term_type_for(s->x->dtype), outside));
}

/* ---- Pools ---- */

/* A maximum ignores NaN. */
static fr_term pool_largest(const sliding *s, const pixel *p, fr_term channel) {
    fr_gpu_kernel *k = s->k;
    const fr_dtype dtype = s->x->dtype;
    const double least = dtype == FR_UINT8 ? 0 : dtype == FR_INT8 ? INT8_MIN : -INFINITY;
    const fr_term none = fr_emit_literal(k, fr_term_type_for(dtype), least);
    const fr_gpu_fold fold = fr_emit_fold(k, FR_DO_MAX, none, (int64_t)s->window.tap_count);
    const fr_term x = read_tap(s, find_tap(s, p, split_tap(s, fold.turn)), channel, least);
    return fr_emit_fold_end(k, fold, fr_emit_select(k, fr_emit(k, FR_DO_EQUAL, x, x), x, none));
}

static fr_term pool_average(const sliding *s, const pixel *p, fr_term channel,
                            bool counts_padding) {
    fr_gpu_kernel *k = s->k;
    const fr_term count = fr_emit_variable(k, fr_emit_literal(k, FR_TERM_F32, 0));
    const fr_gpu_fold sum = fr_emit_sum(k, FR_TERM_F32, (int64_t)s->window.tap_count);
    const tap t = find_tap(s, p, split_tap(s, sum.turn));
    const fr_term weight =
        fr_emit_convert(k, counts_padding ? t.is_within_padding : t.is_inside, FR_TERM_F32);
    fr_emit_assign(k, count, fr_emit(k, FR_DO_ADD, count, weight));
    return fr_emit(k, FR_DO_DIV, fr_emit_fold_end(k, sum, read_tap(s, t, channel, 0)), count);
}

static fr_term pool_norm(const sliding *s, const pixel *p, fr_term channel, double power) {
    fr_gpu_kernel *k = s->k;
    const fr_gpu_fold sum = fr_emit_sum(k, FR_TERM_F32, (int64_t)s->window.tap_count);
    const fr_term size = fr_emit_unary(
        k, FR_DO_ABS, read_tap(s, find_tap(s, p, split_tap(s, sum.turn)), channel, 0));
    const fr_term total =
        fr_emit_fold_end(k, sum, fr_emit(k, FR_DO_POW, size, fr_emit_real(k, (float)power)));
    return fr_emit(k, FR_DO_POW, total, fr_emit_real(k, (float)(1 / power)));
}

static fr_term pool_element(fr_gpu_job *job, fr_term index) {
    const fr_pool_attrs *pool = job->call.attrs;
    sliding s;
    job->status =
        begin_sliding(&s, job, &pool->window, NULL, pool->is_channels_last, pool->is_channels_last);
    const fr_term channel = split_channel(&s, &index);
    const pixel p = find_pixel(&s, index);
    return pool->kind == FR_POOL_MAX       ? pool_largest(&s, &p, channel)
           : pool->kind == FR_POOL_AVERAGE ? pool_average(&s, &p, channel, pool->counts_padding)
                                           : pool_norm(&s, &p, channel, pool->power);
}

static const char *object_to_indices(const fr_gpu_backend *backend, const fr_node *node) {
    (void)backend;
    return node->outputs[1] ? "the positions of the maxima are wanted" : NULL;
}

/* ---- Convolutions ---- */

static fr_term add_bias(const fr_gpu_job *job, fr_term sum, fr_term channel) {
    const fr_value *bias = job->call.inputs[2];
    return bias ? fr_emit(job->k, FR_DO_ADD, sum, fr_emit_load(job->k, bias, channel)) : sum;
}

/* Weights are [outputs, a group's inputs, taps], or if transposed [inputs, a group's outputs,
 * taps]. */
static fr_status record_sums(fr_gpu_job *job, const sliding *s, int64_t groups) {
    fr_gpu_kernel *k = job->k;
    const fr_value *w = job->call.inputs[1];
    const int64_t group_inputs = s->input_channels / groups;
    int64_t strides[FR_MAX_RANK] = {0};
    fr_gpu_weight_strides(job, strides);

    const fr_term index = fr_emit_begin(k);
    fr_term number = index;
    const fr_term channel = split_channel(s, &number);
    const pixel p = find_pixel(s, number);
    fr_term group = channel;
    const fr_term member = fr_emit_split(k, &group, s->output_channels / groups);
    const fr_term zero = fr_emit_literal(k, FR_TERM_I32, 0),
                  first_input = fr_emit_step(k, zero, group, group_inputs);
    const fr_term filter =
        s->is_transposed
            ? fr_emit_step(k, fr_emit_step(k, zero, member, strides[1]), first_input, strides[0])
            : fr_emit_step(k, zero, channel, strides[0]);

    const fr_term total = fr_emit_variable(k, fr_emit_literal(k, FR_TERM_F32, 0));
    const fr_term turn = fr_emit_loop(k, fr_emit_size(k, (int64_t)s->window.tap_count));
    const tap t = find_tap(s, &p, split_tap(s, turn));
    const fr_term x_start = fr_emit_step(k, t.offset, first_input, s->channel_stride);
    const fr_term w_start = fr_emit_step(k, filter, turn, strides[w->rank - 1]);
    const fr_term input =
        fr_emit_loop(k, fr_emit_select(k, t.is_inside, fr_emit_size(k, group_inputs), zero));
    const fr_term x = fr_emit_load(k, s->x, fr_emit_step(k, x_start, input, s->channel_stride));
    const fr_term weight =
        fr_emit_load(k, w, fr_emit_step(k, w_start, input, strides[!s->is_transposed]));
    fr_emit_assign(k, total, fr_emit(k, FR_DO_ADD, total, fr_emit(k, FR_DO_MUL, x, weight)));
    fr_emit_end(k);
    fr_emit_end(k);
    fr_gpu_emit_result(job, index, add_bias(job, total, channel));
    return fr_gpu_job_launch(job, s->y->count);
}

static bool pixels_are_patches(const sliding *s) {
    bool are = s->reads_last;
    for (const fr_window_axis *axis = s->window.axes; axis < s->window.axes + s->window.rank;
         axis++)
        are &= axis->kernel == 1 && axis->stride == 1 && !axis->pad_begin &&
               axis->input == axis->output;
    return are;
}

/* A batch is a group; but in a depthwise convolution the groups are the columns. */
static fr_gpu_tiling tiling_of(const fr_gpu_job *job, const sliding *s, int64_t groups,
                               const int64_t *strides) {
    const int64_t depth = s->input_channels / groups, columns = s->output_channels / groups;
    fr_gpu_tiling shape = {.a = {s->x, s->channel_stride, .is_aligned = s->channel_stride == 1},
                           .b = {job->call.inputs[1], strides[!s->is_transposed],
                                 strides[s->is_transposed],
                                 .is_aligned = job->step->has_weight_order},
                           .batch_count = groups,
                           .rows = (int64_t)s->y->count / s->output_channels,
                           .columns = columns,
                           .depth = depth};
    if (depth == 1 && columns == 1 && s->channel_stride == 1 && strides[0] == 1) {
        shape.a.column_stride = shape.b.column_stride = shape.batch_count = 1;
        shape.columns = groups;
    }
    return shape;
}

static void add_taps(fr_gpu_tile *tile, const sliding *s, const fr_gpu_tiling *shape,
                     fr_term filter, int64_t tap_stride) {
    fr_gpu_kernel *k = s->k;
    pixel pixels[FR_GPU_TILE_ROWS];
    for (int r = 0; r < tile->row_count; r++) {
        pixels[r] = find_pixel(s, tile->rows[r]);
        pixels[r].image_start =
            fr_emit_step(k, pixels[r].image_start, tile->batch, shape->depth * s->channel_stride);
    }
    const fr_term turn = fr_emit_loop(k, fr_emit_size(k, (int64_t)s->window.tap_count));
    const tap_steps steps = split_tap(s, turn);
    fr_term starts[FR_GPU_TILE_ROWS], are_inside[FR_GPU_TILE_ROWS];
    for (int r = 0; r < tile->row_count; r++) {
        const tap t = find_tap(s, &pixels[r], steps);
        starts[r] = t.offset;
        are_inside[r] = t.is_inside;
    }
    fr_gpu_tile_add(tile, starts, are_inside, fr_emit_step(k, filter, turn, tap_stride));
    fr_emit_end(k);
}

static void add_pixels(fr_gpu_tile *tile, const sliding *s, const fr_gpu_tiling *shape,
                       fr_term filter) {
    const fr_term first = fr_emit(s->k, FR_DO_MUL, tile->batch, fr_emit_size(s->k, shape->depth));
    fr_term starts[FR_GPU_TILE_ROWS];
    for (int r = 0; r < tile->row_count; r++)
        starts[r] = fr_emit_step(s->k, first, tile->rows[r], s->input_channels);
    fr_gpu_tile_add(tile, starts, NULL, filter);
}

/* The opposite of split_channel. */
static fr_term join_channel(const sliding *s, fr_term number, fr_term channel) {
    if (s->writes_last)
        return fr_emit_step(s->k, channel, number, s->output_channels);
    const int64_t plane = (int64_t)s->window.output_count;
    const fr_term within = fr_emit_split(s->k, &number, plane);
    return fr_emit_step(s->k, within, fr_emit_step(s->k, channel, number, s->output_channels),
                        plane);
}

static fr_status record_tiles(fr_gpu_job *job, const sliding *s, int64_t groups) {
    fr_gpu_kernel *k = job->k;
    int64_t strides[FR_MAX_RANK] = {0};
    fr_gpu_weight_strides(job, strides);
    const fr_gpu_tiling shape = tiling_of(job, s, groups, strides);
    fr_gpu_tile tile;
    fr_gpu_tile_begin(&tile, k, &shape);
    const int64_t group_stride = (s->is_transposed ? shape.depth : shape.columns) * strides[0];
    const fr_term filter = fr_emit(k, FR_DO_MUL, tile.batch, fr_emit_size(k, group_stride));
    if (pixels_are_patches(s))
        add_pixels(&tile, s, &shape, filter);
    else
        add_taps(&tile, s, &shape, filter, strides[shape.b.tensor->rank - 1]);

    const fr_gpu_element it = fr_gpu_tile_each(&tile);
    const fr_term channel = fr_emit_step(k, it.column, tile.batch, shape.columns);
    fr_gpu_emit_result(job, join_channel(s, it.row, channel), add_bias(job, it.sum, channel));
    return fr_gpu_job_launch(job, fr_gpu_tile_end(&tile));
}

/* A patch is in the order of the weights: reordered ones have the channels innermost. */
static fr_status record_patches(fr_gpu_job *job, const sliding *s, const fr_value *patches,
                                int64_t first_pixel, size_t element_count) {
    fr_gpu_kernel *k = job->k;
    const bool has_channels_inside = job->step->has_weight_order;
    const int64_t tap_count = (int64_t)s->window.tap_count;
    const fr_term index = fr_emit_begin(k);
    fr_term row = index;
    const fr_term inner =
        fr_emit_split(k, &row, has_channels_inside ? s->input_channels : tap_count);
    const fr_term outer =
        fr_emit_split(k, &row, has_channels_inside ? tap_count : s->input_channels);
    const pixel p = find_pixel(s, fr_emit(k, FR_DO_ADD, row, fr_emit_size(k, first_pixel)));
    const tap t = find_tap(s, &p, split_tap(s, has_channels_inside ? outer : inner));
    fr_emit_store(k, patches, index, read_tap(s, t, has_channels_inside ? inner : outer, 0));
    return fr_gpu_job_launch(job, element_count);
}

/* `whole` lacks only its rows, which are patches. */
static fr_status multiply_patches(fr_gpu_job *job, const sliding *s, const fr_gpu_product *whole,
                                  bool *is_accepted) {
    /* A multiple of the alignment in rows keeps every part of the result aligned. */
    const int64_t most_elements = (int64_t)FR_MIN(
        MOST_PATCH_ELEMENTS, job->queue->backend->most_tensor_bytes / sizeof(float));
    const int64_t most_rows =
        FR_MAX(most_elements / whole->depth / FR_DEVICE_ALIGNMENT, 1) * FR_DEVICE_ALIGNMENT;
    const int64_t part_count = (whole->rows + most_rows - 1) / most_rows;
    const int64_t part_rows = (int64_t)fr_round_up(
        (size_t)((whole->rows + part_count - 1) / part_count), FR_DEVICE_ALIGNMENT);
    const fr_value *patches;
    FR_TRY(fr_gpu_job_allocate(job, whole->dtype,
                               (size_t)(FR_MIN(part_rows, whole->rows) * whole->depth), &patches));
    *is_accepted = true;
    for (int64_t first = 0; first < whole->rows && *is_accepted; first += part_rows) {
        const size_t skipped_bytes = (size_t)(first * whole->columns) * fr_dtype_size(whole->dtype);
        fr_gpu_product part;
        memcpy(&part, whole, sizeof part);
        part.a = patches->data;
        part.rows = FR_MIN(part_rows, whole->rows - first);
        part.y = (char *)whole->y + skipped_bytes;
        part.residual = whole->residual ? (const char *)whole->residual + skipped_bytes : NULL;
        FR_TRY(record_patches(job, s, patches, first, (size_t)(part.rows * part.depth)));
        FR_TRY(fr_gpu_launch_product(job->queue, &part, is_accepted, job->call.err));
    }
    return FR_OK;
}

/* Gives the result its channels first, from a product that has them last. */
static fr_status record_transposed_tail(fr_gpu_job *job, const sliding *s,
                                        const fr_value *product) {
    const fr_term index = fr_emit_begin(job->k);
    fr_term number = index;
    const fr_term channel = split_channel(s, &number);
    fr_gpu_emit_result(
        job, index,
        fr_emit_load(job->k, product, fr_emit_step(job->k, channel, number, s->output_channels)));
    return fr_gpu_job_launch(job, product->count);
}

static fr_status try_product(fr_gpu_job *job, const sliding *s, bool *is_accepted) {
    const fr_value *w = job->call.inputs[1], *bias = job->call.inputs[2], *target;
    fr_gpu_product product;
    memset(&product, 0, sizeof product);
    product.a = s->x->data;
    product.b = w->data;
    product.bias = bias ? bias->data : NULL;
    product.rows = (int64_t)s->y->count / s->output_channels;
    product.depth = fr_gpu_stride(w, 0);
    product.columns = s->output_channels;
    product.batch_count = 1;
    product.dtype = s->y->dtype;
    product.alpha = 1;
    product.transposes_b = true;
    if (s->writes_last)
        fr_gpu_absorb_tail(job, &product);
    FR_TRY(s->writes_last ? fr_gpu_product_target(job, &target)
                          : fr_gpu_job_allocate(job, s->y->dtype, s->y->count, &target));
    product.y = target->data;
    FR_TRY(pixels_are_patches(s)
               ? fr_gpu_launch_product(job->queue, &product, is_accepted, job->call.err)
               : multiply_patches(job, s, &product, is_accepted));
    if (!*is_accepted)
        return FR_OK;
    return s->writes_last ? fr_gpu_record_tail(job, target)
                          : record_transposed_tail(job, s, target);
}

static bool is_product(const fr_gpu_backend *backend, const fr_conv_attrs *conv) {
    return backend->plan_product && conv->groups == 1 && !conv->window.is_transposed;
}

static fr_status conv_record(fr_gpu_job *job) {
    const fr_conv_attrs *conv = job->call.attrs;
    const fr_value *w = job->call.inputs[1];
    sliding s;
    FR_TRY(begin_sliding(&s, job, &conv->window, &w->dims[2], conv->reads_channels_last,
                         conv->writes_channels_last));
    bool is_done = false;
    if (is_product(job->queue->backend, conv) && w->count)
        FR_TRY(try_product(job, &s, &is_done));
    job->next_member = 1;
    if (is_done)
        return FR_OK;
    const bool takes_tiles = job->queue->backend->has_quads && w->count && s.x->count &&
                             s.window.rank <= MOST_TILED_AXES;
    return (takes_tiles ? record_tiles : record_sums)(job, &s, conv->groups);
}

/* A product has each filter's channels innermost. For sums, neighbouring items are neighbouring
 * output channels, and so should their weights be. */
static bool order_filters(const fr_gpu_backend *backend, const fr_node *node, int *order) {
    const fr_conv_attrs *conv = node->attrs;
    const int rank = fr_node_input(node, 1)->constant->rank;
    const int first_tap = is_product(backend, conv);
    if (rank < 3)
        return false;
    for (int axis = 2; axis < rank; axis++)
        order[first_tap + axis - 2] = axis;
    const int innermost = first_tap || conv->window.is_transposed;
    order[first_tap ? 0 : rank - 2] = !innermost;
    order[rank - 1] = innermost;
    return true;
}

#define CONVOLUTION(op)                                                                            \
    {&(op), .record = conv_record, .is_heavy = true, .order_weights = order_filters}

const fr_gpu_lowering fr_gpu_window_lowerings[] = {
    CONVOLUTION(fr_op_conv),
    CONVOLUTION(fr_op_conv_transpose),
    CONVOLUTION(fr_op_fused_conv), /* which the layout pass makes, with no epilogue of its own */
    {&fr_op_average_pool, .element = pool_element, .is_heavy = true},
    {&fr_op_lp_pool, .element = pool_element, .is_heavy = true},
    {&fr_op_max_pool, .element = pool_element, .is_heavy = true, .object = object_to_indices},
    {0},
};
