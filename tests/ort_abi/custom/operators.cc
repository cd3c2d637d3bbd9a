#include <cstddef>
#include <cstring>

#include "common.h"

const OrtApi *api;
static int live_kernel_count;

void throw_on_failure(OrtStatus *status) {
    if (!status)
        return;
    const std::string message = api->GetErrorMessage(status);
    api->ReleaseStatus(status);
    throw std::runtime_error(message);
}

Shape shape_of(const OrtTensorTypeAndShapeInfo *info) {
    size_t rank;
    OK(GetDimensionsCount(info, &rank));
    Shape shape(rank);
    OK(GetDimensions(info, shape.data(), rank));
    return shape;
}

Tensor::Tensor(OrtKernelContext *context, size_t input) {
    OK(KernelContext_GetInput(context, input, const_cast<const OrtValue **>(&value)));
    if (!value)
        return;
    OrtTensorTypeAndShapeInfo *info;
    OK(GetTensorTypeAndShape(value, &info));
    OK(GetTensorShapeElementCount(info, &count));
    shape = shape_of(info);
    api->ReleaseTensorTypeAndShapeInfo(info);
}

Tensor::Tensor(OrtKernelContext *context, size_t output, const Shape &dims) {
    OK(KernelContext_GetOutput(context, output, dims.data(), dims.size(), &value));
}

void write_strings(OrtKernelContext *context, const std::vector<std::string> &strings) {
    const Tensor y(context, 0, {int64_t(strings.size())});
    for (size_t i = 0; i < strings.size(); i++)
        OK(FillStringTensorElement(y.value, strings[i].c_str(), i));
}

// ---- Kernels ----

template <class T, int factor> static OrtStatus *multiply(Kernel &, OrtKernelContext *context) {
    const Tensor x(context, 0), y(context, 0, x.shape);
    for (size_t i = 0; i < x.count; i++)
        y.data<T>()[i] = x.data<T>()[i] * factor;
    return nullptr;
}

static size_t count_inputs(OrtKernelContext *context) {
    size_t count;
    OK(KernelContext_GetInputCount(context, &count));
    return count;
}

static OrtStatus *copy_each(Kernel &, OrtKernelContext *context) {
    for (size_t i = 0; i < count_inputs(context); i++) {
        const Tensor x(context, i), y(context, i, x.shape);
        size_t size;
        OK(GetTensorSizeInBytes(x.value, &size));
        if (size)
            memcpy(y.data<char>(), x.data<char>(), size);
    }
    return nullptr;
}

static OrtStatus *infer_copy(const OrtCustomOp *, OrtShapeInferContext *context) {
    OrtTensorTypeAndShapeInfo *info;
    OK(ShapeInferContext_GetInputTypeShape(context, 0, &info));
    return api->ShapeInferContext_SetOutputTypeShape(context, 0, info);
}

static OrtStatus *give_rank(Kernel &, OrtKernelContext *context) {
    *Tensor(context, 0, {}).data<int64_t>() = int64_t(Tensor(context, 0).shape.size());
    return nullptr;
}

static OrtStatus *infer_integer(const OrtCustomOp *, OrtShapeInferContext *context) {
    OrtTensorTypeAndShapeInfo *info;
    OK(CreateTensorTypeAndShapeInfo(&info));
    OK(SetTensorElementType(info, INT64));
    OK(SetDimensions(info, nullptr, 0));
    OrtStatus *status = api->ShapeInferContext_SetOutputTypeShape(context, 0, info);
    api->ReleaseTensorTypeAndShapeInfo(info);
    return status;
}

static OrtStatus *count_runs(Kernel &kernel, OrtKernelContext *context) {
    *Tensor(context, 0, {}).data<int64_t>() = ++kernel.run_count;
    return nullptr;
}

// Adds the inputs that there are. A second output gets their number.
static OrtStatus *sum(Kernel &, OrtKernelContext *context) {
    const Tensor first(context, 0), y(context, 0, first.shape), number(context, 1, {});
    int64_t given_count = 0;
    for (size_t k = 0; k < count_inputs(context); k++) {
        const Tensor x(context, k);
        for (size_t i = 0; x.value && i < x.count; i++)
            y.data<float>()[i] = x.data<float>()[i] + (k ? y.data<float>()[i] : 0);
        given_count += x.value != nullptr;
    }
    if (number.value)
        *number.data<int64_t>() = given_count;
    return nullptr;
}

static OrtStatus *split_words(Kernel &, OrtKernelContext *context) {
    const Tensor x(context, 0);
    std::vector<std::string> words;
    for (size_t i = 0; i < x.count; i++) {
        size_t size;
        OK(GetStringTensorElementLength(x.value, i, &size));
        std::string text(size, ' ');
        OK(GetStringTensorElement(x.value, size, i, text.data()));
        words.emplace_back();
        for (const char c : text) {
            if (c == ' ')
                words.emplace_back();
            else
                words.back() += c;
        }
    }
    write_strings(context, words);
    return nullptr;
}

