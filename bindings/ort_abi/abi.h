/* ONNX Runtime's C API, as a layer over ferrule.h. entries.inc lists its slots, and the function
 * ort_NAME serves the slot NAME. Everything else here has a lower-case name. */
#ifndef FR_ORT_ABI_H
#define FR_ORT_ABI_H

#include "custom_types.h"
#include "ferrule.h"
#include "types.h"

#define FR_ORT_API_VERSION 32

#define ENTRY_OF(result, name, ...) result ort_##name(__VA_ARGS__);
#define ABSENT_OF(result, name)
#define NO_EFFECT(name)
#include "entries.inc"

extern const OrtApiBase ort_api_base;

/* ---- Statuses: NULL is success, and whoever gets any other releases it. ---- */

#define TRY(expression)                                                                            \
    do {                                                                                           \
        OrtStatus *const tried = (expression);                                                     \
        if (tried)                                                                                 \
            return tried;                                                                          \
    } while (0)

/* Returns INVALID_ARGUMENT from the calling entry if one of the pointers is NULL. */
#define REQUIRE(...)                                                                               \
    TRY(ort_require(__func__, #__VA_ARGS__, (const void *const[]){__VA_ARGS__},                    \
                    sizeof((const void *const[]){__VA_ARGS__}) / sizeof(void *)))

/* The same for an array of pointers, and each of them. An empty array may be NULL. */
#define REQUIRE_EACH(items, count)                                                                 \
    TRY(ort_require_each(__func__, #items, (const void *const *)(items), count))

OrtStatus *ort_require(const char *function, const char *names, const void *const *pointers,
                       size_t count);
OrtStatus *ort_require_each(const char *function, const char *name, const void *const *items,
                            size_t count);

__attribute__((returns_nonnull, format(printf, 2, 3))) OrtStatus *ort_fail(OrtErrorCode code,
                                                                           const char *format, ...);
__attribute__((returns_nonnull)) OrtStatus *ort_out_of_memory(void);

/* The outcome of a function of ferrule.h. */
static inline OrtStatus *ort_check(fr_status status, const fr_error *err) {
    return status == FR_OK ? NULL : ort_fail((OrtErrorCode)status, "%s", err->message);
}

/* Sets `*out` to a copy from malloc, such as of a compound literal. */
#define CREATE(out, ...) ort_create((void *)(out), &(__VA_ARGS__), sizeof(__VA_ARGS__))
OrtStatus *ort_create(void *pointer_address, const void *contents, size_t size_bytes);

/* ---- Handing results to the client ---- */

/* Memory, or a copy of a text, that the client frees with its allocator. */
OrtStatus *ort_allocate(OrtAllocator *allocator, size_t size_bytes, void *pointer_address);
OrtStatus *ort_give_text(OrtAllocator *allocator, const char *text, char **out);

/* Fills a buffer of `*size` bytes, unless it is NULL, and sets `*size` to the bytes that the text
 * and its terminator take. */
OrtStatus *ort_write_text(const char *text, char *buffer, size_t *size);

#endif
