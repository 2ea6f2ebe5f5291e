#include "router/history/stream_load.h"

#include "common/address.h"
#include "common/clock.h"
#include "common/json_member.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <glib.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

enum {
    MAX_REDIRECTS = 3,
    MAX_REPLY = 1 << 20,
    CONNECT_TIMEOUT_MS = 5000,
    STATUS_OK = 200,
    STATUS_TEMPORARY_REDIRECT = 307,
    STATUS_UNAUTHORIZED = 401,
};

bool stream_load_check_backend(const char *text, struct error *err)
{
    /* The last label has a letter, so that no part of an address passes for a domain. */
    if (g_regex_match_simple("^(\\*\\.)?([\\w-]+\\.)*[\\w-]*[A-Za-z][\\w-]*$", text, G_REGEX_RAW,
                             0) ||
        network_parse(text, &(struct network){0}, err))
        return true;
    error_set(err, "'%s' is not a network such as 10.0.0.0/24, a host name, or *.domain", text);
    return false;
}

static bool is_named_by(const char *host, const char *backend)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    struct network network;
    size_t len = strlen(host), domain = strlen(backend) - 1;

    if (network_parse(backend, &network, &(struct error){0}))
        return (inet_pton(AF_INET, host, &v4.sin_addr) == 1 &&
                network_contains(&network, (struct sockaddr *)&v4)) ||
               (inet_pton(AF_INET6, host, &v6.sin6_addr) == 1 &&
                network_contains(&network, (struct sockaddr *)&v6));
    if (*backend == '*')
        return len > domain && g_ascii_strcasecmp(host + len - domain, backend + 1) == 0;
    return g_ascii_strcasecmp(host, backend) == 0;
}

/* Read by libcurl, so that the host that is judged is the one that it would call. */
static char *part_of(const char *url, CURLUPart part)
{
    CURLU *parsed = curl_url();
    char *text = NULL;

    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        curl_url_set(parsed, CURLUPART_USER, NULL, 0) == CURLUE_OK &&
        curl_url_set(parsed, CURLUPART_PASSWORD, NULL, 0) == CURLUE_OK)
        curl_url_get(parsed, part, &text, 0);
    char *copy = text && *text == '[' ? g_strndup(text + 1, strlen(text) - 2) : g_strdup(text);
    curl_free(text);
    curl_url_cleanup(parsed);
    return copy;
}

static bool is_trusted(const struct ship_config *config, const char *host)
{
    for (size_t i = 0; i < config->url_count; i++) {
        g_autofree char *frontend = part_of(config->urls[i], CURLUPART_HOST);
        if (frontend && g_ascii_strcasecmp(host, frontend) == 0)
            return true;
    }
    for (size_t i = 0; i < config->backend_count; i++) {
        if (is_named_by(host, config->backends[i]))
            return true;
    }
    return false;
}

char *stream_load_redirect(const struct ship_config *config, const char *from, const char *location,
                           struct error *err)
{
    g_autofree char *host = location ? part_of(location, CURLUPART_HOST) : NULL;
    g_autofree char *scheme = location ? part_of(location, CURLUPART_SCHEME) : NULL;
    bool plain = g_strcmp0(scheme, "http") == 0;

    if (!host || (!plain && g_strcmp0(scheme, "https") != 0))
        error_set(err, "StarRocks redirected the load to something that is not an HTTP URL");
    else if (plain && g_ascii_strncasecmp(from, "https:", 6) == 0)
        error_set(err, "StarRocks redirected the load from TLS to %s without it", host);
    else if (!is_trusted(config, host))
        error_set(err, "StarRocks redirected the load to %s, which is not in history.ship.backends",
                  host);
    else
        return part_of(location, CURLUPART_URL);
    return NULL;
}

static size_t on_reply(const char *data, size_t size, size_t count, void *reply)
{
    buf_add(reply, data, size * count);
    return ((struct buf *)reply)->failed ? 0 : size * count;
}

static int on_progress(void *arg, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    const struct stream_load *load = arg;
    (void)a, (void)b, (void)c, (void)d;
    return load->give_up(load->arg);
}

