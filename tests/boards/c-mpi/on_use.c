/* The parts of the binding that firmware links only on use, in a library with one datatype. */
#include <mpi.h>

#include "platform.h"

#define CHECK(condition) ((condition) ? (void)0 : board_abort(1, "failed: " #condition "\n"))

static int handled, deleted;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    handled += *comm == MPI_COMM_WORLD && *code == MPI_ERR_TYPE;
}

static int count_deletion(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    deleted++;
    return MPI_SUCCESS;
}

static void append_digit(void *in, void *inout, int *count, MPI_Datatype *datatype)
{
    CHECK(*count == 1 && *datatype == MPI_UINT32_T);
    *(uint32_t *)inout += *(uint32_t *)in * 10;
}

/* No handler has been set yet. */
static void a_handler_that_is_passed(void)
{
    MPI_Session session;
    CHECK(MPI_Session_init((MPI_Info)12345, MPI_ERRORS_RETURN, &session) == MPI_ERR_INFO);
}

static void operations(uint32_t rank)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX,
                          MPI_BAND, MPI_BOR, MPI_BXOR, MPI_LXOR};
    const uint32_t expected[] = {9, 18, 3, 6, 2, 7, 5, 0};
    uint32_t mine = 3 + 3 * rank, result;
    for (int i = 0; i < 8; i++) {
        MPI_Allreduce(&mine, &result, 1, MPI_UINT32_T, ops[i], MPI_COMM_WORLD);
        CHECK(result == expected[i]);
    }
    MPI_Op op;
    MPI_Op_create(append_digit, 0, &op);
    MPI_Allreduce(&mine, &result, 1, MPI_UINT32_T, op, MPI_COMM_WORLD);
    CHECK(result == 36);
    MPI_Op_free(&op);
}

static void between_groups(uint32_t rank)
{
    MPI_Comm inter;
    uint32_t mine = 10 + rank, theirs;
    MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - (int)rank, 0, &inter);
    MPI_Allreduce(&mine, &theirs, 1, MPI_UINT32_T, MPI_SUM, inter);
    CHECK(theirs == 11 - rank);
    MPI_Bcast(&mine, 1, MPI_UINT32_T, rank == 1 ? MPI_ROOT : 0, inter);
    CHECK(mine == 11);
    /* What rank 1 sends late has come when rank 0 leaves the barrier. */
    uint64_t start = board_microseconds();
    while (rank == 1 && board_microseconds() - start < 50000) {
    }
    if (rank == 1)
        MPI_Send(NULL, 0, MPI_UINT32_T, 0, 5, MPI_COMM_WORLD);
    MPI_Barrier(inter);
    int has_come = 1;
    if (rank == 0) {
        MPI_Iprobe(1, 5, MPI_COMM_WORLD, &has_come, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_UINT32_T, 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    CHECK(has_come);
    MPI_Comm_free(&inter);
}

static void handlers(void)
{
    MPI_Errhandler handler;
    uint32_t in = 1, out;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    CHECK(MPI_Send(&in, 1, MPI_FLOAT, 0, 0, MPI_COMM_WORLD) == MPI_ERR_TYPE && handled == 1);
    CHECK(MPI_Allreduce(&in, &out, 1, MPI_UINT32_T, MPI_MINLOC, MPI_COMM_WORLD) == MPI_ERR_OP);
}

int main(void)
{
    static uint64_t storage[2048];
    static uint32_t late;
    HT_Platform platform = describe_core(storage, sizeof storage);
    int key, flag;
    MPI_Request request;
    platform.flags = HT_ALL_RING;
    HT_Set_platform(&platform);
    MPI_Init(NULL, NULL);

    a_handler_that_is_passed();
    operations(platform.rank);
    between_groups(platform.rank);
    handlers();

    /* MPI_Finalize deletes the attribute, and ends the receive whose request was freed. */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    if (platform.rank == 0) {
        MPI_Irecv(&late, 1, MPI_UINT32_T, 1, 9, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    } else {
        late = 77;
        MPI_Ssend(&late, 1, MPI_UINT32_T, 0, 9, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    MPI_Finalized(&flag);
    CHECK(flag && deleted == 1 && late == 77);

    MPI_Session session;
    CHECK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
    CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS);
    return 0;
}
