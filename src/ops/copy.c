/* A copy is reduced to as few axes as possible. Two of them form a plane, which is cut into tiles
 * for a kernel; the threads share out the tiles of all the planes. */
#include "ops/copy.h"

#include <string.h>

#include "kernels/transpose.h"

/* What a tile reads and writes fits the first-level cache together. */
#define TILE_BYTES ((size_t)16384)
/* A transposed tile spans at least this much on both sides, so it uses whole cache lines. */
#define TILE_SIDE_BYTES ((size_t)256)

typedef struct copy_job {
    char *target;
    const char *source;
    fr_plane_kernel kernel;
    fr_copy_plane plane;
    size_t tile_rows, tile_columns;
    int rank;
    /* Outermost first. Once the plane is taken out, the last two count its tiles. */
    fr_copy_axis axes[FR_MAX_COPY_RANK + 2];
} copy_job;

const uint64_t fr_zero_element[2] = {0};

/* Keeps the axes in the target's order. */
static void insert_axis(copy_job *job, fr_copy_axis axis) {
    int place = job->rank++;
    for (; place > 0 && job->axes[place - 1].target_stride < axis.target_stride; place--)
        job->axes[place] = job->axes[place - 1];
    job->axes[place] = axis;
}

static void merge_axes(copy_job *job) {
    int kept = 0;
    for (int i = 0; i < job->rank; i++) {
        fr_copy_axis axis = job->axes[i];
        const ptrdiff_t size = (ptrdiff_t)axis.size;
        if (kept && job->axes[kept - 1].target_stride == axis.target_stride * size &&
            job->axes[kept - 1].source_stride == axis.source_stride * size)
            axis.size *= job->axes[--kept].size;
        job->axes[kept++] = axis;
    }
    job->rank = kept;
}

/* A run that is contiguous on both sides moves as one unit, unless it is worth sharing out. */
static size_t take_unit(copy_job *job, size_t element_bytes) {
    if (job->rank == 0)
        return element_bytes;
    const fr_copy_axis last = job->axes[job->rank - 1];
    if (last.target_stride != (ptrdiff_t)element_bytes ||
        last.source_stride != last.target_stride || last.size * element_bytes > TILE_BYTES)
        return element_bytes;
    job->rank--;
    return last.size * element_bytes;
}

static fr_copy_axis take_axis(copy_job *job, int index) {
    if (index < 0)
        return (fr_copy_axis){.size = 1};
    const fr_copy_axis axis = job->axes[index];
    job->rank--;
    for (int i = index; i < job->rank; i++)
        job->axes[i] = job->axes[i + 1];
    return axis;
}

/* Columns are the target's innermost axis. Rows are the source's, if that makes a transpose. */
static bool take_plane(copy_job *job) {
    const ptrdiff_t unit = (ptrdiff_t)job->plane.unit_bytes;
    job->plane.columns = take_axis(job, job->rank - 1);
    const ptrdiff_t step = job->plane.columns.source_stride;
    int rows = job->rank - 1;
    while (rows >= 0 && job->axes[rows].source_stride != unit)
        rows--;
    const bool transposes = rows >= 0 && unit < FR_ALIGNMENT && (step > unit || step < -unit);
    job->plane.rows = take_axis(job, transposes ? rows : job->rank - 1);
    return transposes;
}

static fr_copy_axis tiles_along(fr_copy_axis axis, size_t tile_size) {
    return (fr_copy_axis){fr_ceil_div(axis.size, tile_size),
                          axis.target_stride * (ptrdiff_t)tile_size,
                          axis.source_stride * (ptrdiff_t)tile_size};
}

static void cut_into_tiles(copy_job *job, bool transposes) {
    const fr_copy_plane *plane = &job->plane;
    const size_t area = FR_MAX(TILE_BYTES / plane->unit_bytes, 1);
    const size_t side = transposes ? TILE_SIDE_BYTES / FR_MAX(plane->unit_bytes, 4) : 1;
    job->tile_columns = FR_MIN(plane->columns.size, area / FR_MIN(plane->rows.size, side));
    job->tile_rows = FR_MIN(plane->rows.size, area / job->tile_columns);
    job->axes[job->rank++] = tiles_along(plane->rows, job->tile_rows);
    job->axes[job->rank++] = tiles_along(plane->columns, job->tile_columns);
}

static void copy_tiles(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const copy_job *job = context;
    const fr_copy_axis *innermost = &job->axes[job->rank - 1];
    size_t index[FR_MAX_COPY_RANK + 2] = {0}; /* innermost first: the tile's column, then its row */
    ptrdiff_t to = 0, from = 0;
    size_t rest = begin;
    for (int i = 0; rest && i < job->rank; i++) {
        const fr_copy_axis *axis = innermost - i;
        index[i] = rest % axis->size;
        rest /= axis->size;
        to += (ptrdiff_t)index[i] * axis->target_stride;
        from += (ptrdiff_t)index[i] * axis->source_stride;
    }
    fr_copy_plane tile = job->plane;
    for (size_t item = begin; item < end; item++) {
        tile.columns.size =
            FR_MIN(job->tile_columns, job->plane.columns.size - index[0] * job->tile_columns);
        tile.rows.size = FR_MIN(job->tile_rows, job->plane.rows.size - index[1] * job->tile_rows);
        job->kernel(job->target + to, job->source + from, &tile);
        for (int i = 0; i < job->rank; i++) {
            const fr_copy_axis *axis = innermost - i;
            const bool wraps = ++index[i] == axis->size;
            const ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)axis->size : 1;
            to += steps * axis->target_stride;
            from += steps * axis->source_stride;
            if (!wraps)
                break;
            index[i] = 0;
        }
    }
}

