#include "router/connection/session.h"

#include "router/connection/client.h"
#include "router/connection/prepared.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_TEMPORARY_NAMES = 4096,
    MAX_NAME = 1024,
};

/* Frontends replay one another's changes, so a probe on another may not see a REVOKE at once. */
#define FRONTEND_LAG (2 * US_PER_SECOND)

void session_open(struct client *c, uint32_t backend_capabilities)
{
    c->session = (struct session){
        .mysql = backend_capabilities & WIRE_CAP_TRANSACTIONS, /* StarRocks does not offer it */
        .route = STATEMENT_ROUTE_AUTO,
    };
}

static void forget_reading(struct session *session)
{
    session->changes++;
    free(session->reading);
    session->reading = NULL;
}

static void forget_temporary(struct session *session)
{
    g_clear_pointer(&session->temporary, g_hash_table_destroy);
    session->any_temporary = false;
}

void session_close(struct client *c)
{
    struct session *session = &c->session;

    writes_settle(c->shared->parts.writes, &session->writes);
    forget_reading(session);
    forget_temporary(session);
    g_free(session->catalog);
    g_free(session->database);
    *session = (struct session){0};
}

static void set_name(char **name, const void *text, size_t len)
{
    g_free(*name);
    *name = len ? g_strndup(text, MIN(len, MAX_NAME)) : NULL;
}

void session_use(struct client *c, struct wire_span name)
{
    struct session *session = &c->session;
    const uint8_t *dot = name.len && !session->mysql ? memchr(name.data, '.', name.len) : NULL;

    if (dot) {
        set_name(&session->catalog, name.data, (size_t)(dot - name.data));
        name = (struct wire_span){dot + 1, name.len - (size_t)(dot + 1 - name.data)};
    }
    set_name(&session->database, name.data, name.len);
}

bool session_in_transaction(const struct session *session)
{
    return session->began || session->status & WIRE_STATUS_IN_TRANSACTION;
}

bool session_is_changing_data(const struct client *c)
{
    return c->session.writes || c->command.statement.effects & STATEMENT_CHANGES_ACCESS;
}

bool session_may_read_temporary(const struct session *session, const struct statement *statement)
{
    return session->any_temporary ||
           (session->temporary && statement_mentions(statement, session->temporary));
}

/* A name stays listed after its table is dropped: which DROP meant it is hard to be sure of. */
static void note_temporary(struct session *session, const struct statement *statement)
{
    if (statement->effects & STATEMENT_HIDES_TABLES ||
        (statement->effects & STATEMENT_RENAMES && session->temporary))
        session->any_temporary = true;
    if (!statement->temporary_table || session->any_temporary)
        return;
    if (!session->temporary)
        session->temporary = g_hash_table_new(NULL, NULL);
    g_hash_table_add(session->temporary, statement_name_key(statement->temporary_table));
    session->any_temporary = g_hash_table_size(session->temporary) > MAX_TEMPORARY_NAMES;
}

void session_before_relay(struct client *c)
{
    const struct command *cmd = &c->command;
    struct session *session = &c->session;
    struct writes *writes = c->shared->parts.writes;
    unsigned effects = cmd->statement.effects;

    if (writes)
        writes_note(writes, &session->writes, &cmd->statement);
    if (effects & STATEMENT_CHANGES_SESSION)
        forget_reading(session);
    if (effects & STATEMENT_CHANGES_ACCESS)
        probe_cache_begin_change(c->shared->probes);
    if (cmd->statement.asks_id)
        c->entry.asked_id = true;
    note_temporary(session, &cmd->statement);
}

void session_note_reply(struct client *c)
{
    const struct wire_reply *reply = &c->link.reply;

    if (reply->has_status)
        c->session.status = reply->status & WIRE_STATUS_LASTING;
    c->session.has_diagnostics |= c->session.mysql && (reply->warned || reply->failed);
}

/* StarRocks resets only its variables; MySQL starts afresh. */
static void note_reset(struct client *c)
{
    c->session.route = STATEMENT_ROUTE_AUTO;
    set_name(&c->session.catalog, NULL, 0);
    if (c->session.mysql) {
        forget_temporary(&c->session);
        prepared_clear(c);
    }
}

static void note_success(struct client *c)
{
    const struct command *cmd = &c->command;
    struct statement_place entered = cmd->statement.entered;

    if (cmd->code == WIRE_COM_RESET_CONNECTION) {
        note_reset(c);
    } else if (cmd->code == WIRE_COM_INIT_DB) {
        session_use(c, cmd->argument);
    } else if (entered.database) {
        if (entered.catalog)
            set_name(&c->session.catalog, entered.catalog, strlen(entered.catalog));
        set_name(&c->session.database, entered.database, strlen(entered.database));
    }
}

static void end_change(struct client *c)
{
    bool several = frontends_count(c->shared->frontends) > 1;

    probe_cache_end_change(c->shared->probes, clock_steady_us() + (several ? FRONTEND_LAG : 0));
}

/* Under another dialect, sql_mode or character set, the server can find statements in what looks
 * like a string or a comment from here. They may have done anything. */
static void note_unseen_statements(struct client *c)
{
    struct writes *writes = c->shared->parts.writes;

    if (c->command.code != WIRE_COM_QUERY || c->link.reply.results < 2)
        return;
    forget_reading(&c->session);
    if (c->link.reply.results <= c->command.statement.count)
        return;
    c->session.any_temporary = true;
    probe_cache_begin_change(c->shared->probes);
    end_change(c);
    if (writes)
        writes_note(writes, &c->session.writes, NULL);
}

/* A probe would pass on a temporary table, whoever may read the real one of that name. So this
 * does not rely on the lexer. Queries, which create nothing, are spared the search. */
static void note_unseen_temporary(struct client *c)
{
    const struct command *cmd = &c->command;
    const struct wire_reply *reply = &c->link.reply;
    bool ran = cmd->code == WIRE_COM_QUERY || cmd->code == WIRE_COM_STMT_EXECUTE;

    if (ran && c->shared->parts.monitor && reply->results > reply->result_sets)
        c->session.any_temporary |= statement_may_hide_temporary(&cmd->statement);
}

void session_after_relay(struct client *c)
{
    const struct statement *statement = &c->command.statement;
    struct session *session = &c->session;
    bool ended = wire_reply_done(&c->link.reply), ok = ended && !c->link.reply.failed;

    session_note_reply(c);
    if (ok)
        note_success(c);
    /* Of several statements that ended in an error, the BEGIN may have run and the COMMIT not. */
    if (ok && statement->effects & STATEMENT_ENDS)
        session->began = false;
    else if (statement->effects & STATEMENT_BEGINS && (ok || statement->kind == STATEMENT_SEVERAL))
        session->began = !session->mysql;

    if (statement->effects & STATEMENT_CHANGES_ACCESS)
        end_change(c);
    note_unseen_statements(c);
    note_unseen_temporary(c);
    if (!session_in_transaction(session))
        writes_settle(c->shared->parts.writes, &session->writes);
}
