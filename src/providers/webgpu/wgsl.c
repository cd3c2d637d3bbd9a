#include "providers/webgpu/wgsl.h"

#include <string.h>

/* Invocations in a workgroup, when each has an item of its own. */
#define GROUP_ITEMS 64

/* As attention.wgsl has them. */
#define ATTENTION_QUERIES 64
#define DEPTH_STEP 32

/* A dispatch's own uniforms, which come before the kernel's: its counts of workgroups and items. */
#define OWN_WORDS 2

_Static_assert(OWN_WORDS + FR_GPU_MOST_UNIFORMS <= FR_WGSL_UNIFORM_WORDS, "the uniforms fit");

#define COMBINE(parts, fold)                                                                       \
    parts "[lane] = $a; workgroupBarrier(); for (var d = THREADS / 2; d > 0; d /= 2) { if lane < " \
          "d { " parts "[lane] = " fold "(" parts "[lane], " parts                                 \
          "[lane + d]); } workgroupBarrier(); } $a = " parts "[0]; workgroupBarrier();"
#define COMBINATIONS(of_reals, of_ints, of_longs)                                                  \
    {COMBINE("real_parts", of_reals), COMBINE("int_parts", of_ints),                               \
     COMBINE("long_parts", of_longs)}

/* Literals pass through a function, since WGSL refuses constants that are not finite. */
static const fr_gpu_dialect dialect = {
    .types = {"f32", "i32", "Long", "bool", "vec4f"},
    .definition = "let $v: $t = ",
    .spellings =
        {
            [FR_DO_ITEM] = {"item"},
            [FR_DO_LITERAL] = {"real($Lu)", "int($Lu)", "widen(int($Lu))", "int($Lu) != 0",
                               "vec4f(real($Lu))"},
            [FR_DO_UNIFORM] = {"real(word($A))", "int(word($A))", "Long(word($A), word($B))",
                               "word($A) != 0"},
            [FR_DO_QUOTIENT] = {"int(u32($a) / word($B))"},
            [FR_DO_LOAD_QUAD] = {"load$A($b)"},
            [FR_DO_PART] = {"$a[$b]"},
            [FR_DO_SELECT] = {"select($c, $b, $a)"},
            [FR_DO_TO_F32] = {"f32($a)", [FR_TERM_I64] = "long_to_real($a)"},
            [FR_DO_TO_I32] = {"real_to_int($a)", "$a", "int($a.x)", "i32($a)"},
            [FR_DO_TO_I64] = {"real_to_long($a)", "widen($a)", "$a", "widen(i32($a))"},
            [FR_DO_TO_BOOL] = {"!equal($a, 0.0)", "$a != 0", "any($a != Long())"},
            [FR_DO_ADD] = {"$a + $b", [FR_TERM_I64] = "long_add($a, $b)"},
            [FR_DO_MUL] = {"$a * $b", [FR_TERM_I64] = "long_mul($a, $b)"},
            [FR_DO_SUB] = {"$a - $b", [FR_TERM_I64] = "long_add($a, long_neg($b))"},
            [FR_DO_MIN] = {"least($a, $b)", "min($a, $b)", "long_min($a, $b)"},
            [FR_DO_MAX] = {"greatest($a, $b)", "max($a, $b)", "long_max($a, $b)"},
            [FR_DO_DIV] = {"divide($a, $b)", "$a / $b", "long_div($a, $b)"},
            [FR_DO_REMAINDER] = {"real_remainder($a, $b)", "$a - $a / $b * $b",
                                 "long_add($a, long_neg(long_mul(long_div($a, $b), $b)))"},
            [FR_DO_POW] = {"power($a, $b)"},
            [FR_DO_AND] = {"$a & $b"},
            [FR_DO_OR] = {"$a | $b"},
            [FR_DO_XOR] = {"$a ^ $b", [FR_TERM_BOOL] = "$a != $b"},
            [FR_DO_SHIFT_LEFT] = {"$a << (u32($b) & 31)", [FR_TERM_I64] =
                                                              "long_left($a, $b.x & 63)"},
            [FR_DO_SHIFT_RIGHT] =
                {"int(u32($a) >> (u32($b) & 31))", [FR_TERM_I64] = "long_right($a, $b.x & 63)"},
            [FR_DO_LESS] = {"$a < $b", [FR_TERM_I64] = "long_less($a, $b)"},
            [FR_DO_LESS_OR_EQUAL] = {"$a <= $b", [FR_TERM_I64] = "!long_less($b, $a)"},
            [FR_DO_EQUAL] = {"equal($a, $b)", "$a == $b", "all($a == $b)", "$a == $b"},
            [FR_DO_NOT] = {"~$a", [FR_TERM_BOOL] = "!$a"},
            [FR_DO_NEG] = {"-$a", [FR_TERM_I64] = "long_neg($a)"},
            [FR_DO_ABS] = {"abs($a)", [FR_TERM_I64] = "long_abs($a)"},
            [FR_DO_FLOOR] = {"floor($a)"},
            [FR_DO_CEIL] = {"ceil($a)"},
            [FR_DO_ROUND] = {"round($a)"},
            [FR_DO_SQRT] = {"sqrt($a)"},
            [FR_DO_EXP] = {"exponential($a)"},
            [FR_DO_EXPM1] = {"expm1($a)"},
            [FR_DO_LOG] = {"logarithm($a)"},
            [FR_DO_LOG1P] = {"log1p($a)"},
            [FR_DO_SIN] = {"sine($a, 0)"},
            [FR_DO_COS] = {"sine($a, 1)"},
            [FR_DO_TAN] = {"sine($a, 0) / sine($a, 1)"},
            [FR_DO_ASIN] = {"angle($a, sqrt((1 - $a) * (1 + $a)))"},
            [FR_DO_ACOS] = {"angle(sqrt((1 - $a) * (1 + $a)), $a)"},
            [FR_DO_ATAN] = {"angle($a, 1)"},
            [FR_DO_SINH] = {"0.5 * (expm1($a) - expm1(-$a))"},
            [FR_DO_COSH] = {"0.5 * (exponential($a) + exponential(-$a))"},
            [FR_DO_TANH] = {"hyperbolic_tangent($a)"},
            [FR_DO_ASINH] = {"area_sine($a)"},
            [FR_DO_ACOSH] = {"area_cosine($a)"},
            [FR_DO_ATANH] = {"0.5 * (log1p($a) - log1p(-$a))"},
            [FR_DO_ERF] = {"erf($a)"},
            [FR_DO_ERFC] = {"erfc($a)"},
            [FR_DO_VARIABLE] = {"var $v = $a;"},
            [FR_DO_ASSIGN] = {"$a = $b;"},
            [FR_DO_MULTIPLY_ADD] = {"$a += $b * $c;"},
            [FR_DO_LOOP] = {"for (var $v = 0; $v < $a; $v++) {"},
            [FR_DO_SHARED_LOOP] = {"for (var $v = lane; $v < $a; $v += THREADS) {"},
            [FR_DO_END] = {"}"},
            [FR_DO_COMBINE_ADD] = COMBINATIONS("real_add", "int_add", "long_add"),
            [FR_DO_COMBINE_MUL] = COMBINATIONS("real_mul", "int_mul", "long_mul"),
            [FR_DO_COMBINE_MIN] = COMBINATIONS("least", "min", "long_min"),
            [FR_DO_COMBINE_MAX] = COMBINATIONS("greatest", "max", "long_max"),
            [FR_DO_FIRST_LANE] = {"if lane == 0 {"},
            [FR_DO_REPORT] = {"if $b { store$A(0, $c); }"},
        },
    .loads = {"load$A($b)"},
    .narrowings = {[FR_UINT8] = "$a & 0xFF",
                   [FR_INT8] = "extractBits($a, 0, 8)",
                   [FR_UINT16] = "$a & 0xFFFF",
                   [FR_INT16] = "extractBits($a, 0, 16)",
                   [FR_UINT32] = "Long($a.x, 0)",
                   [FR_FLOAT16] = "from_half(to_half($a))",
                   [FR_BFLOAT16] = "real(to_bfloat($a) << 16)"},
    .stores = {"store$A($b, $c);"},
};

