#include "providers/gpu/kernel.h"

#include <math.h>
#include <string.h>

#include "tensor/convert.h"

/* A lane adds up to this many floats plainly, and is then good to about a millionth. */
#define MOST_PLAIN_TERMS 128

static fr_term append(fr_gpu_kernel *k, fr_opcode opcode, fr_term_type type, unsigned variant,
                      unsigned a, unsigned b, unsigned c) {
    fr_gpu_code *code = &k->code;
    if (code->instruction_count == FR_GPU_MOST_INSTRUCTIONS) {
        k->is_too_large = true;
        return 0;
    }
    code->instructions[code->instruction_count] = (fr_instruction){
        (uint8_t)opcode, (uint8_t)type, (uint16_t)variant, (uint16_t)a, (uint16_t)b, (uint16_t)c};
    return code->instruction_count++;
}

static uint16_t add_uniform(fr_gpu_kernel *k, uint32_t word) {
    if (k->code.uniform_count == FR_GPU_MOST_UNIFORMS) {
        k->is_too_large = true;
        return 0;
    }
    k->uniforms[k->code.uniform_count] = word;
    return k->code.uniform_count++;
}

static uint16_t add_buffer(fr_gpu_kernel *k, fr_gpu_buffer buffer, fr_dtype dtype,
                           bool holds_quads) {
    fr_gpu_code *code = &k->code;
    for (uint16_t i = 0; i < code->buffer_count; i++)
        if (k->buffers[i].address == buffer.address && code->dtypes[i] == dtype &&
            code->holds_quads[i] == holds_quads)
            return i;
    if (code->buffer_count == FR_GPU_MOST_BUFFERS) {
        k->is_too_large = true;
        return 0;
    }
    k->buffers[code->buffer_count] = buffer;
    code->dtypes[code->buffer_count] = (uint8_t)dtype;
    code->holds_quads[code->buffer_count] = holds_quads;
    return code->buffer_count++;
}

static uint16_t add_tensor(fr_gpu_kernel *k, const fr_value *tensor, bool holds_quads) {
    return add_buffer(k, (fr_gpu_buffer){tensor->data, fr_value_bytes(tensor)}, tensor->dtype,
                      holds_quads);
}

fr_term fr_emit_instruction(fr_gpu_kernel *k, fr_instruction it) {
    return append(k, it.opcode, it.type, it.variant, it.a, it.b, it.c);
}

fr_term fr_emit_begin(fr_gpu_kernel *k) {
    memset(&k->code, 0, offsetof(fr_gpu_code, instructions));
    k->code.lanes = 1;
    k->loop_depth = 0;
    k->is_too_large = k->reports = false;
    return append(k, FR_DO_ITEM, FR_TERM_I32, FR_TERM_I32, 0, 0, 0);
}

fr_term_type fr_term_type_for(fr_dtype dtype) {
    if (fr_dtype_in(dtype, FR_FLOATS))
        return FR_TERM_F32;
    if (dtype == FR_BOOL)
        return FR_TERM_BOOL;
    return dtype == FR_INT64 || dtype == FR_UINT32 ? FR_TERM_I64 : FR_TERM_I32;
}

/* ---- Numbers ---- */

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

fr_term fr_emit_literal(fr_gpu_kernel *k, fr_term_type type, double value) {
    const bool is_real = type == FR_TERM_F32 || type == FR_TERM_QUAD;
    const uint32_t bits = is_real ? bits_of((float)value) : (uint32_t)(int32_t)value;
    return append(k, FR_DO_LITERAL, type, type, bits & 0xFFFF, bits >> 16, 0);
}

fr_term fr_emit_real(fr_gpu_kernel *k, float value) {
    return append(k, FR_DO_UNIFORM, FR_TERM_F32, FR_TERM_F32, add_uniform(k, bits_of(value)), 0, 0);
}

fr_term fr_emit_integer(fr_gpu_kernel *k, fr_term_type type, int64_t value) {
    const uint16_t low = add_uniform(k, (uint32_t)value);
    const uint16_t high =
        type == FR_TERM_I64 ? add_uniform(k, (uint32_t)((uint64_t)value >> 32)) : 0;
    return append(k, FR_DO_UNIFORM, type, type, low, high, 0);
}