static OrtStatus *square(Kernel &kernel, OrtKernelContext *context) {
    int64_t batch_count;
    OK(KernelInfoGetAttribute_int64(kernel.info, "batches", &batch_count));
    const Tensor x(context, 0), y(context, 0, x.shape);
    float *operands[] = {x.data<float>(), y.data<float>()};
    const auto body = [](void *shared, size_t i) {
        float **xy = static_cast<float **>(shared);
        if (xy[0][i] < 0)
            throw std::runtime_error("a negative number");
        xy[1][i] = xy[0][i] * xy[0][i];
    };
    return api->KernelContext_ParallelFor(context, body, x.count, size_t(batch_count), operands);
}

// Fails at the stage that the attribute `stage` names: with the status `code`, or else by throwing.
static OrtStatus *refuse_at(int64_t own_stage, int64_t stage, int64_t code) {
    if (stage == own_stage && !code)
        throw std::runtime_error("refused");
    return stage == own_stage ? api->CreateStatus(OrtErrorCode(code), "refused") : nullptr;
}

static OrtStatus *refuse_by_info(int64_t own_stage, const OrtKernelInfo *info) {
    int64_t stage, code;
    OK(KernelInfoGetAttribute_int64(info, "stage", &stage));
    OK(KernelInfoGetAttribute_int64(info, "code", &code));
    return refuse_at(own_stage, stage, code);
}

static OrtStatus *refuse_inference(const OrtCustomOp *, OrtShapeInferContext *context) {
    const auto read = [context](const char *name) {
        const OrtOpAttr *attribute;
        int64_t value;
        size_t size;
        OK(ShapeInferContext_GetAttribute(context, name, &attribute));
        OK(ReadOpAttr(attribute, ORT_OP_ATTR_INT, &value, sizeof value, &size));
        return value;
    };
    return refuse_at(0, read("stage"), read("code"));
}

static OrtStatus *refuse_creation(const OrtKernelInfo *info) {
    return refuse_by_info(1, info);
}

static OrtStatus *refuse_run(Kernel &kernel, OrtKernelContext *) {
    return refuse_by_info(2, kernel.info);
}

// ---- Registration ----

constexpr auto OPTIONAL = INPUT_OUTPUT_OPTIONAL, VARIADIC = INPUT_OUTPUT_VARIADIC;
constexpr uint32_t NEWEST = ORT_API_VERSION;

// clang-format off
static Operator operators[] = {
    {{}, "Double", 1, {{FLOAT}}, {{FLOAT}}, multiply<float, 2>},
    {{}, "Add3", 8, {{FLOAT}, {FLOAT, OPTIONAL}, {FLOAT, OPTIONAL}}, {{FLOAT}, {INT64, OPTIONAL}}, sum},
    {{}, "Words", 13, {{STRING}}, {{STRING}}, split_words},
    {{}, "Sum", 14, {{ANY, VARIADIC}}, {{FLOAT}}, sum},
    {{}, "Count", 16, {{FLOAT}}, {{INT64}}, count_runs},
    {{}, "Copy", 17, {{ANY}}, {{ANY}}, copy_each, infer_copy},
    {{}, "BlindCopy", NEWEST, {{ANY}}, {{ANY}}, copy_each},
    {{}, "CopyEach", NEWEST, {{ANY, VARIADIC}}, {{ANY, VARIADIC}}, copy_each, nullptr, nullptr, 1, false},
    {{}, "Rank", NEWEST, {{ANY}}, {{ANY}}, give_rank, infer_integer},
    {{}, "ByType", NEWEST, {{FLOAT}}, {{FLOAT}}, multiply<float, 9>, nullptr, nullptr, 1, true, "CUDAExecutionProvider"},
    {{}, "ByType", NEWEST, {{FLOAT}}, {{FLOAT}}, multiply<float, 2>},
    {{}, "ByType", NEWEST, {{INT64}}, {{INT64}}, multiply<int64_t, 3>},
    {{}, "ByOpset", NEWEST, {{FLOAT}}, {{FLOAT}}, multiply<float, 2>},
    {{}, "ByOpset", NEWEST, {{FLOAT}}, {{FLOAT}}, multiply<float, 3>, nullptr, nullptr, 3},
    {{}, "Square", NEWEST, {{FLOAT}}, {{FLOAT}}, square},
    {{}, "Refuse", NEWEST, {{FLOAT}}, {{FLOAT}}, refuse_run, refuse_inference, refuse_creation},
    {{}, "Probe", NEWEST, {{FLOAT}, {FLOAT, OPTIONAL}, {INT64}}, {{STRING}}, probe, probe_shapes},
};
// clang-format on

