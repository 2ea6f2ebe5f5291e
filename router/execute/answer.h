/* Gets Kylin's rows, from the cache or by asking, and sends them under the probe's column
 * definitions. */
#pragma once

#include "router/cache/answers.h"
#include "router/execute/channel.h"

bool answer_fetch_cached(struct channel *ch); /* FACT_CACHED_ANSWER */
bool answer_fetch_shared(struct channel *ch); /* FACT_SHARED_ANSWER */
bool answer_fetch(struct channel *ch);        /* FACT_ANSWER */

/* For ROUTE_KYLIN: makes the reply ready, and returns the answer in it. */
struct answer *answer_compose(struct channel *ch);

/* Sends as much of that as the client takes. After a cancel, it ends the reply with an error. */
enum link_progress answer_send(struct channel *ch);

void answer_abandon(struct channel *ch); /* after a failure; may be repeated */
void answer_finish(struct channel *ch);  /* when any command ends */

/* Fills one column for each of the plan's. False unless there are just as many definitions. */
bool answer_read_columns(const struct plan *plan, struct wire_span definitions,
                         struct kylin_column *columns);
