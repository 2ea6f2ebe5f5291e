/* Finds what lies beneath the views of a command, for its route and for its record.
 *
 * Definitions come from the table cache. Where a rule or a refusal depends on one that turnout's
 * own account cannot read, it is asked for on the client's connection. */
#pragma once

#include "router/execute/channel.h"

bool views_fetch(struct channel *ch);        /* FACT_VIEWS */
bool views_fetch_recent(struct channel *ch); /* FACT_RECENT_VIEWS */

/* Learns FACT_RECENT_VIEWS if that takes no waiting, and otherwise starts the look-ups. */
void views_peek(struct channel *ch);

/* Once the route is decided. Returns false while it waits, which it does only in the history's
 * strict mode, where the reply will have to wait for the whole record. */
bool views_start_for_record(struct channel *ch);

/* history_record() for the command, with the tables beneath its views. */
uint64_t views_record(struct channel *ch, const struct history_entry *entry);

void views_finish(struct channel *ch); /* when any command ends, after its record */
