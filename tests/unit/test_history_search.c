#include "common/civil.h"
#include "router/history/filter.h"
#include "router/history/time_parse.h"
#include "router/history/views.h"
#include "tests/unit/history_support.h"
#include "tests/unit/scratch_support.h"
#include "tests/unit/unit.h"

#include <inttypes.h>

enum {
    RECORDS = 9000, /* blocks of two levels, and more than one step of the digest */
};

static void test_filters(void **state)
{
    static const struct {
        struct search search;
        const char *ids;
    } cases[] = {
        {{.limit = 2}, "43"},
        {{.limit = 2, .oldest_first = true}, "34"},
        {{.after = 1, .oldest_first = true}, "234"},
        {{.before = 3}, "21"},
        {{.user = "ann"}, "431"},
        {{.user = "ann", .engine = "kylin"}, "1"},
        {{.reason = "no_model"}, "2"},
        {{.text = "SELECT"}, "321"},
        {{.text = "a_b"}, "1"},
        {{.text = "%"}, "3"},
        {{.text = "!="}, "3"},
        {{.text = "' OR ''='"}, ""},
        {{.text = "the-id"}, "4"},
        {{.text = "their-id"}, "2"},
        {{.query_id = "the-id"}, "4"},
        {{.text = "", .user = ""}, "4321"},
        {{.table = "Line_Order"}, "21"},
        {{.table = "d.line_order"}, "1"},
        {{.table = "order"}, ""},
        {{.table = "part"}, "1"},
        {{.outcome = "error"}, "3"},
        {{.connection_id = 300}, "2"},
        {{.order = SEARCH_ROWS, .limit = 3, .oldest_first = true}, "214"},
    };

    configure_history(state);
    struct history *history = open_history();
    add_record(history, "select a_b from line_order, part",
               (struct history_entry){
                   .user = "ann", .database = "d", .engine = HISTORY_ENGINE_KYLIN, .rows = 1});
    add_record(history, "select axb from e.line_order",
               (struct history_entry){.user = "anna",
                                      .reason = REASON_NO_MODEL,
                                      .rows = 2,
                                      .starrocks_query_id = "their-id",
                                      .connection_id = 300});
    add_record(history, "SELECT 5 % 2 != 0",
               (struct history_entry){.user = "ann", .error_code = 1});
    add_record(history, "USE d",
               (struct history_entry){.query_id = "the-id", .effective_user = "ann"});
    history_close(history);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *rows = find_records(cases[i].search);
        char ids[8] = "";
        for (size_t n = 0; n < json_array_size(rows); n++)
            ids[n] =
                (char)('0' + json_integer_value(json_object_get(json_array_get(rows, n), "id")));
        assert_string_equal(ids, cases[i].ids);
    }
}

/* Three days of records up to now, with values from common to rare. Returns the first time. */
static int64_t fill(void **state)
{
    int64_t start = clock_unix_us() - 3 * US_PER_DAY;
    g_autoptr(GRand) random = g_rand_new_with_seed(6);

    configure_history(state);
    struct history *history = open_history();
    for (int i = 0; i < RECORDS; i++) {
        int rarity = (int)g_bit_storage(g_rand_int_range(random, 1, 8192));
        g_autofree char *user = g_strdup_printf("user%d", rarity);
        g_autofree char *sql = g_strdup_printf("SELECT Col%d FROM t WHERE a = %d", rarity, i);
        bool hit = i % 4 == 0;
        add_record(
            history, sql,
            (struct history_entry){
                .time =
                    start + i * (3 * US_PER_DAY / RECORDS) - g_rand_int_range(random, 0, 60000000),
                .duration_us = g_rand_int_range(random, 1, 1 << g_rand_int_range(random, 8, 30)),
                .starrocks_us = hit ? 0 : rarity,
                .bytes = g_rand_int_range(random, 0, 50),
                .user = user,
                .engine = hit ? HISTORY_ENGINE_KYLIN : HISTORY_ENGINE_STARROCKS,
                .reason = hit ? REASON_COVERED : REASON_MISSING_MEASURE,
                .model = hit ? "m" : NULL,
                .index = 1 + rarity % 2,
                .rule = i % 10 ? NULL : "tenth",
            });
        if (i % 1777 == 0)
            assert_true(history_sync(history, PATIENCE));
    }
    assert_true(history_sync(history, PATIENCE));
    history_close(history);
    return start;
}

