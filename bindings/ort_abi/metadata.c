/* A model's metadata: a copy, since it may outlive its session. */
#include <stdlib.h>

#include "session.h"

struct OrtModelMetadata {
    OrtKeyValuePairs fields, properties;
    int64_t version;
};

static OrtStatus *copy_texts(OrtModelMetadata *metadata, const fr_model_info *info) {
    TRY(ort_pairs_add(&metadata->fields, "ProducerName", info->producer_name));
    TRY(ort_pairs_add(&metadata->fields, "GraphName", info->graph_name));
    TRY(ort_pairs_add(&metadata->fields, "GraphDescription", info->graph_description));
    TRY(ort_pairs_add(&metadata->fields, "Domain", info->domain));
    TRY(ort_pairs_add(&metadata->fields, "Description", info->description));
    for (size_t i = 0; i < info->property_count; i++)
        TRY(ort_pairs_put(&metadata->properties, info->properties[i].key,
                          info->properties[i].value));
    return NULL;
}

OrtStatus *ort_SessionGetModelMetadata(const OrtSession *session, OrtModelMetadata **out) {
    REQUIRE(session, out);
    const fr_model_info *info = fr_session_info(session->session);
    TRY(CREATE(out, (OrtModelMetadata){.version = info->model_version}));
    OrtStatus *status = copy_texts(*out, info);
    if (status) {
        ort_ReleaseModelMetadata(*out);
        *out = NULL;
    }
    return status;
}

void ort_ReleaseModelMetadata(OrtModelMetadata *metadata) {
    if (!metadata)
        return;
    ort_pairs_deinit(&metadata->fields);
    ort_pairs_deinit(&metadata->properties);
    free(metadata);
}

OrtStatus *ort_ModelMetadataGetProducerName(const OrtModelMetadata *metadata,
                                            OrtAllocator *allocator, char **out) {
    REQUIRE(metadata, allocator, out);
    return ort_give_text(allocator, ort_pairs_get(&metadata->fields, "ProducerName"), out);
}

OrtStatus *ort_ModelMetadataGetGraphName(const OrtModelMetadata *metadata, OrtAllocator *allocator,
                                         char **out) {
    REQUIRE(metadata, allocator, out);
    return ort_give_text(allocator, ort_pairs_get(&metadata->fields, "GraphName"), out);
}

OrtStatus *ort_ModelMetadataGetGraphDescription(const OrtModelMetadata *metadata,
                                                OrtAllocator *allocator, char **out) {
    REQUIRE(metadata, allocator, out);
    return ort_give_text(allocator, ort_pairs_get(&metadata->fields, "GraphDescription"), out);
}

OrtStatus *ort_ModelMetadataGetDomain(const OrtModelMetadata *metadata, OrtAllocator *allocator,
                                      char **out) {
    REQUIRE(metadata, allocator, out);
    return ort_give_text(allocator, ort_pairs_get(&metadata->fields, "Domain"), out);
}

OrtStatus *ort_ModelMetadataGetDescription(const OrtModelMetadata *metadata,
                                           OrtAllocator *allocator, char **out) {
    REQUIRE(metadata, allocator, out);
    return ort_give_text(allocator, ort_pairs_get(&metadata->fields, "Description"), out);
}

OrtStatus *ort_ModelMetadataGetVersion(const OrtModelMetadata *metadata, int64_t *out) {
    REQUIRE(metadata, out);
    *out = metadata->version;
    return NULL;
}

OrtStatus *ort_ModelMetadataLookupCustomMetadataMap(const OrtModelMetadata *metadata,
                                                    OrtAllocator *allocator, const char *key,
                                                    char **out) {
    REQUIRE(metadata, allocator, key, out);
    const char *value = ort_pairs_get(&metadata->properties, key);
    *out = NULL;
    return value ? ort_give_text(allocator, value, out) : NULL;
}

OrtStatus *ort_ModelMetadataGetCustomMetadataMapKeys(const OrtModelMetadata *metadata,
                                                     OrtAllocator *allocator, char ***out,
                                                     int64_t *count) {
    REQUIRE(metadata, allocator, out, count);
    const OrtKeyValuePairs *properties = &metadata->properties;
    char **keys;
    TRY(ort_allocate(allocator, properties->count * sizeof *keys, &keys));
    for (size_t i = 0; i < properties->count; i++) {
        OrtStatus *status = ort_give_text(allocator, properties->keys[i], &keys[i]);
        if (!status)
            continue;
        while (i--)
            allocator->Free(allocator, keys[i]);
        allocator->Free(allocator, keys);
        return status;
    }
    *out = keys;
    *count = (int64_t)properties->count;
    return NULL;
}
