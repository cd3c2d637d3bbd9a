/* Matrix products by cuBLASLt, which uses tensor cores where the type allows.
 *
 * Its matrices are column-major, and so it sees each of ours transposed. It is asked for y' = b'
 * a': its A is our b, its B our a, and its bias, one number for each row, ours for each column. */
#include <string.h>

#include "providers/cuda/device.h"

enum { THEIR_A, THEIR_B, THEIR_D, MATRIX_COUNT }; /* their C is laid out like D */

/* A product in cuBLASLt's terms. After a failure, nothing more is done to it. */
typedef struct description {
    const fr_cuda_api *api;
    void *operation, *layouts[MATRIX_COUNT];
    int result;
} description;

typedef int (*setter)(void *object, int attribute, const void *value, size_t size);

#define SET(d, function, object, attribute, type, value)                                           \
    set_attribute(d, (d)->api->function, object, attribute, &(type){value}, sizeof(type))

static void set_attribute(description *d, setter set, void *object, int attribute,
                          const void *value, size_t size) {
    if (!d->result)
        d->result = set(object, attribute, value, size);
}

static int64_t stride_of(const fr_gpu_product *p, int matrix) {
    return matrix == THEIR_A ? p->b_stride : matrix == THEIR_B ? p->a_stride : p->rows * p->columns;
}

/* For a matrix of ours whose rows have `length` elements. */
static void describe_matrix(description *d, const fr_gpu_product *p, int matrix, int64_t row_count,
                            int64_t length) {
    const int type = p->dtype == FR_FLOAT32   ? FR_CUDA_R_32F
                     : p->dtype == FR_FLOAT16 ? FR_CUDA_R_16F
                                              : FR_CUDA_R_16BF;
    if (!d->result)
        d->result = d->api->cublasLtMatrixLayoutCreate(&d->layouts[matrix], type, (uint64_t)length,
                                                       (uint64_t)row_count, length);
    if (p->batch_count == 1)
        return;
    SET(d, cublasLtMatrixLayoutSetAttribute, d->layouts[matrix],
        FR_CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t, (int32_t)p->batch_count);
    SET(d, cublasLtMatrixLayoutSetAttribute, d->layouts[matrix],
        FR_CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, stride_of(p, matrix));
}

static uint32_t epilogue_of(const fr_gpu_product *p) {
    if (p->bias)
        return p->rectifies ? FR_CUBLASLT_EPILOGUE_RELU_BIAS : FR_CUBLASLT_EPILOGUE_BIAS;
    return p->rectifies ? FR_CUBLASLT_EPILOGUE_RELU : FR_CUBLASLT_EPILOGUE_DEFAULT;
}

static description describe(const fr_cuda_device *device, const fr_cuda_settings *settings,
                            const fr_gpu_product *p) {
    const bool is_tf32 = p->dtype == FR_FLOAT32 && settings->uses_tf32;
    description d = {.api = &device->api};
    d.result = d.api->cublasLtMatmulDescCreate(
        &d.operation, is_tf32 ? FR_CUBLAS_COMPUTE_32F_FAST_TF32 : FR_CUBLAS_COMPUTE_32F,
        FR_CUDA_R_32F);
    SET(&d, cublasLtMatmulDescSetAttribute, d.operation, FR_CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
        p->transposes_b ? FR_CUBLAS_OP_T : FR_CUBLAS_OP_N);
    SET(&d, cublasLtMatmulDescSetAttribute, d.operation, FR_CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
        p->transposes_a ? FR_CUBLAS_OP_T : FR_CUBLAS_OP_N);
    SET(&d, cublasLtMatmulDescSetAttribute, d.operation, FR_CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
        epilogue_of(p));
    if (p->bias)
        SET(&d, cublasLtMatmulDescSetAttribute, d.operation, FR_CUBLASLT_MATMUL_DESC_BIAS_POINTER,
            const void *, p->bias);
    describe_matrix(&d, p, THEIR_A, p->transposes_b ? p->columns : p->depth,
                    p->transposes_b ? p->depth : p->columns);
    describe_matrix(&d, p, THEIR_B, p->transposes_a ? p->depth : p->rows,
                    p->transposes_a ? p->rows : p->depth);
    describe_matrix(&d, p, THEIR_D, p->rows, p->columns);
    return d;
}

static void forget(const description *d) {
    for (int matrix = 0; matrix < MATRIX_COUNT; matrix++)
        if (d->layouts[matrix])
            d->api->cublasLtMatrixLayoutDestroy(d->layouts[matrix]);
    if (d->operation)
        d->api->cublasLtMatmulDescDestroy(d->operation);
}

