#include "policy/planner/split.h"

#include "policy/planner/bind/lower_call.h"
#include "policy/planner/emit/starrocks_sql.h"
#include "policy/planner/range_split.h"
#include "policy/planner/rewrite/optimizer_guard.h"

#include <glib.h>
#include <string.h>

struct splitter {
    struct analysis *an;
    struct planner *planner;
    struct kylin_plan *whole;
    struct query *root;
    struct verdict why; /* Kylin alone cannot answer */
    LIST(struct part) parts;
    query_list visited;
    from_list scanned; /* what StarRocks still reads whole */
};

/* One way to split one SELECT. */
struct attempt {
    struct splitter *splitter;
    struct query *select;
    struct rewrite_options options;
    const char *tried;      /* the last part that was planned */
    struct verdict verdict; /* on it */
    bool done;
};

static bool is_unknown_to_kylin(enum reason reason)
{
    return reason == REASON_UNSUPPORTED_SYNTAX || reason == REASON_UNSUPPORTED_FUNCTION ||
           reason == REASON_UNSUPPORTED_TYPE || reason == REASON_SELF_CHECK_FAILED;
}

bool split_may_help(enum reason reason)
{
    return reason == REASON_NO_MODEL || reason == REASON_JOIN_MISMATCH ||
           reason == REASON_UNRESOLVED_NAME || is_unknown_to_kylin(reason) ||
           range_split_may_help(reason);
}

static const char *join_texts(struct analysis *an, name_list texts, const char *separator)
{
    size_t size = 1;

    for (size_t i = 0; i < texts.count; i++)
        size += strlen(texts.at[i]) + strlen(separator);
    char *joined = NEW_ARRAY(an, char, size), *end = joined;
    for (size_t i = 0; i < texts.count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), texts.at[i]);
    return joined;
}

static struct starrocks_sql write_probe(struct analysis *an, struct query query)
{
    query.limit = 0;
    query.from_kylin = false;
    return starrocks_sql_write(an, &query);
}

/* Its conditions change no type, and may have parameters. */
static const char *write_types_sql(struct analysis *an, struct query query)
{
    from_list tables = query_tables(an, &query);

    query.where = NULL;
    query.from = tables.at[0];
    for (size_t i = 1; i < tables.count; i++)
        query.from = from_join(an, JOIN_INNER, query.from, tables.at[i], NULL);
    return write_probe(an, query).pieces.at[0];
}

/* The probe is how shadow verification asks StarRocks for the same rows. */
static void describe_part(struct splitter *s, struct part *part)
{
    struct starrocks_sql probe = write_probe(s->an, *part->query);
    struct plan *plan = part->result.plan;
    struct sql_parameter *values = NEW_ARRAY(s->an, struct sql_parameter, probe.parameters.count);

    for (size_t i = 0; i < probe.parameters.count; i++)
        values[i] = s->planner->binding.parameters[probe.parameters.at[i]];
    plan->probe_sql = probe.pieces.at[0];
    plan->probe_sql_len = strlen(plan->probe_sql);
    plan->parameters = values;
    plan->parameter_count = probe.parameters.count;
    part->result.types_sql = write_types_sql(s->an, *part->query);
}

static void try_options(void *arg)
{
    struct attempt *a = arg;
    struct splitter *s = a->splitter;
    struct rewritten rewritten =
        rewrite_for_split(s->an, &s->planner->binding, a->select, a->options);
    const char *sql = write_probe(s->an, *rewritten.part->query).pieces.at[0];
    struct part part;

    if (g_strcmp0(sql, a->tried) == 0)
        return;
    a->tried = sql;
    if (range_split_plan(s->planner, &rewritten, &part, &a->verdict)) {
        describe_part(s, &part);
        LIST_ADD(s->an, s->parts, part);
        *a->select = *rewritten.query;
        a->done = true;
        LIST_ADD(s->an, s->visited, rewritten.part->query);
    } else if (a->verdict.reason == REASON_SPLIT_TOO_LARGE) {
        s->whole->plan.verdict = a->verdict;
    }
}

static void split_select(struct splitter *s, struct query *select)
{
    struct attempt a = {.splitter = s, .select = select};
    bool plain_may_help = false;

    for (int i = 0; i < 4 && !a.done && s->parts.count < SPLIT_MAX_PARTS; i++) {
        a.options = (struct rewrite_options){.plain = i >= 2, .whole_groups = i % 2 == 0};
        if (!a.options.plain || plain_may_help)
            analysis_try(s->an, try_options, &a);
        plain_may_help |= is_unknown_to_kylin(a.verdict.reason);
    }
}

/* Tools ask for a query's columns with WHERE 1 = 0, which StarRocks answers without reading. */
static bool reads_nothing(struct splitter *s, const struct query *query)
{
    node_list terms = {0};

    node_add_terms(s->an, &terms, query->where);
    for (size_t i = 0; i < terms.count; i++) {
        struct node *term = terms.at[i];
        const struct expr *e =
            term->has & HAS_NAME ? NULL : node_value(s->an, &s->planner->binding, term);
        if (e && (e->op == OP_NULL || (e->op == OP_CONSTANT && !e->number)))
            return true;
    }
    return query->limit == 0;
}

