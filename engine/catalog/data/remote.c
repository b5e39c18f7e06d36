#include "engine/catalog/data/remote.h"

#include "engine/catalog/scan.h"

// A footer grows with its file.
enum { FOOTER_SHARE = 1024, LEAST_FOOTER_BYTES = 32 << 10, MOST_FOOTER_BYTES = 16 << 20 };

struct prefetch *remote_open_footers(struct bucket *bucket, const struct watch *watch) {
    struct prefetch *prefetch = prefetch_open(bucket, watch);
    prefetch_trust_single_requests(prefetch);
    return prefetch;
}

void remote_announce_footer(struct prefetch *prefetch, const struct input_file *file) {
    int64_t size_bytes = file->stamp.size_bytes;
    int64_t end_bytes = LESSER(LEAST_FOOTER_BYTES + size_bytes / FOOTER_SHARE, MOST_FOOTER_BYTES);
    end_bytes = LESSER(end_bytes, size_bytes);
    prefetch_add(prefetch, file, size_bytes - end_bytes, end_bytes);
}

// A file that cannot be opened again fails when it is read.
static void announce_stretch(struct prefetch *prefetch, struct table_state *table,
                             const struct run *run, struct table_stretch stretch,
                             const struct wanted_leaf *leaves, int count) {
    struct source *source = table->members[stretch.member].source;
    struct error ignored = {0};
    if (!source->file.bucket || source_borrow_reader(source, &ignored) != STATUS_OK) {
        error_release(&ignored);
        return;
    }
    for (int i = 0; i < count; i++) {
        if (run->first_segment + run->segment_count <= leaves[i].first_segment) continue;
        struct file_scan scan;
        scan_open(&scan, table, leaves[i].part, 0, NULL);
        struct byte_range range = scan_locate(&scan, stretch);
        prefetch_add(prefetch, &source->file, range.offset, range.size_bytes);
    }
    source_return_reader(source);
}

struct prefetch *remote_announce(struct table_state *table, const struct wanted_leaf *leaves,
                                 int count, const struct watch *watch) {
    struct prefetch *prefetch = NULL;
    for (int i = 0; i < table->member_count; i++) {
        const struct source *source = table->members[i].source;
        if (!source->file.bucket) continue;
        if (!prefetch) prefetch = prefetch_open(source->file.bucket, watch);
        if (!source->is_confirmed) prefetch_add(prefetch, &source->file, 0, 0);
    }
    if (!prefetch) return NULL;
    int64_t first_segment = INT64_MAX;
    for (int i = 0; i < count; i++) first_segment = LESSER(first_segment, leaves[i].first_segment);
    for (const struct run *run = table->runs; run < table->runs + table->run_count; run++) {
        int64_t end_segment = run->first_segment + run->segment_count;
        const struct table_stretch *stretch = &table->stretches[run->first_stretch];
        for (int64_t row = stretch->first_row;
             end_segment > first_segment && row < table->table.segment_start[end_segment];
             stretch++) {
            announce_stretch(prefetch, table, run, *stretch, leaves, count);
            row += table->members[stretch->member].source->contents.groups[stretch->group].rows;
        }
    }
    return prefetch;
}

enum status remote_confirm(struct table_state *table, struct prefetch *prefetch, enum status status,
                           struct error *error) {
    status = prefetch_end(prefetch, status, error);
    for (int i = 0; prefetch && status == STATUS_OK && i < table->member_count; i++)
        table->members[i].source->is_confirmed = true;
    return status;
}
