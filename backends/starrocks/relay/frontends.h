/* StarRocks' frontends: which are healthy, which is least busy, what their SQL blacklists hold, and
 * a way to kill work on any of them. These three never wait for each other, and only the first for
 * the resolver. Every function is safe from any thread. */
#pragma once

#include "backends/starrocks/metadata/connection.h"
#include "backends/starrocks/relay/blacklist.h"
#include "backends/starrocks/relay/killer.h"
#include "parser/wire/proxy.h"

#include <openssl/types.h>

enum {
    FRONTENDS_MAX = 64, /* those that a reload has removed count too */
    FRONTEND_MAX_ADDRESSES = 4,
};

struct frontends_config {
    struct connection_config connection; /* without frontends; user is NULL if there is none */
    int64_t health_interval;
};

struct frontend_entry {
    const char *host;
    uint16_t port;
    bool drain;
};

struct frontends;
struct frontend; /* lives as long as the set */

/* Borrows the strings of config. The set starts empty. On failure, returns NULL and fills err. */
struct frontends *frontends_new(const struct frontends_config *config, struct error *err);

/* Gives waiting kills ten seconds at most, and fails the rest. Accepts NULL. */
void frontends_free(struct frontends *set);

/* Copies the list, and resolves new names before it returns. A frontend that is no longer listed
 * drains: it keeps its connections and gets no new ones. One thread at a time may call this. */
bool frontends_set(struct frontends *set, const struct frontend_entry *entries, size_t count,
                   struct error *err);

/* Changes turnout's own account, if the set began with one. Call it after each frontends_set(). */
void frontends_set_account(struct frontends *set, const char *user, const char *password);

const struct frontends_config *frontends_config(const struct frontends *set);
SSL_CTX *frontends_tls(const struct frontends *set); /* NULL if TLS is off */
size_t frontends_count(struct frontends *set);
bool frontends_ready(struct frontends *set);

struct frontend_status {
    char name[272]; /* host:port */
    bool up, draining;
    size_t connections;
    struct error trouble; /* why it is down; else empty */
};

/* Describes those that are listed or still have connections, and returns their number. */
size_t frontends_status(struct frontends *set, struct frontend_status out[FRONTENDS_MAX]);

struct frontend_addresses {
    union wire_address items[FRONTEND_MAX_ADDRESSES];
    size_t count;
};

/* Blocks. Gives no address if the name does not resolve. */
struct frontend_addresses frontend_resolve(const char *host, uint16_t port);

/* Counts a connection to the frontend that has the fewest, and adds it to `tried`, which starts at
 * zero. Those that refuse logins come after the others, and unhealthy ones last. NULL when none is
 * left. Call frontend_release(). */
struct frontend *frontends_acquire(struct frontends *set, uint64_t *tried,
                                   struct frontend_addresses *addresses);
void frontend_release(struct frontend *frontend); /* accepts NULL */

/* What a connection attempt showed: trouble is NULL if the frontend answered. */
void frontend_report(struct frontend *frontend, const char *trouble);

/* How a client's login ended, from best to worst. */
enum frontend_login {
    FRONTEND_LOGIN_ACCEPTED,
    FRONTEND_LOGIN_FAILED,  /* which may be the client's fault */
    FRONTEND_LOGIN_REFUSED, /* as anybody's would be */
};

/* A frontend that refuses logins has the fewest connections, and would draw every new client. cause
 * is logged for FRONTEND_LOGIN_REFUSED. */
void frontend_report_login(struct frontend *frontend, enum frontend_login login, const char *cause);

const char *frontend_host(const struct frontend *frontend);
const char *frontend_name(const struct frontend *frontend); /* host:port */

/* Kills a connection, or only its query, as turnout's own account. done, unless NULL, runs exactly
 * once, on any thread, perhaps before this returns, and must not ask for another kill. Kills that
 * have one go first. */
void frontend_kill(struct frontend *frontend, uint32_t id, bool query, killer_done *done,
                   void *arg);

/* Whether SYNC would wait for a leader that does not answer. Nothing can end such a wait but the
 * session's query_timeout. The health checks try it from the first call on. */
bool frontend_sync_hangs(struct frontend *frontend);

/* The last reading of its SQL blacklist, if that began at this steady time or later; else NULL. The
 * caller calls blacklist_unref(). */
struct blacklist *frontend_blacklist(struct frontend *frontend, int64_t not_before);

/* Calls done on another thread, after a reading that begins later than this call. Callers that wait
 * together share it. False, and no call, without an account or when too many wait. */
bool frontend_read_blacklist(struct frontend *frontend, void (*done)(void *arg), void *arg);
