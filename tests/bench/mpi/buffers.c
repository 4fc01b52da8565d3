/* The kernels' memory and its contents. */
#include <stdlib.h>
#include <string.h>

#include "bench.h"

enum { LINE = 64, SEED_STEP = 1021 };

void *allocate(size_t bytes) {
    volatile unsigned char *memory = malloc(bytes + 1);
    check(memory != NULL, "enough memory");
    memset((void *)memory, 0, bytes);
    /* The compiler turns the two calls above into a calloc, which touches nothing. */
    for (size_t at = 0; at < bytes; at += 4096) memory[at] = 0;
    return (void *)memory;
}

static unsigned char pattern(size_t at, int seed) {
    return (unsigned char)((((uint32_t)at + (uint32_t)seed * 40503u + 1) * 2654435761u) >> 24);
}

void fill(unsigned char *bytes, size_t size, int seed) {
    for (size_t at = 0; at < size; at++) bytes[at] = pattern(at, seed);
}

void check_filled(const unsigned char *bytes, size_t size, int seed) {
    unsigned char difference = 0;
    for (size_t at = 0; at < size; at++) difference |= bytes[at] ^ pattern(at, seed);
    check(difference == 0, "the bytes that were sent");
}

void fill_doubles(double *values, size_t count, int seed) {
    for (int at = 0; at < (int)count; at++) values[at] = at + SEED_STEP * seed;
}

void check_sum(const double *values, size_t count, int terms, int seeds) {
    int differs = 0;
    for (int at = 0; at < (int)count; at++)
        differs |= values[at] != (double)at * terms + (double)SEED_STEP * seeds;
    check(!differs, "the values that were sent");
}

void write_lines(void *buffer, size_t bytes) {
    volatile unsigned char *memory = buffer;
    for (size_t at = 0; at < bytes; at += LINE) memory[at] = memory[at];
}

void read_lines(const void *buffer, size_t bytes) {
    const volatile unsigned char *memory = buffer;
    for (size_t at = 0; at < bytes; at += LINE) (void)memory[at];
}
