// Reading objects, ahead of need where that was announced.
#include "engine/formats/s3/bucket_state.hh"

#include <condition_variable>
#include <cstring>
#include <deque>
#include <utility>

using arrow::Status;

namespace {

// Neighbours are fetched together, and long ranges in parallel parts.
constexpr int64_t GAP_BYTES = 4 << 10, MOST_RANGE_BYTES = 4 << 20;
// What is fetched further ahead than the threads can decode only takes fresh memory.
constexpr int64_t BUDGET_SHARE = 8, THREAD_WINDOW_BYTES = 32 << 20, MOST_WINDOW_BYTES = 512 << 20;
constexpr auto WATCH_PERIOD = std::chrono::milliseconds(20);

struct announced_file;

struct range {
    enum state : uint8_t { WAITING, FETCHING, READY, GONE };

    announced_file *file;
    int64_t offset, size_bytes, unread_bytes;
    state now = WAITING;
    int readers = 0;
    Status failure = {};
    struct buffer bytes = {};
};

struct announced_file {
    std::string title;
    s3::object object;
    std::map<int64_t, range *> ranges; // by where they end
    int unfetched_count = 0;           // of those
    bool is_read_directly = false;
    // Asked for after the last request so far, while the tasks still work on what came.
    arrow::Future<> check = {};
};

} // namespace

// Requests that are under way keep it alive.
struct prefetch : std::enable_shared_from_this<prefetch> {
    prefetch(struct bucket *from, const struct watch *stop) : bucket(from), watch(stop) {}
    prefetch(const prefetch &) = delete;
    ~prefetch() {
        for (range &each : ranges) buffer_release(&each.bytes);
    }

    // These five need the lock.
    void fetch(range *wanted) {
        wanted->now = range::FETCHING;
        held_bytes += wanted->size_bytes;
        if (!bucket->threads->Spawn([self = shared_from_this(), wanted] { self->get(wanted); })
                 .ok())
            drop(wanted);
    }
    void fetch_more() {
        for (; next < ranges.size() && held_bytes < window_bytes && !is_over; next++)
            if (ranges[next].now == range::WAITING) fetch(&ranges[next]);
    }
    void drop(range *used) {
        used->now = range::GONE;
        held_bytes -= used->size_bytes;
        buffer_release(&used->bytes);
    }
    bool is_trusted(const announced_file &file) const {
        return trusts_single_requests && file.ranges.size() == 1 && !file.is_read_directly;
    }
    void start_check(announced_file *file) const {
        if (!file->check.is_valid() && !is_trusted(*file))
            file->check = s3::check_unchanged(bucket, file->object);
    }

    // Without room for it, a range is left to be read directly.
    void get(range *wanted) {
        struct error refusal = {};
        bool has_room =
            !is_over && pool_acquire(bucket->host, wanted->size_bytes, {"cache", "S3", "reading"},
                                     &wanted->bytes, &refusal) == STATUS_OK;
        error_release(&refusal);
        Status status = has_room ? s3::get(bucket->files.get(), wanted->file->object,
                                           wanted->offset, wanted->bytes.data, wanted->size_bytes)
                                 : Status::OK();
        std::scoped_lock held(lock);
        wanted->failure = status;
        wanted->now = range::READY;
        if (!has_room || is_over) drop(wanted);
        if (!--wanted->file->unfetched_count && !is_over) start_check(wanted->file);
        changed.notify_all();
    }

    announced_file &note(const input_file *file) {
        return files.try_emplace(file->path, announced_file{file->title, s3::object(*file), {}})
            .first->second;
    }

    // A check that was asked for before this read ended says nothing about it.
    void note_direct_read(const input_file *file) {
        std::scoped_lock held(lock);
        announced_file &known = note(file);
        known.check = {};
        known.is_read_directly = true;
    }

    // Copies as many of the first bytes as one range holds, and says how many: perhaps none.
    enum status take(const input_file *file, int64_t offset, char *out, int64_t *size_bytes,
                     struct error *error) {
        std::unique_lock held(lock);
        auto &known = note(file).ranges;
        auto found = known.upper_bound(offset);
        range *from =
            found != known.end() && found->second->offset <= offset ? found->second : nullptr;
        if (from && from->now == range::WAITING) fetch(from);
        while (from && from->now == range::FETCHING)
            if (changed.wait_for(held, WATCH_PERIOD) == std::cv_status::timeout &&
                watch_check(watch, error) != STATUS_OK)
                return error->status;
        *size_bytes =
            from && from->now == range::READY ? std::min(*size_bytes, found->first - offset) : 0;
        if (!*size_bytes) return STATUS_OK;
        if (!from->failure.ok()) return s3::explain(from->failure, file->title, error);
        from->readers++;
        held.unlock();
        memcpy(out, static_cast<char *>(from->bytes.data) + (offset - from->offset), *size_bytes);
        held.lock();
        from->unread_bytes -= *size_bytes;
        if (!--from->readers && from->unread_bytes <= 0) drop(from);
        fetch_more();
        return STATUS_OK;
    }

