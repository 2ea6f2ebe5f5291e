#include "parser/sql/statement.h"
#include "router/history/lock_file.h"
#include "router/history/running.h"
#include "router/history/views.h"
#include "tests/unit/history_support.h"
#include "tests/unit/scratch_support.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static void test_every_field_comes_back(void **state)
{
    const struct sql_parameter parameters[] = {{SQL_TYPE_STRING, "O'\"H", 4},
                                               {SQL_TYPE_NULL, "", 0}};
    struct stat info;

    configure_history(state);
    struct history *history = open_history();
    add_record(history, "SELECT ?, ?",
               (struct history_entry){.time = 1700000000000001,
                                      .query_id = "q",
                                      .connection_id = 7,
                                      .user = "ann",
                                      .effective_user = "bob",
                                      .client = "c",
                                      .application = "app",
                                      .catalog = "cat",
                                      .database = "db",
                                      .kind = HISTORY_KIND_EXECUTE,
                                      .parameters = parameters,
                                      .parameter_count = 2,
                                      .fingerprint = 0xab,
                                      .tables = "t,u",
                                      .engine = HISTORY_ENGINE_STARROCKS,
                                      .reason = REASON_KYLIN_TIMEOUT,
                                      .detail = "d",
                                      .rule = "r",
                                      .model = "m",
                                      .index = 0,
                                      .kylin_sql = "ks",
                                      .kylin_error = "ke",
                                      .kylin_query_id = "kq",
                                      .starrocks_query_id = "sq",
                                      .starrocks_sql = "ss",
                                      .ranges = "{\"kylin\":[]}",
                                      .frontend = "fe:1",
                                      .starrocks_connection_id = 10,
                                      .cached = true,
                                      .duration_us = 1,
                                      .queue_us = 2,
                                      .plan_us = 3,
                                      .probe_us = 4,
                                      .kylin_us = 5,
                                      .starrocks_us = 6,
                                      .evidence_age_us = 11,
                                      .rows = 8,
                                      .bytes = 9,
                                      .error_code = 1064,
                                      .error = "e"});
    assert_true(history_sync(history, PATIENCE));

    json_t *got = find_records((struct search){0});
    json_t *want = json_loads(
        "[{\"id\":1,\"time\":\"2023-11-14T22:13:20.000001Z\",\"query_id\":\"q\","
        "\"connection_id\":7,\"user\":\"ann\",\"effective_user\":\"bob\",\"client\":\"c\","
        "\"application\":\"app\",\"catalog\":\"cat\",\"database\":\"db\",\"kind\":\"execute\","
        "\"sql\":\"SELECT ?, ?\",\"sql_bytes\":11,\"parameters\":[\"O'\\\"H\",null],"
        "\"fingerprint\":\"00000000000000ab\",\"tables\":\"t,u\",\"engine\":\"starrocks\","
        "\"reason\":\"kylin_timeout\",\"detail\":\"d\",\"rule\":\"r\",\"model\":\"m\",\"index\":0,"
        "\"kylin_sql\":\"ks\",\"kylin_error\":\"ke\",\"kylin_query_id\":\"kq\","
        "\"starrocks_query_id\":\"sq\",\"cached\":true,\"duration_us\":1,\"queue_us\":2,"
        "\"plan_us\":3,\"probe_us\":4,\"kylin_us\":5,\"starrocks_us\":6,\"rows\":8,\"bytes\":9,"
        "\"error_code\":1064,\"error\":\"e\",\"outcome\":\"error\",\"starrocks_sql\":\"ss\","
        "\"ranges\":{\"kylin\":[]},\"frontend\":\"fe:1\",\"starrocks_connection_id\":10,"
        "\"evidence_age_us\":null}]",
        0, NULL);
    if (!json_equal(got, want))
        fail_msg("%s", json_dumps(got, 0));
    json_decref(got);
    json_decref(want);

    const char *files[] = {history_settings.path, scratch_path(state, HISTORY_FILE_NAME "-wal")};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_int_equal(stat(files[i], &info), 0);
        assert_int_equal(info.st_mode & 0777, 0600);
    }
    history_close(history);
}

