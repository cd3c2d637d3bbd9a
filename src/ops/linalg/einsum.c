/* Einsum: reading the equation, and matching its labels with axes. Letters are labels 0 to 51, in
 * the order of ASCII; the axes of an ellipsis take the last labels, aligned at the right. */
#include <string.h>

#include "ops/copy.h"
#include "ops/linalg/contraction.h"
#include "ops/reduce/fold.h"
#include "ops/registry.h"

#define LETTER_COUNT 52
_Static_assert(LETTER_COUNT + FR_MAX_RANK <= FR_LABEL_COUNT, "an ellipsis needs its own labels");

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

#define NO_ELLIPSIS (-1)

typedef struct term {
    fr_label_list letters;
    int ellipsis; /* the number of letters before it */
} term;

typedef struct einsum_attrs {
    term *inputs;
    term output;
} einsum_attrs;

#define bad_equation(parser, ...) fr_fail((parser)->err, FR_INVALID_GRAPH, __VA_ARGS__)

/* Reads up to a comma, an arrow or the end. */
static fr_status parse_term(fr_parser *parser, const char **text, term *t) {
    t->ellipsis = NO_ELLIPSIS;
    const char *at = *text;
    for (; *at && *at != ',' && strncmp(at, "->", 2) != 0; at++) {
        const char *letter = strchr(letters, *at);
        if (letter && t->letters.count == FR_MAX_RANK)
            return bad_equation(parser, "a term has more than %d letters", FR_MAX_RANK);
        if (letter) {
            t->letters.items[t->letters.count++] = (uint8_t)(letter - letters);
        } else if (t->ellipsis == NO_ELLIPSIS && strncmp(at, "...", 3) == 0) {
            t->ellipsis = t->letters.count;
            at += 2;
        } else {
            return bad_equation(parser, "a term may hold only letters and one ellipsis");
        }
    }
    *text = at;
    return FR_OK;
}

static fr_status parse_output(fr_parser *parser, const char *text, fr_labels known, term *output) {
    FR_TRY(parse_term(parser, &text, output));
    if (*text)
        return bad_equation(parser, "the output must be one term");
    for (int i = 0; i < output->letters.count; i++) {
        const int label = output->letters.items[i];
        if (!(known & FR_LABEL(label)))
            return bad_equation(parser, "the output's '%c' is repeated, or is in no input",
                                letters[label]);
        known &= ~FR_LABEL(label);
    }
    return FR_OK;
}

static fr_status parse_equation(fr_parser *parser, const char *text, einsum_attrs *einsum) {
    const int input_count = parser->node->input_count;
    fr_labels seen = 0, repeated = 0;
    for (int i = 0; i < input_count; i++) {
        term *t = &einsum->inputs[i];
        FR_TRY(parse_term(parser, &text, t));
        if ((*text == ',') != (i + 1 < input_count))
            return bad_equation(parser, "there must be one term for each of the %d inputs",
                                input_count);
        text += *text == ',';
        for (int j = 0; j < t->letters.count; j++) {
            repeated |= seen & FR_LABEL(t->letters.items[j]);
            seen |= FR_LABEL(t->letters.items[j]);
        }
    }
    if (*text)
        return parse_output(parser, text + strlen("->"), seen, &einsum->output);
    /* An implicit output is an ellipsis, then the letters that appear once. */
    fr_label_list *output = &einsum->output.letters;
    for (uint8_t label = 0; label < LETTER_COUNT; label++)
        if (seen & ~repeated & FR_LABEL(label))
            output->items[output->count++] = label;
    return FR_OK;
}

static fr_status einsum_parse(fr_parser *parser, void *attrs) {
    einsum_attrs *einsum = attrs;
    fr_attr_require(parser, "equation");
    const char *equation = fr_attr_string(parser, "equation", "");
    FR_TRY(parser->status);
    char *compact = FR_NEW(parser->arena, char, strlen(equation) + 1), *end = compact;
    einsum->inputs = FR_NEW(parser->arena, term, (size_t)parser->node->input_count);
    if (!compact || !einsum->inputs)
        return fr_out_of_memory(parser->err);
    for (const char *at = equation; *at; at++)
        if (*at != ' ')
            *end++ = *at;
    const fr_status status = parse_equation(parser, compact, einsum);
    if (status != FR_OK)
        fr_error_prefix(parser->err, "equation '%.80s'", equation);
    return status;
}

/* The label of an axis, when the term's ellipsis stands for `extra` axes. */
static int label_at(const term *t, int extra, int axis) {
    if (!extra || axis < t->ellipsis)
        return t->letters.items[axis];
    const int past = axis - t->ellipsis - extra;
    return past < 0 ? FR_LABEL_COUNT + past : t->letters.items[t->ellipsis + past];
}

