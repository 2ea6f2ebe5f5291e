#include "backends/kylin/node.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/lru.h"

#include <glib.h>
#include <string.h>

/* Counted by reference, with GLib's atomic boxes. The cluster's lock guards the fields. */
struct kylin_node {
    struct kylin_node_status status;
    int64_t session_checked_at;
    char cookie[KYLIN_COOKIE_SIZE];
    struct lru *shown;
};

struct kylin_cluster {
    GMutex lock;
    GCond woken;
    uint64_t wakeups;
    struct kylin_settings *settings;
    size_t running; /* on draining nodes too */
    size_t turn;    /* spreads queries over nodes that are equally busy */
    bool refused, locked;
};

static bool check_config(const struct kylin_config *config, struct error *err)
{
    for (size_t i = 0; i < config->url_count; i++) {
        if (strlen(config->urls[i]) >= KYLIN_URL_SIZE) {
            error_set(err, "\"%s\" is not a Kylin URL such as http://host:7070", config->urls[i]);
            return false;
        }
    }
    if (*config->user && !strchr(config->user, ':'))
        return true;
    error_set(err, "the Kylin user must have a name, without a colon");
    return false;
}

static void clear_node(void *node)
{
    lru_free(((struct kylin_node *)node)->shown);
}

static void clear_settings(void *memory)
{
    struct kylin_settings *settings = memory;
    for (size_t i = 0; i < KYLIN_MAX_NODES && settings->nodes[i]; i++)
        g_atomic_rc_box_release_full(settings->nodes[i], clear_node);
    g_ptr_array_unref(settings->owned);
}

static void unref_settings(const struct kylin_settings *settings)
{
    if (settings)
        g_atomic_rc_box_release_full((void *)settings, clear_settings);
}

static const char *copy_text(struct kylin_settings *settings, const char *text)
{
    char *copy = g_strdup(text);

    g_ptr_array_add(settings->owned, copy);
    return copy;
}

/* Replaces a list by a copy without repeats. */
static void copy_list(struct kylin_settings *settings, const char *const **list, size_t *count)
{
    const char **copy = g_new0(const char *, *count + 1);
    size_t kept = 0;

    g_ptr_array_add(settings->owned, copy);
    for (size_t i = 0; i < *count; i++)
        if (!g_strv_contains(copy, (*list)[i]))
            copy[kept++] = copy_text(settings, (*list)[i]);
    *list = copy;
    *count = kept;
}

static struct kylin_settings *copy_settings(const struct kylin_config *config)
{
    struct kylin_settings *settings = g_atomic_rc_box_new0(struct kylin_settings);
    struct kylin_config *c = &settings->config;

    settings->owned = g_ptr_array_new_with_free_func(g_free);
    *c = *config;
    copy_list(settings, &c->urls, &c->url_count);
    copy_list(settings, &c->projects, &c->project_count);
    c->user = copy_text(settings, c->user);
    c->password = copy_text(settings, c->password);
    c->time_zone = copy_text(settings, c->time_zone);
    c->ca_file = copy_text(settings, c->ca_file);
    return settings;
}

/* The old node with this URL, unless it was signed in as someone else; or a new one. */
static struct kylin_node *adopt_node(const struct kylin_settings *old, const char *url)
{
    for (size_t i = 0; old && i < old->config.url_count; i++)
        if (strcmp(old->config.urls[i], url) == 0)
            return g_atomic_rc_box_acquire(old->nodes[i]);

    struct kylin_node *node = g_atomic_rc_box_new0(struct kylin_node);
    node->shown = lru_new(KYLIN_MAX_SHOWN, g_free);
    g_strlcpy(node->status.url, url, sizeof node->status.url);
    error_set(&node->status.trouble, "Kylin at %s has not been checked yet", url);
    return node;
}

static void wake_locked(struct kylin_cluster *cluster)
{
    cluster->wakeups++;
    g_cond_broadcast(&cluster->woken);
}

bool kylin_cluster_reconfigure(struct kylin_cluster *cluster, const struct kylin_config *config,
                               struct error *err)
{
    if (!check_config(config, err))
        return false;
    struct kylin_settings *settings = copy_settings(config);

    g_mutex_lock(&cluster->lock);
    struct kylin_settings *old = cluster->settings;
    bool same_login = old && strcmp(old->config.user, settings->config.user) == 0 &&
                      strcmp(old->config.password, settings->config.password) == 0;
    settings->login = old ? old->login + !same_login : 0;
    for (size_t i = 0; i < settings->config.url_count; i++)
        settings->nodes[i] = adopt_node(same_login ? old : NULL, settings->config.urls[i]);
    if (!same_login || cluster->locked)
        cluster->refused = cluster->locked = false;
    cluster->settings = settings;
    wake_locked(cluster);
    g_mutex_unlock(&cluster->lock);

