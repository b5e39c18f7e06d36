// Sampled strings split the alphabet into ranges whose strings fit a core's cache. Each shard deals
// its strings out to the ranges, and then each range is sorted and written to its place.
#include "engine/column/strings/string_set.h"

enum { RANGE_STRINGS = 1 << 13, SAMPLES_PER_RANGE = 16, MOST_RANGES = 1 << 12, LOOK_AHEAD = 8 };
enum { BATCH_STRINGS = 16 };

// What a shard has of a range, and later where that goes.
struct share {
    i64 count, size_bytes;
};

// All strings that are compared with it share their first `depth` bytes with it.
struct range_bound {
    str string;
    i64 depth;
    u64 key; // from there
};

struct string_sorting {
    struct string_set *set;
    const struct watch *watch;
    i64 range_count; // a power of two
    // The least string of each range but the first, as a tree: the children of i are 2i and 2i + 1.
    struct range_bound *bounds;
    u16 *ranges;          // by place
    struct share *shares; // by shard, and then by range
    struct share *starts; // of each range, and of one more
    struct ranked_string *strings;
    u32 *codes, *offsets;
    u8 *bytes;
    struct statistics lengths[SET_SHARDS];
};

// `samples` are in order.
static void plant_bounds(struct string_sorting *sorting, const struct ranked_string *samples,
                         i64 count) {
    for (i64 first = 1; first < sorting->range_count; first *= 2)
        for (i64 i = 0; i < first; i++) {
            // The strings that come here lie between two earlier bounds, unless it is at an edge.
            const bool is_edge = i == 0 || i == first - 1;
            const i64 low = is_edge ? 0 : i * count / first;
            const i64 high = is_edge ? count - 1 : (i + 1) * count / first;
            const str string = ranked_text(&samples[(2 * i + 1) * count / (2 * first)]);
            const i64 depth =
                string_shared_bytes(ranked_text(&samples[low]), ranked_text(&samples[high]), 0);
            sorting->bounds[first + i] =
                (struct range_bound){string, depth, string_key(string, depth)};
        }
}

// The shards are alike, since a hash fills them, but their early strings are unlike their late
// ones.
static bool choose_bounds(struct string_sorting *sorting, struct scratch *scratch) {
    const struct set_shard *shard = sorting->set->shards;
    for (int i = 1; i < SET_SHARDS; i++)
        if (sorting->set->shards[i].count > shard->count) shard = &sorting->set->shards[i];
    const i64 count = LESSER(sorting->range_count * SAMPLES_PER_RANGE, shard->count);
    struct ranked_string *samples = SCRATCH_NEW(scratch, struct ranked_string, count);
    sorting->bounds = SCRATCH_NEW(scratch, struct range_bound, sorting->range_count);
    if (!samples || !sorting->bounds) return false;
    struct set_walk walk = {shard->pages, 0};
    for (i64 place = 0, taken = 0; taken < count; place++) {
        str string = set_walk_next(&walk);
        if (place * count >= taken * shard->count)
            samples[taken++] = (struct ranked_string){0, string.data, (u32)string.length, 0};
    }
    strings_sort(samples, count);
    plant_bounds(sorting, samples, count);
    return true;
}

static bool reaches(str string, const struct range_bound *bound) {
    return text_compare(string, bound->string) >= 0;
}

// The strings go down the tree together, since each step of one waits for its last.
static void find_ranges(const struct string_sorting *sorting, const str *strings, i64 count,
                        u16 *ranges) {
    const i64 range_count = sorting->range_count;
    const struct range_bound *root = &sorting->bounds[1];
    i64 nodes[BATCH_STRINGS], places[BATCH_STRINGS], inside = 0;
    for (i64 i = 0; i < count; i++) {
        if (range_count == 1) {
            ranges[i] = 0;
        } else if (string_shared_bytes(strings[i], str_of(root->string.data, root->depth), 0) <
                   root->depth) {
            ranges[i] = (u16)(reaches(strings[i], root) ? range_count - 1 : 0);
        } else {
            nodes[inside] = 1;
            places[inside++] = i;
        }
    }
    for (i64 first = 1; first < range_count; first *= 2)
        for (i64 i = 0; i < inside; i++) {
            const struct range_bound *bound = &sorting->bounds[nodes[i]];
            const u64 key = string_key(strings[places[i]], bound->depth);
            nodes[i] = 2 * nodes[i] + (key > bound->key);
            if (key == bound->key) nodes[i] += reaches(strings[places[i]], bound);
        }
    for (i64 i = 0; i < inside; i++) ranges[places[i]] = (u16)(nodes[i] - range_count);
}

