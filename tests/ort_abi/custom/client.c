/* client LIBRARY OPERATORS MODEL: registers the operators in each way that the C API has, and
 * prints what the model, from float[2] x to float[2] y, then gives. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include <onnxruntime_c_api.h>

static const OrtApi *api;
static RegisterCustomOpsFn register_operators;

static int code_of(OrtStatus *status) {
    const int code = status ? (int)api->GetErrorCode(status) : 0;
    api->ReleaseStatus(status);
    return code;
}

#define OK(call) (code_of(api->call) ? (fputs(#call "\n", stderr), exit(1)) : (void)0)

OrtStatus *RegisterInProgram(OrtSessionOptions *options, const OrtApiBase *base);
OrtStatus *RegisterInProgram(OrtSessionOptions *options, const OrtApiBase *base) {
    return register_operators(options, base);
}

static void run(OrtSession *session) {
    float x[] = {1, 2}, *y;
    OrtMemoryInfo *host;
    OrtValue *input, *output = NULL;
    OK(CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &host));
    OK(CreateTensorWithDataAsOrtValue(host, x, sizeof x, (int64_t[]){2}, 1,
                                      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    OK(Run(session, NULL, (const char *[]){"x"}, (const OrtValue *[]){input}, 1,
           (const char *[]){"y"}, 1, &output));
    OK(GetTensorMutableData(output, (void **)&y));
    printf(", gives %g %g", y[0], y[1]);
    api->ReleaseValue(output);
    api->ReleaseValue(input);
    api->ReleaseMemoryInfo(host);
}

/* Loads the model with a clone of the options, which it releases. */
static void try_model(const char *label, OrtStatus *registered, OrtEnv *env,
                      OrtSessionOptions **options, const char *model) {
    OrtSessionOptions *clone;
    OrtSession *session = NULL;
    OK(CloneSessionOptions(*options, &clone));
    api->ReleaseSessionOptions(*options);
    const int code = code_of(api->CreateSession(env, model, clone, &session));
    api->ReleaseSessionOptions(clone);
    printf("%s: status %d, loading %d", label, code_of(registered), code);
    if (session)
        run(session);
    printf("\n");
    api->ReleaseSession(session);
    OK(CreateSessionOptions(options));
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    const OrtApiBase *(*get_base)(void) = dlsym(dlopen(argv[1], RTLD_NOW), "OrtGetApiBase");
    api = get_base()->GetApi(ORT_API_VERSION);
    OrtEnv *env;
    OrtSessionOptions *options;
    void *handle;
    OK(CreateEnv(ORT_LOGGING_LEVEL_FATAL, "client", &env));
    OK(CreateSessionOptions(&options));

#define TRY(label, call) try_model(label, api->call, env, &options, argv[3])
    TRY("with a handle", RegisterCustomOpsLibrary(options, argv[2], &handle));
    register_operators = dlsym(handle, "RegisterCustomOps");
    TRY("without", RegisterCustomOpsLibrary_V2(options, argv[2]));
    TRY("a function", RegisterCustomOpsUsingFunction(options, "RegisterInProgram"));
    TRY("no such library", RegisterCustomOpsLibrary_V2(options, "./absent.so"));
    TRY("another kind of library", RegisterCustomOpsLibrary_V2(options, "libm.so.6"));
    TRY("no such function", RegisterCustomOpsUsingFunction(options, "RegisterNothing"));

    int (*count_live_kernels)(void) = dlsym(handle, "count_live_kernels");
    printf("live kernels: %d\n", count_live_kernels());
    api->ReleaseSessionOptions(options);
    api->ReleaseEnv(env);
    return 0;
}
