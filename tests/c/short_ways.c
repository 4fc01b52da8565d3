/* Small messages and reductions give the same results whichever way they take: received as they
 * come, after they were held, or into a posted receive. */
#include <unistd.h>

#include "check.h"

enum { MOST = 1600, UNTOUCHED = 0xee };
enum timing { AS_IT_COMES, HELD, POSTED, TIMINGS };

/* Around the most that a slot holds, and the most that goes in one fragment. */
static const int lengths[] = {0, 1, 3, 4, 7, 8, 16, 17, 32, 33, 48, 49, 256, 1535, 1536, MOST};

static void pass(int length, int room, enum timing timing, int is_wild)
{
    unsigned char bytes[MOST + 1];
    int tag = length + 1, source = is_wild ? MPI_ANY_SOURCE : 0, code, count;
    MPI_Request request;
    MPI_Status status;
    for (int i = 0; i <= MOST; i++) bytes[i] = rank == 0 ? (unsigned char)(i + length) : UNTOUCHED;
    if (rank == 1 && timing == POSTED)
        MPI_Irecv(bytes, room, MPI_BYTE, source, is_wild ? MPI_ANY_TAG : tag, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Send(bytes, length, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
    if (rank != 1) return;

    if (timing == HELD) MPI_Probe(0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (timing == AS_IT_COMES) usleep(200);
    code = timing == POSTED ? MPI_Wait(&request, &status)
                            : MPI_Recv(bytes, room, MPI_BYTE, source, is_wild ? MPI_ANY_TAG : tag,
                                       MPI_COMM_WORLD, &status);
    CHECK_FAILS(code, room < length ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    int kept = room < length ? room : length;
    MPI_Get_count(&status, MPI_BYTE, &count);
    CHECK_EQ(count, kept);
    CHECK_EQ(status.MPI_SOURCE, 0);
    CHECK_EQ(status.MPI_TAG, tag);
    for (int i = 0; i <= MOST; i++)
        CHECK_EQ(bytes[i], i < kept ? (unsigned char)(i + length) : UNTOUCHED);
}

/* A blocking receive must not take what an earlier receive is waiting for. */
static void earlier_receives_come_first(void)
{
    int first = 0, second = 0;
    MPI_Request request;
    if (rank == 1) MPI_Irecv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int value = 1; rank == 0 && value <= 2; value++)
        MPI_Send(&value, 1, MPI_INT, 1, 5, MPI_COMM_WORLD);
    if (rank != 1) return;
    usleep(1000);
    MPI_Recv(&second, 1, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(first, 1);
    CHECK_EQ(second, 2);
}

/* An operation that a predefined type lacks is refused also once the communicator has lines. */
static void small_reductions(void)
{
    for (int count = 1; count <= 40; count++) {
        double values[40];
        for (int i = 0; i < count; i++) values[i] = i + rank;
        CHECK_FAILS(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_BAND, MPI_COMM_WORLD),
                    MPI_ERR_OP);
        CHECK_FAILS(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_REPLACE, MPI_COMM_WORLD),
                    MPI_ERR_OP);
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        for (int i = 0; i < count; i++) CHECK(values[i] == i * size + size * (size - 1) / 2);
    }
}

int main(void)
{
    start();
    return_errors();
    for (size_t which = 0; which < sizeof lengths / sizeof *lengths; which++)
        for (int way = 0; way < 2 * TIMINGS; way++)
            for (int spare = lengths[which] > 0 ? -1 : 0; spare <= 1; spare++)
                pass(lengths[which], lengths[which] + spare, way / 2, way % 2);
    earlier_receives_come_first();
    small_reductions();
    return MPI_Finalize();
}
