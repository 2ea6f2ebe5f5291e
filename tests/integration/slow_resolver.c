/* Resolves frontend.test to this machine, but not while the file $SLOW_RESOLVER exists. A look-up
 * that has to wait adds a byte to that file. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    __typeof__(getaddrinfo) *next = dlsym(RTLD_NEXT, "getaddrinfo");
    const char *path = getenv("SLOW_RESOLVER");

    if (!path || !name || strcmp(name, "frontend.test") != 0)
        return next(name, service, req, pai);
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd >= 0) {
        bool noted = write(fd, ".", 1) == 1;
        close(fd);
        while (noted && access(path, F_OK) == 0)
            usleep(10000);
    }
    return next("127.0.0.1", service, req, pai);
}
