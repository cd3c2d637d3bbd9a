/* An expression is a polynomial with integer coefficients over atoms, kept in one canonical form
 * and interned, so that equal expressions have equal bits. What polynomials cannot say (a rounded
 * quotient, a minimum, a broadcast) is an atom of its own, interned by its operands. */
#include "tensor/dim.h"

#include <string.h>

#define MAX_DEGREE 6
#define MAX_TERMS 8

typedef struct term {
    int64_t coefficient;
    uint32_t atoms[MAX_DEGREE]; /* 1-based, descending, padded with zeros */
} term;

typedef struct fr_polynomial {
    int64_t term_count;
    term terms[MAX_TERMS]; /* ordered by their atoms; no coefficient is zero */
} polynomial;

typedef enum atom_kind { SYMBOL, QUOTIENT, MINIMUM, MAXIMUM, BROADCAST } atom_kind;

typedef struct fr_atom {
    int64_t kind;
    fr_dim a, b;
    bool is_size;
    fr_dim dim;
} atom;

static size_t polynomial_bytes(const polynomial *p) {
    return offsetof(polynomial, terms) + (size_t)p->term_count * sizeof(term);
}

static polynomial expand(const fr_symbols *symbols, fr_dim dim) {
    polynomial p = {.term_count = dim.bits != 0, .terms = {{.coefficient = dim.bits}}};
    if (!fr_dim_is_number(dim)) {
        const polynomial *stored = symbols->expressions.items[dim.bits - FR_DIM_BAND_START - 1];
        memcpy(&p, stored, polynomial_bytes(stored));
    }
    return p;
}

static fr_dim intern(fr_symbols *symbols, const polynomial *p) {
    if (p->term_count == 0)
        return fr_dim_of(0);
    if (p->term_count == 1 && !p->terms[0].atoms[0])
        return fr_dim_of(p->terms[0].coefficient);
    void **slot = fr_table_slot(&symbols->expression_index, symbols->arena, p, polynomial_bytes(p));
    if (!slot)
        return FR_DIM_UNKNOWN;
    if (!*slot) {
        polynomial *stored = FR_NEW(symbols->arena, polynomial, 1);
        if (!stored || !FR_PUSH(symbols->arena, &symbols->expressions, stored))
            return FR_DIM_UNKNOWN;
        *stored = *p;
        const fr_dim dim = {FR_DIM_BAND_START + (int64_t)symbols->expressions.count};
        *slot = fr_arena_copy(symbols->arena, &dim, sizeof dim);
    }
    return *slot ? *(const fr_dim *)*slot : FR_DIM_UNKNOWN;
}

static bool add_term(polynomial *p, const term *t) {
    int64_t i = 0;
    while (i < p->term_count && memcmp(p->terms[i].atoms, t->atoms, sizeof t->atoms) < 0)
        i++;
    term *place = &p->terms[i];
    const size_t later_count = (size_t)(p->term_count - i);
    if (later_count && memcmp(place->atoms, t->atoms, sizeof t->atoms) == 0) {
        if (__builtin_add_overflow(place->coefficient, t->coefficient, &place->coefficient))
            return false;
        if (place->coefficient == 0) {
            memmove(place, place + 1, (later_count - 1) * sizeof *place);
            p->term_count--;
        }
        return true;
    }
    if (p->term_count == MAX_TERMS)
        return false;
    memmove(place + 1, place, later_count * sizeof *place);
    *place = *t;
    p->term_count++;
    return true;
}

static int degree(const term *t) {
    int count = 0;
    while (count < MAX_DEGREE && t->atoms[count])
        count++;
    return count;
}

static bool multiply_terms(const term *a, const term *b, term *product) {
    const int a_degree = degree(a), b_degree = degree(b);
    *product = (term){0};
    if (a_degree + b_degree > MAX_DEGREE)
        return false;
    for (int i = 0, j = 0; i + j < a_degree + b_degree;) {
        uint32_t *next = &product->atoms[i + j];
        const bool from_a = j == b_degree || (i < a_degree && a->atoms[i] >= b->atoms[j]);
        *next = from_a ? a->atoms[i++] : b->atoms[j++];
    }
    return !__builtin_mul_overflow(a->coefficient, b->coefficient, &product->coefficient);
}

