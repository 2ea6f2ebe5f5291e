#include "router/connection/local.h"

#include "parser/wire/result.h"
#include "router/connection/client.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    EXPLAIN_COLUMNS = 6
};

static void claim(struct command *cmd)
{
    verdict_miss(&cmd->verdict, REASON_LOCAL_COMMAND, "%s", reason_summary(REASON_LOCAL_COMMAND));
}

void local_set_route(struct client *c)
{
    claim(&c->command);
    if (!c->command.statement.route) {
        command_refuse(c, ERROR_BAD_VALUE,
                       "set turnout_route to 'auto', 'kylin' or 'starrocks', in a statement of "
                       "its own");
        return;
    }
    c->session.route = c->command.statement.route;
    command_reply_ok(c);
}

static void reply_with_route(struct client *c, const struct last_route *route, bool explaining)
{
    char index[24];
    const struct wire_field fields[] = {
        {"engine", WIRE_TYPE_VAR_STRING, history_engine_name(route->engine)},
        {"reason", WIRE_TYPE_VAR_STRING, reason_code(route->verdict.reason)},
        {"detail", WIRE_TYPE_VAR_STRING, route->verdict.detail.text},
        {"model", WIRE_TYPE_VAR_STRING, route->model},
        {"index", WIRE_TYPE_LONGLONG, route->model ? index : NULL},
        {"kylin_sql", WIRE_TYPE_VAR_STRING, route->kylin_sql},
        {"query_id", WIRE_TYPE_VAR_STRING, route->query_id},
        {"cached", WIRE_TYPE_TINY, route->cached ? "1" : "0"},
    };
    struct wire_writer w = client_writer(c);

    snprintf(index, sizeof index, "%" PRId64, route->index);
    wire_write_fields(&w, fields, explaining ? EXPLAIN_COLUMNS : COUNT_OF(fields), route->known,
                      c->session.status);
    claim(&c->command);
    c->command.rows = route->known;
    command_reply(c, &w);
}

void local_show_last_route(struct client *c)
{
    reply_with_route(c, &c->last, false);
}

void local_explain_route(struct client *c)
{
    const struct command *cmd = &c->command;
    struct last_route route = {
        .known = true, .engine = HISTORY_ENGINE_STARROCKS, .verdict = cmd->verdict};

    const struct rule *rule = cmd->passage.engine_rule;
    if (cmd->verdict.reason == REASON_REFUSED || cmd->verdict.reason == REASON_GUARD_REFUSED ||
        (rule && rule->engine == RULE_REQUIRE_KYLIN))
        route.engine = HISTORY_ENGINE_NONE;
    bool split =
        route.engine != HISTORY_ENGINE_NONE &&
        (cmd->verdict.reason == REASON_SPLIT_RANGE || cmd->verdict.reason == REASON_SPLIT_FINISH);
    if (split || cmd->verdict.reason == REASON_COVERED) {
        route.engine = split ? HISTORY_ENGINE_SPLIT : HISTORY_ENGINE_KYLIN;
        route.model = g_strdup(cmd->plan->model);
        route.index = cmd->plan->index;
        route.kylin_sql = g_strdup(cmd->plan->kylin_sql);
    }
    reply_with_route(c, &route, true);
    last_route_clear(&route);
}
