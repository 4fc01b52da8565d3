/* The arguments and the clock of the benchmark programs: PROGRAM MILLISECONDS [ROW...].
 * Each prints one line a row, with its name, its figure, and what a cache line cost before and
 * after it, or 0. Jobs that run side by side print "ready" first, and then take turns. */
#ifndef COMMAND_LINE_H
#define COMMAND_LINE_H

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Sleeps until this process gets a byte from the pipe that BENCH_TURN_FILE names, if it is set. */
static inline void await_turn(void) {
    static int pipe = -1;
    const char *name = getenv("BENCH_TURN_FILE");
    if (name && pipe < 0) pipe = open(name, O_RDONLY);
    if (name && read(pipe, &(char){0}, 1) != 1) exit(1);
}

static inline void say_ready(void) {
    puts("ready");
    fflush(stdout);
}

/* Whether `row` is `kernel`, alone or with a size: _8B, _4K, _16M, or _10k for a count. */
static inline int row_is(const char *row, const char *kernel, size_t *size) {
    size_t length = strlen(kernel);
    if (strncmp(row, kernel, length) != 0) return 0;
    *size = 0;
    if (row[length] == '\0') return 1;
    if (row[length] != '_') return 0;
    const char *digits = row + length + 1;
    char *unit;
    *size = strtoul(digits, &unit, 10);
    if (unit == digits) return 0;
    if (strcmp(unit, "k") == 0) *size *= 1000;
    else if (strcmp(unit, "K") == 0) *size <<= 10;
    else if (strcmp(unit, "M") == 0) *size <<= 20;
    else return strcmp(unit, "B") == 0 || *unit == '\0';
    return 1;
}

static inline double seconds_on(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double now(void) { return seconds_on(CLOCK_MONOTONIC); }

static inline int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The median time of one iteration in microseconds, from samples that take about `budget` seconds
 * in all. `sample` runs that many iterations and returns the same duration in every process. */
static inline double median_time(double (*sample)(long count), double budget) {
    enum { SAMPLES = 15 };
    double times[SAMPLES], elapsed;
    long count = 1;
    /* The first iteration pays for connections and page faults, so it is dropped. */
    sample(count);
    while ((elapsed = sample(count)) < budget / SAMPLES / 1.5) count *= 2;
    /* One interruption can end that search early, so each sample sizes the next. */
    int taken = 0;
    for (double spent = 0;;) {
        times[taken++] = elapsed / (double)count;
        spent += elapsed;
        if (taken == SAMPLES || spent > budget * 2) break;
        if (elapsed < budget / SAMPLES / 3) count *= 2;
        elapsed = sample(count);
    }
    qsort(times, (size_t)taken, sizeof *times, compare_doubles);
    return times[(taken - 1) / 2] * 1e6;
}

#endif
