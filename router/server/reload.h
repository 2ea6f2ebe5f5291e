/* What SIGHUP does. */
#pragma once

#include "router/server/program.h"

/* Reopens the log, and reads the settings, certificates and policy again. Each that is bad is
 * logged, and its old version stays in use. */
void reload_program(struct program *p);

void reload_warn_of_unused_policy(const struct program *p);
