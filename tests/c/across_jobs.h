/* Comes before a test, and makes its MPI_COMM_WORLD a communicator of three jobs: the first, and two
 * that it spawns with one and two ranks. Those two meet only through MPI_Intercomm_create. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <string.h>

static MPI_Comm across_jobs;

/* This program with its arguments. */
static MPI_Comm spawn_again(int ranks)
{
    static char line[4096];
    char *words[16] = {0};
    FILE *file = fopen("/proc/self/cmdline", "r");
    size_t length = fread(line, 1, sizeof line - 1, file);
    fclose(file);
    for (size_t at = 0, count = 0; at < length; at += strlen(line + at) + 1)
        words[count++] = line + at;
    MPI_Comm made;
    MPI_Comm_spawn(words[0], words + 1, ranks, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &made, MPI_ERRCODES_IGNORE);
    return made;
}

static int init_across_jobs(int *argc, char ***argv, int required, int *provided)
{
    MPI_Comm parent, side = MPI_COMM_WORLD, both;
    int size;
    MPI_Init_thread(argc, argv, required, provided);
    MPI_Comm_get_parent(&parent);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm bridge = parent;
    if (parent == MPI_COMM_NULL) {
        MPI_Intercomm_merge(spawn_again(1), 0, &side);
        bridge = spawn_again(2);
    } else if (size == 1) {
        MPI_Intercomm_merge(parent, 1, &side);
    }
    MPI_Intercomm_create(side, 0, bridge, 0, 7, &both);
    return MPI_Intercomm_merge(both, side == MPI_COMM_WORLD, &across_jobs);
}

static inline MPI_Comm own_world(void) { return MPI_COMM_WORLD; }

#define OWN_WORLD own_world()
#undef MPI_COMM_WORLD
#define MPI_COMM_WORLD across_jobs
#define MPI_Init_thread init_across_jobs
#define MPI_Init(argc, argv) init_across_jobs(argc, argv, MPI_THREAD_SINGLE, &(int){0})
