// Opening and listing a bucket, and single requests.
#include "engine/formats/s3/bucket_state.hh"

#include <arrow/filesystem/s3fs.h>
#include <arrow/util/key_value_metadata.h>

#include <cstring>
#include <regex>
#include <utility>

extern "C" {
#include "engine/base/log.h"
#include "engine/formats/checksum.h"
}

using arrow::Future;
using arrow::Result;
using arrow::Status;
using arrow::fs::FileInfo;

namespace {

constexpr std::string_view SCHEME = "s3://";
// With 30 ms for each request, this many keep a fast network busy.
constexpr int REQUEST_THREADS = 256;
constexpr double TIMEOUT_S = 10, WATCH_S = 0.02;
// Requests are signed with the time, so the service's clock is within 15 minutes of ours.
constexpr int64_t SECOND_NS = 1000000000, RECENT_S = 3600, SETTLED_US = 1500000;
// An answer that was asked for ahead of need serves for this long.
constexpr int64_t FRESH_US = 500000;
constexpr int MOST_EARLY_TAGS = 32;

// Backs off for about three seconds in all. After a timeout it tries once more.
struct retries final : arrow::fs::S3RetryStrategy {
    explicit retries(std::shared_ptr<std::atomic<bool>> closing) : is_closing(std::move(closing)) {}
    bool ShouldRetry(const AWSErrorDetail &error, int64_t attempts) override {
        bool timed_out = error.message.starts_with("curlCode: 28");
        return error.should_retry && !*is_closing && attempts < (timed_out ? 1 : 7);
    }
    int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail & /*error*/,
                                          int64_t attempts) override {
        // Requests that were turned away together should not come back together.
        return (20 + clock_now_us() % 10) << attempts;
    }

    std::shared_ptr<std::atomic<bool>> is_closing;
};

std::string variable(const char *name, const char *otherwise) {
    const char *value = secure_getenv(name);
    if (!value || !*value) value = secure_getenv(otherwise);
    return value ?: "";
}

Status connect(bucket *made) {
    ARROW_RETURN_NOT_OK(arrow::fs::InitializeS3({.log_level = arrow::fs::S3LogLevel::Off}));
    auto options = arrow::fs::S3Options::Defaults();
    options.region = variable("AWS_REGION", "AWS_DEFAULT_REGION");
    options.endpoint_override = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    if (options.endpoint_override.starts_with("http://")) options.scheme = "http";
    // The library's own idea of where certificates lie is that of the system it was built on.
    options.tls_ca_file_path = variable("AWS_CA_BUNDLE", "SSL_CERT_FILE");
    if (options.tls_ca_file_path.empty()) options.tls_ca_dir_path = "/etc/ssl/certs";
    options.connect_timeout = options.request_timeout = TIMEOUT_S;
    options.retry_strategy = std::make_shared<retries>(made->is_closing);
    ARROW_ASSIGN_OR_RAISE(made->threads, arrow::internal::ThreadPool::Make(REQUEST_THREADS));
    return arrow::fs::S3FileSystem::Make(options, arrow::io::IOContext(made->threads.get()))
        .Value(&made->files);
}

int64_t seconds_of(const FileInfo &info) {
    return info.mtime().time_since_epoch().count() / SECOND_NS;
}

file_stamp stamp_of(const FileInfo &info) {
    file_stamp stamp = {};
    stamp.size_bytes = info.size();
    stamp.modified_ns = seconds_of(info) * SECOND_NS;
    return stamp;
}

// A checksum of the object's ETag and size, which stands where a file has its inode. Never 0.
Result<int64_t> read_tag(arrow::fs::FileSystem *files, const std::string &path) {
    ARROW_ASSIGN_OR_RAISE(auto file, files->OpenInputFile(path));
    ARROW_ASSIGN_OR_RAISE(auto headers, file->ReadMetadata());
    ARROW_ASSIGN_OR_RAISE(int64_t size_bytes, file->GetSize());
    return checksum_string(headers->Get("ETag").ValueOr("").c_str(), size_bytes) | 1;
}

Status changed() { return Status::Cancelled("changed"); }

bool is_missing(const Status &failure) {
    return failure.message().starts_with("Path does not exist");
}

template <typename function> auto submit(bucket *in, function work) {
    return arrow::DeferNotOk(in->threads->Submit(std::move(work)));
}

template <typename value> Future<> ended(const Future<value> &request) {
    return request.Then([](const value & /*unused*/) {});
}

Result<std::vector<FileInfo>> list(arrow::fs::FileSystem *files, const std::string &path,
                                   bool is_top) {
    arrow::fs::FileSelector selector;
    selector.base_dir = path.substr(0, path.size() - 1);
    selector.allow_not_found = selector.recursive = !is_top;
    return files->GetFileInfo(selector);
}

