#include "engine/formats/csv_split.h"

#include "kernels/scanner.h"

INLINE u64 each_byte(u8 byte) { return byte * 0x0101010101010101UL; }

// The top bit of the first byte that matches is the lowest bit set.
INLINE u64 first_match(u64 word, u8 byte) {
    word ^= each_byte(byte);
    return (word - each_byte(1)) & ~word & each_byte(0x80);
}

INLINE const u8 *cell_end(const u8 *at, u8 delimiter) {
    for (;; at += 8) {
        u64 word;
        memcpy(&word, at, sizeof word);
        u64 found =
            first_match(word, delimiter) | first_match(word, '\n') | first_match(word, '\r');
        if (found) return at + trailing_zeros(found) / 8;
    }
}

INLINE bool is_line_end(u8 byte) { return byte == '\n' || byte == '\r'; }

INLINE const u8 *past_spaces(const u8 *at, u8 delimiter) {
    while (*at == ' ' && delimiter != ' ') at++;
    return at;
}

// NULL if there is none.
INLINE const u8 *closing_quote(const u8 *opening, const u8 *end, bool *is_escaped) {
    for (const u8 *at = opening + 1;; at += 2) {
        at = memchr(at, '"', (size_t)(end - at));
        if (!at || at + 1 == end || at[1] != '"') return at;
        *is_escaped = true;
    }
}

// Returns where the cell ends, or NULL if its quotes are broken.
static const u8 *split_quoted(struct csv_splitter *splitter, const u8 *opening,
                              struct csv_cell *cell) {
    bool is_escaped = false;
    const u8 *closing = closing_quote(opening, splitter->text + splitter->end, &is_escaped);
    if (!closing) return NULL;
    const u8 *end = past_spaces(closing + 1, splitter->delimiter);
    if (*end == splitter->delimiter || is_line_end(*end)) {
        *cell = (struct csv_cell){(u32)(opening + 1 - splitter->text), (u32)(closing - opening - 1),
                                  true, is_escaped};
        return end;
    }
    // A stray quote must not swallow rows.
    if (cell_end(opening, CSV_NO_DELIMITER) < closing) return NULL;
    splitter->oddities++;
    end = cell_end(end, splitter->delimiter);
    cell->length = (u32)(end - splitter->text) - cell->start;
    return end;
}

struct csv_record csv_split(struct csv_splitter *splitter, struct csv_cell *cells, i64 stride,
                            int capacity) {
    const u8 *text = splitter->text, *at = text + splitter->at, delimiter = splitter->delimiter;
    struct csv_record record = {.start = splitter->at};
    struct csv_cell cell;
    do {
        cell = (struct csv_cell){.start = (u32)(at - text)};
        const u8 *first = past_spaces(at, delimiter);
        bool is_blank;
        if (*first == '"') {
            at = split_quoted(splitter, first, &cell);
            if (!at) {
                splitter->at = splitter->end;
                record.is_broken = true;
                return record;
            }
            is_blank = !cell.length;
        } else {
            at = cell_end(first, delimiter);
            cell.length = (u32)(at - text) - cell.start;
            is_blank = at == first;
        }
        if (record.count < capacity) cells[record.count * stride] = cell;
        record.count++;
        if (!is_blank) record.used = record.count;
    } while (!is_line_end(*at++));
    // Writers put "" for a missing value that is alone on its line.
    if (record.count == 1 && cell.is_quoted && delimiter == CSV_NO_DELIMITER) record.used = 1;
    splitter->at = LESSER(at - text + (at[-1] == '\r' && *at == '\n'), splitter->end);
    return record;
}

static bool opens_cell(const u8 *text, const u8 *quote, u8 delimiter) {
    while (quote > text && quote[-1] == ' ' && delimiter != ' ') quote--;
    return quote == text || quote[-1] == delimiter || is_line_end(quote[-1]);
}

i64 csv_last_boundary(const u8 *text, i64 size_bytes, u8 delimiter) {
    const u8 *end = text + size_bytes, *boundary = text;
    for (const u8 *at = text; at && at < end;) {
        const u8 *quote = memchr(at, '"', (size_t)(end - at)), *back = quote ? quote : end;
        while (back > at && !is_line_end(back[-1])) back--;
        if (back > at) boundary = back;
        bool is_escaped;
        if (quote && opens_cell(text, quote, delimiter))
            quote = closing_quote(quote, end, &is_escaped);
        at = quote ? quote + 1 : NULL;
    }
    return boundary - text;
}

i64 csv_unescape(const u8 *text, struct csv_cell cell, u8 *out) {
    const u8 *at = text + cell.start, *end = at + cell.length;
    if (!cell.is_escaped) {
        memcpy(out, at, cell.length);
        return cell.length;
    }
    i64 length = 0;
    for (; at < end; at += 1 + (*at == '"')) out[length++] = *at;
    return length;
}

str csv_trim(str text) {
    for (;;) {
        struct scanner in = scanner_of(text);
        text = scan_rest(&in);
        if (text.length < 2) return text;
        if (memcmp(in.at, "\u00A0", 2) == 0)
            text.data += 2;
        else if (memcmp(in.end - 2, "\u00A0", 2) != 0)
            return text;
        text.length -= 2;
    }
}
