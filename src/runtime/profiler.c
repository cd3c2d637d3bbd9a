#include "runtime/profiler.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "base/utf8.h"

#define MOST_EVENTS 1000000
#define PIECE_BYTES 65536

struct fr_profiler {
    fr_monitor *monitor; /* the process's, since a fork may come while another thread records */
    fr_arena arena, text_arena;
    atomic_bool is_on;
    const char *path;
    int64_t start_ns, start_wall_ns;
    FR_VECTOR(fr_string) pieces; /* of the text so far; the last one has room to grow */
    size_t event_count, dropped_count;
    bool is_full;
    size_t whole_pieces, whole_size; /* where the last complete event ends */
};

fr_profiler *fr_profiler_create(const fr_allocator *allocator, const char *prefix) {
    fr_profiler *profiler = fr_allocate(allocator, sizeof *profiler);
    if (!profiler)
        return NULL;
    *profiler = (fr_profiler){.monitor = fr_process_monitor(),
                              .arena = fr_arena_make(allocator),
                              .text_arena = fr_arena_make(allocator),
                              .is_on = true,
                              .start_ns = fr_clock_ns(),
                              .start_wall_ns = fr_wall_clock_ns()};
    profiler->path = fr_arena_format(&profiler->arena, "%s_%s.json", prefix,
                                     fr_time_stamp_of(profiler->start_wall_ns).text);
    if (profiler->path)
        return profiler;
    fr_profiler_destroy(profiler);
    return NULL;
}

void fr_profiler_destroy(fr_profiler *profiler) {
    if (!profiler)
        return;
    fr_arena_deinit(&profiler->text_arena);
    fr_arena_deinit(&profiler->arena);
    fr_release(profiler->arena.allocator, profiler, sizeof *profiler);
}

bool fr_profiler_is_on(const fr_profiler *profiler) {
    return profiler && atomic_load(&profiler->is_on);
}

int64_t fr_profiler_start_wall_ns(const fr_profiler *profiler) {
    return profiler ? profiler->start_wall_ns : 0;
}

/* ---- Text ---- */

/* `size` is far below a piece's. */
static void put(fr_profiler *p, const char *bytes, size_t size) {
    if (!p->is_full &&
        (!p->pieces.count || p->pieces.items[p->pieces.count - 1].size + size > PIECE_BYTES)) {
        const char *room = fr_arena_bytes(&p->text_arena, PIECE_BYTES);
        p->is_full = !room || !FR_PUSH(&p->text_arena, &p->pieces, (fr_string){room, 0});
    }
    if (p->is_full)
        return;
    fr_string *piece = &p->pieces.items[p->pieces.count - 1];
    memcpy((char *)piece->data + piece->size, bytes, size);
    piece->size += size;
}

FR_PRINTF(2) static void put_format(fr_profiler *p, const char *format, ...) {
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    put(p, text, strlen(text));
}

/* The inside of a JSON string. Bytes that are not UTF-8 become the replacement character. */
static void put_escaped(fr_profiler *p, const char *text) {
    for (size_t size = strlen(text), length; size; text += length, size -= length) {
        uint32_t character;
        length = fr_utf8_decode(text, size, &character);
        if (length && character >= 0x20 && character != '"' && character != '\\')
            put(p, text, length);
        else
            put_format(p, "\\u%04x", length ? (unsigned)character : 0xfffdU);
        length = FR_MAX(length, 1);
    }
}

/* ---- Events ---- */

/* Takes the lock, and writes an event as far as its arguments. */
static void begin_event(fr_profiler *p, const char *category, const char *name, const char *suffix,
                        int64_t start_ns, int64_t end_ns) {
    fr_monitor_enter(p->monitor);
    p->is_full |= p->event_count == MOST_EVENTS;
    /* Both ends are rounded alike, so that events which nest still do. */
    const int64_t start_us = (start_ns - p->start_ns) / 1000,
                  end_us = (end_ns - p->start_ns) / 1000;
    put_format(p,
               "%s{\"cat\":\"%s\",\"pid\":%" PRId64 ",\"tid\":%" PRId64 ",\"dur\":%" PRId64
               ",\"ts\":%" PRId64 ",\"ph\":\"X\",\"name\":\"",
               p->event_count ? ",\n" : "", category, fr_process_id(), fr_thread_id(),
               end_us - start_us, start_us);
    put_escaped(p, name);
    put_format(p, "%s\",\"args\":{", suffix);
}

