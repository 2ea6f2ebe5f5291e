#include "router/execute/blacklist_check.h"

#include "router/runtime/problems.h"

static void note_problem(struct channel *ch, const char *failure)
{
    problems_note(ch->shared->parts.problems, PROBLEM_BLACKLIST, frontend_name(ch->link.frontend),
                  failure);
}

static void apply(struct channel *ch, const struct blacklist *list)
{
    struct command *cmd = &ch->command;
    enum blacklist_state state = blacklist_state(list);
    struct error gave_up;
    const char *objection = blacklist_objection(list, cmd->statement.sql, cmd->statement.len,
                                                cmd->execution != NULL, &gave_up);

    if (cmd->blacklist_asked_at)
        note_problem(ch, state == BLACKLIST_OFF || state == BLACKLIST_KNOWN
                             ? NULL
                             : blacklist_trouble(list));
    if (gave_up.text[0])
        note_problem(ch, gave_up.text);
    if (objection)
        command_fail(cmd, REASON_BLACKLIST, "%s", objection);
    else
        route_learn(&cmd->route, FACT_BLACKLIST);
}

static void on_read(void *receipt)
{
    channel_post_receipt(receipt, NULL);
}

static void ask_for_reading(struct channel *ch)
{
    struct channel_receipt *receipt = channel_receipt(ch, NULL);

    ch->command.blacklist_asked_at = clock_steady_us();
    if (frontend_read_blacklist(ch->link.frontend, on_read, receipt))
        return;
    g_free(receipt);
    command_fail(&ch->command, REASON_BLACKLIST,
                 "too many statements wait for StarRocks' SQL blacklist to be read");
}

bool blacklist_check_fetch(struct channel *ch)
{
    int64_t asked_at = ch->command.blacklist_asked_at;
    int64_t since =
        asked_at ? asked_at : probe_cache_current_since(ch->shared->probes, clock_steady_us());
    struct blacklist *list = frontend_blacklist(ch->link.frontend, since);

    if (!list && asked_at)
        return false;
    if (list && (asked_at || blacklist_state(list) != BLACKLIST_FAILED))
        apply(ch, list);
    else
        ask_for_reading(ch);
    blacklist_unref(list);
    return true;
}
