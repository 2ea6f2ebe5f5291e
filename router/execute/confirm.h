/* Confirms that Kylin's rows may be released: the user may still run the statement, and the tables
 * still have the versions that were checked. The readings begin after the statement arrived, unless
 * staleness is allowed. That the rows are from the checked segments is for segment_proof.h. */
#pragma once

#include "router/execute/channel.h"

/* For a fetcher that waits for Kylin, to return in place of false. Gets the confirmations under
 * way. */
bool confirm_meanwhile(struct channel *ch);

bool confirm_fetch_permission(struct channel *ch); /* FACT_PERMISSION */
bool confirm_fetch_versions(struct channel *ch);   /* FACT_VERSIONS */

/* For a split, once StarRocks has begun to answer, and so has its own snapshot of the tables. False
 * while it waits. Otherwise the route has FACT_VERSIONS, or a failure. */
bool confirm_split(struct channel *ch);

void confirm_finish(struct channel *ch); /* when any command ends */
