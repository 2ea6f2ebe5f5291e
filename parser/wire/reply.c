#include "parser/wire/reply.h"

#include <glib.h>
#include <string.h>

enum {
    PEEK = 9 + sizeof((struct wire_error *)0)->message, /* the most that any message is read for */
    CLASSIC_EOF_MAX = 8,
};

enum wire_shape wire_shape_of(enum wire_command command)
{
    switch (command) {
    case WIRE_COM_STMT_PREPARE:
        return WIRE_SHAPE_PREPARED;
    case WIRE_COM_FIELD_LIST:
    case WIRE_COM_STMT_FETCH:
        return WIRE_SHAPE_LIST;
    case WIRE_COM_STATISTICS:
        return WIRE_SHAPE_TEXT;
    default:
        return WIRE_SHAPE_RESULTS;
    }
}

void wire_reply_start(struct wire_reply *reply, enum wire_shape shape, bool deprecate_eof,
                      uint8_t seq, uint8_t seq_out)
{
    memset(reply, 0, offsetof(struct wire_reply, error.message) + 1);
    reply->shape = shape;
    reply->state = shape == WIRE_SHAPE_LIST ? WIRE_REPLY_ROWS : WIRE_REPLY_FIRST;
    reply->deprecate_eof = deprecate_eof;
    reply->seq = seq;
    reply->seq_shift = (uint8_t)(seq_out - seq);
}

/* Reads an OK, or an EOF in either style. */
static bool read_status(struct wire_reply *reply, struct wire_span head)
{
    struct wire_reader r = wire_reader_of(head);

    if (wire_get_int(&r, 1) == WIRE_EOF && (!reply->deprecate_eof || head.len == 5)) {
        reply->warned |= wire_get_int(&r, 2) != 0;
        reply->status = (uint16_t)wire_get_int(&r, 2);
    } else {
        reply->affected_rows += wire_get_lenenc(&r);
        wire_get_lenenc(&r);
        reply->status = (uint16_t)wire_get_int(&r, 2);
        reply->warned |= wire_get_int(&r, 2) != 0;
    }
    reply->has_status = !r.bad;
    return !r.bad;
}

static enum wire_reply_state end_result(struct wire_reply *reply, struct wire_span head)
{
    if (!read_status(reply, head))
        return WIRE_REPLY_BROKEN;
    bool more = reply->shape == WIRE_SHAPE_RESULTS && reply->status & WIRE_STATUS_MORE_RESULTS;
    return more ? WIRE_REPLY_FIRST : WIRE_REPLY_DONE;
}

static enum wire_reply_state after_definitions(struct wire_reply *reply)
{
    if (reply->shape != WIRE_SHAPE_PREPARED)
        return WIRE_REPLY_ROWS;
    reply->definitions_left = reply->definitions_next;
    reply->definitions_next = 0;
    return reply->definitions_left ? WIRE_REPLY_DEFINITIONS : WIRE_REPLY_DONE;
}

static enum wire_reply_state read_prepared(struct wire_reply *reply, struct wire_span head)
{
    struct wire_reader r = wire_reader_of(head);
    bool ok = wire_get_int(&r, 1) == WIRE_OK;

    reply->statement_id = (uint32_t)wire_get_int(&r, 4);
    reply->definitions_next = wire_get_int(&r, 2);
    reply->definitions_left = reply->parameter_count = (uint16_t)wire_get_int(&r, 2);
    if (!ok || r.bad)
        return WIRE_REPLY_BROKEN;
    return reply->definitions_left ? WIRE_REPLY_DEFINITIONS : after_definitions(reply);
}

static enum wire_reply_state read_first(struct wire_reply *reply, struct wire_span head)
{
    if (reply->shape == WIRE_SHAPE_TEXT)
        return WIRE_REPLY_DONE;
    if (reply->shape == WIRE_SHAPE_PREPARED)
        return read_prepared(reply, head);
    if (head.len && (head.data[0] == WIRE_OK || head.data[0] == WIRE_EOF))
        return end_result(reply, head);

