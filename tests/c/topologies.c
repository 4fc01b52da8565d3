/* Cartesian, graph and distributed-graph topologies. */
#include "check.h"

static int kind_of(MPI_Comm comm)
{
    int kind;
    MPI_Topo_test(comm, &kind);
    return kind;
}

/* Replaces a communicator by its duplicate, which must have the same topology. */
static void duplicate(MPI_Comm *comm, int kind)
{
    MPI_Comm original = *comm;
    MPI_Comm_dup(original, comm);
    MPI_Comm_free(&original);
    CHECK_EQ(kind_of(*comm), kind);
}

static void grids(void)
{
    MPI_Comm grid, line;
    int dims[2] = {0, 0}, lengths[2], periods[2], at[2], from, to, result;
    MPI_Dims_create(size, 2, dims);
    CHECK(dims[0] * dims[1] == size && dims[0] >= dims[1]);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, (int[]){0, 7}, 1, &grid);
    duplicate(&grid, MPI_CART);
    MPI_Cart_get(grid, 2, lengths, periods, at);
    CHECK(!memcmp(lengths, dims, sizeof dims) && periods[0] == 0 && periods[1] == 1);
    CHECK(at[0] == rank / dims[1] && at[1] == rank % dims[1]);
    MPI_Cart_rank(grid, (int[]){at[0], at[1] - 3 * dims[1]}, &result);
    CHECK_EQ(result, rank);
    MPI_Cart_coords(grid, size - 1, 2, lengths);
    CHECK(lengths[0] == dims[0] - 1 && lengths[1] == dims[1] - 1);
    MPI_Cart_shift(grid, 0, 1, &from, &to);
    CHECK_EQ(from, at[0] > 0 ? rank - dims[1] : MPI_PROC_NULL);
    CHECK_EQ(to, at[0] < dims[0] - 1 ? rank + dims[1] : MPI_PROC_NULL);

    MPI_Cart_sub(grid, (int[]){1, 0}, &line);
    MPI_Cart_shift(line, 0, 1, &from, &to);
    result = -1;
    MPI_Sendrecv(&rank, 1, MPI_INT, to, 0, &result, 1, MPI_INT, from, 0, line, MPI_STATUS_IGNORE);
    CHECK_EQ(result, at[0] > 0 ? rank - dims[1] : -1);
    MPI_Comm_free(&line);
    MPI_Cart_sub(grid, (int[]){0, 0}, &line);
    MPI_Cartdim_get(line, &result);
    CHECK_EQ(result, 0);
    MPI_Cart_rank(line, NULL, &result);
    CHECK_EQ(result, 0);
    MPI_Comm_free(&line);

    CHECK_FAILS(MPI_Cart_rank(grid, ((int[]){dims[0], 0}), &result), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Cart_coords(grid, size, 2, at), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Cart_coords(grid, 0, 1, at), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Cart_shift(grid, 2, 1, &from, &to), MPI_ERR_DIMS);
    CHECK_FAILS(MPI_Graphdims_get(grid, &from, &to), MPI_ERR_TOPOLOGY);
    CHECK_FAILS(MPI_Dist_graph_neighbors_count(grid, &from, &to, &result), MPI_ERR_TOPOLOGY);
    MPI_Comm_split(grid, 0, 0, &line);
    CHECK_EQ(kind_of(line), MPI_UNDEFINED);
    MPI_Comm_free(&line);
    MPI_Comm_free(&grid);

    MPI_Cart_map(MPI_COMM_WORLD, 1, (int[]){1}, (int[]){0}, &result);
    CHECK_EQ(result, rank ? MPI_UNDEFINED : 0);
    MPI_Cart_create(MPI_COMM_WORLD, 0, NULL, NULL, 0, &grid);
    CHECK_EQ(grid == MPI_COMM_NULL, rank != 0);
    if (rank == 0)
        MPI_Comm_free(&grid);
}

