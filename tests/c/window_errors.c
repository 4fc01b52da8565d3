/* A wrong call names its fault, writes nothing, and leaves the window usable. */
#include <stdint.h>

#include "windows.h"

enum { BYTES = 100000 };
static int right;
static char ones[BYTES + 1];

static int put(window w, MPI_Aint at, int count)
{
    return MPI_Put(ones, count, MPI_BYTE, right, w.starts[right] + at, count, MPI_BYTE, w.win);
}

static void check_untouched(window w)
{
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < BYTES; i++) CHECK_EQ(((char *)w.mine)[i], 0);
}

static void out_of_range(window w)
{
    MPI_Datatype ends;
    MPI_Aint at = w.starts[right];
    int old = 7;
    MPI_Type_vector(2, 1, BYTES, MPI_BYTE, &ends);
    MPI_Type_commit(&ends);
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, w.win);
    CHECK_FAILS(put(w, BYTES, 1), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(put(w, BYTES - 1, 2), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(put(w, -1, 2), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(put(w, 0, BYTES + 1), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(put(w, INTPTR_MAX - at, 8), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(MPI_Put(ones, 2, MPI_BYTE, right, at, 1, ends, w.win), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(MPI_Accumulate(ones, 2, MPI_BYTE, right, at, 1, ends, MPI_BOR, w.win), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(MPI_Get(&old, 1, MPI_INT, right, at + BYTES - 3, 1, MPI_INT, w.win), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(MPI_Fetch_and_op(ones, &old, MPI_INT, right, at + BYTES - 3, MPI_SUM, w.win), MPI_ERR_RMA_RANGE);
    CHECK_FAILS(MPI_Compare_and_swap(ones, ones, &old, MPI_INT, right, at - 1, w.win), MPI_ERR_RMA_RANGE);
    CHECK_EQ(old, 7);
    CHECK_EQ(put(w, BYTES, 0), MPI_SUCCESS);
    CHECK_EQ(MPI_Get(&old, 1, MPI_INT, right, at + BYTES - 4, 1, MPI_INT, w.win), MPI_SUCCESS);
    MPI_Win_unlock(right, w.win);
    CHECK_EQ(old, 0);
    check_untouched(w);
    MPI_Type_free(&ends);
}

static void out_of_turn(window w)
{
    MPI_Win win = w.win;
    int flag;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_FAILS(put(w, 0, 1), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_unlock(right, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_flush(right, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC);

    MPI_Win_fence(0, win);
    MPI_Get(&flag, 1, MPI_INT, right, w.starts[right], 1, MPI_INT, win);
    CHECK_FAILS(MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_fence(MPI_MODE_NOPRECEDE, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_FAILS(put(w, 0, 1), MPI_ERR_RMA_SYNC);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    if (size > 1) CHECK_FAILS(put(w, 0, 1), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(rank, win);

    MPI_Win_lock_all(0, win);
    CHECK_FAILS(MPI_Win_unlock(right, win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock_all(win);

    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    CHECK_FAILS(put(w, 0, 1), MPI_ERR_RMA_SYNC);
    MPI_Win_complete(win);
    check_untouched(w);
}

static void keep(void *in, void *inout, int *len, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)len, (void)type;
}

static void bad_arguments(window w)
{
    MPI_Win win = w.win;
    MPI_Aint at = w.starts[right];
    MPI_Op op;
    double old;
    MPI_Op_create(keep, 1, &op);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Win_lock(0, right, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_FAILS(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Win_fence(MPI_MODE_NOCHECK, win), MPI_ERR_ASSERT);
    MPI_Win_lock_all(0, win);
    CHECK_FAILS(MPI_Put(ones, 1, MPI_INT, MPI_ANY_SOURCE, at, 1, MPI_INT, win), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Put(ones, -1, MPI_INT, right, at, 1, MPI_INT, win), MPI_ERR_COUNT);
    CHECK_FAILS(MPI_Put(NULL, 1, MPI_INT, right, at, 1, MPI_INT, win), MPI_ERR_BUFFER);
    CHECK_FAILS(MPI_Put(ones, 2, MPI_INT, right, at, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_FAILS(MPI_Accumulate(ones, 1, MPI_INT, right, at, 1, MPI_INT, op, win), MPI_ERR_OP);
    CHECK_FAILS(MPI_Accumulate(ones, 1, MPI_FLOAT, right, at, 1, MPI_FLOAT, MPI_BOR, win), MPI_ERR_OP);
    CHECK_FAILS(MPI_Accumulate(ones, 1, MPI_FLOAT, right, at, 1, MPI_INT, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_FAILS(MPI_Compare_and_swap(ones, ones, &old, MPI_DOUBLE, right, at, win), MPI_ERR_TYPE);
    MPI_Win_unlock_all(win);
    CHECK_FAILS(MPI_Win_attach(win, w.mine, 1), w.kind == DYNAMIC ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
    check_untouched(w);
    MPI_Op_free(&op);
}

static void detached(void)
{
    window w = open_window(DYNAMIC, BYTES);
    MPI_Win_set_errhandler(w.win, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Win_detach(w.win, ones), MPI_ERR_BASE);
    CHECK_EQ(MPI_Win_detach(w.win, w.mine), MPI_SUCCESS);
    MPI_Win_fence(0, w.win);
    CHECK_FAILS(put(w, 0, 1), MPI_ERR_RMA_RANGE);
    MPI_Win_fence(0, w.win);
    check_untouched(w);
    close_window(w);
}

/* The fault is on the last rank alone. */
static void refused_everywhere(void)
{
    int last = rank == size - 1;
    MPI_Aint bytes = last ? INTPTR_MAX / 2 : 1 << 20;
    MPI_Win win;
    void *base;
    CHECK_FAILS(MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM);
    int refusal = is_one_machine() ? MPI_ERR_NO_MEM : MPI_ERR_RMA_SHARED;
    CHECK_FAILS(MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), refusal);
    CHECK_FAILS(MPI_Win_create(ones, 1, !last, MPI_INFO_NULL, MPI_COMM_WORLD, &win), last ? MPI_ERR_DISP : MPI_ERR_ARG);
    CHECK_FAILS(MPI_Win_create(ones, -last, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), last ? MPI_ERR_SIZE : MPI_ERR_ARG);
    CHECK_FAILS(MPI_Win_create(NULL, last, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), last ? MPI_ERR_BASE : MPI_ERR_ARG);
    CHECK(win == MPI_WIN_NULL);
}

int main(void)
{
    start();
    return_errors();
    right = (rank + 1) % size;
    memset(ones, 1, sizeof ones);
    refused_everywhere();
    on_every_kind(out_of_range, BYTES);
    on_every_kind(out_of_turn, BYTES);
    on_every_kind(bad_arguments, BYTES);
    detached();
    return MPI_Finalize();
}
