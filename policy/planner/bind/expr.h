/* Typed expressions, with StarRocks' meaning, over a small set of operations that Kylin also has.
 *
 * Nodes are immutable and may be shared. They are made by the constructors in choice.h, logic.h,
 * predicate.h, number.h, date.h and text.h, which convert operands as StarRocks does, fold
 * constants, and fail the analysis wherever the engines could disagree. */
#pragma once

#include "parser/sql/syntax.h"
#include "parser/sql/type.h"

typedef __int128 int128;

enum {
    EXPR_MAX_SIZE = 40000, /* nodes, a shared one counted each time that it is used */
    EXPR_MAX_DEPTH = 400,
};

enum op {
    OP_NULL,
    OP_CONSTANT,
    OP_COLUMN,
    OP_COMPUTED, /* a Kylin computed column: relation, text, and `definition` */

    OP_AND,
    OP_OR,
    OP_NOT,
    OP_EQ,
    OP_NE,
    OP_LT,
    OP_GE,
    OP_GT,
    OP_LE,
    OP_SAME, /* <=> */
    OP_IS_NULL,
    OP_IN,   /* the rest are constants */
    OP_LIKE, /* text is the pattern, with ! as its escape */
    OP_CASE, /* condition, result, ..., else */
    OP_COALESCE,
    OP_CAST,

    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE, /* of doubles, or of exact numbers to the scale of the result */
    OP_DIV,
    OP_MOD,
    OP_ABS,
    OP_FLOOR, /* these two take a double and give an integer */
    OP_CEIL,
    OP_ROUND, /* half away from zero, to the scale of the result */

    OP_PART,     /* unit */
    OP_TRUNCATE, /* unit */
    OP_ADD_DAYS,
    OP_ADD_MONTHS,
    OP_DAYS_BETWEEN, /* end, start */
    OP_FORMAT,       /* text is a DATE_FORMAT pattern that has a Java form */
    OP_UNIX_TIME,
    OP_FOUR_DIGIT_YEAR, /* its argument, which must be shown to lie in the year 1000 or later */

    OP_CONCAT,
    OP_SUBSTRING,
    OP_CHAR_LENGTH,
    OP_REPLACE,
    OP_TRIM,
    OP_LTRIM,
    OP_RTRIM,
    OP_RIGHT,    /* text, a positive constant */
    OP_POSITION, /* a constant that is not empty, text */

    OP_COUNT, /* with no argument, COUNT(*) */
    OP_COUNT_DISTINCT,
    OP_ESTIMATE_DISTINCT,
    OP_SUM,
    OP_MIN,
    OP_MAX,
    OP_PERCENTILE,

    OP_WINDOW, /* text names the function; the arguments end in the partition and order keys */
};

/* From coarse to fine, as far as UNIT_SECOND. */
enum unit {
    UNIT_YEAR,
    UNIT_QUARTER,
    UNIT_MONTH,
    UNIT_WEEK, /* ISO: it starts on Monday */
    UNIT_DAY,
    UNIT_HOUR,
    UNIT_MINUTE,
    UNIT_SECOND,
    UNIT_DAY_OF_WEEK, /* Sunday is 1 */
    UNIT_DAY_OF_YEAR,
};

struct window {
    const struct syntax_window *written;
    bool framed; /* the frame has to be written out */
    struct frame frame;
};

struct relation;
typedef LIST(const struct expr *) expr_list;

struct expr {
    enum op op;
    struct sql_type type;
    expr_list args;

    int128 number; /* a constant: an integer, a decimal's digits, 0 or 1, or a civil time */
    double real;
    const char *text;
    enum unit unit;
    const struct relation *relation;
    size_t column;
    const struct window *window;
    /* Another expression with the same value; it takes no part in comparing nodes. */
    const struct expr *definition;

    bool clamped; /* a constant: months were added to a day that its own month lacks */
    bool rounded; /* derived from a quotient or a floating-point value */
    bool wide;    /* an integer derived from ABS, which StarRocks may hold in 128 bits */
    bool has_column, has_aggregate, has_window;
    size_t size, depth;
    uint64_t hash;
};

