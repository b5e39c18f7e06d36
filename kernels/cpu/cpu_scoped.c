// The CPU's loops for what lists do most: moving values into a scope, and updating variables from
// it. They rely on a scope's rows coming from the outer tile's in order.
#include "kernels/cpu/cpu.h"
#include "kernels/variable.h"

#include <immintrin.h>

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
VECTORISED bool cpu_are_consecutive(const i32 *numbers, u32 count) {
    if (!count || (u32)numbers[count - 1] - (u32)numbers[0] != count - 1) return false;
    u32 gaps = 0;
    for (u32 i = 0; i < count; i++) gaps |= (u32)numbers[i] ^ ((u32)numbers[0] + i);
    return !gaps;
}

u32 cpu_count_rows(const b8 *holds, u32 rows) {
    // Eight counts to a word, none of which can pass a byte.
    _Static_assert(TILE_ROWS / 8 < 256, "a tile's counts fit");
    u64 counts = 0;
    for (u64 i = 0; i < rows / 8; i++) counts += ((const text_word *)holds)[i];
    counts = (counts & 0x00FF00FF00FF00FFUL) + (counts >> 8 & 0x00FF00FF00FF00FFUL);
    u32 count = (u32)(counts * 0x0001000100010001UL >> 48);
    for (u32 row = rows & ~7U; row < rows; row++) count += holds[row];
    return count;
}

static u64 class_bytes(enum register_class kind) {
#define X(T) sizeof(T),
    static const u8 sizes[] = {EACH_CLASS(X)};
#undef X
    return sizes[kind];
}

// Where operand 0's elements for the tile start, if operand 1 names a run of them.
static u8 *outer_run(struct tile tile, const struct instruction *instruction) {
    BIND(0, u8)
    BIND(1, i32)
    if (!mask0 || !mask1 || !cpu_are_consecutive(operand1, tile.rows)) return NULL;
    return operand0 + (u64)*operand1 * class_bytes(instruction->kind);
}

static bool set_run(struct tile tile, const struct instruction *instruction) {
    BIND(2, u8)
    if (instruction->opcode != OP_SET || !mask2) return false;
    u8 *run = outer_run(tile, instruction);
    if (!run || rows_holding(tile, instruction, 3) < tile.rows) return false;
    memmove(run, operand2, tile.rows * class_bytes(instruction->kind));
    return true;
}

static bool gather(struct tile tile, const struct instruction *instruction) {
    BIND_RESULT(u8)
    const u8 *run = outer_run(tile, instruction);
    if (run) {
        memcpy(result, run, tile.rows * class_bytes(instruction->kind));
        return true;
    }
    BIND(0, u8)
    BIND(1, u32)
    if (!mask0 || !mask1 || !tile.rows) return false;
    const struct bounds bounds = {operand1[0], operand1[tile.rows - 1]};
    switch (class_bytes(instruction->kind)) {
    case 1:
        _Pragma("GCC unroll 8") for (u64 i = 0; i < tile.rows; i++) result[i] =
            operand0[operand1[i]];
        return true;
    case 4:
        cpu_gather_u32((u32 *)result, (const u32 *)operand0, operand1, tile.rows, bounds);
        return true;
    case 8:
        cpu_gather_u64((u64 *)result, (const u64 *)operand0, operand1, tile.rows, bounds);
        return true;
    default: return false;
    }
}

// These write up to a vector past the last place, which is never past the last row that they have
// read.
WIDE static u32 select_wide(const b8 *holds, u32 rows, i32 *places) {
    __m512i numbers = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    u32 count = 0;
    for (u32 row = 0; row < rows; row += 16) {
        __m128i bytes = _mm_loadu_epi8(holds + row);
        __mmask16 mask = _bzhi_u32(_mm_test_epi8_mask(bytes, bytes), LESSER(rows - row, 16U));
        _mm512_storeu_si512(places + count, _mm512_mask_compress_epi32(numbers, mask, numbers));
        count += (u32)__builtin_popcount(mask);
        numbers = _mm512_add_epi32(numbers, _mm512_set1_epi32(16));
    }
    return count;
}

