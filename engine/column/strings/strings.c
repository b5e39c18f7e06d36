#include "engine/column/strings/strings.h"

#include "engine/base/clones.h"
#include "engine/column/strings/string_set.h"

enum {
    TINY_ROWS = 1 << 12,
    // Up to here the table stays in cache, so it is filled without asking if that is worthwhile.
    CHEAP_DISTINCT = 1 << 12,
    // Sorting and merging a string costs as much as passing this many rows through the set.
    ROWS_PER_OWN_STRING = 64,
    // Strings that a segment has as codes may have to be written out, unless they stay out of the
    // set.
    MOST_EXPANDED_BYTES = 256 << 20,
    BATCH_ROWS = 16, // hashed together, so that their cache misses overlap
};

void sketch_merge(struct sketch *into, const struct sketch *other) {
    for (size_t i = 0; i < COUNT_OF(into->ranks); i++)
        into->ranks[i] = GREATER(into->ranks[i], other->ranks[i]);
}

i64 sketch_estimate(const struct sketch *sketch) {
    const f64 count = sizeof sketch->ranks;
    f64 sum = 0, unused = 0;
    for (size_t i = 0; i < COUNT_OF(sketch->ranks); i++) {
        sum += f64_of_bits((u64)(1023 - sketch->ranks[i]) << 52); // 2 to the minus rank
        unused += sketch->ranks[i] == 0;
    }
    f64 estimate = 0.7213 / (1 + 1.079 / count) * count * count / sum;
    return llround(estimate < 2.5 * count && unused > 0 ? count * log(count / unused) : estimate);
}

bool strings_repeat(i64 distinct, i64 rows) { return rows <= TINY_ROWS || distinct <= rows / 2; }

static bool is_valid(const struct array *strings, i64 row) {
    return !strings->valid || strings->valid[row];
}

// A null row of coded strings is empty.
INLINE str string_at(const struct array *strings, i64 row) {
    if (strings->dictionary) {
        if (!is_valid(strings, row)) return str_of(NULL, 0);
        row = ((const i32 *)strings->values)[row];
        strings = strings->dictionary;
    }
    return str_of((const u8 *)strings->values + strings->offsets[row],
                  strings->offsets[row + 1] - strings->offsets[row]);
}

// The distinct strings of an array, numbered as they are met.
struct string_table {
    struct scratch *scratch;
    struct ranked_string *entries; // `prefix` holds the hash
    u64 *slots;                    // the hash's low half over an entry's number + 1, or 0
    int shift;
    i64 count, size_bytes, probes_left;
};

static i64 table_capacity(const struct string_table *table) { return 1L << (table->shift - 1); }

static u64 *first_slot(const struct string_table *table, u64 hash) {
    return &table->slots[hash >> (64 - table->shift)];
}

static u64 *next_slot(struct string_table *table, const u64 *slot) {
    table->probes_left--;
    return &table->slots[(slot - table->slots + 1) & ((1L << table->shift) - 1)];
}

static bool table_reserve(struct string_table *table, i64 capacity) {
    const struct ranked_string *old = table->entries;
    table->shift = 65 - leading_zeros((u64)GREATER(capacity, 2) - 1);
    table->entries = SCRATCH_NEW(table->scratch, struct ranked_string, table_capacity(table));
    table->slots = table->entries ? SCRATCH_NEW(table->scratch, u64, 1L << table->shift) : NULL;
    if (!table->slots) return false;
    memset(table->slots, 0, sizeof(u64) << table->shift);
    for (i64 i = 0; i < table->count; i++) {
        table->entries[i] = old[i];
        u64 *slot = first_slot(table, old[i].prefix);
        while (*slot) slot = next_slot(table, slot);
        *slot = old[i].prefix << 32 | (u64)(i + 1);
    }
    return true;
}

// The table has room.
static u32 table_number(struct string_table *table, str string, u64 hash) {
    u64 *slot = first_slot(table, hash);
    for (; *slot; slot = next_slot(table, slot)) {
        if (*slot >> 32 != (u32)hash) continue;
        const struct ranked_string *entry = &table->entries[(u32)*slot - 1];
        // Up to eight bytes are one word, which the hash maps one to one.
        if (entry->prefix == hash && entry->size_bytes == string.length &&
            (string.length <= 8 || memcmp(entry->data, string.data, (size_t)string.length) == 0))
            return entry->number;
    }
    u32 number = (u32)table->count++;
    table->entries[number] = (struct ranked_string){hash, string.data, (u32)string.length, number};
    table->size_bytes += string.length;
    *slot = hash << 32 | (number + 1);
    return number;
}

