/* All ranks at one target at once, and a target that never calls MPI. The argument is the rounds. */
#include <complex.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>

#include "windows.h"

enum { COUNT = 260, THREADS = 3 };
static int rounds;

/* Unaligned, so that elements lie across cache lines and stripes. */
static void *add(void *argument)
{
    window *w = argument;
    int64_t ones[COUNT], old, last = -1;
    for (int i = 0; i < COUNT; i++) ones[i] = 1;
    for (int round = 0; round < rounds; round++) {
        MPI_Accumulate(ones, COUNT, MPI_INT64_T, 0, w->starts[0] + 3, COUNT, MPI_INT64_T, MPI_SUM, w->win);
        MPI_Fetch_and_op(ones, &old, MPI_INT64_T, 0, w->starts[0] + 3 + 255 * 8, MPI_SUM, w->win);
        MPI_Win_flush(0, w->win);
        CHECK(old > last);
        last = old;
    }
    return NULL;
}

static void exact_sums(window w)
{
    pthread_t threads[THREADS];
    int64_t sums[COUNT];
    MPI_Win_lock_all(0, w.win);
    for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, add, &w), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Get(sums, COUNT, MPI_INT64_T, 0, w.starts[0] + 3, COUNT, MPI_INT64_T, w.win);
    MPI_Win_unlock_all(w.win);
    for (int i = 0; i < COUNT; i++) CHECK_EQ(sums[i], (i == 255 ? 2LL : 1LL) * rounds * size * THREADS);
}

static void no_torn_element(window w)
{
    double complex values[COUNT];
    MPI_Datatype type = MPI_C_DOUBLE_COMPLEX;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < COUNT; i++) values[i] = (round * size + rank) * (1.0 - I);
        MPI_Accumulate(values, COUNT, type, 0, w.starts[0] + 8, COUNT, type, MPI_REPLACE, w.win);
        MPI_Win_flush(0, w.win);
        MPI_Get_accumulate(NULL, 0, type, values, COUNT, type, 0, w.starts[0] + 8, COUNT, type, MPI_NO_OP, w.win);
        MPI_Win_flush(0, w.win);
        for (int i = 0; i < COUNT; i++) CHECK(creal(values[i]) == -cimag(values[i]));
    }
    MPI_Win_unlock(0, w.win);
}

/* Writers raise two words one after the other; readers must always find them equal. */
static void mutual_exclusion(window w)
{
    int pair[2];
    for (int round = 0; round < 2 * rounds; round++) {
        int writes = round % 2;
        MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, w.win);
        MPI_Get(pair, 2, MPI_INT, 0, w.starts[0], 2, MPI_INT, w.win);
        MPI_Win_flush(0, w.win);
        CHECK_EQ(pair[0], pair[1]);
        for (int i = 0; writes && i < 2; i++) {
            if (round % 64 == 1) sched_yield();
            pair[i]++;
            MPI_Put(&pair[i], 1, MPI_INT, 0, w.starts[0] + i * sizeof(int), 1, MPI_INT, w.win);
        }
        MPI_Win_unlock(0, w.win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) CHECK_EQ(((int *)w.mine)[1], rounds * size);
}

/* Rank 0 leaves its loop only once every other rank has been through whole epochs there. */
static void absent_owner(window w)
{
    static char block[1 << 17], back[sizeof block];
    int one = 1, old;
    if (rank == 0) {
        while (*(volatile int *)w.mine != size - 1) sched_yield();
        return;
    }
    memset(block, rank, sizeof block);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
    for (int bytes = 1; bytes <= (int)sizeof block; bytes *= 2) {
        MPI_Put(block, bytes, MPI_BYTE, 0, w.starts[0] + 4, bytes, MPI_BYTE, w.win);
        MPI_Win_flush(0, w.win);
        MPI_Get(back, bytes, MPI_BYTE, 0, w.starts[0] + 4, bytes, MPI_BYTE, w.win);
        MPI_Win_flush(0, w.win);
        CHECK(!memcmp(block, back, bytes));
    }
    MPI_Win_unlock(0, w.win);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
    MPI_Fetch_and_op(&one, &old, MPI_INT, 0, w.starts[0], MPI_SUM, w.win);
    MPI_Win_unlock(0, w.win);
}

int main(int argc, char **argv)
{
    int provided;
    rounds = argc > 1 ? atoi(argv[1]) : 100;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    on_every_kind(exact_sums, 4096);
    on_every_kind(no_torn_element, 8192);
    on_every_kind(mutual_exclusion, 8);
    /* There, an atomic on private memory waits for its owner to call MPI. */
    if (!IN_OPEN_MPI) on_every_kind(absent_owner, 4 + (1 << 17));
    return MPI_Finalize();
}