    unref_settings(old);
    return true;
}

struct kylin_cluster *kylin_cluster_new(const struct kylin_config *config, struct error *err)
{
    struct kylin_cluster *cluster = g_new0(struct kylin_cluster, 1);
    g_mutex_init(&cluster->lock);
    g_cond_init(&cluster->woken);
    if (kylin_cluster_reconfigure(cluster, config, err))
        return cluster;
    kylin_cluster_free(cluster);
    return NULL;
}

void kylin_cluster_free(struct kylin_cluster *cluster)
{
    if (!cluster)
        return;
    unref_settings(cluster->settings);
    g_mutex_clear(&cluster->lock);
    g_cond_clear(&cluster->woken);
    g_free(cluster);
}

size_t kylin_cluster_nodes(struct kylin_cluster *cluster,
                           struct kylin_node_status nodes[KYLIN_MAX_NODES])
{
    g_mutex_lock(&cluster->lock);
    size_t count = cluster->settings->config.url_count;
    for (size_t i = 0; i < count; i++)
        nodes[i] = cluster->settings->nodes[i]->status;
    g_mutex_unlock(&cluster->lock);
    return count;
}

struct kylin_config kylin_cluster_limits(struct kylin_cluster *cluster)
{
    g_mutex_lock(&cluster->lock);
    struct kylin_config limits = cluster->settings->config;
    g_mutex_unlock(&cluster->lock);
    limits.urls = limits.projects = NULL;
    limits.user = limits.password = limits.time_zone = limits.ca_file = NULL;
    return limits;
}

static void lease_locked(struct kylin_cluster *cluster, struct kylin_node *node, bool query,
                         struct kylin_lease *lease)
{
    *lease = (struct kylin_lease){
        .cluster = cluster,
        .settings = g_atomic_rc_box_acquire(cluster->settings),
        .node = node,
        .url = node->status.url,
        .up = node->status.up,
        .query = query,
        .session = node->status.session,
        .session_checked_at = node->session_checked_at,
    };
    g_strlcpy(lease->cookie, node->cookie, sizeof lease->cookie);
    cluster->running += query;
    node->status.running += query;
    node->status.queries += query;
}

bool kylin_lease_take(struct kylin_cluster *cluster, const char *url, bool query,
                      struct kylin_lease *lease, struct error *why)
{
    g_mutex_lock(&cluster->lock);
    const struct kylin_settings *settings = cluster->settings;
    size_t count = settings->config.url_count;
    struct kylin_node *best = NULL;
    bool taken = false;

    /* Metadata keeps to the first node that is up: nodes learn of a change at different times. */
    cluster->turn += query;
    for (size_t i = 0; i < count; i++) {
        struct kylin_node *node = settings->nodes[query ? (cluster->turn + i) % count : i];
        if (url && strcmp(url, node->status.url) != 0)
            continue;
        if (node->status.up && (!best || (query && node->status.running < best->status.running)))
            best = node;
    }
    if (count == 0) {
        error_set(why, "every Kylin node is drained");
    } else if (!best && url) {
        error_set(why, "Kylin at %s is not up", url);
    } else if (!best) {
        *why = settings->nodes[0]->status.trouble;
    } else if (query && cluster->running >= settings->config.max_queries) {
        error_set(why, "%zu queries are running on Kylin, which is the limit", cluster->running);
    } else {
        lease_locked(cluster, best, query, lease);
        taken = true;
    }
    g_mutex_unlock(&cluster->lock);
    return taken;
}

/* Leaves no node up, and the reason on each, those added since the refusal included. */
static void spread_refusal_locked(struct kylin_cluster *cluster)
{
    const struct kylin_settings *settings = cluster->settings;
    for (size_t i = 0; i < settings->config.url_count; i++) {
        struct kylin_node_status *status = &settings->nodes[i]->status;
        status->up = false;
        status->checked = true;
        error_set(&status->trouble,
                  cluster->locked
                      ? "Kylin says that the account %s is locked or disabled; unlock it, "
                        "check the password and reload the settings"
                      : "Kylin refused the password of %s; it will not be tried again, "
                        "as that would lock the account: correct it and reload",
                  settings->config.user);
    }
}

