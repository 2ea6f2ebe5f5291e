/* Keeps from Kylin the statements that the SQL blacklist of the client's frontend may refuse. */
#pragma once

struct client;

/* Calls passed, now or later, or ends in route_miss(). A reading of the list lasts as a probe does.
 */
void blacklist_check(struct client *c, void (*passed)(struct client *));
