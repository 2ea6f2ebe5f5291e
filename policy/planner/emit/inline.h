/* Writes Kylin's rows into StarRocks' SQL, as a VALUES table. */
#pragma once

#include "common/buf.h"
#include "parser/sql/type.h"

enum {
    /* For one statement. A cell takes two of the 3.5 million tokens that StarRocks allows, and a
     * row two more. */
    INLINE_MAX_CELLS = 750 * 1000,
    INLINE_MAX_COLUMNS = 1000,
};

/* A cell as StarRocks spells it in a text row. text is NULL for NULL. */
struct inline_cell {
    const char *text;
    size_t len;
};

/* Set the first two fields and rows.limit, and leave the rest zero. */
struct inline_table {
    const struct sql_type *types; /* exactly StarRocks' own */
    size_t column_count;
    struct buf rows;
    size_t row_count;
    bool has_value[INLINE_MAX_COLUMNS];
};

/* The one place where text is quoted for a split. */
void inline_string(struct buf *out, const char *text, size_t len);

/* Appends a literal that, cast to the type, is that value.
 * False if the text is no value of the type; out may then hold part of it. */
bool inline_value(struct buf *out, struct sql_type type, struct inline_cell cell);

/* False as above. Running out of room only sets table->rows.failed. */
bool inline_add_row(struct inline_table *table, const struct inline_cell *cells);

/* Appends a SELECT that gives the rows, in columns named by PART_COLUMN. */
void inline_write(const struct inline_table *table, struct buf *out);
