/* The expressions with which each family of operations is tried. Each is a function of one
 * dimension, so two engines that have the same value of it must give the same result, whatever
 * else their data holds. Nothing here does I/O. */
#pragma once

#include "policy/planner/plan.h"
#include "router/verify/index_slice.h"

#define EVERY_FAMILY (family_bit(FAMILY_COUNT) - 1)

enum {
    FAMILY_CHECK_ROWS = 100,
};

/* A slice of a model that both engines have, and how queries on it are planned. */
struct family_key {
    struct index_slice slice;
    struct sources *sources;
    const struct session_state *session;
    family_set barred;
    const char *value; /* one of the dimension's values, as a result set spells it */
};

struct family_check {
    char *sql;
    char *label;      /* the same for a person. It holds none of the dimension's values */
    bool stored;      /* its operand is the dimension itself, so its result is users' data */
    bool filters;     /* it is to be tried in WHERE as well */
    family_set needs; /* its own family, and those that make its operands */
};

/* The families, with those that make others' operands first. */
enum family family_checks_order(size_t position);

/* Whether the family has checks on the values of a dimension of this type. */
bool family_checks_read(enum family family, enum sql_type_id type);

/* A new array of those of the family's checks that would go to Kylin: the ones that read the key's
 * values, and with `derived` the ones whose operands are computed from it. */
GArray *family_checks_for(enum family family, const struct family_key *key, bool derived);

/* Plans a query on the key's slice as a client's is, but however stale the slice may be. NULL, with
 * why, unless Kylin would answer it. sql may be NULL. */
struct plan *family_key_plan(const struct family_key *key, const char *sql, struct error *why);

/* The state of the connection for which checks are written. */
struct session_state family_checks_session(bool starrocks);
