extern "C" {
#include "engine/formats/checksum.h"
}

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

#include <cstring>

uint64_t checksum_bytes(const void *data, int64_t size_bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(data, size_bytes, seed);
}

uint64_t checksum_string(const char *string, uint64_t seed) {
    return XXH3_64bits_withSeed(string, strlen(string), seed);
}
