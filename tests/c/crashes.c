/* Programs in which rank 1 fails. Given a third argument, each becomes its correct twin.
 * The second is a size in bytes, or an exit code. */
#define _GNU_SOURCE
#include "check.h"

#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int faulty, number;

/* On the faulty rank, the last page of the buffer is not accessible. */
static char *buffer(int length)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), whole = (length + page - 1) / page * page;
    char *start = mmap(NULL, whole, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    if (faulty) {
        mprotect(start + whole - page, page, PROT_NONE);
        printf("address %p\n", (void *)start);
    }
    return start;
}

static void transfer(int sender)
{
    if (rank == sender)
        MPI_Send(buffer(number), number, MPI_CHAR, 1 - rank, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(buffer(number), number, MPI_CHAR, sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void bad_send(void) { transfer(1); }
static void bad_receive(void) { transfer(0); }

/* The fault comes in a later call than the one that was given the buffer, and many buffers later. */
static void bad_request(void)
{
    enum { OTHERS = 1000 };
    static MPI_Request requests[1 + OTHERS];
    static int values[OTHERS];
    if (rank == 1) {
        MPI_Irecv(buffer(number), number, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &requests[OTHERS]);
        for (int i = 0; i < OTHERS; i++)
            MPI_Irecv(&values[i], 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[i]);
        MPI_Send(NULL, 0, MPI_INT, 0, 2, MPI_COMM_WORLD);
        MPI_Waitall(1 + OTHERS, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < OTHERS; i++)
            MPI_Send(&i, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
        MPI_Send(buffer(number), number, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    }
}

static void gather_from_pointer(void)
{
    char *part = calloc(number, 1), *all = calloc(size, number);
    MPI_Gather(faulty ? (void *)&part : part, number, MPI_CHAR, all, number, MPI_CHAR, 0,
               MPI_COMM_WORLD);
    free(part);
    free(all);
}

/* This one overwrites the stack, all the way to its end. */
static void gather_into_pointer(void)
{
    char *part = calloc(number, 1), *all = calloc(size, number);
    MPI_Gather(part, number, MPI_CHAR, faulty ? (void *)&all : all, number, MPI_CHAR, 1,
               MPI_COMM_WORLD);
    free(part);
    free(all);
}

static void bad_reduction(void)
{
    char *sums = calloc(number, 1);
    MPI_Allreduce(buffer(number), sums, number / sizeof(int), MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    free(sums);
}

static void bad_origin(void)
{
    char *base;
    MPI_Win window;
    MPI_Win_allocate(number, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_fence(0, window);
    MPI_Put(buffer(number), number, MPI_CHAR, 1 - rank, 0, number, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

/* The window's memory is the program's own if `lent`. */
static void bad_atomic(int swaps, int lent)
{
    long one = 1, mine = 0, *base;
    MPI_Win window;
    if (lent)
        MPI_Win_create(&mine, sizeof mine, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    else
        MPI_Win_allocate(sizeof one, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_fence(0, window);
    if (swaps)
        MPI_Compare_and_swap(&one, buffer(number), &mine, MPI_LONG, 1 - rank, 0, window);
    else
        MPI_Fetch_and_op(&one, buffer(number), MPI_LONG, 1 - rank, 0, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

static void bad_result(void) { bad_atomic(0, 0); }
static void bad_served_result(void) { bad_atomic(0, 1); }
static void bad_compare(void) { bad_atomic(1, 0); }

static void bad_window(void)
{
    char *data = calloc(number, 1);
    MPI_Win window;
    MPI_Win_create(buffer(number), number, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(data, number, MPI_CHAR, 1 - rank, 0, number, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    free(data);
}

static void alone(void)
{
    char *good = buffer(number);
    faulty = 1;
    MPI_Sendrecv(buffer(number), number, MPI_CHAR, 0, 0, good, number, MPI_CHAR, 0, 0,
                 MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void own_bug(void)
{
    char *stale = buffer(number);
    MPI_Barrier(MPI_COMM_WORLD);
    *(volatile char *)stale = 1;
}

static sigjmp_buf recovery;

static void recover(int signal)
{
    siglongjmp(recovery, signal);
}

/* Correct: the handler that was there before MPI_Init still gets its signal. */
static void own_handler(void)
{
    if (!sigsetjmp(recovery, 1)) {
        *(volatile char *)buffer(1) = 1;
        CHECK(!faulty);
    }
}

static void aborts(void)
{
    if (faulty)
        MPI_Abort(MPI_COMM_WORLD, number);
}

static void exits(void)
{
    if (faulty)
        exit(number);
}

static void asserts(void)
{
    if (faulty)
        abort();
}

static void is_killed(void)
{
    if (faulty)
        alarm(1);
    if (faulty)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (number)
        pause();
}

/* The others finish their work all the same. */
static void fails_late(void)
{
    MPI_Finalize();
    if (!faulty) {
        sleep(1);
        printf("finished\n");
    }
    exit(faulty ? number : 0);
}

/* Traffic of every kind, until it is killed. */
static void chatters(void)
{
    static char out[1 << 20], in[1 << 20];
    printf("pid %d is up\n", getpid());
    for (int length = 1, sum;; length = length < (1 << 20) ? length * 4 : 1) {
        MPI_Sendrecv(out, length, MPI_CHAR, (rank + 1) % size, 0, in, length, MPI_CHAR,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
}

static char *region(void)
{
    char line[512];
    void *start = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (!start && fgets(line, sizeof line, maps))
        if (strstr(line, "ht-region") && strstr(line, " 00000000 "))
            sscanf(line, "%p", &start);
    fclose(maps);
    CHECK(start);
    return start;
}

/* A stray write makes a message in the ring point to a fragment far outside the region. */
static void corrupts(void)
{
    char text[8] = "needle";
    if (rank == 1) {
        /* Until then an earlier call may be reading the ring. */
        while (rmdir("outside") != 0)
            usleep(1000);
        MPI_Send(text, sizeof text, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        char *found = memmem(region(), 1 << 20, text, sizeof text);
        CHECK(found);
        uint32_t *slot = (uint32_t *)((uintptr_t)found & ~(uintptr_t)63);
        if (faulty) {
            slot[0] |= 1 << 30;
            slot[14] = slot[15] = INT32_MAX;
        }
        mkdir("sent", 0700);
    } else {
        mkdir("outside", 0700);
        while (rmdir("sent") != 0)
            usleep(1000);
        MPI_Recv(text, sizeof text, MPI_CHAR, number < 0 ? MPI_ANY_SOURCE : number, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* A stray write fills the rank's status lines with one byte, and then the rank dies. */
static void scribbles(void)
{
    if (!faulty)
        return;
    MPI_Comm_test_inter(MPI_COMM_WORLD, &(int){0});
    char *found = memmem(region(), 1 << 16, "MPI_Comm_test_inter", 19);
    CHECK(found);
    memset((char *)((uintptr_t)found & ~(uintptr_t)63), number, 256);
    raise(SIGKILL);
}

#define CASE(name) {#name, name}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(bad_send),   CASE(bad_receive),         CASE(bad_request),
                 CASE(bad_origin), CASE(gather_from_pointer), CASE(gather_into_pointer),
                 CASE(bad_window), CASE(bad_reduction),       CASE(own_bug),
                 CASE(aborts),     CASE(own_handler),         CASE(exits),
                 CASE(asserts),    CASE(is_killed),           CASE(fails_late),
                 CASE(chatters),   CASE(corrupts),            CASE(alone),
                 CASE(scribbles),
                 CASE(bad_result), CASE(bad_served_result),   CASE(bad_compare)};
    if (!strcmp(argv[1], "own_handler"))
        signal(SIGSEGV, recover);
    start();
    number = atoi(argv[2]);
    faulty = argc == 3 && rank == 1;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            MPI_Barrier(MPI_COMM_WORLD);
            return MPI_Finalize();
        }
    }
    return 99;
}
