// cuBLASLt's products, in plain loops. The descriptions are the real library's, which checks their
// attributes as they are set, and they are read back through it.
#include <cublasLt.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "stand_in.h"

namespace {

constexpr size_t WANTED_WORKSPACE_BYTES = 4096;

template <class T, class Getter, class Object, class Attribute>
T get(Getter getter, Object object, Attribute attribute) {
    T value{};
    size_t size;
    REQUIRE(getter(object, attribute, &value, sizeof value, &size) == CUBLAS_STATUS_SUCCESS,
            "an attribute cannot be read");
    return value;
}

#define OF_LAYOUT(type, name)                                                                      \
    get<type>(cublasLtMatrixLayoutGetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_##name)
#define OF_OPERATION(type, name)                                                                   \
    get<type>(cublasLtMatmulDescGetAttribute, operation, CUBLASLT_MATMUL_DESC_##name)
#define OF_PREFERENCE(type, attribute)                                                             \
    get<type>(cublasLtMatmulPreferenceGetAttribute, preference, attribute)

// Column-major, and perhaps seen transposed.
struct Matrix {
    uint32_t type;
    int64_t rows, columns, row_step, column_step, batch_step, batch_count;

    Matrix(cublasLtMatrixLayout_t layout, bool is_transposed)
        : type(OF_LAYOUT(uint32_t, TYPE)), rows(OF_LAYOUT(int64_t, ROWS)),
          columns(OF_LAYOUT(int64_t, COLS)), row_step(1), column_step(OF_LAYOUT(int64_t, LD)),
          batch_step(OF_LAYOUT(int64_t, STRIDED_BATCH_OFFSET)),
          batch_count(OF_LAYOUT(int32_t, BATCH_COUNT)) {
        REQUIRE(rows > 0 && columns > 0 && column_step >= rows,
                "a matrix is empty, or its columns overlap");
        if (is_transposed) {
            std::swap(rows, columns);
            std::swap(row_step, column_step);
        }
    }

    size_t element_bytes() const {
        return type == CUDA_R_32F ? 4 : 2;
    }

    int64_t index(int64_t batch, int64_t row, int64_t column) const {
        return batch * batch_step + row * row_step + column * column_step;
    }

    size_t size_bytes() const {
        return (index(batch_count - 1, rows - 1, columns - 1) + 1) * element_bytes();
    }

    float read(const void *data, int64_t i) const {
        return type == CUDA_R_32F   ? ((const float *)data)[i]
               : type == CUDA_R_16F ? __half2float(((const __half *)data)[i])
                                    : __bfloat162float(((const __nv_bfloat16 *)data)[i]);
    }

    void write(void *data, int64_t i, float x) const {
        if (type == CUDA_R_32F)
            ((float *)data)[i] = x;
        else if (type == CUDA_R_16F)
            ((__half *)data)[i] = __float2half_rn(x);
        else
            ((__nv_bfloat16 *)data)[i] = __float2bfloat16_rn(x);
    }
};

struct Product {
    Matrix a, b, c, d;
    int32_t compute_type;
    uint32_t epilogue;
    const void *bias;

    Product(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a_layout,
            cublasLtMatrixLayout_t b_layout, cublasLtMatrixLayout_t c_layout,
            cublasLtMatrixLayout_t d_layout)
        : a(a_layout, OF_OPERATION(int32_t, TRANSA) == CUBLAS_OP_T),
          b(b_layout, OF_OPERATION(int32_t, TRANSB) == CUBLAS_OP_T), c(c_layout, false),
          d(d_layout, false), compute_type(OF_OPERATION(int32_t, COMPUTE_TYPE)),
          epilogue(OF_OPERATION(uint32_t, EPILOGUE)),
          bias(OF_OPERATION(const void *, BIAS_POINTER)) {
        REQUIRE(a.rows == d.rows && b.columns == d.columns && a.columns == b.rows &&
                    c.rows == d.rows && c.columns == d.columns,
                "the shapes do not fit");
        for (const Matrix *m : {&a, &b, &c})
            REQUIRE(m->type == d.type && m->batch_count == d.batch_count,
                    "the types or batches differ");
        REQUIRE(OF_OPERATION(int32_t, SCALE_TYPE) == CUDA_R_32F, "the scale must be a float");
        REQUIRE(compute_type == CUBLAS_COMPUTE_32F || (is_tf32() && d.type == CUDA_R_32F),
                "the computing type does not suit the matrices");
        REQUIRE(epilogue == CUBLASLT_EPILOGUE_DEFAULT || !(epilogue & ~CUBLASLT_EPILOGUE_RELU_BIAS),
                "the epilogue is not known here");
        REQUIRE(!bias == !(epilogue & CUBLASLT_EPILOGUE_BIAS),
                "the bias and the epilogue disagree");
    }

    bool is_tf32() const {
        return compute_type == CUBLAS_COMPUTE_32F_FAST_TF32;
    }

    // An algorithm serves only the problem that it was chosen for.
    uint64_t fingerprint() const {
        uint64_t hash = epilogue;
        for (const Matrix *m : {&a, &b, &d})
            for (const int64_t number : {m->rows, m->columns, m->row_step, m->batch_step,
                                         m->batch_count, (int64_t)m->type, (int64_t)compute_type})
                hash = hash * 1000003 + number;
        return hash;
    }

    // TF32 has ten bits after the point.
    float operand(const Matrix &m, const void *data, int64_t i) const {
        const float x = m.read(data, i);
        return is_tf32() && x == x
                   ? __builtin_bit_cast(float,
                                        (__builtin_bit_cast(uint32_t, x) + 0x1000) & ~0x1FFFU)
                   : x;
    }

    void compute(int64_t batch, float alpha, const void *a_data, const void *b_data, float beta,
                 const void *c_data, void *d_data) const {
        std::vector<float> left(a.rows * a.columns), sums(d.rows);
        for (int64_t k = 0; k < a.columns; k++)
            for (int64_t i = 0; i < a.rows; i++)
                left[k * a.rows + i] = operand(a, a_data, a.index(batch, i, k));
        for (int64_t j = 0; j < d.columns; j++) {
            std::fill(sums.begin(), sums.end(), 0.0F);
            for (int64_t k = 0; k < a.columns; k++) {
                const float right = operand(b, b_data, b.index(batch, k, j));
                for (int64_t i = 0; i < d.rows; i++)
                    sums[i] += left[k * a.rows + i] * right;
            }
            for (int64_t i = 0; i < d.rows; i++) {
                const float x = alpha * sums[i] +
                                (beta ? beta * c.read(c_data, c.index(batch, i, j)) : 0) +
                                (bias ? d.read(bias, i) : 0);
                d.write(d_data, d.index(batch, i, j),
                        epilogue & CUBLASLT_EPILOGUE_RELU && !(x > 0) ? 0 : x);
            }
        }
    }
};

// What the stand-in keeps in a cublasLtMatmulAlgo_t.
enum { FINGERPRINT, WORKSPACE, FIRST_ALIGNMENT };

void require_operand(const Matrix &m, const void *data, uint64_t alignment, const Matrix &d,
                     const void *d_data) {
    const char *begin = (const char *)data, *d_begin = (const char *)d_data;
    require_device_range("cublasLtMatmul", data, m.size_bytes());
    REQUIRE((uintptr_t)data % alignment == 0 && m.batch_step * m.element_bytes() % alignment == 0,
            "a matrix is less aligned than was promised");
    REQUIRE(!d_data || begin + m.size_bytes() <= d_begin || d_begin + d.size_bytes() <= begin,
            "the result overlaps an operand");
}

} // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    check_context(__func__);
    *handle = (cublasLtHandle_t)&state_lock;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t) {
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t
cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                               cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                               cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                               cublasLtMatmulPreference_t preference, int wanted_count,
                               cublasLtMatmulHeuristicResult_t results[], int *count) {
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    check_context(__func__);
    REQUIRE(handle && wanted_count > 0, "there is no handle, or no room for a result");
    const uint64_t fingerprint = Product(operation, a, b, c, d).fingerprint();
    variable("heuristics")++;
    *count = !variable("refuses_products");
    if (!*count)
        return CUBLAS_STATUS_NOT_SUPPORTED;
    *results = {};
    results->workspaceSize = std::min(
        WANTED_WORKSPACE_BYTES, OF_PREFERENCE(size_t, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES));
    uint64_t *kept = results->algo.data;
    kept[FINGERPRINT] = fingerprint;
    kept[WORKSPACE] = results->workspaceSize;
    kept += FIRST_ALIGNMENT;
    for (const auto attribute :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
        *kept++ = OF_PREFERENCE(uint32_t, attribute);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *given_algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    const std::lock_guard<std::recursive_mutex> guard(state_lock);
    if (check_context(__func__))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    const Product p(operation, a_layout, b_layout, c_layout, d_layout);
    const cublasLtMatmulAlgo_t algorithm = *given_algorithm;
    REQUIRE(handle && algorithm.data[FINGERPRINT] == p.fingerprint(),
            "the algorithm is another product's");
    REQUIRE(workspace_bytes >= algorithm.data[WORKSPACE] && (uintptr_t)workspace % 256 == 0,
            "the workspace is too small, or not aligned");
    variable("products")++;
    variable("tf32_products") += p.is_tf32();
    enqueue(stream, [=, a_factor = *(const float *)alpha, c_factor = *(const float *)beta] {
        const uint64_t *alignments = algorithm.data + FIRST_ALIGNMENT;
        require_operand(p.a, a, alignments[0], p.d, d);
        require_operand(p.b, b, alignments[1], p.d, d);
        require_operand(p.c, c, alignments[2], p.d, c == d ? nullptr : d);
        require_operand(p.d, d, alignments[3], p.d, nullptr);
        if (p.bias)
            require_device_range("cublasLtMatmul", p.bias, p.d.rows * p.d.element_bytes());
        if (workspace_bytes) {
            require_device_range("cublasLtMatmul", workspace, workspace_bytes);
            memset(workspace, 0xFF, workspace_bytes);
        }
        for (int64_t batch = 0; batch < p.d.batch_count; batch++)
            p.compute(batch, a_factor, a, b, c_factor, c, d);
    });
    return CUBLAS_STATUS_SUCCESS;
}
