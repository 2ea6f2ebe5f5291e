/* A non-blocking socket, with or without TLS, on an event loop.
 *
 * It is level-triggered: after anything happens the stream calls its owner, who looks at what is
 * there. Passing a message on costs one read and one write. The poll set changes only when a peer
 * falls behind, and a stream with nothing in flight holds no buffer. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct event;
struct event_base;

enum {
    STREAM_BLOCK = 64 << 10, /* reading stops while this much input waits, unless more is wanted */
    STREAM_SPARE_BLOCKS = 32,
};

/* What the streams of one thread share. Zero it and set the base. */
struct stream_loop {
    struct event_base *base;
    void *spare[STREAM_SPARE_BLOCKS];
    size_t spare_count;
};

struct stream_queue {
    uint8_t *data;
    size_t head, tail, capacity;
};

/* A zeroed stream is closed. The owner may read `ended` and `error`. */
struct stream {
    struct stream_loop *loop;
    int fd;
    SSL *ssl;
    struct event *readable, *writable;
    bool reading, writing, was_full, handshaking, tls_wants_write;
    bool ended;        /* no more input will come, and output is dropped */
    const char *error; /* why, unless the peer simply closed; a static string */
    size_t wanted;
    bool gated;  /* the owner sets it: output then waits for stream_release() */
    size_t held; /* the end of the output, that is waiting so */
    struct stream_queue in, out;
    void (*notify)(void *owner);
    void *owner;
};

void stream_loop_clear(struct stream_loop *loop);

/* Takes fd, which may still be connecting, even on failure, which is that the loop cannot watch it.
 * notify may close the stream. */
bool stream_open(struct stream *s, struct stream_loop *loop, int fd, void (*notify)(void *owner),
                 void *owner);
void stream_close(struct stream *s); /* drops unsent output; may be repeated */

/* Takes ssl, which is set to connect or to accept. All input so far must have been consumed, and
 * all output sent; what is written from now on waits for the handshake. */
void stream_start_tls(struct stream *s, SSL *ssl);

/* The input stays where it is until the owner consumes it or returns to the loop. */
static inline uint8_t *stream_input(const struct stream *s)
{
    return s->in.data ? s->in.data + s->in.head : (uint8_t *)"";
}

static inline size_t stream_input_len(const struct stream *s)
{
    return s->in.tail - s->in.head;
}

void stream_consume(struct stream *s, size_t len);

/* Until the next stream_consume(), reads no further than len bytes of input. Memory grows with what
 * arrives, not with len. */
void stream_want(struct stream *s, size_t len);

/* Sends at once what the socket takes, and queues the rest. The owner bounds the queue, by waiting
 * for stream_unsent() to be zero before it writes more. Failure ends the stream. */
void stream_write(struct stream *s, const void *data, size_t len);

static inline size_t stream_unsent(const struct stream *s)
{
    return s->out.tail - s->out.head;
}

/* The memory of its buffers, with what it is to read, as far as they are larger than a block. */
size_t stream_size(const struct stream *s);

/* Lets out what has been written to a gated stream so far. */
void stream_release(struct stream *s);

void stream_fail(struct stream *s, const char *error);
