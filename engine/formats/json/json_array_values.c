// JSON lists: what type they have, and their values as a plain array.
#include "engine/formats/json/json_array_values.h"

#include "engine/base/text.h"

bool json_type_check(struct composer *composer, const struct type *type,
                     const struct json_path *path) {
    if (type_depth(type) > TYPE_DEPTH_LIMIT)
        return json_path_fail(composer, path, STATUS_LIMIT_EXCEEDED,
                              "Lists and structs may nest at most %d deep.", TYPE_DEPTH_LIMIT);
    return type_part_count(type) <= MOST_INLINE_PARTS ||
           json_path_fail(composer, path, STATUS_LIMIT_EXCEEDED,
                          "An inline array may have at most %d fields, nested ones included.",
                          MOST_INLINE_PARTS);
}

static enum type_kind kind_of(const json_t *value) {
    switch (json_typeof(value)) {
    case JSON_OBJECT: return TYPE_STRUCT;
    case JSON_ARRAY: return TYPE_LIST;
    case JSON_STRING: return TYPE_STRING;
    case JSON_INTEGER: return TYPE_INT64;
    case JSON_REAL: return TYPE_FLOAT64;
    case JSON_NULL: return TYPE_NULL;
    default: return TYPE_BOOL;
    }
}

static struct json_guess *field_of(struct arena *arena, struct json_guess *guess,
                                   const char *name) {
    if (!guess->numbers) guess->numbers = json_object();
    const json_t *number = json_object_get(guess->numbers, name);
    if (number) return guess->fields[json_integer_value(number)].guess;
    json_object_set_new_nocheck(guess->numbers, name, json_integer(guess->field_count));
    struct json_guess *field = ARENA_NEW(arena, struct json_guess, 1);
    ARENA_PUSH(arena, guess->fields, guess->field_count) = (struct json_guess_field){name, field};
    return field;
}

static bool guess_value(struct composer *composer, struct json_guess *guess, const json_t *value,
                        const struct json_path *path) {
    struct arena *arena = &composer->scratch.arena;
    const enum type_kind kind = kind_of(value);
    if (kind == TYPE_NULL || (kind == TYPE_INT64 && guess->kind == TYPE_FLOAT64)) return true;
    if (guess->kind != kind && guess->kind != TYPE_NULL &&
        !(kind == TYPE_FLOAT64 && guess->kind == TYPE_INT64))
        return json_path_fail(composer, path, STATUS_INVALID_ARRAY,
                              "Found %s after values of another kind. Give them all one type, or "
                              "name it: {\"type\": ..., \"values\": [...]}.",
                              json_excerpt(composer, value));
    guess->kind = kind;
    if (kind == TYPE_LIST) return json_guess_add(composer, field_of(arena, guess, ""), value, path);
    const char *name;
    json_t *member;
    json_object_foreach((json_t *)value, name, member) {
        if (!guess_value(composer, field_of(arena, guess, name), member,
                         &(struct json_path){path, name, 0}))
            return false;
    }
    return true;
}

bool json_guess_add(struct composer *composer, struct json_guess *guess, const json_t *list,
                    const struct json_path *path) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!compose_step(composer) || !guess_value(composer, guess, json_array_get(list, i),
                                                    &(struct json_path){path, NULL, i}))
            return false;
    return true;
}

const struct type *json_guess_finish(struct composer *composer, struct json_guess *guess) {
    struct arena *arena = &composer->scratch.arena;
    json_decref(guess->numbers);
    if (guess->kind == TYPE_LIST)
        return type_list(arena, json_guess_finish(composer, guess->fields[0].guess));
    if (guess->kind != TYPE_STRUCT) return type_of(guess->kind);
    struct field *fields = ARENA_NEW(arena, struct field, guess->field_count);
    for (int i = 0; i < guess->field_count; i++)
        fields[i] = (struct field){guess->fields[i].name,
                                   json_guess_finish(composer, guess->fields[i].guess)};
    return type_struct(arena, fields, guess->field_count);
}

// An array that is filled in two passes over the JSON: the first only counts, to size the buffers.
struct json_builder {
    const struct type *type;
    i64 length, size_bytes;
    u8 *valid, *values;
    i64 *offsets;
    struct json_builder *children;
};

static void builder_open(struct arena *arena, struct json_builder *builder,
                         const struct type *type) {
    builder->type = type;
    builder->children = ARENA_NEW(arena, struct json_builder, type->field_count);
    for (int i = 0; i < type->field_count; i++)
        builder_open(arena, &builder->children[i], type->fields[i].type);
}

static bool measure(struct composer *composer, struct json_builder *builder, const json_t *value) {
    const struct type *type = builder->type;
    builder->length++;
    builder->size_bytes += (i64)json_string_length(value);
    for (size_t i = 0; type->kind == TYPE_LIST && i < json_array_size(value); i++)
        if (!measure(composer, builder->children, json_array_get(value, i))) return false;
    for (int i = 0; type->kind == TYPE_STRUCT && json_is_object(value) && i < type->field_count;
         i++)
        if (!measure(composer, &builder->children[i], json_object_get(value, type->fields[i].name)))
            return false;
    return compose_step(composer);
}

