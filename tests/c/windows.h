/* Every kind of window, behind one interface, for the tests of one-sided communication. */
#ifndef WINDOWS_H
#define WINDOWS_H

#include "check.h"

/* The Open MPI component is tested with these programs too, less what Open MPI 4.1 lacks. */
#ifdef OPEN_MPI
enum { IN_OPEN_MPI = 1 };
#else
enum { IN_OPEN_MPI = 0 };
#endif

typedef enum { ALLOCATED, SHARED, ON_HEAP, ON_ALLOC_MEM, MIXED, DYNAMIC, KINDS } window_kind;

typedef struct {
    window_kind kind;
    MPI_Win win;
    /* This rank's zeroed bytes. */
    void *mine;
    /* The displacement of each rank's first byte. Units are bytes. */
    MPI_Aint *starts;
} window;

static inline int uses_alloc_mem(window_kind kind)
{
    return kind == ON_ALLOC_MEM || (kind == MIXED && rank % 2);
}

static inline window open_window(window_kind kind, MPI_Aint bytes)
{
    if (kind == SHARED && !is_one_machine()) kind = ALLOCATED;
    window w = {kind, MPI_WIN_NULL, NULL, calloc(size, sizeof(MPI_Aint))};
    if (kind == ALLOCATED)
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.mine, &w.win);
    else if (kind == SHARED)
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.mine, &w.win);
    else if (uses_alloc_mem(kind))
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &w.mine);
    else
        w.mine = malloc(bytes);
    memset(w.mine, 0, bytes);
    if (kind == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
        MPI_Win_attach(w.win, w.mine, bytes);
        MPI_Get_address(w.mine, &w.starts[rank]);
    } else if (w.win == MPI_WIN_NULL) {
        MPI_Win_create(w.mine, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
    }
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, w.starts, 1, MPI_AINT, MPI_COMM_WORLD);
    return w;
}

static inline void close_window(window w)
{
    CHECK_EQ(MPI_Win_free(&w.win), MPI_SUCCESS);
    CHECK(w.win == MPI_WIN_NULL);
    if (uses_alloc_mem(w.kind))
        MPI_Free_mem(w.mine);
    else if (w.kind != ALLOCATED && w.kind != SHARED)
        free(w.mine);
    free(w.starts);
}

/* Runs `test` on a fresh window of each kind. */
static inline void on_every_kind(void (*test)(window), MPI_Aint bytes)
{
    for (window_kind kind = 0; kind < KINDS; kind++) {
        window w = open_window(kind, bytes);
        test(w);
        close_window(w);
    }
}

static inline MPI_Group group_of(int member)
{
    MPI_Group world, one;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &member, &one);
    MPI_Group_free(&world);
    return one;
}

#endif