bool kylin_lease_at(struct kylin_cluster *cluster, size_t position, struct kylin_lease *lease)
{
    g_mutex_lock(&cluster->lock);
    bool found = !cluster->refused && position < cluster->settings->config.url_count;
    if (found)
        lease_locked(cluster, cluster->settings->nodes[position], false, lease);
    else if (cluster->refused)
        spread_refusal_locked(cluster);
    g_mutex_unlock(&cluster->lock);
    return found;
}

bool kylin_lease_may_log_in(const struct kylin_lease *lease)
{
    struct kylin_cluster *cluster = lease->cluster;

    g_mutex_lock(&cluster->lock);
    bool good = !cluster->refused && lease->settings->login == cluster->settings->login;
    g_mutex_unlock(&cluster->lock);
    return good || lease->cookie[0];
}

void kylin_lease_idle(struct kylin_lease *lease)
{
    if (!lease->query)
        return;
    g_mutex_lock(&lease->cluster->lock);
    lease->cluster->running--;
    lease->node->status.running--;
    g_mutex_unlock(&lease->cluster->lock);
    lease->query = false;
}

void kylin_lease_release(struct kylin_lease *lease)
{
    kylin_lease_idle(lease);
    unref_settings(lease->settings);
    lease->settings = NULL;
}

struct kylin_shown kylin_node_recall(const struct kylin_lease *lease, uint64_t model)
{
    g_mutex_lock(&lease->cluster->lock);
    const struct kylin_shown *kept = lru_get(lease->node->shown, &model, sizeof model);
    struct kylin_shown shown = kept ? *kept : (struct kylin_shown){.model = model};
    g_mutex_unlock(&lease->cluster->lock);
    return shown;
}

void kylin_node_remember(const struct kylin_lease *lease, struct kylin_shown shown)
{
    struct kylin_shown *kept = g_memdup2(&shown, sizeof shown);

    g_mutex_lock(&lease->cluster->lock);
    lru_put(lease->node->shown, &kept->model, sizeof kept->model, kept, 1);
    g_mutex_unlock(&lease->cluster->lock);
}

void kylin_node_up(const struct kylin_lease *lease)
{
    struct kylin_node *node = lease->node;

    g_mutex_lock(&lease->cluster->lock);
    bool usable = !lease->cluster->refused, news = usable && !node->status.up;
    if (usable) {
        node->status.up = node->status.checked = true;
        node->status.trouble.text[0] = '\0';
        node->status.session += news || strcmp(node->cookie, lease->cookie) != 0;
        node->session_checked_at = clock_steady_us();
        g_strlcpy(node->cookie, lease->cookie, sizeof node->cookie);
    }
    g_mutex_unlock(&lease->cluster->lock);
    if (news)
        log_info("Kylin at %s is up", lease->url);
}

void kylin_node_down(const struct kylin_lease *lease, const char *why)
{
    struct kylin_node *node = lease->node;

    g_mutex_lock(&lease->cluster->lock);
    /* A request from before the last sign-in says nothing about the node now. */
    bool current = lease->session == node->status.session && !lease->cluster->refused;
    bool news = current && (node->status.up || !node->status.checked);
    if (current) {
        if (node->status.up)
            wake_locked(lease->cluster);
        node->status.up = false;
        node->status.checked = true;
        error_set(&node->status.trouble, "%s", why);
        g_strlcpy(node->cookie, lease->cookie, sizeof node->cookie);
    }
    g_mutex_unlock(&lease->cluster->lock);
    if (news)
        log_warning("%s", why);
}

void kylin_node_refused(const struct kylin_lease *lease, bool locked)
{
    struct kylin_cluster *cluster = lease->cluster;

    g_mutex_lock(&cluster->lock);
    bool news = !cluster->refused && lease->settings->login == cluster->settings->login;
    if (news) {
        cluster->refused = true;
        cluster->locked = locked;
        spread_refusal_locked(cluster);
    }
    struct error trouble = lease->node->status.trouble;
    g_mutex_unlock(&cluster->lock);
    if (news)
        log_error("%s", trouble.text);
}

void kylin_cluster_sleep(struct kylin_cluster *cluster, uint64_t *seen, int64_t timeout)
{
    int64_t until = g_get_monotonic_time() + timeout;

    g_mutex_lock(&cluster->lock);
    while (cluster->wakeups == *seen && g_cond_wait_until(&cluster->woken, &cluster->lock, until))
        continue;
    *seen = cluster->wakeups;
    g_mutex_unlock(&cluster->lock);
}

void kylin_cluster_wake(struct kylin_cluster *cluster)
{
    g_mutex_lock(&cluster->lock);
    wake_locked(cluster);
    g_mutex_unlock(&cluster->lock);
}
