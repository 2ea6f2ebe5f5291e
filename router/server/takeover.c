#include "router/server/takeover.h"

#include "common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MAX_SOCKETS = 3,
    BACKLOG = 4,
};

/* Long enough for the predecessor to finish with another successor. */
#define OFFER_TIMEOUT (2 * US_PER_MINUTE)

union rights {
    struct cmsghdr header;
    char space[CMSG_SPACE(MAX_SOCKETS * sizeof(int))];
};

static void close_socket(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void takeover_close(struct takeover_sockets *sockets)
{
    close_socket(&sockets->control);
    close_socket(&sockets->clients);
    close_socket(&sockets->admin);
}

bool takeover_say(int peer, enum takeover_word word)
{
    return send(peer, &(char){(char)word}, 1, MSG_NOSIGNAL) == 1;
}

static bool has_spoken(int peer, int64_t timeout)
{
    struct pollfd wait = {.fd = peer, .events = POLLIN};

    return TEMP_FAILURE_RETRY(poll(&wait, 1, (int)(timeout / US_PER_MS))) == 1;
}

bool takeover_hear(int peer, enum takeover_word word, int64_t timeout)
{
    char heard;

    return has_spoken(peer, timeout) && recv(peer, &heard, 1, 0) == 1 && heard == (char)word;
}

static bool serve_at(int fd, const struct sockaddr_un *name)
{
    unlink(name->sun_path);
    return bind(fd, (const struct sockaddr *)name, sizeof *name) == 0 &&
           chmod(name->sun_path, 0600) == 0 && listen(fd, BACKLOG) == 0;
}

static bool connect_to(int fd, const struct sockaddr_un *name)
{
    return connect(fd, (const struct sockaddr *)name, sizeof *name) == 0;
}

/* Goes through a descriptor, since the folder's own path may be too long for a socket's name. On
 * failure, returns -1 and leaves the cause in errno. */
static int open_socket(const char *data_dir, bool (*attach)(int, const struct sockaddr_un *))
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int folder = open(data_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (folder < 0)
        return -1;
    snprintf(name.sun_path, sizeof name.sun_path, "/proc/self/fd/%d/" TAKEOVER_FILE_NAME, folder);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool ok = fd >= 0 && attach(fd, &name);
    int cause = errno;
    if (!ok)
        close_socket(&fd);
    close(folder);
    errno = cause;
    return fd;
}

int takeover_listen(const char *data_dir, struct error *err)
{
    int control = open_socket(data_dir, serve_at);

    if (control < 0)
        error_set(err, "cannot create %s/" TAKEOVER_FILE_NAME ": %s", data_dir, g_strerror(errno));
    return control;
}

int takeover_accept(int control, pid_t *successor, struct error *err)
{
    struct ucred who = {0};
    int peer = accept4(control, NULL, NULL, SOCK_CLOEXEC);

    if (peer < 0 ||
        getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &who, &(socklen_t){sizeof who}) != 0) {
        error_set(err, "%s", g_strerror(errno));
        close_socket(&peer);
    } else if (who.uid != geteuid()) { /* even root: its files would lock this user out */
        error_set(err, "process %d runs as user %u, and this one as %u", who.pid, who.uid,
                  geteuid());
        close_socket(&peer);
    }
    *successor = who.pid;
    return peer;
}

bool takeover_offer(int peer, const struct takeover_sockets *sockets)
{
    const int fds[MAX_SOCKETS] = {sockets->control, sockets->clients, sockets->admin};
    size_t size = sizeof fds - (sockets->admin < 0 ? sizeof *fds : 0);
    union rights rights;
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){TAKEOVER_OFFER}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = CMSG_SPACE(size)};

    memset(&rights, 0, sizeof rights);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    rights.header.cmsg_len = CMSG_LEN(size);
    memcpy(rights.space + CMSG_LEN(0), fds, size);
    return sendmsg(peer, &message, MSG_NOSIGNAL) == 1;
}

static bool receive_offer(int peer, struct takeover_sockets *sockets)
{
    int fds[MAX_SOCKETS] = {-1, -1, -1};
    char word = 0;
    union rights rights = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&word, 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};

    if (!has_spoken(peer, OFFER_TIMEOUT) || recvmsg(peer, &message, MSG_CMSG_CLOEXEC) != 1 ||
        !CMSG_FIRSTHDR(&message) || rights.header.cmsg_type != SCM_RIGHTS)
        return false;
    memcpy(fds, rights.space + CMSG_LEN(0), MIN(rights.header.cmsg_len - CMSG_LEN(0), sizeof fds));
    *sockets = (struct takeover_sockets){fds[0], fds[1], fds[2]};
    return word == TAKEOVER_OFFER && sockets->clients >= 0;
}

bool takeover_request(const char *data_dir, int *peer, struct takeover_sockets *sockets,
                      struct error *err)
{
    *sockets = TAKEOVER_NO_SOCKETS;
    *peer = open_socket(data_dir, connect_to);
    if (*peer < 0) {
        int cause = errno;
        error_set(err, "cannot connect to %s/" TAKEOVER_FILE_NAME ": %s", data_dir,
                  g_strerror(cause));
        return cause == ENOENT || cause == ECONNREFUSED;
    }
    if (receive_offer(*peer, sockets))
        return true;
    error_set(err, "the running turnout has not offered its ports; its log says why");
    takeover_close(sockets);
    close_socket(peer);
    return false;
}
