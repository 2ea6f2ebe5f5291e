#include "backends/starrocks/relay/account.h"
#include "common/clock.h"
#include "router/admin/routes.h"
#include "router/runtime/json_values.h"

#include <errmsg.h>
#include <inttypes.h>
#include <mysqld_error.h>
#include <string.h>

#define BEARER "Bearer "
/* The same for an account that is not listed, so that it does not say which ones are. */
#define REFUSED "wrong user or password, or the account is not in admin.admins or admin.viewers"

enum {
    /* Nobody guesses one this long, so other people's failures never hold it up. */
    STRONG_TOKEN_LENGTH = 32,
    STARROCKS_AUTHENTICATION_FAILED = 5204, /* in some releases, in place of MySQL's code */
};

static void record(struct api_call *call, const char *user, const char *what, const char *failure)
{
    history_record(call->parts->history,
                   &(struct history_entry){.time = clock_unix_us(),
                                           .kind = HISTORY_KIND_LOGIN,
                                           .user = user,
                                           .client = call->client,
                                           .application = "turnout dashboard",
                                           .sql = what,
                                           .sql_len = strlen(what),
                                           .error_code = failure ? ER_ACCESS_DENIED_ERROR : 0,
                                           .error = failure});
}

static bool refuse(struct api_call *call, const char *message)
{
    api_add_header(call, "WWW-Authenticate", "Bearer realm=\"turnout\"");
    return api_fail(call, API_UNAUTHORIZED, "%s", message);
}

/* A request that is held off tests nothing, so it leaves no record: a flood cannot fill the
 * history. */
static bool may_try(struct api_call *call, struct throttle *throttle, const char *key)
{
    int64_t wait = throttle_charge(throttle, key, clock_steady_us());

    if (!wait)
        return true;
    g_autofree char *seconds = g_strdup_printf("%" PRId64, wait / US_PER_SECOND + 1);
    api_add_header(call, "Retry-After", seconds);
    return api_fail(call, API_TOO_MANY, "too many failed attempts; try again in %s s", seconds);
}

static bool check_token(struct api_call *call, const char *token)
{
    struct throttle *throttle = &call->access->tokens_by_address;
    bool known = access_find_token(call->access, token, &call->who);

    if (known && strlen(token) >= STRONG_TOKEN_LENGTH)
        return true;
    if (!may_try(call, throttle, call->network))
        return false;
    if (known) {
        throttle_refund(throttle, call->network);
        return true;
    }
    record(call, NULL, "sign in with a token", "the token is not in admin.tokens");
    return refuse(call, "the token is not one of the setting admin.tokens");
}

/* `name=`, for g_free(). A browser gives a host's cookies to all its ports, so the name has the
 * port that the browser calls. */
static char *cookie_prefix(const struct api_call *call)
{
    g_autofree char *url = g_strconcat("http://", api_header(call, "Host"), NULL);
    int port = -1;

    g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, NULL, &port, NULL);
    return port > 0 ? g_strdup_printf("turnout_session_%d=", port) : g_strdup("turnout_session=");
}

/* For g_free(). */
static char *read_cookie(const struct api_call *call)
{
    g_autofree char *prefix = cookie_prefix(call);
    const char *header = api_header(call, "Cookie");
    g_auto(GStrv) cookies = g_strsplit(header ? header : "", ";", 0);

    for (char **cookie = cookies; *cookie; cookie++)
        if (g_str_has_prefix(g_strstrip(*cookie), prefix))
            return g_strdup(*cookie + strlen(prefix));
    return NULL;
}

bool session_identify(struct api_call *call)
{
    const char *header = api_header(call, "Authorization");
    g_autofree char *cookie = read_cookie(call);

    call->by_token = header && g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) == 0;
    if (call->by_token) {
        const char *token = header + strlen(BEARER);
        if (!check_token(call, token + strspn(token, " ")))
            return false;
    } else if (!cookie) {
        return refuse(call, "sign in, or send 'Authorization: Bearer' with a token from the "
                            "setting admin.tokens");
    } else if (!access_find_session(call->access, cookie, clock_steady_us(), &call->who)) {
        return refuse(call, "the session has ended; sign in again");
    }
    return true;
}

