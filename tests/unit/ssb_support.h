/* Catalogs of any size over the Star Schema Benchmark's tables, in database `ssb`. */
#pragma once

#include "policy/catalog/catalog.h"

struct ssb_catalog {
    uint32_t seed;
    int models, indexes; /* the second for each model */
    /* Without it, every model has the fact table `lineorder` and all four inner joins, which is the
     * most work for a search. With it, models differ in everything that matching looks at. */
    bool varied;
};

/* The caller calls catalog_unref(). */
struct catalog *support_ssb(struct ssb_catalog wanted);

/* The columns that indexes choose from, as TABLE.COLUMN. Ends in NULL. */
extern const char *const support_ssb_dimensions[];
