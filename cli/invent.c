/* A model does not say what its free axes and its integers mean, so they are guessed from names and
 * positions. docs/command-line.md lists the rules. */
#include "invent.h"

#include <string.h>
#include <strings.h>

#include "text.h"

enum {
    MAX_AXES = 32,
    SEQUENCE_LENGTH = 128,
    IMAGE_SIDE = 224,
    SIGNAL_LENGTH = 512,
    SAMPLE_RATE = 16000,
    SMALLEST_VOCABULARY = 100
};

static bool mentions(const char *name, const char *word) {
    for (; name && *name; name++)
        if (strncasecmp(name, word, strlen(word)) == 0)
            return true;
    return false;
}

/* ---- Shapes ---- */

/* The value of the last NAME=VALUE for `name`, or NULL. */
static const char *setting_for(const word_list *settings, const char *name) {
    for (size_t i = settings->count; name && i-- > 0;)
        if (value_for_name(settings->items[i], name))
            return value_for_name(settings->items[i], name);
    return NULL;
}

static bool is_first_free_axis(const fr_port *input, int axis) {
    for (int earlier = 0; earlier < axis; earlier++)
        if (input->dims[earlier] < 0)
            return false;
    return true;
}

static int64_t guess_size(const fr_port *input, int axis) {
    const char *name = input->dim_names[axis];
    if (mentions(name, "batch"))
        return 1;
    if (mentions(name, "past") && !mentions(name, "+"))
        return 0;
    if (mentions(name, "channel"))
        return 3;
    if (mentions(name, "height") || mentions(name, "width"))
        return IMAGE_SIDE;
    if (mentions(name, "seq") || mentions(name, "len"))
        return SEQUENCE_LENGTH;
    if (axis == 0 || (!name && axis == 1 && input->rank == 3 && is_first_free_axis(input, axis)))
        return 1; /* the batch, which comes second in a recurrent state */
    if (mentions(name, "sample"))
        return SAMPLE_RATE;
    if (input->rank == 4)
        return IMAGE_SIDE;
    return input->rank == 2 && input->dtype == FR_FLOAT32 ? SIGNAL_LENGTH : SEQUENCE_LENGTH;
}

static int find_axis(const fr_port *input, const char *name) {
    for (int axis = 0; axis < input->rank; axis++)
        if (input->dim_names[axis] && strcmp(input->dim_names[axis], name) == 0)
            return axis;
    return -1;
}

/* The size of an axis with this name in a feed that exists already, or -1. */
static int64_t size_in_feeds(const job *j, const char *name) {
    for (size_t i = 0; name && i < fr_model_port_count(j->info, FR_PORT_INPUT); i++) {
        const fr_port *input = fr_model_port(j->info, FR_PORT_INPUT, i);
        const fr_value *feed = job_feed(j, input->name);
        const int axis = find_axis(input, name);
        if (feed && axis >= 0 && (size_t)axis < fr_value_rank(feed))
            return fr_value_dims(feed)[axis];
    }
    return -1;
}

static bool choose_size(const job *j, const arguments *args, const fr_port *input, int axis,
                        int64_t *size) {
    const char *name = input->dim_names[axis];
    const char *setting = setting_for(&args->dims, name);
    if (setting) {
        const char *end = parse_size(setting, size);
        return (end && !*end) || fail("--dim expects a size for '%s', found '%s'", name, setting);
    }
    *size = input->dims[axis];
    if (*size < 0)
        *size = size_in_feeds(j, name);
    if (*size < 0)
        *size = guess_size(input, axis);
    return true;
}

/* "2x3" or "2,3"; an empty text is a scalar's shape. */
static bool parse_shape(const char *text, int64_t dims[MAX_AXES], size_t *rank) {
    *rank = 0;
    for (const char *at = text; *at;) {
        const bool is_separated = *rank == 0 || strchr("x,", *at++);
        at = is_separated && *rank < MAX_AXES ? parse_size(at, &dims[(*rank)++]) : NULL;
        if (!at)
            return fail("--shape expects sizes such as 1x3x224x224, found '%s'", text);
    }
    return true;
}

static bool choose_shape(const job *j, const arguments *args, const fr_port *input,
                         int64_t dims[MAX_AXES], size_t *rank) {
    const char *setting = setting_for(&args->shapes, input->name);
    if (setting)
        return parse_shape(setting, dims, rank);
    if (input->rank < 0 || input->rank > MAX_AXES)
        return fail("input '%s' declares no usable shape; give --shape %s=SIZES", input->name,
                    input->name);
    *rank = (size_t)input->rank;
    for (int axis = 0; axis < input->rank; axis++)
        if (!choose_size(j, args, input, axis, &dims[axis]))
            return false;
    return true;
}

/* ---- Elements ---- */

