/* Conversions of strings, arrays and attributes, and the memory for them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

/* Aligned as strictly as gfortran ever aligns a common block. */
_Alignas(64) int ht_mpi_bottom_, ht_mpi_in_place_, ht_mpi_buffer_automatic_, ht_mpi_unweighted_,
    ht_mpi_weights_empty_, ht_mpi_status_ignore_[MPI_F_STATUS_SIZE],
    ht_mpi_statuses_ignore_[MPI_F_STATUS_SIZE];

struct ht_block {
    ht_block *next;
    _Alignas(16) char bytes[];
};

void *ht_allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) {
        fprintf(stderr, "HT: no memory for %zu bytes of a Fortran call's arguments\n", bytes);
        PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
        abort();
    }
    return memory;
}

void ht_begin(ht_call *call) { memset(call, 0, offsetof(ht_call, small)); }

void ht_end(ht_call *call) {
    while (call->datatype_count > 0) PMPI_Type_free(&call->datatypes[--call->datatype_count]);
    for (ht_block *block; (block = call->blocks); free(block)) call->blocks = block->next;
}

void *ht_temporary(ht_call *call, MPI_Count count, size_t size) {
    size_t bytes = count > 0 ? ((size_t)count * size + 15) & ~(size_t)15 : 0;
    if (bytes <= sizeof call->small - call->used) {
        call->used += bytes;
        return call->small + call->used - bytes;
    }
    ht_block *block = ht_allocate(sizeof *block + bytes);
    block->next = call->blocks;
    call->blocks = block;
    return block->bytes;
}

char *ht_c_string(ht_call *call, const char *text, size_t length, int strip) {
    while (length > 0 && text[length - 1] == ' ') length--;
    while (strip && length > 0 && *text == ' ') text++, length--;
    char *copy = ht_temporary(call, (MPI_Count)length + 1, 1);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *ht_string_room(ht_call *call, int characters) {
    char *room = ht_temporary(call, characters > 0 ? (MPI_Count)characters + 1 : 1, 1);
    room[0] = '\0';
    return room;
}

void ht_fortran_string(char *text, size_t length, const char *c_string) {
    size_t used = strnlen(c_string, length);
    memcpy(text, c_string, used);
    memset(text + used, ' ', length - used);
}

/* For a null communicator these give 0, and leave the call itself to report it. */

int ht_peers(int comm) {
    MPI_Comm handle = PMPI_Comm_fromint(comm);
    int inter, peers = 0;
    if (handle != MPI_COMM_NULL && PMPI_Comm_test_inter(handle, &inter) == MPI_SUCCESS)
        (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(handle, &peers);
    return peers;
}

int ht_neighbours(int comm, int outgoing) {
    MPI_Comm handle = PMPI_Comm_fromint(comm);
    int topology = MPI_UNDEFINED, count = 0, rank, incoming, weighted;
    if (handle != MPI_COMM_NULL) PMPI_Topo_test(handle, &topology);
    switch (topology) {
    case MPI_CART:
        PMPI_Cartdim_get(handle, &count);
        return 2 * count;
    case MPI_GRAPH:
        PMPI_Comm_rank(handle, &rank);
        PMPI_Graph_neighbors_count(handle, rank, &count);
        return count;
    case MPI_DIST_GRAPH:
        PMPI_Dist_graph_neighbors_count(handle, &incoming, &count, &weighted);
        return outgoing ? count : incoming;
    default:
        return 0;
    }
}

MPI_Aint ht_attribute(int keyval, void *value) {
    switch (keyval) {
    case MPI_TAG_UB:
    case MPI_IO:
    case MPI_HOST:
    case MPI_WTIME_IS_GLOBAL:
    case MPI_APPNUM:
    case MPI_LASTUSEDCODE:
    case MPI_UNIVERSE_SIZE:
    case MPI_WIN_DISP_UNIT:
    case MPI_WIN_CREATE_FLAVOR:
    case MPI_WIN_MODEL:
        return *(int *)value;
    case MPI_WIN_SIZE:
        return *(MPI_Aint *)value;
    default:
        return (MPI_Aint)value;
    }
}
