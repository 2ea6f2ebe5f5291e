#include "router/verify/family_checks.h"
#include "tests/unit/catalog_support.h"
#include "tests/unit/source_support.h"
#include "tests/unit/unit.h"

#include "policy/planner/bind/block.h"

#include <string.h>

static const char description[] =
    "{'tables': {'S.SALES': 'day date, shop integer, kind varchar(9), price decimal(10,2), "
    "seen timestamp, paid boolean, weight double'},"
    "'models': [{'name': 'sales', 'fact': 'S.SALES', 'measures': {'N': 'COUNT(1) bigint'},"
    "'partition': ['SALES.DAY', 'yyyy-MM-dd'],"
    "'segments': [{'start': '2020-01-01', 'end': '2021-01-01', 'rows': 10},"
    "             {'start': '2021-01-01', 'end': '2022-01-01', 'rows': 10},"
    "             {'start': '2022-01-01', 'end': '2023-01-01', 'rows': 0}],"
    "'indexes': {'1': 'SALES.DAY SALES.SHOP SALES.KIND SALES.PRICE SALES.SEEN SALES.PAID "
    "SALES.WEIGHT N'}}]}";

static const struct dimension {
    enum sql_type_id type;
    const char *value;
} dimensions[] = {
    {SQL_TYPE_INTEGER, "-73519"}, {SQL_TYPE_DATE, "2021-05-17"},
    {SQL_TYPE_STRING, "it's"},    {SQL_TYPE_DATETIME, "2021-05-17 01:02:03"},
    {SQL_TYPE_DECIMAL, "73.19"},  {SQL_TYPE_BOOLEAN, "1"},
    {SQL_TYPE_DOUBLE, "0.7319"},
};

static struct session_state session;

static struct family_key key_of(struct sources *sources, const struct dimension *dimension,
                                family_set barred)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct index_slice));

    index_slices_add(parts, sources_model_at(sources, 0), dimension->type);
    assert_int_equal(parts->len, 3);
    return (struct family_key){g_array_index(parts, struct index_slice, 0), sources, &session,
                               barred, dimension->value};
}

/* What Kylin is asked to compute, by the family that it belongs to. */
struct operations {
    bool ops[FAMILY_COUNT + 1][OP_WINDOW];
    bool parts[UNIT_DAY_OF_YEAR + 1], grains[UNIT_SECOND + 1];
};

static void note(struct operations *seen, enum family family, const struct expr *e)
{
    enum family own = family_of(e);

    if (own == family || own == FAMILY_COUNT)
        seen->ops[own][e->op] = true;
    if (own == family && (e->op == OP_PART || e->op == OP_TRUNCATE))
        (e->op == OP_PART ? seen->parts : seen->grains)[e->unit] = true;
    if (e->op == OP_COLUMN && e->relation->block)
        note(seen, family, e->relation->block->outputs.at[e->column]);
    for (size_t i = 0; i < e->args.count; i++)
        note(seen, family, expr_arg(e, i));
}

/* Plans each of the family's checks, and returns their number. */
static size_t plan_checks(struct operations *seen, enum family family, const struct family_key *key)
{
    g_autoptr(GArray) checks = family_checks_for(family, key, true);
    struct error why;

    for (unsigned i = 0; i < checks->len; i++) {
        const struct family_check *check = &g_array_index(checks, struct family_check, i);
        g_autofree char *item = g_strconcat(", ", check->sql, NULL);
        g_autofree char *sql = index_slice_query(&key->slice, item, NULL, FAMILY_CHECK_ROWS);
        struct plan *plan = family_key_plan(key, sql, &why);
        assert_non_null(plan);
        assert_true(plan->families & family_bit(family));
        assert_false(plan->families & key->barred);
        assert_null(strstr(check->label, "7319"));
        assert_null(strstr(check->label, "it'"));
        note(seen, family, plan->tree->outputs.at[INDEX_SLICE_FIRST_ITEM]);
        plan_free(plan);
    }
    return checks->len;
}

static void expect_ops(const struct operations *seen, enum family family, enum op first,
                       enum op last)
{
    for (enum op op = first; op <= last; op++)
        if (!seen->ops[family][op])
            fail_msg("operation %d of family %d is not tried", op, family);
}

