// Puts a query together from words of ours and stretches of the request's text, and remembers where
// each came from.
#include "engine/run/statement/script.h"

static void add_stretch(struct script *script, int position, bool is_copy) {
    ARENA_PUSH(&script->query_arena, script->stretches, script->stretch_count) =
        (struct stretch_of_query){script->query.size_bytes, position, is_copy};
}

void compose_begin(struct script *script) {
    text_release(&script->query);
    arena_release(&script->query_arena);
    script->stretches = NULL;
    script->stretch_count = 0;
    compose_at(script, script->statement->whole.position);
}

void compose(struct script *script, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_vprint(&script->query, format, arguments);
    va_end(arguments);
}

void compose_at(struct script *script, int position) { add_stretch(script, position, false); }

static void copy(struct script *script, const char *start, const char *stop, int position) {
    add_stretch(script, position, true);
    text_append(&script->query, start, (size_t)(stop - start));
}

struct lexer excerpt_lexer(struct script *script, struct excerpt excerpt, char wanted) {
    size_t size_bytes = (size_t)(excerpt.stop - excerpt.start);
    bool has_it = excerpt.start && memchr(excerpt.start, wanted, size_bytes);
    // The text was lexed before, so this cannot fail.
    return lexer_open(&script->planner, has_it ? excerpt.start : "", has_it ? size_bytes : 0);
}

// Each ? gets its number, since the query may not have all of them or keep their order.
void compose_excerpt(struct script *script, struct excerpt excerpt) {
    const char *start = excerpt.start;
    int position = excerpt.position;
    struct lexer lexer = excerpt_lexer(script, excerpt, '?');
    for (; lexer.token.kind != TOKEN_END; lexer_advance(&lexer)) {
        if (!token_is(lexer.token, "?")) continue;
        copy(script, start, lexer.token.start, position);
        start = lexer.token.stop;
        position = excerpt.position + lexer.token.position;
        compose_at(script, position - 1);
        compose(script, " $%d ", ++excerpt.question_marks);
    }
    copy(script, start, excerpt.stop, position);
    compose_at(script, excerpt.position);
}

void compose_value(struct script *script, struct excerpt value) {
    if (value.start)
        compose_excerpt(script, value);
    else
        compose(script, "null");
}

void compose_with(struct script *script) {
    if (!script->statement->with.start) return;
    compose_excerpt(script, script->statement->with);
    compose(script, " ");
}

void compose_subject(struct script *script, int column_count) {
    compose(script, "(");
    compose_excerpt(script, script->statement->query_text);
    compose(script, ") as q");
    for (int i = 0; i < column_count; i++) compose(script, "%sc%d", i ? ", " : "(", i + 1);
    if (column_count) compose(script, ")");
}

bool is_type_settled(const struct type *type) {
    for (int i = 0; i < type->field_count; i++)
        if (!is_type_settled(type->fields[i].type)) return false;
    return type->kind != TYPE_NULL;
}

void compose_cast_begin(struct script *script, const struct type *type, int position) {
    compose_at(script, position);
    compose(script, is_type_settled(type) ? "cast(" : "(");
}

void compose_cast_end(struct script *script, const struct type *type, int position) {
    compose_at(script, position);
    if (is_type_settled(type))
        compose(script, " as %s",
                type->kind == TYPE_INT8 ? "tinyint" : type_full_name(&script->query_arena, type));
    compose(script, ")");
}

json_t *composed_request(const struct script *script) {
    json_t *request = json_copy(script->request);
    json_object_set_new(request, "sql",
                        json_stringn_nocheck(script->query.data, script->query.size_bytes));
    // The time that earlier queries took is gone.
    if (script->statement == script->statements.items && !script->result) return request;
    json_t *options = json_copy(json_object_get(request, "options")) ?: json_object();
    int64_t left_ms = (script->watch.deadline_us - clock_now_us()) / 1000;
    json_object_set_new(options, "timeout_ms", json_integer(GREATER(left_ms, 1)));
    json_object_set_new(request, "options", options);
    return request;
}

int composed_position(const struct script *script, int position) {
    const struct stretch_of_query *stretch = script->stretches;
    const struct stretch_of_query *last = stretch + script->stretch_count - 1;
    int passed = 0; // characters of the stretch
    for (size_t at = 0; at <= script->query.size_bytes; at++) {
        if (((u8)script->query.data[at] & 0xC0) == 0x80) continue;
        for (; stretch < last && stretch[1].start <= at; passed = 0) stretch++;
        if (!--position) break;
        passed++;
    }
    return stretch->position + (stretch->is_copy ? passed : 0);
}
