#include "providers/gpu/source.h"

#include <stdarg.h>
#include <stdio.h>

static void add_character(fr_gpu_source *source, char character) {
    source->has_failed |= !FR_PUSH(source->arena, &source->text, character);
}

void fr_gpu_source_add(fr_gpu_source *source, const char *text) {
    while (*text)
        add_character(source, *text++);
    add_character(source, '\0');
    source->text.count -= !source->has_failed;
}

void fr_gpu_source_format(fr_gpu_source *source, const char *format, ...) {
    char line[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fr_gpu_source_add(source, line);
}

static const char *spelling_of(const fr_instruction *instruction, const fr_gpu_dialect *dialect) {
    const char *const *choices = instruction->opcode == FR_DO_LOAD     ? dialect->loads
                                 : instruction->opcode == FR_DO_NARROW ? dialect->narrowings
                                 : instruction->opcode == FR_DO_STORE
                                     ? dialect->stores
                                     : dialect->spellings[instruction->opcode];
    return choices[instruction->variant] ? choices[instruction->variant] : choices[0];
}

static void expand(fr_gpu_source *source, const char *spelling, const fr_instruction *it, int term,
                   const fr_gpu_dialect *dialect) {
    for (; *spelling; spelling++) {
        if (*spelling != '$') {
            add_character(source, *spelling);
            continue;
        }
        switch (*++spelling) {
        case 'a': fr_gpu_source_format(source, "v%d", it->a); break;
        case 'b': fr_gpu_source_format(source, "v%d", it->b); break;
        case 'c': fr_gpu_source_format(source, "v%d", it->c); break;
        case 'A': fr_gpu_source_format(source, "%d", it->a); break;
        case 'B': fr_gpu_source_format(source, "%d", it->b); break;
        case 'L': fr_gpu_source_format(source, "0x%04x%04x", it->b, it->a); break;
        case 'v': fr_gpu_source_format(source, "v%d", term); break;
        default: fr_gpu_source_add(source, dialect->types[it->type]); break;
        }
    }
}

void fr_gpu_source_add_instruction(fr_gpu_source *source, const fr_instruction *instruction,
                                   int term, const fr_gpu_dialect *dialect) {
    const bool is_expression = instruction->opcode < FR_DO_VARIABLE;
    fr_gpu_source_add(source, "    ");
    if (is_expression)
        expand(source, dialect->definition, instruction, term, dialect);
    expand(source, spelling_of(instruction, dialect), instruction, term, dialect);
    fr_gpu_source_add(source, is_expression ? ";\n" : "\n");
}

void fr_gpu_source_add_code(fr_gpu_source *source, const fr_gpu_code *code,
                            const fr_gpu_dialect *dialect) {
    for (int term = 0; term < code->instruction_count; term++)
        fr_gpu_source_add_instruction(source, &code->instructions[term], term, dialect);
}
