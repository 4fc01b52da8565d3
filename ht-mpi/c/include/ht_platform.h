/* How C firmware describes its machine to HT. Not for Linux programs. */
#ifndef HT_PLATFORM_H
#define HT_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HT_PLATFORM_VERSION 1

/* The region is cached without coherence: `clean` and `invalidate` are needed. */
#define HT_NON_COHERENT 1u
/* The region faults on unaligned access. */
#define HT_ALIGNED_ONLY 2u

typedef struct {
    uint32_t version; /* HT_PLATFORM_VERSION */
    uint32_t flags;
    uint32_t rank;
    uint32_t ranks;

    /* The memory that all ranks share, aligned to 64 bytes. Every rank gives the same size. */
    void *region;
    size_t region_size;

    /* This rank's own memory for queues, requests and handles. */
    void *storage;
    size_t storage_size;

    /* Microseconds since some fixed moment. */
    uint64_t (*now)(void);

    /* Ends this rank, and the job if it can. It must not return. `message` may be empty. */
    void (*abort)(int code, const char *message);

    /* Optional. Waits until this rank's doorbell rings, for `microseconds` at most. It must
     * return at once if the doorbell has rung since it last returned. Without it, HT polls. */
    void (*sleep)(uint32_t microseconds);

    /* Optional. Rings the doorbell of `rank`. */
    void (*ring)(uint32_t rank);

    /* With HT_NON_COHERENT: write back, and drop, the cache lines of a range. */
    void (*clean)(const void *start, size_t length);
    void (*invalidate)(const void *start, size_t length);
} HT_Platform;

/* Call it once, before any MPI function. It copies `platform`. It returns MPI_SUCCESS, or
 * MPI_ERR_ARG after giving the reason to `abort`, if there is one to call. */
int HT_Set_platform(const HT_Platform *platform);

#ifdef __cplusplus
}
#endif

#endif
