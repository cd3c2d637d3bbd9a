/* What the CPU provider's rewrites ask about quantised values. */
#ifndef FR_PROVIDERS_CPU_QUANTIZED_H
#define FR_PROVIDERS_CPU_QUANTIZED_H

#include "ops/quantize/fused.h"

/* Reads a QuantizeLinear or DequantizeLinear between float32 and bytes, which has one constant,
 * positive scale. False for any other node, and for NULL. */
bool fr_read_quantizer(const fr_node *node, fr_byte_scaling *scaling);
bool fr_read_dequantizer(const fr_node *node, fr_byte_scaling *scaling);

static inline bool fr_same_scaling(fr_byte_scaling a, fr_byte_scaling b) {
    return a.dtype == b.dtype && a.scale == b.scale && a.zero_point == b.zero_point;
}

/* NULL unless the node is one of fused.h's. */
fr_integer_epilogue *fr_integer_epilogue_of(const fr_node *node);

#endif
