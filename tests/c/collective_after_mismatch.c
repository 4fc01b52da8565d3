/* One rank wrongly gives a count of zero, or too small a one. The next collective then has its own
 * data or an error, and never the data that was left over. */
#include "check.h"

#define MOST 300

static int out[2 * MOST], in[2 * MOST];

/* Rank 1 sends `count` elements to rank 0, which asks for `wanted`. */
typedef int transfer(int count, int wanted, MPI_Comm comm);

static int by_broadcast(int count, int wanted, MPI_Comm comm)
{
    return MPI_Bcast(rank ? out : in, rank ? count : wanted, MPI_INT, 1, comm);
}

static int by_nonblocking_broadcast(int count, int wanted, MPI_Comm comm)
{
    MPI_Request request;
    MPI_Ibcast(rank ? out : in, rank ? count : wanted, MPI_INT, 1, comm, &request);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int by_scatter(int count, int wanted, MPI_Comm comm)
{
    return MPI_Scatter(out, count, MPI_INT, in, rank ? count : wanted, MPI_INT, 1, comm);
}

static int by_gather(int count, int wanted, MPI_Comm comm)
{
    const int counts[] = {0, wanted}, places[] = {0, 0};
    return MPI_Gatherv(out, rank ? count : 0, MPI_INT, in, counts, places, MPI_INT, 0, comm);
}

static int by_reduction(int count, int wanted, MPI_Comm comm)
{
    return MPI_Reduce(out, in, rank ? count : wanted, MPI_INT, MPI_MAX, 0, comm);
}

static int by_all_to_all(int count, int wanted, MPI_Comm comm)
{
    const int sent[] = {rank ? count : 0, 0}, received[] = {0, rank ? 0 : wanted}, places[] = {0, 0};
    return MPI_Alltoallv(out, sent, places, MPI_INT, in, received, places, MPI_INT, comm);
}

static int by_scan(int count, int wanted, MPI_Comm comm)
{
    /* A prefix flows upwards, so the ranks change places. */
    static MPI_Comm parent = MPI_COMM_NULL, reversed;
    if (comm != parent) MPI_Comm_split(parent = comm, 0, -rank, &reversed);
    return MPI_Exscan(out, in, rank ? count : wanted, MPI_INT, MPI_MAX, reversed);
}

static void fill(int value)
{
    for (int i = 0; i < 2 * MOST; i++) out[i] = rank ? value : 0, in[i] = -1;
}

static void try(transfer *move, int barriers, int count, int wanted)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < barriers; i++) MPI_Barrier(comm);
    fill(111);
    int first = move(count, wanted, comm);
    if (rank == 0 && wanted) CHECK(first != MPI_SUCCESS);
    fill(222);
    if (move(count, count, comm) == MPI_SUCCESS && rank == 0)
        for (int i = 0; i < count; i++) CHECK_EQ(in[i], 222);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(void)
{
    transfer *const moves[] = {by_broadcast, by_nonblocking_broadcast, by_scatter, by_gather,
                               by_reduction, by_all_to_all,            by_scan};
    start();
    return_errors();
    for (size_t way = 0; way < sizeof moves / sizeof *moves; way++) {
        /* The eighth call takes a communicator into the region's slots. */
        for (int barriers = 0; barriers <= 9; barriers += 3) {
            try(moves[way], barriers, 2, 0);
            try(moves[way], barriers, 2, 1);
            try(moves[way], barriers, 300, 0);
            try(moves[way], barriers, 300, 2);
        }
    }
    return MPI_Finalize();
}
