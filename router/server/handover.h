/* What each of the two processes does during a takeover. takeover.h has the exchange itself. */
#pragma once

#include "router/server/program.h"

/* The successor. Starts the program beside the one that runs in data_dir, and returns once that has
 * stopped accepting; or starts it alone if there is none. */
bool handover_start(struct program *p, struct error *err);

/* The predecessor, when its control socket is readable. True if the successor has taken over, and
 * this process should stop. Gives up as soon as `signals` is readable. */
bool handover_yield(struct program *p, int signals);

/* Runs this command line in the background. */
void handover_spawn(char **command);
