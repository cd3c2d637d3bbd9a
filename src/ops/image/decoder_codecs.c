/* JPEG through libjpeg-turbo and PNG through libpng, each loaded when an image needs it. Only their
 * interfaces with opaque handles are used, which are the same in every version. */
#include <string.h>

#include "base/library.h"
#include "ops/image/decoder.h"

typedef struct turbojpeg {
    void *(*tjInitDecompress)(void);
    int (*tjDecompressHeader3)(void *handle, const uint8_t *bytes, unsigned long size, int *width,
                               int *height, int *subsampling, int *colour_space);
    int (*tjDecompress2)(void *handle, const uint8_t *bytes, unsigned long size, uint8_t *pixels,
                         int width, int pitch, int height, int pixel_format, int flags);
    int (*tjDestroy)(void *handle);
} turbojpeg;

enum { TJPF_RGB = 0, TJCS_CMYK = 3, TJFLAG_ACCURATEDCT = 4096, TJFLAG_LIMITSCANS = 32768 };

#define SYMBOL(type, name) {#name, offsetof(type, name)}

static const fr_library turbojpeg_library = {
    "libjpeg-turbo",
    "Debian: libturbojpeg0, Ubuntu: libturbojpeg, Homebrew: jpeg-turbo, conda-forge: libjpeg-turbo",
    (const char *const[]){"libturbojpeg.so.0", "libturbojpeg.0.dylib", "turbojpeg.dll",
                          "libturbojpeg.dll", NULL},
    (const fr_library_symbol[]){SYMBOL(turbojpeg, tjInitDecompress),
                                SYMBOL(turbojpeg, tjDecompressHeader3),
                                SYMBOL(turbojpeg, tjDecompress2),
                                SYMBOL(turbojpeg, tjDestroy),
                                {0}}};

static fr_status read_jpeg(fr_call *call, const turbojpeg *tj, void *handle, const uint8_t *bytes,
                           unsigned long size, fr_picture *picture) {
    int width = 0, height = 0, subsampling, colour_space;
    if (tj->tjDecompressHeader3(handle, bytes, size, &width, &height, &subsampling,
                                &colour_space) ||
        width < 1 || height < 1)
        return FR_OK;
    if (colour_space >= TJCS_CMYK)
        return fr_fail(call->err, FR_NOT_IMPLEMENTED,
                       "the JPEG image is in CMYK, which cannot be converted to RGB");
    FR_TRY(fr_picture_allocate(call, picture, (size_t)height, (size_t)width));
    picture->is_complete = !tj->tjDecompress2(handle, bytes, size, picture->rgb, width, 0, height,
                                              TJPF_RGB, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS);
    return FR_OK;
}

fr_status fr_decode_jpeg(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture) {
    turbojpeg tj;
    FR_TRY(fr_library_load(&turbojpeg_library, &tj, call->err));
    void *handle = tj.tjInitDecompress();
    if (!handle)
        return fr_out_of_memory(call->err);
    const fr_status status = read_jpeg(call, &tj, handle, bytes, (unsigned long)size, picture);
    tj.tjDestroy(handle);
    return status;
}

typedef void (*png_complaint)(void *png, const char *message);

typedef struct libpng {
    const char *(*png_get_libpng_ver)(void *png);
    void *(*png_create_read_struct)(const char *version, void *context, png_complaint on_error,
                                    png_complaint on_warning);
    void *(*png_create_info_struct)(void *png);
    void (*png_destroy_read_struct)(void **png, void **info, void **end_info);
    void (*png_set_read_fn)(void *png, void *context, void (*read)(void *, uint8_t *, size_t));
    void (*png_read_info)(void *png, void *info);
    uint32_t (*png_get_image_width)(void *png, void *info);
    uint32_t (*png_get_image_height)(void *png, void *info);
    void (*png_set_expand)(void *png);
    void (*png_set_strip_16)(void *png);
    void (*png_set_strip_alpha)(void *png);
    void (*png_set_gray_to_rgb)(void *png);
    int (*png_set_interlace_handling)(void *png);
    void (*png_read_row)(void *png, uint8_t *row, uint8_t *display_row);
} libpng;

