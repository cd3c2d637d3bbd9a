/* How nodes become DirectML's operators.
 *
 * A lowering describes its operators anew at each run, from the real shapes, and finds them
 * compiled already. It is also tried while the session is created, with no queue and no elements on
 * the device, so that the CPU can have a node that fails. All functions here fail with
 * FR_NOT_IMPLEMENTED and the reason for what DirectML cannot do. */
#ifndef FR_PROVIDERS_DML_WINDOWS_LOWERING_H
#define FR_PROVIDERS_DML_WINDOWS_LOWERING_H

#include "providers/dml/windows/device.h"
#include "providers/gpu/lowering.h"

#define FR_DML_REALS (FR_ONLY(FR_FLOAT32) | FR_ONLY(FR_FLOAT16))
#define FR_DML_DTYPES (FR_DML_REALS | FR_ONLY(FR_BOOL) | (FR_INTEGERS & ~FR_ONLY(FR_UINT64)))

/* Many operators take no fewer axes. */
#define FR_DML_LEAST_AXES 4

typedef struct fr_dml_job {
    fr_dml_device *device;
    fr_gpu_queue *queue; /* NULL in a trial */
    fr_call call;        /* of the step's head, with the step's outputs */
    int variant;         /* the lowering's */

    /* What the step's tail does: first it may add a tensor to a MatMul. */
    const fr_value *addend;
    fr_dml_function activation;

    fr_dml_operator op; /* the one that is being described */
} fr_dml_job;

typedef struct fr_dml_lowering {
    fr_gpu_lowering base;
    fr_status (*describe)(fr_dml_job *job); /* NULL for a view */
    bool takes_activation;
} fr_dml_lowering;

#define FR_DML_LOWERING(operator, function, ...)                                                   \
    {.base = {&(operator), .record = fr_dml_record, __VA_ARGS__}, .describe = (function)}
#define FR_DML_ACTIVATED(operator, function, ...)                                                  \
    {{&(operator), .record = fr_dml_record, __VA_ARGS__}, (function), true}

/* Each ends with an entry that has no operator. */
extern const fr_dml_lowering fr_dml_elementwise_lowerings[], fr_dml_movement_lowerings[],
    fr_dml_product_lowerings[], fr_dml_reduce_lowerings[], fr_dml_window_lowerings[];
extern const fr_dml_lowering fr_dml_function_lowering;

/* ---- Steps ---- */

const fr_gpu_lowering *fr_dml_lowering_of(const fr_op *op);

/* Tries the node on the shapes that are known, or on likely ones. NULL unless it fails. */
const char *fr_dml_objection(const fr_provider *provider, const fr_node *node);

/* Makes a step of each activation with the node before it, and of a MatMul with its Add. */
fr_status fr_dml_fuse(fr_graph *graph, fr_error *err);

fr_status fr_dml_record(fr_gpu_job *shared);

/* What Relu, Clip or a real function is in DirectML; it has no type if there is no such operator.
 * The bounds are Clip's, on the host, and either may be NULL. */
fr_dml_function fr_dml_function_of(const fr_op *op, const void *attrs, const fr_value *low,
                                   const fr_value *high);

/* ---- Describing an operator ---- */

#define fr_dml_refuse(job, ...) fr_fail((job)->call.err, FR_NOT_IMPLEMENTED, __VA_ARGS__)

/* A tensor's elements as an operator sees them. DirectML gets axes of one element before these, if
 * they are too few. */
typedef struct fr_dml_view {
    const fr_value *tensor; /* NULL for an omitted input */
    fr_gpu_axes axes;
} fr_dml_view;

/* These three take a NULL tensor too. */
fr_dml_view fr_dml_view_as(const fr_value *tensor, const int64_t *dims, int rank);
#define FR_DML_VIEW_AS(tensor, ...)                                                                \
    fr_dml_view_as(tensor, (const int64_t[]){__VA_ARGS__},                                         \
                   (int)FR_COUNT_OF(((const int64_t[]){__VA_ARGS__})))
fr_dml_view fr_dml_view_broadcast(const fr_value *tensor, const int64_t *dims, int rank);

static inline fr_dml_view fr_dml_view_of(const fr_value *tensor) {
    return fr_dml_view_as(tensor, tensor->dims, tensor->rank);
}

static inline void fr_dml_view_append(fr_dml_view *view, int64_t size, int64_t stride) {
    view->axes.dims[view->axes.rank] = size;
    view->axes.strides[view->axes.rank++] = stride;
}

/* How many axes DirectML gets before so many. */
static inline int fr_dml_added_axes(int rank) {
    return FR_MAX(FR_DML_LEAST_AXES - rank, 0);
}

/* Leaves views of one shape with as few axes as all their strides allow. */
void fr_dml_merge_axes(fr_dml_view *views, int count);

/* Starts the job's operator afresh. */
fr_dml_operator *fr_dml_begin(fr_dml_job *job, fr_dml_function function);

/* Records the job's operator, with the job's activation. The last view is the output. */
fr_status fr_dml_dispatch(fr_dml_job *job, const fr_dml_view *views, int count);
#define FR_DML_DISPATCH(job, ...)                                                                  \
    fr_dml_dispatch(job, (const fr_dml_view[]){__VA_ARGS__},                                       \
                    (int)FR_COUNT_OF(((const fr_dml_view[]){__VA_ARGS__})))

/* Copies the elements of a view, in order, to output 0. */
fr_status fr_dml_copy_view(fr_dml_job *job, const fr_dml_view *view);

#endif
