#include "engine/formats/read_names.h"

#include "engine/base/text.h"

#include <stdlib.h>

const char *name_repair(struct arena *arena, const char *name) {
    char *copy = arena_print(arena, "%s", name);
    utf8_repair(copy);
    return copy;
}

void names_make_distinct(struct arena *arena, struct field *fields, int count) {
    // For each name, the last suffix that it was given, or -1 before its first field.
    json_t *suffixes = json_object();
    for (int i = 0; i < count; i++) json_object_set_new(suffixes, fields[i].name, json_integer(-1));
    for (int i = 0; i < count; i++) {
        const char *name = fields[i].name;
        json_t *last = json_object_get(suffixes, name);
        json_int_t suffix = json_integer_value(last) + 1;
        if (suffix) {
            for (;; suffix++) {
                fields[i].name = arena_print(arena, "%s_%lld", name, suffix);
                if (!json_object_get(suffixes, fields[i].name)) break;
            }
            json_object_set_new(suffixes, fields[i].name, json_integer(0));
        }
        json_integer_set(last, suffix);
    }
    json_decref(suffixes);
}

static char *folded(const char *name) {
    char *copy = heap_string(name);
    for (char *at = copy; *at; at++)
        if (*at >= 'A' && *at <= 'Z') *at = (char)(*at - 'A' + 'a');
    return copy;
}

// An index is two objects: one by exact name, one by name in lower case.
json_t *names_index(const struct field *fields, int count) {
    json_t *index = json_pack("[{}{}]");
    for (int i = 0; i < count; i++) names_add(index, fields[i].name, i);
    return index;
}

void names_add(json_t *index, const char *name, int position) {
    char *lower = folded(name);
    json_object_set_new(json_array_get(index, 0), name, json_integer(position));
    if (!json_object_get(json_array_get(index, 1), lower))
        json_object_set_new(json_array_get(index, 1), lower, json_integer(position));
    free(lower);
}

int names_find(const json_t *index, const char *name) {
    json_t *found = json_object_get(json_array_get(index, 0), name);
    if (!found) {
        char *lower = folded(name);
        found = json_object_get(json_array_get(index, 1), lower);
        free(lower);
    }
    return found ? (int)json_integer_value(found) : -1;
}
