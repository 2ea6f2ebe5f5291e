#include "backends/starrocks/relay/account.h"

#include "common/macros.h"
#include "common/network.h"

#include <arpa/inet.h>
#include <glib.h>
#include <netdb.h>
#include <string.h>

enum form {
    FORM_UNKNOWN,
    FORM_PATTERN, /* 'user'@'host' */
    FORM_DOMAIN,  /* 'user'@['host'] */
    FORM_MYSQL,   /* user@host */
};

/* A user's name may hold anything, so the host is found from the end. The caller frees it. */
static enum form read_host(const char *account, char **host)
{
    const char *at = strrchr(account, '@');
    size_t len = at ? strlen(++at) : 0;
    enum form form = !at                                              ? FORM_UNKNOWN
                     : len > 4 && g_pattern_match_simple("['*']", at) ? FORM_DOMAIN
                     : len > 2 && g_pattern_match_simple("'*'", at)   ? FORM_PATTERN
                     : strchr(at, '\'')                               ? FORM_UNKNOWN
                                                                      : FORM_MYSQL;
    size_t quotes = form == FORM_DOMAIN ? 2 : form == FORM_PATTERN ? 1 : 0;

    *host = g_ascii_strdown(at ? at + quotes : "", (gssize)(len - 2 * quotes));
    return form;
}

static bool read_address(const char *text, struct sockaddr_in6 *out)
{
    struct network network;

    if (strchr(text, '/') || !network_parse(text, &network, &(struct error){0}))
        return false;
    *out = (struct sockaddr_in6){.sin6_family = AF_INET6};
    memcpy(&out->sin6_addr, network.bytes, sizeof network.bytes);
    return true;
}

/* Both servers show a mapped address as IPv4. Java writes all eight groups of any other. */
static void spell(const struct in6_addr *address, enum form form, char text[INET6_ADDRSTRLEN])
{
    const uint8_t *b = address->s6_addr;

    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, b + 12, text, INET6_ADDRSTRLEN);
    else if (form == FORM_MYSQL)
        inet_ntop(AF_INET6, b, text, INET6_ADDRSTRLEN);
    else
        for (int i = 0, len = 0; i < 16; i += 2)
            len += g_snprintf(text + len, (gulong)(INET6_ADDRSTRLEN - len), "%s%x", i ? ":" : "",
                              (unsigned)(b[i] << 8 | b[i + 1]));
}

/* An escaped wildcard stands for a character that no address has, and so does its backslash. */
static bool fits(const char *host, const char *text)
{
    g_autofree char *pattern = g_strdelimit(g_strdelimit(g_strdup(host), "%", '*'), "_", '?');

    return !strpbrk(host, "*?") && g_pattern_match_simple(pattern, text);
}

/* MySQL's `10.0.0.0/255.0.0.0` and `10.0.0.0/8`. */
static bool is_in_block(const char *host, const struct sockaddr_in6 *client)
{
    const char *slash = strchr(host, '/');
    g_autofree char *first = g_strndup(host, (size_t)(slash - host));
    struct in_addr base, mask, own;
    struct network network;

    if (inet_pton(AF_INET, first, &base) != 1 || inet_pton(AF_INET, slash + 1, &mask) != 1)
        return network_parse(host, &network, &(struct error){0}) &&
               network_contains(&network, (const struct sockaddr *)client);
    memcpy(&own, client->sin6_addr.s6_addr + 12, sizeof own);
    return IN6_IS_ADDR_V4MAPPED(&client->sin6_addr) && (own.s_addr & mask.s_addr) == base.s_addr;
}

const char *account_question(bool mysql)
{
    /* sql_select_limit must not hide the row, and a LIMIT would have StarRocks ask a backend. */
    return mysql ? "SELECT current_user() LIMIT 1"
                 : "SELECT /*+ SET_VAR(sql_select_limit = 9223372036854775807) */ current_user()";
}

char *account_in_error(const char *error)
{
    const char *start = strchr(error, '<'), *end = g_strrstr(error, ">'");

    return start && end && end > start ? g_strndup(start + 1, (size_t)(end - start - 1)) : NULL;
}

bool account_error_tells_password(unsigned code)
{
    static const unsigned codes[] = {
        1045, 1698,       /* a wrong or missing password; the rest are MySQL's and MariaDB's */
        1203, 1226,       /* the account is at one of its limits */
        1820, 1862,       /* its password has expired */
        3118, 3955, 4151, /* it is locked */
    };

    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (code == codes[i])
            return true;
    return false;
}

enum account_match account_match(const char *account, const char *client)
{
    g_autofree char *host = NULL;
    enum form form = read_host(account, &host);
    struct sockaddr_in6 address;
    char text[INET6_ADDRSTRLEN];

    if (form == FORM_DOMAIN)
        return ACCOUNT_NEEDS_LOOKUP;
    if (form != FORM_UNKNOWN && strcmp(host, "%") == 0)
        return ACCOUNT_MATCHES;
    if (form == FORM_UNKNOWN || !read_address(client, &address))
        return ACCOUNT_DIFFERS;
    spell(&address.sin6_addr, form, text);
    if (fits(host, text) ||
        (form == FORM_MYSQL && strchr(host, '/') && is_in_block(host, &address)))
        return ACCOUNT_MATCHES;
    return form == FORM_MYSQL && *host && !strpbrk(host, "%/") && !g_hostname_is_ip_address(host)
               ? ACCOUNT_NEEDS_LOOKUP
               : ACCOUNT_DIFFERS;
}

bool account_resolves_to(const char *account, const char *client)
{
    g_autofree char *host = NULL;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM}, *found;
    struct network own;
    bool matches = false;

    if (read_host(account, &host) == FORM_UNKNOWN ||
        !network_parse(client, &own, &(struct error){0}) ||
        getaddrinfo(host, NULL, &hints, &found) != 0)
        return false;
    for (const struct addrinfo *a = found; a; a = a->ai_next)
        matches |= network_contains(&own, a->ai_addr);
    freeaddrinfo(found);
    return matches;
}

/* Of an account in FORM_PATTERN, for g_free(). */
static char *user_of(const char *account)
{
    size_t len = (size_t)(strrchr(account, '@') - account);

    return len > 2 ? g_strndup(account + 1, len - 2) : g_strdup("");
}

char *account_existence_question(const char *account)
{
    g_autofree char *host = NULL;

    if (read_host(account, &host) != FORM_PATTERN || !g_hostname_is_ip_address(host))
        return NULL;
    g_autofree char *user = user_of(account);
    return strpbrk(user, "'\\") ? NULL : g_strconcat("SHOW AUTHENTICATION FOR ", account, NULL);
}

bool account_is_ephemeral(const char *account, const char *error)
{
    g_autofree char *user = user_of(account);
    g_autofree char *unknown = g_strdup_printf("cannot find user %s!", account);
    /* No stored account can have a name such as ann@example.com. */
    g_autofree char *invalid = g_strconcat("invalid user name: ", user, NULL);

    return strstr(error, unknown) || strstr(error, invalid);
}
