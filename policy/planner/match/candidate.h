/* How each index fares with a query, for a person or the advisor to read. The details may name
 * tables that the query does not, so they are not for every user. */
#pragma once

#include "policy/catalog/source.h"

struct candidate {
    const struct source_model *source;
    const struct catalog_index *index; /* NULL if the model fails as a whole */
    enum reason reason;                /* REASON_COVERED if the index would answer */
    const char *detail;
    size_t lacks; /* dimensions and measures */
};

/* A part of the query that reads tables. */
struct candidate_part {
    const struct source_table *const *tables;
    size_t table_count;
    const struct candidate *candidates; /* the nearest to a hit come first */
    size_t candidate_count;
};

struct candidate_parts {
    struct candidate_part *at;
    size_t count;
};
