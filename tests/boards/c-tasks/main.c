/* Five tasks on core 0 block on their own receives. Core 1 serves them from a plain loop. */
#include <ht_transport.h>
#include <stdbool.h>

#include "board.h"
#include "scheduler.h"

enum kind { STOP, FIRST_CLIENT, SECOND_CLIENT, SILENCE, SAMPLE };
enum { ROUNDS = 50, SAMPLES_PER_ROUND = 3, LONGEST = 256, SILENT_MICROSECONDS = 20000 };

#define CHECK(condition) ((condition) ? (void)0 : board_abort(1, "failed: " #condition "\n"))

static HT_Transport *transport;

/* ---- What HT needs from an RTOS, beside its mutex. ---- */

static uint64_t now(void)
{
    return (uint64_t)tick_count() * MICROSECONDS_PER_TICK;
}

static void sleep(uint32_t microseconds)
{
    task_wait(microseconds / MICROSECONDS_PER_TICK + 1);
}

void doorbell_handler(void)
{
    board_clear_doorbell();
    tasks_notify();
}

/* ---- Core 0. ---- */

static uint8_t pattern(enum kind kind, uint32_t round, size_t index)
{
    return (uint8_t)(kind * 101 + round * 7 + index);
}

/* The most urgent task waits from the start, for the very last frame. */
static void supervisor(void)
{
    uint32_t rounds;
    HT_Frame frame;
    CHECK(HT_Receive_kind(transport, STOP, &rounds, sizeof rounds, &frame, HT_FOREVER) == HT_OK);
    CHECK(frame.peer == 1 && frame.length == sizeof rounds && rounds == ROUNDS);
}

static void client(enum kind kind)
{
    uint8_t bytes[LONGEST];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        size_t length = (round * 37 + kind) % (LONGEST + 1);
        HT_Frame frame;
        for (size_t i = 0; i < length; i++)
            bytes[i] = pattern(kind, round, i);
        CHECK(HT_Send(transport, 1, kind, bytes, length, HT_FOREVER) == HT_OK);
        CHECK(HT_Receive_kind(transport, kind, bytes, sizeof bytes, &frame, HT_FOREVER) == HT_OK);
        CHECK(frame.kind == kind && frame.length == length);
        for (size_t i = 0; i < length; i++)
            CHECK((bytes[i] ^ pattern(kind, round, i)) == 0xff);
    }
}

static void first_client(void)
{
    client(FIRST_CLIENT);
}

static void second_client(void)
{
    client(SECOND_CLIENT);
}

/* Nothing comes for it, and the others' frames do not cut its wait short. */
static void listener(void)
{
    uint64_t start = now();
    HT_Frame frame;
    int code = HT_Receive_kind(transport, SILENCE, NULL, 0, &frame, SILENT_MICROSECONDS);
    CHECK(code == HT_ERR_TIMEOUT && now() - start >= SILENT_MICROSECONDS);
}

/* It is slow, and its queue is short, so core 1 has to wait for it. No sample is lost. */
static void logger(void)
{
    for (uint32_t expected = 0; expected < ROUNDS * SAMPLES_PER_ROUND; expected++) {
        uint32_t sample;
        HT_Frame frame;
        task_delay(2);
        CHECK(HT_Receive_kind(transport, SAMPLE, &sample, 4, &frame, HT_FOREVER) == HT_OK);
        CHECK(sample == expected);
    }
}

static int run_tasks(void)
{
    static uintptr_t queues[SAMPLE][HT_QUEUE_WORDS(1, LONGEST)], samples[HT_QUEUE_WORDS(1, 4)];
    for (uint32_t kind = 0; kind < SAMPLE; kind++)
        CHECK(HT_Open_queue(transport, kind, queues[kind], sizeof queues[kind]) == HT_OK);
    CHECK(HT_Open_queue(transport, SAMPLE, samples, sizeof samples) == HT_OK);
    CHECK(HT_Set_lock(transport, mutex_lock, mutex_unlock) == HT_OK);

    task_add(supervisor);
    task_add(first_client);
    task_add(second_client);
    task_add(listener);
    task_add(logger);
    board_listen_to_doorbell();
    CHECK(tasks_run(30000) == 0);
    board_print("all five tasks are done\n");
    return 0;
}

/* ---- Core 1. ---- */

/* It answers only once both clients have asked, so both are blocked at the same time. */
static int serve(void)
{
    uint32_t round, sample = 0;
    for (round = 0; round < ROUNDS; round++) {
        uint8_t bytes[2][LONGEST];
        HT_Frame frames[2];
        for (int i = 0; i < 2; i++)
            CHECK(HT_Receive(transport, bytes[i], LONGEST, &frames[i], HT_FOREVER) == HT_OK);
        CHECK(frames[0].kind != frames[1].kind);
        for (int i = 0; i < SAMPLES_PER_ROUND; i++, sample++)
            CHECK(HT_Send(transport, 0, SAMPLE, &sample, sizeof sample, HT_FOREVER) == HT_OK);
        for (int i = 1; i >= 0; i--) {
            for (size_t at = 0; at < frames[i].length; at++)
                bytes[i][at] ^= 0xff;
            CHECK(!HT_Send(transport, 0, frames[i].kind, bytes[i], frames[i].length, HT_FOREVER));
        }
    }
    return HT_Send(transport, 0, STOP, &round, sizeof round, HT_FOREVER);
}

int main(void)
{
    static uintptr_t storage[HT_TRANSPORT_WORDS(2)];
    const bool has_tasks = board_core() == 0;
    const HT_Platform platform = {
        .version = HT_PLATFORM_VERSION,
        .flags = HT_ALL_RING,
        .rank = board_core(),
        .ranks = 2,
        .region = HT_REGION,
        .region_size = sizeof HT_REGION,
        .storage = storage,
        .storage_size = sizeof storage,
        .now = has_tasks ? now : board_microseconds,
        .sleep = has_tasks ? sleep : board_sleep,
        .ring = board_ring,
        .abort = board_abort,
    };
    CHECK(HT_Open(&platform, &transport) == HT_OK);
    return has_tasks ? run_tasks() : serve();
}
