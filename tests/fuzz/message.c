#include "message.h"

/* Keeps the stack small. Deeper messages stay bytes. */
#define MOST_DEPTH 24

static const fr_pb_nesting schema[] = {
    {MODEL, MODEL_GRAPH, GRAPH},        {MODEL, MODEL_OPSET_IMPORT, OPSET},
    {GRAPH, GRAPH_NODE, NODE},          {GRAPH, GRAPH_INITIALIZER, TENSOR},
    {GRAPH, GRAPH_INPUT, VALUE_INFO},   {GRAPH, GRAPH_OUTPUT, VALUE_INFO},
    {NODE, NODE_ATTRIBUTE, ATTRIBUTE},  {ATTRIBUTE, ATTRIBUTE_TENSOR, TENSOR},
    {ATTRIBUTE, ATTRIBUTE_GRAPH, GRAPH}};

void *checked(void *memory) {
    if (!memory)
        report_finding("the mutator is out of memory");
    return memory;
}

static message *create_message(fr_arena *arena, message_kind kind) {
    return checked(fr_arena_copy(arena, &(message){.arena = arena, .kind = kind}, sizeof(message)));
}

/* Of a field that is known to be whole. */
static uint64_t take_varint(fr_string *rest) {
    uint64_t bits = 0;
    for (unsigned shift = 0;; shift += 7) {
        const uint8_t byte = (uint8_t)rest->data[0];
        *rest = fr_text_after(*rest, 1);
        bits |= (uint64_t)(byte & 0x7f) << shift % 64;
        if (byte < 0x80)
            return bits;
    }
}

static message *parse_within(fr_arena *arena, message_kind kind, fr_string bytes, int depth) {
    message *m = create_message(arena, kind);
    for (fr_string rest; fr_pb_next_field(&bytes, &rest);) {
        const uint64_t tag = take_varint(&rest);
        field f = {.number = (uint32_t)(tag >> 3), .wire = (fr_wire)(tag & 7)};
        f.bits = f.wire == FR_WIRE_VARINT || f.wire == FR_WIRE_BYTES
                     ? take_varint(&rest)
                     : fr_little_endian(rest.data, FR_MIN(rest.size, sizeof f.bits));
        f.bytes = rest;
        for (const fr_pb_nesting *row = schema; row < schema + FR_COUNT_OF(schema); row++)
            if (row->parent == kind && row->number == f.number && f.wire == FR_WIRE_BYTES &&
                depth < MOST_DEPTH)
                f.child = parse_within(arena, (message_kind)row->child, rest, depth + 1);
        add_field(m, f);
    }
    return m;
}

message *parse_message(fr_arena *arena, message_kind kind, fr_string bytes) {
    return parse_within(arena, kind, bytes, 0);
}

static size_t size_bound(const message *m) {
    size_t size = 0;
    for (size_t i = 0; i < m->fields.count; i++) {
        const field *f = &m->fields.items[i];
        size += 2 * FR_PB_LONGEST_VARINT + (f->child ? size_bound(f->child) : f->bytes.size);
    }
    return size;
}

static char *put_fields(char *at, const message *m);

static char *put_sized(char *at, const field *f) {
    fr_string bytes = f->bytes;
    if (f->child) {
        char *start = at + FR_PB_LONGEST_VARINT;
        bytes = (fr_string){start, (size_t)(put_fields(start, f->child) - start)};
    }
    at = fr_pb_put_varint(at, bytes.size);
    if (bytes.size)
        memmove(at, bytes.data, bytes.size);
    return at + bytes.size;
}

static char *put_fields(char *at, const message *m) {
    for (size_t i = 0; i < m->fields.count; i++) {
        const field *f = &m->fields.items[i];
        const size_t fixed_bytes = f->wire == FR_WIRE_FIXED32 ? 4 : 8;
        at = fr_pb_put_varint(at, (uint64_t)f->number << 3 | f->wire);
        if (f->wire == FR_WIRE_VARINT)
            at = fr_pb_put_varint(at, f->bits);
        else if (f->wire == FR_WIRE_BYTES)
            at = put_sized(at, f);
        else
            at = (char *)memcpy(at, &f->bits, fixed_bytes) + fixed_bytes;
    }
    return at;
}

fr_string serialise(const message *m) {
    char *start = checked(fr_arena_bytes(m->arena, size_bound(m)));
    return (fr_string){start, (size_t)(put_fields(start, m) - start)};
}

static void gather_into(message_list *list, message *m, message_kind kind) {
    if (m->kind == kind && !FR_PUSH(m->arena, list, m))
        checked(NULL);
    for (size_t i = 0; i < m->fields.count; i++)
        if (m->fields.items[i].child)
            gather_into(list, m->fields.items[i].child, kind);
}

message_list gather(message *m, message_kind kind) {
    message_list list = {0};
    gather_into(&list, m, kind);
    return list;
}

field *next_field(const message *m, uint32_t number, const field *previous) {
    for (size_t i = previous ? (size_t)(previous - m->fields.items) + 1 : 0; i < m->fields.count;
         i++)
        if (m->fields.items[i].number == number)
            return &m->fields.items[i];
    return NULL;
}

field *nth_field(const message *m, uint32_t number, size_t index) {
    EACH_FIELD (f, m, number)
        if (index-- == 0)
            return f;
    return NULL;
}

size_t count_fields(const message *m, uint32_t number) {
    size_t count = 0;
    EACH_FIELD (f, m, number)
        count++;
    return count;
}

fr_string text_of(const message *m, uint32_t number) {
    const field *f = nth_field(m, number, 0);
    return f ? f->bytes : fr_text_of("");
}

int64_t int_of(const message *m, uint32_t number) {
    const field *f = nth_field(m, number, 0);
    return f ? (int64_t)f->bits : 0;
}

void add_field(message *m, field added) {
    if (!FR_PUSH(m->arena, &m->fields, added))
        checked(NULL);
}

void add_int(message *m, uint32_t number, int64_t value) {
    add_field(m, (field){number, FR_WIRE_VARINT, .bits = (uint64_t)value});
}

void add_text(message *m, uint32_t number, fr_string text) {
    add_field(m, (field){number, FR_WIRE_BYTES, .bytes = text});
}

message *add_child(message *m, uint32_t number, message_kind kind) {
    message *child = create_message(m->arena, kind);
    add_field(m, (field){number, FR_WIRE_BYTES, .child = child});
    return child;
}

void set_int(message *m, uint32_t number, int64_t value) {
    remove_all(m, number);
    add_int(m, number, value);
}

void set_text(message *m, uint32_t number, fr_string text) {
    remove_all(m, number);
    add_text(m, number, text);
}

void remove_field(message *m, field *removed) {
    if (!removed)
        return;
    const size_t later_count = --m->fields.count - (size_t)(removed - m->fields.items);
    memmove(removed, removed + 1, later_count * sizeof *removed);
}

void remove_all(message *m, uint32_t number) {
    size_t kept = 0;
    for (size_t i = 0; i < m->fields.count; i++)
        if (m->fields.items[i].number != number)
            m->fields.items[kept++] = m->fields.items[i];
    m->fields.count = kept;
}
