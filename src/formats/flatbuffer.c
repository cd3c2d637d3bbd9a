#include "formats/flatbuffer.h"

/* Real files share names, which a reader visits a few times per use. */
#define VISITS_PER_BYTE 64
#define LEAST_ALLOWANCE_BYTES ((uint64_t)4 << 20)

/* What following a reference is charged: about the memory that a reader spends on its target. */
#define REFERENCE_COST_BYTES 64

#define REFERENCE_BYTES sizeof(uint32_t)

static bool holds(fr_flatbuffer *buffer, uint64_t at, uint64_t size) {
    buffer->is_damaged |= at > buffer->bytes.size || size > buffer->bytes.size - at;
    return !buffer->is_damaged;
}

static bool afford(fr_flatbuffer *buffer, uint64_t cost) {
    buffer->is_exhausted |= !buffer->is_damaged && cost > buffer->allowance;
    buffer->is_damaged |= buffer->is_exhausted;
    buffer->allowance -= cost;
    return !buffer->is_damaged;
}

static uint64_t load(fr_flatbuffer *buffer, uint64_t at, size_t size) {
    return holds(buffer, at, size) ? fr_little_endian(buffer->bytes.data + at, size) : 0;
}

/* Where the reference at `at` leads, or 0. Tables and vectors both start with four bytes. */
static size_t follow(fr_flatbuffer *buffer, size_t at) {
    const uint64_t target = at + load(buffer, at, REFERENCE_BYTES);
    return holds(buffer, target, 4) && afford(buffer, REFERENCE_COST_BYTES) ? (size_t)target : 0;
}

/* 0 if the field is absent. */
static size_t locate(fr_fb_table table, int field) {
    if (!table.at)
        return 0;
    const uint64_t vtable = table.at - (uint64_t)(int32_t)load(table.buffer, table.at, 4);
    const size_t entry = 4 + 2 * (size_t)field;
    if (entry + 2 > load(table.buffer, vtable, 2))
        return 0;
    const size_t place = (size_t)load(table.buffer, vtable + entry, 2);
    return place ? table.at + place : 0;
}

static fr_fb_vector vector_at(fr_flatbuffer *buffer, size_t at, size_t item_bytes) {
    const uint64_t count = at ? load(buffer, at, 4) : 0;
    if (!at || !holds(buffer, at + 4, count * item_bytes) || !afford(buffer, count * item_bytes))
        return (fr_fb_vector){.buffer = buffer};
    return (fr_fb_vector){buffer, at + 4, (size_t)count};
}

static fr_string scalars_at(fr_flatbuffer *buffer, size_t at, size_t item_bytes) {
    const fr_fb_vector vector = vector_at(buffer, at, item_bytes);
    return (fr_string){buffer->bytes.data + vector.at, vector.count * item_bytes};
}

fr_fb_table fr_fb_open(fr_flatbuffer *buffer, fr_string bytes) {
    *buffer = (fr_flatbuffer){.bytes = bytes,
                              .allowance =
                                  LEAST_ALLOWANCE_BYTES + (uint64_t)bytes.size * VISITS_PER_BYTE};
    return (fr_fb_table){buffer, follow(buffer, 0)};
}

int64_t fr_fb_int(fr_fb_table table, int field, size_t size_bytes, int64_t fallback) {
    const size_t at = locate(table, field);
    return at ? fr_sign_extend(load(table.buffer, at, size_bytes), size_bytes) : fallback;
}

float fr_fb_float(fr_fb_table table, int field) {
    const int32_t bits = (int32_t)fr_fb_int(table, field, sizeof bits, 0);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

fr_fb_table fr_fb_child(fr_fb_table table, int field) {
    const size_t at = locate(table, field);
    return (fr_fb_table){table.buffer, at ? follow(table.buffer, at) : 0};
}

fr_string fr_fb_scalars(fr_fb_table table, int field, size_t item_bytes) {
    return scalars_at(table.buffer, fr_fb_child(table, field).at, item_bytes);
}

fr_fb_vector fr_fb_list(fr_fb_table table, int field) {
    return vector_at(table.buffer, fr_fb_child(table, field).at, REFERENCE_BYTES);
}

fr_fb_table fr_fb_table_at(fr_fb_vector list, size_t index) {
    return (fr_fb_table){list.buffer, follow(list.buffer, list.at + index * REFERENCE_BYTES)};
}

fr_string fr_fb_string_at(fr_fb_vector list, size_t index) {
    return scalars_at(list.buffer, fr_fb_table_at(list, index).at, 1);
}
