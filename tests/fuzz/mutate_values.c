/* Mutations of tensors and attributes. */
#include <float.h>
#include <math.h>

#include "formats/elements.h"
#include "mutation.h"
#include "tensor/convert.h"
#include "tensor/dim.h"

#define MOST_ELEMENTS 8192

int64_t odd_integer(uint64_t *random, int64_t near) {
    static const int bit_counts[] = {7, 8, 12, 16, 20, 30, 31, 31, 32, 32, 40, 61, 62, 63, 63, 63};
    const uint64_t step = draw_below(random, 3) - (uint64_t)1;
    if (one_in(random, 40)) /* where dimensions keep their symbols */
        return FR_DIM_BAND_START + (int64_t)draw_below(random, 3);
    switch (draw_below(random, 8)) {
    case 0: return 0;
    case 1: return (int64_t)((uint64_t)near + (one_in(random, 2) ? 1 : UINT64_MAX));
    case 2: return (int64_t)((uint64_t)near * (one_in(random, 2) ? 2 : UINT64_MAX));
    case 3: return (int64_t)draw_below(random, 70);
    case 4: return (int64_t)(((uint64_t)1 << DRAW_FROM(random, bit_counts)) + step);
    case 5: return (int64_t)(step - ((uint64_t)1 << DRAW_FROM(random, bit_counts)));
    default: return (int64_t)draw_below(random, 9) - 3;
    }
}

double odd_real(uint64_t *random) {
    static const double reals[] = {NAN,  INFINITY, FLT_MAX, DBL_MAX, FLT_MIN, FLT_TRUE_MIN,
                                   1e-9, 1e-3,     0.5,     0.999,   1.5,     1e19};
    const double real =
        one_in(random, 3) ? (double)odd_integer(random, 1) : DRAW_FROM(random, reals);
    return one_in(random, 4) ? -real : real;
}

/* Between them they hold the choices of common attributes, and the syntax of equations, regular
 * expressions and numbers. */
fr_string odd_text(const mutation *m, fr_string near) {
    static const char *const words[] = {
        "",        "SAME_UPPER", "SAME_LOWER", "VALID",   "none",          "add",   "mul",
        "max",     "min",        "sum",        "mean",    "linear",        "cubic", "nearest",
        "reflect", "edge",       "wrap",       "reverse", "bidirectional", "nan",   "-1e999"};
    static const char letters[] = "abijk.,->()[]{}|*+?^$\\ 019e\x80\xc3\xf0\xff";
    if (one_in(m->random, 2))
        return fr_text_of(DRAW_FROM(m->random, words));
    char *text = checked(fr_arena_bytes(m->model->arena, near.size + 1));
    const size_t place = draw_below(m->random, near.size + 1);
    const size_t resumed = FR_MIN(place + draw_below(m->random, 3), near.size);
    size_t size = 0;
    for (size_t i = 0; i < place; i++)
        text[size++] = near.data[i];
    if (resumed == place || one_in(m->random, 2))
        text[size++] = DRAW_FROM(m->random, letters);
    for (size_t i = resumed; i < near.size; i++)
        text[size++] = near.data[i];
    return (fr_string){text, size};
}

/* The type and shape, without data. False if there is no such tensor, or it is not valid. */
static bool read_form(const message *tensor, fr_value *form) {
    *form = (fr_value){0};
    if (!tensor || count_fields(tensor, TENSOR_DIMS) > FR_MAX_RANK)
        return false;
    EACH_FIELD (dim, tensor, TENSOR_DIMS)
        form->dims[form->rank++] = (int64_t)dim->bits;
    const fr_dtype dtype = (fr_dtype)(int_of(tensor, TENSOR_DATA_TYPE) & 0xff);
    return fr_value_describe(form, dtype, form->dims, form->rank, &(fr_error){0}) == FR_OK;
}

static field *find_input(const mutation *m, const message *tensor) {
    EACH_FIELD (input, m->graph, GRAPH_INPUT)
        if (input->child &&
            fr_text_equal(text_of(input->child, VALUE_INFO_NAME), text_of(tensor, TENSOR_NAME)))
            return input;
    return NULL;
}

