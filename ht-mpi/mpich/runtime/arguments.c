/* The conversions that are too long to inline. */
#include <stdio.h>
#include <string.h>

#include "runtime.h"

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) {
        fprintf(stderr, "HT: no memory to convert %zu arguments from MPICH's ABI\n", count);
        PMPI_Abort(MPI_COMM_WORLD, 1);
    }
    return memory;
}

int refuse(const char *call, const char *why, int code) {
    fprintf(stderr, "%s: %s\n", call, why);
    PMPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
    return code_out(code);
}

/* The codes that a program adds come after MPI_ERR_LASTCODE in both. The two ranges change places. */
int convert_code(int code, bool is_inward) {
    const int most_added = 1 << 24, ours = MPI_ERR_LASTCODE, theirs = error_out(MPI_ERR_LASTCODE);
    if (code > ours && code - ours <= most_added) return code - ours + theirs;
    if (code > theirs && code - theirs <= most_added) return code - theirs + ours;
    return is_inward ? error_in(code) : error_out(code);
}

static int no_weights, empty_weights;
int *const unweighted __asm__("MPI_UNWEIGHTED") = &no_weights;
int *const weights_empty __asm__("MPI_WEIGHTS_EMPTY") = &empty_weights;

int *weights_in(const int *weights) {
    if (weights == &no_weights) return MPI_UNWEIGHTED;
    return weights == &empty_weights ? MPI_WEIGHTS_EMPTY : (int *)weights;
}

void copy_string(const char *from, char *to, size_t room) {
    size_t length = strnlen(from, room - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

static block_counts count_neighbors(MPI_Comm comm) {
    int topology = MPI_UNDEFINED, code = PMPI_Topo_test(comm, &topology), in = 0, out = 0, other;
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &other);
        in = out = 2 * other;
    } else if (topology == MPI_GRAPH) {
        PMPI_Comm_rank(comm, &other);
        PMPI_Graph_neighbors_count(comm, other, &in);
        out = in;
    } else if (topology == MPI_DIST_GRAPH) {
        PMPI_Dist_graph_neighbors_count(comm, &in, &out, &other);
    }
    return (block_counts){code, out, in};
}

block_counts count_blocks(MPI_Comm comm, bool is_neighborhood) {
    if (is_neighborhood) return count_neighbors(comm);
    int is_inter, size = 0, code = PMPI_Comm_test_inter(comm, &is_inter);
    if (!code) (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size);
    return (block_counts){code, size, size};
}

/* The integers of an array type end with its order. A distributed one has three lists before that. */
void contents_out(MPI_Datatype datatype, int *integers) {
    MPI_Count count, other;
    int combiner;
    PMPI_Type_get_envelope_c(datatype, &count, &other, &other, &other, &combiner);
    if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY) return;
    int *order = integers + count - 1, dimensions = combiner == MPI_COMBINER_DARRAY ? integers[2] : 0;
    *order = order_out(*order);
    for (int *at = order - 3 * dimensions; at < order - dimensions; at++)
        *at = at < order - 2 * dimensions ? distribution_out(*at) : darg_out(*at);
}

/* As the standard asks of a library with another ABI. */
int mpich_Abi_get_version(int *abi_major, int *abi_minor) {
    int code = PMPI_Abi_get_version(abi_major, abi_minor);
    if (!code) *abi_major = *abi_minor = -1;
    return code_out(code);
}
