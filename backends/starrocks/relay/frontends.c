#include "backends/starrocks/relay/frontends.h"

#include "backends/starrocks/relay/blacklist_reader.h"
#include "backends/starrocks/relay/greeting_check.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/tls.h"

#include <glib.h>
#include <netdb.h>
#include <openssl/ssl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define SYNC_PATIENCE (2 * US_PER_SECOND)
#define LAST_KILLS_TIME (10 * US_PER_SECOND) /* when turnout stops */

/* Between the clients that try a frontend which refuses logins. It doubles with each. */
#define FIRST_LOGIN_PAUSE (5 * US_PER_SECOND)
#define LONGEST_LOGIN_PAUSE US_PER_MINUTE

enum {
    MAX_FAILED_LOGINS = 3, /* in a row, before the frontend is suspected */
};

struct frontend {
    struct frontends *set;
    char *host, *name;
    struct connection_frontend endpoint;
    struct connection_config config;
    struct connection *connection;      /* NULL without an account */
    struct blacklist_reader *blacklist; /* likewise */
    struct killer *killer;              /* likewise */
    struct background checks;
    atomic_bool syncs_matter, sync_hangs;

    /* Under the set's lock. */
    struct frontend_addresses addresses;
    enum {
        HEALTH_UNKNOWN,
        HEALTH_UP,
        HEALTH_DOWN
    } health;
    struct error trouble;
    enum frontend_login logins; /* what the next one can expect */
    unsigned failed_logins;
    int64_t login_pause, login_trial_at;
    bool listed, drain;
    size_t connections;
};

struct frontends {
    struct frontends_config config;
    SSL_CTX *tls;
    int stop_fd; /* readable once stopping */

    GMutex lock;
    bool stopping;
    struct frontend *items[FRONTENDS_MAX];
    size_t count, turn;
};

struct frontend_addresses frontend_resolve(const char *host, uint16_t port)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    struct frontend_addresses addresses = {0};
    char service[8];

    snprintf(service, sizeof service, "%u", port);
    if (getaddrinfo(host, service, &hints, &found) != 0)
        return addresses;
    for (struct addrinfo *a = found; a && addresses.count < FRONTEND_MAX_ADDRESSES; a = a->ai_next)
        if (a->ai_addrlen <= sizeof *addresses.items)
            memcpy(&addresses.items[addresses.count++], a->ai_addr, a->ai_addrlen);
    freeaddrinfo(found);
    return addresses;
}

/* On failure the old addresses stay. */
static void resolve(struct frontend *frontend)
{
    struct frontend_addresses addresses = frontend_resolve(frontend->host, frontend->endpoint.port);

    if (!addresses.count)
        return;
    g_mutex_lock(&frontend->set->lock);
    frontend->addresses = addresses;
    g_mutex_unlock(&frontend->set->lock);
}

static char **spell_addresses(void *arg)
{
    struct frontend *frontend = arg;
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    char text[NI_MAXHOST];

    g_mutex_lock(&frontend->set->lock);
    struct frontend_addresses addresses = frontend->addresses;
    g_mutex_unlock(&frontend->set->lock);
    for (size_t i = 0; i < addresses.count; i++)
        if (getnameinfo(&addresses.items[i].any, sizeof addresses.items[i], text, sizeof text, NULL,
                        0, NI_NUMERICHOST) == 0)
            g_strv_builder_add(texts, text);
    return g_strv_builder_end(texts);
}

void frontend_report(struct frontend *frontend, const char *trouble)
{
    g_mutex_lock(&frontend->set->lock);
    bool was_down = frontend->health == HEALTH_DOWN, stopping = frontend->set->stopping;
    frontend->health = trouble ? HEALTH_DOWN : HEALTH_UP;
    g_strlcpy(frontend->trouble.text, trouble ? trouble : "", sizeof frontend->trouble.text);
    g_mutex_unlock(&frontend->set->lock);

    if (trouble && !was_down && !stopping)
        log_warning("StarRocks frontend %s is down: %s", frontend->name, trouble);
    else if (!trouble && was_down)
        log_info("StarRocks frontend %s is up again", frontend->name);
}

