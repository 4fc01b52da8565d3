/* What the benchmark's kernels share. The same source is built against every MPI. */
#ifndef BENCH_H
#define BENCH_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

extern int rank, ranks, is_spawned;
extern char **command_line;
extern const char *row;
/* Whether the row's name began with touched_. A kernel then writes to each line before it sends,
 * and reads each line that it has received. */
extern int touched;

/* Runs `count` iterations of a kernel. */
typedef void loop_fn(long count);

/* A kernel measures one figure for a size, and checks its data. Rank 0's figure counts. */
typedef struct {
    const char *name;
    double (*measure)(size_t size);
} kernel;

/* Each list ends with a null name. */
extern const kernel point_to_point_kernels[], one_sided_kernels[], cost_kernels[], program_kernels[],
    spawning_kernels[];

/* Families of kernels. Each measures the row and returns 1, if that is one of its own. */
int measure_collective(const char *row, double *figure);
int measure_pattern(const char *row, double *figure);
int measure_window_call(const char *row, double *figure);

/* The median time of one iteration, in microseconds. Collective over `comm`. */
double time_among(MPI_Comm comm, loop_fn *loop);

/* The same over all ranks. */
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

/* The same with doubles, which add up exactly. `check_sum` expects the sum of so many `terms`, whose
 * seeds add up to `seeds`. */
void fill_doubles(double *values, size_t count, int seed);
void check_sum(const double *values, size_t count, int terms, int seeds);

/* Neither changes the contents. */
void write_lines(void *buffer, size_t bytes);
void read_lines(const void *buffer, size_t bytes);

#endif
