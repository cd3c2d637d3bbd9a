/* ONNX Runtime's custom operators, as those of ferrule.h. Several OrtCustomOps may share a name and
 * differ in their types, so one fr_custom_operator stands for them all and chooses for each node.
 */
#ifndef FR_ORT_ABI_CUSTOM_H
#define FR_ORT_ABI_CUSTOM_H

#include "session_options.h"

/* The API versions in which OrtCustomOp gained members. */
enum {
    FIRST_VERSION_WITH_OPTIONALS = 8,
    FIRST_VERSION_WITH_VARIADICS = 14,
    FIRST_VERSION_WITH_STATUSES = 16,
    FIRST_VERSION_WITH_SHAPES = 17 /* and with opsets */
};

/* ---- custom_domain.c ---- */

/* Makes `target` share the domains of `source`. */
OrtStatus *ort_custom_domains_share(OrtSessionOptions *target, const OrtSessionOptions *source);
void ort_custom_domains_release(OrtSessionOptions *options);

/* Adds the operators to `target`, which borrows `options` until its last session is created. */
OrtStatus *ort_custom_ops_apply(const OrtSessionOptions *options, fr_options *target);

/* A walk over the options' operators for the CPU. Starts zeroed but for `options`. */
typedef struct ort_custom_walk {
    const OrtSessionOptions *options;
    size_t domain_index, next_op_index;
    const char *domain;
    const OrtCustomOp *op;
} ort_custom_walk;

bool ort_custom_walk_next(ort_custom_walk *walk);

/* The same, skipping those with another domain or name. */
bool ort_custom_walk_next_named(ort_custom_walk *walk, const char *domain, const char *name);

/* ---- custom_signature.c ---- */

int ort_custom_since_opset(const OrtCustomOp *op);

/* What the operator says of its input or output at a node's position. */
typedef struct ort_parameter {
    fr_dtype dtype; /* FR_UNDEFINED for any */
    bool is_required, is_variadic;
    bool is_uniform; /* false for variadic ones that may each have another type */
} ort_parameter;

ort_parameter ort_custom_input(const OrtCustomOp *op, size_t index);
ort_parameter ort_custom_output(const OrtCustomOp *op, size_t index);

/* Whether the operator can serve the node: by the tensors of a run or, if `inputs` is NULL, by what
 * is known before. If not, says why. */
bool ort_custom_fits(const OrtCustomOp *op, const fr_custom_node *node,
                     const fr_value *const *inputs, fr_error *objection);

/* An output's type as the operator fixes it or the file declares it; else FR_UNDEFINED. */
fr_dtype ort_custom_stated_dtype(const OrtCustomOp *op, const fr_custom_node *node, size_t index);

/* Failing all else, an output has the type of the last input that may have any. */
fr_dtype ort_custom_inherited_dtype(const OrtCustomOp *op, const fr_custom_node *node,
                                    const fr_value *const *inputs);

/* ---- custom_kernel.c ---- */

/* Everything but its name; `options` are its user data. */
fr_custom_operator ort_custom_definition(const OrtSessionOptions *options);

/* Lasts as long as the session. */
struct OrtKernelInfo {
    const fr_custom_node *node;
    const OrtCustomOp *op;
    const OrtKeyValuePairs *config;
    OrtValue *const *constants; /* by input */
};

/* ---- custom_attributes.c ---- */

/* NULL if there is none. */
const fr_custom_attribute *ort_custom_attribute(const fr_custom_node *node, const char *name);

/* ---- custom_context.c ---- */

OrtStatus *ort_custom_compute(const OrtCustomOp *op, void *kernel, fr_custom_call *call);

/* ---- custom_shapes.c ---- */

OrtStatus *ort_custom_infer(const OrtCustomOp *op, fr_custom_node *node);

/* The type of an output that a run is about to make. */
OrtStatus *ort_custom_output_dtype(const OrtCustomOp *op, const fr_custom_call *call, size_t index,
                                   fr_dtype *dtype);

/* Describes an operand in ONNX Runtime's terms, with names in place of labels. */
typedef struct ort_operand_port {
    fr_port port;
    int64_t dims[32];
    const char *dim_names[32];
    char texts[32][sizeof "size9223372036854775807"];
} ort_operand_port;

void ort_operand_port_init(ort_operand_port *described, const fr_custom_operand *operand);

#endif
