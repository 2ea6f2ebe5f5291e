#include "router/history/redact.h"

#include "parser/sql/mask.h"
#include "parser/sql/statement.h"

#include <glib.h>
#include <string.h>

enum {
    /* Past what is kept, so that a string that the cut runs through is judged whole. */
    WINDOW = 2 * HISTORY_SQL_LIMIT,
};

/* sql_len leaves out the length of what was hidden. */
static size_t use_masked(struct history_entry *entry, const struct buf *masked, size_t seen)
{
    entry->sql = masked->data;
    entry->sql_len = masked->len + (entry->sql_len - seen);
    return masked->len;
}

static const char *without_literals(const char *sql, bool kylin, struct buf *out)
{
    if (sql)
        mask_literals(sql, strnlen(sql, WINDOW), kylin, out);
    return out->data;
}

/* Sentences have no grammar that would tell the values in them. */
static void drop_sentences(struct history_entry *entry, const char *replacement)
{
    entry->parameter_count = 0;
    entry->ranges = NULL;
    entry->detail = reason_summary(entry->reason);
    if (entry->kylin_error)
        entry->kylin_error = replacement;
    if (entry->error && entry->reason != REASON_HISTORY_UNAVAILABLE)
        entry->error = replacement;
}

/* Whether the error or the values may give away a secret that lies past the cut. */
static bool may_tell_of_rest(const struct history_entry *entry)
{
    const char *rest = entry->sql + HISTORY_SQL_LIMIT;
    bool unread = !entry->statement && entry->reason == REASON_CANCELLED;

    if (!entry->parameter_count && (!entry->error || unread))
        return false;
    return entry->statement ? entry->statement->last_secret_sign >= rest
                            : unread || mask_is_needed(rest, entry->sql_len - HISTORY_SQL_LIMIT);
}

size_t redact(struct history_entry *entry, enum history_mask mask, struct redaction *r)
{
    size_t len = entry->sql_len, seen = MIN(len, (size_t)WINDOW);

    r->sql = r->kylin_sql = r->starrocks_sql = (struct buf){.limit = 2 * (size_t)WINDOW};
    if (!history_is_statement(entry->kind) || entry->verbatim || !entry->sql)
        return len;
    if (mask == HISTORY_MASK_LITERALS) {
        drop_sentences(entry, "(the message is left out, since it may quote a literal)");
        entry->kylin_sql = without_literals(entry->kylin_sql, true, &r->kylin_sql);
        entry->starrocks_sql = without_literals(entry->starrocks_sql, false, &r->starrocks_sql);
        mask_literals(entry->sql, seen, false, &r->sql);
        return use_masked(entry, &r->sql, seen);
    }

    if (entry->statement && !entry->statement->last_secret_sign)
        return len;
    bool signs = mask_is_needed(entry->sql, seen);
    bool masked = signs && mask_secrets(entry->sql, seen, &r->sql);
    bool in_rest = len > seen && may_tell_of_rest(entry);
    if (masked || in_rest || (signs && entry->parameter_count)) {
        drop_sentences(entry, "(the message is left out, since it may quote a secret)");
        entry->kylin_sql = entry->starrocks_sql = NULL;
    }
    return masked ? use_masked(entry, &r->sql, seen) : len;
}

void redaction_free(struct redaction *redaction)
{
    buf_free(&redaction->sql);
    buf_free(&redaction->kylin_sql);
    buf_free(&redaction->starrocks_sql);
}
