#include "router/execute/session.h"

#include "backends/starrocks/relay/write_refusal.h"
#include "router/execute/channel.h"
#include "router/execute/variables.h"

#include <string.h>

enum {
    MAX_TEMPORARY_NAMES = 4096,
    MAX_NAME = 1024,
};

void session_open(struct channel *ch, uint32_t backend_capabilities)
{
    ch->session = (struct session){
        .mysql = backend_capabilities & WIRE_CAP_TRANSACTIONS, /* StarRocks does not offer it */
    };
}

static void forget_reading(struct session *session)
{
    session->changes++;
    g_free(session->reading);
    session->reading = NULL;
}

static void forget_temporary(struct session *session)
{
    g_clear_pointer(&session->temporary, g_hash_table_destroy);
    session->any_temporary = false;
}

void session_close(struct channel *ch)
{
    struct session *session = &ch->session;

    writes_settle(ch->shared->parts.writes, &session->writes);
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

void session_use(struct channel *ch, struct wire_span name)
{
    struct session *session = &ch->session;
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

bool session_is_changing_data(const struct channel *ch)
{
    return ch->session.writes || ch->command.statement.effects & STATEMENT_CHANGES_ACCESS;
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

void session_before_relay(struct channel *ch)
{
    const struct command *cmd = &ch->command;
    struct session *session = &ch->session;
    struct writes *writes = ch->shared->parts.writes;
    unsigned effects = cmd->statement.effects;

    if (writes)
        writes_note(writes, &session->writes, &cmd->statement);
    if (effects & STATEMENT_CHANGES_SESSION)
        forget_reading(session);
    if (effects & STATEMENT_CHANGES_ACCESS)
        probe_cache_begin_change(ch->shared->probes);
    note_temporary(session, &cmd->statement);
}

void session_note_reply(struct channel *ch)
{
    const struct wire_reply *reply = &ch->link.reply;

    if (reply->has_status)
        ch->session.status = reply->status & WIRE_STATUS_LASTING;
    ch->session.has_diagnostics |= ch->session.mysql && (reply->warned || reply->failed);
}

/* StarRocks resets only its variables; MySQL starts afresh. */
static void note_reset(struct channel *ch)
{
    ch->session.variables = (struct route_variables){0};
    set_name(&ch->session.catalog, NULL, 0);
    if (ch->session.mysql)
        forget_temporary(&ch->session);
}

static void note_success(struct channel *ch)
{
    const struct command *cmd = &ch->command;
    struct statement_place entered = cmd->statement.entered;

    if (cmd->statement.variables.mixed)
        variables_set(&ch->session.variables, &cmd->statement, &(struct error){0});
    if (cmd->code == WIRE_COM_RESET_CONNECTION) {
        note_reset(ch);
    } else if (cmd->code == WIRE_COM_INIT_DB) {
        session_use(ch, cmd->argument);
    } else if (entered.database) {
        if (entered.catalog)
            set_name(&ch->session.catalog, entered.catalog, strlen(entered.catalog));
        set_name(&ch->session.database, entered.database, strlen(entered.database));
    }
}

/* Under another dialect, sql_mode or character set, the server can find statements in what looks
 * like a string or a comment from here. They may have done anything. */
static void note_unseen_statements(struct channel *ch)
{
    struct writes *writes = ch->shared->parts.writes;

    if (ch->command.code != WIRE_COM_QUERY || ch->link.reply.results < 2)
        return;
    forget_reading(&ch->session);
    if (ch->link.reply.results <= ch->command.statement.count)
        return;
    ch->session.any_temporary = true;
    probe_cache_begin_change(ch->shared->probes);
    probe_cache_end_change(ch->shared->probes, true, clock_steady_us());
    if (writes)
        writes_note(writes, &ch->session.writes, NULL);
}

/* A probe would pass on a temporary table, whoever may read the real one of that name. So this
 * does not rely on the lexer. Queries, which create nothing, are spared the search. */
static void note_unseen_temporary(struct channel *ch)
{
    const struct command *cmd = &ch->command;
    const struct wire_reply *reply = &ch->link.reply;
    bool ran = cmd->code == WIRE_COM_QUERY || cmd->code == WIRE_COM_STMT_EXECUTE;

    if (ran && ch->shared->parts.monitor && reply->results > reply->result_sets)
        ch->session.any_temporary |= statement_may_hide_temporary(&cmd->statement);
}

void session_after_relay(struct channel *ch)
{
    const struct statement *statement = &ch->command.statement;
    struct session *session = &ch->session;
    bool ended = wire_reply_done(&ch->link.reply), ok = ended && !ch->link.reply.failed;
    bool refused = write_refusal_is_certain(statement, &ch->link.reply, session->mysql);

    session_note_reply(ch);
    if (ok)
        note_success(ch);
    /* Of several statements that ended in an error, the BEGIN may have run and the COMMIT not. */
    if (ok && statement->effects & STATEMENT_ENDS)
        session->began = false;
    else if (statement->effects & STATEMENT_BEGINS && (ok || statement->kind == STATEMENT_SEVERAL))
        session->began = !session->mysql;

    if (statement->effects & STATEMENT_CHANGES_ACCESS)
        probe_cache_end_change(ch->shared->probes, !refused, clock_steady_us());
    if (refused)
        writes_withdraw(ch->shared->parts.writes, &session->writes);
    note_unseen_statements(ch);
    note_unseen_temporary(ch);
    if (!session_in_transaction(session))
        writes_settle(ch->shared->parts.writes, &session->writes);
}
