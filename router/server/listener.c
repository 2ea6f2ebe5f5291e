#include "router/server/listener.h"

#include "parser/wire/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int read_name(int listener, char host[INET6_ADDRSTRLEN])
{
    union wire_address name = {0};

    if (getsockname(listener, &name.any, &(socklen_t){sizeof name}) != 0)
        return -1;
    return (int)wire_address_text(&name, host);
}

int listener_port(int listener)
{
    char host[INET6_ADDRSTRLEN];

    return read_name(listener, host);
}

static bool is_bound_to(int listener, const struct addrinfo *address)
{
    char host[INET6_ADDRSTRLEN], wanted_host[INET6_ADDRSTRLEN];
    union wire_address wanted = {0};

    memcpy(&wanted, address->ai_addr, MIN(address->ai_addrlen, sizeof wanted));
    int port = read_name(listener, host);
    int wanted_port = (int)wire_address_text(&wanted, wanted_host);
    return port > 0 && (wanted_port == port || wanted_port == 0) && strcmp(host, wanted_host) == 0;
}

static int bind_new(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0 ||
        (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
         bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

int listener_open(const struct address *address, int inherited, struct error *err)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE}, *found;
    char port[8], name[ADDRESS_TEXT_SIZE];

    address_format(address, name);
    snprintf(port, sizeof port, "%d", address->port);
    int code = getaddrinfo(address->host, port, &hints, &found);
    if (code) {
        error_set(err, "cannot listen on %s: %s", name, gai_strerror(code));
        return -1;
    }
    int fd = inherited >= 0 && is_bound_to(inherited, found) ? fcntl(inherited, F_DUPFD_CLOEXEC, 0)
                                                             : bind_new(found);
    if (fd < 0)
        error_set(err, "cannot listen on %s: %s", name, g_strerror(errno));
    freeaddrinfo(found);
    return fd;
}
