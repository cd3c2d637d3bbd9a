// Compiles a kernel's source for the CPU, and runs it. Threads that wait for one another are
// fibers, each of which runs as far as it can before the next, so that a missing barrier shows.
#include <cuda_fp16.h>
#include <dlfcn.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "cuda_on_cpu.h"
#include "stand_in.h"

struct Kernel {
    Machine *machine;
    void (*entry)(const void *arguments);
    const unsigned *facts;
};

enum { ARGUMENT_BYTES, THREAD_COUNT, POINTER_COUNT };

namespace {

constexpr unsigned WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 32 << 10;

enum class State { RUNNING, AT_WARP, AT_BLOCK, DONE };

struct Fiber {
    ucontext_t context;
    State state;
    unsigned long long offered, received;
    int lane_mask;
    alignas(16) char stack[STACK_BYTES];
};

Fiber fibers[MOST_THREADS];
Fiber *current; // NULL while threads run one after another
ucontext_t scheduler;
const Kernel *running;
const void *running_arguments;

void wait_as(State state) {
    REQUIRE(current, "only some blocks of a kernel have barriers");
    current->state = state;
    swapcontext(&current->context, &scheduler);
}

unsigned long long exchange(unsigned long long bits, int lane_mask) {
    REQUIRE(current, "only some blocks of a kernel shuffle");
    current->offered = bits;
    current->lane_mask = lane_mask;
    wait_as(State::AT_WARP);
    return current->received;
}

bool all_are(const Fiber *first, unsigned count, State state) {
    return std::all_of(first, first + count, [=](const Fiber &f) { return f.state == state; });
}

bool release_warps(unsigned count) {
    bool any = false;
    for (Fiber *warp = fibers; warp < fibers + count; warp += WARP) {
        if (!all_are(warp, WARP, State::AT_WARP))
            continue;
        for (unsigned lane = 0; lane < WARP; lane++) {
            warp[lane].received = warp[lane ^ warp[lane].lane_mask].offered;
            warp[lane].state = State::RUNNING;
        }
        any = true;
    }
    return any;
}

// Returns whether any thread waited.
bool run_fibers(unsigned count, bool backwards) {
    for (Fiber *f = fibers; f < fibers + count; f++) {
        getcontext(&f->context);
        f->context.uc_stack = {f->stack, 0, sizeof f->stack};
        f->context.uc_link = &scheduler;
        f->state = State::RUNNING;
        makecontext(
            &f->context,
            [] {
                running->entry(running_arguments);
                current->state = State::DONE;
            },
            0);
    }
    for (bool has_waited = false;; has_waited = true) {
        for (unsigned i = 0; i < count; i++) {
            current = &fibers[running->machine->thread.x = backwards ? count - 1 - i : i];
            if (current->state == State::RUNNING)
                swapcontext(&scheduler, &current->context);
        }
        current = nullptr;
        if (all_are(fibers, count, State::DONE))
            return has_waited;
        if (release_warps(count))
            continue;
        REQUIRE(all_are(fibers, count, State::AT_BLOCK), "some threads never reach a barrier");
        for (Fiber *f = fibers; f < fibers + count; f++)
            f->state = State::RUNNING;
    }
}

void run_blocks(const Kernel *kernel, unsigned block_count, const void *arguments) {
    const unsigned thread_count = kernel->facts[THREAD_COUNT];
    running = kernel;
    running_arguments = arguments;
    bool needs_fibers = true;
    for (unsigned block = block_count; block-- > 0;) {
        kernel->machine->block.x = block;
        if (needs_fibers) {
            needs_fibers = run_fibers(thread_count, block % 2);
            continue;
        }
        for (unsigned thread = thread_count; thread-- > 0;) {
            kernel->machine->thread.x = thread;
            kernel->entry(arguments);
        }
    }
}

// The pointers of `Arguments` end where its first number starts.
std::string with_entry(const std::string &source) {
    const bool is_attention = source.find("item_count") == std::string::npos;
    return source +
           "extern \"C\" void entry(const Arguments *p) { run(*p); }\n"
           "extern \"C\" const unsigned facts[] = {sizeof(Arguments), THREADS, "
           "__builtin_offsetof(Arguments, " +
           (is_attention ? "strides" : "item_count") + ") / 8};\n";
}

void compile(const std::string &source, const std::string &path) {
    const std::string draft = path + "." + std::to_string(getpid());
    const std::string command = "LD_PRELOAD= " KERNEL_COMPILER " -o '" + draft + "'";
    FILE *compiler = popen(command.c_str(), "w");
    REQUIRE(compiler && fputs(source.c_str(), compiler) >= 0 && pclose(compiler) == 0 &&
                rename(draft.c_str(), path.c_str()) == 0,
            "a kernel does not compile for the CPU");
}

} // namespace

Kernel *build_kernel(const std::string &source) {
    const std::string path =
        KERNEL_FOLDER "/" + std::to_string(std::hash<std::string>()(source)) + ".so";
    if (access(path.c_str(), R_OK) != 0)
        compile(with_entry(source), path);
    void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library, dlerror());
    auto *kernel = new Kernel{(Machine *)dlsym(library, "machine"),
                              (void (*)(const void *))dlsym(library, "entry"),
                              (const unsigned *)dlsym(library, "facts")};
    kernel->machine->wait_for_block = [] { wait_as(State::AT_BLOCK); };
    kernel->machine->exchange = exchange;
    kernel->machine->half_to_float = [](unsigned short bits) {
        return __half2float(__half_raw{bits});
    };
    kernel->machine->float_to_half = [](float x) { return __half_raw(__float2half_rn(x)).x; };
    return kernel;
}

std::function<void()> prepare_launch(const Kernel *kernel, unsigned block_count,
                                     unsigned thread_count, const void *arguments) {
    REQUIRE(block_count >= 1 && block_count <= INT32_MAX, "a grid has from 1 to 2^31 - 1 blocks");
    REQUIRE(thread_count <= MOST_THREADS && thread_count % WARP == 0,
            "a block has whole warps, and 1024 threads at most");
    REQUIRE(thread_count == kernel->facts[THREAD_COUNT], "the block is not the kernel's size");
    REQUIRE(kernel->facts[ARGUMENT_BYTES] <= 4096, "a kernel has 4 KB of arguments at most");
    std::vector<void *> copy(kernel->facts[ARGUMENT_BYTES] / sizeof(void *));
    memcpy(copy.data(), arguments, kernel->facts[ARGUMENT_BYTES]);
    return [=] {
        for (unsigned i = 0; i < kernel->facts[POINTER_COUNT]; i++)
            if (copy[i])
                require_device_range("cuLaunchKernel", copy[i], 1);
        run_blocks(kernel, block_count, copy.data());
    };
}