/* With the shape fixed, partly free, free or unknown. */
static void declare(const mutation *m, message *input, const fr_value *form) {
    remove_all(input, VALUE_INFO_TYPE);
    message *type = add_child(add_child(input, VALUE_INFO_TYPE, OTHER), TYPE_TENSOR, OTHER);
    add_int(type, TENSOR_TYPE_ELEMENT, form->dtype);
    if (one_in(m->random, 8))
        return;
    message *shape = add_child(type, TENSOR_TYPE_SHAPE, OTHER);
    const size_t freedom = draw_below(m->random, 3);
    for (int axis = 0; axis < form->rank; axis++) {
        message *dim = add_child(shape, SHAPE_DIM, OTHER);
        if (draw_below(m->random, 2) >= freedom)
            add_int(dim, DIM_VALUE, form->dims[axis]);
    }
}

/* The old elements repeat. Only an empty tensor may have large dimensions. */
static void write_form(const mutation *m, message *tensor, fr_value form) {
    if (fr_value_describe(&form, form.dtype, form.dims, form.rank, &(fr_error){0}) != FR_OK ||
        form.count > MOST_ELEMENTS)
        return;
    const fr_string old = text_of(tensor, TENSOR_RAW_DATA), name = text_of(tensor, TENSOR_NAME);
    const message before = *tensor;
    *tensor = (message){.arena = before.arena, .kind = TENSOR};
    add_text(tensor, TENSOR_NAME, name);
    add_int(tensor, TENSOR_DATA_TYPE, form.dtype);
    for (int axis = 0; axis < form.rank; axis++)
        add_int(tensor, TENSOR_DIMS, form.dims[axis]);
    if (form.dtype == FR_STRING) {
        const field *text = NULL;
        for (size_t i = 0; i < form.count; i++) {
            text = next_field(&before, TENSOR_STRING_DATA, text);
            add_text(tensor, TENSOR_STRING_DATA, text ? text->bytes : fr_text_of("1"));
        }
    } else {
        const size_t size = fr_elements_stored_bytes(&form);
        char *raw = checked(FR_NEW(tensor->arena, char, size));
        for (size_t i = 0; old.size && i < size; i++)
            raw[i] = old.data[i % old.size];
        add_text(tensor, TENSOR_RAW_DATA, (fr_string){raw, size});
    }
    const field *input = find_input(m, tensor);
    if (input)
        declare(m, input->child, &form);
}

static int64_t odd_size(const mutation *m, int64_t near) {
    return (int64_t)((uint64_t)odd_integer(m->random, near) & INT64_MAX);
}

void resize_tensor(const mutation *m) {
    message *tensor = pick(m, TENSOR);
    fr_value form;
    if (!read_form(tensor, &form) || !form.rank)
        return;
    do {
        int64_t *dim = &form.dims[draw_below(m->random, (size_t)form.rank)];
        *dim = odd_size(m, *dim);
    } while (one_in(m->random, 3));
    write_form(m, tensor, form);
}

/* Equal sizes are often one size, which must change everywhere for the model to stay valid. */
static void replace_size(const mutation *m, int64_t size_for(const mutation *m, int64_t old)) {
    fr_value form;
    if (!read_form(pick(m, TENSOR), &form) || !form.rank)
        return;
    const int chosen_axis = (int)draw_below(m->random, (size_t)form.rank);
    const int64_t old = form.dims[chosen_axis], size = size_for(m, old);
    const bool spares_other_axes = one_in(m->random, 3);
    const message_list tensors = gather(m->model, TENSOR);
    for (size_t i = 0; i < tensors.count; i++) {
        if (!read_form(tensors.items[i], &form))
            continue;
        for (int axis = 0; axis < form.rank; axis++)
            if (form.dims[axis] == old && (axis == chosen_axis || !spares_other_axes))
                form.dims[axis] = size;
        write_form(m, tensors.items[i], form);
    }
    const message_list attributes = gather(m->model, ATTRIBUTE);
    for (size_t i = 0; i < attributes.count; i++)
        if (int_of(attributes.items[i], ATTRIBUTE_INT) == old && one_in(m->random, 2))
            set_int(attributes.items[i], ATTRIBUTE_INT, size);
}

void resize_everywhere(const mutation *m) {
    replace_size(m, odd_size);
}

static int64_t no_size(const mutation *m, int64_t old) {
    (void)m, (void)old;
    return 0;
}

static int64_t vast_size(const mutation *m, int64_t old) {
    static const int bit_counts[] = {31, 32, 36, 40, 48, 56, 58, 59, 60, 61, 62};
    return old ? ((int64_t)1 << DRAW_FROM(m->random, bit_counts)) - one_in(m->random, 2) : 0;
}

