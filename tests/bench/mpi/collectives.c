/* Collectives over all ranks. */
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "../command_line.h"

static void *outgoing, *incoming;
static int elements;

static void barrier_loop(long count) {
    while (count--) MPI_Barrier(MPI_COMM_WORLD);
}

static double barrier(size_t unused) {
    (void)unused;
    double time = time_loop(barrier_loop);
    /* All ranks read one clock: none may leave before the last, who is late, has entered. */
    if (rank == ranks - 1) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    double entered = now(), last_entered;
    barrier_loop(1);
    double left = now();
    MPI_Allreduce(&entered, &last_entered, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    check(left >= last_entered, "the barrier to wait for every rank");
    return time;
}

static void allreduce_loop(long count) {
    while (count--) MPI_Allreduce(outgoing, incoming, elements, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static double allreduce(size_t bytes) {
    elements = (int)(bytes / sizeof(double));
    double *terms = outgoing = allocate(bytes), *sums = incoming = allocate(bytes), time = 0;
    for (int pass = 1; pass <= 2; pass++) {
        for (int i = 0; i < elements; i++) terms[i] = (double)(i + pass) * (rank + 1);
        if (pass == 1) time = time_loop(allreduce_loop);
        else allreduce_loop(1);
        for (int i = 0; i < elements; i++)
            check(sums[i] == (double)(i + pass) * ranks * (ranks + 1) / 2, "the sum over all ranks");
    }
    free(terms);
    free(sums);
    return time;
}

/* The root rotates, or it would run ahead of the others. */
static void bcast_loop(long count) {
    for (long turn = 0; turn < count * ranks; turn++)
        MPI_Bcast(incoming, elements, MPI_BYTE, (int)(turn % ranks), MPI_COMM_WORLD);
}

static double bcast(size_t bytes) {
    elements = (int)bytes;
    incoming = allocate(bytes);
    fill(incoming, bytes, rank);
    double time = time_loop(bcast_loop) / ranks;
    check_filled(incoming, bytes, 0);
    fill(incoming, bytes, rank);
    MPI_Bcast(incoming, elements, MPI_BYTE, ranks - 1, MPI_COMM_WORLD);
    check_filled(incoming, bytes, ranks - 1);
    free(incoming);
    return time;
}

static void alltoall_loop(long count) {
    while (count--)
        MPI_Alltoall(outgoing, elements, MPI_BYTE, incoming, elements, MPI_BYTE, MPI_COMM_WORLD);
}

/* `bytes` go from each rank to each rank. */
static double alltoall(size_t bytes) {
    elements = (int)bytes;
    unsigned char *from = outgoing = allocate(bytes * (size_t)ranks);
    unsigned char *into = incoming = allocate(bytes * (size_t)ranks);
    double time = 0;
    for (int pass = 1; pass <= 2; pass++) {
        for (int to = 0; to < ranks; to++)
            fill(from + (size_t)to * bytes, bytes, rank * ranks + to + pass);
        if (pass == 1) time = time_loop(alltoall_loop);
        else alltoall_loop(1);
        for (int source = 0; source < ranks; source++)
            check_filled(into + (size_t)source * bytes, bytes, source * ranks + rank + pass);
    }
    free(from);
    free(into);
    return time;
}

const kernel collective_kernels[] = {
    {"barrier", barrier}, {"allreduce", allreduce}, {"bcast", bcast}, {"alltoall", alltoall},
    {NULL, NULL},
};
