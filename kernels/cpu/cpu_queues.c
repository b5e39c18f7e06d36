// Takes a thread's states to the table that all threads share.
#include "kernels/cpu/cpu_states.h"

#include <pthread.h>

// All tables share these. They guard sums, but for the high word of a wide one, which like a
// maximum changes seldom, and by atomics.
static struct stripe_lock {
    _Alignas(64) pthread_mutex_t mutex;
} locks[STRIPES] = {[0 ... STRIPES - 1] = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP}};

// Unless told of this instruction, the compiler would fetch the line only to share it.
INLINE void prefetch_to_write(const u8 *at) { __asm__("prefetchw %0" : : "m"(*at)); }

#define EACH_ENTRY(T, statement)                                                                   \
    for (u64 i = 0; i < count; i++) {                                                              \
        __typeof__(T) *at = (T *)(cells + (u64)groups[i] * entry_bytes);                           \
        const u64 amount = amounts[i * words] >> shift & mask;                                     \
        statement;                                                                                 \
    }

INLINE void add_wide(u64 *at, u64 amount) {
    if (__builtin_add_overflow(*at, amount, at)) atomic_add_u64(at + 1, 1);
}

static void add_to_table(const struct group_states *states, const struct queue_set *set, u32 stripe,
                         i64 cell) {
    const u64 count = set->counts[stripe], words = set->words.count,
              entry_bytes = states->entry_bytes;
    const u64 *amounts =
        set->amounts + (u64)stripe * QUEUE_ENTRIES * words + cell_word(cell) - set->words.first;
    const u32 *groups = set->groups[stripe], shift = cell_shift(cell);
    const u64 mask = cell_kind(cell) == CELL_SUM32 ? ~0U : ~0UL;
    u8 *cells = table_cell(states, cell, 0);
    if (cell_kind(cell) == CELL_MAX) {
        EACH_ENTRY(u64, raise_to(at, amount))
    } else if (cell_kind(cell) == CELL_SUM_REAL) {
        EACH_ENTRY(f64, *at += f64_of_bits(amount))
    } else if (cell_is_combined(cell)) {
        EACH_ENTRY(u64, *at = cell_combined(cell_kind(cell), *at, amount))
    } else if (cell_table_bytes(cell) == sizeof(u32)) {
        EACH_ENTRY(u32, *at += (u32)amount)
    } else if (cell_table_bytes(cell) == sizeof(u64)) {
        EACH_ENTRY(u64, *at += amount)
    } else {
        EACH_ENTRY(u64, add_wide(at, amount))
    }
}

static void drain(const struct group_states *states, struct queue_set *set, u32 stripe,
                  bool waits) {
    const struct bundle *bundle = &set->bundle;
    // Waiting for memory comes first, so that the lock is held briefly.
    for (u32 i = 0; i < set->counts[stripe]; i++) {
        u32 group = set->groups[stripe][i];
        prefetch_to_write(table_cell(states, bundle->cells[0], group));
        prefetch_to_write(table_cell(states, bundle->cells[bundle->count - 1], group));
    }
    pthread_mutex_t *mutex =
        &locks[(stripe + (hash_word((u64)states->table) >> 32)) % STRIPES].mutex;
    if (waits ? pthread_mutex_lock(mutex) : pthread_mutex_trylock(mutex)) return;
    for (u32 i = 0; i < bundle->count; i++) add_to_table(states, set, stripe, bundle->cells[i]);
    pthread_mutex_unlock(mutex);
    set->counts[stripe] = 0;
}

void cpu_queue_offer(const struct group_states *states, struct queue_set *set, u32 stripe) {
    drain(states, set, stripe, set->counts[stripe] == QUEUE_ENTRIES);
}

static void drain_all(const struct group_states *states, struct queue_set *set) {
    for (u32 stripe = 0; stripe < STRIPES; stripe++)
        if (set->counts[stripe]) drain(states, set, stripe, true);
}

// From the end, so that a small plan touches only memory near its registers.
static struct queue_set *set_at(struct cpu_states *own, u32 number) {
    return &own->sets[QUEUE_SETS - 1 - number];
}

struct queue_set *cpu_queues_for(const struct group_states *states, const struct bundle *bundle) {
    struct cpu_states *own = cpu_states_of(states);
    for (u32 i = 0; i < own->set_count; i++) {
        const struct bundle *known = &set_at(own, i)->bundle;
        if (known->count == bundle->count &&
            !memcmp(known->cells, bundle->cells, bundle->count * sizeof *bundle->cells))
            return set_at(own, i);
    }
    // Bundles come round in turn, so all that are too many share the last set.
    if (own->set_count == QUEUE_SETS) drain_all(states, set_at(own, --own->set_count));
    struct queue_set *set = set_at(own, own->set_count++);
    set->bundle = *bundle;
    set->words = bundle_words(bundle);
    memset(set->counts, 0, sizeof set->counts);
    return set;
}

void cpu_states_open(const struct group_states *states) {
    struct cpu_states *own = cpu_states_of(states);
    own->set_count = own->joined_count = 0;
    memset(states->local, 0, states_local_bytes(states));
}

INLINE void queue_lines(const struct group_states *states, struct queue_set *set, u32 words) {
    const u64 *line = piece_lines(states, set->bundle.cells[0]) + set->words.first;
    const u32 line_words = piece_words(states, set->bundle.cells[0]);
    for (u32 place = 0; place < states->lines * states->copies; place++, line += line_words) {
        u64 bits = 0;
        for (u32 i = 0; i < words; i++) bits |= line[i];
        if (bits) cpu_queue_add(states, set, place_group(states, (i32)place), line, words);
    }
}

void cpu_states_close(const struct group_states *shared_states, const struct launch *launch) {
    const struct group_states copy = *shared_states, *states = &copy;
    for (u32 next = 0; next < launch->cell_count;) {
        struct bundle bundle = {0};
        do bundle.cells[bundle.count++] = launch->cells[next++];
        while (next < launch->cell_count &&
               cpu_piece_of(launch->cells[next]) == cpu_piece_of(bundle.cells[0]));
        struct queue_set *set = cpu_queues_for(states, &bundle);
        BY_WORDS(set->words.count, queue_lines, states, set);
    }
    struct cpu_states *own = cpu_states_of(states);
    for (u32 i = 0; i < own->set_count; i++) drain_all(states, set_at(own, i));
}
