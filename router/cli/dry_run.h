/* A MySQL connection to a running turnout that only ever asks for routes.
 *
 * Three things keep it from running a user's statement: the server must first answer EXPLAIN ROUTE
 * as turnout does; each text is one statement behind those two words; and it never reconnects. */
#pragma once

#include "common/address.h"
#include "router/cli/script.h"

#define DRY_RUN_COLUMNS 6

/* engine, reason, detail, model, index, kylin_sql */
extern const char *const dry_run_columns[DRY_RUN_COLUMNS];

struct dry_run_login {
    struct address address;
    const char *user, *password;
    const char *database; /* may be NULL */
    bool tls;             /* required, with the certificate and the host name checked */
    const char *ca_file;  /* NULL for the system's authorities */
};

struct dry_run;

struct dry_run *dry_run_open(const struct dry_run_login *login, struct error *err);
void dry_run_close(struct dry_run *run); /* accepts NULL */

/* The route's values, any of which may be NULL; they last until the next call. On failure, returns
 * NULL and fills err. */
const char *const *dry_run_explain(struct dry_run *run, const struct script_statement *statement,
                                   struct error *err);

/* If the statement is `USE database` or `USE catalog.database` and nothing more, makes that the
 * database of later statements. Returns false only if the server refuses. */
bool dry_run_follow_use(struct dry_run *run, const struct script_statement *statement,
                        struct error *err);

/* Whether the last failure ended the connection. */
bool dry_run_is_lost(struct dry_run *run);
