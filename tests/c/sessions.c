/* A program that never calls MPI_Init, and starts a second session after ending the first. */
#include "check.h"

int main(void)
{
    for (int round = 0; round < 2; round++) {
        MPI_Session session;
        MPI_Group group;
        MPI_Comm comm;
        char name[MPI_MAX_PSET_NAME_LEN];
        int room = sizeof name, sum, flag;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
        MPI_Initialized(&flag);
        CHECK(!flag);
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &room, name);
        CHECK(!strcmp(name, "mpi://WORLD"));
        CHECK_FAILS(MPI_Group_from_session_pset(session, "mpi://NOWHERE", &group), MPI_ERR_ARG);
        CHECK_EQ(MPI_Group_from_session_pset(session, name, &group), MPI_SUCCESS);
        MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQ(sum, size * (size - 1) / 2);

        MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
        MPI_Bsend(&round, 1, MPI_INT, (rank + 1) % size, 0, comm);
        MPI_Recv(&sum, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
        CHECK_EQ(sum, round);
        MPI_Comm_free(&comm);
        MPI_Group_free(&group);
        CHECK_EQ(MPI_Session_finalize(&session), MPI_SUCCESS);
    }
    return 0;
}
