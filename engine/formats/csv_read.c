// The two passes over a CSV file's chunks: the survey and the conversion.
#include "engine/formats/csv_state.h"

#include "engine/formats/read_convert.h"
#include "kernels/text_parse.h"

#include <stdlib.h>

// The survey splits this many cells at a time, and then goes through them by column.
enum { SURVEY_CELLS = 1 << 14, SHOWN_VALUE_BYTES = 60 };

// Rows of a chunk on their way to being cells. Column i is at cells + i * capacity_rows.
struct block {
    struct csv *csv;
    const struct csv_chunk *chunk;
    struct csv_splitter splitter;
    struct csv_cell *cells;
    int64_t capacity_rows, rows;
};

static enum status bad_record(const struct block *block, struct csv_record record,
                              struct error *error) {
    const struct csv *csv = block->csv;
    int64_t line = csv_line_at(csv, block->chunk->offset + record.start);
    if (record.is_broken)
        return error_set(
            error, STATUS_INVALID_FILE,
            "%s has a quote on line %ld that is not closed where its field ends. Close "
            "it, and double any quote inside the field.",
            csv->file.title, line);
    return error_set(
        error, STATUS_INVALID_FILE,
        "%s has %d field%s on line %ld, but %d in its %s. Mend that line: a field that "
        "holds the delimiter needs quotes.%s",
        csv->file.title, record.count, record.count == 1 ? "" : "s", line, csv->least_cells,
        csv->has_header ? "header" : "first row",
        csv->options.is_uploaded ? " ?delimiter= names another delimiter." : "");
}

static enum status split_rows(struct block *block, struct error *error) {
    const struct csv *csv = block->csv;
    struct csv_splitter *splitter = &block->splitter;
    for (block->rows = 0; block->rows < block->capacity_rows && splitter->at < splitter->end;) {
        struct csv_cell *row = block->cells + block->rows;
        struct csv_record record =
            csv_split(splitter, row, block->capacity_rows, csv->column_count);
        if (!record.used && !record.is_broken) continue;
        if (record.is_broken || record.count < csv->least_cells || record.used > csv->column_count)
            return bad_record(block, record, error);
        for (int i = record.count; i < csv->column_count; i++)
            row[i * block->capacity_rows] = (struct csv_cell){0};
        block->rows++;
    }
    return STATUS_OK;
}

static enum status open_block(struct block *block, struct csv_slot *slot, struct error *error) {
    struct csv *csv = block->csv;
    int64_t size_bytes =
        block->capacity_rows * csv->column_count * (int64_t)sizeof(struct csv_cell);
    enum status status =
        csv_load(csv, block->chunk->offset, block->chunk->size_bytes, &slot->text, error);
    if (status == STATUS_OK) status = csv_reserve(csv, &slot->cells, size_bytes, error);
    block->cells = slot->cells.data;
    block->splitter =
        (struct csv_splitter){slot->text.data, 0, block->chunk->size_bytes, csv->delimiter, 0};
    return status;
}

static void survey_block(const struct block *block, struct evidence *all) {
    const struct csv *csv = block->csv;
    for (int column = 0; column < csv->column_count; column++) {
        const struct csv_cell *cells = block->cells + column * block->capacity_rows;
        struct evidence *evidence = &all[column];
        for (int64_t row = 0; row < block->rows && !(evidence->seen & SEEN_UNQUOTED); row++)
            if (!cells[row].is_quoted) evidence->seen |= SEEN_UNQUOTED;
        for (int64_t row = 0; row < block->rows && evidence->can_be; row++)
            evidence_add(evidence, &csv->settings, csv_value(block->splitter.text, cells[row]));
    }
}

static enum status survey_chunk(struct csv *csv, struct csv_chunk *chunk, struct csv_slot *slot,
                                struct evidence *evidence, struct error *error) {
    struct block block = {csv, chunk, .capacity_rows = SURVEY_CELLS / csv->column_count + 1};
    enum status status = open_block(&block, slot, error);
    if (status == STATUS_OK)
        status = csv_check_text(csv, slot->text.data, chunk->size_bytes, chunk->offset, error);
    while (status == STATUS_OK && block.splitter.at < block.splitter.end) {
        status = split_rows(&block, error);
        if (status == STATUS_OK) survey_block(&block, evidence);
        chunk->rows += block.rows;
    }
    return status;
}