static const fr_library png_library = {
    "libpng", "Debian: libpng16-16, Homebrew and conda-forge: libpng",
    (const char *const[]){"libpng16.so.16", "libpng16.16.dylib", "libpng16.dll", "libpng16-16.dll",
                          NULL},
    (const fr_library_symbol[]){SYMBOL(libpng, png_get_libpng_ver),
                                SYMBOL(libpng, png_create_read_struct),
                                SYMBOL(libpng, png_create_info_struct),
                                SYMBOL(libpng, png_destroy_read_struct),
                                SYMBOL(libpng, png_set_read_fn),
                                SYMBOL(libpng, png_read_info),
                                SYMBOL(libpng, png_get_image_width),
                                SYMBOL(libpng, png_get_image_height),
                                SYMBOL(libpng, png_set_expand),
                                SYMBOL(libpng, png_set_strip_16),
                                SYMBOL(libpng, png_set_strip_alpha),
                                SYMBOL(libpng, png_set_gray_to_rgb),
                                SYMBOL(libpng, png_set_interlace_handling),
                                SYMBOL(libpng, png_read_row),
                                {0}}};

#ifdef __wasm__
/* Its C library has no setjmp, and no library loads there. */
fr_status fr_decode_png(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture) {
    (void)bytes, (void)size, (void)picture;
    return fr_library_load(&png_library, &(libpng){0}, call->err);
}
#else
#include <setjmp.h>

typedef struct png_reading {
    libpng lib;
    void *png, *info;
    const uint8_t *bytes;
    size_t size;
    jmp_buf escape; /* libpng's errors must not return */
} png_reading;

/* Callbacks could find their context only through a function of libpng, which is in that context.
 */
static _Thread_local png_reading *current;

static void escape(void *png, const char *message) {
    (void)png;
    (void)message;
    longjmp(current->escape, 1);
}

static void stay_silent(void *png, const char *message) {
    (void)png;
    (void)message;
}

static void supply_bytes(void *png, uint8_t *target, size_t size) {
    if (size > current->size)
        escape(png, NULL);
    memcpy(target, current->bytes, size);
    current->bytes += size;
    current->size -= size;
}

/* No stream of the deflate method expands further than this. */
#define MOST_INFLATION 1032

static fr_status read_png(fr_call *call, const png_reading *r, fr_picture *picture) {
    const libpng *lib = &r->lib;
    lib->png_set_read_fn(r->png, NULL, supply_bytes);
    lib->png_read_info(r->png, r->info);
    const size_t height = lib->png_get_image_height(r->png, r->info);
    const size_t width = lib->png_get_image_width(r->png, r->info);
    if (fr_size_mul(height, width) / 8 > fr_size_mul(r->size, MOST_INFLATION))
        return FR_OK;
    lib->png_set_expand(r->png);
    lib->png_set_strip_16(r->png);
    lib->png_set_strip_alpha(r->png);
    lib->png_set_gray_to_rgb(r->png);
    FR_TRY(fr_picture_allocate(call, picture, height, width));
    for (int passes = lib->png_set_interlace_handling(r->png); passes > 0; passes--)
        for (size_t y = 0; y < height; y++)
            lib->png_read_row(r->png, picture->rgb + y * width * 3, NULL);
    picture->is_complete = true;
    return FR_OK;
}

static FR_NOINLINE fr_status try_png(fr_call *call, png_reading *r, fr_picture *picture) {
    if (setjmp(r->escape))
        return FR_OK;
    r->png =
        r->lib.png_create_read_struct(r->lib.png_get_libpng_ver(NULL), NULL, escape, stay_silent);
    r->info = r->png ? r->lib.png_create_info_struct(r->png) : NULL;
    return r->info ? read_png(call, r, picture) : fr_out_of_memory(call->err);
}

fr_status fr_decode_png(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture) {
    png_reading reading = {.bytes = bytes, .size = size};
    FR_TRY(fr_library_load(&png_library, &reading.lib, call->err));
    current = &reading;
    const fr_status status = try_png(call, &reading, picture);
    reading.lib.png_destroy_read_struct(&reading.png, &reading.info, NULL);
    current = NULL;
    return status;
}
#endif
