/* Kernels as CUDA C, and launching them. Each is named `run` and takes one structure, `Arguments`,
 * whose pointers come first. */
#include <string.h>

#include "providers/cuda/device.h"
#include "providers/gpu/source.h"

/* Threads in a block, when each has an item of its own. */
#define BLOCK_ITEMS 256

/* As attention.cu has them. */
#define ATTENTION_THREADS 128
#define ATTENTION_QUERIES 32

/* Signed overflow is undefined in CUDA C, as it is in C. */
#define WRAPPING(operator)                                                                         \
    {"$a " operator " $b", "(int)((unsigned)$a " operator " (unsigned)$b)",                        \
     "(i64)((u64)$a " operator " (u64)$b)"}

static const fr_gpu_dialect dialect = {
    .types = {"float", "int", "i64", "bool"},
    .definition = "const $t $v = ",
    .spellings =
        {
            [FR_DO_ITEM] = {"item"},
            [FR_DO_LITERAL] = {"__uint_as_float($Lu)", "(int)$Lu", "(int)$Lu", "$Lu != 0"},
            [FR_DO_UNIFORM] = {"__uint_as_float(p.u[$A])", "(int)p.u[$A]",
                               "(i64)(p.u[$A] | (u64)p.u[$B] << 32)", "p.u[$A] != 0"},
            [FR_DO_QUOTIENT] = {"(int)((__umulhi($a, p.u[$B + 1]) + $a) >> p.u[$B + 2])"},
            [FR_DO_SELECT] = {"$a ? $b : $c"},
            [FR_DO_TO_F32] = {"(float)$a"},
            [FR_DO_TO_I32] = {"$a == $a ? __float2int_rz($a) : 0", "$a", "(int)$a", "$a"},
            [FR_DO_TO_I64] = {"$a == $a ? __float2ll_rz($a) : 0", "$a", "$a", "$a"},
            [FR_DO_TO_BOOL] = {"$a != 0"},
            [FR_DO_ADD] = WRAPPING("+"),
            [FR_DO_MUL] = WRAPPING("*"),
            [FR_DO_SUB] = WRAPPING("-"),
            [FR_DO_MIN] = {"Least()($a, $b)"},
            [FR_DO_MAX] = {"Greatest()($a, $b)"},
            [FR_DO_DIV] = {"$a / $b"},
            [FR_DO_REMAINDER] = {"fmodf($a, $b)", "$a % $b", "$a % $b"},
            [FR_DO_POW] = {"powf($a, $b)"},
            [FR_DO_AND] = {"$a & $b"},
            [FR_DO_OR] = {"$a | $b"},
            [FR_DO_XOR] = {"$a ^ $b"},
            [FR_DO_SHIFT_LEFT] =
                {"(int)((unsigned)$a << ($b & 31))", [FR_TERM_I64] = "(i64)((u64)$a << ($b & 63))"},
            [FR_DO_SHIFT_RIGHT] =
                {"(int)((unsigned)$a >> ($b & 31))", [FR_TERM_I64] = "(i64)((u64)$a >> ($b & 63))"},
            [FR_DO_LESS] = {"$a < $b"},
            [FR_DO_LESS_OR_EQUAL] = {"$a <= $b"},
            [FR_DO_EQUAL] = {"$a == $b"},
            [FR_DO_NOT] = {"~$a", [FR_TERM_BOOL] = "!$a"},
            [FR_DO_NEG] = {"-$a", "(int)(0 - (unsigned)$a)", "(i64)(0 - (u64)$a)"},
            [FR_DO_ABS] = {"fabsf($a)", "$a < 0 ? (int)(0 - (unsigned)$a) : $a",
                           "$a < 0 ? (i64)(0 - (u64)$a) : $a"},
            [FR_DO_FLOOR] = {"floorf($a)"},
            [FR_DO_CEIL] = {"ceilf($a)"},
            [FR_DO_ROUND] = {"rintf($a)"},
            [FR_DO_SQRT] = {"sqrtf($a)"},
            [FR_DO_EXP] = {"expf($a)"},
            [FR_DO_EXPM1] = {"expm1f($a)"},
            [FR_DO_LOG] = {"logf($a)"},
            [FR_DO_LOG1P] = {"log1pf($a)"},
            [FR_DO_SIN] = {"sinf($a)"},
            [FR_DO_COS] = {"cosf($a)"},
            [FR_DO_TAN] = {"tanf($a)"},
            [FR_DO_ASIN] = {"asinf($a)"},
            [FR_DO_ACOS] = {"acosf($a)"},
            [FR_DO_ATAN] = {"atanf($a)"},
            [FR_DO_SINH] = {"sinhf($a)"},
            [FR_DO_COSH] = {"coshf($a)"},
            [FR_DO_TANH] = {"tanhf($a)"},
            [FR_DO_ASINH] = {"asinhf($a)"},
            [FR_DO_ACOSH] = {"acoshf($a)"},
            [FR_DO_ATANH] = {"atanhf($a)"},
            [FR_DO_ERF] = {"erff($a)"},
            [FR_DO_ERFC] = {"erfcf($a)"},
            [FR_DO_VARIABLE] = {"$t $v = $a;"},
            [FR_DO_ASSIGN] = {"$a = $b;"},
            [FR_DO_LOOP] = {"for (int $v = 0; $v < $a; $v++) {"},
            [FR_DO_SHARED_LOOP] = {"for (int $v = threadIdx.x; $v < $a; $v += THREADS) {"},
            [FR_DO_END] = {"}"},
            [FR_DO_COMBINE_ADD] = {"$a = combine($a, Sum());"},
            [FR_DO_COMBINE_MUL] = {"$a = combine($a, Product());"},
            [FR_DO_COMBINE_MIN] = {"$a = combine($a, Least());"},
            [FR_DO_COMBINE_MAX] = {"$a = combine($a, Greatest());"},
            [FR_DO_FIRST_LANE] = {"if (threadIdx.x == 0) {"},
            [FR_DO_REPORT] = {"if ($b) b$A[0] = $c;"},
        },
    .loads = {"b$A[$b]", [FR_BOOL] = "b$A[$b] != 0", [FR_FLOAT16] = "widen(b$A[$b])",
              [FR_BFLOAT16] = "widen(b$A[$b])"},
    .narrowings = {[FR_UINT8] = "(unsigned char)$a",
                   [FR_INT8] = "(signed char)$a",
                   [FR_UINT16] = "(unsigned short)$a",
                   [FR_INT16] = "(short)$a",
                   [FR_UINT32] = "(unsigned)$a",
                   [FR_FLOAT16] = "widen(Half($a))",
                   [FR_BFLOAT16] = "widen(BFloat($a))"},
    .stores = {"b$A[$b] = $c;"},
};

