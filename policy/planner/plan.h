/* The routing decision for one query: can Kylin give StarRocks' answer, and to what SQL? */
#pragma once

#include "parser/sql/parameter.h"
#include "parser/sql/shapes.h"
#include "policy/catalog/quarantine_set.h"
#include "policy/planner/bind/family.h"
#include "policy/planner/bind/session.h"
#include "policy/planner/match/candidate.h"
#include "policy/planner/match/limits.h"
#include "policy/planner/match/model_options.h"
#include "policy/planner/split_statement.h"

/* The decision cache: what planning can reuse from earlier statements, which is their syntax trees
 * and the connection's time zone. It holds no verdict, so nothing ever outdates it. For one thread;
 * plans may outlive it. */
struct plan_cache;

struct plan_cache *plan_cache_new(size_t max_bytes);
void plan_cache_free(struct plan_cache *cache); /* accepts NULL */
struct shapes_stats plan_cache_stats(const struct plan_cache *cache);

struct plan_request {
    const char *sql; /* one statement, in UTF-8; a final `;` is fine */
    size_t sql_len;
    const struct sql_parameter *parameters; /* one for each `?` */
    size_t parameter_count;
    const struct session_state *session;
    struct sources *sources;
    const struct writes *writes;
    struct quarantine_set *quarantined; /* may be NULL; it outlives the plan */
    struct model_options_hook rules;    /* asked during plan_make() and plan_accept() */
    family_set barred_families;         /* operations that Kylin must not compute */
    int64_t now_steady, now_unix;
    bool list_candidates; /* fills plan->parts, which doubles the work */
    int64_t split_rows;   /* the most that Kylin may give for StarRocks to finish; 0 never splits */
    struct cover_limits limits;
    struct plan_cache *cache; /* may be NULL */
    bool quick; /* plan_make() gives NULL rather than work for more than a few milliseconds */
};

struct plan_column {
    struct sql_type
        type; /* as StarRocks types it; the probe's column definition is the authority */
    /* A quotient or a floating-point value: it may be rounded to the scale of its column. Any other
     * value that would need rounding does not fit. */
    bool rounded;
};

enum {
    PLAN_SNAPSHOT = 0, /* in place of an index's id */
};

/* One entry of a Kylin reply's `realizations`: an index, or one of the snapshots that follow it. */
struct plan_realization {
    const char *model_uuid; /* for a snapshot, its table as DATABASE.TABLE */
    int64_t index;
};

/* An index that an answer is read from. */
struct plan_read {
    const struct source_model *source;
    int64_t index;
    struct freshness_need need;
    struct model_options model_options;
};

struct plan {
    struct verdict verdict; /* REASON_COVERED, that of a split, or why the query is StarRocks' */

    /* The statement with its outermost LIMIT set to 0 and any `?` left in place; NULL if turnout
     * could not tell that it is a plain query. A verdict that tells of models or tables always
     * comes with a probe: show it only to a user who passes. Statements with equal keys get equal
     * answers from the probe, for one user in one session state. */
    const char *probe_sql, *probe_key;
    size_t probe_sql_len, probe_key_len;

    struct candidate_parts parts; /* if asked for, and the query got as far as the models */

    const struct split *split; /* if both engines answer; columns and tree are then not set */

    /* The rest is set only if Kylin has a share. It may choose other indexes than these. */
    const char *project, *kylin_sql;
    family_set families; /* of the operations in that SQL */
    const char *model;   /* of the first aggregate or scan, if there are several */
    int64_t index;
    const struct plan_column *columns;
    size_t column_count;

    /* For checking the answer afterwards. */
    const struct block *tree;      /* its outputs are the client's columns */
    int64_t now_unix;              /* what NOW() stood for */
    const struct plan_read *reads; /* as planned, until plan_accept() knows better */
    size_t read_count;
    const struct sql_parameter *parameters; /* a copy of the request's */
    size_t parameter_count;
};

/* Copies what it needs of the request, and holds a reference to its sources. The writes must
 * outlive the plan. */
struct plan *plan_make(const struct plan_request *request);
void plan_free(struct plan *plan); /* accepts NULL */

size_t plan_size(const struct plan *plan); /* the memory that it keeps in use */

/* Keeps the plan until one more plan_free(), which may come from another thread. */
struct plan *plan_ref(struct plan *plan);

/* Whether a reply that was read from these indexes is proved right. If so, sets plan->model and
 * plan->index to the first of them; otherwise fills the verdict. A reply that was read from none
 * must have no rows. */
bool plan_accept(struct plan *plan, const struct plan_realization *realizations, size_t count,
                 struct verdict *verdict);

/* The same for one part of a split. */
bool plan_accept_part(struct plan *plan, size_t part, const struct plan_realization *realizations,
                      size_t count, struct verdict *verdict);

static inline bool plan_uses_kylin(const struct plan *plan)
{
    return plan->verdict.reason == REASON_COVERED || plan->split;
}
