#include "router/connection/name_scope.h"

#include "router/connection/holdings.h"
#include "router/execute/offload.h"
#include "router/runtime/policy_runtime.h"

#include <string.h>

enum {
    /* What is not kept is unknown when it runs, and so is judged as if it could be anything. */
    MAX_PREPARED_BYTES = 16 << 20,
    ENTRY_BYTES = 128,
};

static size_t weight(const struct statement_prepared *p)
{
    return ENTRY_BYTES + 2 * strlen(p->name) + p->len;
}

static void free_prepared(void *arg)
{
    struct statement_prepared *p = arg;

    g_free((char *)p->name);
    g_free((char *)p->sql);
    g_free((char *)p->place.catalog);
    g_free((char *)p->place.database);
    g_free(p);
}

static const struct statement_prepared *find_named(void *arg, const char *name)
{
    const struct name_scope *scope = arg;
    g_autofree char *key = g_ascii_strdown(name, -1);
    const struct statement_prepared *p =
        scope->prepared ? g_hash_table_lookup(scope->prepared, key) : NULL;

    return p && strcmp(p->name, name) == 0 ? p : NULL;
}

static void forget_names(struct name_scope *scope)
{
    g_clear_pointer(&scope->prepared, g_hash_table_destroy);
    scope->prepared_bytes = 0;
}

/* Forgets what had this name, and keeps the new text if there is one and room for it. */
static void replace_named(struct name_scope *scope, struct statement_prepared p, bool has_text)
{
    g_autofree char *key = g_ascii_strdown(p.name, -1);

    if (!scope->prepared)
        scope->prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_prepared);
    const struct statement_prepared *old = g_hash_table_lookup(scope->prepared, key);
    scope->prepared_bytes -= old ? weight(old) : 0;
    g_hash_table_remove(scope->prepared, key);
    if (!has_text || scope->prepared_bytes + weight(&p) > MAX_PREPARED_BYTES)
        return;
    p = (struct statement_prepared){g_strdup(p.name),
                                    g_memdup2(p.sql, p.len),
                                    p.len,
                                    {g_strdup(p.place.catalog), g_strdup(p.place.database)}};
    scope->prepared_bytes += weight(&p);
    g_hash_table_insert(scope->prepared, g_steal_pointer(&key), g_memdup2(&p, sizeof p));
}

/* A rule must not be dodged by a wrong guess. For the guards alone, a guess is better than none. */
static struct statement_place current_place(const struct client *c)
{
    const struct session *session = &c->channel.session;

    if (!c->scope.known && c->ruleset->uses_places)
        return (struct statement_place){session->mysql ? "default_catalog" : NULL, NULL};
    return (struct statement_place){session->catalog ? session->catalog : "default_catalog",
                                    session->database};
}

static bool strings_may_be_plain(const struct client *c)
{
    const struct session_reading *reading = c->channel.session.reading;

    if (!c->ruleset->actions)
        return false;
    if (!reading)
        return true;
    if (c->channel.session.mysql) /* it may have been prepared under another mode */
        return strstr(reading->state.sql_mode, "NO_BACKSLASH_ESCAPES") ||
               c->channel.command.execution;
    return g_ascii_strcasecmp(reading->state.dialect, "starrocks") != 0;
}

struct scanning {
    struct statement_request request;
    struct statement statement;
};

static void scan_elsewhere(void *arg)
{
    struct scanning *scanning = arg;

    statement_scan(&scanning->statement, &scanning->request);
    statement_work_ahead(&scanning->statement);
}

static void on_scanned(struct channel *ch, void *arg, bool done)
{
    g_autofree struct scanning *scanning = arg;

    if (!done)
        return;
    statement_clear(&ch->command.statement);
    ch->command.statement = scanning->statement;
}

