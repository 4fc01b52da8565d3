/* The callbacks of the tool interface's events, which are told a level of safety in MPICH's numbers. */
#include <pthread.h>

#include "runtime.h"

enum { LEVELS = 4 };

/* What the program has given for one registration. It is the state of all the callbacks here. */
typedef struct listener {
    struct listener *next;
    MPI_T_event_registration registration;
    /* By MPICH's number for the level. */
    MPI_T_event_cb_function *callbacks[LEVELS];
    void *states[LEVELS];
    MPI_T_event_dropped_cb_function *dropped;
    MPI_T_event_free_cb_function *freed;
    void *freed_state;
} listener;

static listener *listeners;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Takes the lock, and finds the place of a registration's listener in the list. */
static listener **find(MPI_T_event_registration registration) {
    pthread_mutex_lock(&lock);
    listener **place = &listeners;
    while (*place && (*place)->registration != registration) place = &(*place)->next;
    if (!*place) {
        *place = allocate(1, sizeof **place);
        **place = (listener){.registration = registration};
    }
    return place;
}

/* A copy, and in `level` the least level from there on that has a callback, or else the least that has. */
static listener choose(const listener *shared, int *level) {
    pthread_mutex_lock(&lock);
    listener copy = *shared;
    pthread_mutex_unlock(&lock);
    for (int tries = 0; tries < LEVELS && !copy.callbacks[*level]; tries++) *level = (*level + 1) % LEVELS;
    return copy;
}

static void on_event(MPI_T_event_instance instance, MPI_T_event_registration registration,
                     MPI_T_cb_safety safety, void *state) {
    int required = t_cb_safety_out(safety), level = required;
    listener it = choose(state, &level);
    if (it.callbacks[level] && level >= required) it.callbacks[level](instance, registration, required, it.states[level]);
}

static void on_dropped(MPI_Count count, MPI_T_event_registration registration, int source,
                       MPI_T_cb_safety safety, void *state) {
    int required = t_cb_safety_out(safety), level = required;
    listener it = choose(state, &level);
    if (it.dropped) it.dropped(count, registration, source, required, it.states[level]);
}

static void on_freed(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *state) {
    listener *it = state;
    if (it->freed) it->freed(registration, t_cb_safety_out(safety), it->freed_state);
    free(it);
}

int mpich_T_event_register_callback(MPI_T_event_registration registration, int safety, int info, void *state,
                                    MPI_T_event_cb_function *callback) {
    int code = PMPI_T_event_callback_set_info(registration, t_cb_safety_in(safety), Info_in(info));
    if (code) return code_out(code);
    listener *it = *find(registration);
    it->callbacks[safety] = callback;
    it->states[safety] = state;
    pthread_mutex_unlock(&lock);
    return code_out(PMPI_T_event_register_callback(registration, t_cb_safety_in(safety), Info_in(info), it,
                                                   callback ? on_event : NULL));
}

int mpich_T_event_set_dropped_handler(MPI_T_event_registration registration, MPI_T_event_dropped_cb_function *dropped) {
    int code = PMPI_T_event_set_dropped_handler(registration, on_dropped);
    if (code) return code_out(code);
    (*find(registration))->dropped = dropped;
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

int mpich_T_event_handle_free(MPI_T_event_registration registration, void *state, MPI_T_event_free_cb_function *freed) {
    listener **place = find(registration), *it = *place;
    *place = it->next;
    it->freed = freed;
    it->freed_state = state;
    pthread_mutex_unlock(&lock);
    int code = PMPI_T_event_handle_free(registration, it, on_freed);
    if (code) free(it);
    return code_out(code);
}
