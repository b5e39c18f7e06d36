// Reads the documents that differ from an earlier one of their tile only in their *atoms*: the
// strings, numbers and words that are values. What lies between the atoms is a document's *layout*.
//
//   {"id": 7, "tags": ["a", null]}     has the layout     {"id": _, "tags": [_, _]}
//
// A document that has the layout of a valid one, and sound atoms, is valid too, and each path leads
// to the same place of that layout. So the operation itself runs once for each layout.
#include "kernels/cpu/strings/strings.h"

enum {
    STEP_BYTES = sizeof(__m256i),
    MOST_STEPS = 1024,
    MOST_PLACES = 1024,
    LONGEST_LAYOUT_STEPS = 256,
    // In units of what it costs to start a step. A row gains if it is answered, and else loses.
    ROW_GAIN = 2,
    LEARNING_COST = 24,
    ROWS_PER_FIRST_CREDIT = 32,
};

// What follows a step. Any atom may stand in the place of another, but one of this kind is likely.
enum __attribute__((packed)) sequel { THEN_MORE, THEN_END, THEN_STRING, THEN_NUMBER, THEN_WORD };

// Some bytes of a layout. Layouts that start alike share steps, so they form a tree.
struct layout_step {
    __m256i bytes;
    u32 mask; // a bit for each of them
    u8 length;
    enum sequel then;
    u16 next, other; // the first step that may follow, and the next to try in its place; or 0
    u16 first_place, place_count; // at an end: where each part of the answer starts and stops
};

// So many bytes after the start of a document's nth step.
struct layout_place {
    u16 step, offset;
};

struct layouts {
    struct layout_step steps[MOST_STEPS]; // the first only leads to the others
    struct layout_place places[MOST_PLACES];
    u32 step_count, place_count;
    i32 credit; // the work that layouts may still waste, before the tile does without them
};

// A group of rows, each a bit of a word. They take each step together, so that none waits for the
// loads of its own last step.
struct batch {
    enum opcode opcode;
    const str *documents;
    const void *operand; // the second
    void *results;
    struct worker *worker;
    u64 size_bytes;
    i32 starts[LONGEST_LAYOUT_STEPS][GROUP_ROWS]; // of each row's steps
};

INLINE u32 lanes_of(__m256i flags) { return (u32)_mm256_movemask_epi8(flags); }

// Any bytes may follow the document's.
INLINE __m256i load_from(str json, i64 at) {
    return load_32_in_slack(json.data + at, json.length - at);
}

