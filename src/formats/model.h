/* Reading a model, in whichever format its bytes turn out to be, and writing one.
 *
 * What is read is sorted and connected, and knows nothing of operators: model-local functions
 * are inlined, Constant nodes and initializers are constant edges, every node has a name and an
 * opset, "ai.onnx" is spelled "", and the description is complete. Constants of up to
 * FR_SMALL_CONSTANT_BYTES are aligned; larger ones may view the bytes as they lie. No edge but a
 * constant has any info. */
#ifndef FR_FORMATS_MODEL_H
#define FR_FORMATS_MODEL_H

#include "base/log.h"
#include "base/memory_cap.h"
#include "base/table.h"
#include "graph/graph.h"

#define FR_SMALL_CONSTANT_BYTES 1024

typedef enum fr_format { FR_FORMAT_BY_NAME, FR_FORMAT_ONNX, FR_FORMAT_ORT } fr_format;

typedef struct fr_read_settings {
    const fr_allocator *allocator;
    fr_memory_cap *cap;    /* if given, its limit is set to suit the model's size */
    fr_deadline *deadline; /* may be NULL */
    const fr_logger *logger;
    const char *external_data_folder; /* NULL or empty for the model's own folder */
    bool description_only;            /* external data is not opened, and the graph is of no use */
    bool reads_declared_dtypes;       /* of the values that nodes compute */
    /* What the caller supplies in place of the model's own. The data must outlive the model. */
    fr_table initializers;   /* fr_value by name */
    fr_table external_files; /* fr_source by fr_location_key */
    const char *const *required_initializers;
    size_t required_initializer_count;
} fr_read_settings;

/* "./data" and "data" are one file. */
fr_string fr_location_key(fr_string location);

fr_status fr_model_read_file(const char *path, const fr_read_settings *settings, fr_model **model,
                             fr_error *err);

/* The bytes must outlive the model. */
fr_status fr_model_read_bytes(const void *bytes, size_t size, const fr_read_settings *settings,
                              fr_model **model, fr_error *err);

typedef struct fr_write_settings {
    fr_format format;
    const char *data_name; /* empty for no data file, unless the model is too large without one */
    size_t least_external_bytes;
    const fr_opset *opsets; /* one for each domain, in which all its nodes are valid */
    size_t opset_count;
    int default_opset;
} fr_write_settings;

/* The format that was chosen, or else the one that the name suggests. */
fr_format fr_format_of(const char *path, fr_format chosen);

/* May add Identity nodes, which have no operator yet. A failure leaves existing files whole. */
fr_status fr_model_write(fr_model *model, const char *path, const fr_write_settings *settings,
                         fr_error *err);

#endif
