#include "engine/formats/json/json_array_node.h"

#include "engine/base/text.h"

#include <inttypes.h>

struct json_node json_node_member(const struct json_node *node, const char *key) {
    return (struct json_node){.composer = node->composer,
                              .json = json_object_get(node->json, key),
                              .path = {&node->path, key, 0},
                              .depth = node->depth};
}

enum { KEY_BYTES = 16 };

// Copies the first of some words that spaces separate, and steps past it.
static bool next_word(const char **words, char word[KEY_BYTES]) {
    size_t size_bytes = strcspn(*words, " ");
    memcpy(word, *words, size_bytes);
    word[size_bytes] = 0;
    *words += size_bytes + ((*words)[size_bytes] == ' ');
    return size_bytes > 0;
}

static bool is_among(const char *key, const char *words) {
    for (char word[KEY_BYTES]; next_word(&words, word);)
        if (strcmp(word, key) == 0) return true;
    return false;
}

static bool refuse_key(const struct json_node *node, const char *key, const char *required,
                       const char *optional) {
    struct arena *arena = &node->composer->scratch.arena;
    struct suggestion suggestion = {.word = key};
    const char *words = arena_print(arena, "%s %s", required, optional);
    for (char word[KEY_BYTES]; next_word(&words, word);)
        suggestion_offer(&suggestion, arena_print(arena, "%s", word));
    const struct json_node member = json_node_member(node, key);
    return JSON_NODE_FAIL(&member, "Unknown key \"%.100s\".%s", key,
                          suggestion.best ? json_suggest(node->composer, suggestion.best)
                                          : arena_print(arena, " This needs: %s.", required));
}

bool json_node_has_keys(const struct json_node *node, const char *required, const char *optional) {
    if (!json_is_object(node->json))
        return JSON_NODE_FAIL(node, "Expected an object with the keys %s, but found %s.", required,
                              json_excerpt(node->composer, node->json));
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)node->json, key, member) {
        if (!is_among(key, required) && !is_among(key, optional))
            return refuse_key(node, key, required, optional);
    }
    const char *words = required;
    for (char word[KEY_BYTES]; next_word(&words, word);)
        if (!json_object_get(node->json, word))
            return JSON_NODE_FAIL(node, "\"%s\" is missing. This needs: %s.", word, required);
    return true;
}

bool json_node_integer(const struct json_node *node, const char *key, i64 least, i64 most,
                       i64 *out) {
    const struct json_node member = json_node_member(node, key);
    *out = json_integer_value(member.json);
    return (json_is_integer(member.json) && *out >= least && *out <= most) ||
           JSON_NODE_FAIL(&member,
                          "\"%s\" must be an integer from %" PRId64 " to %" PRId64 ", but is %s.",
                          key, least, most, json_excerpt(node->composer, member.json));
}

bool json_node_amount(const struct json_node *node, const char *key, const struct type *type,
                      i128 *out) {
    const struct json_node member = json_node_member(node, key);
    if (!type_is_float(type))
        type = type_decimal(&node->composer->scratch.arena, DECIMAL_DIGITS,
                            type->kind == TYPE_DECIMAL ? type->scale : 0);
    return json_number_read(node->composer, member.json, &member.path, type, out);
}

static void *refuse_rows(const struct json_node *node) {
    return json_path_fail(node->composer, &node->path, STATUS_LIMIT_EXCEEDED,
                          "An inline array may have at most 2^40 rows.");
}

bool json_node_length(const struct json_node *node, i64 *out) {
    const struct json_node member = json_node_member(node, "length");
    if (json_integer_value(member.json) > MOST_INLINE_ROWS) return refuse_rows(&member);
    return json_node_integer(node, "length", 0, MOST_INLINE_ROWS, out);
}

// Whether a type's name is refused only for how deep it nests.
static bool nests_too_deep(const char *name) {
    int depth = 1, deepest = 1;
    for (; *name; name++) {
        depth += (*name == '<' || *name == '[') - (*name == '>');
        deepest = GREATER(deepest, depth);
    }
    return deepest > TYPE_DEPTH_LIMIT;
}

const struct type *json_node_type(const struct json_node *node, const char *key) {
    const struct json_node member = json_node_member(node, key);
    const char *name = json_string_value(member.json);
    const struct type *type = NULL;
    if (name && strlen(name) == json_string_length(member.json))
        type = type_parse(&node->composer->scratch.arena, name);
    if (type) type = type_without_meaning(&node->composer->scratch.arena, type);
    if (type) return json_type_check(node->composer, type, &member.path) ? type : NULL;
    if (name && nests_too_deep(name))
        return json_path_fail(node->composer, &member.path, STATUS_LIMIT_EXCEEDED,
                              "Lists and structs may nest at most %d deep.", TYPE_DEPTH_LIMIT);
    return JSON_NODE_FAIL(&member,
                          "Expected a type, such as \"int32\", \"float64\", \"decimal(15,2)\", "
                          "\"date\", \"string\" or \"list<int64>\", but found %s.",
                          json_excerpt(node->composer, member.json));
}

const char *json_node_type_name(const struct json_node *node, const struct type *type) {
    return type_name(&node->composer->scratch.arena, type);
}

const struct composed *json_node_child(const struct json_node *node, const char *key,
                                       const struct type *expected) {
    struct json_node child = json_node_member(node, key);
    child.expected = expected;
    child.depth++;
    return json_node_read(&child);
}

const struct composed *json_node_integers(const struct json_node *node, const char *key,
                                          enum type_kind expected) {
    const struct composed *child = json_node_child(node, key, type_of(expected));
    if (!child || type_is_integer(child->type)) return child;
    const struct json_node member = json_node_member(node, key);
    return JSON_NODE_FAIL(&member, "\"%s\" must be integers, but is of type %s.", key,
                          json_node_type_name(node, child->type));
}

