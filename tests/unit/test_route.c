#include "policy/route/simulate.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/plan_support.h"
#include "tests/unit/policy_support.h"
#include "tests/unit/source_support.h"

#define COVERED "SELECT shop, SUM(price) FROM sales GROUP BY shop"
#define UNCOVERED "SELECT note, SUM(price) FROM sales GROUP BY note"
#define SPLIT "SELECT shop, HEX(SUM(price)) FROM sales GROUP BY shop"
#define OTHER "SELECT id FROM other"
#define LAKE "SELECT id FROM lake.s.events"

#define RULE(match, action) "{'name': 'r', 'match': {" match "}, 'action': {" action "}}"
#define ALWAYS(action) "'rules': [" RULE("", action) "]"
#define ON_MODEL(action) "'rules': [" RULE("'model': ['sales']", action) "]"
#define GUARD(action) "'guards': {'wide': {'action': '" action "', 'columns': 2}}"
#define ALL_QUEUES                                                                                 \
    "'queues': [{'name': 'user', 'max_running': 1}, {'name': 'starrocks', 'max_running': 1}, "     \
    "{'name': 'slow', 'max_running': 1}]"

/* The facts that are asked for on the way to a plan, to a passed probe, and to Kylin. */
#define PLANNED "scope sources session plan"
#define PROBED PLANNED " probe blacklist"
#define PROBED_SPLIT PLANNED " backoff probe blacklist"
#define ASKED PROBED " cached breaker shared kylin: again answer"
#define ASKED_AS_REQUIRED PROBED " permission cached breaker shared kylin: again answer"
#define CONFIRMED " permission versions"
#define ASKED_SPLIT PROBED_SPLIT " breaker kylin: again parts permission"

static const char *const fact_names[FACT_COUNT] = {
    [FACT_SCOPE] = "scope",           [FACT_SOURCES] = "sources",
    [FACT_VIEWS] = "views",           [FACT_LIMITS] = "limits",
    [FACT_SESSION] = "session",       [FACT_PLAN] = "plan",
    [FACT_SPLIT_BACKOFF] = "backoff", [FACT_PROBE] = "probe",
    [FACT_BLACKLIST] = "blacklist",   [FACT_CACHED_ANSWER] = "cached",
    [FACT_CACHED_TABLES] = "peek",    [FACT_ADAPTIVE] = "adaptive",
    [FACT_BREAKER] = "breaker",       [FACT_SHARED_ANSWER] = "shared",
    [FACT_BREAKER_AGAIN] = "again",   [FACT_ANSWER] = "answer",
    [FACT_SPLIT_PARTS] = "parts",     [FACT_PERMISSION] = "permission",
    [FACT_VERSIONS] = "versions",     [FACT_RELEASE] = "release",
    [FACT_TABLES] = "tables",         [FACT_ACCESS] = "access",
};

/* How things stand around a statement. With all of it zero, everything goes well. */
struct world {
    const char *policy; /* the members of its object */
    int purpose;
    struct route_session session;
    bool no_kylin, no_models, no_session, prepared_otherwise, ascii_only, plain_strings;
    bool split_backoff, slower, breaker_open, unreadable, split_fails;
    enum route_fact answered_by, fails_at, cancelled_at;
    enum reason failure;
    const char *full, *slow; /* queues */
};

struct row {
    const char *sql;
    struct world world;
    const char *facts, *route; /* as run() writes them */
};

struct run {
    const struct world *world;
    struct ruleset *ruleset;
    struct statement statement;
    struct route route;
    GString *facts;
};

static struct sources *sources;
static struct session_state session;

static void scan(struct statement *statement, const char *sql, bool plain_strings)
{
    statement_scan(statement, &(struct statement_request){.sql = sql,
                                                          .len = strlen(sql),
                                                          .place = {"default_catalog", "s"},
                                                          .plain_strings = plain_strings});
}

/* Every table is wide, and those of the catalog `lake` are read through Java. */
static void look_up_table(const struct simulation *simulation, const struct statement_use *use,
                          struct table_facts *facts)
{
    (void)simulation;
    *facts =
        table_facts_of_catalog(strcmp(use->catalog, "lake") ? "Internal" : "Paimon", use->table);
    facts->columns = 6;
}

