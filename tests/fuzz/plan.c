// The input is a whole plan.
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    fuzz_run(fuzz_parse(data, size_bytes));
    return 0;
}
