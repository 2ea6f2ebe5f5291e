#include "policy/planner/split/split.h"

#include "common/civil.h"
#include "policy/planner/split/cut.h"
#include "policy/planner/split/pushdown.h"

#include <glib.h>
#include <string.h>

struct splitter {
    struct analysis *an;
    struct binder binder;
    const struct syntax_query *query;
    struct rewrite *rewrite;
    struct cutter cutter;

    LIST(struct cut) cuts;
    LIST(const struct syntax_query *) visited;
    LIST(const struct source_table *) scanned; /* what StarRocks still reads whole */
    int subqueries;                            /* how many the query at hand is inside */
    struct verdict why, verdict;
    struct split *result;
};

static void visit(struct splitter *s, const struct syntax_query *query,
                  const struct cte_scope *ctes);

bool split_may_help(enum reason reason)
{
    switch (reason) {
    case REASON_NO_MODEL:
    case REASON_JOIN_MISMATCH:
    case REASON_UNRESOLVED_NAME:
    case REASON_UNSUPPORTED_SYNTAX:
    case REASON_UNSUPPORTED_FUNCTION:
    case REASON_UNSUPPORTED_TYPE:
    case REASON_SELF_CHECK_FAILED:
    case REASON_INDEX_NOT_BUILT:
    case REASON_RANGE_NOT_BUILT:
    case REASON_SOURCE_CHANGED:
    case REASON_FRESHNESS_UNKNOWN:
        return true;
    default:
        return false;
    }
}

/* The arguments of the clock that has these tokens: none, or how many digits a second has. */
static expr_list clock_arguments(struct splitter *s, struct span call)
{
    const struct token *digits = &s->rewrite->spans->tokens[MIN(call.first + 2, call.last)];
    expr_list arguments = {0};

    if (call.last <= call.first + 2)
        return arguments;
    if (call.last > call.first + 3 || digits->kind != TOKEN_NUMBER || digits->len != 1)
        analysis_fail(s->an, FAULT_FUNCTION, "a clock's precision is not a plain digit");
    LIST_ADD(s->an, arguments, expr_integer(s->an, digits->text[0] - '0'));
    return arguments;
}

static void stop_clock(struct splitter *s, const char *name, struct span call)
{
    const struct expr *e =
        function_call(s->an, &s->binder.context->functions, name, clock_arguments(s, call), false);
    bool timed = expr_is(e, SQL_TYPE_DATETIME);
    char text[CIVIL_TEXT_SIZE];
    const char *value = expr_is(e, SQL_TYPE_INTEGER)
                            ? analysis_printf(s->an, "CAST(%lld AS BIGINT)", (long long)e->number)
                            : analysis_printf(s->an, "CAST('%s' AS %s)",
                                              civil_format((int64_t)e->number, timed, text),
                                              timed ? "DATETIME" : "DATE");

    rewrite_commit(s->rewrite, (struct edit){call, value});
}

/* Both engines must take NOW() for the same moment, or a row could count twice or not at all. */
static void stop_clocks(struct splitter *s)
{
    static const char *const clocks[] = {"now", "current_timestamp", "curdate", "current_date",
                                         "unix_timestamp"};
    const struct spans *spans = s->rewrite->spans;

    for (size_t i = 1; s->binder.context->functions.zone && i + 1 < spans->count; i++) {
        bool call = token_is(spans->tokens[i + 1], "(");
        struct span span = {i, call ? spans->partners[i + 1] : i};
        if (token_is(spans->tokens[i - 1], ".") ||
            (token_is(spans->tokens[i], "unix_timestamp") && span.last > i + 2))
            continue;
        for (size_t k = 0; k < COUNT_OF(clocks); k++)
            if (token_is(spans->tokens[i], clocks[k]) &&
                (call || g_str_has_prefix(clocks[k], "current_")))
                stop_clock(s, clocks[k], span);
    }
}