/* ---- Arithmetic ---- */

fr_term fr_emit_unary(fr_gpu_kernel *k, fr_opcode opcode, fr_term a) {
    return fr_emit(k, opcode, a, 0);
}

fr_term fr_emit(fr_gpu_kernel *k, fr_opcode opcode, fr_term a, fr_term b) {
    const bool compares = opcode >= FR_DO_LESS && opcode <= FR_DO_EQUAL;
    return append(k, opcode, compares ? FR_TERM_BOOL : fr_type_of(k, a), fr_type_of(k, a), a, b, 0);
}

fr_term fr_emit_with(fr_gpu_kernel *k, fr_opcode opcode, fr_term a, double literal) {
    return fr_emit(k, opcode, a, fr_emit_literal(k, fr_type_of(k, a), literal));
}

fr_term fr_emit_select(fr_gpu_kernel *k, fr_term condition, fr_term if_true, fr_term if_false) {
    return append(k, FR_DO_SELECT, fr_type_of(k, if_true), FR_TERM_BOOL, condition, if_true,
                  if_false);
}

fr_term fr_emit_convert(fr_gpu_kernel *k, fr_term a, fr_term_type type) {
    const fr_term_type from = fr_type_of(k, a);
    return from == type ? a : append(k, (fr_opcode)(FR_DO_TO_F32 + type), type, from, a, 0, 0);
}

fr_term fr_emit_cast(fr_gpu_kernel *k, fr_term a, fr_dtype dtype) {
    const fr_term_type type = fr_term_type_for(dtype);
    const fr_term wide = fr_emit_convert(k, a, type);
    const bool fills_type =
        dtype == FR_FLOAT32 || dtype == FR_INT32 || dtype == FR_INT64 || dtype == FR_BOOL;
    return fills_type ? wide : append(k, FR_DO_NARROW, type, dtype, wide, 0, 0);
}

/* ---- Indices ---- */

/* Granlund and Montgomery's method: a GPU has no instruction for dividing integers. */
fr_gpu_divisor fr_gpu_divisor_of(uint32_t value) {
    const uint32_t shift = value > 1 ? 32 - (uint32_t)__builtin_clz(value - 1) : 0;
    const uint64_t excess = ((uint64_t)1 << shift) - value;
    return (fr_gpu_divisor){value, (uint32_t)((excess << 32) / value + 1), shift};
}

fr_term fr_emit_split(fr_gpu_kernel *k, fr_term *index, int64_t size) {
    const fr_gpu_divisor divisor = fr_gpu_divisor_of((uint32_t)FR_MAX(size, 1));
    const uint16_t first = add_uniform(k, divisor.value);
    add_uniform(k, divisor.multiplier);
    add_uniform(k, divisor.shift);
    const fr_term whole = *index;
    *index = append(k, FR_DO_QUOTIENT, FR_TERM_I32, FR_TERM_I32, whole, first, 0);
    const fr_term value = append(k, FR_DO_UNIFORM, FR_TERM_I32, FR_TERM_I32, first, 0, 0);
    return fr_emit(k, FR_DO_SUB, whole, fr_emit(k, FR_DO_MUL, *index, value));
}

fr_term fr_emit_step(fr_gpu_kernel *k, fr_term base, fr_term count, int64_t stride) {
    return fr_emit(k, FR_DO_ADD, base, fr_emit(k, FR_DO_MUL, count, fr_emit_size(k, stride)));
}

fr_term fr_emit_is_inside(fr_gpu_kernel *k, fr_term position, int64_t size) {
    const fr_term_type type = fr_type_of(k, position);
    const fr_term is_size = fr_emit(k, FR_DO_LESS_OR_EQUAL, fr_emit_literal(k, type, 0), position);
    return fr_emit(k, FR_DO_AND, is_size,
                   fr_emit(k, FR_DO_LESS, position, fr_emit_integer(k, type, size)));
}

void fr_gpu_axes_add(fr_gpu_axes *axes, int64_t size, int64_t stride) {
    if (size == 1)
        return;
    if (!axes->rank || axes->strides[axes->rank - 1] != size * stride)
        axes->dims[axes->rank++] = 1;
    axes->dims[axes->rank - 1] *= size;
    axes->strides[axes->rank - 1] = stride;
}

