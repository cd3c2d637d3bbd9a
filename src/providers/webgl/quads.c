/* The code becomes a graph in which equal expressions are one node, and each node lies in the
 * outermost loop that it can. Indices are kept as a base plus a literal, which lets the items of a
 * quad meet at their base. The nodes that the results need are then listed as code again. */
#include "providers/webgl/quads.h"

#include <string.h>

#include "base/table.h"

#define MOST_UNROLLED_INSTRUCTIONS 32

typedef struct node node;

/* An instruction with nodes for terms. It has no padding, since its bytes are its identity. */
typedef struct expression {
    node *a, *b, *c;
    uint32_t number; /* A | B << 16, where those are not terms */
    uint8_t opcode, type;
    uint16_t variant;
} expression;

struct node {
    expression is;
    node *loop;    /* that it lies in, or NULL; a loop lies in itself */
    node *partner; /* a variable's assignment, or a loop's end */
    node *next, *next_to_mark;
    int depth;       /* of a loop */
    bool is_aligned; /* a multiple of four */
    bool is_live;
    fr_term term;
};

typedef node *copies[FR_TILE]; /* of one term, by item */

typedef struct rewriter {
    const fr_gpu_code *code;
    const uint8_t *kinds;
    fr_arena *arena;
    int item_count;
    copies *terms; /* by instruction; a variable has its current value */
    copies items, stored, faults;
    node *row_length, *column; /* of a tile, whose items are row * row_length + column */
    node *loop;                /* the one that is being rewritten */
    node start, *last;
    fr_table nodes;
    bool has_failed;
} rewriter;

/* ---- Nodes ---- */

/* After a failure, the list's start stands in for every node. */
static node *append(rewriter *r, expression is, node *loop) {
    node *n = FR_NEW(r->arena, node, 1);
    r->has_failed |= !n;
    if (r->has_failed)
        return &r->start;
    *n = (node){is, .loop = loop};
    return r->last = r->last->next = n;
}

static int depth_of(const node *loop) {
    return loop ? loop->depth : 0;
}

static node *inner_loop(node *loop, const node *operand) {
    return operand && depth_of(operand->loop) > depth_of(loop) ? operand->loop : loop;
}

static bool is_aligned(const rewriter *r, const expression *e) {
    switch (e->type == FR_TERM_I32 ? e->opcode : FR_OPCODE_COUNT) {
    case FR_DO_ITEM: return r->item_count >= FR_QUAD;
    case FR_DO_LITERAL: return e->number % FR_QUAD == 0;
    case FR_DO_UNIFORM: return r->kinds[e->number] == FR_SIZE_FOURFOLD;
    case FR_DO_SELECT: return e->b->is_aligned && e->c->is_aligned;
    case FR_DO_MUL: return e->a->is_aligned || e->b->is_aligned;
    case FR_DO_ADD:
    case FR_DO_SUB:
    case FR_DO_MIN:
    case FR_DO_MAX: return e->a->is_aligned && e->b->is_aligned;
    default: return false;
    }
}

static node *find(rewriter *r, expression is) {
    void **slot = fr_table_slot(&r->nodes, r->arena, &is, sizeof is);
    r->has_failed |= !slot;
    if (r->has_failed)
        return &r->start;
    if (!*slot) {
        node *n = append(r, is, inner_loop(inner_loop(inner_loop(NULL, is.a), is.b), is.c));
        n->is_aligned = is_aligned(r, &is);
        *slot = n;
    }
    return *slot;
}

/* ---- Indices ---- */

static expression on_indices(fr_opcode opcode, node *a, node *b, uint32_t number) {
    const bool compares = opcode >= FR_DO_LESS && opcode <= FR_DO_EQUAL;
    return (expression){.a = a,
                        .b = b,
                        .number = number,
                        .opcode = (uint8_t)opcode,
                        .type = compares ? FR_TERM_BOOL : FR_TERM_I32,
                        .variant = FR_TERM_I32};
}

static node *combine(rewriter *r, fr_opcode opcode, node *a, node *b) {
    return find(r, on_indices(opcode, a, b, 0));
}

static node *literal(rewriter *r, uint32_t value) {
    return find(r, on_indices(FR_DO_LITERAL, NULL, NULL, value));
}

static bool equals(const node *n, uint32_t value) {
    return n->is.opcode == FR_DO_LITERAL && n->is.number == value;
}