/* ---- Buffers, which a shader reads and writes through the functions loadN and storeN ---- */

/* An element from its `bits`, and the bits of an element `x`. */
static const struct {
    const char *decoded, *encoded;
} codings[FR_DTYPE_COUNT] = {
    [FR_FLOAT32] = {"real(bits)", "bitcast<u32>(x)"},
    [FR_FLOAT16] = {"from_half(bits)", "to_half(x)"},
    [FR_BFLOAT16] = {"real(bits << 16)", "to_bfloat(x)"},
    [FR_BOOL] = {"bits != 0", "u32(x)"},
    [FR_UINT8] = {"int(bits)", "u32(x)"},
    [FR_INT8] = {"extractBits(int(bits), 0, 8)", "u32(x)"},
    [FR_UINT16] = {"int(bits)", "u32(x)"},
    [FR_INT16] = {"extractBits(int(bits), 0, 16)", "u32(x)"},
    [FR_UINT32] = {"Long(bits, 0)", "x.x"},
    [FR_INT32] = {"int(bits)", "u32(x)"},
    [FR_INT64] = {"bits", "x"},
};

/* WGSL's own conversion may round either way, so it is given a number that needs no rounding. */
static void write_halves(fr_gpu_source *s, int number, bool is_written) {
    fr_gpu_source_format(s, "@group(0) @binding(%d) var<storage, %s> b%d: array<f16>;\n", number,
                         is_written ? "read_write" : "read", number);
    fr_gpu_source_format(s, "fn load%d(i: i32) -> f32 { return f32(b%d[i]); }\n", number, number);
    if (is_written)
        fr_gpu_source_format(
            s, "fn store%d(i: i32, x: f32) { b%d[i] = f16(from_half(to_half(x))); }\n", number,
            number);
}

