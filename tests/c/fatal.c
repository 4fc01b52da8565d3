/* Makes the mistake that its argument names, under the default error handler. */
#include "check.h"

int main(int argc, char **argv)
{
    int value = 0;
    CHECK_EQ(argc, 2);
    if (!strcmp(argv[1], "early"))
        MPI_Barrier(MPI_COMM_WORLD);
    start();
    if (!strcmp(argv[1], "rank"))
        MPI_Send(&value, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    if (!strcmp(argv[1], "port"))
        MPI_Close_port("port");
    if (!strcmp(argv[1], "added")) {
        MPI_Add_error_code(MPI_ERR_IO, &value);
        MPI_Add_error_string(value, "the tape has snapped");
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, value);
    }
    if (!strcmp(argv[1], "freed")) {
        MPI_Request request;
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Request_free(&request);
        MPI_Send((int[]){1, 2}, 2, MPI_INT, 0, 0, MPI_COMM_SELF);
    }
    if (!strcmp(argv[1], "abort") && rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 42);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    if (!strcmp(argv[1], "late"))
        MPI_Comm_size(MPI_COMM_WORLD, &value);
    return 0;
}