// One listing of the top serves all the tables that are single objects.
Future<std::vector<FileInfo>> start_listing(bucket *in, const std::string &path, bool is_top) {
    std::scoped_lock held(in->lock);
    if (!path.ends_with('/')) {
        if (!in->top_refusal.ok()) return in->top_refusal;
        auto found = in->top.find(path);
        return found == in->top.end() ? std::vector<FileInfo>{} : std::vector{found->second};
    }
    if (in->early_listing.path == path) {
        auto early = std::exchange(in->early_listing, {});
        if (clock_now_us() < early.asked_us + FRESH_US) return early.entries;
    }
    return submit(in,
                  [files = in->files, path, is_top] { return list(files.get(), path, is_top); });
}

void keep_top(bucket *in, const std::vector<FileInfo> &listed, const Status &refusal = {}) {
    std::scoped_lock held(in->lock);
    in->top_refusal = refusal;
    in->top.clear();
    for (const FileInfo &info : listed)
        if (info.IsFile()) in->top[info.path()] = info;
}

// With the lock. Only a recent object has a tag. It is asked for again and again, until that was
// done after the second of its writing had ended.
Future<int64_t> ask_for_tag(bucket *in, const std::string &path, file_stamp stamp) {
    const int64_t now_us = clock_now_us();
    auto found = in->recent.find(path);
    if (found == in->recent.end() || found->second.stamp.size_bytes != stamp.size_bytes ||
        found->second.stamp.modified_ns != stamp.modified_ns) {
        if (!extension_of(path.c_str()) || stamp.modified_ns / SECOND_NS < time(nullptr) - RECENT_S)
            return {};
        found = in->recent.insert_or_assign(path, bucket::recent_object{stamp, now_us}).first;
    }
    bucket::recent_object &known = found->second;
    if (known.tag.is_valid() && known.tag.state() != arrow::FutureState::FAILURE &&
        (known.asked_us > known.first_seen_us + SETTLED_US || now_us < known.asked_us + FRESH_US))
        return known.tag;
    known.asked_us = now_us;
    return known.tag =
               submit(in, [files = in->files, path] { return read_tag(files.get(), path); });
}

// So that a table which is one object need not wait for the listing and then for its tag.
void ask_for_top_tags(bucket *in) {
    std::scoped_lock held(in->lock);
    int count = 0;
    for (auto at = in->top.begin(); at != in->top.end() && count < MOST_EARLY_TAGS; ++at)
        count += ask_for_tag(in, at->first, stamp_of(at->second)).is_valid();
}

enum status add_tags(bucket *in, bucket_entry *entries, int count, const struct watch *watch,
                     struct error *error) {
    std::vector<Future<int64_t>> tags(count);
    std::unique_lock held(in->lock);
    for (int i = 0; i < count; i++)
        tags[i] = ask_for_tag(in, entries[i].url + SCHEME.size(), entries[i].stamp);
    held.unlock();
    for (int i = 0; i < count; i++) {
        if (!tags[i].is_valid()) continue;
        if (s3::await(ended(tags[i]), watch, entries[i].url, error) != STATUS_OK)
            return error->status;
        entries[i].stamp.inode = *tags[i].result();
    }
    return STATUS_OK;
}

} // namespace

s3::object::object(const input_file &file) : path(file.path + SCHEME.size()), stamp(file.stamp) {}

Status s3::get(arrow::fs::FileSystem *files, const object &from, int64_t offset, void *out,
               int64_t size_bytes) {
    FileInfo info(from.path, arrow::fs::FileType::File);
    info.set_size(from.stamp.size_bytes); // which spares a request
    ARROW_ASSIGN_OR_RAISE(auto file, files->OpenInputFile(info));
    ARROW_ASSIGN_OR_RAISE(int64_t got, file->ReadAt(offset, size_bytes, true, out));
    return got == size_bytes ? Status::OK() : Status::IOError("AWS Error SHORT_REPLY during");
}

Future<> s3::check_unchanged(bucket *in, const object &what) {
    return submit(in, [files = in->files, what]() -> Status {
        if (what.stamp.inode) {
            ARROW_ASSIGN_OR_RAISE(int64_t tag, read_tag(files.get(), what.path));
            return tag == what.stamp.inode ? Status::OK() : changed();
        }
        // A listing and a header may round one time differently.
        ARROW_ASSIGN_OR_RAISE(FileInfo info, files->GetFileInfo(what.path));
        bool is_same = info.IsFile() && info.size() == what.stamp.size_bytes &&
                       std::abs(seconds_of(info) - what.stamp.modified_ns / SECOND_NS) <= 1;
        return is_same ? Status::OK() : changed();
    });
}