// Numbers rows from *row on, until they end or the table is nearly full. False if it is given up.
static bool number_rows(struct string_table *table, const struct array *strings, i64 *row,
                        u32 *numbers) {
    while (*row < strings->length && table->count + BATCH_ROWS <= table_capacity(table)) {
        const i64 start = *row, count = LESSER(strings->length - start, BATCH_ROWS);
        u64 hashes[BATCH_ROWS];
        for (i64 i = 0; i < count; i++) {
            hashes[i] =
                is_valid(strings, start + i) ? string_hash(string_at(strings, start + i)) : 0;
            __builtin_prefetch(first_slot(table, hashes[i]));
        }
        for (i64 i = 0; i < count; i++)
            numbers[start + i] = is_valid(strings, start + i)
                                     ? table_number(table, string_at(strings, start + i), hashes[i])
                                     : 0;
        *row += count;
        table->probes_left += PROBES_PER_ROW * count;
        if (table->probes_left < 0 || table->size_bytes > LARGEST_DICTIONARY_BYTES) return false;
    }
    return true;
}

static void sketch_range(struct sketch *sketch, const struct array *strings, i64 first, i64 end) {
    for (i64 row = first; row < end; row++) {
        if (!is_valid(strings, row)) continue;
        const str string = string_at(strings, row);
        string_prefetch_after(string);
        sketch_add(sketch, string_hash(string));
    }
}

static void sketch_rows(struct sketch *sketch, const struct array *strings) {
    sketch_range(sketch, strings, 0, strings->length);
}

// Whether at most three quarters of the first rows differ. If not, the sketch has them all.
static bool first_rows_repeat(struct sketch *sketch, const struct array *strings, i64 rows) {
    for (i64 first = 0, share = 4; share; share /= 2) {
        sketch_range(sketch, strings, first, strings->length / share);
        first = strings->length / share;
        if (sketch_estimate(sketch) <= rows / share / 4 * 3) return true;
    }
    return false;
}

// One array's strings while they get their numbers. They stand for `rows` rows.
struct numbering {
    const struct array *strings;
    i64 rows;
    struct coding coding;
    struct sketch *sketch;
    struct string_table table;
    u32 *numbers; // NULL if they are not to be coded
    bool is_in_set;
};

// The first `row` strings have filled the cheap table. Strings that repeat a little within one
// segment mostly repeat enough within their column, and so do those of a column that has so far.
static bool number_in_set(struct numbering *numbering, i64 row) {
    const struct array *strings = numbering->strings;
    const struct string_set *set = numbering->coding.set;
    const bool repeats = numbering->coding.insists || set->count < set->rows / 2 ||
                         strings->length < numbering->rows / 4 * 3 ||
                         (!strings->valid && numbering->table.count < row / 8 * 7);
    numbering->is_in_set = true;
    if (!repeats && !first_rows_repeat(numbering->sketch, strings, numbering->rows)) {
        numbering->numbers = NULL;
        return true;
    }
    if (!string_set_add(numbering->coding.set, strings, numbering->coding.set_limit_bytes,
                        numbering->sketch, &numbering->numbers, numbering->table.scratch->error))
        return false;
    if (!numbering->numbers) sketch_rows(numbering->sketch, strings);
    return true;
}

static bool number_strings(struct numbering *numbering) {
    const struct array *strings = numbering->strings;
    struct string_table *table = &numbering->table;
    struct sketch *sketch = numbering->sketch;
    u32 *numbers = numbering->numbers = SCRATCH_NEW(table->scratch, u32, strings->length);
    if (numbers && numbering->coding.only_set) return number_in_set(numbering, 0);
    const i64 cheap_count = GREATER(numbering->rows / ROWS_PER_OWN_STRING, CHEAP_DISTINCT);
    if (!numbers || !table_reserve(table, LESSER(strings->length + BATCH_ROWS, cheap_count)))
        return false;
    bool sketched = false, good = strings->length <= I32_MAX;
    for (i64 row = 0; good && (good = number_rows(table, strings, &row, numbers));) {
        if (row == strings->length) break;
        good = !numbering->coding.avoids_set;
        if (!good) break;
        if (numbering->coding.set) return number_in_set(numbering, row);
        if (!sketched) sketch_rows(sketch, strings);
        sketched = true;
        i64 estimate = sketch_estimate(sketch);
        good = numbering->coding.insists || strings_repeat(estimate, numbering->rows);
        if (good && !table_reserve(table, GREATER(estimate + estimate / 16, 2 * table->count)))
            return false;
    }
    if (!sketched && !good) sketch_rows(sketch, strings);
    for (i64 i = 0; !sketched && i < table->count; i++)
        sketch_add(sketch, table->entries[i].prefix);
    numbering->numbers = good ? numbers : NULL;
    return true;
}

