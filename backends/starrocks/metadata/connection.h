/* turnout's own connection to StarRocks, as the service account. It blocks: keep it off the event
 * loops. One thread uses it at a time, except for connection_interrupt(). */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CONNECTION_MAX_RESULT_BYTES = 64 << 20,
};

struct connection_frontend {
    const char *host;
    uint16_t port;
};

enum connection_tls {
    CONNECTION_TLS_OFF,
    CONNECTION_TLS_VERIFIED,   /* required; checks the certificate and the host name */
    CONNECTION_TLS_UNVERIFIED, /* required; accepts any certificate */
};

struct connection_config {
    const struct connection_frontend *frontends; /* tried in turn until one lets us in */
    size_t frontend_count;
    const char *user, *password;
    enum connection_tls tls;
    const char *ca_file;     /* NULL for the system's authorities */
    int64_t connect_timeout; /* microseconds, as all times; for each frontend */
    bool proxy_header;       /* the frontends expect the PROXY protocol from our address */
    bool cleartext;          /* a server that is not verified may ask for the password itself */
    /* Keeps the variables that a client would get. Otherwise the session is set up so that results
     * are whole and come from the tables themselves. */
    bool as_client;
    /* Unless NULL, a login goes to these numeric addresses in turn, and so does not wait for the
     * resolver. The connection calls g_strfreev(). With verified TLS the name is used all the same,
     * since the library checks the certificate against what it connects to. */
    char **(*addresses)(void *arg);
    void *addresses_arg;
};

struct connection;

/* A whole result, empty if the statement has none. Column names are looked up in any case. */
struct rows;

/* Borrows config, and connects when first needed. NULL if out of file descriptors. */
struct connection *connection_new(const struct connection_config *config);
void connection_free(struct connection *conn); /* accepts NULL */

/* Logs in now, unless it has already. */
bool connection_open(struct connection *conn, struct error *err);

/* Runs one statement, connecting first if need be. The statement must be safe to repeat. The
 * caller calls rows_free(). On failure, returns NULL and fills err.
 * A NULL sql, as from buf_text(), fails. */
struct rows *connection_query(struct connection *conn, const char *sql, int64_t timeout,
                              struct error *err);

/* Likewise, and drops the result. */
bool connection_execute(struct connection *conn, const char *sql, int64_t timeout,
                        struct error *err);

/* Like connection_query(), on a StarRocks frontend that has first caught up with the leader. A
 * follower may otherwise show a table as it was before a load that another has already shown. */
struct rows *connection_query_synced(struct connection *conn, const char *sql, int64_t timeout,
                                     struct error *err);

/* After connection_open(), for one that is not as_client. Otherwise it is MySQL or MariaDB. */
bool connection_is_starrocks(const struct connection *conn);

/* After connection_open(): a statement that sees every change made before the steady time *since.
 * One SYNC serves all that ask for an earlier time. Moves *since to the time that it does see. */
struct rows *connection_query_since(struct connection *conn, const char *sql, int64_t *since,
                                    int64_t timeout, struct error *err);

/* From any thread: the next statement logs in again, with a copy of these settings. */
void connection_reconfigure(struct connection *conn, const struct connection_config *config);

/* A new connection with the latest settings of one that runs no statements itself. */
struct connection *connection_new_like(const struct connection *pattern);

/* Whether the last failure was the server's answer to the statement, rather than a failure to
 * reach the server, log in or hear from it in time. */
bool connection_was_refused(const struct connection *conn);
unsigned connection_refusal(const struct connection *conn); /* its error code, or 0 */

/* The error code of the last attempt to log in, the server's or the library's; 0 if it succeeded.
 */
unsigned connection_login_error(const struct connection *conn);

/* For a caller that relies on session state: from now on, a lost connection is not made anew. */
void connection_pin(struct connection *conn);

/* From any thread: the running call fails at once, and so does every later one. */
void connection_interrupt(struct connection *conn);

struct rows_column {
    const char *name;
    uint32_t length;
    uint16_t charset, flags;
    uint8_t type, decimals;
};

/* A result whose columns have no names, for rows_free(). Copies the cells, which lie row after row.
 */
struct rows *rows_new(const char *const *cells, size_t row_count, size_t column_count);

size_t rows_column_count(const struct rows *rows);
const struct rows_column *rows_columns(const struct rows *rows);
size_t rows_count(const struct rows *rows);
const char *rows_at(const struct rows *rows, size_t row, size_t column); /* NULL: NULL, or absent */
const char *rows_get(const struct rows *rows, size_t row, const char *column); /* likewise */
void rows_free(struct rows *rows);                                             /* accepts NULL */

static inline void rows_cleanup(struct rows **rows)
{
    rows_free(*rows);
}

/* Declares a local that is freed at the end of its scope. */
#define rows_auto_t __attribute__((cleanup(rows_cleanup))) struct rows

/* These add a name in backticks, and text as a literal. */
void connection_add_name(struct buf *sql, const char *name);
void connection_add_string(struct buf *sql, const char *text);
