#include "router/execute/views.h"

#include "router/runtime/held_records.h"
#include "router/runtime/policy_runtime.h"

enum {
    MAX_QUESTION = 8 * STATEMENT_MAX_NAME,
    MAX_COLUMNS = 4, /* of SHOW CREATE TABLE, whose second is the text */
};

static const int64_t patience = TABLE_CACHE_PATIENCE_MS * US_PER_MS;

struct walk {
    struct channel *ch;
    struct table_pass pass;
    struct statement_use unread; /* the first name to ask the client's connection about */
};

static struct policy_runtime *runtime_of(const struct channel *ch)
{
    return ch->shared->parts.policy_runtime;
}

static bool is_strict(const struct channel *ch)
{
    return ch->shared->parts.settings->history.durability == HISTORY_STRICT;
}

static char *question_about(const struct channel *ch, const struct statement_use *use)
{
    buf_auto_t sql = {.limit = MAX_QUESTION};

    buf_adds(&sql, "SHOW CREATE TABLE ");
    table_name_add(&sql, use, ch->session.mysql);
    return g_strdup(sql.data);
}

static struct definition look_up(void *arg, const struct statement_use *use)
{
    struct walk *w = arg;
    GHashTable *told = w->ch->command.views.told;
    g_autofree char *question = told ? question_about(w->ch, use) : NULL;
    const struct definition *answer = told ? g_hash_table_lookup(told, question) : NULL;

    if (answer)
        return definition_copy(*answer);
    struct definition definition =
        w->pass.cache ? table_cache_define(&w->pass, use) : (struct definition){0};
    /* An external catalog may hide from one account what it shows to another. */
    bool unread = definition.kind == DEFINITION_UNREADABLE ||
                  (definition.kind == DEFINITION_MISSING && definition_is_external(use->catalog));

    if (unread && !w->unread.named)
        w->unread = *use;
    return definition;
}

static void expand(struct walk *w)
{
    struct command *cmd = &w->ch->command;
    struct route_facts *facts = &cmd->route.facts;

    w->pass.cache = runtime_of(w->ch)->tables;
    w->pass.user = w->ch->user;
    w->pass.since = cmd->arrived;
    g_clear_pointer(&facts->tables, g_free);
    facts->access.use = NULL;
    expansion_make(&facts->views, &(struct expansion_request){.statement = &cmd->statement,
                                                              .mysql = w->ch->session.mysql,
                                                              .wary = w->pass.exact,
                                                              .look_up = look_up,
                                                              .arg = w});
}

static void stop_waiting(struct channel *ch)
{
    struct table_waiter *waiter = &ch->command.views.waiter;

    if (waiter->node.data)
        table_cache_stop_waiting(runtime_of(ch)->tables, waiter);
    waiter->node.data = NULL;
}

/* False while it waits. */
static bool await(struct walk *w)
{
    struct channel *ch = w->ch;
    struct command *cmd = &ch->command;
    int64_t now = clock_steady_us();

    if (!cmd->views.deadline) {
        cmd->views.deadline = now + patience;
        cmd->views.waiter = (struct table_waiter){.wake = channel_wake, .arg = ch};
    }
    w->pass.impatient = now >= cmd->views.deadline;
    w->pass.waiter = &cmd->views.waiter;
    expand(w);
    if (table_pass_waits(&w->pass)) {
        channel_wait(ch, patience / 4);
        return false;
    }
    stop_waiting(ch);
    channel_end_wait(ch);
    return true;
}

static struct definition read_answer(const struct channel *ch, const struct statement_use *use)
{
    const struct wire_reply *reply = &ch->link.reply;
    struct wire_span cells[MAX_COLUMNS];
    struct wire_result result;

    if (reply->failed)
        return definition_of_error(reply->error.code, reply->error.message);
    if (reply->rows != 1 || !channel_result(ch, &result) || result.column_count < 2 ||
        result.column_count > MAX_COLUMNS ||
        !wire_parse_text_row(result.first_row, cells, result.column_count) || !cells[1].len)
        return (struct definition){0};
    return definition_read((const char *)cells[1].data, cells[1].len,
                           (struct definition_source){.place = {use->catalog, use->database},
                                                      .mysql = ch->session.mysql,
                                                      .of_client = true});
}

