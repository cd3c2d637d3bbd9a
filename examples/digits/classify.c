/* Classifies handwritten digits through Ferrule's C API, and draws each beside its prediction.
 *
 *     classify digits.onnx samples.txt
 *
 * A line of the samples file is the true digit, then 8 x 8 amounts of ink from 0 to 16.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "ferrule.h"

enum { SIDE = 8, FULL_INK = 16, DIGITS = 10, MAX_SAMPLES = 64, SAMPLES_PER_ROW = 4 };

typedef struct samples {
    int count;
    int labels[MAX_SAMPLES];
    float images[MAX_SAMPLES][SIDE][SIDE];
} samples;

/* Reads a number from 0 to `limit`, and moves `text` past it. */
static bool parse_number(char **text, int limit, int *number) {
    const char *start = *text;
    const long parsed = strtol(start, text, 10);
    if (*text == start || parsed < 0 || parsed > limit)
        return false;
    *number = (int)parsed;
    return true;
}

static bool parse_sample(char *line, int *label, float image[SIDE][SIDE]) {
    if (!parse_number(&line, DIGITS - 1, label))
        return false;
    for (int i = 0; i < SIDE * SIDE; i++) {
        int ink = 0;
        if (!parse_number(&line, FULL_INK, &ink))
            return false;
        image[i / SIDE][i % SIDE] = (float)ink;
    }
    return true;
}

static bool read_samples(const char *path, samples *set) {
    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        return false;
    }
    bool valid = true;
    char line[512];
    for (set->count = 0; valid && fgets(line, sizeof line, file); set->count++)
        valid = set->count < MAX_SAMPLES &&
                parse_sample(line, &set->labels[set->count], set->images[set->count]);
    fclose(file);

    if (valid && set->count > 0)
        return true;
    fprintf(stderr, "%s: expected 1 to %d lines, each a digit and %d numbers from 0 to %d\n", path,
            MAX_SAMPLES, SIDE * SIDE, FULL_INK);
    return false;
}

/* Runs all the samples as one batch. The caller destroys `*probabilities`. */
static fr_status classify(const char *model_path, const samples *set, fr_value **probabilities,
                          fr_error *err) {
    fr_session *session = NULL;
    fr_value *images = NULL;
    const int64_t dims[] = {set->count, SIDE, SIDE};

    fr_status status = fr_session_create(model_path, NULL, &session, err);
    if (status == FR_OK)
        status = fr_tensor_wrap(FR_FLOAT32, dims, 3, set->images, &images, err);
    if (status == FR_OK) {
        const fr_feed feed = {.name = "image", .value = images};
        const char *const output_name = "probabilities";
        status = fr_session_run(session, &feed, 1, &output_name, 1, probabilities, err);
    }
    fr_value_destroy(images);
    fr_session_destroy(session); /* Outputs outlive their session. */
    return status;
}

static int likeliest(const float probabilities[DIGITS]) {
    int best = 0;
    for (int digit = 1; digit < DIGITS; digit++)
        if (probabilities[digit] > probabilities[best])
            best = digit;
    return best;
}

/* Two characters to a pixel make it about square. */
static void draw_pixels(const float pixels[SIDE]) {
    static const char shades[FULL_INK + 2] = "  ..::--==++**##@";
    for (int x = 0; x < SIDE; x++)
        printf("%c%c", shades[(int)pixels[x]], shades[(int)pixels[x]]);
    printf("    ");
}

static void report(const samples *set, const float *probabilities) {
    int correct = 0;
    for (int first = 0; first < set->count; first += SAMPLES_PER_ROW) {
        const int end = first + SAMPLES_PER_ROW < set->count ? first + SAMPLES_PER_ROW : set->count;
        for (int y = 0; y < SIDE; y++) {
            for (int i = first; i < end; i++)
                draw_pixels(set->images[i][y]);
            printf("\n");
        }
        for (int i = first; i < end; i++, probabilities += DIGITS) {
            const int digit = likeliest(probabilities);
            printf("%d (%3.0f%%), true %d    ", digit, 100.0 * (double)probabilities[digit],
                   set->labels[i]);
            correct += digit == set->labels[i];
        }
        printf("\n\n");
    }
    printf("%d of %d correct, with Ferrule %s (%s kernels)\n", correct, set->count, fr_version(),
           fr_instruction_set());
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: classify digits.onnx samples.txt\n");
        return EXIT_FAILURE;
    }
    samples set;
    if (!read_samples(argv[2], &set))
        return EXIT_FAILURE;

    fr_error err;
    fr_value *probabilities = NULL;
    if (classify(argv[1], &set, &probabilities, &err) != FR_OK) {
        fprintf(stderr, "classify: %s\n", err.message);
        return EXIT_FAILURE;
    }
    const bool fits = fr_value_dtype(probabilities) == FR_FLOAT32 &&
                      fr_value_count(probabilities) == (size_t)set.count * DIGITS;
    if (fits)
        report(&set, fr_value_data(probabilities));
    else
        fprintf(stderr, "%s: expected %d float probabilities for each image\n", argv[1], DIGITS);
    fr_value_destroy(probabilities);
    return fits ? EXIT_SUCCESS : EXIT_FAILURE;
}