static const Operator &self(const OrtCustomOp *op) {
    return *reinterpret_cast<const Operator *>(op);
}

static OrtStatus *create(const OrtCustomOp *op, const OrtApi *, const OrtKernelInfo *info,
                         void **kernel) {
    if (OrtStatus *status = self(op).create ? self(op).create(info) : nullptr)
        return status;
    OrtKernelInfo *copy;
    OK(CopyKernelInfo(info, &copy));
    *kernel = new Kernel{&self(op), copy, 0};
    live_kernel_count++;
    return nullptr;
}

static OrtStatus *compute(void *kernel, OrtKernelContext *context) {
    return static_cast<Kernel *>(kernel)->op->compute(*static_cast<Kernel *>(kernel), context);
}

static void fill_methods(Operator &op) {
    using Op = const OrtCustomOp *;
    OrtCustomOp &m = op.methods;
    m.version = op.version;
    m.CreateKernel = [](Op o, const OrtApi *given, const OrtKernelInfo *info) {
        void *kernel;
        throw_on_failure(create(o, given, info, &kernel));
        return kernel;
    };
    m.GetName = [](Op o) { return self(o).name; };
    m.GetExecutionProviderType = [](Op o) { return self(o).provider; };
    m.GetInputType = [](Op o, size_t i) { return self(o).inputs.at(i).type; };
    m.GetInputTypeCount = [](Op o) { return self(o).inputs.size(); };
    m.GetOutputType = [](Op o, size_t i) { return self(o).outputs.at(i).type; };
    m.GetOutputTypeCount = [](Op o) { return self(o).outputs.size(); };
    m.KernelCompute = [](void *k, OrtKernelContext *c) { throw_on_failure(compute(k, c)); };
    m.KernelDestroy = [](void *kernel) {
        api->ReleaseKernelInfo(const_cast<OrtKernelInfo *>(static_cast<Kernel *>(kernel)->info));
        delete static_cast<Kernel *>(kernel);
        live_kernel_count--;
    };
    m.GetInputCharacteristic = [](Op o, size_t i) { return self(o).inputs.at(i).kind; };
    m.GetOutputCharacteristic = [](Op o, size_t i) { return self(o).outputs.at(i).kind; };
    m.GetInputMemoryType = [](Op, size_t) { return OrtMemTypeDefault; };
    m.GetVariadicInputMinArity = m.GetVariadicOutputMinArity = [](Op) { return 2; };
    m.GetVariadicInputHomogeneity = [](Op o) { return int(self(o).is_uniform); };
    m.GetVariadicOutputHomogeneity = m.GetVariadicInputHomogeneity;
    m.CreateKernelV2 = create;
    m.KernelComputeV2 = compute;
    m.InferOutputShapeFn = op.infer;
    m.GetStartVersion = [](Op o) { return self(o).since_opset; };
    m.GetEndVersion = [](Op o) {
        return !strcmp(self(o).name, "ByOpset") && self(o).since_opset == 1 ? 2 : INT32_MAX;
    };
}

// An older library has other things where the later members are. ONNX Runtime calls those of
// version 8 regardless, unless it is Ferrule.
static void spoil_later_members(OrtCustomOp &m, bool is_ferrule) {
    const size_t size = m.version < 8 && is_ferrule ? offsetof(OrtCustomOp, GetInputCharacteristic)
                        : m.version < 13            ? offsetof(OrtCustomOp, GetInputMemoryType)
                        : m.version < 14 ? offsetof(OrtCustomOp, GetVariadicInputMinArity)
                        : m.version < 16 ? offsetof(OrtCustomOp, CreateKernelV2)
                        : m.version < 17 ? offsetof(OrtCustomOp, InferOutputShapeFn)
                                         : sizeof m;
    memset(reinterpret_cast<char *>(&m) + size, 0xff, sizeof m - size);
}

extern "C" __attribute__((visibility("default"))) int count_live_kernels() {
    return live_kernel_count;
}

extern "C" __attribute__((visibility("default"))) OrtStatus *
RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
    static OrtCustomOpDomain *domain;
    api = base->GetApi(ORT_API_VERSION);
    int refuses;
    OK(HasSessionConfigEntry(options, "test.refuse", &refuses));
    if (refuses)
        return api->CreateStatus(ORT_INVALID_ARGUMENT, "refused");
    if (!domain) {
        OK(CreateCustomOpDomain("test", &domain));
        for (Operator &op : operators) {
            fill_methods(op);
            spoil_later_members(op.methods, strstr(api->GetBuildInfoString(), "Ferrule"));
            OK(CustomOpDomain_Add(domain, &op.methods));
        }
    }
    return api->AddCustomOpDomain(options, domain);
}
