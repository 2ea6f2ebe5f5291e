#include "policy/planner/emit/starrocks_sql.h"

#include "common/civil.h"
#include "policy/planner/bind/aggregate.h"
#include "policy/planner/emit/inline.h"

#include <glib.h>
#include <string.h>

#define WORD_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_"

struct printer {
    struct analysis *an;
    struct query *top;
    struct buf piece;
    struct starrocks_sql result;
    query_list seen;
    size_t ctes;
};

static void put_query(struct printer *p, struct query *query);
static void put_node(struct printer *p, const struct node *node);

static void put(struct printer *p, const char *text)
{
    buf_adds(&p->piece, text);
}

static void end_piece(struct printer *p)
{
    if (p->piece.failed)
        analysis_fail(p->an, FAULT_COMPLEX, "the SQL for StarRocks would be longer than %d bytes",
                      STARROCKS_SQL_MAX_BYTES);
    LIST_ADD(p->an, p->result.pieces, analysis_copy(p->an, p->piece.data, p->piece.len));
    buf_free(&p->piece);
}

/* For text of the client's that cannot be quoted. */
static void put_bare(struct printer *p, const char *text, const char *allowed)
{
    if (text[strspn(text, allowed)])
        analysis_fail(p->an, FAULT_SYNTAX, "%.64s cannot be written without quotes", text);
    put(p, text);
}

static bool is_like_our_names(const char *name)
{
    static const char prefix[] = "turnout_";

    if (g_ascii_strncasecmp(name, prefix, strlen(prefix)) != 0)
        return false;
    name += strlen(prefix);
    return g_ascii_isdigit(name[0]) || (name[0] && g_ascii_isdigit(name[1]));
}

static void put_name(struct printer *p, const char *name)
{
    /* Releases of StarRocks differ on how a backtick is escaped. */
    if (strchr(name, '`') || is_like_our_names(name))
        analysis_fail(p->an, FAULT_NAME, "the name %.128s cannot be used in a split", name);
    buf_addf(&p->piece, "`%s`", name);
}

static void put_item_name(struct printer *p, const struct item *item)
{
    while (item->in_star)
        item = item->value->from->query->items.at[item->value->column];
    if (item->label)
        put(p, item->label);
    else if (item->keeps_name)
        put_name(p, item->name);
    else
        buf_addf(&p->piece, "turnout_c%d", item->number);
}

static void put_qualifier(struct printer *p, const struct from *from)
{
    if (from && from->number >= 0)
        buf_addf(&p->piece, "t%d.", from->number);
}

static void put_literal(struct printer *p, const struct node *node)
{
    if (node->literal == SYNTAX_PARAMETER)
        LIST_ADD(p->an, p->result.parameters, node->column);
    if (node->notation.keyword) {
        put_bare(p, node->text, WORD_CHARACTERS " (),<>");
    } else if (node->literal == SYNTAX_STRING) {
        if (node->notation.symbol)
            buf_addf(&p->piece, "%s ", node->notation.symbol);
        inline_string(&p->piece, node->text, strlen(node->text));
    } else {
        put(p, node->literal == SYNTAX_NULL      ? "NULL"
               : node->literal != SYNTAX_BOOLEAN ? node->text
               : node->text[0] == '1'            ? "TRUE"
                                                 : "FALSE");
    }
}

/* The clock's values: Unix time, a date or a datetime. */
static void put_constant(struct printer *p, const struct expr *e)
{
    char text[CIVIL_TEXT_SIZE];

    if (expr_is(e, SQL_TYPE_INTEGER))
        buf_addf(&p->piece, "CAST(%lld AS BIGINT)", (long long)e->number);
    else
        buf_addf(&p->piece, "CAST('%s' AS %s)",
                 civil_format((int64_t)e->number, expr_is(e, SQL_TYPE_DATETIME), text),
                 sql_type_name(e->type.id));
}

/* Brackets stand around every operator that is an operand, so no precedence is relied on. */
static void put_operand(struct printer *p, const struct node *node)
{
    bool open = node->args.count && node->notation.symbol && !node_is(node, "case");

    put(p, open ? "(" : "");
    put_node(p, node);
    put(p, open ? ")" : "");
}

static void put_list(struct printer *p, node_list nodes, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        put(p, i > first ? ", " : "");
        put_node(p, nodes.at[i]);
    }
}

static void put_sort_key(struct printer *p, size_t i, struct sort_key sort)
{
    put(p, i ? ", " : " ORDER BY ");
    put_node(p, sort.key);
    put(p, sort.descending ? " DESC" : "");
    put(p, sort.nulls == NULLS_FIRST ? " NULLS FIRST" : sort.nulls ? " NULLS LAST" : "");
}

