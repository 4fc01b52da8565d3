/* What the benchmark's kernels share. The same source is built against every MPI. */
#ifndef BENCH_H
#define BENCH_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

extern int rank, ranks;

/* Runs `count` iterations of a kernel. */
typedef void loop_fn(long count);

/* A kernel measures one figure for a size, and checks its data. Rank 0's figure counts. */
typedef struct {
    const char *name;
    double (*measure)(size_t size);
} kernel;

/* Each list ends with a null name. */
extern const kernel point_to_point_kernels[], collective_kernels[], one_sided_kernels[],
    cost_kernels[], program_kernels[];

/* The median time of one iteration, in microseconds. Collective. */
double time_loop(loop_fn *loop);

/* The same for ranks 0 and 1 alone. Any others are waiting for the row to end. */
double time_pair(loop_fn *loop);

/* Ends the job unless `holds`. */
void check(int holds, const char *what);

/* Zeroed memory from malloc, with every page touched. */
void *allocate(size_t bytes);

/* Bytes that differ with their position and with `seed`. */
void fill(unsigned char *bytes, size_t size, int seed);
void check_filled(const unsigned char *bytes, size_t size, int seed);

#endif
