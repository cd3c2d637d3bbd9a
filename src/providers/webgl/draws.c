/* The draws that a launch becomes. A kernel's programs depend on the kinds of its sizes, and so are
 * made when a launch first has them. */
#include <string.h>

#include "providers/webgl/device.h"
#include "providers/webgl/glsl.h"

/* Tiles cost a second draw, and leave a quarter of the fragments to fill the device with. */
#define LEAST_TILED_ITEMS 4096

typedef struct kernel {
    const fr_gpu_code *code;
    fr_table variants; /* by `situation`, up to its last kind */
} kernel;

typedef struct situation {
    bool has_many_rows;
    uint8_t kinds[FR_GPU_MOST_UNIFORMS];
} situation;

typedef struct variant {
    uint32_t program, checking_program; /* the second is 0 if the kernel reports nothing */
    bool is_tiled;
} variant;

fr_status fr_webgl_compile(fr_gpu *gpu, const fr_gpu_code *code, void **compiled, fr_error *err) {
    kernel *k = *compiled = FR_NEW(&gpu->arena, kernel, 1);
    if (k)
        k->code = fr_arena_copy(&gpu->arena, code, fr_gpu_code_bytes(code));
    return k && k->code ? FR_OK : fr_out_of_memory(err);
}

static fr_status refuse(fr_error *err) {
    return fr_fail(err, FR_PROVIDER_FAIL, "WebGL refused the work");
}

/* ---- Programs ---- */

typedef struct linker {
    int device;
    const fr_gpu_code *code;
    fr_arena arena;
    fr_error *err;
} linker;

static fr_status rewrite(linker *l, const situation *s, fr_quad_form form,
                         fr_quad_code *rewritten) {
    return fr_quads_rewrite(l->code, s->kinds, form, &l->arena, rewritten)
               ? FR_OK
               : fr_out_of_memory(l->err);
}

static fr_status link_program(linker *l, const fr_quad_code *rewritten, uint32_t *program) {
    fr_gpu_source source = {.arena = &l->arena};
    fr_glsl_write(&source, l->code, rewritten);
    if (source.has_failed)
        return fr_out_of_memory(l->err);
    *program = fr_webgl_link(l->device, source.text.items, source.text.count);
    return *program ? FR_OK : refuse(l->err);
}

/* Tiles are used where they save at least half of the fetches. */
static fr_status link_variant(linker *l, const situation *s, variant *v) {
    const fr_dtype dtype = l->code->dtypes[fr_glsl_target_of(l->code, FR_DO_STORE)];
    fr_quad_code plain, tiled, checks;
    FR_TRY(rewrite(l, s, dtype == FR_INT64 ? FR_FORM_PAIR : FR_FORM_QUAD, &plain));
    if (s->has_many_rows && dtype == FR_FLOAT32 && plain.inner_fetch_count) {
        FR_TRY(rewrite(l, s, FR_FORM_TILE, &tiled));
        v->is_tiled = 2 * tiled.inner_fetch_count <= FR_QUAD * plain.inner_fetch_count;
    }
    FR_TRY(link_program(l, v->is_tiled ? &tiled : &plain, &v->program));
    if (fr_glsl_target_of(l->code, FR_DO_REPORT) < 0)
        return FR_OK;
    FR_TRY(rewrite(l, s, FR_FORM_FAULTS, &checks));
    return link_program(l, &checks, &v->checking_program);
}

static fr_status find_variant(fr_webgl_device *device, kernel *k, const situation *s,
                              const variant **found, fr_error *err) {
    fr_arena *lasting = &device->hosted.gpu.arena;
    void **slot = fr_table_slot(&k->variants, lasting, s,
                                offsetof(situation, kinds) + k->code->uniform_count);
    if (slot && !*slot) {
        linker l = {device->hosted.number, k->code, fr_arena_make(&fr_system_allocator), err};
        variant v = {0};
        const fr_status status = link_variant(&l, s, &v);
        fr_arena_deinit(&l.arena);
        FR_TRY(status);
        *slot = fr_arena_copy(lasting, &v, sizeof v);
    }
    *found = slot ? *slot : NULL;
    return *found ? FR_OK : fr_out_of_memory(err);
}

