/* What every request to Kylin has in common. */
#pragma once

#include "backends/kylin/node.h"

#include <curl/curl.h>

#define KYLIN_ACCEPT_PUBLIC "Accept: application/vnd.apache.kylin-v4-public+json"

/* The Accept header chooses between sets of routes. */
enum kylin_api {
    KYLIN_API_PUBLIC,
    KYLIN_API_WEB, /* the web UI's routes */
    KYLIN_API_PLAIN,
    KYLIN_API_QUERY, /* the public routes that start and stop a query */
};

struct kylin_get {
    const char *path; /* under /kylin/api, with its parameters escaped */
    bool anonymous;   /* otherwise it carries the lease's cookie, or else the password */
    enum kylin_api api;
    int64_t timeout;    /* 0 for metadata_timeout */
    const char *method; /* NULL for GET, or with a body for POST */
    const char *body;   /* JSON, borrowed until the transfer ends; or NULL */
};

/* Answers 401 without a login. Not every route does: /projects then lists nothing. */
#define KYLIN_LOGIN_PATH "/user/authentication"
/* Under SAML, answers 403 to all but system administrators. */
#define KYLIN_ZONE_PATH "/admin/instance_info"

/* Each %s of the route takes the next of first and second, escaped. The caller calls g_free(). */
char *kylin_path(const char *route, const char *first, const char *second);

/* Resets the handle for this request. failure receives libcurl's message. False if libcurl refuses
 * an option. */
bool kylin_http_prepare(CURL *easy, const struct kylin_lease *lease, const struct kylin_get *get,
                        char failure[CURL_ERROR_SIZE]);

/* Describes a transfer that failed. */
void kylin_http_describe(const struct kylin_lease *lease, CURLcode code, const char *failure,
                         struct error *why);

/* For a request with login: whether Kylin turned the login down, going by the HTTP status and the
 * envelope's msg. If so, tells the cluster and fills why. */
bool kylin_http_rejected(const struct kylin_lease *lease, long status, const char *message,
                         struct error *why);
