// Times decoding encoding trees to device memory: build/decode-speed [backend] [rows] [pattern]
//
// The pattern is a regular expression for the cases to run, which are named as "dict 256 int32
// whole" is.
//
// A reply would spend its time on the way to the host, so this launches a plan's one pipeline
// itself, many times in a row, with a window of all rows. The values are then checked against the
// host's reader of trees.
#include "engine/column/tree.h"
#include "engine/run/execute/materialize.h"
#include "engine/run/query.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

enum { LAUNCHES = 20, ODD_OFFSET = 777, CHECKED_STRIDE = 97 };

static int64_t rows;
static u64 seed;

static u64 next_random(void) { return hash_word(++seed) >> 16; }

static void must(enum status status, const struct error *error) {
    if (status == STATUS_OK) return;
    fprintf(stderr, "%s\n", error->detail);
    exit(1);
}

// Any bytes are valid packed data, so random base64 digits will do.
static json_t *packed(const char *type, int width) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size_bytes = (size_t)((rows + BLOCK_ROWS - 1) / BLOCK_ROWS * BLOCK_ROWS / 8 * width);
    size_t length = (size_bytes + 2) / 3 * 4, padding = (3 - size_bytes % 3) % 3;
    char *text = heap_resize(NULL, length);
    for (size_t i = 0; i < length; i++) text[i] = digits[next_random() % 64];
    memset(text + length - padding, '=', padding);
    text[length - padding - 1] = 'A';
    json_t *tree =
        json_pack("{s:s, s:s, s:I, s:i, s:o}", "encoding", "bitpacked", "type", type, "length",
                  (json_int_t)rows, "bit_width", width, "data", json_stringn_nocheck(text, length));
    free(text);
    return tree;
}

static json_t *random_values(const char *type, int64_t count, u64 limit) {
    json_t *values = json_array();
    for (int64_t i = 0; i < count; i++)
        json_array_append_new(values, json_integer((json_int_t)(next_random() % limit)));
    return json_pack("{s:s, s:o}", "type", type, "values", values);
}

// One in each of `count` equal stretches, or with `are_ends` the last at the very end.
static json_t *rising(int64_t count, bool are_ends) {
    json_t *values = json_array();
    for (int64_t i = 0; i < count; i++) {
        int64_t at = rows / count * i + are_ends + (int64_t)(next_random() % (u64)(rows / count));
        json_array_append_new(values, json_integer(are_ends && i + 1 == count ? rows : at));
    }
    return values;
}

static json_t *patched(json_t *tree, const char *type, u64 limit, bool has_patches) {
    if (has_patches)
        json_object_set_new(tree, "patches",
                            json_pack("{s:o, s:o}", "indices", rising(rows / 100, false), "values",
                                      random_values(type, rows / 100, limit)));
    return tree;
}

static json_t *framed(json_t *child) {
    return json_pack("{s:s, s:i, s:o}", "encoding", "for", "reference", 50, "child", child);
}

struct workload {
    const char *name, *type;
    enum { FRAMED, DICTIONARY, ALP, RUNS } kind;
    int size; // a width in bits, or a number of runs
};

static const struct workload workloads[] = {
    {"for(bitpacked 6)", "int32", FRAMED, 6},     {"dict 256", "int32", DICTIONARY, 8},
    {"alp(for(bitpacked 10))", "int32", ALP, 10}, {"runend 100", "int32", RUNS, 100},
    {"dict 4096", "int32", DICTIONARY, 12},       {"runend 4000", "int32", RUNS, 4000},
    {"runend 1M", "int32", RUNS, 1000000},        {"for(bitpacked 6)", "int8", FRAMED, 6},
    {"for(bitpacked 6)", "int16", FRAMED, 6},     {"for(bitpacked 6)", "int64", FRAMED, 6},
    {"alp(for(bitpacked 10))", "int64", ALP, 10},
};

static json_t *tree_of(const struct workload *work, bool has_patches) {
    int64_t runs = LESSER(work->size, rows / 2);
    switch (work->kind) {
    case FRAMED:
        return framed(patched(packed(work->type, work->size), work->type, 70, has_patches));
    case ALP:
        return json_pack(
            "{s:s, s:i, s:i, s:o}", "encoding", "alp", "e", 2, "f", 0, "child",
            framed(patched(packed(work->type, work->size), work->type, 1 << 20, has_patches)));
    case DICTIONARY:
        return json_pack(
            "{s:s, s:o, s:o}", "encoding", "dict", "codes",
            patched(packed("uint32", work->size), "uint32", 1UL << work->size, has_patches),
            "values", random_values(work->type, 1L << work->size, I32_MAX));
    default:
        return json_pack("{s:s, s:o, s:o}", "encoding", "runend", "ends", rising(runs, true),
                         "values", random_values(work->type, runs, I32_MAX));
    }
}

