/* Random collectives against a serial model. Arguments: the number of cases, and the first seed. */
#include "collective_buffers.h"

/* A communicator. `id` and `peer_id` tell its two groups apart, if it has two. */
typedef struct {
    MPI_Comm comm;
    int inter, rank, size, peers, id, peer_id;
} team;

/* The case at hand, which all ranks derive from the seed. */
static uint64_t seed;
static team t;
static enum form form;
static int in_place, varied, most_items, root, at_root, to_root;
static blocks out, in;
static MPI_Op compose_op;

static int choose(int question, int options) { return (int)(mix(seed, 0, 0, question) % (unsigned)options); }
#ifdef OPEN_MPI
/* Version 4.1 has no sums of derived types, and truncates some `v` forms whose types differ. */
static int my_layout(int side) { return (void)side, (int)(mix(seed, 1, 0, 0) % LAYOUTS); }
static int layout_of_sums(void) { return 0; }
#else
static int my_layout(int side) { return (int)(mix(seed, 1, rank, side) % LAYOUTS); }
static int layout_of_sums(void) { return my_layout(0); }
#endif

/* Item `index` of what the member with this id has for `to`. */
static item value(int from, int to, int index)
{
    unsigned bits = mix(seed, 2 + from, to, index);
    return (item){bits | 1, bits * 31 + 7};
}

/* How many items pass between two members, in either direction. */
static int items_between(int x, int y)
{
    unsigned bits = mix(seed, 1, 1000 + x + y, x * y);
    return !varied ? most_items : bits % 4 == 0 ? 0 : (int)(bits / 4 % (unsigned)(most_items + 1));
}

static enum spacing spacing(void) { return varied ? SCATTERED : END_TO_END; }

static void one_block(blocks *all, int items, int layout)
{
    all->items[0] = items;
    lay_out(all, 1, layout, END_TO_END);
}

typedef void (*setter)(blocks *, int, int, item);

static void fill(setter set, blocks *all, int block, int from, int to)
{
    for (int i = 0; i < all->items[block]; i++) set(all, block, i, value(from, to, i));
}

static void bcast(void)
{
    one_block(&in, most_items, my_layout(0));
    if (at_root) fill(give, &in, 0, 0, 0);
    else if (to_root) fill(expect, &in, 0, 0, 0);
    COLLECTIVE(form, Bcast, bcast, in.data, in.counts[0], in.types[0], root, t.comm);
}

/* Sets up a gather or a scatter, and gives the argument for this rank's own block. */
static void *rooted(blocks *mine, setter set_mine, blocks *all, setter set_all)
{
    int stays = in_place && at_root;
    one_block(mine, items_between(t.id + t.rank, 0), my_layout(0));
    if (to_root && !stays) fill(set_mine, mine, 0, t.id + t.rank, 0);
    if (at_root) {
        for (int p = 0; p < t.peers; p++) all->items[p] = items_between(t.peer_id + p, 0);
        lay_out(all, t.peers, my_layout(1), spacing());
        for (int p = 0; p < t.peers; p++)
            fill(stays && p == t.rank ? give : set_all, all, p, t.peer_id + p, 0);
    }
    return stays ? MPI_IN_PLACE : mine->data;
}

static void gather(void)
{
    void *from = rooted(&out, give, &in, expect);
    if (varied)
        COLLECTIVE(form, Gatherv, gatherv, from, out.counts[0], out.types[0], in.data, in.counts,
                   in.displs, in.types[0], root, t.comm);
    else
        COLLECTIVE(form, Gather, gather, from, out.counts[0], out.types[0], in.data, in.counts[0],
                   in.types[0], root, t.comm);
}

static void scatter(void)
{
    void *into = rooted(&in, expect, &out, give);
    if (varied)
        COLLECTIVE(form, Scatterv, scatterv, out.data, out.counts, out.displs, out.types[0], into,
                   in.counts[0], in.types[0], root, t.comm);
    else
        COLLECTIVE(form, Scatter, scatter, out.data, out.counts[0], out.types[0], into,
                   in.counts[0], in.types[0], root, t.comm);
}

static void allgather(void)
{
    one_block(&out, items_between(t.id + t.rank, 0), my_layout(0));
    fill(give, &out, 0, t.id + t.rank, 0);
    for (int p = 0; p < t.peers; p++) in.items[p] = items_between(t.peer_id + p, 0);
    lay_out(&in, t.peers, my_layout(1), spacing());
    for (int p = 0; p < t.peers; p++)
        fill(in_place && p == t.rank ? give : expect, &in, p, t.peer_id + p, 0);
    void *from = in_place ? MPI_IN_PLACE : out.data;
    if (varied)
        COLLECTIVE(form, Allgatherv, allgatherv, from, out.counts[0], out.types[0], in.data,
                   in.counts, in.displs, in.types[0], t.comm);
    else
        COLLECTIVE(form, Allgather, allgather, from, out.counts[0], out.types[0], in.data,
                   in.counts[0], in.types[0], t.comm);
}

