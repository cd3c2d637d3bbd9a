/* Undoing onnxruntime's blocked layout (ops/contrib/nchwc.h).
 *
 * A file does not state its block size, which is 16 if the machine that wrote it had AVX-512 and
 * otherwise 8. So one walk follows the blocked images and strikes out each size that some node
 * contradicts; then the weights are put in the plain order. */
#include "ops/contrib/nchwc.h"

#include <string.h>

#include "base/cpu.h"
#include "ops/registry.h"
#include "optimizer/passes.h"

enum { SMALL_BLOCK = 8, LARGE_BLOCK = 16 };

/* What is known of an edge. Both counts are 0 until known. */
typedef struct image {
    bool is_blocked;
    int64_t channels, padded_channels;
} image;

typedef struct survey {
    fr_arena *arena;
    image *images;   /* by edge id */
    unsigned blocks; /* the sizes that are still possible, or-ed together */
    bool has_weights;
    FR_VECTOR(fr_node *) dependents; /* the nodes whose meaning depends on the size */
    fr_error *err;
} survey;

static image image_at(const survey *s, const fr_node *node, int input) {
    const fr_edge *edge = fr_node_input(node, input);
    return edge ? s->images[edge->id] : (image){0};
}

/* ---- Evidence: each function gives the block sizes that a fact allows ---- */

static unsigned dividing(int64_t count) {
    return (count % SMALL_BLOCK ? 0 : SMALL_BLOCK) | (count % LARGE_BLOCK ? 0 : LARGE_BLOCK);
}

static unsigned above(int64_t count) {
    return (count < SMALL_BLOCK ? SMALL_BLOCK : 0) | (count < LARGE_BLOCK ? LARGE_BLOCK : 0);
}

static unsigned padding(int64_t channels, int64_t padded_channels) {
    return above(channels && padded_channels ? padded_channels - channels : 0);
}

/* ---- The walk ---- */

static fr_status survey_conv(survey *s, const fr_node *node, image *y) {
    const fr_value *w = fr_node_input(node, 1)->constant;
    if (!w || w->dtype != FR_FLOAT32 || w->rank != 4 || !w->count)
        return fr_fail(s->err, FR_INVALID_GRAPH,
                       "the weights must be a float constant of rank 4 that is not empty");
    const fr_attribute *group = fr_node_attribute(node, "group");
    const int64_t outputs = w->dims[0], inputs = w->dims[1];
    const int64_t groups =
        group && group->type == FR_ATTRIBUTE_INT ? FR_MIN(FR_MAX(group->i, 1), outputs) : 1;
    const image x = image_at(s, node, 0);
    const bool is_depthwise = groups > 1 && inputs == 1;
    s->has_weights = true;
    s->blocks &= dividing(outputs) & padding(x.channels, inputs * groups);
    if (!x.is_blocked) /* as only an image of less than one block may be */
        s->blocks &= above(inputs * groups);
    else if (!is_depthwise)
        s->blocks &= dividing(inputs) & dividing(outputs / groups);
    *y = (image){true, is_depthwise ? x.channels : image_at(s, node, 3).channels, outputs};
    s->blocks &= padding(y->channels, outputs);
    return FR_OK;
}

static image survey_reorder_input(const fr_node *node) {
    const fr_info *x = &fr_node_input(node, 0)->info;
    const int axis = ((const fr_reorder_attrs *)node->attrs)->is_channels_last ? 3 : 1;
    return (image){true, .channels = x->rank == 4 ? fr_dim_or(x->dims[axis], 0) : 0};
}

/* Around a sum that may broadcast, Reshapes expose the blocks as a fifth axis and hide them again.
 * In the plain order the images broadcast as they are. */
static bool bypass_reshape(survey *s, fr_node *node) {
    fr_known_list shape;
    if (!fr_node_is(node, "Reshape") || !fr_read_list(node, "shape", 1, &shape) ||
        shape.count < 4 || shape.count > 5 || shape.items[0] || shape.items[2] || shape.items[3])
        return false;
    if (shape.count == 5)
        s->blocks &= dividing(shape.items[4]) & above(FR_MAX(shape.items[4], 1) - 1);
    fr_node_bypass(node, fr_node_input(node, 0));
    return true;
}

/* Whether a standard operator, given blocked images, does the same to them in either order. */
static bool ignores_order(const survey *s, const fr_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const fr_edge *input = fr_node_input(node, i);
        if (input && !s->images[input->id].is_blocked && fr_info_count(&input->info) != 1)
            return false;
    }
    const fr_attribute *axis = fr_node_attribute(node, "axis");
    return fr_node_is(node, "Concat") ? axis && axis->i == 1
                                      : fr_op_has(node->op, FR_OP_ELEMENTWISE);
}

static fr_status survey_standard_node(survey *s, fr_node *node) {
    image y = {0};
    for (int i = 0; i < node->input_count && !y.is_blocked; i++)
        y = image_at(s, node, i);
    if (!y.is_blocked || bypass_reshape(s, node))
        return FR_OK;
    if (!ignores_order(s, node))
        return fr_fail(s->err, FR_NOT_IMPLEMENTED, "cannot take an image in the blocked layout");
    s->images[node->outputs[0]->id] = fr_node_is(node, "Concat") ? (image){.is_blocked = true} : y;
    return FR_OK;
}