static node *uniform(rewriter *r, uint16_t word) {
    if (r->kinds[word] == FR_SIZE_ZERO || r->kinds[word] == FR_SIZE_ONE)
        return literal(r, r->kinds[word] == FR_SIZE_ONE);
    return find(r, on_indices(FR_DO_UNIFORM, NULL, NULL, word));
}

typedef struct position {
    node *base;
    uint32_t offset;
} position;

static position position_of(rewriter *r, node *index) {
    if (index->is.opcode == FR_DO_LITERAL)
        return (position){literal(r, 0), index->is.number};
    if (index->is.opcode == FR_DO_ADD && index->is.b->is.opcode == FR_DO_LITERAL)
        return (position){index->is.a, index->is.b->is.number};
    return (position){index, 0};
}

static node *offset_by(rewriter *r, node *base, uint32_t offset) {
    if (equals(base, 0))
        return literal(r, offset);
    return offset ? combine(r, FR_DO_ADD, base, literal(r, offset)) : base;
}

/* The start of the quad that an index lies in, if that is known; else the index itself. */
static node *round_to_quad(rewriter *r, node *index) {
    const position p = position_of(r, index);
    return p.base->is_aligned ? offset_by(r, p.base, p.offset - p.offset % FR_QUAD) : index;
}

static node *add(rewriter *r, node *a, node *b) {
    const position x = position_of(r, a), y = position_of(r, b);
    node *base = equals(x.base, 0)   ? y.base
                 : equals(y.base, 0) ? x.base
                                     : combine(r, FR_DO_ADD, x.base, y.base);
    return offset_by(r, base, x.offset + y.offset);
}

static node *subtract(rewriter *r, node *a, node *b) {
    const position x = position_of(r, a), y = position_of(r, b);
    const bool cancels_first = x.base->is.opcode == FR_DO_ADD && x.base->is.a == y.base;
    node *base = x.base == y.base    ? literal(r, 0)
                 : equals(y.base, 0) ? x.base
                 : cancels_first     ? x.base->is.b
                                     : combine(r, FR_DO_SUB, x.base, y.base);
    return offset_by(r, base, x.offset - y.offset);
}

static node *multiply(rewriter *r, node *a, node *b) {
    if (equals(a, 0) || equals(b, 1))
        return a;
    return equals(b, 0) || equals(a, 1) ? b : combine(r, FR_DO_MUL, a, b);
}

static node *quotient(rewriter *r, node *index, node *divisor) {
    if (equals(divisor, 1) || equals(index, 0))
        return index;
    node *whole = divisor->is_aligned ? round_to_quad(r, index) : index;
    if (divisor == r->row_length && whole->is.opcode == FR_DO_ADD && whole->is.b == r->column &&
        whole->is.a->is.opcode == FR_DO_MUL && whole->is.a->is.b == divisor)
        return whole->is.a->is.a;
    return combine(r, FR_DO_QUOTIENT, whole, divisor);
}

/* NULL unless a rule applies. */
static node *simplify_index(rewriter *r, const expression *e) {
    switch (e->opcode) {
    case FR_DO_UNIFORM: return uniform(r, (uint16_t)e->number);
    case FR_DO_ADD: return add(r, e->a, e->b);
    case FR_DO_SUB: return subtract(r, e->a, e->b);
    case FR_DO_MUL: return multiply(r, e->a, e->b);
    /* A quad lies wholly on one side of an aligned bound. */
    case FR_DO_LESS:
        return e->b->is_aligned ? combine(r, FR_DO_LESS, round_to_quad(r, e->a), e->b) : NULL;
    case FR_DO_LESS_OR_EQUAL:
        return e->a->is_aligned ? combine(r, FR_DO_LESS_OR_EQUAL, e->a, round_to_quad(r, e->b))
                                : NULL;
    default: return NULL;
    }
}

/* ---- Instructions ---- */

static node *choose(rewriter *r, node *condition, node *if_true, node *if_false) {
    if (if_true->is.opcode == FR_DO_SELECT && if_true->is.a == condition)
        if_true = if_true->is.b;
    if (if_true == if_false)
        return if_true;
    return find(r, (expression){condition, if_true, if_false, 0, FR_DO_SELECT, if_true->is.type,
                                FR_TERM_BOOL});
}

