/* Every way to make a communicator, checked by who answers at each of its ranks. */
#include "check.h"

/* Checks that the peers of `*comm` are the world ranks first, first + step, ... and frees it. */
static void expect(MPI_Comm *comm, int count, int first, int step)
{
    int inter, peers;
    MPI_Comm_test_inter(*comm, &inter);
    (inter ? MPI_Comm_remote_size : MPI_Comm_size)(*comm, &peers);
    CHECK_EQ(peers, count);
    MPI_Request *sends = malloc(peers * sizeof *sends);
    for (int peer = 0; peer < peers; peer++)
        MPI_Isend(&rank, 1, MPI_INT, peer, 0, *comm, &sends[peer]);
    for (int i = 0; i < peers; i++) {
        int heard;
        MPI_Status status;
        MPI_Recv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, *comm, &status);
        CHECK_EQ(heard, first + status.MPI_SOURCE * step);
    }
    MPI_Waitall(peers, sends, MPI_STATUSES_IGNORE);
    free(sends);
    MPI_Comm_free(comm);
    CHECK(*comm == MPI_COMM_NULL);
}

static int with_parity(int parity)
{
    return (size + 1 - parity) / 2;
}

static MPI_Group group_of(int first, int last, int step)
{
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{first, last, step}}, &group);
    MPI_Group_free(&world);
    return group;
}

static void duplicates(void)
{
    MPI_Comm copy, later[3];
    MPI_Request requests[3];
    int result, flag, length = 8;
    char value[8];

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "false");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &copy);
    MPI_Info_free(&info);
    MPI_Comm_get_info(copy, &info);
    MPI_Info_get_string(info, "mpi_assert_no_any_tag", &length, value, &flag);
    CHECK(flag && !strcmp(value, "false"));
    MPI_Info_free(&info);
    MPI_Comm_compare(MPI_COMM_WORLD, copy, &result);
    CHECK_EQ(result, MPI_CONGRUENT);

    /* Rank 0 starts its duplicates last, and their parent is freed before they are complete. */
    for (int peer = 1; rank == 0 && peer < size; peer++)
        MPI_Recv(NULL, 0, MPI_INT, peer, 0, copy, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++)
        MPI_Comm_idup(copy, &later[i], &requests[i]);
    if (rank != 0)
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, copy);
    MPI_Comm_free(&copy);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);

    /* A message that waits on one duplicate is not seen on the others. */
    MPI_Isend(&size, 1, MPI_INT, rank, 0, later[0], requests);
    expect(&later[1], size, 0, 1);
    expect(&later[2], size, 0, 1);
    MPI_Recv(&result, 1, MPI_INT, rank, 0, later[0], MPI_STATUS_IGNORE);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Comm_disconnect(&later[0]);
    CHECK(later[0] == MPI_COMM_NULL);
}

static void subsets(void)
{
    MPI_Comm made;
    int parity = rank % 2, count = with_parity(parity);
    MPI_Comm_split(MPI_COMM_WORLD, parity, -rank, &made);
    expect(&made, count, parity + 2 * (count - 1), -2);
    MPI_Comm_split(MPI_COMM_WORLD, rank ? 2147483647 : MPI_UNDEFINED, 0, &made);
    rank ? expect(&made, size - 1, 1, 1) : CHECK(made == MPI_COMM_NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &made);
    int last = 0, beside = ranks_on_this_machine(&last);
    expect(&made, beside, last, -1);

    MPI_Group alike = group_of(parity, size - 1, 2);
    MPI_Comm_create(MPI_COMM_WORLD, alike, &made);
    expect(&made, count, parity, 2);
    MPI_Comm_create(MPI_COMM_WORLD, parity ? MPI_GROUP_EMPTY : alike, &made);
    parity ? CHECK(made == MPI_COMM_NULL) : expect(&made, count, 0, 2);
    if (parity) {
        MPI_Comm_create_group(MPI_COMM_WORLD, alike, 7, &made);
        expect(&made, count, 1, 2);
    }
    MPI_Comm_create_from_group(alike, "org.example.alike", MPI_INFO_NULL, MPI_ERRORS_RETURN, &made);
    CHECK_FAILS(MPI_Comm_size(made, NULL), MPI_ERR_ARG);
    expect(&made, count, parity, 2);
    MPI_Group_free(&alike);
}

