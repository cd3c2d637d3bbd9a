#include "formats/npy/header.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/identify.h"

#define MAGIC "\x93NUMPY"
#define VERSION_OFFSET (sizeof MAGIC - 1)
#define SIZE_OFFSET (VERSION_OFFSET + 2)
#define HEADER_ALIGNMENT 64

/* NumPy's letter for each type that it has; the size in bytes follows it. */
static const char kinds[FR_DTYPE_COUNT] = {
    [FR_BOOL] = 'b',      [FR_INT8] = 'i',      [FR_INT16] = 'i',   [FR_INT32] = 'i',
    [FR_INT64] = 'i',     [FR_UINT8] = 'u',     [FR_UINT16] = 'u',  [FR_UINT32] = 'u',
    [FR_UINT64] = 'u',    [FR_FLOAT16] = 'f',   [FR_FLOAT32] = 'f', [FR_FLOAT64] = 'f',
    [FR_COMPLEX64] = 'c', [FR_COMPLEX128] = 'c'};

/* ---- The Python literal. Each function takes something off the front, after any spaces. ---- */

static bool take(fr_string *text, const char *token) {
    while (text->size && (uint8_t)text->data[0] <= ' ')
        *text = fr_text_after(*text, 1);
    if (!fr_text_starts_with(*text, token))
        return false;
    *text = fr_text_after(*text, strlen(token));
    return true;
}

static bool take_quoted(fr_string *text, fr_string *content) {
    if (!take(text, "'") && !take(text, "\""))
        return false;
    const char *end = memchr(text->data, text->data[-1], text->size);
    if (!end)
        return false;
    *content = (fr_string){text->data, (size_t)(end - text->data)};
    *text = fr_text_after(*text, content->size + 1);
    return true;
}

typedef struct dictionary {
    fr_string descr;
    bool is_structured, is_column_major, has_order, has_shape;
    int rank;
    int64_t dims[FR_MAX_RANK];
} dictionary;

static bool take_shape(fr_string *text, dictionary *d) {
    if (!take(text, "("))
        return false;
    for (d->rank = 0; !take(text, ")"); d->rank++) {
        int64_t size;
        if (d->rank == INT16_MAX || !fr_text_take_number(text, &size))
            return false;
        if (d->rank < FR_MAX_RANK)
            d->dims[d->rank] = size;
        take(text, "L"); /* Python 2's long integers */
        take(text, ",");
    }
    return true;
}

static bool take_value(fr_string *text, fr_string key, dictionary *d) {
    if (fr_text_is(key, "descr")) {
        d->is_structured = take(text, "[");
        return !d->is_structured && take_quoted(text, &d->descr);
    }
    if (fr_text_is(key, "fortran_order")) {
        d->is_column_major = take(text, "True");
        return d->has_order = d->is_column_major || take(text, "False");
    }
    return d->has_shape = fr_text_is(key, "shape") && take_shape(text, d);
}

static bool parse_dictionary(fr_string text, dictionary *d) {
    if (!take(&text, "{"))
        return false;
    while (!take(&text, "}")) {
        fr_string key;
        if (!take_quoted(&text, &key) || !take(&text, ":") || !take_value(&text, key, d))
            return false;
        take(&text, ",");
    }
    return d->descr.size && d->has_order && d->has_shape;
}

/* ---- Reading ---- */

static fr_dtype dtype_of(int kind, int64_t size) {
    if (kind == 'U' || kind == 'S')
        return size > 0 && size <= INT32_MAX / 4 ? FR_STRING : FR_UNDEFINED;
    for (fr_dtype dtype = FR_FLOAT32; dtype < FR_DTYPE_COUNT; dtype++)
        if (kind && kinds[dtype] == kind && (int64_t)fr_dtype_size(dtype) == size)
            return dtype;
    return FR_UNDEFINED;
}

static fr_status parse_descr(fr_string descr, fr_npy_header *header, fr_error *err) {
    fr_string rest = descr;
    header->is_big_endian = take(&rest, ">");
    if (!header->is_big_endian && !take(&rest, "<") && !take(&rest, "|"))
        take(&rest, "=");
    const int kind = rest.size ? (uint8_t)rest.data[0] : 0;
    if (kind == 'O')
        return fr_fail(err, FR_INVALID_ARGUMENT,
                       "it holds pickled Python objects; convert the array with astype(), to str "
                       "if they are strings, and save it again");
    int64_t size = 0;
    rest = fr_text_after(rest, rest.size != 0);
    if (fr_text_take_number(&rest, &size) && !rest.size)
        header->tensor.dtype = dtype_of(kind, size);
    if (header->tensor.dtype == FR_UNDEFINED)
        return fr_fail(err, FR_INVALID_ARGUMENT, "its type '%.*s' is none of ONNX's%s",
                       FR_TEXT_ARGS(descr),
                       kind == 'V' ? "; NumPy saves bfloat16 and the like without their type" : "");
    header->is_unicode = kind == 'U';
    header->cell_bytes = (size_t)size * (header->is_unicode ? 4 : 1);
    return FR_OK;
}

