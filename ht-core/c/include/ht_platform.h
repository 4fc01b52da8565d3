/* How C firmware describes its machine to HT: to the transport (ht_transport.h) or to MPI (mpi.h).
 * Not for Linux programs. No callback may call HT. */
#ifndef HT_PLATFORM_H
#define HT_PLATFORM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HT_PLATFORM_VERSION 1

/* The region is cached without coherence: `clean` and `invalidate` are needed. This flag and the
 * next need a library that was built with the feature `special-memory`. */
#define HT_NON_COHERENT 1u
/* The region faults on unaligned access. */
#define HT_ALIGNED_ONLY 2u
/* Every rank has `ring`. Without this flag HT sleeps for 10 ms at most, and then looks for news. */
#define HT_ALL_RING 4u

typedef struct {
    uint32_t version; /* HT_PLATFORM_VERSION */
    uint32_t flags;
    uint32_t rank;
    uint32_t ranks;

    /* The memory that all ranks share, aligned to 64 bytes. Every rank gives the same size. */
    void *region;
    size_t region_size;

    /* This rank's own memory: the transport's state, or MPI's queues, requests and handles. */
    void *storage;
    size_t storage_size;

    /* Microseconds since some fixed moment. */
    uint64_t (*now)(void);

    /* Ends this rank, and the job if it can. It must not return. `message` may be empty. */
    void (*abort)(int code, const char *message);

    /* Optional. Waits until this rank's doorbell rings, for `microseconds` at most. It must return
     * at once if the doorbell has rung since it last returned to the calling task, and it may
     * return early. Without it, HT polls. */
    void (*sleep)(uint32_t microseconds);

    /* Optional. Rings the doorbell of `rank`, which may be this one. */
    void (*ring)(uint32_t rank);

    /* With HT_NON_COHERENT: write back, and drop, the cache lines of a range. */
    void (*clean)(const void *start, size_t length);
    void (*invalidate)(const void *start, size_t length);
} HT_Platform;

/* What the transport's functions return. */
enum {
    HT_OK = 0,
    HT_ERR_TIMEOUT = 1,
    HT_ERR_TOO_LONG = 2, /* for a frame, or for the buffer */
    HT_ERR_NULL = 3,     /* a pointer that is needed is null */
    HT_ERR_RANK = 4,     /* a rank is not below `ranks` */
    HT_ERR_KIND = 5,     /* a kind is above 255, has no queue, or has one already */

    /* The link to a peer. */
    HT_ERR_RESET = 6,   /* it has booted again: frames on their way are lost, and later ones pass */
    HT_ERR_CORRUPT = 7, /* it wrote invalid data */
    HT_ERR_LAYOUT = 8,  /* it has another `ranks` or `region_size` */
    HT_ERR_FORMAT = 9,  /* it has no format version in common with this rank */
    HT_ERR_CLOSED = 10, /* HT_Close has been called */

    /* The HT_Platform. */
    HT_ERR_VERSION = 11,  /* `version` is not the library's */
    HT_ERR_FLAGS = 12,    /* a flag is unknown, or needs the feature `special-memory` */
    HT_ERR_CALLBACK = 13, /* `now`, `abort` or a callback that a flag needs is null */
    HT_ERR_REGION = 14,   /* the region is null, is not aligned, or is too small for `ranks` */
    HT_ERR_STORAGE = 15,  /* storage, or a queue's memory, is null, not aligned or too small */
    HT_ERR_BUILD = 16,    /* the library was built for another `ranks` or `region_size` */

    HT_ERR_INTERNAL = 17 /* a bug in HT; `abort` may get it too */
};

/* For MPI. Call it once, before any MPI function. It copies `platform`. It returns MPI_SUCCESS, or
 * MPI_ERR_ARG after giving the reason, one of the codes above, in the message for `abort`, if there
 * is one to call. */
int HT_Set_platform(const HT_Platform *platform);

#ifdef __cplusplus
}
#endif

#endif
