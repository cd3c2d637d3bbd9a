/* The kernel description: a short program in single-assignment form that runs once for each item.
 *
 * Sizes, strides and the model's own numbers are uniforms, so one piece of code serves every shape,
 * and nothing that a model says becomes source text. An item has one lane, or for long folds a
 * group of lanes: they share out the turns of each outermost loop, and all else they do alike. */
#ifndef FR_PROVIDERS_GPU_KERNEL_H
#define FR_PROVIDERS_GPU_KERNEL_H

#include "tensor/value.h"

#define FR_GPU_MOST_BUFFERS 16
#define FR_GPU_MOST_UNIFORMS 384
#define FR_GPU_MOST_INSTRUCTIONS 1024

/* What elements are computed in. Indices are FR_TERM_I32. */
typedef enum fr_term_type {
    FR_TERM_F32,
    FR_TERM_I32,
    FR_TERM_I64,
    FR_TERM_BOOL,
    FR_TERM_QUAD, /* four reals, where the backend `has_quads`: for literals, SELECT and variables
                   */
    FR_TERM_TYPE_COUNT
} fr_term_type;

/* The number of the instruction that gives a value. One made in a loop ends with the loop. */
typedef uint16_t fr_term;

/* Operands are the terms a, b and c, unless they are written in capitals: those are numbers. */
typedef enum fr_opcode {
    FR_DO_ITEM,
    FR_DO_LITERAL,   /* the bits A | B << 16 */
    FR_DO_UNIFORM,   /* word A; an FR_TERM_I64 has its high half in word B */
    FR_DO_QUOTIENT,  /* index a over word B; words B + 1 and B + 2 are as fr_gpu_divisor has them */
    FR_DO_LOAD,      /* element b of buffer A */
    FR_DO_LOAD_QUAD, /* four elements of buffer A from b, which is a multiple of four */
    FR_DO_PART,      /* real b of quad a */
    FR_DO_NARROW,    /* a, as it would be after storing and loading it */
    FR_DO_SELECT,    /* a ? b : c */

    /* As src/tensor/convert.h has them. */
    FR_DO_TO_F32,
    FR_DO_TO_I32,
    FR_DO_TO_I64,
    FR_DO_TO_BOOL,

    /* Integers wrap round, and divide towards zero by neither 0 nor -1. MIN and MAX keep NaN. */
    FR_DO_ADD,
    FR_DO_MUL,
    FR_DO_MIN,
    FR_DO_MAX,
    FR_DO_SUB,
    FR_DO_DIV,
    FR_DO_REMAINDER,
    FR_DO_POW,
    FR_DO_AND,
    FR_DO_OR,
    FR_DO_XOR,
    FR_DO_SHIFT_LEFT, /* these two see a as unsigned, and b modulo its width */
    FR_DO_SHIFT_RIGHT,
    FR_DO_LESS,
    FR_DO_LESS_OR_EQUAL,
    FR_DO_EQUAL,

    FR_DO_NOT,
    FR_DO_NEG,
    FR_DO_ABS,
    FR_DO_FLOOR,
    FR_DO_CEIL,
    FR_DO_ROUND, /* halves to even */
    FR_DO_SQRT,
    FR_DO_EXP,
    FR_DO_EXPM1,
    FR_DO_LOG,
    FR_DO_LOG1P,
    FR_DO_SIN,
    FR_DO_COS,
    FR_DO_TAN,
    FR_DO_ASIN,
    FR_DO_ACOS,
    FR_DO_ATAN,
    FR_DO_SINH,
    FR_DO_COSH,
    FR_DO_TANH,
    FR_DO_ASINH,
    FR_DO_ACOSH,
    FR_DO_ATANH,
    FR_DO_ERF,
    FR_DO_ERFC,

    /* The rest are statements. */
    FR_DO_VARIABLE,     /* a term that starts as a, and may be assigned to */
    FR_DO_ASSIGN,       /* a = b */
    FR_DO_MULTIPLY_ADD, /* a += b * c, for reals or quads; only where the backend `has_quads` */
    FR_DO_LOOP,         /* a term that counts from 0 to below a, until the matching END */
    FR_DO_SHARED_LOOP,  /* the same, with the turns dealt out among the lanes */
    FR_DO_END,
    FR_DO_COMBINE_ADD, /* every lane's variable a becomes the fold of all of them */
    FR_DO_COMBINE_MUL,
    FR_DO_COMBINE_MIN,
    FR_DO_COMBINE_MAX,
    FR_DO_STORE,      /* element b of buffer A = c */
    FR_DO_FIRST_LANE, /* only that lane goes on, until the matching END */
    FR_DO_REPORT,     /* if b, element 0 of buffer A = c: any one item's report will do */
    FR_OPCODE_COUNT
} fr_opcode;

