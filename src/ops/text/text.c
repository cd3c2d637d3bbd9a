/* Helpers of the text operators. */
#include "ops/text/text.h"

#include <string.h>

fr_string fr_attr_text(fr_parser *parser, const char *name) {
    const char *text = fr_attr_string(parser, name, NULL);
    return text ? (fr_string){text, fr_node_attribute(parser->node, name)->s.size}
                : (fr_string){"", 0};
}

fr_status fr_tokens_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_STRING)));
    FR_TRY(fr_expect_output_rank(inference, inference->inputs[0]->rank + 1));
    fr_info *y = &inference->outputs[0];
    fr_info_set_like(y, FR_STRING, inference->inputs[0]);
    y->dims[y->rank++] = FR_DIM_UNKNOWN;
    return FR_OK;
}

fr_status fr_tokens_add(fr_tokens *tokens, fr_string token) {
    return FR_PUSH(tokens->call->scratch, &tokens->all, token)
               ? FR_OK
               : fr_out_of_memory(tokens->call->err);
}

fr_status fr_tokens_gather(fr_tokens *tokens, fr_call *call, fr_splitter split, void *context) {
    const fr_value *x = call->inputs[0];
    *tokens = (fr_tokens){.call = call, .ends = FR_SCRATCH(call, size_t, x->count)};
    if (!tokens->ends)
        return fr_out_of_memory(call->err);
    for (size_t i = 0; i < x->count; i++) {
        const fr_string text = ((const fr_string *)x->data)[i];
        const fr_status status = split(tokens, text.size ? text : (fr_string){"", 0}, context);
        if (status != FR_OK) {
            fr_error_prefix(call->err, "element %zu", i);
            return status;
        }
        tokens->ends[i] = tokens->all.count;
        tokens->most = FR_MAX(tokens->most, fr_tokens_count(tokens, i));
    }
    return FR_OK;
}

fr_status fr_tokens_write(const fr_tokens *tokens, fr_string padding) {
    fr_call *call = tokens->call;
    const fr_value *x = call->inputs[0];
    int64_t dims[FR_MAX_RANK];
    memcpy(dims, x->dims, sizeof dims);
    dims[x->rank] = (int64_t)tokens->most;
    FR_TRY(fr_call_allocate(call, 0, FR_STRING, dims, x->rank + 1));
    fr_string *y = call->outputs[0]->data;
    for (size_t element = 0, next = 0; element < x->count; element++)
        for (size_t place = 0; place < tokens->most; place++)
            *y++ = next < tokens->ends[element] ? tokens->all.items[next++] : padding;
    return FR_OK;
}