static void end_event(fr_profiler *p) {
    put(p, "}}", 2);
    p->dropped_count += p->is_full;
    if (!p->is_full) {
        p->event_count++;
        p->whole_pieces = p->pieces.count;
        p->whole_size = p->pieces.items[p->pieces.count - 1].size;
    }
    fr_monitor_leave(p->monitor);
}

void fr_profile_phase(fr_profiler *profiler, const char *name, int64_t start_ns) {
    if (!profiler)
        return;
    begin_event(profiler, "Session", name, "", start_ns, fr_clock_ns());
    end_event(profiler);
}

static bool is_tensor(const fr_value *value) {
    return value && value->kind == FR_TENSOR;
}

static void put_shapes(fr_profiler *p, const char *key, const fr_value *const *values,
                       size_t count) {
    put_format(p, ",\"%s\":[", key);
    for (size_t i = 0, listed = 0; i < count; i++) {
        if (!is_tensor(values[i]))
            continue;
        put_format(p, "%s{\"%s\":[", listed++ ? "," : "", fr_dtype_name(values[i]->dtype));
        for (int axis = 0; axis < values[i]->rank; axis++)
            put_format(p, "%s%" PRId64, axis ? "," : "", values[i]->dims[axis]);
        put(p, "]}", 2);
    }
    put(p, "]", 1);
}

void fr_profile_step(fr_profiler *profiler, const fr_step_event *event, const char *provider_name) {
    begin_event(profiler, "Node", event->node_name, "_kernel_time", event->start_ns, event->end_ns);
    put_format(
        profiler,
        "\"op_name\":\"%s\",\"provider\":\"%s\",\"node_index\":\"%zu\",\"activation_size\":\"%zu\","
        "\"parameter_size\":\"%zu\",\"output_size\":\"%zu\",\"thread_scheduling_stats\":\"\","
        "\"duration_ns\":\"%" PRId64 "\",\"operations\":\"%.0f\"",
        event->operator_name, provider_name, event->node_index, event->input_bytes,
        event->weight_bytes, event->output_bytes, event->end_ns - event->start_ns,
        event->operations);
    put_shapes(profiler, "input_type_shape", event->inputs, event->input_count);
    put_shapes(profiler, "output_type_shape", event->outputs, event->output_count);
    end_event(profiler);
}

static fr_status write_events(fr_profiler *p, fr_error *err) {
    fr_string *parts = FR_NEW(&p->text_arena, fr_string, p->whole_pieces + 2);
    if (!parts)
        return fr_out_of_memory(err);
    parts[0] = (fr_string){"[\n", 2};
    for (size_t i = 0; i < p->whole_pieces; i++)
        parts[i + 1] =
            (fr_string){p->pieces.items[i].data,
                        i + 1 < p->whole_pieces ? p->pieces.items[i].size : p->whole_size};
    parts[p->whole_pieces + 1] = (fr_string){"\n]\n", 3};
    FR_TRY(fr_file_write(p->path, parts, p->whole_pieces + 2, err));
    atomic_store(&p->is_on, false);
    p->is_full = true;
    fr_arena_deinit(&p->text_arena);
    return FR_OK;
}

fr_status fr_profiler_write(fr_profiler *profiler, const fr_logger *logger, const char **path,
                            fr_error *err) {
    *path = "";
    if (!profiler)
        return FR_OK;
    fr_monitor_enter(profiler->monitor);
    const bool was_on = fr_profiler_is_on(profiler);
    const fr_status status = was_on ? write_events(profiler, err) : FR_OK;
    const size_t dropped_count = profiler->dropped_count;
    fr_monitor_leave(profiler->monitor);
    if (!was_on || status != FR_OK)
        return status;
    *path = profiler->path;
    if (dropped_count)
        fr_log(logger, FR_LOG_WARNING, "the profile is full, and lacks its last %zu events",
               dropped_count);
    return FR_OK;
}