/* Of every matrix of a batch. The first is aligned to FR_DEVICE_ALIGNMENT. */
static uint32_t alignment_of(const fr_gpu_product *p, int matrix) {
    const size_t stride_bytes =
        p->batch_count > 1 ? (size_t)stride_of(p, matrix) * fr_dtype_size(p->dtype) : 0;
    return 1U << __builtin_ctzll(stride_bytes | FR_DEVICE_ALIGNMENT);
}

/* Algorithms that split a sum may only join its parts in float32. Whatever the reason that there
 * is none, the product can still run from a kernel description. */
static bool choose(const fr_cuda_device *device, const fr_cuda_settings *settings,
                   const fr_gpu_product *p, fr_cublas_choice *choice) {
    description d = describe(device, settings, p);
    void *wishes = NULL;
    int count = 0;
    if (!d.result)
        d.result = d.api->cublasLtMatmulPreferenceCreate(&wishes);
    SET(&d, cublasLtMatmulPreferenceSetAttribute, wishes,
        FR_CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, settings->most_workspace_bytes);
    SET(&d, cublasLtMatmulPreferenceSetAttribute, wishes,
        FR_CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
        FR_CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (int i = 0; i < 4; i++)
        SET(&d, cublasLtMatmulPreferenceSetAttribute, wishes,
            FR_CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, uint32_t,
            alignment_of(p, FR_MIN(i, THEIR_D)));
    if (!d.result)
        d.result = d.api->cublasLtMatmulAlgoGetHeuristic(
            device->cublas, d.operation, d.layouts[THEIR_A], d.layouts[THEIR_B], d.layouts[THEIR_D],
            d.layouts[THEIR_D], wishes, 1, choice, &count);
    if (wishes)
        d.api->cublasLtMatmulPreferenceDestroy(wishes);
    forget(&d);
    return !d.result && count > 0 && !choice->state;
}

fr_status fr_cuda_plan_product(const fr_cuda_device *device, const fr_cuda_settings *settings,
                               fr_cuda_plans *plans, fr_gpu_product *product, bool *is_accepted,
                               fr_error *err) {
    enum { WAYS = 4 };
    const fr_gpu_product *p = product;
    const int64_t key[] = {
        p->rows,       p->depth,    p->columns, p->batch_count,
        p->a_stride,   p->b_stride, p->dtype,   2 * p->transposes_a + p->transposes_b,
        epilogue_of(p)};
    struct fr_cuda_plan *set =
        &plans->items[fr_hash_bytes(key, sizeof key) % (FR_CUDA_PLAN_COUNT / WAYS) * WAYS];
    _Static_assert(sizeof key == sizeof set->key, "a plan holds its whole key");
    struct fr_cuda_plan *plan = set;
    while (plan < set + WAYS && memcmp(plan->key, key, sizeof key) != 0)
        plan++;
    if (plan == set + WAYS) {
        FR_TRY(fr_cuda_enter(device, err));
        memmove(set + 1, set, (WAYS - 1) * sizeof *set);
        plan = set;
        memset(plan, 0, sizeof *plan);
        memcpy(plan->key, key, sizeof key);
        plan->is_accepted = choose(device, settings, product, &plan->choice);
        fr_cuda_leave(device, FR_OK);
    }
    *is_accepted = plan->is_accepted;
    memcpy(product->plan, plan->choice.algorithm, sizeof product->plan);
    product->scratch_bytes = plan->choice.workspace_bytes;
    return FR_OK;
}

fr_status fr_cuda_launch_product(const fr_cuda_device *device, const fr_cuda_settings *settings,
                                 const fr_gpu_product *product, void *stream, fr_error *err) {
    const fr_gpu_product *p = product;
    const float beta = p->residual ? 1 : 0;
    description d = describe(device, settings, p);
    if (!d.result)
        d.result = d.api->cublasLtMatmul(
            device->cublas, d.operation, &p->alpha, p->b, d.layouts[THEIR_A], p->a,
            d.layouts[THEIR_B], &beta, p->residual ? p->residual : p->y, d.layouts[THEIR_D], p->y,
            d.layouts[THEIR_D], p->plan, p->scratch, p->scratch_bytes, stream);
    forget(&d);
    if (!d.result)
        return FR_OK;
    if (d.result == FR_CUBLAS_STATUS_ALLOC_FAILED)
        return fr_cuda_status(device, FR_CUDA_ERROR_OUT_OF_MEMORY, "multiply matrices", err);
    return fr_fail(err, FR_PROVIDER_FAIL,
                   "cuBLASLt could not multiply matrices on %s (status %d); CUBLASLT_LOG_LEVEL=1 "
                   "makes it say why",
                   device->gpu.device.name, d.result);
}
