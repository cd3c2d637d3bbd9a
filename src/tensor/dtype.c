#include "tensor/dtype.h"

typedef struct dtype_facts {
    const char *name;
    int bits;
} dtype_facts;

static const dtype_facts facts[FR_DTYPE_COUNT] = {
    [FR_UNDEFINED] = {"undefined", 0},
    [FR_FLOAT32] = {"float", 32},
    [FR_UINT8] = {"uint8", 8},
    [FR_INT8] = {"int8", 8},
    [FR_UINT16] = {"uint16", 16},
    [FR_INT16] = {"int16", 16},
    [FR_INT32] = {"int32", 32},
    [FR_INT64] = {"int64", 64},
    [FR_STRING] = {"string", 8 * sizeof(fr_string)},
    [FR_BOOL] = {"bool", 8},
    [FR_FLOAT16] = {"float16", 16},
    [FR_FLOAT64] = {"double", 64},
    [FR_UINT32] = {"uint32", 32},
    [FR_UINT64] = {"uint64", 64},
    [FR_COMPLEX64] = {"complex64", 64},
    [FR_COMPLEX128] = {"complex128", 128},
    [FR_BFLOAT16] = {"bfloat16", 16},
    [FR_FLOAT8_E4M3FN] = {"float8e4m3fn", 8},
    [FR_FLOAT8_E4M3FNUZ] = {"float8e4m3fnuz", 8},
    [FR_FLOAT8_E5M2] = {"float8e5m2", 8},
    [FR_FLOAT8_E5M2FNUZ] = {"float8e5m2fnuz", 8},
    [FR_UINT4] = {"uint4", 4},
    [FR_INT4] = {"int4", 4},
    [FR_FLOAT4_E2M1] = {"float4e2m1", 4},
    [FR_FLOAT8_E8M0] = {"float8e8m0", 8},
    [FR_UINT2] = {"uint2", 2},
    [FR_INT2] = {"int2", 2},
};

static const dtype_facts *facts_of(fr_dtype dtype) {
    return &facts[(unsigned)dtype < FR_DTYPE_COUNT ? dtype : FR_UNDEFINED];
}

const char *fr_dtype_name(fr_dtype dtype) {
    return facts_of(dtype)->name;
}

int fr_dtype_bits(fr_dtype dtype) {
    return facts_of(dtype)->bits;
}

size_t fr_dtype_size(fr_dtype dtype) {
    return ((size_t)facts_of(dtype)->bits + 7) / 8;
}
