#include "router/connection/name_scope.h"

#include "router/connection/client.h"

#include <string.h>

enum {
    /* What is not kept is unknown when it runs, and so is judged as if it could be anything. */
    MAX_PREPARED_BYTES = 16 << 20,
    ENTRY_BYTES = 128,
};

/* Under `:` and its name in lower case, or under `#` and its id if the protocol prepared it. */
struct kept {
    struct statement_prepared prepared;
    uint64_t moves;
    size_t bytes;
};

static void kept_free(void *arg)
{
    struct kept *kept = arg;

    g_free((char *)kept->prepared.name);
    g_free((char *)kept->prepared.sql);
    g_free((char *)kept->prepared.place.catalog);
    g_free((char *)kept->prepared.place.database);
    g_free(kept);
}

static struct kept *find(const struct enforcement *enforcement, const char *key)
{
    return enforcement->prepared ? g_hash_table_lookup(enforcement->prepared, key) : NULL;
}

static char *key_of_name(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);

    return g_strconcat(":", lower, NULL);
}

static char *key_of_id(uint32_t id)
{
    return g_strdup_printf("#%u", id);
}

static char *key_of_argument(const struct command *cmd)
{
    struct wire_reader r = wire_reader_of(cmd->argument);

    return key_of_id((uint32_t)wire_get_int(&r, 4));
}

static void forget(struct enforcement *enforcement, const char *key)
{
    struct kept *kept = find(enforcement, key);

    if (kept) {
        enforcement->prepared_bytes -= kept->bytes;
        g_hash_table_remove(enforcement->prepared, key);
    }
}

static gboolean forget_if_named(void *key, void *kept, void *enforcement)
{
    if (*(char *)key != ':')
        return false;
    ((struct enforcement *)enforcement)->prepared_bytes -= ((struct kept *)kept)->bytes;
    return true;
}

static void forget_names(struct enforcement *enforcement)
{
    if (enforcement->prepared && enforcement->has_named)
        g_hash_table_foreach_remove(enforcement->prepared, forget_if_named, enforcement);
    enforcement->has_named = false;
}

static void keep(struct enforcement *enforcement, const char *key, struct statement_prepared p)
{
    size_t bytes = ENTRY_BYTES + 2 * strlen(key) + p.len;

    forget(enforcement, key);
    if (enforcement->prepared_bytes + bytes > MAX_PREPARED_BYTES)
        return;
    struct kept *kept = g_new(struct kept, 1);
    *kept = (struct kept){{g_strdup(p.name),
                           g_memdup2(p.sql, p.len),
                           p.len,
                           {g_strdup(p.place.catalog), g_strdup(p.place.database)}},
                          enforcement->moves,
                          bytes};
    if (!enforcement->prepared)
        enforcement->prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, kept_free);
    g_hash_table_insert(enforcement->prepared, g_strdup(key), kept);
    enforcement->prepared_bytes += bytes;
    enforcement->has_named |= p.name != NULL;
}

static const struct statement_prepared *find_named(void *enforcement, const char *name)
{
    g_autofree char *key = key_of_name(name);
    const struct kept *kept = find(enforcement, key);

    return kept && strcmp(kept->prepared.name, name) == 0 ? &kept->prepared : NULL;
}

static void take_reading(struct client *c)
{
    const struct session_reading *reading = c->session.reading;
    struct enforcement *enforcement = &c->enforcement;

    if (!reading || enforcement->catalog)
        return;
    enforcement->catalog = g_strdup(reading->state.catalog);
    enforcement->database = g_strdup(reading->state.database);
    enforcement->place_asked = true;
}

/* A rule must not be dodged by a wrong guess. For the guards alone, a guess is better than none. */
static struct statement_place current_place(const struct client *c)
{
    const struct enforcement *enforcement = &c->enforcement;
    const struct session *session = &c->session;

    if (enforcement->catalog)
        return (struct statement_place){enforcement->catalog, enforcement->database};
    if (enforcement->ruleset->uses_places)
        return (struct statement_place){session->mysql ? "default_catalog" : NULL, NULL};
    return (struct statement_place){session->catalog ? session->catalog : "default_catalog",
                                    session->database};
}

static bool strings_may_be_plain(const struct client *c)
{
    const struct session_reading *reading = c->session.reading;

    if (!c->enforcement.ruleset->actions)
        return false;
    if (!reading)
        return true;
    if (c->session.mysql) /* it may have been prepared under another mode */
        return strstr(reading->state.sql_mode, "NO_BACKSLASH_ESCAPES") || c->command.execution;
    return g_ascii_strcasecmp(reading->state.dialect, "starrocks") != 0;
}

