/* Two ranks whose calls and traffic are known, for `htrun --trace` and `--stats`. With an argument,
 * rank 1 is killed near the end. */
#include "check.h"

#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char bytes[3][100] = {{0}}, *memory;
    MPI_Comm named;
    MPI_Request requests[3];
    MPI_Win window;
    (void)argv;
    start();
    MPI_Comm_dup(MPI_COMM_WORLD, &named);
    MPI_Comm_set_name(named, "\"}],\\\n<script>");

    /* Three messages with one tag, whose receives are completed in reverse, after a cancelled one. */
    if (rank == 0) {
        MPI_Issend(bytes, 9, MPI_CHAR, 1, 4, named, requests);
        MPI_Cancel(requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        usleep(100000);
    }
    MPI_Barrier(named);
    for (int i = 0; i < 3; i++) {
        if (rank == 0) MPI_Send(bytes[i], 10 * (i + 1), MPI_CHAR, 1, 4, named);
        if (rank == 1) MPI_Irecv(bytes[i], 100, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, named, &requests[i]);
    }
    for (int i = 2; rank == 1 && i >= 0; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(bytes, 7, MPI_CHAR, 0, 8, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(bytes, 7, MPI_CHAR, 1, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(bytes, 50, MPI_CHAR, 0, named);
    if (rank == 1 && argc > 1) raise(SIGKILL);

    MPI_Win_allocate(100, 1, MPI_INFO_NULL, named, &memory, &window);
    MPI_Win_fence(0, window);
    if (rank == 1) MPI_Put(bytes[0], 11, MPI_CHAR, 0, 0, 11, MPI_CHAR, window);
    if (rank == 1) MPI_Get(bytes[1], 13, MPI_CHAR, 0, 50, 13, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