/* A query comes before those beneath it, which it may merge into its part. */
static void visit(struct splitter *s, struct query *query)
{
    if (query_list_has(s->an, s->visited, query))
        return;
    if (reads_nothing(s, query))
        analysis_fail(s->an, FAULT_SYNTAX, "there is nothing to read");
    LIST_ADD(s->an, s->visited, query);
    if (query->from && !query->unresolved &&
        (query->group.count || query->distinct || query_has(query) & HAS_AGGREGATE))
        split_select(s, query);

    from_list tables = query_tables(s->an, query);
    query_list children = query_children(s->an, query);
    for (size_t i = 0; i < tables.count; i++)
        LIST_ADD(s->an, s->scanned, tables.at[i]);
    for (size_t i = 0; i < children.count; i++)
        visit(s, children.at[i]);
}

static struct verdict describe(struct splitter *s, struct split *split)
{
    name_list kylin = {0}, starrocks = {0}, sql = {0};
    const char *model = split->parts[0].plan->model, *why = s->why.detail.text;
    struct verdict verdict;

    for (size_t i = 0; i < split->part_count; i++) {
        const struct part *part = &s->parts.at[i];
        for (size_t r = 0; r < part->kylin_ranges.count; r++)
            names_add_once(s->an, &kylin, part->kylin_ranges.at[r]);
        for (size_t r = 0; r < part->starrocks_ranges.count; r++)
            names_add_once(s->an, &starrocks, part->starrocks_ranges.at[r]);
        LIST_ADD(s->an, sql, split->parts[i].plan->kylin_sql);
    }
    split->kylin_sql = join_texts(s->an, sql, ";\n");
    split->kylin_ranges = (struct split_ranges){kylin.at, kylin.count};
    split->starrocks_ranges = (struct split_ranges){starrocks.at, starrocks.count};
    if (starrocks.count)
        verdict_miss(&verdict, REASON_SPLIT_RANGE,
                     "model %s answers for %s; StarRocks reads %s, and combines the two (%s)",
                     model, join_texts(s->an, kylin, " and "),
                     join_texts(s->an, starrocks, " and "), why);
    else
        verdict_miss(&verdict, REASON_SPLIT_FINISH,
                     "model %s gives partial aggregates, and StarRocks finishes the query (%s)",
                     model, why);
    return verdict;
}

static struct split *write_split(struct splitter *s)
{
    struct starrocks_sql sql = starrocks_sql_write(s->an, s->root);
    struct split_part *parts = NEW_ARRAY(s->an, struct split_part, s->parts.count);
    struct split *split = NEW(s->an, struct split);

    for (size_t i = 0; i < sql.parameters.count; i++)
        if (sql.parameters.at[i] >= s->planner->binding.parameter_count)
            analysis_fail(s->an, FAULT_SYNTAX, "a ? has no value");
    /* A rewrite can move a ? to where StarRocks binds it out of order, which the parser refuses. */
    if (sql.parameters.count > 1) {
        const char *text = join_texts(s->an, sql.pieces, "SELECT 1");
        syntax_parse(s->an, text, strlen(text), (struct syntax_dialect){0});
    }
    if (sql.parts.count != s->parts.count)
        analysis_fail(s->an, FAULT_SYNTAX, "a part is read twice");
    for (size_t i = 0; i < sql.parts.count; i++)
        for (size_t p = 0; p < s->parts.count; p++)
            if (s->parts.at[p].query == sql.parts.at[i])
                parts[i] = s->parts.at[p].result;
    *split = (struct split){
        .parts = parts,
        .part_count = sql.parts.count,
        .pieces = sql.pieces.at,
        .parameters = sql.parameters.at,
        .parameter_count = sql.parameters.count,
        .starrocks_sql = join_texts(s->an, sql.pieces, "/* Kylin's rows */"),
    };
    return split;
}

static void make(void *arg)
{
    struct splitter *s = arg;
    struct plan *plan = &s->whole->plan;

    optimizer_guard_split(s->an, &s->planner->binding, s->root);
    visit(s, s->root);
    /* Kylin would only add its time to that of a scan that StarRocks makes anyway. */
    for (size_t i = 0; i < s->parts.count; i++)
        for (size_t t = 0; t < s->scanned.count; t++)
            if (s->scanned.at[t]->table == s->parts.at[i].result.plan->reads[0].source->tables[0])
                return;
    if (!s->parts.count)
        return;

    struct split *split = write_split(s);
    const struct plan *first = split->parts[0].plan;
    struct plan_read *reads = NEW_ARRAY(s->an, struct plan_read, split->part_count);
    plan->verdict = describe(s, split);
    plan->split = split;
    plan->project = first->project;
    plan->kylin_sql = split->kylin_sql;
    plan->model = first->model;
    plan->index = first->index;
    plan->columns = NULL;
    plan->column_count = 0;
    plan->tree = NULL;
    plan->now_unix = first->now_unix;
    plan->reads = s->whole->reads = reads;
    plan->read_count = split->part_count;
    for (size_t i = 0; i < split->part_count; i++) {
        reads[i] = split->parts[i].plan->reads[0];
        plan->families |= split->parts[i].plan->families;
    }
}

void split_make(struct kylin_plan *whole, struct planner *planner, struct query *root)
{
    struct splitter s = {.an = &planner->an,
                         .planner = planner,
                         .whole = whole,
                         .root = root,
                         .why = whole->plan.verdict};

    analysis_try(s.an, make, &s);
}
