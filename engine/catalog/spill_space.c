#include "engine/catalog/spill_space.h"

#include "engine/base/arena.h"
#include "engine/base/file.h"
#include "engine/base/text.h"
#include "engine/device/pages.h"
#include "engine/formats/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// A process may have only so many mappings, so each covers many extents.
enum { MAPPING_BYTES = 1 << 30 };

struct mapping_of_spill {
    struct mapping_of_spill *older;
    char *data;
    int64_t offset, size_bytes;
};

static int64_t whole_pages(int64_t size_bytes) {
    return (size_bytes + getpagesize() - 1) & -(int64_t)getpagesize();
}

static bool open_file(struct spill_space *space) {
    struct text path = {0};
    text_print(&path, "%s/spill-XXXXXX", space->folder);
    space->descriptor = mkostemp(path.data, O_CLOEXEC);
    if (space->descriptor >= 0) unlink(path.data);
    text_release(&path);
    return space->descriptor >= 0;
}

// With the lock held.
static bool add_stripe(struct spill_space *space, int64_t size_bytes, struct stripe *out) {
    struct mapping_of_spill *mapping = space->newest;
    if (!mapping || space->end + size_bytes > mapping->offset + mapping->size_bytes) {
        if (!mapping && !open_file(space)) return false;
        struct mapping_of_spill next = {mapping, NULL, space->end,
                                        GREATER(size_bytes, MAPPING_BYTES)};
        next.data = mmap(NULL, (size_t)next.size_bytes, PROT_READ, MAP_SHARED, space->descriptor,
                         next.offset);
        if (next.data == MAP_FAILED && !mapping) close(space->descriptor);
        if (next.data == MAP_FAILED) return false;
        *(mapping = space->newest = heap_allocate(sizeof next)) = next;
    }
    *out = (struct stripe){mapping->data + (space->end - mapping->offset), space->end, size_bytes};
    space->end += size_bytes;
    return true;
}

// Gives the extent its place in the file. With the lock held.
static bool place(struct extent *extent, struct stripe *stripe) {
    struct stripe own = {0}, *room = stripe ?: &own;
    int64_t size_bytes = whole_pages(extent->size_bytes);
    if (room->size_bytes < size_bytes &&
        !add_stripe(extent->space, size_bytes * (stripe ? STRIPE_EXTENTS : 1), room))
        return false;
    extent->data = room->data;
    extent->offset = room->offset;
    *room = (struct stripe){room->data + size_bytes, room->offset + size_bytes,
                            room->size_bytes - size_bytes};
    return true;
}

static enum status write_out(struct extent *extent, const char *bytes, struct stripe *stripe,
                             struct error *error) {
    struct spill_space *space = extent->space;
    enum status status = pool_charge(space->disk, whole_pages(extent->size_bytes), space->label,
                                     &extent->buffer, error);
    if (status != STATUS_OK) return status;
    pthread_mutex_lock(&space->lock);
    extent->is_on_disk = place(extent, stripe);
    pthread_mutex_unlock(&space->lock);
    ssize_t count = extent->is_on_disk ? 0 : -1;
    for (int64_t done = 0; count >= 0 && done < extent->size_bytes; done += count)
        count = pwrite(space->descriptor, bytes + done, (size_t)(extent->size_bytes - done),
                       extent->offset + done);
    if (count < 0 && file_error("write spilled rows to the store", error) == STATUS_DISK_FULL)
        return pool_refuse_as_full(space->disk, extent->size_bytes, space->label, error);
    if (count < 0) return error->status;
    extent->checksum = checksum_bytes(bytes, extent->size_bytes, 0);
    space->written_bytes += extent->size_bytes;
    return STATUS_OK;
}

enum status extent_make(struct spill_space *space, struct buffer *bytes, bool to_disk,
                        struct stripe *stripe, struct extent *out, struct error *error) {
    struct buffer taken = *bytes;
    *bytes = (struct buffer){0};
    *out = (struct extent){space, taken.data, .size_bytes = taken.size_bytes};
    if (!to_disk || !taken.size_bytes) {
        out->buffer = taken;
        space->host_bytes += taken.size_bytes;
        return STATUS_OK;
    }
    enum status status = write_out(out, taken.data, stripe, error);
    buffer_release(&taken);
    if (status != STATUS_OK) extent_release(out);
    return status;
}

enum status extent_check(const struct extent *extent, struct error *error) {
    if (!extent->is_on_disk) return STATUS_OK;
    // A page that cannot be read is an error here, where touching it would be a signal.
    bool is_read = !madvise((void *)extent->data, (size_t)extent->size_bytes, MADV_POPULATE_READ) ||
                   errno == EINVAL;
    if (is_read && checksum_bytes(extent->data, extent->size_bytes, 0) == extent->checksum)
        return STATUS_OK;
    return error_set(error, STATUS_INTERNAL,
                     "Spilled rows came back from the store's disk damaged. Check that disk, and "
                     "run the plan again.");
}

void extent_unload(const struct extent *extent) {
    if (extent->is_on_disk) pages_unload(extent->data, extent->size_bytes);
}

void extents_release(struct extent *extents, int count) {
    // Each hole costs a good deal whatever its size, so neighbours share one.
    for (int i = 0; i < count;) {
        const struct extent *first = &extents[i];
        int64_t end = first->offset;
        for (; i < count && extents[i].is_on_disk && extents[i].offset == end; i++)
            end += whole_pages(extents[i].size_bytes);
        // Where the file system cannot do this, the room comes back when the plan ends.
        if (!first->is_on_disk)
            i++;
        else if (fallocate(first->space->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                           first->offset, end - first->offset))
            while (first < extents + i) extent_unload(first++);
    }
    for (struct extent *extent = extents; extent < extents + count; extent++) {
        if (extent->buffer.data) extent->space->host_bytes -= extent->size_bytes;
        buffer_release(&extent->buffer);
        *extent = (struct extent){0};
    }
}

void extent_release(struct extent *extent) { extents_release(extent, 1); }

void spill_space_unload(const struct spill_space *space) {
    for (const struct mapping_of_spill *mapping = space->newest; mapping; mapping = mapping->older)
        pages_unload(mapping->data, mapping->size_bytes);
}

void spill_space_close(struct spill_space *space) {
    if (space->newest) close(space->descriptor);
    for (struct mapping_of_spill *mapping; (mapping = space->newest); free(mapping)) {
        space->newest = mapping->older;
        munmap(mapping->data, (size_t)mapping->size_bytes);
    }
}
