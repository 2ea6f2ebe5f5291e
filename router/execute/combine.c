#include "router/execute/combine.h"

#include "backends/kylin/loader.h"
#include "common/escape.h"
#include "parser/sql/fingerprint.h"
#include "parser/wire/result.h"
#include "policy/planner/split/inline.h"
#include "router/connection/client.h"
#include "router/connection/engine_choice.h"
#include "router/connection/guards.h"
#include "router/connection/prepared.h"
#include "router/connection/route.h"
#include "router/execute/answer.h"
#include "router/execute/combination.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <string.h>

static void next_part(struct client *c);

static const struct settings_split *limits_of(const struct client *c)
{
    return &c->shared->parts.settings->split;
}

static const struct split_part *part_of(const struct client *c)
{
    return &c->command.plan->split->parts[c->command.combination->part];
}

/* Literals are left out, or a dashboard whose dates move would fail anew each time. */
static uint64_t shape_of(const struct client *c)
{
    return fingerprint_of(c->command.query, c->command.query_len) ^
           (uint64_t)g_str_hash(c->session.reading->state.database) << 32;
}

void combine_recall(struct client *c)
{
    struct plan *plan = c->command.plan;
    enum reason reason;

    if (!plan->split ||
        !split_backoff_find(&c->shared->split_backoff, shape_of(c), clock_steady_us(), &reason))
        return;
    plan->split = NULL;
    verdict_miss(&plan->verdict, reason,
                 "a query of this shape was split a short while ago (split.retry_after), and %s",
                 reason_summary(reason));
}

static void close_statement(struct client *c)
{
    struct combination *k = c->command.combination;
    uint32_t id = GUINT32_TO_LE(k->statement_id);

    if (k->prepared && c->link.frontend && wire_reply_done(&c->link.reply))
        link_tell(&c->link, WIRE_COM_STMT_CLOSE,
                  (struct wire_span){(const uint8_t *)&id, sizeof id});
    k->prepared = false;
}

void combine_finish(struct client *c)
{
    struct combination *k = c->command.combination;

    if (!k)
        return;
    close_statement(c);
    buf_free(&k->definitions);
    buf_free(&k->sql);
    buf_free(&k->own_rewrite);
    buf_free(&k->ranges);
    g_clear_pointer(&c->command.combination, g_free);
}

void combination_abandon(struct client *c)
{
    struct command *cmd = &c->command;
    struct combination *k = cmd->combination;
    enum reason reason = cmd->verdict.reason;

    if (!cmd->cancelled && (reason == REASON_SPLIT_TOO_LARGE || reason == REASON_SPLIT_FAILED))
        split_backoff_add(&c->shared->split_backoff, shape_of(c),
                          clock_steady_us() + limits_of(c)->retry_after, reason);
    if (reason == REASON_SEGMENTS_CHANGED || reason == REASON_KYLIN_NO_INDEX ||
        reason == REASON_KYLIN_UNSAFE_INDEX)
        kylin_loader_refresh(c->shared->parts.loader);
    if (k->holding) {
        buf_free(&cmd->rewrite);
        cmd->rewrite = k->own_rewrite;
        cmd->rewritten = k->was_rewritten;
        k->own_rewrite = (struct buf){0};
    }
    combine_finish(c);
    guards_start_over(c);
    cmd->engine = HISTORY_ENGINE_NONE;
    cmd->relayed = false;
    c->state = CLIENT_WAITING;
    route_miss(c);
}

static void fail(struct client *c, const char *what, const char *cause)
{
    verdict_miss(&c->command.verdict, REASON_SPLIT_FAILED, "%s: %s", what, cause);
    combination_abandon(c);
}

static struct buf *take_argument(struct client *c)
{
    struct command *cmd = &c->command;
    struct combination *k = cmd->combination;

    k->holding = true;
    k->was_rewritten = cmd->rewritten;
    k->own_rewrite = cmd->rewrite;
    cmd->rewrite = (struct buf){0};
    return command_rewrite(c);
}

