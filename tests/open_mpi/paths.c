/* Every way through the transport: each size of frame, full rings, and each kind of memory.
 * With an argument, three threads of each rank do it at once. */
#include "../c/check.h"
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

enum { LARGEST = (1 << 20) + 3, THREADS = 3 };
static const int sizes[] = {0,     1,     46,    47,    300,   4096,   16434,
                            16435, 32767, 32768, 70001, 262144, LARGEST};
enum { SIZES = sizeof sizes / sizeof *sizes };

static unsigned char pattern(int at, int seed)
{
    return ((unsigned)at + seed * 40503u + 1) * 2654435761u >> 24;
}

static void fill(unsigned char *bytes, int length, int seed)
{
    for (int at = 0; at < length; at++)
        bytes[at] = pattern(at, seed);
}

static void check_filled(const unsigned char *bytes, int length, int seed)
{
    int at = 0;
    while (at < length && bytes[at] == pattern(at, seed))
        at++;
    CHECK_EQ(at, length);
}

/* One rank sends at a time, so it is free to help with the copy. */
static void relay(MPI_Comm comm, unsigned char *buffer)
{
    for (int i = 0; i < SIZES; i++) {
        if (rank == 0) {
            fill(buffer, sizes[i], i);
            MPI_Send(buffer, sizes[i], MPI_BYTE, 1, 0, comm);
        }
        memset(buffer, 0, sizes[i]);
        buffer[sizes[i]] = 99;
        MPI_Recv(buffer, sizes[i], MPI_BYTE, (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
        check_filled(buffer, sizes[i], i);
        CHECK_EQ(buffer[sizes[i]], 99);
        if (rank != 0)
            MPI_Send(buffer, sizes[i], MPI_BYTE, (rank + 1) % size, 0, comm);
    }
}

/* More messages than the ring and the free list hold, while the receiver is away. */
static void flood(MPI_Comm comm, unsigned char *buffer)
{
    enum { COUNT = 700, KINDS = 10 };
    MPI_Request sends[COUNT];
    unsigned char *source = malloc(LARGEST);
    fill(source, LARGEST, rank);
    if (rank == 1)
        usleep(50000);
    for (int i = 0; i < COUNT; i++)
        MPI_Isend(source, sizes[i % KINDS], MPI_BYTE, (rank + 1) % size, i, comm, &sends[i]);
    for (int i = 0; i < COUNT; i++) {
        MPI_Status status;
        memset(buffer, 0, sizes[i % KINDS]);
        MPI_Recv(buffer, LARGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
        CHECK_EQ(status.MPI_TAG, i);
        check_filled(buffer, sizes[i % KINDS], status.MPI_SOURCE);
    }
    MPI_Waitall(COUNT, sends, MPI_STATUSES_IGNORE);
    free(source);
}

static void *messages(void *comm)
{
    unsigned char *plain = malloc(LARGEST + 1), *pooled;
    MPI_Alloc_mem(LARGEST + 1, MPI_INFO_NULL, &pooled);
    relay(*(MPI_Comm *)comm, plain);
    relay(*(MPI_Comm *)comm, pooled);
    relay(*(MPI_Comm *)comm, rank % 2 ? plain : pooled);
    flood(*(MPI_Comm *)comm, plain);
    MPI_Free_mem(pooled);
    free(plain);
    return NULL;
}

static void puts_and_gets(MPI_Win window, unsigned char *memory)
{
    unsigned char *buffer = malloc(LARGEST);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int i = 0; i < SIZES; i++) {
        fill(buffer, sizes[i], rank + i);
        MPI_Win_fence(0, window);
        MPI_Put(buffer, sizes[i], MPI_BYTE, next, 1, sizes[i], MPI_BYTE, window);
        MPI_Win_fence(0, window);
        check_filled(memory + 1, sizes[i], previous + i);
        memset(buffer, 0, sizes[i]);
        MPI_Get(buffer, sizes[i], MPI_BYTE, next, 1, sizes[i], MPI_BYTE, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        check_filled(buffer, sizes[i], rank + i);
    }
    free(buffer);
}

/* Every rank works on the same words of rank 0. */
static void atomics(MPI_Win window, unsigned char *memory)
{
    enum { ROUNDS = 50 };
    struct { int64_t wide, swapped, bits; int32_t narrow, guard; } *words = (void *)memory;
    int64_t step = (1LL << 32) + 1, bit = 1LL << rank, old, sum = 0;
    int32_t minus_one = -1, old_narrow;
    memset(words, 0, sizeof *words);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Fetch_and_op(&step, &old, MPI_INT64_T, 0, 0, MPI_SUM, window);
        MPI_Fetch_and_op(&minus_one, &old_narrow, MPI_INT32_T, 0, 24, MPI_SUM, window);
        MPI_Win_flush(0, window);
        sum += old / step;
        for (int64_t guess = 0;; guess = old) {
            int64_t next = guess + 1;
            MPI_Compare_and_swap(&next, &guess, &old, MPI_INT64_T, 0, 8, window);
            MPI_Win_flush(0, window);
            if (old == guess)
                break;
        }
    }
    MPI_Fetch_and_op(&bit, &old, MPI_INT64_T, 0, 16, MPI_BXOR, window);
    MPI_Win_unlock_all(window);
    int64_t total = ROUNDS * size;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(sum, total * (total - 1) / 2);
    if (rank == 0) {
        CHECK(words->wide == total * step && words->swapped == total);
        CHECK(words->bits == (1 << size) - 1 && words->narrow == -total && words->guard == 0);
    }
}

/* With no memory, the window allocates its own. */
static void one_sided(unsigned char *memory)
{
    MPI_Win window;
    if (memory)
        MPI_Win_create(memory, LARGEST + 1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    else
        MPI_Win_allocate(LARGEST + 1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    puts_and_gets(window, memory);
    atomics(window, memory);
    MPI_Win_free(&window);
}

/* The name of the mapping that holds `address` has `name` in it. */
static int is_mapped_from(const void *address, const char *name)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[1024];
    int found = 0;
    unsigned long first, end, at = (unsigned long)address;
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%lx-%lx", &first, &end) == 2 && first <= at && at < end)
            found = strstr(line, name) != NULL;
    fclose(maps);
    return found;
}

int main(int argc, char **argv)
{
    int threads = argc > 1 ? THREADS : 0, level;
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    MPI_Comm comms[THREADS], world = MPI_COMM_WORLD;
    pthread_t workers[THREADS];
    for (int i = 0; i < threads; i++) {
        MPI_Comm_dup(world, &comms[i]);
        pthread_create(&workers[i], NULL, messages, &comms[i]);
    }
    messages(&world);
    for (int i = 0; i < threads; i++) {
        pthread_join(workers[i], NULL);
        MPI_Comm_free(&comms[i]);
    }

    unsigned char *plain = malloc(LARGEST + 1), *pooled;
    MPI_Alloc_mem(LARGEST + 1, MPI_INFO_NULL, &pooled);
    CHECK(is_mapped_from(pooled, "ht-region") && !is_mapped_from(plain, "ht-region"));
    one_sided(plain);
    one_sided(pooled);
    one_sided(NULL);
    MPI_Free_mem(pooled);
    free(plain);
    MPI_Finalize();
    return 0;
}
