// Operators for the domain "test", written against ONNX Runtime's C header.
#ifndef COMMON_H
#define COMMON_H

#include <stdexcept>
#include <string>
#include <vector>

#include <onnxruntime_c_api.h>

constexpr auto ANY = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
constexpr auto FLOAT = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
constexpr auto INT64 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
constexpr auto STRING = ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;

extern const OrtApi *api;

#define OK(call) throw_on_failure(api->call)
void throw_on_failure(OrtStatus *status);

using Shape = std::vector<int64_t>;
Shape shape_of(const OrtTensorTypeAndShapeInfo *info);

// One of a kernel's inputs or outputs; `value` is null if the node omits it.
struct Tensor {
    OrtValue *value = nullptr;
    Shape shape;
    size_t count = 1;

    Tensor(OrtKernelContext *context, size_t input);
    Tensor(OrtKernelContext *context, size_t output, const Shape &dims);

    template <class T> T *data() const {
        void *elements;
        OK(GetTensorMutableData(value, &elements));
        return static_cast<T *>(elements);
    }
};

void write_strings(OrtKernelContext *context, const std::vector<std::string> &strings);

struct Kernel {
    const struct Operator *op;
    const OrtKernelInfo *info;
    int64_t run_count;
};

struct Parameter {
    ONNXTensorElementDataType type;
    OrtCustomOpInputOutputCharacteristic kind = INPUT_OUTPUT_REQUIRED;
};

struct Operator {
    OrtCustomOp methods; // filled in on registration
    const char *name;
    uint32_t version;
    std::vector<Parameter> inputs, outputs;
    OrtStatus *(*compute)(Kernel &kernel, OrtKernelContext *context);
    OrtStatus *(*infer)(const OrtCustomOp *op, OrtShapeInferContext *context) = nullptr;
    OrtStatus *(*create)(const OrtKernelInfo *info) = nullptr;
    int since_opset = 1;
    bool is_uniform = true;
    const char *provider = nullptr;
};

// The operator that reports what the entries for kernels say.
OrtStatus *probe_shapes(const OrtCustomOp *op, OrtShapeInferContext *context);
OrtStatus *probe(Kernel &kernel, OrtKernelContext *context);

#endif
