#include "engine/lower/ir/program.h"

#include <stdlib.h>

bool operation_opens(const struct operation *op) {
    return op->opcode == OP_OPEN_IF || op->opcode == OP_OPEN_EACH;
}

bool operation_acts(const struct operation *op) {
    return op->opcode < OP_COUNT && op_signatures[op->opcode].trait >= TRAIT_STATE;
}

bool operation_changes_operand(const struct operation *ops, const struct operation *op) {
    if (op->opcode >= OP_COUNT) return op->opcode >= OP_SET;
    return op_signatures[op->opcode].trait == TRAIT_EFFECT &&
           ops[op->operands[0]].kind == CLASS_i64 && op->opcode != OP_claim &&
           op->opcode != OP_scratch && strncmp(operation_name(op), "store_", 6) != 0;
}

bool operation_is_plain_load(const struct operation *op) {
    return op->opcode < OP_COUNT && strncmp(operation_name(op), "load_", 5) == 0;
}

bool operation_is_for_its_lane(const struct operation *op) { return op->opcode == OP_state_place; }

bool operation_is_within(const struct operation *op, const struct ir_scope *scope) {
    const struct ir_scope *around = op->scope;
    while (around->depth > scope->depth) around = around->outer;
    return around == scope;
}

bool operation_is_light(const struct operation *ops, const struct operation *op) {
    if (op->opcode >= OP_COUNT) return op->opcode != OP_OPEN_EACH;
    enum op_trait trait = op_signatures[op->opcode].trait;
    if (trait == TRAIT_HEAVY || trait == TRAIT_MAKE || op->opcode == OP_scratch) return false;
    if (op->opcode >= OP_insert_word && op->opcode <= OP_find_str) return false;
    bool reads_text = false;
    for (int i = 0; i < OPERANDS; i++)
        reads_text |= op->operands[i] && ops[op->operands[i]].kind == CLASS_str;
    return !reads_text || op->opcode == OP_fail || op->opcode == OP_str_length;
}

const char *operation_name(const struct operation *op) {
    static const char *const structural[] = {"argument", "root",  "position", "row",    "tile_row",
                                             "if",       "each",  "close",    "gather", "set",
                                             "increase", "least", "greatest"};
    return op->opcode < OP_COUNT ? op_signatures[op->opcode].name
                                 : structural[op->opcode - OP_COUNT];
}

op_id program_next(const struct ir *ir, op_id op) {
    const struct ir_scope *scope = ir->ops[op].scope;
    op_id next = !op || operation_opens(&ir->ops[op]) ? scope->first : ir->ops[op].next;
    for (; !next && scope->opening; scope = scope->outer) next = ir->ops[scope->opening].next;
    return !next && scope == &ir->spans ? ir->rows.first : next;
}

op_id program_last_of(const struct program *program, const struct ir_scope *scope) {
    op_id last = 0;
    for (op_id id = scope->first; id; id = program->ir->ops[id].next)
        if (program->numbers[id]) last = id;
    return last;
}

void program_mark(const struct ir *ir, op_id first, bool *marks) {
    struct text pending = {0};
    text_append(&pending, &first, sizeof first);
    while (pending.size_bytes) {
        op_id id;
        memcpy(&id, pending.data + (pending.size_bytes -= sizeof id), sizeof id);
        if (!id || marks[id]) continue;
        marks[id] = true;
        const struct operation *op = &ir->ops[id];
        const struct ir_scope *around = operation_opens(op) ? op->scope->outer : op->scope;
        text_append(&pending, op->operands, sizeof op->operands);
        text_append(&pending, &op->next_update, sizeof id);
        text_append(&pending, &around->opening, sizeof id);
    }
    text_release(&pending);
}

u128 key_mix(u128 key, u64 word) {
    key = (key ^ word) * ((u128)0x2360ED051FC65DA4UL << 64 | 0x4385DF649FCCF645UL);
    return key ^ key >> 67;
}

static void add_to_key(struct program *program, op_id id) {
    const struct operation *op = &program->ir->ops[id];
    u128 key =
        key_mix(program->key, (u64)op->opcode << 32 | (u64)op->scope->depth << 8 | op->kind << 4 |
                                  op->is_short << 3 | op->has_few_turns << 2 | op->is_fixed << 1 |
                                  op->is_variable);
    for (int i = 0; i < OPERANDS && op->operands[i]; i++)
        key = key_mix(key, program->numbers[op->operands[i]]);
    if (op->is_fixed)
        key = key_mix(key_mix(key, (u64)op->value.as_i128), (u64)(op->value.as_i128 >> 64));
    program->key = key;
}

static void take_argument(struct program *program, op_id id) {
    bool is_wide = class_descriptions[program->ir->ops[id].kind].size_bytes > 8;
    program->word_count += is_wide && program->word_count % 2;
    program->slots[id] = program->word_count;
    program->word_count += 1 + is_wide;
    ARENA_PUSH(program->ir->arena, program->arguments, program->argument_count) = id;
}