static void supply_tables(struct route *r)
{
    if (!r->facts.tables)
        r->facts.tables = g_new0(struct route_table, r->in.statement->use_count);
    for (size_t i = 0; i < r->in.statement->use_count; i++) {
        if (route_wants_table(r, i)) {
            r->facts.tables[i].settled = true;
            look_up_table(NULL, &r->in.statement->uses[i], &r->facts.tables[i].facts);
        }
    }
}

static void supply(struct run *run, enum route_fact fact)
{
    const struct world *w = run->world;
    struct route *r = &run->route;
    struct route_facts *f = &r->facts;
    const char *queue = run->ruleset->queues[r->queue].name;

    route_learn(r, fact);
    f->answered |= fact == w->answered_by || fact == FACT_ANSWER;
    switch (fact) {
    case FACT_SOURCES:
        f->sources = w->no_models ? NULL : sources;
        break;
    case FACT_QUEUE_PLACE:
        f->places[r->queue] = !g_strcmp0(queue, w->full)   ? PLACE_QUEUE_FULL
                              : !g_strcmp0(queue, w->slow) ? PLACE_TIMED_OUT
                                                           : PLACE_HELD;
        break;
    case FACT_SESSION:
        f->session = w->no_session ? NULL : &session;
        f->ascii_only = w->ascii_only;
        f->prepared_otherwise = w->prepared_otherwise;
        break;
    case FACT_PLAN:
        f->plan = route_plan(r, (struct plan_request){.split_rows = 100});
        break;
    case FACT_SPLIT_BACKOFF:
        f->split_failure = w->split_backoff ? REASON_SPLIT_TOO_LARGE : REASON_COVERED;
        break;
    case FACT_ADAPTIVE:
        f->choice.side = w->slower ? ADAPTIVE_STARROCKS : ADAPTIVE_ACCELERATED;
        break;
    case FACT_BREAKER:
        f->breaker = w->breaker_open ? BREAKER_DENIED : BREAKER_PASSED;
        break;
    case FACT_RELEASE:
        f->breaker = BREAKER_DENIED;
        memset(f->places, PLACE_NONE, QUEUE_BUILT_IN);
        break;
    case FACT_CACHED_TABLES:
        route_learn(r, FACT_RECENT_VIEWS);
        supply_tables(r);
        break;
    case FACT_TABLES:
        supply_tables(r);
        break;
    case FACT_ACCESS:
        f->access.use = r->subject;
        f->access.granted = !w->unreadable;
        break;
    default:
        break;
    }
}

/* Notes each fact by its name, and a place in a queue as `name:`. */
static void decide(struct run *run)
{
    struct route *r = &run->route;

    for (enum route_fact fact; (fact = route_decide(r));) {
        assert_int_equal(route_decide(r), fact);
        assert_true(run->facts->len < 1000);
        if (fact == FACT_QUEUE_PLACE)
            g_string_append_printf(run->facts, " %s:", run->ruleset->queues[r->queue].name);
        else if (fact != FACT_RECENT_VIEWS) /* nearly every query asks for it */
            g_string_append_printf(run->facts, " %s", fact_names[fact]);
        if (fact == run->world->cancelled_at)
            r->facts.cancelled = true;
        else if (fact == run->world->fails_at)
            r->facts.failure.reason = run->world->failure;
        else
            supply(run, fact);
    }
    assert_int_equal(route_decide(r), FACT_NONE);
}

static void run_start(struct run *run, const char *sql, const struct world *world)
{
    g_autofree char *policy = g_strdup_printf("{%s}", world->policy ? world->policy : "");

    *run = (struct run){world, policy_of(policy), .facts = g_string_new("")};
    scan(&run->statement, sql, world->plain_strings);
    run->route.in = (struct route_input){.purpose = world->purpose,
                                         .statement = &run->statement,
                                         .caller.user = "ann",
                                         .session = world->session,
                                         .ruleset = run->ruleset,
                                         .has_kylin = !world->no_kylin,
                                         .has_guards = true};
    decide(run);
    if (world->split_fails && run->route.engine == ROUTE_SPLIT) {
        g_string_append(run->facts, " |");
        run->route.facts.failure.reason = REASON_SPLIT_FAILED;
        decide(run);
    }
}

