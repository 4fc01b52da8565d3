/* Messages between ranks 0 and 1. Any other rank only waits. */
#include <stdlib.h>

#include "bench.h"

enum { WINDOW = 64, STRIDE = 4, COLD_BYTES = 256 << 20 };

static unsigned char *outgoing, *incoming;
static size_t size;
static int peer;

static void send_from(const void *buffer) {
    MPI_Send(buffer, (int)size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
}

static void receive_into(void *buffer) {
    MPI_Recv(buffer, (int)size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Times a loop that leaves the peer's `span` outgoing bytes in `incoming`. */
static double time_transfer(loop_fn *loop, size_t bytes, size_t span, size_t misalignment) {
    if (rank > 1) return 0;
    size = bytes;
    peer = 1 - rank;
    unsigned char *source = allocate(span + misalignment);
    unsigned char *destination = allocate(span + 2 * misalignment);
    outgoing = source + misalignment;
    incoming = destination + 2 * misalignment;
    fill(outgoing, span, rank);
    double time = time_pair(loop);
    check_filled(incoming, span, peer);
    /* New contents show that later messages move data too. */
    fill(outgoing, span, rank + 2);
    loop(1);
    check_filled(incoming, span, peer + 2);
    free(source);
    free(destination);
    return time;
}

static void round_trip(const void *from, void *into) {
    if (rank == 0) send_from(from);
    receive_into(into);
    if (rank == 1) send_from(from);
}

static void ping_pong(long count) {
    while (count--) round_trip(outgoing, incoming);
}

static double latency(size_t bytes) { return time_transfer(ping_pong, bytes, bytes, 0) / 2; }

static double unaligned(size_t bytes) { return time_transfer(ping_pong, bytes, bytes, 3) / 2; }

static void exchange_loop(long count) {
    while (count--)
        MPI_Sendrecv(outgoing, (int)size, MPI_BYTE, peer, 0, incoming, (int)size, MPI_BYTE, peer, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static double exchange(size_t bytes) { return time_transfer(exchange_loop, bytes, bytes, 0); }

/* Times a loop that checks its own data, between two buffers of `span` bytes. */
static double time_checked(loop_fn *loop, size_t bytes, size_t span) {
    if (rank > 1) return 0;
    size = bytes;
    peer = 1 - rank;
    outgoing = allocate(span);
    incoming = allocate(span);
    double time = time_pair(loop);
    free(outgoing);
    free(incoming);
    return time;
}

/* Walks through more memory than the caches hold. */
static void cold_loop(long count) {
    static size_t at;
    static unsigned char stamp;
    while (count--) {
        at += (size + 8191) & ~(size_t)4095;
        if (at + size > COLD_BYTES) at = 0;
        outgoing[at + size - 1] = ++stamp;
        round_trip(outgoing + at, incoming + at);
        check(incoming[at + size - 1] == stamp, "this round's stamp in the last byte");
    }
}

static double cold(size_t bytes) {
    check(bytes > 0 && bytes <= COLD_BYTES, "a size from 1B to 256M");
    return time_checked(cold_loop, bytes, COLD_BYTES) / 2;
}

/* Streams `count` acknowledged windows one way, then as many the other way. */
static void rate_loop(long count) {
    MPI_Request requests[WINDOW];
    for (long turn = 0; turn < 2 * count; turn++) {
        int sending = (turn < count) == (rank == 0);
        for (int i = 0; i < WINDOW; i++) {
            size_t at = (size_t)i * size;
            if (sending)
                MPI_Isend(outgoing + at, (int)size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(incoming + at, (int)size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        if (sending) MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else MPI_Send(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
    }
}

static double rate(size_t bytes) {
    return time_transfer(rate_loop, bytes, bytes * WINDOW, 0) / (2 * WINDOW);
}

static void deep_queue_loop(long count) {
    int depth = (int)size, *values = (int *)outgoing;
    MPI_Request *requests = allocate(size * sizeof *requests);
    while (count--) {
        if (rank == 0) {
            for (int tag = 0; tag < depth; tag++) {
                values[tag] = tag + (int)count;
                MPI_Isend(&values[tag], 1, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[tag]);
            }
            MPI_Waitall(depth, requests, MPI_STATUSES_IGNORE);
            MPI_Recv(NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            for (int tag = depth - 1, value; tag >= 0; tag--) {
                MPI_Recv(&value, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                check(value == tag + (int)count, "the value sent with this tag");
            }
            MPI_Send(NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        }
    }
    free(requests);
}

static double deep_queue(size_t depth) {
    return time_checked(deep_queue_loop, depth, depth * sizeof(int)) / (double)depth;
}

static MPI_Datatype every_fourth;

static void strided_loop(long count) {
    double *from = (double *)outgoing, *into = (double *)incoming;
    while (count--) {
        if (rank == 0) MPI_Send(from, 1, every_fourth, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(into, 1, every_fourth, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(from, 1, every_fourth, peer, 0, MPI_COMM_WORLD);
    }
}

/* `bytes` is what is sent; the arrays are four times as long. */
static double strided(size_t bytes) {
    if (rank > 1) return 0;
    size_t length = bytes / sizeof(double) * STRIDE;
    double *from = allocate(bytes * STRIDE), *into = allocate(bytes * STRIDE);
    peer = 1 - rank;
    outgoing = (unsigned char *)from;
    incoming = (unsigned char *)into;
    for (size_t i = 0; i < length; i++) from[i] = (double)i + rank + 1;
    MPI_Type_vector((int)(length / STRIDE), 1, STRIDE, MPI_DOUBLE, &every_fourth);
    MPI_Type_commit(&every_fourth);
    double time = time_pair(strided_loop) / 2;
    for (size_t i = 0; i < length; i++)
        check(into[i] == (i % STRIDE ? 0 : (double)i + peer + 1), "every fourth double, no other");
    MPI_Type_free(&every_fourth);
    free(from);
    free(into);
    return time;
}

const kernel point_to_point_kernels[] = {
    {"latency", latency}, {"unaligned", unaligned},   {"cold", cold},
    {"rate", rate},       {"exchange", exchange},     {"strided", strided},
    {"deep_queue", deep_queue}, {NULL, NULL},
};