// Null rows mark the one after the last entry.
static void mark_used(const struct array *strings, i64 first, i64 end, u8 *used) {
    const i32 *codes = strings->values;
    const u8 *valid = strings->valid;
    const i64 spare = strings->dictionary->length;
    if (valid)
        for (i64 row = first; row < end; row++)
            used[spare + ((codes[row] - spare) & -(i64)(valid[row] != 0))] = 1;
    else
        for (i64 row = first; row < end; row++) used[codes[row]] = 1;
}

// The dictionary of coded strings, in which the entries that no row uses are null. Mostly all are
// used, which a few passes over scattered stretches of rows show.
static const struct array *used_entries(struct scratch *scratch, const struct array *strings) {
    enum { PASSES = 16, STRETCH_ROWS = 1 << 11 };
    struct array *entries = arena_copy(&scratch->arena, strings->dictionary, sizeof *entries);
    u8 *used = SCRATCH_NEW(scratch, u8, entries->length + 1);
    if (!used) return NULL;
    memset(used, 0, (size_t)entries->length);
    for (i64 pass = 0; pass < PASSES && memchr(used, 0, (size_t)entries->length); pass++)
        for (i64 first = pass * STRETCH_ROWS; first < strings->length;
             first += (i64)PASSES * STRETCH_ROWS)
            mark_used(strings, first, LESSER(first + STRETCH_ROWS, strings->length), used);
    entries->valid = used;
    return entries;
}

struct draft *strings_draft_dictionary(struct scratch *scratch, i64 count, i64 size_bytes) {
    return draft_strings(scratch, draft_plain(scratch, STORAGE_U32, count + 1, NULL, 0, size_bytes),
                         NULL, size_bytes);
}

struct sorted_entries {
    const struct ranked_string *entries;
    const struct draft *draft;
};

static void fill_dictionary(void *context) {
    const struct sorted_entries *sorted = context;
    u32 *offsets = sorted->draft->first->place;
    offsets[0] = 0;
    for (i64 i = 0; i < sorted->draft->length; i++) {
        const struct ranked_string *entry = &sorted->entries[i];
        if (entry->size_bytes)
            memcpy((u8 *)sorted->draft->place + offsets[i], entry->data, entry->size_bytes);
        offsets[i + 1] = offsets[i] + entry->size_bytes;
    }
}

// Sorts the table into a dictionary, and sets ranks[number] to each entry's place there.
static struct draft *sort_table(struct string_table *table, u32 *ranks) {
    if (!table->count) table->entries[table->count++] = (struct ranked_string){0};
    strings_sort(table->entries, table->count);
    struct draft *draft = strings_draft_dictionary(table->scratch, table->count, table->size_bytes);
    draft->low = table->size_bytes;
    draft->high = 0;
    for (i64 i = 0; i < table->count; i++) {
        ranks[table->entries[i].number] = (u32)i;
        draft->low = LESSER(draft->low, table->entries[i].size_bytes);
        draft->high = GREATER(draft->high, table->entries[i].size_bytes);
    }
    struct sorted_entries sorted = {table->entries, draft};
    draft->fill = fill_dictionary;
    draft->context = arena_copy(&table->scratch->arena, &sorted, sizeof sorted);
    return draft;
}

static bool expands_greatly(const struct array *strings) {
    const struct array *entries = strings->dictionary;
    i64 shortest, longest, size_bytes = 0;
    offsets_bound_lengths(entries->offsets, entries->length, &shortest, &longest);
    if ((i128)longest * strings->length <= MOST_EXPANDED_BYTES) return false;
    for (i64 row = 0; row < strings->length && size_bytes <= MOST_EXPANDED_BYTES; row++)
        size_bytes += string_at(strings, row).length;
    return size_bytes > MOST_EXPANDED_BYTES;
}

static u32 *numbers_of_rows(struct scratch *scratch, const struct array *strings,
                            const u32 *of_entries) {
    u32 *numbers = SCRATCH_NEW(scratch, u32, strings->length);
    const u32 *codes = strings->values;
    for (i64 row = 0; numbers && row < strings->length; row++) {
        const u32 mask = -(u32)is_valid(strings, row);
        numbers[row] = of_entries[codes[row] & mask] & mask;
    }
    return numbers;
}

