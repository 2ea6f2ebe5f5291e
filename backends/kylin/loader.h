/* Keeps a catalog of Kylin's models current, and checks the health of the nodes, on threads of its
 * own. Queries need it too: a node is down until the loader has signed in to it.
 * Except for kylin_loader_stop, every function here may be called from any thread. */
#pragma once

#include "backends/kylin/cluster.h"
#include "policy/catalog/catalog.h"

struct kylin_loader_status {
    /* Steady time at which the last successful load began: the catalog was Kylin's truth at some
     * moment after this. 0 if there is no catalog. */
    int64_t confirmed_at;
    /* By the Date header: the most that Kylin's clock can be ahead of ours (negative if it is
     * behind), or 0 if the two agree as far as whole seconds can tell. */
    int64_t clock_ahead;
    char time_zone[KYLIN_ZONE_SIZE]; /* of the segments' ranges, for zone_open() */
    uint64_t generation;             /* grows with each catalog that differs from the one before */
    uint64_t attempts;               /* loads finished, well or badly */
    struct error trouble;            /* why the last load failed; empty if it did not */
    struct error warning; /* what the catalog lacks, such as an unknown project; or empty */
};

struct kylin_loader;

/* Returns at once, whether Kylin is up or not. On failure, returns NULL and fills err. */
struct kylin_loader *kylin_loader_start(struct kylin_cluster *cluster, struct error *err);

/* Interrupts a load in progress, waits for the threads and frees the loader. Accepts NULL. */
void kylin_loader_stop(struct kylin_loader *loader);

/* The last good catalog, or NULL if there has been none; the caller calls catalog_unref(). status,
 * unless NULL, describes that same catalog. While nothing changes the pointer stays the same, and
 * a model that has not changed keeps its address from one catalog to the next. */
struct catalog *kylin_loader_catalog(struct kylin_loader *loader,
                                     struct kylin_loader_status *status);

/* Asks for a load soon; many requests make one load. */
void kylin_loader_refresh(struct kylin_loader *loader);

/* For one-off commands: waits for the first load to end, well or badly. False after timeout µs. */
bool kylin_loader_wait(struct kylin_loader *loader, int64_t timeout);

/* Runs on the loader's thread after every load, even one that failed or changed nothing. It must be
 * quick, and may call kylin_loader_catalog but not kylin_loader_subscribe. */
typedef void kylin_loader_listener(void *arg);

/* For as long as the loader runs. */
void kylin_loader_subscribe(struct kylin_loader *loader, kylin_loader_listener *listener,
                            void *arg);