/* Returns the HTTP status, or 0. The caller frees *location, which a redirect sets. */
static long put(struct stream_load *load, const char *url, struct curl_slist *headers,
                const struct buf *rows, struct buf *reply, char **location, struct error *err)
{
    const struct ship_config *config = load->config;
    CURL *easy = curl_easy_init(); /* anew: a frontend does not read the body that it redirects */
    char failure[CURL_ERROR_SIZE] = "", *redirect = NULL;
    CURLcode code = CURLE_OK;
    long status = 0;

#define SET(option, value) code = code ? code : curl_easy_setopt(easy, CURLOPT_##option, value)
    buf_clear(reply);
    SET(ERRORBUFFER, failure);
    SET(URL, url);
    SET(PROXY, ""); /* whatever the environment says */
    SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(CUSTOMREQUEST, "PUT");
    SET(HTTPHEADER, headers);
    SET(POSTFIELDSIZE_LARGE, (curl_off_t)rows->len);
    SET(POSTFIELDS, rows->data);
    SET(USERNAME, config->user);
    SET(PASSWORD, config->password);
    SET(WRITEFUNCTION, on_reply);
    SET(WRITEDATA, reply);
    SET(XFERINFOFUNCTION, on_progress);
    SET(XFERINFODATA, load);
    SET(NOPROGRESS, 0L);
    SET(NOSIGNAL, 1L);
    SET(QUICK_EXIT, 1L);
    SET(CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    SET(TIMEOUT_MS, (long)(config->timeout / US_PER_MS));
    SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    SET(SSL_VERIFYPEER, config->tls.verify ? 1L : 0L);
    SET(SSL_VERIFYHOST, config->tls.verify ? 2L : 0L);
    if (config->tls.ca_file) {
        SET(CAINFO, config->tls.ca_file);
        SET(CAPATH, NULL);
    }
#undef SET
    if (code == CURLE_OK)
        code = curl_easy_perform(easy);
    if (code == CURLE_OK)
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    else
        error_set(err, "no answer from %s: %s", url,
                  failure[0] ? failure : curl_easy_strerror(code));
    curl_easy_getinfo(easy, CURLINFO_REDIRECT_URL, &redirect);
    *location = g_strdup(redirect);
    curl_easy_cleanup(easy);
    return status;
}

/* A failure, too, comes with status 200. */
static bool judge(const struct stream_load *load, long http_status, const char *body, int64_t count,
                  struct error *err)
{
    json_auto_t *reply = json_loads(body ? body : "", 0, NULL);
    const char *status = member_text(reply, "Status"), *details = member_text(reply, "ErrorURL");
    json_int_t loaded = member_integer(reply, "NumberLoadedRows");
    bool committed = strcmp(status, "Success") == 0 || strcmp(status, "Publish Timeout") == 0;
    bool known = strcmp(status, "Label Already Exists") == 0;

    if (http_status == STATUS_UNAUTHORIZED)
        error_set(err, "StarRocks refused %s: the password is wrong, or INSERT is not granted",
                  load->config->user);
    else if (http_status != STATUS_OK || !reply)
        error_set(err, "the answer, with HTTP status %ld, is not that of a Stream Load",
                  http_status);
    else if (known && strcmp(member_text(reply, "ExistingJobStatus"), "FINISHED") != 0)
        error_set(err, "StarRocks is still busy with an earlier try of this load");
    else if (committed && loaded != count)
        error_set(err, "StarRocks loaded %lld of %" PRId64 " rows", loaded, count);
    else if (!committed && !known)
        error_set(err, "StarRocks refused the load: %s%s%s%s", member_text(reply, "Message"),
                  member_text(reply, "msg"), *details ? "; see " : "", details);
    else
        return true;
    return false;
}

static struct curl_slist *make_headers(const struct ship_config *config, const char *label)
{
    g_autofree char *text =
        g_strdup_printf("Expect: 100-continue\nContent-Type: application/json\nformat: json\n"
                        "strip_outer_array: true\nstrict_mode: true\nlabel: %s\ntimeout: %" PRId64,
                        label, config->timeout / US_PER_SECOND);
    struct curl_slist *headers = NULL;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        headers = curl_slist_append(headers, line);
    return headers;
}

bool stream_load_send(struct stream_load *load, const char *label, const struct buf *rows,
                      int64_t count, struct error *err)
{
    const struct ship_config *config = load->config;
    g_autofree char *database = g_uri_escape_string(config->database, NULL, false);
    g_autofree char *table = g_uri_escape_string(config->table, NULL, false);
    g_autofree char *url =
        g_strdup_printf("%s/api/%s/%s/_stream_load", config->urls[load->frontend], database, table);
    struct curl_slist *headers = make_headers(config, label);
    struct buf reply = {.limit = MAX_REPLY};
    long status = 0;

    for (int redirects = 0; url; redirects++) {
        g_autofree char *location = NULL;
        status = put(load, url, headers, rows, &reply, &location, err);
        if (status != STATUS_TEMPORARY_REDIRECT || redirects == MAX_REDIRECTS)
            break;
        char *next = stream_load_redirect(config, url, location, err);
        g_free(url);
        url = next;
        status = 0;
    }
    curl_slist_free_all(headers);

    bool ok = status && judge(load, status, reply.data, count, err);
    buf_free(&reply);
    if (!ok)
        load->frontend = (load->frontend + 1) % config->url_count;
    return ok;
}
