/* ImageDecoder. As the specification asks, a stream that is corrupt or no image at all gives an
 * empty one; an image that Ferrule cannot read is an error. */
#include "ops/image/decoder.h"

#include <string.h>

#include "ops/registry.h"

typedef enum pixel_format { RGB, BGR, GRAYSCALE } pixel_format;

typedef struct image_format {
    const char *name;
    const char *signature; /* '?' matches any byte */
    fr_status (*decode)(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture);
} image_format;

static const image_format formats[] = {
    {"JPEG", "\xff\xd8\xff", fr_decode_jpeg},
    {"PNG", "\x89PNG", fr_decode_png},
    {"BMP", "BM", fr_decode_bmp},
    {"PNM", "P", fr_decode_pnm},
    {"TIFF", "II*", NULL},
    {"TIFF", "MM?*", NULL},
    {"WebP", "RIFF????WEBP", NULL},
    {"JPEG 2000", "???\x0cjP  ", NULL},
    {"JPEG 2000", "\xff\x4f\xff\x51", NULL},
};

static const image_format *recognise(const uint8_t *bytes, size_t size) {
    for (const image_format *format = formats; format < formats + FR_COUNT_OF(formats); format++) {
        const uint8_t *signature = (const uint8_t *)format->signature;
        size_t i = 0;
        while (signature[i] && i < size && (signature[i] == '?' || signature[i] == bytes[i]))
            i++;
        if (!signature[i])
            return format;
    }
    return NULL;
}

static fr_status decoder_parse(fr_parser *parser, void *attrs) {
    *(pixel_format *)attrs =
        (pixel_format)fr_attr_choice(parser, "pixel_format", "RGB|BGR|Grayscale", RGB);
    return FR_OK;
}

static int64_t channel_count(const void *attrs) {
    return *(const pixel_format *)attrs == GRAYSCALE ? 1 : 3;
}

static fr_status decoder_infer(fr_inference *inference) {
    FR_TRY(fr_expect_dtype(inference, 0, FR_ONLY(FR_UINT8)));
    fr_info_set_tensor(&inference->outputs[0], FR_UINT8, 3);
    inference->outputs[0].dims[2] = fr_dim_of(channel_count(inference->attrs));
    return FR_OK;
}

static void convert_pixels(pixel_format format, uint8_t *y, const uint8_t *rgb, size_t count) {
    if (format == RGB) {
        memcpy(y, rgb, 3 * count);
        return;
    }
    for (const uint8_t *end = rgb + 3 * count; rgb < end; rgb += 3) {
        if (format == GRAYSCALE) { /* the luma of ITU-R BT.601, in 16-bit fixed point */
            *y++ = (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
        } else {
            *y++ = rgb[2];
            *y++ = rgb[1];
            *y++ = rgb[0];
        }
    }
}

static fr_status decoder_run(fr_call *call) {
    const fr_value *stream = call->inputs[0];
    const image_format *format = recognise(stream->data, stream->count);
    fr_picture picture = {0};
    if (format && !format->decode)
        return fr_fail(call->err, FR_NOT_IMPLEMENTED,
                       "the image is %s; the formats that can be read are JPEG, PNG, BMP and PNM",
                       format->name);
    if (format)
        FR_TRY(format->decode(call, stream->data, stream->count, &picture));
    if (!picture.is_complete)
        picture.height = picture.width = 0;
    const int64_t dims[] = {(int64_t)picture.height, (int64_t)picture.width,
                            channel_count(call->attrs)};
    FR_TRY(fr_call_allocate(call, 0, FR_UINT8, dims, 3));
    if (picture.is_complete)
        convert_pixels(*(const pixel_format *)call->attrs, call->outputs[0]->data, picture.rgb,
                       picture.height * picture.width);
    return FR_OK;
}

const fr_op fr_op_image_decoder = {.name = "ImageDecoder",
                                   .since_opset = 20,
                                   .inputs = {1, 1},
                                   .outputs = {1, 1},
                                   .traits = FR_OP_DYNAMIC,
                                   .attrs_size = sizeof(pixel_format),
                                   .parse = decoder_parse,
                                   .infer = decoder_infer,
                                   .run = decoder_run};
