#include "backends/starrocks/relay/greeting_check.h"

#include "common/clock.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static bool wait_for(int fd, short events, int stop_fd, int64_t deadline)
{
    struct pollfd fds[] = {{fd, events, 0}, {stop_fd, POLLIN, 0}};
    int64_t left = deadline - clock_steady_us();

    if (left > 0 && poll(fds, COUNT_OF(fds), (int)(left / US_PER_MS) + 1) > 0 && !fds[1].revents)
        return true;
    errno = ETIMEDOUT;
    return false;
}

static const char *read_greeting(int fd, bool proxy_header, int stop_fd, int64_t deadline)
{
    static const char header[] = "PROXY UNKNOWN\r\n";
    uint8_t greeting[256];
    size_t len = 0;

    if (proxy_header && (!wait_for(fd, POLLOUT, stop_fd, deadline) ||
                         send(fd, header, sizeof header - 1, MSG_NOSIGNAL) < 0))
        return strerrordesc_np(errno);
    while (len <= WIRE_HEADER) {
        ssize_t got = wait_for(fd, POLLIN, stop_fd, deadline)
                          ? recv(fd, greeting + len, sizeof greeting - len, 0)
                          : -1;
        if (got <= 0)
            return got ? strerrordesc_np(errno) : "it closed the connection";
        len += (size_t)got;
    }
    if (greeting[3] != 0)
        return "it does not speak the MySQL protocol";
    return greeting[WIRE_HEADER] == WIRE_ERR ? "it refuses new connections" : NULL;
}

const char *greeting_check(const union wire_address *address, bool proxy_header, int64_t timeout,
                           int stop_fd)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return strerrordesc_np(errno);

    const char *trouble =
        connect(fd, &address->any, sizeof *address) == 0 || errno == EINPROGRESS
            ? read_greeting(fd, proxy_header, stop_fd, clock_steady_us() + timeout)
            : strerrordesc_np(errno);
    close(fd);
    return trouble;
}
