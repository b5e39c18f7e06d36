// Runs a regular expression that the host has compiled (engine/lower/regex/), in linear time.
//
// Characters that the pattern cannot tell apart share a class. The pattern is a program for threads
// that all take a character at once, in order of preference, and each thread has tags: the places
// where the groups that are asked for start and stop. Usually the host has run that program for
// every list of threads that can arise, and a search is one look-up in a table for each byte. Its
// tags then lie in slots, of which a transition sets at most one.
#pragma once

#include "kernels/text/text_builder.h"

enum {
    REGEX_GROUPS = 10,
    REGEX_SLOTS = 64,    // slot 0 takes what nobody reads
    REGEX_FINAL = 128,   // in a transition, above its slot: the search is decided
    REGEX_ROW_SHIFT = 8, // and above that, where the next state's row starts in the table
    REGEX_SET_WORDS = 8,
    CLASS_OF_END = 0,
    CLASS_OF_CONTINUATION = 1, // which changes no state
    CLASS_OF_UNDECODED = 255,  // a first byte that does not tell the class
    TAG_UNSET = -1,
};

// What assertions look at, on either side of a place.
enum neighbour { NEIGHBOUR_EDGE, NEIGHBOUR_WORD, NEIGHBOUR_NEWLINE, NEIGHBOUR_OTHER, NEIGHBOURS };

enum regex_action {
    REGEX_TAKE,   // a character of set `argument`
    REGEX_SPLIT,  // go to `next`, or failing that to `argument`
    REGEX_TAG,    // set tag `argument` to this place
    REGEX_ASSERT, // `argument` has bit NEIGHBOURS * before + after
    REGEX_MATCH,  // instruction 0
};

struct regex_instruction {
    enum regex_action action;
    i32 argument, next;
};

// Its parts follow it, at these offsets in bytes.
struct regex {
    u8 byte_classes[256], class_neighbours[256];
    i32 group_tags[REGEX_GROUPS]; // the first of a group's two, or TAG_UNSET
    i32 class_count, tag_count, instruction_count, entry, run_count;
    i32 instructions, sets;
    i32 runs;  // of characters above ASCII: the first one, times 256, plus their class
    i32 table; // or 0. A final state's row is followed by whether it matched, then each tag's slot.
    u32 starts[NEIGHBOURS];
    // If every match ends the text, a bit for each byte that none has. Otherwise zeros.
    u32 barriers[REGEX_SET_WORDS];
    i32 has_barriers;
};
#define REGEX_PART(regex, type, part) ((const type *)((const u8 *)(regex) + (regex)->part))

INLINE const struct regex *regex_of(str compiled) { return (const struct regex *)compiled.data; }

// Of the character at *at, which it moves past.
INLINE u32 regex_class(const struct regex *regex, str text, i64 *at) {
    u32 found = regex->byte_classes[text.data[*at]], code = read_character(text, at);
    if (found != CLASS_OF_UNDECODED) return found;
    const u32 *run = REGEX_PART(regex, u32, runs);
    for (i32 count = regex->run_count; count > 1; count -= count / 2)
        if (run[count / 2] >> 8 <= code) run += count / 2;
    return *run & 0xFF;
}

INLINE u32 neighbour_before(const struct regex *regex, str text, i64 at) {
    if (at == 0) return NEIGHBOUR_EDGE;
    u8 byte = text.data[at - 1];
    return byte < 0x80 ? regex->class_neighbours[regex->byte_classes[byte]] : (u32)NEIGHBOUR_OTHER;
}

// No match from `at` on starts before the place that this returns.
INLINE i64 regex_earliest_start(const struct regex *regex, str text, i64 at) {
    if (!regex->has_barriers) return at;
    i64 start = text.length;
    for (u32 byte; start > at; start--)
        if (byte = text.data[start - 1], regex->barriers[byte / 32] >> byte % 32 & 1) break;
    return start;
}

// Threads one after another, each an instruction's number and then its tags.
struct regex_threads {
    i32 *words;
    i32 count;
};

// In i32: a mark for each instruction, and a stack. The marks start as zeros.
INLINE i64 regex_work_words(const struct regex *regex) { return 3L * regex->instruction_count + 2; }

