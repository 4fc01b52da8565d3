/* Each operation and each kind of epoch, on each kind of window. */
#include <stdint.h>

#include "windows.h"

enum { N = 100003 };
static int left, right;
static int out[2 * N], in[2 * N];

static void sizes_under_fence(window w)
{
    static const int counts[] = {0, 1, 2, 10, 11, 1023, 1024, 8186, 8187, N};
    int *mine = w.mine;
    for (size_t c = 0; c < sizeof counts / sizeof *counts; c++) {
        int count = counts[c];
        for (int i = 0; i < count; i++) out[i] = rank + 7 * i + count;
        MPI_Win_fence(MPI_MODE_NOPRECEDE, w.win);
        MPI_Put(out, count, MPI_INT, right, w.starts[right] + 4, count, MPI_INT, w.win);
        MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT, w.win);
        MPI_Get(in, count, MPI_INT, right, w.starts[right] + 4, count, MPI_INT, w.win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
        CHECK(!memcmp(in, out, count * sizeof(int)));
        for (int i = 0; i < count; i++) CHECK_EQ(mine[1 + i], left + 7 * i + count);
        CHECK(mine[0] == 0 && mine[1 + count] == 0);
    }
}

static MPI_Datatype vector(int count, int block, int stride, MPI_Datatype of)
{
    MPI_Datatype type;
    MPI_Type_vector(count, block, stride, of, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Every second int here; there, blocks with a gap of one, from the last to the first. */
static void derived_types_with_blocks_of(window w, int block)
{
    int *mine = w.mine, blocks = N / 2 / block, count = blocks * block;
    MPI_Datatype here = vector(count, 1, 2, MPI_INT);
    MPI_Datatype there = vector(blocks, block, -(block + 1), MPI_INT);
    MPI_Aint last = w.starts[right] + (blocks - 1) * (block + 1) * sizeof(int);
    for (int i = 0; i < count; i++) out[2 * i] = rank + i + 1, in[2 * i] = in[2 * i + 1] = -1;
    memset(mine, 0, 2 * N * sizeof(int));

    MPI_Win_fence(0, w.win);
    MPI_Put(out, 1, here, right, last, 1, there, w.win);
    MPI_Win_fence(0, w.win);
    MPI_Accumulate(out, 1, here, right, last, 1, there, MPI_SUM, w.win);
    MPI_Get_accumulate(out, 1, here, in, 1, here, right, last, 1, there, MPI_SUM, w.win);
    MPI_Win_fence(0, w.win);
    for (int i = 0; i < count; i++) CHECK(in[2 * i] == 2 * out[2 * i] && in[2 * i + 1] == -1);
    MPI_Get(in, count, MPI_INT, right, last, 1, there, w.win);
    MPI_Win_fence(0, w.win);
    for (int i = 0; i < count; i++) {
        int *start = mine + (blocks - 1 - i / block) * (block + 1);
        CHECK_EQ(in[i], 3 * out[2 * i]);
        CHECK_EQ(start[i % block], 3 * (left + i + 1));
        CHECK_EQ(start[block], 0);
    }
    MPI_Type_free(&here);
    MPI_Type_free(&there);
}

static void derived_types(window w)
{
    derived_types_with_blocks_of(w, 3);
    derived_types_with_blocks_of(w, 5000);
}

/* Padding inside and after an element, a type that Rust lacks, and no alignment. */
static void awkward_elements(window w)
{
    enum { COUNT = 100, WIDE = 1000, ODD = 3001 };
    struct { short value; int index; } pairs[COUNT], old[COUNT], *mine = w.mine;
    struct { double value; int index; } wide[COUNT], *my_wide = (void *)((char *)w.mine + WIDE + 8);
    long double half = 0.5L, sum;
    for (int i = 0; i < COUNT; i++) {
        wide[i].value = pairs[i].value = (short)(1 + (rank + i) % size);
        wide[i].index = pairs[i].index = rank;
    }
    MPI_Win_fence(0, w.win);
    MPI_Get_accumulate(pairs, COUNT, MPI_SHORT_INT, old, COUNT, MPI_SHORT_INT, 0, w.starts[0], COUNT,
                       MPI_SHORT_INT, MPI_MAXLOC, w.win);
    MPI_Accumulate(wide, COUNT, MPI_DOUBLE_INT, 0, w.starts[0] + WIDE + 8, COUNT, MPI_DOUBLE_INT,
                   MPI_MAXLOC, w.win);
    MPI_Accumulate(&half, 1, MPI_LONG_DOUBLE, 0, w.starts[0] + ODD, 1, MPI_LONG_DOUBLE, MPI_SUM, w.win);
    MPI_Win_fence(0, w.win);
    for (int i = 0; i < COUNT; i++) {
        CHECK(old[i].value == 0 || old[i].value == 1 + (old[i].index + i) % size);
        if (rank != 0) continue;
        CHECK(mine[i].value == size && mine[i].index == size - 1 - i % size);
        CHECK(my_wide[i].value == size && my_wide[i].index == mine[i].index);
    }
    MPI_Fetch_and_op(NULL, &sum, MPI_LONG_DOUBLE, 0, w.starts[0] + ODD, MPI_NO_OP, w.win);
    MPI_Fetch_and_op(NULL, old, MPI_SHORT_INT, 0, w.starts[0], MPI_NO_OP, w.win);
    MPI_Win_fence(0, w.win);
    CHECK(sum == half * size);
    CHECK(old[0].value == size && old[0].index == size - 1);
}

static void single_elements_and_requests(window w)
{
    int64_t five = 5, nine = 9, zero = 0, seen[4];
    MPI_Aint at = w.starts[right];
    MPI_Request requests[2];
    MPI_Win_lock_all(0, w.win);
    MPI_Compare_and_swap(&nine, &five, &seen[0], MPI_INT64_T, right, at, w.win);
    MPI_Compare_and_swap(&five, &zero, &seen[1], MPI_INT64_T, right, at, w.win);
    MPI_Fetch_and_op(&nine, &seen[2], MPI_INT64_T, right, at, MPI_PROD, w.win);
    MPI_Fetch_and_op(&five, &seen[3], MPI_INT64_T, right, at, MPI_REPLACE, w.win);
    MPI_Win_flush_local(right, w.win);
    CHECK(seen[0] == 0 && seen[1] == 0 && seen[2] == 5 && seen[3] == 45);

    MPI_Raccumulate(&nine, 1, MPI_INT64_T, right, at, 1, MPI_INT64_T, MPI_SUM, w.win, &requests[0]);
    MPI_Rput(&nine, 1, MPI_INT64_T, right, at + 8, 1, MPI_INT64_T, w.win, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Win_flush_all(w.win);
    MPI_Rget(&seen[1], 1, MPI_INT64_T, right, at + 8, 1, MPI_INT64_T, w.win, &requests[0]);
    MPI_Rget_accumulate(NULL, 0, MPI_DATATYPE_NULL, seen, 1, MPI_INT64_T, right, at, 1, MPI_INT64_T,
                        MPI_NO_OP, w.win, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(seen[0] == 14 && seen[1] == 9);
    MPI_Accumulate(NULL, 0, MPI_BYTE, right, at, 0, MPI_BYTE, MPI_SUM, w.win);
    MPI_Put(&five, 1, MPI_INT64_T, MPI_PROC_NULL, IN_OPEN_MPI ? 0 : -1, 1, MPI_INT64_T, w.win);
    MPI_Win_flush_local_all(w.win);
    MPI_Win_unlock_all(w.win);
}

/* The owner changes its word between epochs, so an access that comes early or late shows. */
static void post_and_start(window w)
{
    int *mine = w.mine;
    MPI_Group origin = group_of(left), target = group_of(right);
    for (int round = 1; round <= 50; round++) {
        int seen = 0, done = 0, idle = round % 7 == 0;
        mine[0] = -round;
        MPI_Win_post(origin, 0, w.win);
        MPI_Win_start(target, 0, w.win);
        if (!idle) {
            MPI_Get(&seen, 1, MPI_INT, right, w.starts[right], 1, MPI_INT, w.win);
            MPI_Put(&round, 1, MPI_INT, right, w.starts[right] + 4, 1, MPI_INT, w.win);
        }
        MPI_Win_complete(w.win);
        if (round % 2) MPI_Win_wait(w.win);
        while (round % 2 == 0 && !done) MPI_Win_test(w.win, &done);
        CHECK_EQ(seen, idle ? 0 : -round);
        CHECK_EQ(mine[1], round - idle);
    }
    MPI_Win_post(MPI_GROUP_EMPTY, 0, w.win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, w.win);
    MPI_Win_complete(w.win);
    MPI_Win_wait(w.win);
    MPI_Group_free(&origin);
    MPI_Group_free(&target);
}

static void attributes(window w)
{
    static const int flavors[] = {[ALLOCATED] = MPI_WIN_FLAVOR_ALLOCATE, [SHARED] = MPI_WIN_FLAVOR_SHARED,
                                  [DYNAMIC] = MPI_WIN_FLAVOR_DYNAMIC};
    int found, *number;
    MPI_Aint *bytes;
    void *base;
    MPI_Win_get_attr(w.win, MPI_WIN_BASE, &base, &found);
    CHECK(found && base == (w.kind == DYNAMIC ? MPI_BOTTOM : w.mine));
    MPI_Win_get_attr(w.win, MPI_WIN_SIZE, &bytes, &found);
    CHECK_EQ(*bytes, w.kind == DYNAMIC ? 0 : 24);
    MPI_Win_get_attr(w.win, MPI_WIN_CREATE_FLAVOR, &number, &found);
    CHECK_EQ(*number, flavors[w.kind] ? flavors[w.kind] : MPI_WIN_FLAVOR_CREATE);
    MPI_Win_get_attr(w.win, MPI_WIN_MODEL, &number, &found);
    CHECK_EQ(*number, MPI_WIN_UNIFIED);
}

/* On the stack, in the reverse order of ranks, with a unit for each rank and nothing on the first. */
static void units_of_each_rank(void)
{
    MPI_Comm reversed;
    MPI_Win win;
    int me = size - 1 - rank;
    char mine[64] = {0}, mark = 1;
    MPI_Comm_split(MPI_COMM_WORLD, 0, me, &reversed);
    MPI_Win_create(me ? mine : NULL, me ? sizeof mine : 0, 1 + me, MPI_INFO_NULL, reversed, &win);
    MPI_Comm_free(&reversed);
    MPI_Win_fence(0, win);
    for (int target = 1; target < size; target++)
        MPI_Accumulate(&mark, 1, MPI_SIGNED_CHAR, target, 3, 1, MPI_SIGNED_CHAR, MPI_SUM, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 64; i++) CHECK_EQ(mine[i], me && i == 3 * (1 + me) ? size : 0);
    MPI_Win_free(&win);
}

/* Rank r has r ints, so rank 0 has none. */
static void loads_and_stores(const char *noncontig)
{
    MPI_Info info;
    MPI_Win win;
    MPI_Aint bytes;
    int *mine, *theirs, *first, unit;
    if (!is_one_machine()) return;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", noncontig);
    MPI_Win_allocate_shared(rank * sizeof(int), sizeof(int), info, MPI_COMM_WORLD, &mine, &win);
    MPI_Info_free(&info);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int i = 0; i < rank; i++) mine[i] = rank;
    MPI_Win_sync(win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK_EQ(bytes, size > 1 ? sizeof(int) : 0);
    for (int owner = 1; owner < size; owner++) {
        MPI_Win_shared_query(win, owner, &bytes, &unit, &theirs);
        CHECK(bytes == owner * unit && unit == sizeof(int) && theirs[owner - 1] == owner);
        if (!strcmp(noncontig, "false")) CHECK(theirs == first + owner * (owner - 1) / 2);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

int main(void)
{
    start();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    on_every_kind(sizes_under_fence, sizeof out);
    /* Over its own vader too, it gives wrong data in the first and crashes in the second. */
    if (!IN_OPEN_MPI) on_every_kind(derived_types, sizeof out);
    if (!IN_OPEN_MPI) on_every_kind(awkward_elements, 4096);
    on_every_kind(single_elements_and_requests, 16);
    on_every_kind(post_and_start, 8);
    on_every_kind(attributes, 24);
    units_of_each_rank();
    loads_and_stores("false");
    if (!IN_OPEN_MPI) loads_and_stores("true"); /* It rounds the sizes up to pages. */
    return MPI_Finalize();
}
