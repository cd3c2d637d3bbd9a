/* Compares a value with a reference. docs/command-line.md gives the tolerances. */
#ifndef FERRULE_CLI_COMPARE_H
#define FERRULE_CLI_COMPARE_H

#include "element.h"

/* A negative part is chosen to suit each tensor. */
typedef struct tolerance {
    double relative, absolute;
} tolerance;

typedef struct comparison {
    size_t count, differing_count; /* of elements; a value of the wrong shape counts as one */
    double largest_error;          /* among finite numbers, whether tolerated or not */
    /* Of the first difference: a flat index, or none for a shape, and what each side has. */
    bool is_in_shape;
    size_t index;
    element_text found, expected;
} comparison;

/* NaN equals NaN, and an infinity equals only itself. Containers are compared item by item. */
comparison compare_values(const fr_value *found, const fr_value *expected, tolerance limits);

#endif