static void run_clear(struct run *run)
{
    plan_free(run->route.facts.plan);
    g_free(run->route.facts.tables);
    statement_clear(&run->statement);
    ruleset_unref(run->ruleset);
    g_string_free(run->facts, TRUE);
}

/* The engine, the reason, any rule, and what the client hears of a guard. */
static char *describe(const struct route *r)
{
    const char *rule = route_rule_name(r);

    return g_strdup_printf("%s %s%s%s%s%s", route_engine_name(r->engine),
                           reason_code(r->verdict.reason), rule ? " " : "", rule ? rule : "",
                           r->denied ? " denied" : "", r->warning ? " warned" : "");
}

static void expect(const struct row *rows, size_t count)
{
    size_t wrong = 0;

    for (size_t i = 0; i < count; i++) {
        struct run run;
        run_start(&run, rows[i].sql, &rows[i].world);
        g_autofree char *route = describe(&run.route);
        const char *facts = run.facts->str + (run.facts->len > 0);
        if (strcmp(facts, rows[i].facts) != 0 || strcmp(route, rows[i].route) != 0) {
            print_error("row %zu, %s\n  asked %s\n  gave %s\n", i, rows[i].sql, facts, route);
            wrong++;
        }
        run_clear(&run);
    }
    assert_int_equal(wrong, 0);
}

static void test_most_statements_need_no_question(void **state)
{
    static const struct row rows[] = {
        {OTHER, {0}, "scope sources", "starrocks no_model"},
        {OTHER,
         {.policy = "'guards': {'jni': {'action': 'off'}, 'wide': {'action': 'off'}}"},
         "sources",
         "starrocks no_model"},
        {"SELECT sales FROM other", {0}, "scope sources", "starrocks no_model"},
        {"SHOW TABLES", {0}, "scope", "starrocks not_a_query"},
        {"SELECT 1; " COVERED, {0}, "scope", "starrocks multi_statement"},
        {"/* turnout:starrocks */ " COVERED, {0}, "scope", "starrocks override"},
        {COVERED,
         {.session.variables.route = STATEMENT_ROUTE_STARROCKS},
         "scope",
         "starrocks override"},
        {COVERED, {.no_kylin = true}, "scope", "starrocks kylin_not_configured"},
        {COVERED, {.no_models = true}, "scope sources", "starrocks catalog_unavailable"},
    };
    (void)state;
    expect(rows, COUNT_OF(rows));
}

static void test_the_session_can_keep_a_query_from_kylin(void **state)
{
    static const char kept[] = "starrocks session_state";
    static const struct row rows[] = {
        {COVERED, {.session.in_transaction = true}, "scope sources", kept},
        {COVERED, {.session.any_temporary = true}, "scope sources", kept},
        {COVERED, {.session.wants_cursor = true}, "scope sources", kept},
        {"SELECT FOUND_ROWS() FROM sales", {0}, "scope sources", kept},
        {COVERED, {.no_session = true}, "scope sources session", kept},
        {COVERED, {.prepared_otherwise = true}, "scope sources session", kept},
        {COVERED " /* é */", {.ascii_only = true}, "scope sources session", kept},
        {COVERED " /* \xe9 */", {0}, "scope sources session", kept},
    };
    (void)state;
    expect(rows, COUNT_OF(rows));
}

