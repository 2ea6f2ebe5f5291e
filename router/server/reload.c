#include "router/server/reload.h"

#include "router/admin/admin.h"
#include "router/config/settings_load.h"
#include "router/runtime/policy_runtime.h"
#include "router/verify/self_check.h"
#include "router/verify/shadow.h"

#include <glib.h>
#include <string.h>

enum {
    TEXT_LIMIT = 8 << 20,
};

void reload_warn_of_unused_policy(const struct program *p)
{
    struct error warning;

    if (p->path && policy_store_overlooks(p->settings, p->path, &warning))
        log_warning("%s", warning.text);
}

/* Each is read afresh where it is used, and depends on no other. */
static void copy_atomic_members(struct settings *to, const struct settings *from)
{
    to->shutdown_delay = from->shutdown_delay;
    to->shutdown_timeout = from->shutdown_timeout;
    to->clients.allow_cleartext_login = from->clients.allow_cleartext_login;
    to->clients.max_connections = from->clients.max_connections;
    to->clients.max_packet_size = from->clients.max_packet_size;
    to->clients.login_timeout = from->clients.login_timeout;
    to->clients.stall_timeout = from->clients.stall_timeout;
    to->memory.max_size = from->memory.max_size;
    to->memory.hold_timeout = from->memory.hold_timeout;
    to->split.max_rows = from->split.max_rows;
    to->split.max_size = from->split.max_size;
    to->split.retry_after = from->split.retry_after;
}

/* Whether a part of the program takes this setting from the reloaded ones. */
static bool is_passed_on(const struct program *p, const char *setting)
{
    static const char *const always[] = {"starrocks.frontends",
                                         "clients.tls.certificate_file",
                                         "clients.tls.key_file",
                                         "log.level",
                                         "log.format",
                                         "log.statements",
                                         NULL};

    if (g_str_has_prefix(setting, "admin."))
        return !g_str_equal(setting, "admin.listen") &&
               !g_str_equal(setting, "admin.max_connections");
    if (g_str_has_prefix(setting, "kylin."))
        return p->accelerator.cluster && p->reloaded->kylin.node_count > 0;
    if (g_str_equal(setting, "starrocks.user") || g_str_equal(setting, "starrocks.password"))
        return p->settings->starrocks.user && p->reloaded->starrocks.user;
    return g_str_has_prefix(setting, "shadow.") || g_strv_contains(always, setting);
}

static void warn_of_restart(const char *setting, void *program)
{
    if (!is_passed_on(program, setting))
        log_warning("%s has changed, and takes effect only after a restart", setting);
}

/* False if the file is bad; the settings then stay as they are. */
static bool read_again(struct program *p)
{
    struct buf problems = {.limit = TEXT_LIMIT};
    struct settings *newer = settings_load(p->path, SETTINGS_FOR_SERVER, &problems);
    char *rest = problems.data;

    for (const char *line; (line = strsep(&rest, "\n")) && *line;)
        log_error("%s", line);
    buf_free(&problems);
    if (!newer) {
        log_error("the settings were not reloaded; the old ones stay in use");
        return false;
    }
    settings_free(p->reloaded);
    p->reloaded = newer;
    copy_atomic_members(p->settings, newer);
    memory_budget_set_limit(p->memory, (size_t)newer->memory.max_size);
    log_adjust(&newer->log);
    settings_compare(p->settings, newer, warn_of_restart, p);
    return true;
}

void reload_program(struct program *p)
{
    struct error err;

    log_reopen();
    bool ok = !p->path || read_again(p);
    const struct settings *settings = p->reloaded ? p->reloaded : p->settings;

    /* Even after a bad file: a renewed certificate must not wait for a typo to be found. */
    if (!server_reload(p->server, settings, &err)) {
        log_error("the certificates and frontends were not reloaded: %s", err.text);
        ok = false;
    }
    if (p->accelerator.cluster && settings->kylin.node_count > 0 &&
        !accelerator_reload(&p->accelerator, settings, &err)) {
        log_error("the Kylin settings were not reloaded: %s", err.text);
        ok = false;
    }
    if (p->shadow) {
        budget_set_rate(p->budget, settings->shadow.time_per_hour);
        self_check_reload(p->self_check, settings);
        shadow_reload(p->shadow, settings);
    }
    if (p->admin && !admin_reload(p->admin, settings, &err)) {
        log_error("the admin listener's certificate was not reloaded: %s", err.text);
        ok = false;
    }
    reload_warn_of_unused_policy(p);
    if (!policy_runtime_reload(p->policy_runtime, settings, &err)) {
        log_error("the policy was not reloaded, and the old one stays in force: %s", err.text);
        ok = false;
    }
    if (ok)
        log_info("reloaded");
}
