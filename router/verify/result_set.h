/* A whole result as text, in which equal values are spelled alike whichever engine and protocol
 * gave them. Doubles are the exception. */
#pragma once

#include "backends/kylin/cell.h"
#include "backends/starrocks/metadata/connection.h"
#include "parser/wire/packet.h"

#include <glib.h>

struct result_set {
    struct kylin_column *columns;
    size_t width, height;
    GPtrArray *cells; /* row after row; NULL for NULL */
    GStringChunk *text;
    const char **names;   /* of the columns, if StarRocks gave the rows */
    GArray *realizations; /* of struct plan_realization, if an engine client had them from Kylin */
};

/* From row packets with their headers. NULL if they do not fit the columns, which are copied. */
struct result_set *result_set_from_packets(const struct kylin_column *columns, size_t width,
                                           struct wire_span packets, bool binary);

/* Likewise. NULL if the rows have another width. */
struct result_set *result_set_from_rows(const struct kylin_column *columns, size_t width,
                                        const struct rows *rows);

/* StarRocks' answer to a covered query, in its own columns. NULL if the plan has other columns. */
struct result_set *result_set_for_plan(const struct plan *plan, const struct rows *rows);

/* Whether Kylin read the rows from this index. Accepts NULL. */
bool result_set_reads(const struct result_set *set, const struct catalog_model *model,
                      int64_t index);

void result_set_free(struct result_set *set); /* accepts NULL */

static inline const char *const *result_set_row(const struct result_set *set, size_t row)
{
    return (const char *const *)set->cells->pdata + row * set->width;
}
