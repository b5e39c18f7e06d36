// Chooses how a compiled kernel goes through a unit's rows.
#include "engine/lower/ir/program.h"

enum {
    UNROLLED_OPERATION_LIMIT = 160, // past this, 32 copies take seconds to compile
    MOST_BORROWED_BYTES = 128,
};

static bool all_light(const struct program *program, const bool *marks) {
    const struct ir *ir = program->ir;
    int count = 0;
    for (op_id id = 1; id < ir->op_count; id++) {
        const struct operation *op = &ir->ops[id];
        if (!(marks ? marks[id] : program->numbers[id]) || !op->scope->depth) continue;
        if (!operation_is_light(ir->ops, op) || ++count > UNROLLED_OPERATION_LIMIT) return false;
    }
    return true;
}

// The turns of the first loop that has another inside, or 0.
static op_id outer_turns(const struct program *program) {
    const struct ir *ir = program->ir;
    op_id outer = 0;
    for (op_id id = program_next(ir, 0); id; id = program_next(ir, id)) {
        const struct operation *op = &ir->ops[id];
        if (!program->numbers[id] || op->opcode != OP_OPEN_EACH || op->is_short) continue;
        if (outer && operation_is_within(op, ir->ops[outer].scope))
            return ir->ops[outer].operands[0];
        outer = id;
    }
    return 0;
}

// A weight serves if it takes light work, inside the tail and nothing else.
static void find_weight(const struct program *program, struct arena *arena, struct form *form) {
    const struct ir *ir = program->ir;
    op_id weight = ir->weight ? ir->weight : form->spread ? 0 : outer_turns(program);
    const struct ir_scope *scope = ir->ops[weight].scope;
    if (!program->numbers[weight] || !scope->depth ||
        (scope != &ir->rows && scope != ir->ops[form->tail].scope))
        return;
    bool *marks = ARENA_NEW(arena, bool, ir->op_count);
    marks[form->tail] = true;
    program_mark(ir, weight, marks);
    for (op_id id = 1; id < ir->op_count; id++)
        if (marks[id] && operation_acts(&ir->ops[id])) return;
    if (all_light(program, marks)) form->weight = weight, form->weight_marks = marks;
}

// Splits the row's work before its last scope, if that is an `if` whose inside can be done apart.
static bool split_at_tail(const struct program *program, struct arena *arena, struct form *form) {
    const struct ir *ir = program->ir;
    op_id tail = program_last_of(program, &ir->rows);
    if (ir->ops[tail].opcode != OP_OPEN_IF) return false;
    const struct ir_scope *scope = ir->ops[tail].scope;
    form->head_marks = ARENA_NEW(arena, bool, ir->op_count);
    form->tail_marks = ARENA_NEW(arena, bool, ir->op_count);
    form->tail_marks[tail] = true;
    program_mark(ir, tail, form->head_marks);
    for (op_id id = 1; id < ir->op_count; id++)
        if (operation_acts(&ir->ops[id]))
            program_mark(ir, id,
                         operation_is_within(&ir->ops[id], scope) ? form->tail_marks
                                                                  : form->head_marks);
    for (op_id id = 1; id < ir->op_count; id++)
        if (form->tail_marks[id] && operation_acts(&ir->ops[id]) &&
            !operation_is_within(&ir->ops[id], scope))
            return false;
    if (!all_light(program, form->head_marks)) return false;
    form->tail = tail;
    return true;
}

// The loop that ends the row's work, if its turns need nothing of each other.
static op_id spread_loop(const struct program *program) {
    const struct operation *ops = program->ir->ops;
    op_id loop = program_last_of(program, &program->ir->rows);
    while (ops[loop].opcode == OP_OPEN_IF) loop = program_last_of(program, ops[loop].scope);
    bool is_plain = ops[loop].opcode == OP_OPEN_EACH && ops[ops[loop].operands[1]].is_fixed;
    return is_plain && !ops[loop].is_short && !program->makes_strings ? loop : 0;
}

static void find_spread(const struct program *program, struct arena *arena, struct form *form) {
    const struct ir *ir = program->ir;
    op_id loop = spread_loop(program);
    if (!loop) return;
    const struct ir_scope *scope = ir->ops[loop].scope;
    bool *is_borrowed = ARENA_NEW(arena, bool, ir->op_count);
    int size_bytes = 0;
    // Nothing follows the loop, so these are all inside it.
    for (op_id id = program_next(ir, loop); id; id = program_next(ir, id)) {
        for (int i = 0; program->numbers[id] && i < OPERANDS; i++) {
            op_id used = ir->ops[id].operands[i];
            const struct operation *op = &ir->ops[used];
            if (!op->scope->depth || op->scope->depth >= scope->depth || is_borrowed[used])
                continue;
            size_bytes += GREATER(class_descriptions[op->kind].size_bytes, 4);
            if (op->is_variable || size_bytes > MOST_BORROWED_BYTES) return;
            is_borrowed[used] = true;
            ARENA_PUSH(arena, form->borrowed, form->borrowed_count) = used;
        }
    }
    form->spread = loop;
}

// The largest that every row reads.
static void find_dictionary(const struct program *program, struct arena *arena, struct form *form) {
    const struct ir *ir = program->ir;
    for (op_id id = ir->rows.first; id; id = ir->ops[id].next) {
        const struct operation *address = &ir->ops[ir->ops[id].operands[0]];
        if (!program->numbers[id] || address->opcode != OP_dictionary || address->scope->depth)
            continue;
        int room_bytes = ir->ops[address->operands[2]].value.as_i32;
        if (room_bytes <= form->dictionary_bytes) continue;
        form->dictionary = ir->ops[id].operands[0];
        form->dictionary_bytes = room_bytes;
    }
    if (!form->dictionary) return;
    bool *marks = ARENA_NEW(arena, bool, ir->op_count);
    program_mark(ir, form->dictionary, marks);
    form->dictionary_marks = marks;
}

bool form_has_queue(const struct form *form) { return form->tail || form->weight; }

struct form program_form(const struct program *program, struct arena *arena,
                         bool has_whole_blocks) {
    struct form form = {0};
    form.is_unrolled =
        has_whole_blocks && (split_at_tail(program, arena, &form) || all_light(program, NULL));
    find_spread(program, arena, &form);
    if (has_whole_blocks) find_weight(program, arena, &form);
    // Heavier work gains little, and wants the cache that shared memory takes from.
    if (form.is_unrolled && !form.tail) find_dictionary(program, arena, &form);
    return form;
}
