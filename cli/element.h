/* Reads the elements of a tensor of any type. */
#ifndef FERRULE_CLI_ELEMENT_H
#define FERRULE_CLI_ELEMENT_H

#include "ferrule.h"

/* Whether elements of this type are real numbers: all but strings and complex numbers are. */
bool is_real_type(fr_dtype dtype);

/* A real element; a 64-bit integer is rounded. */
double element_value(const fr_value *tensor, size_t index);

/* An element of any type but string. Integers are exact; floats have `digits` digits. */
typedef struct element_text {
    char text[64];
} element_text;
element_text format_element(const fr_value *tensor, size_t index, int digits);

#endif
