#include "engine/base/status.h"

#include "engine/base/text.h"

#include <stdio.h>

static const struct {
    const char *code;
    int http;
} descriptions[] = {
#define X(name, code, http) {code, http},
    STATUSES(X)
#undef X
};

const char *status_code(enum status status) { return descriptions[status].code; }

int status_http(enum status status) { return descriptions[status].http; }

enum status error_vset(struct error *error, enum status status, const char *format,
                       va_list arguments) {
    // Built apart, because the arguments may quote the error's old detail.
    struct error fresh = {.status = status};
    vsnprintf(fresh.detail, sizeof fresh.detail, format, arguments);
    utf8_repair(fresh.detail);
    return error_move(&fresh, error);
}

enum status error_set(struct error *error, enum status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, status, format, arguments);
    va_end(arguments);
    return status;
}

enum status error_locate(struct error *error, struct origin origin) {
    if (!error->pointer[0] && origin.pointer) {
        snprintf(error->pointer, sizeof error->pointer, "%s", origin.pointer);
        utf8_repair(error->pointer);
    }
    if (!error->position) error->position = origin.position;
    return error->status;
}

enum status error_move(struct error *from, struct error *to) {
    error_release(to);
    *to = *from;
    *from = (struct error){0};
    return to->status;
}

void error_release(struct error *error) {
    json_decref(error->extra);
    *error = (struct error){0};
}
