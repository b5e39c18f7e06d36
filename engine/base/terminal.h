// Text for a terminal: users' strings made harmless, and tables with aligned columns.
#pragma once

#include "engine/base/text.h"

// Appends `data` with control characters, those that reorder text, and invalid UTF-8 escaped.
// Returns how many cells of a terminal it takes.
size_t terminal_append(struct text *out, const char *data, size_t size_bytes);

struct terminal_column {
    bool aligns_right;
    size_t width; // only grows, so that the pages of a long table line up
};

// Set `columns` and `column_count`, and perhaps `indent`; zero the rest. One thread at a time.
struct terminal_table {
    struct terminal_column *columns; // borrowed
    int column_count;
    int indent;
    int heading_rows; // a rule is drawn after this many of the rows that are waiting
    struct text cells;
    size_t cell_count;
};

// Cells are added row by row.
void terminal_table_add(struct terminal_table *table, const char *data, size_t size_bytes);
void terminal_table_add_string(struct terminal_table *table, const char *string);
// Appends the rows that are waiting, and releases them. More may be added afterwards.
void terminal_table_flush(struct terminal_table *table, struct text *out);
