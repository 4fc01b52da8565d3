/* Conversions of strings and arrays, and the memory for them. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

struct ht_block {
    ht_block *next;
    _Alignas(16) char bytes[];
};

void ht_fail(int code, const char *format, ...) {
    char text[MPI_MAX_ERROR_STRING];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "HT: %s\n", text);
    PMPI_Abort(MPI_COMM_WORLD, code);
    abort();
}

const ht_service_table *ht_services(void) {
    static const ht_service_table *_Atomic kept;
    const ht_service_table *table = kept;
    int found = 0;
    if (table) return table;
    PMPI_Type_get_attr(MPI_BYTE, HT_SERVICES_KEY, &table, &found);
    if (!found) ht_fail(MPI_ERR_INTERN, "libht_fortran needs the libmpi_abi that it was installed with");
    return kept = table;
}

void *ht_allocate(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) ht_fail(MPI_ERR_NO_MEM, "no memory for %zu bytes of a Fortran call's arguments", bytes);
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

/* A spawn's commands and arguments matter only at its root, and may be anything elsewhere. */

static bool is_root(int comm, int root) {
    MPI_Comm handle = PMPI_Comm_fromint(comm);
    int rank = MPI_UNDEFINED;
    if (handle != MPI_COMM_NULL) PMPI_Comm_rank(handle, &rank);
    return rank == root;
}

/* Every `step`th string: `count` of them or, if that is negative, those before a blank one. */
static char **c_strings(ht_call *call, const char *texts, size_t length, int count, int step) {
    size_t stride = (size_t)step * length;
    if (count < 0)
        for (count = 0; *ht_c_string(call, texts + count * stride, length, 1);) count++;
    char **list = ht_temporary(call, count + 1, sizeof *list);
    for (int at = 0; at < count; at++) list[at] = ht_c_string(call, texts + at * stride, length, 1);
    list[count] = NULL;
    return list;
}

char **ht_commands(ht_call *call, const char *texts, size_t length, int count, int comm, int root) {
    return is_root(comm, root) && count > 0 ? c_strings(call, texts, length, count, 1) : NULL;
}

char **ht_arguments(ht_call *call, const char *texts, size_t length, int comm, int root) {
    if (!is_root(comm, root) || HT_IS(texts, argv_null)) return MPI_ARGV_NULL;
    return c_strings(call, texts, length, -1, 1);
}

char ***ht_argument_lists(ht_call *call, const char *texts, size_t length, int count, int comm, int root) {
    if (!is_root(comm, root) || HT_IS(texts, argvs_null)) return MPI_ARGVS_NULL;
    char ***lists = ht_temporary(call, count, sizeof *lists);
    for (int at = 0; at < count; at++) lists[at] = c_strings(call, texts + at * length, length, -1, count);
    return lists;
}
