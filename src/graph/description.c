#include "graph/description.h"

fr_description *fr_description_create(const fr_allocator *allocator) {
    fr_description *description = fr_allocate(allocator, sizeof *description);
    if (description)
        *description = (fr_description){.info = {.producer_name = "",
                                                 .producer_version = "",
                                                 .domain = "",
                                                 .description = "",
                                                 .graph_name = "",
                                                 .graph_description = "",
                                                 .model_version = INT64_MAX},
                                        .arena = fr_arena_make(allocator)};
    return description;
}

void fr_description_destroy(fr_description *description) {
    if (!description)
        return;
    fr_arena_deinit(&description->arena);
    fr_release(description->arena.allocator, description, sizeof *description);
}

size_t fr_model_port_count(const fr_model_info *info, fr_port_role role) {
    const fr_description *description = (const fr_description *)info;
    return (unsigned)role < FR_PORT_ROLE_COUNT ? description->ports[role].count : 0;
}

const fr_port *fr_model_port(const fr_model_info *info, fr_port_role role, size_t index) {
    const fr_description *description = (const fr_description *)info;
    return index < fr_model_port_count(info, role) ? &description->ports[role].items[index] : NULL;
}

void fr_model_info_destroy(fr_model_info *info) {
    fr_description_destroy((fr_description *)info);
}
