/* The states of a client's connection.
 *
 *   PROXY_HEADER -> CONNECTING -> LOGIN -> AUTH_BACKEND <-> AUTH_CLIENT
 *                       ^                       |
 *                       |                   AUTH_HOST -> REFUSING
 *                       |                       |
 *                       +---- change of user -- IDLE <--------------------------+
 *                                               |                               |
 *                                               +-> ROUTING <-> RELAYING -------+
 *                                               |      +------> ANSWERING ------+
 *                                               +-> RELAYING, KILLING, SKIPPING +
 *
 * A large statement first leads from IDLE to SCANNING and back. Any state can lead to CLOSING.
 * Commands run one at a time; those that a client sends ahead wait in its stream. */
#pragma once

enum client_state {
    CLIENT_INVALID,
    CLIENT_PROXY_HEADER,
    CLIENT_CONNECTING,   /* waits for a frontend's greeting */
    CLIENT_LOGIN,        /* for the client's first message */
    CLIENT_AUTH_BACKEND, /* for StarRocks' next word on the login */
    CLIENT_AUTH_CLIENT,  /* for the client's */
    CLIENT_AUTH_HOST,    /* for the check of the account's host */
    CLIENT_REFUSING,     /* for the time at which it may hear that; also after AUTH_BACKEND */
    CLIENT_IDLE,
    CLIENT_SKIPPING,  /* a command that is too large, so that the client can hear the error */
    CLIENT_SCANNING,  /* a large statement, on another thread */
    CLIENT_ROUTING,   /* fetches the facts that route_decide() asks for */
    CLIENT_KILLING,   /* on another frontend */
    CLIENT_RELAYING,  /* StarRocks' reply */
    CLIENT_ANSWERING, /* with Kylin's rows */
    CLIENT_ABANDONED, /* the client has gone, but its write or queued statement has not ended */
    CLIENT_CLOSING,   /* until the last error has been sent */
    CLIENT_CLOSED,
    CLIENT_STATE_COUNT,
};

enum client_event {
    EVENT_CONNECT,
    EVENT_GREET,
    EVENT_AWAIT_BACKEND,
    EVENT_AWAIT_CLIENT,
    EVENT_CHECK_HOST,
    EVENT_REFUSE,
    EVENT_LOG_IN,
    EVENT_SKIP,
    EVENT_SCAN,
    EVENT_RESUME, /* the command, once it is scanned */
    EVENT_ROUTE,  /* also anew, after a split has failed */
    EVENT_KILL,
    EVENT_RELAY,
    EVENT_ANSWER,
    EVENT_FINISH, /* the command */
    EVENT_ABANDON,
    EVENT_CLOSE,
    EVENT_FLUSH, /* or give up on that */
    EVENT_COUNT,
};

/* CLIENT_INVALID if the event cannot happen in that state. */
enum client_state state_after(enum client_state state, enum client_event event);
