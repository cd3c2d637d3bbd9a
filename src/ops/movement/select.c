/* Operators that keep as many elements as the data decides: Compress, NonZero and Unique. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/movement/indexing.h"
#include "ops/registry.h"
#include "tensor/convert.h"

typedef struct select_attrs {
    bool has_axis; /* else the input is flattened */
    int64_t axis;
    bool sorts;
} select_attrs;

/* The input as [outer, size, inner], of which slices along the middle are kept. */
typedef struct selection {
    size_t outer, size, inner;
} selection;

static fr_status select_parse(fr_parser *parser, void *attrs) {
    select_attrs *select = attrs;
    select->has_axis = fr_attr_has(parser, "axis");
    select->axis = fr_attr_int(parser, "axis", 0);
    select->sorts = parser->op == &fr_op_unique && fr_attr_bool(parser, "sorted", true);
    return FR_OK;
}

/* Describes output 0, and gives the number of slices to choose from. */
static fr_status infer_selection(fr_inference *inference, fr_dim kept, fr_dim *size) {
    const select_attrs *select = inference->attrs;
    const fr_info *x = inference->inputs[0];
    fr_info *y = &inference->outputs[0];
    int axis = 0;
    if (select->has_axis) {
        FR_TRY(fr_resolve_axis(select->axis, x->rank, &axis, inference->err));
        fr_info_set_like(y, x->dtype, x);
        *size = x->dims[axis];
    } else {
        fr_info_set_tensor(y, x->dtype, 1);
        *size = fr_info_span(inference->symbols, x, 0, x->rank);
    }
    y->dims[axis] = kept;
    return FR_OK;
}

static selection selection_of(const fr_call *call) {
    const select_attrs *select = call->attrs;
    const fr_value *x = call->inputs[0];
    if (!select->has_axis)
        return (selection){1, x->count, 1};
    const int axis = fr_axis(select->axis, x->rank);
    return (selection){fr_value_span(x, 0, axis), (size_t)x->dims[axis],
                       fr_value_span(x, axis + 1, x->rank)};
}

static fr_status keep_slices(fr_call *call, const int64_t *positions, size_t count) {
    const select_attrs *select = call->attrs;
    const fr_value *x = call->inputs[0];
    const selection s = selection_of(call);
    int64_t dims[FR_MAX_RANK];
    memcpy(dims, x->dims, sizeof dims);
    dims[fr_axis(select->axis, x->rank)] = (int64_t)count;
    FR_TRY(fr_call_allocate(call, 0, x->dtype, dims, select->has_axis ? x->rank : 1));
    fr_gather_slices(call, positions, count, s.size, s.inner);
    return FR_OK;
}

/* Free of branches, since masks are seldom predictable. NULL when out of memory. */
static int64_t *find_set(fr_call *call, const uint8_t *flags, size_t size, size_t *count) {
    size_t total = 0, i = 0;
    /* A fixed inner count is what the compiler vectorises outside the kernels. */
    for (; i + 64 <= size; i += 64) {
        uint8_t part = 0;
        for (size_t lane = 0; lane < 64; lane++)
            part += flags[i + lane] != 0;
        total += part;
    }
    for (; i < size; i++)
        total += flags[i] != 0;
    int64_t *positions = FR_SCRATCH(call, int64_t, total);
    size_t found = 0;
    for (i = 0; positions && found < total; i++) {
        positions[found] = (int64_t)i;
        found += flags[i] != 0;
    }
    *count = total;
    return positions;
}

static fr_status compress_infer(fr_inference *inference) {
    fr_dim size;
    FR_TRY(fr_expect_dtype(inference, 1, FR_ONLY(FR_BOOL)));
    return infer_selection(inference, FR_DIM_UNKNOWN, &size);
}

static fr_status compress_run(fr_call *call) {
    const fr_value *condition = call->inputs[1];
    const size_t size = selection_of(call).size;
    size_t count;
    const int64_t *positions =
        find_set(call, condition->data, FR_MIN(condition->count, size), &count);
    return positions ? keep_slices(call, positions, count) : fr_out_of_memory(call->err);
}

const fr_op fr_op_compress = {
    .name = "Compress",
    .since_opset = 9,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .traits = FR_OP_DYNAMIC,
    .attrs_size = sizeof(select_attrs),
    .parse = select_parse,
    .infer = compress_infer,
    .run = compress_run,
};

/* The type of a complex number's two parts; any other type is its own one part. */
static fr_dtype part_dtype(fr_dtype dtype) {
    return dtype == FR_COMPLEX64 ? FR_FLOAT32 : dtype == FR_COMPLEX128 ? FR_FLOAT64 : dtype;
}

static fr_status nonzero_infer(fr_inference *inference) {
    const int rank = inference->inputs[0]->rank;
    fr_info_set_tensor(&inference->outputs[0], FR_INT64, 2);
    if (rank != FR_UNKNOWN_RANK)
        inference->outputs[0].dims[0] = fr_dim_of(rank);
    return FR_OK;
}

