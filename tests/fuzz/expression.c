// The input is an expression, tried as a column and as an aggregate over values of each kind.
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static json_t *columns(void) {
    // `y` is 0.5, -1e308 and NaN, sent as bytes to spare each run the encoder's search.
    static const char text[] =
        "{\"x\": [0, -9223372036854775808, null], \"s\": [\"\", \"é%_\", null],"
        " \"y\": {\"encoding\": \"plain\", \"type\": \"float64\","
        "       \"data\": \"AAAAAAAA4D+gyOuF88zh/wAAAAAAAPh/\"},"
        " \"b\": [true, false, null], \"l\": [[1, 2], [], null],"
        " \"r\": [{\"a\": 1}, {\"a\": 2}, null],"
        " \"d\": {\"type\": \"date\", \"values\": [\"2024-02-29\", \"0001-01-01\", null]},"
        " \"p\": {\"type\": \"decimal(15,2)\", \"values\": [\"0.10\", \"-99999.99\", null]}}";
    static json_t *parsed;
    if (!parsed) parsed = json_loads(text, 0, NULL);
    if (!parsed) abort();
    return json_incref(parsed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    json_t *text = json_stringn((const char *)data, size_bytes);
    for (int i = 0; text && i < 2; i++)
        fuzz_run(json_pack("{s{so} s[{s[O]}]}", "from", "columns", columns(), "steps",
                           i ? "aggregate" : "select", text));
    json_decref(text);
    return 0;
}
