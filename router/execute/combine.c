#include "router/execute/combine.h"

#include "backends/kylin/loader.h"
#include "common/escape.h"
#include "parser/wire/result.h"
#include "policy/planner/emit/inline.h"
#include "router/execute/answer.h"
#include "router/execute/combination.h"
#include "router/execute/feedback.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <string.h>

static const struct settings_split *limits_of(const struct channel *ch)
{
    return &ch->shared->parts.settings->split;
}

static const struct split_part *part_of(const struct channel *ch)
{
    return &ch->command.route.facts.plan->split->parts[ch->command.combination->part];
}

/* Literals are left out of the shape, or a dashboard whose dates move would fail anew each time. */
bool combine_fetch_backoff(struct channel *ch)
{
    struct route *route = &ch->command.route;
    enum reason reason;

    if (split_backoff_find(&ch->shared->split_backoff, command_shape(&ch->command),
                           clock_steady_us(), &reason))
        route->facts.split_failure = reason;
    route_learn(route, FACT_SPLIT_BACKOFF);
    return true;
}

void combine_finish(struct channel *ch)
{
    struct combination *k = ch->command.combination;

    if (!k)
        return;
    kylin_query_cancel(k->query);
    if (k->prepared && ch->link.frontend && wire_reply_done(&ch->link.reply))
        channel_close_statement(ch, k->statement_id);
    buf_free(&k->definitions);
    buf_free(&k->sql);
    buf_free(&k->own_rewrite);
    buf_free(&k->ranges);
    g_clear_pointer(&ch->command.combination, g_free);
}

void combination_abandon(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct combination *k = cmd->combination;
    enum reason reason = cmd->route.facts.failure.reason;

    if (!cmd->route.facts.cancelled &&
        (reason == REASON_SPLIT_TOO_LARGE || reason == REASON_SPLIT_FAILED))
        split_backoff_add(&ch->shared->split_backoff, command_shape(cmd),
                          clock_steady_us() + limits_of(ch)->retry_after, reason);
    if (reason == REASON_SEGMENTS_CHANGED || reason == REASON_KYLIN_NO_INDEX ||
        reason == REASON_KYLIN_UNSAFE_INDEX)
        kylin_loader_refresh(ch->shared->parts.loader);
    if (k->holding) {
        buf_free(&cmd->rewrite);
        cmd->rewrite = k->own_rewrite;
        cmd->rewritten = k->was_rewritten;
        k->own_rewrite = (struct buf){0};
    }
    combine_finish(ch);
    cmd->engine = HISTORY_ENGINE_NONE;
    cmd->relayed = cmd->guards.reported = false;
}

static void fail(struct channel *ch, const char *what, const char *cause)
{
    command_fail(&ch->command, REASON_SPLIT_FAILED, "%s: %s", what, cause);
    combination_abandon(ch);
}

/* For the statement that has all of Kylin's rows. */
static struct buf *take_argument(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct combination *k = cmd->combination;

    k->holding = true;
    k->was_rewritten = cmd->rewritten;
    k->own_rewrite = cmd->rewrite;
    cmd->rewrite = (struct buf){0};
    route_learn(&cmd->route, FACT_SPLIT_PARTS);
    return command_rewrite(cmd);
}

static void on_prepared(struct channel *ch)
{
    struct combination *k = ch->command.combination;
    const struct split *split = ch->command.route.facts.plan->split;
    const struct wire_reply *reply = &ch->link.reply;

    k->prepared = !reply->failed;
    k->statement_id = reply->statement_id;
    if (reply->failed || reply->parameter_count != split->parameter_count) {
        fail(ch, "StarRocks did not prepare the statement that finishes the query",
             reply->failed ? reply->error.message : "it counts other parameters");
        return;
    }
    command_put_picked(&ch->command, k->statement_id, split->parameters, split->parameter_count,
                       take_argument(ch));
}

static void make_statement(struct channel *ch)
{
    struct buf *sql = &ch->command.combination->sql;

    feedback_release(ch);
    if (ch->command.execution) {
        channel_ask(ch, WIRE_COM_STMT_PREPARE, wire_span_of(sql), WIRE_SHAPE_PREPARED, on_prepared);
    } else {
        *take_argument(ch) = *sql;
        *sql = (struct buf){0};
    }
}

/* SQL_TYPE_OTHER unless the definition says just which type StarRocks gives the column. */
static struct sql_type exact_type(const struct kylin_column *column)
{
    int digits = (int)column->length - 3 - (column->decimals > 0);

