#include "optimizer/census.h"

#include <stdio.h>
#include <string.h>

#include "ops/registry.h"

/* The versions of an operator are one kind. */
static bool is_same_kind(const fr_op *a, const fr_op *b) {
    return a == b ||
           (strcmp(a->name, b->name) == 0 && strcmp(fr_op_domain(a), fr_op_domain(b)) == 0);
}

static void add_to_kind(fr_census *census, const fr_op *op, ptrdiff_t count) {
    size_t i = 0;
    while (i < census->kind_count && !is_same_kind(census->kinds[i].op, op))
        i++;
    if (i == FR_COUNT_OF(census->kinds))
        return;
    if (i == census->kind_count)
        census->kinds[census->kind_count++] = (struct fr_census_kind){op, 0};
    census->kinds[i].count += count;
}

static void mix_in(fr_census *census, uint64_t value) {
    census->fingerprint = (census->fingerprint ^ value) * 0x100000001b3;
}

static void count_graph(fr_census *census, const fr_graph *graph) {
    FR_EACH_NODE (node, graph) {
        census->node_count++;
        add_to_kind(census, node->op, 1);
        for (int i = 0; i < node->input_count; i++)
            mix_in(census, node->inputs[i].edge ? node->inputs[i].edge->id + 1 : 0);
        for (size_t i = 0; node->attrs && i < node->op->attrs_size; i++)
            mix_in(census, ((const unsigned char *)node->attrs)[i]);
        FR_EACH_SUBGRAPH (subgraph, node)
            count_graph(census, subgraph);
    }
}

void fr_take_census(const fr_logger *logger, const fr_model *model, fr_census *census) {
    census->node_count = 0;
    census->fingerprint = census->kind_count = 0;
    if (fr_log_enabled(logger, FR_LOG_INFO))
        count_graph(census, model->graph);
}

/* Lists what went, then what came. Ends with an ellipsis if there is no room for all. */
static void list_changes(const fr_census *change, char *text, size_t capacity) {
    enum { LONGEST_ITEM = 96 };
    size_t size = 0;
    for (int sign = -1; sign <= 1; sign += 2) {
        for (size_t i = 0; i < change->kind_count; i++) {
            const fr_op *op = change->kinds[i].op;
            if (change->kinds[i].count * sign <= 0)
                continue;
            if (capacity - size < 2 * (size_t)LONGEST_ITEM) {
                snprintf(text + size, LONGEST_ITEM, ", ...");
                return;
            }
            snprintf(text + size, LONGEST_ITEM, "%s %s%s%s %+td", size ? "," : ":",
                     fr_op_domain(op), fr_op_domain(op)[0] ? "." : "", op->name,
                     change->kinds[i].count);
            size += strlen(text + size);
        }
    }
}

void fr_log_pass(const fr_logger *logger, const char *name, const fr_census *before,
                 const fr_model *model) {
    if (!fr_log_enabled(logger, FR_LOG_INFO))
        return;
    fr_census change;
    fr_take_census(logger, model, &change);
    for (size_t i = 0; i < before->kind_count; i++)
        add_to_kind(&change, before->kinds[i].op, -before->kinds[i].count);
    char list[1000] = "";
    list_changes(&change, list, sizeof list);
    fr_log(logger, FR_LOG_INFO, "pass %s: %td -> %td nodes%s", name, before->node_count,
           change.node_count,
           !list[0] && change.fingerprint != before->fingerprint ? ": rewritten" : list);
}
