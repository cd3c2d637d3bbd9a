/* The elements of a .npy file, put into row-major order and the machine's byte order. */
#include "base/file.h"
#include "base/utf8.h"
#include "formats/npy.h"
#include "formats/npy/header.h"

/* Walks the stored cells, in which the first axis moves fastest. */
static void scatter_column_major(const fr_npy_header *header, const char *stored, char *cells) {
    const fr_value *tensor = &header->tensor;
    size_t strides[FR_MAX_RANK], index[FR_MAX_RANK] = {0}, place = 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        strides[axis] = fr_value_span(tensor, axis + 1, tensor->rank) * header->cell_bytes;
    for (size_t i = 0; i < tensor->count; i++, stored += header->cell_bytes) {
        memcpy(cells + place, stored, header->cell_bytes);
        for (int axis = 0; axis < tensor->rank; axis++) {
            place += strides[axis];
            if (++index[axis] < (size_t)tensor->dims[axis])
                break;
            place -= index[axis] * strides[axis];
            index[axis] = 0;
        }
    }
}

/* The bytes of one number, of which a complex element has two and a string many. */
static size_t word_bytes(const fr_npy_header *header) {
    const fr_dtype dtype = header->tensor.dtype;
    if (dtype == FR_STRING)
        return header->is_unicode ? sizeof(uint32_t) : 1;
    return header->cell_bytes / (dtype == FR_COMPLEX64 || dtype == FR_COMPLEX128 ? 2 : 1);
}

static void reverse_words(char *bytes, size_t size, size_t word) {
    for (size_t start = 0; start < size; start += word) {
        for (char *low = bytes + start, *high = low + word - 1; low < high; low++, high--) {
            const char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}

static void copy_cells(const fr_npy_header *header, fr_string stored, char *cells) {
    if (header->is_column_major)
        scatter_column_major(header, stored.data, cells);
    else
        memcpy(cells, stored.data, stored.size);
    if (header->is_big_endian)
        reverse_words(cells, stored.size, word_bytes(header));
    if (header->tensor.dtype == FR_BOOL)
        for (size_t i = 0; i < stored.size; i++)
            cells[i] = (char)(cells[i] != 0);
}

/* In place, as no code point takes more than its four bytes. False if one is not a character. */
static bool convert_to_utf8(char *cell, size_t *size) {
    const size_t stored_bytes = *size;
    *size = 0;
    for (size_t at = 0; at < stored_bytes; at += sizeof(uint32_t)) {
        const size_t length =
            fr_utf8_encode((uint32_t)fr_little_endian(cell + at, sizeof(uint32_t)), cell + *size);
        if (!length)
            return false;
        *size += length;
    }
    return true;
}

static fr_status view_strings(const fr_npy_header *header, fr_string stored, fr_arena *arena,
                              fr_value *view, fr_error *err) {
    char *cell = fr_arena_bytes(arena, stored.size);
    fr_string *strings = view->data = FR_NEW(arena, fr_string, view->count);
    if (!cell || !strings)
        return fr_out_of_memory(err);
    copy_cells(header, stored, cell);
    for (size_t i = 0; i < view->count; i++, cell += header->cell_bytes) {
        size_t size = header->cell_bytes;
        if (header->is_unicode && !convert_to_utf8(cell, &size))
            return fr_fail(err, FR_INVALID_ARGUMENT, "string %zu is not valid Unicode", i);
        while (size && !cell[size - 1])
            size--;
        strings[i] = (fr_string){cell, size};
    }
    return FR_OK;
}

fr_status fr_npy_parse(fr_string bytes, fr_heap *heap, fr_value *tensor, fr_error *err) {
    fr_npy_header header;
    FR_TRY(fr_npy_take_header(&bytes, &header, err));
    fr_value described = header.tensor;
    const fr_string stored = {bytes.data, fr_size_mul(described.count, header.cell_bytes)};
    if (stored.size > bytes.size)
        return fr_fail(err, FR_INVALID_ARGUMENT,
                       "it is cut off: %s%s needs %zu bytes after the header, but there are %zu",
                       fr_dtype_name(described.dtype), fr_value_shape_text(&described).text,
                       stored.size, bytes.size);
    if (described.dtype != FR_STRING) {
        FR_TRY(fr_value_allocate(&described, heap, err));
        copy_cells(&header, stored, described.data);
        *tensor = described;
        return FR_OK;
    }
    fr_arena arena = fr_arena_make(heap->allocator);
    fr_status status = view_strings(&header, stored, &arena, &described, err);
    if (status == FR_OK)
        status = fr_value_clone(tensor, &described, heap, err);
    fr_arena_deinit(&arena);
    return status;
}

fr_status fr_npy_read(const char *path, fr_heap *heap, fr_value *tensor, fr_error *err) {
    fr_file file;
    FR_TRY(fr_file_open(path, heap->allocator, &file, err));
    const fr_status status = fr_npy_parse((fr_string){file.bytes, file.size}, heap, tensor, err);
    fr_file_close(&file);
    if (status != FR_OK)
        fr_error_prefix(err, "cannot load '%s'", path);
    return status;
}
