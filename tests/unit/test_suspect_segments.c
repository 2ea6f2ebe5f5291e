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

/* Index 1 gave a wrong answer from segments a and b. */
static void test_only_a_rebuild_of_the_suspect_data_clears_an_index(void **state)
{
    static const struct {
        const char *name;
        const char *catalogs[3]; /* only the last may clear it */
        bool cleared;
    } cases[] = {
        {"nothing changes", {A "," B "," C}, false},
        {"another segment is refreshed", {A "," B "," NEW("z", 2022, 2023)}, false},
        {"each is refreshed in turn",
         {NEW("x", 2020, 2021) "," B, NEW("x", 2020, 2021) "," NEW("y", 2021, 2022)},
         true},
        {"a merge copies the data", {NEW("m", 2020, 2022)}, false},
        {"the merged one is refreshed",
         {NEW("m", 2020, 2022), SEGMENT("n", 2020, 2022, 7000, "'built': 8000")},
         true},
        {"both are dropped", {C}, false},
        {"dropped, then built as one", {C, NEW("m", 2020, 2022)}, true},
        {"a list that was short for a moment", {C, A "," B "," C}, false},
        {"one dropped and one refreshed", {NEW("y", 2021, 2022)}, true},
        {"another index is built",
         {SEGMENT("a", 2020, 2021, 1000, "'built': 6000") "," NEW("y", 2021, 2022)},
         false},
        {"the index is removed and built again",
         {SEGMENT("a", 2020, 2021, 1000, "'built': 2000, 'indexes': [10001]") "," C,
          SEGMENT("a", 2020, 2021, 1000, "'built': 6000") "," C},
         true},
        {"a lagging node shows older segments",
         {SEGMENT("p", 2020, 2021, 10, "'built': 20") "," SEGMENT("q", 2021, 2022, 10,
                                                                  "'built': 20")},
         false},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct catalog *catalog = catalog_with(A "," B "," C);
        json_t *suspects =
            suspect_segments_new(catalog_model_at(catalog, 0), (bool[]){true, true, false});
        for (size_t step = 0; cases[i].catalogs[step]; step++) {
            catalog_unref(catalog);
            catalog = catalog_with(cases[i].catalogs[step]);
            suspect_segments_follow(suspects, catalog_model_at(catalog, 0), 1);
            assert_true(suspect_segments_are_valid(suspects));
            if (suspect_segments_are_cleared(suspects) !=
                (cases[i].cleared && !cases[i].catalogs[step + 1]))
                fail_msg("%s, after catalog %zu", cases[i].name, step + 1);
        }
        catalog_unref(catalog);
        json_decref(suspects);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_rebuild_of_the_suspect_data_clears_an_index),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
