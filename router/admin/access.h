/* Who may use the API: the listed accounts, the tokens and the sessions. Of tokens and cookies only
 * digests are kept. Safe from any thread. */
#pragma once

#include "common/lru.h"
#include "router/admin/throttle.h"
#include "router/config/settings.h"

enum {
    ACCESS_COOKIE_SIZE = 65,
    ACCESS_DIGEST_SIZE = 32, /* SHA-256 */
    ACCESS_NAME_SIZE = 272,
    ACCESS_MAX_SESSIONS = 4096,
    ACCESS_MAX_SESSIONS_EACH = 32, /* of one account or token */
    ACCESS_MAX_PLACES = 1024,
};

/* Each role may do all that those before it may. */
enum api_role {
    API_ANYONE,
    API_VIEWER,
    API_ADMIN,
};

struct identity {
    enum api_role role;          /* API_ANYONE if there is none */
    char name[ACCESS_NAME_SIZE]; /* a StarRocks account, or `token:NAME` */
    bool is_token;
    unsigned char token[ACCESS_DIGEST_SIZE];
    int64_t expires_at; /* steady time, for a session */
};

/* The settings that take effect on a reload. */
struct access_rules {
    GArray *listed; /* of struct identity: the accounts and tokens. The last match counts */
    GPtrArray *hosts;
    GArray *frontends; /* of struct address; those that drain come last */
    int64_t session_lifetime, session_idle;
};

struct access {
    struct throttle by_address, by_account, by_place, tokens_by_address;

    /* Private. */
    GMutex lock;
    struct access_rules rules;
    struct lru *sessions, *places;
};

struct access *access_new(const struct settings *settings);
void access_free(struct access *access); /* accepts NULL */

/* Keeps nothing of the settings. Sessions take their new role at once, or end if they have none. */
void access_reload(struct access *access, const struct settings *settings);

/* These fill *who, and return whether it has a role. */
bool access_find_account(struct access *access, const char *name, struct identity *who);
bool access_find_token(struct access *access, const char *token, struct identity *who);
bool access_find_session(struct access *access, const char *cookie, int64_t now,
                         struct identity *who);

/* Past a limit, the session that was used least recently ends. Sets who->expires_at. False if there
 * is no randomness to be had. */
bool access_start_session(struct access *access, struct identity *who, int64_t now,
                          char cookie[ACCESS_COOKIE_SIZE]);
void access_end_session(struct access *access, const char *cookie);

/* A place names an account and a network from which it has signed in. */
void access_remember_place(struct access *access, const char *place);
bool access_knows_place(struct access *access, const char *place);

bool access_lists_host(struct access *access, const char *host);

/* A copy, for g_array_unref(). */
GArray *access_frontends(struct access *access);
