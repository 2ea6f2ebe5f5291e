#include "tests/unit/history_support.h"

#include "tests/unit/scratch_support.h"
#include "tests/unit/unit.h"

struct history_config history_settings;

void configure_history(void **state)
{
    history_settings = (struct history_config){.path = scratch_path(state, HISTORY_FILE_NAME),
                                               .max_age = 36500 * US_PER_DAY,
                                               .max_size = 1 << 30,
                                               .queue_size = 1 << 20};
}

struct history *open_history(void)
{
    struct error err;
    struct history *history = history_open(&history_settings, false, &err);

    if (!history)
        fail_msg("%s", err.text);
    return history;
}

uint64_t add_record(struct history *history, const char *sql, struct history_entry entry)
{
    entry.sql = sql;
    entry.sql_len = strlen(sql);
    return history_record(history, &entry);
}

sqlite3 *connect_and_run(const char *sql)
{
    sqlite3 *db;

    assert_int_equal(sqlite3_open(history_settings.path, &db), SQLITE_OK);
    sqlite3_busy_timeout(db, 30000);
    assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
    return db;
}

int64_t file_number(const char *sql)
{
    sqlite3 *db = connect_and_run("");
    sqlite3_stmt *query;

    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &query, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(query), SQLITE_ROW);
    int64_t value = sqlite3_column_int64(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(db);
    return value;
}

void wait_until_true(const char *sql)
{
    for (int64_t deadline = clock_steady_us() + PATIENCE; !file_number(sql); g_usleep(10000))
        assert_true(clock_steady_us() < deadline);
}

static bool collect(const struct record_row *row, void *list)
{
    struct buf text = {.limit = 4 << 20};

    record_row_json(row, &text);
    assert_int_equal(json_array_append_new(list, json_loads(text.data, JSON_ALLOW_NUL, NULL)), 0);
    buf_free(&text);
    return true;
}

json_t *find_records(struct search search)
{
    struct error err;

    search.found = collect;
    search.arg = json_array();
    if (!search_run(history_settings.path, &search, &err))
        fail_msg("%s", err.text);
    return search.arg;
}

void assert_members(const json_t *got, const char *want)
{
    g_autofree char *text = g_strdelimit(g_strdup(want), "'", '"');
    json_auto_t *members = json_loads(text, 0, NULL);
    const char *key;
    json_t *value;

    assert_non_null(members);
    json_object_foreach (members, key, value) {
        if (!json_equal(json_object_get(got, key), value))
            fail_msg("%s differs in %s", key, json_dumps(got, 0));
    }
}