enum status s3::explain(const Status &failure, const char *title, struct error *error) {
    const std::string &message = failure.message();
    std::smatch found;
    static const std::regex kind(R"(AWS Error ([A-Z_]{1,40}( \(HTTP status \d{3}\))?) during)");
    static const std::regex network(R"(curlCode: \d{1,3}, [A-Za-z' ]{1,60})");
    static const std::regex region(R"(bucket is located in '([a-z0-9-]{1,30})')");
    std::string cause = std::regex_search(message, found, kind) ? found.str(1) : "an invalid name";
    if (failure.IsCancelled() || is_missing(failure) || cause == "NO_SUCH_KEY" ||
        cause.ends_with("416)"))
        return error_set(error, STATUS_CONFLICT,
                         "%s changed or is gone. Send the request again to read it anew.", title);
    if (std::regex_search(message, found, region))
        return error_set(error, STATUS_INVALID_FILE,
                         "%s lies in another region. Set AWS_REGION=%s.", title,
                         found.str(1).c_str());
    if (std::regex_search(message, found, network)) cause = found.str();
    static const std::regex denial(R"(ACCESS|SIGNATURE|TOKEN|BUCKET|name|status (3|40))");
    if (std::regex_search(cause, denial)) {
        error_set(error, STATUS_INVALID_FILE,
                  "%s cannot be read (%s). Check the name, AWS_REGION and the credentials.", title,
                  cause.c_str());
        error->is_denial = true;
        return error->status;
    }
    return error_set(error, STATUS_BUSY,
                     "%s cannot be read now: the object store failed several times (%s). Try again "
                     "shortly.",
                     title, cause.c_str());
}

enum status s3::await(const Future<> &request, const struct watch *watch, const char *title,
                      struct error *error) {
    while (!request.Wait(WATCH_S))
        if (watch_check(watch, error) != STATUS_OK) return error->status;
    return request.status().ok() ? STATUS_OK : explain(request.status(), title, error);
}

bool bucket_is_named(const char *place) { return std::string_view(place).starts_with(SCHEME); }

enum status bucket_open(const char *url, struct pool *host, struct bucket **out,
                        struct error *error) {
    *out = nullptr;
    std::string root = url + SCHEME.size();
    if (!root.ends_with('/')) root += '/';
    // It is not repeated, as it may hold keys.
    if (!std::regex_search(root, std::regex(R"(^[\w.-]+/)")) ||
        root.find_first_of("?@") != std::string::npos)
        return error_set(error, STATUS_INVALID_FILE,
                         "--data takes s3://BUCKET/PREFIX and nothing more. Give keys and other "
                         "settings in the AWS variables.");
    *out = new bucket;
    (*out)->root = root;
    (*out)->host = host;
    Status status = connect(*out);
    if (!status.ok())
        return error_set(error, STATUS_INVALID_FILE,
                         "No client for %s can be made. Check the AWS variables.", url);
    return STATUS_OK;
}

void bucket_close(struct bucket *bucket) {
    if (!bucket) return;
    *bucket->is_closing = true;
    if (bucket->threads) bucket->threads->WaitForIdle();
    delete bucket;
    (void)arrow::fs::EnsureS3Finalized();
}

void bucket_list_ahead(struct bucket *bucket, const char *relative) {
    std::string path = bucket->root + relative;
    if (!path.ends_with('/')) return;
    int64_t asked_us = clock_now_us();
    auto entries = start_listing(bucket, path, false);
    std::scoped_lock held(bucket->lock);
    bucket->early_listing = {path, asked_us, entries};
}

enum status bucket_list(struct bucket *bucket, enum bucket_listing listing, const char *relative,
                        const struct watch *watch, struct arena *arena, struct bucket_entry **out,
                        int *count, struct error *error) {
    std::string path = bucket->root + relative;
    bool is_top = listing == BUCKET_TOP;
    auto request = start_listing(bucket, path, is_top);
    if (is_top) ask_for_top_tags(bucket);
    *count = 0;
    enum status status =
        s3::await(ended(request), watch, arena_print(arena, "s3://%s", path.c_str()), error);
    if (is_top && status == STATUS_CONFLICT && is_missing(request.status())) {
        keep_top(bucket, {});
        return error_set(error, STATUS_NOT_FOUND,
                         "There is no object below s3://%s. Give --data the prefix under which "
                         "the tables lie.",
                         path.c_str());
    }
    if (is_top && status == STATUS_INVALID_FILE) keep_top(bucket, {}, request.status());
    if (status != STATUS_OK) return status;
    if (is_top) {
        keep_top(bucket, *request.result());
        ask_for_top_tags(bucket);
    }
    *out = ARENA_NEW(arena, bucket_entry, request.result()->size());
    for (const FileInfo &info : *request.result()) {
        if (!info.path().starts_with(bucket->root) ||
            !(info.IsFile() || (is_top && info.IsDirectory())))
            continue;
        const char *url =
            arena_print(arena, "s3://%s%s", info.path().c_str(), info.IsFile() ? "" : "/");
        (*out)[(*count)++] = {url + SCHEME.size() + bucket->root.size(), url, stamp_of(info)};
    }
    return is_top ? STATUS_OK : add_tags(bucket, *out, *count, watch, error);
}