/* Leaves tensors that are empty, and so cost nothing, but have a vast dimension. */
void hollow_out(const mutation *m) {
    do
        replace_size(m, no_size);
    while (one_in(m->random, 3));
    do
        replace_size(m, vast_size);
    while (one_in(m->random, 3));
}

void change_rank(const mutation *m) {
    message *tensor = pick(m, TENSOR);
    fr_value form;
    if (!read_form(tensor, &form))
        return;
    const int rank = one_in(m->random, 6) ? FR_MAX_RANK - (int)draw_below(m->random, 2)
                                          : form.rank + (one_in(m->random, 2) ? 1 : -1);
    while (form.rank < FR_MIN(rank, FR_MAX_RANK)) {
        const size_t axis = draw_below(m->random, (size_t)++form.rank);
        memmove(form.dims + axis + 1, form.dims + axis,
                ((size_t)form.rank - 1 - axis) * sizeof *form.dims);
        form.dims[axis] = one_in(m->random, 4) ? 2 : 1;
    }
    form.rank = FR_MAX(FR_MIN(rank, form.rank), 0);
    write_form(m, tensor, form);
}

static bool is_editable(fr_dtype dtype) {
    return fr_dtype_in(dtype, FR_CONVERTIBLE) && fr_dtype_bits(dtype) >= 8;
}

/* An aligned copy of the elements that takes their place, or NULL if they are stored otherwise. */
static char *edit_elements(message *tensor, const fr_value *form) {
    const fr_string raw = text_of(tensor, TENSOR_RAW_DATA);
    if (!is_editable(form->dtype) || !raw.size || raw.size != fr_value_bytes(form))
        return NULL;
    char *copy = checked(fr_arena_copy(tensor->arena, raw.data, raw.size));
    set_text(tensor, TENSOR_RAW_DATA, (fr_string){copy, raw.size});
    return copy;
}

static void retype(const mutation *m, message *tensor, fr_value form, fr_dtype dtype) {
    const char *elements = edit_elements(tensor, &form);
    if (elements && is_editable(dtype)) {
        const size_t size = form.count * fr_dtype_size(dtype);
        char *converted = checked(fr_arena_bytes(tensor->arena, size));
        fr_convert(converted, dtype, elements, form.dtype, form.count);
        set_text(tensor, TENSOR_RAW_DATA, (fr_string){converted, size});
    }
    form.dtype = dtype;
    write_form(m, tensor, form);
}

void change_type(const mutation *m) {
    static const fr_dtype common[] = {FR_FLOAT32, FR_FLOAT16, FR_FLOAT64, FR_INT32, FR_INT64};
    const message *chosen = pick(m, TENSOR);
    fr_value form;
    if (!chosen || !read_form(chosen, &form))
        return;
    const fr_dtype old = form.dtype;
    const fr_dtype dtype = one_in(m->random, 2)
                               ? DRAW_FROM(m->random, common)
                               : (fr_dtype)(1 + draw_below(m->random, FR_DTYPE_COUNT - 1));
    const bool is_everywhere = !one_in(m->random, 3);
    const message_list tensors = gather(m->model, TENSOR);
    for (size_t i = 0; i < tensors.count; i++)
        if ((is_everywhere || tensors.items[i] == chosen) && read_form(tensors.items[i], &form) &&
            form.dtype == old)
            retype(m, tensors.items[i], form, dtype);
}

void change_elements(const mutation *m) {
    message *tensor = pick(m, TENSOR);
    fr_value form;
    if (!read_form(tensor, &form))
        return;
    field *text = pick_field(m, tensor, TENSOR_STRING_DATA);
    if (text)
        text->bytes = odd_text(m, text->bytes);
    char *elements = edit_elements(tensor, &form);
    if (!elements)
        return;
    const size_t size = fr_dtype_size(form.dtype);
    char *element = elements + draw_below(m->random, form.count) * size;
    if (fr_dtype_in(form.dtype, FR_FLOATS)) {
        fr_convert(element, form.dtype, &(double){odd_real(m->random)}, FR_FLOAT64, 1);
    } else {
        const int64_t old = fr_sign_extend(fr_little_endian(element, size), size);
        memcpy(element, &(int64_t){odd_integer(m->random, old)}, size);
    }
    const bool fills = one_in(m->random, 4);
    for (size_t i = 0; fills && i < form.count; i++)
        memmove(elements + i * size, element, size);
}

