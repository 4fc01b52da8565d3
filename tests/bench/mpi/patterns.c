/* The ways in which programs send. All ranks take part: each even rank with the next, or in a ring. */
#include <pthread.h>
#include <stdlib.h>

#include "bench.h"
#include "../command_line.h"

#define WORLD MPI_COMM_WORLD

/* A rank has two blocks each way: for two neighbours, or for two threads. */
static double *out[2], *in[2];
static int count, partner, neighbors[2];
static MPI_Request prepared[4];

#define OUT(block, to) out[block], count, MPI_DOUBLE, to, block, WORLD
#define IN(block, from) in[block], count, MPI_DOUBLE, from, block, WORLD

static void before_send(int block) {
    if (touched) write_lines(out[block], (size_t)count * sizeof(double));
}

static void after_receive(int block) {
    if (touched) read_lines(in[block], (size_t)count * sizeof(double));
}

static void send(int block) { MPI_Send(OUT(block, partner)); }

static void receive(int block) { MPI_Recv(IN(block, partner), MPI_STATUS_IGNORE); }

static void ssend(int block) { MPI_Ssend(OUT(block, partner)); }

static void isend(int block) {
    MPI_Request request;
    MPI_Isend(OUT(block, partner), &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void irecv(int block) {
    MPI_Request request;
    MPI_Irecv(IN(block, partner), &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void probe(int block) {
    MPI_Status status;
    int length;
    MPI_Probe(partner, block, WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &length);
    MPI_Recv(in[block], length, MPI_DOUBLE, partner, block, WORLD, MPI_STATUS_IGNORE);
}

static void poll(MPI_Request *request) {
    for (int done = 0; !done;) MPI_Test(request, &done, MPI_STATUS_IGNORE);
}

static void polled_send(int block) {
    MPI_Request request;
    MPI_Isend(OUT(block, partner), &request);
    poll(&request);
}

static void polled_wildcard(int block) {
    MPI_Request request;
    MPI_Irecv(in[block], count, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    poll(&request);
}

static inline void ping_pong(long messages, int block, void (*give)(int), void (*take)(int)) {
    while (messages--) {
        if (messages % 2 != rank % 2) before_send(block), give(block);
        else take(block), after_receive(block);
    }
}

static void send_loop(long messages) { ping_pong(messages, 0, send, receive); }
static void isend_loop(long messages) { ping_pong(messages, 0, isend, irecv); }
static void ssend_loop(long messages) { ping_pong(messages, 0, ssend, receive); }
static void probe_loop(long messages) { ping_pong(messages, 0, send, probe); }
static void polled_loop(long messages) { ping_pong(messages, 0, polled_send, polled_wildcard); }

static void *second_thread(void *messages) {
    ping_pong(*(long *)messages, 1, send, receive);
    return NULL;
}

static void two_threads_loop(long messages) {
    pthread_t thread;
    check(pthread_create(&thread, NULL, second_thread, &messages) == 0, "a second thread");
    send_loop(messages);
    pthread_join(thread, NULL);
}

static void sendrecv_loop(long exchanges) {
    while (exchanges--) {
        before_send(0);
        MPI_Sendrecv(out[0], count, MPI_DOUBLE, partner, 0, IN(0, partner), MPI_STATUS_IGNORE);
        after_receive(0);
    }
}

static void halo_loop(long exchanges) {
    while (exchanges--) {
        MPI_Request requests[4];
        for (int side = 0; side < 2; side++) MPI_Irecv(IN(side, neighbors[side]), &requests[side]);
        for (int side = 0; side < 2; side++) {
            before_send(side);
            MPI_Isend(OUT(side, neighbors[!side]), &requests[2 + side]);
        }
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        after_receive(0), after_receive(1);
    }
}

static void persistent_loop(long exchanges) {
    while (exchanges--) {
        before_send(0), before_send(1);
        MPI_Startall(4, prepared);
        MPI_Waitall(4, prepared, MPI_STATUSES_IGNORE);
        after_receive(0), after_receive(1);
    }
}

static const struct pattern {
    const char *name;
    loop_fn *loop;
    int blocks, is_ring;
} patterns[] = {
    {"send", send_loop, 1, 0},
    {"isend", isend_loop, 1, 0},
    {"ssend", ssend_loop, 1, 0},
    {"probe", probe_loop, 1, 0},
    {"polled_wildcard", polled_loop, 1, 0},
    {"sendrecv", sendrecv_loop, 1, 0},
    {"halo", halo_loop, 2, 1},
    {"persistent_halo", persistent_loop, 2, 1},
    /* These two run under MPI_THREAD_MULTIPLE. */
    {"one_thread", send_loop, 1, 0},
    {"two_threads", two_threads_loop, 2, 0},
};

static loop_fn *half_loop;

/* Whole round trips, so that neither side is left ahead. */
static void whole_loop(long pairs) { half_loop(2 * pairs); }

static double measure(const struct pattern *pattern, size_t bytes) {
    check(ranks % 2 == 0, "an even number of ranks");
    count = (int)(bytes / sizeof(double));
    partner = rank ^ 1;
    neighbors[0] = (rank + ranks - 1) % ranks;
    neighbors[1] = (rank + 1) % ranks;
    for (int block = 0; block < pattern->blocks; block++) {
        out[block] = allocate(bytes);
        in[block] = allocate(bytes);
    }
    int is_persistent = (half_loop = pattern->loop) == persistent_loop;
    for (int side = 0; is_persistent && side < 2; side++) {
        MPI_Recv_init(IN(side, neighbors[side]), &prepared[side]);
        MPI_Send_init(OUT(side, neighbors[!side]), &prepared[2 + side]);
    }
    double time = time_loop(whole_loop) / 2;
    for (int block = 0; block < pattern->blocks; block++)
        fill_doubles(out[block], (size_t)count, 2 * rank + block + 1);
    whole_loop(1);
    for (int block = 0; block < pattern->blocks; block++) {
        int source = pattern->is_ring ? neighbors[block] : partner;
        check_sum(in[block], (size_t)count, 1, 2 * source + block + 1);
        free(out[block]);
        free(in[block]);
    }
    for (int index = 0; is_persistent && index < 4; index++) MPI_Request_free(&prepared[index]);
    return time;
}

int measure_pattern(const char *row, double *figure) {
    size_t bytes;
    for (size_t index = 0; index < sizeof patterns / sizeof *patterns; index++)
        if (row_is(row, patterns[index].name, &bytes)) {
            *figure = measure(&patterns[index], bytes);
            return 1;
        }
    return 0;
}
