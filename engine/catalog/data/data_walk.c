// Finds the files in the data folder, and asks the kernel to tell of changes to them.
#include "engine/catalog/catalog_state.h"

#include "engine/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/inotify.h>

static const char UNREAD_LOG[] = "it is the log of a Delta Lake, Iceberg or Hudi table";

// A folder on the way down, so that a link back to it is not followed.
struct ancestor {
    const struct ancestor *parent;
    dev_t device;
    ino_t inode;
};

static void watch_path(struct catalog_walk *walk, const char *path) {
    const uint32_t changes =
        IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF;
    if (inotify_add_watch(walk->catalog->data.notifier, path, changes) < 0)
        walk->is_unwatched = true;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.' && entry->d_name[0] != '_';
}

const char *walk_why_hidden(const char *name) {
    if (strcmp(name, "_delta_log") == 0 || strcmp(name, ".hoodie") == 0) return UNREAD_LOG;
    return name[0] == '_' && extension_of(name) ? "its name starts with _" : NULL;
}

static int is_worth_naming(const struct dirent *entry) {
    return is_visible(entry) || walk_why_hidden(entry->d_name);
}

void walk_leave_out(struct catalog_walk *walk, const char *relative, const char *reason) {
    ARENA_PUSH(&walk->arena, walk->omissions, walk->omission_count) =
        (struct omission){relative, reason};
}

static enum status leave_out(struct catalog_walk *walk, const char *relative, const char *reason) {
    walk_leave_out(walk, relative, reason);
    return STATUS_OK;
}

void walk_add_file(struct catalog_walk *walk, const char *relative, struct input_file file,
                   json_t *partition) {
    const char *extension = extension_of(relative);
    bool is_log = strstr(relative, ".metadata.json") && strstr(relative, "/metadata/");
    if (!extension || is_log) {
        walk_leave_out(walk, relative,
                       is_log ? UNREAD_LOG : "its name does not end as that of a format we read");
        return;
    }
    file.title = arena_print(&walk->arena, "The file %s", relative);
    ARENA_PUSH(&walk->arena, walk->files, walk->count) = (struct data_file){
        file, json_incref(partition), extension_text_format(extension),
        file.bucket && !extension_is_parquet(extension), extension_may_describe(extension)};
}

json_t *walk_warnings(const struct catalog_walk *walk) {
    enum { MOST_NAMED = 1000 };
    json_t *warnings = json_array();
    for (int i = 0; i < LESSER(walk->omission_count, MOST_NAMED); i++) {
        struct text text = {0};
        text_print(&text, "The file %s is left out, because %s.", walk->omissions[i].relative,
                   walk->omissions[i].reason);
        utf8_repair(text.data);
        json_array_append_new(warnings, json_string(text.data));
        text_release(&text);
    }
    if (walk->omission_count > MOST_NAMED)
        json_array_append_new(warnings, json_sprintf("Another %d files are left out.",
                                                     walk->omission_count - MOST_NAMED));
    return warnings;
}

static bool is_store(const struct catalog_walk *walk, const struct stat *folder) {
    struct stat store;
    return walk->catalog->store.path && stat(walk->catalog->store.path, &store) == 0 &&
           store.st_dev == folder->st_dev && store.st_ino == folder->st_ino;
}

static enum status unreadable(const char *relative, struct error *error) {
    return error_set(error, errno == EMFILE || errno == ENFILE ? STATUS_BUSY : STATUS_INVALID_FILE,
                     "%s in the data folder cannot be read: %m.", relative);
}

// The recursion below is bounded by the longest path that the system opens.
static enum status visit(struct catalog_walk *walk, const char *relative,
                         const struct ancestor *parent, json_t *partition, struct error *error);

static enum status visit_folder(struct catalog_walk *walk, const char *relative, const char *path,
                                const struct ancestor *self, json_t *partition,
                                struct error *error) {
    for (const struct ancestor *at = self->parent; at; at = at->parent)
        if (at->device == self->device && at->inode == self->inode) return STATUS_OK;
    watch_path(walk, path);
    struct dirent **names;
    int count = scandir(path, &names, is_worth_naming, versionsort);
    if (count < 0) return errno == ENOENT ? STATUS_OK : unreadable(relative, error);
    partition = json_copy(partition);
    if (self->parent) partition_parse(strrchr(relative, '/') + 1, partition);
    enum status status = STATUS_OK;
    for (int i = 0; i < count; i++) {
        const char *below = arena_print(&walk->arena, "%s/%s", relative, names[i]->d_name);
        if (status == STATUS_OK)
            status = is_visible(names[i])
                         ? visit(walk, below, self, partition, error)
                         : leave_out(walk, below, walk_why_hidden(names[i]->d_name));
        free(names[i]);
    }
    free((void *)names);
    json_decref(partition);
    return status;
}

