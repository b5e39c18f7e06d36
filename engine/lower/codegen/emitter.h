// Writes a program as the source of a kernel: straight calls of the same functions that the
// interpreter runs. Only numbers and the table's own names go into it, never a user's text.
#pragma once

#include "engine/lower/ir/program.h"

struct emitter {
    const struct program *program;
    const struct operation *ops;
    struct text *out;
    const bool *marks;            // the operations to write, or NULL for all
    bool *held;                   // unpacks and marks whose words the lane holds, or NULL
    bool masks_patched;           // rows with a patch take the unrolled steps, but do not act
    op_id dictionary;             // one to read from its copy, where it has one
    op_id entered;                // a scope to write without its condition
    op_id sieved;                 // one to write as its condition alone
    op_id weighed;                // a value to put in the row's entry of the queue
    const struct form *spreading; // if its loop is to be written apart
    int loops;                    // that are open
    bool foresees;                // inside a spread loop so light that it waits on its loads
    int exit;                     // the label that ends this row's work
};

void emit_operand(const struct emitter *emitter, op_id id);
void emit_scope(const struct emitter *emitter, const struct ir_scope *scope);
void emit_loop_body(struct emitter emitter, const struct ir_scope *scope);
u32 unpacked_width(const struct emitter *emitter, op_id id);
// How many operations a scope has, or 0 if any is a loop or otherwise slow.
int plain_operations(const struct emitter *emitter, const struct ir_scope *scope);
