#include "router/execute/combine.h"

#include "backends/kylin/loader.h"
#include "common/escape.h"
#include "policy/planner/emit/inline.h"
#include "router/execute/answer.h"
#include "router/execute/confirm.h"
#include "router/execute/feedback.h"
#include "router/execute/footprint.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <string.h>

enum {
    MAX_HELD = 1 << 20, /* of StarRocks' reply */
    /* StarRocks rounds each value of a sum to this many decimals, and a partial sum only once. */
    MAX_SUM_SCALE = 18,
};

struct combination {
    size_t part;                  /* that Kylin is asked for */
    struct kylin_column *columns; /* of that part */
    struct buf types_key;         /* under which their definitions are kept */
    struct kylin_query *query;    /* for its rows */
    struct buf sql;               /* for StarRocks, as far as the parts so far go */
    struct buf ranges;            /* for the history */
    size_t rows, cells;           /* inlined so far */
    bool denied;                  /* for want of a privilege, which says nothing of other users */

    /* If the client's statement is a prepared one, so is this. */
    bool prepared;
    uint32_t statement_id;
    struct buf execute;

    bool scouting;
    struct wire_reply scout; /* reads ahead of the link's own reply */
    size_t scouted;
};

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
    g_free(k->columns);
    buf_free(&k->types_key);
    buf_free(&k->sql);
    buf_free(&k->execute);
    buf_free(&k->ranges);
    g_clear_pointer(&ch->command.combination, g_free);
}

void combine_abandon(struct channel *ch)
{
    struct command *cmd = &ch->command;
    enum reason reason = cmd->route.facts.failure.reason;

    if (!cmd->combination)
        return;
    if (!cmd->route.facts.cancelled && !cmd->combination->denied &&
        (reason == REASON_SPLIT_TOO_LARGE || reason == REASON_SPLIT_FAILED))
        split_backoff_add(&ch->shared->split_backoff, command_shape(cmd),
                          clock_steady_us() + limits_of(ch)->retry_after, reason);
    if (reason == REASON_SEGMENTS_CHANGED || reason == REASON_KYLIN_NO_INDEX ||
        reason == REASON_KYLIN_UNSAFE_INDEX)
        kylin_loader_refresh(ch->shared->parts.loader);
    combine_finish(ch);
    cmd->engine = HISTORY_ENGINE_NONE;
    cmd->relayed = cmd->on_kylin = cmd->guards.reported = false;
}

static void fail(struct channel *ch, const char *what, const char *cause)
{
    command_fail(&ch->command, REASON_SPLIT_FAILED, "%s: %s", what, cause);
    combine_abandon(ch);
}

static void note_denial(struct combination *k, const struct wire_reply *reply)
{
    k->denied = reply->failed && error_code_is_no_privilege(reply->error.code);
}

static void on_prepared(struct channel *ch)
{
    struct combination *k = ch->command.combination;
    const struct split *split = ch->command.route.facts.plan->split;
    const struct wire_reply *reply = &ch->link.reply;

    note_denial(k, reply);
    k->prepared = !reply->failed;
    k->statement_id = reply->statement_id;
    if (reply->failed || reply->parameter_count != split->parameter_count) {
        fail(ch, "StarRocks did not prepare the statement that finishes the query",
             reply->failed ? reply->error.message : "it counts other parameters");
        return;
    }
    k->execute.limit = SIZE_MAX / 2;
    command_put_picked(&ch->command, k->statement_id, split->parameters, split->parameter_count,
                       &k->execute);
    route_learn(&ch->command.route, FACT_SPLIT_PARTS);
}

static void make_statement(struct channel *ch)
{
    struct command *cmd = &ch->command;

    feedback_release(ch);
    if (cmd->execution)
        channel_ask(ch, WIRE_COM_STMT_PREPARE, wire_span_of(&cmd->combination->sql), on_prepared);
    else
        route_learn(&cmd->route, FACT_SPLIT_PARTS);
}

