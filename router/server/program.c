#include "router/server/program.h"

#include "backends/starrocks/relay/frontends.h"
#include "common/clock.h"
#include "router/admin/admin.h"
#include "router/admin/model_problems.h"
#include "router/config/settings_load.h"
#include "router/runtime/policy_runtime.h"
#include "router/runtime/problems.h"
#include "router/server/listener.h"
#include "router/upkeep/builds.h"
#include "router/verify/quarantine.h"
#include "router/verify/self_check.h"
#include "router/verify/shadow.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/resource.h>

enum {
    SPARE_DESCRIPTORS = 256,
};

/* Each client takes two descriptors, and the usual soft limit is 1024. */
static void raise_descriptor_limit(const struct settings *settings)
{
    rlim_t needed = 2 * (rlim_t)settings->clients.max_connections +
                    (rlim_t)settings->admin.max_connections + SPARE_DESCRIPTORS;
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_max < needed)
        log_event(LOG_LEVEL_WARNING,
                  "the limit on open files is too low for clients.max_connections",
                  LOG_NUMBER("limit", limit.rlim_max), LOG_NUMBER("needed", needed));
}

/* A frontend that a reload removed is gone with its last client, and is never checked again. */
static void forget_gone_frontends(struct program *p)
{
    struct frontend_status frontends[FRONTENDS_MAX];
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

    pthread_rwlock_rdlock(&p->slot.lock);
    if (p->slot.shared) {
        size_t count = frontends_status(p->slot.shared->frontends, frontends);
        for (size_t i = 0; i < count; i++)
            g_hash_table_add(names, frontends[i].name);
        problems_keep_only(p->problems, PROBLEM_BLACKLIST, names);
    }
    pthread_rwlock_unlock(&p->slot.lock);
}

/* Also while nobody asks for the status, so that it can say since when a problem has lasted. */
static void update_problems(void *program)
{
    struct program *p = program;

    model_problems_note(&p->accelerator, p->policy_runtime->store);
    forget_gone_frontends(p);
}

static bool start_kylin(struct program *p, struct error *err)
{
    if (!accelerator_start(&p->accelerator, p->settings, err))
        return false;
    p->accelerator.problems = p->problems;
    kylin_loader_subscribe(p->accelerator.loader, update_problems, p);
    p->quarantine = quarantine_open(p->settings->data_dir, p->history);
    p->budget = budget_new(p->settings->shadow.time_per_hour, clock_steady_us());
    p->self_check = self_check_start(p->settings, &p->accelerator, p->budget, err);
    if (!p->self_check)
        return false;
    p->shadow =
        shadow_start(p->settings, &p->accelerator, p->quarantine, p->self_check, p->budget, err);
    if (!p->shadow)
        return false;
    p->builds = builds_start(&p->accelerator, p->history, err);
    return p->builds != NULL;
}

static bool open_ports(struct program *p, const struct takeover_sockets *inherited,
                       struct error *err)
{
    const struct address *admin = &p->settings->admin.listen;
    struct takeover_sockets old = inherited ? *inherited : TAKEOVER_NO_SOCKETS;

    p->sockets.clients = listener_open(&p->settings->listen, old.clients, err);
    if (p->sockets.clients < 0 || !admin->host[0])
        return p->sockets.clients >= 0;
    p->sockets.admin = listener_open(admin, old.admin, err);
    return p->sockets.admin >= 0;
}

/* Only after the history is open, which proves that the socket is no other server's. */
static void open_control(struct program *p, const struct takeover_sockets *inherited)
{
    struct error err = {"out of file descriptors"};

    p->sockets.control = inherited ? fcntl(inherited->control, F_DUPFD_CLOEXEC, 0)
                                   : takeover_listen(p->settings->data_dir, &err);
    if (p->sockets.control < 0)
        log_warning("no process will be able to take over from this one: %s", err.text);
}

bool program_start(struct program *p, const struct takeover_sockets *inherited, struct error *err)
{
    const struct settings *settings = p->settings;
    struct accelerator *a = &p->accelerator;

    p->problems = problems_new();
    p->memory = memory_budget_new((size_t)settings->memory.max_size, reclaim_wake, &p->reclaim);
    raise_descriptor_limit(settings);
    if (!open_ports(p, inherited, err))
        return false;
    p->history = history_open(&settings->history, inherited != NULL, err);
    p->policy_runtime =
        p->history ? policy_runtime_start(settings, p->history, p->problems, err) : NULL;
    if (!p->policy_runtime || (settings->kylin.node_count > 0 && !start_kylin(p, err)))
        return false;
    if (a->monitor && !inherited)
        monitor_store_findings(a->monitor, true);
    p->server = server_start(
        &(struct server_parts){.settings = settings,
                               .history = p->history,
                               .policy_runtime = p->policy_runtime,
                               .problems = p->problems,
                               .memory = p->memory,
                               .writes = a->writes,
                               .monitor = a->monitor,
                               .quarantined =
                                   p->quarantine ? quarantine_indexes(p->quarantine) : NULL,
                               .self_check = p->self_check,
                               .shadow = p->shadow,
                               .kylin = a->cluster,
                               .loader = a->loader},
        err);
    if (!p->server || !reclaim_start(&p->reclaim, server_shared(p->server), err))
        return false;
    open_control(p, inherited);
    return true;
}

bool program_accept(struct program *p, struct error *err)
{
    const struct settings *settings = p->settings;
    struct accelerator *a = &p->accelerator;

    if (settings->admin.listen.host[0]) {
        const struct admin_parts parts = {
            .settings = settings,
            .history = p->history,
            .policy_runtime = p->policy_runtime,
            .problems = p->problems,
            .memory = p->memory,
            .accelerator = a,
            .quarantine = p->quarantine,
            .self_check = p->self_check,
            .shadow = p->shadow,
            .builds = p->builds,
            .slot = &p->slot,
            .started_at = clock_unix_us(),
        };
        pthread_rwlock_wrlock(&p->slot.lock);
        p->slot.shared = server_shared(p->server);
        pthread_rwlock_unlock(&p->slot.lock);
        p->admin = admin_start(&parts, p->sockets.admin, err);
        if (!p->admin)
            return false;
    }
    return server_accept(p->server, p->sockets.clients, err);
}

void program_stop_accepting(struct program *p)
{
    struct takeover_sockets done = {p->sockets.control, p->sockets.clients, -1};

    server_stop_accepting(p->server);
    takeover_close(&done);
    p->sockets.control = p->sockets.clients = -1;
}

/* /readyz goes on answering while statements finish, and the history closes after all that can
 * add to it. */
void program_stop(struct program *p)
{
    program_stop_accepting(p);
    pthread_rwlock_wrlock(&p->slot.lock);
    p->slot.shared = NULL;
    pthread_rwlock_unlock(&p->slot.lock);

    reclaim_stop(&p->reclaim);
    server_stop(p->server, p->settings->shutdown_timeout);
    admin_stop(p->admin);
    takeover_close(&p->sockets);
    builds_stop(p->builds);
    self_check_stop(p->self_check);
    shadow_stop(p->shadow);
    self_check_free(p->self_check);
    budget_free(p->budget);
    quarantine_close(p->quarantine);
    accelerator_stop(&p->accelerator);
    problems_free(p->problems);
    policy_runtime_stop(p->policy_runtime);
    history_close(p->history);
    memory_budget_free(p->memory);
    settings_free(p->reloaded);
}
