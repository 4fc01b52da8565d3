/* Runs the rows named on the command line. `cargo xtask bench` drives it. */
#include <stdio.h>

#include "bench.h"
#include "../line_cost.h"

int rank, ranks, is_spawned, touched;
char **command_line;
const char *row;
static double budget, line_before, line_after;
static loop_fn *timed_loop;
static MPI_Comm pair, timed_ranks;

void check(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s: rank %d: expected %s\n", row, rank, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* From the first rank's start to the last one's end. Ranks that share a core may run one after the
 * other, so no rank's own time would do. */
static double sample(long count) {
    MPI_Barrier(timed_ranks);
    double start = now();
    timed_loop(count);
    double mine[] = {-start, now()}, span[2];
    MPI_Allreduce(mine, span, 2, MPI_DOUBLE, MPI_MAX, timed_ranks);
    return span[0] + span[1];
}

double time_among(MPI_Comm comm, loop_fn *loop) {
    timed_ranks = comm;
    timed_loop = loop;
    int size, side;
    MPI_Comm_size(comm, &size);
    MPI_Comm_rank(comm, &side);
    if (size > 2) return median_time(sample, budget);
    /* The other ranks take a while to fall asleep, and until then the two may share a core. */
    if (ranks > size) median_time(sample, budget);
    /* Neither may still need the other's progress. */
    MPI_Barrier(comm);
    line_before = line_cost(side);
    double time = median_time(sample, budget);
    line_after = line_cost(side);
    return time;
}

double time_loop(loop_fn *loop) { return time_among(MPI_COMM_WORLD, loop); }

double time_pair(loop_fn *loop) { return time_among(pair, loop); }

static double measure_row(void) {
    const kernel *lists[] = {point_to_point_kernels, one_sided_kernels, cost_kernels, program_kernels,
                             spawning_kernels};
    const char prefix[] = "touched_";
    touched = strncmp(row, prefix, strlen(prefix)) == 0;
    const char *name = touched ? row + strlen(prefix) : row;
    size_t size;
    for (size_t list = 0; list < sizeof lists / sizeof *lists; list++)
        for (const kernel *candidate = lists[list]; candidate->name; candidate++)
            if (row_is(name, candidate->name, &size)) return candidate->measure(size);
    double figure;
    if (measure_collective(name, &figure) || measure_pattern(name, &figure) ||
        measure_window_call(name, &figure))
        return figure;
    check(0, "the name of a kernel, such as latency_4K");
    return 0;
}

int main(int argc, char **argv) {
    int level = argc > 2 && strstr(argv[2], "_thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, given;
    MPI_Init_thread(&argc, &argv, level, &given);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    command_line = argv;
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    if ((is_spawned = parent != MPI_COMM_NULL)) {
        budget = atof(argv[1]) / 1000;
        row = argv[2];
        measure_row();
        return MPI_Finalize();
    }
    pair = MPI_COMM_WORLD;
    if (ranks > 2 && argc > 2) MPI_Comm_split(MPI_COMM_WORLD, rank > 1, 0, &pair);
    if (argc > 2) MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 2 && rank == 0) say_ready();
    for (int arg = 2; arg < argc; arg++) {
        await_turn();
        budget = atof(argv[1]) / 1000;
        row = argv[arg];
        check(ranks >= 2 || strstr(row, "spawn"), "two ranks or more");
        check(!strstr(row, "_thread") || given == MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE");
        line_before = line_after = 0;
        double figure = measure_row();
        /* A figure is printed only once every rank has checked its data. */
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) printf("%s %g %g %g\n", row, figure, line_before, line_after);
        fflush(stdout);
    }
    await_turn();
    if (pair != MPI_COMM_WORLD) MPI_Comm_free(&pair);
    MPI_Finalize();
    return 0;
}