static void free_definition(void *definition)
{
    definition_clear(definition);
    g_free(definition);
}

static void note_answer(struct channel *ch, struct definition definition)
{
    struct command *cmd = &ch->command;

    if (!cmd->views.told)
        cmd->views.told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_definition);
    g_hash_table_insert(cmd->views.told, question_about(ch, &cmd->views.asked),
                        g_memdup2(&definition, sizeof definition));
}

static void on_answer(struct channel *ch)
{
    note_answer(ch, read_answer(ch, &ch->command.views.asked));
}

/* In a transaction SYNC is refused, whatever the leader's state. */
static void on_synced(struct channel *ch)
{
    ch->command.route.facts.lacks_leader =
        ch->link.reply.failed && !ch->command.route.in.session.in_transaction;
}

/* A frontend runs these by its own copy of the definitions, and sends others to the leader. */
static bool stays_on_frontend(const struct statement *statement)
{
    for (size_t i = 0; i < statement->use_count; i++) {
        enum use_kind kind = statement->uses[i].kind;
        if (kind != USE_QUERY && kind != USE_SESSION && kind != USE_SHOW)
            return false;
    }
    return true;
}

bool views_fetch(struct channel *ch)
{
    struct command *cmd = &ch->command;
    struct walk w = {.ch = ch, .pass.exact = true};
    /* Asked every time, so that the health checks are watching before the answer matters. */
    bool sync_hangs =
        !ch->session.mysql && ch->link.frontend && frontend_sync_hangs(ch->link.frontend);

    if (!await(&w))
        return false;
    if (!w.unread.named) {
        route_learn(&cmd->route, FACT_VIEWS);
        return true;
    }
    if (!ch->session.mysql && !cmd->views.tried_sync) {
        cmd->views.tried_sync = true;
        if (!sync_hangs) {
            channel_query(ch, "SYNC", on_synced);
            return true;
        }
        cmd->route.facts.lacks_leader = true;
    }
    g_autofree char *question = question_about(ch, &w.unread);
    cmd->views.asked = w.unread; /* its names last until the next pass */
    if (cmd->route.facts.lacks_leader && !stays_on_frontend(&cmd->statement))
        note_answer(ch, (struct definition){0});
    else
        channel_query(ch, question, on_answer);
    return true;
}

bool views_fetch_recent(struct channel *ch)
{
    if (!await(&(struct walk){.ch = ch}))
        return false;
    route_learn(&ch->command.route, FACT_RECENT_VIEWS);
    return true;
}

static bool lacks_views(const struct channel *ch)
{
    const struct route *route = &ch->command.route;

    return route->in.statement && runtime_of(ch)->tables && !route_knows_views(route);
}

void views_peek(struct channel *ch)
{
    struct walk w = {.ch = ch};

    if (!lacks_views(ch))
        return;
    expand(&w);
    if (!w.pass.lacking)
        route_learn(&ch->command.route, FACT_RECENT_VIEWS);
}

bool views_start_for_record(struct channel *ch)
{
    if (lacks_views(ch) && is_strict(ch) && !ch->command.route.facts.cancelled)
        return views_fetch_recent(ch);
    views_peek(ch);
    return true;
}

uint64_t views_record(struct channel *ch, const struct history_entry *entry)
{
    buf_auto_t beneath = {.limit = HISTORY_SQL_LIMIT};

    expansion_list_beneath(&ch->command.route.facts.views, &beneath);
    struct history_entry whole = *entry;
    whole.beneath = beneath.data;
    if (!lacks_views(ch) || is_strict(ch))
        return history_record(ch->shared->parts.history, &whole);
    held_records_add(runtime_of(ch)->held, &whole, ch->session.mysql);
    return 0;
}

void views_finish(struct channel *ch)
{
    struct command *cmd = &ch->command;

    stop_waiting(ch);
    expansion_clear(&cmd->route.facts.views);
    g_clear_pointer(&cmd->views.told, g_hash_table_unref);
}