static enum status visit(struct catalog_walk *walk, const char *relative,
                         const struct ancestor *parent, json_t *partition, struct error *error) {
    const char *path = arena_print(&walk->arena, "%s/%s", walk->catalog->data.path, relative);
    const char *extension = extension_of(relative);
    struct stat status;
    if (lstat(path, &status) != 0) return errno == ENOENT ? STATUS_OK : unreadable(relative, error);
    // Its folder hears nothing of a write through another name.
    if (extension && (S_ISLNK(status.st_mode) || status.st_nlink > 1)) {
        watch_path(walk, path);
        if (stat(path, &status) != 0) return unreadable(relative, error);
    } else if (S_ISLNK(status.st_mode) && stat(path, &status) != 0) {
        return leave_out(walk, relative, "it is a link to nothing");
    }
    if (S_ISDIR(status.st_mode) && !is_store(walk, &status))
        return visit_folder(walk, relative, path,
                            &(struct ancestor){parent, status.st_dev, status.st_ino}, partition,
                            error);
    if (S_ISDIR(status.st_mode)) return STATUS_OK;
    if (!S_ISREG(status.st_mode)) return leave_out(walk, relative, "it is not a regular file");
    walk_add_file(walk, relative, (struct input_file){path, .stamp = file_stamp_of(&status)},
                  partition);
    return STATUS_OK;
}

enum status walk_table(struct catalog_walk *walk, const char *relative, struct error *error) {
    json_t *none = json_object();
    enum status status = walk->catalog->data.bucket ? walk_bucket_table(walk, relative, error)
                                                    : visit(walk, relative, NULL, none, error);
    json_decref(none);
    for (int i = 0; i < walk->omission_count && status == STATUS_OK; i++)
        if (walk->omissions[i].reason == UNREAD_LOG)
            status = error_set(error, STATUS_INVALID_FILE,
                               "%s shows this folder to be a Delta Lake, Iceberg or Hudi table, "
                               "which is not supported: its files still hold the rows that were "
                               "deleted or replaced. Export it as Parquet, or link its current "
                               "files into another folder.",
                               walk->omissions[i].relative);
    return status;
}

void walk_release(struct catalog_walk *walk) {
    for (int i = 0; i < walk->count; i++) json_decref(walk->files[i].partition);
    arena_release(&walk->arena);
}

void walk_add_name(struct catalog_walk *walk, json_t *listing, const char *relative, bool is_file) {
    char *name = arena_print(&walk->arena, "%.*s", (int)strcspn(relative, "/"), relative);
    const char *extension = extension_of(name);
    if (!extension && is_file) return;
    if (extension) name[extension - name] = '\0';
    utf8_repair(name);
    if (!json_object_get(listing, name)) json_object_set_new(listing, name, json_array());
    json_array_append_new(json_object_get(listing, name), json_string_nocheck(relative));
}

// While the bucket fails, its tables stay listed, and each says why it cannot be read.
static json_t *names_in_bucket(struct catalog_walk *walk) {
    struct error error = {0};
    json_t *listing = NULL;
    if (walk_bucket_names(walk, &listing, &error) != STATUS_OK)
        listing = error.status == STATUS_NOT_FOUND ? json_object()
                                                   : json_incref(walk->catalog->data.listing);
    error_release(&error);
    return listing;
}

json_t *walk_names(struct catalog_walk *walk) {
    if (walk->catalog->data.bucket) return names_in_bucket(walk);
    const char *root = walk->catalog->data.path;
    watch_path(walk, root);
    struct dirent **names;
    int count = scandir(root, &names, is_visible, versionsort);
    if (count < 0) return errno == ENOENT ? json_object() : NULL;
    json_t *listing = json_object();
    for (int i = 0; i < count; i++) {
        walk_add_name(walk, listing, names[i]->d_name, names[i]->d_type == DT_REG);
        free(names[i]);
    }
    free((void *)names);
    return listing;
}
