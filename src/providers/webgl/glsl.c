#include "providers/webgl/glsl.h"

/* GLSL leaves division undefined for negative integers, and lets a compiler ignore NaN. */
static const fr_gpu_dialect dialect = {
    .types = {"float", "int", "Long", "bool"},
    .definition = "$t $v = ",
    .spellings =
        {
            [FR_DO_ITEM] = {"item"},
            [FR_DO_LITERAL] = {"real($Lu)", "int($Lu)", "widen(int($Lu))", "$Lu != 0u"},
            [FR_DO_UNIFORM] = {"real(WORD($A))", "int(WORD($A))", "Long(WORD($A), WORD($B))",
                               "WORD($A) != 0u"},
            [FR_DO_QUOTIENT] = {"int(uint($a) / uint($b))"},
            [FR_DO_SELECT] = {"choose($a, $b, $c)"},
            [FR_DO_TO_F32] = {"float($a)", [FR_TERM_I64] = "long_to_real($a)"},
            [FR_DO_TO_I32] = {"real_to_int($a)", "$a", "int($a.x)", "int($a)"},
            [FR_DO_TO_I64] = {"real_to_long($a)", "widen($a)", "$a", "widen(int($a))"},
            [FR_DO_TO_BOOL] = {"magnitude_bits($a) != 0u", "$a != 0", "$a != Long(0)"},
            [FR_DO_ADD] = {"$a + $b", [FR_TERM_I64] = "long_add($a, $b)"},
            [FR_DO_MUL] = {"$a * $b", [FR_TERM_I64] = "long_mul($a, $b)"},
            [FR_DO_SUB] = {"$a - $b", [FR_TERM_I64] = "long_sub($a, $b)"},
            [FR_DO_MIN] = {"least($a, $b)", "min($a, $b)", "choose(long_less($a, $b), $a, $b)"},
            [FR_DO_MAX] = {"greatest($a, $b)", "max($a, $b)", "choose(long_less($a, $b), $b, $a)"},
            [FR_DO_DIV] = {"divide($a, $b)", "int_div($a, $b)", "long_div($a, $b)"},
            [FR_DO_REMAINDER] = {"real_remainder($a, $b)", "$a - int_div($a, $b) * $b",
                                 "long_sub($a, long_mul(long_div($a, $b), $b))"},
            [FR_DO_POW] = {"power($a, $b)"},
            [FR_DO_AND] = {"$a & $b", [FR_TERM_BOOL] = "$a && $b"},
            [FR_DO_OR] = {"$a | $b", [FR_TERM_BOOL] = "$a || $b"},
            [FR_DO_XOR] = {"$a ^ $b", [FR_TERM_BOOL] = "$a != $b"},
            [FR_DO_SHIFT_LEFT] = {"$a << ($b & 31)", [FR_TERM_I64] = "long_left($a, $b.x & 63u)"},
            [FR_DO_SHIFT_RIGHT] = {"int(uint($a) >> ($b & 31))", [FR_TERM_I64] =
                                                                     "long_right($a, $b.x & 63u)"},
            [FR_DO_LESS] = {"$a < $b", [FR_TERM_I64] = "long_less($a, $b)"},
            [FR_DO_LESS_OR_EQUAL] = {"$a <= $b", [FR_TERM_I64] = "!long_less($b, $a)"},
            [FR_DO_EQUAL] = {"are_equal($a, $b)", "$a == $b", "$a == $b", "$a == $b"},
            [FR_DO_NOT] = {"~$a", [FR_TERM_BOOL] = "!$a"},
            [FR_DO_NEG] = {"-$a", [FR_TERM_I64] = "long_neg($a)"},
            [FR_DO_ABS] = {"abs($a)", [FR_TERM_I64] = "long_abs($a)"},
            [FR_DO_FLOOR] = {"floor($a)"},
            [FR_DO_CEIL] = {"ceil($a)"},
            [FR_DO_ROUND] = {"roundEven($a)"},
            [FR_DO_SQRT] = {"square_root($a)"},
            [FR_DO_EXP] = {"exponential($a)"},
            [FR_DO_EXPM1] = {"expm1($a)"},
            [FR_DO_LOG] = {"logarithm($a)"},
            [FR_DO_LOG1P] = {"log1p($a)"},
            [FR_DO_SIN] = {"sine($a, 0)"},
            [FR_DO_COS] = {"sine($a, 1)"},
            [FR_DO_TAN] = {"sine($a, 0) / sine($a, 1)"},
            [FR_DO_ASIN] = {"angle($a, square_root((1.0 - $a) * (1.0 + $a)))"},
            [FR_DO_ACOS] = {"angle(square_root((1.0 - $a) * (1.0 + $a)), $a)"},
            [FR_DO_ATAN] = {"angle($a, 1.0)"},
            [FR_DO_SINH] = {"steady_sinh($a)"},
            [FR_DO_COSH] = {"scaled_exp($a, -1) + scaled_exp(-$a, -1)"},
            [FR_DO_TANH] = {"steady_tanh($a)"},
            [FR_DO_ASINH] = {"steady_asinh($a)"},
            [FR_DO_ACOSH] = {"steady_acosh($a)"},
            [FR_DO_ATANH] = {"0.5 * (log1p($a) - log1p(-$a))"},
            [FR_DO_ERF] = {"erf($a)"},
            [FR_DO_ERFC] = {"erfc($a)"},
            [FR_DO_VARIABLE] = {"$t $v = $a;"},
            [FR_DO_ASSIGN] = {"$a = $b;"},
            [FR_DO_LOOP] = {"for (int $v = 0; $v < $a; $v += $B) {"},
            [FR_DO_END] = {"}"},
        },
    .loads = {"load$A($b)"},
    .narrowings = {[FR_UINT8] = "$a & 0xFF",
                   [FR_INT8] = "$a << 24 >> 24",
                   [FR_UINT16] = "$a & 0xFFFF",
                   [FR_INT16] = "$a << 16 >> 16",
                   [FR_UINT32] = "Long($a.x, 0)",
                   [FR_FLOAT16] = "from_half(to_half($a))",
                   [FR_BFLOAT16] = "real(to_bfloat($a) << 16)"},
};