typedef struct fr_instruction {
    uint8_t opcode, type;
    uint16_t
        variant; /* the fr_dtype of LOAD, NARROW and STORE; else the type of term a, or `type` */
    uint16_t a, b, c;
} fr_instruction;

/* All that a renderer needs. Up to its last instruction, its bytes are its identity. */
typedef struct fr_gpu_code {
    uint16_t lanes; /* 1, or a power of two from 32 */
    uint16_t buffer_count, uniform_count, instruction_count;
    uint8_t dtypes[FR_GPU_MOST_BUFFERS];
    bool is_written[FR_GPU_MOST_BUFFERS];
    bool holds_quads[FR_GPU_MOST_BUFFERS]; /* and is read in no other way */
    fr_instruction instructions[FR_GPU_MOST_INSTRUCTIONS];
} fr_gpu_code;

static inline size_t fr_gpu_code_bytes(const fr_gpu_code *code) {
    return offsetof(fr_gpu_code, instructions) + code->instruction_count * sizeof(fr_instruction);
}

/* A buffer that a launch writes overlaps none of its others. */
typedef struct fr_gpu_buffer {
    void *address;
    size_t size_bytes;
} fr_gpu_buffer;

/* What a kernel may find wrong with its data. */
typedef enum fr_gpu_fault { FR_FAULT_INDEX, FR_FAULT_DIVISION, FR_FAULT_COUNT } fr_gpu_fault;

/* Code under construction, with the arguments of one launch. */
typedef struct fr_gpu_kernel {
    fr_gpu_code code;
    fr_gpu_buffer buffers[FR_GPU_MOST_BUFFERS];
    uint32_t uniforms[FR_GPU_MOST_UNIFORMS];
    int loop_depth;
    bool is_too_large;
    /* If it reports faults, the launch fills in where to, and the number of its first fault. */
    bool reports;
    uint16_t report_buffer, report_uniform;
} fr_gpu_kernel;

/* Starts afresh with one lane, and returns the item's number. */
fr_term fr_emit_begin(fr_gpu_kernel *k);

/* For copying from other code. */
fr_term fr_emit_instruction(fr_gpu_kernel *k, fr_instruction it);

fr_term_type fr_term_type_for(fr_dtype dtype);

static inline fr_term_type fr_type_of(const fr_gpu_kernel *k, fr_term term) {
    return (fr_term_type)k->code.instructions[term].type;
}

/* ---- Numbers ---- */

/* A literal is part of the code, and so is never a number from the model. */
fr_term fr_emit_literal(fr_gpu_kernel *k, fr_term_type type, double value);
fr_term fr_emit_real(fr_gpu_kernel *k, float value);
fr_term fr_emit_integer(fr_gpu_kernel *k, fr_term_type type, int64_t value);

static inline fr_term fr_emit_size(fr_gpu_kernel *k, int64_t value) {
    return fr_emit_integer(k, FR_TERM_I32, value);
}

/* ---- Arithmetic, on operands of one type ---- */

fr_term fr_emit_unary(fr_gpu_kernel *k, fr_opcode opcode, fr_term a);
fr_term fr_emit(fr_gpu_kernel *k, fr_opcode opcode, fr_term a, fr_term b);
fr_term fr_emit_with(fr_gpu_kernel *k, fr_opcode opcode, fr_term a, double literal);
fr_term fr_emit_select(fr_gpu_kernel *k, fr_term condition, fr_term if_true, fr_term if_false);
fr_term fr_emit_convert(fr_gpu_kernel *k, fr_term a, fr_term_type type);