void frontend_report_login(struct frontend *frontend, enum frontend_login login, const char *cause)
{
    g_mutex_lock(&frontend->set->lock);
    enum frontend_login before = frontend->logins;
    if (login == FRONTEND_LOGIN_ACCEPTED) {
        frontend->logins = login;
        frontend->failed_logins = 0;
    } else if (login == FRONTEND_LOGIN_REFUSED || ++frontend->failed_logins >= MAX_FAILED_LOGINS) {
        frontend->logins = MAX(before, login);
    }
    if (before == FRONTEND_LOGIN_ACCEPTED && frontend->logins != before) {
        frontend->login_pause = FIRST_LOGIN_PAUSE;
        frontend->login_trial_at = clock_steady_us() + frontend->login_pause;
    }
    g_mutex_unlock(&frontend->set->lock);

    if (login == FRONTEND_LOGIN_REFUSED && before != login)
        log_warning("StarRocks frontend %s refuses logins: %s", frontend->name, cause);
    else if (login == FRONTEND_LOGIN_ACCEPTED && before == FRONTEND_LOGIN_REFUSED)
        log_info("StarRocks frontend %s accepts logins again", frontend->name);
}

/* A refusal is no trouble here, since it comes at once. */
static void check_sync(struct frontend *frontend)
{
    struct error err;
    bool hangs = !connection_execute(frontend->connection, "SYNC", SYNC_PATIENCE, &err) &&
                 !connection_was_refused(frontend->connection);

    if (atomic_exchange(&frontend->sync_hangs, hangs) == hangs)
        return;
    if (hangs)
        log_warning("frontend %s does not catch up with its leader, so Kylin is not used: %s",
                    frontend->name, err.text);
    else
        log_info("frontend %s catches up with its leader again", frontend->name);
}

bool frontend_sync_hangs(struct frontend *frontend)
{
    if (!frontend->syncs_matter)
        frontend->syncs_matter = true;
    return frontend->sync_hangs;
}

/* A query on a lasting connection leaves no aborted login in the server's log. But a fault in
 * turnout's own account is not the frontend's, so the greeting has the last word. */
static void check_health(struct frontend *frontend)
{
    const struct frontends *set = frontend->set;
    const char *trouble = "its name does not resolve";
    struct error err;

    resolve(frontend);
    if (frontend->connection && connection_execute(frontend->connection, "SELECT 1",
                                                   frontend->config.connect_timeout, &err))
        trouble = NULL;
    bool answers = !trouble;
    /* No other thread writes the addresses. */
    for (size_t i = 0; trouble && i < frontend->addresses.count; i++)
        trouble = greeting_check(&frontend->addresses.items[i], frontend->config.proxy_header,
                                 frontend->config.connect_timeout, set->stop_fd);
    frontend_report(frontend, trouble);
    if (answers && frontend->syncs_matter)
        check_sync(frontend);
}

static bool is_listed(struct frontend *frontend)
{
    g_mutex_lock(&frontend->set->lock);
    bool listed = frontend->listed;
    g_mutex_unlock(&frontend->set->lock);
    return listed;
}

static void *run_checks(void *arg)
{
    struct frontend *frontend = arg;

    do {
        if (is_listed(frontend))
            check_health(frontend);
    } while (background_rest(&frontend->checks, frontend->set->config.health_interval));
    return NULL;
}

struct blacklist *frontend_blacklist(struct frontend *frontend, int64_t not_before)
{
    return frontend->blacklist ? blacklist_reader_last(frontend->blacklist, not_before) : NULL;
}

bool frontend_read_blacklist(struct frontend *frontend, void (*done)(void *arg), void *arg)
{
    return frontend->blacklist && blacklist_reader_ask(frontend->blacklist, done, arg);
}

void frontend_kill(struct frontend *frontend, uint32_t id, bool query, killer_done *done, void *arg)
{
    if (frontend->killer)
        killer_ask(frontend->killer, id, query, done, arg);
    else if (done)
        done(arg, "turnout has no account of its own (starrocks.user)");
}

static void frontend_free(struct frontend *frontend, int64_t kills_deadline)
{
    killer_stop(frontend->killer, kills_deadline);
    blacklist_reader_stop(frontend->blacklist);
    if (frontend->connection)
        connection_interrupt(frontend->connection);
    background_join(&frontend->checks);
    connection_free(frontend->connection);
    g_free(frontend->host);
    g_free(frontend->name);
    g_free(frontend);
}

