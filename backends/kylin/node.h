/* The cluster as the rest of this folder sees it.
 *
 * A few wrong passwords lock a Kylin account, so the password is used as little as can be: the
 * health thread signs in to one node at a time, and every other request carries only the session
 * cookie. Only a node whose cookies do not work gets the password with each request, and only after
 * it has accepted it. */
#pragma once

#include "backends/kylin/cluster.h"

#include <glib.h>

enum {
    KYLIN_COOKIE_SIZE = 1024,
    KYLIN_MAX_SHOWN = 20000, /* models for each node; past it, the least recently used go */
};

struct kylin_node;

/* An immutable snapshot. The config's lists have no repeats. */
struct kylin_settings {
    struct kylin_config config;
    struct kylin_node *nodes[KYLIN_MAX_NODES]; /* for each of config.urls */
    uint64_t login;                            /* changes with the user or the password */
    GPtrArray *owned;                          /* what config points to */
};

/* One use of a node, which stays valid across a change of settings. */
struct kylin_lease {
    struct kylin_cluster *cluster;
    const struct kylin_settings *settings; /* NULL if the lease is not held */
    struct kylin_node *node;
    const char *url;
    bool up;                        /* as the node was when leased */
    bool query;                     /* it counts as load */
    uint64_t session;               /* the sign-in that the cookie is from */
    int64_t session_checked_at;     /* steady time */
    char cookie[KYLIN_COOKIE_SIZE]; /* empty if requests need the password */
};

/* Leases the node with this URL, or with NULL the least busy one. If none is up, says why. */
bool kylin_lease_take(struct kylin_cluster *cluster, const char *url, bool query,
                      struct kylin_lease *lease, struct error *why);

/* Leases a node by position, up or not. False past the last one, and while the password stands
 * refused. */
bool kylin_lease_at(struct kylin_cluster *cluster, size_t position, struct kylin_lease *lease);

/* False if a request on this lease would carry a password that was since refused or replaced. */
bool kylin_lease_may_log_in(const struct kylin_lease *lease);

/* Keeps the lease, but no longer counts it as load. */
void kylin_lease_idle(struct kylin_lease *lease);
void kylin_lease_release(struct kylin_lease *lease); /* accepts one that is not held */

/* What a request found out. A node is down until the health thread finds it healthy and is signed
 * in to it. Either way it keeps the lease's cookie. */
void kylin_node_up(const struct kylin_lease *lease);
void kylin_node_down(const struct kylin_lease *lease, const char *why);
void kylin_node_refused(const struct kylin_lease *lease, bool locked);

/* What a node has shown of one model; see segment_proof.h. Times are steady, and 0 for never. */
struct kylin_shown {
    uint64_t model;     /* catalog_model_stamp() */
    int64_t listed_at;  /* when it first listed just that model's segments */
    uint64_t signature; /* that its replies had while it did so */
    int64_t signed_at;  /* when that was learnt */
};

struct kylin_shown kylin_node_recall(const struct kylin_lease *lease, uint64_t model);
void kylin_node_remember(const struct kylin_lease *lease, struct kylin_shown shown);

/* A copy of the settings' numbers; its pointers are NULL. */
struct kylin_config kylin_cluster_limits(struct kylin_cluster *cluster);

/* Sleeps for timeout µs, or until *seen is behind: kylin_cluster_wake() was called, the settings
 * changed, or a node went down. */
void kylin_cluster_sleep(struct kylin_cluster *cluster, uint64_t *seen, int64_t timeout);
void kylin_cluster_wake(struct kylin_cluster *cluster);
