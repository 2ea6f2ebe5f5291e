/* What every request to Kylin has in common. */
#pragma once

#include "backends/kylin/node.h"

#include <curl/curl.h>

/* The Accept header chooses between sets of routes. */
#define KYLIN_ACCEPT_PUBLIC "Accept: application/vnd.apache.kylin-v4-public+json"
#define KYLIN_ACCEPT_WEB "Accept: application/vnd.apache.kylin-v4+json"
#define KYLIN_ACCEPT_PLAIN "Accept: application/json"

/* Answers 401 without a login. Not every route does: /projects then lists nothing. */
#define KYLIN_LOGIN_PATH "/user/authentication"
/* Under SAML, answers 403 to all but system administrators. */
#define KYLIN_ZONE_PATH "/admin/instance_info"

/* Resets the handle and aims it at a path under /kylin/api. With login, the request carries the
 * lease's cookie, or else the password. failure receives libcurl's message. False if libcurl
 * refuses an option. */
bool kylin_http_prepare(CURL *easy, const struct kylin_lease *lease, const char *path, bool login,
                        int64_t timeout, char failure[CURL_ERROR_SIZE]);

/* Describes a transfer that failed. */
void kylin_http_describe(const struct kylin_lease *lease, CURLcode code, const char *failure,
                         struct error *why);

/* For a request with login: whether Kylin turned the login down, going by the HTTP status and the
 * envelope's msg. If so, tells the cluster and fills why. */
bool kylin_http_rejected(const struct kylin_lease *lease, long status, const char *message,
                         struct error *why);
