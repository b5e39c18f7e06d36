// What a fallible call returns, and the caller's error that it fills.
#pragma once

#include <jansson.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

// X(NAME, the reply's `code`, its HTTP status)
#define STATUSES(X)                                                                                \
    X(OK, "ok", 200)                                                                               \
    X(INVALID_JSON, "invalid_json", 400)                                                           \
    X(INVALID_PLAN, "invalid_plan", 400)                                                           \
    X(INVALID_EXPRESSION, "invalid_expression", 400)                                               \
    X(UNKNOWN_COLUMN, "unknown_column", 400)                                                       \
    X(TYPE_MISMATCH, "type_mismatch", 400)                                                         \
    X(INVALID_ARRAY, "invalid_array", 400)                                                         \
    X(INVALID_FILE, "invalid_file", 400)                                                           \
    X(INVALID_REQUEST, "invalid_request", 400)                                                     \
    X(CANNOT_SPLIT, "cannot_split", 400)                                                           \
    X(UNAUTHORIZED, "unauthorized", 401)                                                           \
    X(FORBIDDEN, "forbidden", 403)                                                                 \
    X(UNKNOWN_TABLE, "unknown_table", 404)                                                         \
    X(NOT_FOUND, "not_found", 404)                                                                 \
    X(METHOD_NOT_ALLOWED, "method_not_allowed", 405)                                               \
    X(NOT_ACCEPTABLE, "not_acceptable", 406)                                                       \
    X(CONFLICT, "conflict", 409)                                                                   \
    X(CANCELLED, "cancelled", 409)                                                                 \
    X(LIMIT_EXCEEDED, "limit_exceeded", 413)                                                       \
    X(OVERFLOW, "overflow", 422)                                                                   \
    X(INVALID_VALUE, "invalid_value", 422)                                                         \
    X(INTERNAL, "internal", 500)                                                                   \
    X(RESTART, "restart", 0) /* never leaves engine/run: an execution must begin again */          \
    X(BUSY, "busy", 503)                                                                           \
    X(DEVICE_LOST, "device_lost", 503)                                                             \
    X(TIMEOUT, "timeout", 504)                                                                     \
    X(OUT_OF_MEMORY, "out_of_memory", 507)                                                         \
    X(DISK_FULL, "disk_full", 507)

enum status {
#define X(name, code, http) STATUS_##name,
    STATUSES(X)
#undef X
};

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// Where in a plan something was written.
struct origin {
    const char *pointer; // a JSON Pointer, or NULL
    int position;        // the 1-based character in the expression, or 0
};

// What an OUT_OF_MEMORY error ran out of.
struct exhaustion {
    enum memory_tier { MEMORY_NONE, MEMORY_DEVICE, MEMORY_HOST, MEMORY_DISK } tier;
    bool is_refused;      // by the device or the system, though the budget had room
    int64_t wanted_bytes; // those in use, and those asked for
};

// Starts zeroed. Whoever declares one calls error_release.
struct error {
    enum status status;
    char detail[1024]; // valid UTF-8: the cause and the way out
    char pointer[512];
    int position;
    bool is_denial; // an object store refused access, which says nothing about the file
    struct exhaustion exhaustion;
    json_t *extra; // owned: further members of the problem reply, such as the memory report
};

// Replaces what `error` held, and returns `status`.
enum status error_set(struct error *error, enum status status, const char *format, ...)
    PRINTF_LIKE(3);
enum status error_vset(struct error *error, enum status status, const char *format,
                       va_list arguments);
// Says where a set error arose, unless it already says so. Returns its status.
enum status error_locate(struct error *error, struct origin origin);
// Replaces *to with *from, which is left empty. Returns the status.
enum status error_move(struct error *from, struct error *to);
void error_release(struct error *error);

const char *status_code(enum status status);
int status_http(enum status status);
