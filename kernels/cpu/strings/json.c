// The CPU's loops for JSON. Of a document whose layout is not known, vectors find the tokens, and
// the operation itself is called for one that is unusual.
#include "kernels/cpu/strings/strings.h"

enum { KIND_BITS = 3, SHAPE_WORDS = 8, KNOWN_SHAPES = 64, MOST_KEYS = 8 };

// A bit for each of up to 64 bytes. Brackets, commas and colons are those outside strings.
struct json_block {
    struct byte_vector bytes;
    u64 present, quotes, in_string, opens, closes, colons;
    i32 escape_stop; // of the last escape in it or before it, or 0
    bool has_bad_escape;
};

// Takes the quotes that are escaped out of the block's.
INLINE void skip_escapes(str json, i64 at, struct json_block *block) {
    u64 passed = first_lanes(GREATER(block->escape_stop - at, 0));
    block->quotes &= ~passed;
    for (u64 starts = bytes_equal(block->bytes, '\\'); (starts &= ~passed);) {
        i32 start = (i32)at + trailing_zeros(starts);
        struct json_escape escape = json_read_escape(json, start);
        block->has_bad_escape |= escape.code == NO_CHARACTER;
        block->escape_stop = GREATER(escape.stop, start + 1);
        passed = first_lanes(block->escape_stop - at);
        block->quotes &= ~(passed & -(starts & -starts));
    }
}

// `before` is the block before, or zeroed. An opening quote is in its string.
INLINE struct json_block read_block(str json, i64 at, struct json_block before) {
    struct json_block block = {.present = first_lanes(json.length - at),
                               .escape_stop = before.escape_stop};
    fetch_after(json.data + at);
    block.bytes = load_vector(json.data + at, json.length - at);
    block.quotes = bytes_equal(block.bytes, '"');
    if (bytes_equal(block.bytes, '\\') || block.escape_stop > at) skip_escapes(json, at, &block);
    // Multiplying by all ones without carries gives each bit the parity of the quotes up to it.
    u64 inside = (u64)_mm_cvtsi128_si64(
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((i64)block.quotes), _mm_set1_epi8(-1), 0));
    block.in_string = inside ^ (u64)((i64)before.in_string >> 63);
    struct byte_vector as_braces = block.bytes;
    EACH_PART as_braces.parts[part] |= '{' - '[';
    block.opens = bytes_equal(as_braces, '{') & ~block.in_string;
    block.closes = bytes_equal(as_braces, '}') & ~block.in_string;
    block.colons = bytes_equal(block.bytes, ':') & ~block.in_string;
    return block;
}

// The kinds of a document's tokens: for each 64 of them, a word for each bit of a kind. If its
// strings, numbers and words are sound, this alone tells whether the document is.
struct json_shape {
    u32 token_count;
    u64 kinds[SHAPE_WORDS][KIND_BITS];
};

// `starts` and `runs` are of what is neither a string, a mark nor a space.
INLINE bool are_sound_scalars(str json, i64 at, struct byte_vector bytes, u64 starts, u64 runs) {
    u64 digits = bytes_from(bytes, '0', 10);
    u64 signs = starts & bytes_equal(bytes, '-') & digits >> 1;
    u64 points = bytes_equal(bytes, '.') & digits << 1 & digits >> 1;
    // The sum carries from a point through the digits after it, and so finds a second one.
    u64 doubtful =
        runs & (~(digits | signs | points) | (points & (digits + (points << 1))) |
                ((starts | signs << 1) & bytes_equal(bytes, '0') & digits >> 1) | 1UL << 63);
    for (; doubtful && starts; starts &= starts - 1) {
        if (!(runs & ~(runs + (starts & -starts)) & doubtful)) continue;
        i32 stop = json_skip_scalar(json, (i32)at + trailing_zeros(starts));
        if (stop < 0) return false;
        u32 next = stop < json.length ? json.data[stop] : ' ';
        if (next != ',' && next != ' ' && next != '\n' && (next | ('{' - '[')) != '}') return false;
    }
    return true;
}

