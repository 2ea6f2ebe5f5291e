/* A whole result as text, in which equal values are spelled alike whichever engine and protocol
 * gave them. Doubles are the exception. */
#pragma once

#include "backends/kylin/cell.h"
#include "backends/starrocks/metadata/connection.h"
#include "parser/wire/packet.h"

#include <glib.h>

struct grid {
    const struct kylin_column *columns; /* borrowed */
    size_t width, height;
    GPtrArray *cells; /* row after row; NULL for NULL */
    GStringChunk *text;
};

/* The columns of StarRocks' answer to a covered query. NULL if the plan has other columns. The
 * caller calls g_free(). */
struct kylin_column *grid_columns_of(const struct rows *rows, const struct plan *plan);

/* From row packets with their headers. NULL if they do not fit the columns. */
struct grid *grid_from_packets(const struct kylin_column *columns, size_t width,
                               struct wire_span packets, bool binary);

/* NULL if the rows have another width. */
struct grid *grid_from_rows(const struct kylin_column *columns, size_t width,
                            const struct rows *rows);

void grid_free(struct grid *grid); /* accepts NULL */

static inline const char *const *grid_row(const struct grid *grid, size_t row)
{
    return (const char *const *)grid->cells->pdata + row * grid->width;
}
