/* Drives clients' connections through the states of state.h.
 *
 * Every event ends in one loop, which takes the step of the client's state until that gets no
 * further. No step enters the loop, and nothing else frees a client, so no code runs on a freed
 * one. */
#pragma once

#include "router/worker/worker.h"

extern const struct worker_handler machine_handler;