static void scan(struct client *c)
{
    struct command *cmd = &c->channel.command;

    if (c->channel.session.reading)
        c->scope.known = c->scope.asked = true;
    struct statement_request request = {
        .sql = cmd->sql,
        .len = cmd->sql_len,
        .as = cmd->code == WIRE_COM_QUERY ? STATEMENT_AS_TEXT
              : cmd->execution            ? STATEMENT_AS_EXECUTE
                                          : STATEMENT_AS_PREPARE,
        .place = current_place(c),
        .place_is_certain = c->channel.session.reading != NULL,
        .prepared_at = cmd->execution ? cmd->execution->prepared_at : NULL,
        .mysql = c->channel.session.mysql,
        .plain_strings = strings_may_be_plain(c),
        .fingerprints = c->ruleset->uses_fingerprints,
        .quick = cmd->sql_len < OFFLOAD_MIN_BYTES,
        .find_prepared = find_named,
        .arg = &c->scope,
    };
    if (request.quick)
        statement_scan(&cmd->statement, &request);
    if (request.quick && !cmd->statement.cut_short)
        return;
    request.quick = false;
    struct scanning scanning = {.request = request};
    offload(&c->channel, scan_elsewhere, on_scanned, g_memdup2(&scanning, sizeof scanning));
}

void name_scope_scan(struct client *c)
{
    struct policy_store *store = c->channel.shared->parts.policy_runtime->store;
    int64_t version = policy_store_number(store);

    if (version != c->ruleset_version) {
        ruleset_unref(c->ruleset);
        c->ruleset = policy_store_current(store);
        c->ruleset_version = version;
    }
    scan(c);
}

static bool reads_a_table(const struct statement *statement)
{
    for (size_t i = 0; i < statement->use_count; i++)
        if (statement->uses[i].kind == USE_QUERY && statement->uses[i].named &&
            statement->uses[i].is_workload)
            return true;
    return false;
}

/* The names in a view's text depend on the current catalog. */
static bool may_read_a_view(const struct statement *statement)
{
    for (size_t i = 0; i < statement->use_count; i++)
        if (expansion_follows(&statement->uses[i], false))
            return true;
    return false;
}

static bool needs_reading(const struct client *c)
{
    const struct command *cmd = &c->channel.command;
    const struct statement *statement = &cmd->statement;
    const struct ruleset *ruleset = c->ruleset;
    const struct writes *writes = c->channel.shared->parts.writes;

    /* In a transaction StarRocks may refuse the question, so it is asked before BEGIN. */
    if (c->channel.session.began)
        return false;
    if (ruleset->actions && !c->channel.session.reading && statement->escapes_quotes)
        return true;
    if (writes && !c->channel.session.reading && !statement->uses_diagnostics &&
        writes_need_place(writes, statement))
        return true;
    if (c->scope.asked)
        return false;
    if (ruleset->uses_places)
        return statement->needs_place || cmd->statement.effects & STATEMENT_BEGINS ||
               (!c->channel.session.mysql && may_read_a_view(statement));
    /* MySQL has no catalogs to start in, and the question would spoil FOUND_ROWS(). */
    return route_is_guarded(&cmd->route) && statement->needs_place && !c->channel.session.mysql &&
           reads_a_table(statement) && !statement->uses_diagnostics;
}

static void on_reading(struct channel *ch)
{
    struct client *c = client_of(ch);

    /* Rules restrict whatever has no known place, so for them a failed question is put again. */
    c->scope.asked = ch->session.reading || !c->ruleset->uses_places;
    scan(c);
    route_learn(&ch->command.route, FACT_SCOPE);
}

bool name_scope_fetch(struct channel *ch)
{
    if (needs_reading(client_of(ch)))
        session_read(ch, on_reading);
    else
        route_learn(&ch->command.route, FACT_SCOPE);
    return true;
}

static void lose_place(struct name_scope *scope)
{
    scope->known = scope->asked = false;
    scope->moves++;
}

void name_scope_finish(struct client *c)
{
    const struct command *cmd = &c->channel.command;
    const struct statement *statement = &cmd->statement;

    if (cmd->code == WIRE_COM_CHANGE_USER)
        lose_place(&c->scope);
    if (!cmd->relayed || cmd->code == WIRE_COM_STMT_PREPARE)
        return;
    for (size_t i = 0; i < statement->prepared_count; i++) {
        const struct statement_prepared *p = &statement->prepared[i];
        if (p->name)
            replace_named(&c->scope, *p,
                          p->sql && p->len && !cmd->error.code &&
                              holdings_may_keep(c, weight(p), NULL));
        else
            forget_names(&c->scope);
    }
    /* More results than statements come from some that the scan did not see. */
    if (statement->moves ||
        (cmd->code == WIRE_COM_QUERY && c->channel.link.reply.results > MAX(statement->count, 1)))
        lose_place(&c->scope);
}

void name_scope_close(struct client *c)
{
    forget_names(&c->scope);
}
