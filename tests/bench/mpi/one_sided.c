/* Rank 0 works on one word of rank 1, which waits in a collective or a fence. */
#include <stdlib.h>

#include "bench.h"
#include "../command_line.h"

enum { TARGET = 1, WINDOW_BYTES = 4096 };
typedef enum { ALLOCATED, CREATED } memory_kind;

static MPI_Win window;
static int64_t *word;
/* Every rank counts the operations, so the target knows what its word must hold. */
static int64_t operations;

static void open_window(memory_kind kind) {
    if (kind == ALLOCATED) {
        MPI_Win_allocate(WINDOW_BYTES, sizeof *word, MPI_INFO_NULL, MPI_COMM_WORLD, &word, &window);
    } else {
        word = allocate(WINDOW_BYTES);
        MPI_Win_create(word, WINDOW_BYTES, sizeof *word, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    *word = operations = 0;
    MPI_Win_unlock(rank, window);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void check_and_close_window(memory_kind kind) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == TARGET) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
        check(*word == operations, "the last operation's value in the window");
        MPI_Win_unlock(rank, window);
    }
    MPI_Win_free(&window);
    if (kind == CREATED) free(word);
}

static void put_next(int target) {
    operations++;
    MPI_Put(&operations, 1, MPI_INT64_T, target, 0, 1, MPI_INT64_T, window);
}

static void add_one(int64_t *before) {
    static const int64_t one = 1;
    MPI_Fetch_and_op(&one, before, MPI_INT64_T, TARGET, 0, MPI_SUM, window);
}

/* Whether this rank performs the next `count` operations. The others only count them. */
static int is_origin(long count) {
    if (rank != 0) operations += count;
    return rank == 0;
}

static void put_flush(long count) {
    if (!is_origin(count)) return;
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window);
    while (count--) {
        put_next(TARGET);
        MPI_Win_flush(TARGET, window);
    }
    MPI_Win_unlock(TARGET, window);
}

static void fetch_add(long count) {
    if (!is_origin(count)) return;
    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window);
    for (int64_t before; count--;) {
        add_one(&before);
        MPI_Win_flush(TARGET, window);
        if (before != operations++) check(0, "the count of earlier additions");
    }
    MPI_Win_unlock(TARGET, window);
}

static void lock_put_unlock(long count) {
    if (!is_origin(count)) return;
    while (count--) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window);
        put_next(TARGET);
        MPI_Win_unlock(TARGET, window);
    }
}

/* Every rank puts, to the next. */
static void put_fence(long count) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    while (count--) {
        put_next((rank + 1) % ranks);
        MPI_Win_fence(count ? 0 : MPI_MODE_NOSUCCEED, window);
    }
    check(*word == operations, "the last put's value after the fence");
}

static double time_on(memory_kind kind, loop_fn *loop) {
    open_window(kind);
    double time = time_loop(loop);
    check_and_close_window(kind);
    return time;
}

#define ON_BOTH_KINDS(loop)                                                                        \
    static double loop##_allocate(size_t unused) { return (void)unused, time_on(ALLOCATED, loop); }\
    static double loop##_create(size_t unused) { return (void)unused, time_on(CREATED, loop); }

ON_BOTH_KINDS(put_flush)
ON_BOTH_KINDS(fetch_add)
ON_BOTH_KINDS(lock_put_unlock)
ON_BOTH_KINDS(put_fence)

/* One lock, fetch-and-op and unlock, while the owner computes outside MPI for 100 ms. */
static double absent_owner(size_t unused) {
    (void)unused;
    double time = 0;
    open_window(CREATED);
    operations = 1;
    if (rank == TARGET)
        for (double start = now(); now() < start + 0.1;) {}
    if (rank == 0) {
        nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        int64_t before = -1;
        double start = now();
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window);
        add_one(&before);
        MPI_Win_unlock(TARGET, window);
        time = (now() - start) * 1e6;
        check(before == 0, "the word's first value");
    }
    check_and_close_window(CREATED);
    return time;
}

const kernel one_sided_kernels[] = {
    {"put_flush_allocate", put_flush_allocate},
    {"put_flush_create", put_flush_create},
    {"fetch_add_allocate", fetch_add_allocate},
    {"fetch_add_create", fetch_add_create},
    {"lock_put_unlock_allocate", lock_put_unlock_allocate},
    {"lock_put_unlock_create", lock_put_unlock_create},
    {"put_fence_allocate", put_fence_allocate},
    {"put_fence_create", put_fence_create},
    {"absent_owner", absent_owner},
    {NULL, NULL},
};
