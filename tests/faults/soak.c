/* soak MODEL: runs a model 100,000 times on changing shapes, and then makes and releases 1,000
 * sessions. The model takes float[rows, 64] as `x`, and its first output is the sum of that.
 *
 * After each tenth of either part, prints the part's name and the bytes that are resident. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ferrule.h"

enum { RUNS = 100000, CYCLES = 1000, COLUMNS = 64, MOST_ROWS = 97, MOST_OUTPUTS = 16 };

static fr_error err;

static void require(bool condition, const char *complaint) {
    if (condition)
        return;
    fprintf(stderr, "%s\n", complaint);
    exit(1);
}

static void report(const char *part) {
    char line[200];
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(line, sizeof line, file), "cannot read /proc");
    fclose(file);
    printf("%s %ld\n", part, strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE));
}

static void run(fr_session *session, int turn) {
    const int64_t rows = 1 + turn * 31 % MOST_ROWS;
    const size_t count = fr_model_port_count(fr_session_info(session), FR_PORT_OUTPUT);
    fr_value *x, *outputs[MOST_OUTPUTS];
    require(count <= MOST_OUTPUTS, "the model has too many outputs");
    require(fr_tensor_create(FR_FLOAT32, (int64_t[]){rows, COLUMNS}, 2, &x, &err) == FR_OK,
            err.message);
    for (int64_t i = 0; i < rows * COLUMNS; i++)
        ((float *)fr_value_data(x))[i] = 1;
    require(fr_session_run(session, &(fr_feed){"x", x}, 1, NULL, count, outputs, &err) == FR_OK,
            err.message);
    require(*(const float *)fr_value_data(outputs[0]) == (float)(rows * COLUMNS), "a wrong sum");
    for (size_t i = 0; i < count; i++)
        fr_value_destroy(outputs[i]);
    fr_value_destroy(x);
}

static fr_session *load(const char *path) {
    fr_options *options;
    fr_session *session;
    require(fr_options_create(&options, &err) == FR_OK &&
                fr_options_set(options, "intra_op_num_threads", "2", &err) == FR_OK &&
                fr_session_create(path, options, &session, &err) == FR_OK,
            err.message);
    fr_options_destroy(options);
    return session;
}

int main(int count, char **words) {
    require(count == 2, "usage: soak MODEL");
    fr_session *lasting = load(words[1]);
    for (int turn = 1; turn <= RUNS; turn++) {
        run(lasting, turn);
        if (turn % (RUNS / 10) == 0)
            report("runs");
    }
    fr_session_destroy(lasting);
    for (int turn = 1; turn <= CYCLES; turn++) {
        fr_session *session = load(words[1]);
        run(session, turn);
        fr_session_destroy(session);
        if (turn % (CYCLES / 10) == 0)
            report("cycles");
    }
    return 0;
}
