/* Every collective over all ranks, on doubles. A name such as gather, igather or gather_init gives
 * the form, and the size is that of one block. */
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "../command_line.h"

enum { MOST_BUFFER_BYTES = 8 << 20, NEIGHBORS = 2 };
enum form { BLOCKING, NONBLOCKING, PERSISTENT };
/* Which outgoing blocks make each incoming one. */
enum flow {
    BARRIER, BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, NEIGHBOR_ALLGATHER, NEIGHBOR_ALLTOALL,
    REDUCE, ALLREDUCE, REDUCE_SCATTER, SCAN, EXSCAN
};

static enum form form;
static enum flow flow;
static void (*call)(int root, MPI_Request *request);
static double *out, *in;
static int count, *counts, *starts, *byte_starts;
static MPI_Aint neighbor_starts[NEIGHBORS];
static MPI_Datatype *types;
static MPI_Comm ring;
/* One for each root. */
static MPI_Request *prepared;

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PREPARE(Name, ...) MPI_##Name##_init(__VA_ARGS__, MPI_INFO_NULL, request)
#else
#define PREPARE(Name, ...) check(0, "persistent collectives: MPI_ERR_UNSUPPORTED_OPERATION")
#endif

#define WORLD MPI_COMM_WORLD
#define EVEN(buffer) buffer, count, MPI_DOUBLE
#define UNEVEN(buffer) buffer, counts, starts, MPI_DOUBLE
#define SUM MPI_DOUBLE, MPI_SUM

#define COLLECTIVES(X)                                                                             \
    X(BARRIER, Barrier, barrier, WORLD)                                                            \
    X(BCAST, Bcast, bcast, EVEN(rank == root ? out : in), root, WORLD)                             \
    X(GATHER, Gather, gather, EVEN(out), EVEN(in), root, WORLD)                                    \
    X(GATHER, Gatherv, gatherv, EVEN(out), UNEVEN(in), root, WORLD)                                \
    X(SCATTER, Scatter, scatter, EVEN(out), EVEN(in), root, WORLD)                                 \
    X(SCATTER, Scatterv, scatterv, UNEVEN(out), EVEN(in), root, WORLD)                             \
    X(ALLGATHER, Allgather, allgather, EVEN(out), EVEN(in), WORLD)                                 \
    X(ALLGATHER, Allgatherv, allgatherv, EVEN(out), UNEVEN(in), WORLD)                             \
    X(ALLTOALL, Alltoall, alltoall, EVEN(out), EVEN(in), WORLD)                                    \
    X(ALLTOALL, Alltoallv, alltoallv, UNEVEN(out), UNEVEN(in), WORLD)                              \
    X(ALLTOALL, Alltoallw, alltoallw, out, counts, byte_starts, types, in, counts, byte_starts,    \
      types, WORLD)                                                                                \
    X(NEIGHBOR_ALLGATHER, Neighbor_allgather, neighbor_allgather, EVEN(out), EVEN(in), ring)       \
    X(NEIGHBOR_ALLGATHER, Neighbor_allgatherv, neighbor_allgatherv, EVEN(out), UNEVEN(in), ring)   \
    X(NEIGHBOR_ALLTOALL, Neighbor_alltoall, neighbor_alltoall, EVEN(out), EVEN(in), ring)          \
    X(NEIGHBOR_ALLTOALL, Neighbor_alltoallv, neighbor_alltoallv, UNEVEN(out), UNEVEN(in), ring)    \
    X(NEIGHBOR_ALLTOALL, Neighbor_alltoallw, neighbor_alltoallw, out, counts, neighbor_starts,     \
      types, in, counts, neighbor_starts, types, ring)                                             \
    X(REDUCE, Reduce, reduce, out, in, count, SUM, root, WORLD)                                    \
    X(ALLREDUCE, Allreduce, allreduce, out, in, count, SUM, WORLD)                                 \
    X(REDUCE_SCATTER, Reduce_scatter, reduce_scatter, out, in, counts, SUM, WORLD)                 \
    X(REDUCE_SCATTER, Reduce_scatter_block, reduce_scatter_block, out, in, count, SUM, WORLD)      \
    X(SCAN, Scan, scan, out, in, count, SUM, WORLD)                                                \
    X(EXSCAN, Exscan, exscan, out, in, count, SUM, WORLD)

#define DEFINE(flow, Name, name, ...)                                                              \
    static void call_##name(int root, MPI_Request *request) {                                      \
        (void)root;                                                                                \
        if (form == BLOCKING) MPI_##Name(__VA_ARGS__);                                             \
        else if (form == NONBLOCKING) MPI_I##name(__VA_ARGS__, request);                           \
        else PREPARE(Name, __VA_ARGS__);                                                           \
    }
COLLECTIVES(DEFINE)

#define LIST(flow, Name, name, ...) {{#name, "i" #name, #name "_init"}, flow, call_##name},
static const struct {
    const char *names[3];
    enum flow flow;
    void (*call)(int root, MPI_Request *request);
} collectives[] = {COLLECTIVES(LIST)};

/* The root rotates, or it would run ahead of the others. */
static int roots(void) {
    return flow == BCAST || flow == GATHER || flow == SCATTER || flow == REDUCE ? ranks : 1;
}

static int blocks_out(int root) {
    switch (flow) {
    case BCAST: return rank == root;
    case SCATTER: return rank == root ? ranks : 0;
    case ALLTOALL: case REDUCE_SCATTER: return ranks;
    case NEIGHBOR_ALLTOALL: return NEIGHBORS;
    default: return 1;
    }
}

