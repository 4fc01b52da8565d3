/* MPI: send, receive, barrier, broadcast and allreduce. An error is fatal. */
#include <mpi.h>

#include "platform.h"

enum { COUNT = 100 };

static uint64_t storage[1664 / 8];

int main(void)
{
    const HT_Platform platform = describe_core(storage, sizeof storage);
    uint32_t numbers[COUNT] = {0}, sum;
    int rank;
    HT_Set_platform(&platform);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    if (rank == 0) {
        numbers[COUNT - 1] = 7;
        MPI_Send(numbers, COUNT, MPI_UINT32_T, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Recv(numbers, COUNT, MPI_UINT32_T, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    numbers[0] = 5 * (uint32_t)rank;
    MPI_Bcast(numbers, COUNT, MPI_UINT32_T, 1, MPI_COMM_WORLD);
    numbers[0] += numbers[COUNT - 1];
    MPI_Allreduce(numbers, &sum, 1, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return sum != 24;
}