    switch (column->type) {
    case WIRE_TYPE_TINY:
        return (struct sql_type){column->length == 1 ? SQL_TYPE_BOOLEAN : SQL_TYPE_INTEGER, 1, 0};
    case WIRE_TYPE_SHORT:
        return (struct sql_type){SQL_TYPE_INTEGER, 2, 0};
    case WIRE_TYPE_LONG:
        return (struct sql_type){SQL_TYPE_INTEGER, 4, 0};
    case WIRE_TYPE_LONGLONG:
        return (struct sql_type){SQL_TYPE_INTEGER, 8, 0};
    case WIRE_TYPE_NEW_DECIMAL:
        return (struct sql_type){SQL_TYPE_DECIMAL, digits, column->decimals};
    case WIRE_TYPE_FLOAT:
        return (struct sql_type){SQL_TYPE_FLOAT, 0, 0};
    case WIRE_TYPE_DOUBLE:
        return (struct sql_type){SQL_TYPE_DOUBLE, 0, 0};
    case WIRE_TYPE_DATE:
        return (struct sql_type){SQL_TYPE_DATE, 0, 0};
    case WIRE_TYPE_DATETIME:
        return (struct sql_type){SQL_TYPE_DATETIME, 0, 0};
    default: /* a LARGEINT is sent as text too */
        return (struct sql_type){
            column->plan.type.id == SQL_TYPE_STRING ? SQL_TYPE_STRING : SQL_TYPE_OTHER, 0, 0};
    }
}

/* NULL if the definitions do not fit the part. The caller calls g_free(). */
static struct kylin_column *read_columns(const struct channel *ch)
{
    const struct plan *plan = part_of(ch)->plan;
    struct kylin_column *columns = g_new(struct kylin_column, plan->column_count);
    bool ok =
        plan->column_count <= INLINE_MAX_COLUMNS &&
        answer_read_columns(plan, wire_span_of(&ch->command.combination->definitions), columns);

    for (size_t i = 0; ok && i < plan->column_count; i++)
        ok = exact_type(&columns[i]).id != SQL_TYPE_OTHER;
    if (!ok)
        g_clear_pointer(&columns, g_free);
    return columns;
}

/* False if a value does not fit its column. Past the limit, the statement's buffer fails. */
static bool inline_rows(struct channel *ch, struct evbuffer *packets)
{
    struct combination *k = ch->command.combination;
    size_t count = part_of(ch)->plan->column_count, len = evbuffer_get_length(packets);
    struct kylin_column *columns = read_columns(ch);
    struct sql_type *types = g_new(struct sql_type, count);
    struct wire_span *values = g_new(struct wire_span, count);
    struct inline_cell *cells = g_new(struct inline_cell, count);
    struct inline_table table = {types, count, {.limit = k->sql.limit}, 0, {false}};
    struct wire_reader r = wire_reader_of((struct wire_span){evbuffer_pullup(packets, -1), len});
    bool ok = columns;

    for (size_t i = 0; ok && i < count; i++)
        types[i] = exact_type(&columns[i]);
    while (ok && len && wire_left(&r)) {
        ok = wire_parse_text_row(wire_get_packet(&r), values, count);
        for (size_t i = 0; ok && i < count; i++)
            cells[i] = (struct inline_cell){(const char *)values[i].data, values[i].len};
        ok = ok && inline_add_row(&table, cells);
    }
    k->sql.failed |= table.rows.failed;
    if (ok)
        inline_write(&table, &k->sql);
    buf_free(&table.rows);
    g_free(cells);
    g_free(values);
    g_free(types);
    g_free(columns);
    return ok;
}

static bool check_size(struct channel *ch)
{
    return !ch->command.combination->sql.failed ||
           command_fail(&ch->command, REASON_SPLIT_TOO_LARGE,
                        "with its values the statement has more than %" PRId64
                        " bytes (split.max_size)",
                        limits_of(ch)->max_size);
}

static bool take_rows(struct channel *ch, const struct kylin_result *result)
{
    struct command *cmd = &ch->command;
    struct combination *k = cmd->combination;
    const struct settings_split *limits = limits_of(ch);

    if (result->verdict.reason != REASON_COVERED) {
        cmd->route.facts.failure = result->verdict;
        return false;
    }
    if (!plan_accept_part(cmd->route.facts.plan, k->part, result->realizations,
                          result->realization_count, &cmd->route.facts.failure))
        return false;
    k->rows += result->row_count;
    k->cells += result->row_count * (part_of(ch)->plan->column_count + 1);
    if (k->rows > (size_t)limits->max_rows || k->cells > INLINE_MAX_CELLS)
        return command_fail(cmd, REASON_SPLIT_TOO_LARGE,
                            "Kylin's part has more than %" PRId64
                            " rows (split.max_rows) or %d values",
                            limits->max_rows, INLINE_MAX_CELLS);
    k->sql.failed |= evbuffer_get_length(result->rows) > 2 * k->sql.limit;
    if (!k->sql.failed && !inline_rows(ch, result->rows))
        return command_fail(cmd, REASON_CELL_MISMATCH,
                            "a value from Kylin cannot be written in StarRocks' SQL");
    buf_adds(&k->sql, cmd->route.facts.plan->split->pieces[++k->part]);
    buf_clear(&k->definitions);
    return check_size(ch);
}

static void on_result(const struct kylin_result *result, void *arg)
{
    struct channel *ch = arg;
    struct command *cmd = &ch->command;

    cmd->combination->query = NULL;
    cmd->on_kylin = false;
    cmd->kylin_us += clock_steady_us() - cmd->phase_start;
    memcpy(cmd->kylin_query_id, result->query_id, sizeof cmd->kylin_query_id);
    if (!take_rows(ch, result))
        combination_abandon(ch);
    channel_run(ch);
}

