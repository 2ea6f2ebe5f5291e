/* What the doctor's checks share. */
#pragma once

#include "backends/starrocks/metadata/database_info.h"
#include "policy/planner/bind/session.h"
#include "router/doctor/doctor.h"
#include "router/verify/engines.h"
#include "router/verify/model_parts.h"

/* Clocks that are read in whole seconds can seem this far apart. */
#define DIAGNOSIS_CLOCK_MARGIN (3 * US_PER_SECOND)

struct diagnosis {
    const struct settings *settings;
    const struct doctor_options *options;
    GStringChunk *text;
    const char *subject; /* of the next findings */

    /* From the first frontend that let turnout's account in. */
    const struct settings_frontend *frontend;
    bool mysql, has_session;
    struct session_state session;
    struct database_info *
        *database_infos; /* for each of settings->databases; NULL if it cannot be read */

    struct engines engines;
    size_t nodes_up;
};

/* The text lasts as long as the diagnosis. */
const char *diagnosis_text(struct diagnosis *e, const char *format, ...) PRINTF_LIKE(2, 3);

void diagnosis_ok(struct diagnosis *e, const char *check, const char *format, ...)
    PRINTF_LIKE(3, 4);
void diagnosis_skip(struct diagnosis *e, const char *check, const char *format, ...)
    PRINTF_LIKE(3, 4);
void diagnosis_warn(struct diagnosis *e, const char *check, const char *remedy, const char *format,
                    ...) PRINTF_LIKE(4, 5);
void diagnosis_fail(struct diagnosis *e, const char *check, const char *remedy, const char *format,
                    ...) PRINTF_LIKE(4, 5);

/* The remedy of the first row whose sign is in the trouble. The last row has a NULL sign. */
struct diagnosis_remedy {
    const char *sign, *remedy;
};

const char *diagnosis_remedy_for(const struct diagnosis_remedy *remedies, const char *trouble);

void diagnosis_about_model(struct diagnosis *e, const struct catalog_model *model);

/* The way to one frontend. The result points into room. */
struct connection_config diagnosis_way_to(const struct diagnosis *e,
                                          const struct settings_frontend *frontend,
                                          struct connection_frontend *room);

/* Like sync_client_query(). Queries go to the nodes in turn, and *node is the one that got this. */
bool diagnosis_ask_kylin(struct diagnosis *e, const struct kylin_request *request,
                         struct sync_reply *reply, const char **node);

/* The checks, in the order in which they run. */
void diagnose_frontends(struct diagnosis *e);
void diagnose_dialect(struct diagnosis *e, struct connection *conn);
bool diagnose_nodes(struct diagnosis *e); /* false if there is no catalog */
void diagnose_models(struct diagnosis *e, const struct sources *sources);
void diagnose_hidden_settings(struct diagnosis *e, const struct sources *sources);
void diagnose_queries(struct diagnosis *e);
void diagnose_functions(struct diagnosis *e, struct sources *sources);
void diagnose_user(struct diagnosis *e, const struct sources *sources);
