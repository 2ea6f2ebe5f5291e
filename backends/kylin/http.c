#include "backends/kylin/http.h"

#include "common/clock.h"

#include <glib.h>

#define ACCOUNT_LOCKED "KE-010003005"
#define ACCOUNT_DISABLED "KE-010003008"

enum {
    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
};

char *kylin_path(const char *route, const char *first, const char *second)
{
    g_autofree char *one = g_uri_escape_string(first, NULL, false);
    g_autofree char *two = g_uri_escape_string(second, NULL, false);

    return g_strdup_printf(route, one, two);
}

static struct curl_slist *headers_of(const struct kylin_get *get)
{
    static struct curl_slist json = {"Content-Type: application/json", NULL};
    static struct curl_slist change = {KYLIN_ACCEPT_PUBLIC, &json};
    static struct curl_slist no_expect = {"Expect:", NULL};
    static struct curl_slist utf8_json = {"Content-Type: application/json;charset=UTF-8",
                                          &no_expect};
    static struct curl_slist by_api[] = {
        [KYLIN_API_PUBLIC] = {KYLIN_ACCEPT_PUBLIC, NULL},
        [KYLIN_API_WEB] = {"Accept: application/vnd.apache.kylin-v4+json", NULL},
        [KYLIN_API_PLAIN] = {"Accept: application/json", NULL},
        [KYLIN_API_QUERY] = {KYLIN_ACCEPT_PUBLIC, &utf8_json},
    };

    return get->body && get->api == KYLIN_API_PUBLIC ? &change : &by_api[get->api];
}

/* Rounds up, since 0 would mean no limit. */
static long millis(int64_t us)
{
    return (long)MAX(1, (us + US_PER_MS - 1) / US_PER_MS);
}

bool kylin_http_prepare(CURL *easy, const struct kylin_lease *lease, const struct kylin_get *get,
                        char failure[CURL_ERROR_SIZE])
{
    const struct kylin_config *config = &lease->settings->config;
    g_autofree char *url = g_strconcat(lease->url, "/kylin/api", get->path, NULL);
    bool failed = false;

#define SET(option, value) failed |= curl_easy_setopt(easy, CURLOPT_##option, value) != CURLE_OK
    curl_easy_reset(easy);
    failure[0] = '\0';
    SET(ERRORBUFFER, failure);
    SET(URL, url);
    SET(CUSTOMREQUEST, get->method);
    SET(HTTPHEADER, headers_of(get));
    if (get->body)
        SET(POSTFIELDS, get->body);
    SET(PROXY, ""); /* whatever the environment says */
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(USERAGENT, "turnout/" TURNOUT_VERSION);
    SET(NOSIGNAL, 1L);
    SET(QUICK_EXIT, 1L); /* or dropping a request would wait for its name lookup */
    SET(TCP_KEEPALIVE, 1L);
    SET(CONNECTTIMEOUT_MS, millis(config->connect_timeout));
    SET(TIMEOUT_MS, millis(get->timeout ? get->timeout : config->metadata_timeout));
    SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    SET(SSL_VERIFYPEER, config->tls_skip_verify ? 0L : 1L);
    SET(SSL_VERIFYHOST, config->tls_skip_verify ? 0L : 2L);
    if (config->ca_file) {
        SET(CAINFO, config->ca_file);
        SET(CAPATH, NULL);
    }
    if (!get->anonymous && lease->cookie[0]) {
        SET(COOKIE, lease->cookie);
    } else if (!get->anonymous) {
        SET(USERNAME, config->user);
        SET(PASSWORD, config->password);
    }
#undef SET
    return !failed;
}

void kylin_http_describe(const struct kylin_lease *lease, CURLcode code, const char *failure,
                         struct error *why)
{
    error_set(why, "cannot reach Kylin at %s: %s", lease->url,
              *failure ? failure : curl_easy_strerror(code));
}

bool kylin_http_rejected(const struct kylin_lease *lease, long status, const char *message,
                         struct error *why)
{
    bool locked =
        (status == HTTP_BAD_REQUEST || status == HTTP_UNAUTHORIZED) &&
        (g_str_has_prefix(message, ACCOUNT_LOCKED) || g_str_has_prefix(message, ACCOUNT_DISABLED));

    if (status != HTTP_UNAUTHORIZED && !locked)
        return false;
    if (lease->cookie[0]) {
        error_set(why, "Kylin at %s has ended turnout's session", lease->url);
        kylin_node_down(lease, why->text);
    } else {
        error_set(why,
                  locked ? "Kylin says that the account %s is locked or disabled"
                         : "Kylin refused the password of %s",
                  lease->settings->config.user);
        kylin_node_refused(lease, locked);
    }
    return true;
}
