#include "router/admin/origin.h"

#include <string.h>

#define PROOF_HEADER "X-Turnout-Request"

bool origin_check_host(struct api_call *call)
{
    const char *header = api_header(call, "Host");
    g_autofree char *url = g_strconcat("http://", header, NULL);
    g_autofree char *host = NULL;

    /* Every browser sends the header, and with TLS the certificate has vouched for the name. */
    if (!header || call->secure)
        return true;
    if (g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL) &&
        (g_hostname_is_ip_address(host) || g_ascii_strcasecmp(host, "localhost") == 0 ||
         access_lists_host(call->access, host)))
        return true;
    return api_fail(call, API_MISDIRECTED,
                    "turnout does not know the name %s; use an IP address, or add the name to the "
                    "setting admin.hosts",
                    host ? host : "in the Host header");
}

/* A proxy in front may have rewritten the Host header, so a listed name counts too. */
static bool is_ours(struct api_call *call, const char *origin)
{
    const char *authority = strstr(origin, "://"), *asked = api_header(call, "Host");
    g_autofree char *host = NULL;

    if (authority && asked && g_ascii_strcasecmp(authority + strlen("://"), asked) == 0)
        return true;
    return g_uri_split_network(origin, G_URI_FLAGS_NONE, NULL, &host, NULL, NULL) &&
           !g_hostname_is_ip_address(host) && access_lists_host(call->access, host);
}

bool origin_check_change(struct api_call *call)
{
    const char *origin = api_header(call, "Origin");
    const char *site = api_header(call, "Sec-Fetch-Site");

    if (strcmp(call->method, "GET") == 0)
        return true;
    if (site ? strcmp(site, "same-origin") != 0 : origin && !is_ours(call, origin))
        return api_fail(call, API_FORBIDDEN,
                        "the request comes from another site; behind a proxy, add its name to the "
                        "setting admin.hosts");
    /* No page of another origin can set it without a permission that we never give. */
    return api_header(call, PROOF_HEADER) ||
           api_fail(call, API_FORBIDDEN,
                    "without a Bearer token, this request needs the header '" PROOF_HEADER ": 1'");
}