static void take_operation(struct program *program, op_id id) {
    const struct operation *op = &program->ir->ops[id];
    program->numbers[id] = ++program->live_count;
    program->row_operations += op->scope->depth > 0;
    program->is_heavy |= op->scope->depth && !operation_is_light(program->ir->ops, op);
    program->aggregates_every_row |= op->opcode == OP_state_place && op->scope->depth == 1;
    program->has_loops |= op->opcode == OP_OPEN_EACH && !op->is_short;
    if (op->opcode == OP_ARGUMENT && !op->is_fixed) take_argument(program, id);
    if (op->opcode == OP_ROOT) {
        program->slots[id] = (uint32_t)program->root_count;
        ARENA_PUSH(program->ir->arena, program->roots, program->root_count) = op->argument.number;
    }
    program->makes_strings |=
        op->opcode == OP_scratch ||
        (op->opcode < OP_COUNT && op_signatures[op->opcode].trait == TRAIT_MAKE);
    program->keeps_strings |=
        op->opcode == OP_keep || op->opcode == OP_insert_str || op->opcode == OP_offer_text;
    program->inserts |= op->opcode >= OP_insert_word && op->opcode <= OP_insert_str;
    add_to_key(program, id);
}

struct program program_finish(struct ir *ir) {
    ir_close_to(ir, NULL);
    struct program program = {.ir = ir, .key = 1};
    program.numbers = ARENA_NEW(ir->arena, uint32_t, ir->op_count);
    program.slots = ARENA_NEW(ir->arena, uint32_t, ir->op_count);
    bool *marks = ARENA_NEW(ir->arena, bool, ir->op_count);
    for (op_id id = 1; id < ir->op_count; id++)
        if (operation_acts(&ir->ops[id])) program_mark(ir, id, marks);
    for (op_id id = program_next(ir, 0); id; id = program_next(ir, id))
        if (marks[id]) take_operation(&program, id);
    // Only the interpreter reads these, so they leave the first words to the others.
    for (op_id id = ir->spans.first; id; id = ir->ops[id].next)
        if (marks[id] && ir->ops[id].is_fixed) take_argument(&program, id);
    return program;
}

static void list_constant(const struct operation *op, struct text *line) {
    static const char *const late[] = {"",        "data",     "dictionary", "buffer",
                                       "counter", "capacity", "shift",      "window"};
    if (op->argument.kind != ARGUMENT_VALUE)
        text_print(line, "%s%d", late[op->argument.kind], op->argument.number);
    else if (op->kind == CLASS_str)
        text_print(line, "(text of %ld bytes)", op->value.as_str.length);
    else if (op->kind == CLASS_f32 || op->kind == CLASS_f64)
        text_print(line, "%g", op->kind == CLASS_f32 ? op->value.as_f32 : op->value.as_f64);
    else if (op->kind == CLASS_i128)
        text_print(line, "%.19Lg", (long double)op->value.as_i128);
    else
        text_print(line, "%ld", op->kind == CLASS_i32 ? op->value.as_i32 : op->value.as_i64);
}

json_t *program_list(const struct program *program, const char *const *input_names) {
    const struct ir *ir = program->ir;
    json_t *lines = json_pack("[s]", "for each segment");
    struct text line = {0};
    bool in_rows = false;
    for (op_id id = program_next(ir, 0); id; id = program_next(ir, id)) {
        const struct operation *op = &ir->ops[id];
        if (!program->numbers[id] || op->opcode == OP_ARGUMENT) continue;
        if (op->scope->depth && !in_rows) json_array_append_new(lines, json_string("for each row"));
        in_rows = op->scope->depth;
        line.size_bytes = 0;
        text_print(&line, "%*s", 2 * LESSER(GREATER(op->scope->depth - operation_opens(op), 1), 32),
                   "");
        if (op->opcode != OP_OPEN_IF &&
            !(operation_acts(op) && op->kind == CLASS_b8 && op->opcode != OP_state_max &&
              op->opcode != OP_come_first))
            text_print(&line, "r%u = ", program->numbers[id]);
        text_print(&line, "%s", op->is_variable ? "variable" : operation_name(op));
        if (op->opcode == OP_ROOT) text_print(&line, " %s", input_names[op->argument.number]);
        for (int i = 0; i < OPERANDS && op->operands[i]; i++) {
            text_print(&line, i ? ", " : " ");
            if (ir->ops[op->operands[i]].opcode == OP_ARGUMENT)
                list_constant(&ir->ops[op->operands[i]], &line);
            else
                text_print(&line, "r%u", program->numbers[op->operands[i]]);
        }
        json_array_append_new(lines, json_stringn(line.data, line.size_bytes));
    }
    text_release(&line);
    return lines;
}