static void alltoall(void)
{
    int me = t.id + t.rank, typed = varied && choose(20, 2);
    for (int p = 0; p < t.peers; p++) out.items[p] = in.items[p] = items_between(me, t.peer_id + p);
    lay_out(&out, t.peers, my_layout(0), typed ? MIXED_TYPES : spacing());
    lay_out(&in, t.peers, my_layout(1), typed ? MIXED_TYPES : spacing());
    for (int p = 0; p < t.peers; p++) {
        fill(give, in_place ? &in : &out, p, me, t.peer_id + p);
        fill(expect, &in, p, t.peer_id + p, me);
    }
    void *from = in_place ? MPI_IN_PLACE : out.data;
    if (typed)
        COLLECTIVE(form, Alltoallw, alltoallw, from, out.counts, out.byte_displs, out.types,
                   in.data, in.counts, in.byte_displs, in.types, t.comm);
    else if (varied)
        COLLECTIVE(form, Alltoallv, alltoallv, from, out.counts, out.displs, out.types[0], in.data,
                   in.counts, in.displs, in.types[0], t.comm);
    else
        COLLECTIVE(form, Alltoall, alltoall, from, out.counts[0], out.types[0], in.data,
                   in.counts[0], in.types[0], t.comm);
}

/* Items as the maps x -> a x + b, applied one after the other: associative, not commutative. */
static item compose(item x, item y) { return (item){x.a * y.a, x.b * y.a + y.b}; }

static void compose_all(void *input, void *inout, int *count, MPI_Datatype *type)
{
    const layout *l = &layouts[*type == layouts[1].type ? 1 : 3];
    unsigned *x = input, *y = inout;
    for (int i = 0; i < *count; i++, x += l->words, y += l->words) {
        item both = compose((item){x[l->a], x[l->b]}, (item){y[l->a], y[l->b]});
        y[l->a] = both.a;
        y[l->b] = both.b;
    }
}

static MPI_Op op;

/* Sets up a reduction of `items`. This rank's result, if `ranks` is not 0, is `wanted` of them
 * from `first` on, over that many ranks. Gives the argument for the operand. */
static void *reduction(int items, int first, int wanted, int ranks)
{
    op = choose(21, 2) ? MPI_SUM : compose_op;
    int layout = op == MPI_SUM ? layout_of_sums() : 1 + 2 * choose(22, 2);
    one_block(&out, items, layout);
    one_block(&in, in_place ? items : wanted, layout);
    fill(give, in_place ? &in : &out, 0, t.id + t.rank, 0);
    for (int i = 0; ranks && i < wanted; i++) {
        item total = value(t.peer_id, 0, first + i);
        for (int p = 1; p < ranks; p++) {
            item next = value(t.peer_id + p, 0, first + i);
            total = op == MPI_SUM ? (item){total.a + next.a, total.b + next.b} : compose(total, next);
        }
        expect(&in, 0, i, total);
    }
    return in_place ? MPI_IN_PLACE : out.data;
}

static void reduce(void)
{
    in_place &= at_root;
    void *from = reduction(most_items, 0, most_items, at_root ? t.peers : 0);
    COLLECTIVE(form, Reduce, reduce, from, at_root ? in.data : NULL, out.counts[0], out.types[0],
               op, root, t.comm);
}

static void allreduce(void)
{
    void *from = reduction(most_items, 0, most_items, t.peers);
    COLLECTIVE(form, Allreduce, allreduce, from, in.data, out.counts[0], out.types[0], op, t.comm);
}

static void reduce_scatter(void)
{
    /* The groups of an intercommunicator must have the same total. */
    int each = t.inter ? (most_items / size + 1) * t.peers : most_items;
    int counts[MOST_RANKS] = {0}, total = 0, first = 0;
    for (int p = 0; p < t.size; p++) counts[p] = each;
    for (int p = 0; varied && p + 1 < t.size; p++) {
        int moved = items_between(p, 1) == 0 ? counts[p] : items_between(p, 1) % (counts[p] + 1);
        counts[p] -= moved;
        counts[p + 1] += moved;
    }
    for (int p = 0; p < t.size; p++) {
        if (p == t.rank) first = total;
        total += counts[p];
    }
    void *from = reduction(total, first, counts[t.rank], t.peers);
    for (int p = 0; p < t.size; p++) counts[p] *= out.layout[0]->per_item;
    if (varied)
        COLLECTIVE(form, Reduce_scatter, reduce_scatter, from, in.data, counts, out.types[0], op,
                   t.comm);
    else
        COLLECTIVE(form, Reduce_scatter_block, reduce_scatter_block, from, in.data, counts[0],
                   out.types[0], op, t.comm);
}

