// Operators for the domain "test", written with ONNX Runtime's two C++ wrappers.
#include <algorithm>

#define ORT_API_MANUAL_INIT
#include <onnxruntime_lite_custom_op.h>

using namespace Ort::Custom;

// ---- CustomOpBase ----

// Repeats the last axis, and scales by a tensor attribute.
struct RepeatKernel {
    int64_t times;
    float scale;

    explicit RepeatKernel(Ort::ConstKernelInfo info) : times(info.GetAttribute<int64_t>("times")) {
        Ort::AllocatorWithDefaultOptions allocator;
        scale = *info.GetTensorAttribute("scale", allocator).GetTensorData<float>();
        ORT_CXX_LOGF(info.GetLogger(), ORT_LOGGING_LEVEL_INFO, "%s", info.GetNodeName().c_str());
    }

    void Compute(OrtKernelContext *raw) {
        Ort::KernelContext context(raw);
        const auto x = context.GetInput(0);
        auto shape = x.GetTensorTypeAndShapeInfo().GetShape();
        shape.back() *= times;
        auto y = context.GetOutput(0, shape);
        for (size_t i = 0; i < y.GetTensorTypeAndShapeInfo().GetElementCount(); i++)
            y.GetTensorMutableData<float>()[i] = scale * x.GetTensorData<float>()[i / times];
    }
};

struct Repeat : Ort::CustomOpBase<Repeat, RepeatKernel> {
    void *CreateKernel(const OrtApi &, const OrtKernelInfo *info) const {
        return new RepeatKernel(Ort::ConstKernelInfo(info));
    }
    const char *GetName() const {
        return "Repeat";
    }
    size_t GetInputTypeCount() const {
        return 1;
    }
    size_t GetOutputTypeCount() const {
        return 1;
    }
    auto GetInputType(size_t) const {
        return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    }
    auto GetOutputType(size_t) const {
        return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    }

    static Ort::Status InferOutputShape(Ort::ShapeInferContext &context) {
        auto shape = context.GetInputShape(0);
        shape.back() = shape.back().AsInt() * context.GetAttrInt("times");
        return context.SetOutputShape(0, shape);
    }
};

// ---- Lite operators ----

template <class T>
static void shift(const Tensor<T> &x, T offset, std::optional<const Tensor<T> *> extra,
                  Tensor<T> &y) {
    T *sums = y.Allocate(x.Shape());
    for (int64_t i = 0; i < x.NumberOfElement(); i++)
        sums[i] = x.Data()[i] + offset + (extra ? (*extra)->Data()[i] : 0);
}

static Ort::Status positives(const Span<float> &x, Tensor<float> &y) {
    std::vector<float> kept;
    std::copy_if(x.data(), x.data() + x.size(), back_inserter(kept), [](float v) { return v > 0; });
    if (kept.empty())
        return Ort::Status("nothing is positive", ORT_INVALID_ARGUMENT);
    std::copy(kept.begin(), kept.end(), y.Allocate({int64_t(kept.size())}));
    return Ort::Status(nullptr);
}

static Ort::Status count_each(const Variadic &inputs, Variadic &outputs) {
    for (size_t i = 0; i < inputs.Size(); i++)
        *outputs.AllocateOutput<int64_t>(i, {}) = inputs[i]->NumberOfElement();
    return Ort::Status(nullptr);
}

struct Prefix {
    std::string prefix;

    Prefix(const OrtApi *, const OrtKernelInfo *info)
        : prefix(Ort::ConstKernelInfo(info).GetAttribute<std::string>("prefix")) {}

    void Compute(const Tensor<std::string_view> &x, Tensor<std::string> &y) {
        std::vector<std::string> joined;
        for (const auto text : x.Data())
            joined.push_back(prefix + std::string(text));
        y.SetStringOutput(joined, x.Shape());
    }
};

extern "C" __attribute__((visibility("default"))) OrtStatus *
RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
    Ort::InitApi(base->GetApi(ORT_API_VERSION));
    static OrtCustomOpDomain *const domain = [] {
        const char *cpu = "CPUExecutionProvider";
        static const Repeat repeat;
        Ort::CustomOpDomain made("test");
        made.Add(&repeat);
        made.Add(CreateLiteCustomOp("Shift", cpu, shift<float>));
        made.Add(CreateLiteCustomOp("Shift", cpu, shift<int64_t>));
        made.Add(CreateLiteCustomOp("Positives", cpu, positives));
        made.Add(CreateLiteCustomOp("CountEach", cpu, count_each));
        made.Add(CreateLiteCustomOp<Prefix>("Prefix", cpu));
        return made.release();
    }();
    return Ort::GetApi().AddCustomOpDomain(options, domain);
}
