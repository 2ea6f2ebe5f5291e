/* The last steps before StarRocks: the guards, and that engine's queues.
 *
 * The guards know a table through turnout's own account. So before the client hears anything from
 * one, StarRocks is asked on the client's connection whether it may read that table; if not, its
 * refusal is all that the client gets. */
#include "policy/route/steps.h"

#include <string.h>

/* The built-in places are given up, since queues are taken in order. */
enum route_fact step_leave_kylin(struct route *r)
{
    bool holds = r->facts.breaker != BREAKER_DENIED;

    for (size_t queue = 0; queue < QUEUE_BUILT_IN; queue++)
        holds |= r->facts.places[queue] != PLACE_NONE;
    if (holds)
        return FACT_RELEASE;
    return r->kylin_required ? step_give(r, ROUTE_REFUSED) : FACT_NONE;
}

bool route_is_guarded(const struct route *r)
{
    return r->in.has_guards && (r->in.ruleset->guards.jni || r->in.ruleset->guards.wide);
}

static size_t guarded_uses(const struct route *r)
{
    return route_is_guarded(r) ? route_statement(r)->use_count : 0;
}

static const struct statement_use *use_of(const struct route *r, size_t use)
{
    return &route_statement(r)->uses[use];
}

/* Only a guard that could refuse the statement makes it wait for a new reading of every name. */
static enum route_fact lacking_views(const struct route *r)
{
    const struct statement *named = r->in.statement;
    bool scans = false;

    if (!route_is_guarded(r) || route_knows(r, FACT_VIEWS))
        return FACT_NONE;
    for (size_t i = 0; i < named->use_count; i++) {
        struct guard_finding worst =
            guard_fear(&r->in.ruleset->guards, &named->uses[i], r->in.session.mysql);
        if (MAX(worst.jni, worst.wide) == GUARD_REFUSE)
            return FACT_VIEWS;
        scans |= guard_is_scan(&named->uses[i]);
    }
    return scans ? step_need(r, FACT_RECENT_VIEWS) : FACT_NONE;
}

/* The statement that only finishes a split has Kylin's rows in place of the fact table. */
static bool is_read_by_kylin(const struct route *r, const struct statement_use *use)
{
    if (!r->left_kylin || r->verdict.reason != REASON_SPLIT_FINISH)
        return false;
    for (size_t i = 0; i < r->facts.plan->read_count; i++) {
        const struct source_table *fact = r->facts.plan->reads[i].source->tables[0];
        if (!strcmp(fact->name, use->table) && !strcmp(fact->database, use->database) &&
            !strcmp(fact->catalog, use->catalog))
            return true;
    }
    return false;
}

bool route_wants_table(const struct route *r, size_t use)
{
    const struct statement_use *at = use_of(r, use);

    return guard_needs_facts(&r->in.ruleset->guards, at) &&
           !is_read_by_kylin(r, expansion_root(at));
}

/* False if the table's facts are still to come. */
static bool check_table(const struct route *r, size_t use, struct guard_finding *finding)
{
    const struct route_table *tables = r->facts.tables;
    const struct statement_use *at = use_of(r, use);
    enum expansion_doubt doubt = expansion_doubt_of(&r->facts.views, at);

    /* Where the text's own name has no place, queue_hidden_scans() has done what can be done. */
    if (doubt && at->view->catalog && at->view->database && at->view->table)
        *finding = guard_fear(&r->in.ruleset->guards, at, r->in.session.mysql);
    if (!route_wants_table(r, use))
        return true;
    if (!tables || !tables[use].settled)
        return false;
    *finding = guard_check(&r->in.ruleset->guards, at, &tables[use].facts);
    return true;
}

bool step_guards_would_pass(const struct route *r)
{
    if (route_is_guarded(r) && !route_knows_views(r))
        return false;
    for (size_t i = 0; i < guarded_uses(r); i++) {
        struct guard_finding finding = guard_suspect(&r->in.ruleset->guards, use_of(r, i));
        if (!check_table(r, i, &finding) || MAX(finding.jni, finding.wide) >= GUARD_QUEUE)
            return false;
    }
    return true;
}

enum route_fact step_inspect_tables(struct route *r)
{
    struct route_finding jni = {0}, wide = {0};
    enum route_fact lacking = lacking_views(r);

    r->warning = NULL;
    if (lacking)
        return lacking;
    for (size_t i = 0; i < guarded_uses(r); i++) {
        struct guard_finding finding = {0};
        if (!check_table(r, i, &finding))
            return FACT_TABLES;
        if (finding.jni > jni.action)
            jni = (struct route_finding){finding.jni, i};
        if (finding.wide > wide.action)
            wide = (struct route_finding){finding.wide, i};
    }
    r->jni = jni;
    r->wide = wide;
    return FACT_NONE;
}

