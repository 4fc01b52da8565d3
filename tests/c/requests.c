/* Partitioned, generalized and buffered requests, and the exchanges that MPI-4 added. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static int left, right;

/* The two sides divide the message differently, and two pairs share a tag. */
static void partitioned(void)
{
    enum { LENGTH = 24000 };
    static int out[2][LENGTH], in[2][LENGTH];
    MPI_Request requests[4], stray;
    MPI_Status statuses[4];
    int flag, count, anything;
    MPI_Irecv(&anything, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &stray);
    for (int pair = 0; pair < 2; pair++) {
        MPI_Psend_init(out[pair], 6, LENGTH / 6, MPI_INT, right, 1, WORLD, MPI_INFO_NULL,
                       &requests[pair]);
        MPI_Precv_init(in[pair], 4, LENGTH / 4, MPI_INT, left, 1, WORLD, MPI_INFO_NULL,
                       &requests[2 + pair]);
    }
    for (int round = 0; round < 3; round++) {
        MPI_Startall(4, requests);
        MPI_Parrived(requests[2], 0, &flag);
        CHECK(!flag);
        MPI_Barrier(WORLD);
        for (int pair = 1; pair >= 0; pair--) {
            for (int i = 0; i < LENGTH; i++)
                out[pair][i] = i + round * 7 + pair;
            MPI_Pready(5, requests[pair]);
            MPI_Pready_list(2, (int[]){4, 0}, requests[pair]);
            MPI_Pready_range(1, 3, requests[pair]);
        }
        do
            MPI_Parrived(requests[2], 3, &flag);
        while (!flag);
        CHECK_EQ(in[0][LENGTH - 1], LENGTH - 1 + round * 7);
        MPI_Waitall(4, requests, statuses);
        MPI_Get_count(&statuses[3], MPI_INT, &count);
        CHECK(count == LENGTH && statuses[3].MPI_SOURCE == left && statuses[3].MPI_TAG == 1);
        for (int i = 0; i < LENGTH; i++)
            CHECK(in[0][i] == i + round * 7 && in[1][i] == in[0][i] + 1);
    }
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&requests[i]);
    MPI_Cancel(&stray);
    MPI_Wait(&stray, statuses);
    MPI_Test_cancelled(statuses, &flag);
    CHECK(flag);
    MPI_Barrier(WORLD);
}

static int query(void *state, MPI_Status *status)
{
    (void)state;
    status->MPI_TAG = 11;
    return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int release(void *state)
{
    ++*(int *)state;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

static void generalized(void)
{
    MPI_Request request, copy;
    MPI_Status status;
    int releases = 0, flag, count;
    MPI_Grequest_start(query, release, cancel, &releases, &request);
    MPI_Test(&request, &flag, &status);
    CHECK(!flag);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(releases == 1 && count == 3 && status.MPI_TAG == 11);

    MPI_Grequest_start(query, release, cancel, &releases, &request);
    copy = request;
    MPI_Request_free(&request);
    MPI_Grequest_complete(copy);
    CHECK_EQ(releases, 2);
}

/* Every rank sends before any receives, and reuses its data at once. */
static void buffered(void *buffer, int room)
{
    enum { LENGTH = 50000, MESSAGES = 3 };
    static int data[LENGTH];
    MPI_Comm comm;
    MPI_Request flush;
    void *detached;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_attach_buffer(comm, buffer, room);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < MESSAGES; i++) {
            data[LENGTH - 1] = i;
            MPI_Bsend(data, LENGTH, MPI_INT, right, 0, comm);
        }
        MPI_Comm_iflush_buffer(comm, &flush);
        for (int i = 0; i < MESSAGES; i++) {
            MPI_Recv(data, LENGTH, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
            CHECK_EQ(data[LENGTH - 1], i);
        }
        MPI_Wait(&flush, MPI_STATUS_IGNORE);
    }
    MPI_Comm_detach_buffer(comm, &detached, &room);
    CHECK(detached == buffer);
    MPI_Comm_free(&comm);
}

static void nonblocking_exchanges(void)
{
    MPI_Request request;
    MPI_Status status;
    int value = -1;
    MPI_Isendrecv(&rank, 1, MPI_INT, right, 2, &value, 1, MPI_INT, left, 2, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(value, left);
    MPI_Isendrecv_replace(&value, 1, MPI_INT, left, 3, right, 3, WORLD, &request);
    MPI_Wait(&request, &status);
    CHECK_EQ(value, rank);
    /* This program also runs on MPICH, whose 5.0.2 does not fill in that status. */
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(library, &length);
    if (!strstr(library, "MPICH")) CHECK_EQ(status.MPI_SOURCE, right);

    /* A null request gives the whole empty status. */
    status.MPI_ERROR = MPI_ERR_OTHER;
    MPI_Wait(&request, &status);
    CHECK(status.MPI_ERROR == MPI_SUCCESS && status.MPI_SOURCE == MPI_ANY_SOURCE);
}

int main(void)
{
    static char buffer[3 * (50000 * sizeof(int) + MPI_BSEND_OVERHEAD)];
    start();
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    partitioned();
    generalized();
    buffered(buffer, sizeof buffer);
    buffered(MPI_BUFFER_AUTOMATIC, 0);
    nonblocking_exchanges();
    return MPI_Finalize();
}