static bool list_id(const struct record_row *row, void *list)
{
    g_string_append_printf(list, "%" PRId64 ",", row->cells[COLUMN_ID].number);
    return true;
}

static int list_plainly(void *list, int count, char **values, char **names)
{
    (void)count, (void)names;
    g_string_append_printf(list, "%s,", values[0]);
    return 0;
}

/* With `work`, in as many pages as it takes. */
static PRINTF_LIKE(2, 3) void assert_as_in_sql(struct search search, const char *format, ...)
{
    g_autoptr(GString) got = g_string_new(""), want = g_string_new("");
    g_autoptr(GString) sql = g_string_new("SELECT id FROM history WHERE ");
    struct search_end end;
    struct error err;
    va_list args;

    va_start(args, format);
    g_string_append_vprintf(sql, format, args);
    va_end(args);
    g_string_append(sql, search.order == SEARCH_NEWEST ? " ORDER BY id DESC" : "");
    sqlite3 *db = connect_and_run("");
    assert_int_equal(sqlite3_exec(db, sql->str, list_plainly, want, NULL), SQLITE_OK);
    sqlite3_close(db);
    assert_true(want->len > 0);

    search.found = list_id;
    search.arg = got;
    search.end = &end;
    do {
        assert_true(search_run(history_settings.path, &search, &err));
        assert_true(!search.before || end.next < search.before);
        search.before = end.next;
    } while (search.work && end.next);
    assert_string_equal(got->str, want->str);
}

static void compare_with_sql(int64_t start)
{
    for (int64_t at = start + US_PER_HOUR; at < start + 3 * US_PER_DAY; at += 23 * US_PER_HOUR) {
        int64_t end = at + 10 * US_PER_MINUTE;
        assert_as_in_sql((struct search){.from = at, .to = end},
                         "time >= %" PRId64 " AND time < %" PRId64, at, end);
        assert_as_in_sql((struct search){.running_from = at, .running_to = end},
                         "time + duration_us >= %" PRId64 " AND time < %" PRId64, at, end);
    }
    assert_as_in_sql((struct search){.user = "user4"}, "user = 'user4'");
    assert_as_in_sql((struct search){.user = "user8", .limit = 7, .work = 600}, "user = 'user8'");
    assert_as_in_sql((struct search){.text = "cOL3 f", .work = 1}, "sql LIKE '%%col3 f%%'");
    assert_as_in_sql((struct search){.text = "= 77"}, "sql LIKE '%%= 77%%'");
    assert_as_in_sql((struct search){.min_duration = 400000000}, "duration_us >= 400000000");
    assert_as_in_sql((struct search){.order = SEARCH_DURATION, .limit = 40, .index = 2},
                     "`index` = 2 ORDER BY duration_us DESC, id DESC LIMIT 40");
    assert_as_in_sql((struct search){.order = SEARCH_BYTES, .limit = 300},
                     "1 ORDER BY bytes DESC, id DESC LIMIT 300");

    json_auto_t *rows = find_records((struct search){.before = 1235, .limit = 1});
    const char *id = json_string_value(json_object_get(json_array_get(rows, 0), "query_id"));
    assert_as_in_sql((struct search){.query_id = id}, "id = 1234");
    assert_as_in_sql((struct search){.text = id}, "id = 1234");
}

static void test_blocks_never_change_an_answer(void **state)
{
    int64_t start = fill(state);

    compare_with_sql(start);
    sqlite3_close(connect_and_run("UPDATE progress SET digested = 4500"));
    compare_with_sql(start);
}

