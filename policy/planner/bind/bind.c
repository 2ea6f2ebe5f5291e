#include "policy/planner/bind/bind.h"

#include "policy/planner/bind/scope.h"

#include <glib.h>
#include <string.h>

/* The common table expressions in sight, innermost first. */
struct cte {
    const struct syntax_cte *written;
    struct cte *outer;
    struct query *query; /* once it has been read */
};

struct binder {
    struct analysis *an;
    const struct bind_context *context; /* NULL for a computed column */
    struct cte *ctes;
    struct bound_statement result;
    int queries, tables, items, ctes_read;
    size_t depth; /* a name can lead on into a CTE, and that into the next */
};

static struct query *bind_query(struct binder *b, const struct syntax_query *written,
                                const struct scope *outer);
static struct node *bind_expression(struct binder *b, const struct scope *scope,
                                    const struct syntax *written);

static struct node *bind_name(struct binder *b, const struct scope *scope,
                              const struct syntax_name *name, bool whole_key)
{
    struct node *node = scope_resolve(scope, name, whole_key);

    if (node)
        return node;
    node = node_unresolved(b->an, FAULT_NAME, "the name %.128s is unknown",
                           name->parts[name->count - 1]);
    b->result.unknown = b->result.unknown ? b->result.unknown : node;
    return node;
}

/* The FLOOR or CEIL of time_slice() and date_slice(), which the parser takes for a name. */
static bool is_boundary(const struct syntax *call, size_t i)
{
    const struct syntax_name *name = &call->args.at[i]->name;

    return i == 2 && name->count == 1 && call->text && g_str_has_suffix(call->text, "_slice") &&
           (!g_ascii_strcasecmp(name->parts[0], "floor") ||
            !g_ascii_strcasecmp(name->parts[0], "ceil"));
}

static struct node *bind_argument(struct binder *b, const struct scope *scope,
                                  const struct syntax *call, node_list before)
{
    const struct syntax *arg = call->args.at[before.count];

    if (is_boundary(call, before.count)) {
        struct node *word = node_literal(b->an, SYNTAX_STRING, arg->name.parts[0]);
        word->notation.keyword = true;
        return word;
    }
    /* CASE x WHEN ... shares x among its conditions. */
    if (before.count && arg->kind == SYNTAX_CALL && arg->notation.implied &&
        strcmp(arg->text, "case =") == 0) {
        struct node *test = node_call(b->an, arg->text, before.at[0]->args.at[0],
                                      bind_expression(b, scope, arg->args.at[1]), NULL);
        test->notation = arg->notation;
        return test;
    }
    return bind_expression(b, scope, arg);
}

static struct node *bind_expression(struct binder *b, const struct scope *scope,
                                    const struct syntax *written)
{
    const struct syntax_window *window = written->window;
    struct node node = {.kind = written->query ? NODE_SUBQUERY : NODE_CALL,
                        .notation = written->notation,
                        .text = written->text,
                        .distinct = written->distinct,
                        .window = window};
    struct scope inside = *scope;

    if (written->kind == SYNTAX_NAME)
        return bind_name(b, scope, &written->name, false);
    if (written->kind == SYNTAX_STAR)
        return node_unresolved(b->an, FAULT_PARSE, "a * stands inside an expression");
    if (written->query && !b->context)
        return node_unresolved(b->an, FAULT_SYNTAX, "a computed column has a subquery");
    if (written->kind != SYNTAX_CALL && !written->query) {
        node.kind = NODE_LITERAL;
        node.literal = written->kind;
        node.column = written->parameter;
    }
    if (window && scope->aliases != ALIASES_UNSEEN)
        inside.aliases = ALIASES_FIRST;
    /* In ORDER BY, an aggregate's arguments are always columns. */
    else if (node.kind == NODE_CALL && scope->aliases == ALIASES_FIRST &&
             function_kind(node.text) == FUNCTION_AGGREGATE)
        inside.aliases = ALIASES_UNSEEN;
    expr_check_limits(b->an, 0, ++b->depth);
    while (node.args.count < written->args.count)
        LIST_ADD(b->an, node.args, bind_argument(b, &inside, written, node.args));
    for (size_t i = 0; window && i < window->partition.count; i++)
        LIST_ADD(b->an, node.args, bind_expression(b, &inside, window->partition.at[i]));
    for (size_t i = 0; window && i < window->order.count; i++)
        LIST_ADD(b->an, node.args, bind_expression(b, &inside, window->order.at[i].key));
    if (written->query)
        node.query = bind_query(b, written->query, scope);
    b->depth--;
    return node_make(b->an, node);
}

static void note_fault(struct query *query, struct node *unresolved)
{
    query->unresolved = query->unresolved ? query->unresolved : unresolved;
}

struct syntax_name bind_full_name(const struct session_state *session, struct syntax_name name)
{
    return (struct syntax_name){{name.count > 2 ? name.parts[0] : session->catalog,
                                 name.count > 1 ? name.parts[name.count - 2] : session->database,
                                 name.parts[name.count - 1]},
                                3};
}