static const char *const element_types[FR_DTYPE_COUNT] = {[FR_FLOAT32] = "float",
                                                          [FR_FLOAT16] = "Half",
                                                          [FR_BFLOAT16] = "BFloat",
                                                          [FR_BOOL] = "unsigned char",
                                                          [FR_UINT8] = "unsigned char",
                                                          [FR_INT8] = "signed char",
                                                          [FR_UINT16] = "unsigned short",
                                                          [FR_INT16] = "short",
                                                          [FR_UINT32] = "unsigned",
                                                          [FR_INT32] = "int",
                                                          [FR_INT64] = "i64"};

static void begin_source(fr_gpu_source *source, int thread_count) {
    fr_gpu_source_format(source, "constexpr int THREADS = %d;\n", thread_count);
    fr_gpu_source_add(source, fr_cuda_prelude_source);
}

static fr_status compile_source(fr_cuda_device *device, fr_gpu_source *source, void **compiled,
                                fr_error *err) {
    const fr_status status = source->has_failed
                                 ? fr_out_of_memory(err)
                                 : fr_cuda_compile(device, source->text.items, compiled, err);
    fr_arena_deinit(source->arena);
    return status;
}

/* ---- Kernels from descriptions ---- */

fr_status fr_cuda_compile_code(fr_gpu *gpu, const fr_gpu_code *code, void **compiled,
                               fr_error *err) {
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    fr_gpu_source source = {.arena = &arena};
    begin_source(&source, code->lanes > 1 ? code->lanes : BLOCK_ITEMS);
    fr_gpu_source_add(&source, "\nstruct Arguments {\n");
    for (int i = 0; i < code->buffer_count; i++)
        fr_gpu_source_format(&source, "    %s *b%d;\n", element_types[code->dtypes[i]], i);
    fr_gpu_source_format(&source, "    unsigned item_count, u[%d];\n};\n\n",
                         FR_MAX(code->uniform_count, 1));
    fr_gpu_source_add(
        &source,
        "extern \"C\" __global__ void __launch_bounds__(THREADS) run(const Arguments p) {\n");
    for (int i = 0; i < code->buffer_count; i++)
        fr_gpu_source_format(&source, "    %s%s *__restrict__ b%d = p.b%d;\n",
                             code->is_written[i] ? "" : "const ", element_types[code->dtypes[i]], i,
                             i);
    fr_gpu_source_add(
        &source, code->lanes > 1 ? "    const unsigned item = blockIdx.x;\n"
                                 : "    const unsigned item = blockIdx.x * THREADS + threadIdx.x;\n"
                                   "    if (item >= p.item_count) return;\n");
    fr_gpu_source_add_code(&source, code, &dialect);
    fr_gpu_source_add(&source, "}\n");
    return compile_source((fr_cuda_device *)gpu, &source, compiled, err);
}

