/* What the generated routines share. None of it is exported but the sentinels. */
#ifndef HT_FORTRAN_RUNTIME_H
#define HT_FORTRAN_RUNTIME_H

#include <ISO_Fortran_binding.h>
#include <limits.h>
#include <mpi.h>
#include <stddef.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "callbacks read half of a handle");

/* Weak, so that a profiler can define the routine and call its pmpi_ name. */
#define HT_ALIAS(name, target) extern __typeof__(target) name __attribute__((weak, alias(#target)))

/* The common blocks of the sentinels. */
extern int ht_mpi_bottom_, ht_mpi_in_place_, ht_mpi_buffer_automatic_, ht_mpi_unweighted_,
    ht_mpi_weights_empty_, ht_mpi_status_ignore_[], ht_mpi_statuses_ignore_[];

#pragma GCC visibility push(hidden)

/* arguments.c: plain conversions */

static inline void *ht_buffer(void *address) {
    if (address == &ht_mpi_bottom_) return MPI_BOTTOM;
    if (address == &ht_mpi_in_place_) return MPI_IN_PLACE;
    return address == &ht_mpi_buffer_automatic_ ? MPI_BUFFER_AUTOMATIC : address;
}

static inline MPI_Status *ht_status(int *status) {
    int ignored = status == ht_mpi_status_ignore_ || status == ht_mpi_statuses_ignore_;
    return ignored ? MPI_STATUS_IGNORE : (MPI_Status *)status;
}

static inline int *ht_weights(int *weights) {
    if (weights == &ht_mpi_unweighted_) return MPI_UNWEIGHTED;
    return weights == &ht_mpi_weights_empty_ ? MPI_WEIGHTS_EMPTY : weights;
}

typedef struct ht_block ht_block;
typedef struct ht_stage ht_stage;

/* What one call holds. */
typedef struct {
    ht_block *blocks;
    ht_stage *stages;
    size_t used;
    int datatype_count;
    MPI_Datatype datatypes[2];
    /* Why a section cannot be used, or null. */
    const char *refusal;
    int refusal_code;
    _Alignas(16) char small[1024];
} ht_call;

void ht_begin(ht_call *call);
void ht_end(ht_call *call);

/* Ends the job if there is no memory. */
void *ht_allocate(size_t bytes);

/* An array that lasts until ht_end. A negative count gives an empty one. */
void *ht_temporary(ht_call *call, MPI_Count count, size_t size);

/* Without its trailing blanks and, if `strip` is set, its leading ones. */
char *ht_c_string(ht_call *call, const char *text, size_t length, int strip);
char *ht_string_room(ht_call *call, int characters);
void ht_fortran_string(char *text, size_t length, const char *c_string);

/* How many ranks a collective on `comm` exchanges with. */
int ht_peers(int comm);
int ht_neighbours(int comm, int outgoing);

/* C receives the predefined attributes by address, and Fortran by value. */
MPI_Aint ht_attribute(int keyval, void *value);

/* sections.c: array sections whose addresses MPI keeps */

typedef struct {
    void *address;
    MPI_Count count;
    MPI_Datatype datatype;
} ht_data;

/* Describes the first `count` items of the section with a datatype, or sets `refusal`. */
ht_data ht_typed_section(ht_call *call, CFI_cdesc_t *section, MPI_Count count, int datatype);

/* Sets `refusal` if the section has gaps. */
void *ht_contiguous_section(ht_call *call, CFI_cdesc_t *section);

/* Sets `refusal_code` to an error code whose string explains `refusal`, and returns it. */
int ht_refusal_code(ht_call *call, const char *routine);

/* A contiguous copy of a section with gaps, and an array. Both last as long as the request that is
 * given to ht_keep_until_complete. A section that is `written` is copied back on completion. */
void *ht_staged_section(ht_call *call, CFI_cdesc_t *section, int written, int persistent);
void *ht_lasting(ht_call *call, MPI_Count count, size_t size);
void ht_keep_until_complete(ht_call *call, int error, int request);

/* Takes what is kept for these requests, before a call that may start, complete or free them.
 * After the call, ht_settle must get it back, with the requests as the call left them. */
ht_stage *ht_claim(int count, const int *requests, int starting);
void ht_settle(ht_stage *stages, const MPI_Request *requests);

/* callbacks.c: Fortran procedures called from C */

typedef void ht_procedure(void);

/* The extra state that the adapters below expect. */
void *ht_closure_of(MPI_Aint extra_state, ht_procedure *procedures[3]);

/* After the call that was given the closure. `keyval` is the key that it made, or null. */
void ht_settle_closure(void *closure, int error, const int *keyval);

/* Whether it is not MPI_CONVERSION_FN_NULL. */
int ht_converts(ht_procedure *procedure);

MPI_Comm_copy_attr_function ht_comm_copy_attr_fn, ht_copy_fn;
MPI_Comm_delete_attr_function ht_comm_delete_attr_fn, ht_delete_fn;
MPI_Type_copy_attr_function ht_type_copy_attr_fn;
MPI_Type_delete_attr_function ht_type_delete_attr_fn;
MPI_Win_copy_attr_function ht_win_copy_attr_fn;
MPI_Win_delete_attr_function ht_win_delete_attr_fn;
MPI_Grequest_query_function ht_query_fn;
MPI_Grequest_free_function ht_free_fn;
MPI_Grequest_cancel_function ht_cancel_fn;
MPI_Datarep_conversion_function ht_read_conversion_fn, ht_write_conversion_fn;
MPI_Datarep_conversion_function_c ht_read_conversion_fn_c, ht_write_conversion_fn_c;
MPI_Datarep_extent_function ht_dtype_file_extent_fn, ht_dtype_file_extent_fn_c;

#pragma GCC visibility pop

#endif
