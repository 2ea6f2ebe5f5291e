/* What turnout knows of the state of a client's StarRocks connection.
 *
 * StarRocks announces no change, so the state is read back from it: only when a query might go to
 * Kylin, and only if something may have changed since the last time. */
#pragma once

#include "parser/sql/statement.h"
#include "parser/wire/packet.h"
#include "policy/freshness/writes.h"
#include "policy/planner/bind/session.h"
#include "policy/route/route.h"

struct channel;

struct session {
    bool mysql;           /* the backend is MySQL or MariaDB, as far as is known */
    uint16_t status;      /* the lasting flags of its last reply */
    bool began;           /* a transaction, which StarRocks does not show in the status */
    bool has_diagnostics; /* it holds warnings or an error for SHOW WARNINGS */
    struct route_variables variables;
    char *catalog, *database; /* as last read or named; NULL if unknown */
    GHashTable *temporary;    /* the names of such tables; NULL if there are none */
    bool any_temporary;       /* some names are not known */
    struct writes_held *writes;

    uint64_t changes;                /* counts the commands that may have changed what is read */
    struct session_reading *reading; /* NULL once it may be out of date */
    int64_t asked_at;                /* for that, in steady time */
    void (*then)(struct channel *);
};

struct session_reading {
    struct session_state state;
    const char *effective_user;
    bool ascii_only;      /* other text would not reach the client, or StarRocks, as UTF-8 */
    struct wire_span row; /* stands for all that was read; it goes into the key of a probe */
};

void session_open(struct channel *ch, uint32_t backend_capabilities);
void session_close(struct channel *ch); /* once the link is closed; may be repeated */

/* Notes the `database` or `catalog.database` of a login or of COM_INIT_DB. */
void session_use(struct channel *ch, struct wire_span name);

/* Around every command that StarRocks gets from the client, whether or not its reply ends. */
void session_before_relay(struct channel *ch);
void session_after_relay(struct channel *ch);

/* After the reply to a question of turnout's own. */
void session_note_reply(struct channel *ch);

bool session_in_transaction(const struct session *session);
bool session_is_changing_data(const struct channel *ch); /* or privileges, by the running command */

/* Calls then, now or later, with ch->session.reading up to date: NULL if it cannot be read. */
void session_read(struct channel *ch, void (*then)(struct channel *));

/* The statement behind that, and the meaning of its one row, for a caller with a connection of its
 * own. The reading borrows the cells, in which NULL is empty. For StarRocks, each row of the second
 * question must then go to session_note_variable(). */
#define SESSION_VARIABLES_QUESTION "SHOW VARIABLES"
const char *session_question(bool mysql);
bool session_interpret(struct session_reading *reading, const char *const *cells, size_t count,
                       bool mysql);