    /* A request for a local file, which was never negotiated, fails here. */
    struct wire_reader r = wire_reader_of(head);
    reply->result_sets++;
    reply->definitions_left = wire_get_lenenc(&r);
    return r.bad || !reply->definitions_left ? WIRE_REPLY_BROKEN : WIRE_REPLY_DEFINITIONS;
}

/* head is the start of a message whose first packet has len bytes. */
static enum wire_reply_state step(struct wire_reply *reply, struct wire_span head, size_t len)
{
    reply->results += reply->state == WIRE_REPLY_FIRST;
    if (len && head.data[0] == WIRE_ERR) {
        wire_parse_error(head, &reply->error);
        reply->failed = true;
        return WIRE_REPLY_DONE;
    }
    /* A row starts with the same byte when its first cell has 16 MB or more. */
    bool eof = len && head.data[0] == WIRE_EOF &&
               (reply->deprecate_eof ? len < WIRE_FULL : len <= CLASSIC_EOF_MAX);

    switch (reply->state) {
    case WIRE_REPLY_FIRST:
        return read_first(reply, head);
    case WIRE_REPLY_DEFINITIONS:
        if (eof)
            return WIRE_REPLY_BROKEN;
        if (--reply->definitions_left)
            return WIRE_REPLY_DEFINITIONS;
        return reply->deprecate_eof ? after_definitions(reply) : WIRE_REPLY_DEFINITIONS_END;
    case WIRE_REPLY_DEFINITIONS_END:
        if (!eof || !read_status(reply, head))
            return WIRE_REPLY_BROKEN;
        if (reply->shape == WIRE_SHAPE_RESULTS && reply->status & WIRE_STATUS_CURSOR)
            return WIRE_REPLY_DONE;
        return after_definitions(reply);
    case WIRE_REPLY_ROWS:
        if (eof)
            return end_result(reply, head);
        reply->rows++;
        return WIRE_REPLY_ROWS;
    default:
        return WIRE_REPLY_BROKEN;
    }
}

/* False if the packet cannot be taken: too little of it is here, or it breaks the protocol. */
static bool start_packet(struct wire_reply *reply, uint8_t *packet, size_t available)
{
    if (available < WIRE_HEADER)
        return false;
    size_t len = wire_payload_len(packet);
    struct wire_span head = {packet + WIRE_HEADER, reply->continued ? 0 : MIN(len, PEEK)};
    size_t here = available - WIRE_HEADER;

    /* A server that is closing the connection numbers its last error as it likes. Other bytes out
     * of order are refused at once, as the length that they claim may never come. */
    if (packet[3] != reply->seq && (!head.len || (here && head.data[0] != WIRE_ERR)))
        reply->state = WIRE_REPLY_BROKEN;
    else if (here < head.len)
        return false;
    else if (!reply->continued)
        reply->state = step(reply, head, len);
    if (reply->state == WIRE_REPLY_BROKEN)
        return false;

    packet[3] = (uint8_t)(reply->seq++ + reply->seq_shift);
    reply->continued = len == WIRE_FULL;
    reply->packet_left = WIRE_HEADER + len;
    return true;
}

size_t wire_reply_feed(struct wire_reply *reply, uint8_t *data, size_t len)
{
    size_t at = 0;

    while (at < len && !wire_reply_done(reply) && reply->state != WIRE_REPLY_BROKEN) {
        if (!reply->packet_left && !start_packet(reply, data + at, len - at))
            break;
        size_t part = MIN(reply->packet_left, len - at);
        reply->packet_left -= part;
        at += part;
    }
    reply->bytes += at;
    return at;
}

bool wire_reply_between_messages(const struct wire_reply *reply)
{
    return !reply->packet_left && !reply->continued;
}

bool wire_reply_done(const struct wire_reply *reply)
{
    return reply->state == WIRE_REPLY_DONE && wire_reply_between_messages(reply);
}