static node *load(rewriter *r, expression e) {
    const position p = position_of(r, e.b);
    if (e.variant == FR_INT64 || !p.base->is_aligned)
        return find(r, e);
    node *quad = find(
        r, (expression){.b = round_to_quad(r, e.b), .number = e.number, .opcode = FR_DO_FETCH});
    return find(r, (expression){.b = quad,
                                .number = e.number,
                                .opcode = FR_DO_PICK,
                                .type = e.type,
                                .variant = p.offset % FR_QUAD});
}

/* An index that was chosen to be safe would hide its quad, so the choice is made afterwards. */
static node *load_either(rewriter *r, expression e) {
    const expression index = e.b->is;
    if (index.opcode != FR_DO_SELECT || !equals(index.c, 0))
        return load(r, e);
    e.b = index.b;
    node *wanted = load(r, e);
    e.b = index.c;
    return choose(r, index.a, wanted, load(r, e));
}

static node *rewrite_expression(rewriter *r, const fr_instruction *it, int item) {
    expression e = {.opcode = it->opcode, .type = it->type, .variant = it->variant};
    if (it->opcode == FR_DO_LOAD) {
        e.b = r->terms[it->b][item];
        e.number = it->a;
        return load_either(r, e);
    }
    if (it->opcode == FR_DO_LITERAL || it->opcode == FR_DO_UNIFORM)
        e.number = it->a | (uint32_t)it->b << 16;
    else
        e.a = r->terms[it->a][item];
    if (it->opcode >= FR_DO_ADD && it->opcode <= FR_DO_EQUAL)
        e.b = r->terms[it->b][item];
    node *simple = it->variant == FR_TERM_I32 ? simplify_index(r, &e) : NULL;
    return simple ? simple : find(r, e);
}

static void rewrite_instruction(rewriter *r, int term, int item) {
    const fr_instruction *it = &r->code->instructions[term];
    node **result = &r->terms[term][item];
    switch (it->opcode) {
    case FR_DO_ITEM: *result = r->items[item]; break;
    case FR_DO_QUOTIENT: *result = quotient(r, r->terms[it->a][item], uniform(r, it->b)); break;
    case FR_DO_SELECT:
        *result = choose(r, r->terms[it->a][item], r->terms[it->b][item], r->terms[it->c][item]);
        break;
    case FR_DO_VARIABLE: *result = r->terms[it->a][item]; break;
    case FR_DO_ASSIGN: r->terms[it->a][item] = r->terms[it->b][item]; break;
    case FR_DO_STORE: r->stored[item] = r->terms[it->c][item]; break;
    case FR_DO_REPORT:
        r->faults[item] = choose(r, r->terms[it->b][item], r->terms[it->c][item], r->faults[item]);
        break;
    default: *result = rewrite_expression(r, it, item); break;
    }
}

/* ---- Loops ---- */

/* One item's copy of a variable that a loop assigns to. */
typedef struct carried {
    node **value;
    int item;
    node *variable, *before; /* the latter is its value at the start of a turn */
} carried;

typedef struct loop {
    int first, end; /* the instructions FR_DO_LOOP and FR_DO_END */
    node **counts;  /* by item */
    FR_VECTOR(carried) carried;
} loop;

static void rewrite_instructions(rewriter *r, int first, int end);

static int end_of_loop(const fr_gpu_code *code, int term) {
    for (int depth = 1; depth;) {
        const uint8_t opcode = code->instructions[++term].opcode;
        depth += (opcode == FR_DO_LOOP) - (opcode == FR_DO_END);
    }
    return term;
}

static void find_carried(rewriter *r, loop *l) {
    bool is_assigned[FR_GPU_MOST_INSTRUCTIONS] = {0};
    for (int term = l->first; term < l->end; term++)
        if (r->code->instructions[term].opcode == FR_DO_ASSIGN)
            is_assigned[r->code->instructions[term].a] = true;
    for (int term = 0; term < l->first; term++)
        for (int item = 0; is_assigned[term] && item < r->item_count; item++)
            r->has_failed |=
                !FR_PUSH(r->arena, &l->carried, (carried){&r->terms[term][item], .item = item});
}

/* Takes `step` turns from `turn` on. They have no effect for an item whose count has been reached,
 * which cannot be so for the count `bound`. */