const struct buf *combine_argument(const struct command *cmd)
{
    if (!cmd->combination)
        return NULL;
    return cmd->execution ? &cmd->combination->execute : &cmd->combination->sql;
}

size_t combine_size(const struct command *cmd)
{
    const struct combination *k = cmd->combination;
    size_t size = k ? k->sql.len + k->execute.len : 0;

    /* Until then, also room for the copy on the link and for the held reply. */
    return k && !cmd->relayed ? 2 * size + MAX_HELD : size;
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

/* False if the definitions do not fit the part. */
static bool read_columns(struct channel *ch, struct wire_span definitions)
{
    struct combination *k = ch->command.combination;
    const struct plan *plan = part_of(ch)->plan;

    k->columns = g_renew(struct kylin_column, k->columns, plan->column_count);
    bool ok = plan->column_count <= INLINE_MAX_COLUMNS &&
              answer_read_columns(plan, definitions, k->columns);
    for (size_t i = 0; ok && i < plan->column_count; i++)
        ok = exact_type(&k->columns[i]).id != SQL_TYPE_OTHER;
    return ok;
}

/* False if a value does not fit its column. Past the limit, the statement's buffer fails. */
static bool inline_rows(struct channel *ch, struct evbuffer *packets)
{
    struct combination *k = ch->command.combination;
    size_t count = part_of(ch)->plan->column_count, len = evbuffer_get_length(packets);
    struct sql_type *types = g_new(struct sql_type, count);
    struct wire_span *values = g_new(struct wire_span, count);
    struct inline_cell *cells = g_new(struct inline_cell, count);
    struct inline_table table = {types, count, {.limit = k->sql.limit}, 0, {false}};
    struct wire_reader r = wire_reader_of((struct wire_span){evbuffer_pullup(packets, -1), len});
    bool ok = true;

    for (size_t i = 0; i < count; i++)
        types[i] = exact_type(&k->columns[i]);
    while (ok && wire_left(&r)) {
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
    return ok;
}

static bool check_size(struct channel *ch)
{
    if (!ch->command.combination->sql.failed)
        return footprint_allows_kylin(ch);
    return command_fail(&ch->command, REASON_SPLIT_TOO_LARGE,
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
        combine_abandon(ch);
    channel_run(ch);
}

static void ask_kylin(struct channel *ch, struct wire_span definitions)
{
    struct command *cmd = &ch->command;
    const struct split_part *part = part_of(ch);

    if (!read_columns(ch, definitions)) {
        fail(ch, "Kylin's rows cannot be handed to StarRocks", "a column has an unusual type");
        return;
    }
    struct kylin_request request = {
        .project = part->plan->project,
        .sql = part->plan->kylin_sql,
        .columns = cmd->combination->columns,
        .column_count = part->plan->column_count,
        .spelling = {.starrocks = true, .ascii_only = cmd->route.facts.ascii_only},
        .account = ch->memory.account,
        .catalog = sources_catalog(cmd->route.facts.sources),
        .plan = part->plan,
    };
    cmd->tried_kylin = true;
    cmd->phase_start = clock_steady_us();
    cmd->combination->query =
        kylin_query_start(ch->worker->kylin, &request, on_result, ch, &cmd->route.facts.failure);
    cmd->on_kylin = cmd->combination->query;
    if (!cmd->on_kylin)
        combine_abandon(ch);
}

static void on_types(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct wire_reply *reply = &ch->link.reply;
    struct wire_result result;

    cmd->probe_us += clock_steady_us() - cmd->phase_start;
    note_denial(cmd->combination, reply);
    if (cmd->route.facts.cancelled || !channel_result(ch, &result)) {
        fail(ch, "StarRocks did not describe the partial aggregates",
             reply->failed ? reply->error.message : "its reply is no result");
        return;
    }
    if (!cmd->combination->types_key.failed)
        probe_cache_put(ch->shared->probes, wire_span_of(&cmd->combination->types_key),
                        result.definitions, cmd->phase_start);
    ask_kylin(ch, result.definitions);
}

/* The types of the part's columns are kept as a probe's are, for as long as the tables' columns
 * stay the same. Their key has no user in it, so it is never that of a permission probe. */
static void fetch_part(struct channel *ch)
{
    struct command *cmd = &ch->command;
    const struct source_model *source = part_of(ch)->plan->reads[0].source;
    struct wire_span state = ch->session.reading->row;
    struct buf *key = &cmd->combination->types_key, definitions = {.limit = LINK_MAX_COLLECTED};
    int64_t asked_at;

    key->limit = PROBE_CACHE_MAX_ENTRY;
    buf_clear(key);
    buf_addc(key, (char)WIRE_NULL);
    wire_put_string(key, state.data, state.len);
    for (size_t i = 0; i < source->model->table_count; i++)
        buf_add(key, &source->tables[i]->version.schema, sizeof(uint64_t));
    buf_adds(key, part_of(ch)->types_sql);
    cmd->phase_start = clock_steady_us();
    if (!key->failed &&
        probe_cache_get(ch->shared->probes, wire_span_of(key), &definitions, &asked_at))
        ask_kylin(ch, wire_span_of(&definitions));
    else
        channel_query(ch, part_of(ch)->types_sql, on_types);
    buf_free(&definitions);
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
    k->sql.limit = (size_t)limits_of(ch)->max_size;
    k->sql.limit -= MIN(k->sql.limit, bound_bytes(ch));
    buf_adds(&k->sql, split->pieces[0]);
    if (!check_size(ch))
        combine_abandon(ch);
}

bool combine_fetch_parts(struct channel *ch)
{
    const struct combination *k = ch->command.combination;

    if (!k)
        start(ch);
    else if (k->query)
        return confirm_meanwhile(ch);
    else if (k->part == ch->command.route.facts.plan->split->part_count)
        make_statement(ch);
    else
        fetch_part(ch);
    return true;
}

bool combine_is_holding(const struct command *cmd)
{
    return cmd->combination && cmd->engine != HISTORY_ENGINE_SPLIT;
}

static bool is_text(uint8_t type)
{
    return type == WIRE_TYPE_VARCHAR || type == WIRE_TYPE_VAR_STRING || type == WIRE_TYPE_STRING;
}

static bool is_integer(uint8_t type)
{
    return type == WIRE_TYPE_TINY || type == WIRE_TYPE_SHORT || type == WIRE_TYPE_LONG ||
           type == WIRE_TYPE_LONGLONG;
}

/* Whether a value is spelled the same in a row of either. */
static bool is_alike(struct wire_column a, struct wire_column b, bool binary)
{
    if (a.type == WIRE_TYPE_NEW_DECIMAL &&
        (a.decimals != b.decimals || a.decimals >= MAX_SUM_SCALE))
        return false;
    /* A CHAR that the statement hands on untouched, which the probe does not show. */
    if (b.type == WIRE_TYPE_STRING && a.type != b.type)
        return false;
    return a.type == b.type || (is_text(a.type) && is_text(b.type)) ||
           (!binary && is_integer(a.type) && is_integer(b.type));
}

static bool check_columns(struct command *cmd, const struct wire_result *result)
{
    struct wire_reader wanted = wire_reader_of(wire_span_of(&cmd->probe.definitions));
    struct wire_reader given = wire_reader_of(result->definitions);
    struct wire_column a, b;

    for (size_t i = 0; i < result->column_count; i++)
        if (!wire_parse_column(wire_get_packet(&wanted), &a) ||
            !wire_parse_column(wire_get_packet(&given), &b) || !is_alike(a, b, cmd->execution))
            return command_fail(cmd, REASON_SPLIT_FAILED,
                                "put together from parts, column %zu would have another type or "
                                "be rounded otherwise",
                                i + 1);
    return !wire_left(&wanted) || command_fail(cmd, REASON_SPLIT_FAILED,
                                               "put together from parts, the query lacks columns");
}

static void show_rows(struct channel *ch, struct wire_span rows, uint64_t count,
                      combine_observer *observer)
{
    struct evbuffer *packets = evbuffer_new();
    struct wire_reader r = wire_reader_of(rows);

    for (uint64_t i = 0; i < count; i++)
        wire_get_packet(&r);
    evbuffer_add_reference(packets, rows.data, rows.len - wire_left(&r), NULL, NULL);
    observer(ch, packets, count);
    evbuffer_free(packets);
}

/* Both heads have as many packets, so the rows keep their sequence ids. */
static void replace_head(struct channel *ch, const struct wire_result *result,
                         combine_observer *observer)
{
    struct command *cmd = &ch->command;
    struct combination *k = cmd->combination;
    size_t head = (size_t)(result->first_row.data - stream_input(&ch->link.stream)) - WIRE_HEADER;
    struct wire_writer w = channel_writer(ch);

    if (wire_reply_done(&k->scout))
        show_rows(ch, (struct wire_span){stream_input(&ch->link.stream) + head, k->scouted - head},
                  k->scout.rows, observer);
    wire_reply_feed(&ch->link.reply, stream_input(&ch->link.stream), head);
    stream_consume(&ch->link.stream, head);
    ch->link.reply.bytes = 0;
    wire_write_columns(&w, wire_span_of(&cmd->probe.definitions), result->column_count,
                       ch->session.status);
    channel_send(ch, &w);
    cmd->engine = HISTORY_ENGINE_SPLIT;
}

/* Somebody may have killed it at StarRocks itself, and then it must not come back. */
static bool was_killed(const struct command *cmd, const struct wire_error *error)
{
    return cmd->route.facts.cancelled || error->code == ERROR_INTERRUPTED ||
           strcasestr(error->message, "killed manually");
}

static enum link_progress discard(struct channel *ch)
{
    enum link_progress progress = link_discard(&ch->link);

    if (progress == LINK_DONE)
        combine_abandon(ch);
    return progress;
}

enum link_progress combine_hold(struct channel *ch, combine_observer *observer)
{
    struct command *cmd = &ch->command;
    struct combination *k = cmd->combination;
    struct stream *in = &ch->link.stream;
    struct wire_result result;

    if (cmd->route.facts.failure.reason != REASON_COVERED)
        return discard(ch);
    if (!k->scouting)
        k->scout = ch->link.reply;
    k->scouting = true;
    /* The statement is one packet, so the reply is not renumbered and can be read twice. */
    k->scouted += wire_reply_feed(&k->scout, stream_input(in) + k->scouted,
                                  stream_input_len(in) - k->scouted);
    if (!wire_reply_done(&k->scout) && (in->ended || k->scout.state == WIRE_REPLY_BROKEN))
        return LINK_FAILED;
    if (!wire_reply_done(&k->scout) && stream_input_len(in) < MAX_HELD) {
        stream_want(in, MAX_HELD);
        return LINK_WAITING;
    }

    note_denial(k, &k->scout);
    if (k->scout.failed && was_killed(cmd, &k->scout.error))
        cmd->engine = HISTORY_ENGINE_SPLIT;
    else if (k->scout.failed)
        command_fail(cmd, REASON_SPLIT_FAILED, "StarRocks says: %s", k->scout.error.message);
    else if (!wire_parse_result((struct wire_span){stream_input(in), k->scouted},
                                ch->link.deprecate_eof, &result))
        command_fail(cmd, REASON_SPLIT_FAILED, "StarRocks' reply is no result");
    else if (check_columns(cmd, &result) && !confirm_split(ch))
        return LINK_WAITING;
    else if (cmd->route.facts.failure.reason == REASON_COVERED)
        replace_head(ch, &result, observer);
    return combine_is_holding(cmd) ? discard(ch) : LINK_DONE;
}
