/* What window memory costs, where it lies, and what a forked child sees of it. */
#define _GNU_SOURCE
#include "fork.h"
#include <stdint.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define WORLD MPI_COMM_WORLD

/* A field of /proc/self/status, in bytes. */
static long long status(const char *name)
{
    char line[256];
    long long kib = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, name, strlen(name)))
            kib = atoll(line + strlen(name) + 1);
    fclose(file);
    CHECK(kib >= 0);
    return kib << 10;
}

/* The bytes of the region's file that have pages. */
static long long touched(void)
{
    for (int file = 0;; file++) {
        char path[64], target[64] = "";
        struct stat facts;
        CHECK(file < 1024);
        sprintf(path, "/proc/self/fd/%d", file);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "ht-region")) {
            CHECK_EQ(fstat(file, &facts), 0);
            return facts.st_blocks * 512LL;
        }
    }
}

static void only_what_is_asked_for_is_mapped_and_only_what_is_touched_is_taken(void)
{
    if (!is_one_machine()) return;
    long long mapped = status("VmSize"), before = touched();
#ifndef __SANITIZE_ADDRESS__ /* It reserves terabytes. */
    CHECK(mapped < 256 * MIB);
#endif
    char *mine, *last, *block;
    MPI_Win win;
    MPI_Aint bytes, large = 1200 * MIB;
    int unit;
    MPI_Win_allocate_shared(rank == size - 1 ? large : 0, 1, MPI_INFO_NULL, WORLD, &mine, &win);
    MPI_Alloc_mem(100 * MIB, MPI_INFO_NULL, &block);
    MPI_Win_shared_query(win, size - 1, &bytes, &unit, &last);
    CHECK_EQ(bytes, large);
    MPI_Win_fence(0, win);
    last[large - 1 - rank] = block[50 * MIB] = (char)(rank + 1);
    MPI_Win_fence(0, win);
    for (int peer = 0; peer < size; peer++)
        CHECK_EQ(last[large - 1 - peer], peer + 1);
    CHECK(touched() - before < 32 * MIB);
    MPI_Win_free(&win);
    MPI_Free_mem(block);
    CHECK(status("VmSize") - mapped < 16 * MIB);

    CHECK_FAILS(MPI_Alloc_mem((MPI_Aint)1 << 45, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
    CHECK_FAILS(MPI_Win_allocate(rank ? 8 : (MPI_Aint)1 << 45, 1, MPI_INFO_NULL, WORLD, &mine, &win),
                MPI_ERR_NO_MEM);
}

static void a_rank_that_cannot_map_a_window_fails_it_on_all(void)
{
    struct rlimit old, tight;
    char *mine;
    MPI_Win win;
    getrlimit(RLIMIT_AS, &old);
    tight = (struct rlimit){status("VmSize") + 64 * MIB, old.rlim_max};
    if (rank == size - 1)
        CHECK_EQ(setrlimit(RLIMIT_AS, &tight), 0);
    /* A rank maps only the parts of its own machine. */
    int owner = is_one_machine() ? 0 : size - 1;
    CHECK_FAILS(MPI_Win_allocate(rank != owner ? 8 : 128 * MIB, 1, MPI_INFO_NULL, WORLD, &mine, &win),
                MPI_ERR_NO_MEM);
    /* Together these are far above the limit. */
    for (int round = 0; round < 8; round++) {
        CHECK_EQ(MPI_Win_allocate(rank != owner ? 8 : 40 * MIB, 1, MPI_INFO_NULL, WORLD, &mine, &win), 0);
        MPI_Win_free(&win);
    }
    setrlimit(RLIMIT_AS, &old);
}

static void a_forked_child_has_a_copy(void)
{
    char *memory;
    MPI_Win win;
    int outcome;
    for (MPI_Aint bytes = 100; bytes < 100 * MIB; bytes *= 300) {
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
        check_fork(memory, bytes, 1);
        MPI_Free_mem(memory);
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &memory, &win);
        check_fork(memory, bytes, 0);
        MPI_Win_free(&win);
    }
    MPI_Win_allocate_shared(1, 1, MPI_INFO_NULL, is_one_machine() ? WORLD : MPI_COMM_SELF, &memory, &win);
    *memory = 1;
    if (fork() == 0)
        _exit(++*(volatile char *)memory);
    wait(&outcome);
    CHECK(outcome == 2 << 8 && *memory == 1);
    MPI_Win_free(&win);
}

static void check_hint(MPI_Win win, const char *key, const char *expected)
{
    MPI_Info info;
    char value[64];
    int length = sizeof value, found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    CHECK(expected ? found && !strcmp(value, expected) : !found);
    MPI_Info_free(&info);
}

static void alignment_and_hints(const char *text)
{
    const char *key = "mpi_minimum_memory_alignment", *apart = "alloc_shared_noncontig";
    uintptr_t align = atol(text);
    MPI_Info info;
    MPI_Win own, joined, parted;
    char *block, *mine, *next;
    int unit, first = size > 1;
    MPI_Aint bytes;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, text);
    MPI_Info_set(info, "unheard_of", "true");
    MPI_Alloc_mem(100, info, &block);
    CHECK_EQ((uintptr_t)block % align, 0);

    MPI_Win_allocate(100, 1, info, WORLD, &mine, &own);
    CHECK_EQ((uintptr_t)mine % align, 0);
    MPI_Win_fence(0, own);
    MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 96, 1, MPI_INT, own);
    MPI_Win_fence(0, own);
    CHECK_EQ(*(int *)(mine + 96), (rank + size - 1) % size);
    check_hint(own, key, text);
    check_hint(own, "mpi_memory_alloc_kinds", "mpi,system");
    MPI_Win_set_info(own, info);
    check_hint(own, "unheard_of", NULL);
    check_hint(own, apart, NULL);

    if (is_one_machine()) {
        /* The first rank that has memory is aligned, and the others follow it with no gap. */
        MPI_Win_allocate_shared(rank < first ? 0 : 300001, 1, info, WORLD, &mine, &joined);
        CHECK(rank != first || (uintptr_t)mine % align == 0);
        if (rank >= first) {
            MPI_Win_shared_query(joined, size - 1, &bytes, &unit, &next);
            CHECK(next == mine + (size - 1 - rank) * 300001);
        }
        check_hint(joined, apart, "false");

        if (rank == 0)
            MPI_Info_set(info, apart, "true");
        MPI_Win_allocate_shared(100, 1, info, WORLD, &mine, &parted);
        CHECK_EQ((uintptr_t)mine % align, 0);
        check_hint(parted, apart, "true");
        MPI_Win_free(&joined), MPI_Win_free(&parted);
    }
    MPI_Win_free(&own);
    MPI_Free_mem(block);

    MPI_Info_set(info, key, "48");
    CHECK_FAILS(MPI_Win_allocate(8, 1, info, WORLD, &mine, &own), MPI_ERR_INFO_VALUE);
    MPI_Info_free(&info);
}

