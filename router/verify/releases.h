/* Follows which releases the engines run, and which Kylin nodes are up, to tell when what they
 * compute may have changed. For one thread, except for releases_interrupt(). */
#pragma once

#include "router/accelerator.h"

enum releases_change {
    RELEASES_SAME,
    RELEASES_RESTARTED, /* a node is back with its old release, and perhaps with other settings */
    RELEASES_NEW,       /* a release, or a node, that has not been tried */
};

struct releases_view {
    struct kylin_node_status nodes[KYLIN_MAX_NODES]; /* those that are up */
    size_t node_count;
    bool reached, mysql;  /* StarRocks has told its release, and what kind of server it is */
    struct error trouble; /* why some release cannot be read; else empty */
};

struct releases;

struct releases *releases_new(struct accelerator *accelerator); /* NULL if out of resources */
void releases_free(struct releases *releases);                  /* accepts NULL */

/* Blocks while it asks. An engine is asked as often as the catalog is loaded, and when it has just
 * come up. project is one that turnout's Kylin account may read. */
enum releases_change releases_poll(struct releases *releases, const char *project);

/* As of the last poll. */
const struct releases_view *releases_view(const struct releases *releases);

/* The nodes that are down now count as new when they return. */
void releases_forget_absent(struct releases *releases);

/* From any thread: the running poll ends at once, and so does every later one. */
void releases_interrupt(struct releases *releases);
