// A thread takes a round of rows at a time. It looks them up in their order, without a lock. It
// sorts those that it did not find by shard, and then locks each shard once to add them.
#include "engine/column/strings/string_set.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    ROUND_ROWS = 1 << 13, // whose bytes are still in the cache when they are compared or copied
    BATCH_ROWS = 64,
    LOOK_AHEAD = 8,
    GROUP_SLOTS = 4, // which share a cache line
    FEWEST_SLOTS = 64,
    SMALLEST_PAGE_BYTES = 2 << 10,
    LARGEST_PAGE_BYTES = 8 << 20,
    PAGE_PADDING_BYTES = 8, // strings are read in aligned words
    MOST_IN_SHARD = 1 << (31 - SET_SHARD_BITS),
};

struct slot {
    _Atomic(const u8 *) record; // NULL until the rest is set, and then never changed
    _Atomic u32 hash;
    u32 place;
};

static const struct slot empty_group[GROUP_SLOTS];

// One that a larger has replaced lasts until the threads that look into it are done.
struct set_table {
    struct buffer slots;
    int references;
};

struct table_view {
    struct set_table *table; // or NULL
    const struct slot *slots;
    u32 mask;
};

struct string_set_round {
    struct string_set *set;
    struct error *error;
    const struct array *strings;
    struct sketch *sketch;
    u32 *numbers;
    i64 start;
    bool is_given_up;
    u64 hashes[ROUND_ROWS];
    u16 missed[ROUND_ROWS], by_shard[ROUND_ROWS];
    u32 missed_count;
    struct table_view views[SET_SHARDS];
    u32 ends[SET_SHARDS + 1]; // in `by_shard`
};

struct string_set *string_set_open(struct pool *host, struct label label) {
    struct string_set *set = aligned_alloc(_Alignof(struct string_set), sizeof *set);
    if (!set) abort();
    *set = (struct string_set){.host = host, .label = {label.owner, label.name, "scratch"}};
    pthread_mutex_init(&set->lock, NULL);
    for (int i = 0; i < SET_SHARDS; i++) pthread_mutex_init(&set->shards[i].lock, NULL);
    return set;
}

// With the set's lock, if other threads use the set.
static void table_release(struct set_table *table) {
    if (!table || --table->references) return;
    buffer_release(&table->slots);
    free(table);
}

void string_set_close(struct string_set *set) {
    if (!set) return;
    for (int i = 0; i < SET_SHARDS; i++) {
        struct set_shard *shard = &set->shards[i];
        table_release(shard->table);
        for (int k = 0; k < shard->page_count; k++) buffer_release(&shard->pages[k].bytes);
        free(shard->pages);
        pthread_mutex_destroy(&shard->lock);
    }
    pthread_mutex_destroy(&set->lock);
    free(set);
}

static i64 slot_count(const struct set_table *table) {
    return table ? table->slots.size_bytes / (i64)sizeof(struct slot) : 0;
}

static const u8 *record_of(const struct slot *slot) {
    return atomic_load_explicit(&slot->record, memory_order_acquire);
}

static u32 hash_of(const struct slot *slot) {
    return atomic_load_explicit(&slot->hash, memory_order_relaxed);
}

// Where probing starts, before it is masked.
static u32 home_of(u32 hash) { return hash * GROUP_SLOTS; }

static void fill_slot(struct slot *slot, const u8 *record, u32 hash, u32 place) {
    atomic_store_explicit(&slot->hash, hash, memory_order_relaxed);
    slot->place = place;
    atomic_store_explicit(&slot->record, record, memory_order_release);
}