/* Broadcasts an input's sizes into those of its labels. */
static fr_status take_sizes(fr_inference *inference, int input, fr_dim *sizes) {
    const term *t = &((const einsum_attrs *)inference->attrs)->inputs[input];
    const fr_info *x = inference->inputs[input];
    const int count = t->letters.count, extra = x->rank - count;
    FR_TRY(
        fr_expect_rank(inference, input, count, t->ellipsis == NO_ELLIPSIS ? count : FR_MAX_RANK));
    for (int axis = 0; axis < x->rank; axis++) {
        const int label = label_at(t, extra, axis);
        const fr_dim size = sizes[label];
        bool fits = fr_dim_broadcast(inference->symbols, size, x->dims[axis], &sizes[label]);
        for (int earlier = 0; earlier < axis; earlier++)
            fits &= label_at(t, extra, earlier) != label ||
                    !fr_dim_differ(x->dims[earlier], x->dims[axis]);
        if (!fits)
            return fr_bad_shape(inference,
                                "input %d has shape %s, but the equation ties its axis %d to one "
                                "of size %" PRId64,
                                input, fr_info_shape_text(x).text, axis, fr_dim_or(size, 1));
    }
    return FR_OK;
}

static fr_status einsum_infer(fr_inference *inference) {
    const einsum_attrs *einsum = inference->attrs;
    fr_dim sizes[FR_LABEL_COUNT];
    for (int label = 0; label < FR_LABEL_COUNT; label++)
        sizes[label] = fr_dim_of(1);
    int extra = 0;
    for (int i = 0; i < inference->input_count; i++) {
        FR_TRY(fr_expect_dtype(inference, i, FR_NUMBERS));
        FR_TRY(fr_expect_same_dtype(inference, i, 0));
        FR_TRY(take_sizes(inference, i, sizes));
        extra = FR_MAX(extra, inference->inputs[i]->rank - einsum->inputs[i].letters.count);
    }
    if (einsum->output.ellipsis == NO_ELLIPSIS) /* then its axes are summed over */
        extra = 0;
    fr_info *y = &inference->outputs[0];
    FR_TRY(fr_expect_output_rank(inference, einsum->output.letters.count + extra));
    fr_info_set_tensor(y, inference->inputs[0]->dtype, einsum->output.letters.count + extra);
    for (int axis = 0; axis < y->rank; axis++)
        y->dims[axis] = sizes[label_at(&einsum->output, extra, axis)];
    return FR_OK;
}

static void label_input(fr_contraction *c, fr_factor *factor, const term *t, const fr_value *x) {
    ptrdiff_t stride = 1;
    for (int axis = x->rank - 1; axis >= 0; stride *= (ptrdiff_t)x->dims[axis--]) {
        if (x->dims[axis] == 1)
            continue;
        const int label = label_at(t, x->rank - t->letters.count, axis);
        c->sizes[label] = (size_t)x->dims[axis];
        factor->labels |= FR_LABEL(label);
        factor->strides[label] += stride;
    }
}

static fr_status einsum_run(fr_call *call) {
    const einsum_attrs *einsum = call->attrs;
    const fr_value *y = call->outputs[0];
    for (int i = 0; i < call->input_count; i++) {
        if (!call->inputs[i]->count) {
            fr_copy_fill(call->kernels, call->pool, y, NULL);
            return FR_OK;
        }
    }
    fr_contraction c = {.call = call, .dtype = fr_fold_dtype(y->dtype)};
    c.output = fr_call_write(call, 0, c.dtype);
    fr_factor *factors = FR_NEW(call->scratch, fr_factor, (size_t)call->input_count);
    if (!c.output || !factors)
        return fr_out_of_memory(call->err);
    for (int i = 0; i < call->input_count; i++) {
        factors[i].data = fr_call_read(call, i, c.dtype);
        if (!factors[i].data)
            return fr_out_of_memory(call->err);
        label_input(&c, &factors[i], &einsum->inputs[i], call->inputs[i]);
    }
    const int extra = y->rank - einsum->output.letters.count;
    for (int axis = 0; axis < y->rank; axis++)
        if (y->dims[axis] != 1)
            c.output_order.items[c.output_order.count++] =
                (uint8_t)label_at(&einsum->output, extra, axis);
    return fr_contract(&c, factors, call->input_count);
}

static double einsum_count_operations(const fr_call *call) {
    /* What more factors cost depends on the order in which they are contracted. */
    if (call->input_count != 2 || !call->inputs[0]->count || !call->inputs[1]->count)
        return 0;
    const einsum_attrs *einsum = call->attrs;
    fr_contraction c = {0};
    fr_factor both = {0};
    for (int i = 0; i < 2; i++)
        label_input(&c, &both, &einsum->inputs[i], call->inputs[i]);
    double operations = 2;
    for (int label = 0; label < FR_LABEL_COUNT; label++)
        operations *= both.labels & FR_LABEL(label) ? (double)c.sizes[label] : 1;
    return operations;
}

const fr_op fr_op_einsum = {
    .name = "Einsum",
    .since_opset = 12,
    .inputs = {1, FR_VARIADIC},
    .outputs = {1, 1},
    .attrs_size = sizeof(einsum_attrs),
    .parse = einsum_parse,
    .infer = einsum_infer,
    .run = einsum_run,
    .count_operations = einsum_count_operations,
};
