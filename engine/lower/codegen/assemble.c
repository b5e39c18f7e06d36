// Turns a program into the interpreter's instructions: brings outer values into each scope's tiles,
// and notes how long each value is needed.
#include "engine/lower/codegen/deferral.h"
#include "engine/lower/codegen/registers.h"

struct assembler_frame {
    const struct ir_scope *scope;
    uint32_t opening;   // its instruction
    int loop_depth;     // of the innermost `each` that it is or lies in, or 0
    uint32_t outer_row; // a temporary
    uint32_t *rows_at;  // by depth: this tile's rows in that scope's tile, or 0
    uint32_t *held;     // outer temporaries that must last until it closes
    size_t held_count;
};

struct program_assembler {
    const struct program *program;
    struct arena *arena;
    bool has_warps;
    struct assembly out;
    struct temporary_register *temporaries;
    uint32_t temporary_count;
    uint32_t *own; // by operation
    int *depths;   // likewise: that of the tile which has `own`
    struct import {
        const struct ir_scope *scope;
        uint32_t temporary;
    } * imports;                    // by operation: its latest copy in an inner scope
    struct assembler_frame *frames; // by depth
    int depth;
    struct deferrals deferrals;
    uint32_t deferred_frames[MOST_DEFERRALS];
    int next_deferral;
    // Sums that wait for the others of their piece, which a CPU adds together.
    op_id sums[CPU_PIECE_BYTES / sizeof(u32)];
    size_t sum_count;
};

static uint32_t add_temporary(struct program_assembler *assembler, enum register_class kind) {
    ARENA_PUSH(assembler->arena, assembler->temporaries, assembler->temporary_count) =
        (struct temporary_register){.size_bytes = (uint32_t)class_descriptions[kind].size_bytes,
                                    .depth = (uint32_t)assembler->depth,
                                    .last_use = assembler->out.count};
    return assembler->temporary_count - 1;
}

static void hold(struct program_assembler *assembler, int depth, uint32_t temporary) {
    struct assembler_frame *frame = &assembler->frames[depth];
    ARENA_PUSH(assembler->arena, frame->held, frame->held_count) = temporary;
}

static void add_instruction(struct program_assembler *assembler, struct instruction instruction) {
    for (int i = 0; i < OPERANDS; i++) {
        if (!instruction_has_register(&instruction, i)) continue;
        struct temporary_register *used = &assembler->temporaries[instruction.operand[i]];
        used->last_use = assembler->out.count;
        if (used->depth && (int)used->depth < assembler->depth)
            hold(assembler, (int)used->depth + 1, instruction.operand[i]);
    }
    ARENA_PUSH(assembler->arena, assembler->out.instructions, assembler->out.count) = instruction;
}

static uint32_t add_result(struct program_assembler *assembler, enum register_class kind,
                           struct instruction instruction) {
    instruction.result = add_temporary(assembler, kind);
    add_instruction(assembler, instruction);
    return instruction.result;
}

static uint32_t gather(struct program_assembler *assembler, enum register_class kind, uint32_t from,
                       uint32_t rows) {
    // A GPU moves values by their size alone.
    static const enum register_class moved_as[] = {
        [1] = CLASS_b8, [4] = CLASS_i32, [8] = CLASS_i64, [16] = CLASS_i128};
    if (assembler->has_warps) kind = moved_as[class_descriptions[kind].size_bytes];
    return add_result(assembler, kind,
                      (struct instruction){OP_GATHER, kind, .operand = {from, rows}});
}

// For each row of the current tile, the row that it comes from in the tile at `depth`.
static uint32_t rows_at(struct program_assembler *assembler, int depth) {
    struct assembler_frame *frame = &assembler->frames[assembler->depth];
    if (depth == assembler->depth)
        return add_result(assembler, CLASS_i32,
                          (struct instruction){.opcode = OP_TILE_ROW, .kind = CLASS_i32});
    if (!frame->rows_at) frame->rows_at = ARENA_NEW(assembler->arena, uint32_t, assembler->depth);
    uint32_t rows = frame->outer_row;
    for (int at = assembler->depth - 2; at >= depth; at--) {
        if (!frame->rows_at[at])
            frame->rows_at[at] =
                gather(assembler, CLASS_i32, assembler->frames[at + 1].outer_row, rows);
        rows = frame->rows_at[at];
    }
    return rows;
}

static uint32_t operand_here(struct program_assembler *assembler, op_id id) {
    const struct operation *op = &assembler->program->ir->ops[id];
    const struct ir_scope *here = assembler->frames[assembler->depth].scope;
    int depth = assembler->depths[id];
    if (!depth || depth == assembler->depth) return assembler->own[id];
    struct import *import = &assembler->imports[id];
    if (import->scope == here && !op->is_variable) return import->temporary;
    import->scope = here;
    if (!assembler->has_warps || !operation_is_for_its_lane(op))
        return import->temporary =
                   gather(assembler, op->kind, assembler->own[id], rows_at(assembler, depth));
    struct instruction again = {.opcode = op->opcode, .kind = op->kind};
    for (int i = 0; i < OPERANDS; i++) again.operand[i] = operand_here(assembler, op->operands[i]);
    return import->temporary = add_result(assembler, op->kind, again);
}

