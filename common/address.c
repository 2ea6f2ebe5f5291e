#include "common/address.h"

#include <glib.h>
#include <stdio.h>
#include <string.h>

#define DIGITS "0123456789"

static bool is_host_name(const char *host)
{
    /* The resolver would read `10.1` and `9030` as IPv4 addresses. */
    if (host[strspn(host, DIGITS ".")] == '\0')
        return false;
    for (const char *c = host; *c; c++) {
        if (!g_ascii_isalnum(*c) && !strchr(".-_", *c))
            return false;
    }
    return true;
}

bool address_parse(const char *text, bool listener, int default_port, struct address *out,
                   struct error *err)
{
    const char *host = text, *rest = strchrnul(text, ':');
    size_t host_len = (size_t)(rest - text);
    const char *port = *rest ? rest + 1 : NULL;
    guint64 number = (guint64)default_port;

    if (strstr(text, "://")) {
        error_set(err, "expected HOST:PORT, not a URL");
        return false;
    }
    if (text[0] == '[') {
        rest = strchr(text, ']');
        if (!rest || (rest[1] && rest[1] != ':')) {
            error_set(err, "'%s' is not of the form [IPv6]:PORT", text);
            return false;
        }
        host = text + 1;
        host_len = (size_t)(rest - host);
        port = rest[1] ? rest + 2 : NULL;
    } else if (port && strchr(port, ':')) {
        error_set(err, "'%s' has several colons; write one address, and IPv6 as [::1]:%d", text,
                  default_port);
        return false;
    } else if (listener && *text && text[strspn(text, DIGITS)] == '\0') {
        host_len = 0;
        port = text;
    }
    if (port && !g_ascii_string_to_unsigned(port, 10, listener ? 0 : 1, 65535, &number, NULL)) {
        error_set(err, "'%s' is not a port from %d to 65535", port, listener ? 0 : 1);
        return false;
    }
    if (listener && host_len == 0 && port) {
        host = "127.0.0.1";
        host_len = strlen(host);
    }
    g_strlcpy(out->host, host, MIN(host_len + 1, sizeof out->host));
    out->port = (int)number;
    if (host_len >= sizeof out->host ||
        !(g_hostname_is_ip_address(out->host) || is_host_name(out->host))) {
        error_set(err, "'%s' has no valid host name or IP address; expected HOST:PORT", text);
        return false;
    }
    return true;
}

char *address_format(const struct address *address, char out[ADDRESS_TEXT_SIZE])
{
    snprintf(out, ADDRESS_TEXT_SIZE, strchr(address->host, ':') ? "[%s]:%d" : "%s:%d",
             address->host, address->port);
    return out;
}