static struct cte *find_cte(struct binder *b, const struct syntax_name *name)
{
    for (struct cte *cte = b->ctes; cte && name->count == 1; cte = cte->outer) {
        analysis_spend(b->an, 1);
        if (strcmp(cte->written->name, name->parts[0]) == 0)
            return cte;
        /* StarRocks tells these apart, and MySQL does not. */
        if (strcasecmp(cte->written->name, name->parts[0]) == 0)
            analysis_fail(b->an, FAULT_NAME, "the name %.128s is ambiguous", cte->written->name);
    }
    return NULL;
}

static struct query *bind_cte(struct binder *b, struct cte *cte)
{
    struct cte *in_sight = b->ctes;

    if (!cte->query) {
        b->ctes = cte->outer;
        cte->query = bind_query(b, cte->written->query, NULL);
        cte->query->cte = ++b->ctes_read;
        b->ctes = in_sight;
    }
    return cte->query;
}

static struct from *bind_table(struct binder *b, struct scope *scope,
                               const struct syntax_from *written)
{
    struct from *from = NEW(b->an, struct from);
    struct scope_table seen = {from, {written->alias}, written->column_names, false};
    struct cte *cte = find_cte(b, &written->table);

    if (cte) {
        from->query = bind_cte(b, cte);
        seen.qualifiers[0] = written->alias ? written->alias : cte->written->name;
        seen.column_names = cte->written->column_names;
    } else if (written->query) {
        from->query = bind_query(b, written->query, scope->outer);
    } else {
        struct syntax_name full = bind_full_name(b->context->session, written->table);
        from->name = written->table;
        from->table =
            sources_find_table(b->context->sources, full.parts[0], full.parts[1], full.parts[2]);
        for (size_t i = written->alias ? 1 : 0; i < full.count; i++)
            seen.qualifiers[i] = full.parts[full.count - 1 - i];
    }
    from->number = b->tables++;
    seen.open = from_is_open(from);
    if (seen.column_names.count &&
        (seen.open || seen.column_names.count != scope_column_count(&seen))) {
        note_fault(scope->query,
                   node_unresolved(b->an, FAULT_NAME, "a column list does not fit its query"));
        seen.column_names.count = 0;
    }
    LIST_ADD(b->an, scope->tables, seen);
    return from;
}

/* The part of a scope that was added after it was `before`. It must not be added to. */
static struct scope scope_since(const struct scope *scope, const struct scope *before)
{
    struct scope part = *scope;

    part.tables.at += before->tables.count;
    part.tables.count -= before->tables.count;
    part.usings.at = part.usings.count ? part.usings.at + before->usings.count : NULL;
    part.usings.count -= before->usings.count;
    return part;
}

static struct node *bind_using(struct binder *b, struct scope *scope,
                               const struct syntax_from *join, struct scope left,
                               struct scope right)
{
    node_list equalities = {0};

    left.outer = right.outer = NULL;
    for (size_t i = 0; i < join->using.count; i++) {
        struct syntax_name name = {{join->using.at[i]}, 1};
        struct node *x = bind_name(b, &left, &name, false), *y = bind_name(b, &right, &name, false);
        struct scope_using using = {name.parts[0], x, y};

        if (join->join == JOIN_RIGHT)
            using = (struct scope_using){name.parts[0], y, x};
        if (join->join == JOIN_FULL)
            using.kept = node_unresolved(b->an, FAULT_SYNTAX,
                                         "releases of StarRocks differ on USING in a FULL JOIN");
        LIST_ADD(b->an, scope->usings, using);
        LIST_ADD(b->an, equalities, node_operator(b->an, "=", x, y));
    }
    return node_join(b->an, "and", equalities);
}

static struct from *bind_from(struct binder *b, struct scope *scope,
                              const struct syntax_from *written)
{
    if (!written->left)
        return bind_table(b, scope, written);

    expr_check_limits(b->an, 0, ++b->depth);
    struct scope start = *scope;
    struct from *left = bind_from(b, scope, written->left);
    struct scope middle = *scope;
    struct from *right = bind_from(b, scope, written->right);
    b->depth--;
    struct scope both = scope_since(scope, &start);
    for (size_t i = start.tables.count; written->join != JOIN_INNER && i < scope->tables.count; i++)
        scope->tables.at[i].from->optional |=
            written->join != (i < middle.tables.count ? JOIN_LEFT : JOIN_RIGHT);
    struct node *on = written->on ? bind_expression(b, &both, written->on)
                                  : bind_using(b, scope, written, scope_since(&middle, &start),
                                               scope_since(scope, &middle));
    return from_join(b->an, written->join, left, right, on);
}

static struct item *add_item(struct binder *b, struct query *query, const char *name,
                             struct node *value)
{
    struct item *item = NEW(b->an, struct item);

    if (query->items.count == BIND_MAX_COLUMNS)
        analysis_fail(b->an, FAULT_COMPLEX, "a query has more than %d columns", BIND_MAX_COLUMNS);
    *item = (struct item){.name = name, .value = value, .number = b->items++};
    LIST_ADD(b->an, query->items, item);
    return item;
}

