// Counts requests and plans, and tells the counts in Prometheus's text format. Any thread may call.
#pragma once

#include "server/request.h"

// Release with free.
struct metrics *metrics_open(void);
// For a request that has ended, with its reply whole or not.
void metrics_count(const struct request *request, bool is_whole);
void metrics_print(struct server *server, struct text *out);
