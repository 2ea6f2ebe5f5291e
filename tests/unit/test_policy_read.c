#include "common/clock.h"
#include "parser/sql/statement.h"
#include "tests/unit/policy_support.h"

#define RULE(members) "{'rules': [{'name': 'r', " members "}]}"
#define MATCH(members) RULE("'match': {" members "}, 'action': {'allow': true}")
#define ACTION(members) RULE("'action': {" members "}")

static char *version_1(void)
{
    char *text = NULL;

    assert_true(g_file_get_contents("tests/cases/policy-1.json", &text, NULL, NULL));
    return text;
}

static void assert_name(const struct rule_name *name, const char *first, const char *second,
                        const char *last)
{
    assert_int_equal(g_strcmp0(name->parts[0], first), 0);
    assert_int_equal(g_strcmp0(name->parts[1], second), 0);
    assert_string_equal(name->parts[2], last);
}

static void assert_queue(const struct queue_limits *queue, struct queue_limits wanted)
{
    assert_string_equal(queue->name, wanted.name);
    assert_int_equal(queue->max_running, wanted.max_running);
    assert_int_equal(queue->max_running_per_user, wanted.max_running_per_user);
    assert_int_equal(queue->max_waiting, wanted.max_waiting);
    assert_int_equal(queue->max_wait, wanted.max_wait);
}

static void assert_rules_of_version_1(const struct rule *r)
{
    assert_name(r[0].match.users.at, NULL, NULL, "hr_*");
    assert_name(r[0].match.databases.at, NULL, NULL, "payroll");
    assert_int_equal(r[0].match.network_count, 2);
    assert_true(r[0].actions == 1 << RULE_REFUSAL && !r[0].refusal);
    assert_string_equal(r[1].refusal, "Ask the payroll team for an extract.");

    const struct rule_window *window = &r[2].match.window;
    assert_name(r[2].match.catalogs.at, NULL, NULL, "hive");
    assert_name(&r[2].match.tables.at[0], "hive", "logs", "events_*");
    assert_name(&r[2].match.tables.at[1], NULL, NULL, "odd.name");
    assert_int_equal(r[2].match.kinds, 1 << USE_QUERY | 1 << USE_INSERT);
    assert_true(window->days == (1 << 1 | 1 << 5) && window->from == 510 && window->to == 1080);
    assert_int_equal(zone_to_civil(window->zone, 0), 8 * US_PER_HOUR);
    assert_queue(r[2].queue,
                 (struct queue_limits){"ad hoc", 8, 2, 50, 30 * US_PER_SECOND, "ad hoc"});
    assert_true(r[2].time_limit == 2 * US_PER_MINUTE && r[2].row_limit == 100000);

    assert_string_equal(r[3].name, "仪表板");
    assert_name(r[3].match.applications.at, NULL, NULL, "Superset*");
    assert_name(r[3].match.models.at, NULL, "ssb", "sales");
    assert_true(r[3].engine == RULE_PREFER_KYLIN && r[3].freshness == FRESHNESS_TOLERATE);
    assert_true(r[3].enabled && r[3].approximate && r[3].actions >> RULE_SPLIT && !r[3].split);
    assert_true(!r[4].enabled && r[4].engine == RULE_REQUIRE_STARROCKS);
    assert_int_equal(r[4].match.fingerprints[0], 0xfedcba9876543210);
}

static void assert_is_version_1(const char *text)
{
    struct ruleset *p = policy_read(text, strlen(text), &(struct policy_problem){0});

    assert_non_null(p);
    assert_int_equal(p->rule_count, 5);
    assert_rules_of_version_1(p->rules);
    assert_queue(&p->queues[QUEUE_JNI],
                 (struct queue_limits){"jni", 3, 0, 1000, 5 * US_PER_MINUTE, "jni"});
    assert_true(p->guards.jni == GUARD_WARN && p->guards.wide == GUARD_REFUSE);
    assert_true(p->guards.columns == 300 && p->guards.max_limit == 1000);
    assert_int_equal(p->guards.unless, GUARD_LIMIT_AND_FILTER);
    assert_true(p->routing.adaptive && !p->routing.split && p->routing.explore == 0.1);
    assert_true(p->routing.margin == 2 && p->routing.recheck == 5 * US_PER_MINUTE);
    assert_true(p->breaker.failures == 3 && p->breaker.cooldown == 20 * US_PER_SECOND);
    assert_true(p->uses_places && p->uses_models && !p->uses_fingerprints);
    ruleset_unref(p);
}