static void put_window(struct printer *p, const struct node *call, size_t first_key)
{
    const struct syntax_window *window = call->window;
    size_t first_order = first_key + window->partition.count;

    put(p, window->partition.count ? " OVER (PARTITION BY " : " OVER (");
    put_list(p, call->args, first_key, first_order);
    for (size_t i = 0; i < window->order.count; i++)
        put_sort_key(p, i,
                     (struct sort_key){call->args.at[first_order + i],
                                       window->order.at[i].descending, window->order.at[i].nulls});
    put(p, window->has_frame ? aggregate_frame_sql(p->an, window->frame) : "");
    put(p, ")");
}

static void put_function(struct printer *p, const struct node *call)
{
    const struct syntax_window *window = call->window;
    size_t count = call->args.count - (window ? window->partition.count + window->order.count : 0);
    bool worded = call->args.count == 2 && call->args.at[1]->notation.keyword;

    if (node_is(call, "@@time_zone") && !count) {
        put(p, call->text);
    } else if (worded && call->args.at[0]->literal && call->args.at[0]->notation.symbol) {
        put_node(p, call->args.at[0]);
    } else if (worded) {
        bool cast = node_is(call, "cast");
        put(p, cast ? "CAST(" : "INTERVAL ");
        (cast ? put_node : put_operand)(p, call->args.at[0]);
        put(p, cast ? " AS " : " ");
        put_node(p, call->args.at[1]);
        put(p, cast ? ")" : "");
    } else {
        put_bare(p, call->text, WORD_CHARACTERS);
        put(p, call->distinct ? "(DISTINCT " : !count && !strcmp(call->text, "count") ? "(*" : "(");
        put_list(p, call->args, 0, count);
        put(p, ")");
        if (window)
            put_window(p, call, count);
    }
}

static void put_case(struct printer *p, node_list args)
{
    bool simple = node_is(args.at[0], "case =") && args.at[0]->notation.implied;
    const struct node *otherwise = args.at[args.count - 1];

    put(p, simple ? "CASE " : "CASE");
    if (simple)
        put_operand(p, args.at[0]->args.at[0]);
    for (size_t i = 0; i + 1 < args.count; i += 2) {
        put(p, " WHEN ");
        put_node(p, simple ? args.at[i]->args.at[1] : args.at[i]);
        put(p, " THEN ");
        put_node(p, args.at[i + 1]);
    }
    if (otherwise->literal != SYNTAX_NULL || !otherwise->notation.implied) {
        put(p, " ELSE ");
        put_node(p, otherwise);
    }
    put(p, " END");
}

/* negation is the "NOT " of NOT IN, NOT BETWEEN, NOT LIKE or IS NOT NULL, or empty. */
static void put_operator(struct printer *p, const struct node *call, const char *negation)
{
    const char *symbol = call->notation.symbol;
    node_list args = call->args;

    if (args.count == 1 && !call->query && !node_is(call, "is null"))
        buf_addf(&p->piece, "%s%s", symbol, g_ascii_isalpha(symbol[0]) ? " " : "");
    put_operand(p, args.at[0]);
    if (node_is(call, "is null")) {
        buf_addf(&p->piece, " IS %sNULL", negation);
    } else if (node_is(call, "in") || call->query) {
        buf_addf(&p->piece, " %sIN (", negation);
        put_list(p, args, 1, args.count);
        if (call->query)
            put_query(p, call->query);
        put(p, ")");
    } else {
        for (size_t i = 1; i < args.count; i++) {
            bool second_bound = i == 2 && node_is(call, "between");
            buf_addf(&p->piece, " %s%s ", i == 1 ? negation : "", second_bound ? "AND" : symbol);
            put_operand(p, args.at[i]);
        }
    }
}

static void put_call(struct printer *p, const struct node *call)
{
    if (node_is(call, "not") && call->notation.implied && call->args.at[0]->notation.symbol)
        put_operator(p, call->args.at[0], "NOT ");
    else if (!call->notation.symbol)
        put_function(p, call);
    else if (node_is(call, "case"))
        put_case(p, call->args);
    else
        put_operator(p, call, "");
}

static void put_subquery(struct printer *p, struct query *query)
{
    put(p, "(");
    put_query(p, query);
    put(p, ")");
}

static void put_node(struct printer *p, const struct node *node)
{
    analysis_spend(p->an, 1);
    put_qualifier(p, node->from);
    switch (node->kind) {
    case NODE_LITERAL:
        put_literal(p, node);
        break;
    case NODE_CONSTANT:
        put_constant(p, node->value);
        break;
    case NODE_COLUMN:
        if (node->from->table)
            put_name(p, node->from->table->columns[node->column].name);
        else
            put_item_name(p, node->from->query->items.at[node->column]);
        break;
    case NODE_ITEM:
        put_item_name(p, node->item);
        break;
    case NODE_CALL:
        put_call(p, node);
        break;
    case NODE_SUBQUERY:
        if (node->notation.symbol)
            put_operator(p, node, "");
        else
            put_subquery(p, node->query);
        break;
    case NODE_FOREIGN:
        put_name(p, node->text);
        break;
    case NODE_STAR:
        put(p, "*");
        break;
    case NODE_UNRESOLVED:
        node_refuse(p->an, node);
    }
}

