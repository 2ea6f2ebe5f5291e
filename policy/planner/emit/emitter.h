/* What the files that write Kylin's SQL share. */
#pragma once

#include "common/buf.h"
#include "policy/planner/emit/kylin_sql.h"

struct emitter {
    struct analysis *an;
    struct block *top;
    name_list models; /* emptied once they are written */
    const struct zone *zone;
    family_set barred;
    const char *kylin_zone_name; /* NULL if its clocks skip no time */
    struct zone *kylin_zone;     /* opened for the first DATETIME */
    double most_rows;            /* that an aggregate or a window of the query could take in */

    struct buf sql;
    struct kylin_sql result;
    LIST(const struct relation *) relations; /* relation i is called T<i> */
};

/* In the format, %e is an expression, %z one that is a divisor, %n a name and %q a string to be
 * quoted, %s SQL, %d an int and %l an int64_t. */
void emit(struct emitter *out, const char *format, ...);

/* The conditions of a WHERE or an ON, which must all hold. */
void emit_filter(struct emitter *out, expr_list conditions);

void emit_expression(struct emitter *out, const struct expr *e);

/* A value of a select list, where a literal would otherwise get a type of its own length. */
void emit_typed(struct emitter *out, const struct expr *e);

int emit_relation_number(struct emitter *out, const struct relation *relation);

/* The position in its model of a table's column or a computed one. */
int emit_model_column(const struct expr *e);

/* Whether e is a column that Kylin types as CHAR(n). It pads whatever meets one with spaces. */
bool emit_is_padded(const struct expr *e);

/* Whether e is written as just a column's name, which is all that emit_stored() writes. */
bool emit_is_name(const struct expr *e);
void emit_stored(struct emitter *out, const struct expr *e);
