/* One client's connection to StarRocks, on that client's event loop.
 *
 * Like its stream, a link is level-triggered: it calls its owner whenever something may have
 * happened, and the owner polls it. */
#pragma once

#include "backends/starrocks/relay/frontends.h"
#include "common/stream.h"
#include "parser/wire/handshake.h"
#include "parser/wire/reply.h"

enum {
    LINK_MAX_COLLECTED = 4 << 20, /* bytes of a reply that turnout reads itself */
};

/* A zeroed link is closed. */
struct link {
    struct stream stream;
    struct frontend *frontend;
    uint32_t connection_id; /* the frontend's */
    bool deprecate_eof;     /* the owner sets it, once negotiated */
    struct wire_reply reply;
    struct buf collected;
    struct link_attempt *attempt; /* until a frontend has greeted */
};

enum link_progress {
    LINK_WAITING,
    LINK_DONE,
    LINK_FAILED,
};

/* Starts on the best frontend, and moves on to the others as they fail. endpoints are the client's,
 * and are borrowed. */
void link_connect(struct link *link, struct frontends *frontends, struct stream_loop *loop,
                  const struct wire_endpoints *endpoints, void (*notify)(void *owner), void *owner);

/* When DONE, the greeting is the first `size` bytes of the stream's input: consume them. When
 * FAILED, link->reply.error is what to tell the client. */
enum link_progress link_greeted(struct link *link, struct wire_greeting *greeting, size_t *size);

void link_close(struct link *link); /* may be repeated */

/* Each sends a command and expects a reply of this shape. The first takes one whole packet as it
 * is. The second has the reply renumbered from reply_seq. */
void link_pass(struct link *link, struct wire_span packet, enum wire_shape shape);
void link_send(struct link *link, enum wire_command command, struct wire_span argument,
               enum wire_shape shape, uint8_t reply_seq);

/* Sends a command that has no reply. */
void link_tell(struct link *link, enum wire_command command, struct wire_span argument);

/* Each moves what has arrived of the reply: to a stream, unless that still has unsent output; to
 * link->collected; or nowhere. After FAILED the link is of no more use. */
enum link_progress link_forward(struct link *link, struct stream *to);
enum link_progress link_collect(struct link *link);
enum link_progress link_discard(struct link *link);

/* Why it FAILED, as a static string. */
const char *link_trouble(const struct link *link);
