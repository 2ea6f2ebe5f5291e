#include "backends/kylin/reply.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/unit.h"

#include <event2/buffer.h>
#include <glib.h>
#include <string.h>

#define ROWS "[['a\\uD83D\\uDE00\\u0000\\\\uD83D', '1'], [null, '2.0'], ['null', null]]"
#define SOURCE                                                                                     \
    "{'modelId': 'u', 'modelAlias': 'm', 'layoutId': 20000000001, 'type': 'Table Index',"          \
    " 'lookupTables': [], 'valid': true, 'layoutExist': true, 'streamingLayout': false,"           \
    " 'partialMatchModel': false}"

static const char good[] =
    "{'code': '000', 'data': {'columnMetas': [{'columnType': 12}, {'columnType': -5}],"
    " 'results': " ROWS ", 'exceptionMessage': null, 'resultRowCount': 3, 'queryId': 'q1',"
    " 'engineType': 'NATIVE', 'traces': [{'results': [[1]], 'partial': true}], 'partial': false,"
    " 'vacant': false, 'storageCacheUsed': true, 'isException': false, 'pushDown': false,"
    " 'is_timeout': false, 'is_refused': false, 'realizations': [" SOURCE "]}, 'msg': ''}";

static const struct kylin_column columns[] = {
    {.type = 253, .plan.type.id = SQL_TYPE_STRING},
    {.type = 8, .plan.type.id = SQL_TYPE_INTEGER},
};

/* The good reply with one piece replaced, and ' turned into ". */
static GString *edited(const char *from, const char *to)
{
    GString *text = g_string_new(good);
    if (from)
        assert_int_equal(g_string_replace(text, from, to, 1), 1);
    g_strdelimit(text->str, "'", '"');
    return text;
}

static struct kylin_reply *read_reply(const GString *text, size_t chunk, bool binary, size_t limit,
                                      struct kylin_result *result)
{
    struct kylin_request request = {
        .columns = columns, .column_count = 2, .spelling = {true, binary, false}, .sequence = 254};
    struct kylin_reply *reply = kylin_reply_new(&request, limit);

    for (size_t at = 0; at < text->len; at += chunk)
        if (!kylin_reply_feed(reply, text->str + at, MIN(chunk, text->len - at)))
            break;
    kylin_reply_finish(reply, result);
    return reply;
}

static struct verdict judge(const GString *text, size_t chunk, size_t limit)
{
    struct kylin_result result;
    struct kylin_reply *reply = read_reply(text, chunk, false, limit, &result);
    assert_true((result.verdict.reason == REASON_COVERED) == (result.rows != NULL));
    kylin_reply_free(reply);
    return result.verdict;
}

static void expect_packets(bool binary, const char *want, size_t len)
{
    GString *text = edited(NULL, NULL);
    for (size_t chunk = 1; chunk <= text->len; chunk++) {
        struct kylin_result result;
        struct kylin_reply *reply = read_reply(text, chunk, binary, len, &result);
        assert_string_equal(result.verdict.detail.text, "");
        assert_int_equal(evbuffer_get_length(result.rows), len);
        assert_memory_equal(evbuffer_pullup(result.rows, -1), want, len);
        assert_true(result.row_count == 3 && result.sequence == 1);
        assert_string_equal(result.query_id, "q1");
        assert_int_equal(result.realization_count, 1);
        assert_string_equal(result.realizations[0].model_uuid, "u");
        assert_int_equal(result.realizations[0].index, 20000000001);
        kylin_reply_free(reply);
    }
    g_string_free(text, true);
}

static void test_rows_become_packets_however_the_bytes_arrive(void **state)
{
    static const char text[] = "\x0f\0\0\xfe\014a😀\0\\uD83D\0011"
                               "\x03\0\0\xff\xfb\0012"
                               "\x06\0\0\0\x04null\xfb";
    static const char binary[] = "\x17\0\0\xfe\0\0\014a😀\0\\uD83D\x01\0\0\0\0\0\0\0"
                                 "\x0a\0\0\xff\0\x04\x02\0\0\0\0\0\0\0"
                                 "\x07\0\0\0\0\x08\x04null";
    (void)state;

    expect_packets(false, text, sizeof text - 1);
    expect_packets(true, binary, sizeof binary - 1);
    GString *reply = edited(NULL, NULL);
    assert_int_equal(judge(reply, 99, sizeof text - 2).reason, REASON_KYLIN_REPLY_TOO_LARGE);
    g_string_free(reply, true);
}

