/* The output is made in tiles: a part of one row of the walk, or several whole rows if they are
 * short. An input that is not adjacent elements of the loop's type over a tile is first laid out so
 * in a small buffer, which later tiles reuse while they want the same elements. */
#include "ops/elementwise/map.h"

#include <stdalign.h>
#include <string.h>

#include "ops/walk.h"

/* Four buffers of this size leave most of the first-level cache to the operands. */
#define TILE_BYTES 2048

/* From this length on, a row is worth a call of its own. */
#define LONG_ROW 96

/* Threads divide the output at multiples of this many elements, which are whole cache lines. */
#define GRAIN 64

typedef struct operand {
    char *data;
    fr_dtype stored, used;
    size_t stored_size, used_size;
} operand;

typedef struct map_job {
    const fr_map *map;
    const fr_elementwise_kernels *kernels;
    fr_walk walk;
    int input_count, scalar;
    operand inputs[FR_WALK_OPERANDS], output;
    size_t most_rows, most_columns; /* of a tile */
} map_job;

typedef struct tile {
    size_t rows, columns;
} tile;

typedef struct stage {
    const char *source; /* with `extent`, what the buffer holds */
    tile extent;
    alignas(FR_ALIGNMENT) char bytes[TILE_BYTES + FR_REPEAT_SLACK_BYTES];
} stage;

static void repeat_row(char *rows, size_t row_bytes, size_t row_count) {
    const size_t total = row_bytes * row_count;
    for (size_t filled = row_bytes; filled < total; filled *= 2)
        memcpy(rows + filled, rows, FR_MIN(filled, total - filled));
}

static void fill_stage(const map_job *job, int input, stage *buffer, const char *source, tile t) {
    const operand *x = &job->inputs[input];
    const size_t rows = t.rows > 1 && job->walk.axes[1].strides[input] ? t.rows : 1;
    buffer->source = source;
    buffer->extent = t;
    if (job->walk.axes[0].strides[input]) {
        if (x->used == x->stored)
            memcpy(buffer->bytes, source, rows * t.columns * x->used_size);
        else
            fr_convert(buffer->bytes, x->used, source, x->stored, rows * t.columns);
        if (rows == 1)
            repeat_row(buffer->bytes, t.columns * x->used_size, t.rows);
        return;
    }
    alignas(FR_ALIGNMENT) char converted[TILE_BYTES];
    if (x->used != x->stored) {
        fr_convert(converted, x->used, source, x->stored, rows);
        source = converted;
    }
    job->kernels->repeat(buffer->bytes, source, rows, rows == 1 ? t.rows * t.columns : t.columns,
                         x->used_size);
}

static bool is_in_place(const map_job *job, int input, size_t rows) {
    const fr_walk_axis *axes = job->walk.axes;
    const bool is_adjacent = axes[0].strides[input] && (rows == 1 || axes[1].strides[input]);
    return job->inputs[input].used == job->inputs[input].stored &&
           (is_adjacent || input == job->scalar);
}

static const void *input_tile(const map_job *job, int input, stage *buffer, ptrdiff_t offset,
                              tile t) {
    const char *source = job->inputs[input].data + (size_t)offset * job->inputs[input].stored_size;
    if (is_in_place(job, input, t.rows))
        return source;
    if (buffer->source != source || buffer->extent.rows < t.rows ||
        buffer->extent.columns < t.columns)
        fill_stage(job, input, buffer, source, t);
    return buffer->bytes;
}

static tile next_tile(const map_job *job, const fr_walk_cursor *cursor, size_t left) {
    const fr_walk_axis *axes = job->walk.axes;
    const size_t rest_of_row = axes[0].size - cursor->indices[0];
    tile t = {1, FR_MIN(FR_MIN(rest_of_row, left), job->most_columns)};
    if (job->most_rows > 1 && t.columns == axes[0].size) {
        t.rows = FR_MIN(job->most_rows, axes[1].size - cursor->indices[1]);
        t.rows = t.rows * t.columns <= left ? t.rows : left / t.columns;
    }
    return t;
}

static void map_grains(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const map_job *job = context;
    const operand *y = &job->output;
    stage buffers[FR_WALK_OPERANDS], result;
    for (int i = 0; i < FR_WALK_OPERANDS; i++)
        buffers[i].source = NULL;
    fr_strip strip = {.scalar = job->scalar, .parameters = job->map->parameters};
    fr_walk_cursor cursor;
    fr_walk_seek(&job->walk, &cursor, begin * GRAIN);
    const size_t stop = FR_MIN(end * GRAIN, job->map->output->count);
    for (size_t position = begin * GRAIN; position < stop; position += strip.count) {
        const tile t = next_tile(job, &cursor, stop - position);
        char *target = y->data + position * y->stored_size;
        for (int i = 0; i < job->input_count; i++)
            strip.x[i] = input_tile(job, i, &buffers[i], cursor.offsets[i], t);
        strip.y = y->used == y->stored ? target : result.bytes;
        strip.count = t.rows * t.columns;
        job->map->loop(&strip);
        if (y->used != y->stored)
            fr_convert(target, y->stored, result.bytes, y->used, strip.count);
        if (t.columns == job->walk.axes[0].size)
            fr_walk_advance(&job->walk, &cursor, 1, t.rows);
        else
            fr_walk_advance(&job->walk, &cursor, 0, t.columns);
    }
}

static operand operand_of(const fr_value *value, fr_dtype used) {
    const size_t size = fr_dtype_size(value->dtype);
    if (used == FR_UNDEFINED || used == value->dtype)
        return (operand){value->data, value->dtype, value->dtype, size, size};
    return (operand){value->data, value->dtype, used, size, fr_dtype_size(used)};
}

