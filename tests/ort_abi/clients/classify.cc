// A client of ONNX Runtime's C++ header. Usage: classify digits.onnx samples.txt
// It prints "fact" lines, which must be equal on any library, and "numbers" lines, which must be
// close.
#include <fstream>
#include <future>
#include <iomanip>
#include <iostream>
#include <vector>

#include <onnxruntime_cxx_api.h>

namespace {

constexpr int64_t PIXELS = 64, CLASSES = 10;

std::vector<float> read_images(const char *path) {
    std::ifstream file(path);
    std::vector<float> images;
    float number;
    for (int64_t i = 0; file >> number; i++)
        if (i % (1 + PIXELS) != 0) // a line starts with its label
            images.push_back(number);
    return images;
}

void print_numbers(const Ort::Value &tensor) {
    const size_t count = tensor.GetTensorTypeAndShapeInfo().GetElementCount();
    std::cout << "numbers" << std::setprecision(9);
    for (size_t i = 0; i < count; i++)
        std::cout << ' ' << tensor.GetTensorData<float>()[i];
    std::cout << '\n';
}

void describe(const Ort::Session &session) {
    Ort::AllocatorWithDefaultOptions allocator;
    const Ort::ModelMetadata metadata = session.GetModelMetadata();
    std::cout << "fact " << metadata.GetProducerNameAllocated(allocator).get() << ' '
              << metadata.GetGraphNameAllocated(allocator).get() << ' '
              << metadata.GetCustomMetadataMapKeysAllocated(allocator).size() << '\n';
    const Ort::TypeInfo type = session.GetInputTypeInfo(0);
    const auto tensor = type.GetTensorTypeAndShapeInfo();
    std::cout << "fact " << session.GetInputNames()[0] << ' ' << tensor.GetElementType() << ' '
              << tensor.GetSymbolicDimensions()[0];
    for (const int64_t size : tensor.GetShape())
        std::cout << ' ' << size;
    std::cout << "\nfact " << Ort::GetAvailableProviders().back() << '\n';
}

void finish(void *done, OrtValue **, size_t, OrtStatus *status) {
    static_cast<std::promise<bool> *>(done)->set_value(Ort::Status(status).IsOK());
}

} // namespace

int main(int, char **arguments) {
    std::cout << "runtime " << Ort::GetBuildInfoString() << '\n';
    Ort::Env env(ORT_LOGGING_LEVEL_FATAL, "classify");
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(2).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");
    try {
        options.AppendExecutionProvider_CUDA(OrtCUDAProviderOptions());
    } catch (const Ort::Exception &error) {
        std::cout << "fact no CUDA: " << error.GetOrtErrorCode() << '\n';
    }
    Ort::Session session(env, arguments[1], options);
    describe(session);

    std::vector<float> images = read_images(arguments[2]);
    const int64_t count = static_cast<int64_t>(images.size()) / PIXELS;
    const int64_t shape[] = {count, 8, 8}, output_shape[] = {count, CLASSES};
    const auto host = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    const auto input = Ort::Value::CreateTensor(host, images.data(), images.size(), shape, 3);
    const char *input_name = "image", *output_name = "probabilities";
    const Ort::RunOptions run_options;
    print_numbers(session.Run(run_options, &input_name, &input, 1, &output_name, 1)[0]);

    Ort::Allocator allocator(session, host);
    const auto bound = Ort::Value::CreateTensor<float>(allocator, output_shape, 2);
    Ort::IoBinding binding(session);
    binding.BindInput(input_name, input);
    binding.BindOutput(output_name, bound);
    session.Run(run_options, binding);
    print_numbers(bound);
    binding.BindOutput(output_name, host);
    session.Run(run_options, binding);
    print_numbers(binding.GetOutputValues()[0]);
    std::cout << "fact " << binding.GetOutputNames()[0] << '\n';

    Ort::Value later(nullptr);
    std::promise<bool> done;
    session.RunAsync(run_options, &input_name, &input, 1, &output_name, &later, 1, finish, &done);
    std::cout << "fact finished: " << done.get_future().get() << '\n';
    print_numbers(later);

    try {
        session.Run(run_options, &input_name, &bound, 1, &output_name, 1);
    } catch (const Ort::Exception &error) {
        std::cout << "fact wrong shape: " << error.GetOrtErrorCode() << '\n';
    }
}
