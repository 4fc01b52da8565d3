/* MPI_THREAD_MULTIPLE: threads that communicate and make and free objects at the same time. */
#include <pthread.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 300, LARGE = 20000 };

static MPI_Comm own[THREADS];

static void *exchange(void *argument)
{
    int thread = (int)(MPI_Aint)argument, is_main, sum;
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    int *out = calloc(LARGE, sizeof(int)), *in = calloc(LARGE, sizeof(int));
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    for (int round = 0; round < ROUNDS; round++) {
        int count = round % 10 ? 1 : LARGE;
        MPI_Request requests[2];
        MPI_Datatype type;
        MPI_Type_contiguous(count, MPI_INT, &type);
        MPI_Type_commit(&type);
        out[count - 1] = round * THREADS + thread;
        MPI_Irecv(in, 1, type, left, thread, MPI_COMM_WORLD, &requests[0]);
        MPI_Issend(out, 1, type, right, thread, MPI_COMM_WORLD, &requests[1]);
        MPI_Type_free(&type);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_EQ(in[count - 1], out[count - 1]);
        if (round % 50 == 0) {
            MPI_Comm copy;
            MPI_Comm_dup(own[thread], &copy);
            MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, copy);
            CHECK_EQ(sum, thread * size);
            MPI_Comm_free(&copy);
        }
    }
    free(in);
    free(out);
    return NULL;
}

static int query(void *state, MPI_Status *status)
{
    (void)state, (void)status;
    return MPI_SUCCESS;
}

static int release(void *state)
{
    (void)state;
    return MPI_SUCCESS;
}

static int cancel(void *state, int complete)
{
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

/* Ends the main thread's two waits, each after it has had time to fall asleep. */
static void *wake_main(void *request)
{
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    MPI_Grequest_complete(request);
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    MPI_Send(&size, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    MPI_Request request;
    int provided, value;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &own[i]);
    for (MPI_Aint i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, exchange, (void *)i);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        MPI_Comm_free(&own[i]);
    }

    MPI_Grequest_start(query, release, cancel, NULL, &request);
    pthread_create(&threads[0], NULL, wake_main, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_EQ(value, size);
    pthread_join(threads[0], NULL);
    return MPI_Finalize();
}