static const uint8_t *nonzero_flags(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const fr_dtype part = part_dtype(x->dtype);
    if (x->dtype != FR_STRING && x->dtype == part)
        return fr_call_read(call, 0, FR_BOOL);
    uint8_t *flags = FR_SCRATCH(call, uint8_t, 2 * x->count);
    if (flags && x->dtype != FR_STRING)
        fr_convert(flags, FR_BOOL, x->data, part, 2 * x->count);
    for (size_t i = 0; flags && i < x->count; i++)
        flags[i] = x->dtype == FR_STRING ? ((const fr_string *)x->data)[i].size != 0
                                         : flags[2 * i] | flags[2 * i + 1];
    return flags;
}

static fr_status nonzero_run(fr_call *call) {
    const fr_value *x = call->inputs[0];
    const uint8_t *flags = nonzero_flags(call);
    size_t count;
    int64_t *rest = flags ? find_set(call, flags, x->count, &count) : NULL;
    if (!rest)
        return fr_out_of_memory(call->err);
    FR_TRY(fr_call_allocate(call, 0, FR_INT64, (int64_t[]){x->rank, (int64_t)count}, 2));
    /* The positions ascend, so a coordinate needs a division only where it changes. */
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t *coordinates = (int64_t *)call->outputs[0]->data + (size_t)axis * count;
        const int64_t stride = (int64_t)fr_value_span(x, axis + 1, x->rank);
        if (stride <= 1) {
            memcpy(coordinates, rest, count * sizeof *rest);
            memset(rest, 0, count * sizeof *rest);
            continue;
        }
        int64_t coordinate = 0;
        for (size_t i = 0; i < count; i++) {
            if ((uint64_t)(rest[i] - coordinate * stride) >= (uint64_t)stride)
                coordinate = rest[i] / stride;
            coordinates[i] = coordinate;
            rest[i] -= coordinate * stride;
        }
    }
    return FR_OK;
}

const fr_op fr_op_non_zero = {
    .name = "NonZero",
    .since_opset = 9,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .traits = FR_OP_DYNAMIC | FR_OP_PARTIAL_INPUTS,
    .infer = nonzero_infer,
    .run = nonzero_run,
};

enum { UNIQUE_FIRSTS = 1, UNIQUE_INVERSE, UNIQUE_COUNTS };

static fr_status unique_infer(fr_inference *inference) {
    const fr_dim kept = fr_dim_symbol(inference->symbols);
    fr_dim size;
    FR_TRY(infer_selection(inference, kept, &size));
    for (int i = UNIQUE_FIRSTS; i <= UNIQUE_COUNTS; i++) {
        fr_info_set_tensor(&inference->outputs[i], FR_INT64, 1);
        inference->outputs[i].dims[0] = i == UNIQUE_INVERSE ? size : kept;
    }
    return FR_OK;
}

/* Equal slices. Slices are compared by their keys, which are equal and ordered as the elements are;
 * but a string's key is the address of the first string like it. */
typedef struct group {
    const uint64_t *keys;
    size_t key_count;
    bool has_strings;
    int64_t first, count, place;
} group;

#define SIGN_BIT ((uint64_t)1 << 63)

/* As in NumPy, the zeros are one value, and so are the NaNs, which come last. */
static uint64_t real_key(uint64_t bits) {
    double real;
    memcpy(&real, &bits, sizeof real);
    if (isnan(real) || real == 0)
        return real == 0 ? SIGN_BIT : UINT64_MAX;
    return real < 0 ? ~bits : bits | SIGN_BIT;
}

static bool string_keys(fr_call *call, uint64_t *keys) {
    const fr_string *strings = call->inputs[0]->data;
    fr_table seen = {0};
    for (size_t i = 0; i < call->inputs[0]->count; i++) {
        void **slot = fr_table_slot(&seen, call->scratch, strings[i].size ? strings[i].data : "",
                                    strings[i].size);
        if (!slot)
            return false;
        if (!*slot)
            *slot = (void *)&strings[i];
        keys[i] = 0;
        memcpy(&keys[i], slot, sizeof *slot);
    }
    return true;
}

/* The keys of each slice, together. NULL when out of memory. */
static const uint64_t *slice_keys(fr_call *call, selection s, size_t part_count) {
    const fr_value *x = call->inputs[0];
    const size_t count = x->count * part_count, run = s.inner * part_count;
    uint64_t *keys = FR_SCRATCH(call, uint64_t, count);
    if (!keys || (x->dtype == FR_STRING && !string_keys(call, keys)))
        return NULL;
    if (x->dtype != FR_STRING) {
        const bool is_integer = fr_dtype_in(x->dtype, FR_INTEGERS);
        const uint64_t bias = x->dtype == FR_UINT64 ? 0 : SIGN_BIT;
        fr_convert(keys, is_integer ? FR_INT64 : FR_FLOAT64, x->data, part_dtype(x->dtype), count);
        for (size_t i = 0; i < count; i++)
            keys[i] = is_integer ? keys[i] ^ bias : real_key(keys[i]);
    }
    if (s.outer == 1)
        return keys;
    uint64_t *together = FR_SCRATCH(call, uint64_t, count);
    const ptrdiff_t target_strides[] = {(ptrdiff_t)run, (ptrdiff_t)(s.outer * run), 1};
    const ptrdiff_t source_strides[] = {(ptrdiff_t)(s.size * run), (ptrdiff_t)run, 1};
    if (together)
        fr_copy_strided(call->kernels, call->pool, together, target_strides, keys, source_strides,
                        (size_t[]){s.outer, s.size, run}, 3, sizeof *keys);
    return together;
}

