#include <mpi.h>

#include <iostream>
#include <numeric>
#include <vector>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    std::vector<int> ranks(size);
    MPI_Gather(&rank, 1, MPI_INT, ranks.data(), 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 0)
        std::cout << size << " ranks sum to " << std::accumulate(ranks.begin(), ranks.end(), 0) << '\n';
    return MPI_Finalize();
}
