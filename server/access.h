// Who may ask: the token, and the checks that keep other sites' pages from using a browser to get
// in.
#pragma once

#include "server/request.h"

#include <sys/socket.h>

bool access_is_loopback(const struct sockaddr *address);
MUST_CHECK enum status access_check(const struct request *request, bool needs_token,
                                    struct error *error);
