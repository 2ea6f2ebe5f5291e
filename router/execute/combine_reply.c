/* StarRocks' reply to a split statement. It is held back until it has ended or has grown large, and
 * then goes to the client under the column definitions of the client's own statement. */
#include "router/execute/combine.h"

#include "parser/wire/result.h"
#include "router/connection/client.h"
#include "router/execute/combination.h"
#include "router/execute/sample.h"

#include <event2/buffer.h>
#include <string.h>

enum {
    MAX_HELD = 1 << 20,
    /* StarRocks rounds each value of a sum to this many decimals, and a partial sum only once. */
    MAX_SUM_SCALE = 18,
};

bool combine_is_holding(const struct client *c)
{
    return c->command.combination && c->command.combination->holding;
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
    struct wire_reader wanted = wire_reader_of(wire_span_of(&cmd->definitions));
    struct wire_reader given = wire_reader_of(result->definitions);
    struct wire_column a, b;

    for (size_t i = 0; i < result->column_count; i++)
        if (!wire_parse_column(wire_get_packet(&wanted), &a) ||
            !wire_parse_column(wire_get_packet(&given), &b) || !is_alike(a, b, cmd->execution))
            return verdict_miss(&cmd->verdict, REASON_SPLIT_FAILED,
                                "put together from parts, column %zu would have another type or "
                                "be rounded otherwise",
                                i + 1);
    return !wire_left(&wanted) || verdict_miss(&cmd->verdict, REASON_SPLIT_FAILED,
                                               "put together from parts, the query lacks columns");
}

static void offer_sample(struct client *c, struct wire_span rows, uint64_t count)
{
    struct evbuffer *packets = evbuffer_new();
    struct wire_reader r = wire_reader_of(rows);

    for (uint64_t i = 0; i < count; i++)
        wire_get_packet(&r);
    if (packets &&
        evbuffer_add_reference(packets, rows.data, rows.len - wire_left(&r), NULL, NULL) == 0)
        sample_offer_split(c, packets, count);
    if (packets)
        evbuffer_free(packets);
}

static void skip(struct link *link, size_t len)
{
    wire_reply_feed(&link->reply, stream_input(&link->stream), len);
    stream_consume(&link->stream, len);
}

static void let_pass(struct client *c)
{
    c->command.combination->holding = false;
    c->command.engine = HISTORY_ENGINE_SPLIT;
}

/* Both heads have as many packets, so the rows keep their sequence ids. */
static void replace_head(struct client *c, const struct wire_result *result)
{
    struct command *cmd = &c->command;
    struct combination *k = cmd->combination;
    size_t head = (size_t)(result->first_row.data - stream_input(&c->link.stream)) - WIRE_HEADER;
    struct wire_writer w = client_writer(c);

    if (wire_reply_done(&k->scout))
        offer_sample(c, (struct wire_span){stream_input(&c->link.stream) + head, k->scouted - head},
                     k->scout.rows);
    skip(&c->link, head);
    c->link.reply.bytes = 0;
    wire_write_columns(&w, wire_span_of(&cmd->definitions), result->column_count,
                       c->session.status);
    client_send(c, &w);
    let_pass(c);
}

/* Somebody may have killed it at StarRocks itself, and then it must not come back. */
static bool was_killed(const struct command *cmd, const struct wire_error *error)
{
    return cmd->cancelled || error->code == ERROR_INTERRUPTED ||
           strcasestr(error->message, "killed manually");
}

static bool discard(struct client *c)
{
    enum link_progress progress = link_discard(&c->link);

    if (progress == LINK_FAILED)
        client_lose_link(c);
    else if (progress == LINK_DONE)
        combination_abandon(c);
    return progress != LINK_WAITING;
}

bool combine_hold(struct client *c)
{
    struct command *cmd = &c->command;
    struct combination *k = cmd->combination;
    struct stream *in = &c->link.stream;
    struct wire_result result;

    if (cmd->verdict.reason == REASON_SPLIT_FAILED)
        return discard(c);
    if (!k->scouting)
        k->scout = c->link.reply;
    k->scouting = true;
    /* The statement is one packet, so the reply is not renumbered and can be read twice. */
    k->scouted += wire_reply_feed(&k->scout, stream_input(in) + k->scouted,
                                  stream_input_len(in) - k->scouted);
    if (!wire_reply_done(&k->scout) && (in->ended || k->scout.state == WIRE_REPLY_BROKEN)) {
        client_lose_link(c);
        return true;
    }
    if (!wire_reply_done(&k->scout) && stream_input_len(in) < MAX_HELD) {
        stream_want(in, MAX_HELD);
        return false;
    }

    if (k->scout.failed && was_killed(cmd, &k->scout.error))
        let_pass(c);
    else if (k->scout.failed)
        verdict_miss(&cmd->verdict, REASON_SPLIT_FAILED, "StarRocks says: %s",
                     k->scout.error.message);
    else if (!wire_parse_result((struct wire_span){stream_input(in), k->scouted},
                                c->link.deprecate_eof, &result))
        verdict_miss(&cmd->verdict, REASON_SPLIT_FAILED, "StarRocks' reply is no result");
    else if (check_columns(cmd, &result))
        replace_head(c, &result);
    return true;
}
