/* The calling core as one of two ranks. */
#include <ht_platform.h>

#include "board.h"

static inline HT_Platform describe_core(void *storage, size_t storage_size)
{
    return (HT_Platform){
        .version = HT_PLATFORM_VERSION,
        .rank = board_core(),
        .ranks = 2,
        .region = HT_REGION,
        .region_size = sizeof HT_REGION,
        .storage = storage,
        .storage_size = storage_size,
        .now = board_microseconds,
        .abort = board_abort,
        .sleep = board_sleep,
        .ring = board_ring,
    };
}
