/* Jobs on several machines. The argument names a case; see tests/tests/cluster. */
#define _GNU_SOURCE
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

/* Says which ranks share memory, and shows that they do. */
static void places(void)
{
    char name[MPI_MAX_PROCESSOR_NAME];
    int length, place, count, *is_global, found, *mine, *first, unit, *program;
    MPI_Comm machine;
    MPI_Win win;
    MPI_Aint bytes;
    MPI_Get_processor_name(name, &length);
    MPI_Info resource;
    MPI_Info_create(&resource);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, resource, &machine);
    MPI_Info_get_nkeys(resource, &count);
    CHECK_EQ(count, machine != MPI_COMM_NULL);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &place);
    MPI_Comm_size(machine, &count);
    MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, machine, &mine, &win);
    *mine = rank;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &first);
    MPI_Comm_get_attr(WORLD, MPI_APPNUM, &program, &found);
    printf("rank %d of program %d on %s: %d of %d after %d\n", rank, *program, name, place, count, *first);
    MPI_Win_free(&win);
    MPI_Comm_get_attr(WORLD, MPI_WTIME_IS_GLOBAL, &is_global, &found);
    CHECK_EQ(*is_global, count == size);
}

static int network_sockets(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        struct sockaddr_storage address = {0};
        getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address});
        count += address.ss_family == AF_INET || address.ss_family == AF_INET6;
    }
    return count;
}

/* Some launchers leave theirs open. */
static int inherited_sockets;

/* A job on one machine opens no network socket, and does not load libfabric. */
static void no_network(void)
{
    MPI_Barrier(WORLD);
    CHECK_EQ(network_sockets(), inherited_sockets);
    char line[4096];
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        CHECK(!strstr(line, "libfabric"));
}

/* Rank 0 makes no call until every other rank has had an epoch at it. */
static void owner_computes(void)
{
    static volatile long count;
    MPI_Win win;
    MPI_Win_create((void *)&count, sizeof count, 1, MPI_INFO_NULL, WORLD, &win);
    if (rank == 0) {
        while (count != 20L * (size - 1)) {}
    } else {
        for (long turn = 0, value; turn < 20; turn++) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
            MPI_Win_flush(0, win);
            value++;
            MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, win);
            MPI_Win_unlock(0, win);
        }
    }
    MPI_Win_free(&win);
}

static void say_ready(void)
{
    MPI_Barrier(WORLD);
    if (rank == 0) fclose(fopen("ready", "w"));
}

/* Passes checked data of many sizes round, for as long as there is a file "go". */
static void chatter(void)
{
    enum { MOST = 300000 };
    static int out[MOST], in[MOST];
    int left = (rank + size - 1) % size, goes_on = 1;
    say_ready();
    for (int turn = 0; goes_on || turn < 8; turn++) {
        int count = (int[]){1, 500, 12000, MOST}[turn % 4];
        for (int i = 0; i < count; i++) out[i] = i * size + rank + turn;
        MPI_Sendrecv(out, count, MPI_INT, (rank + 1) % size, 0, in, count, MPI_INT, left, 0, WORLD,
                     MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) CHECK_EQ(in[i], i * size + left + turn);
        goes_on = access("go", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, WORLD);
    }
}

/* All wait for a message that never comes. They have sent none. */
static void wait_in_silence(void)
{
    if (rank == 0) fclose(fopen("ready", "w"));
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

/* The last rank sends, and is gone without its exit handlers before the first receives. */
static void leave_at_once(void)
{
    int value = 42;
    if (rank == size - 1) {
        MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
        MPI_Finalize();
        _exit(0);
    } else if (rank == 0) {
        sleep(3);
        MPI_Recv(&value, 1, MPI_INT, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
        printf("%d\n", value);
    }
}

/* Each machine has a directory "own" of its own, with a file "input". */
static void unshared_files(void)
{
    MPI_File file;
    CHECK_FAILS(MPI_File_open(WORLD, "own/input", MPI_MODE_RDWR, MPI_INFO_NULL, &file),
                MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_FAILS(MPI_File_open(WORLD, "own/new", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &file),
                MPI_ERR_NO_SUCH_FILE);
    CHECK_FAILS(MPI_File_open(WORLD, "own/input", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_close(&file);
}

static void finalize(void) { MPI_Finalize(); }

int main(int count, char **words)
{
    const char *name = count > 1 ? words[1] : "";
    int finalizes_at_exit = !strcmp(name, "finalize_at_exit");
    if (finalizes_at_exit) atexit(finalize);
    inherited_sockets = network_sockets();
    start();
    if (finalizes_at_exit) return MPI_Barrier(WORLD);
#define CASE(function) if (!strcmp(name, #function)) function(); else
    CASE(places) CASE(no_network) CASE(owner_computes) CASE(chatter) CASE(wait_in_silence)
    CASE(leave_at_once) CASE(unshared_files) CHECK(!"a known case");
    return MPI_Finalize();
}
