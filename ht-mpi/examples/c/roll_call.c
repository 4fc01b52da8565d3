/* Workers sign a table on rank 0, which keeps reading it under a shared lock. Locks are fair, so
 * the reader does not keep the writers out. It takes up to ten ranks. */
#include <mpi.h>
#include <stdio.h>

enum { PLACES = 10, ABSENT = -1 };

static void require(int holds, const char *what)
{
    if (holds) return;
    fprintf(stderr, "roll_call: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void watch(int size)
{
    int *table, present = 0;
    MPI_Win window;
    MPI_Alloc_mem(PLACES * sizeof(int), MPI_INFO_NULL, &table);
    for (int place = 0; place < PLACES; place++) table[place] = place ? ABSENT : 0;
    MPI_Win_create(table, PLACES * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    while (present < size) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        while (present < size && table[present] != ABSENT) present++;
        MPI_Win_unlock(0, window);
    }
    MPI_Win_free(&window);
    for (int place = 0; place < PLACES; place++)
        require(table[place] == (place < size ? place : ABSENT), "a wrong entry");
    printf("%d ranks signed the table\n", present);
    MPI_Free_mem(table);
}

static void sign(int rank)
{
    int before[PLACES], after[PLACES];
    MPI_Win window;
    MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(before, PLACES, MPI_INT, 0, 0, PLACES, MPI_INT, window);
    MPI_Win_flush(0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, rank, 1, MPI_INT, window);
    MPI_Win_flush(0, window);
    MPI_Get(after, PLACES, MPI_INT, 0, 0, PLACES, MPI_INT, window);
    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    require(before[rank] == ABSENT, "this rank's place was taken");
    for (int place = 0; place < PLACES; place++)
        require(after[place] == (place == rank ? rank : before[place]), "a change under the lock");
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(size <= PLACES, "the table has ten places");
    if (rank == 0)
        watch(size);
    else
        sign(rank);
    return MPI_Finalize();
}