static void on_prepared(struct client *c)
{
    struct combination *k = c->command.combination;
    const struct split *split = c->command.plan->split;
    const struct wire_reply *reply = &c->link.reply;

    k->prepared = !reply->failed;
    k->statement_id = reply->statement_id;
    if (reply->failed || reply->parameter_count != split->parameter_count) {
        fail(c, "StarRocks did not prepare the statement that finishes the query",
             reply->failed ? reply->error.message : "it counts other parameters");
        return;
    }
    prepared_put_picked(c, k->statement_id, split->parameters, split->parameter_count,
                        take_argument(c));
    route_miss(c);
}

static void send_statement(struct client *c)
{
    struct buf *sql = &c->command.combination->sql;

    engine_choice_leave_kylin(c);
    if (c->command.execution) {
        client_ask(c, WIRE_COM_STMT_PREPARE, wire_span_of(sql), WIRE_SHAPE_PREPARED, on_prepared);
    } else {
        *take_argument(c) = *sql;
        *sql = (struct buf){0};
        route_miss(c);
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
static struct kylin_column *read_columns(const struct client *c)
{
    const struct plan *plan = part_of(c)->plan;
    struct kylin_column *columns = g_new(struct kylin_column, plan->column_count);
    bool ok =
        plan->column_count <= INLINE_MAX_COLUMNS &&
        answer_read_columns(plan, wire_span_of(&c->command.combination->definitions), columns);

    for (size_t i = 0; ok && i < plan->column_count; i++)
        ok = exact_type(&columns[i]).id != SQL_TYPE_OTHER;
    if (!ok)
        g_clear_pointer(&columns, g_free);
    return columns;
}

/* False if a value does not fit its column. Past the limit, the statement's buffer fails. */
static bool inline_rows(struct client *c, struct evbuffer *packets)
{
    struct combination *k = c->command.combination;
    size_t count = part_of(c)->plan->column_count, len = evbuffer_get_length(packets);
    struct kylin_column *columns = read_columns(c);
    struct sql_type *types = g_new(struct sql_type, count);
    struct wire_span *values = g_new(struct wire_span, count);
    struct inline_cell *cells = g_new(struct inline_cell, count);
    struct inline_table table = {types, count, {.limit = k->sql.limit}, 0, {false}};
    struct wire_reader r = wire_reader_of((struct wire_span){evbuffer_pullup(packets, -1), len});
    bool ok = columns && (r.at || !len);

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

static bool check_size(struct client *c)
{
    return !c->command.combination->sql.failed ||
           verdict_miss(&c->command.verdict, REASON_SPLIT_TOO_LARGE,
                        "with its values the statement has more than %" PRId64
                        " bytes (split.max_size)",
                        limits_of(c)->max_size);
}

static bool take_rows(struct client *c, const struct kylin_result *result)
{
    struct command *cmd = &c->command;
    struct combination *k = cmd->combination;
    const struct settings_split *limits = limits_of(c);

    if (result->verdict.reason != REASON_COVERED) {
        cmd->verdict = result->verdict;
        return false;
    }
    if (!plan_accept_part(cmd->plan, k->part, result->realizations, result->realization_count,
                          &cmd->verdict))
        return false;
    k->rows += result->row_count;
    k->cells += result->row_count * (part_of(c)->plan->column_count + 1);
    if (k->rows > (size_t)limits->max_rows || k->cells > INLINE_MAX_CELLS)
        return verdict_miss(&cmd->verdict, REASON_SPLIT_TOO_LARGE,
                            "Kylin's part has more than %" PRId64
                            " rows (split.max_rows) or %d values",
                            limits->max_rows, INLINE_MAX_CELLS);
    k->sql.failed |= evbuffer_get_length(result->rows) > 2 * k->sql.limit;
    if (!k->sql.failed && !inline_rows(c, result->rows))
        return verdict_miss(&cmd->verdict, REASON_CELL_MISMATCH,
                            "a value from Kylin cannot be written in StarRocks' SQL");
    buf_adds(&k->sql, cmd->plan->split->pieces[++k->part]);
    return check_size(c);
}

static void on_result(const struct kylin_result *result, void *arg)
{
    struct client *c = arg;
    struct command *cmd = &c->command;

    cmd->kylin_query = NULL;
    cmd->kylin_us += clock_steady_us() - cmd->phase_start;
    memcpy(cmd->kylin_query_id, result->query_id, sizeof cmd->kylin_query_id);
    if (take_rows(c, result))
        next_part(c);
    else
        combination_abandon(c);
    client_run(c);
}

static void ask_kylin(struct client *c)
{
    struct command *cmd = &c->command;
    const struct split_part *part = part_of(c);
    struct kylin_column *columns = read_columns(c);
    struct kylin_request request = {
        .project = part->plan->project,
        .sql = part->plan->kylin_sql,
        .columns = columns,
        .column_count = part->plan->column_count,
        .spelling = {.starrocks = true, .ascii_only = c->session.reading->ascii_only},
        .roster = &part->roster,
        .unsettled = clock_steady_us() <
                     part->roster.model->loaded_at + c->shared->parts.settings->cache.settle_time,
    };

    if (!columns) {
        fail(c, "Kylin's rows cannot be handed to StarRocks", "a column has an unusual type");
        return;
    }
    cmd->tried_kylin = true;
    cmd->phase_start = clock_steady_us();
    cmd->kylin_query = kylin_query_start(c->worker->kylin, &request, on_result, c, &cmd->verdict);
    g_free(columns);
    if (!cmd->kylin_query)
        combination_abandon(c);
}

/* It has no user in it, so it is never that of a permission probe. The caller calls buf_free(). */
static struct buf types_key(const struct client *c)
{
    struct wire_span state = c->session.reading->row;
    struct buf key = {.limit = PROBE_CACHE_MAX_ENTRY};

    buf_addc(&key, (char)WIRE_NULL);
    wire_put_string(&key, state.data, state.len);
    buf_adds(&key, part_of(c)->types_sql);
    return key;
}

static void on_types(struct client *c)
{
    struct command *cmd = &c->command;
    const struct link *link = &c->link;
    struct wire_result result;

    cmd->probe_us += clock_steady_us() - cmd->phase_start;
    if (cmd->cancelled || link->reply.failed || link->collected.failed ||
        !wire_parse_result(wire_span_of(&link->collected), link->deprecate_eof, &result)) {
        fail(c, "StarRocks did not describe the partial aggregates",
             link->reply.failed ? link->reply.error.message : "its reply is no result");
        return;
    }
    struct buf key = types_key(c);
    if (!key.failed)
        probe_cache_put(c->shared->probes, wire_span_of(&key), result.definitions,
                        cmd->probe_stamp);
    buf_free(&key);
    buf_add(&cmd->combination->definitions, result.definitions.data, result.definitions.len);
    ask_kylin(c);
}

static void next_part(struct client *c)
{
    struct command *cmd = &c->command;
    struct combination *k = cmd->combination;

    if (k->part == cmd->plan->split->part_count) {
        send_statement(c);
        return;
    }
    struct buf key = types_key(c);
    buf_clear(&k->definitions);
    cmd->phase_start = clock_steady_us();
    bool known = !key.failed && probe_cache_get(c->shared->probes, wire_span_of(&key),
                                                cmd->phase_start, &k->definitions);
    buf_free(&key);
    if (known)
        ask_kylin(c);
    else
        client_ask(c, WIRE_COM_QUERY, wire_span_text(part_of(c)->types_sql), WIRE_SHAPE_RESULTS,
                   on_types);
}

bool combine_is_under_way(const struct command *cmd)
{
    return cmd->combination;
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
static size_t bound_bytes(const struct client *c)
{
    const struct split *split = c->command.plan->split;
    size_t count, bytes = 0;
    const struct sql_parameter *bound = prepared_parameters(c, &count);

    for (size_t i = 0; i < split->parameter_count; i++)
        bytes += bound[split->parameters[i]].len;
    return bytes;
}

void combine_start(struct client *c)
{
    struct combination *k = c->command.combination = g_new0(struct combination, 1);
    const struct split *split = c->command.plan->split;

    k->ranges.limit = HISTORY_TEXT_LIMIT;
    add_ranges(&k->ranges, "{\"kylin\":[", split->kylin_ranges);
    add_ranges(&k->ranges, "],\"starrocks\":[", split->starrocks_ranges);
    buf_adds(&k->ranges, "]}");
    k->definitions.limit = LINK_MAX_COLLECTED;
    k->sql.limit = (size_t)limits_of(c)->max_size;
    k->sql.limit -= MIN(k->sql.limit, bound_bytes(c));
    buf_adds(&k->sql, split->pieces[0]);
    if (check_size(c))
        next_part(c);
    else
        combination_abandon(c);
}
