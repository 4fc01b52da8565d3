/* Point-to-point communication, in MPI-3 terms only. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static int left, right;

static int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static int *pattern(int count, int seed)
{
    int *data = malloc((count + 1) * sizeof *data);
    for (int i = 0; i < count; i++)
        data[i] = i * 31 + seed;
    return data;
}

static void check_pattern(const int *data, int count, int seed)
{
    for (int i = 0; i < count; i++)
        CHECK_EQ(data[i], i * 31 + seed);
}

typedef int Send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int Isend(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void every_mode_and_size(void)
{
    Send *blocking[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    Isend *nonblocking[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
    const int counts[] = {0, 1, 13, 1000, 20000, 300000};
    int room = 300000 * sizeof(int) + MPI_BSEND_OVERHEAD;
    void *buffer = malloc(room);

    for (int mode = 0; mode < 8; mode++) {
        for (int i = 0; i < 6; i++) {
            int count = counts[i], *out = pattern(count, rank), *in = pattern(count, -1);
            MPI_Request receive, send = MPI_REQUEST_NULL;
            MPI_Status status;
            MPI_Buffer_attach(buffer, room);
            MPI_Irecv(in, count + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &receive);
            MPI_Barrier(WORLD);
            if (mode < 4)
                blocking[mode](out, count, MPI_INT, right, mode, WORLD);
            else
                nonblocking[mode - 4](out, count, MPI_INT, right, mode, WORLD, &send);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
            MPI_Wait(&receive, &status);
            CHECK(send == MPI_REQUEST_NULL && receive == MPI_REQUEST_NULL);
            CHECK_EQ(status.MPI_SOURCE, left);
            CHECK_EQ(status.MPI_TAG, mode);
            CHECK_EQ(count_of(&status, MPI_INT), count);
            check_pattern(in, count, left);
            MPI_Buffer_detach(&buffer, &room);

            /* Or a wildcard receive that is still posted could take the next message. */
            MPI_Barrier(WORLD);
            MPI_Barrier(WORLD);
            MPI_Sendrecv_replace(in, count, MPI_INT, left, 9, right, 9, WORLD, &status);
            check_pattern(in, count, rank);
            free(in);
            free(out);
        }
    }
    free(buffer);
}

static void messages_do_not_overtake(void)
{
    enum { MESSAGES = 200, LARGE = 30000 };
    MPI_Request sends[MESSAGES];
    int *out = pattern(LARGE + MESSAGES, 0), *in = pattern(LARGE, 0);
    for (int i = 0; i < MESSAGES; i++)
        MPI_Isend(out + i, i % 7 ? 1 : LARGE, MPI_INT, right, 1, WORLD, &sends[i]);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Recv(in, LARGE, MPI_INT, left, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(in[0], i * 31);
    }
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    free(in);
    free(out);
}

static void the_null_rank(void)
{
    int value = 7, flag;
    MPI_Status status;
    MPI_Message message;
    MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD,
                 &status);
    CHECK_EQ(value, 7);
    CHECK_EQ(status.MPI_SOURCE, MPI_PROC_NULL);
    CHECK_EQ(status.MPI_TAG, MPI_ANY_TAG);
    CHECK_EQ(count_of(&status, MPI_INT), 0);
    MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &flag, &message, &status);
    CHECK(flag && message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
    CHECK(message == MPI_MESSAGE_NULL);
    CHECK_EQ(status.MPI_SOURCE, MPI_PROC_NULL);
}

static void probes(void)
{
    int out[3] = {1, 2, 3}, in[3] = {0}, flag;
    MPI_Request sends[2], receive;
    MPI_Status status;
    MPI_Message first, second;
    MPI_Iprobe(left, 5, WORLD, &flag, &status);
    CHECK(!flag);
    MPI_Isend(out, 3, MPI_INT, right, 4, WORLD, &sends[0]);
    MPI_Isend(out + 2, 1, MPI_INT, right, 4, WORLD, &sends[1]);
    MPI_Probe(MPI_ANY_SOURCE, 4, WORLD, &status);
    CHECK_EQ(status.MPI_SOURCE, left);
    CHECK_EQ(count_of(&status, MPI_INT), 3);
    CHECK_EQ(count_of(&status, MPI_DOUBLE), MPI_UNDEFINED);
    MPI_Mprobe(left, 4, WORLD, &first, &status);
    do
        MPI_Improbe(left, 4, WORLD, &flag, &second, &status);
    while (!flag);
    CHECK_EQ(count_of(&status, MPI_INT), 1);
    MPI_Mrecv(in, 3, MPI_INT, &second, &status);
    CHECK_EQ(in[0], 3);
    MPI_Imrecv(in, 3, MPI_INT, &first, &receive);
    MPI_Wait(&receive, &status);
    CHECK(in[0] == 1 && in[2] == 3 && first == MPI_MESSAGE_NULL);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
}

