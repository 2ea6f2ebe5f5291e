#include "router/server/supervisor.h"

#include "common/log.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void supervisor_notify(const char *format, ...)
{
    const char *path = g_getenv("NOTIFY_SOCKET");
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    va_list args;

    if (!path || !*path)
        return;
    size_t len = MIN(strlen(path), sizeof name.sun_path);
    memcpy(name.sun_path, path, len);
    if (*path == '@') /* the abstract namespace */
        name.sun_path[0] = '\0';

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, text, strlen(text), MSG_NOSIGNAL, (const struct sockaddr *)&name,
                         (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len)) < 0)
        log_warning("cannot tell the service manager %s: %s", text, g_strerror(errno));
    if (fd >= 0)
        close(fd);
}
