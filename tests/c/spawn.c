/* Spawning: what the new ranks get, what the parent gets, and what cannot start. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

static char *self;

static MPI_Info info_with(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static int attribute(int key)
{
    int *value, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    CHECK(found);
    return *value;
}

/* Messages of every protocol, from each parent to each child and back. */
static void echo(MPI_Comm inter, int is_parent)
{
    static const int lengths[] = {0, 1, 100, 9000, 70000, 700000};
    int others, mine;
    MPI_Comm_remote_size(inter, &others);
    MPI_Comm_rank(inter, &mine);
    for (size_t round = 0; round < sizeof lengths / sizeof *lengths; round++) {
        int length = lengths[round], *data;
        /* Window memory is lent by its offset in the sender's region. */
        MPI_Alloc_mem((length + 1) * sizeof *data, MPI_INFO_NULL, &data);
        for (int other = 0; other < others; other++) {
            int parent = is_parent ? mine : other;
            for (int i = 0; i < length; i++)
                data[i] = is_parent ? i + parent : -1;
            if (is_parent)
                MPI_Send(data, length, MPI_INT, other, 3, inter);
            int *back = calloc(length + 1, sizeof *back);
            MPI_Status status;
            MPI_Recv(back, length, MPI_INT, other, MPI_ANY_TAG, inter, &status);
            CHECK_EQ(status.MPI_SOURCE, other);
            for (int i = 0; i < length; i++)
                CHECK_EQ(back[i], i + parent);
            if (!is_parent)
                MPI_Ssend(back, length, MPI_INT, other, 4, inter);
            free(back);
        }
        MPI_Free_mem(data);
    }
}

/* Tells the parent's rank 0 how it was started. */
static void describe(MPI_Comm parent, int argc, char **argv)
{
    char text[PATH_MAX + 200], directory[PATH_MAX];
    CHECK(getcwd(directory, sizeof directory));
    const char *mark = getenv("MARK");
    int length = sprintf(text, "%d/%d app %d in %s with %s:", rank, size, attribute(MPI_APPNUM),
                         strrchr(directory, '/') + 1, mark ? mark : "none");
    for (int at = 2; at < argc; at++)
        length += sprintf(text + length, " [%s]", argv[at]);
    MPI_Send(text, length + 1, MPI_CHAR, 0, 0, parent);
}

static void expect(MPI_Comm children, int child, const char *description)
{
    char text[PATH_MAX + 200];
    if (rank != 0)
        return;
    MPI_Recv(text, sizeof text, MPI_CHAR, child, 0, children, MPI_STATUS_IGNORE);
    if (strcmp(text, description))
        fprintf(stderr, "got \"%s\", not \"%s\"\n", text, description);
    CHECK_EQ(strcmp(text, description), 0);
}

