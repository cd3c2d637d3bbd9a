/* MurmurHash3: Austin Appleby's 32-bit hash (the x86_32 variant) of each element's bytes. */
#include <string.h>

#include "ops/registry.h"

typedef struct murmur_attrs {
    uint32_t seed;
    fr_dtype dtype;
} murmur_attrs;

static uint32_t rotate_left(uint32_t x, unsigned bits) {
    return x << bits | x >> (32 - bits);
}

static uint32_t scramble(uint32_t word) {
    return rotate_left(word * 0xcc9e2d51U, 15) * 0x1b873593U;
}

static uint32_t murmur_hash(fr_string key, uint32_t seed) {
    uint32_t hash = seed, word;
    size_t at = 0;
    for (; at + sizeof word <= key.size; at += sizeof word) {
        memcpy(&word, key.data + at, sizeof word);
        hash = rotate_left(hash ^ scramble(word), 13) * 5 + 0xe6546b64U;
    }
    word = 0;
    for (unsigned shift = 0; at < key.size; at++, shift += 8)
        word |= (uint32_t)(unsigned char)key.data[at] << shift;
    hash ^= scramble(word) ^ (uint32_t)key.size;
    hash = (hash ^ hash >> 16) * 0x85ebca6bU;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35U;
    return hash ^ hash >> 16;
}

static fr_status murmur_parse(fr_parser *parser, void *attrs) {
    *(murmur_attrs *)attrs =
        (murmur_attrs){(uint32_t)fr_attr_int(parser, "seed", 0),
                       fr_attr_bool(parser, "positive", true) ? FR_UINT32 : FR_INT32};
    return FR_OK;
}

static fr_status murmur_infer(fr_inference *inference) {
    const murmur_attrs *murmur = inference->attrs;
    fr_info_set_like(&inference->outputs[0], murmur->dtype, inference->inputs[0]);
    return fr_expect_dtype(inference, 0,
                           FR_INDICES | FR_ONLY(FR_UINT32) | FR_ONLY(FR_UINT64) |
                               FR_ONLY(FR_FLOAT32) | FR_ONLY(FR_FLOAT64) | FR_ONLY(FR_STRING));
}

static void hash_range(const void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    const fr_call *call = context;
    const fr_value *x = call->inputs[0];
    const uint32_t seed = ((const murmur_attrs *)call->attrs)->seed;
    const size_t size_bytes = fr_dtype_size(x->dtype);
    uint32_t *y = call->outputs[0]->data;
    for (size_t i = begin; i < end; i++)
        y[i] = murmur_hash(x->dtype == FR_STRING
                               ? ((const fr_string *)x->data)[i]
                               : (fr_string){(const char *)x->data + i * size_bytes, size_bytes},
                           seed);
}

static fr_status murmur_run(fr_call *call) {
    fr_parallel(call->pool, call->inputs[0]->count, 15, hash_range, call);
    return FR_OK;
}

const fr_op fr_op_murmur_hash = {
    .name = "MurmurHash3",
    .domain = FR_DOMAIN_MICROSOFT,
    .since_opset = 1,
    .inputs = {1, 1},
    .outputs = {1, 1},
    .attrs_size = sizeof(murmur_attrs),
    .parse = murmur_parse,
    .infer = murmur_infer,
    .run = murmur_run,
};
