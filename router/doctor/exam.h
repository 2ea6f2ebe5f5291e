/* What the doctor's checks share. */
#pragma once

#include "backends/starrocks/survey.h"
#include "policy/session.h"
#include "router/doctor/doctor.h"
#include "router/verify/engines.h"
#include "router/verify/model_parts.h"

/* Clocks that are read in whole seconds can seem this far apart. */
#define EXAM_CLOCK_MARGIN (3 * US_PER_SECOND)

struct exam {
    const struct settings *settings;
    const struct doctor_options *options;
    GStringChunk *text;
    const char *subject; /* of the next findings */

    /* From the first frontend that let turnout's account in. */
    const struct settings_frontend *frontend;
    bool mysql, has_session;
    struct session_state session;
    struct survey **surveys; /* for each of settings->databases; NULL if it cannot be read */

    struct engines engines;
    size_t nodes_up;
};

/* The text lasts as long as the exam. */
const char *exam_text(struct exam *e, const char *format, ...) PRINTF_LIKE(2, 3);

void exam_ok(struct exam *e, const char *check, const char *format, ...) PRINTF_LIKE(3, 4);
void exam_skip(struct exam *e, const char *check, const char *format, ...) PRINTF_LIKE(3, 4);
void exam_warn(struct exam *e, const char *check, const char *remedy, const char *format, ...)
    PRINTF_LIKE(4, 5);
void exam_fail(struct exam *e, const char *check, const char *remedy, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* The remedy of the first row whose sign is in the trouble. The last row has a NULL sign. */
struct exam_remedy {
    const char *sign, *remedy;
};

const char *exam_remedy_for(const struct exam_remedy *remedies, const char *trouble);

void exam_about_model(struct exam *e, const struct catalog_model *model);

/* The way to one frontend. The result points into room. */
struct connection_config exam_way_to(const struct exam *e, const struct settings_frontend *frontend,
                                     struct connection_frontend *room);

/* Like asker_ask(). Queries go to the nodes in turn, and *node is the one that got this. */
bool exam_ask_kylin(struct exam *e, const struct kylin_request *request, struct asker_reply *reply,
                    const char **node);

/* The checks, in the order in which they run. */
void exam_frontends(struct exam *e);
void exam_dialect(struct exam *e, struct connection *conn);
bool exam_nodes(struct exam *e); /* false if there is no catalog */
void exam_models(struct exam *e, const struct sources *sources);
void exam_hidden_settings(struct exam *e, const struct sources *sources);
void exam_queries(struct exam *e);
void exam_functions(struct exam *e, struct sources *sources);
void exam_user(struct exam *e, const struct sources *sources);
