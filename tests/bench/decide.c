/* What a routing decision costs, beside one parse of the same text. */
#include "policy/planner/plan.h"
#include "tests/bench/stopwatch.h"
#include "tests/unit/plan_support.h"
#include "tests/unit/source_support.h"
#include "tests/unit/ssb_support.h"

#include <jansson.h>
#include <pg_query.h>

enum {
    TEXTS = 512,
    INDEXES_PER_MODEL = 50,
    CACHE_BYTES = 32 << 20,
};

struct deciding {
    char **texts;
    struct sources *sources;
    struct plan_cache *cache; /* NULL for a new one each time */
    enum reason reason;
};

/* Query 4.1 of the Star Schema Benchmark, with a range of dates. No two texts are equal. */
static char **write_texts(const char *key, int listed)
{
    static const char *const regions[] = {"AMERICA", "ASIA", "EUROPE", "AFRICA", "MIDDLE EAST"};
    char **texts = g_new0(char *, TEXTS + 1);

    for (int i = 0; i < TEXTS; i++) {
        g_autoptr(GString) makers = g_string_new("");
        for (int n = 0; n < listed; n++)
            g_string_append_printf(makers, "%s'MFGR#%d'", n ? ", " : "", i + n);
        texts[i] =
            g_strdup_printf("SELECT d_year, %s, SUM(lo_revenue) - SUM(lo_supplycost) AS profit\n"
                            "FROM lineorder\n"
                            "JOIN dates ON lo_orderdate = d_datekey\n"
                            "JOIN customer ON lo_custkey = c_custkey\n"
                            "JOIN supplier ON lo_suppkey = s_suppkey\n"
                            "JOIN part ON lo_partkey = p_partkey\n"
                            "WHERE c_region = '%s' AND s_region = '%s' AND p_mfgr IN (%s)\n"
                            "AND lo_orderdate >= '%d-%02d-01'\n"
                            "GROUP BY d_year, %s ORDER BY d_year, %s",
                            key, regions[i % 5], regions[i / 5 % 5], makers->str, 1992 + i % 7,
                            1 + i % 12, key, key);
    }
    return texts;
}

static void parse(void *texts, int i)
{
    PgQueryParseResult parsed = pg_query_parse(((char **)texts)[i % TEXTS]);
    json_t *tree = json_loads(parsed.parse_tree, 0, NULL);

    g_assert(tree);
    json_decref(tree);
    pg_query_free_parse_result(parsed);
}

static void decide(void *arg, int i)
{
    const struct deciding *d = arg;
    struct session_state session = support_session("ssb");
    struct plan_request request = {.sql = d->texts[i % TEXTS],
                                   .sql_len = strlen(d->texts[i % TEXTS]),
                                   .session = &session,
                                   .sources = d->sources,
                                   .split_rows = 20000,
                                   .cache = d->cache ? d->cache : plan_cache_new(CACHE_BYTES)};

    struct plan *plan = plan_make(&request);
    if (plan->verdict.reason != d->reason)
        g_error("%s: %s", reason_code(plan->verdict.reason), plan->verdict.detail.text);
    plan_free(plan);
    if (!d->cache)
        plan_cache_free(request.cache);
}

static struct sources *sources_of(int indexes)
{
    struct catalog *catalog =
        support_ssb((struct ssb_catalog){1, indexes / INDEXES_PER_MODEL, INDEXES_PER_MODEL, false});
    struct sources *sources = source_support_mirror(catalog);

    catalog_unref(catalog);
    return sources;
}

int main(int argc, char **argv)
{
    g_auto(GStrv) texts = write_texts("c_nation", 2);
    g_auto(GStrv) uncovered = write_texts("c_mktsegment", 2);
    g_auto(GStrv) long_texts = write_texts("c_nation", 300);
    g_auto(GStrv) longer_texts = write_texts("c_nation", 3000);
    struct sources *large = sources_of(10000), *small = sources_of(1000);
    struct plan_cache *cache = plan_cache_new(CACHE_BYTES);
    const struct work works[] = {
        {"parse", parse, texts, 500},
        {"repeated", decide, &(struct deciding){texts, large, cache, REASON_COVERED}, 5000},
        {"first", decide, &(struct deciding){texts, large, NULL, REASON_COVERED}, 500},
        {"first_small", decide, &(struct deciding){texts, small, NULL, REASON_COVERED}, 500},
        {"miss", decide, &(struct deciding){uncovered, large, NULL, REASON_MISSING_DIMENSION}, 200},
        {"long", decide, &(struct deciding){long_texts, large, NULL, REASON_COVERED}, 50},
        {"longer", decide, &(struct deciding){longer_texts, large, NULL, REASON_COVERED}, 5},
    };

    stopwatch_run(works, COUNT_OF(works), argc, argv);
    plan_cache_free(cache);
    sources_unref(large);
    sources_unref(small);
    return 0;
}
