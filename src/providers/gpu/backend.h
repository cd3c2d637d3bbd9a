/* All that a kind of GPU supplies to become a provider: memory, a compiler for kernel descriptions,
 * and streams that execute lists of commands. Everything else is shared.
 *
 * Functions fail with FR_FAIL when memory is exhausted, and otherwise with FR_PROVIDER_FAIL. */
#ifndef FR_PROVIDERS_GPU_BACKEND_H
#define FR_PROVIDERS_GPU_BACKEND_H

#include "base/table.h"
#include "base/thread.h"
#include "ops/transformer/attend.h"
#include "providers/gpu/kernel.h"
#include "runtime/provider.h"

/* ---- Commands ---- */

/* Commands lie one after another, with zeros in any padding. So two lists do the same work if they
 * have the same bytes, and a stream may then replay what it made of the first. */
typedef enum fr_gpu_command_kind {
    FR_GPU_TRANSFER,  /* an fr_transfer, whose host side is staging memory */
    FR_GPU_LAUNCH,    /* an fr_gpu_launch */
    FR_GPU_PRODUCT,   /* an fr_gpu_product */
    FR_GPU_ATTENTION, /* an fr_gpu_attention */
} fr_gpu_command_kind;

typedef struct fr_gpu_command {
    uint32_t kind, size_bytes; /* with its details, which follow */
} fr_gpu_command;

static inline const void *fr_gpu_command_details(const fr_gpu_command *command) {
    return command + 1;
}

#define FR_EACH_COMMAND(command, commands, size_bytes)                                             \
    for (const fr_gpu_command *command = (commands);                                               \
         (const char *)command < (const char *)(commands) + (size_bytes);                          \
         command = (const fr_gpu_command *)((const char *)command + command->size_bytes))

typedef struct fr_gpu_launch {
    void *compiled;
    uint32_t item_count, lanes, buffer_count, uniform_count;
    fr_gpu_buffer buffers[]; /* followed by the uniforms */
} fr_gpu_launch;

static inline const uint32_t *fr_gpu_launch_uniforms(const fr_gpu_launch *launch) {
    return (const uint32_t *)&launch->buffers[launch->buffer_count];
}

/* y = alpha a b + bias + residual, then perhaps max(y, 0), for a batch of dense row-major matrices
 * of a floating type. No size is zero. A batch of several has no bias. */
typedef struct fr_gpu_product {
    const void *a, *b;
    const void *bias, *residual; /* a row, and a tensor like y; either may be NULL */
    void *y;
    int64_t rows, depth, columns, batch_count;
    int64_t a_stride, b_stride; /* from one matrix of the batch to the next; may be 0 */
    fr_dtype dtype;
    float alpha;
    bool transposes_a, transposes_b, rectifies;

    /* The backend sets the first two when it plans the product, and the queue then the last. */
    uint64_t plan[8];
    size_t scratch_bytes;
    void *scratch;
} fr_gpu_product;

enum { FR_GPU_QUERY, FR_GPU_KEY, FR_GPU_VALUE, FR_GPU_RESULT, FR_GPU_FIRST_MASK };
#define FR_GPU_ATTENTION_OPERANDS (FR_GPU_FIRST_MASK + FR_MOST_SCORE_MASKS)

/* softmax(masks(scale Q K')) V, as src/ops/transformer/attend.h has it. */
typedef struct fr_gpu_attention {
    void *operands[FR_GPU_ATTENTION_OPERANDS];
    int32_t strides[FR_GPU_ATTENTION_OPERANDS][4]; /* batch, head, row and column */
    int32_t batches, heads, queries, keys, depth, value_depth;
    int32_t mask_count, mask_kinds[FR_MOST_SCORE_MASKS];
    float mask_fills[FR_MOST_SCORE_MASKS], scale;
    int32_t undefined_is_zero;
    int32_t dtype;
    void *compiled; /* set by the backend when it plans the attention */
} fr_gpu_attention;

/* ---- Devices ---- */

typedef struct fr_gpu fr_gpu;
typedef struct fr_gpu_stream fr_gpu_stream; /* the backend's own; for one thread at a time */

/* For a device that runs a library's operators, and compiles no kernels. */
typedef struct fr_gpu_library {
    /* Its own lowerings, which `record` or are views. NULL if there is none. */
    const struct fr_gpu_lowering *(*lowering_of)(const fr_op *op);
    /* Asked last. NULL, or why the node cannot run. */
    const char *(*object)(const fr_provider *provider, const fr_node *node);
    const struct fr_pass *fusion; /* which makes steps */
} fr_gpu_library;

