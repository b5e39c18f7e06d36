// Makes the names that files give their columns fit for plans and replies.
#pragma once

#include "engine/column/type.h"

// A copy that is valid UTF-8.
const char *name_repair(struct arena *arena, const char *name);
// The second field named x becomes x_1, and so on, passing over names that other fields have.
void names_make_distinct(struct arena *arena, struct field *fields, int count);

// Finds fields by name in constant time. Release it with json_decref.
json_t *names_index(const struct field *fields, int count);
void names_add(json_t *index, const char *name, int position);
// The field of exactly this name, else the first of that name in another letter case, else -1.
int names_find(const json_t *index, const char *name);
