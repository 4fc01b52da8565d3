/* Each rank sends every other 16 messages of 1 MiB, so that counters can show their route. */
#include "../c/check.h"

enum { MESSAGES = 16, WORDS = 1 << 18 };

int main(void)
{
    static int out[WORDS], in[WORDS];
    start();
    for (int round = 0; round < MESSAGES; round++) {
        for (int step = 1; step < size; step++) {
            int to = (rank + step) % size, from = (rank + size - step) % size;
            for (int i = 0; i < WORDS; i++)
                out[i] = i + round + 100 * rank;
            MPI_Sendrecv(out, WORDS, MPI_INT, to, 0, in, WORDS, MPI_INT, from, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
            for (int i = 0; i < WORDS; i++)
                CHECK_EQ(in[i], i + round + 100 * from);
        }
    }
    MPI_Finalize();
    return 0;
}