enum login {
    LOGIN_OK,
    LOGIN_WRONG,
    LOGIN_REFUSED, /* for some other cause, such as a limit on connections */
    LOGIN_NO_ANSWER,
};

/* StarRocks has matched the account's host against turnout's address, and not the browser's. */
static bool is_for_client(struct connection *connection, const char *account, const char *client,
                          int64_t timeout)
{
    enum account_match match = account_match(account, client);
    g_autofree char *question = account_existence_question(account);
    struct error answer;

    if (match != ACCOUNT_DIFFERS)
        return match == ACCOUNT_MATCHES || account_resolves_to(account, client);
    return question && !connection_execute(connection, question, timeout, &answer) &&
           connection_was_refused(connection) && account_is_ephemeral(account, answer.text);
}

static enum login log_in_at(const struct api_call *call, const struct address *address,
                            const char *user, const char *password, struct error *err)
{
    const struct settings *settings = call->parts->settings;
    const struct settings_starrocks *starrocks = &settings->starrocks;
    struct connection_config config = connection_config_for(starrocks, user, password);

    config.frontends = &(struct connection_frontend){address->host, (uint16_t)address->port};
    config.frontend_count = 1;
    config.as_client = true;
    /* As on the MySQL port: a password that came encrypted may go on as LDAP needs it. */
    config.cleartext =
        settings->admin.tls.certificate_file || settings->clients.allow_cleartext_login;
    struct connection *connection = connection_new(&config);

    error_set(err, "out of file descriptors");
    if (!connection)
        return LOGIN_NO_ANSWER;
    /* MySQL takes StarRocks' hint too, and MariaDB ignores it. */
    rows_auto_t *rows =
        connection_query(connection, account_question(false), starrocks->connect_timeout, err);
    unsigned code = connection_login_error(connection);
    const char *account = rows ? rows_at(rows, 0, 0) : NULL;
    bool accepted = rows || connection_was_refused(connection);
    bool in = account && is_for_client(connection, account, call->host, starrocks->connect_timeout);
    connection_free(connection);
    if (code == CR_PLUGIN_NOT_ALLOWED)
        error_set(err, "StarRocks asks for the password itself, as it does for LDAP; that needs "
                       "admin.tls, verified starrocks.tls or clients.allow_cleartext_login");
    if (in)
        return LOGIN_OK;
    if (account)
        error_set(err, "the account %s is not for the client's address", account);
    else if (rows)
        error_set(err, "StarRocks does not tell the account");
    if (accepted || account_error_tells_password(code) || code == STARROCKS_AUTHENTICATION_FAILED)
        return LOGIN_WRONG;
    return code && (code < CR_MIN_ERROR || code > CR_MAX_ERROR) ? LOGIN_REFUSED : LOGIN_NO_ANSWER;
}

/* The first frontend that answers decides, so that a wrong password counts once in LDAP too. */
static enum login log_in(struct api_call *call, const char *user, const char *password,
                         struct error *err)
{
    g_autoptr(GArray) frontends = access_frontends(call->access);
    enum login outcome = LOGIN_NO_ANSWER;

    error_set(err, "the sign-in was stopped");
    for (unsigned i = 0; i < frontends->len && outcome == LOGIN_NO_ANSWER && !api_should_stop(call);
         i++)
        outcome =
            log_in_at(call, &g_array_index(frontends, struct address, i), user, password, err);
    return outcome;
}

