/* Protobuf's wire format, read in place. A message is a run of fields:
 *
 *     varint(number << 3 | wire type), then a varint | 8 bytes | 4 bytes | varint(size) and bytes
 *
 * Nothing here reads outside a message, and a malformed field looks like the message's end. So a
 * file is checked once, with fr_pb_check, and then read without handling errors. As in Google's
 * library, the last of several values wins, and a field of the wrong wire type is ignored. */
#ifndef FR_FORMATS_PROTOBUF_H
#define FR_FORMATS_PROTOBUF_H

#include "base/status.h"
#include "formats/text.h"

typedef enum fr_wire {
    FR_WIRE_VARINT = 0,
    FR_WIRE_FIXED64 = 1,
    FR_WIRE_BYTES = 2,
    FR_WIRE_FIXED32 = 5
} fr_wire;

/* A row of a schema: field `number` of a message of type `parent` is a message of type `child`. */
typedef struct fr_pb_nesting {
    uint8_t parent, number, child;
} fr_pb_nesting;

/* Checks a message of the given type and all those inside it, whose depth is limited. The schema
 * ends with a row whose number is 0. */
fr_status fr_pb_check(fr_string message, int type, const fr_pb_nesting *schema, fr_error *err);

/* A string or a message, whose data is NULL if it is absent. */
fr_string fr_pb_bytes(fr_string message, uint32_t number);
int64_t fr_pb_int(fr_string message, uint32_t number, int64_t fallback);
float fr_pb_float(fr_string message, uint32_t number);
bool fr_pb_has(fr_string message, uint32_t number);

/* Takes fields off the front of `rest` up to the next string or message with this number. */
bool fr_pb_next(fr_string *rest, uint32_t number, fr_string *item);
size_t fr_pb_count(fr_string message, uint32_t number);

/* Takes one field off the front of `rest`, whole, so that it is a message in itself. */
bool fr_pb_next_field(fr_string *rest, fr_string *whole);

#define FR_EACH_FIELD(item, message, number)                                                       \
    for (fr_string item##_rest = (message), item; fr_pb_next(&item##_rest, number, &(item));)

/* Reads repeated numbers of one wire type, packed or not. Stores the low `item_bytes` bytes of the
 * first `capacity` of them, and returns how many there are. */
size_t fr_pb_numbers(fr_string message, uint32_t number, fr_wire wire, void *items,
                     size_t item_bytes, size_t capacity);

#define FR_PB_LONGEST_VARINT 10

/* Returns the end of what it wrote. */
char *fr_pb_put_varint(char *at, uint64_t bits);

/* What goes before a string or message of this size. Its data is NULL when out of memory. */
fr_string fr_pb_header(fr_arena *arena, uint32_t number, size_t size);

#endif