bool strings_code(struct scratch *scratch, const struct array *strings, struct coding coding,
                  struct sketch *sketch, struct coded_strings *out) {
    *out = (struct coded_strings){0};
    const bool by_entry = strings->dictionary &&
                          (coding.only_set || strings->dictionary->length <= 4 * strings->length);
    if (strings->dictionary && !coding.only_set && (!by_entry || expands_greatly(strings)))
        coding.set = NULL;
    const struct array *hashed = by_entry ? used_entries(scratch, strings) : strings;
    struct numbering numbering = {hashed, strings->length, coding, sketch,
                                  .table = {.scratch = scratch}};
    if (!hashed || !number_strings(&numbering)) return false;
    u32 *numbers = numbering.numbers;
    if (!numbers) return true;
    if (numbering.is_in_set)
        return (out->set_numbers =
                    by_entry ? numbers_of_rows(scratch, strings, numbers) : numbers) != NULL;
    struct string_table table = numbering.table;
    u32 *ranks = SCRATCH_NEW(scratch, u32, table.count + 1);
    if (!ranks) return false;
    out->dictionary = sort_table(&table, ranks);
    for (i64 i = 0; by_entry && i < hashed->length; i++) numbers[i] = ranks[numbers[i]];
    out->codes = (struct number_source){.storage = STORAGE_U32,
                                        .target = STORAGE_U32,
                                        .length = strings->length,
                                        .values = by_entry ? strings->values : numbers,
                                        .valid = strings->valid,
                                        .map = by_entry ? numbers : ranks};
    return true;
}

const struct array *strings_expand(struct scratch *scratch, const struct array *strings) {
    if (!strings->dictionary) return strings;
    i64 *offsets = SCRATCH_NEW(scratch, i64, strings->length + 1);
    if (!offsets) return NULL;
    offsets[0] = 0;
    for (i64 row = 0; row < strings->length; row++)
        offsets[row + 1] = offsets[row] + string_at(strings, row).length;
    u8 *bytes = scratch_take(scratch, offsets[strings->length]);
    if (!bytes) return NULL;
    for (i64 row = 0; row < strings->length; row++) {
        str string = string_at(strings, row);
        if (string.length) memcpy(bytes + offsets[row], string.data, (size_t)string.length);
    }
    struct array *expanded = arena_copy(&scratch->arena, strings, sizeof *strings);
    expanded->storage = STORAGE_STRING;
    expanded->values = bytes;
    expanded->offsets = offsets;
    expanded->dictionary = NULL;
    return expanded;
}

struct number_source strings_offsets(const struct array *strings) {
    static const i64 none[1];
    const i64 *offsets = strings->length ? strings->offsets : none;
    return (struct number_source){.storage = STORAGE_I64,
                                  .target = STORAGE_I64,
                                  .length = strings->length + 1,
                                  .values = offsets,
                                  .base = offsets[0],
                                  .is_offsets = true};
}

BLOCK_LOOP void offsets_bound_lengths(const i64 *offsets, i64 length, i64 *shortest, i64 *longest) {
    i64 low = length ? I64_MAX : 0, high = 0;
    for (i64 row = 0; row < length; row++) {
        low = LESSER(low, offsets[row + 1] - offsets[row]);
        high = GREATER(high, offsets[row + 1] - offsets[row]);
    }
    *shortest = low;
    *longest = high;
}

struct draft *strings_draft(struct scratch *scratch, const struct array *strings,
                            struct draft *offsets, bool nullable) {
    if (!offsets) return NULL;
    i64 shortest, longest;
    offsets_bound_lengths(strings->offsets, strings->length, &shortest, &longest);
    struct draft *draft = draft_strings(scratch, offsets, NULL, 0);
    draft->low = shortest;
    draft->high = longest;
    if (longest) {
        draft->data = (const u8 *)strings->values + strings->offsets[0];
        draft->data_bytes = strings->offsets[strings->length] - strings->offsets[0];
    }
    const struct number_source flags = {.length = strings->length, .valid = strings->valid};
    return draft_nullable(
        scratch, draft,
        numbers_validity(scratch, &flags, nullable ? VALIDITY_PACKED : VALIDITY_NONE));
}

bool strings_decode(struct scratch *scratch, const struct node *root, struct array *out) {
    *out = (struct array){.type = type_of(TYPE_BINARY),
                          .length = root->field[NODE_LENGTH],
                          .storage = STORAGE_STRING};
    if (!numbers_decode_validity(scratch, root, &out->valid)) return false;
    if (out->valid) root = node_follow(root, NODE_FIRST);
    out->values = node_follow(root, NODE_DATA);
    out->offsets = numbers_decode_values(scratch, node_follow(root, NODE_FIRST), sizeof(i64));
    return out->offsets != NULL;
}