fr_term fr_emit_offset(fr_gpu_kernel *k, fr_term index, const fr_gpu_axes *axes) {
    if (axes->rank == 1 && axes->strides[0] == 1)
        return index;
    fr_term offset = fr_emit_literal(k, FR_TERM_I32, 0);
    for (int axis = axes->rank; axis-- > 0;) {
        const fr_term position = axis ? fr_emit_split(k, &index, axes->dims[axis]) : index;
        if (axes->strides[axis])
            offset = fr_emit_step(k, offset, position, axes->strides[axis]);
    }
    return offset;
}

/* ---- Tensors ---- */

static fr_term emit_host_scalar(fr_gpu_kernel *k, const fr_value *scalar) {
    const fr_term_type type = fr_term_type_for(scalar->dtype);
    if (type != FR_TERM_F32)
        return fr_emit_integer(k, type, fr_value_int(scalar, 0));
    float real;
    fr_convert(&real, FR_FLOAT32, scalar->data, scalar->dtype, 1);
    return fr_emit_real(k, real);
}

fr_term fr_emit_load(fr_gpu_kernel *k, const fr_value *tensor, fr_term index) {
    const fr_term_type type = fr_term_type_for(tensor->dtype);
    if (!tensor->count)
        return fr_emit_literal(k, type, 0);
    if (!tensor->device)
        return emit_host_scalar(k, tensor);
    return append(k, FR_DO_LOAD, type, tensor->dtype, add_tensor(k, tensor, false), index, 0);
}

fr_term fr_emit_load_if(fr_gpu_kernel *k, fr_term condition, const fr_value *tensor, fr_term index,
                        fr_term fallback) {
    const fr_term safe = fr_emit_select(k, condition, index, fr_emit_literal(k, FR_TERM_I32, 0));
    return fr_emit_select(k, condition, fr_emit_load(k, tensor, safe), fallback);
}

fr_term fr_emit_broadcast(fr_gpu_kernel *k, const fr_value *tensor, const fr_value *shape,
                          fr_term index) {
    if (tensor->count == shape->count)
        return fr_emit_load(k, tensor, index);
    if (tensor->count == 1)
        return fr_emit_load(k, tensor, fr_emit_literal(k, FR_TERM_I32, 0));
    fr_gpu_axes axes;
    axes.rank = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int own = axis - (shape->rank - tensor->rank);
        const bool repeats = own < 0 || tensor->dims[own] == 1;
        fr_gpu_axes_add(&axes, shape->dims[axis],
                        repeats ? 0 : (int64_t)fr_value_span(tensor, own + 1, tensor->rank));
    }
    return fr_emit_load(k, tensor, fr_emit_offset(k, index, &axes));
}

static void add_statement(fr_gpu_kernel *k, fr_opcode opcode, unsigned a, unsigned b, unsigned c) {
    append(k, opcode, FR_TERM_F32, 0, a, b, c);
}

void fr_emit_store(fr_gpu_kernel *k, const fr_value *tensor, fr_term index, fr_term value) {
    const uint16_t buffer = add_tensor(k, tensor, false);
    const bool is_repeated = k->code.lanes > 1 && !k->loop_depth;
    k->code.is_written[buffer] = true;
    if (is_repeated)
        add_statement(k, FR_DO_FIRST_LANE, 0, 0, 0);
    append(k, FR_DO_STORE, fr_type_of(k, value), tensor->dtype, buffer, index, value);
    if (is_repeated)
        add_statement(k, FR_DO_END, 0, 0, 0);
}

void fr_emit_report(fr_gpu_kernel *k, fr_term condition, fr_gpu_fault fault) {
    if (!k->reports) {
        k->reports = true;
        k->report_buffer = add_buffer(k, (fr_gpu_buffer){k, sizeof(int32_t)}, FR_INT32, false);
        k->report_uniform = add_uniform(k, 0);
        k->code.is_written[k->report_buffer] = true;
    }
    const fr_term first =
        append(k, FR_DO_UNIFORM, FR_TERM_I32, FR_TERM_I32, k->report_uniform, 0, 0);
    add_statement(k, FR_DO_REPORT, k->report_buffer, condition,
                  fr_emit_with(k, FR_DO_ADD, first, fault));
}

