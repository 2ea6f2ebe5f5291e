/* Shadow verification: a thread that recomputes a sample of Kylin's answers on StarRocks, and
 * quarantines an index once a difference is confirmed. */
#pragma once

#include "parser/wire/packet.h"
#include "policy/planner/plan.h"

#include <stdatomic.h>

struct accelerator;
struct budget;
struct evbuffer;
struct quarantine;
struct self_check;
struct settings;

/* clang-format off */
#define SHADOW_OUTCOMES(X) \
    X(SAME, "same")                 /* StarRocks gave the same answer */ \
    X(WRONG, "wrong")               /* a difference was confirmed */ \
    X(CHANGED, "changed")           /* the data or the segments changed in between */ \
    X(INCONCLUSIVE, "inconclusive") /* a difference that SQL allows, or that did not repeat */ \
    X(FAILED, "failed")             /* an engine did not answer */ \
    X(EXEMPT, "exempt")             /* the model need not equal its source */ \
    X(TOO_LARGE, "too_large")       /* past shadow.max_rows or shadow.max_size */ \
    X(OVER_BUDGET, "over_budget")   /* the queue was full, or StarRocks' time was spent */
/* clang-format on */

enum shadow_outcome {
#define SHADOW_ENUM(name, code) SHADOW_##name,
    SHADOW_OUTCOMES(SHADOW_ENUM)
#undef SHADOW_ENUM
    SHADOW_OUTCOME_COUNT
};

const char *shadow_outcome_code(enum shadow_outcome outcome);

struct shadow;

/* All are borrowed until shadow_stop(), which self_check_stop() must precede. The thread also tends
 * the quarantine, so it runs even where sampling is off. On failure, returns NULL and fills err. */
struct shadow *shadow_start(const struct settings *settings, struct accelerator *accelerator,
                            struct quarantine *quarantine, struct self_check *self_check,
                            struct budget *budget, struct error *err);
void shadow_stop(struct shadow *shadow); /* prompt; accepts NULL */

/* The rest may be called from any thread. */

/* Takes over the `shadow` section of newer settings. */
void shadow_reload(struct shadow *shadow, const struct settings *newer);

/* Whether any answer is sampled. Accepts NULL. */
bool shadow_is_on(const struct shadow *shadow);

/* Whether to sample one answer: the first of its shape, and later ones by lot. The shape is a hash
 * of the query without its literals. */
bool shadow_wants(struct shadow *shadow, uint64_t shape);

/* An answer that a client is given. Everything is borrowed. */
struct shadow_sample {
    const char *sql;
    size_t sql_len;
    const struct sql_parameter *parameters;
    size_t parameter_count;
    const struct session_state *session;
    uint64_t shape;
    const char *user, *query_id; /* for the evidence; may be NULL */

    struct plan *plan; /* after plan_accept(); it must not change from here on */
    /* StarRocks made the rows from Kylin's parts, so a difference is looked for in those. */
    bool split;

    struct wire_span definitions; /* the column definition packets, with their headers */
    struct evbuffer *rows;        /* the row packets with their headers, and no EOF */
    uint64_t row_count;
    bool binary;
    struct memory_account *account; /* that it is charged to while it waits; may be NULL */
    atomic_bool *doubted; /* NULL, or a counted box: set if StarRocks' answer is another */
};

/* For an answer that shadow_wants(). Copies the sample if the budget allows; never waits. */
void shadow_submit(struct shadow *shadow, const struct shadow_sample *sample);

struct shadow_stats {
    uint64_t samples[SHADOW_OUTCOME_COUNT];
    uint64_t waiting;
    int64_t starrocks_us; /* spent since the start, by the self-check too */
};

void shadow_stats(struct shadow *shadow, struct shadow_stats *stats);