/* Narrow elements share a word with their neighbours, which other invocations write meanwhile. */
static void write_words(fr_gpu_source *s, int number, fr_dtype dtype, bool is_written) {
    const int bits = 8 * (int)fr_dtype_size(dtype), per_word = FR_MAX(32 / bits, 1);
    const bool is_atomic = is_written && per_word > 1;
    const char *type = dialect.types[fr_term_type_for(dtype)];
    fr_gpu_source_format(s, "@group(0) @binding(%d) var<storage, %s> b%d: array<%s>;\n", number,
                         is_written ? "read_write" : "read", number,
                         is_atomic    ? "atomic<u32>"
                         : bits == 64 ? "Long"
                                      : "u32");
    fr_gpu_source_format(s, "fn load%d(i: i32) -> %s {\n", number, type);
    if (per_word == 1)
        fr_gpu_source_format(s, "    let bits = b%d[i];\n", number);
    else
        fr_gpu_source_format(
            s, "    let bits = extractBits(%sb%d[u32(i) / %d]), u32(i) %% %d * %d, %d);\n",
            is_atomic ? "atomicLoad(&" : "(", number, per_word, per_word, bits, bits);
    fr_gpu_source_format(s, "    return %s;\n}\n", codings[dtype].decoded);
    if (!is_written)
        return;
    fr_gpu_source_format(s, "fn store%d(i: i32, x: %s) {\n    let bits = %s;\n", number, type,
                         codings[dtype].encoded);
    if (is_atomic) {
        fr_gpu_source_format(s,
                             "    let place = u32(i) / %d;\n    let shift = u32(i) %% %d * %d;\n",
                             per_word, per_word, bits);
        fr_gpu_source_format(s, "    atomicAnd(&b%d[place], insertBits(~0u, 0u, shift, %d));\n",
                             number, bits);
        fr_gpu_source_format(s, "    atomicOr(&b%d[place], insertBits(0u, bits, shift, %d));\n}\n",
                             number, bits);
    } else {
        fr_gpu_source_format(s, "    b%d[i] = bits;\n}\n", number);
    }
}

static void write_buffer(fr_gpu_source *s, int number, fr_dtype dtype, bool is_written,
                         bool has_halves) {
    if (dtype == FR_FLOAT16 && has_halves)
        write_halves(s, number, is_written);
    else
        write_words(s, number, dtype, is_written);
}