// Moves the threads over a character, and returns how many it has written to `to`. It changes their
// tags on the way, and puts them back. `turn` is positive, and new for each call with this `work`.
// A thread that has matched stays last in the list, and those that it beats are dropped.
OUTLINE i32 regex_step(const struct regex *regex, struct regex_threads from, i32 *to, u32 before,
                       u32 taken, i32 place, i32 *work, i32 turn) {
    const struct regex_instruction *program =
        REGEX_PART(regex, struct regex_instruction, instructions);
    const i32 width = 1 + regex->tag_count;
    const u32 around = NEIGHBOURS * before + regex->class_neighbours[taken];
    const u32 *sets = REGEX_PART(regex, u32, sets) + taken / 32;
    i32 *stack = work + regex->instruction_count, count = 0;
    for (i32 *thread = from.words; thread < from.words + (i64)from.count * width; thread += width) {
        // The stack holds pairs: a word of the thread, and the value to go back to.
        for (i32 depth = 0, at = thread[0]; at >= 0 || depth;) {
            if (at < 0) {
                depth -= 2;
                *(stack[depth] ? &thread[stack[depth]] : &at) = stack[depth + 1];
                continue;
            }
            struct regex_instruction now = program[at];
            bool goes_on = work[at] != turn;
            work[at] = turn;
            at = -1;
            if (!goes_on) continue;
            if (now.action == REGEX_SPLIT || now.action == REGEX_TAG) {
                i32 word = stack[depth++] = now.action == REGEX_TAG ? 1 + now.argument : 0;
                stack[depth++] = word ? thread[word] : now.argument;
                if (word) thread[word] = place;
                at = now.next;
            } else if (now.action == REGEX_ASSERT) {
                if (now.argument >> around & 1) at = now.next;
            } else if (now.action == REGEX_MATCH ||
                       sets[(i64)now.argument * REGEX_SET_WORDS] >> taken % 32 & 1) {
                if (now.action == REGEX_MATCH && width == 1) count = 0;
                i32 *made = to + (i64)count++ * width;
                made[0] = now.action == REGEX_MATCH ? -1 : now.next;
                for (i32 i = 1; i < width; i++) made[i] = thread[i];
                if (now.action != REGEX_MATCH) continue;
                made[0] = 0;
                return count;
            }
        }
    }
    return count;
}

// For patterns without a table. It gives its scratch memory back.
OUTLINE bool regex_run_threads(struct worker *worker, const struct regex *regex, str text, i64 at,
                               i32 *tags) {
    const i32 width = 1 + regex->tag_count;
    const i64 list_words = (i64)width * regex->instruction_count;
    i32 *work = (i32 *)scratch_take(worker, 4 * (regex_work_words(regex) + 2 * list_words));
    if (!work) return false;
    for (i32 i = 0; i < regex->instruction_count; i++) work[i] = 0;
    struct regex_threads threads = {work + regex_work_words(regex), 1};
    i32 *spare = threads.words + list_words;
    for (i32 i = 0; i < width; i++) threads.words[i] = i ? (i32)TAG_UNSET : regex->entry;
    u32 before = neighbour_before(regex, text, at), ticks = 0;
    while (threads.count && threads.words[0] && !launch_tick_halts(worker->launch, &ticks)) {
        i32 place = (i32)at, *filled = spare;
        u32 taken = at < text.length ? regex_class(regex, text, &at) : (u32)CLASS_OF_END;
        threads.count = regex_step(regex, threads, filled, before, taken, place, work, (i32)ticks);
        spare = threads.words;
        threads.words = filled;
        before = regex->class_neighbours[taken];
    }
    bool has_matched = threads.count && !threads.words[0];
    for (i32 i = 1; i < width; i++) tags[i - 1] = threads.words[i];
    worker->scratch.next = (u8 *)work;
    return has_matched;
}

// Eight bytes from `at`, padded with ones that change no state.
INLINE u64 regex_word_at(str text, i64 at) {
    i64 left = text.length - at;
    return text_word_at(text, at) | (left < 8 ? EACH_BYTE(0x80) << 8 * left : 0);
}

// Returns what follows the final state's row. `slots` may be NULL.
INLINE const u32 *regex_run_table(const struct regex *regex, str text, i64 at, i32 *slots) {
    const u32 *table = REGEX_PART(regex, u32, table);
    const bool decodes = regex->run_count > 1;
    at = regex_earliest_start(regex, text, at);
    u32 state = regex->starts[neighbour_before(regex, text, at)];
#define REGEX_MOVE(taken, place)                                                                   \
    state = table[(state >> REGEX_ROW_SHIFT) + (taken)];                                           \
    if (slots && (WARP_LANES == 1 || state % REGEX_SLOTS))                                         \
        slots[state % REGEX_SLOTS] = (i32)(place);
    while (at < text.length && !(state & REGEX_FINAL)) {
        u64 word = regex_word_at(text, at);
        if (decodes && word & word << 1 & EACH_BYTE(0x80)) {
            for (i64 stop = LESSER(at + 8, text.length), place; (place = at) < stop;) {
                REGEX_MOVE(regex_class(regex, text, &at), place)
            }
            continue;
        }
        UNROLLED_EVERYWHERE for (int i = 0; i < 8; i++, at++) {
            REGEX_MOVE(regex->byte_classes[(u8)(word >> 8 * i)], at)
        }
    }
    REGEX_MOVE(CLASS_OF_END, text.length)
#undef REGEX_MOVE
    return table + (state >> REGEX_ROW_SHIFT) + regex->class_count;
}

// Finds the first match from `at` on, and its tags.
OUTLINE bool regex_search(struct worker *worker, const struct regex *regex, str text, i64 at,
                          i32 *tags) {
    if (!regex->table) return regex_run_threads(worker, regex, text, at, tags);
    i32 slots[REGEX_SLOTS];
    const u32 *found = regex_run_table(regex, text, at, slots);
    for (i32 i = 0; *found && i < regex->tag_count; i++)
        tags[i] = found[1 + i] ? slots[found[1 + i]] : (i32)TAG_UNSET;
    return *found;
}
