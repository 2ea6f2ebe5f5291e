/* Applies the policy to a client's statement, at three points on its way:
 *
 *   enforcement_start    the rules judge it; it waits in the queues that they name
 *   engine_choice.h       a covered query: adaptive choice, breaker, the queues user and kylin
 *   guards.h      the guards; the queues jni, wide, user and starrocks; then limit.h
 *
 * Queues are always taken in that order, so no two statements can wait for each other. */
#pragma once

#include "backends/starrocks/metadata/table_cache.h"
#include "parser/wire/error_codes.h"
#include "policy/rules/adaptive.h"
#include "policy/rules/evaluate.h"
#include "router/runtime/policy_runtime.h"

struct client;
struct event;

typedef void enforcement_step(struct client *c);

/* What lasts as long as the connection. */
struct enforcement {
    struct ruleset *ruleset; /* as of the running or last statement */
    int64_t version;
    struct event *wait_timer, *limit_timer; /* made when first needed */
    unsigned kills; /* that turnout has sent for it, and that have not ended */

    /* See name_scope.h. */
    bool place_asked;
    char *catalog, *database;
    uint64_t moves;
    GHashTable *prepared;
    size_t prepared_bytes;
    bool has_named; /* some of them by SQL */
};

/* What lasts as long as a command. All zero for one that the policy has nothing to say to. */
struct passage {
    bool evaluated;
    struct rule_result rule_result;
    const struct rule *engine_rule;
    enforcement_step *then;

    /* See waiting.h. */
    bool paused;                  /* it has given up the loop, so a KILL may have missed it */
    enforcement_step *after_wait; /* set while it waits */
    struct ticket *tickets;       /* for each of the ruleset's queues */
    size_t queue;                 /* that it waits in, or last did */
    enforcement_step *admitted;
    struct table_waiter waiter;
    int64_t entered_at, waiting_since, waited;
    bool timed_out;

    /* See guards.h. */
    bool must_stop_at_relay, inspected;
    bool withheld; /* the client may not read the table, and must not learn the reason */
    int kill_checks;
    struct guarded {
        enum guard_action action;
        const struct statement_use *use;
        struct table_facts *facts;
    } jni, wide, *telling;
    const char *guard; /* the history's name for the one that it met */
    char *warning;

    /* See engine_choice.h. */
    enum breaker_pass pass;
    bool adapting;
    struct adaptive_choice choice;
    uint64_t shape;
    int64_t chosen_at, waited_before;

    /* See limit.h. */
    int64_t row_limit, time_limit, started_at, waited_at_start, stopping_since;
    uint64_t rows_sent, bytes_sent;
    bool expired, cut;
    uint8_t cut_seq;
};

/* Takes the policy in force, and scans the command's text. */
void enforcement_scan(struct client *c);

/* Calls then, now or later, unless the statement is refused or cancelled. */
void enforcement_start(struct client *c, enforcement_step *then);

/* Ends the command with this reason and error. */
void enforcement_refuse(struct client *c, enum reason reason, enum client_error code,
                        const char *format, ...) PRINTF_LIKE(4, 5);

struct rule_facts enforcement_facts(const struct client *c);

/* The history's `rule`, or NULL. */
const char *enforcement_rule_name(const struct client *c);

void enforcement_before_record(struct client *c); /* when any command ends */
void enforcement_finish(struct client *c);        /* after its record */
void enforcement_close(struct client *c);
