/* A statement, through everything that reads one, to the SQL that each engine would get. The tables
 * are those of tests/integration/generator, whose queries are the seeds. */
#include "common/clock.h"
#include "parser/sql/mask.h"
#include "parser/sql/statement.h"
#include "policy/freshness/writes.h"
#include "policy/route/route.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/plan_support.h"
#include "tests/unit/source_support.h"

#define FACTS                                                                                      \
    "SALES.SOLD SALES.STAMP SALES.DUE SALES.SHOP_ID SALES.ITEM_NO SALES.ITEM_LOT SALES.CHANNEL "   \
    "SALES.NOTE SALES.GRADE SALES.QTY SALES.COST SALES.VIEWS SALES.PRICE SALES.RATE SALES.WEIGHT"

enum {
    LIMIT = 1 << 20,
    MAX_PARAMETERS = 64,
    END_OF_2021 = 18993, /* days */
};

static const char description[] =
    "{'tables': {'S.SALES': 'sold date, stamp timestamp, due date, shop_id integer, "
    "item_no integer, item_lot integer, channel varchar(20), note varchar(20), grade smallint, "
    "qty integer, cost integer, views bigint, price decimal(10,2), rate decimal(3,2), "
    "weight double',"
    "'S.SHOPS': 'shop_id integer, city varchar(20), region_id integer, opened date, value integer',"
    "'S.ITEMS': 'i_no integer, i_lot integer, brand varchar(20), year smallint'},"
    "'snapshots': ['S.SHOPS', 'S.ITEMS'],"
    "'models': [{'name': 'm', 'fact': 'S.SALES', 'joins': ["
    "{'table': 'S.SHOPS', 'alias': 'SHOPS', 'type': 'LEFT', 'on': {'SALES.SHOP_ID': "
    "'SHOPS.SHOP_ID'}},"
    "{'table': 'S.ITEMS', 'alias': 'ITEMS', 'type': 'LEFT', 'on': {'SALES.ITEM_NO': 'ITEMS.I_NO', "
    "'SALES.ITEM_LOT': 'ITEMS.I_LOT'}}],"
    "'computed': {'SALES.AMOUNT': ['SALES.PRICE * SALES.RATE', 'decimal(14,4)']},"
    "'measures': {'N': 'COUNT(1) bigint', 'P': 'SUM(SALES.PRICE) decimal(20,2)',"
    "'C': 'COUNT(SALES.PRICE) bigint', 'A': 'SUM(SALES.AMOUNT) decimal(24,4)',"
    "'Q': 'SUM(SALES.QTY) bigint', 'D': 'COUNT_DISTINCT(SALES.VIEWS) bitmap'},"
    "'indexes': {'1': '" FACTS " N', '10001': 'SALES.SOLD SALES.CHANNEL N P C A Q D',"
    "'20000000001': '" FACTS "'}, 'partition': ['SALES.SOLD', 'yyyy-MM-dd'],"
    "'segments': [{'start': '2019-01-01', 'end': '2020-07-01'},"
    "{'start': '2020-07-01', 'end': '2022-01-01'}]}]}";

static struct sources *make_sources(size_t fault_count)
{
    static const struct freshness_fault late = {
        .range = {END_OF_2021 * US_PER_DAY, (END_OF_2021 + 1) * US_PER_DAY},
        .reason = REASON_RANGE_NOT_BUILT,
        .detail = "late rows",
    };
    struct catalog *catalog = support_catalog(description);
    struct sources *sources = sources_new(catalog);

    g_assert(!catalog_model_at(catalog, 0)->problem);
    source_support_add(sources, catalog_model_at(catalog, 0), false, &late, fault_count);
    catalog_unref(catalog);
    return sources;
}

/* Returns the number of parameters. */
static size_t read_tokens(const char *sql, size_t len)
{
    struct lexer lexer = lexer_start(sql, len);
    const char *end = sql;
    size_t parameters = 0;

    for (struct token t; (t = lexer_next(&lexer)).kind != TOKEN_END; end = t.text + t.len) {
        g_assert(t.len && t.text >= end && t.text + t.len <= sql + len);
        parameters += t.kind == TOKEN_PARAMETER;
    }
    return parameters;
}

/* What is done to every statement, whatever its bytes. */
static void skim(const char *sql, size_t len, bool mysql)
{
    struct buf out = {.limit = LIMIT};
    struct statement statement = {0};
    struct writes *writes = writes_new();
    struct writes_held *held = NULL;

    statement_scan(&statement, &(struct statement_request){.sql = sql,
                                                           .len = len,
                                                           .place = {"default_catalog", "s"},
                                                           .mysql = mysql,
                                                           .plain_strings = mysql,
                                                           .fingerprints = true});
    statement_may_hide_temporary(&statement);
    statement_list_tables(&statement, &out);
    buf_clear(&out);
    g_assert(!mask_secrets(sql, len, &out) || statement.last_secret_sign);
    mask_literals(sql, len, mysql, &out);
    writes_note(writes, &held, &statement);
    writes_settle(writes, &held);
    writes_free(writes);
    statement_clear(&statement);
    buf_free(&out);
}

static void plan(struct sources *sources, const char *sql, size_t len, size_t count, uint8_t mode)
{
    static const struct sql_parameter values[] = {{SQL_TYPE_INTEGER, "3", 1},
                                                  {SQL_TYPE_STRING, "2020-02-29", 10},
                                                  {SQL_TYPE_STRING, "'\\", 2}};
    struct sql_parameter parameters[MAX_PARAMETERS];
    struct session_state session = support_session("s");

    for (size_t i = 0; i < count; i++)
        parameters[i] = values[(i + mode) % COUNT_OF(values)];
    session.starrocks = !(mode & 1);
    session.time_zone = mode & 4 ? "America/New_York" : "UTC";
    struct plan *made = plan_make(&(struct plan_request){.sql = sql,
                                                         .sql_len = len,
                                                         .parameters = parameters,
                                                         .parameter_count = count,
                                                         .session = &session,
                                                         .sources = sources,
                                                         .now_unix = 1709249400 * US_PER_SECOND,
                                                         .list_candidates = mode & 8,
                                                         .split_rows = 100});
    if (plan_uses_kylin(made)) {
        struct statement statement = {0};
        statement_scan(&statement,
                       &(struct statement_request){.sql = sql, .len = len, .mysql = mode & 1});
        g_assert(made->probe_sql && route_names_fact_table(&statement, sources));
        statement_clear(&statement);
        g_assert(g_str_has_prefix(made->kylin_sql, "SELECT") &&
                 g_utf8_validate(made->kylin_sql, -1, NULL));
    }
    plan_free(made);
}

/* The first byte gives the connection's state, and whether there are late rows. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sources *sources[2];

    if (!size)
        return 0;
    const char *sql = (const char *)data + 1;
    size_t len = size - 1, late = data[0] >> 1 & 1, count = read_tokens(sql, len);

    if (!sources[late])
        sources[late] = make_sources(late);
    skim(sql, len, data[0] & 1);
    g_autofree char *without_nuls = g_strndup(sql, len);
    for (size_t i = 0; i < len; i++)
        without_nuls[i] = (char)(sql[i] ? sql[i] : ' ');
    if (count <= MAX_PARAMETERS && g_utf8_validate_len(without_nuls, len, NULL))
        plan(sources[late], sql, len, count, data[0]);
    return 0;
}
