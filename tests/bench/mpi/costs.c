/* Costs other than time. */
#include <stdio.h>
#include <unistd.h>

#include "bench.h"
#include "../command_line.h"

/* The share of a core, in percent, that rank 0 uses while it waits one second for a message. */
static double waiting_cpu(size_t unused) {
    (void)unused;
    int message = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    double start = now(), cpu_at_start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    if (rank == 1) {
        sleep(1);
        MPI_Send(&ranks, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else if (rank == 0) {
        MPI_Recv(&message, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check(message == ranks, "the value that was sent");
    }
    return (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_at_start) / (now() - start) * 100;
}

/* This process's resident shared memory in KiB, each page divided among those that map it. */
static double share_of_shared_memory(void) {
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    check(file != NULL, "/proc/self/smaps_rollup");
    double kib = -1;
    for (char line[256]; fgets(line, sizeof line, file);) sscanf(line, "Pss_Shmem: %lf", &kib);
    fclose(file);
    check(kib >= 0, "a Pss_Shmem line");
    return kib;
}

/* KiB of shared memory a rank, after 100 rounds of a ring exchange of `bytes` and an allreduce.
 * It counts all that the job has touched, so it must be the job's only row. */
static double shared_memory(size_t bytes) {
    unsigned char *outgoing = allocate(bytes), *incoming = allocate(bytes);
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    for (int round = 0, sum; round < 100; round++) {
        fill(outgoing, bytes, rank + round);
        MPI_Sendrecv(outgoing, (int)bytes, MPI_BYTE, next, 0, incoming, (int)bytes, MPI_BYTE,
                     previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check_filled(incoming, bytes, previous + round);
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        check(sum == round * ranks, "the sum over all ranks");
    }
    free(outgoing);
    free(incoming);
    double mine = share_of_shared_memory(), total;
    MPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total / ranks;
}

const kernel cost_kernels[] = {
    {"waiting_cpu", waiting_cpu}, {"shared_memory", shared_memory}, {NULL, NULL},
};
