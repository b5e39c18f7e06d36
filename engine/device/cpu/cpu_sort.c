// A stable radix sort, most significant digit first, over each row's sort words. A part of the rows
// is split on the highest bits that differ in it; once its words are all equal, the next are
// loaded.
#include "engine/base/arena.h"
#include "engine/device/cpu/cpu.h"
#include "engine/device/sort_word.h"
#include "kernels/cpu/cpu.h"

#include <stdlib.h>

enum {
    DIGIT_BITS = 8,
    BUCKETS = 1 << DIGIT_BITS,
    INSERTION_ROWS = 24,
    FEWEST_COUNTED_ROWS = 4,
    COUNTED_ROWS = 64,
    COUNTED_SHIFT = 3,    // a split aims at buckets of so many rows, as a power of two
    CHUNK_ROWS = 1 << 15, // the least that is worth a task
    MOST_CHUNKS = 64,
};

struct __attribute__((packed, aligned(4))) item {
    u64 word;
    u32 row;
};

struct sorter {
    struct workers *workers;
    const struct sort_keys *keys;
    const bool *is_stopped;
    int64_t shared_rows; // parts of this size are worked on by all threads
};

// Rows that agree on all earlier words, in the order of their numbers within equal words.
struct radix_part {
    const struct sorter *sorter;
    struct item *items, *spare;
    u32 *order;
    int64_t count;
    struct sort_group group;
    i64 text_at;
};

struct radix_chunk {
    u64 differences;
    u32 places[BUCKETS];
};

// One pass over a part, in chunks.
struct pass {
    struct radix_part part;
    struct radix_chunk *chunks;
    int chunk_count, shift;
    u32 mask;
    u32 starts[BUCKETS + 1];
};

struct radix_stretch {
    struct item *start, *stop;
};

static struct radix_stretch span_of(const struct pass *pass, int64_t chunk) {
    const struct radix_part *part = &pass->part;
    if (pass->chunk_count == 1)
        return (struct radix_stretch){part->items, part->items + part->count};
    return (struct radix_stretch){part->items + part->count * chunk / pass->chunk_count,
                                  part->items + part->count * (chunk + 1) / pass->chunk_count};
}

static void run_chunks(struct pass *pass, cpu_task *task) {
    cpu_each(pass->part.sorter->workers, pass->chunk_count, task, pass);
}

// Spare bits hold the start of the next key, which is read in order now and at random later.
static u64 first_word(const struct sort_keys *keys, struct sort_group group, u32 row) {
    u64 word = sort_word(keys, group, 0, row);
    int spare_bits = 64 - group.bits;
    if (!group.bits || !spare_bits || group.stop == keys->count) return word;
    struct sort_group next = {group.stop, group.stop + 1, keys->key[group.stop].bits};
    // The parts that a few bits leave are large, and fetch their strings ahead.
    if (!next.bits && group.bits <= DIGIT_BITS) return word;
    return word << spare_bits | sort_word(keys, next, 0, row) >> ((next.bits ?: 64) - spare_bits);
}

static void load_rows(void *context, int64_t chunk) {
    const struct pass *pass = context;
    const struct sort_keys *keys = pass->part.sorter->keys;
    struct sort_group group = pass->part.group;
    struct radix_stretch span = span_of(pass, chunk);
    for (struct item *item = span.start; item < span.stop; item++) {
        u32 row = (u32)(item - pass->part.items);
        *item = (struct item){first_word(keys, group, row), row};
    }
}

static void load_words(void *context, int64_t chunk) {
    enum { AHEAD = 8 };
    const struct pass *pass = context;
    const struct sort_keys *keys = pass->part.sorter->keys;
    struct sort_group group = pass->part.group;
    i64 text_at = pass->part.text_at;
    const str *strings = group.bits ? NULL : keys->key[group.first].values;
    struct radix_stretch span = span_of(pass, chunk);
    for (struct item *item = span.start; item < span.stop; item++) {
        // A string costs two dependent misses.
        if (strings && span.stop - item > 2 * AHEAD) {
            __builtin_prefetch(&strings[item[2 * AHEAD].row]);
            __builtin_prefetch((const void *)((u64)strings[item[AHEAD].row].data + (u64)text_at));
        }
        item->word = sort_word(keys, group, text_at, item->row);
    }
}

static void find_differences(void *context, int64_t chunk) {
    struct pass *pass = context;
    struct radix_stretch span = span_of(pass, chunk);
    u64 first = pass->part.items->word, differences = 0;
    for (const struct item *item = span.start; item < span.stop; item++)
        differences |= item->word ^ first;
    pass->chunks[chunk].differences = differences;
}

static void count_buckets(void *context, int64_t chunk) {
    struct pass *pass = context;
    struct radix_stretch span = span_of(pass, chunk);
    u32 *counts = pass->chunks[chunk].places, mask = pass->mask;
    int shift = pass->shift;
    memset(counts, 0, (mask + 1) * sizeof *counts);
    for (const struct item *item = span.start; item < span.stop; item++)
        counts[item->word >> shift & mask]++;
}

