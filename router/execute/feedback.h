/* Asks the circuit breaker and adaptive routing about a query, and tells them how it went. */
#pragma once

#include "router/execute/channel.h"

bool feedback_fetch_choice(struct channel *ch);        /* FACT_ADAPTIVE */
bool feedback_fetch_breaker(struct channel *ch);       /* FACT_BREAKER */
bool feedback_fetch_breaker_again(struct channel *ch); /* FACT_BREAKER_AGAIN */

/* FACT_RELEASE, and whenever else Kylin's part is over, with the route's verdict as its outcome. */
bool feedback_release(struct channel *ch);

void feedback_finish(struct channel *ch); /* when any command ends */
