// The built side of a join: its rows, copied, and a way from a key to those that have it.
#pragma once

#include "engine/lower/aggregate/keys.h"
#include "engine/lower/relation.h"

struct join_table {
    // Where only a key's presence matters there are no rows, and `keys` is NULL if the runtime
    // filter says all.
    struct relation *relation;
    struct columns payload;
    int *key_places; // among the relation's columns; NULL if keys are computed from the payload
    struct join_extremes *extremes; // by slot, if they stand for the right side's rows
    struct key_table *keys;
    struct join_range *range;              // if each key's rows are sorted, to be searched
    struct join_choices *choices;          // if there are several indexes in place of one
    struct runtime_filter *runtime_filter; // on one integer key, or NULL
    int runtime_filter_key;
    bool is_unique;
    // Buffers. If unique, `rows` holds each slot's row plus one. Otherwise a slot's rows lie
    // together in `rows`, from its entry in `starts`, and `slots` holds each row's slot, or -1.
    int rows, starts, slots;
    bool is_sieved; // rows are only looked up once they have passed the runtime filter
    bool has_row;   // it is sure to hold one, so row 0 can be read in place of a miss
};

// `drops_misses`: a probing row without a match is of no use.
struct join_table *join_table_build(struct lowering *lowering, const struct step *step,
                                    struct runtime_filter *runtime_filters, bool drops_misses);
// Its two halves, for rows from any builder. The builder's pipeline must end between them.
void join_table_collect(struct pipeline_builder *builder, const struct step *step,
                        struct join_table *table, int64_t limit);
void join_table_index(struct lowering *lowering, const struct step *step, struct join_table *table,
                      bool drops_misses, bool is_filtered);
// In a builder over the table's rows.
struct value *join_table_keys(struct pipeline_builder *builder, const struct step *step,
                              const struct join_table *table);
// Sets an entry of `needed` for each column that is read. `seen` holds the parts that were walked.
void expr_mark_columns(struct lowering *lowering, const struct expr *expr, struct code_lookup *seen,
                       struct code_lookup *needed);
bool expr_reads_any(struct lowering *lowering, const struct expr *expr, struct columns columns);
// The keys of one side. Only those of the probing side may be coded.
struct value *join_keys(struct pipeline_builder *builder, const struct step *step, bool of_left);

struct matches {
    reg slot, found;
    reg first, count;     // if unique, `first` is the row, and `count` is not set
    reg limit;            // of a range join: what its second inequality allows
    struct matches *each; // of each of several indexes
};
struct matches join_table_find(struct pipeline_builder *builder, const struct join_table *table,
                               const struct value *keys);
