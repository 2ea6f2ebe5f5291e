#include "common/clock.h"
#include "parser/sql/fingerprint.h"
#include "policy/rules/evaluate.h"
#include "tests/unit/policy_support.h"

#include <arpa/inet.h>
#include <inttypes.h>

/* 2024-01-01 00:00 UTC */
static const int64_t monday = 1704067200 * US_PER_SECOND;

/* The name of the rule that decides the action, or "". The caller calls g_free(). */
static char *decider(const char *rules, const char *sql, struct rule_facts facts,
                     enum rule_action action)
{
    g_autofree char *text = g_strdup_printf("{'rules': [%s]}", rules);
    struct ruleset *ruleset = policy_of(text);
    struct statement statement = {0};
    struct rule_result rule_result;

    statement_scan(&statement,
                   &(struct statement_request){
                       .sql = sql, .len = strlen(sql), .place = {"c", "d"}, .fingerprints = true});
    facts.statement = &statement;
    rules_evaluate(ruleset, &facts, &rule_result);
    char *name = g_strdup(rule_result.by[action] ? rule_result.by[action]->name : "");
    statement_clear(&statement);
    ruleset_unref(ruleset);
    return name;
}

static bool refuses(const char *match, const char *sql, struct rule_facts facts)
{
    g_autofree char *rule =
        g_strdup_printf("{'name': 'r', 'match': {%s}, 'action': {'refuse': 'no'}}", match);
    g_autofree char *name = decider(rule, sql, facts, RULE_REFUSAL);

    return *name;
}

static void expect(const char *rules, enum rule_action action, const char *user,
                   const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name =
            decider(rules, cases[i][0], (struct rule_facts){.user = user}, action);
        if (strcmp(name, cases[i][1]) != 0)
            fail_msg("%s: decided by '%s'", cases[i][0], name);
    }
}

static void test_conditions_on_the_statement(void **state)
{
    static const struct {
        const char *match, *sql;
        bool refused;
    } cases[] = {
        {"", "SELECT 1", true},
        {"", "KILL QUERY 1", false},
        {"'table': ['t']", "SELECT 1 FROM x.y.T", true},
        {"'table': ['t']", "SELECT t, 't' FROM tt AS t", false},
        {"'table': ['t']", "SELECT 1 FROM `t$files`", true},
        {"'table': ['t']", "EXECUTE unknown", true},
        {"'table': ['t']", "DROP DATABASE e", true},
        {"'table': ['*']", "SHOW TABLES FROM e", false},
        {"'table': ['d.t']", "SELECT 1 FROM t", true},
        {"'table': ['d.t']", "SELECT 1 FROM e.t", false},
        {"'table': ['d.t']", "USE e; SELECT 1 FROM t", false},
        {"'table': ['e.t']", "USE e; SELECT 1 FROM t", true},
        {"'table': ['h.*.log_*_old']", "SELECT 1 FROM h.e.log_a_old_old", true},
        {"'table': ['h.*.log_*_old']", "SELECT 1 FROM h.e.log_old", false},
        {"'table': ['订单*']", "SELECT 1 FROM `订单明细`", true},
        {"'table': ['`ｔ`', 'café']", "SELECT 1 FROM `ｔ`", true},
        {"'catalog': ['h']", "SET CATALOG h; SELECT 1 FROM e.t", true},
        {"'catalog': ['h']", "SELECT /*+ SET_VAR(catalog = 'h') */ 1 FROM e.t", true},
        {"'catalog': ['h']", "SELECT 1 FROM h.t", false},
        {"'database': ['d']", "SELECT 1", false},
        {"'database': ['e'], 'table': ['t']", "SELECT 1 FROM e.u, d.t", false},
        {"'statement': ['ddl']", "SELECT 1; drop table t", true},
        {"'statement': ['ddl']", "SELECT 'DROP TABLE t'", false},
        {"'statement': ['delete'], 'table': ['t']", "SELECT 1 FROM t; DELETE FROM u", false},
        {"'statement': ['query'], 'table': ['t']", "INSERT INTO u SELECT * FROM t", true},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (refuses(cases[i].match, cases[i].sql, (struct rule_facts){0}) != cases[i].refused)
            fail_msg("%s for %s", cases[i].match, cases[i].sql);
}

static void test_conditions_on_the_caller(void **state)
{
    struct sockaddr_in client = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(0x0a010203)};
    struct rule_facts ann = {
        .user = "bi_ann", .application = "Superset 4", .client = (struct sockaddr *)&client};
    (void)state;

    assert_true(refuses("'user': ['bob', 'bi_*'], 'application': ['superset*']", "SELECT 1", ann));
    assert_false(refuses("'user': ['bi_*'], 'application': ['superset']", "SELECT 1", ann));
    assert_false(refuses("'user': ['ann']", "SELECT 1", ann));
    assert_true(refuses("'network': ['fd00::/8', '10.1.0.0/16']", "SELECT 1", ann));
    assert_false(refuses("'network': ['10.1.2.4', '10.0.0.0/16']", "SELECT 1", ann));
    assert_false(refuses("'application': ['s*']", "SELECT 1", (struct rule_facts){0}));
}

