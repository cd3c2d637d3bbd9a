/* Runs a model on CUDA's device as if it had a fragment shader's limits and no tuned kernels, and
 * checks that every kernel keeps to them. Inputs and outputs are NAME.npy in the current folder. */
#include <stdio.h>
#include <stdlib.h>

#include "providers/cuda/device.h"

#define MOST_PORTS 8

static fr_error err;

static void check(fr_status status) {
    if (status == FR_OK)
        return;
    fprintf(stderr, "%s\n", err.message);
    exit(EXIT_FAILURE);
}

static bool only_gathers(const fr_gpu_code *code) {
    int store_count = 0, loop_depth = 0;
    for (const fr_instruction *it = code->instructions;
         it < code->instructions + code->instruction_count; it++) {
        loop_depth += (it->opcode == FR_DO_LOOP) - (it->opcode == FR_DO_END);
        store_count += it->opcode == FR_DO_STORE;
        if (it->opcode == FR_DO_STORE &&
            (loop_depth || code->instructions[it->b].opcode != FR_DO_ITEM))
            return false;
        if (it->opcode == FR_DO_LOAD && code->is_written[it->a])
            return false;
    }
    return code->lanes == 1 && store_count == 1;
}

static fr_status compile(fr_gpu *gpu, const fr_gpu_code *code, void **compiled, fr_error *error) {
    if (!only_gathers(code))
        return fr_fail(error, FR_FAIL, "a kernel does more than gather");
    return fr_cuda_compile_code(gpu, code, compiled, error);
}

static void restrict_device(void) {
    static fr_gpu_backend backend;
    fr_cuda_device *device;
    check(fr_cuda_open_device(0, &device, &err));
    backend = *device->gpu.backend;
    backend.most_buffers = 8;
    backend.only_gathers = true;
    backend.compile = compile;
    backend.plan_product = NULL;
    backend.plan_attention = NULL;
    device->gpu.backend = &backend;
    device->gpu.device.has_offsets = false;
}

static const char *file_of(const fr_port *port) {
    static char path[256];
    snprintf(path, sizeof path, "%s.npy", port->name);
    return path;
}

int main(int count, char **arguments) {
    fr_options *options;
    fr_session *session;
    restrict_device();
    check(fr_options_create(&options, &err));
    check(fr_options_set(options, "providers", "cuda", &err));
    check(fr_session_create(arguments[count - 1], options, &session, &err));
    const fr_model_info *info = fr_session_info(session);
    const size_t feed_count = FR_MIN(fr_model_port_count(info, FR_PORT_INPUT), MOST_PORTS);
    const size_t output_count = FR_MIN(fr_model_port_count(info, FR_PORT_OUTPUT), MOST_PORTS);

    fr_feed feeds[MOST_PORTS];
    fr_value *inputs[MOST_PORTS], *outputs[MOST_PORTS];
    for (size_t i = 0; i < feed_count; i++) {
        const fr_port *port = fr_model_port(info, FR_PORT_INPUT, i);
        check(fr_tensor_load_npy(file_of(port), &inputs[i], &err));
        feeds[i] = (fr_feed){port->name, inputs[i]};
    }
    check(fr_session_run(session, feeds, feed_count, NULL, output_count, outputs, &err));
    for (size_t i = 0; i < output_count; i++) {
        check(
            fr_tensor_save_npy(outputs[i], file_of(fr_model_port(info, FR_PORT_OUTPUT, i)), &err));
        fr_value_destroy(outputs[i]);
    }
    for (size_t i = 0; i < feed_count; i++)
        fr_value_destroy(inputs[i]);
    fr_session_destroy(session);
    fr_options_destroy(options);
    return EXIT_SUCCESS;
}
