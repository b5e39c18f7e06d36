#include "engine/base/text.h"

#include "engine/base/arena.h"
#include "engine/base/clones.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_SUGGESTED_BYTES = 64 };

char *text_reserve(struct text *text, size_t size_bytes) {
    size_t needed = text->size_bytes + size_bytes + 1;
    if (needed > text->capacity_bytes) {
        text->capacity_bytes = needed + needed / 2 + 64;
        text->data = heap_resize(text->data, text->capacity_bytes);
    }
    return text->data + text->size_bytes;
}

void text_append(struct text *text, const void *data, size_t size_bytes) {
    char *room = text_reserve(text, size_bytes);
    if (size_bytes) memcpy(room, data, size_bytes);
    room[size_bytes] = 0;
    text->size_bytes += size_bytes;
}

void text_vprint(struct text *text, const char *format, va_list arguments) {
    for (size_t wanted = 0;;) {
        char *room = text_reserve(text, wanted);
        size_t room_bytes = text->capacity_bytes - text->size_bytes;
        va_list copy;
        va_copy(copy, arguments);
        wanted = (size_t)vsnprintf(room, room_bytes, format, copy);
        va_end(copy);
        if (wanted < room_bytes) {
            text->size_bytes += wanted;
            return;
        }
    }
}

void text_print(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprint(text, format, arguments);
    va_end(arguments);
}

void text_release(struct text *text) {
    free(text->data);
    *text = (struct text){0};
}

struct size_text size_text(int64_t size_bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
    double amount = (double)size_bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++) amount /= 1024;
    struct size_text size;
    snprintf(size.text, sizeof size.text, amount < 100 ? "%.3g %s" : "%.0f %s", amount,
             units[unit]);
    return size;
}

enum { UTF8_BLOCK_BYTES = 256 };

// Whether each byte suits the three before it. It has no branch, so that it becomes vector code.
BLOCK_LOOP static bool block_is_utf8(const uint8_t *bytes) {
    uint8_t faults = 0;
    for (int i = 0; i < UTF8_BLOCK_BYTES; i++) {
        const uint8_t byte = bytes[i], last = bytes[i - 1];
        const uint8_t must_continue =
            (last >= 0xC0) | (bytes[i - 2] >= 0xE0) | (bytes[i - 3] >= 0xF0);
        faults |= (must_continue ^ ((byte & 0xC0) == 0x80)) | ((byte & 0xFE) == 0xC0) |
                  (byte > 0xF4) | ((last == 0xE0) & (byte < 0xA0)) |
                  ((last == 0xED) & (byte > 0x9F)) | ((last == 0xF0) & (byte < 0x90)) |
                  ((last == 0xF4) & (byte > 0x8F));
    }
    return !faults;
}

// The same with far less work, but false too if a character takes more than two bytes.
BLOCK_LOOP static bool block_is_narrow_utf8(const uint8_t *bytes) {
    uint8_t faults = 0, highest = 0, from_overlong = UINT8_MAX;
    if (bytes[-1] >= 0xE0 || bytes[-2] >= 0xE0 || bytes[-3] >= 0xE0) return false;
    for (int i = 0; i < UTF8_BLOCK_BYTES; i++) {
        const uint8_t byte = bytes[i], last = bytes[i - 1];
        // The top bits say that `last` starts a character, and that `byte` continues one.
        faults |= (last & (uint8_t)(last + last)) ^ (byte & (uint8_t) ~(byte + byte));
        highest = byte > highest ? byte : highest;
        const uint8_t distance = byte ^ 0xC0;
        from_overlong = distance < from_overlong ? distance : from_overlong;
    }
    return faults < 0x80 && highest < 0xE0 && from_overlong > 1;
}

static size_t valid_bytes_one_by_one(const char *data, size_t size_bytes) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)data;
    size_t at = 0;
    while (at < size_bytes) {
        if (bytes[at] < 0x80) {
            at++;
            continue;
        }
        size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[at] << 24));
        if (length < 2 || length > 4 || length > size_bytes - at) break;
        uint32_t point = bytes[at] & (0x7FU >> length);
        for (size_t i = 1; i < length; i++) {
            if ((bytes[at + i] & 0xC0) != 0x80) return at;
            point = point << 6 | (bytes[at + i] & 0x3F);
        }
        if (point < least[length] || point > 0x10FFFF || (point >= 0xD800 && point < 0xE000)) break;
        at += length;
    }
    return at;
}

size_t utf8_valid_bytes(const char *data, size_t size_bytes) {
    enum { HEAD_BYTES = 8, RESTED_BLOCKS = 16 };
    size_t at = size_bytes > UTF8_BLOCK_BYTES ? valid_bytes_one_by_one(data, HEAD_BYTES) : 0;
    if (at < 4) return valid_bytes_one_by_one(data, size_bytes);
    const uint8_t *bytes = (const uint8_t *)data;
    // Text that has wide characters mostly has more, so the narrow test then rests for a while.
    for (int rest = 0; size_bytes - at >= UTF8_BLOCK_BYTES; at += UTF8_BLOCK_BYTES) {
        if (!rest && block_is_narrow_utf8(bytes + at)) continue;
        rest = rest ? rest - 1 : RESTED_BLOCKS;
        if (!block_is_utf8(bytes + at)) break;
    }
    // The last character before here may be unfinished.
    for (at--; (data[at] & 0xC0) == 0x80;) at--;
    return at + valid_bytes_one_by_one(data + at, size_bytes - at);
}

void utf8_repair(char *string) {
    size_t size_bytes = strlen(string);
    for (size_t at = 0; (at += utf8_valid_bytes(string + at, size_bytes - at)) < size_bytes;)
        string[at] = '?';
}

static bool same_letter(char a, char b) { return tolower((uint8_t)a) == tolower((uint8_t)b); }

// Insertions, deletions, replacements and swaps of neighbours each count one.
static size_t edit_distance(const char *a, size_t a_bytes, const char *b, size_t b_bytes) {
    uint8_t cost[LONGEST_SUGGESTED_BYTES + 1][LONGEST_SUGGESTED_BYTES + 1] = {{0}};
    for (size_t i = 0; i <= a_bytes; i++) cost[i][0] = (uint8_t)i;
    for (size_t j = 0; j <= b_bytes; j++) cost[0][j] = (uint8_t)j;
    for (size_t i = 1; i <= a_bytes; i++) {
        for (size_t j = 1; j <= b_bytes; j++) {
            int best = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            if (cost[i - 1][j] < best) best = cost[i - 1][j] + 1;
            if (cost[i][j - 1] < best) best = cost[i][j - 1] + 1;
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]) && cost[i - 2][j - 2] < best)
                best = cost[i - 2][j - 2] + 1;
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_bytes][b_bytes];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate) {
    size_t word_bytes = strlen(suggestion->word), candidate_bytes = strlen(candidate);
    if (word_bytes > LONGEST_SUGGESTED_BYTES || candidate_bytes > LONGEST_SUGGESTED_BYTES) return;
    size_t distance = edit_distance(suggestion->word, word_bytes, candidate, candidate_bytes);
    bool shares_letters = distance < word_bytes || distance < candidate_bytes;
    bool close = (distance <= (word_bytes + 2) / 3 && shares_letters) ||
                 (word_bytes >= 3 && strcasestr(candidate, suggestion->word));
    if (close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
