/* Judges sampled answers, one at a time, and quarantines the indexes behind those that are wrong.
 */
#pragma once

#include "router/settings.h"
#include "router/verify/evidence.h"
#include "router/verify/shadow.h"

/* A sample that owns what it points to. */
struct trial_case {
    struct evidence_origin origin;
    struct plan *plan;
    bool split, binary;
    const struct kylin_column *columns;
    size_t width;
    struct wire_span packets;
};

struct trials;

/* Borrows all three. NULL if out of memory. */
struct trials *trials_new(struct accelerator *accelerator, struct quarantine *quarantine,
                          struct self_check *self_check);
void trials_free(struct trials *trials); /* accepts NULL */

/* Blocks, and adds the time that StarRocks took to *starrocks_us. */
enum shadow_outcome trials_run(struct trials *trials, const struct trial_case *sample,
                               const struct settings_shadow *limits, int64_t *starrocks_us);

/* From any thread: the running trial ends at once, and so does every later one. */
void trials_interrupt(struct trials *trials);
