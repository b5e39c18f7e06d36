// The input says how to damage a file of the column cache: a length to cut it to, then pairs of a
// place and a byte. Reading it must miss, or give back exactly what was saved.
#include "tests/fuzz/fuzz.h"

#include "engine/base/file.h"
#include "engine/catalog/cache/disk_cache.h"
#include "engine/column/encode/encode.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FILE_LIMIT_BYTES = 1 << 16 };
static const struct label label = {"table t", "x", "column"};
static const struct cache_key key = {7, (const uint64_t[]){1, 2}, 2};
static char folder[] = P_tmpdir "/sluice-fuzz-XXXXXX", path[256], saved[FILE_LIMIT_BYTES];
static int64_t saved_bytes;
static struct disk_cache *cache;
static struct vector *original;

static void clean_up(void) {
    unlink(path);
    rmdir(folder);
}

static void set_up(void) {
    struct pool *host = pool_open(NULL, 1L << 28);
    struct workers *workers = workers_open(1);
    struct error error = {0};
    struct array strings = {type_of(TYPE_STRING), 2, .storage = STORAGE_STRING,
                            .values = "ab\0\0\0\0\0\0\0", .offsets = (int64_t[]){0, 1, 2}};
    static i32 codes[500] = {1, 0, 1};
    struct array column = {strings.type, COUNT_OF(codes), .storage = STORAGE_I32, .values = codes,
                           .dictionary = &strings};
    struct encoder *encoder = encoder_open(host, label, 2);
    encoder_keep_notes(encoder);
    if (!mkdtemp(folder) || atexit(clean_up) || encoder_add(encoder, 0, &column, 0, &error) ||
        encoder_add(encoder, 1, &column, 0, &error) ||
        encoder_finish(encoder, workers, NULL, &original, &error))
        abort();
    encoder_close(encoder);
    cache = cache_open(folder, 1 << 20, host, workers);
    cache_save(cache, key, original, label, NULL);

    glob_t found;
    snprintf(path, sizeof path, "%s/*", folder);
    if (glob(path, 0, NULL, &found)) abort();
    snprintf(path, sizeof path, "%s", found.gl_pathv[0]);
    globfree(&found);
    int descriptor = open(path, O_RDONLY);
    saved_bytes = read(descriptor, saved, sizeof saved);
    close(descriptor);
}

static bool is_same(const struct segment *a, const struct segment *b) {
    return a->length == b->length && a->statistics.high == b->statistics.high &&
           a->bytes.host.size_bytes == b->bytes.host.size_bytes &&
           !memcmp(a->bytes.host.data, b->bytes.host.data, (size_t)a->bytes.host.size_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    static char damaged[FILE_LIMIT_BYTES];
    if (!cache) set_up();
    if (size_bytes < 3) return 0;
    memcpy(damaged, saved, sizeof damaged);
    for (size_t i = 3; i + 3 <= size_bytes; i += 3)
        damaged[(data[i] | data[i + 1] << 8) % saved_bytes] = (char)data[i + 2];
    int64_t length = data[0] & 1 ? (data[1] | data[2] << 8) : saved_bytes;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (!file_write(descriptor, damaged, length)) abort();
    close(descriptor);

    struct loaded loaded;
    struct error error = {0};
    if (cache_load(cache, key, label, data[0] & 2, NULL, NULL, &loaded, &error) != STATUS_OK)
        abort();
    const struct vector *vector = loaded.vector;
    bool is_whole = length >= saved_bytes && !memcmp(damaged, saved, (size_t)saved_bytes);
    if (vector ? vector->segment_count != 2 ||
                     (!loaded.mapping &&
                      memcmp(vector->notes, original->notes, (size_t)original->notes_bytes) != 0) ||
                     !is_same(&vector->segments[0], &original->segments[0]) ||
                     !is_same(&vector->segments[1], &original->segments[1]) ||
                     !is_same(&vector->dictionary->strings, &original->dictionary->strings)
               : is_whole)
        abort();
    loaded_release(&loaded);
    return 0;
}
