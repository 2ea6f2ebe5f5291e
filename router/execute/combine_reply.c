/* StarRocks' reply to a split statement. It is held back until it has ended or has grown large, and
 * then goes to the client under the column definitions of the client's own statement. */
#include "router/execute/combine.h"

#include "parser/wire/result.h"
#include "router/execute/combination.h"

#include <event2/buffer.h>
#include <string.h>

enum {
    MAX_HELD = 1 << 20,
    /* StarRocks rounds each value of a sum to this many decimals, and a partial sum only once. */
    MAX_SUM_SCALE = 18,
};

bool combine_is_holding(const struct command *cmd)
{
    return cmd->combination && cmd->combination->holding;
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

static void skip(struct link *link, size_t len)
{
    wire_reply_feed(&link->reply, stream_input(&link->stream), len);
    stream_consume(&link->stream, len);
}

static void let_pass(struct channel *ch)
{
    ch->command.combination->holding = false;
    ch->command.engine = HISTORY_ENGINE_SPLIT;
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
    skip(&ch->link, head);
    ch->link.reply.bytes = 0;
    wire_write_columns(&w, wire_span_of(&cmd->probe.definitions), result->column_count,
                       ch->session.status);
    channel_send(ch, &w);
    let_pass(ch);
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
        combination_abandon(ch);
    return progress;
}

enum link_progress combine_hold(struct channel *ch, combine_observer *observer)
{
    struct command *cmd = &ch->command;
    struct combination *k = cmd->combination;
    struct stream *in = &ch->link.stream;
    struct wire_result result;

    if (cmd->route.facts.failure.reason == REASON_SPLIT_FAILED)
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

    if (k->scout.failed && was_killed(cmd, &k->scout.error))
        let_pass(ch);
    else if (k->scout.failed)
        command_fail(cmd, REASON_SPLIT_FAILED, "StarRocks says: %s", k->scout.error.message);
    else if (!wire_parse_result((struct wire_span){stream_input(in), k->scouted},
                                ch->link.deprecate_eof, &result))
        command_fail(cmd, REASON_SPLIT_FAILED, "StarRocks' reply is no result");
    else if (check_columns(cmd, &result))
        replace_head(ch, &result, observer);
    return k->holding ? discard(ch) : LINK_DONE;
}
