#include "router/server/handover.h"

#include "common/clock.h"
#include "router/admin/admin.h"
#include "router/runtime/policy_runtime.h"
#include "router/server/supervisor.h"
#include "router/verify/quarantine.h"
#include "router/verify/self_check.h"
#include "router/verify/shadow.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    POLL_MS = 20,
};

/* For StarRocks to answer and Kylin's models to be checked. */
#define WARM_UP (30 * US_PER_SECOND)
#define SUCCESSOR_TIMEOUT (3 * WARM_UP)

static bool is_pending(int number)
{
    sigset_t pending;

    return sigpending(&pending) == 0 && sigismember(&pending, number);
}

/* Without this wait, every query that Kylin was answering would land on StarRocks at once. */
static bool warm_up(struct program *p, int peer, struct error *err)
{
    int64_t began = clock_steady_us();
    int64_t patience = MIN(2 * p->settings->starrocks.connect_timeout, WARM_UP);
    struct monitor *monitor = p->accelerator.monitor;

    for (;;) {
        int64_t waited = clock_steady_us() - began;
        bool reached = frontends_ready(server_shared(p->server)->frontends);
        bool warm = !monitor || (monitor_is_ready(monitor) && self_check_is_ready(p->self_check));

        if (reached && !warm && waited >= WARM_UP)
            log_warning("taking over although Kylin's models have not been checked yet");
        if (reached && (warm || waited >= WARM_UP))
            return true;
        if (!reached && waited >= patience)
            error_set(err, "no StarRocks frontend answers, so the running turnout keeps its ports");
        else if (is_pending(SIGTERM) || is_pending(SIGINT))
            error_set(err, "stopped by a signal, so the running turnout keeps its ports");
        else if (poll(&(struct pollfd){.fd = peer, .events = POLLIN}, 1, POLL_MS) > 0)
            error_set(err, "the running turnout has stopped, or has called the takeover off");
        else
            continue;
        return false;
    }
}

static bool ask_to_yield(int peer, struct error *err)
{
    error_set(err, "the running turnout has called the takeover off; its log says why");
    return takeover_say(peer, TAKEOVER_READY) &&
           takeover_hear(peer, TAKEOVER_YIELD, SUCCESSOR_TIMEOUT);
}

bool handover_start(struct program *p, struct error *err)
{
    struct takeover_sockets inherited;
    int peer;

    if (!takeover_request(p->settings->data_dir, &peer, &inherited, err))
        return false;
    if (peer < 0) {
        log_info("there is no turnout to take over from in %s", p->settings->data_dir);
        return program_start(p, NULL, err) && program_accept(p, err);
    }
    bool started = program_start(p, &inherited, err);
    takeover_close(&inherited);
    bool ok = started && warm_up(p, peer, err) && program_accept(p, err) && ask_to_yield(peer, err);
    close(peer);
    if (ok && p->accelerator.monitor)
        monitor_store_findings(p->accelerator.monitor, true);
    return ok;
}

/* The successor reads these files as it starts, and writes them from then on. False if they
 * lack some findings of the freshness checks. */
static bool freeze_files(struct program *p, bool frozen)
{
    struct monitor *monitor = p->accelerator.monitor;

    policy_store_freeze(p->policy_runtime->store, frozen);
    if (p->quarantine)
        quarantine_freeze(p->quarantine, frozen);
    if (p->shadow) {
        struct settings sampling = {.shadow = (p->reloaded ? p->reloaded : p->settings)->shadow};
        sampling.shadow.one_in = frozen ? 0 : sampling.shadow.one_in;
        shadow_reload(p->shadow, &sampling);
    }
    return !monitor || monitor_store_findings(monitor, !frozen);
}

/* NULL once the successor is ready; otherwise why it will not take over. */
static const char *await_successor(struct program *p, int peer, int signals)
{
    struct pollfd fds[] = {{.fd = peer, .events = POLLIN}, {.fd = signals, .events = POLLIN}};

    if (!takeover_offer(peer, &p->sockets))
        return "the new process has gone";
    if (TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), SUCCESSOR_TIMEOUT / US_PER_MS)) <= 0)
        return "the new process is not ready in time";
    if (fds[1].revents)
        return "this process has been told to stop";
    if (!takeover_hear(peer, TAKEOVER_READY, 0))
        return "the new process could not start";
    if (p->quarantine && quarantine_is_unsaved(p->quarantine))
        return "the new process would not know of the latest quarantine";
    return takeover_say(peer, TAKEOVER_YIELD) ? NULL : "the new process has gone";
}

/* The successor may be older than the change of files, or of the program, that these announce. Its
 * id is 0 if it runs in another PID namespace. */
static void pass_on_signals(pid_t successor)
{
    static const int numbers[] = {SIGHUP, SIGUSR2};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (is_pending(numbers[i]) && (successor <= 0 || kill(successor, numbers[i]) != 0))
            log_warning("SIG%s came during the takeover; send it to the new process",
                        sigabbrev_np(numbers[i]));
}

bool handover_yield(struct program *p, int signals)
{
    struct error err;
    pid_t successor;
    int peer = takeover_accept(p->sockets.control, &successor, &err);

    if (peer < 0) {
        log_event(LOG_LEVEL_ERROR, "the takeover is refused", LOG_TEXT("cause", err.text));
        poll(&(struct pollfd){.fd = signals, .events = POLLIN}, 1, 1000); /* it may be EMFILE */
        return false;
    }
    log_event(LOG_LEVEL_INFO, "a new process is taking over", LOG_NUMBER("pid", successor));
    const char *trouble = freeze_files(p, true)
                              ? await_successor(p, peer, signals)
                              : "the new process would not know of the latest findings";
    close(peer);
    if (trouble) {
        freeze_files(p, false);
        log_event(LOG_LEVEL_ERROR, "the takeover has failed, and this process goes on",
                  LOG_TEXT("cause", trouble));
        return false;
    }
    supervisor_notify("MAINPID=%d", successor);
    if (p->admin)
        admin_stop_accepting(p->admin);
    program_stop_accepting(p);
    pass_on_signals(successor);
    log_event(LOG_LEVEL_INFO, "stopping", LOG_NUMBER("successor", successor));
    return true;
}

void handover_spawn(char **command)
{
    g_autoptr(GError) error = NULL;

    if (getpid() == 1)
        log_error("SIGUSR2 is ignored: a container ends with its first process");
    else if (!g_spawn_async(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, &error))
        log_error("cannot start a new process: %s", error->message);
}