// These take the start of an atom, and return where it stops if it is a plain one of their kind.
// Otherwise they return the document's length or more.
INLINE i64 skip_string(str json, i64 at) {
    if (json.data[at] != '"') return json.length;
    for (at++; at < json.length; at += STEP_BYTES) {
        const __m256i bytes = load_from(json, at);
        // Flipping the second bit brings the quote next to the control characters.
        const __m256i flipped = bytes ^ _mm256_set1_epi8(2);
        const u32 marks =
            lanes_of(_mm256_cmpeq_epi8(_mm256_min_epu8(flipped, _mm256_set1_epi8(' ')), flipped) |
                     _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
        if (!marks) continue;
        at += _tzcnt_u32(marks);
        return at < json.length && json.data[at] == '"' ? at + 1 : json.length;
    }
    return at;
}

INLINE i64 skip_number(str json, i64 at) {
    at += json.data[at] == '-';
    const u64 others = ~(u64)lanes_of(
        _mm256_cmpgt_epi8(_mm256_set1_epi8(-0x80 + 10),
                          _mm256_add_epi8(load_from(json, at), _mm256_set1_epi8(0x80 - '0'))));
    i64 stop = at + (i64)_tzcnt_u64(others);
    if (others & 1 || stop >= json.length || ((json.data[at] == '0') & !(others & 2)))
        return json.length;
    if (json.data[stop] == '.') {
        const i64 point = stop;
        stop = at + (i64)_tzcnt_u64(others & (others - 1));
        if (stop == point + 1 || stop >= json.length) return json.length;
    }
    return stop - at >= STEP_BYTES || (json.data[stop] | 0x20) == 'e' ? json.length : stop;
}

INLINE i64 skip_word(str json, i64 at) {
    const u64 word = (u64)_mm256_extract_epi64(load_from(json, at), 0);
    const bool is_false = word << 24 == FALSE_SPELLING << 24;
    return is_false | ((u32)word == TRUE_SPELLING) | ((u32)word == NULL_SPELLING)
               ? at + 4 + is_false
               : json.length;
}

// Of the batch's `rows`, those that have the step's bytes at their `starts`. `stops` gets where
// each one's next step starts, but for the rows that it adds to `unusual`. `then` is a constant,
// and the loop has no call, so that all stays in registers.
INLINE u64 match_step(const struct layout_step *step, enum sequel then, const struct batch *batch,
                      u64 rows, const i32 *starts, i32 *stops, u64 *unusual) {
    const struct layout_step own = *step;
    const str *documents = batch->documents;
    const u64 ahead_bytes = batch->size_bytes;
    for (u64 left = rows; left; left &= left - 1) {
        const u64 row = _tzcnt_u64(left);
        const str json = documents[row];
        const i64 start = starts[row];
        i64 stop = start + own.length;
        __builtin_prefetch((const void *)((u64)json.data + start + ahead_bytes));
        if (own.mask & ~lanes_of(_mm256_cmpeq_epi8(load_from(json, start), own.bytes)) ||
            (then == THEN_END ? stop != json.length : stop >= json.length + (then == THEN_MORE))) {
            rows &= ~(left & -left);
            continue;
        }
        if (then == THEN_STRING) stop = skip_string(json, stop);
        if (then == THEN_NUMBER) stop = skip_number(json, stop);
        if (then == THEN_WORD) stop = skip_word(json, stop);
        if (then >= THEN_STRING && stop >= json.length) *unusual |= left & -left;
        stops[row] = (i32)stop;
    }
    return rows;
}

// Returns the rows that can take the step.
static u64 take_step(const struct layout_step *step, const struct batch *batch, u64 rows,
                     const i32 *starts, i32 *stops) {
    u64 unusual = 0;
    switch (step->then) {
#define X(then)                                                                                    \
    case then: rows = match_step(step, then, batch, rows, starts, stops, &unusual); break;
        X(THEN_MORE) X(THEN_END) X(THEN_STRING) X(THEN_NUMBER) X(THEN_WORD)
#undef X
    }
    for (; unusual; unusual &= unusual - 1) {
        const u64 row = _tzcnt_u64(unusual);
        const str json = batch->documents[row];
        const i32 atom = starts[row] + step->length;
        stops[row] =
            json.data[atom] == '"' ? json_skip_string(json, atom) : json_skip_scalar(json, atom);
        if (stops[row] < 0) rows &= ~(unusual & -unusual);
    }
    return rows;
}

INLINE i32 place_in(const struct batch *batch, u64 row, struct layout_place place) {
    return batch->starts[place.step][row] + place.offset;
}

// As op_json_members.
INLINE str members_at(const struct batch *batch, u64 row, const struct layout_place *places,
                      u32 place_count) {
    i32 *pieces = (i32 *)scratch_take(batch->worker, place_count * (i64)sizeof *pieces);
    if (!pieces) return str_of(0, 0);
    for (u32 i = 0; i < place_count; i += 2) {
        pieces[i] = place_in(batch, row, places[i]);
        pieces[i + 1] = place_in(batch, row, places[i + 1]) - pieces[i];
    }
    return str_of((const u8 *)pieces, place_count * (i64)sizeof *pieces);
}

static void answer(const struct layouts *layouts, const struct layout_step *last,
                   const struct batch *batch, u64 rows) {
    const struct layout_place *places = layouts->places + last->first_place;
    for (; rows; rows &= rows - 1) {
        const u64 row = _tzcnt_u64(rows);
        if (batch->opcode == OP_json_is_valid)
            ((b8 *)batch->results)[row] = true;
        else
            ((str *)batch->results)[row] =
                batch->opcode == OP_json_members ? members_at(batch, row, places, last->place_count)
                : last->place_count
                    ? text_slice(batch->documents[row], place_in(batch, row, places[0]),
                                 place_in(batch, row, places[1]))
                    : text_failure();
    }
}

// Answers those of the rows that go on from this step, their nth, to the end of a layout. Returns
// the others.
static u64 follow(struct layouts *layouts, const struct layout_step *before, u32 count,
                  struct batch *batch, u64 rows) {
    u64 lost = 0;
    for (u32 number = before->next; number && rows; number = layouts->steps[number].other) {
        const struct layout_step *step = &layouts->steps[number];
        const u64 passed =
            take_step(step, batch, rows, batch->starts[count], batch->starts[count + 1]);
        rows &= ~passed;
        layouts->credit--;
        if (step->then == THEN_END)
            answer(layouts, step, batch, passed);
        else
            lost |= follow(layouts, step, count + 1, batch, passed);
    }
    return lost | rows;
}

// Where the next atom of a valid document starts, or else its end.
static i32 next_atom(str json, i32 at) {
    for (; at < json.length; at++) {
        if (json.data[at] <= ' ' || strchr("{}[],:", json.data[at])) continue;
        if (json.data[at] != '"') break;
        const i32 colon = json_skip_spaces(json, json_skip_string(json, at));
        if (json_byte(json, colon) != ':') break;
        at = colon;
    }
    return at;
}

// The step after `before` that has these bytes, which is added if there is none.
static struct layout_step *step_after(struct layouts *layouts, struct layout_step *before, str text,
                                      enum sequel then) {
    u16 *link = &before->next;
    for (; *link; link = &layouts->steps[*link].other) {
        struct layout_step *step = &layouts->steps[*link];
        if (LESSER(step->then, THEN_STRING) == LESSER(then, THEN_STRING) &&
            step->length == text.length && memcmp(&step->bytes, text.data, step->length) == 0)
            return step;
    }
    *link = (u16)layouts->step_count++;
    layouts->steps[*link] =
        (struct layout_step){load_32(text.data, text.length), (u32)first_lanes(text.length),
                             (u8)text.length, .then = then};
    return &layouts->steps[*link];
}

static void add_place(struct layouts *layouts, const i32 *starts, u32 step_count, i64 at) {
    u32 step = 0;
    while (step + 1 < step_count && starts[step + 1] <= at) step++;
    layouts->places[layouts->place_count++] =
        (struct layout_place){(u16)step, (u16)(at - starts[step])};
}

// Adds a valid document's layout, if there is room. `parts` are those of its answer, each as its
// start and then its length.
static void learn(struct layouts *layouts, str json, const i32 *parts, i64 part_count) {
    if (layouts->step_count + LONGEST_LAYOUT_STEPS > MOST_STEPS ||
        layouts->place_count + 2 * part_count > MOST_PLACES)
        return;
    struct layout_step *step = layouts->steps;
    i32 starts[LONGEST_LAYOUT_STEPS];
    u32 count = 0;
    for (i32 at = 0, atom = next_atom(json, 0); step->then != THEN_END; count++) {
        if (count == LONGEST_LAYOUT_STEPS - 1) return;
        const enum sequel then = atom - at >= STEP_BYTES  ? THEN_MORE
                                 : atom == json.length    ? THEN_END
                                 : json.data[atom] == '"' ? THEN_STRING
                                 : json.data[atom] <= '9' ? THEN_NUMBER
                                                          : THEN_WORD;
        step = step_after(layouts, step, text_slice(json, at, LESSER(atom, at + STEP_BYTES)), then);
        starts[count] = at;
        at = then >= THEN_STRING ? json_skip_value(json, atom) : at + step->length;
        if (then >= THEN_STRING) atom = next_atom(json, at);
    }
    step->first_place = (u16)layouts->place_count;
    step->place_count = (u16)(2 * part_count);
    for (; part_count--; parts += 2) {
        add_place(layouts, starts, count, parts[0]);
        add_place(layouts, starts, count, parts[0] + parts[1]);
    }
}

// Runs the operation itself on a valid document, and keeps its answer with the layout.
static void learn_answer(struct layouts *layouts, const struct batch *batch, str json) {
    if (batch->opcode == OP_json_is_valid) {
        learn(layouts, json, NULL, 0);
    } else if (batch->opcode == OP_json_find) {
        const str value = op_json_find(json, *(const str *)batch->operand);
        const i32 part[] = {(i32)((u64)value.data - (u64)json.data), (i32)value.length};
        learn(layouts, json, part, op_text_outcome(value) == TEXT_MADE);
    } else {
        const str pieces = op_json_members(batch->worker, json, *(const b8 *)batch->operand);
        learn(layouts, json, (const i32 *)pieces.data, pieces.length / (i64)sizeof(u64));
    }
}

// Returns the rows that it leaves.
static u64 read_batch(struct layouts *layouts, struct batch *batch, u32 count) {
    u64 rows = 0;
    batch->size_bytes = 0;
    for (u32 row = 0; row < count; row++) {
        const str json = batch->documents[row];
        rows |= (u64)(json.length && has_slack(json)) << row;
        batch->size_bytes += (u64)json.length;
    }
    u64 left = first_lanes(count) & ~rows;
    while (rows) {
        const u64 lost = follow(layouts, layouts->steps, 0, batch, rows);
        layouts->credit += ROW_GAIN * count_ones(rows & ~lost);
        if (!(rows = lost) || layouts->credit <= 0) break;
        layouts->credit -= LEARNING_COST;
        const str json = batch->documents[_tzcnt_u64(rows)];
        if (op_json_is_valid(json)) learn_answer(layouts, batch, json);
        left |= rows & -rows;
        rows &= rows - 1;
    }
    layouts->credit -= ROW_GAIN * count_ones(rows);
    return left | rows;
}

u32 OWN_NAME(cpu_read_json_layouts)(struct tile tile, const struct instruction *instruction,
                                    struct worker *worker, i32 *left_rows) {
    BIND_RESULT(u8)
    BIND(0, str)
    BIND(1, u8)
    // Neither is zeroed whole, since they are large.
    struct layouts layouts;
    layouts.steps[0] = (struct layout_step){.then = THEN_MORE};
    layouts.step_count = 1, layouts.place_count = 0,
    layouts.credit = (i32)tile.rows / ROWS_PER_FIRST_CREDIT;
    struct batch batch;
    batch.opcode = instruction->opcode, batch.operand = operand1, batch.worker = worker;
    memset(batch.starts[0], 0, sizeof batch.starts[0]);
    const u64 result_bytes = batch.opcode == OP_json_is_valid ? sizeof(b8) : sizeof(str);
    u32 left_count = 0;
    EACH_GROUP {
        const u32 count = rows_in_group(tile, group);
        batch.documents = operand0 + group, batch.results = result + group * result_bytes;
        u64 left = layouts.credit > 0 ? read_batch(&layouts, &batch, count) : first_lanes(count);
        for (; left; left &= left - 1) left_rows[left_count++] = (i32)group + trailing_zeros(left);
    }
    return left_count;
}