/* ---- Draws ---- */

static fr_status execute(const fr_webgl_device *device, const fr_webgl_draw *draw, fr_error *err) {
    return fr_webgl_execute(device->hosted.number, draw) ? FR_OK : refuse(err);
}

void fr_webgl_release_layers(fr_webgl_device *device) {
    if (device->layers)
        fr_webgl_delete_texture(device->hosted.number, device->layers);
    device->layers = 0;
}

static fr_status prepare_tiles(fr_webgl_device *device, size_t tile_count, fr_error *err) {
    const int number = device->hosted.number;
    if (!device->merging_program)
        device->merging_program =
            fr_webgl_link(number, fr_glsl_merge_source, strlen(fr_glsl_merge_source));
    if (!device->layers || device->layer_texels < tile_count) {
        fr_webgl_release_layers(device);
        device->layers = fr_webgl_create_texture(number, FR_TEXTURE_LAYERS, tile_count);
        device->layer_texels = tile_count;
    }
    return device->merging_program && device->layers ? FR_OK : refuse(err);
}

static fr_status draw_tiles(fr_webgl_device *device, const fr_webgl_draw *plain,
                            uint32_t row_texels, fr_error *err) {
    FR_ASSUME(row_texels > 0);
    fr_webgl_draw tiles = *plain;
    tiles.texel_count =
        (uint32_t)fr_ceil_div(plain->texel_count, FR_QUAD * row_texels) * row_texels;
    FR_TRY(prepare_tiles(device, tiles.texel_count, err));
    tiles.target = device->layers;
    FR_TRY(execute(device, &tiles, err));
    const fr_webgl_draw merge = {device->merging_program, plain->target,
                                 plain->texel_count,      .textures = {device->layers},
                                 .word_count = 1,         .words = {row_texels}};
    return execute(device, &merge, err);
}

static fr_webgl_draw describe_draw(const fr_gpu_launch *launch, const fr_gpu_code *code,
                                   uint32_t program, fr_opcode writing) {
    const fr_gpu_buffer *target = &launch->buffers[fr_glsl_target_of(code, writing)];
    fr_webgl_draw draw = {program, fr_webgl_texture_at(target->address),
                          .item_count = launch->item_count, .word_count = launch->uniform_count};
    if (writing == FR_DO_REPORT)
        draw.point_count = (uint32_t)fr_ceil_div(launch->item_count, FR_QUAD);
    else
        draw.texel_count = (uint32_t)fr_ceil_div(target->size_bytes, FR_TEXEL_BYTES);
    for (uint32_t i = 0; i < launch->buffer_count; i++)
        if (!code->is_written[i])
            draw.textures[i] = fr_webgl_texture_at(launch->buffers[i].address);
    memcpy(draw.words, fr_gpu_launch_uniforms(launch), draw.word_count * sizeof *draw.words);
    return draw;
}

fr_status fr_webgl_launch(fr_webgl_device *device, const fr_gpu_launch *launch, fr_error *err) {
    kernel *k = launch->compiled;
    const uint32_t *uniforms = fr_gpu_launch_uniforms(launch);
    situation s;
    fr_quads_classify(k->code, uniforms, s.kinds);
    const int row_word = fr_quads_row_length(k->code, s.kinds);
    const uint32_t row_length = row_word < 0 ? 0 : uniforms[row_word];
    s.has_many_rows = row_length && launch->item_count >= LEAST_TILED_ITEMS &&
                      launch->item_count / row_length >= FR_QUAD;
    const variant *v;
    FR_TRY(find_variant(device, k, &s, &v, err));

    if (v->checking_program) {
        const fr_webgl_draw check =
            describe_draw(launch, k->code, v->checking_program, FR_DO_REPORT);
        FR_TRY(execute(device, &check, err));
    }
    const fr_webgl_draw draw = describe_draw(launch, k->code, v->program, FR_DO_STORE);
    return v->is_tiled ? draw_tiles(device, &draw, row_length / FR_QUAD, err)
                       : execute(device, &draw, err);
}
