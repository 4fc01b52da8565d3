/* What a cache line costs between the cores of two processes, which on a virtual machine can change
 * at any time. They pass a count to and fro in the file that BENCH_LINE_FILE names. */
#ifndef LINE_COST_H
#define LINE_COST_H

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "command_line.h"

/* Microseconds one way, or 0 without the file. Both sides, 0 and 1, call it. */
double line_cost(int side) {
    enum { SAMPLES = 5, TRIPS = 100, SPINS = 4096 };
    const char *name = getenv("BENCH_LINE_FILE");
    int file = name ? open(name, O_RDWR) : -1;
    atomic_uint *count = mmap(NULL, sizeof *count, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (count == MAP_FAILED) return 0;
    double least = 1;
    for (int sample = 0; sample < SAMPLES; sample++) {
        double start = now();
        for (int trip = 0; trip < TRIPS; trip++) {
            unsigned seen;
            for (int spins = 1; (seen = atomic_load(count)) % 2 != (unsigned)side; spins++)
                if (spins % SPINS == 0) sched_yield();
            atomic_store_explicit(count, seen + 1, memory_order_release);
        }
        double elapsed = now() - start;
        if (elapsed < least) least = elapsed;
    }
    munmap(count, sizeof *count);
    close(file);
    return least / (2 * TRIPS) * 1e6;
}

#endif