static void write_quads(fr_gpu_source *s, int number, fr_dtype dtype) {
    static const char *const decodings[FR_DTYPE_COUNT] = {
        [FR_FLOAT32] = "", [FR_FLOAT16] = "from_halves", [FR_BFLOAT16] = "from_bfloats"};
    fr_gpu_source_format(s, "@group(0) @binding(%d) var<storage, read> b%d: array<%s>;\n", number,
                         number, dtype == FR_FLOAT32 ? "vec4f" : "vec2u");
    fr_gpu_source_format(s, "fn load%d(i: i32) -> vec4f { return %s(b%d[u32(i) >> 2]); }\n", number,
                         decodings[dtype], number);
}

static void write_directives(fr_gpu_source *s, bool has_halves) {
    fr_gpu_source_add(s, has_halves ? "enable f16;\n" : "");
}

/* After this comes a function `work(group: i32, lane: i32)`. */
static void write_start(fr_gpu_source *s, int thread_count, int buffer_count) {
    fr_gpu_source_format(s, "const THREADS: i32 = %d;\n", thread_count);
    fr_gpu_source_format(s, "@group(0) @binding(%d) var<uniform> words: array<vec4u, %d>;\n",
                         buffer_count, FR_WGSL_UNIFORM_WORDS / 4);
    fr_gpu_source_add(s, fr_wgsl_prelude_source);
}

void fr_wgsl_write_code(fr_gpu_source *source, const fr_gpu_code *code, bool has_halves) {
    write_directives(source, has_halves);
    for (int i = 0; i < code->buffer_count; i++) {
        if (code->holds_quads[i])
            write_quads(source, i, (fr_dtype)code->dtypes[i]);
        else
            write_buffer(source, i, (fr_dtype)code->dtypes[i], code->is_written[i], has_halves);
    }
    write_start(source, code->lanes > 1 ? code->lanes : GROUP_ITEMS, code->buffer_count);
    fr_gpu_source_add(source, fr_wgsl_functions_source);
    fr_gpu_source_add(source, "fn work(group: i32, lane: i32) {\n");
    fr_gpu_source_add(source, code->lanes > 1 ? "    let item = group;\n"
                                              : "    let item = group * THREADS + lane;\n    if "
                                                "item >= int(words[0].y) { return; }\n");
    fr_gpu_source_add_code(source, code, &dialect);
    fr_gpu_source_add(source, "}\n");
}

/* ---- Attention ---- */

fr_wgsl_attention fr_wgsl_attention_of(const fr_gpu_attention *attention) {
    const int32_t depth = FR_MAX(attention->depth, attention->value_depth);
    fr_wgsl_attention form = {.dtype = attention->dtype,
                              .depth = (int32_t)fr_round_up((size_t)depth, DEPTH_STEP),
                              .mask_count = attention->mask_count};
    memcpy(form.mask_kinds, attention->mask_kinds, sizeof form.mask_kinds);
    return form;
}

static fr_dtype attention_dtype(int32_t dtype, const int32_t *mask_kinds, int operand) {
    FR_ASSUME(operand < FR_GPU_ATTENTION_OPERANDS);
    const bool is_flags =
        operand >= FR_GPU_FIRST_MASK && mask_kinds[operand - FR_GPU_FIRST_MASK] != FR_MASK_ADDS;
    return is_flags ? FR_BOOL : (fr_dtype)dtype;
}

static void write_masking(fr_gpu_source *s, const fr_wgsl_attention *form) {
    FR_ASSUME(form->mask_count <= FR_MOST_SCORE_MASKS);
    fr_gpu_source_add(s, "fn masked(given: f32, head: vec2i, query: i32, key: i32) -> f32 {\n    "
                         "var score = given;\n");
    for (int i = 0; i < form->mask_count; i++) {
        const int operand = FR_GPU_FIRST_MASK + i;
        fr_gpu_source_format(s, "    let m%d = load%d(place(%d, head, query, key));\n", i, operand,
                             operand);
        if (form->mask_kinds[i] == FR_MASK_ADDS)
            fr_gpu_source_format(s, "    score += m%d;\n", i);
        else
            fr_gpu_source_format(s, "    score = select(score, real(word(FILLS + %d)), %sm%d);\n",
                                 i, form->mask_kinds[i] == FR_MASK_FILLS_TRUE ? "" : "!", i);
    }
    fr_gpu_source_add(s, "    return score;\n}\n");
}

