#include "formats/protobuf.h"

#include <inttypes.h>

/* Twice what Google's library allows. A level of subgraphs takes three. */
#define MAX_DEPTH 200

typedef struct field {
    uint32_t number;
    fr_wire wire;
    uint64_t bits; /* a number, or the size of the bytes */
    fr_string bytes;
} field;

typedef enum outcome { TAKEN, CUT_OFF, MALFORMED } outcome;

FR_INLINE outcome take_varint(fr_string *rest, uint64_t *bits) {
    *bits = 0;
    for (size_t i = 0; i < 10; i++) {
        if (i == rest->size)
            return CUT_OFF;
        const uint8_t byte = (uint8_t)rest->data[i];
        *bits |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            *rest = fr_text_after(*rest, i + 1);
            return TAKEN;
        }
    }
    return MALFORMED;
}

static size_t fixed_size(fr_wire wire) {
    return wire == FR_WIRE_FIXED32 ? 4 : wire == FR_WIRE_FIXED64 ? 8 : 0;
}

FR_INLINE outcome take_number(fr_string *rest, fr_wire wire, uint64_t *bits) {
    const size_t size = fixed_size(wire);
    if (!size)
        return wire == FR_WIRE_VARINT || wire == FR_WIRE_BYTES ? take_varint(rest, bits)
                                                               : MALFORMED;
    if (rest->size < size)
        return CUT_OFF;
    *bits = size == 4 ? fr_little_endian(rest->data, 4) : fr_little_endian(rest->data, 8);
    *rest = fr_text_after(*rest, size);
    return TAKEN;
}

static outcome take_field(fr_string *rest, field *f) {
    uint64_t tag;
    *f = (field){0};
    outcome result = take_varint(rest, &tag);
    if (result != TAKEN)
        return result;
    if (tag < 8 || tag > UINT32_MAX)
        return MALFORMED;
    f->number = (uint32_t)(tag >> 3);
    f->wire = (fr_wire)(tag & 7);
    result = take_number(rest, f->wire, &f->bits);
    if (result != TAKEN || f->wire != FR_WIRE_BYTES)
        return result;
    f->bytes.data = rest->data;
    if (f->bits > rest->size)
        return CUT_OFF;
    f->bytes.size = (size_t)f->bits;
    *rest = fr_text_after(*rest, f->bytes.size);
    return TAKEN;
}

/* Takes the short fields that follow `f` with the same tag, and counts them. A tree model is nearly
 * all such runs, and every look-up in an attribute passes over one. */
static size_t skip_repeats(fr_string *rest, const field *f) {
    enum { LONGEST_BYTES = 2 + 0x7f };
    const unsigned tag = f->number << 3 | f->wire;
    const uint8_t *bytes = (const uint8_t *)rest->data;
    const size_t end = tag < 0x80 && rest->size > LONGEST_BYTES ? rest->size - LONGEST_BYTES : 0;
    size_t at = 0, count = 0;
    for (; at < end && bytes[at] == tag; count++) {
        if (f->wire == FR_WIRE_FIXED32)
            at += 5;
        else if (f->wire == FR_WIRE_VARINT && bytes[at + 1] < 0x80)
            at += 2;
        else if (f->wire == FR_WIRE_VARINT && bytes[at + 2] < 0x80)
            at += 3;
        else if (f->wire == FR_WIRE_BYTES && bytes[at + 1] < 0x80)
            at += 2 + (size_t)bytes[at + 1];
        else
            break;
    }
    *rest = fr_text_after(*rest, at);
    return count;
}

typedef struct checker {
    fr_string whole;
    const fr_pb_nesting *schema;
    fr_error *err;
} checker;

static fr_status fail_cut_off(const checker *c, const field *last) {
    fr_error_set(c->err, FR_INVALID_PROTOBUF, "it is cut off after %zu bytes", c->whole.size);
    if (last->bytes.data && last->bits <= INT64_MAX)
        fr_error_append(c->err, " of at least %" PRIu64,
                        (uint64_t)(last->bytes.data - c->whole.data) + last->bits);
    fr_error_append(c->err, "; download or copy it again");
    return FR_INVALID_PROTOBUF;
}

