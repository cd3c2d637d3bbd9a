// Holds the provider's declarations against Microsoft's headers, in their form for Linux: constants
// and structures as it compiles, and the slots and arguments of methods as it runs.
#include <wsl/winadapter.h>
// DirectML's header needs that one first.
#include <directx/DirectML.h>

#include <cstdio>
#include <cstring>
#include <type_traits>

#include "providers/dml/windows/directml.h"

#define DXGI_ADAPTER_FLAG_SOFTWARE FR_DXGI_ADAPTER_FLAG_SOFTWARE // relay.c checks DXGI
#define CHECK_CONSTANT(name, value) static_assert((int)name == value, #name);
FR_D3D_CONSTANTS(CHECK_CONSTANT)
FR_DML_CONSTANTS(CHECK_CONSTANT)

// ---- Structures ----

// Whether two types are passed and laid out alike. Structures are compared below.
template <class Ours, class Theirs> constexpr bool agree() {
    constexpr bool is_address = std::is_pointer_v<Theirs> || std::is_reference_v<Theirs>;
    if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>)
        return std::is_same_v<Ours, Theirs>;
    else if constexpr (is_address || std::is_pointer_v<Ours>)
        return is_address && std::is_pointer_v<Ours>;
    else
        return sizeof(Ours) == sizeof(Theirs) &&
               std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
}

static_assert(!agree<uint32_t, float>() && !agree<uint32_t, UINT64>() && !agree<uint64_t, void *>(),
              "the check can fail");

#define SAME(our_field, their_field)                                                               \
    static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field) &&                    \
                      agree<decltype(Ours::our_field), decltype(Theirs::their_field)>(),           \
                  #their_field);
#define CHECK(ours, theirs, fields)                                                                \
    namespace check_##theirs {                                                                     \
        using Ours = ours;                                                                         \
        using Theirs = theirs;                                                                     \
        static_assert(sizeof(Ours) == sizeof(Theirs), #theirs);                                    \
        fields                                                                                     \
    }
