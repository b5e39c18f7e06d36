// The threads of a block, as fibers that switch only where kernels/thread.h lets them meet.
#define SLUICE_EMULATED
#include "engine/base/arena.h"
#include "tests/device/emulated.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    MOST_THREADS = 1024,
    // An odd number of cache lines, so that the stacks' tops spread over the cache.
    STACK_BYTES = (512 << 10) + 7 * 64,
    // How far a warp runs ahead of the others, unless it reaches a block_sync first.
    WARP_TURN = 64,
};
static const u64 STACK_END = 0x5AFE5AFE5AFE5AFE;

enum place { RUNNABLE, BLOCK_SYNC, WARP_SYNC, WARP_BALLOT, WARP_EXCHANGE, EXITED };
static const char *const place_names[] = {"running",        "in block_sync",    "in warp_sync",
                                          "in warp_ballot", "in warp_exchange", "finished"};

struct fiber {
    void *stack_pointer;
    enum place place;
    u32 lane_xor;
    u64 offered, received;
};

struct processor {
    struct processor *next_idle;
    u8 *stacks;
    void *stack_pointer; // of the thread that runs the fibers
    emulated_kernel *kernel;
    const void *argument;
    u8 *shared;
    u32 block, threads, thread;
    struct fiber fibers[MOST_THREADS];
};

static __thread struct processor *current;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static struct processor *idle_processors;

// Saves the registers that a call must keep, and resumes the stack `to`.
void fiber_switch(void **from, void *to);
enum { SAVED_REGISTERS = 6 };
__asm__(".pushsection .text\n"
        "fiber_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "pop %rax; jmp *%rax\n"
        ".popsection");

static u64 meet(enum place place, u64 offered, u32 lane_xor) {
    struct fiber *fiber = &current->fibers[current->thread];
    fiber->place = place;
    fiber->offered = offered;
    fiber->lane_xor = lane_xor;
    fiber_switch(&fiber->stack_pointer, current->stack_pointer);
    return fiber->received;
}

u32 thread_index(void) { return current->thread; }
u32 block_threads(void) { return current->threads; }
void block_sync(void) { meet(BLOCK_SYNC, 0, 0); }
void warp_sync(void) { meet(WARP_SYNC, 0, 0); }
u32 warp_ballot(bool vote) { return (u32)meet(WARP_BALLOT, vote, 0); }
u64 warp_exchange(u64 value, u32 lane_xor) { return meet(WARP_EXCHANGE, value, lane_xor); }

// It never returns, which would upset a sanitizer's count of frames.
__attribute__((no_sanitize("address", "thread"))) static void fiber_main(void) {
    struct processor *processor = current;
    processor->kernel(processor->argument, processor->block, processor->shared);
    struct fiber *fiber = &processor->fibers[processor->thread];
    fiber->place = EXITED;
    fiber_switch(&fiber->stack_pointer, processor->stack_pointer);
}

static u64 *stack_end(const struct processor *processor, u32 thread) {
    return (u64 *)(processor->stacks + (size_t)thread * STACK_BYTES);
}

static void start_fiber(struct processor *processor, u32 thread) {
    *stack_end(processor, thread) = STACK_END;
    // The word above the entry's address stands for a return address, and keeps the alignment.
    u64 *top = stack_end(processor, thread + 1) - 2;
    top[0] = (u64)fiber_main;
    top[1] = 0;
    processor->fibers[thread] = (struct fiber){.stack_pointer = top - SAVED_REGISTERS};
}

static void require_agreement(const struct processor *processor, u32 a, u32 b) {
    enum place first = processor->fibers[a].place, second = processor->fibers[b].place;
    if (first != second)
        emulated_abort("in block %u, thread %u is %s while thread %u is %s", processor->block, a,
                       place_names[first], b, place_names[second]);
}

static void release_warp(struct fiber *lanes) {
    u64 votes = 0;
    for (u32 lane = 0; lane < WARP_LANES; lane++) votes |= lanes[lane].offered << lane;
    for (u32 lane = 0; lane < WARP_LANES; lane++) {
        struct fiber *fiber = &lanes[lane];
        fiber->received = fiber->place == WARP_BALLOT
                              ? votes
                              : lanes[(lane ^ fiber->lane_xor) % WARP_LANES].offered;
        fiber->place = RUNNABLE;
    }
}

