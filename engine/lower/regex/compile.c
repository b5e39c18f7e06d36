// From a pattern's tree to classes of characters and a program.
#include "engine/base/text.h"
#include "engine/lower/regex/pattern.h"

#include <stdlib.h>

enum {
    MOST_PATTERN_BYTES = 1 << 16,
    MOST_INSTRUCTIONS = 1 << 13,
    MOST_VISITS = 1 << 16,
    FIRST_CLASS = CLASS_OF_CONTINUATION + 1
};

void regex_fail(struct regex_compiler *compiler, const char *fault) {
    compiler->fault = fault;
    longjmp(compiler->failure, 1);
}

void regex_fail_as_large(struct regex_compiler *compiler) {
    regex_fail(compiler, "it is too large or too deeply nested, so part it or lower its counts");
}

struct regex_assembler {
    struct regex_compiler *compiler;
    struct regex head;
    struct regex_instruction *program;
    int visits;
};

static i32 add(struct regex_assembler *out, enum regex_action action, i32 argument, i32 next) {
    if (out->head.instruction_count == MOST_INSTRUCTIONS) regex_fail_as_large(out->compiler);
    ARENA_PUSH(out->compiler->arena, out->program, out->head.instruction_count) =
        (struct regex_instruction){action, argument, next};
    return out->head.instruction_count - 1;
}

static i32 add_split(struct regex_assembler *out, i32 more, i32 enough, bool is_lazy) {
    return add(out, REGEX_SPLIT, is_lazy ? more : enough, is_lazy ? enough : more);
}

// Each of these writes what comes before the instruction `next`, and returns where that starts.
static i32 emit(struct regex_assembler *out, const struct like_pattern *pattern, i32 next);

static i32 emit_repeat(struct regex_assembler *out, const struct like_pattern *repeat, i32 next) {
    const struct like_pattern *part = repeat->parts[0];
    i32 start = next, copies = repeat->least;
    if (repeat->most == REPEATS_FOR_EVER) {
        i32 loop = add_split(out, next, next, false);
        start = emit(out, part, loop);
        *(repeat->is_lazy ? &out->program[loop].argument : &out->program[loop].next) = start;
        // As in RE2, x* is (x+)? if x may be empty, so that an empty turn can set its groups.
        if (copies-- == 0)
            start = part->may_be_empty ? add_split(out, start, next, repeat->is_lazy) : loop;
    }
    for (int i = repeat->least; i < repeat->most; i++)
        start = add_split(out, emit(out, part, start), next, repeat->is_lazy);
    for (; copies > 0; copies--) start = emit(out, part, start);
    return start;
}

static i32 emit_tag(struct regex_assembler *out, int group, bool is_stop, i32 next) {
    i32 tag = group < REGEX_GROUPS ? out->head.group_tags[group] : TAG_UNSET;
    return tag < 0 ? next : add(out, REGEX_TAG, tag + is_stop, next);
}

static i32 emit(struct regex_assembler *out, const struct like_pattern *pattern, i32 next) {
    if (++out->visits > MOST_VISITS) regex_fail_as_large(out->compiler);
    i32 start = next;
    switch (pattern->kind) {
    case PATTERN_SET: return add(out, REGEX_TAKE, pattern->number, next);
    case PATTERN_ASSERTION: return add(out, REGEX_ASSERT, pattern->number, next);
    case PATTERN_REPEAT: return emit_repeat(out, pattern, next);
    case PATTERN_GROUP:
        start = emit(out, pattern->parts[0], emit_tag(out, pattern->number, true, next));
        return emit_tag(out, pattern->number, false, start);
    case PATTERN_SEQUENCE:
        for (int i = pattern->count - 1; i >= 0; i--) start = emit(out, pattern->parts[i], start);
        break;
    case PATTERN_CHOICE:
        start = emit(out, pattern->parts[pattern->count - 1], next);
        for (int i = pattern->count - 2; i >= 0; i--)
            start = add_split(out, emit(out, pattern->parts[i], next), start, false);
    }
    return start;
}

// `edge` is AT_TEXT_START or AT_TEXT_END.
static bool is_anchored(const struct like_pattern *pattern, int edge) {
    if (pattern->kind == PATTERN_ASSERTION) return pattern->number == edge;
    return (pattern->kind == PATTERN_SEQUENCE || pattern->kind == PATTERN_GROUP) &&
           pattern->count &&
           is_anchored(pattern->parts[edge == AT_TEXT_END ? pattern->count - 1 : 0], edge);
}

