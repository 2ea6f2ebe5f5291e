#include "router/execute/blacklist_check.h"

#include "router/runtime/problems.h"

static void note_problem(struct channel *ch, const char *failure)
{
    problems_note(ch->shared->parts.problems, PROBLEM_BLACKLIST, frontend_name(ch->link.frontend),
                  failure);
}

/* Without `decides`, an objection is no failure. Returns whether the statement passes. */
static bool apply(struct channel *ch, const struct blacklist *list, bool decides)
{
    struct command *cmd = &ch->command;
    enum blacklist_state state = blacklist_state(list);
    struct error gave_up;
    const char *objection =
        blacklist_objection(list, cmd->statement.sql, cmd->statement.len, cmd->execution != NULL,
                            &cmd->blacklist_memo, &gave_up);

    if (cmd->blacklist_asked_at)
        note_problem(ch, state == BLACKLIST_OFF || state == BLACKLIST_KNOWN
                             ? NULL
                             : blacklist_trouble(list));
    if (gave_up.text[0])
        note_problem(ch, gave_up.text);
    if (objection && decides)
        command_fail(cmd, REASON_BLACKLIST, "%s", objection);
    return !objection;
}

static void on_read(void *receipt)
{
    channel_post_receipt(receipt, NULL);
}

static void ask_for_reading(struct channel *ch)
{
    struct channel_receipt *receipt = channel_receipt(ch, NULL);

    ch->command.blacklist_asked_at = clock_steady_us();
    ch->command.paused = true;
    if (frontend_read_blacklist(ch->link.frontend, on_read, receipt))
        return;
    g_free(receipt);
    command_fail(&ch->command, REASON_BLACKLIST,
                 "too many statements wait for StarRocks' SQL blacklist to be read");
}

/* NULL while a recent reading is on its way, and if none can be asked for. */
static struct blacklist *find_recent(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct blacklist *list = frontend_blacklist(
        ch->link.frontend, probe_cache_current_since(ch->shared->probes, cmd->arrived));

    if (list && blacklist_state(list) == BLACKLIST_FAILED) { /* each statement tries for itself */
        blacklist_unref(list);
        list = cmd->blacklist_asked_at
                   ? frontend_blacklist(ch->link.frontend, cmd->blacklist_asked_at)
                   : NULL;
    }
    if (!list && !cmd->blacklist_asked_at)
        ask_for_reading(ch);
    return list;
}

static bool decide(struct channel *ch, enum route_fact fact)
{
    struct route *route = &ch->command.route;
    struct blacklist *list = find_recent(ch);

    if (!list)
        return route->facts.failure.reason != REASON_COVERED;
    if (apply(ch, list, true))
        route_learn(route, fact);
    blacklist_unref(list);
    return true;
}

bool blacklist_check_fetch(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct blacklist *last =
        cmd->blacklist_asked_at ? NULL : frontend_blacklist(ch->link.frontend, 0);
    bool passes = last && apply(ch, last, false);

    blacklist_unref(last);
    if (passes)
        route_learn(&cmd->route, FACT_BLACKLIST);
    return passes || decide(ch, FACT_BLACKLIST);
}

void blacklist_check_start(struct channel *ch)
{
    if (ch->command.route.facts.session->starrocks)
        blacklist_unref(find_recent(ch));
}

bool blacklist_check_confirm(struct channel *ch)
{
    if (ch->command.route.facts.session->starrocks)
        return decide(ch, FACT_PERMISSION);
    route_learn(&ch->command.route, FACT_PERMISSION);
    return true;
}
