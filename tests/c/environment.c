/* Info objects, attributes, names, error handlers and codes, and queries about the library. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static void info_objects(void)
{
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY];
    int flag, count, room = 3;
    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "red");
    MPI_Info_set(info, "shape", "round");
    MPI_Info_set(info, "colour", "green");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "colour");
    MPI_Info_get_string(info, "colour", &room, text, &flag);
    CHECK(!flag && room == 3);
    MPI_Info_get_string(copy, "colour", &room, text, &flag);
    CHECK(flag && room == 6 && !strcmp(text, "gr"));
    MPI_Info_get_nkeys(copy, &count);
    MPI_Info_get_nthkey(copy, 1, text);
    CHECK(count == 2 && !strcmp(text, "shape"));
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
}

static int deleted[8], deletions;

static int copy_plus_one(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag)
{
    (void)comm, (void)key, (void)state;
    *(void **)out = (char *)in + 1;
    *flag = 1;
    return MPI_SUCCESS;
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *state)
{
    int members;
    (void)key, (void)state;
    /* The communicator still works here, even during MPI_Finalize. */
    MPI_Comm_size(comm, &members);
    deleted[deletions++] = (int)(MPI_Aint)value;
    return MPI_SUCCESS;
}

static void attributes_and_names(void)
{
    MPI_Comm comm, copy;
    char name[MPI_MAX_OBJECT_NAME];
    int key, flag, length, *bound;
    void *value;
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &flag);
    CHECK(flag && *bound >= 32767);
    MPI_Comm_get_name(WORLD, name, &length);
    CHECK(length == 14 && !strcmp(name, "MPI_COMM_WORLD"));

    MPI_Comm_create_keyval(copy_plus_one, note_deletion, &key, NULL);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_name(comm, "mine");
    MPI_Comm_set_attr(comm, key, (void *)1);
    MPI_Comm_set_attr(comm, key, (void *)2);
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_get_attr(copy, key, &value, &flag);
    CHECK(flag && value == (void *)3);
    MPI_Comm_get_name(copy, name, &length);
    CHECK_EQ(length, 0);
    MPI_Comm_get_name(comm, name, &length);
    CHECK(!strcmp(name, "mine"));
    MPI_Comm_set_attr(MPI_COMM_SELF, key, (void *)4);
    MPI_Comm_free_keyval(&key);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&copy);
    CHECK(deletions == 3 && deleted[0] == 1 && deleted[1] == 2 && deleted[2] == 3);
}

static MPI_Comm heard_on;
static int heard;

static void hear(MPI_Comm *comm, int *code, ...)
{
    heard_on = *comm;
    heard = *code;
}

static void error_handlers(void)
{
    MPI_Errhandler handler;
    MPI_Comm comm, heir;
    MPI_Request request;
    char text[MPI_MAX_ERROR_STRING];
    int error_class, code, length, pair[2] = {0};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(hear, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_dup(comm, &heir);
    MPI_Comm_free(&comm);

    code = MPI_Send(pair, 1, MPI_INT, -8, 0, heir);
    CHECK(heard_on == heir && heard == code);
    CHECK_FAILS(code, MPI_ERR_RANK);
    MPI_Error_string(code, text, &length);
    CHECK(strstr(text, "rank"));

    /* A request's error goes to its communicator's handler. */
    MPI_Irecv(&code, 1, MPI_INT, rank, 0, heir, &request);
    MPI_Send(pair, 2, MPI_INT, rank, 0, heir);
    CHECK_FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK_FAILS(heard, MPI_ERR_TRUNCATE);

    MPI_Add_error_class(&error_class);
    MPI_Add_error_code(error_class, &code);
    MPI_Add_error_string(code, "out of cheese");
    MPI_Comm_call_errhandler(heir, code);
    CHECK_FAILS(heard, error_class);
    MPI_Error_string(heard, text, &length);
    CHECK(!strcmp(text, "out of cheese"));
    MPI_Comm_free(&heir);
}

static void queries(void)
{
    int major, minor, provided, count;
    double before = MPI_Wtime();
    MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
    CHECK(major == MPI_ABI_VERSION && minor == MPI_ABI_SUBVERSION);
#else
    CHECK(major == -1 && minor == -1);
#endif
    MPI_Get_version(&major, &minor);
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(WORLD)) == WORLD);
    CHECK_EQ(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_EQ(MPI_T_init_thread(MPI_THREAD_SINGLE, &provided), MPI_SUCCESS);
    CHECK_EQ(MPI_T_cvar_get_index("no such variable", &count), MPI_T_ERR_INVALID_NAME);
    CHECK_EQ(MPI_T_finalize(), MPI_SUCCESS);
    CHECK(MPI_Wtime() >= before && MPI_Wtick() > 0);
}

int main(void)
{
    int flag;
    MPI_Initialized(&flag);
    CHECK(!flag);
    info_objects();
    start();
    attributes_and_names();
    error_handlers();
    queries();
    MPI_Finalize();
    CHECK(deletions == 4 && deleted[3] == 4);
    MPI_Finalized(&flag);
    CHECK(flag);
    return 0;
}
