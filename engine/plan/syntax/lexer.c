#include "engine/plan/syntax/lexer.h"

#include "engine/plan/syntax/hints.h"
#include "kernels/text/scanner.h"

#include <string.h>
#include <strings.h>

enum { QUOTED_TOKEN_BYTES = 40, LONGEST_KEYWORD_BYTES = 30 };

static bool is_word_byte(char byte) {
    u32 lower = ascii_lower((u8)byte);
    return (lower >= 'a' && lower <= 'z') || byte == '_' || lower >= 0x80 || is_ascii_digit(lower);
}

static bool starts_with(const struct lexer *lexer, const char *at, const char pair[2]) {
    return lexer->limit - at >= 2 && at[0] == pair[0] && at[1] == pair[1];
}

static bool is_digit_at(const struct lexer *lexer, const char *at) {
    return at < lexer->limit && is_ascii_digit((u8)*at);
}

static _Noreturn void fail_here(const struct lexer *lexer, const char *detail) {
    lexer->planner->position = lexer->token.position;
    planner_fail(lexer->planner, STATUS_INVALID_EXPRESSION, "%s", detail);
}

static void move_start(struct lexer *lexer, const char *start) {
    for (const char *at = lexer->token.start; at < start && !lexer->keeps_position; at++)
        lexer->token.position += (*at & 0xC0) != 0x80;
    lexer->token.start = start;
}

// The length of the space that starts here, or 0. Pasted text brings Unicode's other spaces, and
// files bring byte order marks.
static int space_bytes(const struct lexer *lexer, const char *at) {
    const u8 *bytes = (const u8 *)at;
    if (*bytes < 0x80) return *at == ' ' || (*at >= '\t' && *at <= '\r');
    if (starts_with(lexer, at, "\xC2\xA0")) return 2;
    if (lexer->limit - at < 3 || (*bytes & 0xF0) != 0xE0) return 0;
    int code = (bytes[0] & 0x0F) << 12 | (bytes[1] & 0x3F) << 6 | (bytes[2] & 0x3F);
    bool is_space = (code >= 0x2000 && code <= 0x200B) || code == 0x202F || code == 0x205F ||
                    code == 0x2060 || code == 0x3000 || code == 0xFEFF;
    return is_space ? 3 : 0;
}

static const char *skip_blanks(struct lexer *lexer, const char *at) {
    while (at < lexer->limit) {
        int size_bytes = space_bytes(lexer, at);
        if (size_bytes) {
            at += size_bytes;
        } else if (starts_with(lexer, at, "--")) {
            while (at < lexer->limit && *at != '\n' && *at != '\r') at++;
        } else if (starts_with(lexer, at, "/*")) {
            move_start(lexer, at);
            int depth = 0; // comments nest
            do {
                if (at == lexer->limit)
                    fail_here(lexer, "This comment never ends. Close it with */.");
                int change = starts_with(lexer, at, "/*") - starts_with(lexer, at, "*/");
                depth += change;
                at += change ? 2 : 1;
            } while (depth);
        } else {
            break;
        }
    }
    return at;
}

static const char *skip_quoted(const struct lexer *lexer, const char *at) {
    char quote = *at;
    do {
        at = memchr(at + 1, quote, (size_t)(lexer->limit - at - 1));
        if (!at)
            fail_here(lexer, "This quote is never closed. Inside quotes, write a quote twice.");
        at++;
    } while (at < lexer->limit && *at == quote);
    return at;
}

static const char *skip_digits(const struct lexer *lexer, const char *at) {
    if (!is_digit_at(lexer, at)) return at;
    while (is_digit_at(lexer, at) || (is_digit_at(lexer, at + 1) && *at == '_')) at++;
    return at;
}

static const char *skip_number(const struct lexer *lexer, const char *at) {
    at = skip_digits(lexer, at);
    if (at < lexer->limit && *at == '.') at = skip_digits(lexer, at + 1);
    if (lexer->limit - at < 2 || ascii_lower((u8)*at) != 'e') return at;
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    return is_digit_at(lexer, exponent) ? skip_digits(lexer, exponent) : at;
}

static const char *skip_word(const struct lexer *lexer, const char *at) {
    while (at < lexer->limit && (is_word_byte(*at) || *at == '$') && !space_bytes(lexer, at)) at++;
    return at;
}

