/* A short account of a value: its type, its range and its first elements or items. */
#ifndef FERRULE_CLI_SUMMARY_H
#define FERRULE_CLI_SUMMARY_H

#include "json.h"

/* Continues the current line of stdout, and ends the last line that it prints. */
void print_summary(const fr_value *value, int indent);

/* Adds members to the open object. */
void write_summary(json *out, const fr_value *value);

#endif
