/* The contents of policy.json, as an immutable snapshot; docs/policy.md describes each key.
 * router/config/policy_read.h makes one. Durations are in microseconds. */
#pragma once

#include "common/network.h"
#include "common/zone.h"
#include "policy/freshness/freshness.h"

#include <stdatomic.h>

enum {
    RULESET_MAX_RULES = 1000,
    RULESET_NAME_SIZE = 4 * 64 + 1, /* of a rule or a queue */
    QUEUE_KEY_SIZE = RULESET_NAME_SIZE + 8,
};

/* The first entries of ruleset->queues. */
enum ruleset_queue {
    QUEUE_USER,
    QUEUE_KYLIN,
    QUEUE_STARROCKS,
    QUEUE_JNI,
    QUEUE_WIDE,
    QUEUE_BUILT_IN,
    QUEUE_MAX = QUEUE_BUILT_IN + 64,
};

struct queue_limits {
    const char *name;
    int64_t max_running, max_running_per_user; /* 0 for no limit */
    int64_t max_waiting, max_wait;
    char key[QUEUE_KEY_SIZE]; /* stands for it in every policy, even if its name changes */
};

static inline bool queue_is_limited(const struct queue_limits *queue)
{
    return queue->max_running || queue->max_running_per_user;
}

/* A list that is empty matches everything. A dotted name has its last part last; a part that is
 * left out is NULL. */
struct rule_names {
    const struct rule_name {
        const char *parts[3];
    } * at;
    size_t count;
};

struct rule_match {
    struct rule_names users, applications, catalogs, databases, tables, models;
    const struct network *networks;
    size_t network_count;
    const uint64_t *fingerprints;
    size_t fingerprint_count;
    unsigned kinds; /* a bit for each enum use_kind; 0 for all */
    struct rule_window {
        struct zone *zone; /* NULL if there is no window */
        unsigned days;     /* bit 0 is Sunday */
        int from, to;      /* minutes after midnight */
    } window;
};

enum rule_action {
    RULE_REFUSAL, /* refuse, or allow */
    RULE_QUEUE,
    RULE_TIME_LIMIT,
    RULE_ROW_LIMIT,
    RULE_ENGINE,
    RULE_FRESHNESS,
    RULE_MAX_STALENESS,
    RULE_APPROXIMATE,
    RULE_SPLIT,
    RULE_ACTION_COUNT,
};

enum rule_engine {
    RULE_ANY_ENGINE,
    RULE_PREFER_KYLIN,
    RULE_PREFER_STARROCKS,
    RULE_REQUIRE_KYLIN,
    RULE_REQUIRE_STARROCKS,
};

struct rule {
    const char *name;
    bool enabled;
    struct rule_match match;
    unsigned actions;                 /* a bit for each enum rule_action that it has */
    const char *refusal;              /* NULL allows */
    const struct queue_limits *queue; /* NULL for none */
    int64_t time_limit, row_limit;    /* 0 for none */
    enum rule_engine engine;
    enum freshness_mode freshness;
    int64_t max_staleness;
    bool approximate, split;
};

static inline bool rule_requires(const struct rule *rule)
{
    return rule->engine == RULE_REQUIRE_KYLIN || rule->engine == RULE_REQUIRE_STARROCKS;
}

/* Whether its choice of engine holds only where one of its models would answer. */
static inline bool rule_awaits_model(const struct rule *rule)
{
    return rule->match.models.count && rule->engine != RULE_REQUIRE_KYLIN;
}

enum guard_action {
    GUARD_OFF,
    GUARD_WARN,
    GUARD_QUEUE,
    GUARD_REFUSE,
};

struct guard_config {
    enum guard_action jni, wide;
    int64_t columns, max_limit;
    enum {
        GUARD_LIMIT_OR_FILTER,
        GUARD_LIMIT,
        GUARD_FILTER,
        GUARD_LIMIT_AND_FILTER,
        GUARD_NOTHING,
    } unless;
};

struct routing_config {
    bool adaptive, split;
    double explore, margin;
    int64_t recheck;
};

struct breaker_config {
    int64_t failures, cooldown;
};

struct ruleset {
    const struct rule *rules;
    size_t rule_count;
    const struct queue_limits *queues;
    size_t queue_count;
    struct guard_config guards;
    struct routing_config routing;
    struct breaker_config breaker;

    /* What any rule that is enabled has. */
    unsigned actions;
    bool uses_places, uses_models, uses_fingerprints;

    /* The one part that changes: a counter for each rule. The store lends them, so that they
     * outlast a reload; NULL in a draft. */
    _Atomic uint64_t **hits;
    atomic_uint references;
    struct arena *arena;
};

struct ruleset *ruleset_ref(struct ruleset *ruleset);
void ruleset_unref(struct ruleset *ruleset); /* accepts NULL */

/* Gives each queue the key that it had in the old policy, under this name or another. Call it
 * before the ruleset is shared. */
void ruleset_inherit_queues(struct ruleset *ruleset, const struct ruleset *old);

/* The JSON Schema of policy.json. */
extern const char ruleset_schema[];
