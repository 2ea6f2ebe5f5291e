/* The MySQL endpoint: a listener and the worker event loops that serve its clients. */
#pragma once

#include "common/error.h"
#include "router/worker/shared.h"

struct server;

/* Starts the threads. The caller has called evthread_use_pthreads() and
 * ignores SIGPIPE. On failure, returns NULL and fills err. */
struct server *server_start(const struct server_parts *parts, struct error *err);

/* Call once. Borrows the listening socket until server_stop_accepting(), which accepts NULL. */
bool server_accept(struct server *server, int listener, struct error *err);
void server_stop_accepting(struct server *server);

/* Stops accepting, lets running statements finish for up to grace_us, closes every connection and
 * frees the server. Accepts NULL. */
void server_stop(struct server *server, int64_t grace_us);

/* Takes from these settings the certificate and key files, which it reads again, the list of
 * frontends and turnout's account on them. On failure the old certificate stays in use. Call it
 * from one thread. */
bool server_reload(struct server *server, const struct settings *settings, struct error *err);

/* From any thread. It lasts until server_stop(). */
const struct shared *server_shared(const struct server *server);
