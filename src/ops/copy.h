/* Copying elements between strided layouts: what transposes, slices, broadcasts, pads and joins
 * have in common. All of it is threaded, and cheap for tiny tensors. */
#ifndef FR_OPS_COPY_H
#define FR_OPS_COPY_H

#include "base/pool.h"
#include "kernels/kernels.h"
#include "tensor/value.h"

/* Tile gives every axis a second one. */
#define FR_MAX_COPY_RANK (2 * FR_MAX_RANK)

/* Strides are in elements, and the source's may be zero or negative. No element is both read and
 * written, or written twice. */
void fr_copy_strided(const fr_kernels *kernels, fr_pool *pool, void *target,
                     const ptrdiff_t *target_strides, const void *source,
                     const ptrdiff_t *source_strides, const size_t *dims, int rank,
                     size_t element_bytes);

/* Copies `row_count` runs of `row_bytes`, whose starts are the given numbers of bytes apart. */
void fr_copy_rows(const fr_kernels *kernels, fr_pool *pool, void *target, size_t target_stride,
                  const void *source, size_t source_stride, size_t row_count, size_t row_bytes);

/* Copies the elements of a tensor to `target`, unless that is where they are. */
void fr_copy_elements(const fr_kernels *kernels, fr_pool *pool, void *target,
                      const fr_value *source);

#define FR_NO_AXIS (-1)

/* Describes `size` slices of `whole` along an axis, or for FR_NO_AXIS one that lacks the axis. */
void fr_describe_part(fr_value *part, const fr_value *whole, int axis, int64_t size);

/* The other way round: `rank` is the part's, or one more if it lacks the axis. */
fr_status fr_describe_whole(fr_value *whole, const fr_value *part, int rank, int axis, int64_t size,
                            fr_error *err);

/* These two copy between all of `part` and the slices of `whole` from `start` on along an axis.
 * `part` may lack that axis, and then is one slice. */
void fr_copy_take_part(const fr_kernels *kernels, fr_pool *pool, const fr_value *part,
                       const fr_value *whole, int axis, int64_t start);
void fr_copy_put_part(const fr_kernels *kernels, fr_pool *pool, const fr_value *part,
                      const fr_value *whole, int axis, int64_t start);

/* Sets every element of a tensor to `element`, or to zero bytes if that is NULL. */
void fr_copy_fill(const fr_kernels *kernels, fr_pool *pool, const fr_value *target,
                  const void *element);

/* A tensor's sizes, and its strides in elements. */
typedef struct fr_extent {
    size_t dims[FR_MAX_RANK];
    ptrdiff_t strides[FR_MAX_RANK];
} fr_extent;

void fr_extent_init(fr_extent *extent, const fr_value *tensor);

/* An element of any type with all bytes zero: 0, false or the empty string. */
extern const uint64_t fr_zero_element[2];

#endif
