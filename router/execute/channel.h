/* A client's socket, its link to StarRocks, and the command that is under way between them. It is
 * all that this folder knows of a client.
 *
 * Nothing here ends a command or changes the client's state. A function that fetches a fact for the
 * route returns false while it has to wait, and is called again after every event, so a wake-up
 * that was meant for an earlier wait does no harm. */
#pragma once

#include "backends/starrocks/relay/link.h"
#include "common/clock.h"
#include "parser/wire/error_codes.h"
#include "parser/wire/result.h"
#include "router/execute/command.h"
#include "router/execute/session.h"
#include "router/worker/worker.h"

struct channel {
    uint64_t id;
    struct worker *worker;
    struct shared *shared;
    struct stream stream;
    struct link link;
    uint8_t seq; /* of the next packet to or from the client */
    char *user;
    struct session session;
    struct command command;
    struct memory_charge memory; /* see footprint.h; it has the user's account */

    void (*resume)(struct channel *); /* set while StarRocks has a question of turnout's own */
    struct event *wait_timer, *limit_timer; /* made when first needed */
    unsigned kills; /* that turnout has sent for it, and that could hit the next command */
};

/* A writer for the next packets to the client. channel_send() sends and frees what it wrote. */
struct wire_writer channel_writer(const struct channel *ch);
void channel_send(struct channel *ch, struct wire_writer *w);
void channel_send_ok(struct channel *ch);
void channel_send_error(struct channel *ch); /* the command's */

void channel_set_error(struct wire_error *error, enum client_error code, const char *format, ...)
    PRINTF_LIKE(3, 4);

#define channel_refuse(ch, code, ...)                                                              \
    (channel_set_error(&(ch)->command.error, code, __VA_ARGS__), channel_send_error(ch))

/* These send StarRocks a command whose reply the client does not see. channel_collect() calls
 * resume once that is in link.reply and link.collected. */
void channel_ask(struct channel *ch, enum wire_command command, struct wire_span argument,
                 void (*resume)(struct channel *));
void channel_query(struct channel *ch, const char *sql, void (*resume)(struct channel *));
enum link_progress channel_collect(struct channel *ch);
bool channel_result(const struct channel *ch, struct wire_result *result); /* if it is one */

/* Closes a statement that turnout has prepared for itself. */
void channel_close_statement(struct channel *ch, uint32_t statement_id);

/* The client runs again after the timeout at the latest. */
void channel_run_after(struct channel *ch, int64_t timeout);

/* The same, for a wait that counts as time in a queue. */
void channel_wait(struct channel *ch, int64_t timeout);
void channel_end_wait(struct channel *ch); /* may be repeated */

/* Lets the client take its next steps: at once, after which it may be gone; or from any thread. */
void channel_run(struct channel *ch);
void channel_wake(void *channel);

/* The outcome of work on another thread, which the client may not live to see. */
struct channel_receipt {
    struct worker_mail mail;
    struct worker *worker;
    struct error trouble; /* empty on success */
};

/* deliver may be NULL. channel_post_receipt() takes the result, from any thread. */
struct channel_receipt *channel_receipt(const struct channel *ch, worker_deliver *deliver);
void channel_post_receipt(void *receipt, const char *trouble);
