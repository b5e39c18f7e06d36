#include "server/reply/source_line.h"

#include "engine/base/terminal.h"

#include <stdlib.h>
#include <string.h>

// Of a long line, only so many characters on each side of the place are shown.
enum { CONTEXT_CHARACTERS = 60 };

// Follows a JSON Pointer, whose text it overwrites.
static const json_t *follow(const json_t *value, char *pointer) {
    strsep(&pointer, "/");
    for (char *key; value && (key = strsep(&pointer, "/"));) {
        char *to = key;
        for (const char *at = key; *at; at++)
            *to++ = *at != '~' || !at[1] ? *at : *++at == '0' ? '~' : '/';
        *to = '\0';
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_get(value, key);
    }
    return value;
}

static const char *after_characters(const char *at, const char *end, int count) {
    for (; at < end && count > 0; count--) do
            at++;
        while (at < end && (*at & 0xC0) == 0x80);
    return at;
}

void source_line_add(struct error *error, const json_t *request) {
    const char *key = strrchr(error->pointer, '/');
    if (!key || strcmp(key, "/sql") != 0 || !error->position) return;
    char pointer[sizeof error->pointer];
    const json_t *text = follow(request, memcpy(pointer, error->pointer, sizeof pointer));
    if (!json_is_string(text)) return;
    const char *start = json_string_value(text), *end = start + json_string_length(text);
    const char *place = after_characters(start, end, error->position - 1);
    int line = 1, column = 1;
    for (const char *at = start; at < place; at++) {
        column += (*at & 0xC0) != 0x80;
        if (*at == '\n' || (*at == '\r' && at[1] != '\n')) line++, column = 1, start = at + 1;
    }
    start = after_characters(start, end, column - 1 - CONTEXT_CHARACTERS);
    const char *stop = place;
    for (end = after_characters(place, end, CONTEXT_CHARACTERS);
         stop < end && *stop != '\n' && *stop != '\r';)
        stop++;
    if (!error->extra) error->extra = json_object();
    json_object_update_new(error->extra, json_pack("{sisiss%}", "line", line, "column", column,
                                                   "excerpt", start, (size_t)(stop - start)));
}

void source_line_render(struct text *out, json_t *problem) {
    const json_t *excerpt = json_object_get(problem, "excerpt");
    if (!excerpt) return;
    int before = (int)json_integer_value(json_object_get(problem, "column")) - 1;
    const char *start = json_string_value(excerpt), *end = start + json_string_length(excerpt);
    const char *place =
        after_characters(start, end, before < CONTEXT_CHARACTERS ? before : CONTEXT_CHARACTERS);
    text_print(out, "\n    ");
    size_t width = terminal_append(out, start, (size_t)(place - start));
    terminal_append(out, place, (size_t)(end - place));
    text_print(out, "\n    %*s^\n", (int)width, "");
    json_object_del(problem, "excerpt");
}