// Each task takes the next chunk until there are none, and so keeps its buffers.
static enum status survey(void *context, int64_t index, struct error *error) {
    struct csv *csv = context;
    struct evidence *evidence = heap_allocate((size_t)csv->column_count * sizeof *evidence);
    for (int i = 0; i < csv->column_count; i++) evidence[i] = evidence_start(&csv->settings);
    enum status status = STATUS_OK;
    pthread_mutex_lock(&csv->lock);
    while (status == STATUS_OK && csv->next_chunk < csv->chunk_count) {
        struct csv_chunk *chunk = &csv->chunks[csv->next_chunk++];
        pthread_mutex_unlock(&csv->lock);
        status = survey_chunk(csv, chunk, &csv->slots[index], evidence, error);
        pthread_mutex_lock(&csv->lock);
    }
    csv->next_chunk = csv->chunk_count;
    for (int i = 0; i < csv->column_count; i++)
        evidence_merge(&csv->columns[i].evidence, &evidence[i]);
    pthread_mutex_unlock(&csv->lock);
    free(evidence);
    return status;
}

static void empty_slots(struct csv *csv) {
    for (int i = 0; i < csv->slot_count; i++) {
        buffer_release(&csv->slots[i].text);
        buffer_release(&csv->slots[i].cells);
        buffer_release(&csv->slots[i].values);
    }
}

enum status csv_open(const struct input_file *file, const struct csv_options *options,
                     struct csv **out, struct error *error) {
    struct csv *csv = *out = heap_allocate(sizeof *csv);
    csv->file = *file;
    csv->options = *options;
    pthread_mutex_init(&csv->lock, NULL);
    enum status status = csv_read_settings(options, &csv->settings, error);
    if (status == STATUS_OK) status = csv_find_dialect(csv, error);
    if (status == STATUS_OK) status = csv_impose_types(csv, error);
    if (status == STATUS_OK) status = csv_cut_chunks(csv, error);
    if (status != STATUS_OK) return status;

    for (int i = 0; i < csv->column_count; i++)
        csv->columns[i].evidence = evidence_start(&csv->settings);
    csv->slot_count = (int)LESSER(workers_count(options->workers), csv->chunk_count);
    csv->slots = ARENA_NEW(&csv->arena, struct csv_slot, csv->slot_count);
    status = workers_run(options->workers, csv->slot_count, survey, csv, error);
    csv->next_chunk = 0;
    empty_slots(csv);
    return status;
}

void csv_close(struct csv *csv) {
    if (!csv) return;
    empty_slots(csv);
    pthread_mutex_destroy(&csv->lock);
    arena_release(&csv->arena);
    free(csv);
}

// The next piece of a slot's values.
static void *carve(u8 **room, int64_t size_bytes) {
    void *piece = *room;
    *room += (size_bytes + 15) & -16;
    return piece;
}

static void convert_strings(const struct block *block, const struct csv_cell *cells, u8 *valid,
                            u8 **room, struct array *out) {
    const struct csv *csv = block->csv;
    const u8 *text = block->splitter.text;
    i64 *offsets = carve(room, (block->rows + 1) * 8), size_bytes = 0;
    for (int64_t row = 0; row < block->rows; row++) {
        struct csv_cell cell = cells[row];
        if (csv->is_padded && !cell.is_quoted) {
            str value = csv_value(text, cell);
            cell =
                (struct csv_cell){.start = (u32)(value.data - text), .length = (u32)value.length};
        }
        valid[row] = cell.length || (cell.is_quoted && !csv->quotes_all);
        offsets[row] = size_bytes;
        size_bytes += csv_unescape(text, cell, *room + size_bytes);
    }
    offsets[block->rows] = size_bytes;
    out->offsets = offsets;
    out->values = carve(room, size_bytes);
}

INLINE bool read_integer(const struct csv *csv, const struct csv_column *column, str value,
                         i128 *out) {
    const struct type *type = column->type;
    if (type->kind == TYPE_BOOL) {
        b8 truth = 0;
        bool is_read = parse_bool(value, &truth);
        *out = truth;
        return is_read;
    }
    if (type->kind >= TYPE_DATE && type->kind <= TYPE_TIMESTAMP) {
        struct csv_moment read;
        return csv_read_moment(value, column->order, csv->settings.order >= 0, &read) &&
               csv_moment_value(read.moment, type, out);
    }
    struct csv_number number;
    return csv_read_number(value, column->mark, &number) &&
           !(number.has_leading_zero && column->is_the_tables) &&
           csv_number_exact(&number, type->kind == TYPE_DECIMAL ? type->scale : 0, out);
}

INLINE bool read_float(const struct csv_column *column, str value, void *values, int64_t row) {
    struct csv_number number;
    if (!csv_read_number(value, column->mark, &number)) return false;
    bool is_narrow = column->type->kind == TYPE_FLOAT32;
    f64 wide = is_narrow ? (((f32 *)values)[row] = csv_number_f32(&number))
                         : (((f64 *)values)[row] = csv_number_f64(&number));
    if (!column->is_the_tables || number.has_fraction || number.has_exponent) return true;
    // A whole number keeps every digit in an append.
    i128 exact;
    return csv_number_exact(&number, 0, &exact) && (i128)wide == exact;
}