// For each byte, the places of its bits, packed into the low bytes of a word.
#define PLACE(bits, bit)                                                                           \
    (((bits) >> (bit)&1UL) * (bit) << 8 * __builtin_popcount((bits) % (1 << (bit))))
#define PLACES_1(bits)                                                                             \
    (PLACE(bits, 1) | PLACE(bits, 2) | PLACE(bits, 3) | PLACE(bits, 4) | PLACE(bits, 5) |          \
     PLACE(bits, 6) | PLACE(bits, 7))
#define PLACES_4(bits)                                                                             \
    PLACES_1(bits), PLACES_1((bits) + 1), PLACES_1((bits) + 2), PLACES_1((bits) + 3)
#define PLACES_16(bits)                                                                            \
    PLACES_4(bits), PLACES_4((bits) + 4), PLACES_4((bits) + 8), PLACES_4((bits) + 12)
#define PLACES_64(bits)                                                                            \
    PLACES_16(bits), PLACES_16((bits) + 16), PLACES_16((bits) + 32), PLACES_16((bits) + 48)
static const u64 places_of_bits[] = {PLACES_64(0), PLACES_64(64), PLACES_64(128), PLACES_64(192)};

NARROW static u32 select_narrow(const b8 *holds, u32 rows, i32 *places) {
    __m256i first = _mm256_setzero_si256();
    u64 count = 0;
    for (u64 row = 0; row < rows; row += sizeof first) {
        const __m256i bytes = _mm256_loadu_si256((const void *)(holds + row));
        u32 bits =
            _bzhi_u32((u32)_mm256_movemask_epi8(_mm256_cmpgt_epi8(bytes, _mm256_setzero_si256())),
                      LESSER(rows - row, sizeof first));
        UNROLLED_EVERYWHERE for (int i = 0; i < 4; i++, bits >>= 8) {
            const __m256i own = _mm256_cvtepu8_epi32(_mm_loadu_si64(&places_of_bits[(u8)bits]));
            _mm256_storeu_si256((void *)(places + count), _mm256_add_epi32(first, own));
            count += (u32)__builtin_popcount((u8)bits);
            first = _mm256_add_epi32(first, _mm256_set1_epi32(8));
        }
    }
    return (u32)count;
}

u32 cpu_select_rows(const b8 *holds, u32 rows, i32 *places) {
    if (has_wide_vectors()) return select_wide(holds, rows, places);
    if (has_fused_vectors()) return select_narrow(holds, rows, places);
    u32 count = 0;
    for (u32 row = 0; row < rows; row++) {
        places[count] = (i32)row;
        count += holds[row];
    }
    return count;
}

// Fills the only tile if no outer row has more than one iteration, as in a join on unique keys.
INLINE bool fill_singles(struct tile tile, const struct instruction *instruction, u32 outer_rows,
                         u32 *rows) {
    BIND_RESULT(i32)
    BIND(1, i32)
    BIND(2, i32)
    BIND(3, b8)
    if (!mask1 || mask3 || *operand3) return false;
    i32 most = 0;
    for (u32 i = 0; i < outer_rows; i++) most = GREATER(most, operand1[i]);
    if (most > 1) return false;
    _Alignas(64) b8 holds[TILE_ROWS] = {0};
    for (u32 i = 0; i < outer_rows; i++) holds[i] = operand1[i] > 0;
    *rows = cpu_select_rows(holds, outer_rows, result);
    memset(operand2, 0, *rows * sizeof(i32));
    return true;
}

// The first iteration of each outer row has a mark, which grows from row to row, and the others
// zero. It holds the outer row, and below that the place in this tile.
enum { MARK_SHIFT = 16, MARK_PLACE = (1 << MARK_SHIFT) - 1 };