/* An element from its `bits`, and the bits of an element `x`. Those above its own are zero. */
static const struct {
    const char *decoded, *encoded;
} codings[FR_DTYPE_COUNT] = {
    [FR_FLOAT32] = {"real(bits)", "floatBitsToUint(x)"},
    [FR_FLOAT16] = {"from_half(bits)", "to_half(x)"},
    [FR_BFLOAT16] = {"real(bits << 16)", "to_bfloat(x)"},
    [FR_BOOL] = {"bits != 0u", "uint(x)"},
    [FR_UINT8] = {"int(bits)", "uint(x & 0xFF)"},
    [FR_INT8] = {"int(bits) << 24 >> 24", "uint(x & 0xFF)"},
    [FR_UINT16] = {"int(bits)", "uint(x & 0xFFFF)"},
    [FR_INT16] = {"int(bits) << 16 >> 16", "uint(x & 0xFFFF)"},
    [FR_UINT32] = {"Long(bits, 0)", "x.x"},
    [FR_INT32] = {"int(bits)", "uint(x)"},
    [FR_INT64] = {NULL, "x"},
};

static const char *type_for(fr_dtype dtype) {
    return dialect.types[fr_term_type_for(dtype)];
}

/* Declares loadN, and but for 64-bit elements its two halves, fetchN and decodeN. */
static void write_buffer(fr_gpu_source *s, int n, fr_dtype dtype) {
    const int bits = 8 * (int)fr_dtype_size(dtype);
    fr_gpu_source_format(s, "uniform highp %ssampler2D b%d;\n", dtype == FR_FLOAT32 ? "" : "u", n);
    if (bits == 64) {
        fr_gpu_source_format(s, "Long load%d(int i) { return long_at(b%d, shifts[%d], i); }\n", n,
                             n, n);
        return;
    }
    fr_gpu_source_format(s, "uvec4 fetch%d(int i) { return quad_of_%d(b%d, shifts[%d], i); }\n", n,
                         bits, n, n);
    fr_gpu_source_format(s, "%s decode%d(uint bits) { return %s; }\n", type_for(dtype), n,
                         codings[dtype].decoded);
    fr_gpu_source_format(s, "%s load%d(int i) { return decode%d(pick(fetch%d(i), i)); }\n",
                         type_for(dtype), n, n, n);
}

