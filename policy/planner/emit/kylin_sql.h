/* Kylin's SQL, written from a query tree that has been covered. */
#pragma once

#include "common/zone.h"
#include "policy/planner/bind/block.h"
#include "policy/planner/bind/family.h"

enum {
    KYLIN_SQL_MAX_BYTES = 1024 * 1024
};

struct kylin_sql {
    const char *text;
    family_set families; /* of the operations in it */
};

/* models are those that Kylin should try first. zone is the connection's, and may be NULL if the
 * tree has no OP_UNIX_TIME. Fails if some part turns out to have no safe form, or is barred. */
struct kylin_sql kylin_sql_write(struct analysis *an, struct block *top, name_list models,
                                 const struct zone *zone, family_set barred);
