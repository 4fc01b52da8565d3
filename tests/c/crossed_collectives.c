/* One rank starts a nonblocking collective before a barrier, and the others after it. The standard
 * forbids that, but it works on other MPIs, and mpi4py's own tests do it. */
#include "check.h"

int main(void)
{
    start();
    /* The first barriers are made of messages, and later ones go through the region. */
    for (int turn = 0; turn < 20; turn++) {
        MPI_Request request;
        int sum, early = rank == turn % size;
        if (!early) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Iallreduce(&turn, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        if (early) MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(sum, turn * size);
    }
    return MPI_Finalize();
}
