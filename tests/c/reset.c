/* Rank 1 of a mixed job is started again and again. Rank 0 learns of each reset in MPI_Sendrecv:
 * from its send if the ring happens to be full, and otherwise from its receive. */
#include "check.h"

#include <fcntl.h>
#include <stdint.h>
#include <unistd.h>

enum { LIVES = 5, RING_SLOTS = 4 };

/* Rank 1's token once it has come up, or 0; read without letting HT see it. */
static uint32_t token(int region)
{
    uint32_t hello[2];
    CHECK_EQ(pread(region, hello, sizeof hello, 64), sizeof hello);
    return hello[1] ? hello[0] : 0;
}

static void survive(void)
{
    int heard = 0, region = open("region", O_RDONLY);
    for (int life = 1;; life++) {
        uint32_t old = 0, now;
        for (int round = 0; round < RING_SLOTS + life; round++) {
            MPI_Recv(&heard, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            CHECK_EQ(heard, life);
            old = token(region);
            MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
        }
        if (life == LIVES)
            return;
        while ((now = token(region)) == old || now == 0)
            usleep(1000);
        CHECK_FAILS(MPI_Sendrecv(NULL, 0, MPI_INT, 1, 1, &heard, 1, MPI_INT, 1, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE),
                    MPI_ERR_PROC_ABORTED);
        CHECK_EQ(heard, life);
    }
}

static void live(int life)
{
    for (int round = 0; round < RING_SLOTS + life; round++)
        MPI_Sendrecv(&life, 1, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    if (life < LIVES)
        _exit(0);
}

int main(int argc, char **argv)
{
    start();
    if (rank == 0) {
        return_errors();
        survive();
    } else {
        live(atoi(argv[argc - 1]));
    }
    return MPI_Finalize();
}
