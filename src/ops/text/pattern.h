/* Respells a pattern from RE2's syntax, which ONNX prescribes, in PCRE2's. */
#ifndef FR_OPS_TEXT_PATTERN_H
#define FR_OPS_TEXT_PATTERN_H

#include "base/arena.h"
#include "base/status.h"

typedef enum fr_pattern_form {
    FR_PATTERN_GENERAL,
    FR_PATTERN_ONE_OF, /* one character of a set */
    FR_PATTERN_RUN_OF  /* one or more characters of a set */
} fr_pattern_form;

typedef struct fr_pattern {
    fr_string text;
    fr_pattern_form form;
} fr_pattern;

/* Refuses what RE2 lacks: back references, look-around, possessive repeats and the like. Other
 * mistakes are left for PCRE2 to find. */
fr_status fr_pattern_translate(fr_string source, fr_arena *arena, fr_pattern *pattern,
                               fr_error *err);

#endif