static void test_long_and_binary_text(void **state)
{
    struct sql_parameter parameters[HISTORY_PARAMETER_LIMIT + 1];
    g_autofree char *controls = g_strnfill(2000, '\1');
    GString *text = g_string_new("");

    while (text->len <= HISTORY_SQL_LIMIT)
        g_string_append(text, "数");
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        parameters[i] = (struct sql_parameter){SQL_TYPE_STRING, controls, 2000};
    configure_history(state);
    struct history *history = open_history();
    history_record(history, &(struct history_entry){.sql = text->str,
                                                    .sql_len = text->len,
                                                    .user = text->str,
                                                    .parameters = parameters,
                                                    .parameter_count = COUNT_OF(parameters)});
    history_record(history, &(struct history_entry){.sql = "a\0\xff!", .sql_len = 4});
    history_record(history, &(struct history_entry){.kind = HISTORY_KIND_LOGIN});
    history_close(history);

    json_t *rows = find_records((struct search){.oldest_first = true}),
           *first = json_array_get(rows, 0);
    json_t *values = json_object_get(first, "parameters");
    assert_int_equal(json_array_size(rows), 3);
    assert_int_equal(json_string_length(json_object_get(first, "sql")), HISTORY_SQL_LIMIT / 3 * 3);
    assert_int_equal(json_integer_value(json_object_get(first, "sql_bytes")), text->len);
    assert_int_equal(json_string_length(json_object_get(first, "user")),
                     HISTORY_TEXT_LIMIT / 3 * 3);
    assert_int_equal(json_array_size(values), HISTORY_PARAMETER_LIMIT);
    assert_int_equal(json_string_length(json_array_get(values, 63)), HISTORY_TEXT_LIMIT);
    assert_int_equal(json_string_length(json_array_get(values, 64)), 0);
    assert_int_equal(file_number("SELECT sql = 'a\\x00\\xff!' FROM history WHERE id = 2"), 1);
    json_decref(rows);
    g_string_free(text, TRUE);
}

enum {
    THREADS = 4,
    EACH = 3000,
};

static void *record_many(void *history)
{
    for (int i = 0; i < EACH; i++) {
        while (history_is_full(history))
            g_usleep(100);
        add_record(history, "SELECT 1", (struct history_entry){0});
    }
    return NULL;
}

static void test_threads_lose_nothing_and_ids_are_unique(void **state)
{
    pthread_t threads[THREADS];

    configure_history(state);
    history_settings.queue_size = 64 << 10;
    struct history *history = open_history();
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, record_many, history), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    history_close(history);

    assert_int_equal(file_number("SELECT count(DISTINCT query_id) FROM history "
                                 "WHERE query_id LIKE '________-____-7___-____-____________'"),
                     THREADS * EACH);
}

static void test_retention_by_age(void **state)
{
    int64_t now = clock_unix_us();

    configure_history(state);
    history_settings.max_age = US_PER_DAY;
    struct history *history = open_history();
    add_record(history, "wrong clock", (struct history_entry){.time = now + 900 * US_PER_DAY});
    for (int i = 0; i < 10000; i++)
        add_record(history, "old", (struct history_entry){.time = now - 50 * US_PER_HOUR});
    add_record(history, "young", (struct history_entry){.time = now - 23 * US_PER_HOUR});
    wait_until_true("SELECT group_concat(sql) IS 'wrong clock,young' FROM history");
    wait_until_true("SELECT min(start) / 1e6 > unixepoch() - 2 * 86400 FROM totals");
    history_close(history);
}

static void test_ids_are_never_reused(void **state)
{
    configure_history(state);
    history_settings.max_age = US_PER_DAY;
    for (int round = 0; round < 2; round++) {
        struct history *history = open_history();
        add_record(history, "old", (struct history_entry){.time = 1});
        history_close(history);
        assert_int_equal(file_number("SELECT count(*) FROM history"), 0);
    }
    struct history *history = open_history();
    add_record(history, "new", (struct history_entry){0});
    history_close(history);
    assert_int_equal(file_number("SELECT id FROM history"), 3);
}

static void test_one_writer_at_a_time(void **state)
{
    struct error err;

    configure_history(state);
    struct history *history = open_history();
    assert_null(history_open(&history_settings, false, &err));
    assert_non_null(strstr(err.text, "another turnout is writing it"));
    history_close(history);
}

