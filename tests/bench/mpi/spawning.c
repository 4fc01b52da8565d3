/* Rows in which the job's one rank spawns this program. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "../command_line.h"

enum { SPAWNS = 5 };

static MPI_Comm other_job;
static unsigned char *outgoing, *incoming;
static int size;

/* The parent, or its `count` children, which run the same row. */
static void meet(int count) {
    MPI_Comm_get_parent(&other_job);
    if (other_job != MPI_COMM_NULL) return;
    check(ranks == 1, "one rank");
    MPI_Comm_spawn(command_line[0], (char *[]){command_line[1], (char *)row, NULL}, count, MPI_INFO_NULL, 0,
                   MPI_COMM_WORLD, &other_job, MPI_ERRCODES_IGNORE);
}

/* From the call until the parent has heard from all `count` children. */
static double spawn(size_t count) {
    double times[SPAWNS];
    for (int turn = 0; turn < (is_spawned ? 1 : SPAWNS); turn++) {
        int sum = 0;
        double start = now();
        meet((int)count);
        MPI_Allreduce(&(int){rank + 1}, &sum, 1, MPI_INT, MPI_SUM, other_job);
        times[turn] = (now() - start) * 1e6;
        check(sum == (is_spawned ? 1 : (int)(count * (count + 1) / 2)), "the sum over the other side");
        MPI_Comm_disconnect(&other_job);
        /* The next spawn should not share the cores with these ranks' exit. */
        if (!is_spawned) nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    }
    if (is_spawned) return 0;
    qsort(times, SPAWNS, sizeof *times, compare_doubles);
    return times[SPAWNS / 2];
}

static void ping_pong(long count) {
    while (count--) {
        if (!is_spawned) MPI_Send(outgoing, size, MPI_BYTE, 0, 0, other_job);
        MPI_Recv(incoming, size, MPI_BYTE, 0, 0, other_job, MPI_STATUS_IGNORE);
        if (is_spawned) MPI_Send(outgoing, size, MPI_BYTE, 0, 0, other_job);
    }
}

/* As the row latency, between a parent and its child. */
static double spawned_latency(size_t bytes) {
    MPI_Comm both;
    meet(1);
    MPI_Intercomm_merge(other_job, is_spawned, &both);
    size = (int)bytes, outgoing = allocate(bytes), incoming = allocate(bytes);
    fill(outgoing, bytes, is_spawned);
    double time = time_among(both, ping_pong);
    check_filled(incoming, bytes, !is_spawned);
    free(outgoing);
    free(incoming);
    MPI_Comm_free(&both);
    MPI_Comm_disconnect(&other_job);
    return time / 2;
}

const kernel spawning_kernels[] = {{"spawn", spawn}, {"spawned_latency", spawned_latency}, {NULL, NULL}};