#define TYPE_NULL ((struct sql_type){SQL_TYPE_NULL, 0, 0})
#define TYPE_BOOLEAN ((struct sql_type){SQL_TYPE_BOOLEAN, 0, 0})
#define TYPE_INT ((struct sql_type){SQL_TYPE_INTEGER, 4, 0})
#define TYPE_BIGINT ((struct sql_type){SQL_TYPE_INTEGER, 8, 0})
#define TYPE_DOUBLE ((struct sql_type){SQL_TYPE_DOUBLE, 0, 0})
#define TYPE_STRING ((struct sql_type){SQL_TYPE_STRING, 0, 0})
#define TYPE_DATE ((struct sql_type){SQL_TYPE_DATE, 0, 0})
#define TYPE_DATETIME ((struct sql_type){SQL_TYPE_DATETIME, 0, 0})
#define TYPE_DECIMAL(precision, scale) ((struct sql_type){SQL_TYPE_DECIMAL, precision, scale})

static inline void expr_check_limits(struct analysis *an, size_t size, size_t depth)
{
    if (size > EXPR_MAX_SIZE)
        analysis_fail(an, FAULT_COMPLEX, "an expression has more than %d parts", EXPR_MAX_SIZE);
    if (depth > EXPR_MAX_DEPTH)
        analysis_fail(an, FAULT_COMPLEX, "an expression nests more than %d deep", EXPR_MAX_DEPTH);
}

/* A node as given, with no checks or folding. These take over the list of arguments. */
const struct expr *expr_make(struct analysis *an, struct expr node);
const struct expr *expr_call(struct analysis *an, enum op op, struct sql_type type, expr_list args);

/* Likewise, for one or two arguments; second may be NULL. */
const struct expr *expr_op(struct analysis *an, enum op op, struct sql_type type,
                           const struct expr *first, const struct expr *second);
expr_list expr_pair(struct analysis *an, const struct expr *first, const struct expr *second);

const struct expr *expr_null(struct analysis *an, struct sql_type type);
const struct expr *expr_exact(struct analysis *an, struct sql_type type, int128 number);
const struct expr *expr_integer(struct analysis *an, int128 value);
const struct expr *expr_boolean(struct analysis *an, bool value);
const struct expr *expr_double(struct analysis *an, double value);
const struct expr *expr_string(struct analysis *an, const char *text);

/* e with each argument passed through map; e itself if none changes. NULL if map gives NULL. */
const struct expr *expr_map(struct analysis *an, const struct expr *e,
                            const struct expr *(*map)(void *context, const struct expr *arg),
                            void *context);

bool expr_equal(const struct expr *a, const struct expr *b);

/* The position of e in the list, or -1. */
int expr_find(expr_list list, const struct expr *e);

/* Whether e is NULL whenever all the columns in it are. */
bool expr_is_strict(const struct expr *e);

static inline const struct expr *expr_arg(const struct expr *e, size_t i)
{
    return e->args.at[i];
}

static inline bool expr_is(const struct expr *e, enum sql_type_id id)
{
    return e->type.id == id;
}

static inline bool expr_is_integer(const struct expr *e, int128 value)
{
    return e->op == OP_CONSTANT && expr_is(e, SQL_TYPE_INTEGER) && e->number == value;
}

/* A DATE cast to DATETIME: see date.h. */
static inline bool expr_is_widened(const struct expr *e)
{
    return e->op == OP_CAST && expr_is(e, SQL_TYPE_DATETIME);
}

/* Whether argument i of a CASE or IF with `count` arguments is a condition, and not a result. */
static inline bool case_is_condition(size_t i, size_t count)
{
    return i % 2 == 0 && i + 1 < count;
}

static inline bool op_is_aggregate(enum op op)
{
    return op >= OP_COUNT && op <= OP_PERCENTILE;
}

static inline bool op_is_comparison(enum op op)
{
    return op >= OP_EQ && op <= OP_LE;
}
