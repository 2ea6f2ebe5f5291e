/* Turns libpg_query's parse of the canonical text into our tree. Only nodes and fields that are
 * named here pass: anything else that PostgreSQL found in the text fails the analysis. */
#include "parser/sql/syntax.h"

#include "parser/sql/canonical.h"

#include <glib.h>
#include <jansson.h>
#include <pg_query.h>
#include <stdlib.h>
#include <string.h>

/* Bits of PostgreSQL's WindowDef.frameOptions. */
enum {
    FRAME_WRITTEN = 0x1,
    FRAME_ROWS = 0x4,
    FRAME_START_UNBOUNDED = 0x20,
    FRAME_END_UNBOUNDED = 0x100,
    FRAME_START_PRECEDING = 0x800,
    FRAME_END_PRECEDING = 0x1000,
};

struct reader {
    struct analysis *an;
    const struct canonical *canonical;
    const json_t *statements;
    struct syntax_query *result;
    size_t parameters; /* read so far */
};

static struct syntax *read_expression(struct reader *r, const json_t *node);
static struct syntax_query *read_query(struct reader *r, const json_t *select);

static _Noreturn void refuse(struct reader *r, const char *what)
{
    analysis_fail(r->an, FAULT_SYNTAX, "turnout has no Kylin form for %s", what);
}

static const json_t *get(const json_t *object, const char *key)
{
    return json_object_get(object, key);
}

static bool field_is(const json_t *object, const char *key, const char *value)
{
    return g_strcmp0(json_string_value(get(object, key)), value) == 0;
}

/* known lists field names, each between spaces. */
static void allow_fields(struct reader *r, const json_t *object, const char *known)
{
    const char *key;
    json_t *value;

    if (!json_is_object(object))
        refuse(r, "a clause of this statement");
    json_object_foreach ((json_t *)object, key, value) {
        const char *at = strstr(known, key);
        while (at && (at[-1] != ' ' || at[strlen(key)] != ' '))
            at = strstr(at + 1, key);
        if (!at && strcmp(key, "location") != 0)
            refuse(r, "a clause of this statement");
    }
}

static const char *read_name(struct reader *r, const json_t *string)
{
    const char *text =
        json_string_value(json_is_object(string) ? get(get(string, "String"), "sval") : string);
    if (!text || text[0] != 'n' || !g_ascii_isdigit(text[1]))
        analysis_fail(r->an, FAULT_PARSE, "a keyword stands where a name belongs");
    return r->canonical->names.at[strtoul(text + 1, NULL, 10)];
}

static name_list read_names(struct reader *r, const json_t *array)
{
    name_list names = {0};
    for (size_t i = 0; i < json_array_size(array); i++)
        LIST_ADD(r->an, names, read_name(r, json_array_get(array, i)));
    return names;
}

static void read_expressions(struct reader *r, const json_t *array, syntax_list *list)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        LIST_ADD(r->an, *list, read_expression(r, json_array_get(array, i)));
}

static struct syntax *read_optional(struct reader *r, const json_t *node)
{
    return node ? read_expression(r, node) : NULL;
}

static struct syntax *new_node(struct reader *r, enum syntax_kind kind)
{
    struct syntax *node = NEW(r->an, struct syntax);
    node->kind = kind;
    return node;
}

/* first and second may be NULL. */
static struct syntax *new_call(struct reader *r, const char *name, struct syntax *first,
                               struct syntax *second)
{
    struct syntax *call = new_node(r, SYNTAX_CALL);
    call->text = name;
    if (first)
        LIST_ADD(r->an, call->args, first);
    if (second)
        LIST_ADD(r->an, call->args, second);
    return call;
}

static struct syntax *written_as(struct syntax *node, const char *symbol, bool implied)
{
    node->notation = (struct notation){.symbol = symbol, .implied = implied};
    return node;
}

