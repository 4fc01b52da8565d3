/* Ports, names and MPI_Comm_join: within one job or, given a role, between two. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "check.h"

static char port[MPI_MAX_PORT_NAME], service[200];

static MPI_Info patience(const char *seconds)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    return info;
}

static void await_service(void)
{
    for (int tries = 0; MPI_Lookup_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS; tries++) {
        CHECK(tries < 6000);
        usleep(10000);
    }
}

/* Each side's ranks add up their numbers for the other. */
static void use(MPI_Comm inter)
{
    int mine, others, sum;
    MPI_Comm_rank(inter, &mine);
    MPI_Comm_remote_size(inter, &others);
    MPI_Allreduce(&(int){mine + 1}, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(sum, others * (others + 1) / 2);
}

static MPI_Comm meet(MPI_Comm side, int is_server)
{
    MPI_Comm inter;
    int mine;
    MPI_Comm_rank(side, &mine);
    const char *name = mine == 0 ? port : NULL;
    CHECK_EQ((is_server ? MPI_Comm_accept : MPI_Comm_connect)(name, MPI_INFO_NULL, 0, side, &inter), MPI_SUCCESS);
    use(inter);
    return inter;
}

/* The second connection finds the first one's links, of which only one side still has the third time. */
static void meet_often(MPI_Comm side, int is_server)
{
    MPI_Comm first = meet(side, is_server), second = meet(side, is_server);
    MPI_Group groups[2];
    int result, mine, value = 0;
    MPI_Comm_rank(side, &mine);
    MPI_Comm_remote_group(first, &groups[0]);
    MPI_Comm_remote_group(second, &groups[1]);
    MPI_Group_compare(groups[0], groups[1], &result);
    CHECK_EQ(result, MPI_IDENT);
    MPI_Group_free(&groups[0]);
    MPI_Group_free(&groups[1]);
    MPI_Comm_disconnect(&second);
    if (!is_server) {
        if (mine == 0)
            MPI_Send(&(int){77}, 1, MPI_INT, 0, 5, first);
        MPI_Comm_free(&first);
    }
    second = meet(side, is_server);
    if (is_server) {
        if (mine == 0) {
            MPI_Recv(&value, 1, MPI_INT, 0, 5, first, MPI_STATUS_IGNORE);
            CHECK_EQ(value, 77);
        }
        MPI_Comm_free(&first);
    }
    for (int round = 0; round < 300; round++)
        use(second);
    MPI_Comm_disconnect(&second);
}

static void serve(MPI_Comm side, int is_root, void (*then)(MPI_Comm, int))
{
    if (is_root) {
        MPI_Open_port(MPI_INFO_NULL, port);
        CHECK_EQ(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    }
    then(side, 1);
    if (is_root) {
        CHECK_EQ(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_EQ(MPI_Close_port(port), MPI_SUCCESS);
    }
}

static void client_dies(MPI_Comm side, int is_server)
{
    MPI_Comm inter = meet(side, is_server);
    if (!is_server && rank == 0)
        raise(SIGKILL);
    MPI_Barrier(inter);
    exit(99);
}

/* Longer than the launcher needs to find a deadlock. */
static void client_is_slow(MPI_Comm side, int is_server)
{
    MPI_Comm inter = meet(side, is_server);
    if (!is_server)
        sleep(2);
    MPI_Comm_disconnect(&inter);
}

static void settings_differ(MPI_Comm side, int is_server)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Comm inter;
    int code = (is_server ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, side, &inter);
    MPI_Error_string(code, text, &(int){0});
    CHECK(strstr(text, "max_send_size is"));
}

/* A process that is no client sends nothing, nonsense, or hangs up. */
static int pester(const char *packet)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, port, strlen(port));
    int stranger = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    CHECK_EQ(connect(stranger, (void *)&address, sizeof address.sun_family + 1 + strlen(port)), 0);
    if (packet)
        CHECK(write(stranger, packet, strlen(packet)) > 0);
    return stranger;
}

