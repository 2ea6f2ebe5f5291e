/* The file in which the freshness checks keep their findings. */
#include "backends/starrocks/freshness/findings.h"
#include "backends/starrocks/freshness/findings_file.h"
#include "backends/starrocks/freshness/findings_records.h"
#include "common/json_member.h"
#include "tests/unit/scratch_support.h"
#include "tests/unit/unit.h"

#define FIXTURE "tests/cases/findings-1.jsonl"
#define SEGMENT "1714a139-7f8c-4264-9a53-9c70be298fc8"

static bool collect(json_t *record, void *records)
{
    return json_array_append(records, record) == 0;
}

static json_t *read_records(const char *path)
{
    json_t *records = json_array();
    struct error err;

    if (!findings_file_read(path, collect, records, &err))
        fail_msg("%s", err.text);
    return records;
}

static void copy_fixture(void **state)
{
    g_autofree char *text = NULL;

    assert_true(g_file_get_contents(FIXTURE, &text, NULL, NULL));
    scratch_write(state, FINDINGS_FILE_NAME, text);
}

/* Reads the folder's file as a server does, and stores it again. False if that is a problem. */
static bool read_and_store(void **state, int64_t kylin_ahead, struct error *problem)
{
    const struct monitor_config config = {
        .mappings = &(struct monitor_mapping){.database = "sandbox5"}, .mapping_count = 1};
    struct tables *tables = tables_new(&config, NULL, NULL);
    struct scans *scans = scans_new(NULL, 1, 1, 1);
    struct findings *findings = findings_new(*state, 1, tables, scans);

    findings_begin_round(findings, kylin_ahead);
    findings_set_writing(findings, true);
    bool ok = !findings_problem(findings, problem);
    findings_free(findings);
    scans_free(scans);
    tables_free(tables);
    return ok;
}

static struct segment_memory stored_segment(const json_t *records)
{
    struct segment_memory memory = {0};
    const json_t *record;
    size_t i;

    json_array_foreach (records, i, record)
        if (g_str_equal(member_text(record, "segment"), SEGMENT))
            assert_true(findings_records_read_segment(record, 0, &memory));
    return memory;
}

static void test_format_1_is_read_whole(void **state)
{
    const json_t *record, *other;
    struct error problem;
    size_t i, k;

    copy_fixture(state);
    assert_true(read_and_store(state, 0, &problem));
    json_auto_t *before = read_records(FIXTURE);
    json_auto_t *after = read_records(scratch_path(state, FINDINGS_FILE_NAME));
    assert_int_equal(json_array_size(before), 14);
    assert_int_equal(json_array_size(after), 14);
    json_array_foreach (before, i, record) {
        bool found = json_object_get(record, "kylin_ahead") != NULL; /* has the time of writing */
        json_array_foreach (after, k, other)
            found |= json_equal(record, other);
        if (!found)
            fail_msg("record %zu is lost", i);
    }
    struct segment_memory memory = stored_segment(after);
    assert_true(memory.proved && memory.checksummed && !memory.changed);
    assert_int_equal(memory.range.start, 788918400 * US_PER_SECOND);
    assert_int_equal(memory.tally.rows, 12);
    assert_int_equal(memory.tally.checksum, 24183593035);
    assert_int_equal(memory.joined[1], (uint64_t)-8530396516134527189);
}

static void test_times_follow_a_clock_that_was_set_meanwhile(void **state)
{
    struct error problem;

    copy_fixture(state);
    assert_true(read_and_store(state, US_PER_HOUR, &problem));
    json_auto_t *records = read_records(scratch_path(state, FINDINGS_FILE_NAME));
    struct segment_memory memory = stored_segment(records);
    assert_int_equal(memory.begun_at, 1698698993042000 - US_PER_HOUR);
    assert_int_equal(memory.built_at, 1698698993078000); /* Kylin's own */
    assert_int_equal(memory.matched_at, 0);
}

static void test_no_time_is_restored_into_the_future(void **state)
{
    struct error problem;

    copy_fixture(state);
    assert_true(read_and_store(state, -36500 * US_PER_DAY, &problem));
    json_auto_t *records = read_records(scratch_path(state, FINDINGS_FILE_NAME));
    struct segment_memory memory = stored_segment(records);
    assert_true(memory.cleared_at < clock_calm_us() && memory.joins_cleared_at < clock_calm_us());
    assert_int_equal(memory.cleared_at - memory.begun_at, 1698698996284093 - 1698698993042000);
}