/* For a test that can have a NOT inside it. */
static struct syntax *finish_test(struct reader *r, struct syntax *test, const char *symbol,
                                  bool negated)
{
    written_as(test, symbol, false);
    return negated ? written_as(new_call(r, "not", test, NULL), "NOT", true) : test;
}

static int64_t read_count(struct reader *r, const json_t *node)
{
    struct syntax *number = read_expression(r, node);
    guint64 value;
    if (number->kind != SYNTAX_NUMBER ||
        !g_ascii_string_to_unsigned(number->text, 10, 0, INT64_MAX, &value, NULL))
        refuse(r, "a row count that is not a plain whole number");
    number->counted = true;
    return (int64_t)value;
}

/* Of two parts that were read since `start`, StarRocks gives bound values to the second first. */
static void check_parameter_order(struct reader *r, size_t start, size_t second)
{
    if (start < second && second < r->parameters)
        analysis_fail(r->an, FAULT_SYNTAX, "StarRocks binds these ? marks in another order");
}

static syntax_order_list read_order(struct reader *r, const json_t *array)
{
    syntax_order_list list = {0};

    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *sort = get(json_array_get(array, i), "SortBy");
        allow_fields(r, sort, " node sortby_dir sortby_nulls ");
        struct syntax_order order = {read_expression(r, get(sort, "node")),
                                     field_is(sort, "sortby_dir", "SORTBY_DESC"), NULLS_DEFAULT};
        if (field_is(sort, "sortby_nulls", "SORTBY_NULLS_FIRST"))
            order.nulls = NULLS_FIRST;
        if (field_is(sort, "sortby_nulls", "SORTBY_NULLS_LAST"))
            order.nulls = NULLS_LAST;
        LIST_ADD(r->an, list, order);
    }
    return list;
}

static struct syntax_window *read_window(struct reader *r, const json_t *over)
{
    struct syntax_window *window = NEW(r->an, struct syntax_window);
    json_int_t options = json_integer_value(get(over, "frameOptions"));
    const json_t *start = get(over, "startOffset"), *end = get(over, "endOffset");

    allow_fields(r, over, " partitionClause orderClause frameOptions startOffset endOffset ");
    size_t at_partition = r->parameters;
    read_expressions(r, get(over, "partitionClause"), &window->partition);
    size_t at_order = r->parameters;
    window->order = read_order(r, get(over, "orderClause"));
    check_parameter_order(r, at_partition, at_order);
    window->has_frame = options & FRAME_WRITTEN;
    window->frame.rows = options & FRAME_ROWS;
    if (options & FRAME_START_UNBOUNDED)
        window->frame.start = INT64_MIN;
    else if (start)
        window->frame.start = read_count(r, start) * (options & FRAME_START_PRECEDING ? -1 : 1);
    if (options & FRAME_END_UNBOUNDED)
        window->frame.end = INT64_MAX;
    else if (end)
        window->frame.end = read_count(r, end) * (options & FRAME_END_PRECEDING ? -1 : 1);
    return window;
}

static struct syntax *read_column(struct reader *r, const json_t *column)
{
    struct syntax *node = new_node(r, SYNTAX_NAME);
    const json_t *fields = get(column, "fields");

    if (json_array_size(fields) > COUNT_OF(node->name.parts))
        refuse(r, "a name of more than four parts");
    for (size_t i = 0; i < json_array_size(fields); i++) {
        if (get(json_array_get(fields, i), "A_Star"))
            node->kind = SYNTAX_STAR;
        else
            node->name.parts[node->name.count++] = read_name(r, json_array_get(fields, i));
    }
    return node;
}

static struct syntax *read_literal(struct reader *r, const json_t *param)
{
    struct syntax *literal = r->canonical->literals.at[json_integer_value(get(param, "number"))];

    r->parameters += literal->kind == SYNTAX_PARAMETER;
    return literal;
}

static struct syntax *read_null(struct reader *r, const json_t *constant)
{
    allow_fields(r, constant, " isnull ");
    return new_node(r, SYNTAX_NULL);
}

