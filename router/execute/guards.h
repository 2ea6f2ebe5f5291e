/* Fetches what the guards need to know, and reports what they have found. */
#pragma once

#include "router/execute/channel.h"

bool guards_fetch_tables(struct channel *ch);        /* FACT_TABLES */
bool guards_fetch_cached_tables(struct channel *ch); /* FACT_CACHED_TABLES */
bool guards_fetch_access(struct channel *ch);        /* FACT_ACCESS */

/* Counts the findings and logs a warning, once for a command. */
void guards_report(struct channel *ch);

void guards_finish(struct channel *ch); /* when any command ends, before its record */