static void test_only_an_empty_answer_needs_no_index(void **state)
{
    g_autoptr(GString) text = edited(SOURCE, "");

    (void)state;
    g_string_replace(text, "NATIVE", "CONSTANTS", 1);
    assert_int_equal(judge(text, 99, SIZE_MAX).reason, REASON_KYLIN_UNSAFE_INDEX);
    g_autofree char *rows = g_strdelimit(g_strdup(ROWS), "'", '"');
    g_string_replace(text, rows, "[]", 1);
    g_string_replace(text, "RowCount\": 3", "RowCount\": 0", 1);
    assert_int_equal(judge(text, 99, SIZE_MAX).reason, REASON_COVERED);
    g_string_replace(text, "CONSTANTS", "NATIVE", 1);
    assert_int_equal(judge(text, 99, SIZE_MAX).reason, REASON_KYLIN_UNSAFE_INDEX);
}

static void test_each_fault_has_its_reason(void **state)
{
    static const struct {
        const char *from, *to, *want;
    } cases[] = {
        {"'000'", "'999'", "kylin_error"},
        {"'code': '000',", "", "kylin_bad_reply"},
        {"'isException': false", "'isException': true", "kylin_error"},
        {"'isException': false", "'isException': false, 'exception': true", "kylin_error"},
        {"'isException': false", "'isException': 'false'", "kylin_bad_reply"},
        {"'isException': false,", "", "kylin_bad_reply"},
        {"'pushDown': false", "'pushDown': null", "kylin_bad_reply"},
        {"'pushDown': false", "'pushDown': true", "kylin_unsafe_index"},
        {"'is_timeout': false", "'is_timeout': true", "kylin_timeout"},
        {"'is_refused': false", "'is_refused': true", "kylin_error"},
        {"'partial': false", "'partial': true", "kylin_unsafe_index"},
        {"'vacant': false", "'vacant': true", "kylin_unsafe_index"},
        {"NATIVE", "CONSTANTS", "kylin_unsafe_index"},
        {SOURCE, "", "kylin_unsafe_index"},
        {SOURCE, "{'modelId': 'null', 'type': 'Table Snapshot'}", "kylin_unsafe_index"},
        {SOURCE, SOURCE ", {'modelId': 'null', 'type': 'Table Snapshot'}", "covered"},
        {SOURCE, SOURCE ", {'modelId': 'null', 'type': 'Internal Table'}", "kylin_unsafe_index"},
        {SOURCE, SOURCE ", null", "kylin_bad_reply"},
        {"'Table Index'", "null", "kylin_unsafe_index"},
        {"'Table Index'", "'Internal Table'", "kylin_unsafe_index"},
        {"'type': 'Table Index'", "'indexType': 'Agg Index'", "covered"},
        {"20000000001", "null", "kylin_unsafe_index"},
        {"20000000001", "2e10", "kylin_bad_reply"},
        {"'valid': true", "'valid': false", "kylin_unsafe_index"},
        {"'layoutExist': true", "'layoutExist': false", "kylin_unsafe_index"},
        {"'streamingLayout': false", "'streamingLayout': true", "kylin_unsafe_index"},
        {"'partialMatchModel': false", "'partialMatchModel': true", "kylin_unsafe_index"},
        {"'resultRowCount': 3", "'resultRowCount': 4", "kylin_bad_reply"},
        {"'resultRowCount': 3,", "", "kylin_bad_reply"},
        {ROWS, "null", "kylin_bad_reply"},
        {ROWS, ROWS ", 'results': []", "kylin_bad_reply"},
        {"[null, '2.0']", "[null]", "kylin_bad_reply"},
        {"[null, '2.0']", "[null, '2', '3']", "kylin_bad_reply"},
        {"'2.0'", "2", "kylin_bad_reply"},
        {"'2.0'", "['2']", "kylin_bad_reply"},
        {"'2.0'", "'2.5'", "cell_mismatch"},
        {"\\uDE00", "", "cell_mismatch"},
        {"\\uDE00", "x", "cell_mismatch"},
        {"\\uDE00", "\\n", "cell_mismatch"},
        {"a\\uD83D", "a", "cell_mismatch"},
        {"-5", "12", "cell_mismatch"},
        {", {'columnType': -5}", "", "kylin_bad_reply"},
        {"{'columnType': -5}", "{}", "kylin_bad_reply"},
        {"[[1]]", "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]",
         "kylin_bad_reply"},
        {"'msg': ''}", "'msg': ''}{}", "kylin_bad_reply"},
    };
    (void)state;

    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        GString *text = edited(cases[i / 2].from, cases[i / 2].to);
        struct verdict verdict = judge(text, i % 2 ? 1 : text->len, 1000);
        if (strcmp(reason_code(verdict.reason), cases[i / 2].want) != 0)
            fail_msg("%s to %s: %s", cases[i / 2].from, cases[i / 2].to, verdict.detail.text);
        g_string_free(text, true);
    }
}

