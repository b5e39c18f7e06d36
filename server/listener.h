// The listening socket.
#pragma once

#include "server/options.h"

#include <netdb.h>

struct listener {
    int socket; // the caller's
    char url[NI_MAXHOST + 32];
};

// Refuses any address but loopback unless there is a token.
MUST_CHECK enum status listener_open(const struct options *options, struct listener *out,
                                     struct error *error);