static fr_status check(const checker *c, fr_string rest, int type, int depth) {
    if (depth > MAX_DEPTH)
        return fr_fail(c->err, FR_INVALID_PROTOBUF, "its messages are nested more than %d deep",
                       MAX_DEPTH);
    while (rest.size) {
        const size_t offset = (size_t)(rest.data - c->whole.data);
        field f;
        const outcome result = take_field(&rest, &f);
        if (result == CUT_OFF && depth == 0)
            return fail_cut_off(c, &f);
        if (result != TAKEN)
            return fr_fail(c->err, FR_INVALID_PROTOBUF,
                           "it is damaged: there is no valid protobuf field at byte %zu", offset);
        const fr_pb_nesting *row = c->schema;
        while (row->number && (row->parent != type || row->number != f.number))
            row++;
        if (!row->number)
            skip_repeats(&rest, &f);
        else if (f.bytes.size)
            FR_TRY(check(c, f.bytes, row->child, depth + 1));
    }
    return FR_OK;
}

fr_status fr_pb_check(fr_string message, int type, const fr_pb_nesting *schema, fr_error *err) {
    return check(&(checker){message, schema, err}, message, type, 0);
}

static bool take_numbered(fr_string *rest, uint32_t number, field *f) {
    while (take_field(rest, f) == TAKEN) {
        if (f->number == number)
            return true;
        skip_repeats(rest, f);
    }
    return false;
}

/* Its number is 0 if there is none. */
static field last_field(fr_string message, uint32_t number, fr_wire wire) {
    field last = {0};
    for (field f; take_numbered(&message, number, &f);)
        if (f.wire == wire)
            last = f;
    return last;
}

fr_string fr_pb_bytes(fr_string message, uint32_t number) {
    return last_field(message, number, FR_WIRE_BYTES).bytes;
}

int64_t fr_pb_int(fr_string message, uint32_t number, int64_t fallback) {
    const field f = last_field(message, number, FR_WIRE_VARINT);
    return f.number ? (int64_t)f.bits : fallback;
}

float fr_pb_float(fr_string message, uint32_t number) {
    const uint32_t bits = (uint32_t)last_field(message, number, FR_WIRE_FIXED32).bits;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

bool fr_pb_has(fr_string message, uint32_t number) {
    return take_numbered(&message, number, &(field){0});
}

bool fr_pb_next(fr_string *rest, uint32_t number, fr_string *item) {
    for (field f; take_numbered(rest, number, &f);) {
        if (f.wire == FR_WIRE_BYTES) {
            *item = f.bytes;
            return true;
        }
    }
    return false;
}

bool fr_pb_next_field(fr_string *rest, fr_string *whole) {
    const fr_string before = *rest;
    const outcome result = take_field(rest, &(field){0});
    *whole = (fr_string){before.data, before.size - rest->size};
    return result == TAKEN;
}

size_t fr_pb_count(fr_string message, uint32_t number) {
    size_t count = 0;
    for (field f; take_numbered(&message, number, &f);)
        if (f.wire == FR_WIRE_BYTES)
            count += 1 + skip_repeats(&message, &f);
    return count;
}

/* The common sizes get a move in place of a call. */
static void store(char *item, uint64_t bits, size_t item_bytes) {
    if (item_bytes == 8)
        memcpy(item, &bits, 8);
    else if (item_bytes == 4)
        memcpy(item, &bits, 4);
    else
        memcpy(item, &bits, item_bytes);
}

size_t fr_pb_numbers(fr_string message, uint32_t number, fr_wire wire, void *items,
                     size_t item_bytes, size_t capacity) {
    size_t count = 0;
    for (field f; take_numbered(&message, number, &f);) {
        if (!capacity && f.wire == FR_WIRE_BYTES && fixed_size(wire)) {
            count += f.bytes.size / fixed_size(wire); /* without touching the pages */
            continue;
        }
        for (bool single = f.wire == wire; single || take_number(&f.bytes, wire, &f.bits) == TAKEN;
             single = false, count++)
            if (count < capacity)
                store((char *)items + count * item_bytes, f.bits, item_bytes);
        if (!capacity && f.wire == wire)
            count += skip_repeats(&message, &f);
    }
    return count;
}

char *fr_pb_put_varint(char *at, uint64_t bits) {
    for (; bits >= 0x80; bits >>= 7)
        *at++ = (char)(bits | 0x80);
    *at = (char)bits;
    return at + 1;
}

fr_string fr_pb_header(fr_arena *arena, uint32_t number, size_t size) {
    char *header = FR_NEW(arena, char, 20);
    if (!header)
        return (fr_string){0};
    const char *end =
        fr_pb_put_varint(fr_pb_put_varint(header, (uint64_t)number << 3 | FR_WIRE_BYTES), size);
    return (fr_string){header, (size_t)(end - header)};
}
