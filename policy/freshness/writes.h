/* Which tables are being written through turnout, and when each last was. Safe from any thread.
 * Names match in any case. A write whose catalog or database is not sure counts in every one. */
#pragma once

#include "parser/sql/statement.h"

enum {
    WRITES_MAX_TABLES = 4096, /* remembered, besides those that are watched or being written */
    WRITES_MAX_HELD = 64,     /* per connection; past it, every table counts as written */
};

struct writes;

/* The unsettled writes of one connection. Start with a NULL pointer. */
struct writes_held;

struct writes *writes_new(void);
void writes_free(struct writes *writes); /* accepts NULL */

/* Call with every text and every execution of a prepared statement, before StarRocks gets it.
 * NULL stands for one that is unknown. */
void writes_note(struct writes *writes, struct writes_held **held,
                 const struct statement *statement);

/* Takes back what the last writes_note() added, for a statement that has changed nothing. */
void writes_withdraw(struct writes *writes, struct writes_held **held);

/* Whether a certain place could tell a table that it writes from a watched one of that name. */
bool writes_need_place(const struct writes *writes, const struct statement *statement);

/* Call when a reply has ended and no transaction is open (with autocommit off, that is after the
 * COMMIT), and when the connection closes. Does nothing if *held is NULL, and leaves it NULL. */
void writes_settle(struct writes *writes, struct writes_held **held);

struct writes_status {
    bool active;      /* a write has begun and not settled */
    int64_t ended_at; /* steady time at which the last one settled; 0 if none has */
};

/* A NULL table stands for any table, in any catalog and database. */
struct writes_status writes_status(const struct writes *writes, const char *catalog,
                                   const char *database, const char *table);

/* Keeps this table's status exact however many other tables are written. */
void writes_watch(struct writes *writes, const char *catalog, const char *database,
                  const char *table);

/* Has notify(context) called when a table begins to be written, and after each write. It must not
 * block or call back. NULL stops it. */
void writes_listen(struct writes *writes, void (*notify)(void *context), void *context);
