// The lines of a CSV file that are no part of its table: skipped ones, comments and a footer.
#include "engine/formats/csv/csv_state.h"

enum { BLOCK_BYTES = 1 << 16, FOOTER_LINES = 32 };

static bool is_line_end(u8 byte) { return byte == '\n' || byte == '\r'; }

static enum status skip_lines(struct textfile *text, struct buffer *block, struct error *error) {
    int64_t left = text->parameters.skip_lines;
    while (left > 0 && text->rows_offset < text->rows_end) {
        int64_t rest_bytes = text->rows_end - text->rows_offset, at = 0;
        // With the byte after it, which may be the rest of a line end.
        if (textfile_load(text, text->rows_offset, LESSER(rest_bytes, BLOCK_BYTES + 1), block,
                          error))
            return error->status;
        const u8 *bytes = block->data;
        for (; left > 0 && at < LESSER(rest_bytes, BLOCK_BYTES); at++)
            left -= bytes[at] == '\n' || (bytes[at] == '\r' && bytes[at + 1] != '\n');
        text->rows_offset += at;
    }
    return STATUS_OK;
}

// Blank lines at the very end do not count.
static enum status skip_footer(struct textfile *text, struct buffer *block, struct error *error) {
    int64_t left = text->parameters.skip_footer;
    u8 after = 0;
    for (bool has_begun = false; left > 0 && text->rows_end > text->rows_offset;) {
        int64_t at = LESSER(text->rows_end - text->rows_offset, BLOCK_BYTES);
        int64_t offset = text->rows_end - at;
        if (textfile_load(text, offset, at, block, error)) return error->status;
        for (const u8 *bytes = block->data; at > 0; after = bytes[--at]) {
            u8 byte = bytes[at - 1];
            left -= has_begun && (byte == '\n' || (byte == '\r' && after != '\n'));
            if (!left) break;
            has_begun |= !is_line_end(byte);
        }
        text->rows_end = offset + at;
    }
    return STATUS_OK;
}

// DOS programs end a text with Ctrl-Z, and some fill its last block with them.
static enum status skip_end_marks(struct textfile *text, struct buffer *block,
                                  struct error *error) {
    enum { END_MARK = 0x1A, TAIL_BYTES = 1024 };
    int64_t at = LESSER(text->rows_end - text->rows_offset, TAIL_BYTES);
    int64_t offset = text->rows_end - at;
    if (at <= 0 || text->file.is_growing) return STATUS_OK;
    if (textfile_load(text, offset, at, block, error)) return error->status;
    for (const u8 *bytes = block->data;
         at > 0 && (bytes[at - 1] == END_MARK || is_line_end(bytes[at - 1]));)
        if (bytes[--at] == END_MARK) text->rows_end = offset + at;
    return STATUS_OK;
}

enum status csv_skip_margins(struct csv *csv, struct error *error) {
    struct buffer block = {0};
    enum status status = skip_lines(&csv->text, &block, error);
    if (status == STATUS_OK) status = skip_end_marks(&csv->text, &block, error);
    if (status == STATUS_OK) status = skip_footer(&csv->text, &block, error);
    buffer_release(&block);
    return status;
}

// One line, split as if it were a row.
struct margin_line {
    i64 start, end;
    struct csv_record record;
    struct csv_cell cells[SAMPLE_COLUMNS];
};

static void split_line(struct csv_splitter text, i64 start, struct margin_line *out) {
    struct csv_splitter splitter = csv_splitter_at(text, start);
    out->start = start;
    out->end = splitter.end = csv_line_end(&splitter);
    out->record = csv_split(&splitter, out->cells, 1, SAMPLE_COLUMNS);
}

static str line_value(const u8 *text, const struct margin_line *line, int column) {
    return column < line->record.count ? csv_value(text, line->cells[column]) : str_of(text, 0);
}

static bool has_cells_of_row(const struct csv_sample *sample, const struct margin_line *line) {
    return !line->record.is_broken && line->record.count == sample->cells &&
           line->record.used >= LESSER(sample->width, 2);
}

// As in "# of rooms,city". Prose has a space after each comma.
static bool has_tight_cells(const u8 *text, const struct margin_line *line) {
    for (int i = 1; i < LESSER(line->record.count, SAMPLE_COLUMNS); i++)
        if (!line->cells[i].length || text[line->cells[i].start] == ' ') return false;
    return line->record.count > 1;
}

