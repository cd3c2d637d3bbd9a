/* Domains of custom operators, and the session options that hold them. */
#include <stdlib.h>
#include <string.h>

#include "custom.h"

/* Options share a domain, so an operator that is added later counts for them too. */
struct OrtCustomOpDomain {
    atomic_size_t references;
    const OrtCustomOp **ops;
    size_t op_count;
    char name[];
};

OrtStatus *ort_CreateCustomOpDomain(const char *name, OrtCustomOpDomain **out) {
    REQUIRE(name, out);
    const size_t size = strcmp(name, "ai.onnx") == 0 ? 0 : strlen(name);
    *out = calloc(1, sizeof **out + size + 1);
    if (!*out)
        return ort_out_of_memory();
    (*out)->references = 1;
    memcpy((*out)->name, name, size);
    return NULL;
}

void ort_ReleaseCustomOpDomain(OrtCustomOpDomain *domain) {
    if (!domain || --domain->references)
        return;
    free(domain->ops);
    free(domain);
}

OrtStatus *ort_CustomOpDomain_Add(OrtCustomOpDomain *domain, const OrtCustomOp *op) {
    REQUIRE(domain, op);
    const OrtCustomOp **grown = realloc(domain->ops, (domain->op_count + 1) * sizeof(void *));
    if (!grown)
        return ort_out_of_memory();
    domain->ops = grown;
    grown[domain->op_count++] = op;
    return NULL;
}

OrtStatus *ort_AddCustomOpDomain(OrtSessionOptions *options, OrtCustomOpDomain *domain) {
    REQUIRE(options, domain);
    OrtCustomOpDomain **grown =
        realloc(options->domains, (options->domain_count + 1) * sizeof(void *));
    if (!grown)
        return ort_out_of_memory();
    options->domains = grown;
    grown[options->domain_count++] = domain;
    domain->references++;
    return NULL;
}

OrtStatus *ort_custom_domains_share(OrtSessionOptions *target, const OrtSessionOptions *source) {
    for (size_t i = 0; i < source->domain_count; i++)
        TRY(ort_AddCustomOpDomain(target, source->domains[i]));
    return NULL;
}

void ort_custom_domains_release(OrtSessionOptions *options) {
    for (size_t i = 0; i < options->domain_count; i++)
        ort_ReleaseCustomOpDomain(options->domains[i]);
    free(options->domains);
}

/* ---- Walking over the operators ---- */

static bool is_for_cpu(const OrtCustomOp *op) {
    const char *provider = op->GetExecutionProviderType ? op->GetExecutionProviderType(op) : NULL;
    return !provider || strcmp(provider, "CPUExecutionProvider") == 0;
}

bool ort_custom_walk_next(ort_custom_walk *walk) {
    for (; walk->domain_index < walk->options->domain_count; walk->domain_index++) {
        const OrtCustomOpDomain *domain = walk->options->domains[walk->domain_index];
        walk->domain = domain->name;
        while (walk->next_op_index < domain->op_count) {
            walk->op = domain->ops[walk->next_op_index++];
            if (is_for_cpu(walk->op))
                return true;
        }
        walk->next_op_index = 0;
    }
    return false;
}

bool ort_custom_walk_next_named(ort_custom_walk *walk, const char *domain, const char *name) {
    while (ort_custom_walk_next(walk))
        if (strcmp(walk->domain, domain) == 0 && strcmp(walk->op->GetName(walk->op), name) == 0)
            return true;
    return false;
}

/* ---- Into the library's options ---- */

static bool is_complete(const OrtCustomOp *op) {
    const bool has_statuses = op->version >= FIRST_VERSION_WITH_STATUSES;
    return op->GetName && op->GetName(op) && op->GetInputType && op->GetInputTypeCount &&
           op->GetOutputType && op->GetOutputTypeCount &&
           ((has_statuses && op->CreateKernelV2) || op->CreateKernel) &&
           ((has_statuses && op->KernelComputeV2) || op->KernelCompute);
}

static bool is_first_of_its_kind(const ort_custom_walk *at) {
    ort_custom_walk walk = {.options = at->options};
    while (ort_custom_walk_next_named(&walk, at->domain, at->op->GetName(at->op)) &&
           ort_custom_since_opset(walk.op) != ort_custom_since_opset(at->op))
        continue;
    return walk.domain_index == at->domain_index && walk.next_op_index == at->next_op_index;
}

OrtStatus *ort_custom_ops_apply(const OrtSessionOptions *options, fr_options *target) {
    fr_custom_operator definition = ort_custom_definition(options);
    for (ort_custom_walk walk = {.options = options}; ort_custom_walk_next(&walk);) {
        if (!is_complete(walk.op))
            return ort_fail(ORT_INVALID_ARGUMENT,
                            "operator %zu of the domain '%.200s' lacks a required function",
                            walk.next_op_index - 1, walk.domain);
        if (!is_first_of_its_kind(&walk))
            continue;
        definition.domain = walk.domain;
        definition.name = walk.op->GetName(walk.op);
        definition.since_opset = ort_custom_since_opset(walk.op);
        fr_error err;
        TRY(ort_check(fr_options_add_operator(target, &definition, &err), &err));
    }
    return NULL;
}
