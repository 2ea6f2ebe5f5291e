/* Keeps the record of a statement that has ended before its views were looked up, so that the
 * record can name their tables and the client need not wait for that. */
#pragma once

#include "backends/starrocks/metadata/table_cache.h"
#include "router/history/history.h"

enum {
    HELD_RECORDS_MAX = 256, /* further records are stored at once, with the tables that are known */
};

struct held_records;

/* Borrows both. On failure, returns NULL and fills err. */
struct held_records *held_records_start(struct history *history, struct table_cache *tables,
                                        struct error *err);
void held_records_stop(struct held_records *held); /* stores what it holds; accepts NULL */

/* From any thread, in place of history_record(), for an entry with a statement. The record is
 * held for TABLE_CACHE_PATIENCE_MS at most. */
void held_records_add(struct held_records *held, const struct history_entry *entry, bool mysql);
