/* Decides whether Kylin gets a query that it could answer, and learns from how that went. */
#pragma once

#include "policy/planner/match/model_options.h"

struct client;

/* Reconciles the rules with the client's override, before anything is planned. False if that has
 * settled the route, through route_miss() or an error. */
bool engine_choice_before_plan(struct client *c, bool is_query);

struct model_options_hook engine_choice_model_options(struct client *c);

/* For a covered query whose probe has passed. Ends in answer_start(), route_miss() or an error. */
void engine_choice_covered(struct client *c);

/* After plan_accept(): whether the rules allow the models that Kylin chose. If not, sets the
 * verdict. */
bool engine_choice_accepts(struct client *c);

/* Kylin's part is over, with c->command.verdict as its outcome. May be repeated. */
void engine_choice_leave_kylin(struct client *c);

/* Kylin's rows are ready to be sent. Ends the command instead if they are past its row limit. */
void engine_choice_answered(struct client *c);

void engine_choice_finish(struct client *c); /* when any command ends */
