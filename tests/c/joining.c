/* Prints who it is. With an argument it also runs itself as a child, or waits for a second. */
#include "check.h"

#include <time.h>
#include <unistd.h>

static void run_child(const char *program)
{
    char command[4096];
    snprintf(command, sizeof command, "'%s' child", program);
    CHECK_EQ(system(command), 0);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "rank";
    if (!strcmp(mode, "before"))
        run_child(argv[0]);
    start();
    if (!strcmp(mode, "after"))
        run_child(argv[0]);
    if (!strcmp(mode, "idle") && rank == 0)
        sleep(1);

    clock_t before = clock();
    int sum = 0;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, size * (size - 1) / 2);
    if (!strcmp(mode, "idle"))
        CHECK(clock() - before < CLOCKS_PER_SEC / 10);

    /* Large enough for single copy, into memory that valgrind knows to be uninitialised. */
    if (size > 1 && rank < 2) {
        enum { LENGTH = 1 << 20 };
        char *mine = malloc(LENGTH), *theirs = malloc(LENGTH);
        memset(mine, 'a' + rank, LENGTH);
        for (int sender = 0; sender < 2; sender++) {
            if (rank == sender)
                MPI_Send(mine, LENGTH, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
            else
                MPI_Recv(theirs, LENGTH, MPI_CHAR, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        for (int i = 0; i < LENGTH; i += 61)
            CHECK_EQ(theirs[i], 'b' - rank);
        free(mine);
        free(theirs);
    }
    printf("%s %d of %d\n", mode, rank, size);
    return MPI_Finalize();
}
