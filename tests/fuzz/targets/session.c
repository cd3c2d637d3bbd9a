/* Loading and running a file of either format as a program would: default options, ample memory. */
#include "models.h"

#define MEMORY_BYTES ((size_t)3 << 30)
#define RUN_CPU_SECONDS 1.0

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fr_options *options = create_options(begin_case(MEMORY_BYTES));
    fr_session *session =
        create_session((fr_string){(const char *)data, size}, options, &(fr_error){0});
    if (session)
        destroy_results(run_session(session, -1, RUN_CPU_SECONDS));
    fr_session_destroy(session);
    fr_options_destroy(options);
    end_case();
    return 0;
}
