#include "engine/plan/algebra/text_types.h"

const struct type json_text_type = {.kind = TYPE_STRING}, uuid_text_type = {.kind = TYPE_STRING};

static bool is_special(const struct type *type) {
    return type == &json_text_type || type == &uuid_text_type;
}

bool text_types_agree(const struct type *a, const struct type *b) {
    if (a == b) return true;
    for (int i = 0; i < a->field_count; i++)
        if (!text_types_agree(a->fields[i].type, b->fields[i].type)) return false;
    return !is_special(a) && !is_special(b);
}

// The fields of a fresh copy are its maker's to change.
static const struct type *restored(const struct type *copy, const struct type *type) {
    for (int i = 0; i < type->field_count; i++)
        ((struct field *)copy->fields)[i].type =
            restored(copy->fields[i].type, type->fields[i].type);
    return is_special(type) ? type : copy;
}

const struct type *text_types_copy(struct arena *arena, const struct type *type) {
    return restored(type_copy(arena, type), type);
}
