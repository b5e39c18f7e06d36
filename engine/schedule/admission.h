// The plans that are under way, and their shares of the device's and the host's budgets. Any
// thread may call; an entrant belongs to one thread at a time.
//
// A reservation is a promise among plans: while each keeps its buffers and pinned columns within
// its own, the pool can always make room by evicting.
#pragma once

#include "engine/memory/pool.h"
#include "engine/plan/plan.h"

enum { QUEUED_PLANS = 1024 };

struct admission;
struct entrant; // one plan

// The device's budget is the pool's. At most `running_plans` hold a reservation of it at once.
struct admission *admission_open(struct pool *device_pool, int64_t host_bytes, int running_plans);
// Cancels every plan and refuses new ones.
void admission_stop(struct admission *admission);
// Every plan has left.
void admission_close(struct admission *admission);

// Lists a plan under `id`, cancelling any other plan of that id, or under a new id if it is NULL.
// `watch` must last until admission_leave. While the plan is queued, that is checked only when
// `socket`, which is 0 for none, is closed. Fails, as BUSY, only after admission_stop.
MUST_CHECK enum status admission_enter(struct admission *admission, const char *id,
                                       enum priority priority, struct watch *watch, int socket,
                                       struct entrant **out, struct error *error);
// Releases its reservation too. NULL is fine.
void admission_leave(struct entrant *entrant);
// "plan ID", for labels. Like the id, it lasts until admission_leave.
const char *admission_owner(const struct entrant *entrant);
const char *admission_id(const struct entrant *entrant);

// Gives up any reservation, and waits for one of `size_bytes`, so the plan must hold no device
// memory. With room, it returns at once on the calling thread. Fails with the watch's error, with
// BUSY if the queue is full, or at once with the pool's report if it exceeds the budget; `name`
// says there what the memory is for, and may be NULL.
MUST_CHECK enum status admission_reserve(struct entrant *entrant, int64_t size_bytes,
                                         const char *name, struct error *error);
// Changes the reservation that it has to `size_bytes` in all, without waiting. Shrinking always
// succeeds.
MUST_CHECK bool admission_resize(struct entrant *entrant, int64_t size_bytes);
// Lowers it to `size_bytes`, if it is larger.
void admission_shrink(struct entrant *entrant, int64_t size_bytes);
void admission_release(struct entrant *entrant);
// Whether a waiting plan deserves its memory: if so, give up what can be spared.
bool admission_should_yield(struct entrant *entrant);

// Gives up all that the plan has reserved, and waits in the same queue for so much host memory, or
// for all that there is. The plan must hold no rows. It keeps this from one run to the next.
MUST_CHECK enum status admission_reserve_host(struct entrant *entrant, int64_t size_bytes,
                                              struct error *error);
// Changes that reservation without waiting, if all plans then hold at most `most_bytes`. Shrinking
// always succeeds.
bool admission_resize_host(struct entrant *entrant, int64_t size_bytes, int64_t most_bytes);
int64_t admission_host_bytes(const struct entrant *entrant);
// Whether another plan has held host memory since this one entered or last waited for some, or is
// ahead of it for some.
bool admission_shares_host(struct entrant *entrant);

int64_t admission_reserved_bytes(const struct entrant *entrant);
// What no plan has reserved, as of now: a guide to the size of a batch.
int64_t admission_unreserved_bytes(struct admission *admission);
// Spent waiting for memory, in all.
int64_t admission_queued_us(const struct entrant *entrant);
// For the listing. It takes no lock.
void admission_progress(struct entrant *entrant, int64_t done_rows, int64_t total_rows);

// {"plans": [...]}, oldest first, as GET /plans gives it.
json_t *admission_list(struct admission *admission);
// NOT_FOUND if no plan has that id. Whoever `only_reads` is FORBIDDEN the plans of those who write.
MUST_CHECK enum status admission_cancel(struct admission *admission, const char *id,
                                        bool only_reads, struct error *error);
