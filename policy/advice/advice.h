/* Finds the builds that would move missed queries to Kylin.
 *
 * It has no rules of its own about what covers a query. It routes each query against a model as it
 * would be with everything built, and then takes steps away for as long as Kylin still gets
 * the query. */
#pragma once

#include "policy/advice/build_steps.h"
#include "policy/route/simulate.h"

/* The queries of one shape that went to StarRocks. */
struct miss {
    struct simulation query; /* one of them, with no ruleset */
    int64_t count, cost;

    /* Set by advice_analyse(). */
    enum {
        MISS_COVERED, /* it would go to Kylin by now */
        MISS_FIXABLE,
        MISS_UNFIXABLE,
    } prospect;
    struct verdict verdict;

    /* Private. */
    GPtrArray *others;                   /* the models that answer its other parts */
    const struct catalog_model *lacking; /* the one that the verdict says to change */
    bool taken;
};

struct proposal {
    const struct build_steps *steps;
    bool *chosen;      /* for each step */
    GPtrArray *misses; /* those that it was shown to move */
    int64_t count, cost;
};

struct advice;

/* civil_now is in Kylin's time zone. give_up is asked before each plan; once it is true, nothing
 * more is found. */
struct advice *advice_new(int64_t civil_now, bool (*give_up)(void *arg), void *arg);
void advice_free(struct advice *advice);

/* All misses have the same sources, and outlive the advice. */
void advice_analyse(struct advice *advice, struct miss *miss);

/* The best proposal for the misses that no earlier one moves, or NULL. It lives as long as the
 * advice. */
const struct proposal *advice_next(struct advice *advice);

/* Whether a miss would read this index, by now or after some build. */
bool advice_wants(const struct advice *advice, const struct catalog_model *model, int64_t index);
