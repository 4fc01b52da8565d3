/* Assertions for the C tests. A failure names its line and ends the job. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef OWN_WORLD
/* The predefined one, even after across_jobs.h. */
#define OWN_WORLD MPI_COMM_WORLD
#endif

static int rank, size;

static inline void check_equal(long long actual, long long expected, const char *what,
                               const char *file, int line)
{
    if (actual != expected) {
        fprintf(stderr, "%s:%d: rank %d: %s is %lld, not %lld\n", file, line, rank, what, actual,
                expected);
        exit(1);
    }
}

static inline int class_of(int code)
{
    int error_class = -1;
    MPI_Error_class(code, &error_class);
    return error_class;
}

#define CHECK_EQ(actual, expected) check_equal(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
/* The call returns an error of this class. See return_errors. */
#define CHECK_FAILS(call, error_class) CHECK_EQ(class_of(call), error_class)

/* Starts MPI and sets `rank` and `size`. */
static inline void start(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
}

/* The last rank with this one's processor name, and how many have it. Collective. */
static inline int ranks_on_this_machine(int *last)
{
    char (*names)[MPI_MAX_PROCESSOR_NAME] = calloc(size, sizeof *names);
    int count = 0, length;
    MPI_Get_processor_name(names[rank], &length);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_CHAR, names, sizeof *names, MPI_CHAR, MPI_COMM_WORLD);
    for (int peer = 0; peer < size; peer++)
        if (!strcmp(names[peer], names[rank])) count++, *last = peer;
    free(names);
    return count;
}

/* Collective. */
static inline int is_one_machine(void) { return ranks_on_this_machine(&(int){0}) == size; }

static inline void return_errors(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(OWN_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

#endif