static bool divide_term_exactly(const term *t, const term *divisor, term *quotient) {
    if (divisor->coefficient <= 0 || t->coefficient % divisor->coefficient != 0)
        return false;
    *quotient = (term){.coefficient = t->coefficient / divisor->coefficient};
    int matched = 0;
    for (int i = 0; i < degree(t); i++) {
        if (t->atoms[i] == divisor->atoms[matched])
            matched++;
        else
            quotient->atoms[i - matched] = t->atoms[i];
    }
    return matched == degree(divisor);
}

static fr_dim add_atom(fr_symbols *symbols, const atom *definition) {
    atom *stored = fr_arena_copy(symbols->arena, definition, sizeof *definition);
    if (!stored || !FR_PUSH(symbols->arena, &symbols->atoms, stored))
        return FR_DIM_UNKNOWN;
    const polynomial p = {1, {{1, {(uint32_t)symbols->atoms.count}}}};
    stored->dim = intern(symbols, &p);
    return stored->dim;
}

static fr_dim intern_atom(fr_symbols *symbols, atom_kind kind, fr_dim a, fr_dim b, bool is_size) {
    const bool swap = kind != QUOTIENT && a.bits > b.bits;
    const atom key = {.kind = kind, .a = swap ? b : a, .b = swap ? a : b, .is_size = is_size};
    void **slot =
        fr_table_slot(&symbols->atom_index, symbols->arena, &key, offsetof(atom, is_size));
    if (slot && !*slot && !fr_dim_is_unknown(add_atom(symbols, &key)))
        *slot = symbols->atoms.items[symbols->atoms.count - 1];
    return slot && *slot ? ((const atom *)*slot)->dim : FR_DIM_UNKNOWN;
}

fr_dim fr_dim_symbol(fr_symbols *symbols) {
    return symbols ? add_atom(symbols, &(atom){.kind = SYMBOL, .is_size = true}) : FR_DIM_UNKNOWN;
}

static bool either_unknown(fr_dim a, fr_dim b) {
    return fr_dim_is_unknown(a) || fr_dim_is_unknown(b);
}

static bool both_numbers(fr_dim a, fr_dim b) {
    return fr_dim_is_number(a) && fr_dim_is_number(b);
}

bool fr_dim_is_size(const fr_symbols *symbols, fr_dim dim) {
    if (fr_dim_is_number(dim) || fr_dim_is_unknown(dim))
        return dim.bits >= 0;
    const polynomial p = expand(symbols, dim);
    for (const term *t = p.terms; t < p.terms + p.term_count; t++) {
        if (t->coefficient < 0)
            return false;
        for (int i = 0; i < degree(t); i++)
            if (!symbols->atoms.items[t->atoms[i] - 1]->is_size)
                return false;
    }
    return true;
}

fr_dim fr_dim_add_symbolic(fr_symbols *symbols, fr_dim a, fr_dim b) {
    if (either_unknown(a, b))
        return FR_DIM_UNKNOWN;
    polynomial sum = expand(symbols, a);
    const polynomial addend = expand(symbols, b);
    for (int64_t i = 0; i < addend.term_count; i++)
        if (!add_term(&sum, &addend.terms[i]))
            return FR_DIM_UNKNOWN;
    return intern(symbols, &sum);
}

fr_dim fr_dim_mul_symbolic(fr_symbols *symbols, fr_dim a, fr_dim b) {
    if (either_unknown(a, b))
        return FR_DIM_UNKNOWN;
    const polynomial left = expand(symbols, a), right = expand(symbols, b);
    polynomial product = {0};
    for (int64_t i = 0; i < left.term_count; i++) {
        for (int64_t j = 0; j < right.term_count; j++) {
            term t;
            if (!multiply_terms(&left.terms[i], &right.terms[j], &t) || !add_term(&product, &t))
                return FR_DIM_UNKNOWN;
        }
    }
    return intern(symbols, &product);
}

