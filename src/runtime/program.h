/* A program: what a graph becomes, and all that a session needs of it. Immutable once built.
 *
 * Values live in numbered slots, one space for the whole program. Each graph becomes a block of
 * steps, cut into segments wherever a shape depends on data. Within a segment all shapes follow
 * from what enters it, so it is bound and its memory planned as a whole. */
#ifndef FR_RUNTIME_PROGRAM_H
#define FR_RUNTIME_PROGRAM_H

#include "ops/op.h"

#define FR_NO_SLOT SIZE_MAX

typedef enum fr_storage {
    FR_STORAGE_CONSTANT,
    FR_STORAGE_ARGUMENT, /* a block's input: a feed, or set by a control-flow operator */
    FR_STORAGE_BOUND,    /* computed while binding, and kept until the next binding */
    FR_STORAGE_PLANNED,  /* dies within its segment, so it has an offset in the arena */
    FR_STORAGE_BUFFER,   /* outlives its segment; allocated by its step */
    FR_STORAGE_VIEW      /* shares its step's input */
} fr_storage;

typedef FR_VECTOR(size_t) fr_slot_list;

typedef struct fr_slot {
    fr_storage storage;
    bool is_on_device; /* for an input of the main block: a feed may lie there */
    /* A constant, which has no data if only packed forms of it are used; or an input's default. */
    fr_value *value;
    const struct fr_block *block; /* where it is defined; NULL for a constant */
    size_t step;                  /* that defines it */
    size_t last_step;             /* that reads it or, if it is planned, a view of it */
    size_t root;                  /* the planned slot that a view shows, or the slot itself */
    /* For an output of the main block: whether it is the next version of an input that nothing else
     * reads, and so could take that one's place. */
    bool is_state;
    size_t past;
} fr_slot;

/* A run of entries in the program's list of operands. */
typedef struct fr_operands {
    size_t first;
    int count;
} fr_operands;

typedef struct fr_step {
    const fr_op *op;
    const void *attrs;
    const char *name;
    const struct fr_provider *provider;
    size_t id; /* dense over the program */
    fr_operands inputs, outputs;
    bool runs_at_bind;
    fr_slot_list captures; /* the outer slots that its bodies read */
    fr_slot_list dying;    /* the slots of which it is the last reader */
    FR_VECTOR(struct fr_block *) bodies;
    /* For parallel execution: the steps of its segment that read it, once for each read. */
    FR_VECTOR(size_t) readers;
    size_t awaited_count;
} fr_step;

/* A slot that a segment reads and does not define. */
typedef struct fr_entry {
    size_t slot;
    bool gives_shapes; /* its elements matter to binding, not only its shape */
} fr_entry;

typedef struct fr_segment {
    size_t id; /* dense over the program */
    size_t first_step, end_step;
    bool is_dynamic; /* one dynamic or control-flow step, which is never bound */
    FR_VECTOR(fr_entry) entries;
} fr_segment;

typedef struct fr_block {
    FR_VECTOR(fr_step) steps;
    FR_VECTOR(fr_segment) segments;
    fr_operands inputs, outputs;
} fr_block;

/* How a program is to be run. */
typedef struct fr_execution {
    const fr_allocator *allocator;       /* of runs */
    const fr_allocator *arena_allocator; /* for the part of that which never leaves a context */
    int timeout_ms;                      /* of a run; 0 for none */
    fr_pool *pool;                       /* shares out the work of one step */
    fr_pool *branch_pool; /* runs independent steps at once; NULL to run them in order */
    bool plans_memory;    /* else every value is allocated by its step */
    bool reuses_memory;   /* a planned value may take the place of a dead one */
    bool keeps_memory;    /* from one run to the next */
    bool flushes_denormals;
    const struct fr_provider *device_provider; /* NULL if all values lie on the host */
} fr_execution;

typedef struct fr_program {
    fr_execution execution;
    fr_arena arena;
    fr_weight_store weights;
    FR_VECTOR(fr_slot) slots;
    fr_slot_list operands; /* FR_NO_SLOT where omitted */
    fr_block main;
    size_t step_count, segment_count;
    size_t depth;      /* of nested blocks, the main one included */
    int most_operands; /* of one step */
} fr_program;

/* Takes the graph apart as it goes, so that each weight is in memory once. The model's description
 * is left alone; the rest of the model is only fit to be destroyed. */
fr_status fr_program_create(fr_model *model, const fr_execution *execution, fr_program **program,
                            fr_error *err);
void fr_program_destroy(fr_program *program);

static inline size_t fr_operand(const fr_program *program, fr_operands operands, int index) {
    return program->operands.items[operands.first + (size_t)index];
}

static inline bool fr_step_is_dynamic(const fr_step *step) {
    return step->op->advance || fr_op_has(step->op, FR_OP_DYNAMIC);
}

/* Puts the step's name and operator before the message. */
static inline void fr_step_blame(const fr_step *step, fr_error *err) {
    fr_error_prefix(err, "node '%s' (%s)", step->name, step->op->name);
}

#endif