static void assert_only(struct search search, const char *members)
{
    json_auto_t *rows = find_records(search);

    assert_int_equal(json_array_size(rows), members != NULL);
    if (members)
        assert_members(json_array_get(rows, 0), members);
}

/* Closing with a statement still announced leaves the file as a crash would. */
static void test_a_statement_that_never_ends_is_recorded_once(void **state)
{
    int64_t start = clock_unix_us() - US_PER_HOUR, middle = start + US_PER_MINUTE;
    const struct search then = {.running_from = middle, .running_to = middle + 1};
    struct history_entry stuck = {.time = start, .query_id = "a", .sql = "stuck", .sql_len = 5};
    struct history_entry brief = {.time = start, .query_id = "b", .announced = true};

    configure_history(state);
    struct history *history = open_history();
    running_announce(history, &stuck, RUNNING_KYLIN, NULL);
    running_announce(history, &brief, RUNNING_STARROCKS, NULL);
    assert_true(history_sync(history, PATIENCE));
    running_announce(history, &stuck, RUNNING_STARROCKS, NULL);
    running_answer(history, "b", "their-id");
    add_record(history, "brief", brief);
    running_answer(history, "b", "the next one's");
    assert_true(history_sync(history, PATIENCE));
    assert_only(then, "{'id': null, 'sql': 'stuck', 'outcome': 'running'}");
    assert_only((struct search){0}, "{'sql': 'brief', 'starrocks_query_id': 'their-id'}");
    history_close(history);

    assert_only(then, "{'id': null, 'sql': 'stuck', 'outcome': 'unfinished'}");
    for (int start_up = 0; start_up < 2; start_up++) {
        history_close(open_history());
        assert_only(then, "{'id': 2, 'query_id': 'a', 'outcome': 'unfinished'}");
    }
    int64_t later = clock_unix_us() + US_PER_MINUTE;
    assert_only((struct search){.running_from = later, .running_to = later + 1}, NULL);
}

static void test_a_guest_waits_for_its_host_to_go(void **state)
{
    struct history_entry hosts = {.time = clock_unix_us(), .query_id = "a"}, guests = hosts;
    struct error err;

    configure_history(state);
    struct history *host = open_history();
    running_announce(host, &hosts, RUNNING_STARROCKS, NULL);
    assert_true(history_sync(host, PATIENCE));
    struct history *guest = history_open(&history_settings, true, &err);
    guests.query_id = "b";
    running_announce(guest, &guests, RUNNING_STARROCKS, NULL);
    for (int i = 0; i < 1000; i++)
        add_record(i % 2 ? host : guest, "SELECT 1", (struct history_entry){0});
    assert_true(history_sync(guest, PATIENCE) && history_sync(host, PATIENCE));
    assert_int_equal(file_number("SELECT count(*) FROM history"), 1000);
    assert_only((struct search){.outcome = "running"}, "{'query_id': 'a'}");

    history_close(host);
    wait_until_true("SELECT group_concat(query_id) IS 'b' FROM running");
    assert_only((struct search){.outcome = "unfinished"}, "{'id': 1001, 'query_id': 'a'}");
    assert_null(history_open(&history_settings, false, &err));
    history_close(guest);
}

static void test_tables_named_after_the_cut_are_found(void **state)
{
    g_autofree char *sql = g_strdup_printf("SELECT%*s* FROM hr.pay", HISTORY_SQL_LIMIT, "");
    struct statement statement = {0};

    statement_scan(&statement, &(struct statement_request){.sql = sql, .len = strlen(sql)});
    configure_history(state);
    struct history *history = open_history();
    add_record(history, sql, (struct history_entry){.statement = &statement});
    statement_clear(&statement);
    history_close(history);
    assert_only((struct search){.table = "pay"}, "{'tables': 'hr.pay'}");
}

static void test_the_scans_fingerprint_serves_only_an_unmasked_text(void **state)
{
    static const char *const texts[] = {"SELECT 1", "CREATE USER a IDENTIFIED BY x"};

    configure_history(state);
    struct history *history = open_history();
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        struct statement scanned = {
            .sql = texts[i], .last_secret_sign = i ? texts[i] : NULL, .fingerprint = 0xab};
        add_record(history, texts[i], (struct history_entry){.statement = &scanned});
    }
    history_close(history);
    assert_only((struct search){.fingerprint = "00000000000000ab"}, "{'sql': 'SELECT 1'}");
}

