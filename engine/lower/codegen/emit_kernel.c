// The source around a row's work: how a kernel takes its rows, and where it sums.
#include "engine/lower/codegen/emitter.h"

enum {
    SPREAD_EXITS = 10,    // added to the label of a row to give that of its turn
    HELD_WORD_LIMIT = 96, // past this, packed words would not stay in registers
};

static void write_spread(struct emitter emitter) {
    const struct form *form = emitter.spreading;
    const uint32_t *numbers = emitter.program->numbers;
    emitter.exit += SPREAD_EXITS;
    text_print(emitter.out, "ROLLED for (struct spread spread = spread_open(turns); "
                            "spread_next(&spread, launch);) {\n");
    for (int i = 0; i < form->borrowed_count; i++) {
        const char *type = class_descriptions[emitter.ops[form->borrowed[i]].kind].name;
        text_print(emitter.out, "%s r%u = borrow_%s(&spread, lent%d);\n", type,
                   numbers[form->borrowed[i]], type, i);
    }
    text_print(emitter.out, "if (spread.has_turn) {\ni32 r%u = spread.index;\n",
               numbers[form->spread]);
    emitter.foresees = plain_operations(&emitter, emitter.ops[form->spread].scope);
    emit_loop_body(emitter, emitter.ops[form->spread].scope);
    text_print(emitter.out, "}\nexit%d: warp_sync();\n}\n", emitter.exit);
}

// Full warps, a row each, through rows [low, high) of the unit or of its queue.
static void write_rolled(struct emitter emitter, const char *low, const char *high,
                         const char *row) {
    const struct form *form = emitter.spreading;
    text_print(emitter.out, "ROLLED for (u32 turn = %s; turn < %s; turn += WARP_LANES) {\n%s", low,
               high, form ? "i32 turns = 0;\n" : "");
    for (int i = 0; form && i < form->borrowed_count; i++)
        text_print(emitter.out, "%s lent%d = {0};\n",
                   class_descriptions[emitter.ops[form->borrowed[i]].kind].name, i);
    text_print(emitter.out, "if (turn + lane_index() < %s) {\nconst u32 at = %s;\n%s", high, row,
               emitter.program->makes_strings ? "scratch_reset(&worker);\n" : "");
    emit_scope(&emitter, &emitter.program->ir->rows);
    text_print(emitter.out, "}\nexit%d: warp_sync();\n", emitter.exit);
    if (form) write_spread(emitter);
    text_print(emitter.out, "}\n");
}

// The bits of each row that it reads from an array in the rows' order; else 0.
static u32 streamed_bits(const struct emitter *emitter, const struct operation *op) {
    const struct operation *ops = emitter->ops, *size = &ops[op->operands[1]];
    bool is_packed = op->opcode == OP_unpack_u32 || op->opcode == OP_unpack_u64;
    bool is_plain = operation_is_plain_load(op);
    if (!(is_packed || is_plain) || ops[op->operands[0]].scope->depth || !size->is_fixed ||
        ops[op->operands[2]].opcode != OP_ROW)
        return 0;
    return (u32)size->value.as_i32 * (is_plain ? 8 : 1);
}

// For the columns that every row reads, and whose words are not held.
static void write_block_foresight(const struct emitter *emitter) {
    enum { WIDEST_ROW_BITS = 256 };
    const struct ir *ir = emitter->program->ir;
    for (op_id id = ir->rows.first; id; id = ir->ops[id].next) {
        u32 bits = streamed_bits(emitter, &ir->ops[id]);
        if (!emitter->program->numbers[id] || !bits || bits > WIDEST_ROW_BITS ||
            (emitter->marks && !emitter->marks[id]) || (emitter->held && emitter->held[id]))
            continue;
        text_print(emitter->out, "block_foresee(");
        emit_operand(emitter, ir->ops[id].operands[0]);
        text_print(emitter->out, ", %u, cursor.first);\n", bits);
    }
}

