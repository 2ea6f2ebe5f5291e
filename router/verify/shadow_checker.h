/* Judges sampled answers, one at a time, and quarantines the indexes behind those that are wrong.
 */
#pragma once

#include "router/config/settings.h"
#include "router/verify/evidence.h"
#include "router/verify/shadow.h"

/* A sample that owns what it points to. */
struct shadow_case {
    struct evidence_origin origin;
    struct plan *plan;
    bool split, binary;
    const struct kylin_column *columns;
    size_t width;
    struct wire_span packets;
};

struct shadow_checker;

/* Borrows all three. NULL if out of file descriptors. */
struct shadow_checker *shadow_checker_new(struct accelerator *accelerator,
                                          struct quarantine *quarantine,
                                          struct self_check *self_check);
void shadow_checker_free(struct shadow_checker *shadow_checker); /* accepts NULL */

/* Blocks, and adds the time that StarRocks took to *starrocks_us. */
enum shadow_outcome shadow_checker_run(struct shadow_checker *shadow_checker,
                                       const struct shadow_case *sample,
                                       const struct settings_shadow *limits, int64_t *starrocks_us);

/* From any thread: the running check ends at once, and so does every later one. */
void shadow_checker_interrupt(struct shadow_checker *shadow_checker);
