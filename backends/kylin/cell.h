/* Respells one value of a Kylin reply as the MySQL-protocol backend would have sent it. */
#pragma once

#include "common/buf.h"
#include "policy/planner/plan.h"

/* A result column: the numbers of the probe's column definition, and the plan's view of it. */
struct kylin_column {
    uint8_t type; /* MySQL's type code */
    uint8_t decimals;
    uint16_t flags, charset;
    uint32_t length;
    struct plan_column plan;
};

struct kylin_spelling {
    bool starrocks;  /* false: as MariaDB and MySQL spell values */
    bool binary;     /* the binary protocol of prepared statements */
    bool ascii_only; /* the connection's character set is not UTF-8: other text does not fit */
};

/* What the values of a column must become. */
struct kylin_target {
    struct sql_type type; /* for DOUBLE, FLOAT and DATETIME, scale is the decimals to show, or -1 */
    struct sql_type planned;
    bool is_unsigned, rounded;
    bool packed; /* the binary protocol has a form of its own for it */
    struct kylin_spelling spelling;
};

struct kylin_target kylin_cell_target(const struct kylin_column *column,
                                      struct kylin_spelling spelling);

/* Whether values that Kylin types so (a java.sql.Types code) can be respelled for this column. */
bool kylin_cell_accepts(const struct kylin_target *target, int java_type);

/* Appends a value that is not NULL, as it stands in a row packet. False if it does not fit the
 * column; out may then hold part of it. Running out of room only sets out->failed. */
bool kylin_cell_encode(const struct kylin_column *column, struct kylin_spelling spelling,
                       const char *text, size_t len, struct buf *out);

/* The same, for many values of one column. */
bool kylin_cell_encode_as(const struct kylin_target *target, const char *text, size_t len,
                          struct buf *out);