static void write_held_words(struct emitter *emitter) {
    const struct ir *ir = emitter->program->ir;
    emitter->held = ARENA_NEW(ir->arena, bool, ir->op_count);
    u32 words = 0;
    for (op_id id = ir->rows.first; id; id = ir->ops[id].next) {
        const struct operation *op = &ir->ops[id];
        u32 number = emitter->program->numbers[id];
        if (!number || op->opcode != OP_unpack_u32 || (emitter->marks && !emitter->marks[id]))
            continue;
        u32 width = streamed_bits(emitter, op);
        if (!width || words + width > HELD_WORD_LIMIT) continue;
        emitter->held[id] = true;
        words += width;
        text_print(emitter->out, "u32 held%u[%u];\nlane_load(held%u, ", number, width, number);
        emit_operand(emitter, op->operands[0]);
        text_print(emitter->out, ", %u, cursor.first);\n", width);
    }
}

// Marks the block's rows that have a patch in a column that every row reads. False if none can.
static bool write_held_marks(const struct emitter *emitter) {
    const struct operation *ops = emitter->ops;
    bool has_any = false;
    for (op_id id = emitter->program->ir->rows.first; id; id = ops[id].next) {
        const op_id *operands = ops[id].operands;
        if (!emitter->program->numbers[id] || ops[id].opcode != OP_patch_number ||
            ops[operands[0]].scope->depth || ops[operands[1]].opcode != OP_ROW)
            continue;
        text_print(emitter->out, "%s lane_marks(", has_any ? "patched |=" : "u32 patched =");
        emit_operand(emitter, operands[0]);
        text_print(emitter->out, ", cursor.first);\n");
        emitter->held[id] = has_any = true;
    }
    if (has_any) text_print(emitter->out, "const u32 skipped = warp_transpose(patched);\n");
    return has_any;
}

// Whether a patched value chooses a place in memory. What lies under a patch could lead anywhere.
static bool follows_patched_value(const struct emitter *emitter) {
    enum { FROM_MARKS = 1, FROM_MEMORY = 2, FROM_BOTH = FROM_MARKS | FROM_MEMORY };
    const struct ir *ir = emitter->program->ir;
    u8 *origins = ARENA_NEW(ir->arena, u8, ir->op_count);
    for (op_id id = ir->rows.first; id; id = program_next(ir, id)) {
        const struct operation *op = &ir->ops[id];
        if (!emitter->program->numbers[id]) continue;
        origins[id] = op->is_variable ? FROM_BOTH : 0;
        for (int i = 0; i < OPERANDS; i++) origins[id] |= origins[op->operands[i]];
        if (op->opcode >= OP_COUNT || op_signatures[op->opcode].trait < TRAIT_LOAD) continue;
        if (op->opcode == OP_state_place ? origins[op->operands[0]] == FROM_BOTH
                                         : origins[id] == FROM_BOTH && !operation_acts(op))
            return true;
        origins[id] |=
            op->opcode == OP_patch_number && emitter->held[id] ? FROM_MARKS : FROM_MEMORY;
    }
    return false;
}

// The unrolled steps leave these out, so that they need to know nothing of patches.
static void write_patched_rows(struct emitter emitter) {
    text_print(emitter.out, "ROLLED for (; patched; patched &= patched - 1) {\nconst u32 at = 32 * "
                            "lane_index() + (u32)trailing_zeros(patched);\n");
    emit_scope(&emitter, &emitter.program->ir->rows);
    text_print(emitter.out, "}\nwarp_sync();\n");
}

static void write_queue(struct emitter emitter, const struct form *form, const char *passed) {
    text_print(emitter.out, "const u32 queued = queue_fill(queue, %s);\n", passed);
    if (!form->weight) return;
    emitter.marks = form->weight_marks;
    emitter.entered = form->tail;
    emitter.exit = 2;
    emitter.spreading = NULL;
    emitter.weighed = form->weight;
    write_rolled(emitter, "0", "queued", "queue[turn + lane_index()]");
    text_print(emitter.out, "queue_sort(queue, queued);\n");
}