static bool reserve_slots(struct string_set_round *round, struct set_shard *shard, i64 count) {
    struct string_set *set = round->set;
    struct set_table *old = shard->table, grown = {.references = 1};
    if (count <= slot_count(old) / 4 * 3) return true;
    i64 size_bytes = (i64)sizeof(struct slot)
                     << (65 - leading_zeros((u64)count | FEWEST_SLOTS / 4));
    if (pool_acquire(set->host, size_bytes, set->label, &grown.slots, round->error) != STATUS_OK)
        return false;
    struct slot *slots = memset(grown.slots.data, 0, (size_t)size_bytes);
    const u32 mask = (u32)slot_count(&grown) - 1;
    for (i64 i = 0, end = slot_count(old); i < end; i++) {
        const struct slot *moved = (const struct slot *)old->slots.data + i;
        if (!record_of(moved)) continue;
        u32 at = home_of(hash_of(moved)) & mask;
        while (record_of(&slots[at])) at = (at + 1) & mask;
        fill_slot(&slots[at], record_of(moved), hash_of(moved), moved->place);
    }
    pthread_mutex_lock(&set->lock);
    shard->table = memcpy(heap_allocate(sizeof grown), &grown, sizeof grown);
    table_release(old);
    pthread_mutex_unlock(&set->lock);
    return true;
}

static const u8 *add_record(struct string_set_round *round, struct set_shard *shard, str string) {
    const u32 length = (u32)string.length;
    const i64 record_bytes = (i64)sizeof length + length;
    struct set_page *page = shard->page_count ? &shard->pages[shard->page_count - 1] : NULL;
    if (!page || page->used_bytes + record_bytes + PAGE_PADDING_BYTES > page->bytes.size_bytes) {
        i64 usual_bytes = LESSER(shard->size_bytes + SMALLEST_PAGE_BYTES, (i64)LARGEST_PAGE_BYTES);
        struct buffer bytes;
        if (pool_acquire(round->set->host, GREATER(usual_bytes, record_bytes + PAGE_PADDING_BYTES),
                         round->set->label, &bytes, round->error) != STATUS_OK)
            return NULL;
        shard->pages = heap_resize(shard->pages, sizeof *page * (size_t)(shard->page_count + 1));
        page = &shard->pages[shard->page_count++];
        *page = (struct set_page){bytes, 0};
    }
    u8 *record = (u8 *)page->bytes.data + page->used_bytes;
    memcpy(record, &length, sizeof length);
    if (length) memcpy(record + sizeof length, string.data, length);
    page->used_bytes += record_bytes;
    shard->size_bytes += length;
    return record;
}

static str string_of(const struct string_set_round *round, u32 row) {
    const i64 *offsets = round->strings->offsets + round->start + row;
    return str_of((const u8 *)round->strings->values + offsets[0], offsets[1] - offsets[0]);
}

// In steps of a constant size, the last of which overlaps the one before.
INLINE bool is_same_by(str a, str b, size_t step_bytes) {
    const size_t last = (size_t)a.length - step_bytes;
    for (size_t at = 0; at < last; at += step_bytes)
        if (memcmp(a.data + at, b.data + at, step_bytes) != 0) return false;
    return memcmp(a.data + last, b.data + last, step_bytes) == 0;
}

// Most strings are short, and a call would cost more than comparing them. It reads nothing past a
// record, where another thread may be writing.
INLINE bool is_same(str a, str b) {
    if (a.length != b.length || !a.length) return a.length == b.length;
    if (a.length < 4 || a.length > 64) return memcmp(a.data, b.data, (size_t)a.length) == 0;
    if (a.length < 8) return is_same_by(a, b, 4);
    return a.length < 16 ? is_same_by(a, b, 8) : is_same_by(a, b, 16);
}

static u32 shard_of(u64 hash) { return (u32)(hash >> (64 - SET_SHARD_BITS)); }
static u32 slot_hash(u64 hash) { return (u32)(hash >> (32 - SET_SHARD_BITS)); }

static void open_views(struct string_set_round *round) {
    pthread_mutex_lock(&round->set->lock);
    for (int i = 0; i < SET_SHARDS; i++) {
        struct set_table *table = round->set->shards[i].table;
        if (table) table->references++;
        round->views[i] =
            table ? (struct table_view){table, table->slots.data, (u32)slot_count(table) - 1}
                  : (struct table_view){NULL, empty_group, 0};
    }
    pthread_mutex_unlock(&round->set->lock);
}

static void close_views(struct string_set_round *round) {
    pthread_mutex_lock(&round->set->lock);
    for (int i = 0; i < SET_SHARDS; i++) table_release(round->views[i].table);
    pthread_mutex_unlock(&round->set->lock);
}