static void scatter(void *context, int64_t chunk) {
    struct pass *pass = context;
    struct radix_stretch span = span_of(pass, chunk);
    u32 *places = pass->chunks[chunk].places, mask = pass->mask;
    int shift = pass->shift;
    struct item *spare = pass->part.spare;
    for (const struct item *item = span.start; item < span.stop; item++) {
        struct item *to = &spare[places[item->word >> shift & mask]++];
        *to = *item;
        // Too many streams for the hardware's prefetcher.
        __builtin_prefetch((const void *)((u64)to + 64), 1);
    }
}

static void write_order(void *context, int64_t chunk) {
    const struct pass *pass = context;
    struct radix_stretch span = span_of(pass, chunk);
    u32 *order = pass->part.order + (span.start - pass->part.items);
    for (const struct item *item = span.start; item < span.stop; item++) *order++ = item->row;
}

// Moves a part of equal words on to its next word, if it has one.
static bool advance(struct radix_part *part) {
    const struct sort_keys *keys = part->sorter->keys;
    if (!part->group.bits &&
        sort_word_continues(&keys->key[part->group.first], part->items->word)) {
        part->text_at += SORT_WORD_TEXT_BYTES;
        return true;
    }
    if (part->group.stop == keys->count) return false;
    part->group = sort_group_at(keys, part->group.stop);
    part->text_at = 0;
    return true;
}

static void sort_part(const struct radix_part *part, bool is_loaded);

static bool ends_by_counting(const struct radix_part *part) {
    return part->group.bits && has_fused_vectors();
}

static bool has_few_rows(const struct radix_part *part) {
    return part->count <= (ends_by_counting(part) ? COUNTED_ROWS : INSERTION_ROWS);
}

// A row's place is the number of lesser words, which takes no branch to find.
NARROW static void sort_by_counting(struct item *items, int64_t count) {
    enum { LANES = 8 };
    struct item given[COUNTED_ROWS];
    _Alignas(64) i64 words[COUNTED_ROWS + LANES], lesser[COUNTED_ROWS];
    u8 taken[COUNTED_ROWS] = {0};
    // AVX2 compares only signed words.
    for (int64_t i = 0; i < count; i++) words[i] = (i64)(given[i] = items[i]).word ^ I64_MIN;
    memset(words + count, 0, LANES * sizeof *words);
    for (int64_t at = 0; at < count; at += LANES) {
        typedef i64 half __attribute__((vector_size(LANES / 2 * sizeof(i64))));
        const half *own = (const half *)(words + at);
        half low = {0}, high = {0};
        for (int64_t i = 0; i < count; i++) low -= own[0] > words[i], high -= own[1] > words[i];
        ((half *)(lesser + at))[0] = low;
        ((half *)(lesser + at))[1] = high;
    }
    for (int64_t i = 0; i < count; i++) items[lesser[i] + taken[lesser[i]]++] = given[i];
}