static int blocks_in(int root) {
    switch (flow) {
    case BCAST: return rank != root;
    case GATHER: return rank == root ? ranks : 0;
    case REDUCE: return rank == root;
    case ALLGATHER: case ALLTOALL: return ranks;
    case NEIGHBOR_ALLGATHER: case NEIGHBOR_ALLTOALL: return NEIGHBORS;
    case EXSCAN: return rank != 0;
    default: return 1;
    }
}

static int source(int neighbor) { return (rank + (neighbor ? 1 : ranks - 1)) % ranks; }

static void run(int root) {
    MPI_Request request;
    if (touched) write_lines(out, (size_t)blocks_out(root) * (size_t)count * sizeof *out);
    if (form == PERSISTENT) MPI_Start(&prepared[root]);
    else call(root, &request);
    if (form != BLOCKING) MPI_Wait(form == PERSISTENT ? &prepared[root] : &request, MPI_STATUS_IGNORE);
    if (touched) read_lines(in, (size_t)blocks_in(root) * (size_t)count * sizeof *in);
}

static void loop(long calls) {
    static int root;
    for (int all = roots(); calls--;) run(root = root + 1 < all ? root + 1 : 0);
}

static int seed(int owner, int block, int pass) { return owner * ranks + block + pass; }

/* Incoming `block` must be the sum of one outgoing block of the ranks from `first` to `last`. */
static void check_block(int block, int root, int pass) {
    int first = 0, last = ranks - 1, theirs = 0, seeds = 0;
    if (flow == BCAST || flow == SCATTER) first = last = root;
    if (flow == GATHER || flow == ALLGATHER || flow == ALLTOALL) first = last = block;
    if (flow == NEIGHBOR_ALLGATHER || flow == NEIGHBOR_ALLTOALL) first = last = source(block);
    if (flow == SCAN || flow == EXSCAN) last = rank - (flow == EXSCAN);
    if (flow == SCATTER || flow == ALLTOALL || flow == REDUCE_SCATTER) theirs = rank;
    if (flow == NEIGHBOR_ALLTOALL) theirs = block;
    for (int owner = first; owner <= last; owner++) seeds += seed(owner, theirs, pass);
    check_sum(in + starts[block], (size_t)count, last - first + 1, seeds);
}

static void fill_blocks(int pass) {
    for (int block = 0; block < blocks_out(rank); block++)
        fill_doubles(out + starts[block], (size_t)count, seed(rank, block, pass));
}

/* All ranks read one clock: none may leave before the last, who is late, has entered. */
static void check_barrier(void) {
    if (rank == ranks - 1) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    double entered = now(), last_entered;
    run(0);
    double left = now();
    MPI_Allreduce(&entered, &last_entered, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    check(left >= last_entered, "the barrier to wait for every rank");
}

static void lay_out(size_t bytes) {
    if (!counts) {
        counts = allocate((size_t)ranks * sizeof *counts);
        starts = allocate((size_t)ranks * sizeof *starts);
        byte_starts = allocate((size_t)ranks * sizeof *byte_starts);
        types = allocate((size_t)ranks * sizeof(MPI_Datatype));
        prepared = allocate((size_t)ranks * sizeof(MPI_Request));
    }
    size_t most = MOST_BUFFER_BYTES / (size_t)ranks;
    int has_blocks = blocks_out(rank) > 1 || blocks_in(rank) > 1;
    count = (int)((has_blocks && ranks > 2 && bytes > most ? most : bytes) / sizeof(double));
    for (int block = 0; block < ranks; block++) {
        counts[block] = count;
        starts[block] = block * count;
        byte_starts[block] = starts[block] * (int)sizeof(double);
        types[block] = MPI_DOUBLE;
    }
    neighbor_starts[1] = byte_starts[1];
    out = allocate((size_t)blocks_out(rank) * (size_t)count * sizeof *out);
    in = allocate((size_t)(blocks_in(rank) > 1 ? blocks_in(rank) : 1) * (size_t)count * sizeof *in);
}

static double measure(size_t bytes) {
    int has_ring = flow == NEIGHBOR_ALLGATHER || flow == NEIGHBOR_ALLTOALL, weights[] = {1, 1};
    if (has_ring)
        MPI_Dist_graph_create_adjacent(WORLD, NEIGHBORS, (int[]){source(0), source(1)}, weights,
                                       NEIGHBORS, (int[]){source(1), source(0)}, weights,
                                       MPI_INFO_NULL, 0, &ring);
    lay_out(bytes);
    fill_blocks(1);
    for (int root = 0; form == PERSISTENT && root < roots(); root++) call(root, &prepared[root]);
    double time = time_loop(loop);
    /* New contents show that later calls move data too. */
    fill_blocks(2);
    int root = roots() - 1;
    if (flow == BARRIER) check_barrier();
    else run(root);
    for (int block = 0; block < blocks_in(root); block++) check_block(block, root, 2);
    for (root = 0; form == PERSISTENT && root < roots(); root++) MPI_Request_free(&prepared[root]);
    if (has_ring) MPI_Comm_free(&ring);
    free(out);
    free(in);
    return time;
}

int measure_collective(const char *row, double *figure) {
    size_t bytes;
    for (size_t index = 0; index < sizeof collectives / sizeof *collectives; index++)
        for (form = BLOCKING; form <= PERSISTENT; form++)
            if (row_is(row, collectives[index].names[form], &bytes)) {
                flow = collectives[index].flow;
                call = collectives[index].call;
                *figure = measure(bytes);
                return 1;
            }
    return 0;
}