static bool start_threads(struct frontend *frontend, struct error *err)
{
    if (frontend->config.user) {
        frontend->connection = connection_new(&frontend->config);
        if (!(frontend->blacklist = blacklist_reader_start(&frontend->config, err)) ||
            !(frontend->killer = killer_start(&frontend->config, frontend->name, err)))
            return false;
    }
    return background_start(&frontend->checks, "frontend", run_checks, frontend, err);
}

static struct frontend *frontend_new(struct frontends *set, const struct frontend_entry *entry,
                                     struct error *err)
{
    struct frontend *frontend = g_new0(struct frontend, 1);

    frontend->set = set;
    frontend->listed = true;
    frontend->drain = entry->drain;
    frontend->host = g_strdup(entry->host);
    frontend->name =
        g_strdup_printf(strchr(entry->host, ':') ? "[%s]:%u" : "%s:%u", entry->host, entry->port);
    frontend->endpoint = (struct connection_frontend){frontend->host, entry->port};
    frontend->config = set->config.connection;
    frontend->config.frontends = &frontend->endpoint;
    frontend->config.frontend_count = 1;
    frontend->config.addresses = spell_addresses;
    frontend->config.addresses_arg = frontend;
    resolve(frontend);
    if (start_threads(frontend, err))
        return frontend;
    frontend_free(frontend, 0);
    return NULL;
}

static bool is_entry(const struct frontend *frontend, const struct frontend_entry *entry)
{
    return frontend->endpoint.port == entry->port && strcmp(frontend->host, entry->host) == 0;
}

static bool add_if_new(struct frontends *set, const struct frontend_entry *entry, struct error *err)
{
    for (size_t i = 0; i < set->count; i++)
        if (is_entry(set->items[i], entry))
            return true;
    if (set->count == FRONTENDS_MAX) {
        error_set(err, "cannot know more than %d StarRocks frontends in one run", FRONTENDS_MAX);
        return false;
    }
    struct frontend *frontend = frontend_new(set, entry, err);
    if (!frontend)
        return false;
    g_mutex_lock(&set->lock);
    set->items[set->count++] = frontend;
    g_mutex_unlock(&set->lock);
    return true;
}

bool frontends_set(struct frontends *set, const struct frontend_entry *entries, size_t count,
                   struct error *err)
{
    for (size_t e = 0; e < count; e++)
        if (!add_if_new(set, &entries[e], err))
            return false;

    g_mutex_lock(&set->lock);
    for (size_t i = 0; i < set->count; i++) {
        struct frontend *frontend = set->items[i];
        frontend->listed = false;
        for (size_t e = 0; e < count; e++) {
            if (is_entry(frontend, &entries[e])) {
                frontend->listed = true;
                frontend->drain = entries[e].drain;
            }
        }
    }
    g_mutex_unlock(&set->lock);
    return true;
}

void frontends_set_account(struct frontends *set, const char *user, const char *password)
{
    for (size_t i = 0; user && i < set->count; i++) {
        struct connection_config config = set->items[i]->config;
        config.user = user;
        config.password = password;
        if (set->items[i]->connection)
            connection_reconfigure(set->items[i]->connection, &config);
        if (set->items[i]->blacklist)
            blacklist_reader_reconfigure(set->items[i]->blacklist, &config);
        if (set->items[i]->killer)
            killer_reconfigure(set->items[i]->killer, &config);
    }
}

struct frontends *frontends_new(const struct frontends_config *config, struct error *err)
{
    struct frontends *set = g_new0(struct frontends, 1);
    enum connection_tls tls = config->connection.tls;

    set->config = *config;
    g_mutex_init(&set->lock);
    set->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (set->stop_fd < 0) {
        error_set(err, "cannot make an event descriptor: %s", g_strerror(errno));
        goto fail;
    }
    if (tls != CONNECTION_TLS_OFF) {
        set->tls =
            tls_client_context(tls == CONNECTION_TLS_VERIFIED, config->connection.ca_file, err);
        if (!set->tls)
            goto fail;
    }
    return set;

fail:
    frontends_free(set);
    return NULL;
}