// A match that ends the text starts after the last byte that no set takes. That is worth looking
// for only if text often has such a byte, which it does not for `.*`.
static void find_barriers(const struct regex_compiler *compiler, struct regex *head) {
    for (u32 byte = 0; byte <= UINT8_MAX; byte++) {
        bool is_taken = false;
        for (const struct character_set *set = compiler->sets;
             !is_taken && set < compiler->sets + compiler->set_count; set++)
            is_taken = byte < 0x80 ? set_has(*set, byte)
                                   : set->count && set->ranges[set->count - 1].last >= 0x80;
        head->barriers[byte / 32] |= (u32)!is_taken << byte % 32;
        head->has_barriers |= !is_taken && byte >= ' ' && byte <= '~';
    }
}

static int add_set(struct regex_compiler *compiler, struct character_set set) {
    ARENA_PUSH(compiler->arena, compiler->sets, compiler->set_count) = set;
    return compiler->set_count - 1;
}

// Unless it is anchored, the thread that is liked least skips a character and starts again.
static void emit_program(struct regex_assembler *out, const struct like_pattern *pattern,
                         bool is_whole) {
    struct regex_compiler *compiler = out->compiler;
    // A thread reaches the match only inside a step, and never by taking a character.
    i32 next = add(out, REGEX_ASSERT, is_whole ? AT_TEXT_END : ~0, add(out, REGEX_MATCH, 0, 0));
    out->head.entry = emit_tag(out, 0, false, emit(out, pattern, emit_tag(out, 0, true, next)));
    if (is_whole || is_anchored(pattern, AT_TEXT_START)) return;
    if (is_anchored(pattern, AT_TEXT_END)) find_barriers(compiler, &out->head);
    i32 skip = add(out, REGEX_TAKE,
                   add_set(compiler, set_negated(compiler->arena, (struct character_set){0})), 0);
    out->head.entry = add_split(out, out->head.entry, skip, false);
    out->program[skip].next = out->head.entry;
}

static int by_value(const void *a, const void *b) {
    return (int)*(const u32 *)a - (int)*(const u32 *)b;
}

// Runs of characters inside which no set starts or stops, each of ASCII alone: the first
// character, times 256, plus a class.
static u32 *list_runs(struct regex_compiler *compiler, int *count) {
    u32 *runs = NULL;
    int all = 0;
    for (u32 code = 0; code <= 0x80; code++) ARENA_PUSH(compiler->arena, runs, all) = code;
    for (const struct character_set *set = compiler->sets;
         set < compiler->sets + compiler->set_count; set++)
        for (int i = 0; i < 2 * set->count; i++) {
            u32 code = i % 2 ? set->ranges[i / 2].last + 1 : set->ranges[i / 2].first;
            if (code > 0x80 && code <= LAST_CHARACTER)
                ARENA_PUSH(compiler->arena, runs, all) = code;
        }
    qsort(runs, (size_t)all, sizeof *runs, by_value);
    *count = 0;
    for (int i = 0; i < all; i++)
        if (!i || runs[i] != runs[*count - 1] >> 8) runs[(*count)++] = runs[i] << 8 | FIRST_CLASS;
    return runs;
}

// Each set in turn parts the classes into their characters inside it and outside.
static int assign_classes(struct regex_compiler *compiler, u32 *runs, int run_count) {
    int class_count = FIRST_CLASS + 1;
    for (int set = 0; set < compiler->set_count; set++) {
        u8 parted[2][256] = {0};
        class_count = FIRST_CLASS;
        for (int i = 0; i < run_count; i++) {
            u8 *class = &parted[set_has(compiler->sets[set], runs[i] >> 8)][runs[i] & 0xFF];
            if (!*class && class_count == CLASS_OF_UNDECODED) regex_fail_as_large(compiler);
            if (!*class) *class = (u8)class_count++;
            runs[i] = (runs[i] & ~0xFFU) | *class;
        }
    }
    return class_count;
}

static i32 add_part(struct text *bytes, const void *data, size_t size_bytes) {
    if (size_bytes) text_append(bytes, data, size_bytes);
    return (i32)(bytes->size_bytes - size_bytes);
}