void feed_or_freeze(const mutation *m) {
    const bool freezes_all = one_in(m->random, 3);
    const message_list tensors = gather(m->graph, TENSOR);
    const size_t chosen = draw_below(m->random, tensors.count);
    for (size_t i = 0; i < tensors.count; i++) {
        const message *tensor = tensors.items[i];
        const bool was_fed = find_input(m, tensor) != NULL;
        fr_value form;
        if (i == chosen || freezes_all)
            remove_field(m->graph, find_input(m, tensor));
        if (i != chosen || (was_fed && one_in(m->random, 2)) || !read_form(tensor, &form))
            continue;
        message *input = add_child(m->graph, GRAPH_INPUT, VALUE_INFO);
        add_text(input, VALUE_INFO_NAME, text_of(tensor, TENSOR_NAME));
        declare(m, input, &form);
    }
}

message *add_tensor(const mutation *m, fr_string name, fr_dtype dtype, int rank, int64_t element) {
    message *tensor = add_child(m->graph, GRAPH_INITIALIZER, TENSOR);
    add_text(tensor, TENSOR_NAME, name);
    add_text(tensor, TENSOR_RAW_DATA, (fr_string){(const char *)&element, sizeof element});
    fr_value form = {.dtype = FR_INT64, .rank = rank, .count = 1};
    for (int axis = 0; axis < rank; axis++)
        form.dims[axis] = one_in(m->random, 4) ? 2 : 1;
    retype(m, tensor, form, dtype);
    return tensor;
}

static void change_item(const mutation *m, field *item) {
    if (item->wire == FR_WIRE_VARINT)
        item->bits = (uint64_t)odd_integer(m->random, (int64_t)item->bits);
    else if (item->wire == FR_WIRE_BYTES)
        item->bytes = odd_text(m, item->bytes);
    else
        fr_convert(&item->bits, FR_FLOAT32, &(double){odd_real(m->random)}, FR_FLOAT64, 1);
}

static void change_list(const mutation *m, message *attribute, uint32_t number) {
    field *item = pick_field(m, attribute, number);
    if (!item)
        return;
    switch (draw_below(m->random, 12)) {
    case 0: remove_all(attribute, number); break;
    case 1: remove_field(attribute, item); break;
    case 2: add_field(attribute, *item); break;
    case 3:
    case 4:
        change_item(m, item);
        EACH_FIELD (other, attribute, number)
            *other = *item;
        break;
    default: change_item(m, item);
    }
}

void change_attribute(const mutation *m) {
    message *node = pick(m, NODE);
    field *chosen = node ? pick_field(m, node, NODE_ATTRIBUTE) : NULL;
    if (!chosen || !chosen->child)
        return;
    if (one_in(m->random, 8)) {
        remove_field(node, chosen);
        return;
    }
    for (uint32_t number = ATTRIBUTE_FLOAT; number <= ATTRIBUTE_STRING; number++)
        EACH_FIELD (item, chosen->child, number)
            change_item(m, item);
    for (uint32_t number = ATTRIBUTE_FLOATS; number <= ATTRIBUTE_STRINGS; number++)
        change_list(m, chosen->child, number);
}

/* One that many operators have. The rare ones come with the seeds. */
void add_attribute(const mutation *m) {
    enum { INT = 2, INTS = 7 };
    static const struct {
        const char *name;
        int type;
    } common[] = {{"axis", INT},       {"axes", INTS},           {"keepdims", INT},
                  {"group", INT},      {"pads", INTS},           {"strides", INTS},
                  {"dilations", INTS}, {"ceil_mode", INT},       {"kernel_shape", INTS},
                  {"to", INT},         {"block_size", INT},      {"output_shape", INTS},
                  {"dtype", INT},      {"output_padding", INTS}, {"stash_type", INT}};
    message *node = pick(m, NODE);
    if (!node)
        return;
    const size_t chosen = draw_below(m->random, FR_COUNT_OF(common));
    message *attribute = add_child(node, NODE_ATTRIBUTE, ATTRIBUTE);
    add_text(attribute, ATTRIBUTE_NAME, fr_text_of(common[chosen].name));
    add_int(attribute, ATTRIBUTE_TYPE, common[chosen].type);
    const bool is_list = common[chosen].type == INTS;
    for (int count = is_list ? 1 << draw_below(m->random, 3) : 1; count > 0; count--)
        add_int(attribute, is_list ? ATTRIBUTE_INTS : ATTRIBUTE_INT,
                one_in(m->random, 2) ? 1 : odd_integer(m->random, 1));
}
