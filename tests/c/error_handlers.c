/* Which handler hears of an error, and the text of its code. Those of the predefined
 * communicators stay fatal. */
#include "check.h"

static int heard;
static const char *heard_by;

static void hear_comm(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    heard = *code, heard_by = "communicator";
}

static void hear_session(MPI_Session *session, int *code, ...)
{
    (void)session;
    heard = *code, heard_by = "session";
}

static int says(int code, const char *phrase)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    return strstr(text, phrase) != NULL;
}

#define CHECK_HEARD(call, error_class, listener)                                                   \
    do {                                                                                           \
        heard_by = "nobody";                                                                       \
        CHECK_FAILS(call, error_class);                                                            \
        CHECK(!strcmp(heard_by, listener) && class_of(heard) == error_class);                      \
    } while (0)

static int refuse_copy(MPI_Comm comm, int key, void *code, void *in, void *out, int *flag)
{
    (void)comm, (void)key, (void)in, (void)out, (void)flag;
    return *(int *)code;
}

static void added_codes(MPI_Comm comm)
{
    MPI_Comm copy;
    int own_class, code, key, last, flag, *last_used;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last_used, &flag);
    last = *last_used;
    MPI_Add_error_class(&own_class);
    for (int is_own = 0; is_own < 2; is_own++) {
        int error_class = is_own ? own_class : MPI_ERR_RANK;
        MPI_Add_error_code(error_class, &code);
        MPI_Add_error_string(code, "the well is dry");
        MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &key, &code);
        MPI_Comm_set_attr(comm, key, NULL);
        CHECK_HEARD(MPI_Comm_dup(comm, &copy), error_class, "communicator");
        CHECK(heard == code && says(code, "the well is dry"));
        CHECK(!says(MPI_ERR_OTHER, "MPI_Comm_dup") && !says(MPI_ERR_RANK, "MPI_Comm_dup"));
        MPI_Comm_delete_attr(comm, key);
        MPI_Comm_free_keyval(&key);
        MPI_Remove_error_string(code);
        MPI_Remove_error_code(code);
    }
    MPI_Remove_error_class(own_class);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last_used, &flag);
    CHECK_EQ(*last_used, last);
}

static void requests(MPI_Comm comm)
{
    MPI_Request request;
    MPI_Message message;
    int pair[2] = {0}, value;
    MPI_Recv_init(&value, 1, MPI_INT, 0, 0, comm, &request);
    CHECK_HEARD(MPI_Test(&request, NULL, MPI_STATUS_IGNORE), MPI_ERR_ARG, "communicator");
    CHECK_HEARD(MPI_Pready(0, request), MPI_ERR_REQUEST, "communicator");
    CHECK_HEARD(MPI_Pready_list(0, (int[]){0}, request), MPI_ERR_REQUEST, "communicator");
    MPI_Start(&request);
    CHECK_HEARD(MPI_Startall(1, &request), MPI_ERR_REQUEST, "communicator");
    MPI_Ssend(pair, 2, MPI_INT, 0, 0, comm);
    /* Under --check a freed receive is looked at later, when its error can only be fatal. */
    if (getenv("HT_CHECK"))
        CHECK_HEARD(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "communicator");
    else
        CHECK_HEARD(MPI_Request_free(&request), MPI_ERR_TRUNCATE, "communicator");

    MPI_Isend(pair, 1, MPI_INT, 0, 0, comm, &request);
    MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE);
    CHECK_HEARD(MPI_Mrecv(&value, -1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_COUNT,
                "communicator");
    MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void texts(MPI_Comm comm)
{
    int bad_rank = MPI_Send(NULL, 0, MPI_INT, 41, 0, comm);
    int bad_tag = MPI_Send(NULL, 0, MPI_INT, 0, -42, comm);
    CHECK(says(bad_rank, "dest = 41") && says(bad_tag, "tag = -42"));
    MPI_Send(NULL, 0, MPI_INT, 43, 0, comm);
    MPI_Send(NULL, 0, MPI_INT, 44, 0, comm);
    CHECK(says(bad_rank, "dest = 44") && says(bad_rank, "the latest of several"));
}

int main(void)
{
    MPI_Errhandler for_comm, for_session;
    MPI_Session session;
    MPI_Group self, made;
    MPI_Comm comm;
    MPI_Win window;
    MPI_Info none = MPI_INFO_NULL;
    start();
    MPI_Comm_create_errhandler(hear_comm, &for_comm);
    MPI_Session_create_errhandler(hear_session, &for_session);
    CHECK_HEARD(MPI_Session_init(none, for_session, NULL), MPI_ERR_ARG, "session");
    MPI_Session_init(none, for_session, &session);
    MPI_Group_from_session_pset(session, "mpi://SELF", &self);
    CHECK_HEARD(MPI_Group_incl(self, 1, (int[]){7}, &made), MPI_ERR_RANK, "session");

    CHECK_HEARD(MPI_Comm_create_from_group(self, "a", none, for_comm, NULL), MPI_ERR_ARG,
                "communicator");
    CHECK_HEARD(MPI_Comm_create_from_group(MPI_GROUP_NULL, "a", none, for_comm, &comm),
                MPI_ERR_GROUP, "communicator");
    CHECK_HEARD(MPI_Intercomm_create_from_groups(self, 0, self, 0, NULL, none, for_comm, &comm),
                MPI_ERR_ARG, "communicator");
    MPI_Comm_create_from_group(self, "a", none, for_comm, &comm);
    MPI_Comm_group(comm, &made);
    CHECK_HEARD(MPI_Group_size(made, NULL), MPI_ERR_ARG, "session");
    MPI_Group_free(&made);
    MPI_Win_create_dynamic(none, comm, &window);
    MPI_Win_get_group(window, &made);
    MPI_Win_free(&window);
    CHECK_HEARD(MPI_Group_rank(made, NULL), MPI_ERR_ARG, "session");
    added_codes(comm);
    requests(comm);
    texts(comm);

    MPI_Group_free(&made);
    MPI_Group_free(&self);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    MPI_Errhandler_free(&for_comm);
    MPI_Errhandler_free(&for_session);
    MPI_Finalize();
    return 0;
}
