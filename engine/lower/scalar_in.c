// IN. A few members are compared one by one; many constants become a table on the device, either a
// flag for each value that the column can hold or a sorted array to search.
#include "engine/lower/scalar.h"

#include <stdlib.h>

enum { FEW_MEMBERS = 3, FEW_SEARCHED_MEMBERS = 12, MOST_FLAGS = 1 << 15 };

// The constant members that are not null: strings, or else integers that order as they do.
struct members {
    struct literal *items;
    int count;
};

static int order_integers(const void *a, const void *b) {
    i128 x = ((const struct literal *)a)->integer, y = ((const struct literal *)b)->integer;
    return (x > y) - (x < y);
}

static int order_strings(const void *a, const void *b) {
    return text_compare(((const struct literal *)a)->text, ((const struct literal *)b)->text);
}

static reg table_address(struct ir *ir, void *data, size_t size_bytes) {
    return ir_constant_data(ir, data, (int64_t)size_bytes);
}

static reg has_flag(struct ir *ir, reg key, struct members members) {
    struct range range = ir_range(ir, key);
    size_t span = (size_t)(range.high - range.low + 1);
    u8 *flags = ARENA_NEW(ir_arena(ir), u8, span);
    for (int i = 0; i < members.count; i++) flags[members.items[i].integer - range.low] = true;
    reg index = range.low ? ir_subtract(ir, key, ir_argument(ir, range.low)) : key;
    return ir_load(ir, STORAGE_BOOL, table_address(ir, flags, span),
                   ir_assume(ir, index, (struct range){0, (i128)span - 1}));
}

struct sorted_table {
    enum storage storage;
    reg items; // for strings, count + 1 offsets into `bytes`
    reg bytes;
};

static struct sorted_table table_of_integers(struct ir *ir, enum register_class kind,
                                             struct members members) {
    enum storage storage = kind == CLASS_i32   ? STORAGE_I32
                           : kind == CLASS_i64 ? STORAGE_I64
                                               : STORAGE_I128;
    size_t width = (size_t)storage_bytes(storage);
    u8 *items = ARENA_NEW(ir_arena(ir), u8, members.count * width);
    for (int i = 0; i < members.count; i++)
        memcpy(items + i * width, &members.items[i].integer, width);
    return (struct sorted_table){storage, table_address(ir, items, members.count * width), 0};
}

static struct sorted_table table_of_strings(struct ir *ir, struct members members) {
    i32 *offsets = ARENA_NEW(ir_arena(ir), i32, members.count + 1);
    for (int i = 0; i < members.count; i++)
        offsets[i + 1] = offsets[i] + (i32)members.items[i].text.length;
    size_t size_bytes = (size_t)offsets[members.count] + sizeof(text_word);
    u8 *bytes = ARENA_NEW(ir_arena(ir), u8, size_bytes);
    for (int i = 0; i < members.count; i++) put_text(bytes + offsets[i], members.items[i].text);
    return (struct sorted_table){STORAGE_STRING,
                                 table_address(ir, offsets, (members.count + 1) * sizeof *offsets),
                                 table_address(ir, bytes, size_bytes)};
}

static reg table_item(struct ir *ir, struct sorted_table table, reg index) {
    if (table.storage != STORAGE_STRING) return ir_load(ir, table.storage, table.items, index);
    reg start = ir_load(ir, STORAGE_I32, table.items, index);
    reg stop = ir_load(ir, STORAGE_I32, table.items, ir_add(ir, index, ir_fixed(ir, 1)));
    return IR(ir, str_of, IR(ir, add_i64, table.bytes, start), IR(ir, subtract_i32, stop, start));
}

// A binary search without branches, for the last member that is not above the key.
static reg search(struct ir *ir, reg key, struct members members) {
    bool is_text = ir_class(ir, key) == CLASS_str;
    qsort(members.items, (size_t)members.count, sizeof *members.items,
          is_text ? order_strings : order_integers);
    struct sorted_table table =
        is_text ? table_of_strings(ir, members) : table_of_integers(ir, ir_class(ir, key), members);
    reg at = ir_fixed(ir, 0);
    for (int count = members.count; count > 1; count -= count / 2) {
        reg middle = ir_add(ir, at, ir_argument(ir, count / 2));
        at = ir_select(ir, ir_less(ir, key, table_item(ir, table, middle)), at, middle);
    }
    return ir_equal(ir, key, table_item(ir, table, at));
}

// Adds the constant as a key, unless no row can equal it.
static void add_member(const struct ir *ir, struct members *members, struct value value,
                       const struct type *type, struct literal constant) {
    if (type_is_float(type)) {
        constant.integer = op_rank_f64(constant.real);
    } else if (ir_class(ir, value.data) != CLASS_str) {
        struct place_of_constant place = place_constant(ir, value, type, &constant);
        if (place.floor != place.ceiling) return;
        constant.integer = place.floor;
    }
    members->items[members->count++] = constant;
}

static bool has_few_values(const struct ir *ir, struct value value) {
    if (!value.coded && type_storage(value.type) >= STORAGE_F32) return false;
    struct range range = ir_range(ir, value.data);
    return (u128)range.high - (u128)range.low < MOST_FLAGS;
}

static reg look_up(struct ir *ir, struct value value, struct members members) {
    if (has_few_values(ir, value)) return has_flag(ir, value.data, members);
    if (members.count == 0) return ir_bool(ir, false);
    if (!type_is_float(value.type)) return search(ir, value.data, members);
    return search(ir, IR(ir, rank_f64, ir_convert(ir, value.data, CLASS_f64)), members);
}

// Whether this is a bool literal of a value that has come before, which *seen records.
static bool repeats_bool(const struct expr *member, unsigned *seen) {
    if (member->kind != EXPR_LITERAL || member->type->kind > TYPE_BOOL) return false;
    unsigned before = *seen;
    *seen |= member->literal.is_null ? 4 : member->literal.integer ? 2 : 1;
    return *seen == before;
}

struct value scalar_in(struct scalar_call *call) {
    struct ir *ir = call->ir;
    const struct expr *expr = call->expr;
    struct value value = comparison_operand(call, 0);
    int count = expr->argument_count - 1;
    bool has_table = value.type->kind > TYPE_BOOL && !type_is_nested(value.type) &&
                     count > (has_few_values(ir, value) ? FEW_MEMBERS : FEW_SEARCHED_MEMBERS);
    struct members members = {ARENA_NEW(ir_arena(ir), struct literal, count), 0};
    reg found = ir_bool(ir, false), all_valid = 0;
    unsigned seen_bools = 0;
    for (int i = 1; i <= count && !ir_failed(ir); i++) {
        struct literal constant;
        if (repeats_bool(expr->arguments[i], &seen_bools)) continue;
        if (has_table &&
            constant_known(call->flow, call->bindings, expr->arguments[i], &constant)) {
            if (constant.is_null)
                all_valid = ir_bool(ir, false);
            else
                add_member(ir, &members, value, expr->arguments[i]->type, constant);
            continue;
        }
        struct value member = comparison_operand(call, i);
        reg equal = values_compare(call->flow, FUNCTION_EQUAL, value, member, expr->origin).data;
        found = ir_or(ir, found, ir_and(ir, equal, member.valid));
        all_valid = ir_and(ir, all_valid, member.valid);
    }
    if (has_table) found = ir_or(ir, found, look_up(ir, value, members));
    // Nothing is in an empty list, not even a null.
    reg valid = count ? ir_and(ir, value.valid, all_valid ? ir_or(ir, all_valid, found) : 0) : 0;
    return (struct value){expr->type, valid, .data = ir_truth(ir, found)};
}
