/* Values. ONNX Runtime's share their contents with bindings and sequences, so these are counted. */
#ifndef FR_ORT_ABI_VALUE_H
#define FR_ORT_ABI_VALUE_H

#include <stdatomic.h>

#include "memory_info.h"

struct OrtValue {
    atomic_size_t references;
    fr_value *contents;
    bool borrows_contents;
    OrtMemoryInfo memory;

    /* The elements of a tensor of numbers, as the client sees them. Where they are packed or not
     * aligned, `contents` is a mirror, which ort_value_load and ort_value_store keep in step. */
    void *data;
    bool is_mirrored;
    atomic_bool is_loading;
    OrtAllocator *data_owner; /* frees `data`, if there is one */

    char **texts;     /* the memory of the strings that the client has set, by element */
    OrtValue **items; /* those whose elements a container that the client made shares */
    size_t item_count;
};

/* These take `contents`, even if they fail. `adopt` also gives narrow elements their packed form.
 */
OrtStatus *ort_value_create(fr_value *contents, OrtValue **out);
OrtStatus *ort_value_adopt(fr_value *contents, OrtValue **out);

/* Ends the making of a value: after a failure, it is released and set to NULL. */
OrtStatus *ort_value_publish(OrtStatus *status, OrtValue **value);

/* A value over `contents`, which outlive it. */
OrtStatus *ort_value_borrow(const fr_value *contents, OrtValue **out);

/* An uninitialised tensor in the allocator's memory. */
OrtStatus *ort_tensor_create(OrtAllocator *allocator, fr_dtype dtype, const int64_t *dims,
                             size_t rank, OrtValue **out);

/* Overwrites a tensor's elements with as many of the same type. */
OrtStatus *ort_tensor_fill(OrtValue *target, const fr_value *source);

/* A copy of a tensor that shares nothing with it. */
OrtStatus *ort_tensor_clone(OrtAllocator *allocator, const fr_value *tensor, OrtValue **out);

OrtValue *ort_value_retain(const OrtValue *value);

/* The contents with what the client last wrote, for the library to read. */
const fr_value *ort_value_load(const OrtValue *value);

/* Shows the client what the library has written to the contents. */
void ort_value_store(OrtValue *value);

/* Puts other contents in the place of a container's, and takes them. */
void ort_value_replace(OrtValue *value, fr_value *contents);

/* Sets an element of a string tensor to a copy of `text`, or to zeros if its data is NULL. */
OrtStatus *ort_value_set_string(OrtValue *tensor, size_t index, fr_string text);

static inline bool ort_holds_numbers(const fr_value *value) {
    return fr_value_kind(value) == FR_TENSOR && fr_value_dtype(value) != FR_STRING;
}

/* ONNX Runtime's entries differ in the code that they fail with. */
OrtStatus *ort_require_tensor(const OrtValue *value, OrtErrorCode code);

/* How ONNX Runtime lays numbers out: it packs those that are narrower than a byte. */
bool ort_dtype_is_packed(fr_dtype dtype);
size_t ort_packed_bytes(fr_dtype dtype, size_t count);

#endif
