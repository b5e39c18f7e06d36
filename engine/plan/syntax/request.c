#include "engine/plan/syntax/request.h"

#include "engine/column/zone.h"
#include "engine/plan/syntax/hints.h"

#include <string.h>

enum { MOST_TIMEOUT_MS = 600000, MOST_ID_BYTES = 200 };
enum { MOST_KEYS = 24 }; // a list of keys ends with an empty one

enum content {
    HOLDS_ANYTHING,
    HOLDS_NAME,
    HOLDS_NAMES,
    HOLDS_EXPRESSION,
    HOLDS_EXPRESSIONS,
    HOLDS_BOOL,
    HOLDS_COUNT,
    HOLDS_OBJECT,
    HOLDS_QUERY,
    HOLDS_PARAMETERS,
    HOLDS_SOURCE,
    HOLDS_STEPS,
    HOLDS_PLANS,
};

static const char *const content_words[] = {
    [HOLDS_NAME] = "a name, as a string",
    [HOLDS_NAMES] = "a list of names",
    [HOLDS_EXPRESSION] = "an expression, as a string",
    [HOLDS_EXPRESSIONS] = "a list of expressions, such as [\"a\", \"b + 1\"]",
    [HOLDS_BOOL] = "true or false",
    [HOLDS_COUNT] = "a whole number that is not negative",
    [HOLDS_OBJECT] = "an object",
    [HOLDS_QUERY] = "a query, as a string",
    [HOLDS_PARAMETERS] = "an object for $name, or a list for ? and $1",
    [HOLDS_SOURCE] = "the name of a table or view, a plan, or {\"columns\": ...}",
    [HOLDS_STEPS] = "a list of steps",
    [HOLDS_PLANS] = "an object of named plans",
};

struct key {
    const char *name;
    enum content content;
    bool is_required;
};

// Each row ends with a key that has no name. A step's first key is its verb.
static const struct key step_keys[][6] = {
    [VERB_FILTER] = {{"filter", HOLDS_EXPRESSION, true}},
    [VERB_SELECT] = {{"select", HOLDS_EXPRESSIONS, true}},
    [VERB_DERIVE] = {{"derive", HOLDS_EXPRESSIONS, true}},
    [VERB_AGGREGATE] = {{"aggregate", HOLDS_EXPRESSIONS, true}, {"by", HOLDS_EXPRESSIONS, false}},
    [VERB_HISTOGRAM] = {{"histogram", HOLDS_EXPRESSION, true},
                        {"bins", HOLDS_ANYTHING, true},
                        {"range", HOLDS_ANYTHING, true},
                        {"weight", HOLDS_EXPRESSION, false},
                        {"by", HOLDS_EXPRESSIONS, false}},
    [VERB_JOIN] = {{"join", HOLDS_SOURCE, true},
                   {"on", HOLDS_EXPRESSION, false},
                   {"using", HOLDS_NAMES, false},
                   {"how", HOLDS_NAME, false},
                   {"as", HOLDS_NAME, false}},
    [VERB_SORT] = {{"sort", HOLDS_EXPRESSIONS, true}},
    [VERB_LIMIT] = {{"limit", HOLDS_ANYTHING, false}, {"offset", HOLDS_ANYTHING, false}},
    [VERB_UNNEST] = {{"unnest", HOLDS_EXPRESSION, true}, {"as", HOLDS_NAME, true}},
    [VERB_UNION] = {{"union", HOLDS_SOURCE, true}},
};
static const struct key plan_keys[MOST_KEYS] = {
    {"from", HOLDS_SOURCE, false},    {"steps", HOLDS_STEPS, false},
    {"with", HOLDS_PLANS, false},     {"outputs", HOLDS_NAMES, false},
    {"sql", HOLDS_QUERY, false},      {"params", HOLDS_PARAMETERS, false},
    {"options", HOLDS_OBJECT, false}, {"schema", HOLDS_NAME, false}};
