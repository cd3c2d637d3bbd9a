/* Changes the case of UTF-8 text, a character at a time and the same in every locale. Anything but
 * ASCII needs utf8proc, which is loaded at run time. */
#ifndef FR_OPS_TEXT_LETTER_CASE_H
#define FR_OPS_TEXT_LETTER_CASE_H

#include "base/arena.h"
#include "base/status.h"

typedef enum fr_case { FR_CASE_LOWER, FR_CASE_UPPER, FR_CASE_KEPT } fr_case;

typedef struct fr_case_maps {
    int32_t (*to_lower)(int32_t code_point);
    int32_t (*to_upper)(int32_t code_point);
} fr_case_maps;

/* Leaves them NULL if the library is missing, which is an error only once they are needed. */
void fr_case_maps_init(fr_case_maps *maps);

/* The result is in the arena, or is `text` itself. */
fr_status fr_case_change(const fr_case_maps *maps, fr_case wanted, fr_string text, fr_arena *arena,
                         fr_string *changed, fr_error *err);

#endif
