/* MPI's send and receive alone. An error is fatal. */
#include <mpi.h>

#include "platform.h"

enum { COUNT = 100 };

static uint64_t storage[1408 / 8];

int main(void)
{
    const HT_Platform platform = describe_core(storage, sizeof storage);
    uint32_t numbers[COUNT] = {0};
    int rank;
    HT_Set_platform(&platform);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            numbers[COUNT - 1] += 7;
            MPI_Send(numbers, COUNT, MPI_UINT32_T, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(numbers, COUNT, MPI_UINT32_T, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    MPI_Finalize();
    return numbers[COUNT - 1] != 14;
}
