/* Optional, OptionalHasElement and OptionalGetElement. An optional that holds something is that
 * thing, so these only pass values on and tell FR_NONE from the rest. */
#include "ops/registry.h"

static fr_status optional_parse(fr_parser *parser, void *attrs) {
    (void)attrs;
    if (!fr_node_input(parser->node, 0))
        fr_attr_require(parser, "type");
    fr_attr_ignore(parser, "type");
    return FR_OK;
}

static fr_status pass_infer(fr_inference *inference) {
    if (inference->inputs[0])
        inference->outputs[0] = *inference->inputs[0];
    return FR_OK;
}

static fr_status optional_run(fr_call *call) {
    if (call->inputs[0])
        fr_value_assign(call->outputs[0], call->inputs[0]);
    return FR_OK;
}

const fr_op fr_op_optional = {
    .name = "Optional",
    .since_opset = 15,
    .inputs = {0, 1},
    .outputs = {1, 1},
    .traits = FR_OP_CONTAINERS | FR_OP_DYNAMIC,
    .parse = optional_parse,
    .infer = pass_infer,
    .run = optional_run,
};

static fr_status has_element_infer(fr_inference *inference) {
    fr_info_set_tensor(&inference->outputs[0], FR_BOOL, 0);
    return FR_OK;
}

static fr_status has_element_run(fr_call *call) {
    *(uint8_t *)call->outputs[0]->data = call->inputs[0] && call->inputs[0]->kind != FR_NONE;
    return FR_OK;
}

const fr_op fr_op_optional_has_element = {
    .name = "OptionalHasElement",
    .since_opset = 15,
    .inputs = {0, 1},
    .outputs = {1, 1},
    .traits = FR_OP_CONTAINERS | FR_OP_READS_SHAPE_ONLY,
    .infer = has_element_infer,
    .run = has_element_run,
};

static fr_status get_element_infer(fr_inference *inference) {
    if (!inference->symbols && inference->inputs[0]->kind == FR_NONE)
        return fr_fail(inference->err, FR_INVALID_ARGUMENT, "the optional is empty");
    return pass_infer(inference);
}

const fr_op fr_op_optional_get_element = {
    .name = "OptionalGetElement",
    .since_opset = 15,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_CONTAINERS | FR_OP_VIEW,
    .infer = get_element_infer,
};