static void test_the_way_to_kylin_and_back(void **state)
{
    static const struct row rows[] = {
        {COVERED, {0}, ASKED CONFIRMED, "kylin covered"},
        {COVERED,
         {.fails_at = FACT_PERMISSION, .failure = REASON_PROBE_FAILED},
         ASKED " permission release",
         "starrocks probe_failed"},
        {COVERED,
         {.answered_by = FACT_CACHED_ANSWER,
          .fails_at = FACT_VERSIONS,
          .failure = REASON_SOURCE_CHANGED},
         PROBED " cached" CONFIRMED,
         "starrocks source_changed"},
        {COVERED, {.answered_by = FACT_CACHED_ANSWER}, PROBED " cached" CONFIRMED, "kylin covered"},
        {COVERED,
         {.answered_by = FACT_SHARED_ANSWER},
         PROBED " cached breaker shared" CONFIRMED,
         "kylin covered"},
        {UNCOVERED, {0}, PLANNED, "starrocks missing_dimension"},
        {COVERED,
         {.fails_at = FACT_PROBE, .failure = REASON_PROBE_FAILED},
         PLANNED " probe",
         "starrocks probe_failed"},
        {COVERED,
         {.fails_at = FACT_BLACKLIST, .failure = REASON_BLACKLIST},
         PROBED,
         "starrocks blacklist"},
        {COVERED,
         {.fails_at = FACT_ANSWER, .failure = REASON_KYLIN_TIMEOUT},
         ASKED " release",
         "starrocks kylin_timeout"},
        {COVERED, {.breaker_open = true}, PROBED " cached breaker", "starrocks breaker_open"},
        {COVERED,
         {.full = "kylin"},
         PROBED " cached breaker shared kylin: release",
         "starrocks kylin_busy"},
        {COVERED,
         {.policy = "'routing': {'mode': 'adaptive'}", .slower = true},
         PROBED " cached peek adaptive",
         "starrocks adaptive"},
        {COVERED,
         {.policy = "'routing': {'mode': 'adaptive'}, " GUARD("queue"), .slower = true},
         PROBED " cached peek breaker shared kylin: again answer" CONFIRMED,
         "kylin covered"},
        {COVERED, {.cancelled_at = FACT_ANSWER}, ASKED, "none cancelled"},
        {SPLIT, {0}, ASKED_SPLIT " release", "split split_finish"},
        {SPLIT, {.split_fails = true}, ASKED_SPLIT " release |", "starrocks split_failed"},
        {SPLIT, {.split_backoff = true}, PLANNED " backoff", "starrocks split_too_large"},
        {SPLIT " ORDER BY HEX('\\'; USE a; -- '), shop",
         {.plain_strings = true},
         PROBED_SPLIT,
         "starrocks session_state"},
        {SPLIT,
         {.policy = "'routing': {'split': false}"},
         PLANNED,
         "starrocks unsupported_function"},
    };
    (void)state;
    expect(rows, COUNT_OF(rows));
}

static void test_a_reason_is_told_only_after_the_probe(void **state)
{
    static const struct row rows[] = {
        {"/* turnout:kylin */ " UNCOVERED, {0}, PLANNED " probe", "none missing_dimension"},
        {"/* turnout:kylin */ " OTHER, {0}, PLANNED " probe", "none no_model"},
        {"/* turnout:kylin */ " SPLIT, {0}, PLANNED " probe", "none unsupported_function"},
        {"/* turnout:kylin */ SELECT 1", {0}, "scope sources", "starrocks no_model"},
        {"/* turnout:kylin */ " UNCOVERED,
         {.fails_at = FACT_PROBE, .failure = REASON_PROBE_FAILED},
         PLANNED " probe",
         "none probe_failed"},
        {OTHER, {.purpose = ROUTE_TO_EXPLAIN}, PLANNED " probe", "starrocks no_model"},
        {COVERED, {.purpose = ROUTE_TO_EXPLAIN}, PROBED CONFIRMED, "kylin covered"},
        {SPLIT, {.purpose = ROUTE_TO_EXPLAIN}, PROBED_SPLIT " permission", "split split_finish"},
        {SPLIT,
         {.purpose = ROUTE_TO_EXPLAIN, .split_backoff = true},
         PLANNED " backoff probe",
         "starrocks split_too_large"},
    };
    (void)state;
    expect(rows, COUNT_OF(rows));
}

