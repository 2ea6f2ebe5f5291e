#include "backends/kylin/health.h"

#include "common/clock.h"

#include <glib.h>
#include <string.h>

/* Well under the ten idle minutes after which Kylin ends a session. */
#define SESSION_CHECK_INTERVAL US_PER_MINUTE
#define ANSWER_TIMEOUT (3 * US_PER_SECOND)

enum {
    HTTP_UNAUTHORIZED = 401,
    HTTP_SERVER_ERROR = 500,
};

enum health {
    HEALTH_UP,
    HEALTH_DOWN,
    HEALTH_NEEDS_LOGIN, /* as under SAML */
    HEALTH_UNTOLD,      /* something answered, and gave no status */
};

static int64_t answer_timeout(const struct kylin_lease *lease)
{
    return lease->settings->config.connect_timeout + ANSWER_TIMEOUT;
}

/* A sign-in keeps the longer time-out: given up on, it would be sent again. */
static const struct kylin_answer *try_login(struct kylin_fetcher *fetcher,
                                            const struct kylin_lease *lease)
{
    return kylin_fetch(fetcher, lease, (struct kylin_get){.path = KYLIN_LOGIN_PATH});
}

/* /health is Spring's route: it has no envelope, and refuses Kylin's own media types. */
static enum health ask_health(struct kylin_fetcher *fetcher, const struct kylin_lease *lease,
                              bool anonymous, struct error *why)
{
    const struct kylin_get get = {.path = "/health",
                                  .anonymous = anonymous,
                                  .api = KYLIN_API_PLAIN,
                                  .timeout = answer_timeout(lease)};
    const struct kylin_answer *answer = kylin_fetch(fetcher, lease, get);
    const char *status = json_string_value(json_object_get(answer->body, "status"));

    if (status) {
        error_set(why, "Kylin at %s reports its health as %s", lease->url, status);
        return strcmp(status, "UP") == 0 ? HEALTH_UP : HEALTH_DOWN;
    }
    *why = answer->trouble;
    if (answer->status == HTTP_UNAUTHORIZED)
        return anonymous ? HEALTH_NEEDS_LOGIN : HEALTH_DOWN;
    if (!answer->status)
        return HEALTH_DOWN;
    error_set(why, "Kylin at %s does not report its health (HTTP %ld for /kylin/api/health)",
              lease->url, answer->status);
    return HEALTH_UNTOLD;
}

/* Asked without a login, so that no other kind of server gets the password. Every security profile
 * lets this route through to Kylin, whose refusal carries one of its own codes. */
static bool is_kylin_5(struct kylin_fetcher *fetcher, const struct kylin_lease *lease,
                       struct error *why)
{
    const struct kylin_get get = {
        .path = KYLIN_LOGIN_PATH, .anonymous = true, .timeout = answer_timeout(lease)};
    const struct kylin_answer *answer = kylin_fetch(fetcher, lease, get);

    if (answer->status == HTTP_UNAUTHORIZED && kylin_error_is(answer, "KE-"))
        return true;
    if (!answer->status || answer->status >= HTTP_SERVER_ERROR)
        *why = answer->trouble;
    else if (answer->status / 100 == 3)
        error_set(why, "%s redirects elsewhere; give the address of Kylin itself", lease->url);
    else
        error_set(why,
                  "the server at %s is not Kylin 5 (HTTP %ld for " KYLIN_LOGIN_PATH
                  "); Kylin 4 and earlier are not supported",
                  lease->url, answer->status);
    return false;
}

static bool send_password(struct kylin_fetcher *fetcher, struct kylin_lease *lease,
                          struct error *why)
{
    lease->cookie[0] = '\0';
    const struct kylin_answer *answer = try_login(fetcher, lease);

    if (answer->outcome == KYLIN_FETCHED && answer->cookie[0]) {
        g_strlcpy(lease->cookie, answer->cookie, sizeof lease->cookie);
        answer = try_login(fetcher, lease);
        if (answer->status == HTTP_UNAUTHORIZED) {
            lease->cookie[0] = '\0';
            return true;
        }
    }
    *why = answer->trouble;
    return answer->outcome == KYLIN_FETCHED;
}

/* The session may have outlived whatever took the node down. */
static bool sign_in(struct kylin_fetcher *fetcher, struct kylin_lease *lease, struct error *why)
{
    if (lease->cookie[0] && try_login(fetcher, lease)->outcome == KYLIN_FETCHED)
        return true;
    return is_kylin_5(fetcher, lease, why) && send_password(fetcher, lease, why);
}

static bool is_usable(struct kylin_fetcher *fetcher, struct kylin_lease *lease, struct error *why)
{
    enum health health = ask_health(fetcher, lease, !lease->up || !lease->cookie[0], why);

    if (health == HEALTH_UNTOLD && !lease->up)
        is_kylin_5(fetcher, lease, why); /* for a better account of it */
    if (health == HEALTH_DOWN || health == HEALTH_UNTOLD ||
        (!lease->up && !sign_in(fetcher, lease, why)))
        return false;
    return health == HEALTH_UP || ask_health(fetcher, lease, false, why) == HEALTH_UP;
}

bool kylin_health_check(struct kylin_fetcher *fetcher, struct kylin_lease *lease)
{
    struct error why;

    if (!is_usable(fetcher, lease, &why)) {
        if (!kylin_fetcher_is_stopped(fetcher))
            kylin_node_down(lease, why.text);
        return false;
    }
    if (!lease->up || (lease->cookie[0] &&
                       clock_steady_us() - lease->session_checked_at > SESSION_CHECK_INTERVAL &&
                       try_login(fetcher, lease)->outcome == KYLIN_FETCHED))
        kylin_node_up(lease);
    return !lease->up;
}
