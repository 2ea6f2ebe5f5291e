/* Follows which releases the engines run, and which Kylin nodes are up, to tell when what they
 * compute may have changed. For one thread, except for engine_versions_interrupt(). */
#pragma once

#include "router/runtime/accelerator.h"

enum engine_versions_change {
    ENGINE_VERSIONS_SAME,
    ENGINE_VERSIONS_RESTARTED, /* a node is back with its old release, and perhaps with other
                                  settings */
    ENGINE_VERSIONS_NEW,       /* a release, or a node, that has not been tried */
};

struct engine_versions_view {
    struct kylin_node_status nodes[KYLIN_MAX_NODES]; /* those that are up */
    size_t node_count;
    bool reached, mysql;  /* StarRocks has told its release, and what kind of server it is */
    struct error trouble; /* why some release cannot be read; else empty */
};

struct engine_versions;

struct engine_versions *engine_versions_new(struct accelerator *accelerator);
void engine_versions_free(struct engine_versions *versions); /* accepts NULL */

/* Blocks while it asks. An engine is asked as often as the catalog is loaded, and when it has just
 * come up. project is one that turnout's Kylin account may read. */
enum engine_versions_change engine_versions_poll(struct engine_versions *versions,
                                                 const char *project);

/* As of the last poll. */
const struct engine_versions_view *engine_versions_view(const struct engine_versions *versions);

/* The nodes that are down now count as new when they return. */
void engine_versions_forget_absent(struct engine_versions *versions);

/* From any thread: the running poll ends at once, and so does every later one. */
void engine_versions_interrupt(struct engine_versions *versions);