static bool check_password(struct api_call *call, const char *user, const char *password)
{
    struct access *access = call->access;
    enum login outcome = LOGIN_WRONG;
    struct error err;

    /* Guesses from elsewhere must not lock an account out of where it has signed in before. */
    g_autofree char *place = g_strconcat(call->network, " ", user, NULL);
    bool familiar = access_knows_place(access, place);
    struct throttle *throttle = familiar ? &access->by_place : &access->by_account;
    const char *key = familiar ? place : user;

    if (!may_try(call, &access->by_address, call->network))
        return false;
    if (!may_try(call, throttle, key)) {
        throttle_refund(&access->by_address, call->network);
        return false;
    }
    /* A new cluster's root has no password, and LDAP takes an empty one for an anonymous bind. */
    if (!*password)
        error_set(&err, "an empty password is never accepted");
    else if (!access_find_account(access, user, &call->who))
        error_set(&err, "the account is not in admin.admins or admin.viewers");
    else
        outcome = log_in(call, user, password, &err);

    if (outcome == LOGIN_OK || outcome == LOGIN_NO_ANSWER)
        throttle_refund(throttle, key);
    if (outcome == LOGIN_OK) {
        throttle_refund(&access->by_address, call->network);
        access_remember_place(access, place);
        return true;
    }
    record(call, user, "sign in", err.text);
    if (outcome == LOGIN_WRONG)
        return refuse(call, *password ? REFUSED : err.text);
    return api_fail(call, API_UNAVAILABLE,
                    "the password cannot be checked; a token works without StarRocks. %s",
                    err.text);
}

static void set_cookie(struct api_call *call, const char *value, int64_t lifetime)
{
    const char *origin = api_header(call, "Origin");
    bool secure = call->secure || (origin && g_str_has_prefix(origin, "https:"));
    g_autofree char *prefix = cookie_prefix(call);
    g_autofree char *cookie =
        g_strdup_printf("%s%s; Path=/api; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s", prefix,
                        value, lifetime / US_PER_SECOND, secure ? "; Secure" : "");

    api_add_header(call, "Set-Cookie", cookie);
}

static void get_session(struct api_call *call)
{
    const struct identity *who = &call->who;
    int64_t end = who->expires_at ? clock_unix_us() + who->expires_at - clock_steady_us() : 0;

    api_send_json(call, API_OK,
                  json_pack("{so,ss,ss,so}", "user", value_text(who->name), "role",
                            who->role == API_ADMIN ? "admin" : "viewer", "version", TURNOUT_VERSION,
                            "expires_at", value_time(end)));
}

static void sign_in(struct api_call *call)
{
    const char *user = NULL, *password = NULL, *token = NULL;
    char cookie[ACCESS_COOKIE_SIZE];

    if (!api_unpack(call, "{s?s,s?s,s?s!}", "user", &user, "password", &password, "token", &token))
        return;
    if (token ? user || password : !user || !password) {
        api_fail(call, API_BAD_REQUEST, "send either user and password, or token");
        return;
    }
    g_autofree char *pasted = g_strdup(token);
    if (token ? !check_token(call, g_strstrip(pasted)) : !check_password(call, user, password))
        return;

    int64_t now = clock_steady_us();
    if (!access_start_session(call->access, &call->who, now, cookie)) {
        api_fail(call, API_INTERNAL, "the system gives no random numbers");
        return;
    }
    g_autofree char *old = read_cookie(call);
    if (old)
        access_end_session(call->access, old);
    record(call, call->who.name, "sign in", NULL);
    set_cookie(call, cookie, call->who.expires_at - now);
    get_session(call);
}

static void sign_out(struct api_call *call)
{
    g_autofree char *cookie = read_cookie(call);

    if (!call->by_token) {
        access_end_session(call->access, cookie);
        record(call, call->who.name, "sign out", NULL);
        set_cookie(call, "", 0);
    }
    api_send_json(call, API_OK, json_object());
}

const struct api_route session_routes[] = {
    {"GET", "/api/session", API_VIEWER, get_session, NULL, API_LOOP},
    {"POST", "/api/session", API_ANYONE, sign_in, NULL, API_LOGINS},
    {"DELETE", "/api/session", API_VIEWER, sign_out, NULL, API_LOOP},
    {0},
};