void name_scope_scan(struct client *c)
{
    struct command *cmd = &c->command;
    g_autofree char *key = cmd->execution ? key_of_argument(cmd) : NULL;
    const struct kept *kept = key ? find(&c->enforcement, key) : NULL;
    struct statement_place prepared_at = kept ? kept->prepared.place : (struct statement_place){0};

    take_reading(c);
    struct statement_request request = {
        .sql = cmd->sql,
        .len = cmd->sql_len,
        .as = cmd->code == WIRE_COM_QUERY ? STATEMENT_AS_TEXT
              : cmd->execution            ? STATEMENT_AS_EXECUTE
                                          : STATEMENT_AS_PREPARE,
        .place = current_place(c),
        .prepared_at = key && (!kept || kept->moves != c->enforcement.moves) ? &prepared_at : NULL,
        .mysql = c->session.mysql,
        .plain_strings = strings_may_be_plain(c),
        .fingerprints = c->enforcement.ruleset->uses_fingerprints,
        .find_prepared = find_named,
        .arg = &c->enforcement,
    };
    statement_scan(&cmd->statement, &request);
}

static bool reads_a_table(const struct statement *statement)
{
    for (size_t i = 0; i < statement->use_count; i++)
        if (statement->uses[i].kind == USE_QUERY && statement->uses[i].named &&
            statement->uses[i].works)
            return true;
    return false;
}

bool name_scope_needs_reading(const struct client *c, bool guarding)
{
    const struct command *cmd = &c->command;
    const struct statement *statement = &cmd->statement;
    const struct ruleset *ruleset = c->enforcement.ruleset;

    /* In a transaction StarRocks may refuse the question, so it is asked before BEGIN. */
    if (c->session.began)
        return false;
    if (ruleset->actions && !c->session.reading && statement->escapes_quotes)
        return true;
    if (c->enforcement.place_asked)
        return false;
    if (ruleset->uses_places)
        return statement->needs_place || cmd->statement.effects & STATEMENT_BEGINS;
    /* MySQL has no catalogs to start in, and the question would spoil FOUND_ROWS(). */
    return guarding && statement->needs_place && !c->session.mysql && reads_a_table(statement) &&
           !statement->uses_diagnostics;
}

struct table_name name_scope_table_name(const struct client *c, const struct statement_use *use)
{
    return (struct table_name){c->session.mysql ? NULL : use->catalog, use->database, use->table};
}

static void lose_place(struct enforcement *enforcement)
{
    g_clear_pointer(&enforcement->catalog, g_free);
    g_clear_pointer(&enforcement->database, g_free);
    enforcement->place_asked = false;
    enforcement->moves++;
}

static void note_named(struct client *c)
{
    const struct command *cmd = &c->command;
    const struct statement *statement = &cmd->statement;

    for (size_t i = 0; i < statement->prepared_count; i++) {
        const struct statement_prepared *p = &statement->prepared[i];
        g_autofree char *key = p->name ? key_of_name(p->name) : NULL;
        if (!key)
            forget_names(&c->enforcement);
        else if (p->sql && p->len && !cmd->error.code)
            keep(&c->enforcement, key, *p);
        else
            forget(&c->enforcement, key);
    }
}

void name_scope_finish(struct client *c)
{
    const struct command *cmd = &c->command;
    struct enforcement *enforcement = &c->enforcement;

    if (cmd->code == WIRE_COM_STMT_CLOSE) {
        g_autofree char *key = key_of_argument(cmd);
        forget(enforcement, key);
    } else if (cmd->code == WIRE_COM_CHANGE_USER) {
        lose_place(enforcement);
    } else if (!cmd->relayed) {
        return;
    } else if (cmd->code == WIRE_COM_STMT_PREPARE && !cmd->error.code) {
        g_autofree char *key = key_of_id(c->link.reply.statement_id);
        keep(enforcement, key,
             (struct statement_prepared){.place = {enforcement->catalog, enforcement->database}});
    } else if (cmd->code != WIRE_COM_STMT_PREPARE) {
        bool unseen =
            cmd->code == WIRE_COM_QUERY && c->link.reply.results > MAX(cmd->statement.count, 1);
        if (cmd->code == WIRE_COM_QUERY || cmd->code == WIRE_COM_STMT_EXECUTE)
            note_named(c);
        if (unseen || cmd->statement.moves)
            lose_place(enforcement);
    }
}

void name_scope_close(struct client *c)
{
    lose_place(&c->enforcement);
    g_clear_pointer(&c->enforcement.prepared, g_hash_table_destroy);
}
