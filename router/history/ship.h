/* Copies the history to a StarRocks table by Stream Load, on a thread of its own.
 *
 * The ids of a load are written to the file before it is sent, and its label is a hash of its
 * records. So after a restart or a lost reply the same load is sent again, and StarRocks knows it.
 * Once StarRocks has forgotten the label, the table's primary key does the same. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "router/history/config.h"

#include <stdint.h>

/* Of the table, whose comment names it. Format 1 has no comment. */
#define SHIP_FORMAT 2

struct history;

struct ship_stats {
    bool enabled, failing;
    uint64_t pending, shipped;
    uint64_t lost;        /* deleted by max_size before they were shipped */
    int64_t last_success; /* Unix time; 0 for never */
};

struct ship;

/* Borrows its arguments. */
struct ship *ship_start(const struct ship_config *config, const char *path, struct history *history,
                        struct error *err);

/* Ships for a few seconds more, if anything is left, and frees. */
void ship_stop(struct ship *ship);

void ship_stats(struct ship *ship, struct ship_stats *stats);

/* Adds the CREATE TABLE statement. database may be NULL. */
void ship_write_ddl(const char *database, const char *table, struct buf *out);

/* Adds the statements that bring a table from this format, 1 to SHIP_FORMAT, up to date. */
void ship_write_upgrade(const char *database, const char *table, int format, struct buf *out);