static const char *skip_symbol(const struct lexer *lexer, const char *at) {
    static const char symbols[][5] = {"<->", "<=>", "!~~*", "!~~", "~~*", "~~~", "->>", "!~*",
                                      "~*",  "<=",  ">=",   "<>",  "!=",  "==",  "||",  "::",
                                      "//",  "**",  "->",   ":=",  "=>",  "<<",  ">>",  "!~",
                                      "~~",  "^@",  "&&",   "@>",  "<@"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (!starts_with(lexer, at, symbols[i])) continue;
        size_t size_bytes = strlen(symbols[i]);
        if ((size_t)(lexer->limit - at) >= size_bytes && memcmp(at, symbols[i], size_bytes) == 0)
            return at + size_bytes;
    }
    return at + 1;
}

// E'...', in which a backslash escapes the next character.
static const char *skip_escaped(const struct lexer *lexer, const char *at) {
    for (at += 2; at < lexer->limit; at++) {
        if (*at == '\'' && !starts_with(lexer, at, "''")) return at + 1;
        if (*at == '\\' && at + 1 < lexer->limit && !(at[1] && strchr("bfnrt\\'\"", at[1])))
            fail_here(
                lexer,
                "In E'...', only the escapes \\b, \\f, \\n, \\r, \\t, \\\\ and \\' are supported.");
        at += *at == '\\' || *at == '\'';
    }
    fail_here(lexer, "This quote is never closed.");
}

// The length of the `$$` or `$tag$` that starts here, or 0.
static size_t dollar_quote_bytes(const char *at, const char *limit) {
    if (*at != '$') return 0;
    const char *end = at + 1;
    while (end < limit && is_word_byte(*end)) end++;
    return end < limit && *end == '$' && !is_ascii_digit((u8)at[1]) ? (size_t)(end - at + 1) : 0;
}

static const char *skip_dollar_quoted(const struct lexer *lexer, const char *at) {
    size_t quote_bytes = dollar_quote_bytes(at, lexer->limit);
    at = memmem(at + quote_bytes, (size_t)(lexer->limit - at) - quote_bytes, at, quote_bytes);
    if (!at) fail_here(lexer, "This string is never closed. End it as it starts, as in $$text$$.");
    return at + quote_bytes;
}

void lexer_advance(struct lexer *lexer) {
    struct token *token = &lexer->token;
    lexer->taken = token->stop;
    const char *at = skip_blanks(lexer, token->stop);
    move_start(lexer, at);
    if (at == lexer->limit) {
        token->kind = TOKEN_END;
        token->stop = at;
    } else if (*at == '\'' || *at == '"') {
        token->kind = *at == '"' ? TOKEN_QUOTED_NAME : TOKEN_STRING;
        token->stop = skip_quoted(lexer, at);
    } else if (starts_with(lexer, at, "e'") || starts_with(lexer, at, "E'")) {
        token->kind = TOKEN_STRING;
        token->stop = skip_escaped(lexer, at);
    } else if (dollar_quote_bytes(at, lexer->limit)) {
        token->kind = TOKEN_STRING;
        token->stop = skip_dollar_quoted(lexer, at);
    } else if (is_digit_at(lexer, at + (*at == '.'))) {
        token->kind = TOKEN_NUMBER;
        token->stop = skip_number(lexer, at);
    } else if (is_word_byte(*at) || (*at == '$' && at + 1 < lexer->limit && is_word_byte(at[1]))) {
        token->kind = *at == '$' ? TOKEN_PARAMETER : TOKEN_WORD;
        token->stop = skip_word(lexer, at);
    } else {
        token->kind = TOKEN_SYMBOL;
        token->stop = skip_symbol(lexer, at);
    }
}

struct lexer lexer_open(struct planner *planner, const char *text, size_t size_bytes) {
    struct lexer lexer = {planner, {TOKEN_END, 1, text, text}, text, .limit = text + size_bytes};
    lexer_advance(&lexer);
    return lexer;
}

struct token lexer_peek(const struct lexer *lexer) {
    struct lexer ahead = *lexer;
    lexer_advance(&ahead);
    return ahead.token;
}

bool token_is(struct token token, const char *spelling) {
    if (token.kind != TOKEN_WORD && token.kind != TOKEN_SYMBOL) return false;
    for (const char *at = token.start; at < token.stop; at++, spelling++)
        if (!*spelling || ascii_lower((u8)*at) != (u8)*spelling) return false;
    return !*spelling;
}

bool token_is_name(struct token token) {
    return token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED_NAME;
}

static bool spells(struct token token, const char *word, size_t size_bytes) {
    return token.kind == TOKEN_WORD && (size_t)(token.stop - token.start) == size_bytes &&
           strncasecmp(token.start, word, size_bytes) == 0;
}

