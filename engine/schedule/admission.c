#include "engine/schedule/admission.h"

#include "engine/base/arena.h"
#include "engine/base/log.h"
#include "engine/schedule/scheduler.h"
#include "kernels/text/text_order.h"

#include <assert.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define OWNER_PREFIX "plan "

// A client that has only just sent its plan may close its side, and not have left.
enum { HALF_CLOSED_US = 100000 };

struct entrant {
    struct ticket ticket;
    int64_t host_releases_before; // the admission's, and this plan's own since then
    struct admission *admission;
    TAILQ_ENTRY(entrant) link;
    struct watch *watch;
    int socket, wakeup; // its client's, and an eventfd while it waits; each -1 if there is none
    int64_t entered_us, queued_us;
    int64_t done_rows, total_rows; // atomic
    struct text owner;
};

struct admission {
    struct pool *pool;
    u32 id_prefix;   // varies, so that a made id is unlikely to be a client's, or an earlier run's
    int64_t last_id; // atomic
    pthread_mutex_t lock;
    struct scheduler scheduler;
    int64_t host_releases; // how often a plan has given host memory back
    TAILQ_HEAD(, entrant) entrants;
    bool is_stopped;
};

struct admission *admission_open(struct pool *device_pool, int64_t host_bytes, int running_plans) {
    struct admission *admission = heap_allocate(sizeof *admission);
    admission->pool = device_pool;
    admission->id_prefix = (u32)(hash_word((u64)clock_now_us()) >> 32);
    pthread_mutex_init(&admission->lock, NULL);
    TAILQ_INIT(&admission->entrants);
    scheduler_start(&admission->scheduler,
                    (struct scheduler_limits){pool_limit_bytes(device_pool), running_plans,
                                              QUEUED_PLANS, host_bytes});
    return admission;
}

void admission_close(struct admission *admission) {
    if (!admission) return;
    pthread_mutex_destroy(&admission->lock);
    free(admission);
}

// Needs the lock.
static void wake(const struct entrant *entrant) {
    if (entrant->wakeup >= 0) eventfd_write(entrant->wakeup, 1);
}

// Cancels the plans of that id, or all. Needs the lock.
static enum status cancel(struct admission *admission, const char *id, bool only_reads) {
    enum status status = STATUS_NOT_FOUND;
    struct entrant *entrant;
    TAILQ_FOREACH(entrant, &admission->entrants, link) {
        if (id && strcmp(admission_id(entrant), id) != 0) continue;
        if (only_reads && !entrant->watch->only_reads) {
            if (status != STATUS_OK) status = STATUS_FORBIDDEN;
            continue;
        }
        watch_cancel(entrant->watch);
        wake(entrant);
        status = STATUS_OK;
    }
    return status;
}

void admission_stop(struct admission *admission) {
    pthread_mutex_lock(&admission->lock);
    admission->is_stopped = true;
    cancel(admission, NULL, false);
    pthread_mutex_unlock(&admission->lock);
}

enum status admission_cancel(struct admission *admission, const char *id, bool only_reads,
                             struct error *error) {
    pthread_mutex_lock(&admission->lock);
    enum status status = cancel(admission, id, only_reads);
    pthread_mutex_unlock(&admission->lock);
    if (status == STATUS_OK) return status;
    if (status == STATUS_FORBIDDEN)
        return error_set(error, status,
                         "The reading token may cancel only the plans that were started with it.");
    return error_set(
        error, STATUS_NOT_FOUND,
        "No plan has the id \"%.200s\"; it may have ended. GET /plans lists those that "
        "are queued or running.",
        id);
}

static void destroy(struct entrant *entrant) {
    text_release(&entrant->owner);
    free(entrant);
}

enum status admission_enter(struct admission *admission, const char *id, enum priority priority,
                            struct watch *watch, int socket, struct entrant **out,
                            struct error *error) {
    struct entrant *entrant = heap_allocate(sizeof *entrant);
    entrant->ticket.priority = priority;
    entrant->admission = admission;
    entrant->watch = watch;
    entrant->entered_us = clock_now_us();
    entrant->socket = socket ?: -1;
    entrant->wakeup = -1;
    if (id)
        text_print(&entrant->owner, OWNER_PREFIX "%s", id);
    else
        text_print(&entrant->owner, OWNER_PREFIX "%08x-%" PRId64, admission->id_prefix,
                   __atomic_add_fetch(&admission->last_id, 1, __ATOMIC_RELAXED));
    utf8_repair(entrant->owner.data);

    pthread_mutex_lock(&admission->lock);
    bool is_stopped = admission->is_stopped;
    entrant->host_releases_before = admission->host_releases;
    if (id) cancel(admission, admission_id(entrant), watch->only_reads);
    if (!is_stopped) TAILQ_INSERT_TAIL(&admission->entrants, entrant, link);
    pthread_mutex_unlock(&admission->lock);

    *out = is_stopped ? NULL : entrant;
    if (!is_stopped) return STATUS_OK;
    destroy(entrant);
    return error_set(error, STATUS_BUSY, "The server is shutting down. Try again shortly.");
}