static const struct key inline_keys[MOST_KEYS] = {{"columns", HOLDS_OBJECT, true}};
static const struct key option_keys[MOST_KEYS] = {
    {"id", HOLDS_NAME, false},           {"timezone", HOLDS_NAME, false},
    {"timeout_ms", HOLDS_COUNT, false},  {"priority", HOLDS_NAME, false},
    {"spill", HOLDS_BOOL, false},        {"tier", HOLDS_NAME, false},
    {"graph", HOLDS_BOOL, false},        {"profile", HOLDS_BOOL, false},
    {"optimise", HOLDS_BOOL, false},     {"reorder_joins", HOLDS_BOOL, false},
    {"direct_index", HOLDS_BOOL, false}, {"skip_segments", HOLDS_BOOL, false},
    {"build_side", HOLDS_NAME, false},   {"shared_limit_bytes", HOLDS_COUNT, false},
    {"plan_cache", HOLDS_BOOL, false},   {"count_step", HOLDS_COUNT, false}};

static void check_plan(struct planner *planner, const json_t *plan, const char *pointer,
                       bool is_request);

static bool is_name(const json_t *value) {
    return json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value);
}

static bool holds(const json_t *value, enum content content) {
    switch (content) {
    case HOLDS_ANYTHING: return true;
    case HOLDS_NAME: return is_name(value);
    case HOLDS_QUERY:
    case HOLDS_EXPRESSION: return json_is_string(value);
    case HOLDS_PARAMETERS: return json_is_object(value) || json_is_array(value);
    case HOLDS_BOOL: return json_is_boolean(value);
    case HOLDS_COUNT: return json_is_number(value) && json_number_value(value) >= 0;
    case HOLDS_SOURCE: return is_name(value) || json_is_object(value);
    case HOLDS_OBJECT:
    case HOLDS_PLANS: return json_is_object(value);
    default: return json_is_array(value);
    }
}

static bool is_verb(const char *name) {
    for (size_t verb = 0; verb < COUNT_OF(step_keys); verb++)
        if (strcmp(step_keys[verb][0].name, name) == 0) return true;
    return false;
}

static _Noreturn void fail_unknown_key(struct planner *planner, const char *name,
                                       const struct key *keys, const char *what) {
    struct suggestion suggestion = {.word = name};
    const char *known = "";
    for (const struct key *key = keys; key->name; key++) {
        suggestion_offer(&suggestion, key->name);
        known =
            arena_print(planner->arena, "%s%s\"%s\"", known, key == keys ? "" : ", ", key->name);
    }
    const char *hint = hint_about(HINT_KEY, name);
    if (is_verb(name)) hint = " Each step is an object of its own in the list \"steps\".";
    planner_fail(planner, STATUS_INVALID_PLAN, "Unknown key \"%.200s\" in %s, which takes %s.%s",
                 name, what, known, hint ? hint : planner_hint(planner, &suggestion));
}

static void check_object(struct planner *planner, const json_t *object, const char *pointer,
                         const struct key *keys, const char *what);

static void check_source(struct planner *planner, const json_t *source, const char *pointer) {
    if (is_name(source)) return;
    if (json_object_get(source, "columns") && !json_object_get(source, "from"))
        check_object(planner, source, pointer, inline_keys, "a source of inline columns");
    else
        check_plan(planner, source, pointer, false);
}

static void check_elements(struct planner *planner, const json_t *list, const char *pointer,
                           enum content content) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *element = json_array_get(list, i);
        if (content != HOLDS_OBJECT && holds(element, content)) continue;
        planner->pointer = planner_element(planner, pointer, i);
        planner_poll(planner);
        if (!holds(element, content))
            planner_fail(planner, STATUS_INVALID_PLAN, "This entry must be %s.",
                         content_words[content]);
        const char *name = NULL;
        enum verb verb = request_verb(planner, element, &name);
        check_object(planner, element, planner->pointer, step_keys[verb], "this step");
    }
}

static void check_member(struct planner *planner, const json_t *value, const char *pointer,
                         const struct key *key) {
    if (!holds(value, key->content))
        planner_fail(planner, STATUS_INVALID_PLAN, "\"%s\" must be %s.", key->name,
                     content_words[key->content]);
    if (key->content == HOLDS_NAMES) check_elements(planner, value, pointer, HOLDS_NAME);
    if (key->content == HOLDS_EXPRESSIONS)
        check_elements(planner, value, pointer, HOLDS_EXPRESSION);
    if (key->content == HOLDS_STEPS) check_elements(planner, value, pointer, HOLDS_OBJECT);
    if (key->content == HOLDS_SOURCE) check_source(planner, value, pointer);
    if (key->content != HOLDS_PLANS) return;
    const char *name;
    json_t *plan;
    json_object_foreach((json_t *)value, name, plan)
        check_source(planner, plan, planner_member(planner, pointer, name));
}

