/* Keeps from Kylin the statements that the SQL blacklist of the client's frontend may refuse. */
#pragma once

#include "router/execute/channel.h"

/* FACT_BLACKLIST. A reading of any age can let the statement pass for now. */
bool blacklist_check_fetch(struct channel *ch);

/* The first asks for a reading that is as recent as a probe must be. The second waits for it, as a
 * fetcher does, and gives FACT_PERMISSION. */
void blacklist_check_start(struct channel *ch);
bool blacklist_check_confirm(struct channel *ch);
