/* The values of a model's partition column as points in civil time: dates, or text and integers
 * that spell dates in the model's format. */
#pragma once

#include "common/buf.h"
#include "parser/sql/type.h"
#include "policy/catalog/range.h"

enum {
    PARTITION_TEXT_SIZE = 96,
};

struct partition_format {
    enum sql_type_id type;
    const char *format;
    int fields; /* how many of year, month, day, hour, minute, second and millisecond it has */
};

/* Borrows format, a Java pattern. False if values of that type and format do not sort by time. */
bool partition_format_init(struct partition_format *partition_format, enum sql_type_id type,
                           const char *format);

/* The values that a segment with this range holds: Kylin cuts its bounds to the format. */
struct range partition_format_cut(const struct partition_format *partition_format,
                                  struct range range);

/* Adds a bound as an SQL literal that the column compares with. */
void partition_format_add_literal(const struct partition_format *partition_format, int64_t time,
                                  struct buf *sql);

/* The stretch of time that a cell stands for. False if it is not in the format. */
bool partition_format_read(const struct partition_format *partition_format, const char *text,
                           size_t len, struct range *range);

/* The values that a partition can hold, from its Range or List in SHOW PARTITIONS. A side that
 * cannot be read is unbounded. */
struct range partition_format_read_bounds(const struct partition_format *partition_format,
                                          const char *bounds);

/* "from 1995-01-01 to before 1996-01-01", "before 1992-01-01", "on 1999-03-04". Returns out. */
char *partition_format_describe(struct range range, char out[PARTITION_TEXT_SIZE]);
