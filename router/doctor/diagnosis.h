/* What the doctor's checks share. */
#pragma once

#include "backends/starrocks/metadata/database_info.h"
#include "policy/planner/bind/session.h"
#include "router/doctor/doctor.h"
#include "router/verify/index_slice.h"
#include "router/verify/standalone.h"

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
    /* For each of settings->databases; NULL if it cannot be read. */
    struct database_info **database_infos;

    struct standalone engines;
    struct kylin_node_status nodes[KYLIN_MAX_NODES]; /* those that turnout is signed in to */
    size_t nodes_up, node_count;                     /* the second counts the others too */
};

/* The text lasts as long as the diagnosis. */
const char *diagnosis_text(struct diagnosis *e, const char *format, ...) PRINTF_LIKE(2, 3);

void diagnosis_report(struct diagnosis *e, enum doctor_status status, const char *check,
                      const char *remedy, const char *format, ...) PRINTF_LIKE(5, 6);

#define diagnosis_ok(e, check, ...) diagnosis_report(e, DOCTOR_OK, check, NULL, __VA_ARGS__)
#define diagnosis_skip(e, check, ...) diagnosis_report(e, DOCTOR_SKIPPED, check, NULL, __VA_ARGS__)
#define diagnosis_warn(e, ...) diagnosis_report(e, DOCTOR_WARNING, __VA_ARGS__)
#define diagnosis_fail(e, ...) diagnosis_report(e, DOCTOR_FAILED, __VA_ARGS__)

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

/* The first value of the statement's result, or an empty one. On failure, as where conn is NULL,
 * returns NULL and fills err. */
const char *diagnosis_value(struct diagnosis *e, struct connection *conn, const char *sql,
                            int64_t timeout, struct error *err);

/* What a finding calls one of e->nodes. */
const char *diagnosis_node_name(struct diagnosis *e, size_t node);

/* The checks, in the order in which they run. */
void diagnose_frontends(struct diagnosis *e);
void diagnose_definitions(struct diagnosis *e, struct connection *conn, bool mysql);
void diagnose_dialect(struct diagnosis *e, struct connection *conn);
bool diagnose_nodes(struct diagnosis *e); /* false if there is no catalog */
void diagnose_models(struct diagnosis *e, const struct sources *sources);
void diagnose_hidden_settings(struct diagnosis *e, const struct sources *sources);
void diagnose_queries(struct diagnosis *e);
void diagnose_functions(struct diagnosis *e, struct sources *sources);
void diagnose_user(struct diagnosis *e, const struct sources *sources);