// Follows every event. Needs the lock.
static void admit(struct scheduler *scheduler) {
    if (!scheduler->waiting) return;
    int64_t now_us = clock_now_us();
    for (struct ticket *ticket; (ticket = scheduler_admit(scheduler, now_us));)
        wake((struct entrant *)ticket);
}

// This and the next need the lock.
static void release(struct entrant *entrant) {
    scheduler_release(&entrant->admission->scheduler, &entrant->ticket);
    admit(&entrant->admission->scheduler);
}

static bool resize_host(struct entrant *entrant, int64_t size_bytes, int64_t most_bytes) {
    struct admission *admission = entrant->admission;
    bool shrinks = size_bytes < entrant->ticket.host_bytes;
    admission->host_releases += shrinks;
    entrant->host_releases_before += shrinks;
    return scheduler_resize_host(&admission->scheduler, &entrant->ticket, size_bytes, most_bytes);
}

void admission_release(struct entrant *entrant) {
    pthread_mutex_lock(&entrant->admission->lock);
    release(entrant);
    pthread_mutex_unlock(&entrant->admission->lock);
}

void admission_leave(struct entrant *entrant) {
    if (!entrant) return;
    struct admission *admission = entrant->admission;
    pthread_mutex_lock(&admission->lock);
    resize_host(entrant, 0, 0);
    release(entrant);
    TAILQ_REMOVE(&admission->entrants, entrant, link);
    pthread_mutex_unlock(&admission->lock);
    destroy(entrant);
}

// Ends at a wakeup, at the deadline, or when the client closes its side of the socket.
static enum status sleep_in_queue(const struct entrant *entrant, struct error *error) {
    struct pollfd events[] = {{entrant->wakeup, POLLIN, 0}, {entrant->socket, POLLRDHUP, 0}};
    const struct watch *watch = entrant->watch;
    enum status status = watch_check(watch, error);
    while (status == STATUS_OK && !events[0].revents) {
        bool is_half_closed = events[1].revents;
        int64_t wait_us = watch->deadline_us ? watch->deadline_us - clock_now_us() : INT64_MAX;
        if (is_half_closed) wait_us = LESSER(wait_us, HALF_CLOSED_US);
        poll(events, is_half_closed ? 1 : 2,
             (int)LESSER(GREATER(wait_us, 0) / 1000 + 1, INT32_MAX));
        status = watch_check(watch, error);
    }
    return status;
}

// Called, and returns, with the lock held. Only room and cancellation wake it.
static enum status await_admission(struct entrant *entrant, int64_t asked_us, struct error *error) {
    int wakeup = entrant->wakeup = eventfd(0, EFD_CLOEXEC);
    enum status status;
    if (wakeup < 0) {
        status = error_set(error, STATUS_BUSY, "The plan cannot be queued: %m. Try again shortly.");
    } else {
        pthread_mutex_unlock(&entrant->admission->lock);
        status = sleep_in_queue(entrant, error);
        pthread_mutex_lock(&entrant->admission->lock);
        entrant->wakeup = -1;
        close(wakeup);
    }
    entrant->queued_us += clock_now_us() - asked_us;
    if (status != STATUS_OK) release(entrant);
    return status;
}

static enum status reserve(struct entrant *entrant, int64_t size_bytes, int64_t host_bytes,
                           const char *name, struct error *error) {
    struct admission *admission = entrant->admission;
    struct scheduler *scheduler = &admission->scheduler;
    enum status status = STATUS_OK;
    pthread_mutex_lock(&admission->lock);
    int64_t now_us = clock_now_us();
    scheduler_release(scheduler, &entrant->ticket);
    if (host_bytes) resize_host(entrant, 0, 0);
    enum verdict verdict = scheduler_request(scheduler, &entrant->ticket, size_bytes, now_us);
    if (verdict == VERDICT_QUEUED && host_bytes)
        scheduler_request_host(scheduler, &entrant->ticket, host_bytes);
    admit(scheduler);
    if (entrant->ticket.state == TICKET_WAITING) status = await_admission(entrant, now_us, error);
    if (host_bytes) entrant->host_releases_before = admission->host_releases;
    pthread_mutex_unlock(&admission->lock);
    if (verdict == VERDICT_NEVER_FITS)
        return pool_refuse(
            admission->pool, size_bytes,
            (struct label){entrant->owner.data, name ? name : "working memory", "reservation"},
            error);
    if (verdict == VERDICT_QUEUE_FULL)
        return error_set(error, STATUS_BUSY,
                         "%d plans are already queued, which is the limit. Try again shortly.",
                         QUEUED_PLANS);
    return status;
}

enum status admission_reserve(struct entrant *entrant, int64_t size_bytes, const char *name,
                              struct error *error) {
    return reserve(entrant, size_bytes, 0, name, error);
}

enum status admission_reserve_host(struct entrant *entrant, int64_t size_bytes,
                                   struct error *error) {
    enum status status = reserve(entrant, 0, size_bytes, NULL, error);
    admission_release(entrant);
    return status;
}

