/* Decides whether a model's segments equal the source for the rows that a query can touch. */
#pragma once

#include "policy/catalog/freshness_state.h"
#include "policy/catalog/source.h"

/* The writes that passed through turnout (policy/freshness/writes.h). */
struct writes;

struct freshness_need {
    struct range_set range; /* the partition values that the query can touch */
    /* Sets of model->tables, one bit each. A table that is in neither was left out of the query,
     * which is right only if joining it neither added nor removed rows. */
    uint64_t joined;  /* the query reads it; the fact table is bit 0 */
    uint64_t derived; /* Kylin will read it from its snapshot */
    /* For each of model->parts, whether the query can touch it. NULL if the query does not confine
     * the sub-partition columns to defined values. */
    const bool *parts;
    /* With has_options, the rest holds in place of the model's own settings. */
    bool has_options;
    enum freshness_mode mode;
    int64_t max_staleness;
    bool unversioned; /* tables without versions are allowed */
};

/* The mode of the settings, which is how closely the model is checked. */
enum freshness_mode freshness_mode_of(const struct source_model *model);

/* The entry under `models` in the settings that allows this model some staleness. The caller calls
 * g_free(). */
char *freshness_staleness_line(const struct catalog_model *model);

/* True if every source row in need is in a segment, and nothing behind those segments had changed
 * at the last check, as far as the model's freshness setting demands. Otherwise fills the verdict.
 * now is steady time. */
bool freshness_check(const struct source_model *model, const struct freshness_need *need,
                     const struct writes *writes, int64_t now, struct verdict *verdict);

/* The partition values for which freshness_check() would find a fault, whatever need->range is. It
 * may hold more than those, never fewer. */
struct range_set freshness_doubts(const struct source_model *model,
                                  const struct freshness_need *need);

/* The set of tables whose rows the query reads, from segments or snapshots. */
static inline uint64_t freshness_tables(const struct freshness_need *need)
{
    return 1 | need->joined | need->derived;
}

/* For a statement that arrived at this steady time, and a need with options: the earliest time at
 * which the state of model->tables[table] may have been read. */
int64_t freshness_evidence_since(const struct source_model *model,
                                 const struct freshness_need *need, const struct writes *writes,
                                 size_t table, int64_t arrived);

/* A user may have no right to know of a table that the query does not read. The second function
 * gives a verdict about such a table, and returns false. */
bool freshness_may_name(const struct freshness_need *need, size_t table);
bool freshness_miss_discreetly(const struct source_model *model, enum reason reason,
                               struct verdict *verdict);
