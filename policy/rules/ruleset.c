#include "policy/rules/ruleset.h"

#include "common/arena.h"
#include "policy/rules/schema_text.h"

#include <glib.h>
#include <string.h>

const char ruleset_schema[] = SCHEMA_TEXT;

struct ruleset *ruleset_ref(struct ruleset *ruleset)
{
    ruleset->references++;
    return ruleset;
}

void ruleset_unref(struct ruleset *ruleset)
{
    if (!ruleset || --ruleset->references > 0)
        return;
    for (size_t i = 0; i < ruleset->rule_count; i++) {
        zone_free(ruleset->rules[i].match.window.zone);
        if (ruleset->hits)
            g_atomic_rc_box_release((void *)ruleset->hits[i]);
    }
    g_free(ruleset->hits);
    arena_free(ruleset->arena);
}

/* Which queue of the old policy each of the new one continues. */
struct queue_pairs {
    const struct queue_limits *before[QUEUE_MAX]; /* by the place in the new policy */
    bool continued[QUEUE_MAX];                    /* by the place in the old one */
};

static void pair(struct queue_pairs *pairs, const struct ruleset *old, size_t from, size_t to)
{
    if (pairs->continued[from] || pairs->before[to])
        return;
    pairs->continued[from] = true;
    pairs->before[to] = &old->queues[from];
}

static void pair_by_rule(struct queue_pairs *pairs, const struct ruleset *ruleset,
                         const struct ruleset *old)
{
    for (const struct rule *a = old->rules; a < old->rules + old->rule_count; a++)
        for (size_t i = 0; a->queue && i < ruleset->rule_count; i++) {
            const struct rule *b = &ruleset->rules[i];
            if (b->queue && strcmp(a->name, b->name) == 0)
                pair(pairs, old, (size_t)(a->queue - old->queues),
                     (size_t)(b->queue - ruleset->queues));
        }
}

static void pair_the_last_two(struct queue_pairs *pairs, const struct ruleset *ruleset,
                              const struct ruleset *old)
{
    size_t from = 0, to = 0, gone = 0, added = 0;

    for (size_t i = 0; i < old->queue_count; i++)
        if (!pairs->continued[i]) {
            from = i;
            gone++;
        }
    for (size_t i = 0; i < ruleset->queue_count; i++)
        if (!pairs->before[i]) {
            to = i;
            added++;
        }
    if (gone == 1 && added == 1)
        pair(pairs, old, from, to);
}

static bool shares_key(const struct ruleset *ruleset, const struct queue_limits *queue)
{
    for (size_t i = 0; i < ruleset->queue_count; i++)
        if (&ruleset->queues[i] != queue && strcmp(ruleset->queues[i].key, queue->key) == 0)
            return true;
    return false;
}

void ruleset_inherit_queues(struct ruleset *ruleset, const struct ruleset *old)
{
    struct queue_limits *queues = (struct queue_limits *)ruleset->queues; /* not shared yet */
    struct queue_pairs pairs = {0};

    for (size_t from = 0; from < old->queue_count; from++)
        for (size_t to = 0; to < ruleset->queue_count; to++)
            if (strcmp(old->queues[from].name, ruleset->queues[to].name) == 0)
                pair(&pairs, old, from, to);
    pair_by_rule(&pairs, ruleset, old);
    pair_the_last_two(&pairs, ruleset, old);

    for (size_t i = 0; i < ruleset->queue_count; i++)
        if (pairs.before[i])
            g_strlcpy(queues[i].key, pairs.before[i]->key, QUEUE_KEY_SIZE);
    /* A new queue may have the name that a renamed one began with. */
    for (size_t i = 0; i < ruleset->queue_count; i++) {
        struct queue_limits *queue = &queues[i];
        for (int n = 1; !pairs.before[i] && shares_key(ruleset, queue); n++)
            g_snprintf(queue->key, sizeof queue->key, "%s %d", queue->name, n);
    }
}