void fr_copy_strided(const fr_kernels *kernels, fr_pool *pool, void *target,
                     const ptrdiff_t *target_strides, const void *source,
                     const ptrdiff_t *source_strides, const size_t *dims, int rank,
                     size_t element_bytes) {
    copy_job job;
    job.target = target;
    job.source = source;
    job.rank = 0;
    const ptrdiff_t element = (ptrdiff_t)element_bytes;
    for (int i = 0; i < rank; i++) {
        if (dims[i] == 0)
            return;
        if (dims[i] > 1)
            insert_axis(&job, (fr_copy_axis){dims[i], target_strides[i] * element,
                                             source_strides[i] * element});
    }
    merge_axes(&job);
    const size_t unit_bytes = job.plane.unit_bytes = take_unit(&job, element_bytes);
    if (job.rank == 0) {
        memcpy(target, source, unit_bytes);
        return;
    }
    const bool transposes = take_plane(&job);
    const bool is_plain_transpose =
        transposes && unit_bytes == element_bytes && job.plane.columns.target_stride == element;
    job.kernel = is_plain_transpose ? kernels->transpose->transpose : kernels->transpose->copy;
    if (job.rank == 0 && job.plane.rows.size * job.plane.columns.size * unit_bytes <= TILE_BYTES) {
        job.kernel(target, source, &job.plane);
        return;
    }
    cut_into_tiles(&job, transposes);
    size_t tile_count = 1;
    for (int i = 0; i < job.rank; i++)
        tile_count *= job.axes[i].size;
    const size_t tile_bytes = job.tile_rows * job.tile_columns * unit_bytes;
    /* The elements may be strings, which callers follow; and a copy is soon done. */
    fr_parallel(fr_pool_untimed(pool), tile_count, 20 + tile_bytes / (transposes ? 4 : 16),
                copy_tiles, &job);
}

void fr_copy_rows(const fr_kernels *kernels, fr_pool *pool, void *target, size_t target_stride,
                  const void *source, size_t source_stride, size_t row_count, size_t row_bytes) {
    if (row_count == 1 && row_bytes && row_bytes <= TILE_BYTES)
        memcpy(target, source, row_bytes);
    else
        fr_copy_strided(kernels, pool, target, (ptrdiff_t[]){(ptrdiff_t)target_stride, 1}, source,
                        (ptrdiff_t[]){(ptrdiff_t)source_stride, 1},
                        (size_t[]){row_count, row_bytes}, 2, 1);
}

void fr_copy_elements(const fr_kernels *kernels, fr_pool *pool, void *target,
                      const fr_value *source) {
    if (target != source->data)
        fr_copy_rows(kernels, pool, target, 0, source->data, 0, 1, fr_value_bytes(source));
}

void fr_describe_part(fr_value *part, const fr_value *whole, int axis, int64_t size) {
    part->kind = FR_TENSOR;
    part->dtype = whole->dtype;
    part->rank = 0;
    for (int i = 0; i < whole->rank; i++)
        if (i != axis || size != FR_NO_AXIS)
            part->dims[part->rank++] = i == axis ? size : whole->dims[i];
    part->count = fr_value_span(part, 0, part->rank);
}

fr_status fr_describe_whole(fr_value *whole, const fr_value *part, int rank, int axis, int64_t size,
                            fr_error *err) {
    int64_t dims[FR_MAX_RANK + 1];
    for (int i = 0, next = 0; i < rank; i++) {
        dims[i] = i == axis ? size : part->dims[next];
        next += i != axis || rank == part->rank;
    }
    return fr_value_describe(whole, part->dtype, dims, rank, err);
}

static void copy_part(const fr_kernels *kernels, fr_pool *pool, const fr_value *part,
                      const fr_value *whole, int axis, int64_t start, bool puts) {
    if (part->count == 0)
        return;
    const size_t row_count = fr_value_span(whole, 0, axis);
    const size_t slice_bytes =
        fr_value_span(whole, axis + 1, whole->rank) * fr_dtype_size(whole->dtype);
    const size_t stride = (size_t)whole->dims[axis] * slice_bytes;
    const size_t width = slice_bytes * (part->rank == whole->rank ? (size_t)part->dims[axis] : 1);
    char *place = (char *)whole->data + (size_t)start * slice_bytes;
    if (puts)
        fr_copy_rows(kernels, pool, place, stride, part->data, width, row_count, width);
    else
        fr_copy_rows(kernels, pool, part->data, width, place, stride, row_count, width);
}

void fr_copy_take_part(const fr_kernels *kernels, fr_pool *pool, const fr_value *part,
                       const fr_value *whole, int axis, int64_t start) {
    copy_part(kernels, pool, part, whole, axis, start, false);
}

void fr_copy_put_part(const fr_kernels *kernels, fr_pool *pool, const fr_value *part,
                      const fr_value *whole, int axis, int64_t start) {
    copy_part(kernels, pool, part, whole, axis, start, true);
}

void fr_copy_fill(const fr_kernels *kernels, fr_pool *pool, const fr_value *target,
                  const void *element) {
    fr_copy_strided(kernels, pool, target->data, &(ptrdiff_t){1},
                    element ? element : fr_zero_element, &(ptrdiff_t){0}, &target->count, 1,
                    fr_dtype_size(target->dtype));
}

void fr_extent_init(fr_extent *extent, const fr_value *tensor) {
    ptrdiff_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        extent->dims[axis] = (size_t)tensor->dims[axis];
        extent->strides[axis] = stride;
        stride *= (ptrdiff_t)tensor->dims[axis];
    }
}