// Passes the lines with # above the table, but for those that look like its first rows: a header
// such as "#,name" or NumPy's "# x,y". Returns how many it passed.
static int64_t pass_leading_comments(struct csv_sample *sample, struct csv_splitter *start) {
    enum likeness below = sample_likeness(sample, 0);
    i64 first_row = sample->rows[0].record.start, kept = first_row, passed = 0, kept_count = 0;
    struct margin_line line;
    for (i64 at = start->at; at < first_row; at = line.end) {
        split_line(*start, at, &line);
        if (start->text[at] != '#') continue;
        bool is_prose = csv_starts_prose(start->text + at);
        bool names_columns =
            line.end == first_row && (below == LIKE_DATA || has_tight_cells(start->text, &line));
        bool fits =
            has_cells_of_row(sample, &line) && below != LIKE_HEADER && (!is_prose || names_columns);
        if (!fits || is_prose || !kept_count) {
            kept = fits ? at : first_row;
            kept_count = 0;
        }
        kept_count += fits;
        passed++;
    }
    sample->starts_with_row = kept_count;
    if (passed > kept_count || kept_count) start->at = kept;
    return passed - kept_count;
}

void csv_find_comments(struct csv *csv, struct csv_sample *sample, struct csv_splitter *start) {
    struct csv_syntax syntax = start->syntax = sample->splitter.syntax;
    bool has_comments = false, has_marked_rows = !sample->comments.takes_all;
    if (sample->count && !has_marked_rows) {
        bool starts_typed = sample_is_mostly_typed(sample, 0, 0);
        has_comments = pass_leading_comments(sample, start) > 0;
        struct margin_line line;
        for (i64 at = sample->rows[0].end; at < sample->splitter.at; at = line.end) {
            split_line(*start, at, &line);
            if (start->text[at] != '#') continue;
            bool is_prose = csv_starts_prose(start->text + at);
            bool fits = has_cells_of_row(sample, &line);
            has_comments |= is_prose && (!fits || starts_typed);
            has_marked_rows |= fits && !is_prose;
        }
    }
    csv->comments = sample->comments =
        (struct csv_comments){.mark = sample->comments.mark,
                              .takes_prose = has_comments,
                              .least_cells = has_marked_rows ? 0 : sample->width,
                              .most_cells = sample->cells};
    sample_take(sample, *start, syntax);
}

bool csv_names_total(str value) {
    static const char *const words[] = {"total", "totals", "total:", "grand total", "sum",
                                        "summe", "gesamt", "totaal", "totale"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_word(value, words[i])) return true;
    return false;
}

// What a line near the end of the file is.
enum ending {
    ENDING_ROW,
    ENDING_DOUBTFUL, // perhaps a damaged row, or a part of one, which must not be dropped
    ENDING_GAP,
    ENDING_NOTE,
    ENDING_NOTE_AFTER_GAP, // without one, it could be a row
};

struct table_shape {
    const struct csv *csv;
    const struct csv_sample *sample;
    bool is_typed[SAMPLE_COLUMNS];
};

// Over the columns that mostly hold numbers or dates: how many of the line's values are such, less
// how many are text. It is above 0 if any is.
static int typed_balance(const struct table_shape *shape, const u8 *text,
                         const struct margin_line *line) {
    int balance = 0;
    for (int i = 0; i < LESSER(line->record.used, SAMPLE_COLUMNS); i++) {
        str value = line_value(text, line, i);
        if (!shape->is_typed[i] || value_is_missing(value)) continue;
        if (sample_kinds(shape->sample, value)) return 1;
        balance--;
    }
    return balance;
}

