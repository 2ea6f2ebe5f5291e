#include "policy/planner/bind/choice.h"

#include "policy/planner/bind/date.h"
#include "policy/planner/bind/logic.h"
#include "policy/planner/bind/number.h"
#include "policy/planner/bind/predicate.h"

static struct sql_type common_type(struct analysis *an, struct sql_type a, struct sql_type b)
{
    if (a.id == SQL_TYPE_NULL || b.id == SQL_TYPE_NULL)
        return a.id == SQL_TYPE_NULL ? b : a;
    if (sql_type_is_number(a) && sql_type_is_number(b)) {
        struct sql_type type = number_common_type(a, b);
        if (type.id == SQL_TYPE_DOUBLE && !number_is_floating(a) && !number_is_floating(b))
            analysis_fail(an, FAULT_TYPE, "results are mixed that no one decimal type holds");
        return type;
    }
    if (sql_type_is_temporal(a) && sql_type_is_temporal(b))
        return a.id == SQL_TYPE_DATETIME ? a : b;
    if (a.id != b.id)
        analysis_fail(an, FAULT_TYPE,
                      "%s and %s results are mixed; the engines convert differently",
                      sql_type_name(a.id), sql_type_name(b.id));
    return a;
}

struct sql_type choice_unify(struct analysis *an, expr_list values)
{
    struct sql_type type = TYPE_NULL;

    for (size_t i = 0; i < values.count; i++) {
        values.at[i] = logic_value(an, values.at[i]);
        type = common_type(an, type, values.at[i]->type);
    }
    for (size_t i = 0; i < values.count; i++) {
        if (values.at[i]->op == OP_NULL)
            values.at[i] = expr_null(an, type);
        else if (sql_type_is_number(type))
            values.at[i] = number_cast(an, values.at[i], type);
        else if (type.id == SQL_TYPE_DATETIME)
            values.at[i] = date_widen(an, values.at[i]);
    }
    return type;
}

/* Results that are all midnights are chosen among as dates. */
static const struct expr *choose(struct analysis *an, enum op op, expr_list conditions,
                                 expr_list results)
{
    struct sql_type type = choice_unify(an, results);

    if (type.id == SQL_TYPE_DATETIME && date_narrow_all(an, results))
        return date_widen(an, logic_choose(an, op, TYPE_DATE, conditions, results));
    return logic_choose(an, op, type, conditions, results);
}

const struct expr *choice_case(struct analysis *an, expr_list args)
{
    expr_list conditions = {0}, results = {0};

    for (size_t i = 0; i + 1 < args.count; i += 2) {
        LIST_ADD(an, conditions, predicate_from_value(an, args.at[i]));
        LIST_ADD(an, results, args.at[i + 1]);
    }
    LIST_ADD(an, results, args.at[args.count - 1]);
    return choose(an, OP_CASE, conditions, results);
}

const struct expr *choice_if(struct analysis *an, const struct expr *condition,
                             const struct expr *then, const struct expr *otherwise)
{
    expr_list args = expr_pair(an, condition, then);
    LIST_ADD(an, args, otherwise ? otherwise : expr_null(an, then->type));
    return choice_case(an, args);
}

const struct expr *choice_coalesce(struct analysis *an, expr_list args)
{
    expr_list results = {0};
    for (size_t i = 0; i < args.count; i++)
        LIST_ADD(an, results, args.at[i]);
    return choose(an, OP_COALESCE, (expr_list){0}, results);
}
