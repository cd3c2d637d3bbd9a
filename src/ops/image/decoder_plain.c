/* The image formats that store their pixels as they are: uncompressed BMP, and PBM, PGM and PPM. */
#include "ops/image/decoder.h"

/* Offsets in a BMP file whose header is BITMAPINFOHEADER or one of its extensions. */
enum {
    BMP_PIXELS = 10,
    BMP_HEADER = 14,
    BMP_WIDTH = 18,
    BMP_HEIGHT = 22,
    BMP_DEPTH = 28,
    BMP_COMPRESSION = 30,
    BMP_MASKS = 54
};
enum { BMP_PLAIN = 0, BMP_BIT_FIELDS = 3 };

typedef struct bitmap {
    size_t depth; /* bits a pixel */
    uint32_t masks[3];
    const uint8_t *palette;
    size_t palette_count;
} bitmap;

static uint32_t little_endian(const uint8_t *bytes, size_t size) {
    uint32_t number = 0;
    while (size-- > 0)
        number = number << 8 | bytes[size];
    return number;
}

static uint8_t to_eight_bits(uint64_t sample, uint64_t most) {
    return (uint8_t)(most == 255 ? sample : (sample * 255 + most / 2) / most);
}

/* The first of several in a byte is in its high bits. */
static uint32_t packed_sample(const uint8_t *row, size_t index, size_t bits) {
    return (uint32_t)row[index * bits / 8] >> (8 - bits - index * bits % 8) & ((1U << bits) - 1);
}

static void read_bmp_row(const bitmap *b, const uint8_t *row, size_t width, uint8_t *rgb) {
    for (size_t x = 0; x < width; x++) {
        uint32_t pixel;
        if (b->depth > 8) {
            pixel = little_endian(row + x * (b->depth / 8), b->depth / 8);
        } else {
            const uint32_t index = packed_sample(row, x, b->depth);
            pixel = index < b->palette_count ? little_endian(b->palette + (size_t)4 * index, 3) : 0;
        }
        for (int c = 0; c < 3; c++) {
            const int shift = __builtin_ctz(b->masks[c]);
            *rgb++ = to_eight_bits((pixel & b->masks[c]) >> shift, b->masks[c] >> shift);
        }
    }
}

/* False if the description is corrupt. `start` is where the pixels are. */
static bool describe_colours(const uint8_t *bytes, size_t start, bitmap *b) {
    const size_t depth = little_endian(bytes + BMP_DEPTH, 2);
    const uint64_t palette = (uint64_t)BMP_HEADER + little_endian(bytes + BMP_HEADER, 4);
    const bool has_masks = little_endian(bytes + BMP_COMPRESSION, 4) == BMP_BIT_FIELDS;
    if (palette > start || (has_masks && start < BMP_MASKS + sizeof b->masks))
        return false;
    *b = (bitmap){depth, {0}, bytes + palette, (start - (size_t)palette) / 4};
    for (size_t c = 0; c < 3; c++) {
        const uint32_t usual = depth == 16 ? 0x7c00U >> 5 * c : 0xff0000U >> 8 * c;
        b->masks[c] = has_masks ? little_endian(bytes + BMP_MASKS + 4 * c, 4) : usual;
        if (!b->masks[c])
            return false;
    }
    return depth == 1 || depth == 2 || depth == 4 || (depth && depth <= 32 && depth % 8 == 0);
}

fr_status fr_decode_bmp(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture) {
    if (size < BMP_MASKS)
        return FR_OK;
    const uint32_t compression = little_endian(bytes + BMP_COMPRESSION, 4);
    if (little_endian(bytes + BMP_HEADER, 4) < BMP_MASKS - BMP_HEADER ||
        (compression != BMP_PLAIN && compression != BMP_BIT_FIELDS))
        return fr_fail(call->err, FR_NOT_IMPLEMENTED,
                       "the BMP image is compressed or in the OS/2 format, which cannot be read");
    const size_t start = little_endian(bytes + BMP_PIXELS, 4);
    const int64_t width = (int32_t)little_endian(bytes + BMP_WIDTH, 4);
    const int64_t upward_height = (int32_t)little_endian(bytes + BMP_HEIGHT, 4);
    const size_t height = (size_t)(upward_height < 0 ? -upward_height : upward_height);
    bitmap b;
    if (start > size || width < 1 || !height || !describe_colours(bytes, start, &b))
        return FR_OK;
    const size_t row_bytes = fr_ceil_div(fr_size_mul((size_t)width, b.depth), 32) * 4;
    if (fr_size_mul(row_bytes, height) > size - start)
        return FR_OK;
    FR_TRY(fr_picture_allocate(call, picture, height, (size_t)width));
    for (size_t y = 0; y < height; y++)
        read_bmp_row(&b, bytes + start + (upward_height < 0 ? y : height - 1 - y) * row_bytes,
                     picture->width, picture->rgb + y * picture->width * 3);
    picture->is_complete = true;
    return FR_OK;
}

