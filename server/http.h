// The HTTP daemon: a thread for each connection, which takes its requests from headers to reply.
#pragma once

#include "server/request.h"

// Takes `listening_socket`, and borrows the rest until http_stop.
MUST_CHECK enum status http_start(const struct options *options, struct engine *engine,
                                  int listening_socket, struct server **out, struct error *error);
// Call engine_stop first. Gives the requests under way a moment to end, and closes every
// connection.
void http_stop(struct server *server);
