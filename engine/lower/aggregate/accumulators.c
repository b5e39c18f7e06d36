#include "engine/lower/aggregate/accumulators.h"

enum { CELL_LIMIT = 1 << 18, REUSED_CELL_LIMIT = 256 };

struct sum_use {
    enum cell_kind kind;
    op_id amount, acting;
    i64 cell;
    reg outcome;
};

// Adds groups after those that the pipeline's states have, and returns `group`'s place among all.
static reg follow_earlier(struct accumulators *accumulators, int groups, reg group) {
    struct lowering *lowering = accumulators->builder->lowering;
    int *capacity = &lowering->physical->buffers[accumulators->plan->buffer].capacity;
    accumulators->first_group = capacity_bound(lowering, *capacity);
    *capacity =
        capacity_fixed(lowering, accumulators->first_group + capacity_bound(lowering, groups));
    accumulators->earlier_cell_count = accumulators->plan->cell_count;
    accumulators->is_reused = ARENA_NEW(lowering->arena, bool, accumulators->earlier_cell_count);
    return ir_add(accumulators->builder->ir, group,
                  ir_argument(accumulators->builder->ir, accumulators->first_group));
}

struct accumulators *accumulators_open(struct pipeline_builder *builder, const struct step *step,
                                       int groups, reg group) {
    struct lowering *lowering = builder->lowering;
    struct ir *ir = builder->ir;
    struct accumulators *accumulators = ARENA_NEW(lowering->arena, struct accumulators, 1);
    accumulators->builder = builder;
    accumulators->groups = groups;
    accumulators->plan = builder->pipeline->states;
    if (accumulators->plan)
        group = follow_earlier(accumulators, groups, group);
    else {
        accumulators->plan = builder->pipeline->states =
            ARENA_NEW(lowering->arena, struct states_plan, 1);
        accumulators->plan->buffer =
            buffer_add(lowering, (struct buffer_plan){step_label(lowering, step, "totals"),
                                                      "totals", step, groups, .is_zeroed = true});
    }
    accumulators->place = IR(ir, state_place, group, ir_acting(ir, 0));
    return accumulators;
}

// Sizes stay multiples of 8; a cell of 4 leaves a spare half, whose offset is never 0, for the
// next.
static uint32_t take_room(uint32_t *size_bytes, uint32_t *spare_offset, uint32_t wanted_bytes) {
    uint32_t offset = *size_bytes;
    if (wanted_bytes == 4 && *spare_offset) {
        offset = *spare_offset;
        *spare_offset = 0;
        return offset;
    }
    if (wanted_bytes == 4) *spare_offset = offset + 4;
    *size_bytes += GREATER(wanted_bytes, 8U);
    return offset;
}

static i64 add_cell(struct accumulators *accumulators, enum cell_kind kind, uint32_t table_bytes) {
    struct lowering *lowering = accumulators->builder->lowering;
    struct states_plan *plan = accumulators->plan;
    for (int i = 0; i < LESSER(accumulators->earlier_cell_count, REUSED_CELL_LIMIT); i++) {
        if (accumulators->is_reused[i] || cell_kind(plan->cells[i]) != kind ||
            cell_table_bytes(plan->cells[i]) != table_bytes)
            continue;
        accumulators->is_reused[i] = true;
        return plan->cells[i];
    }
    if (plan->cell_count == CELL_LIMIT)
        ir_refuse(accumulators->builder->ir, STATUS_LIMIT_EXCEEDED, (struct origin){0},
                  "An aggregate keeps more than the limit of %d totals.", CELL_LIMIT);
    i64 cell = cell_make(
        kind, table_bytes, take_room(&plan->entry_bytes, &plan->spare_table_offset, table_bytes),
        take_room(&plan->line_bytes, &plan->spare_local_offset, kind == CELL_SUM32 ? 4 : 8));
    // A lone narrow cell needs no padding.
    lowering->physical->buffers[plan->buffer].row_bytes =
        plan->cell_count ? plan->entry_bytes : table_bytes;
    return ARENA_PUSH(lowering->arena, plan->cells, plan->cell_count) = cell;
}