static fr_status survey_blocked_node(survey *s, fr_node *node) {
    const image x = image_at(s, node, 0);
    image *y = &s->images[node->outputs[0]->id];
    if (node->op == &fr_op_nchwc_conv) {
        FR_TRY(survey_conv(s, node, y));
    } else if (x.is_blocked == (node->op == &fr_op_reorder_input)) {
        return fr_fail(s->err, FR_INVALID_GRAPH, "the input must %sbe in the blocked layout",
                       x.is_blocked ? "not " : "");
    } else if (node->op == &fr_op_reorder_input) {
        *y = survey_reorder_input(node);
    } else if (node->op == &fr_op_reorder_output) {
        s->blocks &= padding(((const fr_reorder_attrs *)node->attrs)->channels, x.padded_channels);
        return FR_OK;
    } else {
        *y = x;
        return FR_OK;
    }
    return FR_PUSH(s->arena, &s->dependents, node) ? FR_OK : fr_out_of_memory(s->err);
}

static fr_status survey_node(survey *s, fr_node *node) {
    const bool is_blocked = strcmp(node->domain, FR_DOMAIN_NCHWC) == 0;
    FR_TRY(is_blocked ? survey_blocked_node(s, node) : survey_standard_node(s, node));
    if (!s->blocks)
        return fr_fail(s->err, FR_INVALID_GRAPH,
                       "the channels up to here fit neither blocks of 8 nor blocks of 16");
    return FR_OK;
}

static fr_status survey_graph(survey *s, fr_graph *graph) {
    FR_EACH_NODE (node, graph) {
        FR_EACH_SUBGRAPH (subgraph, node)
            FR_TRY(survey_graph(s, subgraph));
        const fr_status status = survey_node(s, node);
        if (status != FR_OK)
            fr_node_blame(node, s->err);
        FR_TRY(status);
    }
    for (int i = 0; i < fr_graph_output_count(graph); i++)
        if (image_at(s, &graph->sink, i).is_blocked)
            return fr_fail(s->err, FR_NOT_IMPLEMENTED, "the output '%s' is in the blocked layout",
                           fr_graph_output(graph, i)->name);
    return FR_OK;
}

/* ---- The edits ---- */

static int64_t choose_block(const survey *s, const fr_logger *logger) {
    if (s->blocks != (SMALL_BLOCK | LARGE_BLOCK))
        return s->blocks;
    if (!s->has_weights)
        return SMALL_BLOCK; /* it decides only the padding */
    const int block = fr_cpu_has_avx512() ? LARGE_BLOCK : SMALL_BLOCK;
    fr_log(logger, FR_LOG_WARNING,
           "the model is in onnxruntime's blocked layout and does not show the block size; "
           "assuming %d, which is wrong if it was saved on a processor %s AVX-512",
           block, block == LARGE_BLOCK ? "without" : "with");
    return block;
}

/* Weights [O, I, H, W] are stored as [O / block, I / block, H, W, block of I, block of O], or as
 * [O / block, I, H, W, block of O] if I is less than a block. */
static fr_status unblock_weights(fr_node *conv, size_t block, fr_error *err) {
    fr_model *model = conv->graph->model;
    fr_edge *blocked = fr_node_input(conv, 1);
    const fr_value *w = blocked->constant;
    fr_builder builder = fr_builder_at(conv, err);
    fr_edge *plain = fr_build_constant(&builder, FR_FLOAT32, w->dims, w->rank, NULL);
    FR_TRY(builder.status);
    const size_t outputs = (size_t)w->dims[0], inputs = (size_t)w->dims[1];
    const size_t taps = fr_value_span(w, 2, 4), input_block = inputs < block ? 1 : block;
    const char *source = w->data; /* may be unaligned */
    float *target = plain->constant->data;
    for (size_t first_output = 0; first_output < outputs; first_output += block)
        for (size_t first_input = 0; first_input < inputs; first_input += input_block)
            for (size_t tap = 0; tap < taps; tap++)
                for (size_t i = first_input; i < first_input + input_block; i++)
                    for (size_t o = first_output; o < first_output + block; o++) {
                        memcpy(&target[(o * inputs + i) * taps + tap], source, sizeof(float));
                        source += sizeof(float);
                    }
    fr_node_set_input(conv, 1, plain);
    fr_edge_discard_if_unused(model, blocked);
    return FR_OK;
}

static fr_status undo_blocking(survey *s, fr_model *model, const fr_logger *logger) {
    s->images = FR_NEW(s->arena, image, model->edges.count);
    if (!s->images)
        return fr_out_of_memory(s->err);
    FR_TRY(survey_graph(s, model->graph));
    const int64_t block = choose_block(s, logger);
    for (size_t i = 0; i < s->dependents.count; i++) {
        fr_node *node = s->dependents.items[i];
        if (node->op == &fr_op_nchwc_conv)
            FR_TRY(unblock_weights(node, (size_t)block, s->err));
        else
            ((fr_reorder_attrs *)node->attrs)->block = block;
    }
    return FR_OK;
}

fr_status fr_undo_blocking(fr_model *model, const fr_logger *logger, fr_error *err) {
    fr_arena arena = fr_arena_make(model->arena.allocator);
    survey s = {.arena = &arena, .blocks = SMALL_BLOCK | LARGE_BLOCK, .err = err};
    const fr_status status = undo_blocking(&s, model, logger);
    fr_arena_deinit(&arena);
    return status;
}
