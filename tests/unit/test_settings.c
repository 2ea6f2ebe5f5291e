#include "common/clock.h"
#include "router/config/settings_load.h"
#include "router/config/settings_table.h"
#include "tests/unit/scratch_support.h"
#include "tests/unit/unit.h"

#include <arpa/inet.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#define RELAY "starrocks: {frontends: [fe]}\n"
#define ACCOUNT "user: u, password: {env: TEST_SECRET}"
#define ENGINES                                                                                    \
    "starrocks: {frontends: [fe], " ACCOUNT "}\n"                                                  \
    "kylin: {nodes: ['http://k'], " ACCOUNT "}\n"
#define ROUTER ENGINES "databases: [{database: d, kylin_project: p}]\n"
#define NODE(url) RELAY "kylin: {nodes: ['" url "'], " ACCOUNT "}\n"

static struct settings *load(void **state, const char *yaml)
{
    struct buf problems = {.limit = 1 << 16};
    struct settings *s =
        settings_load(scratch_write(state, "t.yaml", yaml), SETTINGS_FOR_SERVER, &problems);

    if (!s)
        fail_msg("%s\n%s", yaml, problems.data);
    return s;
}

/* The problems, without the scratch folder's name. The caller calls g_free(). */
static char *problems_of(void **state, const char *yaml)
{
    struct buf problems = {.limit = 1 << 16};

    if (settings_load(scratch_write(state, "t.yaml", yaml), SETTINGS_FOR_SERVER, &problems))
        fail_msg("accepted: %s", yaml);
    GString *text = g_string_new(problems.data);
    g_string_replace(text, scratch_path(state, "/"), "", 0);
    buf_free(&problems);
    return g_string_free(text, FALSE);
}

static void test_defaults(void **state)
{
    struct settings *s = load(state, RELAY "kylin:\nlog:\nmodels: []\n");

    assert_string_equal(s->listen.host, "127.0.0.1");
    assert_int_equal(s->listen.port, 9033);
    assert_string_equal(s->admin.listen.host, "");
    assert_int_equal(s->starrocks.frontends[0].address.port, 9030);
    assert_int_equal(s->kylin.node_count, 0);
    assert_true(s->starrocks.tls.verify && s->kylin.tls.verify);
    assert_false(s->clients.allow_cleartext_login);
    assert_int_equal(s->history.max_age, 30 * US_PER_DAY);
    assert_int_equal(s->history.max_size, 1 << 30);
    assert_string_equal(s->history.path, scratch_path(state, "turnout-data/history.db"));
    assert_true(s->workers >= 1);
    settings_free(s);
}