// The slot `step` after a hash's home.
static const struct slot *slot_of(const struct string_set_round *round, u64 hash, u32 step) {
    const struct table_view *view = &round->views[shard_of(hash)];
    return &view->slots[(home_of(slot_hash(hash)) + step) & view->mask];
}

// A slot that seems to have this hash, or else an empty one. It tests a group's slots without a
// branch. A long chain is left to add_to_shard, which counts it.
INLINE const struct slot *find_slot(const struct string_set_round *round, u64 hash) {
    for (u32 step = 0; step < PROBES_PER_ROW; step += GROUP_SLOTS) {
        const struct slot *group = slot_of(round, hash, step);
        u32 matches = 0;
#pragma GCC unroll 4
        for (int i = 0; i < GROUP_SLOTS; i++)
            matches |= (u32)(hash_of(&group[i]) == slot_hash(hash)) << i;
        if (matches) return &group[trailing_zeros(matches)];
        if (!record_of(&group[GROUP_SLOTS - 1])) break;
    }
    return empty_group;
}

// Numbers the rows that the set has, and lists the others. Each step is taken for the whole batch,
// so that its cache misses overlap.
static void look_up(struct string_set_round *round, u32 first, u32 count) {
    const u8 *valid = round->strings->valid, *bytes = round->strings->values;
    const i64 start = round->start + first, *offsets = round->strings->offsets + start;
    u64 *hashes = round->hashes + first;
    for (u32 i = 0; i < count; i++) {
        const str string = str_of(bytes + offsets[i], offsets[i + 1] - offsets[i]);
        string_prefetch_after(string);
        hashes[i] = valid && !valid[start + i] ? 0 : string_hash(string);
    }
    for (u32 i = 0; i < count; i++) __builtin_prefetch(slot_of(round, hashes[i], 0));
    const struct slot *slots[BATCH_ROWS];
    const u8 *records[BATCH_ROWS];
    for (u32 i = 0; i < count; i++) records[i] = record_of(slots[i] = find_slot(round, hashes[i]));
    for (u32 i = 0; i < count; i++) {
        const u64 last = sizeof(u32) - 1 + (u64)(offsets[i + 1] - offsets[i]);
        __builtin_prefetch(records[i]);
        __builtin_prefetch((const void *)((u64)records[i] + last / 2));
        __builtin_prefetch((const void *)((u64)records[i] + last));
    }
    u32 *numbers = round->numbers + start, missed_count = round->missed_count;
    for (u32 i = 0; i < count; i++) {
        const str string = str_of(bytes + offsets[i], offsets[i + 1] - offsets[i]);
        if (valid && !valid[start + i])
            numbers[i] = 0;
        else if (records[i] && is_same(set_record(records[i]), string))
            numbers[i] = slots[i]->place << SET_SHARD_BITS | shard_of(hashes[i]);
        else
            round->missed[missed_count++] = (u16)(first + i);
    }
    round->missed_count = missed_count;
}

static bool add_to_shard(struct string_set_round *round, u32 number) {
    struct set_shard *shard = &round->set->shards[number];
    const u16 *row = round->by_shard + round->ends[number];
    const u16 *const end = round->by_shard + round->ends[number + 1];
    if (!reserve_slots(round, shard, shard->count + (end - row))) return false;
    struct slot *slots = shard->table->slots.data;
    const u32 mask = (u32)slot_count(shard->table) - 1;
    shard->probes_left += PROBES_PER_ROW * (end - row);
    for (; row < end && shard->probes_left >= 0 && shard->count < MOST_IN_SHARD; row++) {
        if (end - row > LOOK_AHEAD) {
            __builtin_prefetch(&slots[home_of(slot_hash(round->hashes[row[LOOK_AHEAD]])) & mask],
                               1);
            __builtin_prefetch(string_of(round, row[LOOK_AHEAD]).data);
        }
        const str string = string_of(round, *row);
        const u32 hash = slot_hash(round->hashes[*row]);
        struct slot *slot = &slots[home_of(hash) & mask];
        for (u32 at = home_of(hash);
             record_of(slot) &&
             (hash_of(slot) != hash || !is_same(set_record(record_of(slot)), string));
             shard->probes_left--)
            slot = &slots[++at & mask];
        if (!record_of(slot)) {
            const u8 *record = add_record(round, shard, string);
            if (!record) return false;
            fill_slot(slot, record, hash, (u32)shard->count++);
            sketch_add(round->sketch, round->hashes[*row]);
        }
        round->numbers[round->start + *row] = slot->place << SET_SHARD_BITS | number;
    }
    round->is_given_up |= row < end;
    return true;
}