void route_describe_finding(const struct route *r, const struct route_finding *finding,
                            struct error *text)
{
    const struct statement_use *use = use_of(r, finding->use);
    const char *table = expansion_root(use)->table;

    if (step_describe_doubt(r, use, text))
        return;
    if (use->view && finding == &r->jni) {
        error_set(text, "StarRocks may read the view %s through its Java reader", table);
        return;
    }
    if (use->view) {
        guard_advise(&r->in.ruleset->guards, &(struct table_facts){0}, text);
        error_set(text, "the view %s reads too many columns: %s", table, text->text);
        return;
    }
    const struct table_facts *facts = &r->facts.tables[finding->use].facts;
    if (finding == &r->jni) {
        error_set(text, "StarRocks may read %s (%s) through its Java reader", table, facts->reader);
        return;
    }
    guard_advise(&r->in.ruleset->guards, facts, text);
    error_set(text, "%s has %u columns: %s", table, facts->columns, text->text);
}

static bool knows_access(struct route *r, const struct route_finding *finding)
{
    return step_knows_access(r, use_of(r, finding->use));
}

static enum route_fact deny(struct route *r)
{
    r->denied = true;
    return step_give(r, ROUTE_REFUSED);
}

enum route_fact step_apply_guards(struct route *r)
{
    bool runs = r->in.purpose == ROUTE_TO_RUN;
    const struct route_finding *finding = r->jni.action == GUARD_REFUSE          ? &r->jni
                                          : r->wide.action == GUARD_REFUSE       ? &r->wide
                                          : runs && r->wide.action == GUARD_WARN ? &r->wide
                                          : runs && r->jni.action == GUARD_WARN  ? &r->jni
                                                                                 : NULL;
    struct error text;

    if (!finding)
        return FACT_NONE;
    bool may_tell = step_doubts_text(r, use_of(r, finding->use));
    if (!may_tell && !knows_access(r, finding))
        return FACT_ACCESS;
    may_tell = may_tell || r->facts.access.granted;
    if (finding->action == GUARD_WARN) {
        r->warning = may_tell ? finding : NULL;
        return FACT_NONE;
    }
    if (!may_tell)
        return runs ? deny(r) : FACT_NONE;
    route_describe_finding(r, finding, &text);
    return step_refuse(r, REASON_GUARD_REFUSED, "refused by a guard: %s", text.text);
}

static const struct route_finding *guard_of(const struct route *r, size_t queue)
{
    return queue == QUEUE_JNI ? &r->jni : queue == QUEUE_WIDE ? &r->wide : NULL;
}

static bool wants_queue(const struct route *r, size_t queue)
{
    const struct route_finding *guard = guard_of(r, queue);

    return guard ? guard->action == GUARD_QUEUE || r->rules.queues[queue] : r->rules.is_workload;
}

enum route_fact step_wait_for_starrocks(struct route *r)
{
    static const size_t queues[] = {QUEUE_JNI, QUEUE_WIDE, QUEUE_USER, QUEUE_STARROCKS};

    for (size_t i = 0; r->in.purpose == ROUTE_TO_RUN && i < COUNT_OF(queues); i++) {
        size_t queue = queues[i];
        if (!wants_queue(r, queue) || !step_lacks_place(r, queue))
            continue;
        /* To name the queue that turned it away would tell what a guard has found. */
        if (r->facts.places[queue] != PLACE_NONE && guard_of(r, queue) && !r->rules.queues[queue]) {
            if (!knows_access(r, guard_of(r, queue)))
                return FACT_ACCESS;
            if (!r->facts.access.granted)
                return deny(r);
        }
        return step_enter_queue(r, queue);
    }
    return FACT_NONE;
}

enum route_fact step_relay(struct route *r)
{
    return step_give(r, route_is_split(r) ? ROUTE_SPLIT : ROUTE_STARROCKS);
}

const char *route_queue_name(const struct route *r)
{
    const struct rule *rule = r->rules.by[RULE_QUEUE];

    if (r->rules.by[RULE_REFUSAL] || r->verdict.reason == REASON_GUARD_REFUSED)
        return NULL;
    if (rule)
        return rule->queue->name;
    for (size_t queue = QUEUE_JNI; queue <= QUEUE_WIDE; queue++)
        if ((r->engine == ROUTE_STARROCKS || r->engine == ROUTE_SPLIT) && wants_queue(r, queue))
            return r->in.ruleset->queues[queue].name;
    return NULL;
}
