/* The functions that MPI-3 removed, and that MPICH still has. */
#include "runtime.h"

#define SAME_AS(old, parameters, new, arguments) \
    int old parameters { return mpich_##new arguments; }

SAME_AS(mpich_Address, (void *location, MPI_Aint *address), Get_address, (location, address))
SAME_AS(mpich_Errhandler_create, (procedure *function, int *errhandler), Comm_create_errhandler,
        (function, errhandler))
SAME_AS(mpich_Errhandler_get, (int comm, int *errhandler), Comm_get_errhandler, (comm, errhandler))
SAME_AS(mpich_Errhandler_set, (int comm, int errhandler), Comm_set_errhandler, (comm, errhandler))
SAME_AS(mpich_Type_hindexed, (int count, int *lengths, MPI_Aint *starts, int old, int *type),
        Type_create_hindexed, (count, lengths, starts, old, type))
SAME_AS(mpich_Type_hvector, (int count, int length, MPI_Aint stride, int old, int *type),
        Type_create_hvector, (count, length, stride, old, type))
SAME_AS(mpich_Type_struct, (int count, int *lengths, MPI_Aint *starts, int *members, int *type),
        Type_create_struct, (count, lengths, starts, members, type))
SAME_AS(mpich_Type_extent, (int type, MPI_Aint *extent), Type_get_extent, (type, &(MPI_Aint){0}, extent))
SAME_AS(mpich_Type_lb, (int type, MPI_Aint *lb), Type_get_extent, (type, lb, &(MPI_Aint){0}))

int mpich_Type_ub(int type, MPI_Aint *ub) {
    MPI_Aint extent;
    int code = mpich_Type_get_extent(type, ub, &extent);
    if (!code) *ub += extent;
    return code;
}
