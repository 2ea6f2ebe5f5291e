/* A client's command, from its arrival to its one record in the history. All zero between commands.
 */
#pragma once

#include "backends/kylin/client.h"
#include "backends/starrocks/freshness/versions.h"
#include "backends/starrocks/metadata/table_cache.h"
#include "backends/starrocks/relay/blacklist.h"
#include "parser/wire/execute.h"
#include "policy/route/route.h"
#include "policy/rules/admission.h"
#include "router/cache/answers.h"
#include "router/history/history.h"

/* One execution of a prepared statement. */
struct execution {
    struct arena *arena; /* holds this too */
    struct prepared *statement;
    const struct statement_place *prepared_at; /* NULL if the connection has not moved since */
    struct wire_execute wire;
    struct sql_parameter *parameters; /* NULL if the values cannot be read */
};

struct command_limit {
    int64_t rows, time; /* 0 for none */
    int64_t started_at, waited_at_start, stopping_since;
    uint64_t rows_sent, bytes_sent;
    bool expired, cut, lifted;
    bool killed;      /* the cut is a cancel's, and no limit's */
    bool unstoppable; /* the connection must be closed, with the command's error */
    uint8_t cut_seq;
};

struct command {
    bool active;
    enum wire_command code;
    struct buf message;        /* one header, then the whole payload */
    struct wire_span argument; /* the payload after the code */
    bool rewritten;            /* the argument is no longer the one in the message */
    struct buf rewrite;

    /* Its text, if it has one; such a command is recorded. */
    enum history_kind kind;
    const char *sql;
    size_t sql_len;
    struct statement statement;
    struct execution *execution;

    struct route route; /* in.statement is NULL unless it is routed */

    /* Waits, and KILLs that may have missed it because of one. */
    bool paused;                   /* it has given up the loop at some time */
    int64_t waiting_since, waited; /* for queues and definitions; the first is 0 otherwise */
    bool on_kylin, awaiting_kills;
    unsigned kills_awaited;
    struct kill *kill; /* that this command asks for */

    /* Each belongs to the module of that name. */
    struct {
        struct ticket *tickets; /* for each of the ruleset's queues */
        int64_t entered_at;
    } queue;
    struct {
        struct buf key, definitions;
        int64_t began_at;
        uint32_t statement_id;
        bool beside_kylin;
        bool passed; /* for this very statement; the definitions may be at hand before */
    } probe;
    struct {
        bool started;
        int64_t deadline, split_at;
        struct versions_waiter waiter;
    } confirm;
    struct {
        struct table_waiter waiter;
        bool reported;
    } guards;
    struct {
        struct table_waiter waiter;
        int64_t deadline;
        GHashTable *told;           /* struct definition by name, from the client's connection */
        struct statement_use asked; /* there, now */
        bool tried_sync;
    } views;
    struct {
        uint64_t shape;
        int64_t chosen_at, waited_before;
        enum breaker_pass user_pass; /* from the user's own breaker, until that has been told */
    } feedback;
    int64_t blacklist_asked_at;
    struct command_limit limit;
    struct offload *offload;
    struct blacklist_memo blacklist_memo;
    struct answer_request *answer;
    struct answer_reader reader;
    struct combination *combination;

    /* The outcome. Its reason is route.verdict, also for a command that is not routed. */
    enum history_engine engine;
    bool relayed, tried_kylin, cached;
    bool shared;  /* Kylin was asked on behalf of another command */
    bool reports; /* it is the one of those that tells the breaker how the request ended */
    int64_t arrived_unix, arrived, phase_start, plan_us, probe_us, kylin_us;
    /* How long before the arrival the oldest evidence for Kylin's rows was read. It is 0 if all of
     * it was confirmed after the arrival. */
    int64_t evidence_age;
    uint64_t rows, bytes;
    char kylin_query_id[KYLIN_QUERY_ID_SIZE];
    struct wire_error error; /* that the client got, if the code is not zero */
};

/* Replaces the argument that StarRocks will get with what the caller adds to the result. */
struct buf *command_rewrite(struct command *cmd);

/* NULL and 0 unless it is an execution whose values could be read. */
const struct sql_parameter *command_parameters(const struct command *cmd, size_t *count);

/* Appends the argument of a COM_STMT_EXECUTE that gives the same values to another statement. */
void command_put_execute(const struct command *cmd, uint32_t statement_id, struct buf *out);

/* Likewise, for a statement whose parameter i takes the execution's value picks[i]. */
void command_put_picked(const struct command *cmd, uint32_t statement_id, const size_t *picks,
                        size_t count, struct buf *out);

/* What queries that differ only in their literals have in common. The session has been read. */
uint64_t command_shape(struct command *cmd);

/* Kylin's rows rest on something that was read at this steady time. */
static inline void command_note_evidence(struct command *cmd, int64_t read_at)
{
    cmd->evidence_age = MAX(cmd->evidence_age, cmd->arrived - read_at);
}

/* Reports to the route that Kylin will not answer. Returns false. */
#define command_fail(cmd, reason, ...)                                                             \
    verdict_miss(&(cmd)->route.facts.failure, reason, __VA_ARGS__)
