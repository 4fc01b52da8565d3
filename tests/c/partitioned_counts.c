/* The count of MPI_Psend_init and MPI_Precv_init, as each header declares it. */
#include "check.h"

typedef int init(void *, int, MPI_Aint, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request *);

int main(void)
{
    int out[2] = {3, 4}, in[2] = {0};
    MPI_Request requests[2];
    start();
    return_errors();

    /* The MPI Forum's header has an int, and the rest of its register may hold anything. */
    init *volatile send = (init *)(void (*)(void))MPI_Psend_init;
    init *volatile receive = (init *)(void (*)(void))MPI_Precv_init;
#ifdef MPI_ABI_VERSION
    const MPI_Aint two = (MPI_Aint)0x5a5a5a5a00000002;
#else
    const MPI_Aint two = 2;
#endif
    CHECK_EQ(send(out, 1, two, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]), MPI_SUCCESS);
    CHECK_EQ(receive(in, 1, two, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]), MPI_SUCCESS);
    MPI_Startall(2, requests);
    MPI_Pready(0, requests[0]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    CHECK(in[0] == 3 && in[1] == 4);

    /* HT's header passes all 64 bits. */
    const MPI_Count too_many = ((MPI_Count)1 << 62) + 2;
    CHECK_FAILS(MPI_Psend_init(out, 1, too_many, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, requests),
                MPI_ERR_COUNT);
    return MPI_Finalize();
}
