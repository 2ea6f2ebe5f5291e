/* Judges sampled answers, one at a time, and quarantines the indexes behind those that are wrong.
 */
#pragma once

#include "router/config/settings.h"
#include "router/verify/quarantine_evidence.h"
#include "router/verify/shadow.h"

/* A copy of a sample. A part of a split has no columns or packets. */
struct shadow_case {
    struct evidence_origin origin;
    struct plan *plan;
    bool split, binary;
    struct kylin_column *columns;
    size_t width;
    struct wire_span packets;
};

/* The owner sets all but passed_since, and frees the client and the set. */
struct shadow_checker {
    struct engine_client *client; /* interrupting it ends the running check, and every later one */
    struct quarantine *quarantine;
    struct self_check *self_check;
    /* A set of strings for g_free(): the indexes whose totals over some segments were right, and
     * the statements whose operations were, so that ties cost one scan. */
    GHashTable *passed;
    int64_t passed_since;
};

/* Blocks. */
enum shadow_outcome shadow_checker_run(struct shadow_checker *checker,
                                       const struct shadow_case *sample,
                                       const struct settings_shadow *limits);
