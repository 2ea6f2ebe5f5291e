/* Sends KILL to one frontend, on threads and connections that do nothing else. StarRocks holds a
 * KILL CONNECTION until its target has closed, for up to a second, so several are sent at once. One
 * connection is kept open, for a frontend that has become too full to allow another. Every function
 * is safe from any thread. */
#pragma once

#include "backends/starrocks/metadata/connection.h"

enum {
    KILLER_MAX_CONNECTIONS = 8,
    /* Twice the highest clients.max_connections, since a kill may outlive its client. */
    KILLER_MAX_KILLS = 2000000,
};

struct killer;

/* Borrows config and the frontend's name. On failure, returns NULL and fills err. */
struct killer *killer_start(const struct connection_config *config, const char *name,
                            struct error *err);

/* Goes on with waiting kills while the frontend answers, until the steady time of deadline at most,
 * and fails the rest. Accepts NULL. */
void killer_stop(struct killer *killer, int64_t deadline);

/* Logs in again, with a copy of these settings. */
void killer_reconfigure(struct killer *killer, const struct connection_config *config);

/* trouble is NULL on success. */
typedef void killer_done(void *arg, const char *trouble);

/* See frontend_kill(). */
void killer_ask(struct killer *killer, uint32_t id, bool query, killer_done *done, void *arg);