static void test_one_dimension_of_any_type_tries_every_operation(void **state)
{
    for (size_t d = 0; d < COUNT_OF(dimensions); d++) {
        struct family_key key = key_of(*state, &dimensions[d], 0);
        struct operations seen = {0};
        for (enum family family = 0; family < FAMILY_COUNT; family++)
            assert_true(plan_checks(&seen, family, &key) >= 5);

        for (enum op op = OP_AND; op < OP_COUNT; op++) {
            bool tried = op == OP_FOUR_DIGIT_YEAR; /* it is written as its argument */
            for (enum family family = 0; family <= FAMILY_COUNT; family++)
                tried |= seen.ops[family][op];
            if (!tried)
                fail_msg("operation %d is not tried over dimension %zu", op, d);
        }
        expect_ops(&seen, FAMILY_COMPARISONS, OP_EQ, OP_SAME);
        expect_ops(&seen, FAMILY_TEXT_COMPARISONS, OP_EQ, OP_SAME);
        expect_ops(&seen, FAMILY_INTEGER_ARITHMETIC, OP_ADD, OP_MULTIPLY);
        expect_ops(&seen, FAMILY_DECIMAL_ARITHMETIC, OP_CAST, OP_MULTIPLY);
        expect_ops(&seen, FAMILY_FLOATING_POINT, OP_CAST, OP_DIVIDE);
        expect_ops(&seen, FAMILY_FLOATING_POINT, OP_ABS, OP_ROUND);
        assert_null(memchr(seen.parts, false, sizeof seen.parts));
        seen.grains[UNIT_DAY] = true; /* it is written as a cast */
        assert_null(memchr(seen.grains, false, sizeof seen.grains));
    }
}

static void test_operands_are_made_without_a_family_that_differs(void **state)
{
    for (enum family barred = 0; barred < FAMILY_COUNT; barred++) {
        struct family_key key = key_of(*state, &dimensions[0], family_bit(barred));
        struct operations seen = {0};
        if (barred == FAMILY_COMPARISONS)
            key.slice.segment = -1;
        for (enum family family = 0; family < FAMILY_COUNT; family++) {
            /* Only CASE makes a value of a condition, or a time of day out of a number. */
            bool needs_choices = family == FAMILY_COMPARISONS ||
                                 family == FAMILY_TEXT_COMPARISONS || family == FAMILY_TIMES_OF_DAY;
            bool lost = family == barred || (barred == FAMILY_CHOICES && needs_choices);
            if ((plan_checks(&seen, family, &key) == 0) != lost)
                fail_msg("%s without %s", family_code(family), family_code(barred));
        }
    }
}

static void test_every_family_has_its_turn(void **state)
{
    family_set seen = 0;

    (void)state;
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        seen |= family_bit(family_checks_order(i));
    assert_int_equal(seen, EVERY_FAMILY);
}

static void test_the_newest_segment_with_rows_is_read(void **state)
{
    struct family_key key = key_of(*state, &dimensions[0], 0);
    g_autofree char *sql = index_slice_query(&key.slice, "", "1 = 1", 5);

    assert_int_equal(index_slice_rows(&key.slice), 10);
    assert_string_equal(
        sql, "SELECT T0.`shop`, COUNT(*) FROM `s`.`sales` T0 WHERE (T0.`day` >= '2021-01-01' "
             "AND T0.`day` < '2022-01-01') AND (1 = 1) GROUP BY 1 ORDER BY 1 "
             "LIMIT 5");
}

static int set_up(void **state)
{
    struct catalog *catalog = support_catalog(description);

    session = family_checks_session(true);
    *state = source_support_mirror(catalog);
    catalog_unref(catalog);
    return 0;
}

static int tear_down(void **state)
{
    sources_unref(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_dimension_of_any_type_tries_every_operation),
        cmocka_unit_test(test_operands_are_made_without_a_family_that_differs),
        cmocka_unit_test(test_every_family_has_its_turn),
        cmocka_unit_test(test_the_newest_segment_with_rows_is_read),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
