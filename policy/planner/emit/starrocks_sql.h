/* StarRocks' SQL, written from the tree. The operations are the client's own, so they keep their
 * meaning and their types. Tables, CTEs and items get names of turnout's, so that no name can be
 * taken for another than the one that it was resolved to. */
#pragma once

#include "policy/planner/bind/tree.h"

enum {
    STARROCKS_SQL_MAX_BYTES = 15 * 1024 * 1024
};

struct starrocks_sql {
    name_list pieces;        /* one more than there are parts */
    query_list parts;        /* the queries from Kylin, whose rows go between the pieces */
    LIST(size_t) parameters; /* for each `?`, the statement's parameter that it takes */
};

/* Fails the analysis if something in the query has no sure meaning, or cannot be written. */
struct starrocks_sql starrocks_sql_write(struct analysis *an, struct query *query);
