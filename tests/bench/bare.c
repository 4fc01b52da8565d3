/* The machine's limits: the same transfers between forked processes, with no library. */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "line_cost.h"

enum { CROWD = 8, PIECE = 1024, PIPELINE_BYTES = 16384, LINE_PAYLOAD = 56 };

/* One writer each. Two lines apart, since processors fetch lines in pairs. */
typedef struct {
    _Alignas(128) atomic_long count;
    unsigned char payload[LINE_PAYLOAD];
} line;

static struct {
    line progress[CROWD], arrivals[CROWD];
    _Alignas(128) unsigned char staging[2][PIPELINE_BYTES];
    pid_t pids[CROWD];
    double elapsed;
} *shared;

static int me, processes;
static long steps;
static size_t size;
/* Allocated before the fork, so at the same addresses in both processes. */
static unsigned char *outgoing, *incoming;
static void (*iteration)(void);

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "bare: %s failed\n", what);
    exit(1);
}

static void publish(line *lines, long count) {
    atomic_store_explicit(&lines[me].count, count, memory_order_release);
}

static void await(line *other, long count) {
    while (atomic_load_explicit(&other->count, memory_order_acquire) < count)
        if (processes > 2) sched_yield();
}

static void barrier(void) {
    static long barriers;
    publish(shared->arrivals, ++barriers);
    for (int other = 0; other < processes; other++) await(&shared->arrivals[other], barriers);
}

/* The flag and the data share one cache line. */
static void one_line(int sender) {
    line *carrier = &shared->progress[sender];
    steps++;
    if (me == sender) {
        memcpy(carrier->payload, outgoing, size);
        publish(shared->progress, steps);
    } else {
        await(carrier, steps);
        memcpy(incoming, carrier->payload, size);
    }
}

/* The receiver copies one piece out while the sender copies the next in. */
static void pipelined(int sender) {
    for (size_t at = 0; at < size; at += PIECE) {
        size_t length = size - at < PIECE ? size - at : PIECE;
        steps++;
        if (me == sender) {
            memcpy(shared->staging[sender] + at, outgoing + at, length);
            publish(shared->progress, steps);
        } else {
            await(&shared->progress[sender], steps);
            memcpy(incoming + at, shared->staging[sender] + at, length);
        }
    }
}

/* One copy, half by each side. */
static void both_copy(int sender) {
    size_t at = me == sender ? 0 : size / 2, length = me == sender ? size / 2 : size - at;
    struct iovec from = {outgoing + at, length}, to = {incoming + at, length};
    pid_t other = shared->pids[1 - me];
    ssize_t copied = me == sender ? process_vm_writev(other, &from, 1, &to, 1, 0)
                                  : process_vm_readv(other, &to, 1, &from, 1, 0);
    require(copied == (ssize_t)length, "single copy");
    barrier();
}

static void ping_pong(void) {
    for (int sender = 0; sender < 2; sender++) {
        if (size <= LINE_PAYLOAD) one_line(sender);
        else if (size <= PIPELINE_BYTES) pipelined(sender);
        else both_copy(sender);
    }
}

static double sample(long count) {
    barrier();
    double start = now();
    while (count--) iteration();
    if (me == 0) shared->elapsed = now() - start;
    barrier();
    return shared->elapsed;
}

/* Two processes take the first and the last allowed core, which are seldom siblings. */
static void take_a_core(void) {
    cpu_set_t cores;
    require(sched_getaffinity(0, sizeof cores, &cores) == 0, "sched_getaffinity");
    int chosen = -1;
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && (chosen < 0 || me == 1)) chosen = core;
    CPU_ZERO(&cores);
    CPU_SET(chosen, &cores);
    require(sched_setaffinity(0, sizeof cores, &cores) == 0, "sched_setaffinity");
}

static void take_part(const char *row, double budget) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, getppid());
    if (processes == 2) take_a_core();
    shared->pids[me] = getpid();
    memset(outgoing, me + 1, size);
    memset(incoming, 0, size);
    double before = processes == 2 ? line_cost(me) : 0, time = median_time(sample, budget);
    double after = processes == 2 ? line_cost(me) : 0;
    for (size_t at = 0; at < size; at++) require(incoming[at] == 2 - me, "the data check");
    barrier();
    if (me == 0) printf("%s %g %g %g\n", row, iteration == ping_pong ? time / 2 : time, before, after);
    exit(0);
}

int main(int argc, char **argv) {
    say_ready();
    for (int arg = 2; arg < argc; arg++) {
        await_turn();
        if (row_is(argv[arg], "latency", &size)) processes = 2, iteration = ping_pong;
        else if (row_is(argv[arg], "barrier", &size)) processes = CROWD, iteration = barrier;
        else require(0, "finding the kernel");
        shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        /* Some processors copy slowly between addresses that are nearly equal within a page. */
        size_t pages = (size / 4096 + 1) * 4096;
        outgoing = aligned_alloc(4096, pages), incoming = aligned_alloc(4096, pages);
        require(shared != MAP_FAILED && outgoing && incoming, "allocation");
        for (me = 0; me < processes; me++) {
            pid_t child = fork();
            require(child >= 0, "fork");
            if (child == 0) take_part(argv[arg], atof(argv[1]) / 1000);
        }
        for (int status; wait(&status) > 0;) require(status == 0, argv[arg]);
        munmap(shared, sizeof *shared);
        free(outgoing), free(incoming);
    }
    await_turn();
    return 0;
}
