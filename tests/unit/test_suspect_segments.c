#include "router/verify/suspect_segments.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/unit.h"

#include "common/macros.h"

#include <glib.h>

#define SEGMENT(id, first, end, created, rest)                                                     \
    "{'id': '" id "', 'start': '" #first "-01-01', 'end': '" #end "-01-01', 'created': " #created  \
    ", " rest "}"
#define OLD(id, first, end) SEGMENT(id, first, end, 1000, "'built': 2000")
#define NEW(id, first, end) SEGMENT(id, first, end, 5000, "'built': 6000")
#define A OLD("a", 2020, 2021)
#define B OLD("b", 2021, 2022)
#define C OLD("c", 2022, 2023)
#define X NEW("x", 2020, 2021)
#define Y NEW("y", 2021, 2022)
#define Z NEW("z", 2022, 2023)
/* A merge hands on this status, which is one way to tell it. */
#define MERGED(id, first, end) SEGMENT(id, first, end, 7000, "'built': 8000, 'status': 'WARNING'")

static struct catalog *catalog_with(const char *segments)
{
    g_autofree char *text = g_strdup_printf(
        "{'tables': {'S.SALES': 'day date, shop integer'},"
        "'models': [{'name': 'sales', 'fact': 'S.SALES', 'measures': {'N': 'COUNT(1) bigint'},"
        "'indexes': {'1': 'SALES.DAY N', '10001': 'SALES.SHOP N'},"
        "'partition': ['SALES.DAY', 'yyyy-MM-dd'], 'segments': [%s]}]}",
        segments);
    return support_catalog(text);
}

struct course {
    const char *name;
    const char *catalogs[4]; /* only the last may clear the index */
    bool cleared;
};

/* Index 1 was quarantined after the old segments were built, and before the new ones. */
static void follow_course(const char *listed, const struct course *course)
{
    struct catalog *catalog = catalog_with(listed);
    json_t *suspects = suspect_segments_new(catalog_model_at(catalog, 0));
    int64_t since = catalog_model_at(catalog, 0)->segments[0].built_at;

    for (size_t step = 0; course->catalogs[step]; step++) {
        catalog_unref(catalog);
        catalog = catalog_with(course->catalogs[step]);
        suspect_segments_follow(suspects, catalog_model_at(catalog, 0), 1, since);
        assert_true(suspect_segments_are_valid(suspects));
        if (suspect_segments_are_cleared(suspects) !=
            (course->cleared && !course->catalogs[step + 1]))
            fail_msg("%s, after catalog %zu", course->name, step + 1);
    }
    catalog_unref(catalog);
    json_decref(suspects);
}

static void test_only_a_rebuild_of_the_suspect_data_clears_an_index(void **state)
{
    static const struct course cases[] = {
        {"nothing changes", {A "," B}, false},
        {"a new segment is built", {A "," B "," Z}, false},
        {"each is refreshed in turn",
         {NEW("x", 2020, 2021) "," B, NEW("x", 2020, 2021) "," NEW("y", 2021, 2022)},
         true},
        {"a refresh that began before the quarantine counts for nothing",
         {SEGMENT("r", 2020, 2021, 1500, "'built': 6000") "," Y, X "," Y},
         true},
        {"a merge copies the data", {NEW("m", 2020, 2022)}, false},
        {"the merged one is refreshed",
         {NEW("m", 2020, 2022), SEGMENT("n", 2020, 2022, 7000, "'built': 8000")},
         true},
        {"both are dropped", {Z}, false},
        {"dropped, then built as one", {Z, NEW("m", 2020, 2022)}, true},
        {"a list that was short for a moment", {Z, A "," B "," Z}, false},
        {"one dropped and one refreshed", {NEW("y", 2021, 2022)}, true},
        {"another index is built",
         {SEGMENT("a", 2020, 2021, 1000, "'built': 6000") "," NEW("y", 2021, 2022)},
         false},
        {"the index is removed and built again",
         {SEGMENT("a", 2020, 2021, 1000, "'built': 2000, 'indexes': [10001]"),
          SEGMENT("a", 2020, 2021, 1000, "'built': 6000")},
         true},
        {"a lagging node shows older segments",
         {SEGMENT("p", 2020, 2021, 10, "'built': 20") "," SEGMENT("q", 2021, 2022, 10,
                                                                  "'built': 20")},
         false},
        {"a new segment needs no refresh", {A "," B "," Z, X "," Y "," Z}, true},
        {"merged while the list was short", {Z, MERGED("m", 2020, 2022)}, false},
        {"another index is built, and then the list is short",
         {SEGMENT("a", 2020, 2021, 1000, "'built': 6000") "," B, B,
          SEGMENT("a", 2020, 2021, 1000, "'built': 6000") "," Y},
         false},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        follow_course(A "," B, &cases[i]);
}

static void test_every_segment_is_suspect_whether_listed_or_not(void **state)
{
    static const struct course cases[] = {
        {"one is left", {X "," Y "," C}, false},
        {"the last is refreshed", {X "," B "," C, X "," Y "," C, X "," Y "," Z}, true},
        {"the last is dropped", {X "," Y "," C, X "," Y}, true},
        {"all were refreshed unseen", {X "," Y "," Z}, true},
        {"the others were merged unseen", {X "," MERGED("m", 2021, 2023)}, false},
        {"a refreshed one is merged with an old one",
         {X "," Y "," C, X "," MERGED("m", 2021, 2023),
          X "," SEGMENT("n", 2021, 2023, 9000, "'built': 9500")},
         true},
        {"refreshed ones are merged",
         {A "," B "," C, X "," Y "," C, MERGED("m", 2020, 2022) "," Z},
         true},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        follow_course(A "," B "," C, &cases[i]);
        follow_course(A, &cases[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_rebuild_of_the_suspect_data_clears_an_index),
        cmocka_unit_test(test_every_segment_is_suspect_whether_listed_or_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