static void check(struct execution *execution, const struct pipeline *pipeline,
                  const struct stored *stored, struct error *error) {
    size_t value_bytes = (size_t)storage_bytes(stored->storage);
    u8 *values = heap_resize(NULL, value_bytes * (size_t)execution->batch_rows);
    execution->engine->device->download(execution_stream(execution), values,
                                        execution_address(execution, stored->data),
                                        (int64_t)value_bytes * execution->batch_rows);
    must(execution_wait(execution, error), error);
    const struct node *root = pipeline->inputs[0].segments[0]->host.data;
    for (int64_t row = 0; row < execution->batch_rows; row += CHECKED_STRIDE) {
        i128 wanted = tree_cell(root, row).value;
        if (memcmp(values + (size_t)row * value_bytes, &wanted, value_bytes) != 0)
            must(error_set(error, STATUS_INTERNAL, "Row %ld is wrong.", row), error);
    }
    free(values);
}

static f64 launch_ms(struct execution *execution, const struct pipeline *pipeline, int launches,
                     struct error *error) {
    bool must_wait;
    int64_t start_us = clock_now_us();
    for (int i = 0; i < launches; i++)
        must(pipeline_launch(execution, pipeline, &must_wait, error), error);
    must(execution_wait(execution, error), error);
    return (f64)(clock_now_us() - start_us) / 1000 / launches;
}

static void measure(struct engine *engine, json_t *tree) {
    struct error error = {0};
    struct query query = {0};
    json_t *plan = json_pack("{s:{s:{s:o}}, s:{s:b}}", "from", "columns", "x", tree, "options",
                             "graph", false);
    must(query_open(&query, engine, plan, (struct client){0}, false, &error), &error);
    struct execution *execution = &query.execution;
    const struct output_plan *output = query.physical->outputs;
    const struct pipeline *pipeline = query.physical->tasks[0].pipeline;
    must(admission_reserve(query.entrant, pool_limit_bytes(engine->device_pool), NULL, &error),
         &error);
    must(execution_begin(execution, &error), &error);
    execution->sizes.of[output->batch].room = execution->batch_rows =
        sizes_rows(&execution->sizes, output->source_rows);
    for (enum tier tier = TIER_COMPILED; tier >= TIER_INTERPRETED; tier--) {
        query.plan->options.tier = tier;
        must(execution_place(execution, output->relation->buffer, &error), &error);
        struct buffer *decoded = &execution->buffers[output->relation->buffer].buffer;
        engine->device->zero(execution_stream(execution), decoded->data, decoded->size_bytes);
        launch_ms(execution, pipeline, 1, &error);
        check(execution, pipeline, output->relation->columns, &error);
        f64 a = launch_ms(execution, pipeline, LAUNCHES, &error),
            b = launch_ms(execution, pipeline, LAUNCHES, &error),
            c = launch_ms(execution, pipeline, LAUNCHES, &error);
        printf(" %7.3f", GREATER(LESSER(a, b), LESSER(GREATER(a, b), c)));
    }
    query_close(&query);
    json_decref(plan);
}

enum layout { LAYOUT_WHOLE, LAYOUT_SLICED, LAYOUT_PATCHED, LAYOUTS };
static const char *const layout_names[] = {"whole", "sliced", "1% patches"};

static bool is_wanted(const regex_t *pattern, const struct workload *work, enum layout layout) {
    char name[80];
    snprintf(name, sizeof name, "%s %s %s", work->name, work->type, layout_names[layout]);
    return (layout != LAYOUT_PATCHED || work->kind != RUNS) &&
           regexec(pattern, name, 0, NULL, 0) == 0;
}

static void measure_row(struct engine *engine, const struct workload *work,
                        const regex_t *pattern) {
    bool has_any = false;
    for (enum layout layout = LAYOUT_WHOLE; layout < LAYOUTS; layout++)
        has_any |= is_wanted(pattern, work, layout);
    if (!has_any) return;
    printf("%-23s %-6s", work->name, work->type);
    for (enum layout layout = LAYOUT_WHOLE; layout < LAYOUTS; layout++) {
        if (!is_wanted(pattern, work, layout)) {
            printf("%16s", "");
            continue;
        }
        json_t *tree = tree_of(work, layout == LAYOUT_PATCHED);
        if (layout == LAYOUT_SLICED)
            tree = json_pack("{s:s, s:i, s:I, s:o}", "encoding", "slice", "start", ODD_OFFSET,
                             "stop", (json_int_t)rows, "child", tree);
        measure(engine, tree);
    }
    printf("\n");
    fflush(stdout);
}

int main(int count, char **arguments) {
    struct error error = {0};
    struct engine *engine;
    struct engine_options options = {.backend = count > 1 ? arguments[1] : "auto",
                                     .device_memory.fraction = 0.9,
                                     .host_memory.fraction = 0.8};
    rows = count > 2 ? (int64_t)strtod(arguments[2], NULL) : 100000000;
    regex_t pattern;
    if (regcomp(&pattern, count > 3 ? arguments[3] : ".", REG_EXTENDED | REG_NOSUB))
        must(error_set(&error, STATUS_INVALID_EXPRESSION, "The pattern is malformed."), &error);
    must(engine_open(&options, &engine, &error), &error);
    printf("ms a launch, compiled then interpreted\n%-30s %15s %15s %15s\n", "tree",
           layout_names[LAYOUT_WHOLE], layout_names[LAYOUT_SLICED], layout_names[LAYOUT_PATCHED]);
    for (const struct workload *work = workloads; work < workloads + COUNT_OF(workloads); work++)
        measure_row(engine, work, &pattern);
    regfree(&pattern);
    engine_close(engine);
    return 0;
}