// Also makes the array that the builder will fill.
static bool allocate(struct scratch *scratch, struct json_builder *builder, struct array *array) {
    const struct type *type = builder->type;
    const i64 length = builder->length;
    const enum storage storage = type_is_nested(type) ? STORAGE_STRING : type_storage(type);
    builder->valid = scratch_take(scratch, length);
    if (!builder->valid) return false;
    if (type_is_bytes(type) || type->kind == TYPE_LIST) {
        if (!(builder->offsets = SCRATCH_NEW(scratch, i64, length + 1))) return false;
        builder->offsets[0] = 0;
    }
    builder->values = scratch_take(scratch, type_is_bytes(type) ? builder->size_bytes
                                                                : length * storage_bytes(storage));
    struct array *children = ARENA_NEW(&scratch->arena, struct array, type->field_count);
    *array = (struct array){type,
                            length,
                            builder->valid,
                            storage,
                            builder->values,
                            builder->offsets,
                            .children = children};
    builder->length = builder->size_bytes = 0;
    for (int i = 0; builder->values && i < type->field_count; i++) {
        if (type->kind == TYPE_STRUCT) builder->children[i].length = length;
        if (!allocate(scratch, &builder->children[i], &children[i])) return false;
    }
    return builder->values != NULL;
}

static bool append(struct composer *composer, struct json_builder *builder, const json_t *value,
                   const struct json_path *path);

static bool refuse_member(struct composer *composer, const struct type *type, const json_t *object,
                          const struct json_path *path) {
    json_t *unknown = json_copy((json_t *)object);
    for (int i = 0; i < type->field_count; i++) json_object_del(unknown, type->fields[i].name);
    struct suggestion suggestion = {.word = json_object_iter_key(json_object_iter(unknown))};
    for (int i = 0; i < type->field_count; i++) suggestion_offer(&suggestion, type->fields[i].name);
    json_path_fail(composer, &(struct json_path){path, suggestion.word, 0}, STATUS_INVALID_ARRAY,
                   "The struct has no field \"%.100s\".%s", suggestion.word,
                   json_suggest(composer, suggestion.best));
    json_decref(unknown);
    return false;
}

static bool append_fields(struct composer *composer, struct json_builder *builder,
                          const json_t *object, const struct json_path *path) {
    const struct type *type = builder->type;
    size_t found = 0;
    for (int i = 0; i < type->field_count; i++) {
        const json_t *member = json_object_get(object, type->fields[i].name);
        found += member != NULL;
        if (!append(composer, &builder->children[i], member,
                    &(struct json_path){path, type->fields[i].name, 0}))
            return false;
    }
    return found == json_object_size(object) || refuse_member(composer, type, object, path);
}

static bool append_string(struct composer *composer, struct json_builder *builder,
                          const json_t *value, const struct json_path *path) {
    u8 *to = builder->values + builder->size_bytes;
    i64 size_bytes = (i64)json_string_length(value);
    if (builder->type->kind == TYPE_BINARY) {
        if (!json_base64_read(composer, value, path, to, &size_bytes)) return false;
    } else { // the JSON parser has checked the UTF-8
        memcpy(to, json_string_value(value), (size_t)size_bytes);
    }
    builder->size_bytes += size_bytes;
    return true;
}

// A missing member of an object is NULL, which reads as null.
static bool append(struct composer *composer, struct json_builder *builder, const json_t *value,
                   const struct json_path *path) {
    const struct type *type = builder->type;
    const i64 row = builder->length++;
    const bool valid = value && !json_is_null(value);
    builder->valid[row] = valid;
    if (!compose_step(composer)) return false;
    if (!type_is_nested(type) && !type_is_bytes(type)) {
        i128 number = 0;
        if (valid && !json_number_read(composer, value, path, type, &number)) return false;
        storage_store(type_storage(type), builder->values, row, number);
        return true;
    }
    if (valid && kind_of(value) != (type_is_bytes(type) ? TYPE_STRING : type->kind))
        return json_path_fail(
            composer, path, STATUS_INVALID_ARRAY, "Expected %.200s, but found %s.",
            type_name(&composer->scratch.arena, type), json_excerpt(composer, value));
    if (type->kind == TYPE_STRUCT) return append_fields(composer, builder, value, path);
    if (type_is_bytes(type) && valid && !append_string(composer, builder, value, path))
        return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!append(composer, builder->children, json_array_get(value, i),
                    &(struct json_path){path, NULL, i}))
            return false;
    builder->offsets[row + 1] =
        type_is_bytes(type) ? builder->size_bytes : builder->children->length;
    return true;
}

// The elements of `json`, or else `json` itself as the only one.
static const struct array *read_rows(struct composer *composer, const json_t *json, bool is_list,
                                     const struct json_path *path, const struct type *type) {
    struct scratch *scratch = &composer->scratch;
    const size_t count = is_list ? json_array_size(json) : 1;
    struct json_builder builder = {0};
    struct array *array = ARENA_NEW(&scratch->arena, struct array, 1);
    if (!json_type_check(composer, type, path)) return NULL;
    builder_open(&scratch->arena, &builder, type);
    for (size_t i = 0; i < count; i++)
        if (!measure(composer, &builder, is_list ? json_array_get(json, i) : json)) return NULL;
    if (!allocate(scratch, &builder, array)) return NULL;
    for (size_t i = 0; i < count; i++)
        if (!append(composer, &builder, is_list ? json_array_get(json, i) : json,
                    is_list ? &(struct json_path){path, NULL, i} : path))
            return NULL;
    return array;
}

const struct array *json_values_read(struct composer *composer, const json_t *list,
                                     const struct json_path *path, const struct type *type) {
    if (!type) {
        struct json_guess guess = {0};
        bool succeeded = json_guess_add(composer, &guess, list, path);
        type = json_guess_finish(composer, &guess);
        if (!succeeded) return NULL;
    }
    return read_rows(composer, list, true, path, type);
}

const struct array *json_value_read(struct composer *composer, const json_t *value,
                                    const struct json_path *path, const struct type *type) {
    return read_rows(composer, value, false, path, type);
}
