// Times the device's own operations and the pools, and prints the median of each.
#include "engine/base/arena.h"
#include "engine/base/log.h"
#include "engine/memory/residency.h"
#include "tests/device/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SEGMENTS = 5000, SEGMENT_BYTES = 1500000, SHORT_RUNS = 1001, LONG_RUNS = 5 };

static const struct label label = {"cache", "speed", "scratch"};

static struct device *device;
static struct stream *stream;
static struct pool *pool, *host;
static struct error error;
static struct buffer on_host, on_device;
static struct sort_job job;
static struct movable *items[SEGMENTS];

static void require(enum status status) {
    if (status == STATUS_OK) return;
    fprintf(stderr, "%s\n", error.detail);
    exit(1);
}

static int compare(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

// With `size_bytes`, it also prints a rate.
static void measure(const char *name, int runs, void (*work)(int64_t), int64_t amount,
                    int64_t size_bytes) {
    int64_t times_us[SHORT_RUNS];
    for (int run = 0; run < runs; run++) {
        int64_t start_us = clock_now_us();
        work(amount);
        require(device->wait(stream, &error));
        times_us[run] = clock_now_us() - start_us;
    }
    qsort(times_us, (size_t)runs, sizeof *times_us, compare);
    int64_t median_us = times_us[runs / 2];
    printf("%-32s %11ld %9ld µs", name, amount, median_us);
    if (size_bytes) printf(" %8.1f GB/s", (double)size_bytes / 1000 / (double)median_us);
    printf("\n");
    fflush(stdout);
}

static void allocate(int64_t size_bytes) {
    struct buffer buffer;
    require(pool_acquire(pool, size_bytes, label, &buffer, &error));
    buffer_release(&buffer);
}

static void pin(int64_t count) {
    static const void *addresses[SEGMENTS];
    int64_t moved_bytes = 0;
    require(residency_pin(pool, stream, items, count, addresses, &moved_bytes, &error));
    residency_unpin(pool, items, count);
}

static void upload(int64_t size_bytes) {
    device->upload(stream, on_device.data, on_host.data, size_bytes);
}

static void upload_segments(int64_t size_bytes) {
    for (int64_t at = 0; at < size_bytes; at += SEGMENT_BYTES)
        device->upload(stream, (char *)on_device.data + at, (char *)on_host.data + at,
                       LESSER(size_bytes - at, SEGMENT_BYTES));
}

static void download(int64_t size_bytes) {
    device->download(stream, on_host.data, on_device.data, size_bytes);
}

static void zero(int64_t size_bytes) { device->zero(stream, on_device.data, size_bytes); }

static void prefix_sum(int64_t count) {
    device->prefix_sum(stream, on_device.data, count, job.scratch);
}

static void launches(int64_t count) {
    upload(64);
    while (count--) prefix_sum(1);
    download(64);
}

static void replayed(int64_t count) {
    static enum graph_use use;
    device->gather(stream, &use);
    launches(count);
}

static void updated(int64_t count) {
    static enum graph_use use;
    static int64_t turn;
    device->gather(stream, &use);
    upload(64);
    for (turn++; count--;) prefix_sum(1 + turn % 2);
    download(64);
}

static void sort(int64_t rows) {
    job.rows = rows;
    device->sort(stream, &job);
}

// Random words, and then strings like URLs that point into the same buffer.
static void measure_sorts(int64_t rows) {
    enum { TEXT_BYTES = 32 };
    struct buffer order, scratch;
    job = (struct sort_job){.keys = {1, {{on_device.data, 0, 0}}}, .rows = rows};
    require(pool_acquire(pool, device->sort_scratch_bytes(device, &job), label, &scratch, &error));
    require(pool_acquire(pool, 4 * rows, label, &order, &error));
    job.order = order.data, job.scratch = scratch.data, job.keys.key->bits = 64;
    measure("prefix sum, values", LONG_RUNS, prefix_sum, rows, 0);

    u64 seed = 0;
    for (int64_t row = 0; row < rows; row++) ((u64 *)on_host.data)[row] = random_next(&seed);
    upload(8 * rows);
    for (int64_t few = 4; few <= SMALL_SORT_ROWS; few *= 32)
        measure("sort words, rows", 101, sort, few, 0);
    measure("sort words, rows", LONG_RUNS, sort, rows, 0);

    for (int64_t row = 0, at = rows * (int64_t)sizeof(str); row < rows; row++, at += TEXT_BYTES) {
        int length = snprintf((char *)on_host.data + at, TEXT_BYTES, "https://site%ld.test/%ld",
                              random_below(&seed, 1000), random_below(&seed, 1000000));
        ((str *)on_host.data)[row] = str_of((u8 *)on_device.data + at, length);
    }
    upload(rows * (int64_t)(sizeof(str) + TEXT_BYTES));
    job.keys.key->bits = 0;
    measure("sort URLs, rows", 3, sort, rows, 0);
    buffer_release(&order);
    buffer_release(&scratch);
}

static void measure_pools(int64_t size_bytes) {
    static struct movable movables[SEGMENTS];
    measure("acquire and release, bytes", SHORT_RUNS, allocate, 4096, 0);
    measure("acquire and release, bytes", SHORT_RUNS, allocate, size_bytes, 0);
    for (int i = 0; i < SEGMENTS; i++) {
        items[i] = &movables[i];
        require(pool_acquire(host, 4096, label, &items[i]->host, &error));
    }
    measure("first pin, 4 KiB segments", 1, pin, SEGMENTS, 0);
    measure("pin and unpin, segments", SHORT_RUNS, pin, SEGMENTS, 0);
    for (int i = 0; i < SEGMENTS; i++) movable_release(items[i]);
}

// Two halves that take turns on a budget for one, so that each pin copies all of its half.
static void measure_returning(int64_t size_bytes, int64_t segment_bytes) {
    static struct movable movables[SEGMENTS];
    int64_t half = GREATER(LESSER(size_bytes / segment_bytes, SEGMENTS / 2), 1);
    struct pool *whole = pool;
    pool = pool_open(device, half * segment_bytes);
    for (int64_t i = 0; i < 2 * half; i++) {
        require(pool_acquire(host, segment_bytes, label, &movables[i].host, &error));
        memset(movables[i].host.data, 1, (size_t)segment_bytes);
    }
    static const char *const names[] = {"first copy, segments", "locking copy, segments",
                                        "locked copy, segments"};
    for (size_t turn = 0; turn < 2 * COUNT_OF(names); turn++) {
        for (int64_t i = 0; i < half; i++) items[i] = &movables[(int64_t)turn % 2 * half + i];
        measure(names[turn / 2], 1, pin, half, half * segment_bytes);
    }
    for (int64_t i = 0; i < 2 * half; i++) movable_release(&movables[i]);
    pool_close(pool);
    pool = whole;
}

static void measure_copies(int64_t size_bytes) {
    for (int64_t count = 1; count <= 8; count *= 8) {
        measure("round trip, plain kernels", SHORT_RUNS, launches, count, 0);
        measure("round trip, replayed kernels", SHORT_RUNS, replayed, count, 0);
        measure("round trip, updated kernels", SHORT_RUNS, updated, count, 0);
    }
    for (int64_t part_bytes = size_bytes >> 12; part_bytes <= size_bytes; part_bytes <<= 4) {
        measure("upload, bytes", LONG_RUNS, upload, part_bytes, part_bytes);
        measure("upload as segments, bytes", LONG_RUNS, upload_segments, part_bytes, part_bytes);
        measure("download, bytes", LONG_RUNS, download, part_bytes, part_bytes);
    }
    measure("zero, bytes", LONG_RUNS, zero, size_bytes, size_bytes);
}

int main(int count, char **arguments) {
    int64_t size_bytes = GREATER(count > 2 ? strtol(arguments[2], NULL, 10) : 1024, 1) << 20;
    long threads = count > 3 ? strtol(arguments[3], NULL, 10) : sysconf(_SC_NPROCESSORS_ONLN);
    struct device_options options = {.backend = count > 1 ? arguments[1] : "auto",
                                     .workers = workers_open((int)GREATER(threads, 1))};
    require(device_open(&options, &device, &error));
    require(device->stream_take(device, false, &stream, &error));
    printf("%s\n", device->model);
    pool = pool_open(device, device->free_bytes);
    host = pool_open(NULL, I64_MAX);
    require(pool_acquire(pool, size_bytes, label, &on_device, &error));
    require(pool_acquire(host, size_bytes, label, &on_host, &error));
    memset(on_host.data, 1, (size_t)size_bytes);

    measure_pools(size_bytes);
    measure_copies(size_bytes);
    measure_returning(size_bytes / 8, SEGMENT_BYTES / 8);
    measure_returning(size_bytes / 8, SEGMENT_BYTES);
    measure_sorts(size_bytes / 48);

    buffer_release(&on_device);
    buffer_release(&on_host);
    pool_close(pool);
    pool_close(host);
    device->stream_give(stream);
    device->close(device);
    workers_close(options.workers);
    return 0;
}
