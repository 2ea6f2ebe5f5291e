#include "router/connection/cancel.h"

#include "parser/wire/result.h"
#include "router/connection/client.h"
#include "router/connection/route.h"
#include "router/connection/waiting.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* It needs OPERATE, as killing another user's work does, and changes nothing. */
static const char privilege_question[] = "ADMIN SHOW FRONTEND CONFIG LIKE 'access_control'";

/* Mail to the target. */
struct kill {
    struct worker_mail mail;
    struct registry_target target;
    bool query, allowed;
};

/* Mail to the killer, from the other frontend's thread. */
struct receipt {
    struct worker_mail mail;
    struct worker *worker;
    struct error trouble; /* empty on success */
};

bool cancel_is_pending(struct client *c)
{
    if (!c->command.held)
        c->command.kills_awaited = c->entry.kills;
    return c->command.kills_awaited;
}

void cancel_stop(struct client *c)
{
    struct command *cmd = &c->command;
    bool on_kylin = answer_cancel(c) || cmd->kylin_query;

    kylin_query_cancel(cmd->kylin_query);
    cmd->kylin_query = NULL;
    cmd->cancelled = true;
    if (waiting_stop(c) || on_kylin || cmd->held)
        route_miss(c);
}

static void deliver_kill(struct worker *worker, struct client *c, struct worker_mail *mail)
{
    const struct kill *kill = (const struct kill *)mail;
    (void)worker;

    if (!c)
        return;
    c->entry.kills--;
    c->command.kills_awaited -= c->command.kills_awaited > 0;
    if (kill->allowed && c->command.active && c->entry.serial == kill->target.serial)
        cancel_stop(c);
    if (c->command.held)
        route_miss(c);
    /* It could be a long time before a client that reads slowly comes to the end of the link. */
    if (kill->allowed && !kill->query && c->link.frontend == kill->target.frontend &&
        c->link.connection_id == kill->target.backend_id && c->state < CLIENT_ABANDONED) {
        if (c->command.active)
            client_fail(c, ERROR_INTERRUPTED, "the connection was killed");
        else
            client_close(c);
    }
    client_run(c);
}

void cancel_finish(struct client *c)
{
    struct kill *kill = c->command.kill;

    if (!kill)
        return;
    kill->allowed |= c->command.relayed && !c->command.error.code;
    worker_post(kill->target.worker, &kill->mail);
}

static void deliver_receipt(struct worker *worker, struct client *c, struct worker_mail *mail)
{
    const char *trouble = ((const struct receipt *)mail)->trouble.text;
    (void)worker;

    if (!c || !c->command.kill)
        return;
    c->command.engine = HISTORY_ENGINE_STARROCKS;
    if (*trouble)
        command_refuse(c, ERROR_REFUSED, "cannot kill on the frontend %s: %s",
                       frontend_name(c->command.kill->target.frontend), trouble);
    else
        command_reply_ok(c);
    client_run(c);
}

static void on_killed(void *arg, const char *trouble)
{
    struct receipt *receipt = arg;

    error_set(&receipt->trouble, "%s", trouble ? trouble : "");
    worker_post(receipt->worker, &receipt->mail);
}

static void kill_elsewhere(struct client *c)
{
    struct kill *kill = c->command.kill;
    struct receipt *receipt = malloc(sizeof *receipt);

    if (!receipt) {
        command_refuse(c, ERROR_OUT_OF_MEMORY, "out of memory");
        return;
    }
    kill->allowed = true;
    *receipt = (struct receipt){.mail = {c->id, deliver_receipt}, .worker = c->worker};
    frontend_kill(kill->target.frontend, kill->target.backend_id, kill->query, on_killed, receipt);
}

static void on_privilege(struct client *c)
{
    if (c->link.reply.failed)
        command_refuse(c, ERROR_KILL_DENIED,
                       "connection %" PRIu64 " is another user's, and killing it needs OPERATE",
                       c->command.statement.kill_id);
    else
        kill_elsewhere(c);
}

/* Spelled out, because StarRocks would skip a QUERY that stands in a comment. */
static void kill_here(struct client *c, uint64_t id)
{
    buf_addf(command_rewrite(c), "KILL %s %" PRIu64,
             c->command.statement.kill_query ? "QUERY" : "CONNECTION", id);
    command_relay(c);
}

void cancel_start(struct client *c)
{
    struct command *cmd = &c->command;
    uint64_t id = cmd->statement.kill_id;
    struct kill *kill = calloc(1, sizeof *kill);

    cmd->kind = HISTORY_KIND_CANCEL;
    if (!kill) {
        command_refuse(c, ERROR_OUT_OF_MEMORY, "out of memory");
        return;
    }
    size_t count = registry_aim(&c->shared->registry, id, &c->entry, &kill->target);
    if (count != 1) {
        free(kill);
        if (count)
            command_refuse(c, ERROR_REFUSED,
                           "several frontends have a connection %" PRIu64
                           "; use the id from the greeting",
                           id);
        else if (c->entry.hides_backend_id)
            command_refuse(c, ERROR_UNKNOWN_CONNECTION,
                           "this router has no connection %" PRIu64
                           ", and kills no other (clients.connection_ids)",
                           id);
        else
            kill_here(c, id);
        return;
    }
    kill->mail = (struct worker_mail){kill->target.client_id, deliver_kill};
    kill->query = cmd->statement.kill_query;
    cmd->kill = kill;
    if (kill->target.frontend == c->link.frontend)
        kill_here(c, kill->target.backend_id);
    else if (kill->target.same_user)
        kill_elsewhere(c);
    else
        client_ask(c, WIRE_COM_QUERY, wire_span_text(privilege_question), WIRE_SHAPE_RESULTS,
                   on_privilege);
}

bool cancel_tell_id(struct client *c)
{
    struct command *cmd = &c->command;
    const char *name = cmd->statement.id_column;
    char id[16];

    if (!name || !c->entry.hides_backend_id)
        return false;
    struct wire_writer w = client_writer(c);
    snprintf(id, sizeof id, "%" PRIu32, c->entry.greeting_id);
    wire_write_fields(&w, &(struct wire_field){name, WIRE_TYPE_LONGLONG, id}, 1, true,
                      c->session.status);
    verdict_miss(&cmd->verdict, REASON_LOCAL_COMMAND, "%s", reason_summary(REASON_LOCAL_COMMAND));
    cmd->rows = 1;
    command_reply(c, &w);
    return true;
}