static fr_status refuse_other_format(fr_string file, fr_error *err) {
    if (!file.size)
        return fr_fail(err, FR_INVALID_ARGUMENT, "it is empty");
    if (fr_text_starts_with(file, "PK"))
        return fr_fail(err, FR_INVALID_ARGUMENT,
                       "it is a zip archive, such as .npz; unzip it to get a .npy file per array");
    const char *verdict = fr_identify(file);
    if (!verdict)
        return fr_fail(err, FR_INVALID_ARGUMENT, "it is not a .npy file, as numpy.save writes");
    /* The advice after the semicolon is about models. */
    return fr_fail(err, FR_INVALID_ARGUMENT, "it is not a .npy file: it looks like %.*s",
                   (int)strcspn(verdict, ";"), verdict);
}

static fr_status take_text(fr_string *file, fr_string *text, fr_error *err) {
    if (!fr_text_starts_with(*file, MAGIC))
        return refuse_other_format(*file, err);
    const int major = file->size > VERSION_OFFSET ? (uint8_t)file->data[VERSION_OFFSET] : 1;
    if (major < 1 || major > 3)
        return fr_fail(err, FR_INVALID_ARGUMENT, "it has version %d of .npy, not 1, 2 or 3", major);
    const size_t size_bytes = major == 1 ? 2 : 4, start = SIZE_OFFSET + size_bytes;
    const uint64_t size =
        file->size < start ? 0 : fr_little_endian(file->data + SIZE_OFFSET, size_bytes);
    if (start + size > file->size)
        return fr_fail(err, FR_INVALID_ARGUMENT, "it is cut off in its header, after %zu bytes",
                       file->size);
    *text = (fr_string){file->data + start, (size_t)size};
    *file = fr_text_after(*file, start + text->size);
    return FR_OK;
}

fr_status fr_npy_take_header(fr_string *file, fr_npy_header *header, fr_error *err) {
    fr_string text;
    dictionary d = {0};
    FR_TRY(take_text(file, &text, err));
    if (!parse_dictionary(text, &d))
        return d.is_structured
                   ? fr_fail(err, FR_INVALID_ARGUMENT,
                             "it holds a structured array; save each field as a file of its own")
                   : fr_fail(err, FR_INVALID_ARGUMENT, "its header is damaged: %.*s",
                             FR_TEXT_ARGS(text));
    *header = (fr_npy_header){.is_column_major = d.is_column_major};
    FR_TRY(parse_descr(d.descr, header, err));
    return fr_value_describe(&header->tensor, header->tensor.dtype, d.dims, d.rank, err);
}

/* ---- Writing ---- */

fr_status fr_npy_format_header(const fr_npy_header *header, fr_arena *arena, fr_string *bytes,
                               fr_error *err) {
    const fr_value *tensor = &header->tensor;
    const int kind = tensor->dtype != FR_STRING ? kinds[tensor->dtype]
                     : header->is_unicode       ? 'U'
                                                : 'S';
    if (!kind)
        return fr_fail(err, FR_INVALID_ARGUMENT, "a .npy file cannot hold the type %s",
                       fr_dtype_name(tensor->dtype));
    /* The fixed words take under 128 bytes, and a size with its comma under 32. */
    const size_t room = 128 + 32 * FR_MAX_RANK + HEADER_ALIGNMENT, start = SIZE_OFFSET + 2;
    char *text = FR_NEW(arena, char, room);
    if (!text)
        return fr_out_of_memory(err);
    size_t size = start;
    size += (size_t)snprintf(text + size, room - size,
                             "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                             kind == 'S' || header->cell_bytes == 1 ? '|' : '<', kind,
                             header->cell_bytes / (header->is_unicode ? 4 : 1));
    for (int axis = 0; axis < tensor->rank; axis++)
        size += (size_t)snprintf(text + size, room - size, "%s%" PRId64, axis ? ", " : "",
                                 tensor->dims[axis]);
    size += (size_t)snprintf(text + size, room - size, "%s), }", tensor->rank == 1 ? "," : "");

    const size_t padded = fr_round_up(size + 1, HEADER_ALIGNMENT);
    const uint16_t text_size = (uint16_t)(padded - start);
    memset(text + size, ' ', padded - size);
    text[padded - 1] = '\n';
    memcpy(text, MAGIC "\1", SIZE_OFFSET); /* the terminator is the minor version */
    memcpy(text + SIZE_OFFSET, &text_size, sizeof text_size);
    *bytes = (fr_string){text, padded};
    return FR_OK;
}