static void scan(void)
{
    if (t.inter) return;
    void *from = reduction(most_items, 0, most_items, t.rank + varied);
    if (varied) COLLECTIVE(form, Scan, scan, from, in.data, out.counts[0], out.types[0], op, t.comm);
    else COLLECTIVE(form, Exscan, exscan, from, in.data, out.counts[0], out.types[0], op, t.comm);
}

static void barrier(void) { COLLECTIVE(form, Barrier, barrier, t.comm); }

static team team_of(MPI_Comm comm, int group)
{
    team made = {.comm = comm};
    MPI_Comm_test_inter(comm, &made.inter);
    MPI_Comm_rank(comm, &made.rank);
    MPI_Comm_size(comm, &made.size);
    made.peers = made.size;
    if (made.inter) {
        MPI_Comm_remote_size(comm, &made.peers);
        made.id = group * MOST_RANKS;
        made.peer_id = !group * MOST_RANKS;
    }
    return made;
}

static void choose_root(void)
{
    int is_root_group = !t.inter || choose(1, 2) == (t.id != 0);
    root = choose(2, is_root_group ? t.size : t.peers);
    at_root = is_root_group && root == t.rank;
    to_root = !t.inter || !is_root_group;
    if (!to_root) root = at_root ? MPI_ROOT : MPI_PROC_NULL;
}

/* Mostly few items, often fewer than ranks; now and then enough for several chunks. */
static int choose_items(int per_rank)
{
    static const int limits[] = {1, 2, 4, 4, 12, 12, 34, 34, 64, 300, 300, 2000, 2000, 9000};
    if (choose(3, 30) == 0) return (20000 + choose(4, 60000)) / (per_rank ? size : 1);
    return choose(4, limits[choose(5, sizeof limits / sizeof *limits)]);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
        int per_rank;
    } cases[] = {{"barrier", barrier, 0},     {"bcast", bcast, 0},         {"gather", gather, 1},
                 {"scatter", scatter, 1},     {"allgather", allgather, 1}, {"alltoall", alltoall, 1},
                 {"reduce", reduce, 0},       {"allreduce", allreduce, 0}, {"scan", scan, 0},
                 {"reduce_scatter", reduce_scatter, 1}};
    start();
    CHECK(size <= MOST_RANKS);
    make_layouts();
    MPI_Op_create(compose_all, 0, &compose_op);

    /* The world, two unequal parts of it in reverse order, and those parts facing each other. */
    MPI_Comm part, across;
    int group = rank % 3 == 1;
    MPI_Comm_split(MPI_COMM_WORLD, group, -rank, &part);
    team teams[4] = {team_of(MPI_COMM_WORLD, 0), team_of(MPI_COMM_WORLD, 0), team_of(part, 0)};
    if (size > 1) {
        int other_leader = size - 1;
        while ((other_leader % 3 == 1) == group) other_leader--;
        MPI_Intercomm_create(part, 0, MPI_COMM_WORLD, other_leader, 0, &across);
        teams[3] = team_of(across, group);
    }

    seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1000000u * (unsigned)size;
    for (int left = argc > 1 ? atoi(argv[1]) : 600; left > 0; left--, seed++) {
        int which = choose(6, sizeof cases / sizeof *cases);
        t = teams[choose(7, size > 1 ? 4 : 3)];
        form = choose(8, 2) ? BLOCKING : choose(9, 2) ? NONBLOCKING : PERSISTENT;
        in_place = !t.inter && choose(10, 3) == 0;
        varied = choose(11, 2);
        most_items = choose_items(cases[which].per_rank);
        choose_root();
        memset(&out, 0, sizeof out);
        memset(&in, 0, sizeof in);
        cases[which].run();
        if (!is_as_expected(&out) || !is_as_expected(&in)) {
            fprintf(stderr, "rank %d: seed %llu: wrong data from %s of %d items (form %d, in place %d, "
                    "varied %d, inter %d)\n", rank, (unsigned long long)seed, cases[which].name,
                    most_items, form, in_place, varied, t.inter);
            return 1;
        }
    }
    return MPI_Finalize();
}
