/* More than 2^31 elements in a send, in broadcasts, and in a reduction. */
#include "check.h"

static const MPI_Count COUNT = ((MPI_Count)1 << 31) + 4099;
static unsigned char *data;

/* A prime period, so that a piece which lands in the wrong place shows. */
enum { PERIOD = 1000003 };
static unsigned char pattern[PERIOD];

static size_t piece_at(MPI_Count at) { return (size_t)(COUNT - at < PERIOD ? COUNT - at : PERIOD); }

static void choose_pattern(unsigned salt)
{
    for (unsigned i = 0; i < PERIOD; i++) pattern[i] = (unsigned char)((i * 2654435761u >> 24) + salt);
}

static void fill(unsigned salt)
{
    choose_pattern(salt);
    for (MPI_Count at = 0; at < COUNT; at += PERIOD) memcpy(data + at, pattern, piece_at(at));
}

static void verify(unsigned salt)
{
    choose_pattern(salt);
    for (MPI_Count at = 0; at < COUNT; at += PERIOD) CHECK(!memcmp(data + at, pattern, piece_at(at)));
    CHECK_EQ(data[COUNT], 77);
}

int main(void)
{
    start();
    CHECK((data = malloc((size_t)COUNT + 1)));
    data[COUNT] = 77;

    if (rank == 0) {
        fill(1);
        for (int to = 1; to < size; to++) MPI_Send_c(data, COUNT, MPI_BYTE, to, 0, MPI_COMM_WORLD);
    } else {
        MPI_Status status;
        MPI_Count received;
        MPI_Recv_c(data, COUNT, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &received);
        CHECK_EQ(received, COUNT);
    }
    verify(1);

    MPI_Request request;
    if (rank == 1) fill(2);
    MPI_Ibcast_c(data, COUNT, MPI_BYTE, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    verify(2);

    /* With three ranks, this one goes through the communicator's lines in the region. */
    for (int i = 0; i < 20; i++) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) fill(3);
    MPI_Bcast_c(data, COUNT, MPI_BYTE, 0, MPI_COMM_WORLD);
    verify(3);

    if (rank != 0) memset(data, 5, (size_t)COUNT);
    MPI_Allreduce_c(MPI_IN_PLACE, data, COUNT, MPI_UNSIGNED_CHAR, MPI_SUM, MPI_COMM_WORLD);
    verify(3 + 5 * ((unsigned)size - 1));
    return MPI_Finalize();
}