// One register for all of a GPU's warp, which no other value shares while tiles run.
static uint32_t add_warp_frame(struct program_assembler *assembler) {
    uint32_t frame = add_temporary(assembler, CLASS_i128);
    assembler->temporaries[frame].depth = 0;
    return frame;
}

static void add_waiting_values(struct program_assembler *assembler,
                               const struct deferral *deferral) {
    const struct assembler_frame *frame = &assembler->frames[assembler->depth];
    struct instruction *opening = &assembler->out.instructions[frame->opening];
    opening->defers = true;
    opening->defers_inside = assembler->next_deferral < assembler->deferrals.count;
    opening->kind = (u8)deferral->value_count;
    if (opening->operand[2]) assembler->temporaries[opening->operand[2]].waits = true;
    for (int i = 0; i < deferral->value_count; i++) {
        op_id id = deferral->values[i];
        assembler->own[id] = gather(assembler, assembler->program->ir->ops[id].kind,
                                    assembler->own[id], frame->outer_row);
        assembler->depths[id] = assembler->depth;
        assembler->temporaries[assembler->own[id]].waits = true;
    }
}

static void open_scope(struct program_assembler *assembler, op_id id) {
    const struct operation *op = &assembler->program->ir->ops[id];
    const struct deferral *deferral = &assembler->deferrals.all[assembler->next_deferral];
    bool defers = assembler->next_deferral < assembler->deferrals.count && deferral->opening == id;
    struct instruction opening = {.opcode = op->opcode};
    opening.operand[1] = operand_here(assembler, op->operands[0]);
    opening.operand[3] = operand_here(assembler, op->operands[1]);
    struct assembler_frame *frame = &assembler->frames[++assembler->depth];
    *frame = (struct assembler_frame){op->scope, assembler->out.count,
                                      .loop_depth = frame[-1].loop_depth};
    opening.result = frame->outer_row = add_temporary(assembler, CLASS_i32);
    opening.operand[0] = defers ? assembler->deferred_frames[assembler->next_deferral++]
                         : assembler->has_warps ? add_warp_frame(assembler)
                                                : add_temporary(assembler, CLASS_i32);
    if (op->opcode == OP_OPEN_EACH) {
        opening.operand[2] = assembler->own[id] = add_temporary(assembler, CLASS_i32);
        assembler->depths[id] = frame->loop_depth = assembler->depth;
    }
    add_instruction(assembler, opening);
    if (defers) {
        add_waiting_values(assembler, deferral);
        return;
    }
    // Closing runs the opening again.
    hold(assembler, assembler->depth, opening.result);
    hold(assembler, assembler->depth, opening.operand[0]);
    if (opening.operand[2]) hold(assembler, assembler->depth, opening.operand[2]);
}

static void close_scope(struct program_assembler *assembler) {
    const struct assembler_frame *frame = &assembler->frames[assembler->depth--];
    for (size_t i = 0; i < frame->held_count; i++)
        assembler->temporaries[frame->held[i]].last_use = assembler->out.count;
    add_instruction(assembler,
                    (struct instruction){.opcode = OP_CLOSE,
                                         .operand = {frame->opening - assembler->out.row_program}});
    assembler->out.instructions[frame->opening].operand[4] =
        assembler->out.count - assembler->out.row_program;
}

// Whether a GPU's shortcut for the operation does without the register of this operand, if that is
// the row.
static bool implies_row(const struct operation *ops, const struct operation *op, int operand) {
    bool moves_number = op->opcode >= OP_load_b8 && op->opcode < OP_load_i128;
    bool unpacks = op->opcode >= OP_unpack_u8 && op->opcode <= OP_unpack_u64;
    if (!(moves_number || unpacks) || op->scope->depth != 1 || ops[op->operands[0]].scope->depth)
        return false;
    if (operation_acts(op)) return operand == 1;
    return operand == 2 && op_signatures[op->opcode].trait == TRAIT_LOAD &&
           !ops[op->operands[1]].scope->depth;
}

static bool is_row_implied(const struct program *program, op_id row) {
    const struct operation *ops = program->ir->ops;
    for (op_id id = row; id < program->ir->op_count; id++)
        for (int i = 0; program->numbers[id] && i < OPERANDS; i++)
            if (ops[id].operands[i] == row && !implies_row(ops, &ops[id], i)) return false;
    return true;
}