typedef struct pnm_reader {
    const uint8_t *next, *end;
    bool is_text, is_bilevel;
    size_t channels;
    int64_t most; /* the value of white */
} pnm_reader;

static bool is_digit(const pnm_reader *r) {
    return r->next < r->end && *r->next >= '0' && *r->next <= '9';
}

/* Skips white space and comments; gives -1 if no number follows. */
static int64_t read_number(pnm_reader *r, int most_digits) {
    for (bool in_comment = false; r->next < r->end; r->next++) {
        in_comment = *r->next == '#' || (in_comment && *r->next != '\n' && *r->next != '\r');
        if (!in_comment && *r->next > ' ')
            break;
    }
    int64_t number = is_digit(r) ? 0 : -1;
    for (; most_digits > 0 && is_digit(r); most_digits--)
        number = number * 10 + (*r->next++ - '0');
    return number;
}

#define MOST_DIGITS 9

/* Sample `index` of a row. The caller has checked that a binary stream is long enough. */
static int64_t read_sample(pnm_reader *r, size_t index, size_t row_length) {
    if (r->is_text)
        return read_number(r, r->is_bilevel ? 1 : MOST_DIGITS);
    int64_t sample = r->is_bilevel ? packed_sample(r->next, index % 8, 1) : *r->next;
    r->next += !r->is_bilevel || index % 8 == 7 || index + 1 == row_length;
    if (r->most > 255)
        sample = sample << 8 | *r->next++;
    return sample;
}

static bool read_samples(pnm_reader *r, const fr_picture *picture) {
    const size_t row_length = picture->width * r->channels;
    uint8_t *rgb = picture->rgb;
    for (size_t y = 0; y < picture->height; y++)
        for (size_t i = 0; i < row_length; i++) {
            const int64_t sample = read_sample(r, i, row_length);
            if (sample < 0 || sample > r->most)
                return false;
            const uint8_t value =
                to_eight_bits((uint64_t)(r->is_bilevel ? !sample : sample), (uint64_t)r->most);
            for (size_t copy = 0; copy < 3; copy += r->channels)
                *rgb++ = value;
        }
    return true;
}

fr_status fr_decode_pnm(fr_call *call, const uint8_t *bytes, size_t size, fr_picture *picture) {
    if (size < 2 || bytes[1] < '1' || bytes[1] > '6')
        return FR_OK;
    const int kind = bytes[1] - '1'; /* bilevel, grey and colour as text, then the same in binary */
    pnm_reader r = {bytes + 2, bytes + size, kind < 3, kind % 3 == 0, kind % 3 == 2 ? 3 : 1, 1};
    const int64_t width = read_number(&r, MOST_DIGITS), height = read_number(&r, MOST_DIGITS);
    if (!r.is_bilevel)
        r.most = read_number(&r, MOST_DIGITS);
    if (width < 1 || height < 1 || r.most < 1 || r.most > UINT16_MAX || r.next == r.end)
        return FR_OK;
    r.next += !r.is_text;
    const size_t sample_bits = r.is_text ? 8 : r.is_bilevel ? 1 : r.most > 255 ? 16 : 8;
    const size_t row_bytes = fr_ceil_div(fr_size_mul((size_t)width, r.channels * sample_bits), 8);
    if (fr_size_mul(row_bytes, (size_t)height) > (size_t)(r.end - r.next))
        return FR_OK;
    FR_TRY(fr_picture_allocate(call, picture, (size_t)height, (size_t)width));
    picture->is_complete = read_samples(&r, picture);
    return FR_OK;
}
