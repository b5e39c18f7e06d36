// The input is an inline array, which is validated, decoded and written.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    json_t *array = fuzz_parse(data, size_bytes);
    if (array) fuzz_run(json_pack("{s{s{so}}}", "from", "columns", "x", array));
    return 0;
}
