/* Mistakes that `htrun --check` reports. The first argument names one; with a second, the program
 * is its correct twin. All are for two ranks, unless they say otherwise. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int correct;
static int in[8], out[8] = {1, 2, 3, 4, 5, 6, 7, 8};

static void types(void)
{
    if (rank == 0) MPI_Send(out, 4, MPI_INT, 1, 5, WORLD);
    if (rank == 1) MPI_Recv(in, 8, correct ? MPI_INT : MPI_FLOAT, 0, 5, WORLD, IGNORE);
}

/* The struct has no gaps, and is freed while a request still uses it. */
static void struct_types(void)
{
    MPI_Datatype members[2] = {MPI_INT, MPI_FLOAT}, pair;
    MPI_Request request;
    if (rank == 1 && !correct) members[0] = MPI_FLOAT, members[1] = MPI_INT;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, members, &pair);
    MPI_Type_commit(&pair);
    if (rank == 0) MPI_Send_init(out, 3, pair, 1, 5, WORLD, &request);
    if (rank == 1) MPI_Recv_init(in, 4, pair, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Type_free(&pair);
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

static void buffered_types(void)
{
    MPI_Message message;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (rank == 0) MPI_Bsend(out, 2, MPI_INT, 1, 5, WORLD);
    if (rank == 0) return;
    MPI_Mprobe(0, 5, WORLD, &message, IGNORE);
    MPI_Mrecv(in, 2, correct ? MPI_INT : MPI_DOUBLE, &message, IGNORE);
}

static void collective_call(void)
{
    if (rank == 1 && !correct)
        MPI_Barrier(WORLD);
    else
        MPI_Bcast(out, 1, MPI_INT, 0, WORLD);
}

static void collective_form(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1 && !correct)
        MPI_Barrier(WORLD);
    else
        MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, IGNORE);
}

static void collective_constructor(void)
{
    MPI_Comm copy;
    if (rank == 1 && !correct)
        MPI_Bcast(out, 2, MPI_UNSIGNED, 0, WORLD);
    else
        MPI_Comm_dup(WORLD, &copy);
}

static void collective_root(void) { MPI_Bcast(out, 1, MPI_INT, correct ? 0 : rank, WORLD); }

static void collective_count(void)
{
    MPI_Allreduce(out, in, correct ? 2 : 2 + rank, MPI_INT, MPI_SUM, WORLD);
}

static void collective_operation(void)
{
    MPI_Request request;
    MPI_Comm solver;
    MPI_Comm_dup(WORLD, &solver);
    MPI_Comm_set_name(solver, "solver\033[2J");
    MPI_Ireduce(out, in, 1, MPI_INT, rank == 1 && !correct ? MPI_MAX : MPI_SUM, 0, solver, &request);
    MPI_Wait(&request, IGNORE);
}

static void collective_block(void)
{
    int count = rank == 1 && correct ? 3 : 2;
    MPI_Gatherv(out, count, MPI_INT, in, (int[]){2, 3}, (int[]){0, 2}, MPI_INT, 0, WORLD);
}

static void collective_parts(void)
{
    int first = correct ? 1 : 1 + rank;
    MPI_Reduce_scatter(out, in, (int[]){first, 3 - first}, MPI_INT, MPI_SUM, WORLD);
}

static void neighbor_types(void)
{
    MPI_Comm line;
    MPI_Datatype sent = rank == 1 && !correct ? MPI_FLOAT : MPI_INT;
    MPI_Cart_create(WORLD, 1, &size, (int[]){0}, 0, &line);
    MPI_Neighbor_allgather(out, 1, sent, in, 1, MPI_INT, line);
}

static void head_to_head(void)
{
    if (rank == 0 || !correct) MPI_Send(out, 1, MPI_INT, 1 - rank, 7, WORLD);
    MPI_Recv(in, 1, MPI_INT, 1 - rank, 7, WORLD, IGNORE);
    if (rank == 1 && correct) MPI_Send(out, 1, MPI_INT, 0, 7, WORLD);
}

