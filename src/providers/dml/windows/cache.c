/* The compiled operators of a device, which its sessions share. Refusals are remembered too. */
#include <string.h>

#include "providers/dml/windows/device.h"

void fr_dml_compiled_release(fr_dml_device *device, fr_dml_compiled *compiled) {
    if (!compiled || --compiled->references > 0)
        return;
    device->release_count++;
    fr_com_release(&compiled->handle);
    if (compiled->persistent)
        fr_dml_release(&device->gpu, compiled->persistent);
    fr_release(&fr_system_allocator, compiled, sizeof *compiled);
}

/* ---- Compiling ---- */

static fr_status allocate_if_needed(fr_dml_device *device, uint64_t size_bytes, void **address,
                                    fr_error *err) {
    return size_bytes ? fr_dml_allocate(&device->gpu, size_bytes, address, err) : FR_OK;
}

/* DirectML wants this of every operator, even one that keeps nothing. */
static fr_status initialize(fr_dml_device *device, fr_dml_compiled *compiled, fr_error *err) {
    compiled->needs = fr_dml_needs_of(compiled->handle);
    FR_TRY(
        allocate_if_needed(device, compiled->needs.persistent_bytes, &compiled->persistent, err));
    fr_com *initializer = NULL;
    const fr_hresult result =
        FR_COM_CALL(IDMLDevice, CreateOperatorInitializer, device->directml, 1, &compiled->handle,
                    FR_IID_IDMLOperatorInitializer, &initializer);
    FR_TRY(fr_dml_check(device, result, "initialise an operator", err));
    void *temporary = NULL;
    fr_status status =
        allocate_if_needed(device, fr_dml_needs_of(initializer).temporary_bytes, &temporary, err);
    if (status == FR_OK) {
        fr_monitor_enter(&device->errand_monitor);
        status = fr_dml_initialize(device->errand_stream, compiled, initializer, temporary, err);
        fr_monitor_leave(&device->errand_monitor);
    }
    if (temporary)
        fr_dml_release(&device->gpu, temporary);
    fr_com_release(&initializer);
    return status;
}

static fr_status compile(fr_dml_device *device, fr_dml_compiled *compiled, fr_error *err) {
    fr_com *handle = NULL;
    const fr_hresult result = fr_dml_operator_compile(&compiled->op, device->directml, &handle);
    compiled->handle = handle;
    if (result >= 0)
        return initialize(device, compiled, err);
    if (result == FR_E_OUTOFMEMORY)
        return fr_dml_check(device, result, "compile an operator", err);
    compiled->refusal = result;
    return fr_dml_check_presence(device, err);
}

/* ---- The cache ---- */

/* Returns the entry that was at `way`, which it overwrites. */
static fr_dml_compiled *put_first(fr_dml_compiled **set, int way, fr_dml_compiled *compiled) {
    fr_dml_compiled *displaced = set[way];
    for (; way > 0; way--)
        set[way] = set[way - 1];
    set[0] = compiled;
    compiled->references++;
    return displaced;
}

static fr_dml_compiled *recall(fr_dml_device *device, const fr_dml_operator *op, size_t hash) {
    fr_dml_compiled **set = device->cache[hash % FR_DML_CACHE_SETS], *found = NULL;
    fr_monitor_enter(&device->monitor);
    for (int way = 0; way < FR_DML_CACHE_WAYS && set[way] && !found; way++)
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): its bytes are its identity */
        if (set[way]->hash == hash && memcmp(&set[way]->op, op, sizeof *op) == 0)
            found = put_first(set, way, set[way]);
    fr_monitor_leave(&device->monitor);
    return found;
}

static void remember(fr_dml_device *device, fr_dml_compiled *compiled) {
    fr_dml_compiled **set = device->cache[compiled->hash % FR_DML_CACHE_SETS];
    fr_monitor_enter(&device->monitor);
    fr_dml_compiled *oldest = put_first(set, FR_DML_CACHE_WAYS - 1, compiled);
    fr_monitor_leave(&device->monitor);
    fr_dml_compiled_release(device, oldest);
}

/* Compiling is slow, so other threads may use the cache meanwhile. */
static fr_status find_or_compile(fr_dml_device *device, const fr_dml_operator *op,
                                 fr_dml_compiled **compiled, fr_error *err) {
    const size_t hash = fr_hash_bytes(op, sizeof *op);
    *compiled = recall(device, op, hash);
    if (*compiled)
        return FR_OK;
    *compiled = fr_allocate(&fr_system_allocator, sizeof **compiled);
    if (!*compiled)
        return fr_out_of_memory(err);
    **compiled = (fr_dml_compiled){.op = *op, .hash = hash, .references = 1};
    FR_TRY(compile(device, *compiled, err));
    remember(device, *compiled);
    return FR_OK;
}

fr_status fr_dml_compile(fr_dml_device *device, const fr_dml_operator *op,
                         fr_dml_compiled **compiled, fr_error *err) {
    fr_status status = find_or_compile(device, op, compiled, err);
    if (status == FR_OK && (*compiled)->refusal)
        status = fr_fail(err, FR_NOT_IMPLEMENTED, "DirectML cannot compile its %s (0x%08X)",
                         fr_dml_type_name(op->function.type), (unsigned)(*compiled)->refusal);
    if (status != FR_OK)
        fr_dml_compiled_release(device, *compiled);
    return status;
}
