/* What is kept of a wrong answer: the `evidence` of a quarantine's entry. It is bounded, and with
 * masked set it holds no literal, bound value or cell. */
#pragma once

#include "router/verify/compare.h"
#include "router/verify/replay.h"
#include "router/verify/totals.h"

#include <jansson.h>

struct evidence_origin {
    const struct replay_query *query;
    const char *user, *query_id; /* may be NULL */
    bool masked;
};

/* Kylin's answer to the client's query, against StarRocks'. */
json_t *evidence_of_answer(const struct evidence_origin *origin, const char *kylin_sql,
                           const struct grid *answer, const struct grid *reference,
                           const struct rows_column *names, const struct comparison *comparison);

/* An index's totals, against the source's. */
json_t *evidence_of_totals(const struct evidence_origin *origin, const struct totals *totals,
                           const struct totals_finding *finding);