bool admission_resize_host(struct entrant *entrant, int64_t size_bytes, int64_t most_bytes) {
    pthread_mutex_lock(&entrant->admission->lock);
    bool is_resized = resize_host(entrant, size_bytes, most_bytes);
    admit(&entrant->admission->scheduler);
    pthread_mutex_unlock(&entrant->admission->lock);
    return is_resized;
}

int64_t admission_host_bytes(const struct entrant *entrant) { return entrant->ticket.host_bytes; }

bool admission_shares_host(struct entrant *entrant) {
    struct admission *admission = entrant->admission;
    pthread_mutex_lock(&admission->lock);
    bool shares = admission->scheduler.host_bytes > entrant->ticket.host_bytes ||
                  (admission->scheduler.waiting_for_host && !entrant->ticket.host_bytes) ||
                  admission->host_releases > entrant->host_releases_before;
    pthread_mutex_unlock(&admission->lock);
    return shares;
}

bool admission_resize(struct entrant *entrant, int64_t size_bytes) {
    struct admission *admission = entrant->admission;
    pthread_mutex_lock(&admission->lock);
    bool is_resized = entrant->ticket.state == TICKET_RUNNING &&
                      scheduler_resize(&admission->scheduler, &entrant->ticket, size_bytes);
    admit(&admission->scheduler);
    pthread_mutex_unlock(&admission->lock);
    return is_resized;
}

void admission_shrink(struct entrant *entrant, int64_t size_bytes) {
    if (size_bytes >= admission_reserved_bytes(entrant)) return;
    bool is_resized = admission_resize(entrant, size_bytes);
    assert(is_resized);
}

bool admission_should_yield(struct entrant *entrant) {
    struct admission *admission = entrant->admission;
    pthread_mutex_lock(&admission->lock);
    bool should = scheduler_should_yield(&admission->scheduler, &entrant->ticket, clock_now_us());
    pthread_mutex_unlock(&admission->lock);
    return should;
}

int64_t admission_unreserved_bytes(struct admission *admission) {
    pthread_mutex_lock(&admission->lock);
    const struct scheduler *scheduler = &admission->scheduler;
    int64_t size_bytes = scheduler->limits.size_bytes - scheduler->running.size_bytes;
    pthread_mutex_unlock(&admission->lock);
    return size_bytes;
}

const char *admission_owner(const struct entrant *entrant) { return entrant->owner.data; }

const char *admission_id(const struct entrant *entrant) {
    return entrant->owner.data + strlen(OWNER_PREFIX);
}

int64_t admission_reserved_bytes(const struct entrant *entrant) {
    return entrant->ticket.state == TICKET_RUNNING ? entrant->ticket.size_bytes : 0;
}

int64_t admission_queued_us(const struct entrant *entrant) { return entrant->queued_us; }

void admission_progress(struct entrant *entrant, int64_t done_rows, int64_t total_rows) {
    __atomic_store_n(&entrant->done_rows, done_rows, __ATOMIC_RELAXED);
    __atomic_store_n(&entrant->total_rows, total_rows, __ATOMIC_RELAXED);
}

static json_t *describe(const struct entrant *entrant, int64_t now_us) {
    static const char *const priorities[] = {"interactive", "normal", "batch"};
    const struct ticket *ticket = &entrant->ticket;
    bool is_queued = ticket->state == TICKET_WAITING;
    json_int_t done_rows = __atomic_load_n(&entrant->done_rows, __ATOMIC_RELAXED);
    json_int_t total_rows = __atomic_load_n(&entrant->total_rows, __ATOMIC_RELAXED);
    double progress = total_rows > 0 ? LESSER((double)done_rows / (double)total_rows, 1) : 0;
    json_int_t queued_us = entrant->queued_us + (is_queued ? now_us - ticket->since_us : 0);
    return json_pack("{ss ss ss sf sI sI sI sI sI sI sI sI}", "id", admission_id(entrant), "state",
                     is_queued ? "queued" : "running", "priority", priorities[ticket->priority],
                     "progress", progress, "done_rows", done_rows, "total_rows", total_rows,
                     "elapsed_us", (json_int_t)(now_us - entrant->entered_us), "queued_us",
                     queued_us, "reserved_bytes", (json_int_t)admission_reserved_bytes(entrant),
                     "wanted_bytes", (json_int_t)(is_queued ? ticket->size_bytes : 0),
                     "reserved_host_bytes", (json_int_t)ticket->host_bytes, "wanted_host_bytes",
                     (json_int_t)ticket->wanted_host_bytes);
}

json_t *admission_list(struct admission *admission) {
    json_t *plans = json_array();
    pthread_mutex_lock(&admission->lock);
    int64_t now_us = clock_now_us();
    const struct entrant *entrant;
    TAILQ_FOREACH(entrant, &admission->entrants, link) {
        json_array_append_new(plans, describe(entrant, now_us));
    }
    pthread_mutex_unlock(&admission->lock);
    return json_pack("{so}", "plans", plans);
}
