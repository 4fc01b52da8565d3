/* jobs_apart server|client [dies|refused]: two jobs that share no memory, and meet at a port whose
 * name is in a file. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

static char port[MPI_MAX_PORT_NAME];

static void pass_on_the_port(int is_server)
{
    FILE *file;
    if (is_server) {
        MPI_Open_port(MPI_INFO_NULL, port);
        CHECK(file = fopen("unfinished", "w"));
        fputs(port, file);
        fclose(file);
        CHECK_EQ(rename("unfinished", "port"), 0);
        return;
    }
    while (access("go", F_OK) != 0 || !(file = fopen("port", "r")))
        usleep(10000);
    CHECK(fgets(port, sizeof port, file));
    fclose(file);
}

static void work_together(MPI_Comm inter, int is_server)
{
    enum { COUNT = 100000 };
    static int values[COUNT];
    MPI_Comm all, machine;
    MPI_Win win;
    int me, ranks, beside, last, *cell;
    MPI_Intercomm_merge(inter, !is_server, &all);
    MPI_Comm_rank(all, &me);
    MPI_Comm_size(all, &ranks);
    MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &beside);
    CHECK_EQ(beside, ranks_on_this_machine(&last));
    for (int at = 0; at < COUNT; at++)
        values[at] = at + me;
    MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, all);
    for (int at = 0; at < COUNT; at++)
        CHECK_EQ(values[at], ranks * at + ranks * (ranks - 1) / 2);
    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, all, &cell, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&me, 1, MPI_INT, (me + 1) % ranks, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(*cell, (me + ranks - 1) % ranks);
    MPI_Win_free(&win);
    MPI_Comm_free(&machine);
    MPI_Comm_free(&all);
}

int main(int argc, char **argv)
{
    const int is_server = !strcmp(argv[1], "server");
    const char *story = argc > 2 ? argv[2] : "";
    start();
    return_errors();
    if (rank == 0)
        pass_on_the_port(is_server);
    for (int round = 0; round < 3; round++) {
        MPI_Comm inter;
        int code = (is_server ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
        if (!strcmp(story, "refused")) {
            char text[MPI_MAX_ERROR_STRING];
            MPI_Error_string(code, text, &(int){0});
            CHECK(strstr(text, "HT_USE_NETWORK=on"));
            break;
        }
        CHECK_EQ(code, MPI_SUCCESS);
        if (!strcmp(story, "dies") && !is_server)
            raise(SIGKILL);
        work_together(inter, is_server);
        MPI_Comm_disconnect(&inter);
    }
    return MPI_Finalize();
}