static enum status count_shard(void *context, int64_t index, struct error *error) {
    struct string_sorting *sorting = context;
    const struct set_shard *shard = &sorting->set->shards[index];
    struct share *shares = sorting->shares + index * sorting->range_count;
    struct set_walk walk = {shard->pages, 0};
    i64 shortest = I64_MAX, longest = 0;
    memset(shares, 0, sizeof *shares * (size_t)sorting->range_count);
    for (i64 first = 0; first < shard->count; first += BATCH_STRINGS) {
        const i64 count = LESSER(shard->count - first, (i64)BATCH_STRINGS);
        u16 *ranges = sorting->ranges + shard->first + first;
        str strings[BATCH_STRINGS];
        for (i64 i = 0; i < count; i++) strings[i] = set_walk_next(&walk);
        find_ranges(sorting, strings, count, ranges);
        for (i64 i = 0; i < count; i++) {
            shares[ranges[i]].count++;
            shares[ranges[i]].size_bytes += strings[i].length;
            shortest = LESSER(shortest, strings[i].length);
            longest = GREATER(longest, strings[i].length);
        }
    }
    sorting->lengths[index] = (struct statistics){.low = shortest, .high = longest};
    return watch_check(sorting->watch, error);
}

static void find_starts(struct string_sorting *sorting) {
    struct share next = {0};
    for (i64 range = 0; range < sorting->range_count; range++) {
        sorting->starts[range] = next;
        for (i64 shard = 0; shard < SET_SHARDS; shard++) {
            struct share *share = &sorting->shares[shard * sorting->range_count + range],
                         own = *share;
            *share = next;
            next = (struct share){next.count + own.count, next.size_bytes + own.size_bytes};
        }
    }
    sorting->starts[sorting->range_count] = next;
}

static enum status deal_shard(void *context, int64_t index, struct error *error) {
    const struct string_sorting *sorting = context;
    const struct set_shard *shard = &sorting->set->shards[index];
    struct share *shares = sorting->shares + index * sorting->range_count;
    struct set_walk walk = {shard->pages, 0};
    for (i64 place = shard->first; place < shard->first + shard->count; place++) {
        const str string = set_walk_next(&walk);
        sorting->strings[shares[sorting->ranges[place]].count++] =
            (struct ranked_string){0, string.data, (u32)string.length, (u32)place};
    }
    return watch_check(sorting->watch, error);
}

static enum status write_range(void *context, int64_t index, struct error *error) {
    const struct string_sorting *sorting = context;
    const i64 first = sorting->starts[index].count, end = sorting->starts[index + 1].count;
    i64 offset = sorting->starts[index].size_bytes;
    strings_sort(sorting->strings + first, end - first);
    for (i64 code = first; code < end; code++) {
        const struct ranked_string *string = &sorting->strings[code],
                                   *later = &sorting->strings[LESSER(code + LOOK_AHEAD, end - 1)];
        __builtin_prefetch(&sorting->codes[later->number], 1);
        __builtin_prefetch(later->data);
        __builtin_prefetch(later->data + later->size_bytes);
        memcpy(sorting->bytes + offset, string->data, string->size_bytes);
        sorting->offsets[code + 1] = (u32)(offset += string->size_bytes);
        sorting->codes[string->number] = (u32)code;
    }
    return watch_check(sorting->watch, error);
}

static bool deal_out(struct string_sorting *sorting, struct scratch *scratch,
                     struct workers *workers) {
    const i64 count = sorting->set->count;
    while (sorting->range_count * RANGE_STRINGS < count && sorting->range_count < MOST_RANGES)
        sorting->range_count *= 2;
    if (!choose_bounds(sorting, scratch) || !(sorting->ranges = SCRATCH_NEW(scratch, u16, count)) ||
        !(sorting->shares =
              SCRATCH_NEW(scratch, struct share, SET_SHARDS * sorting->range_count)) ||
        !(sorting->starts = SCRATCH_NEW(scratch, struct share, sorting->range_count + 1)) ||
        !(sorting->strings = SCRATCH_NEW(scratch, struct ranked_string, count)) ||
        workers_run(workers, SET_SHARDS, count_shard, sorting, scratch->error) != STATUS_OK)
        return false;
    find_starts(sorting);
    return workers_run(workers, SET_SHARDS, deal_shard, sorting, scratch->error) == STATUS_OK;
}

bool string_set_sort(struct string_set *set, struct scratch *scratch, struct workers *workers,
                     const struct watch *watch, struct segment *out, u32 **codes) {
    struct scratch own = {.host = scratch->host, .label = scratch->label, .error = scratch->error};
    struct string_sorting sorting = {set, watch, .range_count = 1};
    *out = (struct segment){0};
    string_set_seal(set);
    *codes = sorting.codes = SCRATCH_NEW(scratch, u32, set->count);
    bool succeeded = *codes && deal_out(&sorting, &own, workers);
    struct statistics lengths = sorting.lengths[0];
    for (int i = 1; i < SET_SHARDS; i++) statistics_merge(&lengths, &sorting.lengths[i]);
    struct draft *draft = strings_draft_dictionary(&own, set->count, set->size_bytes);
    draft->low = lengths.low;
    draft->high = lengths.high;
    if (succeeded && (succeeded = draft_write(&own, draft, out))) {
        out->statistics = lengths;
        sorting.offsets = draft->first->place;
        sorting.bytes = draft->place;
        sorting.offsets[0] = 0;
        succeeded = workers_run(workers, sorting.range_count, write_range, &sorting,
                                scratch->error) == STATUS_OK;
    }
    if (!succeeded) segment_release(out);
    scratch_release(&own);
    return succeeded;
}