static void write_unrolled(struct emitter emitter, const struct form *form,
                           bool sums_in_registers) {
    struct emitter head = emitter, tail = emitter;
    if (form->tail) head.marks = form->head_marks, head.sieved = form->tail;
    text_print(emitter.out, "u32 passed = 0;\n");
    write_held_words(&head);
    bool has_patches = !form->tail && write_held_marks(&head);
    // Where no step stores, the compiler starts their loads together, and asking ahead only costs.
    if (!sums_in_registers || has_patches) write_block_foresight(&head);
    // The barrier keeps the compiler from putting the loads off until each word is needed.
    text_print(emitter.out, "warp_sync();\n");
    text_print(emitter.out, "UNROLLED for (u32 step = 0; step < 32; step++) {\nconst u32 at = 32 * "
                            "step + lane_index();\n");
    // A branch in each step costs as much as the step.
    head.masks_patched = has_patches && !follows_patched_value(&head);
    if (has_patches)
        text_print(emitter.out, "const bool is_plain = !(skipped & 1U << step);\n%s",
                   head.masks_patched ? "" : "if (!is_plain) continue;\n");
    emit_scope(&head, &emitter.program->ir->rows);
    text_print(emitter.out, "}\n");
    if (has_patches) write_patched_rows(emitter);
    if (form->tail) {
        tail.marks = form->tail_marks, tail.entered = form->tail, tail.exit = 1;
        write_queue(emitter, form, "passed");
        write_rolled(tail, "0", "queued", "queue[turn + lane_index()]");
    }
    text_print(emitter.out, "continue;\n");
}

static void write_states(struct text *out, const char *name, const char *local,
                         const struct group_states *states) {
    text_print(
        out, "const struct group_states %s = {launch->states.table, %s, %u, %u, %u, %u, %d, %d};\n",
        name, local, states->entry_bytes, states->line_bytes, states->lines, states->copies,
        states->is_private, states->is_tagged);
}

// A thread with one group of its own sums in registers, and shares the sums at the end.
static void write_register_states(struct text *out, const struct group_states *states) {
    struct group_states own = *states;
    own.copies = 1;
    text_print(out, "u64 sums[%u] = {0};\n", (states->line_bytes + 7) / 8);
    write_states(out, "states", "(u8 *)sums", &own);
}

u128 recipe_key(const struct kernel_recipe *recipe) {
    const struct group_states *states = &recipe->states;
    u128 key = key_mix(recipe->program->key, (u64)states->entry_bytes << 32 | states->line_bytes);
    key = key_mix(key, (u64)states->lines << 32 | states->copies);
    key = key_mix(key, recipe->program->numbers[recipe->form.weight]);
    return key_mix(key, recipe->copies_dictionary << 4 | recipe->has_near_arguments << 3 |
                            states->is_private << 2 | states->is_tagged << 1 |
                            recipe->form.is_unrolled);
}

// Unless told that one block is enough, the compiler saves registers for the sake of more warps.
// Then it starts few of a block's plain loads together, and spills in nested loops.
static bool needs_registers(const struct emitter *emitter, const struct form *form) {
    const struct program *program = emitter->program;
    if (form->weight) return true;
    if (!form->is_unrolled || form->tail) return false;
    for (op_id id = program->ir->rows.first; id; id = emitter->ops[id].next)
        if (program->numbers[id] && operation_is_plain_load(&emitter->ops[id]) &&
            streamed_bits(emitter, &emitter->ops[id]))
            return true;
    return false;
}

static void write_dictionary_copy(struct emitter emitter, const struct form *form) {
    emitter.marks = form->dictionary_marks;
    text_print(emitter.out, "u8 *room = dictionary_room(launch, shared, %d);\ni64 copied;\n{\n",
               form->dictionary_bytes);
    emit_scope(&emitter, &emitter.program->ir->spans);
    text_print(emitter.out, "copied = dictionary_copy(room, r%u, ",
               emitter.program->numbers[form->dictionary]);
    emit_operand(&emitter, emitter.ops[form->dictionary].operands[1]);
    text_print(emitter.out, ");\n}\n");
}