static void intercommunicators(void)
{
    MPI_Comm half, inter, made;
    MPI_Request request;
    int parity = rank % 2, other = 1 - parity, count = with_parity(other), place;
    MPI_Comm_split(MPI_COMM_WORLD, parity, 0, &half);
    /* The leaders are the last of each half. */
    MPI_Intercomm_create(half, with_parity(parity) - 1, MPI_COMM_WORLD, other + 2 * (count - 1), 5,
                         &inter);
    MPI_Comm_free(&half);

    MPI_Comm_idup(inter, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect(&made, count, other, 2);
    MPI_Comm_split(inter, 3, -rank, &made);
    expect(&made, count, other + 2 * (count - 1), -2);
    MPI_Comm_split(inter, parity, 0, &made);
    CHECK(made == MPI_COMM_NULL);

    MPI_Group first = group_of(parity, parity, 1);
    MPI_Comm_create(inter, first, &made);
    rank < 2 ? expect(&made, 1, other, 0) : CHECK(made == MPI_COMM_NULL);
    MPI_Comm_create(inter, parity ? first : MPI_GROUP_EMPTY, &made);
    CHECK(made == MPI_COMM_NULL);
    MPI_Group_free(&first);

    for (int high = 0; high < 2; high++) {
        MPI_Intercomm_merge(inter, parity == high, &made);
        MPI_Comm_rank(made, &place);
        CHECK_EQ(place, rank / 2 + (parity == high ? count : 0));
        MPI_Comm_split(made, 0, rank, &half);
        expect(&half, size, 0, 1);
        MPI_Comm_free(&made);
    }

    MPI_Group local, remote;
    MPI_Comm_group(inter, &local);
    MPI_Comm_remote_group(inter, &remote);
    MPI_Intercomm_create_from_groups(local, 0, remote, 0, "halves", MPI_INFO_NULL,
                                     MPI_ERRORS_RETURN, &made);
    MPI_Comm_compare(made, inter, &place);
    CHECK_EQ(place, MPI_CONGRUENT);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    CHECK_FAILS(MPI_Comm_create_group(inter, local, 0, &half), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Comm_create(inter, remote, &half), MPI_ERR_GROUP);
    MPI_Group_free(&local);
    MPI_Group_free(&remote);
    expect(&made, count, other, 2);
    expect(&inter, count, other, 2);
}

static void errors(void)
{
    MPI_Comm made, world = MPI_COMM_WORLD;
    MPI_Group all = group_of(0, size - 1, 1);
    int result;
    return_errors();
    CHECK_FAILS(MPI_Comm_dup(MPI_COMM_NULL, &made), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Comm_dup(world, NULL), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_free(&(MPI_Comm){OWN_WORLD}), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Comm_split(world, -5, 0, &made), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_split_type(world, 12345, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Comm_create(world, MPI_GROUP_NULL, &made), MPI_ERR_GROUP);
    CHECK_FAILS(MPI_Comm_create_group(world, all, MPI_ANY_TAG, &made), MPI_ERR_TAG);
    CHECK_FAILS(MPI_Comm_remote_size(world, &result), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Intercomm_merge(world, 0, &made), MPI_ERR_COMM);
    CHECK_FAILS(MPI_Intercomm_create(world, size, world, 0, 0, &made), MPI_ERR_RANK);
    /* Only the leader can see these two mistakes, but every rank hears of them. */
    CHECK_FAILS(MPI_Intercomm_create(world, 0, world, size, 0, &made), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Intercomm_create(world, 0, world, size - 1, 0, &made), MPI_ERR_RANK);
    if (size > 1)
        CHECK_FAILS(MPI_Comm_create(MPI_COMM_SELF, all, &made), MPI_ERR_GROUP);
    MPI_Group_free(&all);

    /* A duplicate inherits the handler, and a freed handle is refused. */
    MPI_Comm_dup(world, &made);
    CHECK_FAILS(MPI_Comm_rank(made, NULL), MPI_ERR_ARG);
    MPI_Comm stale = made;
    MPI_Comm_free(&made);
    CHECK_FAILS(MPI_Comm_rank(stale, &result), MPI_ERR_COMM);
}

int main(void)
{
    start();
    duplicates();
    subsets();
    if (size > 1)
        intercommunicators();
    errors();
    MPI_Finalize();
    return 0;
}
