/* Run by root as rank 0: a child becomes another user and asks its own job's launcher for the
 * region. It prints the refusal. */
#include "check.h"

#include <dirent.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534
#define HEADER 16

static void knock(void)
{
    static const char hello[HEADER] = "HTJN\1";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *name = getenv("HT_JOB_SOCKET");
    strcpy(address.sun_path + 1, name);
    int door = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    socklen_t length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
    CHECK_EQ(connect(door, (struct sockaddr *)&address, length), 0);
    send(door, hello, sizeof hello, MSG_NOSIGNAL);

    char answer[256] = {0}, control[256];
    struct iovec data = {answer, sizeof answer - 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control,
                             .msg_controllen = sizeof control};
    /* If the launcher left the hello unread, a reset is reported first. */
    if (recvmsg(door, &message, 0) < 0)
        CHECK(recvmsg(door, &message, 0) > HEADER);
    CHECK_EQ(message.msg_controllen, 0);
    puts(answer + HEADER);
}

int main(void)
{
    char descriptors[64];
    snprintf(descriptors, sizeof descriptors, "/proc/%d/fd", getpid());
    start();
    if (fork() == 0) {
        CHECK_EQ(setuid(NOBODY), 0);
        knock();
        CHECK(opendir(descriptors) == NULL);
        fflush(stdout);
        _exit(0);
    }
    int status;
    wait(&status);
    CHECK_EQ(status, 0);
    return MPI_Finalize();
}
