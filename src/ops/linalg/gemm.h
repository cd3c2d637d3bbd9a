#ifndef FR_OPS_LINALG_GEMM_H
#define FR_OPS_LINALG_GEMM_H

#include "ops/linalg/product.h"

typedef struct fr_gemm_attrs {
    bool transposes_a, transposes_b;
    float alpha, beta;
    fr_packed packed_b;
} fr_gemm_attrs;

fr_status fr_gemm_parse(fr_parser *parser, void *attrs);

#endif
