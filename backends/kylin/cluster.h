/* A Kylin deployment, as every thread sees it: the settings, the health and load of its query
 * nodes, and whether our password is good. The loader (loader.h) and the query clients (client.h)
 * share one. Every function here may be called from any thread. */
#pragma once

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    KYLIN_MAX_NODES = 32,
    KYLIN_MAX_PROJECTS = 256,
    KYLIN_URL_SIZE = 256,
    KYLIN_ZONE_SIZE = 64,
};

/* Checked and filled in by whoever read the settings. Times are microseconds. */
struct kylin_config {
    const char *const *urls; /* query nodes: `http://host:7070`, without `/kylin` */
    size_t url_count;        /* at most KYLIN_MAX_NODES */
    const char *user, *password;
    const char *const *projects; /* the only ones loaded; repeats are fine */
    size_t project_count;
    const char *time_zone; /* Kylin's zone; NULL to ask Kylin */

    const char *ca_file;  /* NULL for the system's certificates */
    bool tls_skip_verify; /* accept any certificate */

    int64_t connect_timeout;
    int64_t query_timeout;    /* for the whole of one query */
    int64_t metadata_timeout; /* for one page of metadata */
    int64_t refresh_interval; /* between loads of the catalog */
    int64_t health_interval;
    size_t max_result_bytes;          /* of encoded rows, for one query */
    size_t max_queries;               /* at once, over all nodes and threads */
    size_t max_models;                /* in a project */
    size_t max_indexes, max_segments; /* in a model */
};

struct kylin_node_status {
    char url[KYLIN_URL_SIZE];
    bool up;              /* it gets queries */
    bool checked;         /* it has been found up or down */
    size_t running;       /* queries in flight */
    uint64_t queries;     /* sent since the start */
    uint64_t session;     /* grows with each sign-in, as after a restart */
    struct error trouble; /* why it is not up; else empty */
};

struct kylin_cluster;

/* Copies the config, and contacts nobody. Call it before other threads use libcurl. On failure,
 * returns NULL and fills err. Free it after the loader and the clients. */
struct kylin_cluster *kylin_cluster_new(const struct kylin_config *config, struct error *err);
void kylin_cluster_free(struct kylin_cluster *cluster); /* accepts NULL */

/* Swaps the settings; bad ones leave the old in place. A node that is no longer listed drains: its
 * queries finish and it gets no new ones. A refused password is tried again only if the user or
 * the password has changed, or the account was locked. */
bool kylin_cluster_reconfigure(struct kylin_cluster *cluster, const struct kylin_config *config,
                               struct error *err);

/* Returns how many nodes there are. */
size_t kylin_cluster_nodes(struct kylin_cluster *cluster,
                           struct kylin_node_status nodes[KYLIN_MAX_NODES]);
