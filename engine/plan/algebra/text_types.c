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
