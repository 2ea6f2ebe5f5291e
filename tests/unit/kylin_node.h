/* A scripted Kylin node on a loopback port. It runs on the test's own thread, while the test waits
 * in LOOP_UNTIL, so a test may read and change its fields at any other time. */
#pragma once

#include "backends/kylin/loader.h"
#include "common/clock.h"

#include <event2/event.h>
#include <glib.h>
#include <jansson.h>

struct node {
    char url[64];
    const char *password; /* of the user `u`; `p` at first */
    int session;          /* changing it ends the sessions; 0 for a server without cookies */
    bool locked;
    /* By the last part of a route: the arrays `projects`, `tables`, `models`, `segments`,
     * `multi_partition` and `index`. At first there is one model, m, in project p. */
    json_t *lists;
    size_t page_size;    /* the most that a page holds */
    bool ignores_offset; /* every page is the first, of a list that claims to be huge */
    int reversals;       /* so many times, the segments change order after their first page */
    const char *hang;    /* a route that gets no answer */
    const char *fail;    /* a route that gets fail_status and fail_body; "" for every route */
    const char *outage;  /* from the first request of this route on, `fail` is "" */
    int fail_status;
    const char *fail_body;

    int passwords, refusals; /* how many requests had a password, and a wrong one */
    GString *log;            /* a line for each request: its URI and body */
    struct evhttp *http;
};

struct node *node_start(struct event_base *base);
void node_stop(struct node *node);

/* Closes the port and every connection. */
void node_close(struct node *node);

/* How often text occurs in the log. */
int node_count(const struct node *node, const char *text);

/* Settings for project p on these nodes, with short intervals. Points into urls. */
struct kylin_config node_config(const char *const *urls, size_t count);

/* Runs the loop for a moment. Fails the test past the deadline. */
void node_step(struct event_base *base, int64_t deadline, const char *condition);

#define LOOP_UNTIL(base, condition)                                                                \
    for (int64_t deadline = clock_steady_us() + US_PER_MINUTE; !(condition);)                      \
    node_step(base, deadline, #condition)