static void visit_expression(struct splitter *s, const struct syntax *node,
                             const struct cte_scope *ctes)
{
    if (!node)
        return;
    analysis_spend(s->an, 1);
    if (node->query) {
        s->subqueries++;
        visit(s, node->query, ctes);
        s->subqueries--;
    }
    for (size_t i = 0; i < node->args.count; i++)
        visit_expression(s, node->args.at[i], ctes);
}

static void visit_joins(struct splitter *s, const struct syntax_from *from,
                        const struct cte_scope *ctes)
{
    if (!from || !from->left)
        return;
    visit_expression(s, from->on, ctes);
    visit_joins(s, from->left, ctes);
    visit_joins(s, from->right, ctes);
}

static void visit_subqueries(struct splitter *s, const struct syntax_query *query,
                             const struct cte_scope *ctes)
{
    for (size_t i = 0; i < query->items.count; i++)
        visit_expression(s, query->items.at[i].value, ctes);
    visit_joins(s, query->from, ctes);
    visit_expression(s, query->where, ctes);
    visit_expression(s, query->having, ctes);
}

static void visit_tables(struct splitter *s, const struct syntax_from *from,
                         const struct cte_scope *ctes)
{
    const struct cte_scope *cte = flat_find_cte(s->an, from, ctes);

    if (from->left) {
        visit_tables(s, from->left, ctes);
        visit_tables(s, from->right, ctes);
    } else if (cte) {
        visit(s, cte->cte->query, cte->outer);
    } else if (from->query) {
        visit(s, from->query, ctes);
    } else {
        LIST_ADD(s->an, s->scanned, flat_find_table(s->binder.context, from));
    }
}

struct attempt {
    struct splitter *splitter;
    const struct syntax_query *select;
    const struct cte_scope *ctes;
    const struct flat *flat;
    struct partial_style style;
    const char *tried; /* the last aggregate that was planned */
    bool done;
};

static void flatten(void *arg)
{
    struct attempt *a = arg;
    a->flat = flat_make(&a->splitter->binder, a->select, a->ctes);
}

static void commit(struct splitter *s, const struct syntax_query *select,
                   const struct partial *partial, const struct cut *cut)
{
    name_list branches = {0};

    LIST_ADD(s->an, branches, analysis_printf(s->an, "?rows%zu", s->cuts.count));
    /* StarRocks prunes partitions by plain bounds, and not reliably by an OR of them. */
    for (size_t i = 0; i < cut->rest.count; i++)
        LIST_ADD(s->an, branches, partial_sql(s->an, partial, cut->rest.at[i]));
    struct edit rows = {span_of_rows(s->rewrite->spans, select),
                        analysis_printf(s->an, "FROM (%s) AS " REWRITE_PREFIX "parts%s",
                                        rewrite_join(s->an, branches, " UNION ALL "),
                                        partial->remainder)};
    LIST_ADD(s->an, s->cuts, *cut);
    rewrite_commit(s->rewrite, rows);
    for (size_t i = 0; i < partial->edits.count; i++)
        rewrite_commit(s->rewrite, partial->edits.at[i]);
}

static void try_style(void *arg)
{
    struct attempt *a = arg;
    struct splitter *s = a->splitter;
    struct partial *partial = partial_make(s->rewrite, a->flat, a->select, a->style);
    const char *sql = partial_sql(s->an, partial, NULL);
    struct cut cut;

    if (g_strcmp0(sql, a->tried) == 0)
        return;
    a->tried = sql;
    if (cut_make(&s->cutter, partial, &cut)) {
        commit(s, a->select, partial, &cut);
        a->done = true;
    } else if (s->cutter.verdict.reason == REASON_SPLIT_TOO_LARGE) {
        s->verdict = s->cutter.verdict;
    }
}

static bool is_subquery(const struct syntax *node)
{
    return node->query;
}

static bool is_unknown_to_kylin(enum reason reason)
{
    return reason == REASON_UNSUPPORTED_SYNTAX || reason == REASON_UNSUPPORTED_FUNCTION ||
           reason == REASON_UNSUPPORTED_TYPE || reason == REASON_SELF_CHECK_FAILED;
}

