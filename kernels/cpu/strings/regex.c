// Runs a regular expression's table over several strings at once, since each step of one search
// waits for the load of the step before. A round first finds the classes of each string's next
// bytes, so that a step is a shift, an addition and a load.
#include "kernels/cpu/strings/strings.h"

enum { SEARCHES = 8, ROUND_BYTES = 16 };

struct cpu_regex_search {
    str text; // empty once there is no row left for it
    i64 at;
    u32 row;
};

struct searches {
    const struct regex *regex;
    const str *texts;
    void *results;
    u32 next_row, rows;
    u32 step; // how many all searches have taken; slots hold this in place of a place
    struct cpu_regex_search each[SEARCHES];
    u32 states[SEARCHES], slots[SEARCHES][REGEX_SLOTS];
    _Alignas(VECTOR_BYTES) u32 classes[SEARCHES][ROUND_BYTES];
};

INLINE void finish_search(struct searches *all, int k, bool has_group) {
    const struct cpu_regex_search *search = &all->each[k];
    const u32 *table = REGEX_PART(all->regex, u32, table);
    u32 state = table[(all->states[k] >> REGEX_ROW_SHIFT) + CLASS_OF_END];
    const u32 *found = table + (state >> REGEX_ROW_SHIFT) + all->regex->class_count;
    if (!has_group) {
        ((b8 *)all->results)[search->row] = (b8)*found;
        return;
    }
    u32 *slots = all->slots[k], first_step = all->step - (u32)search->at;
    slots[state % REGEX_SLOTS] = first_step + (u32)search->text.length;
    ((str *)all->results)[search->row] =
        found[0] && found[1]
            ? text_slice(search->text, slots[found[1]] - first_step, slots[found[2]] - first_step)
            : str_of(search->text.data, 0);
}

// Takes the next row that has bytes to search, and answers those before it. False if there is none.
INLINE bool start_search(struct searches *all, int k, bool has_group) {
    struct cpu_regex_search *search = &all->each[k];
    while (all->next_row < all->rows) {
        search->text = all->texts[search->row = all->next_row++];
        search->at = regex_earliest_start(all->regex, search->text, 0);
        all->states[k] = all->regex->starts[neighbour_before(all->regex, search->text, search->at)];
        if (search->at < search->text.length) return true;
        finish_search(all, k, has_group);
    }
    search->at = search->text.length = 0;
    return false;
}

INLINE u32 decoded_class(const struct searches *all, int k, int offset) {
    i64 at = all->each[k].at + offset;
    return regex_class(all->regex, all->each[k].text, &at);
}

// Past a string's end, these two give the class that changes no state.
static void classify(struct searches *all) {
    for (int k = 0; k < SEARCHES; k++) {
        const struct cpu_regex_search *search = &all->each[k];
        int i = 0;
        for (int count = (int)LESSER(search->text.length - search->at, ROUND_BYTES); i < count;
             i++) {
            u32 found = all->regex->byte_classes[search->text.data[search->at + i]];
            all->classes[k][i] = found == CLASS_OF_UNDECODED ? decoded_class(all, k, i) : found;
        }
        for (; i < ROUND_BYTES; i++) all->classes[k][i] = CLASS_OF_CONTINUATION;
    }
}

// The 256 classes are four vectors, of which a permutation picks four bytes and a shift one.
WIDE static void classify_wide(struct searches *all) {
    __m512i known[4];
    memcpy(known, all->regex->byte_classes, sizeof known);
    for (int k = 0; k < SEARCHES; k++) {
        const struct cpu_regex_search *search = &all->each[k];
        const u8 *data = (const u8 *)((u64)search->text.data + (u64)search->at);
        __mmask16 present = (__mmask16)first_lanes(search->text.length - search->at);
        fetch_after(data);
        __m128i text = _mm_maskz_loadu_epi8(present, data);
        __m512i bytes = _mm512_cvtepu8_epi32(text), places = _mm512_srli_epi32(bytes, 2);
        __m512i fours = _mm512_mask_blend_epi32(
            _mm_movepi8_mask(text), _mm512_permutex2var_epi32(known[0], places, known[1]),
            _mm512_permutex2var_epi32(known[2], places, known[3]));
        __m512i classes = _mm512_mask_and_epi32(
            _mm512_set1_epi32(CLASS_OF_CONTINUATION), present,
            _mm512_rorv_epi32(fours, _mm512_slli_epi32(bytes, 3)), _mm512_set1_epi32(0xFF));
        _mm512_store_si512(all->classes[k], classes);
        for (u32 leads = _mm512_cmpeq_epi32_mask(classes, _mm512_set1_epi32(CLASS_OF_UNDECODED));
             leads; leads &= leads - 1)
            all->classes[k][trailing_zeros(leads)] = decoded_class(all, k, trailing_zeros(leads));
    }
}

INLINE void advance_searches(struct searches *all, bool has_group) {
    const u32 *table = REGEX_PART(all->regex, u32, table), step = all->step;
    u32 states[SEARCHES];
    UNROLLED_EVERYWHERE for (int k = 0; k < SEARCHES; k++) states[k] = all->states[k];
#pragma GCC unroll 1
    for (u32 i = 0; i < ROUND_BYTES; i++) {
        UNROLLED_EVERYWHERE for (int k = 0; k < SEARCHES; k++) {
            states[k] = table[(states[k] >> REGEX_ROW_SHIFT) + all->classes[k][i]];
            if (has_group) all->slots[k][states[k] % REGEX_SLOTS] = step + i;
        }
    }
    UNROLLED_EVERYWHERE for (int k = 0; k < SEARCHES; k++) all->states[k] = states[k];
    all->step += ROUND_BYTES;
}

INLINE void run_searches(struct searches *all, bool has_group) {
    void (*classifier)(struct searches *) = has_wide_vectors() ? classify_wide : classify;
    int running = 0;
    for (int k = 0; k < SEARCHES; k++) running += start_search(all, k, has_group);
    while (running) {
        classifier(all);
        advance_searches(all, has_group);
        u32 ended = 0;
        UNROLLED_EVERYWHERE for (int k = 0; k < SEARCHES; k++) {
            struct cpu_regex_search *search = &all->each[k];
            bool is_running = search->text.length;
            search->at += is_running ? ROUND_BYTES : 0;
            ended |= (u32)(is_running &
                           ((search->at >= search->text.length) | !!(all->states[k] & REGEX_FINAL)))
                     << k;
        }
        for (; ended; ended &= ended - 1) {
            finish_search(all, trailing_zeros(ended), has_group);
            running -= !start_search(all, trailing_zeros(ended), has_group);
        }
    }
}

bool cpu_run_regex(struct tile tile, const struct instruction *instruction) {
    if (instruction->opcode != OP_regex_matches && instruction->opcode != OP_regex_group)
        return false;
    BIND_RESULT(u8)
    BIND(0, str)
    BIND(1, str)
    if (!mask0 || !tile.rows) return false;
    struct searches all = {regex_of(*operand1), operand0, result, .rows = tile.rows};
    if (instruction->opcode == OP_regex_group)
        run_searches(&all, true);
    else
        run_searches(&all, false);
    return true;
}
