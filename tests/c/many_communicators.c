/* 100,000 communicators made and freed in flat memory, and 10,000 at once. */
#include "check.h"
#include <malloc.h>

enum { ROUNDS = 100000, LIVE = 10000 };

static long long heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void make_and_free(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        MPI_Comm made;
        int ranks = 1;
        if (round % 3 == 0)
            MPI_Comm_dup(MPI_COMM_WORLD, &made);
        else if (round % 3 == 1)
            MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &made);
        else
            MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){1}, 0, &made);
        if (round % 10 == 0) {
            MPI_Comm_set_name(made, "short-lived");
            MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, made);
            CHECK_EQ(ranks, size);
        }
        MPI_Comm_free(&made);
    }
}

static void live_at_once(void)
{
    static MPI_Comm live[LIVE];
    static MPI_Request sends[LIVE];
    static int numbers[LIVE];
    for (int i = 0; i < LIVE; i++) {
        numbers[i] = i;
        MPI_Comm_dup(i ? live[i - 1] : MPI_COMM_WORLD, &live[i]);
        MPI_Isend(&numbers[i], 1, MPI_INT, (rank + 1) % size, 0, live[i], &sends[i]);
    }
    for (int i = LIVE - 1; i >= 0; i--) {
        int heard;
        MPI_Recv(&heard, 1, MPI_INT, (rank + size - 1) % size, 0, live[i], MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &heard, 1, MPI_INT, MPI_SUM, live[i]);
        CHECK_EQ(heard, i * size);
    }
    MPI_Waitall(LIVE, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < LIVE; i++)
        MPI_Comm_free(&live[i]);
}

int main(void)
{
    start();
    make_and_free(1000);
    long long before = heap_in_use();
    make_and_free(ROUNDS);
    /* Less than a byte for each communicator. */
    CHECK(heap_in_use() - before < ROUNDS);
    live_at_once();
    MPI_Finalize();
    return 0;
}