static void test_rules(void **state)
{
    static const struct row rows[] = {
        {COVERED, {.policy = ALWAYS("'refuse': 'no'")}, "scope", "none refused r"},
        {COVERED, {.policy = ON_MODEL("'refuse': 'no'")}, "scope sources", "none refused r"},
        {COVERED,
         {.policy = ALWAYS("'refuse': 'no'"), .purpose = ROUTE_TO_PREPARE},
         "scope",
         "none refused r"},
        {COVERED,
         {.policy = ALWAYS("'require': 'kylin', 'row_limit': 1"), .purpose = ROUTE_TO_PREPARE},
         "scope sources session",
         "starrocks not_a_query r"},
        {OTHER, {.purpose = ROUTE_TO_PREPARE}, "scope sources", "starrocks not_a_query"},
        {OTHER,
         {.policy = ALWAYS("'time_limit': '1s'")},
         "scope limits sources",
         "starrocks no_model r"},
        {COVERED, {.policy = ALWAYS("'prefer': 'starrocks'")}, "scope", "starrocks rule r"},
        {"/* turnout:kylin */ " COVERED,
         {.policy = ALWAYS("'prefer': 'starrocks'")},
         ASKED_AS_REQUIRED " versions",
         "kylin covered r"},
        {"/* turnout:kylin */ " COVERED,
         {.policy = ALWAYS("'require': 'starrocks'")},
         "scope",
         "none rule r"},
        {"/* turnout:starrocks */ " COVERED,
         {.policy = ALWAYS("'require': 'kylin'")},
         "scope",
         "none refused r"},
        {UNCOVERED,
         {.policy = ALWAYS("'require': 'kylin'")},
         PLANNED " probe",
         "none missing_dimension r"},
        {"SELECT 1; " COVERED,
         {.policy = ALWAYS("'require': 'kylin'")},
         "scope",
         "none multi_statement r"},
        {COVERED,
         {.policy = ALWAYS("'require': 'kylin'"),
          .fails_at = FACT_ANSWER,
          .failure = REASON_KYLIN_ERROR},
         ASKED_AS_REQUIRED " release",
         "none kylin_error r"},
        {COVERED,
         {.policy = ON_MODEL("'require': 'starrocks'")},
         "scope sources sources session plan probe blacklist",
         "starrocks rule r"},
        {UNCOVERED,
         {.policy = ON_MODEL("'require': 'starrocks'")},
         "scope sources sources session plan",
         "starrocks missing_dimension r"},
    };
    (void)state;
    expect(rows, COUNT_OF(rows));
}

static void test_queues_are_taken_in_one_order(void **state)
{
    static const char policy[] = ALL_QUEUES ", " ALWAYS("'queue': 'slow'") ", " GUARD("queue");
    static const struct row rows[] = {
        {"SELECT * FROM lake.s.events",
         {.policy = policy},
         "scope slow: sources tables jni: wide: user: starrocks:",
         "starrocks no_model r"},
        {COVERED,
         {.policy = ALL_QUEUES, .fails_at = FACT_ANSWER, .failure = REASON_KYLIN_ERROR},
         PROBED " breaker user: shared kylin: again answer release user: starrocks:",
         "starrocks kylin_error"},
        {SPLIT,
         {.policy = ALL_QUEUES ", " GUARD("queue"), .split_fails = true},
         PROBED_SPLIT
         " breaker user: kylin: again parts permission release user: starrocks: | release tables "
         "wide: user: starrocks:",
         "starrocks split_failed (wide)"},
        {"SET a = 1", {.policy = policy}, "scope", "starrocks not_a_query"},
        {OTHER,
         {.policy = policy, .purpose = ROUTE_TO_EXPLAIN},
         PLANNED " probe",
         "starrocks no_model r"},
        {OTHER, {.policy = policy, .full = "slow"}, "scope slow:", "none queue_full r"},
        {OTHER,
         {.policy = ALL_QUEUES, .slow = "starrocks"},
         "scope sources user: starrocks:",
         "none queue_timeout"},
        {COVERED,
         {.policy = ALL_QUEUES, .full = "user"},
         PROBED " breaker user:",
         "none queue_full"},
    };
    (void)state;
    expect(rows, COUNT_OF(rows));
}

