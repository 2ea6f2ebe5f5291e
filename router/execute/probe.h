/* Runs a plan's probe on the client's own link, or finds that it has passed lately. */
#pragma once

struct client;

/* Calls then, now or later. If the probe passed, c->command has probe_passed and, for a covered
 * query, the column definitions; otherwise its verdict says why not. */
void probe_start(struct client *c, void (*then)(struct client *));
