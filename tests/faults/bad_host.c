/* Preloaded into turnout, brings the troubles that the test writes into the file $BAD_HOST. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* As in bad_host.py. */
struct troubles {
    _Atomic int64_t clock_ahead; /* seconds */
    _Atomic int64_t single_bytes;
    _Atomic int64_t no_memory;
    _Atomic int64_t pause_after_send; /* microseconds */
};

static struct troubles none, *troubles = &none;

#define REAL(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic real;                                                                 \
        if (!real)                                                                                 \
            real = dlsym(RTLD_NEXT, #name);                                                        \
        (__typeof__(&(name)))real;                                                                 \
    })

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("BAD_HOST");
    int fd = path ? open(path, O_RDWR) : -1;

    troubles = mmap(NULL, sizeof *troubles, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (troubles == MAP_FAILED)
        abort();
    close(fd);
}

/* One allocation fails: the next that goes through GLib, as all of turnout's own do. */
static bool fails(void *caller)
{
    struct dl_find_object object;

    return troubles->no_memory && _dl_find_object(caller, &object) == 0 &&
           strstr(object.dlfo_link_map->l_name, "/libglib-") &&
           atomic_exchange(&troubles->no_memory, false);
}

static size_t portion(int fd, size_t len)
{
    struct stat file;

    return len && troubles->single_bytes && fstat(fd, &file) == 0 && S_ISSOCK(file.st_mode) ? 1
                                                                                            : len;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
void *malloc(size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : REAL(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : REAL(calloc)(count, size);
}

void *realloc(void *old, size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : REAL(realloc)(old, size);
}

ssize_t recv(int fd, void *to, size_t len, int flags)
{
    return REAL(recv)(fd, to, portion(fd, len), flags);
}

ssize_t send(int fd, const void *data, size_t len, int flags)
{
    ssize_t sent = REAL(send)(fd, data, portion(fd, len), flags);

    if (sent > 0 && troubles->pause_after_send)
        usleep((useconds_t)troubles->pause_after_send);
    return sent;
}

ssize_t read(int fd, void *to, size_t len)
{
    return REAL(read)(fd, to, portion(fd, len));
}

ssize_t write(int fd, const void *data, size_t len)
{
    return REAL(write)(fd, data, portion(fd, len));
}

int clock_gettime(clockid_t id, struct timespec *now)
{
    int result = REAL(clock_gettime)(id, now);

    if (id == CLOCK_REALTIME)
        now->tv_sec += troubles->clock_ahead;
    return result;
}

int gettimeofday(struct timeval *restrict now, void *restrict zone)
{
    int result = REAL(gettimeofday)(now, zone);

    now->tv_sec += troubles->clock_ahead;
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
