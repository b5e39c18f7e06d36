// What the files of the encoder share. Others use encode.h.
#pragma once

#include "engine/column/encode/encode.h"
#include "engine/column/strings/string_set.h"

#include <pthread.h>

// What the numbers of a segment, which its study and recipe describe, are.
enum content {
    CONTENT_VALUES,
    CONTENT_OFFSETS, // of lists
    CONTENT_CODES,   // into the segment's own dictionary, and later into the vector's
    CONTENT_STRINGS, // the offsets of strings that are kept as they are
    CONTENT_SETTLED, // none: the segment is not to be touched again
    CONTENT_IN_SET,  // none yet: its strings are in the encoder's set
};

struct encoded_piece {
    enum content content;
    bool has_values;        // a row that is not null
    bool shares_dictionary; // with the vector that the encoder resumed from
    bool is_compressed;     // by that vector's symbols
    i64 longest_list;
    i64 *sample; // of its words
    int sample_count;
    struct recipe written; // that the segment follows now
    // While it is in the set: each row's number, and then if `has_nulls` a byte for each.
    struct buffer set_rows;
    bool has_nulls;
};

struct encoder {
    struct pool *host;
    struct label label;
    struct vector *vector;
    struct arena arena;
    i64 segment_count, dictionary_limit_bytes, compressed_from_bytes, postponed_limit_bytes;
    // One of each for every segment.
    struct encoded_piece *pieces;
    struct study *studies;
    struct recipe *recipes;
    struct dictionary *dictionaries;
    int most_samples; // that a piece keeps
    bool keeps_notes, is_hurried;

    pthread_mutex_t lock; // guards the sketch, and the making of the set
    struct sketch sketch;
    struct string_set *set; // NULL until there are strings
};

struct scratch encoder_scratch(const struct encoder *encoder, struct error *error);
void encoder_keep_sample(struct encoder *encoder, i64 segment, const i64 *words, int count);
void encoder_write_notes(const struct encoder *encoder);

// Each of these replaces a segment, and its source may borrow from the old one.
MUST_CHECK bool encoder_put_numbers(struct encoder *encoder, struct scratch *scratch, i64 segment,
                                    const struct number_source *source, enum content content);
enum coding_rule { CODING_IF_REPEATED, CODING_ALWAYS, CODING_IN_SET, CODING_NEVER };
MUST_CHECK bool encoder_put_strings(struct encoder *encoder, struct scratch *scratch, i64 segment,
                                    const struct array *strings, enum coding_rule rule);
// Gives the segments that are in the set, which it then closes, codes into one dictionary of its
// strings. Without `is_coded` it writes their strings out.
MUST_CHECK bool encoder_empty_set(struct encoder *encoder, struct workers *workers,
                                  const struct watch *watch, bool is_coded, struct error *error);
// Makes the vector compressed if that pays. Each segment then has to be.
MUST_CHECK bool encoder_choose_symbols(struct encoder *encoder, struct scratch *scratch);
MUST_CHECK bool encoder_compress(struct encoder *encoder, struct scratch *scratch, i64 segment);
// It keeps its statistics.
MUST_CHECK bool encoder_put_draft(struct encoder *encoder, struct scratch *scratch, i64 segment,
                                  struct draft *draft);
