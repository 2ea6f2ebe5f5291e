/* Takes out of an entry what the history and the log must not hold. */
#pragma once

#include "common/buf.h"
#include "router/history/config.h"
#include "router/history/entry.h"

struct redaction {
    struct buf sql, kylin_sql, starrocks_sql;
};

/* Points the entry at masked text in `redaction`, which need not be initialised, and returns how
 * many bytes of entry->sql can be read. Call redaction_free() once the entry is copied. */
size_t redact(struct history_entry *entry, enum history_mask mask, struct redaction *redaction);
void redaction_free(struct redaction *redaction);