/* False if StarRocks has to read the SELECT's rows itself. */
static bool split_select(struct splitter *s, const struct syntax_query *select,
                         const struct cte_scope *ctes)
{
    struct attempt a = {.splitter = s, .select = select, .ctes = ctes};

    /* Once the tables' columns are gone, a name in a nested subquery could find an outer one. */
    if (!(select->group.count || select->distinct || bind_has_aggregate(select)) ||
        (s->subqueries &&
         (syntax_any(select->where, is_subquery) || syntax_any(select->having, is_subquery))) ||
        !analysis_try(s->an, flatten, &a) || !a.flat->fact)
        return false;
    for (size_t i = 0; i < a.flat->sources.count; i++)
        if (!a.flat->sources.at[i]->relation)
            visit_tables(s, a.flat->sources.at[i]->from, ctes);

    bool plain_may_help = false;
    for (int style = 0; style < 4 && !a.done && s->cuts.count < SPLIT_MAX_PARTS; style++) {
        a.style = (struct partial_style){.plain = style >= 2, .whole_groups = style % 2 == 0};
        if (!a.style.plain || plain_may_help)
            analysis_try(s->an, try_style, &a);
        plain_may_help |= is_unknown_to_kylin(s->cutter.verdict.reason);
    }
    return a.done;
}

struct emptiness {
    struct splitter *splitter;
    const struct syntax *condition;
    bool empty;
};

static void judge_constant(void *arg)
{
    struct emptiness *e = arg;
    struct select nothing = {
        .binder = &(struct binder){e->splitter->an, e->splitter->binder.context, 0, 0}};
    const struct expr *value = bind_expression(&(struct scope){.select = &nothing}, e->condition);

    e->empty = value->op == OP_NULL || (value->op == OP_CONSTANT && !value->number);
}

/* Tools ask for a query's columns with WHERE 1 = 0, which StarRocks answers without reading. */
static bool is_never_true(struct splitter *s, const struct syntax *condition)
{
    struct emptiness e = {s, condition, false};

    if (condition && condition->kind == SYNTAX_CALL && strcmp(condition->text, "and") == 0)
        for (size_t i = 0; i < condition->args.count; i++)
            e.empty |= is_never_true(s, condition->args.at[i]);
    else if (condition)
        analysis_try(s->an, judge_constant, &e);
    return e.empty;
}

/* Inner queries come first, so that the text of an outer one is copied with theirs in it. */
static void visit(struct splitter *s, const struct syntax_query *query,
                  const struct cte_scope *ctes)
{
    for (size_t i = 0; i < s->visited.count; i++)
        if (s->visited.at[i] == query)
            return;
    if (s->visited.count == BIND_MAX_QUERIES)
        analysis_fail(s->an, FAULT_COMPLEX, "the statement has too many queries in it");
    if (query->limit == 0 || is_never_true(s, query->where))
        analysis_fail(s->an, FAULT_SYNTAX, "there is nothing to read");
    LIST_ADD(s->an, s->visited, query);
    ctes = flat_ctes(s->an, query, ctes);
    if (query->set) {
        visit(s, query->left, ctes);
        visit(s, query->right, ctes);
        return;
    }
    visit_subqueries(s, query, ctes);
    if (query->from && !split_select(s, query, ctes))
        visit_tables(s, query->from, ctes);
}

static void add_new(struct analysis *an, name_list *to, name_list texts)
{
    for (size_t i = 0; i < texts.count; i++) {
        size_t seen = 0;
        while (seen < to->count && strcmp(to->at[seen], texts.at[i]) != 0)
            seen++;
        if (seen == to->count)
            LIST_ADD(an, *to, texts.at[i]);
    }
}

