/* Operations and error handlers. The standard gives their functions no state, so each is called by
 * way of one of a fixed number of entry points, which knows its place in a table. */
#include <pthread.h>
#include <stdatomic.h>

#include "runtime.h"

enum kind { FREE, OPERATION, COMM, FILE_, WIN, SESSION };

typedef struct {
    enum kind kind;
    procedure *function;
    /* Made by an MPIX_..._x function, for MPICH's Fortran and C++ libraries. */
    bool has_state;
    void *state;
    void (*destructor)(void *state);
    /* An operation with a state gives up its place when it is freed, unless a request has used it. */
    int op;
} callback;

enum { PLACES = 1024 };
static callback table[PLACES];
static int places_used;
static atomic_int unpinned_operations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* `len` points to an int or an MPI_Count, as the function was declared. */
OUTLINED void operate(int place, void *in, void *inout, void *len, MPI_Datatype *datatype) {
    const callback *it = &table[place];
    int type = Datatype_out(*datatype);
    if (it->has_state)
        ((void (*)(void *, void *, MPI_Count, int, void *))it->function)(in, inout, *(MPI_Count *)len, type, it->state);
    else
        ((void (*)(void *, void *, void *, int *))it->function)(in, inout, len, &type);
}

#define HANDLE_ERROR(Name, type)                                                                   \
    do {                                                                                           \
        type handle = Name##_out(*(MPI_##Name *)object);                                           \
        if (it->has_state) ((void (*)(type, int, void *))it->function)(handle, error, it->state);  \
        else ((void (*)(type *, int *, ...))it->function)(&handle, &error);                        \
    } while (0)

OUTLINED void handle_error(int place, void *object, int *code) {
    const callback *it = &table[place];
    int error = code_out(*code);
    if (it->kind == COMM) HANDLE_ERROR(Comm, int);
    if (it->kind == FILE_) HANDLE_ERROR(File, file_handle);
    if (it->kind == WIN) HANDLE_ERROR(Win, int);
    if (it->kind == SESSION) HANDLE_ERROR(Session, int);
}

