// The source of one row's work.
#include "engine/lower/codegen/emitter.h"

// Such a loop waits on its loads, unless several turns overlap.
enum { SHORT_BODY_OPERATIONS = 20 };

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

void emit_operand(const struct emitter *emitter, op_id id) {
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
                   trait == TRAIT_STATE                           ? "&states, "
                   : trait == TRAIT_MAKE || trait == TRAIT_EFFECT ? "&worker, "
                                                                  : "");
    for (int i = 0; i < OPERANDS && op->operands[i]; i++) {
        if (i) text_print(emitter->out, ", ");
        emit_operand(emitter, op->operands[i]);
    }
    text_print(emitter->out, emitter->masks_patched && operation_acts(op) ? " && is_plain)" : ")");
}

static void write_look_up(const struct emitter *emitter, const struct operation *load) {
    text_print(emitter->out, "((const %s *)dictionary)[(u32)",
               operation_name(load) + strlen("load_"));
    emit_operand(emitter, load->operands[2]);
    text_print(emitter->out, "]");
}

u32 unpacked_width(const struct emitter *emitter, op_id id) {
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
        emit_operand(emitter, i < 2 ? load->operands[i] : index);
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
    default:
        if (emitter->held && emitter->held[id] && op->opcode == OP_patch_number)
            text_print(out, "-1");
        else if (emitter->held && emitter->held[id])
            text_print(out, "lane_unpack(held%u, %u, step)", number, unpacked_width(emitter, id));
        else if (op->scope->depth && operation_is_plain_load(op) &&
                 op->operands[0] == emitter->dictionary)
            write_look_up(emitter, op);
        else
            write_call(emitter, op);
    }
    text_print(out, ";\n");
    if (op->opcode != OP_scratch) return;
    text_print(out, "if (!r%u && ", number);
    emit_operand(emitter, op->operands[1]);
    text_print(out, ") goto exit%d;\n", emitter->exit);
}

int plain_operations(const struct emitter *emitter, const struct ir_scope *scope) {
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
    const struct ir_scope *body = ops[loop].scope;
    for (op_id id = loop;
         (id = program_next(emitter->program->ir, id)) && operation_is_within(&ops[id], body);) {
        const op_id *sum = ops[ops[id].operands[2]].operands;
        if (emitter->program->numbers[id] && walks_elements(ops, &ops[id]) && sum[1] == loop &&
            !operation_is_within(&ops[sum[0]], body))
            write_foresight(emitter, &ops[id], sum[0]);
    }
}

void emit_loop_body(struct emitter emitter, const struct ir_scope *scope) {
    emitter.loops++;
    emit_scope(&emitter, scope);
}

static void write_lending(const struct emitter *emitter) {
    const struct form *form = emitter->spreading;
    text_print(emitter->out, "turns = ");
    emit_operand(emitter, emitter->ops[form->spread].operands[0]);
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
        emit_operand(emitter, op->operands[0]);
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
        emit_operand(emitter, op->operands[0]);
        text_print(out, " && !");
        emit_operand(emitter, op->operands[1]);
        text_print(out, "; r%u++) {\n", index);
        if (!is_brief)
            text_print(out, "if (launch_tick_halts(launch, &ticks)) goto exit%d;\n", emitter->exit);
    } else if (id == emitter->entered) {
        text_print(out, "{\n");
    } else {
        text_print(out, "if (");
        emit_operand(emitter, op->operands[0]);
        text_print(out, ") {\n");
    }
    if (op->opcode == OP_OPEN_EACH)
        emit_loop_body(*emitter, op->scope);
    else
        emit_scope(emitter, op->scope);
    text_print(out, "}\n");
}

void emit_scope(const struct emitter *emitter, const struct ir_scope *scope) {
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
