// The program's settings, from its flags and SLUICE_ variables.
#pragma once

#include "engine/base/arena.h"
#include "engine/base/version.h"
#include "engine/engine.h"

// Its strings live in `arena`, the arguments or the environment.
struct options {
    struct arena arena;
    struct engine_options engine;
    const char *host, *port;
    const char *token, *read_token; // or NULL
    const char **origins;           // whose pages may call; ends with NULL
    const char *tls_cert, *tls_key; // the files' contents; both or neither
    int max_connections;
    int stall_timeout_s;
    int64_t max_json_bytes, max_upload_bytes;
};

// Exits after --help and --version. `out` starts zeroed; the caller releases its arena.
MUST_CHECK enum status options_parse(int count, char **arguments, struct options *out,
                                     struct error *error);
