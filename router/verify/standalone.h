/* Both engines and Kylin's models, for a command that runs once with no server. */
#pragma once

#include "router/verify/engine_client.h"

/* It must not move while it runs, and owns all that it points to. */
struct standalone {
    struct settings settings; /* a copy that borrows from the original */
    struct accelerator accelerator;
    struct engine_client *client;
    struct kylin_loader_status loader;
    struct catalog *catalog;
    struct sources *sources;
};

/* Starts loading Kylin's catalog, and silences the log. With checked false, the models are mapped
 * to their tables and no freshness check reads rows. Call standalone_stop() after a failure too. */
bool standalone_start(struct standalone *s, const struct settings *settings, bool checked,
                      struct error *err);
void standalone_stop(struct standalone *s);

/* Sets the first catalog and the loader's status. False, with its trouble, if the load failed. */
bool standalone_await_catalog(struct standalone *s);

/* After the catalog: sets the sources once every model has been judged, or as they stand after
 * timeout. False if there are none yet. */
bool standalone_await_sources(struct standalone *s, int64_t timeout);