// Returns the first row that is no value of the column's type, or -1.
static int64_t convert_fixed(const struct block *block, const struct csv_column *column,
                             const struct csv_cell *cells, u8 *valid, void *values) {
    enum storage storage = type_storage(column->type);
    bool is_float = type_is_float(column->type);
    i128 low = 0, high = 0;
    if (!is_float) type_range(column->type, &low, &high);
    for (int64_t row = 0; row < block->rows; row++) {
        str value = csv_value(block->splitter.text, cells[row]);
        i128 integer = 0;
        valid[row] = value.length && (is_float ? read_float(column, value, values, row)
                                               : read_integer(block->csv, column, value, &integer));
        if (valid[row] ? integer < low || integer > high : !csv_is_missing(value)) return row;
        if (storage == STORAGE_I64)
            ((i64 *)values)[row] = (i64)integer;
        else if (!is_float || !valid[row])
            integer_store(values, storage, row, integer);
    }
    return -1;
}

static enum status bad_value(const struct block *block, const struct csv_column *column,
                             struct csv_cell cell, struct error *error) {
    const struct csv *csv = block->csv;
    struct arena arena = {0};
    error_set(
        error, column->is_the_tables ? STATUS_TYPE_MISMATCH : STATUS_INVALID_FILE,
        "%s has \"%.*s\" on line %ld, which column \"%s\" of type %s cannot hold without "
        "loss. Mend the value, or %s.",
        csv->file.title, LESSER((int)cell.length, SHOWN_VALUE_BYTES),
        block->splitter.text + cell.start, csv_line_at(csv, block->chunk->offset + cell.start),
        column->name, type_name(&arena, column->type),
        column->is_the_tables ? "replace the table" : "give the column another type with ?types=");
    arena_release(&arena);
    return error->status;
}

static enum status convert_chunk(void *context, int64_t index, struct error *error) {
    struct csv *csv = context;
    struct csv_slot *slot = &csv->slots[index];
    const struct csv_chunk *chunk = &csv->chunks[csv->next_chunk + index];
    struct block block = {csv, chunk, .capacity_rows = chunk->rows};
    int64_t size_bytes = chunk->size_bytes;
    for (int i = 0; i < csv->column_count; i++) {
        int row_bytes = storage_bytes(type_storage(csv->columns[i].type));
        size_bytes += chunk->rows * (1 + (row_bytes ? row_bytes : 8)) + 64;
    }
    enum status status = open_block(&block, slot, error);
    if (status == STATUS_OK) status = csv_reserve(csv, &slot->values, size_bytes, error);
    if (status == STATUS_OK) status = split_rows(&block, error);
    slot->rows = block.rows;

    u8 *room = slot->values.data;
    for (int i = 0; status == STATUS_OK && i < csv->column_count; i++) {
        const struct csv_column *column = &csv->columns[i];
        const struct csv_cell *cells = block.cells + i * block.capacity_rows;
        struct array *out = &slot->arrays[i];
        u8 *valid = carve(&room, block.rows);
        *out = (struct array){
            .type = column->type, .length = block.rows, .storage = type_storage(column->type)};
        if (out->storage == STORAGE_STRING) {
            convert_strings(&block, cells, valid, &room, out);
        } else {
            void *values = carve(&room, block.rows * storage_bytes(out->storage));
            int64_t bad = convert_fixed(&block, column, cells, valid, values);
            if (bad >= 0) return bad_value(&block, column, cells[bad], error);
            out->values = values;
        }
        out->valid = memchr(valid, 0, (size_t)block.rows) ? valid : NULL;
    }
    return status;
}

enum status csv_next(struct csv *csv, const struct array **columns, int64_t *rows,
                     struct error *error) {
    for (*rows = 0; !*rows; csv->next_slot++) {
        if (csv->next_slot == csv->filled_slots) {
            csv->next_slot = 0;
            csv->filled_slots = (int)LESSER(csv->slot_count, csv->chunk_count - csv->next_chunk);
            if (!csv->filled_slots) {
                empty_slots(csv);
                return STATUS_OK;
            }
            for (int i = 0; i < csv->filled_slots; i++)
                if (!csv->slots[i].arrays)
                    csv->slots[i].arrays = ARENA_NEW(&csv->arena, struct array, csv->column_count);
            enum status status =
                workers_run(csv->options.workers, csv->filled_slots, convert_chunk, csv, error);
            if (status != STATUS_OK) return status;
            csv->next_chunk += csv->filled_slots;
        }
        *columns = csv->slots[csv->next_slot].arrays;
        *rows = csv->slots[csv->next_slot].rows;
    }
    return STATUS_OK;
}
