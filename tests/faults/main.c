/* torture TRIAL [OPTION=VALUE]... CASE...
 *
 * Puts each case through one trial, and aborts at the first thing that goes wrong. Files that a
 * trial saves go to the current folder. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "allocator.h"
#include "base/allocator.h"
#include "torture.h"

static const struct {
    const char *name;
    bool (*apply)(const test_case *c);
} trials[] = {{"sweep", sweep_every_request},
              {"sweep-new", sweep_new_sites},
              {"guard", guard},
              {"share", share}};

static const char *current_case = "torture";
static char activity[200];

void set_activity(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(activity, sizeof activity, format, args);
    va_end(args);
}

static void say_where(int signal_number) {
    const char *const parts[] = {"in ", current_case, ", ", activity, "\n"};
    for (size_t i = 0; i < FR_COUNT_OF(parts); i++)
        if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
            break;
    faults_print_stack();
    raise(signal_number);
}

/* A sanitizer reports a bad address itself, and then aborts if its options say so. */
static void say_where_on_death(void) {
    const struct sigaction once = {.sa_handler = say_where, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGABRT, &once, NULL);
#ifndef FR_ADDRESS_SANITIZER
    sigaction(SIGSEGV, &once, NULL);
#endif
}

void give_up(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    abort();
}

int main(int count, char **words) {
    size_t trial = 0;
    while (count > 1 && trial < FR_COUNT_OF(trials) && strcmp(words[1], trials[trial].name) != 0)
        trial++;
    require(count > 1 && trial < FR_COUNT_OF(trials),
            "usage: torture sweep|sweep-new|guard|share [OPTION=VALUE]... CASE...");
    say_where_on_death();
    if (trials[trial].apply == guard)
        guard_all_blocks();

    char settings[1024] = "";
    int next = 2, refusals = 0;
    for (size_t used = 0; next < count && strchr(words[next], '='); next++) {
        used += (size_t)snprintf(settings + used, sizeof settings - used, "%s\n", words[next]);
        require(used < sizeof settings, "too many settings");
    }
    for (int i = next; i < count; i++) {
        test_case c;
        current_case = words[i];
        set_activity("making its feeds");
        case_init(&c, words[i], settings);
        refusals += !trials[trial].apply(&c);
        case_deinit(&c);
        require(!live_memory().blocks && !live_memory().bytes, "memory was leaked");
    }
    printf("cases %d\nrefusals %d\nkernels %s\n", count - next, refusals, fr_instruction_set());
    sweep_report();
    return 0;
}
