// Writes a program as the source of a kernel: straight calls of the same functions that the
// interpreter runs. Only numbers and the table's own names go into it, never a user's text.
#include "engine/lower/program.h"

enum {
    SHORT_BODY_OPERATIONS = 20, // such a loop waits on its loads, unless several turns overlap
    SPREAD_EXITS = 10,          // added to the label of a row to give that of its turn
    HELD_WORD_LIMIT = 96,       // past this, packed words would not stay in registers
};

struct emitter {
    const struct program *program;
    const struct operation *ops;
    struct text *out;
    const bool *marks;            // the operations to write, or NULL for all
    bool *held;                   // unpacks whose words the lane holds, or NULL
    op_id entered;                // a scope to write without its condition
    op_id sieved;                 // one to write as its condition alone
    op_id weighed;                // a value to put in the row's entry of the queue
    const struct form *spreading; // if its loop is to be written apart
    int loops;                    // that are open
    bool foresees;                // inside a spread loop so light that it waits on its loads
    int exit;                     // the label that ends this row's work
};

static void write_fixed(struct text *out, const struct operation *op) {
    u64 low = (u64)op->value.as_i128, high = (u64)(op->value.as_i128 >> 64);
    switch (op->kind) {
    case CLASS_str: text_print(out, "str_of(0, 0)"); break;
    case CLASS_f32: text_print(out, "f32_of_bits(%#xU)", (u32)low); break;
    case CLASS_f64: text_print(out, "f64_of_bits(%#lxUL)", low); break;
    case CLASS_i128: text_print(out, "(i128)((u128)%#lxUL << 64 | %#lxUL)", high, low); break;
    default: text_print(out, "(%s)%#lxUL", class_descriptions[op->kind].name, low);
    }
}

static void write_operand(const struct emitter *emitter, op_id id) {
    if (emitter->ops[id].is_fixed)
        write_fixed(emitter->out, &emitter->ops[id]);
    else
        text_print(emitter->out, "r%u", emitter->program->numbers[id]);
}

static void write_call(const struct emitter *emitter, const struct operation *op) {
    enum op_trait trait = op->opcode < OP_COUNT ? op_signatures[op->opcode].trait : TRAIT_PURE;
    if (op->opcode >= OP_SET)
        text_print(emitter->out, "update_%s_%s(&", operation_name(op),
                   class_descriptions[emitter->ops[op->operands[0]].kind].name);
    else
        text_print(emitter->out, "op_%s(%s", operation_name(op),
                   trait == TRAIT_TOTAL                           ? "&totals, "
                   : trait == TRAIT_MAKE || trait == TRAIT_EFFECT ? "&worker, "
                                                                  : "");
    for (int i = 0; i < OPERANDS && op->operands[i]; i++) {
        if (i) text_print(emitter->out, ", ");
        write_operand(emitter, op->operands[i]);
    }
    text_print(emitter->out, ")");
}

static u32 unpacked_width(const struct emitter *emitter, op_id id) {
    return (u32)emitter->ops[emitter->ops[id].operands[1]].value.as_i32;
}

// Whether it reads a segment's plain values at a start plus an index.
static bool walks_elements(const struct operation *ops, const struct operation *op) {
    if (op->opcode != OP_load_f32 && op->opcode != OP_load_f64 && op->opcode != OP_load_i32 &&
        op->opcode != OP_load_i64)
        return false;
    const struct operation *address = &ops[op->operands[0]];
    if (address->scope->depth || ops[op->operands[2]].opcode != OP_add_i32) return false;
    while (address->opcode == OP_add_i64) address = &ops[address->operands[0]];
    return address->opcode == OP_ROOT;
}

static void write_foresight(const struct emitter *emitter, const struct operation *load,
                            op_id index) {
    for (int i = 0; i < 3; i++) {
        text_print(emitter->out, i ? ", " : "elements_foresee(");
        write_operand(emitter, i < 2 ? load->operands[i] : index);
    }
    text_print(emitter->out, ");\n");
}