static int launch_blocks(const fr_cuda_device *device, void *function, size_t block_count,
                         unsigned thread_count, const void *arguments, void *stream) {
    return device->api.cuLaunchKernel(function, (unsigned)block_count, 1, 1, thread_count, 1, 1, 0,
                                      stream, (void *[]){(void *)arguments}, NULL);
}

int fr_cuda_launch(const fr_cuda_device *device, const fr_gpu_launch *launch, void *stream) {
    uint64_t arguments[FR_GPU_MOST_BUFFERS + FR_GPU_MOST_UNIFORMS / 2 + 1] = {0};
    for (uint32_t i = 0; i < launch->buffer_count; i++)
        arguments[i] = (uintptr_t)launch->buffers[i].address;
    char *numbers = (char *)&arguments[launch->buffer_count];
    memcpy(numbers, &launch->item_count, sizeof(uint32_t));
    memcpy(numbers + sizeof(uint32_t), fr_gpu_launch_uniforms(launch),
           launch->uniform_count * sizeof(uint32_t));
    if (launch->lanes > 1)
        return launch_blocks(device, launch->compiled, launch->item_count, launch->lanes, arguments,
                             stream);
    return launch_blocks(device, launch->compiled, fr_ceil_div(launch->item_count, BLOCK_ITEMS),
                         BLOCK_ITEMS, arguments, stream);
}

/* ---- Attention ---- */

fr_status fr_cuda_compile_attention(fr_cuda_device *device, fr_gpu_attention *attention,
                                    fr_error *err) {
    const int steps =
        (FR_MAX(attention->depth, attention->value_depth) - 1) / FR_CUDA_DEPTH_STEP + 1;
    _Atomic(void *) *kept = &device->attention[attention->dtype][steps - 1];
    attention->compiled = atomic_load(kept);
    if (attention->compiled)
        return FR_OK;
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    fr_gpu_source source = {.arena = &arena};
    begin_source(&source, ATTENTION_THREADS);
    fr_gpu_source_format(&source, "typedef %s Element;\nconstexpr int DEPTH = %d;\n",
                         element_types[attention->dtype], steps * FR_CUDA_DEPTH_STEP);
    fr_gpu_source_add(&source, fr_cuda_attention_source);
    FR_TRY(compile_source(device, &source, &attention->compiled, err));
    atomic_store(kept, attention->compiled);
    return FR_OK;
}

int fr_cuda_launch_attention(const fr_cuda_device *device, const fr_gpu_attention *attention,
                             void *stream) {
    const size_t head_count = (size_t)attention->batches * (size_t)attention->heads;
    return launch_blocks(device, attention->compiled,
                         head_count * fr_ceil_div((size_t)attention->queries, ATTENTION_QUERIES),
                         ATTENTION_THREADS, attention, stream);
}
