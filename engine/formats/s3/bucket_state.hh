// What the files behind bucket.h share.
#pragma once

#include "engine/formats/arrow/read_bridge.hh"

extern "C" {
#include "engine/formats/s3/bucket.h"
}

#include <arrow/filesystem/filesystem.h>
#include <arrow/util/thread_pool.h>

#include <atomic>
#include <mutex>

// Requests run on the bucket's own threads, so that a caller can stop waiting for one. They hold
// copies of all that they use.
struct bucket {
    // The same key can be written twice in one second, and a listing gives no finer time.
    struct recent_object {
        file_stamp stamp; // as listed
        int64_t first_seen_us, asked_us = 0;
        arrow::Future<int64_t> tag = {};
    };

    std::string root; // "bucket/prefix/"
    struct pool *host = nullptr;
    std::shared_ptr<std::atomic<bool>> is_closing = std::make_shared<std::atomic<bool>>();
    std::shared_ptr<arrow::internal::ThreadPool> threads;
    std::shared_ptr<arrow::fs::FileSystem> files;

    std::mutex lock; // of what follows
    std::map<std::string, recent_object> recent;
    std::map<std::string, arrow::fs::FileInfo> top; // the objects of the last BUCKET_TOP listing
    arrow::Status top_refusal; // or why that failed, if trying again would not have helped
    struct {
        std::string path;
        int64_t asked_us = 0;
        arrow::Future<std::vector<arrow::fs::FileInfo>> entries;
    } early_listing; // the last of bucket_list_ahead, until it is used
};

namespace s3 {

// An object as an input_file has it.
struct object {
    explicit object(const input_file &file);
    std::string path; // "bucket/key"
    file_stamp stamp;
};

arrow::Status get(arrow::fs::FileSystem *files, const object &from, int64_t offset, void *out,
                  int64_t size_bytes);
// Fails if the object is no longer as stamped.
arrow::Future<> check_unchanged(bucket *in, const object &what);

// Waits for a request, unless the watch says to stop. A failure's message starts with `title`.
enum status await(const arrow::Future<> &request, const struct watch *watch, const char *title,
                  struct error *error);
enum status explain(const arrow::Status &failure, const char *title, struct error *error);

} // namespace s3
