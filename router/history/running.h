/* The statements that are under way. The writer copies them to the file, so that after a crash each
 * becomes a record with the outcome `unfinished`. All of this is for any thread. */
#pragma once

#include "router/history/history.h"
#include "router/history/record.h"

enum running_phase {
    RUNNING_PLANNING,
    RUNNING_QUEUED,
    RUNNING_KYLIN,
    RUNNING_STARROCKS,
    RUNNING_SENDING,
};

/* Adds a statement, or replaces the one with this query id. It stays until history_record() gets
 * that id with `announced` set, and owner must live until then. */
void running_announce(struct history *history, const struct history_entry *entry,
                      enum running_phase phase, void *owner);

/* Adds a JSON array of records, longest first, each with its `phase`. It ends with the one that
 * takes `out` past max_bytes. */
void running_write_json(struct history *history, size_t max_bytes, struct buf *out);

/* Calls visit while the statement cannot end; it must not call the history. False if there is no
 * such statement. */
bool running_visit(struct history *history, const char *query_id,
                   void (*visit)(void *owner, uint64_t connection_id, void *arg), void *arg);

/* An array that owns copies of the records that StarRocks has had for min_age, and whose id there
 * is not known. Each comes a few times at most. */
GPtrArray *running_questions(struct history *history, int64_t min_age);

/* Ignored if the statement has ended, since the id could then be that of the next. */
void running_answer(struct history *history, const char *query_id, const char *starrocks_id);