static void mistakes(void)
{
    MPI_Comm inter;
    MPI_Info soon = patience("0.05"), never = patience("soon"), none = MPI_INFO_NULL;
    char found[MPI_MAX_PORT_NAME], own[300];
    sprintf(own, "%s of rank %d", service, rank);
    MPI_Open_port(none, port);
    int silent = pester(NULL);
    close(pester("nonsense"));
    CHECK_FAILS(MPI_Comm_connect(port, soon, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
    CHECK_FAILS(MPI_Comm_accept(port, soon, 0, MPI_COMM_SELF, &inter), MPI_ERR_PORT);
    CHECK_FAILS(MPI_Comm_accept(port, never, 0, MPI_COMM_SELF, &inter), MPI_ERR_INFO_VALUE);
    close(silent);

    CHECK_FAILS(MPI_Lookup_name(own, none, found), MPI_ERR_NAME);
    CHECK_EQ(MPI_Publish_name(own, none, port), MPI_SUCCESS);
    CHECK_FAILS(MPI_Publish_name(own, none, port), MPI_ERR_SERVICE);
    CHECK_FAILS(MPI_Publish_name("", none, port), MPI_ERR_SERVICE);
    CHECK_FAILS(MPI_Unpublish_name(own, none, "another"), MPI_ERR_SERVICE);
    CHECK_EQ(MPI_Lookup_name(own, none, found), MPI_SUCCESS);
    CHECK_EQ(strcmp(found, port), 0);
    CHECK_EQ(MPI_Unpublish_name(own, none, port), MPI_SUCCESS);
    CHECK_FAILS(MPI_Unpublish_name(own, none, port), MPI_ERR_SERVICE);
    CHECK_FAILS(MPI_Lookup_name(own, none, found), MPI_ERR_NAME);

    CHECK_EQ(MPI_Close_port(port), MPI_SUCCESS);
    CHECK_FAILS(MPI_Close_port(port), MPI_ERR_PORT);
    CHECK_FAILS(MPI_Comm_connect(port, none, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
    CHECK_FAILS(MPI_Comm_accept(port, none, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
    CHECK_FAILS(MPI_Comm_connect("no port", none, 0, MPI_COMM_WORLD, &inter), MPI_ERR_PORT);
    CHECK(inter == MPI_COMM_NULL);
    CHECK_FAILS(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_join(STDERR_FILENO, &inter), MPI_ERR_OTHER);
    MPI_Info_free(&soon);
    MPI_Info_free(&never);
}

/* Two jobs of one rank, which a fork has given a socket before MPI_Init. */
static int join(void)
{
    int ends[2];
    char byte;
    MPI_Comm inter;
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    int end = ends[fork() == 0];
    start();
    MPI_Comm_join(end, &inter);
    use(inter);
    MPI_Comm_disconnect(&inter);
    MPI_Finalize();
    /* Nothing is left in the socket, and neither process ends before the other has done. */
    CHECK(write(end, "!", 1) == 1 && read(end, &byte, 1) == 1);
    return byte != '!';
}

int main(int argc, char **argv)
{
    const char *role = argc > 1 ? argv[1] : "", *story = argc > 2 ? argv[2] : "";
    if (!strcmp(role, "join"))
        return join();
    start();
    return_errors();
    /* Each run has a directory of its own. */
    CHECK(getcwd(service, sizeof service));
    void (*then)(MPI_Comm, int) = !strcmp(story, "dies")      ? client_dies
                                  : !strcmp(story, "slow")    ? client_is_slow
                                  : !strcmp(story, "differs") ? settings_differ
                                                              : meet_often;
    MPI_Comm side = MPI_COMM_WORLD;
    int is_server = !strcmp(role, "server"), mine = rank;
    if (!*role) {
        mistakes();
        is_server = rank % 2, mine = rank / 2;
        MPI_Comm_split(MPI_COMM_WORLD, is_server, 0, &side);
    }
    if (is_server) {
        serve(side, mine == 0, then);
    } else {
        await_service();
        /* As if it were read from a file. */
        strcat(port, "\r\n");
        then(side, 0);
    }
    return MPI_Finalize();
}