static struct sum_use *use_cell(struct accumulators *accumulators, enum cell_kind kind,
                                uint32_t table_bytes, reg amount, reg when) {
    enum { REMEMBERED_USES = 256 };
    static const enum opcode opcodes[] = {OP_state_sum32,    OP_state_sum64,  OP_state_sum_carried,
                                          OP_state_sum_real, OP_state_max,    OP_state_combine,
                                          OP_state_combine,  OP_state_combine};
    struct ir *ir = accumulators->builder->ir;
    reg acting = ir_acting(ir, when);
    struct sum_use use = {
        .kind = kind, .amount = ir->views[amount].op, .acting = ir->views[acting].op};
    for (int i = 0; i < LESSER(accumulators->use_count, REMEMBERED_USES); i++) {
        struct sum_use *known = &accumulators->uses[i];
        if (known->kind == kind && known->amount == use.amount && known->acting == use.acting &&
            cell_table_bytes(known->cell) == table_bytes)
            return known;
    }
    use.cell = add_cell(accumulators, kind, table_bytes);
    use.outcome =
        ir_operation(ir, opcodes[kind],
                     (reg[OPERANDS]){ir_fixed(ir, use.cell), accumulators->place, amount, acting});
    ARENA_PUSH(ir->arena, accumulators->uses, accumulators->use_count) = use;
    return &accumulators->uses[accumulators->use_count - 1];
}

static struct counted add_unsigned(struct accumulators *accumulators, reg amount, u64 most,
                                   reg when) {
    // Amounts this large would often carry, and all of a GPU's carries queue at one address.
    enum { HALVED_FROM_BITS = 54 };
    const struct pipeline_builder *builder = accumulators->builder;
    u128 total = (u128)most * (u64)builder->row_bound;
    if (builder->lowering->target.has_warps && most >> HALVED_FROM_BITS && total >> 64) {
        struct ir *ir = builder->ir;
        reg lower = ir_low_bits(ir, amount, 32);
        reg upper = ir_low_bits(ir, ir_shift_right(ir, amount, 32), 32);
        i64 cell = add_unsigned(accumulators, lower, UINT32_MAX, when).cell;
        return (struct counted){cell, total,
                                add_unsigned(accumulators, upper, most >> 32, when).cell};
    }
    u128 in_block =
        builder->has_loops ? total : LESSER(total, (u128)most << BLOCK_ROWS_LIMIT_SHIFT);
    enum cell_kind kind = in_block >> 64   ? CELL_SUM_CARRIED
                          : in_block >> 32 ? CELL_SUM64
                                           : CELL_SUM32;
    return (struct counted){use_cell(accumulators, kind,
                                     total >> 63   ? 16
                                     : total >> 31 ? 8
                                                   : 4,
                                     amount, when)
                                ->cell,
                            .most = total};
}

struct counted accumulators_count(struct accumulators *accumulators, reg when) {
    return add_unsigned(accumulators, ir_fixed(accumulators->builder->ir, 1), 1, when);
}

struct exact_sum accumulators_add_exact(struct accumulators *accumulators, reg amount, reg when) {
    struct ir *ir = accumulators->builder->ir;
    struct range range = ir_range(ir, amount);
    struct exact_sum sum = {.limb_count =
                                ((u128)range.high - (u128)LESSER(range.low, 0)) >> 64 ? 2 : 1};
    for (int i = 0; i < sum.limb_count; i++) {
        reg limb = sum.limb_count == 1 ? amount
                   : i                 ? ir_shift_right(ir, amount, 64)
                                       : ir_low_bits(ir, amount, 64);
        range = ir_range(ir, limb);
        sum.bias[i] = LESSER(range.low, 0);
        u64 most = (u64)(range.high - sum.bias[i]);
        if (sum.bias[i])
            limb = most > I64_MAX ? IR(ir, subtract_i64, limb, ir_argument(ir, sum.bias[i]))
                                  : ir_subtract(ir, limb, ir_argument(ir, sum.bias[i]));
        sum.limbs[i] = add_unsigned(accumulators, limb, most, when);
    }
    return sum;
}