/* More blocks than a process may have mappings, each attached, written and freed. */
static void many_blocks(void)
{
    enum { COUNT = 70000 };
    static int *blocks[COUNT];
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win);
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(MPI_Alloc_mem(4 + i % 200, MPI_INFO_NULL, &blocks[i]), 0);
        MPI_Win_attach(win, blocks[i], sizeof(int));
    }
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < COUNT; i++) {
        MPI_Put(&i, 1, MPI_INT, 0, (MPI_Aint)blocks[i], 1, MPI_INT, win);
        MPI_Win_flush(0, win);
    }
    MPI_Win_unlock_all(win);
    for (int step = 0; step < COUNT; step++) {
        int i = step * 9973LL % COUNT;
        CHECK_EQ(*blocks[i], i);
        MPI_Win_detach(win, blocks[i]);
        CHECK_EQ(MPI_Free_mem(blocks[i]), 0);
    }
    CHECK_FAILS(MPI_Free_mem(blocks[0]), MPI_ERR_BASE);
    MPI_Win_free(&win);
}

static void messages_from_and_to_window_memory(void)
{
    enum { COUNT = 700001 };
    int *out, *in, previous = (rank + size - 1) % size;
    MPI_Alloc_mem(COUNT * sizeof(int), MPI_INFO_NULL, &out);
    MPI_Alloc_mem(COUNT * sizeof(int), MPI_INFO_NULL, &in);
    for (int i = 0; i < COUNT; i++)
        out[i] = i * size + rank;
    MPI_Sendrecv(out + 1, COUNT - 1, MPI_INT, (rank + 1) % size, 0, in + 1, COUNT - 1, MPI_INT,
                 previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i < COUNT; i++)
        CHECK_EQ(in[i], i * size + previous);
    MPI_Free_mem(out), MPI_Free_mem(in);
}

int main(void)
{
    start();
    return_errors();
    only_what_is_asked_for_is_mapped_and_only_what_is_touched_is_taken();
    a_rank_that_cannot_map_a_window_fails_it_on_all();
    a_forked_child_has_a_copy();
    alignment_and_hints("4096");
    alignment_and_hints("2097152");
    messages_from_and_to_window_memory();
    if (rank == 0)
        many_blocks();
    MPI_Finalize();
    return 0;
}
