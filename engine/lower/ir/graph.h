// The inside of the builder: its operations and scopes, as the passes after it read them, and the
// calls that only sources and sinks need.
#pragma once

#include "engine/lower/ir/ir.h"

typedef uint32_t op_id; // 0 is none

enum { OPERATION_LIMIT = 1 << 21, SCOPE_DEPTH_LIMIT = 4096 };

// What fills an argument's word when the plan is materialized.
struct argument {
    enum argument_kind {
        ARGUMENT_VALUE,
        ARGUMENT_DATA,       // the address of a copy of `source`, of `amount` bytes
        ARGUMENT_DICTIONARY, // that of the movable `source`
        ARGUMENT_BUFFER,     // that of buffer `number`, plus `amount` bytes for each of its rows
        ARGUMENT_COUNTER,    // that of capacity `number`'s counter
        ARGUMENT_CAPACITY,
        ARGUMENT_SHIFT, // of a hash table of that capacity
        ARGUMENT_BATCH, // the position of the first row of this run
    } kind;
    int number;
    int64_t amount;
    const void *source;
};

struct operation {
    enum opcode opcode;
    enum register_class kind;
    bool is_known, is_fixed; // arguments whose `value` is set, and those written into kernels
    bool has_few_turns;      // a loop that never runs TICKS_PER_POLL times
    bool is_short;           // one that runs at most twice
    bool is_variable;        // a copy that updates change
    op_id operands[OPERANDS];
    struct ir_scope *scope; // where its value can be used; an opening's is the scope that it opens
    op_id next;             // in its scope
    op_id next_update;      // a variable's, and each update's, list of updates
    union bits value;
    struct argument argument; // OP_ROOT has its input's `number`
    struct formula *formula;  // of a constant that follows from open literals
};

// Depth 0 is run once for each span, and depth 1 for each row.
struct ir_scope {
    struct ir_scope *outer;
    int depth;
    bool is_open;
    op_id opening, first, last;
};

struct region {
    struct region *outer;
    const struct region *far; // one further out, so that any is reached in logarithmic time
    struct ir_scope *scope;
    int depth;
    bool opens_scope;
    reg mask;
};

// A register is an operation, and what is known of its value here.
struct view {
    op_id op;
    struct range range;
    reg base, offset; // if set, it is exactly their sum, and `offset` is the same for every row
    reg source;       // of a float, if it was converted
};

// Those of all a plan's pipelines, which kernels name by number.
struct checks {
    struct check *all;
    int count;
};

// Likewise, in the order in which they are computed.
struct formulas {
    struct formula *first, *last;
};

struct ir {
    struct arena *arena;
    struct error *error; // the whole lowering's
    struct operation *ops;
    struct view *views;
    uint32_t op_count, view_count;
    struct merged *merged; // operations by what they compute
    uint32_t merged_slots;
    struct ir_scope spans, rows;
    struct region *here;
    op_id weight; // a count with which a row's work grows steeply, or 0
    struct checks *checks;
    struct formulas *formulas;
    const struct ir_scope *catching; // whose failures go into `caught`, or NULL
    reg caught;
    bool is_for_cpu;
};

// Leaves room to add offsets in 64 bits.
static const struct range address_range = {0, I64_MAX / 4};

struct ir *ir_open(struct arena *arena, struct checks *checks, struct formulas *formulas,
                   struct error *error);
reg ir_add_view(struct ir *ir, struct view view);
reg ir_view(struct ir *ir, op_id op, struct range range);
op_id ir_op_id(const struct ir *ir, reg value);
struct operation *ir_op_of(const struct ir *ir, reg value); // until the next is made
bool ir_is_uniform(const struct ir *ir, reg value);
bool ir_is_fixed_at(const struct ir *ir, reg value, i128 number);
struct range class_range(enum register_class kind);
struct range range_of_bits(enum register_class kind, union bits value); // not of a float
// CLASS_i32 stands for every integer class.
enum register_class class_of_storage(enum storage storage);
enum register_class class_of_range(struct range range);
struct range range_union(struct range a, struct range b);
bool range_holds(struct range outer, struct range inner);
// What the exact operations' results lie in: all of i128 if they may not fit.
struct range range_add(struct range a, struct range b);
struct range range_multiply(struct range a, struct range b);
// The bits that hold high - low.
int range_bits(struct range range);

// A string is not copied.
op_id ir_constant(struct ir *ir, enum register_class kind, union bits value, bool is_fixed);
// Where the constant that follows from `origin` in the way `key` is noted, or else 0. Valid until
// the next operation is built.
op_id *ir_follower(struct ir *ir, reg origin, u128 key);
// Adds an operation here, as it is: not folded, merged or moved.
op_id ir_append(struct ir *ir, enum opcode opcode, enum register_class kind,
                const reg operands[OPERANDS]);
op_id ir_append_opening(struct ir *ir, struct ir_scope *scope, enum opcode opcode, reg count,
                        reg until);
void scope_link(struct ir *ir, struct ir_scope *scope, op_id op);
// OP_ROOT with its number, OP_POSITION or OP_ROW.
reg ir_source(struct ir *ir, enum opcode opcode, int number, struct range range);
reg ir_late(struct ir *ir, enum register_class kind, struct argument argument);
// An operation that is safe on every row of the span, so that it may leave the row's work.
reg ir_operation_anywhere(struct ir *ir, enum opcode opcode, const reg operands[OPERANDS]);
// `when`, and the row not being masked, as a register.
reg ir_acting(struct ir *ir, reg when);
// In an array that kernels index, where a string is a str.
int element_bytes(enum storage storage);
// ir_load with any distance between elements.
reg ir_load_strided(struct ir *ir, enum storage storage, reg address, reg stride_bytes, reg index);

// The opcode for an integer class, given that for i32; and likewise among all classes.
#define INTEGER_OPCODE(name, kind)                                                                 \
    ((enum opcode)(OP_##name##_i32 + ((kind)-CLASS_i32) * (OP_add_i64 - OP_add_i32)))
#define CLASS_OPCODE(name, kind)                                                                   \
    ((enum opcode)(OP_##name##_b8 + (kind) * (OP_copy_i32 - OP_copy_b8)))
#define IR_INTEGER(ir, name, kind, ...)                                                            \
    ir_operation(ir, INTEGER_OPCODE(name, kind), (reg[OPERANDS]){__VA_ARGS__})