static void write_value(const struct emitter *emitter, op_id id) {
    const struct operation *op = &emitter->ops[id];
    const char *type = class_descriptions[op->kind].name;
    u32 number = emitter->program->numbers[id], slot = emitter->program->slots[id];
    struct text *out = emitter->out;
    if (emitter->foresees && walks_elements(emitter->ops, op))
        write_foresight(emitter, op, op->operands[2]);
    text_print(out, "%s r%u = ", type, number);
    switch (op->opcode) {
    case OP_ARGUMENT: text_print(out, "argument_%s(launch, %u)", type, slot); break;
    case OP_ROOT: text_print(out, "span_root(launch, cursor.span, %u)", slot); break;
    case OP_POSITION: text_print(out, "(%s)span_position(launch, cursor.span)", type); break;
    case OP_ROW: text_print(out, "(%s)cursor.first + (%s)at", type, type); break;
    case OP_TILE_ROW: text_print(out, "0"); break;
    default:
        if (emitter->held && emitter->held[id])
            text_print(out, "lane_unpack(held%u, %u, step)", number, unpacked_width(emitter, id));
        else
            write_call(emitter, op);
    }
    text_print(out, ";\n");
    if (op->opcode != OP_scratch) return;
    text_print(out, "if (!r%u && ", number);
    write_operand(emitter, op->operands[1]);
    text_print(out, ") goto exit%d;\n", emitter->exit);
}

static void write_scope(const struct emitter *emitter, const struct scope *scope);

// How many operations a scope has, or 0 if any is a loop or otherwise slow.
static int plain_operations(const struct emitter *emitter, const struct scope *scope) {
    int count = 1;
    for (op_id id = scope->first; id; id = emitter->ops[id].next) {
        const struct operation *op = &emitter->ops[id];
        if (!emitter->program->numbers[id]) continue;
        int weight = !operation_is_light(emitter->ops, op) ? 0
                     : operation_opens(op)                 ? plain_operations(emitter, op->scope)
                                                           : 1;
        if (!weight) return 0;
        count += weight;
    }
    return count;
}

// The lanes' lists lie end to end, so one request from the start of each covers them all.
static void write_loop_foresight(const struct emitter *emitter, op_id loop) {
    const struct operation *ops = emitter->ops;
    const struct scope *body = ops[loop].scope;
    for (op_id id = loop;
         (id = program_next(emitter->program->ir, id)) && operation_is_within(&ops[id], body);) {
        const op_id *sum = ops[ops[id].operands[2]].operands;
        if (emitter->program->numbers[id] && walks_elements(ops, &ops[id]) && sum[1] == loop &&
            !operation_is_within(&ops[sum[0]], body))
            write_foresight(emitter, &ops[id], sum[0]);
    }
}

static void write_loop_body(struct emitter emitter, const struct scope *scope) {
    emitter.loops++;
    write_scope(&emitter, scope);
}

static void write_lending(const struct emitter *emitter) {
    const struct form *form = emitter->spreading;
    text_print(emitter->out, "turns = ");
    write_operand(emitter, emitter->ops[form->spread].operands[0]);
    text_print(emitter->out, ";\n");
    for (int i = 0; i < form->borrowed_count; i++)
        text_print(emitter->out, "lent%d = r%u;\n", i,
                   emitter->program->numbers[form->borrowed[i]]);
}