bool token_is_among(struct token token, const char *words) {
    char word[LONGEST_KEYWORD_BYTES + sizeof " "];
    ptrdiff_t size_bytes = token.stop - token.start;
    if (token.kind != TOKEN_WORD || size_bytes > LONGEST_KEYWORD_BYTES) return false;
    for (ptrdiff_t i = 0; i < size_bytes; i++) word[i] = (char)ascii_lower((u8)token.start[i]);
    memcpy(word + size_bytes, " ", sizeof " ");
    for (const char *at = words; (at = strstr(at, word)); at++)
        if (at == words || at[-1] == ' ') return true;
    return false;
}

bool lexer_accept_words(struct lexer *lexer, const char *words) {
    struct lexer ahead = *lexer;
    for (size_t size_bytes; *words; words += size_bytes + (words[size_bytes] == ' ')) {
        size_bytes = strcspn(words, " ");
        if (!spells(ahead.token, words, size_bytes)) return false;
        lexer_advance(&ahead);
    }
    *lexer = ahead;
    return true;
}

bool lexer_accept(struct lexer *lexer, const char *spelling) {
    if (!token_is(lexer->token, spelling)) return false;
    lexer_advance(lexer);
    return true;
}

void lexer_expect(struct lexer *lexer, const char *spelling) {
    if (!lexer_accept(lexer, spelling))
        lexer_fail(lexer, arena_print(lexer->planner->arena, "\"%s\"", spelling));
}

const char *lexer_name(struct lexer *lexer) {
    if (!token_is_name(lexer->token)) lexer_fail(lexer, "a name");
    str name = token_text(lexer->planner->arena, lexer->token);
    if (strlen((const char *)name.data) != (size_t)name.length)
        fail_here(lexer, "A name cannot hold a NUL character.");
    lexer_advance(lexer);
    return (const char *)name.data;
}

void lexer_skip_brackets(struct lexer *lexer, char open, char close) {
    const char *at = lexer->token.start;
    int64_t depth = 0;
    do {
        if (at == lexer->limit) fail_here(lexer, "This bracket is never closed.");
        depth += (*at == open) - (*at == close);
        at = *at == '"' || *at == '\'' ? skip_quoted(lexer, at) : at + 1;
    } while (depth > 0);
    lexer->token.stop = at;
    lexer_advance(lexer);
}

void lexer_refuse(const struct lexer *lexer, const char *construct, const char *way_out) {
    fail_here(lexer,
              arena_print(lexer->planner->arena, "%s is not supported. %s", construct, way_out));
}

void lexer_fail(const struct lexer *lexer, const char *wanted) {
    struct token token = lexer->token;
    struct arena *arena = lexer->planner->arena;
    if (token.kind == TOKEN_END)
        fail_here(lexer, arena_print(arena, "The text ends where %s should come.", wanted));
    int shown = (int)LESSER(token.stop - token.start, QUOTED_TOKEN_BYTES);
    const char *found = arena_print(arena, "%.*s", shown, token.start);
    const char *hint = hint_about(HINT_TOKEN, found);
    fail_here(lexer, arena_print(arena, "Expected %s at character %d, but found `%s`.%s", wanted,
                                 token.position, found, hint ? hint : ""));
}

static char unescaped(char letter) {
    static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    const char *found = strchr(letters, letter);
    return found ? meanings[found - letters] : letter;
}

str token_text(struct arena *arena, struct token token) {
    bool is_quoted = token.kind == TOKEN_STRING || token.kind == TOKEN_QUOTED_NAME;
    bool has_dollars = is_quoted && *token.start == '$';
    bool has_escapes = is_quoted && ascii_lower((u8)*token.start) == 'e';
    size_t quote_bytes = has_dollars ? dollar_quote_bytes(token.start, token.stop) : is_quoted;
    const char *at = token.start + quote_bytes + (token.kind == TOKEN_PARAMETER || has_escapes);
    const char *stop = token.stop - quote_bytes;
    u8 *text = arena_allocate(arena, (size_t)(stop - at) + 1);
    i64 length = 0;
    for (; at < stop; at++) {
        bool is_escape = has_escapes && *at == '\\';
        at += is_escape || (is_quoted && !has_dollars && *at == *stop);
        text[length++] = (u8)(is_escape ? unescaped(*at) : *at);
    }
    return str_of(text, length);
}

const char *token_quote(struct arena *arena, const char *text, char quote) {
    char *made = arena_allocate(arena, 2 * strlen(text) + 3), *end = made;
    *end++ = quote;
    for (; *text; text++) {
        if (*text == quote) *end++ = quote;
        *end++ = *text;
    }
    *end = quote;
    return made;
}
