#include "router/connection/local.h"

#include "parser/wire/result.h"
#include "router/execute/variables.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    EXPLAIN_COLUMNS = 6
};

static enum client_event claim(struct channel *ch)
{
    verdict_miss(&ch->command.route.verdict, REASON_LOCAL_COMMAND, "%s",
                 reason_summary(REASON_LOCAL_COMMAND));
    return EVENT_FINISH;
}

static enum client_event reply(struct channel *ch, const struct wire_field *fields, size_t count,
                               size_t rows)
{
    struct wire_writer w = channel_writer(ch);

    wire_write_fields(&w, fields, count, rows, ch->session.status);
    channel_send(ch, &w);
    ch->command.rows = rows;
    return claim(ch);
}

enum client_event local_set_variables(struct client *c)
{
    struct channel *ch = &c->channel;
    struct route_variables changed = ch->session.variables;
    struct error err;

    if (!variables_set(&changed, &ch->command.statement, &err)) {
        channel_refuse(ch, ERROR_BAD_VALUE, "%s", err.text);
    } else if (ch->command.statement.variables.mixed) {
        return EVENT_ROUTE;
    } else {
        ch->session.variables = changed;
        channel_send_ok(ch);
    }
    return claim(ch);
}

enum client_event local_select_variables(struct client *c)
{
    const struct statement_variables *asked = &c->channel.command.statement.variables;
    struct variable_texts texts = variables_print(&c->channel.session.variables);
    struct wire_field fields[STATEMENT_MAX_VARIABLES];

    for (size_t i = 0; i < asked->count; i++)
        fields[i] = (struct wire_field){asked->at[i].text, WIRE_TYPE_VAR_STRING,
                                        texts.of[asked->at[i].variable]};
    return reply(&c->channel, fields, asked->count, 1);
}

enum client_event local_show_variables(struct client *c)
{
    const struct statement_variables *asked = &c->channel.command.statement.variables;
    struct variable_texts texts = variables_print(&c->channel.session.variables);
    struct wire_field fields[2 * STATEMENT_MAX_VARIABLES] = {
        {"Variable_name", WIRE_TYPE_VAR_STRING, NULL}, {"Value", WIRE_TYPE_VAR_STRING, NULL}};

    for (size_t i = 0; i < asked->count; i++) {
        fields[2 * i].value = statement_variable_names[asked->at[i].variable];
        fields[2 * i + 1].value = texts.of[asked->at[i].variable];
    }
    return reply(&c->channel, fields, 2, asked->count);
}

static enum client_event reply_with_route(struct channel *ch, const struct last_route *route,
                                          bool explaining)
{
    char index[24], evidence_age[24];
    const struct wire_field fields[] = {
        {"engine", WIRE_TYPE_VAR_STRING, route->engine},
        {"reason", WIRE_TYPE_VAR_STRING, reason_code(route->verdict.reason)},
        {"detail", WIRE_TYPE_VAR_STRING, route->verdict.detail.text},
        {"model", WIRE_TYPE_VAR_STRING, route->model},
        {"index", WIRE_TYPE_LONGLONG, route->model ? index : NULL},
        {"kylin_sql", WIRE_TYPE_VAR_STRING, route->kylin_sql},
        {"query_id", WIRE_TYPE_VAR_STRING, route->query_id},
        {"cached", WIRE_TYPE_TINY, route->cached ? "1" : "0"},
        {"evidence_age_us", WIRE_TYPE_LONGLONG, route->model ? evidence_age : NULL},
    };

    snprintf(index, sizeof index, "%" PRId64, route->index);
    snprintf(evidence_age, sizeof evidence_age, "%" PRId64, route->evidence_age);
    return reply(ch, fields, explaining ? EXPLAIN_COLUMNS : COUNT_OF(fields), !!route->engine);
}

enum client_event local_show_last_route(struct client *c)
{
    return reply_with_route(&c->channel, &c->last, false);
}

enum client_event local_explain_route(struct client *c)
{
    const struct route *route = &c->channel.command.route;
    const struct plan *plan = route->facts.plan;
    struct last_route told = {route_engine_name(route->engine), .verdict = route->verdict};

    if (route->engine == ROUTE_KYLIN || route->engine == ROUTE_SPLIT) {
        told.model = (char *)plan->model;
        told.index = plan->index;
        told.kylin_sql = (char *)plan->kylin_sql;
    }
    return reply_with_route(&c->channel, &told, true);
}

enum client_event local_tell_id(struct client *c)
{
    char id[16];
    struct wire_field field = {c->channel.command.statement.id_column, WIRE_TYPE_LONGLONG, id};

    snprintf(id, sizeof id, "%" PRIu32, c->entry.greeting_id);
    return reply(&c->channel, &field, 1, 1);
}