static void write_opening(const struct emitter *emitter, op_id id) {
    const struct operation *op = &emitter->ops[id];
    struct text *out = emitter->out;
    u32 index = emitter->program->numbers[id];
    if (id == emitter->sieved) {
        text_print(out, "passed |= (u32)");
        write_operand(emitter, op->operands[0]);
        text_print(out, " << step;\n");
        return;
    }
    if (emitter->spreading && id == emitter->spreading->spread) {
        write_lending(emitter);
        return;
    }
    if (op->opcode == OP_OPEN_EACH) {
        int body = plain_operations(emitter, op->scope);
        bool is_brief = op->has_few_turns && body;
        if (body && !emitter->loops) write_loop_foresight(emitter, id);
        text_print(out, "%s for (i32 r%u = 0; r%u < ",
                   is_brief && body <= SHORT_BODY_OPERATIONS ? "UNROLLED_A_LITTLE" : "ROLLED",
                   index, index);
        write_operand(emitter, op->operands[0]);
        text_print(out, " && !");
        write_operand(emitter, op->operands[1]);
        text_print(out, "; r%u++) {\n", index);
        if (!is_brief)
            text_print(out, "if (launch_tick_halts(launch, &ticks)) goto exit%d;\n", emitter->exit);
    } else if (id == emitter->entered) {
        text_print(out, "{\n");
    } else {
        text_print(out, "if (");
        write_operand(emitter, op->operands[0]);
        text_print(out, ") {\n");
    }
    if (op->opcode == OP_OPEN_EACH)
        write_loop_body(*emitter, op->scope);
    else
        write_scope(emitter, op->scope);
    text_print(out, "}\n");
}

static void write_scope(const struct emitter *emitter, const struct scope *scope) {
    for (op_id id = scope->first; id; id = emitter->ops[id].next) {
        const struct operation *op = &emitter->ops[id];
        if (!emitter->program->numbers[id] || op->is_fixed ||
            (emitter->marks && !emitter->marks[id]))
            continue;
        if (operation_opens(op))
            write_opening(emitter, id);
        else
            write_value(emitter, id);
        if (id == emitter->weighed)
            text_print(emitter->out, "queue_weigh(&queue[turn + lane_index()], r%u);\n",
                       emitter->program->numbers[id]);
    }
}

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
    write_loop_body(emitter, emitter.ops[form->spread].scope);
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
    write_scope(&emitter, &emitter.program->ir->rows);
    text_print(emitter.out, "}\nexit%d: warp_sync();\n", emitter.exit);
    if (form) write_spread(emitter);
    text_print(emitter.out, "}\n");
}

// The bits of each row that it reads from an array in the rows' order; else 0.
static u32 streamed_bits(const struct emitter *emitter, const struct operation *op) {
    const struct operation *ops = emitter->ops, *size = &ops[op->operands[1]];
    bool is_packed = op->opcode == OP_unpack_u32 || op->opcode == OP_unpack_u64;
    bool is_plain = op->opcode < OP_COUNT && strncmp(operation_name(op), "load_", 5) == 0;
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
        write_operand(emitter, ir->ops[id].operands[0]);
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
        write_operand(emitter, op->operands[0]);
        text_print(emitter->out, ", %u, cursor.first);\n", width);
    }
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
    // Where no step stores, the compiler starts their loads together, and asking ahead only costs.
    if (!sums_in_registers) write_block_foresight(&head);
    // The barrier keeps the compiler from putting the loads off until each word is needed.
    text_print(emitter.out, "warp_sync();\n");
    text_print(emitter.out, "UNROLLED for (u32 step = 0; step < 32; step++) {\nconst u32 at = 32 * "
                            "step + lane_index();\n");
    write_scope(&head, &emitter.program->ir->rows);
    text_print(emitter.out, "}\n");
    if (form->tail) {
        tail.marks = form->tail_marks, tail.entered = form->tail, tail.exit = 1;
        write_queue(emitter, form, "passed");
        write_rolled(tail, "0", "queued", "queue[turn + lane_index()]");
    }
    text_print(emitter.out, "continue;\n");
}

static void write_totals(struct text *out, const char *name, const char *local,
                         const struct totals *totals) {
    text_print(out,
               "const struct totals %s = {launch->totals.table, %s, %u, %u, %u, %u, %d, %d};\n",
               name, local, totals->entry_bytes, totals->line_bytes, totals->lines, totals->copies,
               totals->is_private, totals->is_tagged);
}