static void write_instruction(fr_gpu_source *s, const fr_instruction *it, int term) {
    if (it->opcode == FR_DO_FETCH)
        fr_gpu_source_format(s, "    uvec4 v%d = fetch%d(v%d);\n", term, it->a, it->b);
    else if (it->opcode == FR_DO_PICK)
        fr_gpu_source_format(s, "    %s v%d = decode%d(v%d[%d]);\n", dialect.types[it->type], term,
                             it->a, it->b, it->variant);
    else
        fr_gpu_source_add_instruction(s, it, term, &dialect);
}

/* Declares `work`, which leaves the bits of its results in `rows`, four to each. */
static void write_work(fr_gpu_source *s, const fr_quad_code *rewritten, fr_dtype dtype) {
    fr_gpu_source_format(s, "%s encode(%s x) { return %s; }\n", dtype == FR_INT64 ? "Long" : "uint",
                         type_for(dtype), codings[dtype].encoded);
    fr_gpu_source_add(s, "void work(int item, out uvec4 rows[ROWS]) {\n");
    for (size_t term = 0; term < rewritten->instructions.count; term++)
        write_instruction(s, &rewritten->instructions.items[term], (int)term);
    for (int item = 0; item < rewritten->result_count; item++) {
        const bool ends_row = item % FR_QUAD == FR_QUAD - 1 || item == rewritten->result_count - 1;
        if (item % FR_QUAD == 0)
            fr_gpu_source_format(s, "    rows[%d] = uvec4(", item / FR_QUAD);
        fr_gpu_source_format(s, "encode(v%d)%s", rewritten->results[item],
                             ends_row ? ");\n" : ", ");
    }
    fr_gpu_source_add(s, "}\n");
}

int fr_glsl_target_of(const fr_gpu_code *code, fr_opcode opcode) {
    for (int term = code->instruction_count; term-- > 0;)
        if (code->instructions[term].opcode == opcode)
            return code->instructions[term].a;
    return -1;
}

void fr_glsl_write(fr_gpu_source *source, const fr_gpu_code *code, const fr_quad_code *rewritten) {
    const bool checks = rewritten->form == FR_FORM_FAULTS;
    const int target = fr_glsl_target_of(code, checks ? FR_DO_REPORT : FR_DO_STORE);
    FR_ASSUME(target >= 0);
    const fr_dtype dtype = code->dtypes[target];
    fr_gpu_source_format(source, "#define CHECKS %d\n#define ROWS %d\n", checks,
                         rewritten->form == FR_FORM_TILE ? FR_QUAD : 1);
    fr_gpu_source_format(source, "#define ELEMENT_BYTES %d\n#define GIVES_FLOATS %d\n",
                         (int)fr_dtype_size(dtype), dtype == FR_FLOAT32);
    fr_gpu_source_format(source, "#define BUFFERS %d\n#define VECTORS %d\n", code->buffer_count,
                         code->uniform_count / FR_QUAD + 1);
    fr_gpu_source_format(source, "#ifdef %s\n", checks ? "VERTEX" : "FRAGMENT");
    fr_gpu_source_add(source, fr_glsl_prelude_source);
    for (int i = 0; i < code->buffer_count; i++)
        if (!code->is_written[i])
            write_buffer(source, i, (fr_dtype)code->dtypes[i]);
    write_work(source, rewritten, dtype);
    fr_gpu_source_add(source, "#endif\n");
    fr_gpu_source_add(source, fr_glsl_main_source);
}