// False if the document is in doubt.
INLINE bool read_shape(str json, struct json_shape *out) {
    struct json_block block = {0};
    u64 runs = 0, words[KIND_BITS] = {0};
    u32 token_count = 0;
    for (i64 at = 0; at < json.length; at += VECTOR_BYTES) {
        block = read_block(json, at, block);
        u64 in_string = block.in_string;
        u64 controls = block.present & bytes_from(block.bytes, 0, ' '), breaks = 0;
        if (controls)
            breaks = (bytes_equal(block.bytes, '\n') | bytes_equal(block.bytes, '\t')) & ~in_string;
        u64 commas = bytes_equal(block.bytes, ',') & ~in_string, strings = block.quotes & in_string;
        u64 brackets = block.opens | block.closes, marks = brackets | commas | block.colons,
            carried = runs >> 63;
        runs = block.present &
               ~(in_string | block.quotes | marks | breaks | bytes_equal(block.bytes, ' '));
        u64 starts = runs & ~(runs << 1 | carried), tokens = marks | strings | starts;
        if (block.has_bad_escape || controls != breaks || token_count >= 64 * (SHAPE_WORDS - 1) ||
            !are_sound_scalars(json, at, block.bytes, starts, runs))
            return false;
        u64 braces = brackets & bytes_from(block.bytes, '{', 3);
        const u64 kinds[KIND_BITS] = {brackets, block.opens | commas | block.colons,
                                      braces | commas | strings};
        u32 word = token_count / 64, used = token_count % 64;
        token_count += (u32)count_ones(tokens);
        UNROLLED_EVERYWHERE for (int i = 0; i < KIND_BITS; i++) {
            u64 bits = _pext_u64(kinds[i], tokens);
            words[i] |= bits << used;
            if (token_count / 64 == word) continue;
            out->kinds[word][i] = words[i];
            words[i] = bits >> 1 >> (63 - used);
        }
    }
    UNROLLED_EVERYWHERE for (int i = 0; i < KIND_BITS; i++) out->kinds[token_count / 64][i] =
        words[i];
    out->token_count = token_count;
    return token_count && !(block.in_string >> 63);
}

INLINE bool is_same_shape(const struct json_shape *a, const struct json_shape *b) {
    if (a->token_count != b->token_count) return false;
    for (u32 word = 0; word <= a->token_count / 64; word++)
        for (int i = 0; i < KIND_BITS; i++)
            if (a->kinds[word][i] != b->kinds[word][i]) return false;
    return true;
}

// A column's documents mostly share a few shapes, so the grammar is checked once for each.
static void validate(const str *documents, const struct doubts *doubts, b8 *results) {
    struct json_shape known[KNOWN_SHAPES] = {0}, shape = {0};
    EACH_UNVERIFIED(*doubts) {
        bool has_shape = read_shape(documents[row], &shape);
        const u64 *first = shape.kinds[0];
        struct json_shape *slot =
            &known[hash_word(first[0] + 3 * first[1] + 5 * first[2] + shape.token_count) /
                   (~0UL / KNOWN_SHAPES + 1)];
        results[row] = has_shape && is_same_shape(slot, &shape);
        if (results[row]) continue;
        results[row] = op_json_is_valid(documents[row]);
        if (results[row] && has_shape) *slot = shape;
    }
}

// The keys that a path starts with, as far as none needs an escape, and what follows as a path.
struct key_path {
    str keys[MOST_KEYS], rest;
    int count;
    _Alignas(u64) u8 rest_bytes[VECTOR_BYTES];
};

// False if it starts with none.
static bool read_key_path(str path, struct key_path *out) {
    bool has_root = json_byte(path, 0) == '$';
    i32 at = has_root;
    for (out->count = 0; at < path.length && out->count < MOST_KEYS; out->count++) {
        struct json_step step;
        i32 stop = json_read_step(path, at, &step);
        if (stop < 0 || step.has_index || step.key.length + 2 >= VECTOR_BYTES ||
            json_next_mark(step.key, 0) < step.key.length ||
            memchr(step.key.data, '~', (size_t)step.key.length))
            break;
        out->keys[out->count] = step.key;
        at = stop;
    }
    if (!out->count || path.length - at >= VECTOR_BYTES) return false;
    out->rest_bytes[0] = '$';
    memcpy(out->rest_bytes + has_root, path.data + at, (size_t)(path.length - at));
    out->rest = str_of(out->rest_bytes, at < path.length ? has_root + path.length - at : 0);
    return true;
}

