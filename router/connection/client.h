/* One client connection, shared by the files of this folder.
 *
 *   PROXY_HEADER -> CONNECTING -> LOGIN -> AUTH_BACKEND <-> AUTH_CLIENT
 *                       ^                       |
 *                       +---- change of user -- IDLE <---------------------------+
 *                                               |                                |
 *                                               +-> ASKING, WAITING -> RELAYING -+
 *                                                   (in any order)  -> ANSWERING-+
 *
 * Any state can lead to CLOSING, ABANDONED or CLOSED. Commands run one at a time; those that a
 * client sends ahead wait in its stream.
 *
 * Every event ends in client_run(), which takes steps until none makes progress. No step calls it,
 * and nothing else frees a client, so no code runs on a freed one. */
#pragma once

#include "backends/starrocks/relay/link.h"
#include "common/clock.h"
#include "parser/wire/error_codes.h"
#include "router/connection/command.h"
#include "router/connection/record.h"
#include "router/connection/session.h"
#include "router/worker/worker.h"

enum client_state {
    CLIENT_PROXY_HEADER,
    CLIENT_CONNECTING,   /* for a frontend's greeting */
    CLIENT_LOGIN,        /* for the client's first message */
    CLIENT_AUTH_BACKEND, /* for StarRocks' next word on the login */
    CLIENT_AUTH_CLIENT,  /* for the client's */
    CLIENT_IDLE,
    CLIENT_SKIPPING,  /* a command that is too large, so that the client can hear the error */
    CLIENT_ASKING,    /* StarRocks a question of turnout's own */
    CLIENT_WAITING,   /* for Kylin, a queue, or the outcome of a KILL */
    CLIENT_RELAYING,  /* StarRocks' reply */
    CLIENT_ANSWERING, /* with Kylin's rows */
    CLIENT_ABANDONED, /* the client has gone, but its write or queued statement has not ended */
    CLIENT_CLOSING,   /* once the last error has been sent */
    CLIENT_CLOSED,
    CLIENT_STATE_COUNT,
};

enum client_timer {
    CLIENT_TIMER_NONE,
    CLIENT_TIMER_LOGIN,
    CLIENT_TIMER_STALL,
    CLIENT_TIMER_HISTORY,
};

struct client {
    uint64_t id;
    struct worker *worker;
    struct shared *shared;
    enum client_state state;
    struct stream stream;
    struct link link;
    uint8_t seq; /* of the next packet to or from the client */
    struct event *timer;
    enum client_timer timer_use;
    void (*resume)(struct client *); /* after CLIENT_ASKING */

    struct wire_endpoints endpoints;
    char address[INET6_ADDRSTRLEN + 8];
    bool greeted;
    struct login *login;          /* while one is under way */
    struct wire_login negotiated; /* its spans are not kept */
    char *user, *application;
    struct registry_entry entry;

    struct session session;
    struct prepared_set *prepared;
    struct enforcement enforcement;
    struct command command;
    struct last_route last;
    struct recording recording;
};

/* Takes the socket, even on failure. The caller then calls client_run(). */
struct client *client_new(struct worker *worker, int fd);

/* Takes every step that can be taken now. The client may be gone afterwards. */
void client_run(struct client *c);
void client_notify(void *c); /* the same, as a callback */

/* Ends and frees the client at once, because turnout is stopping. */
void client_evict(struct client *c);

/* A writer for the next packets to the client. client_send() sends and frees what it wrote. */
struct wire_writer client_writer(const struct client *c);
void client_send(struct client *c, struct wire_writer *w);

/* Sends StarRocks a command whose reply the client does not see, and calls resume once that is in
 * c->link.reply and c->link.collected. */
void client_ask(struct client *c, enum wire_command command, struct wire_span argument,
                enum wire_shape shape, void (*resume)(struct client *));

void client_set_error(struct wire_error *error, enum client_error code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Each cancels what is running and closes the connection, after telling the client why if an error
 * can be sent at this point of the protocol. */
void client_fail(struct client *c, enum client_error code, const char *format, ...)
    PRINTF_LIKE(3, 4);
void client_fail_with(struct client *c, const struct wire_error *error);
void client_lose_link(struct client *c);

/* An orderly end, between commands. */
void client_close(struct client *c);
