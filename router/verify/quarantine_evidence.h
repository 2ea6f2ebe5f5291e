/* What is kept of a wrong answer: the `evidence` of a quarantine's entry. It is bounded, and with
 * masked set it holds no literal, bound value or cell. */
#pragma once

#include "router/verify/compare.h"
#include "router/verify/index_totals.h"
#include "router/verify/replay.h"

#include <jansson.h>

struct evidence_origin {
    struct replay_query query;
    const char *user, *query_id; /* may be NULL */
    bool masked;
};

/* Kylin's answer to the client's query, against StarRocks'. */
json_t *quarantine_evidence_of_answer(const struct evidence_origin *origin, const char *kylin_sql,
                                      const struct result_set *answer,
                                      const struct result_set *reference,
                                      const struct comparison *comparison);

/* The totals of the one index that was compared, against the source's. */
json_t *quarantine_evidence_of_totals(const struct evidence_origin *origin,
                                      const struct index_totals *totals);