static struct syntax *read_function(struct reader *r, const json_t *function)
{
    name_list names = read_names(r, get(function, "funcname"));

    allow_fields(r, function, " funcname args over agg_star agg_distinct funcformat ");
    if (names.count != 1)
        refuse(r, "a function of another database");
    char *name = analysis_copy(r->an, names.at[0], strlen(names.at[0]));
    for (char *c = name; *c; c++)
        *c = g_ascii_tolower(*c);
    struct syntax *call = new_call(r, name, NULL, NULL);
    read_expressions(r, get(function, "args"), &call->args);
    call->distinct = get(function, "agg_distinct");
    if (get(function, "over"))
        call->window = read_window(r, get(function, "over"));
    return call;
}

static const struct canonical_operator *operator_of(struct reader *r, const json_t *expr)
{
    return field_is(expr, "kind", "AEXPR_OP")
               ? canonical_operator_at(r->canonical,
                                       (size_t)json_integer_value(get(expr, "location")))
               : NULL;
}

/* Whether expr, or its last operand, has a prefix operator outside any further brackets. */
static bool ends_in_prefixed(struct reader *r, const json_t *expr, size_t depth)
{
    const struct canonical_operator *op = operator_of(r, expr);

    return op && op->depth == depth &&
           (!get(expr, "lexpr") || ends_in_prefixed(r, get(get(expr, "rexpr"), "A_Expr"), depth));
}

/* PostgreSQL has too few levels of precedence to keep these apart. */
static void check_precedence(struct reader *r, const struct canonical_operator *op,
                             const json_t *left_expr)
{
    static const char *const tighter[][2] = {
        {"bitand", "bitor"}, {"bitand", "regexp"}, {"bitor", "regexp"}, {"||", "bitxor"}};
    const struct canonical_operator *left = operator_of(r, left_expr);

    if (!left || left->depth != op->depth)
        return;
    /* In StarRocks alone, || binds tighter than a prefix operator. */
    if (strcmp(op->name, "||") == 0 && ends_in_prefixed(r, left_expr, op->depth))
        refuse(r, "a prefix operator in front of ||");
    for (size_t i = 0; i < COUNT_OF(tighter); i++)
        if (strcmp(op->name, tighter[i][0]) == 0 && strcmp(left->name, tighter[i][1]) == 0)
            refuse(r, "this mix of operators without brackets");
}

static struct syntax *read_operator(struct reader *r, const json_t *expr)
{
    const json_t *symbol = get(json_array_get(get(expr, "name"), 0), "String");
    const json_t *right = get(expr, "rexpr");
    const struct canonical_operator *op = operator_of(r, expr);
    struct syntax *left = read_optional(r, get(expr, "lexpr"));
    bool not_between = field_is(expr, "kind", "AEXPR_NOT_BETWEEN");

    if (op) {
        check_precedence(r, op, get(get(expr, "lexpr"), "A_Expr"));
        return written_as(new_call(r, op->name, left, read_expression(r, right)), op->symbol,
                          false);
    }
    if (field_is(expr, "kind", "AEXPR_LIKE"))
        return finish_test(r, new_call(r, "like", left, read_expression(r, right)), "LIKE",
                           field_is(symbol, "sval", "!~~"));

    bool in = field_is(expr, "kind", "AEXPR_IN");
    if (!in && !not_between && !field_is(expr, "kind", "AEXPR_BETWEEN"))
        refuse(r, "an operator of this statement");
    struct syntax *call = new_call(r, in ? "in" : "between", left, NULL);
    read_expressions(r, get(get(right, "List"), "items"), &call->args);
    return finish_test(r, call, in ? "IN" : "BETWEEN",
                       not_between || field_is(symbol, "sval", "<>"));
}

static struct syntax *read_logic(struct reader *r, const json_t *expr)
{
    bool all = field_is(expr, "boolop", "AND_EXPR"), any = field_is(expr, "boolop", "OR_EXPR");
    struct syntax *call = new_call(r, all ? "and" : any ? "or" : "not", NULL, NULL);

