#include "ops/contrib/standard.h"

#include <string.h>

#include "ops/registry.h"

static bool is_handed_on(const fr_attribute *attribute) {
    return strncmp(attribute->name, "activation", strlen("activation")) != 0 &&
           attribute->type != FR_ATTRIBUTE_GRAPH;
}

fr_status fr_standard_parse(fr_parser *parser, void *attrs) {
    (void)attrs;
    for (size_t i = 0; i < parser->node->attributes.count; i++)
        if (is_handed_on(&parser->node->attributes.items[i]))
            fr_attr_ignore(parser, parser->node->attributes.items[i].name);
    return FR_OK;
}

fr_edge *fr_build_handing_on(fr_builder *builder, fr_recipe recipe) {
    const fr_node *node = builder->anchor;
    /* No standard operator here knows as many attributes as a recipe holds. */
    size_t count = 0;
    for (size_t i = 0; i < node->attributes.count && count < FR_COUNT_OF(recipe.attributes); i++) {
        const fr_attribute *attribute = &node->attributes.items[i];
        if (!is_handed_on(attribute) || strncmp(attribute->name, "__", 2) == 0)
            continue;
        recipe.attributes[count] = *attribute;
        recipe.attributes[count++].was_read = false;
    }
    return fr_build(builder, &recipe);
}

fr_edge *fr_build_standard(fr_builder *builder, const char *op_type, int input_count) {
    fr_recipe recipe = {.op_type = op_type};
    for (int i = 0; i < input_count; i++)
        recipe.inputs[i] = fr_node_input(builder->anchor, i);
    return fr_build_handing_on(builder, recipe);
}

fr_status fr_standard_expand(fr_builder *builder, const fr_node *node) {
    return fr_build_output(builder, 0,
                           fr_build_standard(builder, node->op->variant, node->input_count));
}

/* These were onnxruntime's, or experimental, before ONNX took them up. */
const fr_op fr_op_ms_gather_nd = FR_STANDARD_OP(FR_DOMAIN_MICROSOFT, "GatherND", "GatherND", 2, 2);
const fr_op fr_op_ms_grid_sample =
    FR_STANDARD_OP(FR_DOMAIN_MICROSOFT, "GridSample", "GridSample", 2, 2);
const fr_op fr_op_ms_trilu = FR_STANDARD_OP(FR_DOMAIN_MICROSOFT, "Trilu", "Trilu", 1, 2);
const fr_op fr_op_dynamic_slice = FR_STANDARD_OP(NULL, "DynamicSlice", "Slice", 3, 4);
