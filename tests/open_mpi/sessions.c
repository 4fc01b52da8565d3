/* Three sessions, each after the end of the last, so that Open MPI starts its transports anew. */
#include "../c/check.h"

enum { WORDS = 1 << 18 };

int main(void)
{
    static int out[WORDS], in[WORDS];
    for (int round = 0; round < 3; round++) {
        MPI_Session session;
        MPI_Group group;
        MPI_Comm comm;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "round", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_rank(comm, &rank);
        for (int count = 1; count <= WORDS; count *= 8) {
            for (int i = 0; i < count; i++)
                out[i] = i + round + 100 * rank;
            MPI_Sendrecv(out, count, MPI_INT, !rank, 0, in, count, MPI_INT, !rank, 0, comm,
                         MPI_STATUS_IGNORE);
            for (int i = 0; i < count; i++)
                CHECK_EQ(in[i], i + round + 100 * !rank);
        }
        MPI_Comm_free(&comm);
        MPI_Group_free(&group);
        MPI_Session_finalize(&session);
    }
    return 0;
}
