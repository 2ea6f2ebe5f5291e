/* The parts of a running server, and the order in which they start and stop. */
#pragma once

#include "router/admin/parts.h"
#include "router/server/reclaim.h"
#include "router/server/server.h"
#include "router/server/takeover.h"

struct program {
    struct settings *settings; /* in force; a reload changes only their atomic members */
    struct settings *reloaded; /* the last good ones that SIGHUP read, or NULL */
    const char *path;          /* NULL if the settings came from flags */
    struct takeover_sockets sockets;
    struct memory_budget *memory;
    struct reclaim reclaim;
    struct history *history;
    struct policy_runtime *policy_runtime;
    struct problems *problems;
    struct accelerator accelerator;
    struct quarantine *quarantine; /* this and the next four are NULL without Kylin */
    struct budget *budget;
    struct self_check *self_check;
    struct shadow *shadow;
    struct builds *builds;
    struct admin *admin;
    struct server *server;
    struct server_slot slot; /* the admin listener's view of the server, which it outlives */
};

/* Opens the ports and starts every part, but accepts no connection yet. `inherited` is NULL unless
 * another process is still running in data_dir. Even after a failure, call program_stop(). */
bool program_start(struct program *p, const struct takeover_sockets *inherited, struct error *err);

bool program_accept(struct program *p, struct error *err);

/* Connections that arrive from now on are the successor's, or are refused if there is none. */
void program_stop_accepting(struct program *p);

/* Lets statements finish for up to shutdown_timeout. */
void program_stop(struct program *p);
