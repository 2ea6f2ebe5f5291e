/* Where a client's unqualified names are looked up, and what it has prepared by SQL and where.
 *
 * The place is StarRocks' own word, read back when a statement first needs it and again after any
 * that may have changed it. */
#pragma once

#include "router/connection/client.h"

/* Scans the command's text, as the policy now in force needs it. The command keeps that policy. A
 * costly scan is only started, and command.offload is then set. */
void name_scope_scan(struct client *c);

/* FACT_SCOPE: reads the session and scans the text again, if anything could depend on that. */
bool name_scope_fetch(struct channel *ch);

void name_scope_finish(struct client *c); /* when any command ends */
void name_scope_close(struct client *c);
