/* What collectives promise about order: of operands, of calls under way, and of entry and exit. */
#include <time.h>

#include "collective_buffers.h"

/* Terms whose sum depends on how they are bracketed. */
static double term(int owner, int index)
{
    unsigned bits = mix(1, owner, 0, index);
    return (double)(int)bits / 3.0 * (double)(1u << bits % 30);
}

/* The documented order: pairs of neighbours, then pairs of pairs. */
static double sum_of(int first, int count, int index)
{
    if (count == 1) return term(first, index);
    int half = 1;
    while (2 * half < count) half *= 2;
    return sum_of(first, half, index) + sum_of(first + half, count - half, index);
}

static void check_bits(const double *sums, int count, int first_index, int ranks)
{
    for (int i = 0; ranks && i < count; i++) {
        double expected = sum_of(0, ranks, first_index + i);
        CHECK(!memcmp(&sums[i], &expected, sizeof expected));
    }
}

static void same_bits_every_way(MPI_Comm comm, enum form form, int count)
{
    double *terms = malloc(sizeof(double) * (size_t)count);
    double *sums = malloc(sizeof(double) * (size_t)count);
    for (int i = 0; i < count; i++) terms[i] = term(rank, i);
    int root = count % size, each = count / size;
    COLLECTIVE(form, Allreduce, allreduce, terms, sums, count, MPI_DOUBLE, MPI_SUM, comm);
    check_bits(sums, count, 0, size);
    COLLECTIVE(form, Scan, scan, terms, sums, count, MPI_DOUBLE, MPI_SUM, comm);
    check_bits(sums, count, 0, rank + 1);
    COLLECTIVE(form, Exscan, exscan, terms, sums, count, MPI_DOUBLE, MPI_SUM, comm);
    check_bits(sums, count, 0, rank);
    COLLECTIVE(form, Reduce, reduce, terms, sums, count, MPI_DOUBLE, MPI_SUM, root, comm);
    check_bits(sums, count, 0, rank == root ? size : 0);
    COLLECTIVE(form, Reduce_scatter_block, reduce_scatter_block, terms, sums, each, MPI_DOUBLE,
               MPI_SUM, comm);
    check_bits(sums, each, rank * each, size);
    free(terms);
    free(sums);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void nap(void) { nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL); }

static void barriers_wait_for_the_last(enum form form)
{
    for (int late = 0; late < size; late += 1 + size / 6) {
        if (rank == late) nap();
        double last_entry = now();
        COLLECTIVE(form, Barrier, barrier, MPI_COMM_WORLD);
        double exit = now();
        MPI_Bcast(&last_entry, 1, MPI_DOUBLE, late, MPI_COMM_WORLD);
        CHECK(exit >= last_entry);
    }
}

/* Broadcasts and reductions let some ranks run ahead. They must not overwrite what is unread. */
static void a_slow_rank_misses_nothing(int count)
{
    int *data = malloc(sizeof(int) * (size_t)count), last = size - 1;
    for (int turn = 0; turn < 200; turn++) {
        int spreads = turn < 100;
        if (turn % 50 == 0 && rank == last) nap();
        data[0] = data[count - 1] = spreads && rank != 0 ? -1 : turn;
        for (int i = 1; i < count - 1; i++) data[i] = 0;
        if (spreads) MPI_Bcast(data, count, MPI_INT, 0, MPI_COMM_WORLD);
        else MPI_Reduce(rank == last ? MPI_IN_PLACE : data, data, count, MPI_INT, MPI_SUM, last, MPI_COMM_WORLD);
        CHECK_EQ(data[0], !spreads && rank == last ? turn * size : turn);
        CHECK_EQ(data[count - 1], data[0]);
    }
    free(data);
}

/* A blocking collective keeps nonblocking ones, and messages, going. */
static void many_under_way(void)
{
    enum { MANY = 40 };
    int values[MANY], got = -1, any;
    MPI_Request requests[MANY], wildcard;
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
    for (int i = 0; i < MANY; i++) {
        values[i] = i + rank;
        if (i % 2) MPI_Ibcast(&values[i], 1, MPI_INT, i % size, MPI_COMM_WORLD, &requests[i]);
        else MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &requests[i]);
    }
    if (rank % 2) MPI_Barrier(MPI_COMM_WORLD);
    for (int i = MANY - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK_EQ(values[i], i + (i % 2 ? i % size : size - 1));
    }
    if (rank % 2 == 0) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&wildcard, &any, MPI_STATUS_IGNORE);
    CHECK(!any);
    MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    CHECK_EQ(got, rank);
}

/* They also outlive the handles that they were made with. */
static void persistent_ones_start_in_any_order(void)
{
    int values[2];
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request requests[2];
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_contiguous(1, MPI_INT, &type);
    MPI_Type_commit(&type);
    for (int i = 0; i < 2; i++) MPI_Bcast_init(&values[i], 1, type, 0, comm, MPI_INFO_NULL, &requests[i]);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    for (int turn = 0; turn < 10; turn++) {
        for (int i = 0; i < 2; i++) values[i] = rank == 0 ? 2 * turn + i : -1;
        for (int i = 0; i < 2; i++) MPI_Start(&requests[(i + rank + turn) % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < 2; i++) CHECK_EQ(values[i], 2 * turn + i);
    }
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

/* More busy communicators than there are slots for, freed while some ranks still read. */
static void lines_change_hands(void)
{
    enum { COMMS = 40, WORDS = 100 };
    MPI_Comm comms[COMMS];
    for (int turn = 0; turn < 3 * COMMS; turn++) {
        MPI_Comm *comm = &comms[turn % COMMS];
        if (turn >= COMMS) MPI_Comm_free(comm);
        MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + turn / 7) % size, comm);
        int me, data[WORDS];
        MPI_Comm_rank(*comm, &me);
        for (int call = 0; call < 12; call++) {
            for (int i = 0; i < WORDS; i++) data[i] = me == turn % size ? turn + call + i : -1;
            MPI_Bcast(data, WORDS, MPI_INT, turn % size, *comm);
            for (int i = 0; i < WORDS; i++) CHECK_EQ(data[i], turn + call + i);
        }
        if (turn >= 2 * COMMS) MPI_Comm_free(comm);
    }
}

int main(void)
{
    start();
    static const int counts[] = {1, 30, 31, 700, 20011};
    for (enum form form = BLOCKING; form <= PERSISTENT; form++) {
        for (int i = 0; i < 5; i++) same_bits_every_way(MPI_COMM_WORLD, form, counts[i]);
        barriers_wait_for_the_last(form);
    }
    /* The first few calls above were made of messages; these go through the region. */
    same_bits_every_way(MPI_COMM_WORLD, BLOCKING, 1);
    same_bits_every_way(MPI_COMM_WORLD, BLOCKING, 30);
    a_slow_rank_misses_nothing(1);
    a_slow_rank_misses_nothing(300);
    many_under_way();
    persistent_ones_start_in_any_order();
    lines_change_hands();
    return MPI_Finalize();
}