static void ask_kylin(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct split_part *part = part_of(ch);
    struct kylin_column *columns = read_columns(ch);
    struct kylin_request request = {
        .project = part->plan->project,
        .sql = part->plan->kylin_sql,
        .columns = columns,
        .column_count = part->plan->column_count,
        .spelling = {.starrocks = true, .ascii_only = cmd->route.facts.ascii_only},
        .segments = &part->segments,
        .unsettled = clock_steady_us() < part->segments.model->loaded_at +
                                             ch->shared->parts.settings->cache.settle_time,
    };

    if (!columns) {
        fail(ch, "Kylin's rows cannot be handed to StarRocks", "a column has an unusual type");
        return;
    }
    cmd->tried_kylin = true;
    cmd->phase_start = clock_steady_us();
    cmd->combination->query =
        kylin_query_start(ch->worker->kylin, &request, on_result, ch, &cmd->route.facts.failure);
    g_free(columns);
    cmd->on_kylin = cmd->combination->query;
    if (!cmd->on_kylin)
        combination_abandon(ch);
}

/* It has no user in it, so it is never that of a permission probe. The caller calls buf_free(). */
static struct buf types_key(const struct channel *ch)
{
    struct wire_span state = ch->session.reading->row;
    struct buf key = {.limit = PROBE_CACHE_MAX_ENTRY};

    buf_addc(&key, (char)WIRE_NULL);
    wire_put_string(&key, state.data, state.len);
    buf_adds(&key, part_of(ch)->types_sql);
    return key;
}

static void on_types(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct link *link = &ch->link;
    struct wire_result result;

    cmd->probe_us += clock_steady_us() - cmd->phase_start;
    if (cmd->route.facts.cancelled || link->reply.failed || link->collected.failed ||
        !wire_parse_result(wire_span_of(&link->collected), link->deprecate_eof, &result) ||
        !result.column_count) {
        fail(ch, "StarRocks did not describe the partial aggregates",
             link->reply.failed ? link->reply.error.message : "its reply is no result");
        return;
    }
    struct buf key = types_key(ch);
    if (!key.failed)
        probe_cache_put(ch->shared->probes, wire_span_of(&key), result.definitions,
                        cmd->probe.stamp);
    buf_free(&key);
    buf_add(&cmd->combination->definitions, result.definitions.data, result.definitions.len);
}

static void fetch_types(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct buf key = types_key(ch);

    cmd->phase_start = clock_steady_us();
    if (key.failed || !probe_cache_get(ch->shared->probes, wire_span_of(&key), cmd->phase_start,
                                       &cmd->combination->definitions))
        channel_ask(ch, WIRE_COM_QUERY, wire_span_text(part_of(ch)->types_sql), WIRE_SHAPE_RESULTS,
                    on_types);
    buf_free(&key);
}

const char *combine_ranges(const struct command *cmd)
{
    return cmd->combination->ranges.failed ? NULL : cmd->combination->ranges.data;
}

static void add_ranges(struct buf *out, const char *before, struct split_ranges ranges)
{
    buf_adds(out, before);
    for (size_t i = 0; i < ranges.count; i++) {
        buf_adds(out, i ? "," : "");
        escape_json(out, ranges.at[i], strlen(ranges.at[i]));
    }
}

/* A bound value is sent again for each range that StarRocks reads. */
static size_t bound_bytes(const struct channel *ch)
{
    const struct split *split = ch->command.route.facts.plan->split;
    size_t bytes = 0;

    for (size_t i = 0; i < split->parameter_count; i++)
        bytes += ch->command.route.in.parameters[split->parameters[i]].len;
    return bytes;
}

static void start(struct channel *ch)
{
    struct combination *k = ch->command.combination = g_new0(struct combination, 1);
    const struct split *split = ch->command.route.facts.plan->split;

    k->ranges.limit = HISTORY_TEXT_LIMIT;
    add_ranges(&k->ranges, "{\"kylin\":[", split->kylin_ranges);
    add_ranges(&k->ranges, "],\"starrocks\":[", split->starrocks_ranges);
    buf_adds(&k->ranges, "]}");
    k->definitions.limit = LINK_MAX_COLLECTED;
    k->sql.limit = (size_t)limits_of(ch)->max_size;
    k->sql.limit -= MIN(k->sql.limit, bound_bytes(ch));
    buf_adds(&k->sql, split->pieces[0]);
    if (!check_size(ch))
        combination_abandon(ch);
}

bool combine_fetch_parts(struct channel *ch)
{
    const struct combination *k = ch->command.combination;

    if (!k)
        start(ch);
    else if (k->query)
        return false;
    else if (k->part == ch->command.route.facts.plan->split->part_count)
        make_statement(ch);
    else if (!k->definitions.len)
        fetch_types(ch);
    else
        ask_kylin(ch);
    return true;
}
