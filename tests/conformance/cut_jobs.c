/* Computes each node of the models named on the command line, whose inputs are constants, with its
 * jobs cut short at many points, as by a timeout. New memory holds rubbish, so an operator that
 * follows the results of a job that was cut crashes. Prints the number of cuts. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/model.h"
#include "ops/node.h"
#include "optimizer/optimizer.h"

enum { MOST_OPERANDS = 32, RUBBISH = 0x75 };

static fr_error err;
static size_t cut_count;

static void require(bool holds, const char *message) {
    if (holds)
        return;
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static void *allocate(const fr_allocator *self, size_t size_bytes) {
    (void)self;
    void *memory = fr_allocate(&fr_system_allocator, size_bytes);
    return memory ? memset(memory, RUBBISH, size_bytes) : NULL;
}

static void release(const fr_allocator *self, void *memory, size_t size_bytes) {
    (void)self;
    fr_release(&fr_system_allocator, memory, size_bytes);
}

static const fr_allocator untidy = {allocate, release, NULL};

/* True if the allowance was enough; the node's outputs of numbers are then constants. */
static bool evaluate(fr_node *node, const fr_value *const *inputs, uint64_t allowance) {
    fr_deadline deadline = {.option = "the cut", .end_ns = INT64_MAX, .cost_left = &allowance};
    fr_pool view;
    fr_workspace workspace;
    fr_workspace_init(&workspace, &untidy, fr_pool_until(NULL, &deadline, &view), false);
    fr_value outputs[MOST_OPERANDS] = {0};
    const fr_status status = fr_node_evaluate(node, inputs, outputs, &workspace, &err);
    const bool is_cut = atomic_load(&deadline.has_passed);
    require(!is_cut || (status == FR_FAIL && strstr(err.message, "out of time")),
            "a cut was not reported");
    for (int i = 0; i < node->output_count; i++) {
        if (status == FR_OK && outputs[i].kind == FR_TENSOR && outputs[i].dtype != FR_STRING)
            require(fr_edge_set_constant(node->graph->model, node->outputs[i], &outputs[i]),
                    "out of memory");
        fr_value_release(&outputs[i]);
    }
    fr_workspace_deinit(&workspace);
    return !is_cut;
}

static void cut_node(fr_node *node) {
    const fr_value *inputs[MOST_OPERANDS] = {0};
    if (node->op->advance || FR_MAX(node->input_count, node->output_count) > MOST_OPERANDS)
        return;
    for (int i = 0; i < node->input_count; i++) {
        fr_edge *input = fr_node_input(node, i);
        if (input && !input->constant)
            return;
        require(!input || fr_edge_load(node->graph->model, input, &err) == FR_OK, err.message);
        inputs[i] = input ? input->constant : NULL;
    }
    for (uint64_t allowance = 0; !evaluate(node, inputs, allowance); allowance += allowance / 4 + 1)
        cut_count++;
}

int main(int count, char **arguments) {
    const fr_logger logger = {.least_severity = FR_LOG_FATAL};
    const fr_read_settings reading = {.allocator = &untidy, .logger = &logger};
    const fr_optimization none = {.level = FR_LEVEL_DISABLED, .logger = &logger};
    for (int i = 1; i < count; i++) {
        fprintf(stderr, "%s\n", arguments[i]);
        fr_model *model;
        require(fr_model_read_file(arguments[i], &reading, &model, &err) == FR_OK &&
                    fr_optimize(model, &none, &err) == FR_OK,
                err.message);
        FR_EACH_NODE (node, model->graph)
            cut_node(node);
        fr_model_destroy(model);
    }
    printf("%zu\n", cut_count);
    return EXIT_SUCCESS;
}
