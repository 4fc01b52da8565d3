/* Rank 1 of 2. Rank 0 is `with_c_firmware` in tests/boards/checks.rs. */
#include <ht_platform.h>
#include <mpi.h>

#include "board.h"

enum { REGION_SIZE = 8192, COUNT = 4096, TAG = 7 };

static _Alignas(16) unsigned char storage[16384];
static int32_t numbers[COUNT];

static void stop(int code, const char *message)
{
    board_print(message);
    board_print("\n");
    board_exit(code);
}

#define CHECK(condition) ((condition) ? (void)0 : stop(1, "failed: " #condition))

int main(void)
{
    const HT_Platform platform = {
        .version = HT_PLATFORM_VERSION,
        .rank = 1,
        .ranks = 2,
        .region = board_shared_memory(),
        .region_size = REGION_SIZE,
        .storage = storage,
        .storage_size = sizeof storage,
        .now = board_microseconds,
        .sleep = board_sleep,
        .abort = stop,
    };
    HT_Set_platform(&platform);
    MPI_Init(NULL, NULL);

    MPI_Status status;
    int count;
    MPI_Recv(numbers, COUNT, MPI_INT32_T, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_INT32_T, &count);
    CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == TAG && count == COUNT);
    for (int32_t i = 0; i < COUNT; i++) {
        CHECK(numbers[i] == i);
        numbers[i] *= -3;
    }

    MPI_Request request;
    MPI_Isend(numbers, COUNT, MPI_INT32_T, 0, TAG, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    int32_t mine = 2, sum;
    MPI_Allreduce(&mine, &sum, 1, MPI_INT32_T, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == 42);

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Send(&mine, 1, MPI_INT32_T, 2, TAG, MPI_COMM_WORLD), &count);
    CHECK(count == MPI_ERR_RANK);

    MPI_Finalize();
    board_print("the C firmware is done\n");
    return 0;
}
