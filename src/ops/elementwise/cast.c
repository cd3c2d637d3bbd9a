/* Cast and CastLike, which keep values, and BitCast, which keeps bits. */
#include <string.h>

#include "ops/elementwise/cast_text.h"
#include "ops/elementwise/map.h"
#include "ops/registry.h"

#define CASTABLE (FR_CONVERTIBLE | FR_ONLY(FR_STRING))

typedef struct cast_attrs {
    fr_dtype to; /* FR_UNDEFINED for CastLike */
    fr_narrowing narrowing;
} cast_attrs;

static fr_status cast_like_parse(fr_parser *parser, void *attrs) {
    cast_attrs *cast = attrs;
    cast->narrowing.saturates = fr_attr_bool(parser, "saturate", true);
    cast->narrowing.round_mode =
        (fr_round_mode)fr_attr_choice(parser, "round_mode", "up|down|nearest", FR_ROUND_UP);
    return FR_OK;
}

/* Before opset 6, `to` is a name such as "FLOAT". */
static fr_dtype parse_target(fr_parser *parser) {
    fr_attr_require(parser, "to");
    const fr_attribute *to = fr_node_attribute(parser->node, "to");
    if (parser->opset >= 6 || !to || to->type != FR_ATTRIBUTE_STRING)
        return fr_attr_dtype(parser, "to", FR_FLOAT32);
    static const char names[] =
        "FLOAT|UINT8|INT8|UINT16|INT16|INT32|INT64|STRING|BOOL|FLOAT16|DOUBLE|UINT32|UINT64";
    return (fr_dtype)(FR_FLOAT32 + fr_attr_choice(parser, "to", names, 0));
}

static fr_status cast_parse(fr_parser *parser, void *attrs) {
    cast_attrs *cast = attrs;
    cast->to = parse_target(parser);
    if (parser->status == FR_OK && !fr_dtype_in(cast->to, CASTABLE))
        return fr_fail(parser->err, FR_INVALID_GRAPH, "cannot cast to type %s",
                       fr_dtype_name(cast->to));
    return cast_like_parse(parser, attrs);
}

static fr_status cast_infer(fr_inference *inference) {
    const cast_attrs *cast = inference->attrs;
    for (int i = 0; i < inference->input_count; i++)
        FR_TRY(fr_expect_dtype(inference, i, CASTABLE));
    fr_info_set_like(&inference->outputs[0], cast->to ? cast->to : inference->inputs[1]->dtype,
                     inference->inputs[0]);
    return FR_OK;
}

typedef struct conversion {
    fr_dtype to, from;
    fr_narrowing narrowing;
} conversion;

static void convert_loop(const fr_strip *strip) {
    const conversion *c = strip->parameters;
    const size_t size = fr_dtype_size(c->to);
    if (c->to == c->from) {
        memmove(strip->y, strip->x[0], strip->count * size);
        return;
    }
    if (strip->y != strip->x[0]) {
        fr_convert_with(strip->y, c->to, strip->x[0], c->from, strip->count, c->narrowing);
        return;
    }
    uint64_t copy[256];
    const size_t stride = sizeof copy / size;
    for (size_t done = 0; done < strip->count; done += stride) {
        const size_t count = FR_MIN(stride, strip->count - done);
        char *elements = (char *)strip->y + done * size;
        memcpy(copy, elements, count * size);
        fr_convert_with(elements, c->to, copy, c->from, count, c->narrowing);
    }
}

static fr_status cast_run(fr_call *call) {
    const cast_attrs *cast = call->attrs;
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    if (x->dtype != y->dtype && x->dtype == FR_STRING)
        return fr_cast_from_text(call, cast->narrowing);
    if (x->dtype != y->dtype && y->dtype == FR_STRING)
        return fr_cast_to_text(call);
    fr_map_run(call, &(fr_map){.loop = convert_loop,
                               .parameters = &(conversion){y->dtype, x->dtype, cast->narrowing},
                               .inputs = {x},
                               .output = y});
    return FR_OK;
}

const fr_op fr_op_cast = {FR_ELEMENTWISE_OP("Cast", 1, 1, 1), .attrs_size = sizeof(cast_attrs),
                          .parse = cast_parse, .infer = cast_infer, .run = cast_run};

/* Not element-wise, since its second input does not broadcast. */
const fr_op fr_op_cast_like = {
    .name = "CastLike",
    .since_opset = 15,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_IN_PLACE | FR_OP_PARTIAL_INPUTS,
    .attrs_size = sizeof(cast_attrs),
    .parse = cast_like_parse,
    .infer = cast_infer,
    .run = cast_run,
};

static fr_status bit_cast_parse(fr_parser *parser, void *attrs) {
    *(fr_dtype *)attrs = parse_target(parser);
    return FR_OK;
}

static fr_status bit_cast_infer(fr_inference *inference) {
    const fr_dtype to = *(const fr_dtype *)inference->attrs, from = inference->inputs[0]->dtype;
    const bool widths_differ = from != FR_UNDEFINED && fr_dtype_bits(to) != fr_dtype_bits(from);
    if (widths_differ || to == FR_STRING || from == FR_STRING)
        return fr_fail(inference->err, FR_INVALID_GRAPH,
                       "cannot read %s as %s: both must be numeric types of one width",
                       fr_dtype_name(from), fr_dtype_name(to));
    return fr_infer_broadcast(inference, to);
}

/* A copy and not a view, because the new type may need a stricter alignment. A bool is 0 or 1. */
static fr_status bit_cast_run(fr_call *call) {
    const fr_value *x = call->inputs[0], *y = call->outputs[0];
    const conversion c = {y->dtype, .from = y->dtype == FR_BOOL ? FR_UINT8 : y->dtype};
    fr_map_run(call, &(fr_map){.loop = convert_loop, .parameters = &c, .inputs = {x}, .output = y});
    return FR_OK;
}

const fr_op fr_op_bit_cast = {FR_ELEMENTWISE_OP("BitCast", 26, 1, 1),
                              .attrs_size = sizeof(fr_dtype), .parse = bit_cast_parse,
                              .infer = bit_cast_infer, .run = bit_cast_run};