static void test_a_window_may_cross_midnight_in_its_own_zone(void **state)
{
    static const char night[] =
        "'time': {'days': ['mon'], 'from': '22:00', 'to': '06:00', 'zone': 'Asia/Shanghai'}";
    (void)state;

    for (int64_t minute = 0; minute < INT64_C(7) * 24 * 60; minute += 59) {
        struct rule_facts facts = {.time = monday + minute * US_PER_MINUTE};
        assert_int_equal(refuses(night, "SELECT 1", facts), minute >= 840 && minute < 1320);
    }
    struct rule_facts nine = {.time = monday + 9 * US_PER_HOUR};
    assert_true(refuses("'time': {'from': '09:00'}", "SELECT 1", nine));
    assert_false(refuses("'time': {'to': '09:00'}", "SELECT 1", nine));
}

static void test_a_fingerprint_holds_in_any_disguise(void **state)
{
    static const char shape[] = "SELECT a FROM t WHERE b = 1";
    static const char *const disguises[] = {
        "select  a /* x */ from `t` where b = 'x';", "SELECT 1; SELECT a FROM t WHERE b = 2",
        "SELECT /*+ SET_VAR(x = 1) */ a FROM t WHERE b = 1", "SELECT a FROM t WHERE b = ?",
        "PREPARE p FROM 'SELECT a FROM t WHERE b = ?'"};
    g_autofree char *match =
        g_strdup_printf("'fingerprint': ['%016" PRIx64 "']", fingerprint_of(shape, strlen(shape)));
    (void)state;

    for (size_t i = 0; i < COUNT_OF(disguises); i++)
        if (!refuses(match, disguises[i], (struct rule_facts){0}))
            fail_msg("%s", disguises[i]);
    assert_false(refuses(match, "SELECT b FROM t WHERE b = 1", (struct rule_facts){0}));
}

static void test_an_exemption_covers_only_what_it_surely_matches(void **state)
{
    static const char rules[] =
        "{'name': 'off', 'enabled': false, 'action': {'allow': true}},"
        "{'name': 'open', 'match': {'user': ['ann'], 'table': ['d.t']}, 'action': {'allow': true}},"
        "{'name': 'closed', 'match': {'user': ['ann'], 'table': ['*']}, 'action': {'refuse': "
        "'no'}}";
    static const char *const cases[][2] = {
        {"SELECT 1 FROM t", ""},
        {"SELECT 1 FROM t, u", "closed"},
        {"SELECT 1 FROM t; SELECT 1 FROM u", "closed"},
        {"USE `h.e`; SELECT 1 FROM t", "closed"},
        {"EXECUTE unknown", "closed"},
    };
    static const char *const in_capitals[][2] = {{"SELECT 1 FROM t", "closed"}};
    (void)state;

    expect(rules, RULE_REFUSAL, "ann", cases, COUNT_OF(cases));
    expect(rules, RULE_REFUSAL, "ANN", in_capitals, 1);
}

static void test_each_table_has_its_first_limit_and_the_strictest_holds(void **state)
{
    static const char rules[] =
        "{'name': 'free', 'match': {'table': ['a']}, 'action': {'row_limit': 0}},"
        "{'name': 'large', 'match': {'table': ['b']}, 'action': {'row_limit': 100}},"
        "{'name': 'other', 'action': {'time_limit': '1s'}},"
        "{'name': 'small', 'action': {'row_limit': 10}}";
    static const char *const cases[][2] = {
        {"SELECT 1 FROM a", ""},         {"SELECT 1 FROM a, b", "large"},
        {"SELECT 1 FROM b, c", "small"}, {"SELECT 1 FROM c, b, a", "small"},
        {"SHOW VARIABLES", ""},          {"SELECT * FROM information_schema.columns", ""},
    };
    (void)state;

    expect(rules, RULE_ROW_LIMIT, NULL, cases, COUNT_OF(cases));
}

static void test_a_preference_does_not_displace_a_requirement(void **state)
{
    static const char rules[] =
        "{'name': 'likes', 'match': {'table': ['a']}, 'action': {'prefer': 'starrocks'}},"
        "{'name': 'needs', 'match': {'table': ['a', 'b']}, 'action': {'require': 'kylin'}}";
    static const char *const cases[][2] = {
        {"SELECT 1 FROM a", "needs"},
        {"SELECT 1 FROM a, b", "needs"},
        {"EXECUTE unknown", "needs"},
        {"INSERT INTO b VALUES (1)", ""},
        {"DESC b", ""},
        {"INSERT INTO c SELECT 1 FROM b", "needs"},
    };
    (void)state;

    expect(rules, RULE_ENGINE, NULL, cases, COUNT_OF(cases));
}

static void test_a_model_is_matched_by_name_and_project(void **state)
{
    struct rule_facts sales = {.project = "ssb", .model = "sales"};
    (void)state;

    assert_true(refuses("'model': ['SALES']", "SELECT 1 FROM t", sales));
    assert_true(refuses("'model': ['ssb.*']", "SELECT 1 FROM t", sales));
    assert_false(refuses("'model': ['other.sales']", "SELECT 1 FROM t", sales));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_conditions_on_the_statement),
        cmocka_unit_test(test_conditions_on_the_caller),
        cmocka_unit_test(test_a_window_may_cross_midnight_in_its_own_zone),
        cmocka_unit_test(test_a_fingerprint_holds_in_any_disguise),
        cmocka_unit_test(test_an_exemption_covers_only_what_it_surely_matches),
        cmocka_unit_test(test_each_table_has_its_first_limit_and_the_strictest_holds),
        cmocka_unit_test(test_a_preference_does_not_displace_a_requirement),
        cmocka_unit_test(test_a_model_is_matched_by_name_and_project),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
