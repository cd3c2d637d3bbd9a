/* Sessions under many threads, cancelling and fork. `make check-threads` runs this under TSan. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "digits.h"
#include "testing.h"

enum { CALLERS = 16, RUNS_EACH = 12, SHAPES = 7, SECONDS_OF_A_HANG = 600 };

static const int64_t batches[SHAPES] = {1, 2, 5, 16, 33, 70, 150};
static fr_value *expected[SHAPES];

#define THREADS "intra_op_num_threads", "3", "inter_op_num_threads", "3"
static const char *const *const modes[] = {
    (const char *[]){THREADS, NULL},
    (const char *[]){THREADS, "execution_mode", "parallel", "allow_spinning", "false", NULL},
    (const char *[]){THREADS, "use_per_session_threads", "false", NULL},
    (const char *[]){THREADS, "enable_profiling", "true", "enable_cpu_mem_arena", "false", NULL}};

static int find_expected(void **state) {
    (void)state;
    fr_session *session = open_digits((const char *[]){"intra_op_num_threads", "1", NULL});
    for (size_t i = 0; session && i < SHAPES; i++)
        expected[i] = classify_digits(session, NULL, batches[i], NULL);
    fr_session_destroy(session);
    return !expected[SHAPES - 1];
}

static int forget_expected(void **state) {
    (void)state;
    for (size_t i = 0; i < SHAPES; i++)
        fr_value_destroy(expected[i]);
    return 0;
}

typedef enum ending { RIGHT, CANCELLED, WRONG } ending;

static ending run_shape(fr_session *session, const fr_run_options *options, size_t shape) {
    fr_error err;
    fr_value *scores = classify_digits(session, options, batches[shape], &err);
    if (!scores)
        return strstr(err.message, "terminate") ? CANCELLED : WRONG;
    const bool is_right = fr_value_same_form(scores, expected[shape]) &&
                          memcmp(scores->data, expected[shape]->data, fr_value_bytes(scores)) == 0;
    fr_value_destroy(scores);
    return is_right ? RIGHT : WRONG;
}

static bool end_profile(fr_session *session) {
    const char *path;
    return fr_session_end_profiling(session, &path, NULL) == FR_OK && (!*path || !remove(path));
}

/* Callers on one session. The counters are relaxed, or they would order the threads for TSan. */
typedef struct crowd {
    fr_session *session;
    fr_run_options *options;
    bool is_endless;
    atomic_bool must_stop;
    atomic_size_t arrivals, endings[WRONG + 1];
    pthread_t threads[CALLERS];
} crowd;

static size_t count_up(atomic_size_t *counter) {
    return atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

static void *call(void *argument) {
    crowd *c = argument;
    const size_t first = count_up(&c->arrivals);
    for (size_t run = 0; c->is_endless ? !c->must_stop : run < RUNS_EACH; run++)
        count_up(&c->endings[run_shape(c->session, c->options, (first + run) % SHAPES)]);
    return NULL;
}

static void gather(crowd *c, size_t count) {
    assert_non_null(c->session);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&c->threads[i], NULL, call, c), 0);
}

static void disperse(crowd *c, size_t count) {
    c->must_stop = true;
    for (size_t i = 0; i < count; i++)
        pthread_join(c->threads[i], NULL);
    assert_int_equal(c->endings[WRONG], 0);
    assert_int_equal(run_shape(c->session, NULL, 0), RIGHT);
    assert_true(end_profile(c->session));
    fr_session_destroy(c->session);
}

static void await_another(const atomic_size_t *counter) {
    const size_t seen = atomic_load_explicit(counter, memory_order_relaxed);
    while (atomic_load_explicit(counter, memory_order_relaxed) == seen)
        usleep(100);
}

static void *come_and_go(void *failures) {
    for (size_t turn = 0; turn < 6; turn++) {
        fr_session *session = open_digits(modes[turn % 3]);
        if (!session || run_shape(session, NULL, SHAPES - 1 - turn) != RIGHT)
            count_up(failures);
        fr_session_destroy(session);
    }
    return NULL;
}

static void threads_share_a_session_while_others_come_and_go(void **state) {
    (void)state;
    for (size_t mode = 0; mode < FR_COUNT_OF(modes); mode++) {
        crowd c = {.session = open_digits(modes[mode])};
        atomic_size_t failures = 0;
        pthread_t other;
        gather(&c, CALLERS);
        assert_int_equal(pthread_create(&other, NULL, come_and_go, &failures), 0);
        come_and_go(&failures);
        const bool has_ended = end_profile(c.session);
        pthread_join(other, NULL);
        disperse(&c, CALLERS);
        assert_true(has_ended);
        assert_int_equal(c.endings[RIGHT], CALLERS * RUNS_EACH);
        assert_int_equal(failures, 0);
    }
}

