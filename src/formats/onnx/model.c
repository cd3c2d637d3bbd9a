/* A ModelProto: its metadata, and the versions of the operator sets that it imports. */
#include "formats/onnx/onnx.h"
#include "formats/onnx/reader.h"

/* Earlier models have no imports, and mean version 1. */
#define FIRST_IR_WITH_OPSETS 3

/* Like ONNX Runtime, take a domain that is used but not imported to be recent. */
#define ASSUMED_DEFAULT_OPSET 26
#define ASSUMED_ML_OPSET 5

static fr_string domain_of(fr_string import) {
    return fr_canonical_domain(fr_pb_bytes(import, OPSET_DOMAIN));
}

/* Of two imports of one domain, the later wins. */
fr_status fr_onnx_read_opsets(fr_loader *l, fr_string message, uint32_t field, fr_table *opsets) {
    FR_EACH_FIELD (import, message, field) {
        const fr_string domain = domain_of(import);
        const int64_t version = fr_pb_int(import, OPSET_VERSION, 0);
        FR_TRY(fr_loader_remember(l, opsets, domain, &version, sizeof version));
    }
    return FR_OK;
}

int64_t fr_onnx_opset(const fr_onnx_place *place, fr_string domain) {
    domain = fr_canonical_domain(domain);
    const int64_t *version =
        place->call ? fr_table_get(&place->call->opsets, domain.data, domain.size) : NULL;
    if (!version)
        version = fr_table_get(&place->reader->opsets, domain.data, domain.size);
    if (version)
        return *version;
    if (!place->reader->opsets.count)
        return 1;
    return !domain.size                       ? ASSUMED_DEFAULT_OPSET
           : fr_text_is(domain, "ai.onnx.ml") ? ASSUMED_ML_OPSET
                                              : 1;
}

static fr_status describe_opsets(fr_onnx_reader *reader, fr_string model) {
    fr_loader *l = reader->loader;
    fr_table listed = {0};
    FR_EACH_FIELD (import, model, MODEL_OPSET_IMPORT) {
        const fr_string domain = domain_of(import);
        if (fr_table_get(&listed, domain.data, domain.size))
            continue;
        const int64_t *version = fr_table_get(&reader->opsets, domain.data, domain.size);
        FR_TRY(fr_loader_remember(l, &listed, domain, version, sizeof *version));
        FR_TRY(fr_describe_opset(l, domain, *version));
    }
    return FR_OK;
}

static fr_status describe(fr_onnx_reader *reader, fr_string model, fr_string graph) {
    fr_loader *l = reader->loader;
    const fr_model_header header = {.producer_name = fr_pb_bytes(model, MODEL_PRODUCER_NAME),
                                    .producer_version = fr_pb_bytes(model, MODEL_PRODUCER_VERSION),
                                    .domain = fr_pb_bytes(model, MODEL_DOMAIN),
                                    .description = fr_pb_bytes(model, MODEL_DOC_STRING),
                                    .graph_name = fr_pb_bytes(graph, GRAPH_NAME),
                                    .graph_description = fr_pb_bytes(graph, GRAPH_DOC_STRING),
                                    .ir_version = fr_pb_int(model, MODEL_IR_VERSION, 0),
                                    .model_version = fr_pb_int(model, MODEL_VERSION, INT64_MAX)};
    if (!fr_pb_has(model, MODEL_IR_VERSION))
        return fr_fail(l->err, FR_FAIL, "it has no IR version");
    if (!reader->opsets.count && header.ir_version >= FIRST_IR_WITH_OPSETS)
        return fr_fail(l->err, FR_FAIL, "it imports no opset, so it may be cut off");
    FR_TRY(fr_describe_model(l, &header));
    FR_EACH_FIELD (entry, model, MODEL_METADATA)
        FR_TRY(fr_describe_property(l, fr_pb_bytes(entry, ENTRY_KEY),
                                    fr_pb_bytes(entry, ENTRY_VALUE)));
    return describe_opsets(reader, model);
}

fr_status fr_onnx_read(fr_loader *l, fr_string model) {
    fr_onnx_reader reader = {.loader = l};
    const fr_string graph = fr_pb_bytes(model, MODEL_GRAPH);
    FR_TRY(fr_onnx_read_opsets(l, model, MODEL_OPSET_IMPORT, &reader.opsets));
    FR_TRY(describe(&reader, model, graph));
    FR_TRY(fr_onnx_index_functions(&reader, model));
    fr_scope scope = {.graph = l->model->graph};
    return fr_onnx_read_graph(&(fr_onnx_place){.reader = &reader, .scope = &scope}, graph);
}