static enum ending judge_line(const struct table_shape *shape, const u8 *text,
                              const struct margin_line *line, bool has_line_end) {
    const struct csv *csv = shape->csv;
    struct csv_record record = line->record;
    int quotes = 0;
    for (i64 at = line->start; at < line->end; at++) {
        quotes += text[at] == csv->syntax.quote;
        at += csv->syntax.has_backslashes && text[at] == '\\';
    }
    if (record.is_broken || quotes % 2) return ENDING_DOUBTFUL;
    if (!record.used) return ENDING_GAP;
    str first = line_value(text, line, 0);
    bool fits = (record.count >= csv->least_cells || csv->text.parameters.pads_short_rows) &&
                record.used <= csv->most_cells;
    bool is_phrase = memchr(first.data, ' ', (size_t)first.length) ||
                     memchr(first.data, ':', (size_t)first.length);
    bool starts_oddly =
        shape->is_typed[0] && !value_is_missing(first) && !sample_kinds(shape->sample, first);
    if (starts_oddly && csv_names_total(first)) return ENDING_NOTE;
    int balance = typed_balance(shape, text, line);
    if (fits && (balance > 0 || !is_phrase || (record.used > 1 && !balance))) return ENDING_ROW;
    if (fits && csv->most_cells == 1 && !starts_oddly) return ENDING_ROW;
    if (fits)
        return starts_oddly && record.used == 1 && record.count > 1 ? ENDING_NOTE
                                                                    : ENDING_NOTE_AFTER_GAP;
    if (starts_oddly || csv_names_total(first)) return ENDING_NOTE;
    if (shape->is_typed[0]) return ENDING_DOUBTFUL;
    // A file that was cut off has no last line end.
    bool is_whole = has_line_end || memchr(first.data, ':', (size_t)first.length);
    return record.used == 1 && is_phrase && is_whole ? ENDING_NOTE : ENDING_NOTE_AFTER_GAP;
}

static i64 line_start_before(const u8 *text, i64 end) {
    if (text[--end] == '\n' && end && text[end - 1] == '\r') end--;
    while (end && !is_line_end(text[end - 1])) end--;
    return end;
}

// Goes up from the end to the last row. Returns where the footer starts, or the end.
static i64 find_footer_start(const struct table_shape *shape, struct csv_splitter tail,
                             bool is_all_rows, bool trusts_gaps, int64_t *lines) {
    i64 start = tail.end;
    int notes = 0, unsure = 0;
    struct margin_line line = {.start = tail.end};
    for (int seen = 0; line.start > 0 && seen < FOOTER_LINES;) {
        split_line(tail, line_start_before(tail.text, line.start), &line);
        struct csv_splitter comment = csv_splitter_at(tail, line.start);
        if (!line.start && !is_all_rows) break;
        if (csv_pass_comment(&comment, &shape->csv->comments)) continue;
        enum ending ending =
            judge_line(shape, tail.text, &line, is_line_end(tail.text[line.end - 1]));
        if (ending == ENDING_ROW) return start;
        // A quote that is open has the lines below it inside.
        if (ending == ENDING_DOUBTFUL) return line.record.is_broken ? tail.end : start;
        seen += ending != ENDING_GAP;
        notes += ending != ENDING_GAP;
        unsure += ending == ENDING_NOTE_AFTER_GAP;
        if (ending == ENDING_GAP && trusts_gaps) unsure = 0;
        if (notes && !unsure) {
            start = line.start;
            *lines = notes;
        }
    }
    return tail.end;
}

enum status csv_find_footer(struct csv *csv, const struct csv_sample *sample, int first,
                            struct error *error) {
    struct textfile *text = &csv->text;
    struct table_shape shape = {csv, .sample = sample};
    int gaps = 0;
    for (int i = 0; i < LESSER(csv->most_cells, SAMPLE_COLUMNS); i++)
        shape.is_typed[i] = sample_is_mostly_typed(sample, i, first);
    for (int row = first + 1; row < sample->count; row++)
        gaps += sample->rows[row].follows_gap && sample_has_values(sample, row);

    struct buffer block = {0};
    int64_t size_bytes = LESSER(text->rows_end - text->rows_offset, BLOCK_BYTES), lines = 0;
    int64_t offset = text->rows_end - size_bytes;
    enum status status = textfile_load(text, offset, size_bytes, &block, error);
    if (status == STATUS_OK) {
        struct csv_splitter tail = {.text = block.data, .end = size_bytes, .syntax = csv->syntax};
        i64 start = find_footer_start(&shape, tail, offset == text->rows_offset, gaps < 2, &lines);
        csv->footer_lines = start < size_bytes ? lines : 0;
        text->rows_end = offset + start;
    }
    buffer_release(&block);
    return status;
}