static void put_table(struct printer *p, const struct from *from)
{
    const struct source_table *table = from->table;
    struct syntax_name name =
        table ? (struct syntax_name){{table->catalog, table->database, table->name}, 3}
              : from->name;

    for (size_t i = 0; i < name.count; i++) {
        put(p, i ? "." : "");
        put_name(p, name.parts[i]);
    }
    if (from->query && from->query->cte)
        buf_addf(&p->piece, "turnout_w%d", from->query->cte);
    else if (from->query)
        put_subquery(p, from->query);
    buf_addf(&p->piece, from->number < 0 ? " AS turnout_parts" : " AS t%d", from->number);
}

static void put_from(struct printer *p, const struct from *from)
{
    static const char *const joins[] = {[JOIN_INNER] = " JOIN ",
                                        [JOIN_LEFT] = " LEFT JOIN ",
                                        [JOIN_RIGHT] = " RIGHT JOIN ",
                                        [JOIN_FULL] = " FULL JOIN "};

    if (!from->left) {
        put_table(p, from);
        return;
    }
    put_from(p, from->left);
    put(p, from->on ? joins[from->join] : " CROSS JOIN ");
    put(p, from->right->left ? "(" : "");
    put_from(p, from->right);
    put(p, from->right->left ? ")" : "");
    if (from->on) {
        put(p, " ON ");
        put_node(p, from->on);
    }
}

static void put_condition(struct printer *p, const char *keyword, const struct node *condition)
{
    if (condition) {
        put(p, keyword);
        put_node(p, condition);
    }
}

static void put_select(struct printer *p, const struct query *query)
{
    if (query->unresolved)
        node_refuse(p->an, query->unresolved);
    put(p, query->distinct ? "SELECT DISTINCT " : "SELECT ");
    for (size_t i = 0; i < query->items.count; i++) {
        const struct item *item = query->items.at[i];
        if (item->in_star)
            continue;
        put(p, i ? ", " : "");
        put_node(p, item->value);
        if (item->value->kind != NODE_STAR) {
            put(p, " AS ");
            put_item_name(p, item);
        }
    }
    if (query->from) {
        put(p, " FROM ");
        put_from(p, query->from);
    }
    put_condition(p, " WHERE ", query->where);
    put(p, query->group.count ? " GROUP BY " : "");
    put_list(p, query->group, 0, query->group.count);
    put_condition(p, " HAVING ", query->having);
}

/* StarRocks finds the common types of a run of operands all at once, so runs stay as they are. */
static void put_set(struct printer *p, const struct query *query)
{
    static const char *const words[] = {[SET_UNION_ALL] = " UNION ALL ",
                                        [SET_UNION] = " UNION ",
                                        [SET_INTERSECT] = " INTERSECT ",
                                        [SET_EXCEPT] = " EXCEPT "};

    for (int side = 0; side < 2; side++) {
        struct query *operand = side ? query->right : query->left;
        bool nested = operand->set && (side || operand->bracketed || operand->set != query->set);
        put(p, side ? words[query->set] : "");
        (nested || operand->order.count || operand->limit >= 0 ? put_subquery : put_query)(p,
                                                                                           operand);
    }
}

static void put_query(struct printer *p, struct query *query)
{
    if (query->from_kylin) {
        LIST_ADD(p->an, p->result.parts, query);
        end_piece(p);
        return;
    }
    (query->set ? put_set : put_select)(p, query);
    for (size_t i = 0; i < query->order.count; i++)
        put_sort_key(p, i, query->order.at[i]);
    if (query->limit >= 0)
        buf_addf(&p->piece, " LIMIT %lld", (long long)query->limit);
    if (query->offset)
        buf_addf(&p->piece, " OFFSET %lld", (long long)query->offset);
}

/* The CTEs that are still read go to the front of the statement, each after those that it reads. */
static void put_ctes(struct printer *p, struct query *query)
{
    if (query_list_has(p->an, p->seen, query))
        return;
    LIST_ADD(p->an, p->seen, query);

    query_list children = query_children(p->an, query);
    for (size_t i = 0; i < children.count; i++)
        put_ctes(p, children.at[i]);
    if (query->cte) {
        buf_addf(&p->piece, "%sturnout_w%d AS ", p->ctes++ ? ", " : "WITH ", query->cte);
        put_subquery(p, query);
    }
}

static void put_statement(void *arg)
{
    struct printer *p = arg;

    put_ctes(p, p->top);
    put(p, p->ctes ? " " : "");
    put_query(p, p->top);
    end_piece(p);
}

struct starrocks_sql starrocks_sql_write(struct analysis *an, struct query *query)
{
    struct printer p = {.an = an, .top = query, .piece.limit = STARROCKS_SQL_MAX_BYTES};
    bool written = analysis_try(an, put_statement, &p);

    buf_free(&p.piece);
    if (!written)
        analysis_fail(an, an->fault, "%s", an->detail.text);
    return p.result;
}
