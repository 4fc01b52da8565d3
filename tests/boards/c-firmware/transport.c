/* The transport alone, as rank 1 of 2. Rank 0 is tests/boards/transport_peer.rs, on Linux. */
#include <ht_transport.h>

#include "board.h"

enum { REGION_SIZE = 8192, LAST = 255 };

static uintptr_t storage[HT_TRANSPORT_WORDS(0)], queue[HT_QUEUE_WORDS(2, 3)];
static unsigned char bytes[1024];
static int cleaned, invalidated;

static void stop(int code, const char *message)
{
    board_print(message);
    board_print("\n");
    board_exit(code);
}

#define CHECK(condition) ((condition) ? (void)0 : stop(1, "failed: " #condition))

static void clean(const void *start, size_t length)
{
    cleaned |= start != NULL && length > 0;
}

static void invalidate(const void *start, size_t length)
{
    invalidated |= start != NULL && length > 0;
}

#define REFUSED(change, code)                                           \
    do {                                                                \
        HT_Platform bad = *platform;                                    \
        HT_Transport *transport = (HT_Transport *)storage;              \
        bad.change;                                                     \
        CHECK(HT_Open(&bad, &transport) == code && transport == NULL);  \
    } while (0)

static void bad_platforms(const HT_Platform *platform)
{
    HT_Transport *unset;
    CHECK(HT_Open(NULL, &unset) == HT_ERR_NULL && HT_Open(platform, NULL) == HT_ERR_NULL);
    REFUSED(version = 0, HT_ERR_VERSION);
    REFUSED(flags = 8, HT_ERR_FLAGS);
    REFUSED(flags = HT_ALL_RING, HT_ERR_CALLBACK);
    REFUSED(now = NULL, HT_ERR_CALLBACK);
    REFUSED(abort = NULL, HT_ERR_CALLBACK);
    REFUSED(clean = NULL, HT_ERR_CALLBACK);
    REFUSED(rank = 2, HT_ERR_RANK);
    REFUSED(region = NULL, HT_ERR_REGION);
    REFUSED(region = (char *)bad.region + 4, HT_ERR_REGION);
    REFUSED(region_size = 1024, HT_ERR_REGION);
    REFUSED(storage = NULL, HT_ERR_STORAGE);
    REFUSED(storage = (char *)storage + 1, HT_ERR_STORAGE);
    REFUSED(storage_size = 64, HT_ERR_STORAGE);
    REFUSED(ranks = 9; bad.region_size = 1 << 20, HT_ERR_BUILD);
}

static void bad_calls(HT_Transport *transport, size_t longest)
{
    HT_Frame frame;
    CHECK(HT_Send(NULL, 0, 0, bytes, 1, 0) == HT_ERR_NULL);
    CHECK(HT_Send(transport, 0, 0, NULL, 1, 0) == HT_ERR_NULL);
    CHECK(HT_Send(transport, 2, 0, bytes, 1, 0) == HT_ERR_RANK);
    CHECK(HT_Send(transport, 0, 256, bytes, 1, 0) == HT_ERR_KIND);
    CHECK(HT_Send(transport, 0, 0, bytes, longest + 1, 0) == HT_ERR_TOO_LONG);
    CHECK(HT_Send(transport, 0, 0, bytes, SIZE_MAX, 0) == HT_ERR_TOO_LONG);
    CHECK(HT_Receive(transport, NULL, 1, &frame, 0) == HT_ERR_NULL);
    CHECK(HT_Receive(transport, bytes, 1, NULL, 0) == HT_ERR_NULL);
    CHECK(HT_Receive_kind(transport, 3, bytes, 1, &frame, 0) == HT_ERR_KIND);
    CHECK(HT_Open_queue(transport, 3, queue, 4) == HT_ERR_STORAGE);
    CHECK(HT_Check_link(transport, 2) == HT_ERR_RANK);
    CHECK(HT_Max_length(transport, NULL) == HT_ERR_NULL);
    CHECK(HT_Set_lock(transport, NULL, NULL) == HT_ERR_NULL);

    uint64_t start = board_microseconds();
    CHECK(HT_Receive(transport, bytes, 1, &frame, 30000) == HT_ERR_TIMEOUT);
    CHECK(board_microseconds() - start >= 30000);
}