    read_expressions(r, get(expr, "args"), &call->args);
    /* PostgreSQL gives NOT IN (query) as the NOT of an IN, and both mean the same to StarRocks. */
    return written_as(call,
                      all   ? "AND"
                      : any ? "OR"
                            : "NOT",
                      !all && !any && call->args.at[0]->query);
}

static struct syntax *read_null_test(struct reader *r, const json_t *test)
{
    return finish_test(r, new_call(r, "is null", read_expression(r, get(test, "arg")), NULL),
                       "IS NULL", field_is(test, "nulltesttype", "IS_NOT_NULL"));
}

static struct syntax *read_case(struct reader *r, const json_t *expr)
{
    struct syntax *call = new_call(r, "case", NULL, NULL);
    struct syntax *subject = read_optional(r, get(expr, "arg"));
    struct syntax *otherwise = read_optional(r, get(expr, "defresult"));

    for (size_t i = 0; i < json_array_size(get(expr, "args")); i++) {
        const json_t *when = get(json_array_get(get(expr, "args"), i), "CaseWhen");
        struct syntax *condition = read_expression(r, get(when, "expr"));
        LIST_ADD(r->an, call->args,
                 subject ? written_as(new_call(r, "case =", subject, condition), NULL, true)
                         : condition);
        LIST_ADD(r->an, call->args, read_expression(r, get(when, "result")));
    }
    LIST_ADD(r->an, call->args,
             otherwise ? otherwise : written_as(new_node(r, SYNTAX_NULL), NULL, true));
    return written_as(call, "CASE", false);
}

static struct syntax *read_subquery(struct reader *r, const json_t *link)
{
    struct syntax *node = new_node(r, SYNTAX_SUBQUERY);
    size_t at_operand = r->parameters;

    if (field_is(link, "subLinkType", "ANY_SUBLINK") && !get(link, "operName"))
        LIST_ADD(r->an, node->args, read_expression(r, get(link, "testexpr")));
    else if (!field_is(link, "subLinkType", "EXPR_SUBLINK"))
        refuse(r, "an EXISTS or ALL subquery");
    size_t at_query = r->parameters;
    node->query = read_query(r, get(get(link, "subselect"), "SelectStmt"));
    check_parameter_order(r, at_operand, at_query);
    return written_as(node, node->args.count ? "IN" : NULL, false);
}

static struct syntax *read_expression(struct reader *r, const json_t *node)
{
    static const struct {
        const char *tag;
        struct syntax *(*read)(struct reader *r, const json_t *body);
    } readers[] = {
        {"ColumnRef", read_column},  {"ParamRef", read_literal}, {"A_Expr", read_operator},
        {"FuncCall", read_function}, {"BoolExpr", read_logic},   {"NullTest", read_null_test},
        {"CaseExpr", read_case},     {"SubLink", read_subquery}, {"A_Const", read_null},
    };

    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (get(node, readers[i].tag))
            return readers[i].read(r, get(node, readers[i].tag));
    refuse(r, "an expression of this statement");
}

static struct syntax_from *read_from(struct reader *r, const json_t *node)
{
    struct syntax_from *from = NEW(r->an, struct syntax_from);
    const json_t *table = get(node, "RangeVar"), *derived = get(node, "RangeSubselect");
    const json_t *join = get(node, "JoinExpr"), *alias = get(table ? table : derived, "alias");

