/* How operators become kernels.
 *
 * A step is a head, which is any operator, and a tail of element-wise ones that its kernel applies
 * before it stores a result; either may be missing. Each run describes its kernels anew from the
 * real shapes, which takes about a microsecond, and finds their code compiled already. Attributes
 * and shapes are the operators' own business: a lowering sees an ordinary fr_call, whose tensors
 * lie on the device. The exceptions are its host inputs, and any input of one element. */
#ifndef FR_PROVIDERS_GPU_LOWERING_H
#define FR_PROVIDERS_GPU_LOWERING_H

#include "providers/gpu/queue.h"

#define FR_GPU_MOST_MEMBERS 16
#define FR_GPU_MOST_OPERANDS 30 /* of a step; input bits must fit in an unsigned */

typedef struct fr_gpu_job fr_gpu_job;

/* An element-wise node, as its lowering sees it. */
typedef struct fr_gpu_map {
    fr_gpu_kernel *k;
    const void *attrs;
    int variant;    /* the lowering's */
    fr_dtype dtype; /* of the output */
    int count;
    fr_term x[FR_GPU_MOST_BUFFERS];
    bool is_given[FR_GPU_MOST_BUFFERS];
    const fr_value *host_scalars[FR_GPU_MOST_BUFFERS]; /* NULL for what the host does not know */
} fr_gpu_map;

typedef struct fr_gpu_lowering {
    const fr_op *op;

    /* It has one of these three, unless it is a view or `rewrite` removes it. */
    fr_term (*map)(const fr_gpu_map *map);
    fr_term (*element)(fr_gpu_job *job, fr_term index); /* of output 0 */
    fr_status (*record)(fr_gpu_job *job);               /* launches what it likes */

    int variant;          /* for lowerings that share their functions */
    fr_dtypes dtypes;     /* of input 0; 0 for all that the device has */
    unsigned host_inputs; /* FR_INPUT bits, beside the operator's shape inputs */
    bool is_heavy;        /* worth a copy to the device and back; has no input on the host */
    bool has_no_tail;
    bool scatters; /* an item stores several elements */

    /* The rest is optional. `object` returns NULL, or why the node cannot run. */
    const char *(*object)(const fr_gpu_backend *backend, const fr_node *node);
    fr_status (*rewrite)(fr_node *node, fr_error *err);

    /* The order, outermost first, in which the axes of a constant input 1 should be stored. */
    bool (*order_weights)(const fr_gpu_backend *backend, const fr_node *node, int *order);
} fr_gpu_lowering;

/* NULL if there is none. */
const fr_gpu_lowering *fr_gpu_lowering_of(const fr_op *op);

/* The same, unless the node is on a device whose library has its own. */
const fr_gpu_lowering *fr_gpu_lowering_for(const fr_node *node);

/* Each ends with an entry that has no operator. */
extern const fr_gpu_lowering fr_gpu_elementwise_lowerings[], fr_gpu_movement_lowerings[],
    fr_gpu_indexing_lowerings[], fr_gpu_reduce_lowerings[], fr_gpu_normalize_lowerings[],
    fr_gpu_product_lowerings[], fr_gpu_window_lowerings[], fr_gpu_resize_lowerings[];
extern const fr_gpu_lowering fr_gpu_function_lowering;

/* ---- Steps ---- */

#define FR_GPU_OMITTED INT8_MIN

/* One of the nodes that a step stands for. */
typedef struct fr_gpu_member {
    const fr_op *op;
    const void *attrs;
    const fr_gpu_lowering *lowering;
    const char *name;
    fr_dtype dtype; /* of output 0 */
    int input_count, output_count;
    size_t use_count;
    /* An input of the step; or for the result of member m, ~m. */
    int8_t inputs[FR_GPU_MOST_OPERANDS];
} fr_gpu_member;

/* The attributes of a step. The head's inputs are its first, and the last member gives its result.
 */
typedef struct fr_gpu_step {
    fr_op op;
    bool has_head;
    bool has_weight_order;
    int weight_order[FR_MAX_RANK];
    int member_count;
    fr_gpu_member members[];
} fr_gpu_step;

/* Fills in the step's operator, from its members. */
void fr_gpu_step_define(fr_gpu_step *step);

/* NULL unless the node is a step. */
fr_gpu_step *fr_gpu_step_of(const fr_node *node);

/* Makes one step of nodes, each of which is alone in reading the one before it. */
fr_status fr_gpu_make_chain_step(fr_node *const *chain, int count, fr_error *err);

extern const fr_op fr_gpu_upload_op, fr_gpu_download_op;

/* ---- Recording a step ---- */

struct fr_gpu_job {
    fr_call call; /* of the head; with a tail, output 0 is only a description */
    int variant;  /* of the head's lowering */
    fr_gpu_kernel *k;
    fr_gpu_queue *queue;
    const fr_gpu_step *step;
    const fr_call *whole; /* of the step */
    int next_member;      /* the first that is still to be applied */
    fr_status status;     /* for `element` to fail with */
    fr_value temporaries[2];
    int temporary_count;
};

/* Applies what is left of the tail to element `index` of the head's output, and stores that. */
void fr_gpu_emit_result(fr_gpu_job *job, fr_term index, fr_term value);

fr_status fr_gpu_job_launch(fr_gpu_job *job, size_t item_count);

/* The same, for a kernel with lanes on a device that only gathers. */
fr_status fr_gpu_launch_stages(fr_gpu_job *job, size_t item_count);

/* Records one kernel that gives every element of the result. */
fr_status fr_gpu_record_elements(fr_gpu_job *job,
                                 fr_term (*element)(fr_gpu_job *job, fr_term index));

/* A vector on the device that lasts until the step is recorded. */
fr_status fr_gpu_job_allocate(fr_gpu_job *job, fr_dtype dtype, size_t count,
                              const fr_value **temporary);

/* Gives the kernel as many lanes as suit `item_count` folds of this length. */
void fr_gpu_choose_lanes(fr_gpu_job *job, size_t item_count, size_t length, bool is_contiguous);

/* The strides of input 1, as it is stored. */
void fr_gpu_weight_strides(const fr_gpu_job *job, int64_t *strides);

static inline int64_t fr_gpu_span(const fr_value *tensor, int begin, int end) {
    return (int64_t)fr_value_span(tensor, begin, end);
}

static inline int64_t fr_gpu_stride(const fr_value *tensor, int axis) {
    return fr_gpu_span(tensor, axis + 1, tensor->rank);
}

/* ---- Products, which convolutions share ---- */

/* Moves as much of the tail as it can into the product's epilogue. */
void fr_gpu_absorb_tail(fr_gpu_job *job, fr_gpu_product *product);

/* Where a product that is laid out like the result should go: the result itself, if its type fits.
 */
fr_status fr_gpu_product_target(fr_gpu_job *job, const fr_value **target);

/* Applies what is left of the tail to such a target. */
fr_status fr_gpu_record_tail(fr_gpu_job *job, const fr_value *target);

#endif
