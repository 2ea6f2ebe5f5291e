/* The statements that turnout answers itself. */
#pragma once

struct client;

void local_set_route(struct client *c);
void local_show_last_route(struct client *c);

/* Answers EXPLAIN ROUTE, once the command has its verdict. */
void local_explain_route(struct client *c);