static void test_a_guard_speaks_only_to_who_may_read_the_table(void **state)
{
    static const char asked[] = PLANNED " tables access", exact[] = PLANNED " views tables access",
                      turned[] = "scope sources tables jni: access";
    static const struct row rows[] = {
        {UNCOVERED, {.policy = GUARD("refuse")}, exact, "none guard_refused (wide)"},
        {UNCOVERED,
         {.policy = GUARD("refuse"), .unreadable = true},
         exact,
         "none missing_dimension (wide) denied"},
        {UNCOVERED, {.policy = GUARD("warn")}, asked, "starrocks missing_dimension (wide) warned"},
        {UNCOVERED,
         {.policy = GUARD("warn"), .unreadable = true},
         asked,
         "starrocks missing_dimension (wide)"},
        {LAKE, {.full = "jni"}, turned, "none queue_full (jni)"},
        {LAKE, {.full = "jni", .unreadable = true}, turned, "none no_model (jni) denied"},
        {UNCOVERED,
         {.policy = GUARD("refuse"), .purpose = ROUTE_TO_EXPLAIN, .unreadable = true},
         PLANNED " probe views tables access",
         "starrocks missing_dimension (wide)"},
        {COVERED, {.policy = GUARD("refuse")}, ASKED CONFIRMED, "kylin covered"},
        {SPLIT, {.policy = GUARD("refuse")}, ASKED_SPLIT " release views", "split split_finish"},
        {SPLIT,
         {.policy = GUARD("refuse"), .split_fails = true},
         ASKED_SPLIT " release views | tables access",
         "none guard_refused (wide)"},
        {SPLIT " UNION ALL SELECT id, id FROM lake.s.events",
         {.policy = "'guards': {'jni': {'action': 'warn'}}", .split_fails = true},
         ASKED_SPLIT " release tables access | access",
         "starrocks split_failed (jni) warned"},
        {"EXECUTE unknown", {0}, "scope jni: wide:", "starrocks not_a_query"},
    };
    (void)state;
    expect(rows, COUNT_OF(rows));
}

/* Whichever fact fails, and whichever route follows, the checks of that route have been made. */
static void test_no_failure_opens_a_way_round_a_check(void **state)
{
    static const char *const statements[] = {COVERED, UNCOVERED, SPLIT};
    static const enum route_fact fallible[] = {
        FACT_SESSION, FACT_PROBE,       FACT_BLACKLIST,  FACT_SHARED_ANSWER, FACT_BREAKER_AGAIN,
        FACT_ANSWER,  FACT_SPLIT_PARTS, FACT_PERMISSION, FACT_VERSIONS,      FACT_NONE};
    static const char policy[] =
        ALL_QUEUES ", " ALWAYS("'queue': 'slow', 'row_limit': 9") ", " GUARD("queue");
    (void)state;

    for (size_t i = 0; i < COUNT_OF(statements) * COUNT_OF(fallible) * 2; i++) {
        struct world world = {.policy = policy,
                              .fails_at = fallible[i / 2 % COUNT_OF(fallible)],
                              .failure = REASON_KYLIN_ERROR,
                              .split_fails = i % 2};
        struct run run;
        run_start(&run, statements[i / 2 / COUNT_OF(fallible)], &world);
        const struct route *r = &run.route;
        assert_true(g_str_has_prefix(run.facts->str, " scope slow: limits"));
        if (r->engine == ROUTE_STARROCKS)
            assert_true(g_str_has_suffix(run.facts->str, "tables wide: user: starrocks:"));
        else
            assert_true(route_knows(r, FACT_PERMISSION) &&
                        (r->engine == ROUTE_SPLIT || route_knows(r, FACT_VERSIONS)));
        assert_int_not_equal(r->engine, ROUTE_REFUSED);
        assert_int_equal(r->facts.places[QUEUE_USER], PLACE_HELD);
        assert_int_equal(r->facts.places[QUEUE_KYLIN] == PLACE_HELD, r->engine == ROUTE_KYLIN);
        run_clear(&run);
    }
}

