/* Every one-sided call, on doubles. Each even rank works on the memory of the next, which waits in
 * MPI. A name such as put_allocate or put_create gives the kind of window. */
#include <stdlib.h>

#include "bench.h"
#include "../command_line.h"

enum { ORIGIN_SEED = 3, TARGET_SEED = 5 };
enum effect { KEEPS, REPLACES, ADDS };
enum epoch { FLUSH, LOCK, FENCE, POST };

static MPI_Win window;
static MPI_Group partner_group;
static MPI_Request request;
static double *memory, *origin, *result, expected;
static int count, partner;

#define ALL(buffer) buffer, count, MPI_DOUBLE
#define TARGET partner, 0, count, MPI_DOUBLE

static void await(void) { MPI_Wait(&request, MPI_STATUS_IGNORE); }
static void put(void) { MPI_Put(ALL(origin), TARGET, window); }
static void get(void) { MPI_Get(ALL(result), TARGET, window); }
static void accumulate(void) { MPI_Accumulate(ALL(origin), TARGET, MPI_SUM, window); }
static void rput(void) { MPI_Rput(ALL(origin), TARGET, window, &request), await(); }
static void rget(void) { MPI_Rget(ALL(result), TARGET, window, &request), await(); }

static void get_accumulate(void) {
    MPI_Get_accumulate(ALL(origin), ALL(result), TARGET, MPI_SUM, window);
}

static void raccumulate(void) {
    MPI_Raccumulate(ALL(origin), TARGET, MPI_SUM, window, &request), await();
}

static void rget_accumulate(void) {
    MPI_Rget_accumulate(ALL(origin), ALL(result), TARGET, MPI_SUM, window, &request), await();
}

static void fetch_and_op(void) {
    MPI_Fetch_and_op(origin, result, MPI_DOUBLE, partner, 0, MPI_SUM, window);
}

static void compare_and_swap(void) {
    MPI_Compare_and_swap(origin, &expected, result, MPI_INT64_T, partner, 0, window);
}

#define NAMES(name) {name "_allocate", name "_create"}
static const struct call {
    const char *names[2];
    void (*run)(void);
    enum effect effect;
    int fetches;
    enum epoch epoch;
} calls[] = {
    {NAMES("put"), put, REPLACES, 0, FLUSH},
    {NAMES("get"), get, KEEPS, 1, FLUSH},
    {NAMES("accumulate"), accumulate, ADDS, 0, FLUSH},
    {NAMES("get_accumulate"), get_accumulate, ADDS, 1, FLUSH},
    {NAMES("rput"), rput, REPLACES, 0, FLUSH},
    {NAMES("rget"), rget, KEEPS, 1, FLUSH},
    {NAMES("raccumulate"), raccumulate, ADDS, 0, FLUSH},
    {NAMES("rget_accumulate"), rget_accumulate, ADDS, 1, FLUSH},
    {NAMES("fetch_and_op"), fetch_and_op, ADDS, 1, FLUSH},
    {NAMES("compare_and_swap"), compare_and_swap, REPLACES, 1, FLUSH},
    {NAMES("locked_put"), put, REPLACES, 0, LOCK},
    {NAMES("fenced_put"), put, REPLACES, 0, FENCE},
    {NAMES("posted_put"), put, REPLACES, 0, POST},
}, *call;

static void as_origin(long times) {
    size_t bytes = (size_t)count * sizeof(double);
    if (call->epoch == FLUSH) MPI_Win_lock(MPI_LOCK_SHARED, partner, 0, window);
    while (times--) {
        if (touched && call->effect != KEEPS) write_lines(origin, bytes);
        if (call->epoch == LOCK) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, partner, 0, window);
        if (call->epoch == POST) MPI_Win_start(partner_group, 0, window);
        call->run();
        switch (call->epoch) {
        case FLUSH: MPI_Win_flush(partner, window); break;
        case LOCK: MPI_Win_unlock(partner, window); break;
        case FENCE: MPI_Win_fence(times ? 0 : MPI_MODE_NOSUCCEED, window); break;
        case POST: MPI_Win_complete(window); break;
        }
        if (touched && call->fetches) read_lines(result, bytes);
    }
    if (call->epoch == FLUSH) MPI_Win_unlock(partner, window);
}

static void as_target(long times) {
    while (call->epoch == FENCE && times--) MPI_Win_fence(times ? 0 : MPI_MODE_NOSUCCEED, window);
    while (call->epoch == POST && times--) {
        MPI_Win_post(partner_group, 0, window);
        MPI_Win_wait(window);
    }
}

static void loop(long times) {
    if (call->epoch == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    (rank % 2 ? as_target : as_origin)(times);
}

/* Runs the call once more, on known contents. */
static void check_call(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    fill_doubles(origin, (size_t)count, ORIGIN_SEED);
    fill_doubles(&expected, 1, TARGET_SEED);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    fill_doubles(memory, (size_t)count, TARGET_SEED);
    MPI_Win_unlock(rank, window);
    MPI_Barrier(MPI_COMM_WORLD);
    loop(1);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank % 2 == 0 && call->fetches) check_sum(result, (size_t)count, 1, TARGET_SEED);
    if (rank % 2 == 0) return;
    int seeds[] = {TARGET_SEED, ORIGIN_SEED, TARGET_SEED + ORIGIN_SEED};
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    check_sum(memory, (size_t)count, call->effect == ADDS ? 2 : 1, seeds[call->effect]);
    MPI_Win_unlock(rank, window);
}

static double measure(size_t bytes, int is_created) {
    check(ranks % 2 == 0, "an even number of ranks");
    count = (int)(bytes / sizeof(double));
    partner = rank ^ 1;
    origin = allocate(bytes);
    result = allocate(bytes);
    if (is_created) {
        memory = allocate(bytes);
        MPI_Win_create(memory, (MPI_Aint)bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    } else {
        MPI_Win_allocate((MPI_Aint)bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    }
    MPI_Group all;
    MPI_Win_get_group(window, &all);
    MPI_Group_incl(all, 1, &partner, &partner_group);
    check_call();
    double time = time_loop(loop);
    check_call();
    MPI_Group_free(&partner_group);
    MPI_Group_free(&all);
    MPI_Win_free(&window);
    if (is_created) free(memory);
    free(origin);
    free(result);
    return time;
}

int measure_window_call(const char *row, double *figure) {
    size_t bytes;
    for (call = calls; call < calls + sizeof calls / sizeof *calls; call++)
        for (int is_created = 0; is_created < 2; is_created++)
            if (row_is(row, call->names[is_created], &bytes)) {
                *figure = measure(bytes, is_created);
                return 1;
            }
    return 0;
}