static void test_spellings(void **state)
{
    static const char *const cases[][2] = {
        {RELAY "listen: 9000", "listen: 127.0.0.1:9000"},
        {RELAY "listen: :9000", "listen: 127.0.0.1:9000"},
        {RELAY "listen: 0.0.0.0", "listen: 0.0.0.0:9033"},
        {RELAY "listen: '[::]:0'", "listen: [::]:0"},
        {RELAY "shutdown_timeout: 1.5 s", "shutdown_timeout: 1500ms"},
        {RELAY "shutdown_timeout: 0", "shutdown_timeout: 0"},
        {RELAY "shutdown_timeout: 120min", "shutdown_timeout: 2h"},
        {RELAY "history: {max_size: 0.5gib}", "history.max_size: 512MB"},
        {RELAY "workers: '3'", "workers: 3"},
        {RELAY "log: {level: WARNING}", "log.level: warning"},
        {RELAY "log: {statements: No}", "log.statements: false"},
        {RELAY "log: {file: /var/log/t}", "log.file: /var/log/t"},
        {RELAY "clients: {proxy_protocol_from: 10.0.0.0/8}", "from[0]: 10.0.0.0/8"},
        {RELAY "vouched_tables: [a.b.c, hive.ref.*]", "vouched_tables[1]: hive.ref.*"},
        {"starrocks: {frontends: fe-1}", "frontends[0].address: fe-1:9030"},
        {"starrocks: {frontends: [a, {address: b, drain: true}]}", "frontends[1].drain: true"},
        {"\xef\xbb\xbf---\r\nworkers: 5 # five\r\n" RELAY "---\r\n", "workers: 5"},
        {ROUTER, "databases[0].kylin_database: d"},
        {ROUTER, "databases[0].catalog: default_catalog"},
        {ROUTER, "kylin.password: (hidden)"},
        {ROUTER "models: [{project: P, name: m, freshness: trust}]", "models[0].freshness: trust"},
        {"starrocks: {frontends: fe, user: u}\ndatabases: {database: d, kylin_project: p}\n"
         "kylin: {nodes: 'HTTP://kylin/kylin/', " ACCOUNT "}",
         "kylin.nodes[0].url: http://kylin"},
        {"starrocks: {frontends: fe, user: u}\ndatabases: {database: d, kylin_project: p}\n"
         "kylin: {nodes: 'http://kylin/kylin/api', " ACCOUNT "}",
         "kylin.nodes[0].url: http://kylin"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings *s = load(state, cases[i][0]);
        struct buf out = {.limit = 1 << 16};
        g_autofree char *line = g_strconcat(cases[i][1], "\n", NULL);

        settings_print(s, &out);
        if (!strstr(out.data, line) || strstr(out.data, "hunter2"))
            fail_msg("no '%s' in\n%s", cases[i][1], out.data);
        buf_free(&out);
        settings_free(s);
    }
}

/* Each file has one problem, and that is all that is reported. */
static void test_problems_have_a_line_and_a_cause(void **state)
{
    static const char *const cases[][2] = {
        {"# nothing\n", "1:1: the file holds no settings"},
        {"- a\n", "1:1: expected lines of 'name: value'"},
        {"workers: 1\n", "1:1: 'starrocks' is missing"},
        {"starrocks:\n  frontends: []\n", "2:3: starrocks: 'frontends' is empty"},
        {"starrock: {}\n", "1:1: unknown setting 'starrock'; did you mean 'starrocks'?"},
        {RELAY "Data-Dir: x\n", "2:1: unknown setting 'Data-Dir'; did you mean 'data_dir'?"},
        {RELAY "log: {colour: 1}",
         "2:7: log: unknown setting 'colour'; the settings here are level,"},
        {RELAY "history:\nmax_age: 1d\n", "3:1: 'max_age' belongs under cache or under history;"},
        {RELAY "workers: 1\nworkers: 2\n", "3:1: 'workers' is set twice; the first is on line 2"},
        {RELAY "version: 2\nnew: 1\n", "2:10: version: this turnout reads only version 1"},
        {RELAY "workers:\n", "2:9: workers: the value is missing"},
        {RELAY "workers: [1]\n", "2:10: workers: expected a single value"},
        {RELAY "workers: 0\n", "2:10: workers: 0 is out of range; it must be from 1 to 256"},
        {RELAY "workers: -1\n", "2:10: workers: -1 is out of range"},
        {RELAY "workers: 18446744073709551617\n", "2:10: workers: 18446744073709551617 is out of"},
        {RELAY "workers: 1.5\n", "2:10: workers: '1.5' is not a whole number"},
        {RELAY "shutdown_timeout: 5\n", "2:19: shutdown_timeout: '5' is not a duration"},
        {RELAY "shutdown_timeout: 1,5s\n", "2:19: shutdown_timeout: '1,5s' is not a duration"},
        {RELAY "history: {max_age: 6M}\n", "2:20: history.max_age: '6M' is not a duration"},
        {RELAY "history: {max_size: 100}\n", "2:21: history.max_size: '100' is not a size"},
        {RELAY "log: {format: xml}\n", "2:15: log.format: 'xml' is not one of: text, json"},
        {RELAY "log: {statements: 1}\n", "2:19: log.statements: '1' is neither true nor false"},
        {RELAY "listen: a:70000\n", "2:9: listen: '70000' is not a port"},
        {RELAY "listen: ::1:9033\n", "2:9: listen: '::1:9033' has several colons"},
        {RELAY "listen: 10.1:9033\n", "2:9: listen: '10.1:9033' has no valid host name"},
        {RELAY "listen: [::1]:9033\n", "put an IPv6 address in quotes"},
        {RELAY "data_dir: ~/x\n", "2:11: data_dir: '~' is not expanded"},
        {RELAY "data_dir: ${HOME}/x\n", "2:11: data_dir: ${...} is not expanded"},
        {RELAY "data_dir: “x”\n", "2:11: data_dir: the value is in curly quotes"},
        {RELAY "data_dir: x\xc2\xa0\n", "2:11: data_dir: the value starts or ends with a space"},
        {RELAY "data_dir: \"a\\0b\"\n", "2:11: data_dir: expected a single value"},
        {RELAY "\"\\e[2J\": 1\n", "2:1: unknown setting '\\u001b[2J'"},
        {RELAY "log:\n\tlevel: info\n", "indent with spaces, not tabs"},
        {RELAY "# caf\xe9 au lait\n", "2:7: not valid YAML: invalid trailing UTF-8 octet; save"},
        {RELAY "# \xc2\xa0\nworkers:\xc2\xa0 1\n", "3:9: this is a non-breaking space"},
        {"```yaml\n" RELAY "```\n", "remove the Markdown fence"},
        {RELAY "---\nworkers: 1\n", "3:1: this is in a second YAML document"},
        {RELAY "a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]",
         "too deeply"},
        {RELAY "vouched_tables: &a [*a]\n", "vouched_tables[0]: expected a single value"},
        {RELAY "vouched_tables: [ssb.t]\n", "2:18: vouched_tables[0]: 'ssb.t' is not of the form"},
        {RELAY "vouched_tables: [a.b.t*]\n",
         "2:18: vouched_tables[0]: 'a.b.t*' is not of the form"},
        {RELAY "clients: {proxy_protocol_from: [1.2.3.4/33]}", "must be from 0 to 32"},
        {RELAY "clients:\n  tls:\n    mode: required\n", "4:5: clients.tls.mode: TLS needs"},
        {RELAY "clients: {tls: {key_file: t.yaml}}", "2:11: clients.tls: set 'mode'"},
        {RELAY "clients: {tls: {mode: optional, certificate_file: t.yaml, key_file: t.yaml}}",
         "2:33: clients.tls.certificate_file: not a usable certificate"},
        {RELAY "admin: {listen: 9033}", "2:9: admin.listen: 'listen' has this address already"},
        {RELAY "admin: {listen: 1, tokens: [{name: a, token: {file: empty}}]}", "not empty"},
        {"starrocks: {frontends: [9030]}",
         "1:25: starrocks.frontends[0]: '9030' has no valid host"},
        {"starrocks: {frontends: ['127.0.0.1:9033']}", "this is turnout's own address"},
        {"starrocks: {frontends: [a, 'A:9030']}", "1:28: starrocks.frontends[1]: this frontend is"},
        {"starrocks: {frontends: [{address: a, drain: true}]}", "every frontend is draining"},
        {"starrocks: {frontends: a, tls: {ca_file: no.pem}}", "cannot read no.pem: No such file"},
        {"starrocks: {frontends: a, password: hunter2}",
         "1:37: starrocks.password: secrets are not"},
        {"starrocks: {frontends: a, password: {hunter2}}", "1:37: starrocks.password: secrets are"},
        {"starrocks: {frontends: a, password=hunter2}", "1:27: starrocks: expected 'name: value'"},
        {"starrocks: {frontends: a, password: {env: TEST_UNSET}}", "TEST_UNSET is not set"},
        {"starrocks: {frontends: a, password: {file: none}}", "cannot read none: No such file"},
        {"starrocks: {frontends: a, password: {file: two}}", "two must hold one line"},
        {NODE("kylin:7070"), "2:17: kylin.nodes[0]: a URL starts with http://"},
        {NODE("http://u:hunter2@k"), "2:17: kylin.nodes[0]: the URL must hold no account"},
        {NODE("ftp://k"), "2:17: kylin.nodes[0]: a URL starts with http://"},
        {NODE("http://k?x"), "2:17: kylin.nodes[0]: the URL must hold no account"},
        {NODE("http://k:99999"), "2:17: kylin.nodes[0]: the URL is not valid"},
        {NODE("http://k") "databases: [{database: d, kylin_project: p}]",
         "1:1: starrocks: 'user' is"},
        {ENGINES, "2:1: kylin: 'databases' must map"},
        {RELAY "databases: [{database: d, kylin_project: p}]",
         "2:1: databases: there is no 'kylin'"},
        {ENGINES "databases:\n- {database: d, kylin_project: p}\n"
                 "- {catalog: c, database: D, kylin_project: P}",
         "5:3: databases[1]: database D of Kylin project P is mapped twice"},
        {ROUTER "models: [{project: q, name: m}]", "4:10: models[0]: project q is not"},
        {ROUTER "models: [{project: p, name: m, max_staleness: 31d}]", "models[0].max_staleness"},
    };

    scratch_write(state, "empty", "\n");
    scratch_write(state, "two", "hunter2\nhunter2\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        g_autofree char *text = problems_of(state, cases[i][0]);
        if (!g_str_has_prefix(text, "t.yaml:") || !strstr(text, cases[i][1]) ||
            strchr(text, '\n')[1] != '\0' || strstr(text, "hunter2"))
            fail_msg("%s\nwanted: %s\ngot: %s", cases[i][0], cases[i][1], text);
    }
}

static void test_problems_come_together_up_to_a_limit(void **state)
{
    g_autofree char *two = problems_of(state, RELAY "workers: x\nlog: {format: y}\n");
    assert_true(strstr(two, "t.yaml:2:") && strstr(two, "t.yaml:3:"));

    GString *yaml = g_string_new(RELAY);
    for (int i = 0; i < 50000; i++)
        g_string_append(yaml, "workers: 1\n");
    g_autofree char *many = problems_of(state, yaml->str);
    assert_true(g_str_has_suffix(many, "line 2\nfurther problems are not shown\n"));

    g_string_append(yaml, yaml->str);
    g_autofree char *large = problems_of(state, yaml->str);
    assert_string_equal(large, "t.yaml is larger than the limit of 1048576 bytes\n");
    g_string_free(yaml, TRUE);
}

static void test_secret_files_as_editors_save_them(void **state)
{
    static const char *const files[] = {" p w ", " p w \n", "\xef\xbb\xbf p w \r\n\r\n"};

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        scratch_write(state, "secret", files[i]);
        struct settings *s =
            load(state, "starrocks: {frontends: a, user: u, password: {file: secret}}");
        assert_string_equal(s->starrocks.password, " p w ");
        settings_free(s);
    }
}

