/* What the generated routines share. None of it is exported but the sentinels. */
#ifndef HT_FORTRAN_RUNTIME_H
#define HT_FORTRAN_RUNTIME_H

#include <ISO_Fortran_binding.h>
#include <limits.h>
#include <mpi.h>
#include <stdatomic.h>
#include <stddef.h>

#include "services.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "callbacks read half of a handle");

/* Weak, so that a profiler can define the routine and call its pmpi_ name. */
#define HT_ALIAS(name, target) extern __typeof__(target) name __attribute__((weak, alias(#target)))

/* sentinels.c: each has the common block that the loader chose, and this library's own. */

#define HT_SENTINELS(EACH)                                                                         \
    EACH(int, bottom, 1) EACH(int, in_place, 1) EACH(int, buffer_automatic, 1)                     \
    EACH(int, unweighted, 1) EACH(int, weights_empty, 1) EACH(int, errcodes_ignore, 1)             \
    EACH(int, status_ignore, MPI_F_STATUS_SIZE) EACH(int, statuses_ignore, MPI_F_STATUS_SIZE)      \
    EACH(char, argv_null, 1) EACH(char, argvs_null, 1)
#define HT_DECLARE(type, name, length)                                                             \
    extern type ht_mpi_##name##_[length], ht_own_##name[length] __attribute__((visibility("hidden")));
HT_SENTINELS(HT_DECLARE)

#define HT_IS(address, name) ((address) == ht_mpi_##name##_ || (address) == ht_own_##name)

#pragma GCC visibility push(hidden)

static inline void *ht_buffer(void *address) {
    if (HT_IS(address, bottom)) return MPI_BOTTOM;
    if (HT_IS(address, in_place)) return MPI_IN_PLACE;
    return HT_IS(address, buffer_automatic) ? MPI_BUFFER_AUTOMATIC : address;
}

static inline MPI_Status *ht_status(int *status) {
    bool ignored = HT_IS(status, status_ignore) || HT_IS(status, statuses_ignore);
    return ignored ? MPI_STATUS_IGNORE : (MPI_Status *)status;
}

static inline int *ht_errcodes(int *codes) { return HT_IS(codes, errcodes_ignore) ? MPI_ERRCODES_IGNORE : codes; }

static inline int *ht_weights(int *weights) {
    if (HT_IS(weights, unweighted)) return MPI_UNWEIGHTED;
    return HT_IS(weights, weights_empty) ? MPI_WEIGHTS_EMPTY : weights;
}

/* kinds.c: flags that change the default kinds */

extern atomic_bool ht_kinds_are_usual;

/* These end the job if the flags have made every call wrong, or this datatype. */
void ht_check_flags(void);
void ht_check_kind(int datatype);

static inline MPI_Datatype ht_datatype(int datatype) {
    if (datatype < 0 || !atomic_load_explicit(&ht_kinds_are_usual, memory_order_relaxed))
        ht_check_kind(datatype);
    return PMPI_Type_fromint(datatype);
}

/* arguments.c: plain conversions */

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

/* MPI must be running. */
const ht_service_table *ht_services(void);

/* Ends the job with a message. */
_Noreturn void ht_fail(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Ends the job if there is no memory. */
void *ht_allocate(size_t bytes);

/* An array that lasts until ht_end. A negative count gives an empty one. */
void *ht_temporary(ht_call *call, MPI_Count count, size_t size);

/* Without its trailing blanks and, if `strip` is set, its leading ones. */
char *ht_c_string(ht_call *call, const char *text, size_t length, int strip);
char **ht_commands(ht_call *call, const char *texts, size_t length, int count, int comm, int root);
char **ht_arguments(ht_call *call, const char *texts, size_t length, int comm, int root);
char ***ht_argument_lists(ht_call *call, const char *texts, size_t length, int count, int comm, int root);
char *ht_string_room(ht_call *call, int characters);
void ht_fortran_string(char *text, size_t length, const char *c_string);

/* How many ranks a collective on `comm` exchanges with. */
int ht_peers(int comm);
int ht_neighbours(int comm, int outgoing);

/* addresses.c: addresses in default integers */

int ht_low_half(MPI_Aint address);

/* The displacements that a program has made of low halves, or of anything else. */
MPI_Aint *ht_widened(ht_call *call, int count, const int *displacements);

/* attributes.c: `owner` is a communicator, datatype or window */

/* After C has set the attribute. */
void ht_mark_integer(void *owner, int keyval);

/* What Fortran sees of the attribute that C sees as `in_c`. */
MPI_Aint ht_attribute(void *owner, int keyval, void *in_c);

/* sections.c: array sections whose addresses MPI keeps */

/* Runs of adjacent bytes, in as few dimensions as can be. */
typedef struct {
    char *address;
    MPI_Aint bytes, run;
    int rank;
    MPI_Aint extents[CFI_MAX_RANK], strides[CFI_MAX_RANK];
} ht_section;

/* If so, `section` describes the array. */
bool ht_has_gaps(const CFI_cdesc_t *array, ht_section *section);

/* The offset of the byte that would be at `position` if the section were contiguous. */
MPI_Aint ht_place(const ht_section *section, MPI_Aint position);

typedef struct {
    void *address;
    MPI_Count count;
    MPI_Datatype datatype;
} ht_data;

/* Describes the first `count` items of the section with a datatype, or sets `refusal`. */
ht_data ht_typed_section(ht_call *call, CFI_cdesc_t *array, MPI_Count count, int datatype);
ht_data ht_partitioned_section(ht_call *call, CFI_cdesc_t *array, int partitions, MPI_Count count,
                               int datatype);

/* These set `refusal` if the section has gaps, or if its first item has. */
void *ht_contiguous_section(ht_call *call, CFI_cdesc_t *array);
void *ht_single_item(ht_call *call, CFI_cdesc_t *array, int datatype);

/* Sets `refusal_code` to an error code whose string explains `refusal`, and returns it. */
int ht_refusal_code(ht_call *call, const char *routine);

/* stages.c: copies that live with a request */

/* A contiguous copy of a section with gaps, and an array. Both last as long as the request that is
 * given to ht_keep_until_complete. A section that is `written` is copied back on completion. */
void *ht_staged_section(ht_call *call, CFI_cdesc_t *array, int written);
void *ht_lasting(ht_call *call, MPI_Count count, size_t size);
void ht_keep_until_complete(ht_call *call, int error, MPI_Request *request);

/* callbacks.c: Fortran procedures called from C */

typedef void ht_procedure(void);

/* The extra state that the adapters below expect. The procedures get a copy of `extra_state`, or
 * the program's own `variable` if that is not null. */
void *ht_closure_of(MPI_Aint extra_state, MPI_Aint *variable, ht_procedure *procedures[3]);

/* After the call that was given the closure. `keyval` is the key that it made, or null. */
void ht_settle_closure(void *closure, int error, const int *keyval);

/* Whether it is MPI_COMM_DUP_FN or one of its kin. */
bool ht_duplicates(ht_procedure *procedure);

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
