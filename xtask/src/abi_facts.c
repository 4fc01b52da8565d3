/* Prints what a program's binary takes from mpi.h. abi.rs fills in the two comments. */
#include <mpi.h>
#include <stddef.h>
#include <stdio.h>

#pragma GCC diagnostic ignored "-Warray-parameter"
/* DECLARATIONS */

#define TYPE_OF(x) \
    _Generic(x, int: "int", int64_t: "int64_t", MPI_Comm: "Comm", MPI_Datatype: "Datatype", \
             MPI_Errhandler: "Errhandler", MPI_File: "File", MPI_Group: "Group", \
             MPI_Info: "Info", MPI_Message: "Message", MPI_Op: "Op", MPI_Request: "Request", \
             MPI_Session: "Session", MPI_Win: "Win", MPI_Status *: "Status *", int *: "int *", \
             void *: "void *", char **: "char **", char ***: "char ***", default: "other")
#define SHOW(x) printf("%s = %lld (%s, %zu bytes)\n", #x, (long long)(x), TYPE_OF(x), sizeof(x))
#define LAYOUT(type) SHOW(sizeof(type)), SHOW(_Alignof(type))

int main(void)
{
    LAYOUT(MPI_Status);
    SHOW(offsetof(MPI_Status, MPI_SOURCE));
    SHOW(offsetof(MPI_Status, MPI_TAG));
    SHOW(offsetof(MPI_Status, MPI_ERROR));
    SHOW(offsetof(MPI_Status, MPI_internal));
    SHOW((MPI_Aint)-1);
    SHOW((MPI_Offset)-1);
    SHOW((MPI_Count)-1);
    LAYOUT(MPI_T_cb_safety);
    LAYOUT(MPI_T_source_order);
    /* CONSTANTS */
    return 0;
}
