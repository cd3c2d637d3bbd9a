/* Changes to a model that leave it a well-formed file, and mostly a connected graph. An initializer
 * that is also an input stands for a feed. A mutation that finds nothing to change does nothing. */
#ifndef FUZZ_MUTATION_H
#define FUZZ_MUTATION_H

#include "message.h"

typedef struct mutation {
    message *model, *graph;
    uint64_t *random;
} mutation;

/* Any message of the kind in the model, or NULL. */
static inline message *pick(const mutation *m, message_kind kind) {
    const message_list list = gather(m->model, kind);
    return list.count ? list.items[draw_below(m->random, list.count)] : NULL;
}

static inline field *pick_field(const mutation *m, const message *parent, uint32_t number) {
    return nth_field(parent, number, draw_below(m->random, count_fields(parent, number)));
}

/* Numbers and texts at the edges of what code expects, or near the one that was there. */
int64_t odd_integer(uint64_t *random, int64_t near);
double odd_real(uint64_t *random);
fr_string odd_text(const mutation *m, fr_string near);

/* ---- mutate_values.c ---- */

void resize_tensor(const mutation *m);
void resize_everywhere(const mutation *m);
void hollow_out(const mutation *m);
void change_rank(const mutation *m);
void change_type(const mutation *m);
void change_elements(const mutation *m);
void feed_or_freeze(const mutation *m);
void change_attribute(const mutation *m);
void add_attribute(const mutation *m);

/* A small initializer of the main graph. */
message *add_tensor(const mutation *m, fr_string name, fr_dtype dtype, int rank, int64_t element);

/* ---- mutate_nodes.c ---- */

void change_opset(const mutation *m);
void change_operator(const mutation *m);
void change_inputs(const mutation *m);
void change_outputs(const mutation *m);
void insert_node(const mutation *m);
void nest_node(const mutation *m);

/* Adds the donor's graph, which reads one of the model's values. */
void graft(const mutation *m, message *donor);

#endif