// Odd blocks run their threads backwards, so that a missing barrier shows whichever way it fails.
static u32 in_turn(const struct processor *processor, u32 index, u32 count) {
    return processor->block % 2 ? count - 1 - index : index;
}

// Returns whether the warp can go on without the others.
static bool run_warp(struct processor *processor, u32 first) {
    struct fiber *lanes = &processor->fibers[first];
    for (int turn = 0; turn < WARP_TURN && lanes->place == RUNNABLE; turn++) {
        for (u32 lane = 0; lane < WARP_LANES; lane++) {
            processor->thread = first + in_turn(processor, lane, WARP_LANES);
            fiber_switch(&processor->stack_pointer,
                         processor->fibers[processor->thread].stack_pointer);
        }
        for (u32 lane = 1; lane < WARP_LANES; lane++)
            require_agreement(processor, first, first + lane);
        if (lanes->place != BLOCK_SYNC && lanes->place != EXITED) release_warp(lanes);
    }
    return lanes->place == RUNNABLE;
}

static void run_block(struct processor *processor) {
    u32 threads = processor->threads, warps = threads / WARP_LANES;
    for (u32 thread = 0; thread < threads; thread++) start_fiber(processor, thread);
    for (;;) {
        bool is_running = false;
        for (u32 warp = 0; warp < warps; warp++)
            is_running |= run_warp(processor, in_turn(processor, warp, warps) * WARP_LANES);
        if (is_running) continue;
        for (u32 warp = 1; warp < warps; warp++) require_agreement(processor, 0, warp * WARP_LANES);
        if (processor->fibers->place == EXITED) break;
        for (u32 thread = 0; thread < threads; thread++) processor->fibers[thread].place = RUNNABLE;
    }
    for (u32 thread = 0; thread < threads; thread++)
        if (*stack_end(processor, thread) != STACK_END)
            emulated_abort("thread %u overflowed its stack", thread);
}

static struct processor *take_processor(void) {
    pthread_mutex_lock(&idle_lock);
    struct processor *processor = idle_processors;
    if (processor) idle_processors = processor->next_idle;
    pthread_mutex_unlock(&idle_lock);
    if (processor) return processor;
    processor = heap_allocate(sizeof *processor);
    processor->stacks = mmap(NULL, (size_t)MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (processor->stacks == MAP_FAILED) emulated_abort("there is no room for the threads' stacks");
    madvise(processor->stacks, (size_t)MOST_THREADS * STACK_BYTES, MADV_NOHUGEPAGE);
    return processor;
}

void fibers_run(emulated_kernel *kernel, const void *argument, struct grid grid) {
    if (grid.threads <= 0 || grid.threads > MOST_THREADS || grid.threads % WARP_LANES)
        emulated_abort("a block of %d threads is not 1 to 32 whole warps", grid.threads);
    size_t shared_bytes = (size_t)grid.shared_bytes, guarded_bytes = shared_bytes + 2 * GUARD_BYTES;
    u8 *guarded = memset(heap_allocate(guarded_bytes), GUARD, guarded_bytes);
    struct processor *processor = current = take_processor();
    processor->kernel = kernel;
    processor->argument = argument;
    processor->shared = guarded + GUARD_BYTES;
    processor->threads = (u32)grid.threads;
    for (processor->block = 0; processor->block < (u32)grid.blocks; processor->block++) {
        memset(processor->shared, FRESH_POISON, shared_bytes);
        run_block(processor);
        if (!guard_is_intact(guarded) || !guard_is_intact(processor->shared + shared_bytes))
            emulated_abort("block %u wrote outside its %zu bytes of shared memory",
                           processor->block, shared_bytes);
    }
    free(guarded);
    pthread_mutex_lock(&idle_lock);
    processor->next_idle = idle_processors;
    idle_processors = processor;
    pthread_mutex_unlock(&idle_lock);
}
