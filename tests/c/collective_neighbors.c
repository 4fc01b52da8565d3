/* The neighbourhood collectives, in every form, on each kind of topology. */
#include "collective_buffers.h"

/* Block `i` of a rank comes from block `blocks[i]` of rank `sources[i]`. */
typedef struct {
    MPI_Comm comm;
    int degree, sources[MOST_RANKS], blocks[MOST_RANKS];
} neighborhood;

enum call { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW };

static item value(int from, int block, int index) { return (item){mix(1, from, block, index), (unsigned)from}; }

static int items_in(enum call call, int from, int block, int most)
{
    if (call == ALLGATHER || call == ALLTOALL) return most;
    return (int)(mix(2, from, block, most) % (unsigned)(most + 1));
}

static void run(const neighborhood *n, enum call call, enum form form, int most)
{
    blocks out = {0}, in = {0};
    int gathers = call <= ALLGATHERV, sent = gathers ? 1 : n->degree;
    enum spacing spacing = call == ALLTOALLW ? MIXED_TYPES : call % 2 ? SCATTERED : END_TO_END;
    for (int i = 0; i < sent; i++) out.items[i] = items_in(call, rank, i, most);
    for (int i = 0; i < n->degree; i++)
        in.items[i] = items_in(call, n->sources[i], gathers ? 0 : n->blocks[i], most);
    lay_out(&out, sent, rank, spacing);
    lay_out(&in, n->degree, rank + most, spacing);
    MPI_Aint out_at[MOST_RANKS], in_at[MOST_RANKS];
    for (int i = 0; i < sent; i++)
        for (int k = 0; k < out.items[i]; k++) give(&out, i, k, value(rank, i, k));
    for (int i = 0; i < n->degree; i++) {
        out_at[i] = out.byte_displs[i];
        in_at[i] = in.byte_displs[i];
        for (int k = 0; n->sources[i] != MPI_PROC_NULL && k < in.items[i]; k++)
            expect(&in, i, k, value(n->sources[i], gathers ? 0 : n->blocks[i], k));
    }
    if (call == ALLGATHER)
        COLLECTIVE(form, Neighbor_allgather, neighbor_allgather, out.data, out.counts[0],
                   out.types[0], in.data, in.counts[0], in.types[0], n->comm);
    else if (call == ALLGATHERV)
        COLLECTIVE(form, Neighbor_allgatherv, neighbor_allgatherv, out.data, out.counts[0],
                   out.types[0], in.data, in.counts, in.displs, in.types[0], n->comm);
    else if (call == ALLTOALL)
        COLLECTIVE(form, Neighbor_alltoall, neighbor_alltoall, out.data, out.counts[0],
                   out.types[0], in.data, in.counts[0], in.types[0], n->comm);
    else if (call == ALLTOALLV)
        COLLECTIVE(form, Neighbor_alltoallv, neighbor_alltoallv, out.data, out.counts, out.displs,
                   out.types[0], in.data, in.counts, in.displs, in.types[0], n->comm);
    else
        COLLECTIVE(form, Neighbor_alltoallw, neighbor_alltoallw, out.data, out.counts, out_at,
                   out.types, in.data, in.counts, in_at, in.types, n->comm);
    CHECK(is_as_expected(&out));
    CHECK(is_as_expected(&in));
}

static void run_all(neighborhood *n)
{
    static const int sizes[] = {0, 1, 5, 5000};
    for (enum call call = ALLGATHER; call <= ALLTOALLW; call++)
        for (enum form form = BLOCKING; form <= PERSISTENT; form++)
            for (int i = 0; i < 4; i++) run(n, call, form, sizes[i]);
    MPI_Comm_free(&n->comm);
}

/* In a periodic dimension of one or two ranks, both neighbours are the same rank. */
static void grid(int periodic)
{
    neighborhood n = {.degree = 6};
    int dims[3] = {0, 0, 0};
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){periodic, 1, periodic}, 0, &n.comm);
    for (int d = 0; d < 3; d++) MPI_Cart_shift(n.comm, d, 1, &n.sources[2 * d], &n.sources[2 * d + 1]);
    for (int i = 0; i < 6; i++) n.blocks[i] = i ^ 1;
    run_all(&n);
}

/* Two edges to the next rank, which match in order, and one to itself. */
static void double_ring(void)
{
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    neighborhood n = {.degree = 3, .sources = {previous, previous, rank}, .blocks = {0, 1, 2}};
    int weights[] = {1, 1, 1};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, n.sources, weights, 3, (int[]){next, next, rank},
                                   weights, MPI_INFO_NULL, 0, &n.comm);
    run_all(&n);
}

/* Rank 0 is every other rank's one neighbour. */
static void star(void)
{
    neighborhood n = {.degree = rank ? 1 : size - 1, .blocks = {rank ? rank - 1 : 0}};
    int ends[MOST_RANKS], edges[2 * MOST_RANKS] = {0};
    for (int i = 0; i < size; i++) ends[i] = size - 1 + i;
    for (int i = 0; i < size - 1; i++) edges[i] = i + 1;
    for (int i = 0; rank == 0 && i < size - 1; i++) n.sources[i] = i + 1;
    MPI_Graph_create(MPI_COMM_WORLD, size, ends, edges, 0, &n.comm);
    run_all(&n);
}

int main(void)
{
    start();
    make_layouts();
    grid(0);
    grid(1);
    double_ring();
    if (size > 1) star();
    return MPI_Finalize();
}