static void child(MPI_Comm parent, int argc, char **argv)
{
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Comm again, next;
    int length;
    MPI_Comm_get_name(parent, name, &length);
    CHECK_EQ(strcmp(name, "MPI_COMM_PARENT"), 0);
    MPI_Comm_get_parent(&again);
    CHECK(again == parent);
    if (!strcmp(argv[1], "describe"))
        describe(parent, argc, argv);
    if (!strcmp(argv[1], "spawn")) {
        MPI_Comm_spawn(self, (char *[]){"echo", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &next, MPI_ERRCODES_IGNORE);
        echo(next, 1);
        /* Its MPI_Finalize stands for the disconnect that the other side waits for. */
        MPI_Comm_free(&next);
    }
    echo(parent, 0);
    MPI_Comm_disconnect(&parent);
    MPI_Comm_get_parent(&again);
    CHECK(again == MPI_COMM_NULL);
}

static void finish(MPI_Comm children)
{
    echo(children, 1);
    MPI_Comm_disconnect(&children);
}

/* Only the root's arguments count. */
static void from_the_last_rank(void)
{
    int root = size - 1, codes[4] = {-1, -1, -1, -1}, remote;
    MPI_Comm children;
    if (rank == root) {
        mkdir("inner", 0777);
        CHECK_EQ(chdir("inner"), 0);
        setenv("MARK", "inherited", 1);
        char *arguments[] = {"describe", "two words", "", "$HOME;", NULL};
        MPI_Comm_spawn(self, arguments, 3, MPI_INFO_NULL, root, MPI_COMM_WORLD, &children, codes);
        CHECK_EQ(chdir(".."), 0);
        unsetenv("MARK");
    } else {
        MPI_Comm_spawn(NULL, NULL, -1, MPI_INFO_NULL, root, MPI_COMM_WORLD, &children, codes);
    }
    CHECK(codes[0] == MPI_SUCCESS && codes[2] == MPI_SUCCESS && codes[3] == -1);
    MPI_Comm_remote_size(children, &remote);
    CHECK_EQ(remote, 3);
    expect(children, 2, "2/3 app 0 in inner with inherited: [two words] [] [$HOME;]");
    expect(children, 0, "0/3 app 0 in inner with inherited: [two words] [] [$HOME;]");
    expect(children, 1, "1/3 app 0 in inner with inherited: [two words] [] [$HOME;]");
    finish(children);
}

static void several_programs(void)
{
    char directory[PATH_MAX];
    strcpy(directory, self);
    char *base = strrchr(directory, '/');
    *base++ = 0;
    MPI_Info infos[] = {info_with("wdir", "inner"), info_with("wdir", "/usr")};
    MPI_Info_set(infos[0], "host", "localhost");
    MPI_Info_set(infos[1], "path", directory);
    MPI_Info_set(infos[1], "env", "OTHER=1\r\n\nMARK=a=b\n");
    char **lists[] = {(char *[]){"describe", "first", NULL}, (char *[]){"describe", NULL}};
    MPI_Comm children;
    MPI_Comm_spawn_multiple(2, (char *[]){self, base}, lists, (int[]){1, 2}, infos, 0, MPI_COMM_WORLD,
                            &children, MPI_ERRCODES_IGNORE);
    expect(children, 0, "0/3 app 0 in inner with none: [first]");
    expect(children, 1, "1/3 app 1 in usr with a=b:");
    expect(children, 2, "2/3 app 1 in usr with a=b:");
    finish(children);
    MPI_Info_free(&infos[0]);
    MPI_Info_free(&infos[1]);
}

/* A group that outlasts its communicator keeps its members apart from later ones. */
static void groups_of_earlier_jobs(void)
{
    MPI_Group groups[2];
    int result, translated;
    for (int at = 0; at < 2; at++) {
        MPI_Comm children;
        MPI_Comm_spawn(self, (char *[]){"spawn", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
        MPI_Comm_remote_group(children, &groups[at]);
        finish(children);
    }
    MPI_Group_compare(groups[0], groups[1], &result);
    CHECK_EQ(result, MPI_UNEQUAL);
    MPI_Group_translate_ranks(groups[0], 1, (int[]){0}, groups[1], &translated);
    CHECK_EQ(translated, MPI_UNDEFINED);
    MPI_Group_free(&groups[0]);
    MPI_Group_free(&groups[1]);
}

static void fails(const char *command, char **argv, int ranks, MPI_Info info, int class, const char *phrase)
{
    char text[MPI_MAX_ERROR_STRING];
    int codes[2] = {MPI_SUCCESS, MPI_SUCCESS}, length;
    MPI_Comm children = MPI_COMM_WORLD;
    int code = MPI_Comm_spawn(command, argv, ranks, info, 0, MPI_COMM_WORLD, &children, codes);
    MPI_Error_string(code, text, &length);
    if (!strstr(text, phrase))
        fprintf(stderr, "\"%s\" lacks \"%s\"\n", text, phrase);
    CHECK(strstr(text, phrase));
    CHECK_EQ(class_of(code), class);
    CHECK(children == MPI_COMM_NULL);
    if (class == MPI_ERR_SPAWN && ranks == 2)
        CHECK_EQ(class_of(codes[1]), MPI_ERR_SPAWN);
    if (info != MPI_INFO_NULL)
        MPI_Info_free(&info);
}

static void what_cannot_start(void)
{
    MPI_Info none = MPI_INFO_NULL;
    MPI_Comm children;
    return_errors();
    fails("./absent", NULL, 2, none, MPI_ERR_SPAWN, "./absent");
    fails("/etc/passwd", NULL, 2, none, MPI_ERR_SPAWN, "Permission denied");
    fails("true", NULL, 2, none, MPI_ERR_SPAWN, "without MPI_Init");
    fails("sh", (char *[]){"-c", "exit 3", NULL}, 2, none, MPI_ERR_SPAWN, "exited with code 3");
    char *one_fails[] = {"-c", "[ $HT_RANK = 1 ] && kill -9 $$; exec \"$0\" echo", self, NULL};
    fails("sh", one_fails, 2, none, MPI_ERR_SPAWN, "SIGKILL");
    fails(self, NULL, 2, info_with("wdir", "absent"), MPI_ERR_SPAWN, "absent");
    fails(self, NULL, 1, info_with("host", "elsewhere.invalid"), MPI_ERR_SPAWN, "elsewhere.invalid");
    fails(self, NULL, 2, info_with("env", "HT_EAGER_LIMIT=soon"), MPI_ERR_SPAWN, "soon");
    fails(self, NULL, 1, info_with("env", "MARK"), MPI_ERR_INFO_VALUE, "NAME=VALUE");
    fails(self, NULL, 0, none, MPI_ERR_ARG, "maxprocs = 0");
    fails(self, NULL, 5000, none, MPI_ERR_SPAWN, "4096");
    fails(NULL, NULL, 1, none, MPI_ERR_ARG, "command");
    CHECK_FAILS(MPI_Comm_spawn(self, NULL, 1, none, size, MPI_COMM_WORLD, &children, NULL), MPI_ERR_ROOT);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    self = argv[0];
    start();
    MPI_Comm_get_parent(&parent);
    CHECK(attribute(MPI_UNIVERSE_SIZE) >= size);
    if (parent != MPI_COMM_NULL) {
        child(parent, argc, argv);
    } else {
        from_the_last_rank();
        what_cannot_start();
        several_programs();
        groups_of_earlier_jobs();
    }
    return MPI_Finalize();
}