static void every_way_to_complete(void)
{
    enum { N = 4 };
    for (int way = 0; way < 6; way++) {
        int in[N], indices[N], done = 0, count, flag;
        MPI_Request requests[N];
        MPI_Status statuses[N];
        for (int i = 0; i < N; i++)
            MPI_Irecv(&in[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
        MPI_Testall(N, requests, &flag, statuses);
        CHECK(!flag);
        MPI_Testany(N, requests, indices, &flag, statuses);
        CHECK(!flag && indices[0] == MPI_UNDEFINED);
        MPI_Barrier(WORLD);
        for (int i = N - 1; i >= 0; i--)
            MPI_Send(&i, 1, MPI_INT, right, i, WORLD);
        for (; done < N; done += count) {
            count = 1;
            for (int i = 0; i < N; i++)
                indices[i] = i;
            switch (way) {
            case 0: MPI_Waitany(N, requests, indices, statuses); break;
            case 1: MPI_Testany(N, requests, indices, &count, statuses); break;
            case 2: MPI_Waitsome(N, requests, &count, indices, statuses); break;
            case 3: MPI_Testsome(N, requests, &count, indices, statuses); break;
            case 4: MPI_Waitall(count = N, requests, statuses); break;
            default: MPI_Testall(N, requests, &flag, statuses); count = flag ? N : 0;
            }
            for (int i = 0; i < count; i++) {
                CHECK_EQ(statuses[i].MPI_TAG, indices[i]);
                CHECK_EQ(in[indices[i]], indices[i]);
                CHECK(requests[indices[i]] == MPI_REQUEST_NULL);
            }
        }
        MPI_Waitsome(N, requests, &count, indices, statuses);
        CHECK_EQ(count, MPI_UNDEFINED);
        MPI_Waitany(N, requests, indices, statuses);
        CHECK(indices[0] == MPI_UNDEFINED && statuses[0].MPI_SOURCE == MPI_ANY_SOURCE);
    }
}

static void persistent_requests(void)
{
    int in, out, flag;
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Recv_init(&in, 1, MPI_INT, left, 2, WORLD, &requests[0]);
    MPI_Ssend_init(&out, 1, MPI_INT, right, 2, WORLD, &requests[1]);
    MPI_Test(&requests[0], &flag, &status);
    CHECK(flag && status.MPI_TAG == MPI_ANY_TAG);
    for (int round = 0; round < 5; round++) {
        out = round;
        MPI_Startall(2, requests);
        do
            MPI_Request_get_status(requests[0], &flag, &status);
        while (!flag);
        CHECK_EQ(status.MPI_TAG, 2);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(in == round && requests[0] != MPI_REQUEST_NULL);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void cancelled_and_freed_requests(void)
{
    int value, flag, *out = pattern(100000, rank), *in = pattern(100000, -1);
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&value, 1, MPI_INT, left, 77, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);

    MPI_Isend(out, 100000, MPI_INT, right, 3, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(in, 100000, MPI_INT, left, 3, WORLD, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(!flag);
    check_pattern(in, 100000, left);
    MPI_Barrier(WORLD);
    free(in);
    free(out);
}

static void truncation_leaves_the_communicator_usable(void)
{
    int out[4] = {1, 2, 3, 4}, in[4] = {0};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Isend(out, 4, MPI_INT, right, 6, WORLD, &requests[0]);
    MPI_Irecv(in, 2, MPI_INT, left, 6, WORLD, &requests[1]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    CHECK_FAILS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
    CHECK_FAILS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_EQ(in[2], 0);
    CHECK_EQ(MPI_Sendrecv(out, 4, MPI_INT, right, 6, in, 4, MPI_INT, left, 6, WORLD, statuses), 0);
    CHECK_EQ(in[3], 4);
}

int main(void)
{
    void (*tests[])(void) = {every_mode_and_size, messages_do_not_overtake, the_null_rank, probes,
                             every_way_to_complete, persistent_requests,
                             cancelled_and_freed_requests,
                             truncation_leaves_the_communicator_usable};
    start();
    left = (rank + size - 1) % size;
    right = (rank + 1) % size;
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        tests[i]();
        MPI_Barrier(WORLD);
    }
    return MPI_Finalize();
}