/* A star: rank 0 is joined to all ranks, and the others to rank 0. */
static void graphs(void)
{
    MPI_Comm star;
    int index[size], edges[2 * size], got_index[size], got[2 * size], nodes, count;
    for (int i = 0; i < size; i++) {
        index[i] = size + i;
        edges[i] = i;
        edges[size + i] = 0;
    }
    MPI_Graph_create(MPI_COMM_WORLD, size, index, edges, 0, &star);
    duplicate(&star, MPI_GRAPH);
    MPI_Graphdims_get(star, &nodes, &count);
    CHECK(nodes == size && count == 2 * size - 1);
    MPI_Graph_get(star, size, count, got_index, got);
    CHECK(!memcmp(got_index, index, sizeof index) && !memcmp(got, edges, count * sizeof(int)));
    MPI_Graph_neighbors_count(star, rank, &count);
    CHECK_EQ(count, rank ? 1 : size);
    MPI_Graph_neighbors(star, rank, count, got);
    CHECK_EQ(got[count - 1], count - 1);
    CHECK_FAILS(MPI_Graph_neighbors_count(star, size, &count), MPI_ERR_RANK);
    MPI_Comm_free(&star);
    MPI_Graph_create(MPI_COMM_WORLD, 0, NULL, NULL, 0, &star);
    CHECK(star == MPI_COMM_NULL);
}

static void distributed_graphs(void)
{
    MPI_Comm graph;
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, in, out, weighted;
    int from[size + 1], to[size + 1], from_weights[size + 1], to_weights[size + 1];
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &previous, MPI_UNWEIGHTED, 1, &next,
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
    duplicate(&graph, MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    CHECK(in == 1 && out == 1 && !weighted);
    MPI_Dist_graph_neighbors(graph, 1, from, MPI_UNWEIGHTED, 1, to, MPI_UNWEIGHTED);
    CHECK(from[0] == previous && to[0] == next);
    MPI_Comm_free(&graph);

    /* Each rank but the first names two edges of others: next to 0, and next to itself. */
    MPI_Dist_graph_create(MPI_COMM_WORLD, rank != 0, &next, (int[]){2}, (int[]){0, next},
                          rank ? (int[]){100 + next, 200} : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0,
                          &graph);
    int named = previous != 0;
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    CHECK(weighted && out == 2 * named && in == named + (rank ? 0 : size - 1));
    MPI_Dist_graph_neighbors(graph, in, from, from_weights, out, to, to_weights);
    for (int i = 0; i < in; i++)
        CHECK(from_weights[i] == 200 ? from[i] == rank : from_weights[i] == 100 + from[i]);
    for (int i = 0; i < out; i++)
        CHECK(to_weights[i] == 200 ? to[i] == rank : to[i] == 0 && to_weights[i] == 100 + rank);
    MPI_Comm_free(&graph);
}

static void errors(void)
{
    MPI_Comm made, world = MPI_COMM_WORLD;
    int result, zero = 0, one = 1, negative = -1, many = size + 1;
    CHECK_FAILS(MPI_Cartdim_get(world, &result), MPI_ERR_TOPOLOGY);
    CHECK_FAILS(MPI_Cart_create(world, 1, &many, &zero, 0, &made), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Cart_create(world, 1, &zero, &zero, 0, &made), MPI_ERR_DIMS);
    CHECK_FAILS(MPI_Cart_create(world, 1, &negative, &zero, 0, &made), MPI_ERR_DIMS);
    CHECK_FAILS(MPI_Cart_create(world, 2, ((int[]){65536, 65536}), ((int[]){0, 0}), 0, &made),
                MPI_ERR_ARG);
    CHECK_FAILS(MPI_Dims_create(7, 2, ((int[]){2, 0})), MPI_ERR_DIMS);
    CHECK_FAILS(MPI_Dims_create(7, 1, &negative), MPI_ERR_DIMS);
    CHECK_FAILS(MPI_Graph_create(world, 1, &one, &one, 0, &made), MPI_ERR_RANK);
    CHECK_FAILS(MPI_Graph_create(world, 1, &negative, &one, 0, &made), MPI_ERR_ARG);
    CHECK_FAILS(MPI_Dist_graph_create(world, 1, &zero, &one, &size, &one, MPI_INFO_NULL, 0, &made),
                MPI_ERR_RANK);
    CHECK_FAILS(
        MPI_Dist_graph_create(world, 1, &zero, &one, &zero, &negative, MPI_INFO_NULL, 0, &made),
        MPI_ERR_ARG);
    CHECK_FAILS(MPI_Dist_graph_create_adjacent(world, 1, &zero, MPI_WEIGHTS_EMPTY, 1, &zero, &one,
                                               MPI_INFO_NULL, 0, &made),
                MPI_ERR_ARG);
}

int main(void)
{
    start();
    return_errors();
    grids();
    graphs();
    distributed_graphs();
    errors();
    MPI_Finalize();
    return 0;
}
