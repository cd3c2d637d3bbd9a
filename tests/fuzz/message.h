/* An ONNX file as a tree that can be edited. Running out of memory ends the process. */
#ifndef FUZZ_MESSAGE_H
#define FUZZ_MESSAGE_H

#include "formats/onnx/fields.h"
#include "formats/protobuf.h"
#include "harness.h"

/* The messages that are taken apart. Any other stays a run of bytes. */
typedef enum message_kind {
    MODEL,
    OPSET,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    VALUE_INFO,
    OTHER
} message_kind;

typedef struct field {
    uint32_t number;
    fr_wire wire;
    uint64_t bits;
    fr_string bytes;
    struct message *child; /* in place of `bytes` */
} field;

typedef struct message {
    fr_arena *arena;
    message_kind kind;
    FR_VECTOR(field) fields;
} message;

typedef FR_VECTOR(message *) message_list;

#define EACH_FIELD(item, m, wanted)                                                                \
    for (field *item = next_field(m, wanted, NULL); item; item = next_field(m, wanted, item))

void *checked(void *memory);

message *parse_message(fr_arena *arena, message_kind kind, fr_string bytes);
fr_string serialise(const message *m);

/* All the messages of a kind within `m`, at any depth. */
message_list gather(message *m, message_kind kind);

/* These give NULL if there is none. A field's address holds until its message is next changed. */
field *next_field(const message *m, uint32_t number, const field *previous);
field *nth_field(const message *m, uint32_t number, size_t index);
size_t count_fields(const message *m, uint32_t number);

/* Of the first such field; empty or 0 if there is none. */
fr_string text_of(const message *m, uint32_t number);
int64_t int_of(const message *m, uint32_t number);

void add_field(message *m, field added);
void add_int(message *m, uint32_t number, int64_t value);
void add_text(message *m, uint32_t number, fr_string text);
message *add_child(message *m, uint32_t number, message_kind kind);

/* In place of all such fields. */
void set_int(message *m, uint32_t number, int64_t value);
void set_text(message *m, uint32_t number, fr_string text);

/* `removed` may be NULL. */
void remove_field(message *m, field *removed);
void remove_all(message *m, uint32_t number);

#endif
