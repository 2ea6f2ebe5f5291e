/* Runs a plan's probe on the client's own link, or finds that it has passed lately. */
#pragma once

#include "router/execute/channel.h"

/* FACT_PROBE. If Kylin has a share, the command then has the column definitions too. For a user
 * who has passed before, they are those of that time, and the probe is left for later. */
bool probe_fetch(struct channel *ch);

/* Once the route has that fact. If this returns false, it has started the probe, or
 * reported a failure. */
bool probe_has_passed(struct channel *ch);