    void start(int threads) {
        std::scoped_lock held(lock);
        window_bytes = std::min({pool_limit_bytes(bucket->host) / BUDGET_SHARE,
                                 threads * THREAD_WINDOW_BYTES, MOST_WINDOW_BYTES});
        fetch_more();
        for (auto &[path, file] : files)
            if (file.ranges.empty()) start_check(&file);
    }

    void stop() {
        std::scoped_lock held(lock);
        is_over = true;
        for (range &each : ranges)
            if (each.now == range::READY) drop(&each);
    }

    // A change explains any other failure too.
    enum status check_files(enum status status, struct error *error) {
        if (status != STATUS_OK && status != STATUS_INVALID_FILE) return status;
        std::unique_lock held(lock);
        trusts_single_requests &= status == STATUS_OK;
        for (auto &[path, file] : files) start_check(&file);
        held.unlock();
        for (const auto &[path, file] : files)
            if (file.check.is_valid() &&
                s3::await(file.check, watch, file.title.c_str(), error) != STATUS_OK)
                return error->status;
        return status;
    }

    struct bucket *bucket;
    const struct watch *watch;
    std::shared_ptr<prefetch> owner; // itself, until it ends
    std::atomic<bool> is_over = false;

    std::mutex lock; // of what follows
    std::condition_variable changed;
    std::map<std::string, announced_file> files;
    std::deque<range> ranges;
    size_t next = 0;
    bool trusts_single_requests = false;
    int64_t held_bytes = 0, window_bytes = 0;
};

namespace {

// Of the task that this thread is running.
thread_local prefetch *current;

struct task_call {
    prefetch *ahead;
    task_function *task;
    void *context;
};

enum status call_task(void *context, int64_t index, struct error *error) {
    const auto *call = static_cast<task_call *>(context);
    prefetch *outer = std::exchange(current, call->ahead);
    enum status status = call->task(call->context, index, error);
    current = outer;
    return status;
}

} // namespace

struct prefetch *prefetch_open(struct bucket *bucket, const struct watch *watch) {
    auto made = std::make_shared<prefetch>(bucket, watch);
    return (made->owner = made).get();
}

void prefetch_add(struct prefetch *prefetch, const struct input_file *file, int64_t offset,
                  int64_t size_bytes) {
    if (offset < 0 || size_bytes < 0 || size_bytes > file->stamp.size_bytes - offset) return;
    announced_file &known = prefetch->note(file);
    for (int64_t end = offset + size_bytes, count = 0; offset < end; offset += count) {
        count = std::min(end - offset, MOST_RANGE_BYTES);
        range *last = prefetch->ranges.empty() ? nullptr : &prefetch->ranges.back();
        int64_t gap = last && last->file == &known ? offset - last->offset - last->size_bytes : -1;
        if (gap >= 0 && gap <= GAP_BYTES && last->size_bytes + count <= MOST_RANGE_BYTES) {
            known.ranges.erase(last->offset + last->size_bytes);
            last->size_bytes += gap + count;
            last->unread_bytes += count;
        } else {
            last = &prefetch->ranges.emplace_back(range{&known, offset, count, count});
            known.unfetched_count++;
        }
        known.ranges[offset + count] = last;
    }
}

void prefetch_trust_single_requests(struct prefetch *prefetch) {
    prefetch->trusts_single_requests = true;
}

enum status prefetch_run(struct prefetch *prefetch, struct workers *workers, int64_t count,
                         task_function *task, void *context, struct error *error) {
    if (!prefetch) return workers_run(workers, count, task, context, error);
    prefetch->start(workers_count(workers));
    task_call call = {prefetch, task, context};
    enum status status = workers_run(workers, count, call_task, &call, error);
    prefetch->stop();
    return status;
}

enum status prefetch_end(struct prefetch *prefetch, enum status status, struct error *error) {
    if (!prefetch) return status;
    auto self = std::move(prefetch->owner);
    return self->check_files(status, error);
}

enum status bucket_read(const struct input_file *file, int64_t offset, void *out,
                        int64_t size_bytes, struct error *error) {
    char *to = static_cast<char *>(out);
    for (int64_t count = size_bytes; current && count && size_bytes; size_bytes -= count) {
        count = size_bytes;
        if (current->take(file, offset, to, &count, error) != STATUS_OK) return error->status;
        offset += count;
        to += count;
    }
    if (!size_bytes) return STATUS_OK;
    s3::object object(*file);
    Status status = s3::get(file->bucket->files.get(), object, offset, to, size_bytes);
    if (!status.ok()) return s3::explain(status, file->title, error);
    if (!current)
        return s3::await(s3::check_unchanged(file->bucket, object), nullptr, file->title, error);
    current->note_direct_read(file);
    return STATUS_OK;
}