/* What `a` becomes as an element of `dtype`. */
fr_term fr_emit_cast(fr_gpu_kernel *k, fr_term a, fr_dtype dtype);

/* ---- Indices ---- */

/* n / value is (n + the high half of n * multiplier) >> shift, for any n below 2^31. */
typedef struct fr_gpu_divisor {
    uint32_t value, multiplier, shift;
} fr_gpu_divisor;

fr_gpu_divisor fr_gpu_divisor_of(uint32_t value);

/* Returns *index modulo `size`, and leaves the quotient there. */
fr_term fr_emit_split(fr_gpu_kernel *k, fr_term *index, int64_t size);

/* base + count * stride */
fr_term fr_emit_step(fr_gpu_kernel *k, fr_term base, fr_term count, int64_t stride);

/* Whether 0 <= position < size. */
fr_term fr_emit_is_inside(fr_gpu_kernel *k, fr_term position, int64_t size);

/* Axes that are walked in row-major order. Strides are in elements, and may be zero or negative. */
typedef struct fr_gpu_axes {
    int rank;
    int64_t dims[2 * FR_MAX_RANK], strides[2 * FR_MAX_RANK];
} fr_gpu_axes;

/* Adds an innermost axis, merging it with the last where it can. */
void fr_gpu_axes_add(fr_gpu_axes *axes, int64_t size, int64_t stride);

/* Where position `index` of the axes lies. */
fr_term fr_emit_offset(fr_gpu_kernel *k, fr_term index, const fr_gpu_axes *axes);

/* ---- Tensors ---- */

/* A tensor on the host has one element, which becomes a uniform. An empty one gives zero. */
fr_term fr_emit_load(fr_gpu_kernel *k, const fr_value *tensor, fr_term index);

/* `fallback` unless the condition holds, and then the index may be anything. */
fr_term fr_emit_load_if(fr_gpu_kernel *k, fr_term condition, const fr_value *tensor, fr_term index,
                        fr_term fallback);

/* Element `index` of the tensor as it is broadcast to `shape`. */
fr_term fr_emit_broadcast(fr_gpu_kernel *k, const fr_value *tensor, const fr_value *shape,
                          fr_term index);

void fr_emit_store(fr_gpu_kernel *k, const fr_value *tensor, fr_term index, fr_term value);

/* Fails the run if the condition holds. The kernel goes on, and must do so safely. */
void fr_emit_report(fr_gpu_kernel *k, fr_term condition, fr_gpu_fault fault);

/* ---- Quads ---- */

/* Of a floating tensor on the device. */
fr_term fr_emit_load_quad(fr_gpu_kernel *k, const fr_value *tensor, fr_term index);

/* A real is its own only part. */
fr_term fr_emit_part(fr_gpu_kernel *k, fr_term quad, fr_term number);

void fr_emit_multiply_add(fr_gpu_kernel *k, fr_term variable, fr_term a, fr_term b);

/* ---- Loops ---- */

/* Returns the turn's number. */
fr_term fr_emit_loop(fr_gpu_kernel *k, fr_term count);
void fr_emit_end(fr_gpu_kernel *k);

fr_term fr_emit_variable(fr_gpu_kernel *k, fr_term initial);
void fr_emit_assign(fr_gpu_kernel *k, fr_term variable, fr_term value);

typedef struct fr_gpu_fold {
    fr_opcode opcode; /* ADD, MUL, MIN or MAX */
    fr_term total, turn;
    fr_term excess; /* what rounding has added to a long sum; 0 for other folds */
} fr_gpu_fold;

/* A loop that folds one term from each turn. */
fr_gpu_fold fr_emit_fold(fr_gpu_kernel *k, fr_opcode opcode, fr_term identity, int64_t count);
fr_gpu_fold fr_emit_sum(fr_gpu_kernel *k, fr_term_type type, int64_t count);
fr_term fr_emit_fold_end(fr_gpu_kernel *k, fr_gpu_fold fold, fr_term term);

#endif
