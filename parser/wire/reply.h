/* Follows a server's reply as it streams past, to find where it ends and how it went. It looks only
 * at packet headers and the first bytes of each message, and keeps nothing of the rows. */
#pragma once

#include "parser/wire/packet.h"

/* What a command is answered with, unless it is an error. */
enum wire_shape {
    WIRE_SHAPE_RESULTS,  /* OKs and result sets, for as long as each announces another */
    WIRE_SHAPE_PREPARED, /* a statement id, then its parameters and columns */
    WIRE_SHAPE_LIST,     /* rows or column definitions up to an EOF */
    WIRE_SHAPE_TEXT,     /* one message of any content */
};

enum wire_shape wire_shape_of(enum wire_command command);

enum wire_reply_state {
    WIRE_REPLY_DONE,
    WIRE_REPLY_FIRST,
    WIRE_REPLY_DEFINITIONS,
    WIRE_REPLY_DEFINITIONS_END,
    WIRE_REPLY_ROWS,
    WIRE_REPLY_BROKEN, /* the server has left the protocol */
};

struct wire_reply {
    enum wire_shape shape;
    enum wire_reply_state state;
    bool deprecate_eof;
    uint8_t seq;        /* of the next packet, as the server numbers it */
    uint8_t seq_shift;  /* added to each sequence id in passing */
    bool continued;     /* the next packet continues a message */
    size_t packet_left; /* bytes of the current packet that are still to come */
    uint64_t definitions_left, definitions_next;

    /* What it has said so far. */
    uint64_t results; /* that have begun, counting an OK or an error as one */
    uint64_t result_sets;
    uint64_t rows, affected_rows, bytes;
    bool has_status, warned, failed;
    uint16_t status;
    uint32_t statement_id;
    uint16_t parameter_count;
    struct wire_error error; /* if failed */
};

/* The server will number its packets from seq; they are renumbered to start from seq_out. */
void wire_reply_start(struct wire_reply *reply, enum wire_shape shape, bool deprecate_eof,
                      uint8_t seq, uint8_t seq_out);

/* Returns how many of these bytes belong to the reply and can be passed on. Offer the remainder
 * again, with more after it: it is never longer than a kilobyte while the reply goes on. */
size_t wire_reply_feed(struct wire_reply *reply, uint8_t *data, size_t len);

bool wire_reply_done(const struct wire_reply *reply);

/* Whether what was passed on ends with a whole message, so that an error could follow it. */
bool wire_reply_between_messages(const struct wire_reply *reply);