static void test_a_version_1_file_loads_whole(void **state)
{
    g_autofree char *text = version_1();
    (void)state;

    assert_is_version_1(text);
}

static void test_a_file_saved_by_other_tools_means_the_same(void **state)
{
    g_autofree char *clean = version_1();
    g_autoptr(GString) text = g_string_new(clean);
    (void)state;

    g_string_replace(text, "\n", "\r\n", 0);
    g_string_replace(text, "\"payroll\"]", "\" payroll \"]", 0);
    g_string_replace(text, "\"version\": 1", "\"version\": 1.0", 0);
    assert_is_version_1(g_string_prepend(text, "\xef\xbb\xbf")->str);
}

static void test_the_defaults_guard_and_refuse_nothing(void **state)
{
    const char *const texts[] = {"{}", policy_default_text};
    (void)state;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct ruleset *p = policy_of(texts[i]);
        assert_true(!p->actions && p->guards.jni == GUARD_QUEUE && p->guards.wide == GUARD_QUEUE);
        assert_true(p->guards.columns == 200 && p->guards.unless == GUARD_LIMIT_OR_FILTER);
        assert_true(!p->routing.adaptive && p->routing.split && p->breaker.failures == 5);
        assert_int_equal(p->queues[QUEUE_JNI].max_running, 4);
        assert_false(queue_is_limited(&p->queues[QUEUE_STARROCKS]));
        ruleset_unref(p);
    }
}