fr_dim fr_dim_sub(fr_symbols *symbols, fr_dim a, fr_dim b) {
    return fr_dim_add(symbols, a, fr_dim_mul(symbols, b, fr_dim_of(-1)));
}

static bool divide_exactly(const polynomial *p, const polynomial *divisor, polynomial *quotient) {
    *quotient = (polynomial){0};
    for (int64_t i = 0; i < p->term_count; i++) {
        term t;
        if (!divide_term_exactly(&p->terms[i], &divisor->terms[0], &t) || !add_term(quotient, &t))
            return false;
    }
    return divisor->term_count == 1;
}

fr_dim fr_dim_div(fr_symbols *symbols, fr_dim a, fr_dim b) {
    if (either_unknown(a, b) || b.bits == 0 || (a.bits == INT64_MIN && b.bits == -1))
        return FR_DIM_UNKNOWN;
    if (both_numbers(a, b)) {
        const int64_t remainder = a.bits % b.bits;
        return fr_dim_of(a.bits / b.bits - (remainder != 0 && (remainder < 0) != (b.bits < 0)));
    }
    const polynomial dividend = expand(symbols, a), divisor = expand(symbols, b);
    polynomial quotient;
    if (divide_exactly(&dividend, &divisor, &quotient))
        return intern(symbols, &quotient);
    return intern_atom(symbols, QUOTIENT, a, b,
                       fr_dim_is_size(symbols, a) && fr_dim_is_size(symbols, b));
}

static bool certainly_at_most(fr_symbols *symbols, fr_dim a, fr_dim b) {
    if (both_numbers(a, b))
        return a.bits <= b.bits;
    return a.bits == INT64_MIN || b.bits == INT64_MAX ||
           fr_dim_is_size(symbols, fr_dim_sub(symbols, b, a));
}

static fr_dim extreme(fr_symbols *symbols, atom_kind kind, fr_dim a, fr_dim b) {
    if (either_unknown(a, b))
        return FR_DIM_UNKNOWN;
    if (certainly_at_most(symbols, a, b))
        return kind == MINIMUM ? a : b;
    if (certainly_at_most(symbols, b, a))
        return kind == MINIMUM ? b : a;
    const int size_count = fr_dim_is_size(symbols, a) + fr_dim_is_size(symbols, b);
    return intern_atom(symbols, kind, a, b, size_count >= (kind == MINIMUM ? 2 : 1));
}

fr_dim fr_dim_min(fr_symbols *symbols, fr_dim a, fr_dim b) {
    return extreme(symbols, MINIMUM, a, b);
}

fr_dim fr_dim_max(fr_symbols *symbols, fr_dim a, fr_dim b) {
    return extreme(symbols, MAXIMUM, a, b);
}

/* Whether `whole` is `part`, or `part` broadcast with other things. Looks only `depth` deep. */
static bool absorbs(const fr_symbols *symbols, fr_dim whole, fr_dim part, int depth) {
    if (whole.bits == part.bits)
        return true;
    const uint32_t first_atom = expand(symbols, whole).terms[0].atoms[0];
    if (!first_atom || depth == 0)
        return false;
    const atom *candidate = symbols->atoms.items[first_atom - 1];
    return candidate->kind == BROADCAST && candidate->dim.bits == whole.bits &&
           (absorbs(symbols, candidate->a, part, depth - 1) ||
            absorbs(symbols, candidate->b, part, depth - 1));
}

bool fr_dim_broadcast(fr_symbols *symbols, fr_dim a, fr_dim b, fr_dim *result) {
    const int depth = 4;
    if (a.bits == 1 || b.bits == 1)
        *result = a.bits == 1 ? b : a;
    else if (fr_dim_is_number(a) || fr_dim_is_number(b))
        *result = fr_dim_is_number(a) ? a : b;
    else if (either_unknown(a, b))
        *result = FR_DIM_UNKNOWN;
    else if (absorbs(symbols, a, b, depth))
        *result = a;
    else if (absorbs(symbols, b, a, depth))
        *result = b;
    else
        *result = intern_atom(symbols, BROADCAST, a, b, true);
    return a.bits == 1 || b.bits == 1 || !fr_dim_differ(a, b);
}