static void check_object(struct planner *planner, const json_t *object, const char *pointer,
                         const struct key *keys, const char *what) {
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)object, name, value) {
        const struct key *key = keys;
        while (key->name && strcmp(key->name, name) != 0) key++;
        planner->pointer = planner_member(planner, pointer, name);
        if (!key->name) fail_unknown_key(planner, name, keys, what);
        check_member(planner, value, planner->pointer, key);
    }
    planner->pointer = pointer;
    for (const struct key *key = keys; key->name; key++)
        if (key->is_required && !json_object_get(object, key->name))
            planner_fail(planner, STATUS_INVALID_PLAN, "The key \"%s\" is missing from %s.",
                         key->name, what);
}

enum verb request_verb(struct planner *planner, const json_t *step, const char **name) {
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)step, key, value) for (size_t verb = 0;
                                                         verb < COUNT_OF(step_keys); verb++) {
        *name = step_keys[verb][0].name;
        if (strcmp(*name, key) == 0 || (verb == VERB_LIMIT && strcmp(key, "offset") == 0))
            return verb;
    }
    struct key verbs[COUNT_OF(step_keys) + 1] = {0};
    for (size_t verb = 0; verb < COUNT_OF(step_keys); verb++) verbs[verb] = step_keys[verb][0];
    if (json_object_size(step) == 0)
        planner_fail(planner, STATUS_INVALID_PLAN,
                     "This step is empty. Write one such as {\"filter\": \"x > 0\"}.");
    const char *misspelt = NULL;
    json_object_foreach((json_t *)step, key, value) {
        struct suggestion suggestion = {.word = key};
        for (const struct key *verb = verbs; verb->name; verb++)
            suggestion_offer(&suggestion, verb->name);
        if (!misspelt || suggestion.best) misspelt = key;
        if (suggestion.best) break;
    }
    planner->pointer = planner_member(planner, planner->pointer, misspelt);
    fail_unknown_key(planner, misspelt, verbs, "a step");
}

static void require_object(struct planner *planner, const json_t *plan, const char *pointer) {
    planner->pointer = pointer;
    if (!json_is_object(plan))
        planner_fail(planner, STATUS_INVALID_PLAN,
                     "A plan must be an object, such as {\"from\": \"table\", \"steps\": []}.");
}

static void check_plan(struct planner *planner, const json_t *plan, const char *pointer,
                       bool is_request) {
    require_object(planner, plan, pointer);
    check_object(planner, plan, pointer, plan_keys, "a plan");
    const json_t *outputs = json_object_get(plan, "outputs"),
                 *options = json_object_get(plan, "options");
    bool has_sql = json_object_get(plan, "sql");
    if (!outputs && !has_sql && !json_object_get(plan, "from"))
        planner_fail(
            planner, STATUS_INVALID_PLAN,
            "A plan needs \"sql\", or \"from\": a table, a view, a plan or inline columns.");
    if (has_sql && (outputs || json_object_get(plan, "from") || json_object_get(plan, "steps")))
        planner_fail(planner, STATUS_INVALID_PLAN,
                     "\"sql\" stands in place of \"from\", \"steps\" and \"outputs\". For steps "
                     "after a query, write \"from\": {\"sql\": ...}.");
    if (options)
        check_object(planner, options, planner_member(planner, pointer, "options"), option_keys,
                     "the options");
    if (!outputs) return;
    planner->pointer = planner_member(planner, pointer, "outputs");
    if (!is_request)
        planner_fail(
            planner, STATUS_INVALID_PLAN,
            "A nested plan or a view has one result. Use \"from\" in place of \"outputs\".");
    if (json_object_get(plan, "from") || json_object_get(plan, "steps") ||
        json_array_size(outputs) == 0)
        planner_fail(planner, STATUS_INVALID_PLAN,
                     "\"outputs\" names one or more entries of \"with\", in place of \"from\" and "
                     "\"steps\".");
}

void request_check(struct planner *planner, const json_t *plan, bool is_request) {
    check_plan(planner, plan, "", is_request);
}