// These give each row the outer row of the last mark, and its distance from that.
WIDE static void follow_marks_wide(const u32 *marks, u32 rows, i32 *outer_rows, i32 *indexes) {
    const __m512i zeros = _mm512_setzero_si512(), last = _mm512_set1_epi32(15);
    __m512i places = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
            before = zeros;
    for (u32 row = 0; row < rows; row += 16) {
        __m512i own = _mm512_load_si512(marks + row);
        own = _mm512_max_epu32(own, _mm512_alignr_epi32(own, zeros, 15));
        own = _mm512_max_epu32(own, _mm512_alignr_epi32(own, zeros, 14));
        own = _mm512_max_epu32(own, _mm512_alignr_epi32(own, zeros, 12));
        own = _mm512_max_epu32(own, _mm512_alignr_epi32(own, zeros, 8));
        const __m512i mark = _mm512_max_epu32(own, before);
        before = _mm512_max_epu32(before, _mm512_permutexvar_epi32(last, own));
        _mm512_storeu_si512(outer_rows + row, _mm512_srli_epi32(mark, MARK_SHIFT));
        _mm512_storeu_si512(
            indexes + row,
            _mm512_sub_epi32(places, _mm512_and_si512(mark, _mm512_set1_epi32(MARK_PLACE))));
        places = _mm512_add_epi32(places, _mm512_set1_epi32(16));
    }
}

INLINE void follow_marks(u32 *marks, u32 rows, i32 *outer_rows, i32 *indexes) {
    for (u32 row = 0, mark = 0; row < rows; row++) marks[row] = mark = GREATER(mark, marks[row]);
    for (u32 row = 0; row < rows; row++) {
        outer_rows[row] = (i32)(marks[row] >> MARK_SHIFT);
        indexes[row] = (i32)(row - (marks[row] & MARK_PLACE));
    }
}

// No branch depends on a list's length, but for the one that ends the tile.
VECTORISED u32 cpu_fill_each(struct tile tile, const struct instruction *instruction,
                             i32 outer_rows, i32 *outer_row, i32 *next_index) {
    enum { FIRST_SEARCHED = 16 };
    BIND_RESULT(i32)
    BIND(1, i32)
    BIND(2, i32)
    BIND(3, b8)
    u32 outer = (u32)*outer_row, rows = 0, first_rows = 0;
    const u32 resumed = (u32)*next_index, stop = (u32)outer_rows;
    *outer_row = outer_rows;
    if (outer == stop || (!outer && !resumed && fill_singles(tile, instruction, stop, &rows)))
        return rows;
    _Alignas(64) u32 marks[TILE_ROWS];
    memset(marks, 0, sizeof marks);
#define COUNT_OF_ROW(row) ((u32)GREATER(AT(1, row), 0) & (AT(3, row) - 1U))
    u32 index = resumed, left = GREATER(COUNT_OF_ROW(outer), index) - index;
    first_rows = left;
    for (; left < TILE_ROWS - rows; index = 0, left = COUNT_OF_ROW(outer)) {
        marks[rows] = outer << MARK_SHIFT | rows;
        rows += left;
        if (++outer == stop) break;
    }
#undef COUNT_OF_ROW
    if (outer < stop) {
        u32 taken = TILE_ROWS - rows;
        // A long search mostly ends early, so its first tiles are short.
        if (mask3 && left > TILE_ROWS && index < TILE_ROWS / 4)
            taken = LESSER(taken, 3 * index + FIRST_SEARCHED);
        marks[rows] = outer << MARK_SHIFT | rows;
        rows += taken;
        *outer_row = (i32)outer;
        *next_index = (i32)(index + taken);
    }
    if (has_wide_vectors())
        follow_marks_wide(marks, rows, result, operand2);
    else
        follow_marks(marks, rows, result, operand2);
    first_rows = resumed ? LESSER(first_rows, rows) : 0;
    for (u32 row = 0; row < first_rows; row++) operand2[row] += (i32)resumed;
    return rows;
}

