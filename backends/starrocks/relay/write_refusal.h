/* Tells the errors that a server gives before it starts on a statement from those that can follow
 * a change, such as a timeout or a kill. */
#pragma once

#include "parser/sql/statement.h"
#include "parser/wire/reply.h"

/* True only if it is certain that none of the text has run. */
bool write_refusal_is_certain(const struct statement *statement, const struct wire_reply *reply,
                              bool mysql);