/* The peer sends each frame back with its bytes reversed, and its kind one higher. */
static void echoes(HT_Transport *transport, size_t longest)
{
    for (size_t length = 0; length <= longest; length += length < 64 ? 1 : 32) {
        HT_Frame frame;
        for (size_t i = 0; i < length; i++)
            bytes[i] = (unsigned char)(i + length);
        CHECK(HT_Send(transport, 0, length % 200, bytes, length, HT_FOREVER) == HT_OK);
        if (length > 0) {
            CHECK(HT_Receive(transport, bytes, length - 1, &frame, HT_FOREVER) == HT_ERR_TOO_LONG);
            CHECK(frame.length == length);
        }
        CHECK(HT_Receive(transport, bytes, sizeof bytes, &frame, HT_FOREVER) == HT_OK);
        CHECK(frame.peer == 0 && frame.kind == length % 200 + 1 && frame.length == length);
        for (size_t i = 0; i < length; i++)
            CHECK(bytes[length - 1 - i] == (unsigned char)(i + length));
    }
}

/* The queue has room for the two frames that come before the one that is awaited. */
static void overtaking(HT_Transport *transport)
{
    HT_Frame frame;
    CHECK(HT_Open_queue(transport, 1, queue, sizeof queue) == HT_OK);
    CHECK(HT_Open_queue(transport, 1, queue, sizeof queue) == HT_ERR_KIND);
    CHECK(!HT_Send(transport, 0, 0, "abc", 3, HT_FOREVER));
    CHECK(!HT_Send(transport, 0, 0, "def", 3, HT_FOREVER));
    CHECK(!HT_Send(transport, 0, 5, NULL, 0, HT_FOREVER));
    CHECK(!HT_Receive(transport, NULL, 0, &frame, HT_FOREVER) && frame.kind == 6);
    CHECK(HT_Receive_kind(transport, 1, bytes, 2, &frame, 0) == HT_ERR_TOO_LONG);
    CHECK(!HT_Receive_kind(transport, 1, bytes, 3, &frame, 0) && bytes[0] == 'c');
    CHECK(!HT_Receive_kind(transport, 1, bytes, 3, &frame, 0) && bytes[2] == 'd');
    CHECK(HT_Receive_kind(transport, 1, bytes, 3, &frame, 0) == HT_ERR_TIMEOUT);
}

int main(void)
{
    const HT_Platform platform = {
        .version = HT_PLATFORM_VERSION,
        .flags = HT_NON_COHERENT,
        .rank = 1,
        .ranks = 2,
        .region = board_shared_memory(),
        .region_size = REGION_SIZE,
        .storage = storage,
        .storage_size = sizeof storage,
        .now = board_microseconds,
        .sleep = board_sleep,
        .abort = stop,
        .clean = clean,
        .invalidate = invalidate,
    };
    HT_Transport *transport;
    HT_Frame frame;
    size_t longest;
    bad_platforms(&platform);
    CHECK(HT_Open(&platform, &transport) == HT_OK);
    CHECK(HT_Connect(transport, 200000000) == HT_OK && HT_Check_link(transport, 0) == HT_OK);
    CHECK(HT_Max_length(transport, &longest) == HT_OK && longest == 256);
    bad_calls(transport, longest);
    echoes(transport, longest);
    overtaking(transport);
    CHECK(cleaned && invalidated);

    CHECK(HT_Send(transport, 0, LAST, NULL, 0, HT_FOREVER) == HT_OK);
    CHECK(HT_Close(transport) == HT_OK);
    CHECK(HT_Send(transport, 0, 0, NULL, 0, HT_FOREVER) == HT_ERR_CLOSED);
    CHECK(HT_Receive(transport, NULL, 0, &frame, HT_FOREVER) == HT_ERR_CLOSED);
    board_print("the C transport is done\n");
    return 0;
}
