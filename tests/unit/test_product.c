/* The matrix product on every instruction set and every tile remainder, against a loop in double.
 * Operands end at a guard page, so that touching a byte too many is fatal. */
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "ops/linalg/product.h"
#include "testing.h"

enum { A, B, BIAS, RESIDUAL, C, PANELS, OPERAND_COUNT, ROOM_BYTES = 1 << 20 };

static char *rooms[OPERAND_COUNT];

static int set_up(void **state) {
    (void)state;
#ifdef _WIN32
    for (int i = 0; i < OPERAND_COUNT; i++) {
        rooms[i] = VirtualAlloc(NULL, ROOM_BYTES + 1, MEM_RESERVE, PAGE_NOACCESS);
        if (!rooms[i] || !VirtualAlloc(rooms[i], ROOM_BYTES, MEM_COMMIT, PAGE_READWRITE))
            return -1;
    }
#else
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (int i = 0; i < OPERAND_COUNT; i++) {
        rooms[i] = mmap(NULL, ROOM_BYTES + page, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (rooms[i] == MAP_FAILED || mprotect(rooms[i] + ROOM_BYTES, page, PROT_NONE) != 0)
            return -1;
    }
#endif
    return 0;
}

static float *random_operand(int room, size_t count, uint64_t *random) {
    float *x = (float *)(rooms[room] + ROOM_BYTES) - count;
    for (size_t i = 0; i < count; i++)
        x[i] = (float)(next_random(random) % 2001) / 1000 - 1;
    return x;
}

static void check(const fr_kernels *kernels, size_t rows, size_t depth, size_t columns) {
    uint64_t random = rows * 1000 + columns;
    const bool transposes = next_random(&random) % 2, has_epilogue = next_random(&random) % 2;
    const size_t a_stride = depth + 3, c_stride = columns + 1, c_count = rows * c_stride - 1;
    const float *b = random_operand(B, depth * columns, &random);
    const fr_weights weights = {b,
                                depth,
                                columns,
                                transposes ? 1 : columns,
                                .column_stride = transposes ? depth : 1,
                                .may_pair = next_random(&random) % 2};
    float *panels =
        random_operand(PANELS, fr_packed_bytes(kernels, &weights) / sizeof(float), &random);
    fr_product p = {.rows = rows,
                    .a = random_operand(A, rows * a_stride - 3, &random),
                    .a_stride = a_stride,
                    .b = fr_pack(kernels, NULL, &weights, panels),
                    .c = random_operand(C, c_count, &random),
                    .c_stride = c_stride};
    if (has_epilogue) {
        p.bias = random_operand(BIAS, columns, &random);
        p.residual = random_operand(RESIDUAL, c_count, &random);
        p.activation = (fr_activation){FR_ACTIVATION_CLAMP, -1, 2};
    }
    for (size_t row = 1; row < rows; row++)
        p.c[row * c_stride - 1] = 42;
    fr_multiply(kernels, NULL, &p);

    for (size_t row = 0; row < rows; row++) {
        assert_true(row == 0 || p.c[row * c_stride - 1] == 42);
        for (size_t column = 0; column < columns; column++) {
            double sum = 0;
            for (size_t k = 0; k < depth; k++)
                sum += (double)p.a[row * a_stride + k] *
                       b[k * weights.depth_stride + column * weights.column_stride];
            if (has_epilogue)
                sum = fmin(fmax(sum + p.bias[column] + p.residual[row * c_stride + column], -1), 2);
            assert_true(fabs(p.c[row * c_stride + column] - sum) <= 2e-7 * (double)(depth + 2));
        }
    }
}

static void every_remainder(void **state) {
    (void)state;
    for (size_t isa = 0; fr_kernels_at(isa); isa++)
        for (size_t rows = 1; rows <= 2 * fr_kernels_at(isa)->gemm->tile_rows + 2; rows++)
            for (size_t columns = 1; columns <= 5 * fr_kernels_at(isa)->gemm->tile_columns + 2;
                 columns++)
                check(fr_kernels_at(isa), rows, (rows + columns) % 37, columns);
}

static void several_blocks(void **state) {
    (void)state;
    for (size_t isa = 0; fr_kernels_at(isa); isa++) {
        for (size_t rows = 3; rows < 24; rows += 4)
            check(fr_kernels_at(isa), rows, 2306, 75);
        check(fr_kernels_at(isa), 550, 170, 260);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_remainder),
                                       cmocka_unit_test(several_blocks)};
    return cmocka_run_group_tests(tests, set_up, NULL);
}
