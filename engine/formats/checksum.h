// A fast hash that notices damage and tells files apart. It is no defence against forgery.
#pragma once

#include <stdint.h>

// Chain calls by passing one's result as the next one's seed.
uint64_t checksum_bytes(const void *data, int64_t size_bytes, uint64_t seed);
uint64_t checksum_string(const char *string, uint64_t seed);
