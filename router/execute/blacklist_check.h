/* Keeps from Kylin the statements that the SQL blacklist of the client's frontend may refuse. */
#pragma once

#include "router/execute/channel.h"

/* FACT_BLACKLIST. A reading of the list lasts as a probe does. */
bool blacklist_check_fetch(struct channel *ch);
