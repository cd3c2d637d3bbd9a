/* Prints the registry as Markdown: the end of docs/operators.md. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/registry.h"
#include "providers/gpu/backend.h"

static int compare_operators(const void *left, const void *right) {
    const fr_op *a = *(const fr_op *const *)left, *b = *(const fr_op *const *)right;
    int order = strcmp(fr_op_domain(a), fr_op_domain(b));
    if (!order)
        order = strcmp(a->name, b->name);
    return order ? order : a->since_opset - b->since_opset;
}

static void print_arity(fr_arity arity) {
    if (arity.max == FR_VARIADIC)
        printf(" %d or more |", arity.min);
    else if (arity.max > arity.min)
        printf(" %d to %d |", arity.min, arity.max);
    else
        printf(" %d |", arity.min);
}

/* An operator may have several entries. Its row has the first one's opset and the last one's form.
 */
static void print_row(const fr_op *first, const fr_op *last) {
    printf("| %s | %d |", first->name, first->since_opset);
    print_arity(last->inputs);
    print_arity(last->outputs);
    const char *on_gpus = fr_gpu_takes_operator(last, false) ? "yes" : "";
    const char *on_webgl = fr_gpu_takes_operator(last, true) ? "yes" : "";
    printf(" %s | %s | %s | %s |\n", last->expand ? "yes" : "", on_gpus, on_gpus, on_webgl);
}

static bool share_domain(const fr_op *a, const fr_op *b) {
    return strcmp(fr_op_domain(a), fr_op_domain(b)) == 0;
}

static void print_tables(const fr_op *const *ops, size_t count) {
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        const fr_op *op = ops[begin];
        if (begin == 0 || !share_domain(ops[begin - 1], op))
            printf("\n### %s\n\n| Operator | From opset | Inputs | Outputs | Expands | cuda | "
                   "webgpu | webgl |\n"
                   "|---|---|---|---|---|---|---|---|\n",
                   op->domain ? op->domain : "ai.onnx");
        while (end < count && share_domain(ops[end], op) && strcmp(ops[end]->name, op->name) == 0)
            end++;
        print_row(op, ops[end - 1]);
    }
}

int main(void) {
    size_t count = 1;
    while (fr_op_at(count))
        count++;
    const fr_op **ops = (const fr_op **)calloc(count, sizeof *ops);
    if (!ops) {
        perror("operator_table");
        return EXIT_FAILURE;
    }
    for (size_t i = 0; i < count; i++)
        ops[i] = fr_op_at(i);
    qsort((void *)ops, count, sizeof *ops, compare_operators);
    print_tables(ops, count);
    free((void *)ops);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
