/* Nonblocking and persistent collectives, often enough that they go through the slots. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

/* LONG ints do not fit a post, and a few SHORT ones fit a slot. */
enum { ROUNDS = 24, MOST_RANKS = 9, SHORT = 3, MEDIUM = 500, LONG = 20000 };

static int value(int from, int to, int round, int index) { return from * 7 + to * 131 + round * 1009 + index; }

/* Each pair of ranks has a length of its own, the same both ways. */
static int length(int from, int to, int round) {
    return (int[]){0, SHORT, MEDIUM, LONG, SHORT}[(from + to + round) % 5];
}

static void persistent_ones_start_in_any_order(void) {
    static int out[LONG], sums[LONG], gathered[MOST_RANKS * MEDIUM], swapped[MOST_RANKS * MEDIUM];
    MPI_Request requests[4];
    MPI_Allreduce_init(out, sums, LONG, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Gather_init(out, MEDIUM, MPI_INT, gathered, MEDIUM, MPI_INT, size - 1, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Alltoall_init(out, MEDIUM, MPI_INT, swapped, MEDIUM, MPI_INT, WORLD, MPI_INFO_NULL, &requests[2]);
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &requests[3]);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < LONG; i++) out[i] = value(rank, 0, round, i);
        for (int i = 0; i < 4; i++) MPI_Start(&requests[(i + rank + round) % 4]);
        MPI_Barrier(WORLD);
        for (int i = 0; i < 4; i++) MPI_Wait(&requests[(i + 3 * rank) % 4], MPI_STATUS_IGNORE);
        for (int i = 0; i < LONG; i++) CHECK_EQ(sums[i], size * value(0, 0, round, i) + 7 * size * (size - 1) / 2);
        for (int i = 0; i < size * MEDIUM; i++) {
            if (rank == size - 1) CHECK_EQ(gathered[i], value(i / MEDIUM, 0, round, i % MEDIUM));
            CHECK_EQ(swapped[i], value(i / MEDIUM, 0, round, rank * MEDIUM + i % MEDIUM));
        }
    }
    for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
}

/* More than a rank holds slots for. */
static void the_rest_go_by_messages(void) {
    enum { MANY = 100 };
    static MPI_Request requests[MANY];
    static int sums[MANY], term;
    for (int i = 0; i < MANY; i++)
        MPI_Allreduce_init(&term, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
    for (term = 0; term < 10; term++) {
        MPI_Startall(MANY, requests);
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < MANY; i++) CHECK_EQ(sums[i], size * term);
    }
    for (int i = 0; i < MANY; i++) MPI_Request_free(&requests[i]);
}

static void many_are_pending_and_awaited_last_first(void) {
    enum { MANY = 300 };
    static MPI_Request requests[MANY];
    static int values[MANY];
    for (int i = 0; i < MANY; i++) {
        values[i] = i + rank;
        if (i % 3) MPI_Ibcast(&values[i], 1, MPI_INT, i % size, WORLD, &requests[i]);
        else MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, WORLD, &requests[i]);
    }
    for (int i = MANY - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK_EQ(values[i], i + (i % 3 ? i % size : size - 1));
    }
}

static void short_and_long_blocks_mix(void) {
    static int out[MOST_RANKS * LONG], in[MOST_RANKS * LONG];
    int counts[MOST_RANKS], starts[MOST_RANKS];
    for (int round = 0; round < ROUNDS; round++) {
        int is_in_place = round % 2;
        for (int peer = 0; peer < size; peer++) {
            counts[peer] = length(rank, peer, round);
            starts[peer] = peer * LONG;
            for (int i = 0; i < counts[peer]; i++) (is_in_place ? in : out)[starts[peer] + i] = value(rank, peer, round, i);
        }
        MPI_Request request;
        MPI_Ialltoallv(is_in_place ? MPI_IN_PLACE : out, counts, starts, MPI_INT, in, counts, starts, MPI_INT, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int peer = 0; peer < size; peer++)
            for (int i = 0; i < counts[peer]; i++) CHECK_EQ(in[starts[peer] + i], value(peer, rank, round, i));
    }
}

/* Only two blocks for a rank go in a post, and all must keep their order. */
static void many_edges_join_two_ranks(void) {
    enum { EDGES = 7 };
    static int out[EDGES * LONG], in[EDGES * LONG];
    int sources[EDGES], destinations[EDGES], weights[EDGES], counts[EDGES], starts[EDGES];
    for (int edge = 0; edge < EDGES; edge++) {
        int distance = edge == 2 ? 0 : 1;
        sources[edge] = (rank + size - distance) % size;
        destinations[edge] = (rank + distance) % size;
        weights[edge] = 1;
        starts[edge] = edge * LONG;
    }
    MPI_Comm graph;
    MPI_Dist_graph_create_adjacent(WORLD, EDGES, sources, weights, EDGES, destinations, weights, MPI_INFO_NULL, 0, &graph);
    for (int round = 0; round < ROUNDS; round++) {
        for (int edge = 0; edge < EDGES; edge++) {
            counts[edge] = length(edge, 0, round);
            for (int i = 0; i < counts[edge]; i++) out[starts[edge] + i] = value(rank, edge, round, i);
        }
        MPI_Neighbor_alltoallv(out, counts, starts, MPI_INT, in, counts, starts, MPI_INT, graph);
        for (int edge = 0; edge < EDGES; edge++)
            for (int i = 0; i < counts[edge]; i++) CHECK_EQ(in[starts[edge] + i], value(sources[edge], edge, round, i));
    }
    MPI_Comm_free(&graph);
}

/* Whichever way the sender chose, the root hears of a wrong length, and the next call works. */
static void the_root_hears_of_a_wrong_length(void) {
    static int out[LONG], in[2 * LONG];
    const int cases[][2] = {{SHORT, MEDIUM}, {MEDIUM, SHORT}, {SHORT, LONG}};
    for (int turn = 0; turn < 6; turn++) {
        int sent = cases[turn % 3][0], expected = cases[turn % 3][1], error, one = 1, total = 0;
        int counts[] = {0, expected}, starts[] = {0, LONG};
        MPI_Request request;
        if (turn < 3) {
            error = MPI_Gatherv(out, rank * sent, MPI_INT, in, counts, starts, MPI_INT, 0, WORLD);
        } else {
            MPI_Igatherv(out, rank * sent, MPI_INT, in, counts, starts, MPI_INT, 0, WORLD, &request);
            error = MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        CHECK_FAILS(error, rank ? MPI_SUCCESS : sent < expected ? MPI_ERR_COUNT : MPI_ERR_TRUNCATE);
        CHECK_EQ(MPI_Iallreduce(&one, &total, 1, MPI_INT, MPI_SUM, WORLD, &request), MPI_SUCCESS);
        CHECK_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
        CHECK_EQ(total, 2);
    }
}

int main(int argc, char **argv) {
    (void)argv;
    start();
    CHECK(size <= MOST_RANKS);
    persistent_ones_start_in_any_order();
    many_are_pending_and_awaited_last_first();
    short_and_long_blocks_mix();
    many_edges_join_two_ranks();
    the_rest_go_by_messages();
    return_errors();
    if (argc > 1) the_root_hears_of_a_wrong_length();
    return MPI_Finalize();
}
