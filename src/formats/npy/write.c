/* Writes a tensor as numpy.save would. Strings are text ('U') if all are UTF-8, else bytes ('S').
 */
#include "base/file.h"
#include "base/utf8.h"
#include "formats/npy.h"
#include "formats/npy/header.h"

/* The number of code points, which are stored if `cell` is not NULL; SIZE_MAX if not UTF-8. */
static size_t widen(fr_string text, uint32_t *cell) {
    size_t count = 0;
    for (; text.size; count++) {
        uint32_t code_point;
        const size_t length = fr_utf8_decode(text.data, text.size, &code_point);
        if (!length)
            return SIZE_MAX;
        if (cell)
            cell[count] = code_point;
        text = fr_text_after(text, length);
    }
    return count;
}

static fr_status choose_cell(fr_npy_header *header, fr_error *err) {
    const fr_string *strings = header->tensor.data;
    size_t most_bytes = 1, most_code_points = 1;
    for (size_t i = 0; i < header->tensor.count; i++) {
        if (strings[i].size && !strings[i].data[strings[i].size - 1])
            return fr_fail(err, FR_INVALID_ARGUMENT,
                           "string %zu ends in a zero byte, which a .npy file would lose", i);
        const size_t code_points = widen(strings[i], NULL);
        most_code_points = FR_MAX(most_code_points, code_points);
        most_bytes = FR_MAX(most_bytes, strings[i].size);
    }
    header->is_unicode = most_code_points != SIZE_MAX;
    header->cell_bytes =
        header->is_unicode ? fr_size_mul(most_code_points, sizeof(uint32_t)) : most_bytes;
    return FR_OK;
}

static fr_status pad_strings(fr_npy_header *header, fr_arena *arena, fr_string *cells,
                             fr_error *err) {
    FR_TRY(choose_cell(header, err));
    const fr_string *strings = header->tensor.data;
    char *cell = fr_arena_array(arena, header->tensor.count, header->cell_bytes);
    if (!cell)
        return fr_out_of_memory(err);
    *cells = (fr_string){cell, header->tensor.count * header->cell_bytes};
    for (size_t i = 0; i < header->tensor.count; i++, cell += header->cell_bytes) {
        if (header->is_unicode)
            widen(strings[i], (void *)cell);
        else if (strings[i].size)
            memcpy(cell, strings[i].data, strings[i].size);
    }
    return FR_OK;
}

static fr_status encode(const fr_value *tensor, fr_arena *arena, fr_string *head, fr_string *cells,
                        fr_error *err) {
    if (tensor->kind != FR_TENSOR)
        return fr_fail(err, FR_INVALID_ARGUMENT, "a .npy file holds a tensor, not this %s",
                       fr_kind_name(tensor->kind));
    fr_npy_header header = {.tensor = *tensor, .cell_bytes = fr_dtype_size(tensor->dtype)};
    *cells = (fr_string){tensor->data, fr_value_bytes(tensor)};
    if (tensor->dtype == FR_STRING)
        FR_TRY(pad_strings(&header, arena, cells, err));
    return fr_npy_format_header(&header, arena, head, err);
}

fr_status fr_npy_write(const fr_value *tensor, const char *path, fr_error *err) {
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    fr_string parts[2];
    fr_status status = encode(tensor, &arena, &parts[0], &parts[1], err);
    if (status == FR_OK)
        status = fr_file_write(path, parts, FR_COUNT_OF(parts), err);
    else
        fr_error_prefix(err, "cannot write '%s'", path);
    fr_arena_deinit(&arena);
    return status;
}