static void send_buffer(void)
{
    MPI_Request request;
    if (rank == 1) MPI_Recv(in, 4, MPI_INT, 0, 5, WORLD, IGNORE);
    if (rank == 1) return;
    MPI_Isend(out, 4, MPI_INT, 1, 5, WORLD, &request);
    out[correct ? 4 : 2] = -1;
    MPI_Wait(&request, IGNORE);
}

static void collective_buffer(void)
{
    MPI_Request request;
    MPI_Iallreduce(out, in, 4, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 1) out[correct ? 4 : 2] = -1;
    MPI_Wait(&request, IGNORE);
}

/* The twin's buffers interleave, and share no byte. */
static void overlapping_receives(void)
{
    MPI_Datatype alternate;
    MPI_Request requests[2];
    MPI_Type_vector(3, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    for (int tag = 0; tag < 2; tag++) {
        if (rank == 0) MPI_Isend(out, 3, MPI_INT, 1, tag, WORLD, &requests[tag]);
        if (rank == 1) MPI_Irecv(in + tag * (correct ? 1 : 2), 1, alternate, 0, tag, WORLD, &requests[tag]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static MPI_Win open_window(void)
{
    int *memory;
    MPI_Win window;
    MPI_Win_allocate(sizeof out, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    memcpy(memory, out, sizeof out);
    MPI_Barrier(WORLD);
    return window;
}

/* Rank 1 runs `body` with rank 0 locked. */
static void under_lock(void (*body)(MPI_Win))
{
    MPI_Win window = open_window();
    if (rank == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        body(window);
        MPI_Win_unlock(0, window);
    }
    MPI_Win_free(&window);
}

/* A local flush completes a get, but not a put. */
static void put_then_get(MPI_Win window)
{
    MPI_Put(out, 1, MPI_INT, 0, 3, 1, MPI_INT, window);
    (correct ? MPI_Win_flush : MPI_Win_flush_local)(0, window);
    MPI_Get(in, 4, MPI_INT, 0, 0, 4, MPI_INT, window);
    MPI_Win_flush_local(0, window);
    MPI_Put(out, 1, MPI_INT, 0, 3, 1, MPI_INT, window);
}

static void update_then_get(MPI_Win window)
{
    MPI_Accumulate(out, 2, MPI_INT, 0, 0, 2, MPI_INT, MPI_SUM, window);
    if (correct)
        MPI_Fetch_and_op(NULL, in, MPI_INT, 0, 1, MPI_NO_OP, window);
    else
        MPI_Get(in, 1, MPI_INT, 0, 1, 1, MPI_INT, window);
}

static void get_buffer(MPI_Win window)
{
    MPI_Get(in, 2, MPI_INT, 0, 0, 2, MPI_INT, window);
    in[correct ? 2 : 1] = 0;
}

static void put_buffer(MPI_Win window)
{
    MPI_Put(out, 2, MPI_INT, 0, 0, 2, MPI_INT, window);
    if (correct) MPI_Win_flush_local(0, window);
    out[1] = 0;
}

static void put_types(MPI_Win window)
{
    MPI_Put(out, 2, MPI_INT, 0, 0, 2, correct ? MPI_INT : MPI_FLOAT, window);
}

/* The twin reads each result once it is complete. */
static void early_read(MPI_Win window)
{
    MPI_Request request;
    MPI_Get(&in[0], 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Fetch_and_op(out, &in[1], MPI_INT, 0, 1, MPI_SUM, window);
    if (correct) MPI_Win_flush(0, window);
    MPI_Rget(&in[2], 1, MPI_INT, 0, 2, 1, MPI_INT, window, &request);
    if (correct) MPI_Wait(&request, IGNORE);
    printf("%x %x %x\n", in[0], in[1], in[2]);
    MPI_Wait(&request, IGNORE);
}

/* For three ranks. */
static void two_origins(int fenced)
{
    MPI_Win window = open_window();
    MPI_Group all;
    MPI_Win_get_group(window, &all);
    if (fenced) MPI_Win_fence(0, window);
    if (!fenced) MPI_Win_post(all, 0, window), MPI_Win_start(all, 0, window);
    if (rank == 1) MPI_Put(out, 2, MPI_INT, 0, 0, 2, MPI_INT, window);
    if (rank == 2) MPI_Get(in, 2, MPI_INT, 0, correct ? 2 : 1, 2, MPI_INT, window);
    if (fenced) MPI_Win_fence(0, window);
    if (!fenced) MPI_Win_complete(window), MPI_Win_wait(window);
    MPI_Win_free(&window);
}

static void fence_conflict(void) { two_origins(1); }

static void post_conflict(void) { two_origins(0); }

static void left_requests(void)
{
    MPI_Request requests[2];
    MPI_Ibarrier(WORLD, &requests[0]);
    if (rank == 0) MPI_Wait(&requests[0], IGNORE);
    if (rank == 0) return;
    MPI_Irecv(in, 1, MPI_INT, 0, 9, WORLD, &requests[1]);
    if (correct) MPI_Cancel(&requests[1]), MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void left_window(void)
{
    MPI_Win window = open_window();
    if (correct) MPI_Win_free(&window);
}

static void left_message(void)
{
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 9, WORLD);
    if (rank == 1 && correct) MPI_Recv(in, 1, MPI_INT, 0, 9, WORLD, IGNORE);
}

/* The twin frees both requests, and learns of the end from a later message. */
static void left_freed_send(void)
{
    MPI_Request request;
    if (rank == 1 && !correct) return;
    if (rank == 0) MPI_Isend(out, 1, MPI_INT, 1, 9, WORLD, &request);
    if (rank == 1) MPI_Irecv(in, 1, MPI_INT, 0, 9, WORLD, &request);
    MPI_Request_free(&request);
    if (!correct) return;
    MPI_Sendrecv(NULL, 0, MPI_INT, 1 - rank, 1, NULL, 0, MPI_INT, 1 - rank, 1, WORLD, IGNORE);
    CHECK_EQ(in[0], rank);
}

static void left_probed(void)
{
    MPI_Message message;
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 9, WORLD);
    if (rank == 0) return;
    MPI_Mprobe(0, 9, WORLD, &message, IGNORE);
    if (correct) MPI_Mrecv(in, 1, MPI_INT, &message, IGNORE);
}

#define CASE(name) {#name, name, NULL}
#define LOCKED(name) {#name, NULL, name}

static const struct {
    const char *name;
    void (*run)(void), (*locked)(MPI_Win);
} cases[] = {
    CASE(types), CASE(struct_types), CASE(buffered_types),
    CASE(collective_call), CASE(collective_form), CASE(collective_constructor),
    CASE(collective_root), CASE(collective_count), CASE(collective_operation),
    CASE(collective_block), CASE(collective_parts), CASE(neighbor_types),
    CASE(head_to_head), CASE(send_buffer), CASE(collective_buffer), CASE(overlapping_receives),
    LOCKED(put_then_get), LOCKED(update_then_get), LOCKED(get_buffer), LOCKED(put_buffer),
    LOCKED(put_types), LOCKED(early_read), CASE(fence_conflict), CASE(post_conflict),
    CASE(left_requests), CASE(left_window), CASE(left_message), CASE(left_freed_send),
    CASE(left_probed),
};

int main(int argc, char **argv)
{
    correct = argc > 2;
    start();
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        if (strcmp(argv[1], cases[index].name) != 0) continue;
        if (cases[index].run) cases[index].run();
        if (cases[index].locked) under_lock(cases[index].locked);
        return MPI_Finalize();
    }
    return 2;
}