static void test_example_is_valid_and_a_client_needs_no_secret(void **state)
{
    struct buf problems = {.limit = 4096};
    (void)state;

    struct settings *s = settings_load("turnout.example.yaml", SETTINGS_FOR_CLIENT, &problems);
    assert_non_null(s);
    assert_string_equal(s->kylin.password, "");
    settings_free(s);
}

static void note_change(const char *name, void *names)
{
    buf_addf(names, "%s ", name);
}

static void test_compare_names_what_differs(void **state)
{
    struct settings *a = load(state, ROUTER);
    setenv("TEST_SECRET", "changed", 1);
    struct settings *b = load(state, ROUTER "vouched_tables: a.b.c\nlog: {level: info}\n");
    setenv("TEST_SECRET", "hunter2", 1);
    struct buf names = {.limit = 4096};

    settings_compare(a, b, note_change, &names);
    assert_string_equal(names.data, "starrocks.password kylin.password vouched_tables ");
    buf_free(&names);
    settings_free(a);
    settings_free(b);
}

static void assert_documented(const char *manual, const struct setting *group, const char *path)
{
    for (const struct setting *row = group->rows; row->name; row++) {
        const struct setting *inner = row->type == SETTING_LIST ? row->rows : row;
        g_autofree char *name = g_strconcat(path, row->name, NULL);
        g_autofree char *prefix = g_strconcat(name, inner == row ? "." : "[].", NULL);
        g_autofree char *cell = g_strdup_printf("| `%s` |", name);

        if (inner->type == SETTING_GROUP)
            assert_documented(manual, inner, prefix);
        else if (!strstr(manual, cell))
            fail_msg("docs/settings.md has no row for %s", name);
    }
}

