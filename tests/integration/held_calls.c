/* Some calls wait for as long as the file $HELD_CALLS exists, and add a byte to it when they begin
 * to: a look-up of frontend.test, which gives this machine, and the lexer's search for the end of a
 * comment that begins with `held`. */
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void hold(void)
{
    const char *path = getenv("HELD_CALLS");
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;

    if (fd < 0)
        return;
    bool noted = write(fd, ".", 1) == 1;
    close(fd);
    while (noted && access(path, F_OK) == 0)
        usleep(10000);
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    __typeof__(getaddrinfo) *next = dlsym(RTLD_NEXT, "getaddrinfo");

    if (name && strcmp(name, "frontend.test") == 0) {
        hold();
        name = "127.0.0.1";
    }
    return next(name, service, req, pai);
}

void *memmem(const void *haystack, size_t haystacklen, const void *needle, size_t needlelen)
{
    static __typeof__(memmem) *_Atomic next;

    if (!next)
        next = dlsym(RTLD_NEXT, "memmem");
    if (haystacklen >= 4 && memcmp(haystack, "held", 4) == 0)
        hold();
    return next(haystack, haystacklen, needle, needlelen);
}