static int compare_strings(const uint64_t *a_key, const uint64_t *b_key) {
    const void *addresses[2];
    memcpy(&addresses[0], a_key, sizeof addresses[0]);
    memcpy(&addresses[1], b_key, sizeof addresses[1]);
    const fr_string *a = addresses[0], *b = addresses[1];
    const size_t shared = FR_MIN(a->size, b->size);
    const int order = shared ? memcmp(a->data, b->data, shared) : 0;
    return order ? order : a->size < b->size ? -1 : 1;
}

static int compare_groups(const void *first, const void *second) {
    const group *a = *(group *const *)first, *b = *(group *const *)second;
    for (size_t i = 0; i < a->key_count; i++) {
        if (a->keys[i] == b->keys[i])
            continue;
        if (a->has_strings)
            return compare_strings(&a->keys[i], &b->keys[i]);
        return a->keys[i] < b->keys[i] ? -1 : 1;
    }
    return 0;
}

typedef struct grouping {
    group **of_slice;
    group **distinct; /* in the order of their first slices */
    size_t slice_count, distinct_count;
} grouping;

static bool group_slices(fr_call *call, grouping *g) {
    const fr_dtype dtype = call->inputs[0]->dtype;
    const selection s = selection_of(call);
    const size_t part_count = part_dtype(dtype) == dtype ? 1 : 2;
    const size_t key_count = s.outer * s.inner * part_count;
    const uint64_t *keys = slice_keys(call, s, part_count);
    *g =
        (grouping){FR_SCRATCH(call, group *, s.size), FR_SCRATCH(call, group *, s.size), s.size, 0};
    if (!keys || !g->of_slice || !g->distinct)
        return false;
    fr_table seen = {0};
    for (size_t i = 0; i < s.size; i++, keys += key_count) {
        void **slot = fr_table_slot(&seen, call->scratch, keys, key_count * sizeof *keys);
        if (slot && !*slot) {
            const group first = {keys, key_count, dtype == FR_STRING, .first = (int64_t)i};
            *slot = fr_arena_copy(call->scratch, &first, sizeof first);
            g->distinct[g->distinct_count++] = *slot;
        }
        if (!slot || !*slot)
            return false;
        g->of_slice[i] = *slot;
        g->of_slice[i]->count++;
    }
    return true;
}

static fr_status report_groups(fr_call *call, int output, group *const *groups, size_t count) {
    if (!call->outputs[output])
        return FR_OK;
    FR_TRY(fr_call_allocate(call, output, FR_INT64, &(int64_t){(int64_t)count}, 1));
    int64_t *y = call->outputs[output]->data;
    for (size_t i = 0; i < count; i++)
        y[i] = output == UNIQUE_FIRSTS    ? groups[i]->first
               : output == UNIQUE_INVERSE ? groups[i]->place
                                          : groups[i]->count;
    return FR_OK;
}

static fr_status unique_run(fr_call *call) {
    grouping g;
    int64_t *firsts = group_slices(call, &g) ? FR_SCRATCH(call, int64_t, g.distinct_count) : NULL;
    if (!firsts)
        return fr_out_of_memory(call->err);
    if (((const select_attrs *)call->attrs)->sorts)
        qsort(g.distinct, g.distinct_count, sizeof(group *), compare_groups);
    for (size_t i = 0; i < g.distinct_count; i++) {
        g.distinct[i]->place = (int64_t)i;
        firsts[i] = g.distinct[i]->first;
    }
    FR_TRY(report_groups(call, UNIQUE_FIRSTS, g.distinct, g.distinct_count));
    FR_TRY(report_groups(call, UNIQUE_INVERSE, g.of_slice, g.slice_count));
    FR_TRY(report_groups(call, UNIQUE_COUNTS, g.distinct, g.distinct_count));
    return keep_slices(call, firsts, g.distinct_count);
}

const fr_op fr_op_unique = {
    .name = "Unique",
    .since_opset = 11,
    .inputs = {1, 1},
    .outputs = {1, 4},
    .traits = FR_OP_DYNAMIC,
    .attrs_size = sizeof(select_attrs),
    .parse = select_parse,
    .infer = unique_infer,
    .run = unique_run,
};