/* ---- Quads ---- */

fr_term fr_emit_load_quad(fr_gpu_kernel *k, const fr_value *tensor, fr_term index) {
    return append(k, FR_DO_LOAD_QUAD, FR_TERM_QUAD, FR_TERM_QUAD, add_tensor(k, tensor, true),
                  index, 0);
}

fr_term fr_emit_part(fr_gpu_kernel *k, fr_term quad, fr_term number) {
    if (fr_type_of(k, quad) != FR_TERM_QUAD)
        return quad;
    return append(k, FR_DO_PART, FR_TERM_F32, FR_TERM_QUAD, quad, number, 0);
}

void fr_emit_multiply_add(fr_gpu_kernel *k, fr_term variable, fr_term a, fr_term b) {
    add_statement(k, FR_DO_MULTIPLY_ADD, variable, a, b);
}

/* ---- Loops ---- */

fr_term fr_emit_loop(fr_gpu_kernel *k, fr_term count) {
    const bool is_shared = k->loop_depth++ == 0 && k->code.lanes > 1;
    return fr_emit_unary(k, is_shared ? FR_DO_SHARED_LOOP : FR_DO_LOOP, count);
}

void fr_emit_end(fr_gpu_kernel *k) {
    k->loop_depth--;
    add_statement(k, FR_DO_END, 0, 0, 0);
}

fr_term fr_emit_variable(fr_gpu_kernel *k, fr_term initial) {
    return fr_emit_unary(k, FR_DO_VARIABLE, initial);
}

void fr_emit_assign(fr_gpu_kernel *k, fr_term variable, fr_term value) {
    fr_emit(k, FR_DO_ASSIGN, variable, value);
}

fr_gpu_fold fr_emit_fold(fr_gpu_kernel *k, fr_opcode opcode, fr_term identity, int64_t count) {
    const bool is_long_sum = opcode == FR_DO_ADD && fr_type_of(k, identity) == FR_TERM_F32 &&
                             count / k->code.lanes > MOST_PLAIN_TERMS;
    const fr_term total = fr_emit_variable(k, identity),
                  excess = is_long_sum ? fr_emit_variable(k, identity) : 0;
    return (fr_gpu_fold){opcode, total, fr_emit_loop(k, fr_emit_size(k, count)), excess};
}

fr_gpu_fold fr_emit_sum(fr_gpu_kernel *k, fr_term_type type, int64_t count) {
    return fr_emit_fold(k, FR_DO_ADD, fr_emit_literal(k, type, 0), count);
}

/* Kahan's summation, but for keeping an infinite total from becoming NaN. The factor of 1 is a
 * uniform, lest a shader's compiler cancel the correction. */
static fr_term add_carefully(fr_gpu_kernel *k, fr_gpu_fold fold, fr_term term) {
    const fr_term corrected = fr_emit(k, FR_DO_SUB, term, fold.excess);
    const fr_term total = fr_emit(k, FR_DO_ADD, fold.total, corrected);
    const fr_term rounded = fr_emit(k, FR_DO_MUL, total, fr_emit_real(k, 1));
    const fr_term excess =
        fr_emit(k, FR_DO_SUB, fr_emit(k, FR_DO_SUB, rounded, fold.total), corrected);
    const fr_term is_finite =
        fr_emit_with(k, FR_DO_LESS, fr_emit_unary(k, FR_DO_ABS, excess), INFINITY);
    fr_emit_assign(k, fold.excess, fr_emit_select(k, is_finite, excess, fold.excess));
    return total;
}

fr_term fr_emit_fold_end(fr_gpu_kernel *k, fr_gpu_fold fold, fr_term term) {
    fr_emit_assign(k, fold.total,
                   fold.excess ? add_carefully(k, fold, term)
                               : fr_emit(k, fold.opcode, fold.total, term));
    fr_emit_end(k);
    if (k->code.lanes > 1 && !k->loop_depth)
        fr_emit_unary(k, (fr_opcode)(FR_DO_COMBINE_ADD + (fold.opcode - FR_DO_ADD)), fold.total);
    return fold.total;
}