static void plan_tiles(map_job *job) {
    const fr_walk_axis *row = &job->walk.axes[0];
    const bool stacks_rows = job->walk.rank > 1 && row->size < LONG_ROW;
    bool needs_buffers = job->output.used != job->output.stored;
    size_t widest = job->output.used_size;
    job->scalar = -1;
    for (int i = 0; i < job->input_count; i++) {
        const bool is_fixed = !row->strides[i] && !(stacks_rows && job->walk.axes[1].strides[i]);
        if (is_fixed && job->map->takes_scalar && job->scalar < 0)
            job->scalar = i;
        needs_buffers |= !is_in_place(job, i, 1);
        widest = FR_MAX(widest, job->inputs[i].used_size);
    }
    const size_t capacity = TILE_BYTES / widest;
    job->most_rows = stacks_rows ? capacity / row->size : 1;
    job->most_columns = needs_buffers ? capacity : SIZE_MAX;
}

/* True if the whole map is one strip, as it is for most small tensors. */
static bool as_one_strip(const fr_map *map, fr_strip *strip) {
    const fr_value *y = map->output;
    *strip = (fr_strip){y->data, .count = y->count, .scalar = -1, .parameters = map->parameters};
    if (y->count * (map->cost + 1) > TILE_BYTES || (map->writes && map->writes != y->dtype))
        return false;
    for (int i = 0; i < FR_WALK_OPERANDS && map->inputs[i]; i++) {
        const fr_value *x = map->inputs[i];
        if (x->count == 1 && map->takes_scalar && strip->scalar < 0)
            strip->scalar = i;
        if ((x->count != y->count && strip->scalar != i) || (map->reads && map->reads != x->dtype))
            return false;
        strip->x[i] = x->data;
    }
    return true;
}

void fr_map_run(const fr_call *call, const fr_map *map) {
    fr_strip strip;
    if (as_one_strip(map, &strip)) {
        map->loop(&strip);
        return;
    }
    map_job job;
    job.map = map;
    job.kernels = call->kernels->elementwise;
    job.output = operand_of(map->output, map->writes);
    job.input_count = 0;
    for (int i = 0; i < FR_WALK_OPERANDS && map->inputs[i]; i++)
        job.inputs[job.input_count++] = operand_of(map->inputs[i], map->reads);
    fr_walk_broadcast(&job.walk, map->output, map->inputs, job.input_count);
    plan_tiles(&job);
    fr_parallel(call->pool, fr_ceil_div(map->output->count, GRAIN),
                map->cost ? GRAIN * map->cost : GRAIN / 2, map_grains, &job);
}

fr_map fr_map_formula(const fr_call *call, fr_formula formula, const fr_value *output,
                      const fr_value *a, const fr_value *b) {
    const fr_loop *loops = call->kernels->elementwise->loops[formula];
    fr_map map = {.loop = loops[a->dtype == FR_INT8 ? FR_LANE_I8 : FR_LANE_U8],
                  .inputs = {a, b},
                  .output = output};
    const bool reads_bytes = a->dtype == FR_BOOL || a->dtype == FR_UINT8 || a->dtype == FR_INT8;
    if (map.loop && reads_bytes && fr_dtype_size(output->dtype) == 1)
        return map;
    const fr_lane lane = fr_lane_of(a->dtype);
    map.loop = loops[lane];
    map.reads = fr_lane_dtype(lane);
    map.writes = output->dtype == FR_BOOL ? FR_BOOL : map.reads;
    map.takes_scalar = FR_TAKES_SCALAR(formula, lane);
    return map;
}

void fr_apply_formula(const fr_call *call, fr_formula formula, const fr_value *output,
                      const fr_value *a, const fr_value *b) {
    const fr_map map = fr_map_formula(call, formula, output, a, b);
    fr_map_run(call, &map);
}

typedef struct activation_parameters {
    const fr_activation_kernels *kernels;
    const fr_activation *activation;
} activation_parameters;

static void activation_loop(const fr_strip *strip) {
    const activation_parameters *p = strip->parameters;
    p->kernels->apply(p->activation, strip->y, strip->x[0], strip->count);
}

void fr_apply_activation(const fr_call *call, const fr_activation *activation,
                         const fr_value *output, const fr_value *x) {
    fr_map_run(call, &(fr_map){.loop = activation_loop,
                               .parameters =
                                   &(activation_parameters){call->kernels->activation, activation},
                               .inputs = {x},
                               .output = output,
                               .reads = FR_FLOAT32,
                               .writes = FR_FLOAT32,
                               .cost = activation->kind < FR_ACTIVATION_SIGMOID ? 0 : 2});
}

fr_status fr_infer_broadcast(fr_inference *inference, fr_dtype dtype) {
    fr_info *y = &inference->outputs[0];
    fr_info_set_like(y, dtype, inference->inputs[0]);
    for (int i = 1; i < inference->input_count && y->rank != FR_UNKNOWN_RANK; i++) {
        const fr_info *x = inference->inputs[i];
        if (x->rank == FR_UNKNOWN_RANK)
            fr_info_set_tensor(y, dtype, FR_UNKNOWN_RANK);
        else
            FR_TRY(fr_broadcast_into(inference, y, x->dims, x->rank));
    }
    return FR_OK;
}

fr_status fr_expect_one_dtype(fr_inference *inference, int first, fr_dtypes allowed) {
    for (int i = first + 1; i < inference->input_count; i++)
        FR_TRY(fr_expect_same_dtype(inference, i, first));
    return fr_expect_dtype(inference, first, allowed);
}
