/* Conv and ConvTranspose. Every float32 path computes with the channels last; the CPU provider
 * keeps whole chains of operators in that layout through fr_op_fused_conv. */
#ifndef FR_OPS_CONV_CONV_H
#define FR_OPS_CONV_CONV_H

#include "ops/conv/image.h"
#include "ops/linalg/coarse.h"

typedef struct fr_conv_attrs {
    fr_window_attrs window;
    int64_t groups;
    bool reads_channels_last, writes_channels_last;
    bool allows_winograd; /* which rounds differently */
    fr_activation activation;
    fr_packed packed;
    fr_coarse coarse;
} fr_conv_attrs;

fr_status fr_conv_parse(fr_parser *parser, void *attrs);

/* The shape rule, for an input and weights of known rank. */
fr_status fr_conv_infer_shape(fr_inference *inference, const fr_conv_attrs *conv, const fr_info *x,
                              const fr_info *w, fr_dtype dtype, fr_info *y);

/* Packs the weights, which are this input, if they are constant. */
fr_status fr_conv_prepare(fr_preparer *preparer, int input, fr_conv_attrs *conv);

/* Not in the registry: takes an fr_conv_attrs as it is, and a residual as input 3, which is laid
 * out like a channels-last output and is added before the activation. */
extern const fr_op fr_op_fused_conv;
#define FR_CONV_RESIDUAL 3

/* Whether weights of this shape take the depthwise path, which has no residual. */
bool fr_conv_is_depthwise(const fr_conv_attrs *conv, const fr_value *w);

/* One convolution, as its paths see it. */
typedef struct fr_convolution {
    const fr_conv_attrs *attrs;
    fr_window window;
    size_t batch, groups, group_inputs, group_outputs; /* the last two count channels */
    fr_packed weights;
    const float *bias, *residual; /* either may be NULL */
    float *y;                     /* channels-last */
} fr_convolution;

/* Fills in all but `y`, from a call of a convolution. */
fr_status fr_conv_describe(fr_call *call, fr_convolution *conv);

fr_status fr_conv_dense(fr_call *call, const fr_convolution *given);
fr_status fr_conv_transposed(fr_call *call, const fr_convolution *conv);
fr_status fr_conv_depthwise(fr_call *call, const fr_convolution *conv);

/* Whether a transposed convolution takes the phases of its last axis together, and the weights'
 * packed form for that. */
bool fr_conv_can_merge_phases(const fr_conv_attrs *conv, const fr_value *w);
fr_status fr_conv_pack_merged(fr_preparer *preparer, int input, fr_packed *packed);

/* For a path whose tiles only clamp: applies any other activation to the whole output. */
void fr_conv_activate_output(fr_call *call, const fr_convolution *conv);

/* Reads its operands from the call, with the channels first. */
void fr_conv_f64(fr_call *call, const fr_convolution *conv);

#endif
