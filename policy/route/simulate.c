#include "policy/route/simulate.h"

#include <string.h>

#define DIGITS "0123456789"

static enum sql_type_id guess_type(const char *text)
{
    const char *digits = text + (*text == '-'), *rest = digits + strspn(digits, DIGITS);

    if (rest == digits || (*digits == '0' && rest - digits > 1))
        return SQL_TYPE_STRING;
    if (!*rest)
        return SQL_TYPE_INTEGER;
    return *rest == '.' && rest[1] && !rest[1 + strspn(rest + 1, DIGITS)] ? SQL_TYPE_DECIMAL
                                                                          : SQL_TYPE_STRING;
}

/* The history keeps no types. What looks like a number is taken for one, unless that cannot be. */
void simulate_bind(struct simulation *s, const json_t *values)
{
    size_t count = s->request.parameter_count = json_array_size(values);
    struct sql_parameter *parameters = g_new0(struct sql_parameter, count);
    bool numbers = false;

    s->request.parameters = parameters;
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(values, i));
        parameters[i] = text ? (struct sql_parameter){guess_type(text), text, strlen(text)}
                             : (struct sql_parameter){SQL_TYPE_NULL, "", 0};
        numbers |= text && parameters[i].type != SQL_TYPE_STRING;
    }

    struct plan *plan = numbers && s->request.sources ? plan_make(&s->request) : NULL;
    for (size_t i = 0; plan && plan->verdict.reason == REASON_UNSUPPORTED_TYPE && i < count; i++)
        if (parameters[i].type != SQL_TYPE_NULL)
            parameters[i].type = SQL_TYPE_STRING;
    plan_free(plan);
}

void simulate_start(struct simulation *s)
{
    s->session = (struct session_state){
        .starrocks = true,
        .catalog = s->catalog && *s->catalog ? s->catalog : "default_catalog",
        .database = s->database ? s->database : "",
        .time_zone = "UTC",
        .sql_mode = "",
        .dialect = "",
        .select_limit = -1,
    };
    statement_scan(&s->statement,
                   &(struct statement_request){.sql = s->request.sql,
                                               .len = strlen(s->request.sql),
                                               .place = {s->session.catalog, s->session.database},
                                               .fingerprints = true});
    s->request.sql = s->statement.sql; /* without EXPLAIN ROUTE */
    s->request.sql_len = s->statement.len;
    s->request.session = &s->session;
    s->caller.statement = &s->statement;
    s->caller.sources = s->request.sources;
}

void simulate_clear(struct simulation *s)
{
    expansion_clear(&s->views);
    statement_clear(&s->statement);
    g_free((void *)s->request.parameters);
}

static void look_up_tables(const struct simulation *s, struct route *r)
{
    const struct statement *statement = route_statement(r);

    r->facts.tables = g_new0(struct route_table, statement->use_count);
    for (size_t i = 0; i < statement->use_count; i++) {
        r->facts.tables[i].settled = true;
        if (route_wants_table(r, i))
            s->look_up_table(s, &statement->uses[i], &r->facts.tables[i].facts);
    }
}

struct plan *simulate_route(const struct simulation *s, struct route *r)
{
    static const struct queue_limits no_queues[QUEUE_BUILT_IN];
    static const struct ruleset no_rules = {.queues = no_queues, .queue_count = QUEUE_BUILT_IN};
    const struct plan_request *request = &s->request;
    struct plan *made = NULL;

    *r = (struct route){
        .in = {.purpose = ROUTE_TO_EXPLAIN,
               .statement = &s->statement,
               .parameters = request->parameters,
               .parameter_count = request->parameter_count,
               .caller = s->caller,
               .session.variables.route =
                   s->overridden ? STATEMENT_ROUTE_STARROCKS : STATEMENT_ROUTE_AUTO,
               .ruleset = s->ruleset ? s->ruleset : &no_rules,
               .has_kylin = !s->lacks_kylin,
               .has_guards = s->look_up_table != NULL},
        .facts = {.sources = request->sources, .session = request->session, .plan = s->known_plan},
    };
    for (enum route_fact fact; (fact = route_decide(r)); route_learn(r, fact)) {
        if (fact == FACT_SESSION) {
            r->facts.failure.reason = s->obstacle;
        } else if (fact == FACT_PLAN && !s->known_plan) {
            r->facts.plan = made = route_plan(r, *request);
        } else if (fact == FACT_VIEWS || fact == FACT_RECENT_VIEWS) {
            r->facts.views = s->views;
        } else if (fact == FACT_TABLES) {
            look_up_tables(s, r);
        } else if (fact == FACT_ACCESS) {
            r->facts.access.use = r->subject;
            r->facts.access.granted = true;
        }
    }
    g_clear_pointer(&r->facts.tables, g_free);
    return made;
}