void fr_wgsl_write_attention(fr_gpu_source *source, const fr_wgsl_attention *form,
                             bool has_halves) {
    write_directives(source, has_halves);
    const int buffer_count = FR_GPU_FIRST_MASK + form->mask_count;
    for (int i = 0; i < buffer_count; i++)
        write_buffer(source, i, attention_dtype(form->dtype, form->mask_kinds, i),
                     i == FR_GPU_RESULT, has_halves);
    write_start(source, ATTENTION_QUERIES, buffer_count);
    fr_gpu_source_format(source, "const QUADS: i32 = %d;\n", form->depth / 4);
    fr_gpu_source_add(source, fr_wgsl_attention_source);
    write_masking(source, form);
}

/* ---- Dispatches ---- */

static void add_words(fr_wgsl_dispatch *d, const void *words, size_t size_bytes) {
    memcpy(d->uniforms + d->uniform_count, words, size_bytes);
    d->uniform_count += (uint32_t)(size_bytes / sizeof(uint32_t));
}

static void add_buffer(fr_wgsl_dispatch *d, const void *address, int64_t count, fr_dtype dtype) {
    d->buffers[d->buffer_count++] =
        (fr_gpu_buffer){(void *)address, (size_t)FR_MAX(count, 1) * fr_dtype_size(dtype)};
}

static void describe_launch(const fr_gpu_launch *launch, fr_wgsl_dispatch *d) {
    d->compiled = launch->compiled;
    d->group_count = (uint32_t)fr_ceil_div(launch->item_count, launch->lanes > 1 ? 1 : GROUP_ITEMS);
    d->uniforms[1] = launch->item_count;
    d->buffer_count = launch->buffer_count;
    memcpy(d->buffers, launch->buffers, launch->buffer_count * sizeof *d->buffers);
    add_words(d, fr_gpu_launch_uniforms(launch), launch->uniform_count * sizeof(uint32_t));
}

static void describe_attention(const fr_gpu_attention *a, fr_wgsl_dispatch *d) {
    d->compiled = a->compiled;
    d->group_count = (uint32_t)((size_t)a->batches * (size_t)a->heads *
                                fr_ceil_div((size_t)a->queries, ATTENTION_QUERIES));
    for (int i = 0; i < FR_GPU_FIRST_MASK + a->mask_count; i++) {
        const int32_t columns = i >= FR_GPU_FIRST_MASK ? a->keys
                                : i <= FR_GPU_KEY      ? a->depth
                                                       : a->value_depth;
        const int32_t sizes[] = {a->batches, a->heads,
                                 i == FR_GPU_KEY || i == FR_GPU_VALUE ? a->keys : a->queries,
                                 columns};
        int64_t count = 1;
        for (size_t axis = 0; axis < FR_COUNT_OF(sizes); axis++)
            count += (int64_t)(sizes[axis] - 1) * a->strides[i][axis];
        add_buffer(d, a->operands[i], sizes[2] && sizes[3] ? count : 0,
                   attention_dtype(a->dtype, a->mask_kinds, i));
    }
    add_words(d, a->strides,
              offsetof(fr_gpu_attention, dtype) - offsetof(fr_gpu_attention, strides));
}

void fr_wgsl_describe_dispatch(const fr_gpu_command *command, fr_wgsl_dispatch *dispatch) {
    const void *details = fr_gpu_command_details(command);
    dispatch->buffer_count = 0;
    dispatch->uniform_count = OWN_WORDS;
    dispatch->uniforms[1] = 0;
    if (command->kind == FR_GPU_LAUNCH)
        describe_launch(details, dispatch);
    else
        describe_attention(details, dispatch);
    dispatch->uniforms[0] = dispatch->group_count;
}
