/* Frames between the cores of a chip, with no MPI, C library or heap. See docs/c-firmware.md.
 *
 * Each function returns HT_OK or a code from ht_platform.h. No interrupt may call one. */
#ifndef HT_TRANSPORT_H
#define HT_TRANSPORT_H

#include "ht_platform.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One rank's end of the links to all ranks. It lies in the platform's `storage`. */
typedef struct HT_Transport HT_Transport;

/* The length of a uintptr_t array that is enough for `storage`. `built_ranks` is the library's
 * HT_BUILD_RANKS, or 0 if it was built without: then it takes up to 8 ranks. */
#define HT_TRANSPORT_WORDS(built_ranks) ((built_ranks) ? 64 + 10 * (built_ranks) : 164)

/* A timeout is in microseconds, or is this. With 0 a call tries once. */
#define HT_FOREVER UINT32_MAX

typedef struct {
    uint32_t peer;
    uint32_t kind;
    size_t length;
} HT_Frame;

/* Starts this rank, without waiting for the others. It copies `platform`. */
int HT_Open(const HT_Platform *platform, HT_Transport **transport);

/* Waits until the links to all ranks are up. A link also comes up while both of its ranks send
 * or receive. */
int HT_Connect(HT_Transport *transport, uint32_t timeout);

/* HT_OK if the link to `peer` is up, HT_ERR_TIMEOUT if it is not up yet, or why it has failed. */
int HT_Check_link(HT_Transport *transport, uint32_t peer);

/* Gives the most bytes in a frame: 256 or more. */
int HT_Max_length(HT_Transport *transport, size_t *length);

/* Waits for room, and copies `data` into a frame. `kind`, from 0 to 255, is yours to choose.
 * Frames to one peer arrive in order. */
int HT_Send(HT_Transport *transport, uint32_t peer, uint32_t kind, const void *data, size_t length,
            uint32_t timeout);

/* Waits for a frame from any peer, of any kind that has no queue, and copies it into `buffer`.
 * With HT_ERR_TOO_LONG, it stays where it is and `frame->length` is its length. With the error of
 * a link, `frame->peer` is the rank at fault. */
int HT_Receive(HT_Transport *transport, void *buffer, size_t size, HT_Frame *frame,
               uint32_t timeout);

/* From now on the frames of this kind go only to HT_Receive_kind. Those that come while no call
 * waits for them are kept in `memory`, so that they do not hold up the frames behind them. The
 * memory is aligned for a pointer, and is HT's until HT_Close. */
int HT_Open_queue(HT_Transport *transport, uint32_t kind, void *memory, size_t size);

/* The length of a uintptr_t array that keeps so many frames of `length` bytes. */
#define HT_QUEUE_WORDS(frames, length) (5 + ((frames) * ((length) + 4)) / sizeof(uintptr_t) + 1)

/* HT_Receive for one kind, which has a queue. */
int HT_Receive_kind(HT_Transport *transport, uint32_t kind, void *buffer, size_t size,
                    HT_Frame *frame, uint32_t timeout);

/* Lets several tasks use the transport at once. Call it before the second one does. HT holds this
 * mutex while it works, and never while it sleeps. The doorbell must wake all those tasks. */
int HT_Set_lock(HT_Transport *transport, void (*lock)(void), void (*unlock)(void));

/* Sets a function, or null, that hears when a link fails; the call that finds it out still gives
 * the error. It runs inside that call, and must not call HT. All of a program's transports that
 * have one share the latest. */
int HT_Set_error_callback(HT_Transport *transport, void (*callback)(int code, uint32_t peer));

/* Leaves the job. What was sent stays readable. Sends and receives, also those that wait,
 * give HT_ERR_CLOSED. Once no call is left, the storage and the queues' memory are yours again. */
int HT_Close(HT_Transport *transport);

#ifdef __cplusplus
}
#endif

#endif