static void sort_by_insertion(struct item *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        struct item item = items[i];
        int64_t at = i;
        for (; at > 0 && item.word < items[at - 1].word; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

static void sort_few(const struct radix_part *part);

// A few rows whose words are equal. A string that goes on may be long, so it is compared whole.
static void sort_ties(struct radix_part part) {
    const struct sort_keys *keys = part.sorter->keys;
    if (!advance(&part)) return;
    if (!part.text_at) {
        for (int64_t i = 0; i < part.count; i++)
            part.items[i].word = sort_word(keys, part.group, 0, part.items[i].row);
        if (has_few_rows(&part))
            sort_few(&part);
        else
            sort_part(&part, true);
        return;
    }
    for (int64_t i = 1; i < part.count; i++) {
        u32 row = part.order[i];
        int64_t at = i;
        for (; at > 0 && sort_keys_before(keys, row, part.order[at - 1]); at--)
            part.order[at] = part.order[at - 1];
        part.order[at] = row;
    }
}

static void sort_few(const struct radix_part *part) {
    struct item *items = part->items;
    if (part->count >= FEWEST_COUNTED_ROWS && has_fused_vectors())
        sort_by_counting(items, part->count);
    else
        sort_by_insertion(items, part->count);
    for (int64_t i = 0; i < part->count; i++) part->order[i] = items[i].row;
    bool is_last_word = part->group.bits && part->group.stop == part->sorter->keys->count;
    for (int64_t first = 0, stop = 1; !is_last_word && stop < part->count; first = stop++) {
        while (stop < part->count && items[stop].word == items[first].word) stop++;
        if (stop - first == 1) continue;
        struct radix_part ties = *part;
        ties.items += first;
        ties.spare += first;
        ties.order += first;
        ties.count = stop - first;
        sort_ties(ties);
    }
}

static void split(struct pass *pass, u64 differences) {
    int digit_bits = LESSER(63 - leading_zeros((u64)pass->part.count) -
                                (ends_by_counting(&pass->part) ? COUNTED_SHIFT : 0),
                            DIGIT_BITS);
    pass->shift = GREATER(64 - leading_zeros(differences) - digit_bits, 0);
    pass->mask = (1U << digit_bits) - 1;
    run_chunks(pass, count_buckets);
    u32 place = 0;
    for (u32 bucket = 0; bucket <= pass->mask; bucket++) {
        pass->starts[bucket] = place;
        for (int chunk = 0; chunk < pass->chunk_count; chunk++) {
            u32 count = pass->chunks[chunk].places[bucket];
            pass->chunks[chunk].places[bucket] = place;
            place += count;
        }
    }
    pass->starts[pass->mask + 1] = place;
    run_chunks(pass, scatter);
}

static struct radix_part bucket_of(const struct pass *pass, int64_t bucket) {
    struct radix_part part = pass->part;
    u32 start = pass->starts[bucket];
    part.items = pass->part.spare + start;
    part.spare = pass->part.items + start;
    part.order += start;
    part.count = pass->starts[bucket + 1] - start;
    return part;
}

static bool is_majority(const struct pass *pass, int64_t bucket) {
    return pass->starts[bucket + 1] - pass->starts[bucket] > pass->part.count / 2;
}

static void sort_minority(void *context, int64_t bucket) {
    const struct pass *pass = context;
    u32 start = pass->starts[bucket], count = pass->starts[bucket + 1] - start;
    if (count == 1) pass->part.order[start] = pass->part.spare[start].row;
    if (count < 2 || is_majority(pass, bucket)) return;
    struct radix_part part = bucket_of(pass, bucket);
    if (has_few_rows(&part))
        sort_few(&part);
    else
        sort_part(&part, true);
}

// Sorts all buckets but one that holds most rows, which becomes the pass's part. Looping on that
// one, and not recursing, bounds the depth by the logarithm of the rows.
static bool sort_buckets(struct pass *pass) {
    if (pass->chunk_count > 1)
        cpu_each(pass->part.sorter->workers, pass->mask + 1, sort_minority, pass);
    else
        for (u32 bucket = 0; bucket <= pass->mask; bucket++) sort_minority(pass, bucket);
    for (u32 bucket = 0; bucket <= pass->mask; bucket++) {
        if (!is_majority(pass, bucket)) continue;
        pass->part = bucket_of(pass, bucket);
        return true;
    }
    return false;
}

static int chunks_for(const struct radix_part *part) {
    if (part->count < part->sorter->shared_rows) return 1;
    return (int)LESSER(part->count / CHUNK_ROWS, MOST_CHUNKS);
}

// Returns whether the pass's part still needs sorting.
static bool sort_step(struct pass *pass) {
    pass->chunk_count = chunks_for(&pass->part);
    if (has_few_rows(&pass->part)) {
        sort_few(&pass->part);
        return false;
    }
    run_chunks(pass, find_differences);
    u64 differences = 0;
    for (int chunk = 0; chunk < pass->chunk_count; chunk++)
        differences |= pass->chunks[chunk].differences;
    if (differences) {
        split(pass, differences);
        return sort_buckets(pass);
    }
    bool has_more = advance(&pass->part);
    run_chunks(pass, has_more ? load_words : write_order);
    return has_more;
}

static void sort_part(const struct radix_part *part, bool is_loaded) {
    struct radix_chunk only;
    struct pass pass; // not zeroed: most parts are small
    pass.part = *part;
    pass.chunk_count = chunks_for(part);
    struct radix_chunk *many =
        pass.chunk_count > 1 ? heap_allocate((size_t)pass.chunk_count * sizeof only) : NULL;
    pass.chunks = many ? many : &only;
    if (!is_loaded) run_chunks(&pass, load_rows);
    while (!__atomic_load_n(part->sorter->is_stopped, __ATOMIC_RELAXED) && sort_step(&pass))
        continue;
    free(many);
}

int64_t cpu_sort_scratch_bytes(int64_t rows) { return 2 * rows * (int64_t)sizeof(struct item); }

void cpu_sort(struct workers *workers, const struct sort_job *job, const bool *is_stopped) {
    if (job->halt && __atomic_load_n(job->halt, __ATOMIC_RELAXED)) return;
    int64_t rows = job->count ? (int64_t)LESSER(*job->count, (u64)job->rows) : job->rows;
    if (!job->keys.count || !rows) {
        for (int64_t row = 0; row < rows; row++) job->order[row] = (u32)row;
        return;
    }
    int threads = workers_count(workers);
    struct sorter sorter = {workers, &job->keys, is_stopped,
                            threads > 1 ? GREATER(rows / (4 * threads), 2 * CHUNK_ROWS) : I64_MAX};
    struct item *items = job->scratch;
    struct radix_part all = {
        &sorter, items, items + rows, job->order, rows, sort_group_at(&job->keys, 0), 0};
    sort_part(&all, false);
}
