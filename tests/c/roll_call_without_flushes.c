/* The table example, whose get, put and get then conflict. */
#include <mpi.h>

#define MPI_Win_flush(rank, window) ((void)0)
#include "../../ht-mpi/examples/c/roll_call.c"