static void test_work_is_bounded(void **state)
{
    struct search_end end;

    fill(state);
    json_decref(find_records((struct search){.text = "no such word", .work = 100, .end = &end}));
    assert_false(end.partial || end.next);

    json_decref(find_records(
        (struct search){.user = "user13", .text = "Col12", .work = 1000, .end = &end}));
    assert_true(end.partial && end.searched_to);
    assert_in_range(end.next, RECORDS - 1300, RECORDS - 500);
}

static int64_t member(const json_t *object, const char *key)
{
    assert_true(json_is_integer(json_object_get(object, key)));
    return json_integer_value(json_object_get(object, key));
}

/* Over the period that the view says it has. */
static int64_t plain(const json_t *view, const char *select, const char *rest)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT %s FROM history WHERE time / 1000000 >= unixepoch('%s')"
                        " AND time / 1000000 < unixepoch('%s') %s",
                        select, json_string_value(json_object_get(view, "from")),
                        json_string_value(json_object_get(view, "to")), rest);
    return file_number(sql);
}

static void check_overview(int64_t from, int64_t to)
{
    struct error err;
    json_auto_t *view = views_overview(history_settings.path, from, to, &err);
    json_t *totals = json_object_get(view, "totals"), *points = json_object_get(view, "points");
    int64_t count = plain(view, "count(*)", ""), sum = 0;

    assert_in_range(json_array_size(points), 1, VIEWS_MAX_POINTS);
    for (size_t i = 0; i < json_array_size(points); i++)
        sum += member(json_array_get(points, i), "statements");
    assert_int_equal(sum, count);
    assert_int_equal(member(totals, "queries"), count);
    assert_int_equal(member(totals, "hits"), plain(view, "count(model)", ""));
    assert_int_equal(
        member(json_array_get(json_object_get(view, "miss_reasons"), 0), "starrocks_us"),
        plain(view, "sum(starrocks_us)", ""));

    g_autofree char *rank =
        g_strdup_printf("ORDER BY 1 LIMIT 1 OFFSET %" PRId64, (count + 1) / 2 - 1);
    int64_t median = plain(view, "duration_us", rank);
    assert_in_range(member(json_object_get(json_object_get(totals, "latency"), "all"), "p50_us"),
                    median * 93 / 100, median * 107 / 100);
}

static void check_groups(struct search search, const char *filter)
{
    struct error err;
    json_auto_t *view = views_fingerprints(history_settings.path, &search, VIEWS_COUNT, &err);
    json_t *top = json_array_get(json_object_get(view, "items"), 0);
    g_autofree char *rest =
        g_strconcat(filter, " GROUP BY fingerprint ORDER BY count(*) DESC, fingerprint", NULL);

    assert_members(view, "{'partial': false}");
    assert_int_equal(member(top, "count"), plain(view, "count(*)", rest));
    assert_int_equal(member(top, "duration_us"), plain(view, "sum(duration_us)", rest));
    assert_int_equal(member(top, "max_us"), plain(view, "max(duration_us)", rest));
}

static void test_totals_equal_the_records(void **state)
{
    static const int64_t hours_ago[][2] = {{1, 0},  {5, 2},   {30, 0},  {47, 20},
                                           {70, 1}, {70, 55}, {9000, 0}};
    int64_t now = fill(state) + 3 * US_PER_DAY;
    struct error err;

    for (size_t i = 0; i < COUNT_OF(hours_ago); i++) {
        int64_t from = now - hours_ago[i][0] * US_PER_HOUR,
                to = now - hours_ago[i][1] * US_PER_HOUR;
        check_overview(from, to);
        check_groups((struct search){.from = from, .to = to, .limit = 3}, "");
        check_groups((struct search){.from = from, .to = to, .limit = 3, .engine = "kylin"},
                     "AND engine = 'kylin'");
    }
    check_groups((struct search){.from = 1, .limit = 3, .rule = "tenth"}, "AND rule = 'tenth'");

    json_auto_t *hits = views_hits(history_settings.path, 0, 0, &err);
    assert_members(json_array_get(json_object_get(hits, "rules"), 0),
                   "{'rule': 'tenth', 'hits': 900}");
    assert_int_equal(member(json_array_get(json_object_get(hits, "indexes"), 0), "hits"),
                     file_number("SELECT count(*) FROM history WHERE `index` = 2"));
    json_auto_t *misses = views_misses(history_settings.path, 0, 2, &err);
    assert_int_equal(json_array_size(misses), 2);
    assert_members(json_array_get(misses, 0), "{'user': 'user13', 'reason': 'missing_measure'}");
    assert_int_equal(member(json_array_get(misses, 0), "starrocks_us"),
                     file_number("SELECT sum(starrocks_us) FROM history WHERE user = 'user13'"));
}

