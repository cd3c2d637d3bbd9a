/* Runs a fuzz target without libFuzzer, and so without guidance, but the same way every time.
 *
 *     replay_TARGET RUNS SEED FINDINGS FOLDER...
 *
 * It tries each file in the folders as it is, and then RUNS changed copies. Cases run in a child
 * process; one that ends it is saved in the folder FINDINGS, and a new child carries on. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "harness.h"

#pragma weak LLVMFuzzerCustomMutator
#pragma weak LLVMFuzzerCustomCrossOver

#define LARGEST_CASE_BYTES ((size_t)4 << 20)
#define MOST_FINDINGS 100

/* Shared with the child. */
typedef struct current_case {
    size_t index, size;
    uint8_t bytes[LARGEST_CASE_BYTES];
} current_case;

static FR_VECTOR(fr_string) seeds;

static _Noreturn void fail(const char *what, const char *why) {
    fprintf(stderr, "%s: %s\n", what, why);
    exit(2);
}

static void read_seed(fr_arena *arena, const char *folder, const char *name) {
    const char *path = fr_arena_format(arena, "%s/%s", folder, name);
    fr_file file;
    if (!path || fr_file_open(path, arena->allocator, &file, &(fr_error){0}) != FR_OK ||
        file.size > LARGEST_CASE_BYTES)
        fail(name, "cannot be read, or is too large");
    const fr_string seed = {fr_arena_copy(arena, file.bytes, file.size), file.size};
    if (!seed.data || !FR_PUSH(arena, &seeds, seed))
        fail(name, "out of memory");
    fr_file_close(&file);
}

static void read_seeds(fr_arena *arena, const char *folder) {
    struct dirent **entries;
    const int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        fail(folder, "cannot be listed");
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            read_seed(arena, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
}

/* Mostly in place, since a file whose parts have moved is seldom read far. */
static void damage(current_case *c, uint64_t *random) {
    static const uint8_t edges[] = {0, 1, 2, 0x7f, 0x80, 0xff};
    if (!c->size)
        return;
    const size_t place = draw_below(random, c->size), other = draw_below(random, c->size);
    const size_t span = 1 + draw_below(random, FR_MIN(c->size - FR_MAX(place, other), 16));
    uint8_t *at = c->bytes + place;
    switch (draw_below(random, 16)) {
    case 0: c->size = place; break;
    case 1: memmove(at, at + span, (c->size -= span) - place); break;
    case 2: memmove(at, c->bytes + other, span); break;
    case 3: memset(at, DRAW_FROM(random, edges), span); break;
    case 4:
    case 5:
    case 6: *at = DRAW_FROM(random, edges); break;
    case 7:
    case 8:
    case 9: *at = (uint8_t)draw(random); break;
    default: *at ^= 1 << draw_below(random, 8);
    }
}

static void make_case(current_case *c, uint64_t seed) {
    uint64_t random = draw(&seed) ^ c->index;
    const fr_string original = seeds.items[c->index % seeds.count];
    c->size = original.size;
    memcpy(c->bytes, original.data, c->size);
    if (c->index < seeds.count)
        return;
    if (LLVMFuzzerCustomCrossOver) {
        const fr_string donor = seeds.items[draw_below(&random, seeds.count)];
        const size_t size = LLVMFuzzerCustomCrossOver(
            (const uint8_t *)original.data, original.size, (const uint8_t *)donor.data, donor.size,
            c->bytes, sizeof c->bytes, (unsigned)draw(&random));
        c->size = size ? size : c->size;
    }
    do {
        if (LLVMFuzzerCustomMutator)
            c->size = LLVMFuzzerCustomMutator(c->bytes, c->size, sizeof c->bytes,
                                              (unsigned)draw(&random));
        else
            damage(c, &random);
    } while (one_in(&random, 2) ||
             (!LLVMFuzzerCustomMutator && c->size &&
              fr_text_equal((fr_string){(char *)c->bytes, c->size}, original)));
}

/* A copy of the exact size lets ASan see a read past its end. */
static void try_case(const current_case *c) {
    uint8_t *copy = malloc(FR_MAX(c->size, 1));
    if (!copy)
        fail("a case", "out of memory");
    LLVMFuzzerTestOneInput(memcpy(copy, c->bytes, c->size), c->size);
    free(copy);
}

/* False if the current case is a finding. */
static bool try_in_child(current_case *c, size_t end, uint64_t seed) {
    const pid_t child = fork();
    if (child == 0) {
        for (; c->index < end; c->index++) {
            make_case(c, seed);
            try_case(c);
        }
        exit(0);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        fail("a child process", "cannot be run");
    return status == 0;
}

static void save_finding(fr_arena *arena, const current_case *c, const char *folder) {
    const char *path = fr_arena_format(arena, "%s/case-%zu", folder, c->index);
    fr_error err = {0};
    if (!path || fr_file_write(path, &(fr_string){(char *)c->bytes, c->size}, 1, &err) != FR_OK)
        fail("a finding cannot be saved", err.message);
    fprintf(stderr, "saved as %s\n\n", path);
}

int main(int argc, char **argv) {
    if (argc < 5)
        fail("usage", "RUNS SEED FINDINGS FOLDER...");
    fr_arena arena = fr_arena_make(&fr_system_allocator);
    for (int i = 4; i < argc; i++)
        read_seeds(&arena, argv[i]);
    current_case *c =
        mmap(NULL, sizeof *c, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!seeds.count || c == MAP_FAILED)
        fail(argv[4], "there are no files, or there is no memory");

    const size_t end = seeds.count + strtoull(argv[1], NULL, 10);
    const uint64_t seed = strtoull(argv[2], NULL, 10);
    int finding_count = 0;
    for (; finding_count < MOST_FINDINGS && !try_in_child(c, end, seed); c->index++) {
        save_finding(&arena, c, argv[3]);
        finding_count++;
        if (c->index >= end)
            break;
    }
    printf("%zu cases, %d findings\n", c->index, finding_count);
    fr_arena_deinit(&arena);
    return finding_count != 0;
}
