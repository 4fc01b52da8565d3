/* Names that MPI-3 removed or that the standard ABI lacks, and a profiler's own MPI_Barrier. */
#include "check.h"

static int barriers;

int MPI_Barrier(MPI_Comm comm)
{
    barriers++;
    return PMPI_Barrier(comm);
}

int main(void)
{
    struct { int id; double skipped[3]; } out[2] = {{5, {0}}, {6, {0}}};
    int in[2], lengths[] = {1, 1, 1};
    MPI_Aint base, displacements[3], extent;
    MPI_Datatype type, types[] = {MPI_LB, MPI_INT, MPI_UB};
    MPI_Errhandler handler;
    MPI_Status status;
    MPI_Fint fortran_status[MPI_F_STATUS_SIZE];
    start();

    MPI_Address(&out[0], &base);
    MPI_Address(&out[1], &displacements[2]);
    displacements[0] = displacements[1] = 0;
    displacements[2] -= base;
    MPI_Type_struct(3, lengths, displacements, types, &type);
    MPI_Type_commit(&type);
    MPI_Type_extent(type, &extent);
    CHECK_EQ(extent, sizeof out[0]);
    MPI_Type_ub(type, &extent);
    CHECK_EQ(extent, sizeof out[0]);
    MPI_Sendrecv(out, 2, MPI_Type_f2c(MPI_Type_c2f(type)), rank, 8, in, 2, MPI_INT, rank, 8,
                 MPI_Comm_f2c(MPI_Comm_c2f(MPI_COMM_WORLD)), &status);
    CHECK(in[0] == 5 && in[1] == 6);
    MPI_Type_free(&type);
    MPI_Status_c2f(&status, fortran_status);
    CHECK_EQ(fortran_status[MPI_F_TAG], 8);

    MPI_Errhandler_set(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Errhandler_get(MPI_COMM_WORLD, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);

    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    CHECK_EQ(barriers, 1);
    return 0;
}
