/* Takes a statement through the stages that decide its engine:
 *
 *   rules -> dismiss -> read the session -> plan -> probe -> steer -> Kylin -> check the reply
 *
 * Any stage may end it with route_miss(). */
#pragma once

struct client;

/* For the command's statement, or the one that its EXPLAIN ROUTE names. */
void route_start(struct client *c);

/* Kylin will not answer, for the reason in c->command.verdict. StarRocks gets the statement, unless
 * it was cancelled, bound to Kylin or only to be explained. */
void route_miss(struct client *c);