static void add_operation(struct program_assembler *assembler, op_id id) {
    const struct operation *ops = assembler->program->ir->ops, *op = &ops[id];
    struct instruction instruction = {.opcode = op->opcode, .kind = op->kind};
    int changed_depth = assembler->depths[op->operands[0]];
    instruction.is_ordered = operation_changes_operand(ops, op) && changed_depth &&
                             changed_depth < assembler->frames[assembler->depth].loop_depth;
    instruction.is_implied =
        assembler->has_warps && op->opcode == OP_ROW && is_row_implied(assembler->program, id);
    if (op->opcode >= OP_SET) {
        const struct operation *variable = &ops[op->operands[0]];
        instruction.kind = variable->kind;
        instruction.operand[0] = assembler->own[op->operands[0]];
        instruction.operand[1] = rows_at(assembler, variable->scope->depth);
        for (int i = 1; i < 4; i++)
            instruction.operand[i + 1] = operand_here(assembler, op->operands[i]);
    } else {
        instruction.operand[0] = assembler->program->slots[id];
        for (int i = 0; i < OPERANDS && op->operands[i]; i++) {
            instruction.operand[i] = operand_here(assembler, op->operands[i]);
            instruction.reads_row = ops[op->operands[i]].opcode == OP_ROW && op->scope->depth == 1;
            instruction.indexes_by_row |= i == 1 && instruction.reads_row;
        }
    }
    assembler->own[id] = add_result(assembler, op->kind, instruction);
    assembler->depths[id] = assembler->depth;
}

static void add_waiting_sums(struct program_assembler *assembler) {
    for (size_t i = 0; i < assembler->sum_count; i++) {
        // This brings their operands here first, so that nothing comes between them.
        const struct operation *op = &assembler->program->ir->ops[assembler->sums[i]];
        for (int k = 0; k < OPERANDS; k++) operand_here(assembler, op->operands[k]);
    }
    for (size_t i = 0; i < assembler->sum_count; i++) {
        add_operation(assembler, assembler->sums[i]);
        assembler->out.instructions[assembler->out.count - 1].joins_next =
            i + 1 < assembler->sum_count;
    }
    assembler->sum_count = 0;
}

static bool can_join(const struct operation *op) {
    return op->opcode == OP_state_sum32 || op->opcode == OP_state_sum64 ||
           op->opcode == OP_state_sum_real;
}

// Sums with the same places have cells of their own, so those of one piece fit.
static void add_sum(struct program_assembler *assembler, op_id id) {
    const struct operation *ops = assembler->program->ir->ops, *first = &ops[assembler->sums[0]];
    if (assembler->sum_count && (ops[id].operands[1] != first->operands[1] ||
                                 cpu_piece_of(ops[ops[id].operands[0]].value.as_i64) !=
                                     cpu_piece_of(ops[first->operands[0]].value.as_i64)))
        add_waiting_sums(assembler);
    assembler->sums[assembler->sum_count++] = id;
}

static void enter_rows(struct program_assembler *assembler) {
    // The span's one row is row 0 of its tile, which is how many rows wait in a scope at first.
    for (int i = 0; i < assembler->deferrals.count; i++)
        assembler->deferred_frames[i] = add_result(
            assembler, CLASS_i128, (struct instruction){.opcode = OP_TILE_ROW, .kind = CLASS_i32});
    add_instruction(assembler, (struct instruction){.opcode = OP_END});
    assembler->out.row_program = assembler->out.count;
    assembler->frames[assembler->depth = 1].scope = &assembler->program->ir->rows;
}

static void linearise(struct program_assembler *assembler) {
    const struct ir *ir = assembler->program->ir;
    assembler->frames[0].scope = &ir->spans;
    for (op_id id = program_next(ir, 0); id; id = program_next(ir, id)) {
        if (!assembler->program->numbers[id]) continue;
        const struct operation *op = &ir->ops[id];
        int depth = op->scope->depth - operation_opens(op);
        if (depth != assembler->depth || operation_opens(op)) add_waiting_sums(assembler);
        if (depth && !assembler->depth) enter_rows(assembler);
        while (assembler->depth > depth) close_scope(assembler);
        if (operation_opens(op))
            open_scope(assembler, id);
        else if (!assembler->has_warps && can_join(op))
            add_sum(assembler, id);
        else
            add_operation(assembler, id);
    }
    add_waiting_sums(assembler);
    if (!assembler->depth) enter_rows(assembler);
    while (assembler->depth > 1) close_scope(assembler);
    add_instruction(assembler, (struct instruction){.opcode = OP_END});
}

struct assembly program_assemble(const struct program *program, bool has_warps,
                                 struct arena *arena) {
    const struct ir *ir = program->ir;
    struct program_assembler assembler = {
        .program = program, .arena = arena, .has_warps = has_warps};
    if (has_warps) assembler.deferrals = deferrals_find(program, arena);
    int deepest = 1;
    for (op_id id = 1; id < ir->op_count; id++)
        deepest = GREATER(deepest, ir->ops[id].scope->depth);
    assembler.frames = ARENA_NEW(arena, struct assembler_frame, deepest + 1);
    assembler.own = ARENA_NEW(arena, uint32_t, ir->op_count);
    assembler.depths = ARENA_NEW(arena, int, ir->op_count);
    assembler.imports = ARENA_NEW(arena, struct import, ir->op_count);
    add_temporary(&assembler, CLASS_b8);
    linearise(&assembler);
    registers_allocate(&assembler.out, assembler.temporaries, has_warps, arena);
    return assembler.out;
}
