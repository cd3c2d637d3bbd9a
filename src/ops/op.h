/* The operator contract. An operator is one fr_op in its family's folder and one line in that
 * folder's ops.inc; nn/softmax.c is a small example.
 *
 *   parse    once per node: attributes, and every difference between opsets, into `attrs`
 *   infer    types and shapes: symbolic in the optimizer, then concrete whenever shapes change
 *   prepare  at most once per node: pack constant inputs
 *   run      the arithmetic
 *
 * `infer` has passed on the very shapes that `run` sees, so `run` checks only what depends on data.
 * Messages need not name the node: the caller adds that. */
#ifndef FR_OPS_OP_H
#define FR_OPS_OP_H

#include <inttypes.h>
#include <limits.h>

#include "kernels/activation.h"
#include "kernels/elementwise.h"
#include "ops/call.h"
#include "ops/inference.h"
#include "ops/parser.h"
#include "ops/preparer.h"

#define FR_DOMAIN_ML "ai.onnx.ml"
#define FR_DOMAIN_MICROSOFT "com.microsoft"
#define FR_DOMAIN_PRIVATE "ferrule" /* of providers' own operators, which no model can name */
#define FR_NEWEST_OPSET 27

#define FR_VARIADIC INT_MAX
#define FR_INPUT(index) (1U << (index))

typedef enum fr_trait {
    /* Output 0 is input 0 under another shape; there is no `run`. */
    FR_OP_VIEW = 1 << 0,
    /* An output element depends only on the broadcast input elements at its position. So layout
     * does not matter, and output 0 may overwrite input 0 or 1 if they are of one size. */
    FR_OP_ELEMENTWISE = 1 << 1,
    /* Output 0 may overwrite input 0, if they have the same count and element size. */
    FR_OP_IN_PLACE = 1 << 2,
    /* Output elements are copies of input 0's, or of all inputs'. Such an operator carries symbolic
     * contents through by running on their bits. */
    FR_OP_MOVES_FIRST = 1 << 3,
    FR_OP_MOVES_ALL = 1 << 4,
    /* Never reads its inputs' elements. */
    FR_OP_READS_SHAPE_ONLY = 1 << 5,
    /* Output shapes depend on data, or outputs are containers: `run` makes them itself, with
     * fr_call_allocate or the fr_value functions. It may share, not borrow, its inputs. */
    FR_OP_DYNAMIC = 1 << 6,
    /* Inputs may be sequences, maps or empty optionals. Implies FR_OP_PARTIAL_INPUTS. */
    FR_OP_CONTAINERS = 1 << 7,
    /* `infer` copes with inputs of unknown rank or type. Without this it is not called for them. */
    FR_OP_PARTIAL_INPUTS = 1 << 8,
    /* Variadic inputs may be omitted. */
    FR_OP_OMITTED_INPUTS = 1 << 9,
    /* May give another answer each time: never folded or merged. */
    FR_OP_RANDOM = 1 << 10,
    /* The outputs lie on the provider's device, and `run` only records work in the call's queue. */
    FR_OP_ON_DEVICE = 1 << 11,
    /* Copies a tensor to the device, from wherever it lies; or, if it is dynamic, to the host. */
    FR_OP_TRANSFERS = 1 << 12
} fr_trait;

/* The first `min` are required. Unless `max` is FR_VARIADIC, every node has `max` places, with NULL
 * in those that are omitted. */
typedef struct fr_arity {
    int min, max;
} fr_arity;

/* One move of a control-flow operator, between two runs of its subgraphs. Its outputs start empty,
 * and may hold its state meanwhile. Values pass by fr_value_assign. */
typedef struct fr_turn {
    fr_call *call;
    int64_t index;                  /* the subgraph runs so far */
    const fr_value *const *results; /* the outputs of the last run; may alias `arguments` */
    fr_value *const *arguments;     /* to fill: the inputs of the first subgraph */
    int next;                       /* to set: the subgraph to run, or it stays -1 to finish */
} fr_turn;

struct fr_builder;

typedef struct fr_op {
    const char *name;
    const char *domain; /* NULL for the default one */
    int since_opset;    /* it serves until a later entry of the same name takes over */
    fr_arity inputs, outputs;
    unsigned traits;
    unsigned shape_inputs; /* FR_INPUT bits: those whose elements `infer` reads */
    /* FR_INPUT bits: states, whose next versions are the outputs from
     * `first_state_output` on. Such an output may be given its input's own memory. */
    unsigned state_inputs;
    int first_state_output;
    size_t attrs_size;
    const void *variant; /* for operators that share their functions */

    /* Optional. `attrs` starts zeroed. */
    fr_status (*parse)(fr_parser *parser, void *attrs);
    fr_status (*infer)(fr_inference *inference);
    /* Optional. Constant folding runs operators without it. */
    fr_status (*prepare)(fr_preparer *preparer, void *attrs);
    /* Not called when all outputs are empty tensors, unless the operator is dynamic. */
    fr_status (*run)(fr_call *call);

    /* For heavy operators, those that mostly multiply: the operations of a call, two for a
     * multiply-add. Profiles show them, and such an operator may take denormals for zero. */
    double (*count_operations)(const fr_call *call);

    /* In place of infer and run: builds the node's outputs from other operators. */
    fr_status (*expand)(struct fr_builder *builder, const fr_node *node);

    /* In place of run, for operators with subgraphs. `describe_arguments` is optional and sets the
     * info of the subgraphs' inputs; `infer` follows once their outputs are known. */
    fr_status (*advance)(fr_turn *turn);
    void (*describe_arguments)(const fr_node *node);

    /* Optional. What the operator is on float32, given one input or two. */
    fr_formula formula;

    /* Optional. True if, on float32, the node is this activation of input 0. */
    bool (*as_activation)(const fr_node *node, fr_activation *activation);
} fr_op;

static inline bool fr_op_has(const fr_op *op, unsigned traits) {
    return (op->traits & traits) != 0;
}

static inline bool fr_op_reads_for_shape(const fr_op *op, int input) {
    return input < 32 && (op->shape_inputs & FR_INPUT(input));
}

#endif