const struct composed *json_node_positions(const struct json_node *node, const char *key,
                                           int least_step, i64 most, struct compose_survey *survey,
                                           i64 **values) {
    const struct json_node member = json_node_member(node, key);
    const struct composed *child = json_node_integers(node, key, TYPE_INT64);
    if (!child || !compose_survey(node->composer, child->draft, survey, NULL)) return NULL;
    if (survey->first_null >= 0)
        return JSON_NODE_FAIL(&member, "\"%s\" may have no nulls, but row %" PRId64 " is null.",
                              key, survey->first_null);
    if (survey->least_step < least_step)
        return JSON_NODE_FAIL(&member, "\"%s\" must %s, but row %" PRId64 " is %s the one before.",
                              key, least_step ? "rise" : "never fall", survey->least_step_row,
                              survey->least_step ? "below" : "equal to");
    if (survey->low < 0) return JSON_NODE_FAIL(&member, "\"%s\" may not start below 0.", key);
    if (child->length && survey->high > most)
        return most == MOST_INLINE_ROWS && least_step
                   ? refuse_rows(&member)
                   : JSON_NODE_FAIL(&member,
                                    "\"%s\" may reach only %" PRId64 ", but ends at %" PRIu64 ".",
                                    key, most, (u64)survey->high);
    if (!values) return child;
    if (child->length > I32_MAX)
        return json_path_fail(node->composer, &member.path, STATUS_LIMIT_EXCEEDED,
                              "\"%s\" must have fewer than 2^31 rows.", key);
    return compose_survey(node->composer, child->draft, survey, values) ? child : NULL;
}

const struct composed *json_node_bound(const struct json_node *node, const struct composed *column,
                                       i128 low, i128 high, const char *complaint) {
    if (!column->length || (column->statistics.low >= low && column->statistics.high <= high))
        return column;
    struct compose_survey survey;
    if (!compose_survey(node->composer, column->draft, &survey, NULL)) return NULL;
    if (survey.low_row >= 0 && (survey.low < low || survey.high > high))
        return JSON_NODE_FAIL(node, "Row %" PRId64 " is %s.",
                              survey.low < low ? survey.low_row : survey.high_row, complaint);
    struct composed *bounded = compose_new(node->composer, *column);
    bounded->statistics.low = survey.low;
    bounded->statistics.high = survey.high;
    return bounded;
}

const struct composed *json_node_retype(const struct json_node *node, const struct composed *column,
                                        const struct type *type) {
    struct scratch *scratch = &node->composer->scratch;
    i128 low, high;
    json_type_range(type, &low, &high);
    column = json_node_bound(
        node, column, low, high,
        arena_print(&scratch->arena, "outside the range of %s", json_node_type_name(node, type)));
    if (!column) return NULL;
    if (!column->length) return compose_nulls(node->composer, type, 0);
    struct composed *retyped = compose_new(node->composer, *column);
    retyped->type = type;
    retyped->draft = draft_add(scratch, type_storage(type), column->draft, 0);
    return retyped;
}

// Patches that were given as plain integers stay plain, which lets kernels read one without a
// branch.
static struct draft *patch_draft(const struct json_node *member, const struct composed *values) {
    struct draft *draft = values->draft;
    struct compose_survey survey;
    i64 *numbers;
    if (json_object_get(member->json, "encoding") || !type_is_integer(values->type) ||
        values->statistics.may_be_null || draft->high > I64_MAX)
        return draft;
    if (!compose_survey(member->composer, draft, &survey, &numbers)) return NULL;
    const bool is_narrow = survey.low >= I32_MIN && survey.high <= I32_MAX;
    for (i64 i = 0; is_narrow && i < draft->length; i++) ((i32 *)numbers)[i] = (i32)numbers[i];
    return draft_plain(&member->composer->scratch, is_narrow ? STORAGE_I32 : STORAGE_I64,
                       draft->length, numbers, survey.low, survey.high);
}

const struct composed *json_node_patch(const struct json_node *node,
                                       const struct composed *column) {
    const struct json_node patches = json_node_member(node, "patches");
    if (!patches.json || json_is_null(patches.json)) return column;
    struct compose_survey survey;
    i64 *rows;
    const struct composed *indices = NULL, *values = NULL;
    if (json_node_has_keys(&patches, "indices values", ""))
        indices = json_node_positions(&patches, "indices", 1, column->length - 1, &survey, &rows);
    if (indices) values = json_node_child(&patches, "values", column->type);
    if (!values) return NULL;

    const struct json_node member = json_node_member(&patches, "values");
    if (values->length != indices->length)
        return JSON_NODE_FAIL(&member, "There are %" PRId64 " indices but %" PRId64 " values.",
                              indices->length, values->length);
    if (type_is_integer(values->type) && type_is_integer(column->type))
        values = json_node_retype(&member, values, column->type);
    else if (!type_equal(values->type, column->type))
        return JSON_NODE_FAIL(&member, "Patches of %s must have that type, not %s.",
                              json_node_type_name(node, column->type),
                              json_node_type_name(node, values->type));
    if (!values) return NULL;
    if (!values->length) return column;
    struct draft *replacements = patch_draft(&member, values);
    if (!replacements) return NULL;
    struct composed *patched = compose_new(node->composer, *column);
    patched->draft = draft_patched(&node->composer->scratch, column->draft, rows, replacements);
    statistics_merge(&patched->statistics, &values->statistics);
    patched->statistics.rising = false;
    return patched;
}