typedef struct fr_gpu_backend {
    const char *name, *long_name; /* as in fr_provider */
    fr_dtypes dtypes;             /* within FR_GPU_DTYPES */
    int most_buffers;             /* of a kernel: from 8 to FR_GPU_MOST_BUFFERS */
    int most_lanes;
    size_t most_tensor_bytes; /* that a kernel can read or write */
    /* If set, each kernel has one lane and stores only its item's element of one buffer that it
     * does not read, as a fragment shader does. It neither stores nor reports in a loop. Such a
     * device has no offsets and no `plan_`s. */
    bool only_gathers;
    bool has_quads; /* its kernels take FR_TERM_QUAD, so that products can be described in tiles */
    int64_t most_attention_depth;  /* of a head */
    bool never_blocks;             /* so `wait` may follow only a pause of the run */
    const fr_gpu_library *library; /* optional */

    /* Addresses are aligned to FR_DEVICE_ALIGNMENT. A device whose buffers are handles makes up a
     * range of addresses for each. Staging memory is on the host. */
    fr_status (*allocate)(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err);
    /* Optional. With it, float32 tensors have memory that serves no other type. */
    fr_status (*allocate_floats)(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err);
    void (*release)(fr_gpu *gpu, void *address);
    fr_status (*allocate_staging)(fr_gpu *gpu, size_t size_bytes, void **memory, fr_error *err);
    void (*release_staging)(fr_gpu *gpu, void *memory);

    /* The result lasts as long as the device. */
    fr_status (*compile)(fr_gpu *gpu, const fr_gpu_code *code, void **compiled, fr_error *err);

    fr_status (*open_stream)(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                             fr_error *err);
    void (*close_stream)(fr_gpu_stream *stream);
    fr_status (*submit)(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                        fr_error *err);
    fr_status (*wait)(fr_gpu_stream *stream, fr_error *err);

    /* Tuned kernels, which are optional. A product that is refused runs from a description. */
    fr_status (*plan_product)(fr_gpu_stream *stream, fr_gpu_product *product, bool *is_accepted,
                              fr_error *err);
    fr_status (*plan_attention)(fr_gpu_stream *stream, fr_gpu_attention *attention, fr_error *err);
} fr_gpu_backend;

#define FR_GPU_DTYPES                                                                              \
    ((FR_NUMBERS | FR_ONLY(FR_BOOL)) & ~(FR_ONLY(FR_FLOAT64) | FR_ONLY(FR_UINT64)))

/* The start of a backend's own structure for a device. */
struct fr_gpu {
    fr_device device;
    const fr_gpu_backend *backend;

    fr_monitor monitor; /* guards the rest */
    fr_arena arena;
    fr_table compiled;          /* by the bytes of their code */
    struct fr_gpu_block *spare; /* what tensors that the user held have left */
};

/* The backend sets the rest of `gpu->device`. */
void fr_gpu_init(fr_gpu *gpu, const fr_gpu_backend *backend, int number);

/* The device's compiled kernels. The key is their code, or a backend's own that starts with two
 * zero bytes, as no code does. The first gives NULL for one that it has not met. */
void *fr_gpu_recall(fr_gpu *gpu, const void *key, size_t key_bytes);
fr_status fr_gpu_remember(fr_gpu *gpu, const void *key, size_t key_bytes, void *compiled,
                          fr_error *err);

/* For a backend whose staging memory is ordinary memory. */
fr_status fr_gpu_allocate_plain_staging(fr_gpu *gpu, size_t size_bytes, void **memory,
                                        fr_error *err);
void fr_gpu_release_plain_staging(fr_gpu *gpu, void *memory);

/* A device's `check_address` and `synchronize`, if no other library can reach its memory. */
fr_status fr_gpu_refuse_address(fr_device *self, const void *address, fr_error *err);
fr_status fr_gpu_await_nothing(fr_device *self, fr_error *err);

/* A device's `copy`, by way of a stream. */
fr_status fr_gpu_copy_in_stream(fr_device *self, const fr_transfer *transfer, fr_error *err);

/* What one session asks of a device. */
typedef struct fr_gpu_choices {
    size_t limit_bytes; /* of memory */
    bool keeps_channels_first;
    const char *cpu_node_names; /* NULL, or a line for each node that it must decline */
    const void *settings; /* the backend's own, which are copied and passed to `open_stream` */
    size_t settings_bytes;
} fr_gpu_choices;

fr_status fr_gpu_provider_create(fr_gpu *gpu, const fr_gpu_choices *choices,
                                 const fr_provider **provider, fr_error *err);

/* Whether GPU providers take an operator, at least in its common forms. */
bool fr_gpu_takes_operator(const fr_op *op, bool only_gathers);

#endif
