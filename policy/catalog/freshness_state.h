/* What a freshness check found out about one model. The monitor writes it, through
 * policy/catalog/source_builder.h, and freshness_check() reads it. */
#pragma once

#include "common/reason.h"
#include "policy/catalog/catalog.h"

enum freshness_mode {
    FRESHNESS_STRICT,   /* the segments must equal the source */
    FRESHNESS_TOLERATE, /* they must cover the source's rows, which may have changed since */
    FRESHNESS_TRUST,    /* nothing is checked */
};

/* The queries that a fault concerns, among those that can touch its range. */
enum freshness_scope {
    FRESHNESS_ANY_QUERY,   /* all; the detail tells of table `which` */
    FRESHNESS_JOINS,       /* those that read table `which` */
    FRESHNESS_OMITS,       /* those that do not */
    FRESHNESS_DERIVES,     /* those for which Kylin reads its snapshot */
    FRESHNESS_READS_PART,  /* those that can touch sub-partition `which` */
    FRESHNESS_NAMES_PART,  /* those that select it by value */
    FRESHNESS_OTHER_PARTS, /* those that can touch values that the model does not define */
    /* policy/planner/match/overflow.c judges these three. */
    FRESHNESS_COMPUTES, /* those that read computed column `which` */
    FRESHNESS_SUMS,     /* those that read the stored sum of column `which` */
    FRESHNESS_WIDENS,   /* those that take a stored sum of BIGINTs for a wider one, as AVG does */
};

struct freshness_fault {
    struct range range;
    bool null; /* it concerns rows with a NULL partition value too */
    enum freshness_scope scope;
    int which;
    enum reason reason;
    const char *detail;
};

struct freshness_state {
    enum freshness_mode mode;
    int64_t max_staleness; /* that the settings allow for this model; 0 for none */
    int64_t lifetime;      /* of a check, unless more staleness than that is allowed */
    int64_t judged_at;     /* steady time at which all of the evidence below was in */
    int64_t confirmed_at;  /* steady time of the catalog's last confirmation */
    /* For each of model->tables, the steady time at which its oldest evidence was asked for. */
    int64_t checked_at[CATALOG_MAX_MODEL_TABLES];
    uint64_t unversioned; /* the tables whose state cannot be confirmed */
    uint64_t views;       /* the tables that a write to any other table may change */
    /* For each of them, why the evidence is not being renewed, or NULL. */
    const char *trouble[CATALOG_MAX_MODEL_TABLES];

    const struct freshness_fault *faults; /* the first that concerns a query is reported */
    size_t fault_count;
};

/* Whether the settings keep the model off Kylin because a table has no versions. */
static inline bool freshness_state_needs_staleness(const struct freshness_state *state)
{
    return state->unversioned && !state->max_staleness && state->mode != FRESHNESS_TRUST;
}
