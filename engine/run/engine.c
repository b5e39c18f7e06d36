// Opens and closes the engine's parts.
#include "engine/base/cgroup.h"
#include "engine/device/pages.h"
#include "engine/lower/scan/cuts.h"
#include "engine/memory/footprint.h"
#include "engine/run/host_admission.h"
#include "engine/run/plan_cache.h"
#include "engine/run/sizing/history.h"
#include "engine/run/state.h"
#include "engine/schedule/admission.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/statvfs.h>

enum { RUNNING_PLANS = 64 };

static int usable_cores(void) {
    cpu_set_t cores;
    int64_t count = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
    int64_t quota = cgroup_read_limits("").cores;
    return (int)LESSER(count, quota);
}

static int64_t budget_bytes(struct budget budget, int64_t whole_bytes) {
    return budget.size_bytes ? budget.size_bytes : (int64_t)(budget.fraction * (double)whole_bytes);
}

// A device that reads the host's memory takes its budget out of the host's, unless each is given
// as a size.
static void open_device_pool(struct engine *engine, const struct engine_options *options) {
    struct device *device = engine->device;
    int64_t host_bytes = pool_limit_bytes(engine->host_pool);
    int64_t size_bytes = budget_bytes(options->device_memory,
                                      device->reads_host ? host_bytes / 2 : device->free_bytes);
    engine->device_pool = pool_open(device, size_bytes);
    if (device->reads_host &&
        !(options->device_memory.size_bytes && options->host_memory.size_bytes))
        pool_set_limit(engine->host_pool, host_bytes - LESSER(size_bytes, host_bytes / 8 * 7));
}

static void open_disk_pool(struct engine *engine, const struct engine_options *options) {
    struct statvfs disk = {0};
    int64_t size_bytes = 0;
    if (options->store_directory) {
        text_print(&engine->spill_folder, "%s/scratch", options->store_directory);
        (void)statvfs(engine->spill_folder.data, &disk);
        size_bytes = options->has_spill_size ? options->spill_bytes
                                             : (int64_t)(disk.f_bavail * disk.f_frsize / 2);
    }
    engine->disk_pool = pool_open_disk(size_bytes);
}

static enum status open_parts(struct engine *engine, const struct engine_options *options,
                              struct error *error) {
    engine->workers = workers_open(options->threads ? options->threads : usable_cores());
    engine->history = history_open();
    engine->host_pool = pool_open(NULL, budget_bytes(options->host_memory, pages_total_bytes()));
    engine->cuts = cut_cache_open(engine->host_pool);
    struct catalog_options catalog = {options->data_directory, options->store_directory,
                                      engine->host_pool,       engine->workers,
                                      options->cache_bytes,    options->unpacked_limit_bytes};
    enum status status = catalog_open(&catalog, &engine->catalog, error);
    if (status != STATUS_OK) return status;

    struct text kernels = {0};
    if (options->store_directory) text_print(&kernels, "%s/kernels", options->store_directory);
    status = device_open(&(struct device_options){options->backend, options->device_ordinal,
                                                  engine->workers, kernels.data},
                         &engine->device, error);
    text_release(&kernels);
    if (status != STATUS_OK) return status;
    open_device_pool(engine, options);
    open_disk_pool(engine, options);
    engine->footprint = footprint_open(engine->host_pool, engine->device_pool);
    engine->plans = plan_cache_open(engine->catalog);
    catalog_suit_device(engine->catalog, engine->device_pool, engine->device->reads_host);
    engine->admission =
        admission_open(engine->device_pool, host_reservable_bytes(engine), RUNNING_PLANS);
    log_line("backend %s (%s), with %s of device memory, %s of host memory and %d threads",
             engine->device->backend, engine->device->model,
             size_text(pool_limit_bytes(engine->device_pool)).text,
             size_text(pool_limit_bytes(engine->host_pool)).text, workers_count(engine->workers));
    return STATUS_OK;
}

enum status engine_open(const struct engine_options *options, struct engine **out,
                        struct error *error) {
    struct engine *engine = heap_allocate(sizeof *engine);
    enum status status = open_parts(engine, options, error);
    *out = status == STATUS_OK ? engine : NULL;
    if (status != STATUS_OK) engine_close(engine);
    return status;
}

void engine_stop(struct engine *engine) { admission_stop(engine->admission); }

void engine_close(struct engine *engine) {
    if (!engine) return;
    if (engine->admission) admission_close(engine->admission);
    plan_cache_close(engine->plans);
    cut_cache_close(engine->cuts);
    catalog_close(engine->catalog);
    if (engine->device_pool) pool_close(engine->device_pool);
    if (engine->device) engine->device->close(engine->device);
    pool_close(engine->host_pool);
    pool_close(engine->disk_pool);
    footprint_close(engine->footprint);
    text_release(&engine->spill_folder);
    history_close(engine->history);
    workers_close(engine->workers);
    free(engine);
}

const char *engine_backend(const struct engine *engine) { return engine->device->backend; }

bool engine_is_lost(struct engine *engine) { return engine->device->is_lost(engine->device); }

json_t *engine_plans(struct engine *engine) { return admission_list(engine->admission); }

enum status engine_cancel(struct engine *engine, const char *id, struct client client,
                          struct error *error) {
    return admission_cancel(engine->admission, id, client.only_reads, error);
}

json_t *engine_memory(struct engine *engine) {
    json_t *memory = pool_describe(engine->device_pool);
    json_object_set_new(memory, "host", pool_describe(engine->host_pool));
    json_object_set_new(memory, "disk", pool_describe(engine->disk_pool));
    return memory;
}

json_t *engine_kernel_counts(struct engine *engine) {
    struct device *device = engine->device;
    struct kernel_counts counts =
        device->has_warps ? device->kernel_counts(device) : (struct kernel_counts){0};
    return json_pack("{sI sI sI sI}", "memory", (json_int_t)counts.memory_hits, "disk",
                     (json_int_t)counts.disk_hits, "compiled", (json_int_t)counts.compiled,
                     "failed", (json_int_t)counts.failed);
}

json_t *engine_plan_cache_counts(struct engine *engine) {
    struct plan_cache_counts counts = plan_cache_counts(engine->plans);
    return json_pack("{sI sI}", "hit", (json_int_t)counts.hits, "miss", (json_int_t)counts.misses);
}