    if (table) {
        static const char *const parts[] = {"catalogname", "schemaname", "relname"};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (get(table, parts[i]))
                from->table.parts[from->table.count++] = read_name(r, get(table, parts[i]));
        if (get(alias, "colnames"))
            refuse(r, "a list after a table's name");
    } else if (derived) {
        from->query = read_query(r, get(get(derived, "subquery"), "SelectStmt"));
    } else if (join) {
        allow_fields(r, join, " jointype larg rarg quals usingClause ");
        from->join = field_is(join, "jointype", "JOIN_INNER")   ? JOIN_INNER
                     : field_is(join, "jointype", "JOIN_LEFT")  ? JOIN_LEFT
                     : field_is(join, "jointype", "JOIN_RIGHT") ? JOIN_RIGHT
                                                                : JOIN_FULL;
        from->left = read_from(r, get(join, "larg"));
        from->right = read_from(r, get(join, "rarg"));
        from->on = read_optional(r, get(join, "quals"));
        from->using = read_names(r, get(join, "usingClause"));
    } else {
        refuse(r, "a table function");
    }
    if (alias) {
        from->alias = read_name(r, get(alias, "aliasname"));
        from->column_names = read_names(r, get(alias, "colnames"));
    }
    return from;
}

static void read_select(struct reader *r, const json_t *select, struct syntax_query *query)
{
    const json_t *targets = get(select, "targetList"), *froms = get(select, "fromClause");
    const json_t *distinct = get(select, "distinctClause");

    if (!targets || json_object_size(json_array_get(distinct, 0)))
        analysis_fail(r->an, FAULT_PARSE, "the select list is malformed");
    if (json_array_size(froms) > SYNTAX_MAX_DEPTH)
        analysis_fail(r->an, FAULT_COMPLEX, "FROM lists more than %d tables", SYNTAX_MAX_DEPTH);
    query->distinct = distinct;
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *target = get(json_array_get(targets, i), "ResTarget");
        struct syntax_item item = {read_expression(r, get(target, "val")), NULL};
        if (get(target, "name"))
            item.alias = read_name(r, get(target, "name"));
        LIST_ADD(r->an, query->items, item);
    }
    for (size_t i = 0; i < json_array_size(froms); i++) {
        struct syntax_from *next = read_from(r, json_array_get(froms, i));
        if (query->from) {
            struct syntax_from *comma = NEW(r->an, struct syntax_from);
            *comma = (struct syntax_from){.join = JOIN_INNER, .left = query->from, .right = next};
            next = comma;
        }
        query->from = next;
    }
    query->where = read_optional(r, get(select, "whereClause"));
    read_expressions(r, get(select, "groupClause"), &query->group);
    query->having = read_optional(r, get(select, "havingClause"));
}

/* Of an expression, in the canonical text. 0 if it is NULL. */
static json_int_t location_of(const json_t *node)
{
    const json_t *body = json_object_iter_value(json_object_iter((json_t *)node));

    return json_integer_value(get(body, "location"));
}

static struct syntax_query *read_query(struct reader *r, const json_t *select)
{
    struct syntax_query *query = NEW(r->an, struct syntax_query);
    const json_t *ctes = get(get(select, "withClause"), "ctes");

    query->canonical = r->canonical;
    allow_fields(r, select,
                 " withClause op all larg rarg distinctClause targetList fromClause whereClause "
                 "groupClause havingClause sortClause limitCount limitOffset limitOption "
                 "lockingClause ");
    for (size_t i = 0; i < json_array_size(ctes); i++) {
        const json_t *cte = get(json_array_get(ctes, i), "CommonTableExpr");
        LIST_ADD(r->an, query->ctes,
                 ((struct syntax_cte){read_name(r, get(cte, "ctename")),
                                      read_names(r, get(cte, "aliascolnames")),
                                      read_query(r, get(get(cte, "ctequery"), "SelectStmt"))}));
    }
    size_t at_body = r->parameters;
    if (field_is(select, "op", "SETOP_NONE")) {
        read_select(r, select, query);
    } else {
        query->set = field_is(select, "op", "SETOP_INTERSECT") ? SET_INTERSECT
                     : field_is(select, "op", "SETOP_EXCEPT")  ? SET_EXCEPT
                     : get(select, "all")                      ? SET_UNION_ALL
                                                               : SET_UNION;
        if (get(select, "all") && query->set != SET_UNION_ALL)
            refuse(r, "this set operation");
        query->bracketed = get(select, "lockingClause");
        query->left = read_query(r, get(select, "larg"));
        query->right = read_query(r, get(select, "rarg"));
    }
    size_t at_order = r->parameters;
    query->order = read_order(r, get(select, "sortClause"));
    check_parameter_order(r, at_body, at_order);
    const json_t *limit = get(select, "limitCount");
    const json_t *sort = get(json_array_get(get(select, "sortClause"), 0), "SortBy");
    /* PostgreSQL reads (... LIMIT 1) ORDER BY a as if it were sorted first. */
    if (limit && location_of(limit) < location_of(get(sort, "node")))
        refuse(r, "an ORDER BY after a LIMIT");
    query->limit = limit ? read_count(r, limit) : -1;
    query->offset = get(select, "limitOffset") ? read_count(r, get(select, "limitOffset")) : 0;
    return query;
}