i64 accumulators_add_real(struct accumulators *accumulators, reg amount, reg when) {
    return use_cell(accumulators, CELL_SUM_REAL, sizeof(f64), amount, when)->cell;
}

i64 accumulators_combine(struct accumulators *accumulators, enum cell_kind kind, reg value) {
    struct ir *ir = accumulators->builder->ir;
    if (kind == CELL_PRODUCT)
        value = IR(ir, xor_i64, IR(ir, bits_f64, value), ir_fixed(ir, f64_bits(1)));
    return use_cell(accumulators, kind, sizeof(u64), value, 0)->cell;
}

i64 accumulators_raise(struct accumulators *accumulators, reg value, reg when, reg *may_win) {
    const struct sum_use *use = use_cell(accumulators, CELL_MAX, sizeof(u64), value, when);
    if (may_win) *may_win = use->outcome;
    return use->cell;
}

static reg read_at(struct pipeline_builder *builder, const struct accumulators *accumulators,
                   uint32_t offset_bytes, enum storage storage, reg group) {
    struct ir *ir = builder->ir;
    reg address =
        ir_add(ir, buffer_start(builder, accumulators->plan->buffer), ir_fixed(ir, offset_bytes));
    if (accumulators->first_group)
        group = ir_add(ir, group, ir_argument(ir, accumulators->first_group));
    return ir_load_strided(
        ir, storage, address,
        ir_fixed(ir, builder->lowering->physical->buffers[accumulators->plan->buffer].row_bytes),
        group);
}

reg accumulators_read(struct pipeline_builder *builder, const struct accumulators *accumulators,
                      i64 cell, enum storage storage, reg group) {
    return read_at(builder, accumulators, cell_table_offset(cell), storage, group);
}

reg accumulators_read_product(struct pipeline_builder *builder,
                              const struct accumulators *accumulators, i64 cell, reg group) {
    struct ir *ir = builder->ir;
    reg word = accumulators_read(builder, accumulators, cell, STORAGE_I64, group);
    return IR(ir, f64_of_bits, IR(ir, xor_i64, word, ir_fixed(ir, f64_bits(1))));
}

reg accumulators_read_count(struct pipeline_builder *builder,
                            const struct accumulators *accumulators, struct counted counted,
                            reg group) {
    struct ir *ir = builder->ir;
    reg total =
        accumulators_read(builder, accumulators, counted.cell,
                          cell_table_bytes(counted.cell) == 4 ? STORAGE_I32 : STORAGE_I64, group);
    if (cell_table_bytes(counted.cell) == 16) {
        reg high =
            read_at(builder, accumulators, cell_table_offset(counted.cell) + 8, STORAGE_I64, group);
        total = IR(ir, or_i128, IR(ir, shift_left_i128, high, ir_fixed(ir, 64)),
                   IR(ir, i128_of_u64, total));
    }
    if (counted.upper_cell) {
        struct counted upper = {counted.upper_cell, .most = counted.most >> 32};
        reg sum = accumulators_read_count(builder, accumulators, upper, group);
        total = IR(ir, add_i128, total, ir_shift_left(ir, sum, 32));
    }
    return ir_assume(ir, total, (struct range){0, (i128)counted.most});
}

void accumulators_read_exact(struct pipeline_builder *builder,
                             const struct accumulators *accumulators, const struct exact_sum *sum,
                             reg group, reg count, reg halves[2]) {
    struct ir *ir = builder->ir;
    for (int i = 0; i < sum->limb_count; i++) {
        halves[i] = accumulators_read_count(builder, accumulators, sum->limbs[i], group);
        if (sum->bias[i])
            halves[i] =
                ir_add(ir, halves[i], ir_multiply(ir, count, ir_argument(ir, sum->bias[i])));
    }
}