static void add_star(struct binder *b, const struct scope *scope, const struct syntax_name *name)
{
    struct query *query = scope->query;
    size_t before = query->items.count;

    for (size_t t = 0; t < scope->tables.count; t++) {
        const struct scope_table *table = &scope->tables.at[t];
        if (!scope_table_is(table, name, name->count))
            continue;
        if (table->open)
            add_item(b, query, NULL,
                     node_make(b->an, (struct node){.kind = NODE_STAR, .from = table->from}));
        for (size_t i = 0; i < scope_column_count(table); i++)
            add_item(b, query, scope_column_name(table, i), node_column(b->an, table->from, i))
                ->in_star = table->open;
    }
    if (scope->usings.count && !name->count)
        note_fault(query,
                   node_unresolved(b->an, FAULT_SYNTAX,
                                   "releases of StarRocks differ on the columns of * over USING"));
    if (query->items.count == before)
        note_fault(query,
                   node_unresolved(b->an, FAULT_NAME, "the table in front of .* is unknown"));
}

static void bind_select(struct binder *b, struct scope *scope, const struct syntax_query *written)
{
    struct query *query = scope->query;
    bool aliases_first = b->context->session->group_by_alias;

    query->from = written->from ? bind_from(b, scope, written->from) : NULL;
    query->where = written->where ? bind_expression(b, scope, written->where) : NULL;
    for (size_t i = 0; i < written->items.count; i++) {
        const struct syntax *value = written->items.at[i].value;
        const char *name = written->items.at[i].alias;
        scope->item = aliases_first ? &written->items.at[i] : NULL;
        if (!name && value->kind == SYNTAX_NAME)
            name = value->name.parts[value->name.count - 1];
        if (value->kind == SYNTAX_STAR)
            add_star(b, scope, &value->name);
        else
            add_item(b, query, name, bind_expression(b, scope, value));
    }
    scope->item = NULL;
    scope->aliases = aliases_first ? ALIASES_IN_DOUBT : ALIASES_LAST;
    for (size_t i = 0; i < written->group.count; i++)
        LIST_ADD(b->an, query->group, bind_expression(b, scope, written->group.at[i]));
    query->having = written->having ? bind_expression(b, scope, written->having) : NULL;
}

static void bind_set(struct binder *b, struct scope *scope, const struct syntax_query *written)
{
    struct query *query = scope->query;

    query->left = bind_query(b, written->left, scope->outer);
    query->right = bind_query(b, written->right, scope->outer);
    query->items = query->left->items;
}

static struct query *bind_query(struct binder *b, const struct syntax_query *written,
                                const struct scope *outer)
{
    struct query *query = NEW(b->an, struct query);
    struct scope scope = {.an = b->an, .outer = outer, .query = query, .written = written};
    struct cte *in_sight = b->ctes;

    if (!written->set && ++b->queries > BIND_MAX_QUERIES)
        analysis_fail(b->an, FAULT_COMPLEX, "the statement has more than %d queries in it",
                      BIND_MAX_QUERIES);
    *query = (struct query){.set = written->set,
                            .bracketed = written->bracketed,
                            .distinct = written->distinct,
                            .limit = written->limit,
                            .offset = written->offset};
    for (size_t i = 0; i < written->ctes.count; i++) {
        struct cte *cte = NEW(b->an, struct cte);
        *cte = (struct cte){&written->ctes.at[i], b->ctes, NULL};
        b->ctes = cte;
    }
    (written->set ? bind_set : bind_select)(b, &scope, written);
    scope.aliases = ALIASES_FIRST;
    for (size_t i = 0; i < written->order.count; i++) {
        const struct syntax_order *order = &written->order.at[i];
        struct node *key = order->key->kind == SYNTAX_NAME
                               ? bind_name(b, &scope, &order->key->name, true)
                               : bind_expression(b, &scope, order->key);
        LIST_ADD(b->an, query->order, ((struct sort_key){key, order->descending, order->nulls}));
    }
    b->ctes = in_sight;
    return query;
}

struct bound_statement bind_statement(struct analysis *an, const struct bind_context *context,
                                      const struct syntax_query *query)
{
    struct binder b = {.an = an, .context = context};

    b.result.root = bind_query(&b, query, NULL);
    return b.result;
}

struct node *bind_computed(struct analysis *an, const struct catalog_model *model,
                           const struct relation *const *relations, const struct syntax *written)
{
    struct scope scope = {.an = an};

    for (size_t t = 0; t < model->table_count; t++) {
        struct from *from = relations[t] ? NEW(an, struct from) : NULL;
        if (!from)
            continue;
        *from = (struct from){.table = relations[t]->table, .relation = relations[t]};
        LIST_ADD(an, scope.tables,
                 ((struct scope_table){.from = from, .qualifiers = {model->tables[t].alias}}));
    }
    return bind_expression(&(struct binder){.an = an}, &scope, written);
}