static void read_statement(void *arg)
{
    struct reader *r = arg;
    const json_t *select = get(get(json_array_get(r->statements, 0), "stmt"), "SelectStmt");

    if (!select)
        analysis_fail(r->an, FAULT_PARSE, "turnout's parser cannot read the statement as a query");
    r->result = read_query(r, select);
}

struct syntax_query *syntax_parse_tokens(struct analysis *an, token_list tokens,
                                         struct syntax_dialect dialect)
{
    struct reader r = {.an = an, .canonical = canonical_make(an, tokens, dialect)};
    PgQueryParseResult parsed = pg_query_parse(r.canonical->text.at);
    json_t *tree = parsed.error ? NULL : json_loads(parsed.parse_tree, 0, NULL);

    pg_query_free_parse_result(parsed);
    r.statements = get(tree, "stmts");
    bool read = analysis_try(an, read_statement, &r);
    json_decref(tree);
    if (!read)
        analysis_fail(an, an->fault, "%s", an->detail.text);
    return r.result;
}

struct syntax_query *syntax_parse(struct analysis *an, const char *sql, size_t len,
                                  struct syntax_dialect dialect)
{
    return syntax_parse_tokens(an, canonical_tokens(an, sql, len, dialect), dialect);
}

static const struct syntax *parse_definition(struct analysis *an, const char *definition)
{
    const char *sql = analysis_printf(an, "SELECT (%s\n)", definition);
    struct syntax_dialect dialect = {.pipes_concatenate = true, .quoted_names = true};
    const struct syntax_query *query = syntax_parse(an, sql, strlen(sql), dialect);

    if (query->items.count != 1 || query->from)
        analysis_fail(an, FAULT_PARSE, "a computed column is not one expression");
    return query->items.at[0].value;
}

/* Kylin's names ignore case, and may start with a database. */
static void to_alias_and_column(struct syntax *node)
{
    struct syntax_name *name = &node->name;

    if (node->kind == SYNTAX_NAME && name->count > 1) {
        *name =
            (struct syntax_name){{name->parts[name->count - 2], name->parts[name->count - 1]}, 2};
        for (char *c = (char *)name->parts[0]; *c; c++)
            *c = g_ascii_toupper(*c);
    }
    /* CASE x WHEN ... shares x among its conditions; the first is enough to look at. */
    for (size_t i = 0; i < node->args.count; i++) {
        struct syntax *arg = node->args.at[i];
        bool shares = i && arg->notation.implied && arg->args.count == 2;
        to_alias_and_column(shares ? arg->args.at[1] : arg);
    }
}

struct computed {
    struct analysis an;
    const char *definition;
    const struct syntax *parsed;
};

static void parse_computed(void *arg)
{
    struct computed *c = arg;

    c->parsed = parse_definition(&c->an, c->definition);
    to_alias_and_column((struct syntax *)c->parsed);
}

const struct syntax *syntax_try_computed(struct arena *arena, const char *definition)
{
    struct computed c = {.an.arena = arena, .definition = definition};

    return analysis_try(&c.an, parse_computed, &c) ? c.parsed : NULL;
}