// A thread with one group of its own sums in registers, and shares the sums at the end.
static void write_register_totals(struct text *out, const struct totals *totals) {
    struct totals own = *totals;
    own.copies = 1;
    text_print(out, "u64 sums[%u] = {0};\n", (totals->line_bytes + 7) / 8);
    write_totals(out, "totals", "(u8 *)sums", &own);
}

u128 recipe_key(const struct kernel_recipe *recipe) {
    const struct totals *totals = &recipe->totals;
    u128 key = key_mix(recipe->program->key, (u64)totals->entry_bytes << 32 | totals->line_bytes);
    key = key_mix(key, (u64)totals->lines << 32 | totals->copies);
    key = key_mix(key, recipe->program->numbers[recipe->form.weight]);
    return key_mix(key, recipe->has_near_arguments << 3 | totals->is_private << 2 |
                            totals->is_tagged << 1 | recipe->form.is_unrolled);
}

void recipe_write_source(const void *context, struct text *source) {
    const struct kernel_recipe *recipe = context;
    const struct program *program = recipe->program;
    const struct form *form = &recipe->form;
    const struct totals *totals = &recipe->totals;
    const i64 *cells = recipe->cells;
    int cell_count = recipe->cell_count;
    struct emitter emitter = {.program = program,
                              .ops = program->ir->ops,
                              .out = source,
                              .spreading = form->spread ? form : NULL};
    bool in_registers =
        cell_count && totals->lines == 1 && totals->is_private && !totals->is_tagged;
    text_print(source,
               "#define KERNEL_BOUNDS __launch_bounds__(%d)\n#define USED_NEAR_WORDS %d\n"
               "#include \"kernels/generated.h\"\n"
               "KERNEL(pipeline) {\nstruct worker worker = worker_open(launch);\nu32 ticks = 0;\n",
               WIDEST_BLOCK_THREADS, recipe->has_near_arguments ? NEAR_WORDS : 0);
    if (cell_count) write_totals(source, "block_totals", "shared", totals);
    if (in_registers)
        write_register_totals(source, totals);
    else if (cell_count)
        text_print(source, "const struct totals totals = block_totals;\ntotals_open(&totals);\n");

    if (form->tail || form->weight) text_print(source, "u16 *queue = queue_of(launch, shared);\n");
    text_print(source, "struct cursor cursor = cursor_open(launch, block);\nwhile "
                       "(cursor_next_span(&cursor, launch)) {\n");
    write_scope(&emitter, &program->ir->spans);
    text_print(source, "while (cursor_next_unit(&cursor, launch)) {\n");
    text_print(source,
               "if (cursor.high - cursor.low == BLOCK_ROWS) {\ncursor.first &= -BLOCK_ROWS;\n");
    if (form->is_unrolled)
        write_unrolled(emitter, form, in_registers);
    else
        write_block_foresight(&emitter);
    bool sorts_all = form->weight && !form->tail;
    if (sorts_all) write_queue(emitter, form, "~0U");
    text_print(source, "}\n");
    write_rolled(emitter, "cursor.low", "cursor.high",
                 sorts_all ? "cursor.high - cursor.low == BLOCK_ROWS ? queue[turn + lane_index()] "
                             ": turn + lane_index()"
                           : "turn + lane_index()");
    text_print(source, "}\n}\n");

    for (int i = 0; in_registers && i < cell_count; i++) {
        const char *type = cell_kind(cells[i]) == CELL_SUM32      ? "u32"
                           : cell_kind(cells[i]) == CELL_SUM_REAL ? "f64"
                                                                  : "u64";
        text_print(source,
                   "((%s *)local_cells(&block_totals, %#lxL))[thread_index()] = *(%s "
                   "*)local_cells(&totals, %#lxL);\n",
                   type, cells[i], type, cells[i]);
    }
    text_print(source, cell_count ? "totals_close(&block_totals, launch);\n}\n" : "}\n");
}
