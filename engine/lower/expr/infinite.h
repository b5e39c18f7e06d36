// What functions and casts make of infinite dates and timestamps. They work on a finite stand-in,
// and their result is then replaced. Where ranges rule infinities out, nothing is added.
#pragma once

#include "engine/lower/pipeline_builder.h"
#include "engine/lower/value.h"

// Of the values that were set aside. It starts zeroed.
struct infinite {
    reg holds, is_negative; // 0 if none can be infinite
};

// Makes a value finite, if it is a date or a timestamp. It must not be coded.
void infinite_set_aside(struct ir *ir, struct value *value, struct infinite *infinite);
// Where one was infinite, a date or a timestamp is so too, a string is its name, and any other
// result is null.
struct value infinite_put_back(struct ir *ir, struct value result, struct infinite infinite);
// Whether the expression is a constant that is sure to be finite, whatever its range.
bool infinite_is_ruled_out(const struct pipeline_builder *builder, const struct expr *expr);