#define CHECK_FORM(form, name, fields)                                                             \
    CHECK(fr_dml_##form##_desc, DML_##name##_OPERATOR_DESC, fields)

// clang-format off
CHECK(fr_guid, GUID, SAME(first, Data1) SAME(second, Data2) SAME(third, Data3) SAME(rest, Data4))
CHECK(fr_d3d_queue_desc, D3D12_COMMAND_QUEUE_DESC, SAME(type, Type))
CHECK(fr_d3d_descriptor_heap_desc, D3D12_DESCRIPTOR_HEAP_DESC,
      SAME(type, Type) SAME(descriptor_count, NumDescriptors) SAME(flags, Flags))
CHECK(fr_d3d_heap_properties, D3D12_HEAP_PROPERTIES,
      SAME(type, Type) SAME(page_property, CPUPageProperty) SAME(memory_pool, MemoryPoolPreference))
CHECK(fr_d3d_resource_desc, D3D12_RESOURCE_DESC,
      SAME(dimension, Dimension) SAME(width, Width) SAME(height, Height)
      SAME(depth, DepthOrArraySize) SAME(mip_levels, MipLevels) SAME(layout, Layout)
      SAME(flags, Flags)
      static_assert(offsetof(Ours, sample_count) == offsetof(Theirs, SampleDesc.Count));)
CHECK(fr_d3d_barrier, D3D12_RESOURCE_BARRIER,
      SAME(type, Type)
      static_assert(offsetof(Ours, resource) == offsetof(Theirs, Transition.pResource) &&
                    offsetof(Ours, state_before) == offsetof(Theirs, Transition.StateBefore) &&
                    offsetof(Ours, state_after) == offsetof(Theirs, Transition.StateAfter));)

CHECK(fr_dml_desc, DML_TENSOR_DESC, SAME(type, Type) SAME(details, Desc))
CHECK(fr_dml_desc, DML_OPERATOR_DESC, SAME(type, Type) SAME(details, Desc))
CHECK(fr_dml_desc, DML_BINDING_DESC, SAME(type, Type) SAME(details, Desc))
CHECK(fr_dml_buffer_tensor_desc, DML_BUFFER_TENSOR_DESC,
      SAME(dtype, DataType) SAME(rank, DimensionCount) SAME(sizes, Sizes) SAME(strides, Strides)
      SAME(size_bytes, TotalTensorSizeInBytes))
CHECK(fr_dml_needs, DML_BINDING_PROPERTIES,
      SAME(descriptor_count, RequiredDescriptorCount) SAME(temporary_bytes, TemporaryResourceSize)
      SAME(persistent_bytes, PersistentResourceSize))
CHECK(fr_dml_range, DML_BUFFER_BINDING,
      SAME(resource, Buffer) SAME(offset, Offset) SAME(size_bytes, SizeInBytes))
CHECK(fr_dml_table_desc, DML_BINDING_TABLE_DESC,
      SAME(dispatchable, Dispatchable) SAME(cpu_handle, CPUDescriptorHandle)
      SAME(gpu_handle, GPUDescriptorHandle) SAME(descriptor_count, SizeInDescriptors))

#define INPUT SAME(x, InputTensor)
#define FUSED SAME(activation, FusedActivation)
#define AXES SAME(axis_count, AxisCount) SAME(axes, Axes)
#define PADS SAME(rank, DimensionCount) SAME(before, StartPadding) SAME(after, EndPadding)
#define SCALED INPUT SAME(scale, ScaleTensor) SAME(bias, BiasTensor) SAME(epsilon, Epsilon) FUSED
CHECK_FORM(unary, ELEMENT_WISE_CLIP,
           INPUT SAME(scale_and_bias, ScaleBias) SAME(alpha, Min) SAME(beta, Max))
CHECK_FORM(activation, ACTIVATION_HARD_SIGMOID, INPUT SAME(alpha, Alpha) SAME(beta, Beta))
CHECK_FORM(activation, ACTIVATION_SCALED_ELU, SAME(alpha, Alpha) SAME(beta, Gamma))
CHECK_FORM(activation, ACTIVATION_SHRINK, SAME(alpha, Bias) SAME(beta, Threshold))
CHECK_FORM(round, ELEMENT_WISE_ROUND, INPUT SAME(mode, RoundingMode))
CHECK_FORM(binary, ELEMENT_WISE_ADD1, SAME(a, ATensor) SAME(b, BTensor) FUSED)
CHECK_FORM(choice, ELEMENT_WISE_IF,
           SAME(condition, ConditionTensor) SAME(a, ATensor) SAME(b, BTensor))
CHECK_FORM(convolution, CONVOLUTION,
           INPUT SAME(filter, FilterTensor) SAME(bias, BiasTensor) SAME(mode, Mode)
           SAME(direction, Direction) SAME(strides, Strides) SAME(dilations, Dilations) PADS
           SAME(output_padding, OutputPadding) SAME(groups, GroupCount) FUSED)
CHECK_FORM(gemm, GEMM,
           SAME(a, ATensor) SAME(b, BTensor) SAME(c, CTensor) SAME(a_transform, TransA)
           SAME(b_transform, TransB) SAME(alpha, Alpha) SAME(beta, Beta) FUSED)
CHECK_FORM(average_pool, AVERAGE_POOLING,
           INPUT SAME(strides, Strides) SAME(sizes, WindowSize) PADS
           SAME(counts_padding, IncludePadding))
CHECK_FORM(max_pool, MAX_POOLING2,
           INPUT SAME(indices, OutputIndicesTensor) SAME(strides, Strides) SAME(sizes, WindowSize)
           PADS SAME(dilations, Dilations))
CHECK_FORM(reduce, REDUCE, SAME(function, Function) INPUT AXES)
CHECK_FORM(along_axes, ARGMAX, INPUT AXES SAME(direction, AxisDirection))
CHECK_FORM(batch_norm, BATCH_NORMALIZATION,
           SCALED SAME(mean, MeanTensor) SAME(variance, VarianceTensor) SAME(is_spatial, Spatial))
CHECK_FORM(normalization, MEAN_VARIANCE_NORMALIZATION1,
           SCALED AXES SAME(uses_variance, NormalizeVariance))
CHECK_FORM(rms_norm, MEAN_VARIANCE_NORMALIZATION2,
           SCALED AXES SAME(uses_mean, UseMean) SAME(uses_variance, UseVariance))
CHECK_FORM(slice, SLICE1,
           INPUT SAME(rank, DimensionCount) SAME(offsets, InputWindowOffsets)
           SAME(sizes, InputWindowSizes) SAME(steps, InputWindowStrides))
CHECK_FORM(join, JOIN, SAME(part_count, InputCount) SAME(parts, InputTensors) SAME(axis, Axis))
CHECK_FORM(padding, PADDING, INPUT SAME(mode, PaddingMode) SAME(value, PaddingValue) PADS)
CHECK_FORM(gather, GATHER,
           INPUT SAME(indices, IndicesTensor) SAME(axis, Axis) SAME(index_rank, IndexDimensions))
CHECK_FORM(resample, RESAMPLE1,
           INPUT SAME(mode, InterpolationMode) SAME(rank, DimensionCount) SAME(scales, Scales)
           SAME(input_offsets, InputPixelOffsets) SAME(output_offsets, OutputPixelOffsets))
// clang-format on

#define CHECK_OPERATOR(name, number, form)                                                         \
    static_assert(DML_OPERATOR_##name == number &&                                                 \
                      sizeof(DML_##name##_OPERATOR_DESC) <= sizeof(fr_dml_##form##_desc) &&        \
                      offsetof(DML_##name##_OPERATOR_DESC, OutputTensor) ==                        \
                          offsetof(fr_dml_##form##_desc, y),                                       \
                  #name);
FR_DML_OPERATORS(CHECK_OPERATOR)

// ---- Methods ----

// Here a pointer to a virtual method starts with its offset in the table, plus 1.
template <class Method> static bool has_slot(Method method, size_t slot) {
    size_t first_word;
    memcpy(&first_word, &method, sizeof first_word);
    return first_word == slot * sizeof(void *) + 1;
}

template <class Our, class... Ours, class Their, class Interface, class... Theirs>
static bool has_arguments(Our (*)(fr_com *, Ours...), Their (Interface::*)(Theirs...)) {
    if constexpr (std::is_class_v<Their>)
        return sizeof...(Theirs) == 0 &&
               ((sizeof(std::remove_pointer_t<Ours>) == sizeof(Their)) && ...);
    else
        return agree<Our, Their>() && (agree<Ours, Theirs>() && ...);
}

template <class Ours, class Interface, class Method>
static int count_faults(Method Interface::*method, size_t slot, const char *name) {
    if (has_slot(method, slot) && has_arguments(Ours{}, method))
        return 0;
    fprintf(stderr, "%s is declared wrongly\n", name);
    return 1;
}

#define CHECK_METHOD(owner, name, slot, ...)                                                       \
    faults += count_faults<fr_##owner##_##name>(&owner::name, slot, #owner "::" #name);

int main() {
    int faults = 0;
    CHECK_METHOD(IUnknown, Release, FR_SLOT_IUnknown_Release)
    FR_D3D_METHODS(CHECK_METHOD)
    FR_DML_METHODS(CHECK_METHOD)
    return faults != 0;
}
