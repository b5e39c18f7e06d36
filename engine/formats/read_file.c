#include "engine/formats/read_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static enum status changed(const struct input_file *file, struct error *error) {
    return error_set(error, STATUS_CONFLICT,
                     "%s changed while it was in use. Send the request again to read it anew.",
                     file->title);
}

static enum status unreadable(const struct input_file *file, struct error *error) {
    bool is_passing = errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    return error_set(error, is_passing ? STATUS_BUSY : STATUS_INVALID_FILE,
                     "%s cannot be read: %m.", file->title);
}

enum status input_read(const struct input_file *file, int64_t offset, void *out, int64_t size_bytes,
                       struct error *error) {
    if (offset < 0 || size_bytes < 0 || size_bytes > file->stamp.size_bytes - offset)
        return error_set(error, STATUS_INVALID_FILE,
                         "%s is cut off or damaged: it refers to bytes past its end.", file->title);
    if (file->ahead && offset >= file->ahead_offset &&
        offset + size_bytes <= file->ahead_offset + file->ahead_bytes) {
        if (size_bytes)
            memcpy(out, file->ahead + (offset - file->ahead_offset), (size_t)size_bytes);
        return STATUS_OK;
    }
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return errno == ENOENT ? changed(file, error) : unreadable(file, error);

    enum status status = STATUS_OK;
    if (!file_read(descriptor, offset, out, size_bytes)) status = unreadable(file, error);
    // Afterwards, because a writer stamps the file before it changes any byte.
    struct stat now;
    if (fstat(descriptor, &now) != 0 || !file_stamp_equal(file_stamp_of(&now), file->stamp))
        status = changed(file, error);
    close(descriptor);
    return status;
}

enum file_format format_of(const void *start, int64_t size_bytes) {
    // A Parquet file goes on with a page header or its footer, neither of which opens with a letter
    // or a separator, as a CSV column named PAR1 would.
    const unsigned char *bytes = start;
    if (size_bytes >= 4 && memcmp(start, "PAR1", 4) == 0 &&
        (size_bytes == 4 || bytes[4] > '~' || (bytes[4] < ' ' && !isspace(bytes[4]))))
        return FORMAT_PARQUET;
    if (size_bytes >= 8 && memcmp(start, "ARROW1\0\0", 8) == 0) return FORMAT_ARROW_FILE;
    if (size_bytes >= 4 && memcmp(start, "\xFF\xFF\xFF\xFF", 4) == 0) return FORMAT_ARROW_STREAM;
    return FORMAT_UNKNOWN;
}

bool extension_is_csv(const char *extension) {
    return extension && (strcasecmp(extension, ".csv") == 0 || strcasecmp(extension, ".tsv") == 0);
}

const char *extension_of(const char *name) {
    static const char *const known[] = {".parquet", ".parq",    ".pq", ".arrow",
                                        ".arrows",  ".feather", ".ipc"};
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < COUNT_OF(known); i++)
        if (strcasecmp(dot, known[i]) == 0) return dot;
    return extension_is_csv(dot) ? dot : NULL;
}
