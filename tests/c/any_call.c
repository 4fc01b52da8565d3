/* Makes the calls that standard input spells, and prints each one's error class. A line is a
 * function and its arguments: a digit, a kind of handle, `&` and a kind for an array of them,
 * `zeroes`, `ones`, `text` or `function`. */
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <stdint.h>

enum { MOST_ARGUMENTS = 14, ROOM = 2048 };

/* Every argument of MPI is passed as a word, and a function ignores those that it does not have. */
#define TWO intptr_t, intptr_t
typedef int any_function(TWO, TWO, TWO, TWO, TWO, TWO, TWO);

static MPI_Errhandler errhandler = MPI_ERRORS_RETURN;
static MPI_Datatype datatype = MPI_INT;
static MPI_Message message = MPI_MESSAGE_NO_PROC;
static MPI_Op op = MPI_SUM;
static MPI_Comm comm;
static MPI_File file;
static MPI_Group group;
static MPI_Info info;
static MPI_Request request;
static MPI_Session session;
static MPI_Win win;

/* The communicator is a ring of one rank, so that neighbourhood calls use their buffers. */
static void make_handles(void)
{
    static int value;
    void *base;
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){1}, (int[]){1}, 0, &comm);
    MPI_Comm_group(comm, &group);
    MPI_Info_create(&info);
    MPI_Info_set(info, "text", "text");
    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm, &request);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_File_open(comm, "text", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_Win_allocate(64, 1, MPI_INFO_NULL, comm, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
}

static intptr_t argument(const char *word, intptr_t *room)
{
    static const struct {
        const char *kind;
        void *handle;
    } handles[] = {{"Comm", &comm},       {"Datatype", &datatype}, {"Errhandler", &errhandler},
                   {"File", &file},       {"Group", &group},       {"Info", &info},
                   {"Message", &message}, {"Op", &op},             {"Request", &request},
                   {"Session", &session}, {"Win", &win}};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) {
        if (strcmp(word + (*word == '&'), handles[i].kind)) continue;
        for (int copy = 0; copy < 2; copy++) memcpy(&room[copy], handles[i].handle, sizeof *room);
        return *word == '&' ? (intptr_t)room : *room;
    }
    if (!strcmp(word, "ones")) room[0] = room[1] = 1;
    if (!strcmp(word, "ones") || !strcmp(word, "zeroes")) return (intptr_t)room;
    if (!strcmp(word, "text")) return (intptr_t)"text";
    return strcmp(word, "function") ? atoi(word) : (intptr_t)abort;
}

int main(void)
{
    start();
    return_errors();
    make_handles();
    for (char line[512]; fgets(line, sizeof line, stdin);) {
        intptr_t a[MOST_ARGUMENTS] = {0}, rooms[MOST_ARGUMENTS][ROOM] = {{0}};
        any_function *call = dlsym(RTLD_DEFAULT, strtok(line, " \n"));
        int count = 0;
        CHECK(call);
        for (char *word; (word = strtok(NULL, " \n")); count++) a[count] = argument(word, rooms[count]);
        int code = call(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13]);
        printf("%d\n", class_of(code));
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_File_close(&file);
    MPI_Session_finalize(&session);
    return MPI_Finalize();
}
