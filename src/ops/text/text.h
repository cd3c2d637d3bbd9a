/* What the text operators share: string attributes, and tokens gathered into a padded tensor. */
#ifndef FR_OPS_TEXT_TEXT_H
#define FR_OPS_TEXT_TEXT_H

#include "ops/op.h"

/* Unlike fr_attr_string, keeps what follows a zero byte. Empty if the attribute is absent. */
fr_string fr_attr_text(fr_parser *parser, const char *name);

/* A shape rule: strings in, and strings with one more axis, whose size depends on them, out. */
fr_status fr_tokens_infer(fr_inference *inference);

/* The tokens of each element of input 0, in the call's scratch. */
typedef struct fr_tokens {
    fr_call *call;
    FR_VECTOR(fr_string) all;
    size_t *ends; /* of each element's tokens */
    size_t most;  /* that an element has */
} fr_tokens;

fr_status fr_tokens_add(fr_tokens *tokens, fr_string token);

/* Calls `split` on each element of input 0, to add its tokens. */
typedef fr_status (*fr_splitter)(fr_tokens *tokens, fr_string text, void *context);
fr_status fr_tokens_gather(fr_tokens *tokens, fr_call *call, fr_splitter split, void *context);

static inline size_t fr_tokens_count(const fr_tokens *tokens, size_t element) {
    return tokens->ends[element] - (element ? tokens->ends[element - 1] : 0);
}

/* Makes output 0, with `most` places for each element. */
fr_status fr_tokens_write(const fr_tokens *tokens, fr_string padding);

#endif