static void test_only_light_shapes_are_let_go(void **state)
{
    int64_t now = clock_unix_us();
    struct error err;

    configure_history(state);
    history_settings.max_size = 2 << 20;
    struct history *history = open_history();
    for (uint64_t i = 1; i <= 1000; i++)
        add_record(history, "SELECT 1",
                   (struct history_entry){
                       .time = now, .fingerprint = i, .duration_us = i == 5 ? 5000 : 1});
    history_close(history);

    assert_int_equal(file_number("SELECT count(*) FROM totals WHERE facet = 2"), 3 * 64);
    json_auto_t *view =
        views_fingerprints(history_settings.path, &(struct search){.limit = 1}, VIEWS_TOTAL, &err);
    assert_members(json_array_get(json_object_get(view, "items"), 0),
                   "{'fingerprint': '0000000000000005'}");
    json_auto_t *overview = views_overview(history_settings.path, now, 0, &err);
    assert_members(json_object_get(overview, "totals"), "{'statements': 1000, 'hit_rate': null}");
}

static void test_times_as_people_type_them(void **state)
{
    static const struct {
        const char *text, *from;
        int64_t length;
    } cases[] = {
        {"2026-01-30", "2026-01-30 00:00:00", US_PER_DAY},
        {"2026-01-30T10:42", "2026-01-30 10:42:00", US_PER_MINUTE},
        {" 2026-01-30 10:42:07z ", "2026-01-30 10:42:07", US_PER_SECOND},
        {"2026-01-30T10:42:07.25+08:00", "2026-01-30 02:42:07.250000", 10000},
        {"2026-01-30T10:42 08:00", "2026-01-30 02:42:00", US_PER_MINUTE},
        {"2026-01-30T23:00:00.123456789-0330", "2026-01-31 02:30:00.123456", 1},
        {"9:05", "2026-01-31 09:05:00", US_PER_MINUTE},
        {"13:00", "2026-01-30 13:00:00", US_PER_MINUTE},
        {"00:30+14", "2026-01-31 10:30:00", US_PER_MINUTE},
        {"90m", "2026-01-31 10:30:00", 1},
        {"now", "2026-01-31 12:00:00", 1},
        {"2026-02-30", NULL, 0},
        {"25:00", NULL, 0},
        {"2026-01-3010:42", NULL, 0},
        {"15", NULL, 0},
        {" ", NULL, 0},
        {"\xff", NULL, 0},
    };
    char text[CIVIL_TEXT_SIZE];
    struct period got;
    struct error err;
    int64_t now;
    (void)state;

    assert_true(civil_parse("2026-01-31 12:00:00", 19, &now, NULL));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (time_parse("it", cases[i].text, now, &got, &err) != (cases[i].from != NULL))
            fail_msg("case: %s", cases[i].text);
        if (!cases[i].from)
            continue;
        assert_string_equal(civil_format(got.from, true, text), cases[i].from);
        assert_int_equal(got.to - got.from, cases[i].length);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_filters),
        scratch_test(test_blocks_never_change_an_answer),
        scratch_test(test_work_is_bounded),
        scratch_test(test_totals_equal_the_records),
        scratch_test(test_only_light_shapes_are_let_go),
        cmocka_unit_test(test_times_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
