// The instructions that the interpreter runs.
#pragma once

#include "kernels/ops/ops.h"

enum { OPERANDS = 6 };

enum register_class {
#define X(T) CLASS_##T,
    EACH_CLASS(X)
#undef X
};

enum opcode {
#define OP1(trait, name, ...) OP_##name,
#define OP2 OP1
#define OP3 OP1
#define OP4 OP1
#define OP5 OP1
#define OP6 OP1
    OPS
#include "kernels/ops/ops_end.h"
        OP_COUNT,

    // What is not a function of its operands. `kind` is the class of the result or variable.
    OP_ARGUMENT = OP_COUNT, // operand 0 is the word's number
    OP_ROOT,                // likewise, the root's
    OP_POSITION,            // the span's
    OP_ROW,                 // in the segment
    OP_TILE_ROW,            // in the warp's tile
    // A scope flattens its rows' iterations into tiles of their own. The result is the outer row of
    // each; the operands are its frame, its condition or count, its index, `until`, and the place
    // after its OP_CLOSE, whose operand 0 is the place of the opening. Places count from the start
    // of the part for tiles. If it defers, `kind` counts the gathers that follow it, which it runs
    // itself.
    OP_OPEN_IF,
    OP_OPEN_EACH,
    OP_CLOSE,
    OP_GATHER, // an outer register, and the outer row of each row
    // A variable, the variable's row for each row, a value, `when`, and for the best ones `first`.
    OP_SET,
    OP_INCREASE,
    OP_KEEP_LEAST,
    OP_KEEP_GREATEST,
    OP_END,
};

// A thread works on a tile of rows at a time, in groups that compile to straight vector code. A
// register is an array with an element for each row. On a GPU a warp's tiles make one, whose
// *slots* the lanes take in turn; but a lane's bools lie together, so that they are one word.
enum {
    CPU_TILE_ROWS = BLOCK_ROWS,
    CPU_GROUP_ROWS = 64,
    CPU_PIECE_BYTES = 32,       // of a group's states, which a row adds to at once
    CPU_STATES_BYTES = 7 << 19, // that a block has before its shared memory
    GPU_TILE_ROWS = 8,
    GPU_WARP_LANES = 32,
};

INLINE u32 cpu_piece_of(i64 cell) { return cell_local_offset(cell) / CPU_PIECE_BYTES; }

// An operand is a register's offset in the warp's memory. One that is the same for every row has
// this bit too, and holds one group, or on a GPU one value.
#define OPERAND_UNIFORM 0x80000000U

struct __attribute__((aligned(16))) instruction {
    u16 opcode;
    u8 kind;
    bool reads_row : 1;      // its last operand is OP_ROW
    bool indexes_by_row : 1; // its second operand is
    bool is_unread : 1;      // nothing uses its result
    bool joins_next : 1;     // on a CPU: the next is a sum too, for the same places and piece
    // On a GPU; see gpu_scope.h.
    bool defers : 1, defers_inside : 1;
    bool is_implied : 1; // an OP_ROW whose readers' shortcuts all work the row out for themselves
    bool is_ordered : 1; // the turns of one outer row must run it one after another
    u32 result;
    u32 operand[OPERANDS];
};