static void test_retention_by_size_keeps_the_newest_and_shrinks_the_file(void **state)
{
    g_autofree char *sql = g_strnfill(10000, ' ');

    configure_history(state);
    struct history *history = open_history();
    for (int i = 0; i < 1000; i++)
        add_record(history, sql, (struct history_entry){0});
    history_close(history);

    history_settings.max_size = 1 << 20;
    history = open_history();
    wait_until_true(
        "SELECT page_count * page_size < 1200000 FROM pragma_page_count, pragma_page_size");
    history_close(history);
    assert_in_range(file_number("SELECT count(*) FROM history"), 70, 104);
    assert_int_equal(file_number("SELECT min(id) + count(*) FROM history"), 1001);
}

static void assert_refused_untouched(const char *cause)
{
    g_autofree char *before = NULL, *after = NULL;
    size_t before_len, after_len;
    struct error err;

    assert_true(g_file_get_contents(history_settings.path, &before, &before_len, NULL));
    assert_null(history_open(&history_settings, false, &err));
    assert_non_null(strstr(err.text, cause));
    assert_false(search_run(history_settings.path, &(struct search){0}, &err));
    assert_non_null(strstr(err.text, cause));
    assert_true(g_file_get_contents(history_settings.path, &after, &after_len, NULL));
    assert_int_equal(before_len, after_len);
    assert_memory_equal(before, after, before_len);
}

static void test_files_that_are_not_ours(void **state)
{
    configure_history(state);
    history_close(open_history());
    sqlite3_close(connect_and_run("PRAGMA user_version = 99"));
    assert_refused_untouched("a newer turnout wrote it (format 99");

    history_settings.path = scratch_path(state, "other.db");
    sqlite3_close(connect_and_run("CREATE TABLE accounts (name)"));
    assert_refused_untouched("some other program's database");

    history_settings.path =
        scratch_write(state, "notes.txt", "These are notes, and not a database.\n");
    assert_refused_untouched("the file is damaged (file is not a database)");
}

static void test_migrations_run_once_and_all_or_nothing(void **state)
{
    static const char *const steps[] = {"CREATE TABLE t (a); INSERT INTO t VALUES (1)",
                                        "UPDATE t SET a = a + 1", "UPDATE t SET a = 0", "nonsense"};
    struct error err;

    configure_history(state);
    struct db *db = db_open(scratch_write(state, HISTORY_FILE_NAME, ""), true);
    assert_true(schema_migrate(db, steps, 1, &err));
    assert_true(schema_migrate(db, steps, 2, &err));
    assert_true(schema_migrate(db, steps, 2, &err));
    assert_false(schema_migrate(db, steps, 4, &err));
    db_close(db);
    assert_int_equal(file_number("SELECT a FROM t"), 2);
    assert_int_equal(file_number("PRAGMA user_version"), 2);
}

static void test_nothing_runs_after_an_error_until_it_is_taken(void **state)
{
    struct db *db = db_open(scratch_write(state, "test.db", ""), true);
    struct error err;

    db_run(db, "CREATE TABLE t (a UNIQUE); BEGIN");
    assert_int_equal(db_change(db, "INSERT INTO t VALUES (?)", DB_NUMBERS(1)), 1);
    assert_int_equal(db_change(db, "INSERT INTO t VALUES (?)", DB_NUMBERS(1)), 0);
    assert_int_equal(db_change(db, "INSERT INTO t VALUES (?)", DB_NUMBERS(2)), 0);
    assert_int_equal(db_number(db, "SELECT 7"), 0);
    db_run(db, "nonsense");
    assert_int_equal(db_commit(db, &err), SQLITE_CONSTRAINT);

    assert_int_equal(db_change(db, "INSERT INTO t VALUES (?)", DB_NUMBERS(3)), 1);
    assert_int_equal(db_number(db, "SELECT sum(a) FROM t"), 3);
    assert_int_equal(db_take_error(db, &err), SQLITE_OK);
    db_number(db, "SELECT a FROM t WHERE a = 1");
    assert_int_equal(db_take_error(db, &err), SQLITE_CORRUPT);
    db_close(db);
}