static void write_units(struct emitter emitter, const struct form *form, bool sums_in_registers) {
    struct text *out = emitter.out;
    u32 dictionary = emitter.program->numbers[emitter.dictionary];
    bool sorts_all = form->weight && !form->tail;
    if (form_has_queue(form)) text_print(out, "u16 *queue = queue_of(launch, shared);\n");
    text_print(out, "struct cursor cursor = cursor_open(launch, block);\n");
    if (dictionary) write_dictionary_copy(emitter, form);
    text_print(out, "while (cursor_next_span(&cursor, launch)) {\n");
    emit_scope(&emitter, &emitter.program->ir->spans);
    if (dictionary)
        text_print(out, "const u8 *dictionary = r%u == copied ? room : (const u8 *)r%u;\n",
                   dictionary, dictionary);
    text_print(out, "while (cursor_next_unit(&cursor, launch)) {\nconst bool is_whole = "
                    "cursor.high - cursor.low == BLOCK_ROWS;\n"
                    "if (is_whole) {\ncursor.first &= -BLOCK_ROWS;\n");
    if (form->is_unrolled)
        write_unrolled(emitter, form, sums_in_registers);
    else
        write_block_foresight(&emitter);
    if (sorts_all) write_queue(emitter, form, "~0U");
    text_print(out, "}\n");
    write_rolled(emitter, "cursor.low", "cursor.high",
                 sorts_all ? "is_whole ? queue[turn + lane_index()] : turn + lane_index()"
                           : "turn + lane_index()");
    text_print(out, "}\n}\n");
}

// Whether kernels/generated.h lacks any of its operations.
static bool needs_all_operations(const struct program *program) {
#define OP1(...) 0,
#define OP2 OP1
#define OP3 OP1
#define OP4 OP1
#define OP5 OP1
#define OP6 OP1
    static const char common[] = {CORE_OPS MEMORY_OPS};
#include "kernels/ops/ops_end.h"
    for (op_id id = 1; id < program->ir->op_count; id++) {
        enum opcode opcode = program->ir->ops[id].opcode;
        if (program->numbers[id] && opcode >= COUNT_OF(common) && opcode < OP_COUNT) return true;
    }
    return false;
}

void recipe_write_source(const void *context, struct text *source) {
    const struct kernel_recipe *recipe = context;
    const struct program *program = recipe->program;
    const struct form *form = &recipe->form;
    const struct group_states *states = &recipe->states;
    const i64 *cells = recipe->cells;
    int cell_count = recipe->cell_count;
    struct emitter emitter = {.program = program,
                              .ops = program->ir->ops,
                              .out = source,
                              .dictionary = recipe->copies_dictionary ? form->dictionary : 0,
                              .spreading = form->spread ? form : NULL};
    bool in_registers =
        cell_count && states->lines == 1 && states->is_private && !states->is_tagged;
    text_print(source,
               "#define KERNEL_BOUNDS __launch_bounds__(%d%s)\n#define USED_NEAR_WORDS %d\n"
               "#include \"kernels/generated.h\"\n%s"
               "KERNEL(pipeline) {\nstruct worker worker = worker_open(launch);\nu32 ticks = 0;\n",
               WIDEST_BLOCK_THREADS, needs_registers(&emitter, form) ? ", 1" : "",
               recipe->has_near_arguments ? NEAR_WORDS : 0,
               needs_all_operations(program) ? "#include \"kernels/ops/ops.h\"\n" : "");
    if (cell_count) write_states(source, "block_states", "shared", states);
    if (in_registers)
        write_register_states(source, states);
    else if (cell_count)
        text_print(source,
                   "const struct group_states states = block_states;\nstates_open(&states);\n");
    write_units(emitter, form, in_registers);
    for (int i = 0; in_registers && i < cell_count; i++) {
        const char *type = cell_kind(cells[i]) == CELL_SUM32      ? "u32"
                           : cell_kind(cells[i]) == CELL_SUM_REAL ? "f64"
                                                                  : "u64";
        text_print(source,
                   "((%s *)local_cells(&block_states, %#lxL))[thread_index()] = *(%s "
                   "*)local_cells(&states, %#lxL);\n",
                   type, cells[i], type, cells[i]);
    }
    text_print(source, cell_count ? "states_close(&block_states, launch);\n}\n" : "}\n");
}
