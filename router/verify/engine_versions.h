/* Follows which releases the engines run, and which Kylin nodes are up, to tell when what they
 * compute may have changed. */
#pragma once

#include "router/verify/engine_client.h"

enum engine_versions_change {
    ENGINE_VERSIONS_SAME,
    ENGINE_VERSIONS_RESTARTED, /* a node is back with its old release, and perhaps with other
                                  settings */
    ENGINE_VERSIONS_NEW,       /* a release, or a node, that has not been tried */
};

struct engine_version {
    char url[KYLIN_URL_SIZE]; /* of a Kylin node */
    char release[512];        /* empty until it has been read */
    int64_t asked_at;
    struct error trouble;
    uint64_t session;
    bool up;
};

/* As of the last poll. Start with zeroes. */
struct engine_versions {
    struct kylin_node_status nodes[KYLIN_MAX_NODES]; /* those that are up */
    size_t node_count;
    bool reached, mysql;  /* StarRocks has told its release, and what kind of server it is */
    struct error trouble; /* why some release cannot be read; else empty */

    /* Private. */
    struct engine_version starrocks, known[KYLIN_MAX_NODES];
    size_t known_count;
};

/* Blocks while it asks. An engine is asked as often as the catalog is loaded, and when it has just
 * come up. project is one that turnout's Kylin account may read. */
enum engine_versions_change engine_versions_poll(struct engine_versions *versions,
                                                 struct engine_client *client, const char *project);

/* The nodes that are down now count as new when they return. */
void engine_versions_forget_absent(struct engine_versions *versions);
