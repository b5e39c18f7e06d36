#include "engine/device/pages.h"

#include "engine/base/cgroup.h"

#include <malloc.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    OWN_PAGES_FROM_BYTES = 8 << 10,
    PADDING_SHARE = 6,
    LEAST_MAPPING_BYTES = 16 * HUGE_PAGE_BYTES,
    MOST_SPARES = 128,
    MOST_SPARE_BYTES = 256 << 20,
};

struct extent {
    char *start;
    size_t size_bytes;
};

// Mapped memory that nobody has. Touching fresh pages costs as much as decoding into them, so what
// is released serves again. Buffers that are cut from one mapping also share its huge pages.
static struct {
    pthread_mutex_t lock;
    struct extent extents[MOST_SPARES + 1]; // the oldest first; no two touch
    int count;
    size_t size_bytes;
} spares = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t round_up(size_t size_bytes, size_t unit_bytes) {
    return (size_bytes + unit_bytes - 1) / unit_bytes * unit_bytes;
}

int64_t pages_own_bytes(int64_t size_bytes) {
    int64_t own_bytes = (int64_t)round_up((size_t)size_bytes, (size_t)getpagesize());
    bool wastes_little = own_bytes - size_bytes <= size_bytes / PADDING_SHARE;
    return size_bytes >= MAPPED_FROM_BYTES || (size_bytes >= OWN_PAGES_FROM_BYTES && wastes_little)
               ? own_bytes
               : 0;
}

// With the lock held.
static struct extent remove_spare(int place) {
    struct extent removed = spares.extents[place];
    memmove(&spares.extents[place], &spares.extents[place + 1],
            (size_t)(--spares.count - place) * sizeof removed);
    spares.size_bytes -= removed.size_bytes;
    return removed;
}

// Called with the lock, which it releases.
static void unmap_spares(size_t kept_bytes) {
    struct extent unwanted[MOST_SPARES + 1];
    int count = 0;
    while (spares.count > MOST_SPARES || spares.size_bytes > kept_bytes)
        unwanted[count++] = remove_spare(0);
    pthread_mutex_unlock(&spares.lock);
    while (count--) {
        ASAN_UNPOISON_MEMORY_REGION(unwanted[count].start, unwanted[count].size_bytes);
        munmap(unwanted[count].start, unwanted[count].size_bytes);
    }
}

static void add_spare(struct extent added) {
    ASAN_POISON_MEMORY_REGION(added.start, added.size_bytes);
    pthread_mutex_lock(&spares.lock);
    for (int i = spares.count - 1; i >= 0; i--) {
        struct extent other = spares.extents[i];
        bool is_before = other.start + other.size_bytes == added.start;
        if (!is_before && added.start + added.size_bytes != other.start) continue;
        if (is_before) added.start = other.start;
        added.size_bytes += remove_spare(i).size_bytes;
    }
    spares.extents[spares.count++] = added;
    spares.size_bytes += added.size_bytes;
    unmap_spares(MOST_SPARE_BYTES);
}

// The front of the smallest spare that is large enough, or NULL.
static char *take_spare(size_t size_bytes) {
    pthread_mutex_lock(&spares.lock);
    struct extent *best = NULL;
    for (struct extent *at = spares.extents; at < spares.extents + spares.count; at++)
        if (at->size_bytes >= size_bytes && (!best || at->size_bytes <= best->size_bytes))
            best = at;
    char *taken = best ? best->start : NULL;
    if (best) {
        *best = (struct extent){taken + size_bytes, best->size_bytes - size_bytes};
        spares.size_bytes -= size_bytes;
        if (!best->size_bytes) remove_spare((int)(best - spares.extents));
    }
    pthread_mutex_unlock(&spares.lock);
    return taken;
}

// Huge pages need an aligned start, so it maps more and gives the ends back.
static char *map_aligned(size_t size_bytes) {
    char *mapped = mmap(NULL, size_bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    size_t skipped_bytes = round_up((size_t)mapped, HUGE_PAGE_BYTES) - (size_t)mapped;
    char *data = mapped + skipped_bytes;
    if (skipped_bytes) munmap(mapped, skipped_bytes);
    munmap(data + size_bytes, HUGE_PAGE_BYTES - skipped_bytes);
    madvise(data, size_bytes, MADV_HUGEPAGE);
    return data;
}

void *pages_allocate(int64_t size_bytes) {
    size_t own_bytes = (size_t)pages_own_bytes(size_bytes);
    if (!own_bytes)
        return aligned_alloc(BUFFER_ALIGNMENT_BYTES,
                             round_up(size_bytes ? (size_t)size_bytes : 1, BUFFER_ALIGNMENT_BYTES));
    if (size_bytes < MAPPED_FROM_BYTES) return aligned_alloc((size_t)getpagesize(), own_bytes);

    char *data = take_spare(own_bytes);
    if (!data && own_bytes < LEAST_MAPPING_BYTES && (data = map_aligned(LEAST_MAPPING_BYTES)))
        add_spare((struct extent){data + own_bytes, LEAST_MAPPING_BYTES - own_bytes});
    if (!data && !(data = map_aligned(own_bytes))) {
        pages_trim();
        data = map_aligned(own_bytes);
    }
    if (data) ASAN_UNPOISON_MEMORY_REGION(data, own_bytes);
    return data;
}

void pages_trim(void) {
    pthread_mutex_lock(&spares.lock);
    unmap_spares(0);
    malloc_trim(0);
}

void pages_unload(const void *data, int64_t size_bytes) {
    size_t before_bytes = (size_t)data % (size_t)getpagesize();
    madvise((char *)data - before_bytes, before_bytes + (size_t)size_bytes, MADV_DONTNEED);
}

void pages_release(void *data, int64_t size_bytes) {
    struct extent released = {data, (size_t)pages_own_bytes(size_bytes)};
    if (size_bytes < MAPPED_FROM_BYTES)
        free(data);
    else if (size_bytes > MOST_SPARE_BYTES)
        munmap(data, released.size_bytes);
    else
        add_spare(released);
}

void pages_shrink(void *data, int64_t size_bytes, int64_t kept_bytes) {
    const int64_t start = pages_own_bytes(kept_bytes), end = pages_own_bytes(size_bytes);
    if (start < end) add_spare((struct extent){(char *)data + start, (size_t)(end - start)});
}

int64_t pages_total_bytes(void) {
    int64_t size_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    int64_t limit_bytes = cgroup_read_limits("").memory_bytes;
    return limit_bytes < size_bytes ? limit_bytes : size_bytes;
}

int64_t pages_resident_bytes(void) {
    char line[128] = {0}, *second = line;
    FILE *sizes = fopen("/proc/self/statm", "re");
    if (sizes && fgets(line, sizeof line, sizes)) second += strcspn(line, " ");
    if (sizes) fclose(sizes);
    return strtol(second, NULL, 10) * getpagesize();
}
