#include "router/connection/state.h"

static const enum client_state next[CLIENT_STATE_COUNT][EVENT_COUNT] = {
    [CLIENT_PROXY_HEADER] = {[EVENT_CONNECT] = CLIENT_CONNECTING},
    [CLIENT_CONNECTING] =
        {[EVENT_GREET] = CLIENT_LOGIN, [EVENT_AWAIT_BACKEND] = CLIENT_AUTH_BACKEND},
    [CLIENT_LOGIN] = {[EVENT_AWAIT_BACKEND] = CLIENT_AUTH_BACKEND},
    [CLIENT_AUTH_BACKEND] = {[EVENT_AWAIT_BACKEND] = CLIENT_AUTH_BACKEND,
                             [EVENT_AWAIT_CLIENT] = CLIENT_AUTH_CLIENT,
                             [EVENT_CHECK_HOST] = CLIENT_AUTH_HOST,
                             [EVENT_REFUSE] = CLIENT_REFUSING},
    [CLIENT_AUTH_CLIENT] =
        {[EVENT_AWAIT_BACKEND] = CLIENT_AUTH_BACKEND, [EVENT_AWAIT_CLIENT] = CLIENT_AUTH_CLIENT},
    [CLIENT_AUTH_HOST] = {[EVENT_REFUSE] = CLIENT_REFUSING, [EVENT_LOG_IN] = CLIENT_IDLE},
    [CLIENT_IDLE] = {[EVENT_CONNECT] = CLIENT_CONNECTING,
                     [EVENT_SKIP] = CLIENT_SKIPPING,
                     [EVENT_ROUTE] = CLIENT_ROUTING,
                     [EVENT_KILL] = CLIENT_KILLING,
                     [EVENT_RELAY] = CLIENT_RELAYING,
                     [EVENT_FINISH] = CLIENT_IDLE},
    [CLIENT_SKIPPING] = {[EVENT_FINISH] = CLIENT_IDLE},
    [CLIENT_ROUTING] = {[EVENT_RELAY] = CLIENT_RELAYING,
                        [EVENT_ANSWER] = CLIENT_ANSWERING,
                        [EVENT_FINISH] = CLIENT_IDLE},
    [CLIENT_KILLING] = {[EVENT_FINISH] = CLIENT_IDLE},
    [CLIENT_RELAYING] = {[EVENT_ROUTE] = CLIENT_ROUTING,
                         [EVENT_FINISH] = CLIENT_IDLE,
                         [EVENT_ABANDON] = CLIENT_ABANDONED},
    [CLIENT_ANSWERING] = {[EVENT_FINISH] = CLIENT_IDLE},
    [CLIENT_ABANDONED] = {[EVENT_FINISH] = CLIENT_ABANDONED},
    [CLIENT_CLOSING] = {[EVENT_FLUSH] = CLIENT_CLOSED},
};

enum client_state state_after(enum client_state state, enum client_event event)
{
    if (event == EVENT_CLOSE && state != CLIENT_INVALID && state != CLIENT_CLOSED)
        return CLIENT_CLOSING;
    return next[state][event];
}
