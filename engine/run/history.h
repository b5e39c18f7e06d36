// The sizes that plans of each shape turned out to need, so that the next one runs each task once.
// It holds a bounded number of shapes, and never a result. Any thread may call.
#pragma once

#include "kernels/prelude.h"

struct history;

struct history *history_open(void);
void history_close(struct history *history);
// Leaves `sizes` alone if the shape is not known.
void history_recall(struct history *history, u128 key, int64_t *sizes, int count);
void history_record(struct history *history, u128 key, const int64_t *sizes, int count);