static void test_every_setting_is_documented(void **state)
{
    g_autofree char *manual = NULL;
    (void)state;

    assert_true(g_file_get_contents("docs/settings.md", &manual, NULL, NULL));
    assert_documented(manual, &settings_root, "");
}

static void test_networks(void **state)
{
    static const struct {
        const char *network, *peer;
        bool inside;
    } cases[] = {
        {"10.0.0.0/9", "10.127.0.1", true},    {"10.0.0.0/9", "10.128.0.1", false},
        {"10.0.0.1", "::ffff:10.0.0.1", true}, {"10.0.0.1", "10.0.0.0", false},
        {"0.0.0.0/0", "::1", false},           {"fd00::/8", "fdff::1", true},
        {"fd00::/8", "fe00::1", false},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sockaddr_in v4 = {.sin_family = AF_INET};
        struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
        bool is_v6 = inet_pton(AF_INET6, cases[i].peer, &v6.sin6_addr) == 1;
        struct network network;
        struct error err;

        assert_true(is_v6 || inet_pton(AF_INET, cases[i].peer, &v4.sin_addr) == 1);
        assert_true(network_parse(cases[i].network, &network, &err));
        if (network_contains(&network, is_v6 ? (void *)&v6 : (void *)&v4) != cases[i].inside)
            fail_msg("%s in %s", cases[i].peer, cases[i].network);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_defaults),
        scratch_test(test_spellings),
        scratch_test(test_problems_have_a_line_and_a_cause),
        scratch_test(test_problems_come_together_up_to_a_limit),
        scratch_test(test_secret_files_as_editors_save_them),
        scratch_test(test_compare_names_what_differs),
        cmocka_unit_test(test_example_is_valid_and_a_client_needs_no_secret),
        cmocka_unit_test(test_every_setting_is_documented),
        cmocka_unit_test(test_networks),
    };
    setenv("TEST_SECRET", "hunter2", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
