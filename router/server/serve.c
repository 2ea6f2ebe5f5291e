#include "router/server/serve.h"

#include "common/clock.h"
#include "router/admin/admin.h"
#include "router/server/handover.h"
#include "router/server/listener.h"
#include "router/server/reload.h"
#include "router/server/supervisor.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/thread.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* After a takeover, the connections that were accepted just before it are served as usual for a
 * while: closing one before its first statement would be as bad as refusing it. */
#define LEAST_LINGER US_PER_SECOND
#define MOST_LINGER (5 * US_PER_SECOND)
#define LINGER_STEP (50 * US_PER_MS)

/* Descriptors that are readable while such a signal is pending. */
struct signals {
    int stop, other;
};

static void log_for_libevent(int severity, const char *message)
{
    log_message(severity >= EVENT_LOG_WARN ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, "libevent: %s",
                message);
}

static void announce(const struct program *p)
{
    struct address listen = p->settings->listen, admin = p->settings->admin.listen;
    char listen_text[ADDRESS_TEXT_SIZE], admin_text[ADDRESS_TEXT_SIZE];

    listen.port = listener_port(p->sockets.clients);
    admin.port = p->admin ? listener_port(p->sockets.admin) : 0;
    log_event(LOG_LEVEL_INFO, "turnout is ready", LOG_TEXT("version", TURNOUT_VERSION),
              LOG_TEXT("listen", address_format(&listen, listen_text)),
              LOG_TEXT("admin", p->admin ? address_format(&admin, admin_text) : NULL),
              LOG_NUMBER("workers", p->settings->workers),
              LOG_TEXT("history", p->settings->history.path), LOG_NUMBER("pid", getpid()));
}

static int block_signals(int first, int second)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, first);
    sigaddset(&set, second);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* 0 if none comes in time. */
static int take_signal(int signals, int64_t timeout)
{
    struct pollfd wait = {.fd = signals, .events = POLLIN};
    struct signalfd_siginfo info;

    TEMP_FAILURE_RETRY(poll(&wait, 1, (int)(timeout / US_PER_MS)));
    return read(signals, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

/* Gives a balancer time to see /readyz fail. Another signal ends the wait. */
static void withdraw(struct program *p, int signals)
{
    int number = take_signal(signals, 0);

    p->slot.stopping = true;
    supervisor_notify("STOPPING=1");
    log_event(LOG_LEVEL_INFO, "stopping",
              LOG_TEXT("signal", number == SIGINT ? "SIGINT" : "SIGTERM"));
    take_signal(signals, p->settings->shutdown_delay);
}

static void linger(struct program *p, int signals)
{
    for (int64_t waited = 0; waited < MOST_LINGER; waited += LINGER_STEP) {
        if ((waited >= LEAST_LINGER && workers_load(server_shared(p->server)) == 0) ||
            take_signal(signals, LINGER_STEP))
            break;
    }
    /* Kept-alive connections must not hear of a stop: the port is not stopping. */
    admin_stop(p->admin);
    p->admin = NULL;
}

static void run(struct program *p, struct signals signals, char **successor)
{
    struct pollfd fds[] = {{.fd = signals.stop, .events = POLLIN},
                           {.fd = signals.other, .events = POLLIN},
                           {.fd = p->sockets.control, .events = POLLIN}};

    for (;;) {
        if (poll(fds, COUNT_OF(fds), -1) <= 0)
            continue;
        if (fds[0].revents) {
            withdraw(p, signals.stop);
            return;
        }
        int number = take_signal(signals.other, 0);
        if (number == SIGHUP) {
            reload_program(p);
        } else if (number == SIGUSR2) {
            handover_spawn(successor);
        } else if (fds[2].revents && handover_yield(p, signals.stop)) {
            linger(p, signals.stop);
            return;
        }
    }
}

static bool start_and_run(struct program *p, const struct serve_options *options,
                          struct signals signals, struct error *err)
{
    bool started = options->take_over ? handover_start(p, err)
                                      : program_start(p, NULL, err) && program_accept(p, err);

    if (started) {
        reload_warn_of_unused_policy(p);
        announce(p);
        supervisor_notify("READY=1");
        run(p, signals, options->successor);
    } else if (p->settings->log.file) { /* the caller tells standard error */
        log_error("%s", err->text);
    }
    program_stop(p);
    if (started)
        log_info("stopped");
    return started;
}

static bool set_up(const struct settings *settings, struct signals signals, struct error *err)
{
    if (signals.stop < 0 || signals.other < 0) {
        error_set(err, "cannot wait for signals: %s", strerror(errno));
        return false;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file at its size limit is a failed write, like a full disk */

    if (g_mkdir_with_parents(settings->data_dir, 0700) != 0) {
        error_set(err, "cannot create the data folder %s: %s", settings->data_dir, strerror(errno));
        return false;
    }
    event_set_log_callback(log_for_libevent);
    if (evthread_use_pthreads() != 0) {
        error_set(err, "libevent cannot use threads");
        return false;
    }
    return log_start(&settings->log, err);
}

bool serve(struct settings *settings, const struct serve_options *options, struct error *err)
{
    struct program p = {.settings = settings,
                        .path = options->path,
                        .sockets = TAKEOVER_NO_SOCKETS,
                        .slot.lock = PTHREAD_RWLOCK_INITIALIZER};
    /* Blocked before any thread starts, so that only these descriptors ever see them. */
    struct signals signals = {block_signals(SIGTERM, SIGINT), block_signals(SIGHUP, SIGUSR2)};
    bool ok = set_up(settings, signals, err) && start_and_run(&p, options, signals, err);

    log_stop();
    libevent_global_shutdown();
    close(signals.stop);
    close(signals.other);
    return ok;
}