static void take_turns(rewriter *r, const loop *l, node *turn, uint32_t step, const node *bound) {
    for (size_t i = 0; i < l->carried.count; i++)
        l->carried.items[i].before = *l->carried.items[i].value;
    for (uint32_t offset = 0; offset < step; offset++) {
        for (int item = 0; item < r->item_count; item++)
            r->terms[l->first][item] = offset_by(r, turn, offset);
        rewrite_instructions(r, l->first + 1, l->end);
    }
    for (size_t i = 0; i < l->carried.count; i++) {
        const carried *c = &l->carried.items[i];
        node *count = l->counts[c->item];
        if (count != bound)
            *c->value = choose(r, combine(r, FR_DO_LESS, turn, count), *c->value, c->before);
    }
}

static node *variable_of(rewriter *r, node *value) {
    return append(r, (expression){value, .opcode = FR_DO_VARIABLE, .type = value->is.type},
                  r->loop);
}

/* The body reads copies of the variables, which keeps what depends on them inside the loop. */
static void repeat_turns(rewriter *r, const loop *l, node *count, uint32_t step) {
    node *outer = r->loop;
    for (size_t i = 0; i < l->carried.count; i++)
        l->carried.items[i].variable = variable_of(r, *l->carried.items[i].value);
    node *turn = r->loop = append(r, on_indices(FR_DO_LOOP, count, NULL, step << 16), NULL);
    turn->loop = turn;
    turn->depth = depth_of(outer) + 1;
    turn->is_aligned = step == FR_QUAD;
    for (size_t i = 0; i < l->carried.count; i++)
        *l->carried.items[i].value = variable_of(r, l->carried.items[i].variable);

    take_turns(r, l, turn, step, count);

    for (size_t i = 0; i < l->carried.count; i++) {
        const carried *c = &l->carried.items[i];
        c->variable->partner =
            append(r, (expression){c->variable, *c->value, .opcode = FR_DO_ASSIGN}, turn);
        *c->value = c->variable;
    }
    turn->partner = append(r, (expression){turn, .opcode = FR_DO_END}, outer);
    r->loop = outer;
}

static bool is_at_most_one(const node *count) {
    if (count->is.opcode == FR_DO_SELECT)
        return is_at_most_one(count->is.b) && is_at_most_one(count->is.c);
    return equals(count, 0) || equals(count, 1);
}

static bool is_short(const fr_gpu_code *code, const loop *l) {
    for (int term = l->first + 1; term < l->end; term++)
        if (code->instructions[term].opcode == FR_DO_LOOP)
            return false;
    return l->end - l->first <= MOST_UNROLLED_INSTRUCTIONS;
}

/* The items share one loop, as long as the longest of theirs. Returns its last instruction. */
static int rewrite_loop(rewriter *r, int first) {
    loop l = {first, end_of_loop(r->code, first),
              .counts = r->terms[r->code->instructions[first].a]};
    find_carried(r, &l);
    node *longest = l.counts[0];
    bool is_single = is_at_most_one(longest);
    for (int item = 1; item < r->item_count; item++) {
        is_single &= is_at_most_one(l.counts[item]);
        if (l.counts[item] != l.counts[item - 1])
            longest = combine(r, FR_DO_MAX, longest, l.counts[item]);
    }
    if (is_single)
        take_turns(r, &l, literal(r, 0), 1, literal(r, 1));
    else
        repeat_turns(r, &l, longest, longest->is_aligned && is_short(r->code, &l) ? FR_QUAD : 1);
    return l.end;
}

static void rewrite_instructions(rewriter *r, int first, int end) {
    for (int term = first; term < end; term++) {
        if (r->code->instructions[term].opcode == FR_DO_LOOP)
            term = rewrite_loop(r, term);
        else
            for (int item = 0; item < r->item_count; item++)
                rewrite_instruction(r, term, item);
    }
}

/* ---- Back to code ---- */

static void mark_live(node *root) {
    root->next_to_mark = NULL;
    root->is_live = true;
    while (root) {
        node *const needed[] = {root->is.a, root->is.b, root->is.c, root->loop, root->partner};
        root = root->next_to_mark;
        for (size_t i = 0; i < FR_COUNT_OF(needed); i++) {
            if (needed[i] && !needed[i]->is_live) {
                needed[i]->is_live = true;
                needed[i]->next_to_mark = root;
                root = needed[i];
            }
        }
    }
}

static fr_instruction instruction_of(const expression *e) {
    return (fr_instruction){e->opcode,
                            e->type,
                            e->variant,
                            e->a ? e->a->term : (uint16_t)e->number,
                            e->b ? e->b->term : (uint16_t)(e->number >> 16),
                            e->c ? e->c->term : 0};
}

