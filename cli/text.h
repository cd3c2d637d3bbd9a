/* Text for people. What comes from a model or the command line may hold any bytes, so it reaches
 * the terminal only through these functions. */
#ifndef FERRULE_CLI_TEXT_H
#define FERRULE_CLI_TEXT_H

#include <stdio.h>

#include "ferrule.h"

/* The length of the UTF-8 character that starts `text`, or 0 if it is malformed. */
size_t utf8_decode(const char *text, size_t size, uint32_t *code);

/* Whether a character steers a terminal or reorders the text around it. */
bool is_control(uint32_t code);

/* Write text with controls and malformed bytes escaped. */
void put_bytes(FILE *stream, const char *text, size_t size);
void put_text(FILE *stream, const char *text);

/* The same, for the text of an HTML element or a quoted attribute. */
void put_html(FILE *stream, const char *text);

/* The width of a column of labels, once it has to hold `name` too. */
int widen_for(int width, const char *name);

/* Prints an indented name, padded to `width` and followed by a gap. */
void print_label(const char *name, int width);

/* "float[1,3]", or for other kinds such as "sequence of 2". A very long one is cut. */
typedef struct type_text {
    char text[256];
} type_text;
type_text format_type(const fr_value *value);
void print_tensor_type(const fr_value *tensor);

/* An operator's name, after its domain if that is not the default. */
void print_operator(const fr_operator_count *op);

/* Reports an error on stderr, and returns false. */
bool fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether a call of the library succeeded; if not, reports why. */
bool succeeded(fr_status status, const fr_error *err);

#endif