/* Applies X to the octal numbers from 00000 to 01777. */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SIXTY_FOUR(X, n)                                                                           \
    EIGHT(X, n##0) EIGHT(X, n##1) EIGHT(X, n##2) EIGHT(X, n##3)                                    \
    EIGHT(X, n##4) EIGHT(X, n##5) EIGHT(X, n##6) EIGHT(X, n##7)
#define HALF(X, n)                                                                                 \
    SIXTY_FOUR(X, n##0) SIXTY_FOUR(X, n##1) SIXTY_FOUR(X, n##2) SIXTY_FOUR(X, n##3)                \
    SIXTY_FOUR(X, n##4) SIXTY_FOUR(X, n##5) SIXTY_FOUR(X, n##6) SIXTY_FOUR(X, n##7)
#define EACH_PLACE(X) HALF(X, 00) HALF(X, 01)

#define DEFINE_ENTRIES(place)                                                                      \
    static void operate_##place(void *in, void *inout, void *len, MPI_Datatype *datatype) {        \
        operate(place, in, inout, len, datatype);                                                  \
    }                                                                                              \
    static void handle_error_##place(void *object, int *code, ...) { handle_error(place, object, code); }
EACH_PLACE(DEFINE_ENTRIES)

#define LIST_ENTRIES(place) {(procedure *)operate_##place, (procedure *)handle_error_##place},
static procedure *const entries[PLACES][2] = {EACH_PLACE(LIST_ENTRIES)};

/* The place of `wanted`, or -1 if the table is full. A function with no state needs only one. */
static int enter(callback wanted) {
    int place = -1;
    pthread_mutex_lock(&lock);
    for (int at = 0; at < places_used; at++) {
        const callback *it = &table[at];
        if (it->kind == FREE) place = at;
        if (it->kind == wanted.kind && it->function == wanted.function && !it->has_state && !wanted.has_state) {
            pthread_mutex_unlock(&lock);
            return at;
        }
    }
    if (place < 0 && places_used < PLACES) place = places_used++;
    if (place >= 0) table[place] = wanted;
    pthread_mutex_unlock(&lock);
    return place;
}

static int table_is_full(const char *call) {
    return refuse(call, "MPICH's ABI has room for 1024 different operations and error handlers", MPI_ERR_NO_MEM);
}

static int create_operation(callback wanted, bool is_large, int commute, int *op) {
    int place = enter(wanted);
    if (place < 0) return table_is_full("MPI_Op_create");
    procedure *entry = wanted.function ? entries[place][0] : NULL;
    MPI_Op made, *out = op ? &made : NULL;
    int code = is_large ? PMPI_Op_create_c((MPI_User_function_c *)entry, commute, out)
                        : PMPI_Op_create((MPI_User_function *)entry, commute, out);
    if (code) return code_out(code);
    *op = Op_out(made);
    if (wanted.has_state) {
        pthread_mutex_lock(&lock);
        table[place].op = *op;
        unpinned_operations++;
        pthread_mutex_unlock(&lock);
    }
    return MPI_SUCCESS;
}

int mpich_Op_create(procedure *user_fn, int commute, int *op) {
    return create_operation((callback){.kind = OPERATION, .function = user_fn}, false, commute, op);
}

int mpich_Op_create_c(procedure *user_fn, int commute, int *op) {
    return create_operation((callback){.kind = OPERATION, .function = user_fn}, true, commute, op);
}

int mpichx_Op_create_x(procedure *user_fn, void (*destructor)(void *), int commute, void *state, int *op) {
    return create_operation((callback){OPERATION, user_fn, true, state, destructor, 0}, true, commute, op);
}

/* Takes `op` out of the care of MPI_Op_free, and returns what it was. */
static callback detach(int op, bool frees_place) {
    callback found = {.kind = FREE};
    if (!unpinned_operations) return found;
    pthread_mutex_lock(&lock);
    for (callback *it = table; it < table + places_used && found.kind == FREE; it++) {
        if (it->op != op) continue;
        found = *it;
        it->op = 0;
        unpinned_operations--;
        if (frees_place) it->kind = FREE;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void pin_operation(int op) { detach(op, false); }

int mpich_Op_free(int *op) {
    MPI_Op freed = op ? Op_in(*op) : MPI_OP_NULL;
    int code = PMPI_Op_free(op ? &freed : NULL);
    if (code) return code_out(code);
    callback was = detach(*op, true);
    if (was.destructor) was.destructor(was.state);
    *op = Op_out(freed);
    return MPI_SUCCESS;
}

#define ERRHANDLERS(Name, KIND, plain, with_state)                                                 \
    static int create_for_##Name(callback wanted, int *errhandler) {                               \
        int place = enter(wanted);                                                                 \
        if (place < 0) return table_is_full("MPI_" #Name "_create_errhandler");                    \
        procedure *entry = wanted.function ? entries[place][1] : NULL;                             \
        MPI_Errhandler made;                                                                       \
        int code = PMPI_##Name##_create_errhandler((MPI_##Name##_errhandler_function *)entry,      \
                                                   errhandler ? &made : NULL);                     \
        if (!code) *errhandler = Errhandler_out(made);                                             \
        return code_out(code);                                                                     \
    }                                                                                              \
    int plain(procedure *function, int *errhandler) {                                              \
        return create_for_##Name((callback){.kind = KIND, .function = function}, errhandler);      \
    }                                                                                              \
    int with_state(procedure *function, void (*destructor)(void *), void *state, int *errhandler) { \
        return create_for_##Name((callback){KIND, function, true, state, destructor, 0}, errhandler); \
    }

ERRHANDLERS(Comm, COMM, mpich_Comm_create_errhandler, mpichx_Comm_create_errhandler_x)
ERRHANDLERS(File, FILE_, mpich_File_create_errhandler, mpichx_File_create_errhandler_x)
ERRHANDLERS(Win, WIN, mpich_Win_create_errhandler, mpichx_Win_create_errhandler_x)
ERRHANDLERS(Session, SESSION, mpich_Session_create_errhandler, mpichx_Session_create_errhandler_x)
