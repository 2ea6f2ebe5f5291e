/* Reads one frontend's SQL blacklist on demand, with a thread and a connection that do nothing
 * else. Every function is safe from any thread. */
#pragma once

#include "backends/starrocks/relay/blacklist.h"

enum {
    /* Twice the highest clients.max_connections, since a waiter may outlive its client. */
    BLACKLIST_READER_MAX_WAITERS = 2000000,
};

struct blacklist_reader;

/* Borrows config. On failure, returns NULL and fills err. */
struct blacklist_reader *blacklist_reader_start(const struct connection_config *config,
                                                struct error *err);

/* Those who still wait get a failed reading. Accepts NULL. */
void blacklist_reader_stop(struct blacklist_reader *reader);

/* The next reading logs in again, with a copy of these settings. */
void blacklist_reader_reconfigure(struct blacklist_reader *reader,
                                  const struct connection_config *config);

/* See frontend_blacklist() and frontend_read_blacklist(). */
struct blacklist *blacklist_reader_last(struct blacklist_reader *reader, int64_t not_before);
bool blacklist_reader_ask(struct blacklist_reader *reader, void (*done)(void *arg), void *arg);