// Shards that other threads hold are left until last.
static bool add_to_shards(struct string_set_round *round) {
    struct string_set *set = round->set;
    u64 left = 0;
    for (u32 i = 0; i < SET_SHARDS; i++) left |= (u64)(round->ends[i + 1] > round->ends[i]) << i;
    bool succeeded = true;
    i64 count = 0, size_bytes = 0;
    for (u32 turn = 0, first = (u32)round->hashes[0]; left && succeeded; turn++) {
        const u32 number = (first + turn) % SET_SHARDS;
        struct set_shard *shard = &set->shards[number];
        if (!(left >> number & 1) ||
            (turn < 2 * SET_SHARDS ? pthread_mutex_trylock : pthread_mutex_lock)(&shard->lock))
            continue;
        count -= shard->count, size_bytes -= shard->size_bytes;
        succeeded = add_to_shard(round, number);
        count += shard->count, size_bytes += shard->size_bytes;
        pthread_mutex_unlock(&shard->lock);
        left &= ~(1UL << number);
    }
    set->count += count;
    set->size_bytes += size_bytes;
    return succeeded;
}

static bool add_round(struct string_set_round *round, u32 count) {
    open_views(round);
    round->missed_count = 0;
    for (u32 first = 0; first < count; first += BATCH_ROWS)
        look_up(round, first, LESSER(count - first, (u32)BATCH_ROWS));
    close_views(round);
    u32 places[SET_SHARDS] = {0};
    for (u32 i = 0; i < round->missed_count; i++)
        places[shard_of(round->hashes[round->missed[i]])]++;
    for (u32 i = 0; i < SET_SHARDS; i++) {
        round->ends[i + 1] = round->ends[i] + places[i];
        places[i] = round->ends[i];
    }
    for (u32 i = 0; i < round->missed_count; i++)
        round->by_shard[places[shard_of(round->hashes[round->missed[i]])]++] = round->missed[i];
    round->set->rows += count;
    return add_to_shards(round);
}

bool string_set_add(struct string_set *set, const struct array *strings, i64 limit_bytes,
                    struct sketch *sketch, u32 **numbers, struct error *error) {
    struct string_set_round *round = heap_allocate(sizeof *round);
    round->set = set;
    round->error = error;
    round->strings = strings;
    round->sketch = sketch;
    round->numbers = *numbers;
    bool succeeded = true;
    for (; succeeded && !round->is_given_up && round->start < strings->length;
         round->start += ROUND_ROWS) {
        round->is_given_up = set->size_bytes > limit_bytes || set->count > MOST_DISTINCT_STRINGS;
        if (!round->is_given_up)
            succeeded = add_round(round, (u32)LESSER(strings->length - round->start, ROUND_ROWS));
    }
    *numbers = round->is_given_up ? NULL : round->numbers;
    free(round);
    return succeeded;
}

void string_set_seal(struct string_set *set) {
    for (i64 i = 0, first = 0; i < SET_SHARDS; first += set->shards[i++].count) {
        table_release(set->shards[i].table);
        set->shards[i].table = NULL;
        set->shards[i].first = first;
    }
}

bool string_set_list(struct string_set *set, struct scratch *scratch, str **out) {
    string_set_seal(set);
    str *next = *out = SCRATCH_NEW(scratch, str, set->count);
    for (int i = 0; next && i < SET_SHARDS; i++) {
        struct set_walk walk = {set->shards[i].pages, 0};
        for (i64 k = 0; k < set->shards[i].count; k++) *next++ = set_walk_next(&walk);
    }
    return next != NULL;
}
