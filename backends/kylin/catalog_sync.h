/* One load of the catalog, which fetches in full only the models that have changed. */
#pragma once

#include "backends/kylin/fetch.h"
#include "policy/catalog/catalog.h"

/* What earlier loads found. */
struct kylin_catalog_sync;

struct kylin_findings {
    struct catalog *catalog; /* for the caller to unref; NULL if the load failed */
    int64_t clock_ahead;
    char time_zone[KYLIN_ZONE_SIZE];
    struct error trouble, warning;
};

struct kylin_catalog_sync *kylin_catalog_sync_new(void);
void kylin_catalog_sync_free(struct kylin_catalog_sync *catalog_sync); /* accepts NULL */

struct kylin_findings kylin_catalog_sync_run(struct kylin_catalog_sync *catalog_sync,
                                             struct kylin_fetcher *fetcher,
                                             const struct kylin_lease *lease);
