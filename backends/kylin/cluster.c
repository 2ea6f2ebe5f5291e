#include "backends/kylin/node.h"

#include "common/arena.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/zone.h"

#include <curl/curl.h>
#include <glib.h>
#include <string.h>

enum {
    SETTINGS_MAX_BYTES = 1024 * 1024
};

/* Counted by reference, with GLib's atomic boxes. The cluster's lock guards the fields. */
struct kylin_node {
    struct kylin_node_status status;
    int64_t session_checked_at;
    char cookie[KYLIN_COOKIE_SIZE];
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

static bool check_url(const char *url, struct error *err)
{
    CURLU *parsed = curl_url();
    bool fine = strlen(url) < KYLIN_URL_SIZE &&
                (g_str_has_prefix(url, "http://") || g_str_has_prefix(url, "https://")) &&
                curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

    curl_url_cleanup(parsed);
    /* This one is not repeated, as it may hold a password. */
    if (strpbrk(url, "@?#"))
        error_set(err, "a Kylin URL may not have a user, a query or a fragment");
    else if (!fine)
        error_set(err, "\"%s\" is not a Kylin URL such as http://host:7070", url);
    else
        return true;
    return false;
}

bool kylin_config_check(const struct kylin_config *config, struct error *err)
{
    struct zone *zone = config->time_zone ? zone_open(config->time_zone) : NULL;
    bool zone_known = zone || !config->time_zone;

    zone_free(zone);
    for (size_t i = 0; i < config->url_count; i++)
        if (!check_url(config->urls[i], err))
            return false;
    if (config->url_count > KYLIN_MAX_NODES)
        error_set(err, "there are more than %d Kylin nodes", KYLIN_MAX_NODES);
    else if (!config->user || !*config->user || strchr(config->user, ':'))
        error_set(err, "the Kylin user must have a name, without a colon");
    else if (!zone_known)
        error_set(err, "Kylin's time zone \"%s\" is unknown", config->time_zone);
    else if (config->connect_timeout < 0 || config->query_timeout < 0 ||
             config->metadata_timeout < 0 || config->refresh_interval < 0 ||
             config->health_interval < 0)
        error_set(err, "a Kylin time-out or interval is negative");
    else
        return true;
    return false;
}

static void clear_settings(void *memory)
{
    struct kylin_settings *settings = memory;
    for (size_t i = 0; i < KYLIN_MAX_NODES && settings->nodes[i]; i++)
        g_atomic_rc_box_release(settings->nodes[i]);
    arena_free(settings->arena);
}

static void unref_settings(const struct kylin_settings *settings)
{
    if (settings)
        g_atomic_rc_box_release_full((void *)settings, clear_settings);
}

static size_t base_length(const char *url)
{
    static const char *const tails[] = {"/", "/api", "/kylin"};
    const char *path = strchrnul(strstr(url, "//") + 2, '/');
    size_t len = strlen(url);

    for (size_t i = 0; i < COUNT_OF(tails); i++) {
        const char *tail = url + len - strlen(tails[i]);
        if (tail >= path && strncmp(tail, tails[i], strlen(tails[i])) == 0)
            len = (size_t)(tail - url);
    }
    return len;
}

/* Replaces a list by a copy without repeats. */
static bool copy_list(struct arena *arena, const char *const **list, size_t *count,
                      size_t (*length)(const char *))
{
    const char **copy = arena_array(arena, *count + 1, sizeof *copy);
    size_t kept = 0;

    for (size_t i = 0; copy && i < *count; i++) {
        const char *item = arena_strndup(arena, (*list)[i], length((*list)[i]));
        if (!item)
            return false;
        if (!g_strv_contains(copy, item))
            copy[kept++] = item;
    }
    *list = copy;
    *count = kept;
    return copy != NULL;
}

static bool copy_text(struct arena *arena, const char **text)
{
    if (!*text)
        return true;
    *text = arena_strdup(arena, *text);
    return *text != NULL;
}

static void fill_defaults(struct kylin_config *c)
{
#define DEFAULT(field, value) c->field = c->field ? c->field : (value)
    DEFAULT(password, "");
    DEFAULT(connect_timeout, 2 * US_PER_SECOND);
    DEFAULT(query_timeout, 30 * US_PER_SECOND);
    DEFAULT(metadata_timeout, 30 * US_PER_SECOND);
    DEFAULT(refresh_interval, 10 * US_PER_SECOND);
    DEFAULT(health_interval, 2 * US_PER_SECOND);
    DEFAULT(max_result_bytes, (size_t)64 << 20);
    DEFAULT(max_queries, 256);
    DEFAULT(max_models, 2000);
    DEFAULT(max_indexes, 20000);
    DEFAULT(max_segments, 10000);
#undef DEFAULT
}

static struct kylin_settings *copy_settings(const struct kylin_config *config, struct error *err)
{
    if (!kylin_config_check(config, err))
        return NULL;
    struct kylin_settings *settings = g_atomic_rc_box_new0(struct kylin_settings);
    struct kylin_config *c = &settings->config;
    struct arena *arena = settings->arena = arena_new(SETTINGS_MAX_BYTES);

    *c = *config;
    fill_defaults(c);
    if (!copy_list(arena, &c->urls, &c->url_count, base_length) ||
        !copy_list(arena, &c->projects, &c->project_count, strlen) || !copy_text(arena, &c->user) ||
        !copy_text(arena, &c->password) || !copy_text(arena, &c->time_zone) ||
        !copy_text(arena, &c->ca_file))
        error_set(err, "the Kylin settings are too large");
    else if (c->project_count > KYLIN_MAX_PROJECTS)
        error_set(err, "there are more than %d Kylin projects", KYLIN_MAX_PROJECTS);
    else
        return settings;
    unref_settings(settings);
    return NULL;
}

/* The old node with this URL, unless it was signed in as someone else; or a new one. */
static struct kylin_node *adopt_node(const struct kylin_settings *old, const char *url)
{
    for (size_t i = 0; old && i < old->config.url_count; i++)
        if (strcmp(old->config.urls[i], url) == 0)
            return g_atomic_rc_box_acquire(old->nodes[i]);

    struct kylin_node *node = g_atomic_rc_box_new0(struct kylin_node);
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
    struct kylin_settings *settings = copy_settings(config, err);
    if (!settings)
        return false;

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

bool kylin_lease_named(struct kylin_cluster *cluster, const char *url, bool query,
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

bool kylin_lease_take(struct kylin_cluster *cluster, bool query, struct kylin_lease *lease,
                      struct error *why)
{
    return kylin_lease_named(cluster, NULL, query, lease, why);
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
