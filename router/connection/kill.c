#include "router/connection/kill.h"

#include <inttypes.h>

/* It needs OPERATE, as killing another user's work does, and changes nothing. */
static const char privilege_question[] = "ADMIN SHOW FRONTEND CONFIG LIKE 'access_control'";

/* Mail to the target. */
struct kill {
    struct worker_mail mail;
    struct registry_target target;
    bool query, allowed, answered;
};

bool kill_may_have_missed(struct client *c)
{
    struct command *cmd = &c->channel.command;

    if (cmd->route.facts.cancelled || (!cmd->paused && !cmd->route.candidate))
        return false;
    if (!cmd->awaiting_kills)
        cmd->kills_awaited = c->entry.kills;
    cmd->awaiting_kills = cmd->kills_awaited > 0;
    return cmd->awaiting_kills;
}

static void on_outcome(void *client, struct worker_mail *mail)
{
    const struct kill *kill = (const struct kill *)mail;
    struct client *c = client;

    if (!c)
        return;
    struct command *cmd = &c->channel.command;
    const struct link *link = &c->channel.link;
    c->entry.kills--;
    cmd->kills_awaited -= cmd->kills_awaited > 0;
    if (!kill->allowed)
        return;
    cmd->route.facts.cancelled |= cmd->active && c->entry.serial == kill->target.serial;
    c->killed |= !kill->query && link->frontend == kill->target.frontend &&
                 link->connection_id == kill->target.backend_id;
}

void kill_finish(struct client *c)
{
    const struct command *cmd = &c->channel.command;

    if (!cmd->kill)
        return;
    cmd->kill->allowed |= cmd->relayed && !cmd->error.code;
    worker_post(cmd->kill->target.worker, &cmd->kill->mail);
}

bool kill_is_answered(const struct client *c)
{
    return c->channel.command.kill->answered;
}

static void on_killed(void *client, struct worker_mail *mail)
{
    const char *trouble = ((const struct channel_receipt *)mail)->trouble.text;
    struct channel *ch = client;

    if (!ch || !ch->command.kill)
        return;
    ch->command.engine = HISTORY_ENGINE_STARROCKS;
    ch->command.kill->answered = true;
    if (*trouble)
        channel_refuse(ch, ERROR_REFUSED, "cannot kill on the frontend %s: %s",
                       frontend_name(ch->command.kill->target.frontend), trouble);
    else
        channel_send_ok(ch);
}

static void kill_elsewhere(struct channel *ch)
{
    struct kill *kill = ch->command.kill;

    kill->allowed = true;
    frontend_kill(kill->target.frontend, kill->target.backend_id, kill->query, channel_post_receipt,
                  channel_receipt(ch, on_killed));
}

static void on_privilege(struct channel *ch)
{
    ch->command.kill->answered = ch->link.reply.failed;
    if (ch->link.reply.failed)
        channel_refuse(ch, ERROR_KILL_DENIED,
                       "connection %" PRIu64 " is another user's, and killing it needs OPERATE",
                       ch->command.statement.kill_id);
    else
        kill_elsewhere(ch);
}

/* Spelled out, because StarRocks would skip a QUERY that stands in a comment. */
static enum client_event kill_here(struct command *cmd, uint64_t id)
{
    buf_addf(command_rewrite(cmd), "KILL %s %" PRIu64,
             cmd->statement.kill_query ? "QUERY" : "CONNECTION", id);
    return EVENT_RELAY;
}

enum client_event kill_start(struct client *c)
{
    struct channel *ch = &c->channel;
    struct command *cmd = &ch->command;
    uint64_t id = cmd->statement.kill_id;
    struct registry_target target;
    size_t count = registry_aim(&ch->shared->registry, id, &c->entry, &target);

    cmd->kind = HISTORY_KIND_CANCEL;
    if (count > 1) {
        channel_refuse(
            ch, ERROR_REFUSED,
            "several frontends have a connection %" PRIu64 "; use the id from the greeting", id);
        return EVENT_FINISH;
    }
    if (!count && c->entry.hides_backend_id) {
        channel_refuse(ch, ERROR_UNKNOWN_CONNECTION,
                       "this router has no connection %" PRIu64
                       ", and kills no other (clients.connection_ids)",
                       id);
        return EVENT_FINISH;
    }
    if (!count)
        return kill_here(cmd, id);

    cmd->kill = g_new(struct kill, 1);
    *cmd->kill = (struct kill){.mail = {target.client_id, on_outcome},
                               .target = target,
                               .query = cmd->statement.kill_query};
    if (target.frontend == ch->link.frontend)
        return kill_here(cmd, target.backend_id);
    if (target.same_user)
        kill_elsewhere(ch);
    else
        channel_query(ch, privilege_question, on_privilege);
    return EVENT_KILL;
}
