/* The families of operations that Kylin is asked to compute. The self-check tries each on both
 * engines, and one that differs is kept off Kylin. */
#pragma once

#include <stdint.h>

/* The codes are public. */
/* clang-format off */
#define FAMILIES(X) \
    X(COMPARISONS, "comparisons", "comparisons of numbers, dates and times") \
    X(TEXT_COMPARISONS, "text_comparisons", "comparisons of text, and LIKE") \
    X(CHOICES, "choices", "CASE and COALESCE") \
    X(INTEGER_ARITHMETIC, "integer_arithmetic", "integer arithmetic") \
    X(DECIMAL_ARITHMETIC, "decimal_arithmetic", "decimal arithmetic, casts and rounding") \
    X(DECIMAL_DIVISION, "decimal_division", "decimal division") \
    X(FLOATING_POINT, "floating_point", "floating-point arithmetic, casts and rounding") \
    X(DATE_PARTS, "date_parts", "parts of dates") \
    X(TIMES_OF_DAY, "times_of_day", "parts of times, and their days") \
    X(TIME_GRAINS, "time_grains", "time grains") \
    X(DATE_ARITHMETIC, "date_arithmetic", "date arithmetic") \
    X(DATE_FORMATS, "date_formats", "date formats") \
    X(TEXT_FUNCTIONS, "text_functions", "text functions, and casts to text") \
    /* end */
/* clang-format on */

enum family {
#define FAMILY_ENUM(name, code, summary) FAMILY_##name,
    FAMILIES(FAMILY_ENUM)
#undef FAMILY_ENUM
    FAMILY_COUNT
};

typedef uint32_t family_set;

static inline family_set family_bit(enum family family)
{
    return (family_set)1 << family;
}

const char *family_code(enum family family);
const char *family_summary(enum family family);

struct expr;

/* The family of e's own operation, whatever its arguments are. FAMILY_COUNT for columns, constants,
 * aggregates and the connectives of conditions, which belong to none. */
enum family family_of(const struct expr *e);