// Integers may be added in any order, and one that keeps neighbours apart spares each the wait for
// the last one's store.
#define INCREASE_FUNCTION(T)                                                                       \
    VECTORISED static void increase_##T(struct tile tile, const struct instruction *instruction) { \
        enum { STRIDE = 16 };                                                                      \
        BIND(0, T)                                                                                 \
        BIND(1, i32)                                                                               \
        BIND(2, T)                                                                                 \
        BIND(3, b8)                                                                                \
        _Alignas(64) T amounts[TILE_ROWS];                                                         \
        EACH_GROUP for (u64 i = 0; i < GROUP_ROWS; i++) {                                          \
            const T amount = IN(2);                                                                \
            amounts[group + i] = IN(3) ? amount : 0;                                               \
        }                                                                                          \
        for (u64 first = 0; first < STRIDE; first++)                                               \
            _Pragma("GCC unroll 4") for (u64 row = first; row < tile.rows; row += STRIDE)          \
                operand0[operand1[row]] += amounts[row];                                           \
    }
INCREASE_FUNCTION(u32)
INCREASE_FUNCTION(u64)

static bool increase_most(struct tile tile, const struct instruction *instruction) {
    const bool is_narrow = instruction->kind == CLASS_i32;
    if (instruction->opcode != OP_INCREASE || !(is_narrow || instruction->kind == CLASS_i64) ||
        is_uniform(instruction, 0) || is_uniform(instruction, 1) ||
        rows_holding(tile, instruction, 3) <= tile.rows / 2)
        return false;
    (is_narrow ? increase_u32 : increase_u64)(tile, instruction);
    return true;
}

// An update whose result nothing reads visits only the rows that it acts on.
#define UPDATE_CASE(name, kind, T)                                                                 \
    case CLASS_##kind: {                                                                           \
        BIND(0, T)                                                                                 \
        BIND(2, T)                                                                                 \
        if (!mask0 || !mask1) return false;                                                        \
        if (mask3)                                                                                 \
            for (u64 i = 0; i < count; i++)                                                        \
                update_##name##_##T(&operand0[operand1[acting[i]]], AT(2, acting[i]), true, 0);    \
        else                                                                                       \
            for (u64 i = 0; i < count; i++)                                                        \
                update_##name##_##T(&operand0[operand1[i]], AT(2, i), true, 0);                    \
        return true;                                                                               \
    }

static bool update_unread(struct tile tile, const struct instruction *instruction) {
    BIND(1, i32)
    BIND(3, b8)
    i32 acting[TILE_ROWS];
    u32 count = mask3 ? cpu_select_rows(operand3, tile.rows, acting) : *operand3 ? tile.rows : 0;
    if (instruction->opcode == OP_SET) {
        switch (instruction->kind) {
            UPDATE_CASE(set, b8, b8)
            UPDATE_CASE(set, i32, i32)
            UPDATE_CASE(set, f32, i32)
            UPDATE_CASE(set, i64, i64)
            UPDATE_CASE(set, f64, i64)
        default: return false;
        }
    }
    switch (instruction->kind) {
        UPDATE_CASE(increase, i32, i32)
        UPDATE_CASE(increase, i64, i64)
        UPDATE_CASE(increase, i128, i128)
        UPDATE_CASE(increase, f64, f64)
    default: return false;
    }
}

// One cell of each row's own piece of scratch memory.
#define RELOAD_CASE(T)                                                                             \
    case OP_reload_##T: {                                                                          \
        BIND_RESULT(T)                                                                             \
        BIND(0, i64)                                                                               \
        BIND(1, i32)                                                                               \
        BIND(2, i32)                                                                               \
        if (!mask0 || mask1 || mask2) return false;                                                \
        const i32 stride_bytes = *operand1, cell = *operand2;                                      \
        _Pragma("GCC unroll 4") for (u64 i = 0; i < tile.rows; i++) result[i] =                    \
            op_reload_##T(operand0[i], stride_bytes, cell);                                        \
        return true;                                                                               \
    }

bool cpu_run_scoped(struct tile tile, const struct instruction *instruction) {
    switch (instruction->opcode) {
        RELOAD_CASE(i32)
        RELOAD_CASE(i64)
        RELOAD_CASE(f32)
        RELOAD_CASE(f64)
    case OP_GATHER: return gather(tile, instruction);
    case OP_SET:
    case OP_INCREASE:
        return instruction->is_unread &&
               (set_run(tile, instruction) || increase_most(tile, instruction) ||
                update_unread(tile, instruction));
    default: return false;
    }
}
// NOLINTEND(bugprone-macro-parentheses)
