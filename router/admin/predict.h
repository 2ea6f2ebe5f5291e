/* Where a policy would send a statement now, with no connection: nothing is run, and permissions,
 * load and adaptive routing play no part. It may wait for what the guards need to know. */
#pragma once

#include "policy/rules/evaluate.h"
#include "router/admin/parts.h"
#include "router/upkeep/offline_request.h"

/* Strings are borrowed; all but sql may be NULL. Do not move it before subject_clear(). */
struct subject {
    const char *sql, *catalog, *database, *user, *application;
    const char *client; /* host:port */
    const json_t *parameters;
    int64_t time; /* Unix */

    /* For a statement of the history, what its text cannot tell. */
    struct {
        bool known;
        bool text_lost; /* masked or cut, so that it cannot be planned */
        enum reason reason;
        const char *model;
    } past;

    /* Private. */
    struct statement statement;
    struct sockaddr_storage address;
    struct rule_facts facts;
};

/* sources is NULL if there are none, and otherwise outlives the subject. */
void subject_read(struct subject *subject, const struct sources *sources);
void subject_clear(struct subject *subject);

struct prediction {
    enum history_engine engine;
    struct verdict verdict;
    struct rule_result rule_result;
    const char *rule, *queue; /* in the ruleset, or NULL */
    struct plan *plan;        /* may be NULL; the caller frees it */
};

void predict(const struct admin_parts *parts, struct sources *sources,
             const struct ruleset *ruleset, const struct subject *subject, struct prediction *out);

/* A plan that has its parts filled in, for plan_free(). sources is not NULL. */
struct plan *predict_candidates(const struct admin_parts *parts, struct sources *sources,
                                const struct ruleset *ruleset, const struct subject *subject);

/* The current snapshot, for sources_unref(). NULL without Kylin, and before its models are in. */
struct sources *predict_sources(const struct admin_parts *parts);