/* A loop is listed where it ends, so that it follows all that was moved out of it. */
static void list_nodes(rewriter *r, const node *within, fr_quad_code *rewritten) {
    for (node *n = r->start.next; n; n = n->next) {
        if (!n->is_live || n->loop != within)
            continue;
        if (n->is.opcode == FR_DO_END)
            list_nodes(r, n->is.a, rewritten);
        n->term = (fr_term)rewritten->instructions.count;
        r->has_failed |= n->term == UINT16_MAX ||
                         !FR_PUSH(r->arena, &rewritten->instructions, instruction_of(&n->is));
    }
}

static int count_inner_fetches(const rewriter *r) {
    int depth = 1, count = 0;
    for (const node *n = r->start.next; n; n = n->next) {
        if (!n->is_live || depth_of(n->loop) < depth)
            continue;
        count = depth_of(n->loop) > depth ? 0 : count;
        depth = depth_of(n->loop);
        count += n->is.opcode == FR_DO_FETCH || n->is.opcode == FR_DO_LOAD;
    }
    return count;
}

static void number_items(rewriter *r, fr_quad_form form) {
    node *first = find(r, on_indices(FR_DO_ITEM, NULL, NULL, 0));
    node *starts[FR_QUAD] = {first};
    if (form == FR_FORM_TILE) {
        node *length = uniform(r, (uint16_t)fr_quads_row_length(r->code, r->kinds));
        node *band = quotient(r, first, length), *top = multiply(r, band, literal(r, FR_QUAD));
        r->column = subtract(r, first, multiply(r, band, length));
        r->row_length = length;
        for (uint32_t row = 0; row < FR_QUAD; row++)
            starts[row] = add(r, multiply(r, offset_by(r, top, row), length), r->column);
    }
    for (int item = 0; item < r->item_count; item++) {
        r->items[item] = offset_by(r, starts[item / FR_QUAD], (uint32_t)item % FR_QUAD);
        r->faults[item] = r->stored[item] = literal(r, 0);
    }
}

bool fr_quads_rewrite(const fr_gpu_code *code, const uint8_t *kinds, fr_quad_form form,
                      fr_arena *arena, fr_quad_code *rewritten) {
    const int item_count = form == FR_FORM_PAIR ? 2 : form == FR_FORM_TILE ? FR_TILE : FR_QUAD;
    rewriter r = {code, kinds, arena, item_count,
                  .terms = FR_NEW(arena, copies, code->instruction_count)};
    if (!r.terms)
        return false;
    r.last = &r.start;
    number_items(&r, form);
    rewrite_instructions(&r, 0, code->instruction_count);
    if (r.has_failed)
        return false;

    node **results = form == FR_FORM_FAULTS ? r.faults : r.stored;
    for (int item = 0; item < item_count; item++)
        mark_live(results[item]);
    *rewritten = (fr_quad_code){
        .form = form, .result_count = item_count, .inner_fetch_count = count_inner_fetches(&r)};
    list_nodes(&r, NULL, rewritten);
    for (int item = 0; item < item_count; item++)
        rewritten->results[item] = results[item]->term;
    return !r.has_failed;
}

/* ---- What the rewriting assumes ---- */

static fr_size_kind kind_of(uint32_t size) {
    if (size <= 1)
        return size ? FR_SIZE_ONE : FR_SIZE_ZERO;
    return size % FR_QUAD ? FR_SIZE_ANY : FR_SIZE_FOURFOLD;
}

/* The divisor of a quotient is read as a uniform too, for the remainder. */
void fr_quads_classify(const fr_gpu_code *code, const uint32_t *uniforms, uint8_t *kinds) {
    memset(kinds, FR_SIZE_ANY, code->uniform_count);
    for (int term = 0; term < code->instruction_count; term++) {
        const fr_instruction *it = &code->instructions[term];
        if (it->opcode == FR_DO_UNIFORM && it->type == FR_TERM_I32)
            kinds[it->a] = (uint8_t)kind_of(uniforms[it->a]);
    }
}

int fr_quads_row_length(const fr_gpu_code *code, const uint8_t *kinds) {
    for (int term = 0; term < code->instruction_count; term++) {
        const fr_instruction *it = &code->instructions[term];
        if (it->opcode == FR_DO_QUOTIENT && code->instructions[it->a].opcode == FR_DO_ITEM)
            return kinds[it->b] == FR_SIZE_FOURFOLD ? it->b : -1;
    }
    return -1;
}
