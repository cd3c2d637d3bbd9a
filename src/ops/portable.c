#include "ops/portable.h"

#include <string.h>

#include "ops/node.h"
#include "ops/registry.h"

/* The operators that rewrites build, and the first opset in which they mean what rewrites mean.
 * Leaving one out is safe: its rewrite then waits until the model has been saved. */
static const struct {
    const char *op_type;
    int since_opset;
} forms[] = {{"Identity", 1},
             {"Transpose", 1},
             {"HardSigmoid", 1},
             {"Sigmoid", 1},
             {"Softplus", 1},
             {"Tanh", 1},
             {"Reshape", 5},
             {"Add", 7},
             {"Mul", 7},
             {"HardSwish", 14},
             {"LayerNormalization", 17},
             {"Gelu", 20},
             {"RMSNormalization", 23}};

static bool is_in_opset(const fr_node *node, int opset) {
    for (size_t i = 0; i < FR_COUNT_OF(forms); i++)
        if (fr_node_is(node, forms[i].op_type))
            return opset >= forms[i].since_opset;
    return false;
}

static fr_status use_microsoft_gelu(fr_node *node, fr_error *err) {
    const fr_attribute *form = fr_node_attribute(node, "approximate");
    node->op_type = form && strcmp(form->s.data, "tanh") == 0 ? "FastGelu" : "Gelu";
    node->domain = FR_DOMAIN_MICROSOFT;
    node->attributes.count = 0;
    return fr_node_resolve(node, fr_op_find(node->domain, node->op_type, 1), err);
}

fr_status fr_node_make_portable(fr_node *node, const fr_node *anchor, bool *is_portable,
                                fr_error *err) {
    const int opset = node->graph->model->saved_opset;
    /* An operator is better saved as the model has it than as its definition, unless that is none.
     */
    *is_portable = !anchor->op->expand || fr_node_is(node, "Identity");
    if (!*is_portable)
        return FR_OK;
    if (fr_node_is(node, "Gelu") && !is_in_opset(node, opset))
        FR_TRY(use_microsoft_gelu(node, err));
    const bool is_microsoft = strcmp(node->domain, FR_DOMAIN_MICROSOFT) == 0;
    *is_portable = is_microsoft || is_in_opset(node, opset);
    node->opset = is_microsoft ? 1 : opset;
    return FR_OK;
}
