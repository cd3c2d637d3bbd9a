/* What the parts of the ONNX reader share. A message is the fr_string of its bytes. */
#ifndef FR_FORMATS_ONNX_READER_H
#define FR_FORMATS_ONNX_READER_H

#include "formats/loader.h"
#include "formats/onnx/fields.h"
#include "formats/protobuf.h"

typedef struct fr_onnx_reader {
    fr_loader *loader;
    fr_table opsets;    /* the model's imports: a domain's int64_t version */
    fr_table functions; /* by domain, name and overload */
    size_t inlined_bytes, inlined_node_count;
} fr_onnx_reader;

/* Where a node is written. */
typedef struct fr_onnx_place {
    fr_onnx_reader *reader;
    fr_scope *scope;
    const struct fr_onnx_call *call; /* NULL outside functions */
} fr_onnx_place;

/* An AttributeProto that is no reference, and the place whose names a graph in it sees. */
typedef struct fr_onnx_argument {
    fr_string attribute;
    const fr_onnx_place *place;
} fr_onnx_argument;

/* One call of a model-local function. */
typedef struct fr_onnx_call {
    const struct fr_onnx_call *caller;
    const struct fr_onnx_function *function;
    fr_string name;     /* of the calling node, qualified */
    fr_table opsets;    /* the function's imports */
    fr_table arguments; /* fr_onnx_argument by name */
} fr_onnx_call;

/* model.c */
fr_status fr_onnx_read_opsets(fr_loader *l, fr_string message, uint32_t field, fr_table *opsets);
int64_t fr_onnx_opset(const fr_onnx_place *place, fr_string domain);

/* graph.c. A node with no name goes by that of its first output. */
fr_string fr_onnx_node_name(fr_string node);
fr_status fr_onnx_read_graph(const fr_onnx_place *place, fr_string message);
fr_status fr_onnx_read_function_body(const fr_onnx_place *place, fr_string function);

/* attribute.c */
fr_status fr_onnx_read_attributes(const fr_onnx_place *place, fr_string message, fr_node *node);
fr_status fr_onnx_read_constant(const fr_onnx_place *place, fr_string node, fr_value *tensor);

/* function.c. The function found is NULL for a node that is no call. */
fr_status fr_onnx_index_functions(fr_onnx_reader *reader, fr_string model);
fr_status fr_onnx_find_function(fr_onnx_reader *reader, fr_string node,
                                const struct fr_onnx_function **function);
fr_status fr_onnx_inline(const fr_onnx_place *place, fr_string node,
                         const struct fr_onnx_function *function);

/* The node's name, after those of the calls that it is in: "call/node". */
fr_status fr_onnx_qualified_name(const fr_onnx_place *place, fr_string node, fr_string *name);

/* The argument's attribute is absent for a reference that nobody gave a value. */
fr_status fr_onnx_follow_reference(const fr_onnx_place *place, fr_string attribute,
                                   fr_onnx_argument *argument);

/* tensor.c. The tensor starts zeroed, and holds nothing after a failure. */
fr_status fr_onnx_describe_tensor(fr_loader *l, fr_string message, fr_value *tensor);
fr_status fr_onnx_read_tensor(fr_loader *l, fr_string message, fr_value *tensor);
fr_status fr_onnx_read_sparse_tensor(fr_loader *l, fr_string message, fr_value *tensor);

/* type.c */
fr_status fr_onnx_read_type(fr_loader *l, fr_string message, fr_port *type);

#endif
