/* The error for a statement that neither engine gets. */
#pragma once

#include "router/execute/channel.h"

void refusal_send(struct channel *ch); /* for ROUTE_REFUSED */
