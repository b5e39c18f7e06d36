// A finished pipeline's operations, and the three things made from them: the interpreter's
// instructions, the source of a compiled kernel, and a listing for people.
#pragma once

#include "engine/base/text.h"
#include "engine/lower/ir/graph.h"

struct program {
    struct ir *ir;
    // By operation. A dense number from 1 for those that matter, else 0; and an argument's word or
    // a root's place.
    uint32_t *numbers, *slots;
    uint32_t live_count, word_count;
    uint32_t row_operations; // of the operations that run for each row
    bool is_heavy;           // not all of those are light
    bool has_loops;
    bool aggregates_every_row; // outside any `if` or loop
    int root_count;
    int *roots; // the input that each root is of
    op_id *arguments;
    int argument_count;
    bool makes_strings, keeps_strings, inserts;
    u128 key; // equal for programs that differ only in their arguments
};

// Closes every region, and drops what no effect depends on.
struct program program_finish(struct ir *ir);
// Sets marks[op] for the operation and all that it depends on.
void program_mark(const struct ir *ir, op_id first, bool *marks);
// The operation after `op` in the order of running, entering scopes; 0 at the end. From 0, the
// first.
op_id program_next(const struct ir *ir, op_id op);
// The last operation of a scope that matters, or 0.
op_id program_last_of(const struct program *program, const struct ir_scope *scope);
bool operation_opens(const struct operation *op);
bool operation_acts(const struct operation *op); // it is an EFFECT or a STATE
bool operation_is_plain_load(const struct operation *op);
bool operation_is_within(const struct operation *op, const struct ir_scope *scope);
// It changes what its first operand is or points to, in a way that depends on the order of turns.
bool operation_changes_operand(const struct operation *ops, const struct operation *op);
// Its value suits only the lane of a GPU that worked it out, so another works it out again.
bool operation_is_for_its_lane(const struct operation *op);
// It takes a few instructions, whatever its operands are.
bool operation_is_light(const struct operation *ops, const struct operation *op);
const char *operation_name(const struct operation *op);
u128 key_mix(u128 key, u64 word);

struct assembly {
    struct instruction *instructions;
    uint32_t count, row_program;
    int64_t warp_bytes; // of registers
};
struct assembly program_assemble(const struct program *program, bool has_warps,
                                 struct arena *arena);

// How a compiled kernel goes through a unit's rows.
struct form {
    bool is_unrolled; // whole blocks take 32 straight steps, with their packed words in registers
    op_id tail;       // if set, the unrolled steps only find the rows that enter this last scope
    bool *head_marks, *tail_marks;
    // If set, a block's rows, or those that enter the tail, are taken in the order of this count.
    op_id weight;
    const bool *weight_marks;
    // A loop whose turns the warp shares out, or 0, and the values from outside that they read.
    op_id spread, *borrowed;
    int borrowed_count;
    // A dictionary that every row reads, or 0; what its address follows from; and its room.
    op_id dictionary;
    const bool *dictionary_marks;
    int dictionary_bytes;
};
// Every kernel is compiled to run in a block this wide, which caps its registers at 128.
enum { WIDEST_BLOCK_THREADS = 512 };
enum { QUEUE_BYTES = 2 * BLOCK_ROWS };
bool form_has_queue(const struct form *form);
struct form program_form(const struct program *program, struct arena *arena, bool has_whole_blocks);
// Everything that a compiled kernel's source depends on.
struct kernel_recipe {
    const struct program *program;
    struct form form;
    // Arguments in the launch take no registers, but a graph has to be updated when they change.
    bool has_near_arguments;
    bool copies_dictionary; // the form's, to shared memory
    struct group_states states;
    const i64 *cells;
    int cell_count;
};
u128 recipe_key(const struct kernel_recipe *recipe);
// A source_writer, of a kernel_recipe.
void recipe_write_source(const void *context, struct text *source);

// A line for each operation, as a JSON array. `input_names` say what a root is.
json_t *program_list(const struct program *program, const char *const *input_names);