/* 24 well-mixed bits. */
static uint32_t noise(size_t index) {
    uint64_t bits = (index + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    return (uint32_t)(bits >> 40);
}

typedef enum content { ZEROS, ONES, LENGTHS, RATES, POSITIONS, TOKENS, NOISE } content;

static content guess_content(const fr_port *input, size_t count) {
    const char *name = input->name;
    if (mentions(name, "mask"))
        return ONES;
    if (input->dtype == FR_BOOL)
        return ZEROS;
    if (input->dtype != FR_INT32 && input->dtype != FR_INT64)
        return count > 4 ? NOISE : ONES; /* a few numbers are more likely scales than data */
    if (strcmp(name, "sr") == 0 || mentions(name, "rate"))
        return RATES;
    if (mentions(name, "position"))
        return POSITIONS;
    if (mentions(name, "type") || mentions(name, "segment"))
        return ZEROS;
    if (mentions(name, "len"))
        return LENGTHS;
    return mentions(name, "ids") || mentions(name, "token") ? TOKENS : ONES;
}

static double element_for(content kind, size_t index, size_t row_length) {
    switch (kind) {
    case ZEROS: return 0;
    case ONES: return 1;
    case LENGTHS: return SEQUENCE_LENGTH;
    case RATES: return SAMPLE_RATE;
    case POSITIONS: return (double)(index % row_length);
    case TOKENS: return 1 + noise(index) % (SMALLEST_VOCABULARY - 1);
    case NOISE: break;
    }
    return noise(index) * 0x1p-24;
}

static uint32_t float_bits(double value) {
    const float single = (float)value;
    uint32_t bits = 0;
    memcpy(&bits, &single, sizeof bits);
    return bits;
}

/* For values from 0 to 1; those too small to be normal become 0. */
static uint16_t float16_bits(double value) {
    enum { BIAS_DIFFERENCE = 127 - 15 };
    return value < 0x1p-14 ? 0 : (uint16_t)((float_bits(value) >> 13) - (BIAS_DIFFERENCE << 10));
}

/* Types that are not listed stay zero. */
static void store(void *data, fr_dtype dtype, size_t index, double value) {
    switch (dtype) {
    case FR_FLOAT32: ((float *)data)[index] = (float)value; break;
    case FR_FLOAT64: ((double *)data)[index] = value; break;
    case FR_FLOAT16: ((uint16_t *)data)[index] = float16_bits(value); break;
    case FR_BFLOAT16: ((uint16_t *)data)[index] = (uint16_t)(float_bits(value) >> 16); break;
    case FR_INT32: ((int32_t *)data)[index] = (int32_t)value; break;
    case FR_INT64: ((int64_t *)data)[index] = (int64_t)value; break;
    case FR_BOOL: ((uint8_t *)data)[index] = value != 0; break;
    case FR_INT8:
    case FR_UINT8: ((uint8_t *)data)[index] = (uint8_t)(value < 1 ? value * 256 : value); break;
    case FR_STRING: ((fr_string *)data)[index] = (fr_string){"text", strlen("text")}; break;
    default: break;
    }
}

static bool invent_feed(job *j, const arguments *args, const fr_port *input) {
    if (input->kind != FR_TENSOR)
        return fail("input '%s' is a %s, and only tensors can be made up", input->name,
                    input->type);
    int64_t dims[MAX_AXES];
    size_t rank = 0;
    if (!choose_shape(j, args, input, dims, &rank))
        return false;
    fr_value *tensor = NULL;
    fr_error err;
    if (fr_tensor_create(input->dtype, dims, rank, &tensor, &err) != FR_OK)
        return fail("input '%s': %s", input->name, err.message);

    const size_t count = fr_value_count(tensor);
    const size_t row_length = rank ? (size_t)dims[rank - 1] : 1;
    const content kind = guess_content(input, count);
    for (size_t i = 0; i < count; i++)
        store(fr_value_data(tensor), input->dtype, i, element_for(kind, i, row_length));
    job_add_feed(j, input, tensor);
    j->has_invented_feeds = true;
    return true;
}

/* ---- Checking the flags, since a mistyped name would time the wrong shape ---- */

static bool names_input(const fr_port *input, const char *setting) {
    return value_for_name(setting, input->name) != NULL;
}

static bool names_axis(const fr_port *input, const char *setting) {
    for (int axis = 0; axis < input->rank; axis++)
        if (input->dim_names[axis] && value_for_name(setting, input->dim_names[axis]))
            return true;
    return false;
}

/* The first setting that fits no input without a feed, or NULL. */
static const char *find_stray(const job *j, const word_list *settings,
                              bool (*fits)(const fr_port *, const char *)) {
    for (size_t s = 0; s < settings->count; s++) {
        bool is_used = false;
        for (size_t i = 0; i < fr_model_port_count(j->info, FR_PORT_INPUT); i++) {
            const fr_port *input = fr_model_port(j->info, FR_PORT_INPUT, i);
            is_used |= !job_feed(j, input->name) && fits(input, settings->items[s]);
        }
        if (!is_used)
            return settings->items[s];
    }
    return NULL;
}

bool invent_feeds(job *j, const arguments *args) {
    const char *stray = find_stray(j, &args->shapes, names_input);
    if (stray)
        return fail("--shape expects NAME=SIZES for a made-up input, found '%s'", stray);
    stray = find_stray(j, &args->dims, names_axis);
    if (stray)
        return fail("--dim expects NAME=SIZE for an axis of a made-up input, found '%s'", stray);

    /* Inputs with a given shape go first, so that the others take the sizes of its named axes. */
    const size_t count = fr_model_port_count(j->info, FR_PORT_INPUT);
    for (size_t i = 0; i < count; i++) {
        const fr_port *input = fr_model_port(j->info, FR_PORT_INPUT, i);
        const bool has_shape = setting_for(&args->shapes, input->name) != NULL;
        if (has_shape && !job_feed(j, input->name) && !invent_feed(j, args, input))
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        const fr_port *input = fr_model_port(j->info, FR_PORT_INPUT, i);
        if (!input->is_optional && !job_feed(j, input->name) && !invent_feed(j, args, input))
            return false;
    }
    return true;
}