// Of the string whose closing quote is at `at`.
INLINE bool has_escape(str json, i64 at) {
    do at--;
    while (at > 0 && json.data[at] != '"' && json.data[at] != '\\');
    return at <= 0 || json.data[at] == '\\' || json.data[at - 1] == '\\';
}

enum { VALUE_ABSENT = -1, VALUE_IN_DOUBT = -2 };

// The block's closing brackets, and its colons but for those that follow a key of another length.
INLINE u64 marks_for(const struct json_block *block, str key) {
    u64 others = block->escape_stop ? 0 : block->quotes << 1 & ~block->quotes << (key.length + 2);
    return block->closes | (block->colons & ~others);
}

// Where the value starts. A key is what stands before a colon at the right depth.
INLINE i32 find_value(str json, const struct key_path *path) {
    if (json_byte(json, 0) != '{') return VALUE_IN_DOUBT;
    int outer_depth = 0, found = 0;
    struct json_block block = {0};
    for (i64 at = 0; at < json.length; at += VECTOR_BYTES) {
        block = read_block(json, at, block);
        for (u64 marks, passed = 0; (marks = marks_for(&block, path->keys[found]) & ~passed);) {
            int bit = trailing_zeros(marks);
            passed = marks ^ (marks - 1);
            int depth =
                outer_depth + count_ones(block.opens & passed) - count_ones(block.closes & passed);
            if (depth <= found) return VALUE_ABSENT;
            if (!(block.colons >> bit & 1) || depth != found + 1) continue;
            i64 colon = at + bit, start = colon - 1 - path->keys[found].length;
            if (json.data[colon - 1] != '"' || (block.escape_stop && has_escape(json, colon - 1)))
                return VALUE_IN_DOUBT;
            if (start < 1 || json.data[start - 1] != '"' ||
                !is_same_short(path->keys[found], text_slice(json, start, colon - 1)))
                continue;
            i32 value = json_skip_spaces(json, (i32)colon + 1);
            if (++found == path->count) return value;
            if (json_byte(json, value) != '{') return VALUE_ABSENT;
        }
        outer_depth += count_ones(block.opens) - count_ones(block.closes);
    }
    return VALUE_ABSENT;
}

static void find(const str *documents, const struct doubts *doubts, str path, str *results) {
    struct key_path keys;
    const bool has_keys = read_key_path(path, &keys);
    EACH_UNVERIFIED(*doubts) {
        str json = documents[row];
        i32 start = has_keys ? find_value(json, &keys) : VALUE_IN_DOUBT;
        results[row] = start == VALUE_IN_DOUBT ? op_json_find(json, path)
                       : start == VALUE_ABSENT
                           ? text_failure()
                           : op_json_find(text_slice(json, start, json.length), keys.rest);
    }
}

// A short string without escapes only loses its quotes, and a whole number stays as it is.
INLINE str text_of(struct worker *worker, str value) {
    if (!value.length || !is_short(value)) return op_json_text(worker, value);
    const struct byte_vector bytes = load_loosely(value.data, value.length);
    const u64 present = first_lanes(value.length);
    if (*value.data != '"')
        return present & ~bytes_from(bytes, '0', 10) ? op_json_text(worker, value) : value;
    return value.length < 2 || value.data[value.length - 1] != '"' ||
                   present & bytes_equal(bytes, '\\')
               ? op_json_text(worker, value)
               : text_slice(value, 1, value.length - 1);
}

bool OWN_NAME(cpu_run_json)(struct tile tile, const struct instruction *instruction,
                            struct worker *worker) {
    BIND_RESULT(str)
    BIND(0, str)
    if (!mask0) return false;
    if (instruction->opcode == OP_json_text) {
        for (u32 row = 0; row < tile.rows; row++) result[row] = text_of(worker, operand0[row]);
        return true;
    }
    if (instruction->opcode != OP_json_is_valid && !is_uniform(instruction, 1)) return false;
    struct doubts doubts;
    doubts.count = OWN_NAME(cpu_read_json_layouts)(tile, instruction, worker, doubts.rows);
    if (instruction->opcode == OP_json_is_valid) {
        validate(operand0, &doubts, (b8 *)result);
    } else if (instruction->opcode == OP_json_find) {
        BIND(1, str)
        find(operand0, &doubts, *operand1, result);
    } else {
        BIND(1, b8)
        EACH_UNVERIFIED(doubts) result[row] = op_json_members(worker, operand0[row], *operand1);
    }
    return true;
}
