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

// Each classify_bytes stores a round's classes, and returns the places of the undecoded ones. Past
// `count` bytes, it gives the class that changes no state.
#ifdef __AVX512BW__

// The 256 classes are four vectors, of which a permutation picks four bytes and a shift one.
INLINE u32 classify_bytes(const u8 *known, __m128i text, i64 count, u32 *out) {
    __m512i table[4];
    memcpy(table, known, sizeof table);
    __m512i bytes = _mm512_cvtepu8_epi32(text), places = _mm512_srli_epi32(bytes, 2);
    __m512i fours = _mm512_mask_blend_epi32(_mm_movepi8_mask(text),
                                            _mm512_permutex2var_epi32(table[0], places, table[1]),
                                            _mm512_permutex2var_epi32(table[2], places, table[3]));
    __m512i classes = _mm512_mask_and_epi32(
        _mm512_set1_epi32(CLASS_OF_CONTINUATION), (__mmask16)first_lanes(count),
        _mm512_rorv_epi32(fours, _mm512_slli_epi32(bytes, 3)), _mm512_set1_epi32(0xFF));
    _mm512_store_si512(out, classes);
    return _mm512_cmpeq_epi32_mask(classes, _mm512_set1_epi32(CLASS_OF_UNDECODED));
}

#else

// A shuffle looks up 16 of ASCII's classes in each half of a register, and gives zero for the bytes
// that the sum pushes past 127. The first bytes of other characters all have one class.
INLINE u32 classify_bytes(const u8 *known, __m128i text, i64 count, u32 *out) {
    const __m256i twice = _mm256_broadcastsi128_si256(text) ^
                          _mm256_set_m128i(_mm_set1_epi8(16), _mm_setzero_si128());
    __m256i found = _mm256_setzero_si256();
    UNROLLED_EVERYWHERE for (int first = 0; first < 0x80; first += REGISTER_BYTES) found |=
        _mm256_shuffle_epi8(
            _mm256_loadu_si256((const void *)(known + first)),
            _mm256_adds_epu8(twice ^ _mm256_set1_epi8((char)first), _mm256_set1_epi8(0x70)));
    const __m128i is_present = _mm_loadu_si128((const void *)leading_ones(count)),
                  is_continuation = _mm_cmplt_epi8(text, _mm_set1_epi8((char)0xC0));
    __m128i classes = _mm256_castsi256_si128(found) | _mm256_extracti128_si256(found, 1);
    classes = _mm_blendv_epi8(classes, _mm_set1_epi8((char)known[0xC0]), text);
    classes = _mm_blendv_epi8(_mm_set1_epi8(CLASS_OF_CONTINUATION), classes,
                              is_present & ~is_continuation);
    _mm256_store_si256((void *)out, _mm256_cvtepu8_epi32(classes));
    _mm256_store_si256((void *)(out + 8), _mm256_cvtepu8_epi32(_mm_srli_si128(classes, 8)));
    return (u32)_mm_movemask_epi8(_mm_cmpeq_epi8(classes, _mm_set1_epi8((char)CLASS_OF_UNDECODED)));
}

#endif

static void classify(struct searches *all) {
    for (int k = 0; k < SEARCHES; k++) {
        const struct cpu_regex_search *search = &all->each[k];
        const u8 *data = (const u8 *)((u64)search->text.data + (u64)search->at);
        const i64 count = search->text.length - search->at;
        fetch_after(data);
        for (u32 leads = classify_bytes(all->regex->byte_classes, load_16(data, count), count,
                                        all->classes[k]);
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
    int running = 0;
    for (int k = 0; k < SEARCHES; k++) running += start_search(all, k, has_group);
    while (running) {
        classify(all);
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

bool OWN_NAME(cpu_run_regex)(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(u8)
    BIND(0, str)
    BIND(1, str)
    if (!mask0) return false;
    struct searches all = {regex_of(*operand1), operand0, result, .rows = tile.rows};
    if (instruction->opcode == OP_regex_group)
        run_searches(&all, true);
    else
        run_searches(&all, false);
    return true;
}
