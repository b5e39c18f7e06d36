// The test device catches what it says it does. Each mistake is made in a child process.
#define SLUICE_EMULATED
#include "tests/device/emulated.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum mistake {
    NO_MISTAKE,
    SKIPPED_BALLOT,
    EARLY_EXIT,
    PAST_SHARED,
    PAST_BUFFER,
    LONG_COPY,
    HOST_AS_DEVICE,
    LEAK,
};
enum { SIZE_BYTES = 100 };

static enum mistake mistake;
static struct workers *workers;
static struct device *device;
static struct stream *stream;
static struct error error;

static KERNEL(erring) {
    (void)block;
    if (mistake == EARLY_EXIT && thread_index() >= WARP_LANES) return;
    if (mistake != SKIPPED_BALLOT || thread_index() != 5) warp_ballot(true);
    block_sync();
    shared[SIZE_BYTES - (mistake != PAST_SHARED)] = 1;
    ((u8 *)launch->halt)[SIZE_BYTES - (mistake != PAST_BUFFER)] = 1;
}

static u8 *open_device(void) {
    workers = workers_open(1);
    if (emulated_open(&(struct device_options){.workers = workers}, erring, &device, &error) ||
        device->stream_take(device, false, &stream, &error))
        return NULL;
    return device->allocate(device, SIZE_BYTES);
}

static void close_device(u8 *data) {
    if (mistake != LEAK) device->release(device, data, SIZE_BYTES);
    device->stream_give(stream);
    device->close(device);
    workers_close(workers);
}

static void launch_on(u8 *data) {
    device->launch(stream, NULL, &(struct launch){.halt = (u32 *)data},
                   (struct grid){2, 64, SIZE_BYTES});
}

static int make_the_mistake(void) {
    u8 *data = open_device(), bytes[SIZE_BYTES + 1];
    launch_on(data);
    device->download(stream, bytes, mistake == HOST_AS_DEVICE ? bytes : data,
                     SIZE_BYTES + (mistake == LONG_COPY));
    enum status status = device->wait(stream, &error);
    close_device(data);
    return status;
}

static void mistakes_abort_with_their_names(void **state) {
    static const char *const messages[] = {
        [SKIPPED_BALLOT] = "in warp_ballot while thread 5 is in block_sync",
        [EARLY_EXIT] = "thread 32 is finished",
        [PAST_SHARED] = "outside its 100 bytes of shared memory",
        [PAST_BUFFER] = "past an allocation of 100 bytes",
        [LONG_COPY] = "101 bytes from 0 on",
        [HOST_AS_DEVICE] = "not in device memory",
        [LEAK] = "never released",
    };
    for (mistake = SKIPPED_BALLOT; mistake <= LEAK; mistake++) {
        int ends[2], result;
        assert_int_equal(pipe(ends), 0);
        char letter[] = {(char)('a' + mistake), 0};
        pid_t child = fork();
        if (!child) {
            setrlimit(RLIMIT_CORE, &(struct rlimit){0});
            dup2(ends[1], STDERR_FILENO);
            // A library's thread may have held a lock at the fork, so the child starts afresh.
            _exit(execl("/proc/self/exe", "emulated_test", letter, (char *)NULL));
        }
        close(ends[1]);
        assert_int_equal(waitpid(child, &result, 0), child);
        char said[512] = "";
        assert_true(read(ends[0], said, sizeof said - 1) >= 0);
        close(ends[0]);
        if (!strstr(said, messages[mistake])) fail_msg("not \"%s\": %s", messages[mistake], said);
        assert_true(WIFSIGNALED(result) && WTERMSIG(result) == SIGABRT);
    }
    mistake = NO_MISTAKE;
    assert_int_equal(make_the_mistake(), STATUS_OK);
    (void)state;
}

static void work_is_late_and_faults_come_when_asked(void **state) {
    mistake = NO_MISTAKE;
    u8 *data = open_device(), last = 0;
    launch_on(data);
    device->download(stream, &last, data + SIZE_BYTES - 1, 1);
    assert_int_equal(data[SIZE_BYTES - 1], FRESH_POISON);
    assert_int_equal(last, 0);
    assert_int_equal(device->wait(stream, &error), STATUS_OK);
    assert_int_equal(last, 1);

    *emulated_faults(device) = (struct faults){.copy = 2, .launch = 2};
    for (int copy = 1; copy <= 3; copy++) {
        device->upload(stream, data, &last, 1);
        assert_int_equal(device->wait(stream, &error), copy == 2 ? STATUS_INTERNAL : STATUS_OK);
    }
    for (int launch = 1; launch <= 3; launch++) {
        launch_on(data);
        assert_int_equal(device->wait(stream, &error),
                         launch >= 2 ? STATUS_DEVICE_LOST : STATUS_OK);
        assert_int_equal(device->is_lost(device), launch >= 2);
    }
    close_device(data);
    (void)state;
}

int main(int count, char **arguments) {
    if (count > 1) {
        mistake = (enum mistake)(arguments[1][0] - 'a');
        return make_the_mistake();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mistakes_abort_with_their_names),
        cmocka_unit_test(work_is_late_and_faults_come_when_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
