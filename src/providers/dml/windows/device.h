/* A Direct3D 12 device with DirectML on it: its memory, compiled operators and streams. */
#ifndef FR_PROVIDERS_DML_WINDOWS_DEVICE_H
#define FR_PROVIDERS_DML_WINDOWS_DEVICE_H

#include "providers/dml/windows/operator.h"
#include "providers/gpu/backend.h"

/* The cache of compiled operators has sets, each of which keeps those that it served last. */
#define FR_DML_CACHE_SETS 256
#define FR_DML_CACHE_WAYS 16

/* The cache has a reference, and so has each stream whose commands may use it. */
typedef struct fr_dml_compiled {
    fr_dml_operator op;
    size_t hash;
    atomic_int references;
    fr_com *handle;     /* NULL if DirectML refused it */
    fr_hresult refusal; /* and then, how */
    fr_dml_needs needs;
    void *persistent; /* an address on the device, or NULL */
} fr_dml_compiled;

typedef struct fr_dml_staging {
    fr_com *resource;
    char *memory;
    size_t size_bytes;
} fr_dml_staging;

typedef struct fr_dml_device {
    fr_gpu gpu; /* first, so that pointers convert */
    fr_com *direct3d, *directml, *queue;
    uint32_t descriptor_bytes;
    atomic_size_t release_count; /* of buffers and operators, whose addresses may then return */

    fr_monitor monitor; /* guards these */
    fr_arena arena;
    FR_VECTOR(fr_com *) buffers; /* by their numbers, less 1; NULL where one was released */
    FR_VECTOR(fr_dml_staging) stagings;
    fr_dml_compiled *cache[FR_DML_CACHE_SETS][FR_DML_CACHE_WAYS]; /* the last used first */

    /* For work that belongs to no run: uploading weights, and initialising operators. */
    fr_monitor errand_monitor; /* guards these, and is entered before the other */
    fr_gpu_stream *errand_stream;
    void *errand_staging;
} fr_dml_device;

/* ---- device.c ---- */

/* With a NULL `device` it only looks for the libraries and the adapter. */
fr_status fr_dml_open(int number, const fr_gpu_backend *backend, fr_dml_device **device,
                      fr_error *err);

/* Fails if the device has been removed. */
fr_status fr_dml_check_presence(const fr_dml_device *device, fr_error *err);

/* The status for a call's result. `action` completes "could not". */
fr_status fr_dml_check(const fr_dml_device *device, fr_hresult result, const char *action,
                       fr_error *err);

/* ---- memory.c ---- */

fr_status fr_dml_allocate(fr_gpu *gpu, size_t size_bytes, void **address, fr_error *err);
void fr_dml_release(fr_gpu *gpu, void *address);
fr_status fr_dml_allocate_staging(fr_gpu *gpu, size_t size_bytes, void **memory, fr_error *err);
void fr_dml_release_staging(fr_gpu *gpu, void *memory);
fr_status fr_dml_copy(fr_device *self, const fr_transfer *transfer, fr_error *err);

fr_dml_range fr_dml_locate(fr_dml_device *device, const void *address, size_t size_bytes);
fr_dml_range fr_dml_locate_staging(fr_dml_device *device, const void *memory, size_t size_bytes);

/* ---- cache.c ---- */

/* Gives a reference, or fails with FR_NOT_IMPLEMENTED if DirectML refuses the operator. */
fr_status fr_dml_compile(fr_dml_device *device, const fr_dml_operator *op,
                         fr_dml_compiled **compiled, fr_error *err);
void fr_dml_compiled_release(fr_dml_device *device, fr_dml_compiled *compiled);

/* ---- stream.c ---- */

/* The buffers of a launch are its operator's inputs, and then these. Omitted ones are NULL. */
enum { FR_DML_OUTPUT_BUFFER, FR_DML_TEMPORARY_BUFFER, FR_DML_OTHER_BUFFER_COUNT };

fr_status fr_dml_open_stream(fr_gpu *gpu, const void *settings, fr_gpu_stream **stream,
                             fr_error *err);
void fr_dml_close_stream(fr_gpu_stream *stream);
fr_status fr_dml_submit(fr_gpu_stream *stream, const fr_gpu_command *commands, size_t size_bytes,
                        fr_error *err);
fr_status fr_dml_wait(fr_gpu_stream *stream, fr_error *err);

/* Takes a further reference, which lasts until the stream's next wait. */
fr_status fr_dml_hold(fr_gpu_stream *stream, fr_dml_compiled *compiled, fr_error *err);

/* Runs an operator's initialiser to its end. `temporary` is an address on the device, or NULL. */
fr_status fr_dml_initialize(fr_gpu_stream *stream, const fr_dml_compiled *compiled,
                            fr_com *initializer, void *temporary, fr_error *err);

static inline fr_dml_needs fr_dml_needs_of(fr_com *dispatchable) {
    fr_dml_needs needs;
    FR_COM_CALL(IDMLDispatchable, GetBindingProperties, dispatchable, &needs);
    return needs;
}

#endif
