/* The memory that a channel holds for its command, and its charge to the budget. It is read off the
 * buffers themselves, so nothing has to be released when one of them is. Kylin's rows have charges
 * of their own. */
#pragma once

#include "router/execute/channel.h"

/* Charges what is held now. */
void footprint_update(struct channel *ch);

/* Likewise, if there is room. Otherwise the caller is to give up what it has just added. */
bool footprint_try(struct channel *ch, enum memory_need need, struct error *err);

/* For what only Kylin needs: without room, reports to the route that Kylin will not answer. */
bool footprint_allows_kylin(struct channel *ch);
