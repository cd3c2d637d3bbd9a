/* Compiles the branches of a draft into comparisons of keys, and chooses the columns for them. */
#include <stdlib.h>

#include "ops/ml/forest_build.h"
#include "ops/ml/lookup.h"

/* A number that keys have to tell from all others: a member of a set, or a threshold that is not a
 * float. */
typedef struct listed_value {
    double value;
    uint32_t feature;
} listed_value;

typedef struct value_list {
    const double *values; /* ascending, and lasting */
    uint32_t count;
} value_list;

typedef struct numbered_column {
    fr_key_column column;
    uint32_t number; /* by which the nodes know it so far */
} numbered_column;

typedef struct compiler {
    fr_forest_draft *draft;
    FR_VECTOR(value_list) lists;
    fr_number_table list_numbers; /* by feature */
    FR_VECTOR(numbered_column) columns;
    fr_number_table column_numbers; /* by feature, kind and variant */
} compiler;

static bool is_float(double x) {
    return (float)x == x;
}

static bool tests_membership(const fr_branch *branch) {
    return branch->mode >= FR_BRANCH_EQ;
}

static int compare_doubles(const void *a, const void *b) {
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static int compare_listed(const void *a, const void *b) {
    const listed_value *x = a, *y = b;
    if (x->feature != y->feature)
        return x->feature < y->feature ? -1 : 1;
    return compare_doubles(&x->value, &y->value);
}

/* Gives each feature among `listed` its list, without repeats. */
static fr_status make_lists(compiler *c, listed_value *listed, size_t count) {
    fr_parser *parser = c->draft->parser;
    if (count > 1)
        qsort(listed, count, sizeof *listed, compare_listed);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (!distinct || compare_listed(&listed[distinct - 1], &listed[i]))
            listed[distinct++] = listed[i];
    FR_TRY(fr_number_table_init(&c->list_numbers, parser->arena, distinct, parser->err));
    double *values = FR_NEW(c->draft->lasting, double, distinct);
    if (!values)
        return fr_out_of_memory(parser->err);
    for (size_t i = 0; i < distinct; i++) {
        uint32_t *number = fr_number_table_slot(&c->list_numbers, listed[i].feature);
        if (*number == FR_NOT_FOUND) {
            *number = (uint32_t)c->lists.count;
            if (!FR_PUSH(parser->arena, &c->lists, (value_list){.values = &values[i]}))
                return fr_out_of_memory(parser->err);
        }
        values[i] = listed[i].value;
        c->lists.items[*number].count++;
    }
    return FR_OK;
}

static fr_status list_values(compiler *c) {
    const fr_forest_draft *draft = c->draft;
    FR_VECTOR(listed_value) listed = {0};
    for (size_t i = 0; i < draft->branch_count; i++) {
        const fr_branch *branch = &draft->branches[i].branch;
        for (size_t j = 0; j < branch->value_count; j++) {
            const listed_value value = {branch->values[j], (uint32_t)branch->feature};
            if ((tests_membership(branch) || !is_float(value.value)) &&
                !FR_PUSH(draft->parser->arena, &listed, value))
                return fr_out_of_memory(draft->parser->err);
        }
    }
    return make_lists(c, listed.items, listed.count);
}

static value_list list_of(const compiler *c, const fr_branch *branch) {
    return c->lists.items[fr_number_table_get(&c->list_numbers, (uint64_t)branch->feature)];
}

/* `variant` tells apart the columns of one feature and kind. */
static fr_status use_column(compiler *c, fr_key_column column, size_t variant, uint32_t *number) {
    const uint64_t name = (uint64_t)column.feature << 32 | variant << 2 | column.kind;
    uint32_t *slot = fr_number_table_slot(&c->column_numbers, name);
    if (*slot == FR_NOT_FOUND) {
        *slot = (uint32_t)c->columns.count + 1;
        if (!FR_PUSH(c->draft->parser->arena, &c->columns, (numbered_column){column, *slot}))
            return fr_out_of_memory(c->draft->parser->err);
    }
    *number = *slot;
    return FR_OK;
}

/* Makes the node ask "x > limit?", or "x >= limit?". */
static fr_status set_comparison(compiler *c, const fr_branch *branch, double limit,
                                bool equal_is_above, bool missing_is_above, fr_draft_node *node) {
    fr_key_column column = {.feature = (uint32_t)branch->feature,
                            .missing_key = missing_is_above ? UINT32_MAX : 0,
                            .kind = equal_is_above ? FR_KEY_ROUNDED_DOWN : FR_KEY_ROUNDED_UP};
    if (!is_float(limit)) {
        const value_list list = list_of(c, branch);
        column.kind = FR_KEY_RANK;
        column.values = list.values;
        column.value_count = list.count;
    }
    node->mask = UINT32_MAX;
    node->threshold = fr_key_of_double(&column, limit) - equal_is_above;
    return use_column(c, column, missing_is_above, &node->column);
}

static fr_status compile_order(compiler *c, const fr_branch *branch, fr_draft_node *node) {
    const bool true_is_above = branch->mode == FR_BRANCH_GTE || branch->mode == FR_BRANCH_GT;
    const bool equal_is_above = branch->mode == FR_BRANCH_LT || branch->mode == FR_BRANCH_GTE;
    node->next[true_is_above] = branch->if_true;
    node->next[!true_is_above] = branch->if_false;
    return set_comparison(c, branch, branch->values[0], equal_is_above,
                          branch->missing_is_true == true_is_above, node);
}

/* Nothing compares with NaN or is in the empty set, so only a missing value can fare otherwise. */
static fr_status compile_valueless(compiler *c, const fr_branch *branch, fr_draft_node *node) {
    node->next[0] = branch->mode == FR_BRANCH_NEQ ? branch->if_true : branch->if_false;
    node->next[1] = branch->missing_is_true ? branch->if_true : branch->if_false;
    return set_comparison(c, branch, INFINITY, false, true, node);
}

/* A feature's list is cut into groups, each with a column of bits. */
static size_t group_of(value_list list, double member) {
    return fr_find_floor(list.values, list.count, member) / FR_SET_VALUES;
}

static fr_status compile_group(compiler *c, const fr_branch *branch, const double *members,
                               size_t count, fr_draft_node *node) {
    const value_list list = list_of(c, branch);
    const size_t group = group_of(list, members[0]), first = group * FR_SET_VALUES;
    const fr_key_column column = {.values = list.values + first,
                                  .value_count =
                                      (uint32_t)FR_MIN(list.count - first, FR_SET_VALUES),
                                  .feature = (uint32_t)branch->feature,
                                  .missing_key = FR_SET_MISSING,
                                  .kind = FR_KEY_BIT};
    const bool found_is_true = branch->mode != FR_BRANCH_NEQ;
    node->next[found_is_true] = branch->if_true;
    node->next[!found_is_true] = branch->if_false;
    node->mask = branch->missing_is_true == found_is_true ? FR_SET_MISSING : 0;
    for (size_t i = 0; i < count; i++)
        node->mask |= fr_key_of_double(&column, members[i]);
    c->draft->forest->has_sets = true;
    return use_column(c, column, group, &node->column);
}

/* Members of several groups take a binary search for the group, in new nodes. */
static fr_status compile_members(compiler *c, const fr_branch *branch, const double *members,
                                 size_t count, fr_draft_node *node) {
    const value_list list = list_of(c, branch);
    const size_t low = group_of(list, members[0]), high = group_of(list, members[count - 1]);
    if (low == high)
        return compile_group(c, branch, members, count, node);
    const double limit = list.values[((low + high) / 2 + 1) * FR_SET_VALUES - 1];
    const size_t lower_count = fr_find_floor(members, count, limit) + 1;
    fr_draft_node *halves = &c->draft->nodes[c->draft->node_count];
    node->next[0] = (uint32_t)c->draft->node_count++;
    node->next[1] = (uint32_t)c->draft->node_count++;
    FR_TRY(compile_members(c, branch, members, lower_count, &halves[0]));
    FR_TRY(compile_members(c, branch, members + lower_count, count - lower_count, &halves[1]));
    return set_comparison(c, branch, limit, false, false, node);
}

static fr_status compile_branch(compiler *c, const fr_branch *branch, fr_draft_node *node) {
    if (!branch->value_count)
        return compile_valueless(c, branch, node);
    if (!tests_membership(branch))
        return compile_order(c, branch, node);
    qsort(branch->values, branch->value_count, sizeof(double), compare_doubles);
    return compile_members(c, branch, branch->values, branch->value_count, node);
}

/* A feature has at most six columns that compare, and a node needs only one. */
static size_t most_columns(const compiler *c) {
    const fr_forest_draft *draft = c->draft;
    const size_t features = draft->forest->scoring.least_features;
    size_t count = FR_MIN(fr_size_mul(features, 6), draft->branch_count);
    for (size_t i = 0; i < c->lists.count; i++)
        count += 2 + fr_ceil_div(c->lists.items[i].count, FR_SET_VALUES);
    return count;
}

static int compare_columns(const void *a, const void *b) {
    const uint32_t x = ((const numbered_column *)a)->column.feature;
    const uint32_t y = ((const numbered_column *)b)->column.feature;
    return (x > y) - (x < y);
}

/* In the order of the features, so that a row is read from start to end. Column 0 is the leaves'.
 */
static fr_status place_columns(compiler *c) {
    fr_forest_draft *draft = c->draft;
    const size_t count = c->columns.count;
    fr_key_column *columns = FR_NEW(draft->lasting, fr_key_column, count + 1);
    uint32_t *places = FR_NEW(draft->parser->arena, uint32_t, count + 1);
    if (!columns || !places)
        return fr_out_of_memory(draft->parser->err);
    if (count > 1)
        qsort(c->columns.items, count, sizeof(numbered_column), compare_columns);
    for (uint32_t i = 0; i < count; i++) {
        columns[i + 1] = c->columns.items[i].column;
        places[c->columns.items[i].number] = i + 1;
    }
    for (size_t i = 0; i < draft->node_count; i++)
        draft->nodes[i].column = places[draft->nodes[i].column];
    draft->forest->columns = columns;
    draft->forest->column_count = count + 1;
    return FR_OK;
}

fr_status fr_forest_compile_branches(fr_forest_draft *draft) {
    fr_parser *parser = draft->parser;
    compiler c = {.draft = draft};
    FR_TRY(list_values(&c));
    FR_TRY(fr_number_table_init(&c.column_numbers, parser->arena, most_columns(&c), parser->err));
    for (size_t i = 0; i < draft->branch_count; i++)
        FR_TRY(
            compile_branch(&c, &draft->branches[i].branch, &draft->nodes[draft->branches[i].node]));
    return place_columns(&c);
}
