#include "router/admin/access.h"

#include "common/clock.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>

struct session {
    unsigned char key[ACCESS_DIGEST_SIZE]; /* the digest of its cookie */
    struct identity who;
    int64_t used_at;
};

static void digest(const char *secret, unsigned char out[ACCESS_DIGEST_SIZE])
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    g_checksum_update(checksum, (const unsigned char *)secret, -1);
    g_checksum_get_digest(checksum, out, &(gsize){ACCESS_DIGEST_SIZE});
}

static void list_accounts(GArray *listed, const char *const *names, size_t count,
                          enum api_role role)
{
    for (size_t i = 0; i < count; i++) {
        struct identity who = {.role = role};
        if (g_strlcpy(who.name, names[i], sizeof who.name) < sizeof who.name)
            g_array_append_val(listed, who);
    }
}

static void free_rules(struct access_rules *rules)
{
    g_clear_pointer(&rules->listed, g_array_unref);
    g_clear_pointer(&rules->hosts, g_ptr_array_unref);
    g_clear_pointer(&rules->frontends, g_array_unref);
}

static struct access_rules read_rules(const struct settings *settings)
{
    const struct settings_admin *admin = &settings->admin;
    struct access_rules rules = {
        .listed = g_array_new(FALSE, FALSE, sizeof(struct identity)),
        .hosts = g_ptr_array_new_with_free_func(g_free),
        .frontends = g_array_new(FALSE, FALSE, sizeof(struct address)),
        .session_lifetime = admin->session_lifetime,
        .session_idle = admin->session_idle,
    };

    list_accounts(rules.listed, admin->viewers, admin->viewer_count, API_VIEWER);
    list_accounts(rules.listed, admin->admins, admin->admin_count, API_ADMIN);
    for (size_t i = 0; i < admin->token_count; i++) {
        const struct settings_token *token = &admin->tokens[i];
        struct identity who = {.role = token->role == SETTINGS_ROLE_ADMIN ? API_ADMIN : API_VIEWER,
                               .is_token = true};
        snprintf(who.name, sizeof who.name, "token:%s", token->name);
        digest(token->token, who.token);
        g_array_append_val(rules.listed, who);
    }
    g_ptr_array_add(rules.hosts, g_strdup(admin->listen.host));
    for (size_t i = 0; i < admin->host_count; i++)
        g_ptr_array_add(rules.hosts, g_strdup(admin->hosts[i]));
    for (int draining = 0; draining <= 1; draining++)
        for (size_t i = 0; i < settings->starrocks.frontend_count; i++)
            if (settings->starrocks.frontends[i].drain == draining)
                g_array_append_vals(rules.frontends, &settings->starrocks.frontends[i].address, 1);
    return rules;
}

/* The role that the account or token has now. For a token, also sets the name. */
static bool find_role(const struct access_rules *rules, struct identity *who)
{
    who->role = API_ANYONE;
    for (unsigned i = 0; i < rules->listed->len; i++) {
        const struct identity *listed = &g_array_index(rules->listed, struct identity, i);
        if (listed->is_token == who->is_token &&
            (who->is_token ? CRYPTO_memcmp(listed->token, who->token, sizeof who->token) == 0
                           : strcmp(listed->name, who->name) == 0)) {
            who->role = listed->role;
            memcpy(who->name, listed->name, sizeof who->name);
        }
    }
    return who->role != API_ANYONE;
}

static bool has_lost_role(void *session, void *rules)
{
    return !find_role(rules, &((struct session *)session)->who);
}

void access_reload(struct access *access, const struct settings *settings)
{
    struct access_rules rules = read_rules(settings);

    g_mutex_lock(&access->lock);
    free_rules(&access->rules);
    access->rules = rules;
    lru_remove_if(access->sessions, has_lost_role, &access->rules);
    g_mutex_unlock(&access->lock);
}

struct access *access_new(const struct settings *settings)
{
    struct access *access = g_new0(struct access, 1);

    throttle_init(&access->by_address, 20, 10 * US_PER_SECOND);
    throttle_init(&access->by_account, 10, 30 * US_PER_SECOND);
    throttle_init(&access->by_place, 10, 30 * US_PER_SECOND);
    throttle_init(&access->tokens_by_address, 30, 2 * US_PER_SECOND);
    g_mutex_init(&access->lock);
    access->sessions = lru_new(ACCESS_MAX_SESSIONS, g_free);
    access->places = lru_new(ACCESS_MAX_PLACES, g_free);
    access_reload(access, settings);
    return access;
}

