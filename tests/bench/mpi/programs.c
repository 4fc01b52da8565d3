/* Two whole programs. The size is the problem's, whatever the number of ranks. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

/* Conjugate gradients on the five-point Laplacian of a square grid, split by rows.
 * Each vector has a halo row above and below. */
static int side, rows;
static double *exact, *right_side, *solution, *residual, *direction, *product;

static double dot(const double *a, const double *b) {
    double mine = 0, total;
    for (int i = side; i < (rows + 1) * side; i++) mine += a[i] * b[i];
    MPI_Allreduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return total;
}

static void apply_laplacian(double *v, double *result) {
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Irecv(v, side, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(v + (rows + 1) * side, side, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(v + side, side, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(v + rows * side, side, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int row = 1; row <= rows; row++)
        for (int column = 0, i = row * side; column < side; column++, i++)
            result[i] = 4 * v[i] - v[i - side] - v[i + side] - (column > 0 ? v[i - 1] : 0) -
                        (column < side - 1 ? v[i + 1] : 0);
}

static void solve(void) {
    int first = side, end = (rows + 1) * side;
    for (int i = first; i < end; i++) solution[i] = 0, direction[i] = residual[i] = right_side[i];
    double squared = dot(residual, residual), goal = squared * 1e-16;
    for (int step = 0; squared > goal; step++) {
        check(step < 10 * side, "the solver to converge");
        apply_laplacian(direction, product);
        double length = squared / dot(direction, product), before = squared;
        for (int i = first; i < end; i++) {
            solution[i] += length * direction[i];
            residual[i] -= length * product[i];
        }
        squared = dot(residual, residual);
        for (int i = first; i < end; i++) direction[i] = residual[i] + squared / before * direction[i];
    }
}

static void solve_loop(long count) {
    while (count--) solve();
}

static double conjugate_gradient(size_t grid_side) {
    side = (int)grid_side;
    check(side >= ranks, "a row for each rank");
    int first_row = side * rank / ranks;
    rows = side * (rank + 1) / ranks - first_row;
    double **vectors[] = {&exact, &right_side, &solution, &residual, &direction, &product};
    size_t vector_count = sizeof vectors / sizeof *vectors;
    for (size_t v = 0; v < vector_count; v++)
        *vectors[v] = allocate((size_t)(rows + 2) * grid_side * sizeof(double));
    for (int i = 0; i < rows * side; i++) exact[side + i] = 2 + sin(first_row * side + i);
    apply_laplacian(exact, right_side);
    double time = time_loop(solve_loop);
    for (int i = side; i < (rows + 1) * side; i++)
        check(fabs(solution[i] - exact[i]) < 1e-3, "the known solution");
    for (size_t v = 0; v < vector_count; v++) free(*vectors[v]);
    return time;
}

/* Sample sort of 32-bit keys, with regular sampling. */
static uint32_t *keys, *local, *sorted, *scratch;
static int key_count, sorted_count;

static void radix_sort(uint32_t *values, int count) {
    uint32_t *from = values, *to = scratch;
    for (int shift = 0; shift < 32; shift += 8) {
        int starts[257] = {0};
        for (int i = 0; i < count; i++) starts[(from[i] >> shift & 255) + 1]++;
        for (int digit = 0; digit < 256; digit++) starts[digit + 1] += starts[digit];
        for (int i = 0; i < count; i++) to[starts[from[i] >> shift & 255]++] = from[i];
        uint32_t *swapped = from;
        from = to;
        to = swapped;
    }
}

static void sort(void) {
    uint32_t mine[ranks], samples[ranks * ranks];
    int send_counts[ranks], send_starts[ranks], counts[ranks], starts[ranks];
    memcpy(local, keys, (size_t)key_count * sizeof *keys);
    radix_sort(local, key_count);
    for (int i = 0; i < ranks; i++) mine[i] = local[key_count / ranks * i];
    MPI_Allgather(mine, ranks, MPI_UINT32_T, samples, ranks, MPI_UINT32_T, MPI_COMM_WORLD);
    radix_sort(samples, ranks * ranks);
    for (int to = 0, at = 0; to < ranks; to++) {
        send_starts[to] = at;
        while (at < key_count && (to == ranks - 1 || local[at] < samples[(to + 1) * ranks])) at++;
        send_counts[to] = at - send_starts[to];
    }
    MPI_Alltoall(send_counts, 1, MPI_INT, counts, 1, MPI_INT, MPI_COMM_WORLD);
    sorted_count = 0;
    for (int from = 0; from < ranks; from++) {
        starts[from] = sorted_count;
        sorted_count += counts[from];
    }
    check(sorted_count > 0 && sorted_count <= 2 * key_count, "at most twice a fair share");
    MPI_Alltoallv(local, send_counts, send_starts, MPI_UINT32_T, sorted, counts, starts,
                  MPI_UINT32_T, MPI_COMM_WORLD);
    radix_sort(sorted, sorted_count);
}

static void sort_loop(long count) {
    while (count--) sort();
}

static void check_sorted(void) {
    uint64_t gained = 0, total;
    for (int i = 0; i < key_count; i++) gained -= (uint64_t)keys[i] * keys[i];
    for (int i = 0; i < sorted_count; i++) gained += (uint64_t)sorted[i] * sorted[i];
    MPI_Allreduce(&gained, &total, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    check(total == 0, "the same keys as before");
    uint32_t largest[ranks];
    MPI_Allgather(&sorted[sorted_count - 1], 1, MPI_UINT32_T, largest, 1, MPI_UINT32_T,
                  MPI_COMM_WORLD);
    check(rank == 0 || largest[rank - 1] <= sorted[0], "order between ranks");
    for (int i = 1; i < sorted_count; i++) check(sorted[i - 1] <= sorted[i], "order in a rank");
}

static double sample_sort(size_t total_keys) {
    key_count = (int)total_keys / ranks;
    check(key_count >= ranks * ranks, "as many keys as the cube of the ranks");
    size_t bytes = (size_t)key_count * sizeof *keys;
    keys = allocate(bytes), local = allocate(bytes);
    sorted = allocate(2 * bytes), scratch = allocate(2 * bytes);
    srandom((unsigned)rank + 1);
    for (int i = 0; i < key_count; i++) keys[i] = (uint32_t)random();
    double time = time_loop(sort_loop);
    check_sorted();
    free(keys), free(local), free(sorted), free(scratch);
    return time;
}

const kernel program_kernels[] = {
    {"conjugate_gradient", conjugate_gradient}, {"sample_sort", sample_sort}, {NULL, NULL},
};
