/* The inputs and outputs that an OrtCustomOp declares, and whether a node has them. */
#include <stdarg.h>
#include <stdio.h>

#include "custom.h"
#include "type_info.h"

/* The functions that describe either the inputs or the outputs; NULL where the operator has none.
 */
typedef struct side {
    const char *noun;
    size_t count;
    ONNXTensorElementDataType (*type)(const OrtCustomOp *, size_t);
    OrtCustomOpInputOutputCharacteristic (*characteristic)(const OrtCustomOp *, size_t);
    int (*least_variadic_count)(const OrtCustomOp *);
    int (*is_uniform)(const OrtCustomOp *);
} side;

#define MEMBER(op, name, first_version) ((op)->version >= (first_version) ? (op)->name : NULL)

static side inputs_of(const OrtCustomOp *op) {
    return (side){"input",
                  op->GetInputTypeCount(op),
                  op->GetInputType,
                  MEMBER(op, GetInputCharacteristic, FIRST_VERSION_WITH_OPTIONALS),
                  MEMBER(op, GetVariadicInputMinArity, FIRST_VERSION_WITH_VARIADICS),
                  MEMBER(op, GetVariadicInputHomogeneity, FIRST_VERSION_WITH_VARIADICS)};
}

static side outputs_of(const OrtCustomOp *op) {
    return (side){"output",
                  op->GetOutputTypeCount(op),
                  op->GetOutputType,
                  MEMBER(op, GetOutputCharacteristic, FIRST_VERSION_WITH_OPTIONALS),
                  MEMBER(op, GetVariadicOutputMinArity, FIRST_VERSION_WITH_VARIADICS),
                  MEMBER(op, GetVariadicOutputHomogeneity, FIRST_VERSION_WITH_VARIADICS)};
}

int ort_custom_since_opset(const OrtCustomOp *op) {
    return MEMBER(op, GetStartVersion, FIRST_VERSION_WITH_SHAPES) ? op->GetStartVersion(op) : 1;
}

/* Positions past the last parameter are its own if it is variadic, and else must be omitted. */
static ort_parameter parameter_at(const OrtCustomOp *op, side s, size_t index) {
    if (!s.count)
        return (ort_parameter){0};
    const size_t last = s.count - 1, own = index < last ? index : last;
    const OrtCustomOpInputOutputCharacteristic kind =
        s.characteristic ? s.characteristic(op, own) : INPUT_OUTPUT_REQUIRED;
    const bool is_variadic = kind == INPUT_OUTPUT_VARIADIC && own == last && s.least_variadic_count;
    if (index > last && !is_variadic)
        return (ort_parameter){0};
    return (ort_parameter){.dtype = ort_dtype_of(s.type(op, own)),
                           .is_required = is_variadic
                                              ? (int64_t)(index - last) < s.least_variadic_count(op)
                                              : kind != INPUT_OUTPUT_OPTIONAL,
                           .is_variadic = is_variadic,
                           .is_uniform = !is_variadic || !s.is_uniform || s.is_uniform(op)};
}

ort_parameter ort_custom_input(const OrtCustomOp *op, size_t index) {
    return parameter_at(op, inputs_of(op), index);
}

ort_parameter ort_custom_output(const OrtCustomOp *op, size_t index) {
    return parameter_at(op, outputs_of(op), index);
}

/* ---- Fitting a node ---- */

__attribute__((format(printf, 2, 3))) static bool object(fr_error *objection, const char *format,
                                                         ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(objection->message, sizeof objection->message, format, args);
    va_end(args);
    return false;
}

static bool counts_fit(const OrtCustomOp *op, side s, const fr_custom_operand *const *operands,
                       size_t count, fr_error *objection) {
    for (size_t i = 0; i <= count || i < s.count; i++) {
        const ort_parameter parameter = parameter_at(op, s, i);
        const bool is_given = i < count && operands[i];
        if (!is_given && parameter.is_required)
            return object(objection, "the required %s %zu is missing", s.noun, i);
        if (is_given && i >= s.count && !parameter.is_variadic)
            return object(objection, "has %zu %ss, but the operator has %zu", i + 1, s.noun,
                          s.count);
    }
    return true;
}

/* FR_UNDEFINED if it is unknown or omitted. */
static fr_dtype input_dtype(const fr_custom_node *node, const fr_value *const *inputs,
                            size_t index) {
    if (!node->inputs[index])
        return FR_UNDEFINED;
    return inputs ? fr_value_dtype(inputs[index]) : node->inputs[index]->dtype;
}

bool ort_custom_fits(const OrtCustomOp *op, const fr_custom_node *node,
                     const fr_value *const *inputs, fr_error *objection) {
    const side s = inputs_of(op);
    if (!inputs && (!counts_fit(op, s, node->inputs, node->input_count, objection) ||
                    !counts_fit(op, outputs_of(op), node->outputs, node->output_count, objection)))
        return false;
    fr_dtype variadic_dtype = FR_UNDEFINED;
    for (size_t i = 0; i < node->input_count; i++) {
        const ort_parameter parameter = parameter_at(op, s, i);
        const fr_dtype found = input_dtype(node, inputs, i);
        const fr_dtype wanted = parameter.dtype ? parameter.dtype : variadic_dtype;
        if (found && wanted && found != wanted)
            return object(objection, "input %zu has type %s, but the operator takes %s", i,
                          fr_dtype_name(found), fr_dtype_name(wanted));
        if (found && parameter.is_variadic && parameter.is_uniform)
            variadic_dtype = found;
    }
    return true;
}

/* ---- The types of outputs ---- */

fr_dtype ort_custom_stated_dtype(const OrtCustomOp *op, const fr_custom_node *node, size_t index) {
    const fr_dtype fixed = ort_custom_output(op, index).dtype;
    return fixed || !node->outputs[index] ? fixed : node->outputs[index]->declared_dtype;
}

fr_dtype ort_custom_inherited_dtype(const OrtCustomOp *op, const fr_custom_node *node,
                                    const fr_value *const *inputs) {
    for (size_t i = node->input_count; i-- > 0;) {
        const ort_parameter parameter = ort_custom_input(op, i);
        if (node->inputs[i] && !parameter.dtype && parameter.is_uniform)
            return input_dtype(node, inputs, i);
    }
    return FR_UNDEFINED;
}