void access_free(struct access *access)
{
    if (!access)
        return;
    g_mutex_clear(&access->lock);
    free_rules(&access->rules);
    lru_free(access->sessions);
    lru_free(access->places);
    g_free(access);
}

static bool find_role_now(struct access *access, struct identity *who)
{
    g_mutex_lock(&access->lock);
    bool found = find_role(&access->rules, who);
    g_mutex_unlock(&access->lock);
    return found;
}

bool access_find_account(struct access *access, const char *name, struct identity *who)
{
    *who = (struct identity){0};
    return g_strlcpy(who->name, name, sizeof who->name) < sizeof who->name &&
           find_role_now(access, who);
}

bool access_find_token(struct access *access, const char *token, struct identity *who)
{
    *who = (struct identity){.is_token = true};
    digest(token, who->token);
    return find_role_now(access, who);
}

bool access_find_session(struct access *access, const char *cookie, int64_t now,
                         struct identity *who)
{
    unsigned char key[ACCESS_DIGEST_SIZE];

    digest(cookie, key);
    *who = (struct identity){0};
    g_mutex_lock(&access->lock);
    struct session *session = lru_get(access->sessions, key, sizeof key);
    if (session && now < session->who.expires_at &&
        now - session->used_at < access->rules.session_idle) {
        session->used_at = now;
        *who = session->who;
    } else {
        lru_remove(access->sessions, key, sizeof key);
    }
    g_mutex_unlock(&access->lock);
    return who->role != API_ANYONE;
}

struct quota {
    const char *name;
    size_t used;
};

static bool exceeds(void *session, void *arg)
{
    struct quota *quota = arg;

    return strcmp(((struct session *)session)->who.name, quota->name) == 0 &&
           ++quota->used > ACCESS_MAX_SESSIONS_EACH;
}

bool access_start_session(struct access *access, struct identity *who, int64_t now,
                          char cookie[ACCESS_COOKIE_SIZE])
{
    unsigned char random[ACCESS_COOKIE_SIZE / 2];

    if (RAND_bytes(random, sizeof random) != 1 ||
        !OPENSSL_buf2hexstr_ex(cookie, ACCESS_COOKIE_SIZE, NULL, random, sizeof random, '\0'))
        return false;
    g_mutex_lock(&access->lock);
    find_role(&access->rules, who); /* a reload may have come since the password was checked */
    who->expires_at = now + access->rules.session_lifetime;
    lru_remove_if(access->sessions, exceeds, &(struct quota){who->name, 1});
    struct session *session = g_new(struct session, 1);
    *session = (struct session){.who = *who, .used_at = now};
    digest(cookie, session->key);
    lru_put(access->sessions, session->key, sizeof session->key, session, 1);
    g_mutex_unlock(&access->lock);
    return true;
}

void access_end_session(struct access *access, const char *cookie)
{
    unsigned char key[ACCESS_DIGEST_SIZE];

    digest(cookie, key);
    g_mutex_lock(&access->lock);
    lru_remove(access->sessions, key, sizeof key);
    g_mutex_unlock(&access->lock);
}

void access_remember_place(struct access *access, const char *place)
{
    char *copy = g_strdup(place);

    g_mutex_lock(&access->lock);
    lru_put(access->places, copy, strlen(copy), copy, 1);
    g_mutex_unlock(&access->lock);
}

bool access_knows_place(struct access *access, const char *place)
{
    g_mutex_lock(&access->lock);
    bool known = lru_peek(access->places, place, strlen(place));
    g_mutex_unlock(&access->lock);
    return known;
}

bool access_lists_host(struct access *access, const char *host)
{
    bool found = false;

    g_mutex_lock(&access->lock);
    for (unsigned i = 0; i < access->rules.hosts->len; i++)
        found |= g_ascii_strcasecmp(access->rules.hosts->pdata[i], host) == 0;
    g_mutex_unlock(&access->lock);
    return found;
}

GArray *access_frontends(struct access *access)
{
    g_mutex_lock(&access->lock);
    GArray *copy = g_array_copy(access->rules.frontends);
    g_mutex_unlock(&access->lock);
    return copy;
}