static void test_a_mistake_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"", "the policy is empty"},
        {"[]", ":1:1: expected an object"},
        {"{\r\n 'rules': [\r\n  {'name': 'é', 'acton': {}}]}",
         ":3:17: rules[0].acton: unknown key; did you mean \"action\"?"},
        {"{'Rules': []}", "did you mean \"rules\"?"},
        {"{'rules': [], 'rules': []}", "duplicate object key"},
        {"{'rules': [],}", "no comma after the last entry"},
        {"{ // why\n}", "JSON has no comments"},
        {"{“rules”: []}", "straight double quotes"},
        {"{'rules': [{'name': 'caf\xe9'}]}", "save the file as UTF-8"},
        {"{'tenants': [], 'version': 2}", ":1:17: version: the format is version 2"},
        {RULE("'refuse': 'no'"), "it belongs inside \"action\""},
        {RULE("'match': {}"), "\"action\" is missing"},
        {ACTION(""), "action: it is empty"},
        {ACTION("'prefer': 'StarRocks'"), "did you mean \"starrocks\"?"},
        {ACTION("'prefer': 'kylin', 'require': 'kylin'"), "choose one of"},
        {ACTION("'refuse': 'no', 'allow': true"), "choose one of"},
        {ACTION("'time_limit': 30"), "expected a duration"},
        {ACTION("'time_limit': '30'"), "time_limit: "},
        {ACTION("'row_limit': -1"), "out of range"},
        {ACTION("'row_limit': 1.5"), "whole number"},
        {ACTION("'queue': 'slow'"), "define \"slow\""},
        {ACTION("'queue': 'kylin'"), "applies by itself"},
        {MATCH("'user': 'ann'"), "expected a list"},
        {MATCH("'user': []"), "the list is empty"},
        {MATCH("'user': [' ']"), "user[0]: it is empty"},
        {MATCH("'user': ['ann@%']"), "without quotes or a host"},
        {MATCH("'user': ['ann, bob']"), "an entry of its own"},
        {MATCH("'application': ['Tableau%']"), "* for any text"},
        {MATCH("'table': ['a', 'log_%']"), "table[1]: write each name"},
        {MATCH("'table': ['\\'a\\'']"), "bare, or in backticks"},
        {MATCH("'table': ['a.b.c.d']"), "at most catalog.database.table"},
        {MATCH("'table': ['a\\u00a0']"), "invisible character"},
        {MATCH("'user': ['\\u200bann']"), "invisible character"},
        {MATCH("'table': ['cafe\\u0301']"), "separate accents"},
        {MATCH("'database': ['ｈｒ']"), "full-width letters"},
        {"{'version': '1'}", "it must be 1, without quotes"},
        {MATCH("'table': ['a.']"), "expected a name"},
        {MATCH("'database': ['hive.logs']"), "a database's name alone"},
        {MATCH("'network': ['10.0.0.0/33']"), "network[0]: "},
        {MATCH("'statement': ['select']"), "must be one of \"query\""},
        {MATCH("'fingerprint': ['abc']"), "0123456789abcdef"},
        {MATCH("'time': {'from': '9am'}"), "09:30"},
        {MATCH("'time': {'from': '24:00', 'to': '00:00'}"), "a day starts at 00:00"},
        {MATCH("'time': {'from': '9:00', 'to': '09:00'}"), "closes as it opens"},
        {MATCH("'time': {'zone': 'Mars/Olympus'}"), "not a time zone"},
        {RULE("'action': {'split': true}}, {'name': 'r', 'action': {'split': true}"),
         "rules[1].name: rules[0] has the same name"},
        {"{'queues': [{'name': 'slow'}]}", "give it \"max_running\""},
        {"{'queues': [{'name': 'JNI', 'max_running': 1}]}", "did you mean the built-in \"jni\"?"},
        {"{'queues': [{'name': 'jni'}, {'name': 'jni'}]}", "an earlier queue has the same name"},
        {"{'guards': {'jni': 'off'}}", "guards.jni: expected an object"},
    };
    size_t wrong = 0;
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct policy_problem problem;
        struct error told = {"it was accepted"};
        struct ruleset *ruleset = try_policy(cases[i][0], &problem);
        if (!ruleset)
            policy_problem_describe(&problem, "policy.json", &told);
        ruleset_unref(ruleset);
        if (!strstr(told.text, cases[i][1])) {
            print_error("%s\n  gives %s\n", cases[i][0], told.text);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

static void test_the_limits_admit_what_they_state(void **state)
{
    g_autoptr(GString) rules = g_string_new("");
    struct policy_problem problem;
    (void)state;

    for (int i = 0; i < RULESET_MAX_RULES; i++)
        g_string_append_printf(rules, "%s{'name': '%d', 'action': {'row_limit': 1}}", i ? "," : "",
                               i);
    g_autofree char *most = g_strdup_printf("{'rules': [%s]}", rules->str);
    g_autofree char *more = g_strdup_printf("{'rules': [%s, {}]}", rules->str);
    g_autofree char *huge = g_strnfill(POLICY_MAX_BYTES + 1, ' ');
    ruleset_unref(policy_of(most));
    assert_null(try_policy(more, &problem));
    assert_non_null(strstr(problem.cause.text, "more than 1000"));
    assert_null(try_policy(huge, &problem));
    assert_non_null(strstr(problem.cause.text, "larger than 1 MB"));
}

static void test_a_damaged_file_loads_or_has_a_place_and_a_cause(void **state)
{
    static const char bytes[] = "\"{}[],:.`*-019aZ\\ \n\xff";
    g_autofree char *clean = version_1();
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    int len = (int)strlen(clean);
    (void)state;

    for (int round = 0; round < 600; round++) {
        g_autofree char *text = g_memdup2(clean, (size_t)len);
        struct policy_problem problem;
        text[g_rand_int_range(random, 0, len)] = bytes[g_rand_int_range(random, 0, sizeof bytes)];
        struct ruleset *ruleset = policy_read(text, (size_t)len, &problem);
        assert_true(ruleset || (problem.line && problem.column && problem.cause.text[0]));
        ruleset_unref(ruleset);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_version_1_file_loads_whole),
        cmocka_unit_test(test_a_file_saved_by_other_tools_means_the_same),
        cmocka_unit_test(test_the_defaults_guard_and_refuse_nothing),
        cmocka_unit_test(test_a_mistake_is_named),
        cmocka_unit_test(test_the_limits_admit_what_they_state),
        cmocka_unit_test(test_a_damaged_file_loads_or_has_a_place_and_a_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
