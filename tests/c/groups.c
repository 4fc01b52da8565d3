/* Groups: set operations, ranges, translation and their errors. */
#include "check.h"

static MPI_Group world;

/* Checks that the members are first, first + step, ... and frees the group. */
static void expect(MPI_Group group, int count, int first, int step)
{
    int actual;
    MPI_Group_size(group, &actual);
    CHECK_EQ(actual, count);
    for (int i = 0; i < count; i++) {
        int member = i;
        MPI_Group_translate_ranks(group, 1, &member, world, &member);
        CHECK_EQ(member, first + i * step);
    }
    MPI_Group_free(&group);
    CHECK(group == MPI_GROUP_NULL);
}

static void sets(void)
{
    MPI_Group even, odd, backwards, made;
    int evens[1][3] = {{0, size - 1, 2}}, reversed[1][3] = {{size - 1, 0, -1}}, result;
    MPI_Group_range_incl(world, 1, evens, &even);
    MPI_Group_range_excl(world, 1, evens, &odd);
    MPI_Group_range_incl(world, 1, reversed, &backwards);

    MPI_Group_rank(even, &result);
    CHECK_EQ(result, rank % 2 ? MPI_UNDEFINED : rank / 2);
    MPI_Group_compare(world, backwards, &result);
    CHECK_EQ(result, size > 1 ? MPI_SIMILAR : MPI_IDENT);
    MPI_Group_compare(even, odd, &result);
    CHECK_EQ(result, MPI_UNEQUAL);

    MPI_Group_intersection(even, odd, &made);
    CHECK(made == MPI_GROUP_EMPTY);
    expect(made, 0, 0, 0);
    MPI_Group_union(MPI_GROUP_EMPTY, backwards, &made);
    expect(made, size, size - 1, -1);
    MPI_Group_difference(backwards, odd, &made);
    expect(made, (size + 1) / 2, (size - 1) / 2 * 2, -2);
    MPI_Group_incl(backwards, 1, &rank, &made);
    expect(made, 1, size - 1 - rank, 0);
    MPI_Group_excl(world, 1, (int[]){0}, &made);
    expect(made, size - 1, 1, 1);

    int from[2] = {MPI_PROC_NULL, 0}, to[2];
    MPI_Group_translate_ranks(even, 2, from, odd, to);
    CHECK(to[0] == MPI_PROC_NULL && to[1] == MPI_UNDEFINED);

    expect(even, (size + 1) / 2, 0, 2);
    expect(odd, size / 2, 1, 2);
    expect(backwards, size, size - 1, -1);
}

static void errors(void)
{
    MPI_Group made;
    int result;
    return_errors();
    CHECK_FAILS(MPI_Group_size(MPI_GROUP_NULL, &result), MPI_ERR_GROUP);
    CHECK_FAILS(MPI_Group_incl(world, 1, &size, &made), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_incl(world, 1, (int[]){-1}, &made), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_incl(world, -1, &rank, &made), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Group_excl(world, 2, ((int[]){0, 0}), &made), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_range_incl(world, 1, ((int[][3]){{0, 0, 0}}), &made), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Group_range_incl(world, 1, ((int[][3]){{0, 1, -1}}), &made), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Group_range_incl(world, 1, ((int[][3]){{0, 2147483647, 1}}), &made),
                MPI_ERR_RANK);
    CHECK_FAILS(MPI_Group_translate_ranks(world, 1, &size, world, &result), MPI_ERR_RANK);
}

int main(void)
{
    start();
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    sets();
    errors();
    MPI_Group_free(&world);
    MPI_Finalize();
    return 0;
}
