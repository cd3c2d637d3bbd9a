/* StringConcat. */
#include <string.h>

#include "ops/registry.h"
#include "ops/walk.h"

static fr_status concat_infer(fr_inference *inference) {
    const fr_info *second = inference->inputs[1];
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_STRING)));
    FR_TRY(fr_expect_dtype(inference, 1, FR_ONLY(FR_STRING)));
    fr_info_set_like(&inference->outputs[0], FR_STRING, inference->inputs[0]);
    return fr_broadcast_into(inference, &inference->outputs[0], second->dims, second->rank);
}

static char *append(char *target, fr_string text) {
    if (text.size)
        memcpy(target, text.data, text.size);
    return target + text.size;
}

/* Returns the bytes that the results take, and writes them unless `room` is NULL. */
static size_t join_all(const fr_call *call, const fr_walk *walk, char *room) {
    const fr_string *firsts = call->inputs[0]->data, *seconds = call->inputs[1]->data;
    fr_string *y = call->outputs[0]->data;
    fr_walk_cursor cursor;
    fr_walk_seek(walk, &cursor, 0);
    size_t total_bytes = 0;
    for (size_t i = 0; i < call->outputs[0]->count; i++, fr_walk_advance(walk, &cursor, 0, 1)) {
        const fr_string first = firsts[cursor.offsets[0]], second = seconds[cursor.offsets[1]];
        total_bytes = fr_size_add(total_bytes, first.size + second.size);
        if (room) {
            y[i] = (fr_string){room, first.size + second.size};
            room = append(append(room, first), second);
        }
    }
    return total_bytes;
}

static fr_status concat_run(fr_call *call) {
    fr_walk walk;
    fr_walk_broadcast(&walk, call->outputs[0], call->inputs, 2);
    char *room = fr_arena_bytes(call->text, join_all(call, &walk, NULL));
    if (!room)
        return fr_out_of_memory(call->err);
    join_all(call, &walk, room);
    return FR_OK;
}

const fr_op fr_op_string_concat = {
    .name = "StringConcat",
    .since_opset = 20,
    .inputs = {2, 2},
    .outputs = {1, 1},
    .infer = concat_infer,
    .run = concat_run,
};