// Sets the classes in the head, and adds the sets of classes and the runs above ASCII.
static void add_classes(struct regex_assembler *out, const u32 *runs, int run_count, int words,
                        int newline, struct text *bytes) {
    struct regex_compiler *compiler = out->compiler;
    struct regex *head = &out->head;
    u32 *sets = ARENA_NEW(compiler->arena, u32, REGEX_SET_WORDS * compiler->set_count),
        *wide = NULL;
    for (int i = 0; i < run_count; i++) {
        u32 code = runs[i] >> 8, class = runs[i] & 0xFF;
        if (code < 0x80)
            head->byte_classes[code] = (u8) class;
        else if (!wide || class != (wide[head->run_count - 1] & 0xFF))
            ARENA_PUSH(compiler->arena, wide, head->run_count) = runs[i];
        if (head->class_neighbours[class]) continue;
        head->class_neighbours[class] = set_has(compiler->sets[words], code)     ? NEIGHBOUR_WORD
                                        : set_has(compiler->sets[newline], code) ? NEIGHBOUR_NEWLINE
                                                                                 : NEIGHBOUR_OTHER;
        for (int set = 0; set < compiler->set_count; set++)
            sets[set * REGEX_SET_WORDS + class / 32] |= (u32)set_has(compiler->sets[set], code)
                                                        << class % 32;
    }
    memset(head->byte_classes + 0x80, CLASS_OF_CONTINUATION, 0x40);
    memset(head->byte_classes + 0xC0, head->run_count > 1 ? CLASS_OF_UNDECODED : (u8)runs[0x80],
           0x40);
    head->sets = add_part(bytes, sets, sizeof(u32) * REGEX_SET_WORDS * (size_t)compiler->set_count);
    head->runs = add_part(bytes, wide, sizeof(u32) * (size_t)head->run_count);
}

// Looks for the longest run of single characters that no choice or repeat lies around.
struct literal_search {
    u8 *bytes;
    i64 start, length;
    str best;
};

static void find_required(const struct regex_compiler *compiler, const struct like_pattern *pattern,
                          struct literal_search *search) {
    const struct character_set *set =
        pattern->kind == PATTERN_SET ? &compiler->sets[pattern->number] : NULL;
    if (pattern->kind == PATTERN_SEQUENCE || pattern->kind == PATTERN_GROUP) {
        for (int i = 0; i < pattern->count; i++) find_required(compiler, pattern->parts[i], search);
    } else if (set && set->count == 1 && set->ranges->first == set->ranges->last) {
        search->length += write_character(search->bytes + search->length, set->ranges->first);
        if (search->length - search->start > search->best.length)
            search->best = str_of(search->bytes + search->start, search->length - search->start);
    } else {
        search->start = search->length;
    }
}

static struct compiled_regex compile(struct regex_compiler *compiler, str text, int flags,
                                     u32 groups) {
    struct arena *arena = compiler->arena;
    if (text.length > MOST_PATTERN_BYTES) regex_fail_as_large(compiler);
    const struct like_pattern *pattern = pattern_parse(compiler, text, flags);
    struct regex_assembler out = {.compiler = compiler};
    for (int group = 0; group < REGEX_GROUPS; group++) {
        bool is_wanted = groups >> group & 1 && group <= compiler->group_count;
        out.head.group_tags[group] = is_wanted ? out.head.tag_count : TAG_UNSET;
        out.head.tag_count += 2 * is_wanted;
    }
    emit_program(&out, pattern, flags & REGEX_IS_WHOLE);

    struct character_set newline = {&(struct character_range){'\n', '\n'}, compiler->sees_lines};
    int run_count, newline_set = add_set(compiler, newline);
    int word_set =
        add_set(compiler, set_of_posix_class(arena, str_of((const u8 *)"w", compiler->sees_words)));
    u32 *runs = list_runs(compiler, &run_count);
    out.head.class_count = assign_classes(compiler, runs, run_count);

    struct text bytes = {0};
    add_part(&bytes, &out.head, sizeof out.head);
    out.head.instructions =
        add_part(&bytes, out.program, sizeof *out.program * (size_t)out.head.instruction_count);
    add_classes(&out, runs, run_count, word_set, newline_set, &bytes);
    memcpy(bytes.data, &out.head, sizeof out.head);
    str table =
        flags & REGEX_LACKS_TABLE ? (str){0} : regex_build_table(arena, (struct regex *)bytes.data);
    i32 table_place = table.length ? add_part(&bytes, table.data, (size_t)table.length) : 0;
    struct regex *whole = arena_copy(arena, bytes.data, bytes.size_bytes);
    whole->table = table_place;

    struct literal_search search = {.bytes = ARENA_NEW(arena, u8, 4 * compiler->set_count)};
    if (!(flags & REGEX_IS_WHOLE) && !is_anchored(pattern, AT_TEXT_START) && !whole->has_barriers)
        find_required(compiler, pattern, &search);
    struct compiled_regex made = {NULL, str_of((const u8 *)whole, (i64)bytes.size_bytes),
                                  compiler->group_count, search.best};
    text_release(&bytes);
    return made;
}

struct compiled_regex regex_compile(struct arena *arena, str pattern, int flags, u32 groups) {
    struct regex_compiler *compiler = ARENA_NEW(arena, struct regex_compiler, 1);
    compiler->arena = arena;
    compiler->first_bytes = arena->size_bytes;
    if (setjmp(compiler->failure)) return (struct compiled_regex){.fault = compiler->fault};
    return compile(compiler, pattern, flags, groups);
}
