#include "policy/planner/bind/family.h"

#include "policy/planner/bind/expr.h"

#define FAMILY_ROW(name, code, summary) {code, summary},
static const struct {
    const char *code, *summary;
} families[] = {FAMILIES(FAMILY_ROW)};

const char *family_code(enum family family)
{
    return families[family].code;
}

const char *family_summary(enum family family)
{
    return families[family].summary;
}

static enum family family_of_number(const struct expr *e)
{
    if (expr_is(e, SQL_TYPE_INTEGER))
        return FAMILY_INTEGER_ARITHMETIC;
    if (!expr_is(e, SQL_TYPE_DECIMAL))
        return FAMILY_FLOATING_POINT;
    return e->op == OP_DIVIDE ? FAMILY_DECIMAL_DIVISION : FAMILY_DECIMAL_ARITHMETIC;
}

enum family family_of(const struct expr *e)
{
    switch (e->op) {
    case OP_EQ ... OP_SAME:
    case OP_IN:
    case OP_LIKE:
        return expr_is(expr_arg(e, 0), SQL_TYPE_STRING) ? FAMILY_TEXT_COMPARISONS
                                                        : FAMILY_COMPARISONS;
    case OP_CASE:
    case OP_COALESCE:
        return FAMILY_CHOICES;
    case OP_CAST:
        return expr_is(e, SQL_TYPE_STRING)     ? FAMILY_TEXT_FUNCTIONS
               : sql_type_is_temporal(e->type) ? FAMILY_TIMES_OF_DAY
                                               : family_of_number(e);
    case OP_ADD ... OP_ABS:
    case OP_ROUND:
        return family_of_number(e);
    case OP_FLOOR:
    case OP_CEIL:
        return FAMILY_FLOATING_POINT;
    case OP_PART:
        return e->unit >= UNIT_HOUR && e->unit <= UNIT_SECOND ? FAMILY_TIMES_OF_DAY
                                                              : FAMILY_DATE_PARTS;
    case OP_TRUNCATE:
        return expr_is(e, SQL_TYPE_DATE) ? FAMILY_TIME_GRAINS : FAMILY_TIMES_OF_DAY;
    case OP_ADD_DAYS ... OP_DAYS_BETWEEN:
    case OP_UNIX_TIME:
        return FAMILY_DATE_ARITHMETIC;
    case OP_FORMAT:
        return FAMILY_DATE_FORMATS;
    case OP_CONCAT ... OP_POSITION:
        return FAMILY_TEXT_FUNCTIONS;
    default:
        return FAMILY_COUNT;
    }
}