int request_choice(struct planner *planner, const json_t *object, const char *pointer,
                   const char *key, const char *const *words, int fallback) {
    const char *word = json_string_value(json_object_get(object, key));
    if (!word) return fallback;
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], word) == 0) return i;
    const char *known = words[0];
    for (int i = 1; words[i]; i++)
        known =
            arena_print(planner->arena, "%s%s%s", known, words[i + 1] ? ", " : " or ", words[i]);
    planner->pointer = planner_member(planner, pointer, key);
    planner_fail(planner, STATUS_INVALID_PLAN, "\"%s\" must be %s, not \"%.200s\".", key, known,
                 word);
}

bool request_key_holds_expressions(const char *name) {
    if (strcmp(name, "sql") == 0) return true;
    for (size_t verb = 0; verb < COUNT_OF(step_keys); verb++)
        for (const struct key *key = step_keys[verb]; key->name; key++)
            if (key->name[0] == name[0] && strcmp(key->name, name) == 0)
                return key->content == HOLDS_EXPRESSION || key->content == HOLDS_EXPRESSIONS;
    return false;
}

bool request_option_shapes_plan(const char *name) {
    return strcmp(name, "id") != 0 && strcmp(name, "timeout_ms") != 0 &&
           strcmp(name, "priority") != 0;
}

static bool is_on(const json_t *options, const char *key) {
    return !json_is_false(json_object_get(options, key));
}

void request_options(struct planner *planner, const json_t *plan, struct plan_options *out) {
    static const char *const priorities[] = {"interactive", "normal", "batch", NULL};
    static const char *const tiers[] = {"auto", "interpreted", "compiled", NULL};
    static const char *const sides[] = {"auto", "left", "right", NULL};
    require_object(planner, plan, "");
    const json_t *options = json_object_get(plan, "options"),
                 *timeout = json_object_get(options, "timeout_ms"),
                 *counted = json_object_get(options, "count_step");
    planner->pointer = "/options";
    if (options)
        check_member(planner, options, "/options", &(struct key){"options", HOLDS_OBJECT, false});
    if (options) check_object(planner, options, "/options", option_keys, "the options");
    *out = (struct plan_options){
        .id = json_string_value(json_object_get(options, "id")),
        .timeout_ms = timeout ? (int64_t)ceil(LESSER(json_number_value(timeout), MOST_TIMEOUT_MS))
                              : MOST_TIMEOUT_MS,
        .priority =
            request_choice(planner, options, "/options", "priority", priorities, PRIORITY_NORMAL),
        .tier = request_choice(planner, options, "/options", "tier", tiers, TIER_AUTO),
        .build_side = request_choice(planner, options, "/options", "build_side", sides, BUILD_AUTO),
        .spill = is_on(options, "spill"),
        .graph = is_on(options, "graph"),
        .profile = json_is_true(json_object_get(options, "profile")),
        .optimise = is_on(options, "optimise"),
        .direct_index = is_on(options, "direct_index"),
        .reorder_joins = is_on(options, "reorder_joins"),
        .skip_segments = is_on(options, "skip_segments"),
        .plan_cache = is_on(options, "plan_cache") && !counted,
        .counted_step = counted ? (int)LESSER(json_number_value(counted), I32_MAX) : -1,
        .shared_limit_bytes = (int)LESSER(
            json_number_value(json_object_get(options, "shared_limit_bytes")), I32_MAX)};
    planner->pointer = "/options/timeout_ms";
    if (out->timeout_ms == 0)
        planner_fail(planner, STATUS_INVALID_PLAN,
                     "\"timeout_ms\" must be above 0. Leave it out for the limit of 10 minutes.");
    planner->pointer = "/options/timezone";
    const char *name = json_string_value(json_object_get(options, "timezone"));
    const struct zone *zone = name ? zone_find(name) : NULL;
    if (name && !zone)
        planner_fail(planner, STATUS_INVALID_PLAN,
                     "\"%.200s\" is not a time zone. " UNKNOWN_ZONE_ADVICE, name);
    if (zone) out->timezone = zone->name;
    planner->pointer = "/options/id";
    if (out->id && (!out->id[0] || strlen(out->id) > MOST_ID_BYTES))
        planner_fail(planner, STATUS_INVALID_PLAN, "\"id\" must have from 1 to %d bytes.",
                     MOST_ID_BYTES);
}