static void describe(struct splitter *s, struct split *split)
{
    name_list kylin = {0}, starrocks = {0}, sql = {0};
    const char *model = split->parts[0].plan->model;

    for (size_t i = 0; i < s->cuts.count; i++) {
        add_new(s->an, &kylin, s->cuts.at[i].kylin_ranges);
        add_new(s->an, &starrocks, s->cuts.at[i].starrocks_ranges);
    }
    for (size_t i = 0; i < split->part_count; i++)
        LIST_ADD(s->an, sql, split->parts[i].plan->kylin_sql);
    split->kylin_sql = rewrite_join(s->an, sql, ";\n");
    split->kylin_ranges = (struct split_ranges){kylin.at, kylin.count};
    split->starrocks_ranges = (struct split_ranges){starrocks.at, starrocks.count};
    if (starrocks.count)
        verdict_miss(&s->verdict, REASON_SPLIT_RANGE,
                     "model %s answers for %s; StarRocks reads %s, and combines the two (%s)",
                     model, rewrite_join(s->an, kylin, " and "),
                     rewrite_join(s->an, starrocks, " and "), s->why.detail.text);
    else
        verdict_miss(&s->verdict, REASON_SPLIT_FINISH,
                     "model %s gives partial aggregates, and StarRocks finishes the query (%s)",
                     model, s->why.detail.text);
}

static void assemble(struct splitter *s)
{
    struct span all = {0, s->rewrite->spans->count - 2};
    struct resolved text = rewrite_resolve(s->an, rewrite_copy(s->rewrite, all, (edit_list){0}));
    struct split_part *parts = NEW_ARRAY(s->an, struct split_part, text.parts.count);
    struct split *split = NEW(s->an, struct split);

    if (text.parts.count != s->cuts.count)
        analysis_fail(s->an, FAULT_SYNTAX, "a part is read twice, or not at all");
    for (size_t i = 0; i < text.parts.count; i++)
        parts[i] = s->cuts.at[text.parts.at[i]].part;
    *split = (struct split){
        .parts = parts,
        .part_count = text.parts.count,
        .pieces = text.pieces.at,
        .parameters = text.parameters.at,
        .parameter_count = text.parameters.count,
        .starrocks_sql = rewrite_join(s->an, text.pieces, "/* Kylin's rows */"),
    };
    describe(s, split);
    s->result = split;
}

static void make(void *arg)
{
    struct splitter *s = arg;
    const struct plan_request *request = s->cutter.request;
    size_t parameters = 0;

    s->rewrite = rewrite_new(s->an, s->query);
    for (size_t i = 0; i < s->rewrite->spans->count; i++)
        parameters += s->rewrite->spans->tokens[i].kind == TOKEN_PARAMETER;
    if (parameters != request->parameter_count)
        return;
    pushdown_check(s->an, s->query);
    stop_clocks(s);
    visit(s, s->query, NULL);
    /* Kylin would only add its time to that of a scan that StarRocks makes anyway. */
    for (size_t i = 0; i < s->cuts.count; i++)
        for (size_t t = 0; t < s->scanned.count; t++)
            if (s->scanned.at[t] == s->cuts.at[i].part.plan->reads[0].source->tables[0])
                return;
    if (s->cuts.count)
        assemble(s);
}

struct split *split_make(struct analysis *an, const struct plan_request *request,
                         const struct bind_context *context, const struct syntax_query *query,
                         struct verdict *verdict)
{
    struct splitter s = {.an = an,
                         .binder = {.an = an, .context = context},
                         .query = query,
                         .cutter = {.an = an, .request = request},
                         .why = *verdict,
                         .verdict = *verdict};

    analysis_try(an, make, &s);
    for (size_t i = 0; s.result && i < s.result->part_count; i++)
        plan_ref(s.result->parts[i].plan);
    for (size_t i = 0; i < s.cutter.plan_count; i++)
        plan_free(s.cutter.plans[i]);
    *verdict = s.verdict;
    return s.result;
}

void split_free(struct split *split)
{
    for (size_t i = 0; split && i < split->part_count; i++)
        plan_free(split->parts[i].plan);
}
