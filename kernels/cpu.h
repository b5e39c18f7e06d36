// The parts of the CPU's interpreter, which are compiled apart because only some gain from wide
// vectors. Each returns whether the instruction was one of its own.
#pragma once

#include "kernels/tile.h"

// The sanitizer is not ready when the loader picks among clones.
#ifdef __SANITIZE_THREAD__
#define VECTORISED
#else
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#endif

// Every FAST operation.
bool cpu_run_fast(struct tile tile, const struct instruction *instruction);
// Operations on memory, where the tile allows something quicker than a row at a time.
bool cpu_run_shortcut(struct tile tile, const struct instruction *instruction,
                      const struct totals *totals);

// Gathers, updates of variables and work on scratch memory.
bool cpu_run_scoped(struct tile tile, const struct instruction *instruction);
// The places of the rows that hold, and how many they are.
u32 cpu_select_rows(const b8 *holds, u32 rows, i32 *places);

host_kernel interpret_on_cpu;
