#include "engine/lower/window/block_tree.h"

#define TREE_ROW(name, T, ...) {OP_build_##name, OP_fold_##name, sizeof(T)},
static const struct {
    enum opcode build, fold;
    int entry_bytes;
} kinds[] = {TREE_KINDS(TREE_ROW)};

reg place_among(struct pipeline_builder *builder, int capacity, reg place) {
    int64_t bound = LESSER(capacity_bound(builder->lowering, capacity), BUFFER_ROW_LIMIT);
    return ir_assume(builder->ir, place, (struct range){0, bound});
}

reg rows_counted(struct pipeline_builder *builder, int capacity) {
    struct argument count = {ARGUMENT_CAPACITY,
                             .number = capacity_blocks(builder->lowering, capacity, 0)};
    return place_among(builder, capacity, ir_late(builder->ir, CLASS_i32, count));
}

struct block_tree block_tree_write(struct pipeline_builder *builder, const struct step *step,
                                   enum tree_kind kind, const reg *fields) {
    // The levels above the first add a 31st of it, and up to one value each.
    enum { UPPER_SHARE = 8, MOST_LEVELS = 8 };
    struct lowering *lowering = builder->lowering;
    struct ir *ir = builder->ir;
    int entry_bytes = kinds[kind].entry_bytes;
    struct buffer_plan buffer = {step_label(lowering, step, "block tree"),
                                 "rows",
                                 step,
                                 builder->source_rows,
                                 TREE_ARRAYS * entry_bytes + entry_bytes / UPPER_SHARE,
                                 .extra_rows = MOST_LEVELS};
    struct block_tree tree = {kind, buffer_add(lowering, buffer), builder->source_rows};
    reg start = buffer_start(builder, tree.buffer);
    if (kind == TREE_pairs || kind == TREE_powers) {
        reg entry = ir_add(ir, start, ir_multiply(ir, builder->row, ir_fixed(ir, entry_bytes)));
        for (int i = 0; i < entry_bytes / (int)sizeof(f64); i++)
            ir_store(ir, STORAGE_F64, entry, ir_fixed(ir, i), fields[i], 0);
    } else {
        ir_store(ir,
                 kind == TREE_sum_f64 || kind == TREE_product ? STORAGE_F64
                 : kind == TREE_sum_i128                      ? STORAGE_I128
                                                              : STORAGE_I64,
                 start, builder->row, *fields, 0);
    }
    return tree;
}

void block_trees_build(struct lowering *lowering, const struct step *step,
                       const struct block_tree *trees, int count) {
    if (!count) return;
    int64_t bound = LESSER(capacity_bound(lowering, trees->rows), BUFFER_ROW_LIMIT);
    for (int level = 0, shift = TREE_BLOCK_SHIFT; bound > 1L << shift;
         level++, shift += TREE_BLOCK_SHIFT) {
        int unit_shift = lowering->target.has_warps ? shift - TREE_BLOCK_SHIFT : shift;
        struct pipeline_builder *builder =
            builder_over(lowering, capacity_blocks(lowering, trees->rows, unit_shift), "blocks");
        struct ir *ir = builder->ir;
        builder->pipeline->has_whole_blocks = false;
        reg own_level = ir_argument_bits(ir, CLASS_i32, (union bits){.as_i32 = level});
        for (int i = 0; i < count; i++)
            ir_operation(ir, kinds[trees[i].kind].build,
                         (reg[OPERANDS]){buffer_start(builder, trees[i].buffer),
                                         rows_counted(builder, trees[i].rows), own_level,
                                         builder->row, ir_acting(ir, 0)});
        builder_finish(builder, step, "summarise blocks");
    }
}

reg block_tree_fold(struct pipeline_builder *builder, struct block_tree tree,
                    struct row_spans spans, int power) {
    struct ir *ir = builder->ir;
    reg packed[MOST_ROW_SPANS];
    for (int i = 0; i < MOST_ROW_SPANS; i++)
        packed[i] = i < spans.count ? ir_add(ir, ir_shift_left(ir, spans.items[i].first, 32),
                                             spans.items[i].stop)
                                    : ir_fixed(ir, 0);
    return ir_operation(ir, kinds[tree.kind].fold,
                        (reg[OPERANDS]){buffer_start(builder, tree.buffer),
                                        rows_counted(builder, tree.rows), packed[0], packed[1],
                                        packed[2], ir_fixed(ir, power)});
}

reg block_tree_level(struct pipeline_builder *builder, struct block_tree tree, int level) {
    struct ir *ir = builder->ir;
    reg address = buffer_start(builder, tree.buffer), count = rows_counted(builder, tree.rows);
    for (; level; level--) {
        address =
            ir_add(ir, address, ir_multiply(ir, count, ir_fixed(ir, TREE_ARRAYS * sizeof(i64))));
        count =
            ir_shift_right(ir, ir_add(ir, count, ir_fixed(ir, TREE_BLOCK - 1)), TREE_BLOCK_SHIFT);
    }
    return address;
}

reg ordinal_of(struct ir *ir, reg data) {
    enum register_class kind = ir_class(ir, data);
    if (kind == CLASS_b8) return ir_convert(ir, data, CLASS_i32);
    if (kind == CLASS_f32) return IR(ir, rank_f32, data);
    if (kind != CLASS_f64) return data;
    return ir_assume(ir, IR(ir, rank_f64, data),
                     (struct range){op_rank_f64(-INFINITY), op_rank_f64(NAN)});
}

reg sorted_seek(struct ir *ir, enum storage storage, reg address, struct row_span span, reg bound,
                bool takes_equal, reg near) {
    enum opcode opcode = storage == STORAGE_I128 ? OP_seek_i128 : OP_seek_i64;
    reg place =
        ir_operation(ir, opcode,
                     (reg[OPERANDS]){address, span.first, span.stop, bound,
                                     ir_bool(ir, takes_equal), near ? near : ir_fixed(ir, -1)});
    return ir_assume(ir, place, range_union(ir_range(ir, span.first), ir_range(ir, span.stop)));
}
