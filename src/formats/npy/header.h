/* The header of a .npy file:
 *
 *     "\x93NUMPY", major, minor, the size of the text (2 bytes in version 1, then 4), and the text:
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }   padded with spaces and "\n"
 */
#ifndef FR_FORMATS_NPY_HEADER_H
#define FR_FORMATS_NPY_HEADER_H

#include "formats/text.h"
#include "tensor/value.h"

typedef struct fr_npy_header {
    fr_value tensor;   /* described, with no data */
    size_t cell_bytes; /* what an element takes in the file; strings are padded with zeros */
    bool is_unicode;   /* strings are 32-bit code points, not bytes */
    bool is_big_endian;
    bool is_column_major;
} fr_npy_header;

/* Takes the header off the front of a file. */
fr_status fr_npy_take_header(fr_string *file, fr_npy_header *header, fr_error *err);

/* Little-endian and row-major, whatever the header says. */
fr_status fr_npy_format_header(const fr_npy_header *header, fr_arena *arena, fr_string *bytes,
                               fr_error *err);

#endif
