/* Bad arguments to collectives get the standard's error class, and the job goes on. */
#include <stdint.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

static void bad_arguments(void)
{
    int a[16] = {0}, b[16] = {0}, ones[8], negative[8], places[8];
    MPI_Request request;
    MPI_Datatype loose;
    MPI_Type_contiguous(1, MPI_INT, &loose);
    for (int i = 0; i < 8; i++) ones[i] = 1, negative[i] = -1, places[i] = i;

    CHECK_FAILS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG);
    const int roots[] = {-1, size, MPI_ROOT, MPI_PROC_NULL};
    for (int i = 0; i < 4; i++) {
        CHECK_FAILS(MPI_Bcast(a, 1, MPI_INT, roots[i], WORLD), MPI_ERR_ROOT);
        CHECK_FAILS(MPI_Ibcast(a, 0, MPI_INT, roots[i], WORLD, &request), MPI_ERR_ROOT);
        CHECK_FAILS(MPI_Gather(a, 1, MPI_INT, b, 1, MPI_INT, roots[i], WORLD), MPI_ERR_ROOT);
        CHECK_FAILS(MPI_Scatter(a, 1, MPI_INT, b, 1, MPI_INT, roots[i], WORLD), MPI_ERR_ROOT);
        CHECK_FAILS(MPI_Reduce_init(a, b, 1, MPI_INT, MPI_SUM, roots[i], WORLD, MPI_INFO_NULL, &request),
                    MPI_ERR_ROOT);
    }

    CHECK_FAILS(MPI_Bcast(a, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Allreduce(a, b, -1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Reduce(a, b, -1, MPI_INT, MPI_SUM, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Gather(a, -1, MPI_INT, b, 1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Allgatherv(a, 1, MPI_INT, b, negative, places, MPI_INT, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Reduce_scatter(a, b, negative, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Bcast_c(a, INT64_MAX, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Reduce_scatter_block_c(a, b, INT64_MAX, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);

    MPI_Count wide_ones[8];
    MPI_Aint far[8];
    for (int i = 0; i < 8; i++) wide_ones[i] = 1, far[i] = INTPTR_MAX / 2;
    CHECK_FAILS(MPI_Allgatherv_c(a, 1, MPI_INT, b, wide_ones, far, MPI_INT, WORLD), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Allgatherv(a, 1, MPI_INT, b, ones, NULL, MPI_INT, WORLD), MPI_ERR_ARG);

    CHECK_FAILS(MPI_Bcast(a, 1, loose, 0, WORLD), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Alltoall(a, 1, loose, b, 1, MPI_INT, WORLD), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Scan(a, b, 1, MPI_DATATYPE_NULL, MPI_SUM, WORLD), MPI_ERR_TYPE);

    CHECK_FAILS(MPI_Allreduce(a, b, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
    CHECK_FAILS(MPI_Allreduce(a, b, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    CHECK_FAILS(MPI_Exscan(a, b, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);

    CHECK_FAILS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Allreduce(a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Alltoall(a, 1, MPI_INT, a, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Alltoallv(NULL, ones, places, MPI_INT, b, ones, places, MPI_INT, WORLD), MPI_ERR_BUFFER);

    CHECK_FAILS(MPI_Neighbor_allgather(a, 1, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    MPI_Type_free(&loose);
}

/* Each rank that can know of a mismatch hears of it. */
static void ranks_that_disagree(void)
{
    int a[16] = {0}, b[16];
    CHECK_FAILS(MPI_Allgather(a, 2, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    CHECK_FAILS(MPI_Gather(a, 1, MPI_INT, b, 2, MPI_INT, 0, WORLD),
                rank == 0 && size > 1 ? MPI_ERR_COUNT : MPI_SUCCESS);
    if (size != 2) return;
    int has_one_machine = is_one_machine();
    /* Early calls are made of messages, and later ones go through the region. */
    for (int turn = 0; turn < 30; turn++) {
        CHECK_FAILS(MPI_Bcast(a, 2 - rank, MPI_INT, 0, WORLD), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK_FAILS(MPI_Bcast(a, 1 + rank, MPI_INT, 0, WORLD), rank ? MPI_ERR_COUNT : MPI_SUCCESS);
    }
    CHECK_FAILS(MPI_Allreduce(a, b, 1 + rank, MPI_INT, MPI_SUM, WORLD), rank ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE);
    /* A post in the region says which call it is for. A message has only its length. */
    int error_class = has_one_machine ? MPI_ERR_OTHER : rank ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT;
    CHECK_FAILS(rank ? MPI_Barrier(WORLD) : MPI_Allreduce(a, b, 1, MPI_INT, MPI_SUM, WORLD), error_class);
}

int main(void)
{
    start();
    return_errors();
    bad_arguments();
    ranks_that_disagree();
    int one = 1, total = 0;
    CHECK_EQ(MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    CHECK_EQ(total, size);
    return MPI_Finalize();
}
