/* Runs a plan's probe on the client's own link, or finds that it has passed lately. */
#pragma once

#include "router/execute/channel.h"

/* FACT_PROBE. If Kylin has a share, the command then has the column definitions too. */
bool probe_fetch(struct channel *ch);
