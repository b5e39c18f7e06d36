// The distinct strings of a whole column, which the threads that read its segments fill together.
// Each string is then copied and sorted once, however many segments have it.
#pragma once

#include "engine/base/watch.h"
#include "engine/base/workers.h"
#include "engine/column/strings/strings.h"

#include <pthread.h>

// A string's number has its shard in the low bits, and above those its place in that shard.
enum { SET_SHARD_BITS = 6, SET_SHARDS = 1 << SET_SHARD_BITS };

struct set_shard {
    pthread_mutex_t lock;
    struct set_table *table; // or NULL. Only with the set's lock too is it replaced.
    // Each string is a u32 of its length and then its bytes, in the order of their numbers.
    struct set_page {
        struct buffer bytes;
        i64 used_bytes;
    } * pages;
    int page_count;
    i64 count, size_bytes, probes_left;
    i64 first; // in the list of all strings, once there is one
} __attribute__((aligned(64)));

struct string_set {
    struct pool *host;
    struct label label;
    _Atomic i64 count, size_bytes;
    _Atomic i64 rows;     // that were added, with their repeats
    pthread_mutex_t lock; // of the references to tables
    struct set_shard shards[SET_SHARDS];
};

struct string_set *string_set_open(struct pool *host, struct label label);
void string_set_close(struct string_set *set); // NULL is fine

// Writes the number of each row, which has no dictionary, to *numbers, and adds the strings that
// are new to the sketch. A null row's is 0. If the set would pass `limit_bytes`, it stops, and
// makes *numbers NULL. Any thread may call.
MUST_CHECK bool string_set_add(struct string_set *set, const struct array *strings, i64 limit_bytes,
                               struct sketch *sketch, u32 **numbers, struct error *error);

// After either of these, no more can be added. The first lists the strings by their
// string_set_place.
MUST_CHECK bool string_set_list(struct string_set *set, struct scratch *scratch, str **out);
// The second writes them out in order, as a dictionary holds them, and sets (*codes)[place] to each
// one's code. The set is not empty.
MUST_CHECK bool string_set_sort(struct string_set *set, struct scratch *scratch,
                                struct workers *workers, const struct watch *watch,
                                struct segment *out, u32 **codes);

static inline u32 string_set_place(const struct string_set *set, u32 number) {
    return (u32)set->shards[number % SET_SHARDS].first + number / SET_SHARDS;
}

// For the set's own files.
void string_set_seal(struct string_set *set);

struct set_walk {
    const struct set_page *page;
    i64 at;
};

static inline str set_record(const u8 *record) {
    u32 length;
    memcpy(&length, record, sizeof length);
    return str_of(record + sizeof length, length);
}

// The shard has another.
static inline str set_walk_next(struct set_walk *walk) {
    if (walk->at == walk->page->used_bytes) walk->page++, walk->at = 0;
    str string = set_record((const u8 *)walk->page->bytes.data + walk->at);
    walk->at += (i64)sizeof(u32) + string.length;
    return string;
}