static void test_the_echoed_sql_is_not_the_cause(void **state)
{
    static const struct {
        const char *message;
        enum reason want;
        const char *detail;
    } cases[] = {
        {"Error while executing SQL \\'select secret\\': No model found for OlapContext, x",
         REASON_KYLIN_NO_INDEX, "Kylin says: No model found for OlapContext, x"},
        {"No realization found\\nwhile executing SQL: \\'select secret\\'", REASON_KYLIN_NO_INDEX,
         "Kylin says: No realization found"},
        {"Error while executing SQL \\'select `No model found`\\': disk full", REASON_KYLIN_ERROR,
         "Kylin says: disk full"},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *to = g_strdup_printf("'exception': true, 'exceptionMessage': '%s'", cases[i].message);
        GString *text = edited("'exceptionMessage': null", to);
        struct verdict verdict = judge(text, 7, 1000);
        assert_int_equal(verdict.reason, cases[i].want);
        assert_string_equal(verdict.detail.text, cases[i].detail);
        g_string_free(text, true);
        g_free(to);
    }
}

static void test_no_prefix_of_a_reply_is_accepted(void **state)
{
    GString *text = edited(NULL, NULL);
    (void)state;

    while (text->len > 0) {
        g_string_truncate(text, text->len - 1);
        assert_int_equal(judge(text, 50, 1000).reason, REASON_KYLIN_BAD_REPLY);
    }
    g_string_free(text, true);
}

static void test_damaged_replies_give_all_rows_or_none(void **state)
{
    GRand *random = g_rand_new_with_seed(4);
    (void)state;

    for (int i = 0; i < 5000; i++) {
        GString *text = edited(NULL, NULL);
        struct kylin_result result;
        for (int n = 0; n <= i % 3; n++)
            text->str[g_rand_int_range(random, 0, (int)text->len)] =
                "[]{}\",:\\ u0\xff"[g_rand_int_range(random, 0, 13)];
        struct kylin_reply *reply = read_reply(text, 1 + (size_t)i % 64, i % 2, 1000, &result);
        assert_int_equal(result.row_count, result.verdict.reason == REASON_COVERED ? 3 : 0);
        kylin_reply_free(reply);
        g_string_free(text, true);
    }
    g_rand_free(random);
}

static void test_rows_of_16_mb_span_packets(void **state)
{
    enum {
        FULL = 0xffffff
    };
    /* The row is the cell's length (4 bytes, or 9 from 16 MB), the cell, and a NULL. */
    static const struct {
        size_t cell, second_packet;
    } cases[] = {{FULL - 5, 0}, {FULL + 1, 11}};
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *cell = g_strnfill(cases[i].cell, 'x');
        char *rows = g_strconcat("[['", cell, "', null], [null, null], [null, null]]", NULL);
        GString *text = edited(ROWS, rows);
        struct kylin_result result;
        struct kylin_reply *reply = read_reply(text, 16384, false, 32 << 20, &result);

        assert_int_equal(evbuffer_get_length(result.rows), FULL + cases[i].second_packet + 8 + 12);
        const uint8_t *bytes = evbuffer_pullup(result.rows, -1);
        assert_memory_equal(bytes, i ? "\xff\xff\xff\xfe\xfe" : "\xff\xff\xff\xfe\xfd", 5);
        assert_memory_equal(bytes + 4 + FULL, ((uint8_t[]){cases[i].second_packet, 0, 0, 255}), 4);
        assert_int_equal(result.sequence, 2);
        kylin_reply_free(reply);
        assert_int_equal(judge(text, 16384, 1000).reason, REASON_KYLIN_REPLY_TOO_LARGE);
        g_string_free(text, true);
        g_free(rows);
        g_free(cell);
    }
}

static void test_documented_reply(void **state)
{
    (void)state;
    json_t *sample = support_sample("rest/docs/query.json"), *meta;
    if (!sample)
        skip();
    json_t *data = json_object_get(sample, "data");
    struct kylin_column as_text[16];
    struct kylin_result result;
    size_t i;

    json_array_foreach (json_object_get(data, "columnMetas"), i, meta)
        as_text[i] = columns[0];
    struct kylin_reply *reply =
        kylin_reply_new(&(struct kylin_request){.columns = as_text, .column_count = i}, 1000);
    char *text = json_dumps(sample, 0);
    assert_true(kylin_reply_feed(reply, text, strlen(text)));
    kylin_reply_finish(reply, &result);
    assert_string_equal(result.verdict.detail.text, "");
    assert_int_equal(result.row_count, json_array_size(json_object_get(data, "results")));
    kylin_reply_free(reply);
    free(text);
    json_decref(sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows_become_packets_however_the_bytes_arrive),
        cmocka_unit_test(test_only_an_empty_answer_needs_no_index),
        cmocka_unit_test(test_each_fault_has_its_reason),
        cmocka_unit_test(test_the_echoed_sql_is_not_the_cause),
        cmocka_unit_test(test_no_prefix_of_a_reply_is_accepted),
        cmocka_unit_test(test_damaged_replies_give_all_rows_or_none),
        cmocka_unit_test(test_rows_of_16_mb_span_packets),
        cmocka_unit_test(test_documented_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