static void load_dump(void **state, int format)
{
    g_autofree char *path = g_strdup_printf("tests/cases/history-%d.sql", format);
    g_autofree char *dump = NULL;

    configure_history(state);
    assert_true(g_file_get_contents(path, &dump, NULL, NULL));
    sqlite3_close(connect_and_run(dump));
}

static void assert_dumped_record(const char *evidence)
{
    struct search search = {.text = "lo_revenue", .user = "ann", .table = "lineorder", .index = 7};
    struct error err;

    assert_only(search, "{'id': 1, 'engine': 'kylin', 'time': '2023-11-14T22:13:20.000000Z'}");
    assert_only(search, evidence);
    json_auto_t *usage = views_hits(history_settings.path, 0, 0, &err);
    assert_members(json_array_get(json_object_get(usage, "indexes"), 0),
                   "{'model': 'm', 'index': 7, 'hits': 1, 'duration_us': 1500}");
}

/* This fails if a step of the schema, a block or a tally is changed without a migration. */
static void assert_format_is_read(void **state, int format, const char *evidence)
{
    load_dump(state, format);
    assert_dumped_record(evidence);
    assert_int_equal(file_number("PRAGMA user_version"), format);

    struct history *history = open_history();
    add_record(history, "SELECT 1",
               (struct history_entry){.engine = HISTORY_ENGINE_SPLIT, .evidence_age_us = 9});
    history_close(history);
    assert_int_equal(file_number("PRAGMA user_version"), 2);
    assert_dumped_record(evidence);
    assert_only((struct search){.after = 1}, "{'id': 2, 'evidence_age_us': 9}");
}

static void test_a_file_of_the_first_format_is_read(void **state)
{
    assert_format_is_read(state, 1, "{'evidence_age_us': null}");
}

static void test_a_file_of_the_second_format_is_read(void **state)
{
    assert_format_is_read(state, 2, "{'evidence_age_us': 2500000}");
}

static void test_an_upgrade_waits_for_the_older_writer_and_keeps_what_it_left(void **state)
{
    struct error err;

    load_dump(state, 1);
    sqlite3_close(connect_and_run("INSERT INTO running SELECT * FROM history;"
                                  "UPDATE running SET id = NULL, query_id = 'left'"));
    int older = lock_file_take(history_settings.path, &(struct gap){0}, &err);
    assert_true(older >= 0);
    assert_null(history_open(&history_settings, true, &err));
    assert_non_null(strstr(err.text, "stop that one, and then start this one"));
    assert_int_equal(file_number("PRAGMA user_version"), 1);

    close(older);
    history_close(history_open(&history_settings, true, &err));
    assert_only((struct search){.outcome = "unfinished"},
                "{'id': 2, 'query_id': 'left', 'user': 'ann', 'evidence_age_us': null}");
}

static void test_a_confirmed_answer_has_an_evidence_age_of_zero(void **state)
{
    configure_history(state);
    struct history *history = open_history();
    add_record(history, "SELECT 1", (struct history_entry){.engine = HISTORY_ENGINE_KYLIN});
    history_close(history);
    assert_only((struct search){0}, "{'evidence_age_us': 0}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_every_field_comes_back),
        scratch_test(test_long_and_binary_text),
        scratch_test(test_ids_are_never_reused),
        scratch_test(test_one_writer_at_a_time),
        scratch_test(test_a_statement_that_never_ends_is_recorded_once),
        scratch_test(test_a_guest_waits_for_its_host_to_go),
        scratch_test(test_tables_named_after_the_cut_are_found),
        scratch_test(test_the_scans_fingerprint_serves_only_an_unmasked_text),
        scratch_test(test_a_file_of_the_first_format_is_read),
        scratch_test(test_a_file_of_the_second_format_is_read),
        scratch_test(test_an_upgrade_waits_for_the_older_writer_and_keeps_what_it_left),
        scratch_test(test_a_confirmed_answer_has_an_evidence_age_of_zero),
        scratch_test(test_threads_lose_nothing_and_ids_are_unique),
        scratch_test(test_retention_by_age),
        scratch_test(test_retention_by_size_keeps_the_newest_and_shrinks_the_file),
        scratch_test(test_files_that_are_not_ours),
        scratch_test(test_migrations_run_once_and_all_or_nothing),
        scratch_test(test_nothing_runs_after_an_error_until_it_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
