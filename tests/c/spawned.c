/* Spawns two ranks, which end as the argument says. */
#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "check.h"

static const char *mode;
static char **arguments;

static int is(const char *name) { return !strcmp(mode, name); }

static MPI_Comm spawn(int ranks)
{
    MPI_Comm children;
    int code = MPI_Comm_spawn(arguments[0], arguments + 1, ranks, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children,
                              MPI_ERRCODES_IGNORE);
    if (code != MPI_SUCCESS) {
        CHECK_EQ(class_of(code), MPI_ERR_SPAWN);
        puts("the spawn has failed");
        exit(MPI_Finalize());
    }
    return children;
}

/* Enough for the merged communicator to claim slots, and a window. */
static void work(MPI_Comm inter, int is_child)
{
    static int data[50000];
    MPI_Comm all;
    MPI_Win win;
    int *base, ranks, sum;
    MPI_Intercomm_merge(inter, is_child, &all);
    MPI_Comm_size(all, &ranks);
    for (int round = 0; round < 10; round++) {
        MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, all);
        CHECK_EQ(sum, ranks);
    }
    MPI_Bcast(data, 50000, MPI_INT, ranks - 1, all);
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, all, &base, &win);
    MPI_Win_fence(0, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    MPI_Comm_disconnect(&all);
}

static long entries(pid_t pid, const char *name)
{
    char path[64];
    long count = 0;
    sprintf(path, "/proc/%d/%s", pid, name);
    DIR *directory = opendir(path);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

/* How often `letter` is in a file. */
static long letters(const char *path, int letter)
{
    long count = 0;
    FILE *file = fopen(path, "r");
    for (int next; file && (next = getc(file)) != EOF;)
        count += next == letter;
    if (file)
        fclose(file);
    return count;
}

static long children_of(pid_t pid)
{
    char path[320];
    long count = 0;
    sprintf(path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    for (struct dirent *thread; (thread = readdir(threads));) {
        sprintf(path, "/proc/%d/task/%s/children", pid, thread->d_name);
        count += letters(path, ' ');
    }
    closedir(threads);
    return count;
}

static long private_pages(pid_t pid)
{
    char path[64];
    long resident, shared;
    sprintf(path, "/proc/%d/statm", pid);
    FILE *file = fopen(path, "r");
    CHECK_EQ(fscanf(file, "%*d %ld %ld", &resident, &shared), 2);
    fclose(file);
    return resident - shared;
}

enum { FILES, THREADS, MAPPINGS, HEAP, LAUNCHER_FILES, LAUNCHER_PAGES, MEASURES };

/* What this rank and its launcher hold, once the spawned ranks have gone. */
static void measure(long *held)
{
    pid_t launcher = getenv("HT_RANK") ? getppid() : getpid();
    for (int tries = 0; children_of(launcher) > (launcher == getpid() ? 0 : size); tries++) {
        CHECK(tries < 3000);
        usleep(10000);
    }
    usleep(200000);
    /* A job that outlasted the last disconnect is let go of at the next. */
    MPI_Comm last = spawn(1);
    MPI_Barrier(last);
    MPI_Send(NULL, 0, MPI_INT, 0, 1, last);
    held[FILES] = entries(getpid(), "fd");
    held[THREADS] = entries(getpid(), "task");
    held[MAPPINGS] = letters("/proc/self/maps", '\n');
    held[HEAP] = mallinfo2().uordblks;
    held[LAUNCHER_FILES] = entries(launcher, "fd");
    held[LAUNCHER_PAGES] = private_pages(launcher);
    MPI_Comm_disconnect(&last);
}

static void cycles(int count)
{
    long before[MEASURES], after[MEASURES];
    /* Threads that end leave their arenas and stacks, for the next to use. */
    const long slack[MEASURES] = {2, 1, 8, 16384, 2, 128};
    for (int cycle = 0; cycle < 20 + count; cycle++) {
        if (cycle == 20)
            measure(before);
        MPI_Comm children = spawn(2);
        work(children, 0);
        MPI_Comm_disconnect(&children);
    }
    measure(after);
    for (int at = 0; at < MEASURES; at++) {
        printf("%ld -> %ld\n", before[at], after[at]);
        CHECK(after[at] <= before[at] + slack[at]);
    }
}

static void parent_side(void)
{
    int value = 0;
    if (is("cycles"))
        return cycles(atoi(arguments[2]));
    if (is("killed"))
        return_errors();
    MPI_Comm children = spawn(2);
    if (is("crash") || is("abort") || is("leave") || is("deadlock"))
        MPI_Recv(&value, 1, MPI_INT, 1, 42, children, MPI_STATUS_IGNORE);
    if (is("types") && rank == 0)
        MPI_Send(&value, 1, MPI_INT, 1, 0, children);
    if (is("parent crash"))
        raise(SIGKILL);
    if (is("parent leaves") && rank == 0)
        exit(0);
    while (is("killed"))
        work(children, 0);
    MPI_Comm_disconnect(&children);
    if (is("late crash"))
        usleep(1000000);
    puts("the parent is done");
}

static void child_side(MPI_Comm parent)
{
    float value;
    if (is("cycles") && size == 1) {
        MPI_Barrier(parent);
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, parent, MPI_STATUS_IGNORE);
    } else if (is("cycles")) {
        work(parent, 1);
    }
    if (is("crash") && rank == 1)
        raise(SIGSEGV);
    if (is("abort") && rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 42);
    if (is("leave") && rank == 1)
        exit(0);
    if (is("deadlock") || is("parent crash") || (is("types") && rank == 1))
        MPI_Recv(&value, 1, MPI_FLOAT, 0, 0, parent, MPI_STATUS_IGNORE);
    while (is("killed"))
        work(parent, 1);
    MPI_Comm_disconnect(&parent);
    if (is("late crash") && rank == 1)
        raise(SIGKILL);
    if (is("outlive")) {
        usleep(300000);
        printf("child %d is done\n", rank);
    }
}

/* Has the kernel kill a spawned rank after so many microseconds, wherever it is then. */
static void die_soon(int victim, int delay)
{
    const char *job = getenv("SPAWNED"), *own = getenv("HT_RANK");
    if (job && atoi(own) == victim)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay}, NULL);
    setenv("SPAWNED", "yes", 1);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    CHECK(argc > 1);
    mode = argv[1], arguments = argv;
    if (is("killed"))
        die_soon(atoi(argv[2]), atoi(argv[3]));
    start();
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL)
        parent_side();
    else
        child_side(parent);
    MPI_Finalize();
    return is("status") && parent != MPI_COMM_NULL ? 7 : 0;
}