void frontends_free(struct frontends *set)
{
    if (!set)
        return;
    int64_t kills_deadline = clock_steady_us() + LAST_KILLS_TIME;

    g_mutex_lock(&set->lock);
    set->stopping = true;
    g_mutex_unlock(&set->lock);
    if (set->stop_fd >= 0)
        eventfd_write(set->stop_fd, 1);
    for (size_t i = 0; i < set->count; i++)
        frontend_free(set->items[i], kills_deadline);
    if (set->stop_fd >= 0)
        close(set->stop_fd);
    SSL_CTX_free(set->tls);
    g_mutex_clear(&set->lock);
    g_free(set);
}

const struct frontends_config *frontends_config(const struct frontends *set)
{
    return &set->config;
}

SSL_CTX *frontends_tls(const struct frontends *set)
{
    return set->tls;
}

size_t frontends_count(struct frontends *set)
{
    g_mutex_lock(&set->lock);
    size_t count = set->count;
    g_mutex_unlock(&set->lock);
    return count;
}

static bool takes_connections(const struct frontend *frontend)
{
    return frontend->listed && !frontend->drain;
}

size_t frontends_status(struct frontends *set, struct frontend_status out[FRONTENDS_MAX])
{
    size_t count = 0;

    g_mutex_lock(&set->lock);
    for (size_t i = 0; i < set->count; i++) {
        const struct frontend *f = set->items[i];
        if (!f->listed && !f->connections)
            continue;
        out[count] = (struct frontend_status){.up = f->health == HEALTH_UP,
                                              .draining = f->drain || !f->listed,
                                              .connections = f->connections,
                                              .trouble = f->trouble};
        g_strlcpy(out[count++].name, f->name, sizeof out->name);
    }
    g_mutex_unlock(&set->lock);
    return count;
}

bool frontends_ready(struct frontends *set)
{
    bool ready = false;

    g_mutex_lock(&set->lock);
    for (size_t i = 0; i < set->count; i++)
        ready |= takes_connections(set->items[i]) && set->items[i]->health == HEALTH_UP;
    g_mutex_unlock(&set->lock);
    return ready;
}

static bool is_due_for_trial(const struct frontend *frontend, int64_t now)
{
    return frontend->logins != FRONTEND_LOGIN_ACCEPTED && now >= frontend->login_trial_at;
}

/* The lower, the better. */
static unsigned rank_of(const struct frontend *frontend, int64_t now)
{
    if (frontend->health == HEALTH_DOWN)
        return FRONTEND_LOGIN_REFUSED + 1;
    return is_due_for_trial(frontend, now) ? FRONTEND_LOGIN_ACCEPTED : frontend->logins;
}

static bool is_better(const struct frontend *a, const struct frontend *b, int64_t now)
{
    unsigned a_rank = rank_of(a, now), b_rank = rank_of(b, now);
    return a_rank != b_rank ? a_rank < b_rank : a->connections < b->connections;
}

struct frontend *frontends_acquire(struct frontends *set, uint64_t *tried,
                                   struct frontend_addresses *addresses)
{
    struct frontend *best = NULL;
    uint64_t best_bit = 0;
    int64_t now = clock_steady_us();

    g_mutex_lock(&set->lock);
    for (size_t n = 0; n < set->count; n++) {
        size_t i = (set->turn + n) % set->count; /* equals take turns */
        struct frontend *frontend = set->items[i];
        if (takes_connections(frontend) && !(*tried >> i & 1) &&
            (!best || is_better(frontend, best, now))) {
            best = frontend;
            best_bit = UINT64_C(1) << i;
        }
    }
    set->turn++;
    *tried |= best_bit;
    if (best && is_due_for_trial(best, now)) {
        best->login_pause = MIN(2 * best->login_pause, LONGEST_LOGIN_PAUSE);
        best->login_trial_at = now + best->login_pause;
    }
    if (best) {
        best->connections++;
        *addresses = best->addresses;
    }
    g_mutex_unlock(&set->lock);
    return best;
}

void frontend_release(struct frontend *frontend)
{
    if (!frontend)
        return;
    g_mutex_lock(&frontend->set->lock);
    frontend->connections--;
    g_mutex_unlock(&frontend->set->lock);
}

const char *frontend_host(const struct frontend *frontend)
{
    return frontend->host;
}

const char *frontend_name(const struct frontend *frontend)
{
    return frontend->name;
}