static void another_thread_cancels_runs_and_relents(void **state) {
    (void)state;
    for (size_t mode = 0; mode < 2; mode++) {
        crowd c = {.session = open_digits(modes[mode]), .is_endless = true};
        assert_int_equal(fr_run_options_create(&c.options, NULL), FR_OK);
        gather(&c, 4);
        for (int turn = 0; turn < 10; turn++) {
            fr_run_options_set_terminate(c.options, turn % 2);
            await_another(&c.endings[turn % 2 ? CANCELLED : RIGHT]);
        }
        disperse(&c, 4);
        fr_run_options_destroy(c.options);
    }
}

typedef struct fuse {
    fr_run_options *options;
    atomic_int steps_left;
} fuse;

static void burn(void *user_data, const fr_step_event *event) {
    (void)event;
    fuse *f = user_data;
    if (--f->steps_left == 0)
        fr_run_options_set_terminate(f->options, true);
}

static void a_run_may_be_cancelled_after_any_step(void **state) {
    (void)state;
    for (size_t mode = 0; mode < 2; mode++) {
        fr_session *session = open_digits(modes[mode]);
        fuse f;
        assert_int_equal(fr_run_options_create(&f.options, NULL), FR_OK);
        fr_run_options_set_step_callback(f.options, burn, &f);
        int steps = 0;
        for (ending found = CANCELLED; found == CANCELLED;) {
            f.steps_left = ++steps;
            fr_run_options_set_terminate(f.options, false);
            found = run_shape(session, f.options, (size_t)steps % SHAPES);
            assert_int_equal(found, f.steps_left > 0 ? RIGHT : CANCELLED);
            assert_int_equal(run_shape(session, NULL, (size_t)steps % SHAPES), RIGHT);
        }
        assert_true(steps > 2);
        fr_run_options_destroy(f.options);
        fr_session_destroy(session);
    }
}

/* A child would reuse the stacks, and so the ids, of its parent's threads, which TSan refuses. */
static void ask_for_larger_stacks(void) {
    pthread_attr_t attributes;
    size_t size_bytes;
    pthread_getattr_default_np(&attributes);
    pthread_attr_getstacksize(&attributes, &size_bytes);
    pthread_attr_setstacksize(&attributes, 2 * size_bytes);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

static bool works_in_a_child(fr_session *session) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(SECONDS_OF_A_HANG);
        ask_for_larger_stacks();
        const bool works = run_shape(session, NULL, SHAPES - 1) == RIGHT && end_profile(session);
        fr_session_destroy(session);
        _exit(!works);
    }
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

static void a_forked_child_uses_and_releases_a_used_session(void **state) {
    (void)state;
    for (size_t mode = 0; mode < FR_COUNT_OF(modes); mode++) {
        crowd c = {.session = open_digits(modes[mode])};
        assert_int_equal(run_shape(c.session, NULL, SHAPES - 1), RIGHT);
        assert_true(works_in_a_child(c.session));
        disperse(&c, 0);
    }
}

/* The sanitizers' own locks may be held at such a fork. */
#if !defined(FR_ADDRESS_SANITIZER) && !defined(__SANITIZE_THREAD__)
#define FORKS_AMID_RUNS
static void a_child_may_be_forked_amid_runs(void **state) {
    (void)state;
    for (size_t mode = 0; mode < FR_COUNT_OF(modes); mode++) {
        crowd c = {.session = open_digits(modes[mode]), .is_endless = true};
        gather(&c, 3);
        int failures = 0;
        for (int turn = 0; turn < 20; turn++) {
            await_another(&c.endings[RIGHT]);
            failures += !works_in_a_child(c.session);
        }
        disperse(&c, 3);
        assert_int_equal(failures, 0);
    }
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef FORKS_AMID_RUNS
        cmocka_unit_test(a_child_may_be_forked_amid_runs),
#endif
        cmocka_unit_test(threads_share_a_session_while_others_come_and_go),
        cmocka_unit_test(another_thread_cancels_runs_and_relents),
        cmocka_unit_test(a_run_may_be_cancelled_after_any_step),
        cmocka_unit_test(a_forked_child_uses_and_releases_a_used_session)};
    return cmocka_run_group_tests(tests, find_expected, forget_expected);
}
