/* Both engines as a command sees them that runs once, with no server. */
#pragma once

#include "router/runtime/accelerator.h"
#include "router/verify/sync_client.h"

/* It must not move while it runs. */
struct engines {
    struct settings settings; /* a copy that borrows from the original */
    struct accelerator accelerator;
    struct sync_client *sync_client;
};

/* Starts loading Kylin's catalog, and silences the log. With checked false, the models are mapped
 * to their tables and no freshness check reads rows. Call engines_stop() after a failure too. */
bool engines_start(struct engines *engines, const struct settings *settings, bool checked,
                   struct error *err);
void engines_stop(struct engines *engines);

/* The first catalog, for the caller to unref. NULL, with status->trouble, if its load failed. */
struct catalog *engines_await_catalog(struct engines *engines, struct kylin_loader_status *status);

/* After the catalog: the sources once every model has been judged, or as they stand after timeout.
 * The caller calls sources_unref(). NULL if there are none yet. */
struct sources *engines_await_sources(struct engines *engines, int64_t timeout);

/* A new connection, on which StarRocks stops a query after timeout. session may be NULL. */
struct connection *engines_connect(struct engines *engines, const struct session_state *session,
                                   int64_t max_rows, int64_t timeout, struct error *err);
