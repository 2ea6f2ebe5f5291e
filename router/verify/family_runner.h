/* Tries families of operations on StarRocks and on every Kylin node that is up, for the server's
 * self-check and for the doctor. It blocks. */
#pragma once

#include "router/verify/engine_client.h"
#include "router/verify/family_checks.h"

/* clang-format off */
#define FAMILY_STATES(X) \
    X(PENDING, "pending") /* its turn has not come */ \
    X(PASSED, "passed") \
    X(DIFFERS, "differs") /* twice in a row, for a value that both engines have */ \
    X(FAILED, "failed")   /* an engine gave no usable answer */ \
    X(UNTRIED, "untried") /* no model has values to try it on */ \
    X(UNUSED, "unused")   /* it is not translated in front of MySQL or MariaDB */
/* clang-format on */

enum family_state {
#define FAMILY_STATE_ENUM(name, code) FAMILY_STATE_##name,
    FAMILY_STATES(FAMILY_STATE_ENUM)
#undef FAMILY_STATE_ENUM
};

const char *family_state_code(enum family_state state);

struct family_finding {
    enum family_state state;
    struct error detail;
};

struct family_runner {
    struct engine_client *client;
    struct sources *sources;
    bool starrocks;      /* false in front of MySQL or MariaDB */
    const char *comment; /* that the queries on StarRocks start with */
    int64_t timeout;     /* for each of those */
    const struct kylin_node_status *nodes;
    size_t node_count;
    family_set wanted;
    family_set barred; /* known to differ: unless wanted, they make no operands */
    bool quotes_data;  /* a detail may hold values of a dimension */

    /* Asked before each family, unless NULL. If false, the rest stay pending. */
    bool (*may_go_on)(void *arg);
    /* Told of each family as soon as it has passed, unless NULL. */
    void (*passed)(void *arg, enum family family, const struct family_finding *found);
    void *arg;
};

void family_runner_run(const struct family_runner *runner,
                       struct family_finding found[FAMILY_COUNT]);

/* The codes of the families whose finding equals this one's, separated by commas, so that one
 * cause is reported once. NULL unless it is the first of them. The caller calls g_free(). */
char *family_findings_alike(const struct family_finding found[FAMILY_COUNT], enum family family);
