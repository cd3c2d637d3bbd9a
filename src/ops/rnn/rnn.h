/* Recurrent layers. All that is declared here is independent of how the weights W and R are stored:
 * an operator supplies their product. So one with quantised weights can share the rest, provided
 * that its first inputs are those of the standard operator and its attrs start with fr_rnn_attrs.
 */
#ifndef FR_OPS_RNN_RNN_H
#define FR_OPS_RNN_RNN_H

#include "ops/op.h"
#include "ops/rnn/activation.h"

enum { FR_RNN_X, FR_RNN_W, FR_RNN_R, FR_RNN_B, FR_RNN_LENGTHS, FR_RNN_H, FR_RNN_C, FR_RNN_P };

/* The value is the number of gates. */
typedef enum fr_rnn_cell { FR_CELL_SIMPLE = 1, FR_CELL_GRU = 3, FR_CELL_LSTM = 4 } fr_rnn_cell;

typedef struct fr_rnn_attrs {
    fr_rnn_cell cell;
    int64_t hidden_size; /* -1 if it is left to the weights */
    size_t direction_count;
    bool is_reverse, is_batch_first;
    bool couples_forget, is_linear_before_reset;
    float clip;                          /* infinite if there is none */
    fr_rnn_activation activations[2][3]; /* f, g and h of each direction */
} fr_rnn_attrs;

/* C = bias + A M', where M is some gates of one direction of W or R. Elements are double if X's
 * are, and otherwise float. */
typedef struct fr_rnn_product {
    int input; /* FR_RNN_W or FR_RNN_R */
    size_t direction;
    size_t first_gate, gate_count; /* all gates, unless it is a GRU's R */
    size_t rows;
    const void *a; /* dense */
    void *c;
    size_t c_stride;
    const void *bias; /* may be NULL */
    bool accumulates; /* start from C's own contents, in place of the bias */
    fr_pool *pool;    /* NULL inside a task */
    size_t thread;    /* of the call's pool, to index scratch memory by */
} fr_rnn_product;

typedef struct fr_rnn_weights {
    size_t hidden_size;
    bool needs_whole_batch; /* if a row of the product depends on the other rows */
    void (*multiply)(const void *context, const fr_rnn_product *product);
    const void *context;
} fr_rnn_weights;

fr_status fr_rnn_parse(fr_parser *parser, fr_rnn_cell cell, fr_rnn_attrs *rnn);

/* Checks that W and R are [directions, gates * hidden, depth], or that with the last two axes
 * swapped if `is_transposed`. Checks all else of the other inputs, and describes the outputs. */
fr_status fr_rnn_infer(fr_inference *inference, bool is_transposed);

fr_status fr_rnn_run(fr_call *call, const fr_rnn_weights *weights);

/* For fr_op.count_operations: each row of X meets all of W and R once. */
double fr_rnn_count_operations(const fr_call *call);

#endif