static void take_written_at(struct table_name name, const struct table_info *info, void *written_at)
{
    (void)name;
    *(int64_t *)written_at = info->written_at;
}

/* When a process that started now would take the one stored table to have been written. */
static int64_t restored_write(void **state, const struct monitor_config *config)
{
    struct tables *tables = tables_new(config, NULL, NULL);
    struct findings *findings = findings_new(*state, 1, tables, NULL);
    int64_t written_at = -1;

    findings_begin_round(findings, 0);
    tables_each_reading(tables, take_written_at, &written_at);
    findings_free(findings);
    tables_free(tables);
    return written_at;
}

static void test_a_write_is_stored_with_no_check_of_a_model(void **state)
{
    const struct monitor_config config = {.mappings = &(struct monitor_mapping){.database = "d"},
                                          .mapping_count = 1};
    struct writes *writes = writes_new();
    struct tables *tables = tables_new(&config, NULL, writes);
    struct scans *scans = scans_new(NULL, 1, 1, 1);
    struct findings *findings = findings_new(*state, 1, tables, scans);
    struct table_info *info = g_new0(struct table_info, 1);
    struct writes_held *held = NULL;

    info->text = g_string_chunk_new(1);
    tables_restore(tables, (struct table_name){DEFAULT_CATALOG, "d", "t"}, info);
    findings_begin_round(findings, 0);
    findings_set_writing(findings, true);
    writes_note(writes, &held, NULL);
    findings_end_round(findings, false);
    int64_t crashed_at = clock_calm_us();
    assert_true(restored_write(state, &config) >= crashed_at);

    writes_withdraw(writes, &held);
    findings_end_round(findings, false);
    assert_int_equal(restored_write(state, &config), 0);

    writes_note(writes, &held, NULL);
    writes_settle(writes, &held);
    findings_set_writing(findings, false);
    int64_t stopped_at = clock_calm_us();
    assert_in_range(restored_write(state, &config), crashed_at, stopped_at);
    findings_free(findings);
    scans_free(scans);
    tables_free(tables);
    writes_free(writes);
}

static void assert_refused(void **state, const char *text, const char *cause)
{
    const char *path = scratch_write(state, FINDINGS_FILE_NAME, text);
    g_autofree char *after = NULL;
    struct error problem;

    assert_false(read_and_store(state, 0, &problem));
    assert_non_null(strstr(problem.text, cause));
    assert_true(g_file_get_contents(path, &after, NULL, NULL));
    assert_string_equal(after, text);
}

static void test_a_damaged_or_newer_file_is_a_problem_and_stays(void **state)
{
    g_autofree char *text = NULL;
    size_t len;

    assert_true(g_file_get_contents(FIXTURE, &text, &len, NULL));
    for (size_t at = 0; at < len - 1;
         at += text[at] == '\n' ? 1 : MIN(97, strcspn(text + at, "\n"))) {
        char was = text[at];
        text[at] = '\0';
        assert_refused(state, text, "is damaged");
        text[at] = was == '7' ? '8' : '7';
        assert_refused(state, text, "is damaged");
        text[at] = was;
    }
    assert_refused(state, "{\"version\":2}\n", "has format version 2");
}

static void test_a_record_that_lacks_a_member_is_damage(void **state)
{
    buf_auto_t text = findings_file_begin();
    struct error problem;

    findings_file_add(&text, json_pack("{ss}", "model", "p/m"));
    assert_true(findings_file_write(scratch_path(state, FINDINGS_FILE_NAME), &text, &problem));
    assert_refused(state, text.data, "is damaged");
}

static void test_a_file_past_the_limit_is_not_written(void **state)
{
    const char *path = scratch_path(state, FINDINGS_FILE_NAME);
    buf_auto_t text = findings_file_begin();
    struct error problem;

    text.limit = text.len + 10;
    assert_false(findings_file_write(path, &text, &problem));
    assert_non_null(strstr(problem.text, "larger than the limit"));
    assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_format_1_is_read_whole),
        scratch_test(test_times_follow_a_clock_that_was_set_meanwhile),
        scratch_test(test_no_time_is_restored_into_the_future),
        scratch_test(test_a_write_is_stored_with_no_check_of_a_model),
        scratch_test(test_a_damaged_or_newer_file_is_a_problem_and_stays),
        scratch_test(test_a_record_that_lacks_a_member_is_damage),
        scratch_test(test_a_file_past_the_limit_is_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