static void test_a_simulation_agrees_with_a_run(void **state)
{
    static const char *const hints[] = {"", "/* turnout:kylin */", "/* turnout:starrocks */"};
    static const char *const statements[] = {COVERED,
                                             UNCOVERED,
                                             SPLIT,
                                             OTHER,
                                             LAKE,
                                             "SHOW TABLES",
                                             "SELECT 1; " COVERED,
                                             SPLIT " ORDER BY shopp"};
    static const char *const policies[] = {"",
                                           ALWAYS("'refuse': 'no'"),
                                           ALWAYS("'require': 'kylin'"),
                                           ALWAYS("'require': 'starrocks'"),
                                           ON_MODEL("'prefer': 'starrocks'"),
                                           ON_MODEL("'split': false"),
                                           GUARD("refuse"),
                                           GUARD("queue")};
    (void)state;

    for (size_t p = 0; p < COUNT_OF(policies); p++) {
        for (size_t i = 0; i < COUNT_OF(hints) * COUNT_OF(statements); i++) {
            g_autofree char *sql =
                g_strconcat(hints[i % COUNT_OF(hints)], statements[i / COUNT_OF(hints)], NULL);
            struct world world = {.policy = policies[p]};
            struct route simulated;
            struct run run;
            run_start(&run, sql, &world);
            struct simulation simulation = {
                .request = {.sql = sql, .sources = sources, .split_rows = 100},
                .database = "s",
                .ruleset = run.ruleset,
                .look_up_table = look_up_table};
            simulate_start(&simulation);
            plan_free(simulate_route(&simulation, &simulated));
            g_autofree char *ran = describe(&run.route), *said = describe(&simulated);
            if (strcmp(ran, said) != 0)
                fail_msg("%s under %s: %s, but simulated as %s", sql, policies[p], ran, said);
            simulate_clear(&simulation);
            run_clear(&run);
        }
    }
}

static void test_the_staleness_of_the_model_the_rule_and_the_client(void **state)
{
#define SET(us) .session.variables = {.has_max_staleness = true, .max_staleness = (us) }
#define STALE(text) "'max_staleness': '" text "'"
    static const struct {
        int64_t model;
        struct world world;
        int64_t allowed;
        bool unversioned;
    } cases[] = {
        {0, {0}, 0, false},
        {5, {0}, 5, true},
        {0, {SET(9)}, 9, false},
        {5, {SET(9)}, 9, true},
        {5, {SET(0)}, 0, true},
        {0, {.policy = ALWAYS(STALE("7us"))}, 7, true},
        {9, {.policy = ON_MODEL(STALE("7us"))}, 7, true},
        {0, {ALWAYS(STALE("7us")), SET(9)}, 7, true},
        {0, {ON_MODEL(STALE("7us")), SET(3)}, 3, true},
        {5, {ALWAYS(STALE("0")), SET(9)}, 0, false},
        {5, {"'rules': [" RULE("'model': ['other']", STALE("0")) "]", SET(9)}, 9, true},
        {0,
         {.policy = "'rules': [{'name': 'a', 'action': {'max_staleness': '8us'}}, "
                    "{'name': 'b', 'action': {'max_staleness': '0'}}]"},
         8,
         true},
    };
    struct freshness_state *model =
        (struct freshness_state *)sources_model_at(sources, 0)->freshness;
    int64_t before = model->max_staleness;
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run;
        model->max_staleness = cases[i].model;
        run_start(&run, COVERED, &cases[i].world);
        struct model_options options = run.route.facts.plan->reads[0].model_options;
        if (options.max_staleness != cases[i].allowed ||
            options.unversioned != cases[i].unversioned)
            fail_msg("case %zu", i);
        run_clear(&run);
    }
    model->max_staleness = before;
}

static int set_up(void **state)
{
    struct catalog *catalog = support_catalog(
        "{'tables': {'S.SALES': 'shop integer, price decimal(10,2), note varchar(9)'},"
        "'models': [{'name': 'sales', 'fact': 'S.SALES',"
        "'measures': {'N': 'COUNT(1) bigint', 'TOTAL': 'SUM(SALES.PRICE) decimal(20,2)'},"
        "'indexes': {'1': 'SALES.SHOP N TOTAL'}}]}");
    (void)state;

    sources = source_support_mirror(catalog);
    session = support_session("s");
    catalog_unref(catalog);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    sources_unref(sources);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_most_statements_need_no_question),
        cmocka_unit_test(test_the_session_can_keep_a_query_from_kylin),
        cmocka_unit_test(test_the_way_to_kylin_and_back),
        cmocka_unit_test(test_a_reason_is_told_only_after_the_probe),
        cmocka_unit_test(test_rules),
        cmocka_unit_test(test_the_staleness_of_the_model_the_rule_and_the_client),
        cmocka_unit_test(test_queues_are_taken_in_one_order),
        cmocka_unit_test(test_a_guard_speaks_only_to_who_may_read_the_table),
        cmocka_unit_test(test_no_failure_opens_a_way_round_a_check),
        cmocka_unit_test(test_a_simulation_agrees_with_a_run),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
