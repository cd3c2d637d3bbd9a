/* MaxPool, AveragePool and LpPool. */
#ifndef FR_OPS_CONV_POOL_H
#define FR_OPS_CONV_POOL_H

#include "ops/conv/image.h"

typedef enum fr_pool_kind { FR_POOL_MAX, FR_POOL_AVERAGE, FR_POOL_LP } fr_pool_kind;

typedef struct fr_pool_attrs {
    fr_window_attrs window;
    fr_pool_kind kind;
    bool counts_padding;
    bool indexes_column_major;
    double power;
    bool is_channels_last; /* set by the CPU provider, for float32 maxima and averages only */
} fr_pool_attrs;

/* The order of a norm, which was a float in opset 1. */
double fr_pool_parse_power(fr_parser *parser);

bool fr_pool_suits_planes(const fr_pool_attrs *pool, const fr_window *window);
fr_status fr_pool_planes(fr_call *call, const fr_window *window);

#endif
