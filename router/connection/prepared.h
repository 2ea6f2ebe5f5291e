/* Server-side prepared statements. StarRocks prepares each and owns its id; turnout keeps the text,
 * so as to route every execution with its bound values. */
#pragma once

#include "common/buf.h"
#include "parser/sql/parameter.h"

#include <stdint.h>

struct client;

enum {
    PREPARED_MAX_STATEMENTS = 16384, /* for one connection */
};

/* The commands. */
void prepared_prepare(struct client *c);
void prepared_execute(struct client *c);
void prepared_add_long_data(struct client *c);
void prepared_reset(struct client *c);
void prepared_close(struct client *c);

void prepared_finish(struct client *c); /* when any command ends */
void prepared_clear(struct client *c);

/* These are about the running command, and have the harmless answer if it is not an execution. */
const struct sql_parameter *prepared_parameters(const struct client *c, size_t *count);
bool prepared_wants_cursor(const struct client *c);

/* Whether the text means now what it meant when prepared. The session must have been read. */
bool prepared_means_the_same(const struct client *c);

/* Appends the argument of a COM_STMT_EXECUTE that gives the same values to another statement. */
void prepared_put_execute(const struct client *c, uint32_t statement_id, struct buf *out);

/* Likewise, for a statement whose parameter i takes the execution's value picks[i]. */
void prepared_put_picked(const struct client *c, uint32_t statement_id, const size_t *picks,
                         size_t count, struct buf *out);
