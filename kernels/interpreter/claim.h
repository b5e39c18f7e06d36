// The interpreter's way to take places from a counter.
#pragma once

#include "kernels/interpreter/tile.h"

// One atomic for the whole tile, whose rows get their places in order.
INLINE void interpret_claim(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(i64)
    BIND(0, i64)
    BIND(1, i32)
    BIND(2, b8)
    u64 total = 0;
#ifdef SLUICE_WARPS
    ROLLED for (u32 i = 0; i * WARP_LANES < tile.size; i++) {
        const bool wants = i < tile.rows && IN(2);
        u64 before, all;
        if (mask1) {
            before = warp_prefix_sum(wants ? (u32)IN(1) : 0, &all);
        } else {
            const u32 votes = warp_ballot(wants);
            before = (u64)lanes_before(votes) * (u32)*operand1;
            all = (u64)count_ones(votes) * (u32)*operand1;
        }
        if (i < tile.rows) OUT = (i64)(total + before);
        total += all;
    }
#else
    if (!mask1 && !mask2 && *operand2) {
        const u64 amount = (u32)*operand1,
                  start = atomic_add_u64((u64 *)*operand0, amount * tile.rows);
        RUN_FAST(i64, (i64)(start + (group + i) * amount))
        return;
    }
    EACH_ROW {
        OUT = (i64)total;
        total += IN(2) ? (u32)IN(1) : 0;
    }
#endif
    u64 first = total && lane_index() == 0 ? atomic_add_u64((u64 *)AT(0, 0), total) : 0;
    first = warp_exchange(first, lane_index());
    EACH_ROW OUT += (i64)first;
}
