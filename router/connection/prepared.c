#include "router/connection/prepared.h"

#include "router/connection/holdings.h"
#include "router/connection/name_scope.h"

#include <string.h>

enum {
    EXECUTION_MEMORY = 16 << 20, /* enough for the protocol's 65,535 parameters */
    OVERHEAD = 512,              /* of one statement, with the usual names of its place and state */
};

static const char no_memory[] = "there is no memory for the long data (memory.max_size)";

struct prepared {
    struct prepared_set *set;
    uint32_t id;
    size_t parameter_count;
    struct buf types;       /* as the client last bound them */
    bool backend_has_types; /* false if Kylin answered that execution */

    /* StarRocks answers long data with an error that no client expects. So it is kept here, and
     * sent with the other values. */
    struct buf *long_data; /* for each parameter, once any has some */
    const char *long_data_problem;

    uint64_t session_changes;     /* when it was prepared */
    char *meaning;                /* the state that its names and syntax were read in, if known */
    uint64_t moves;               /* likewise */
    struct statement_place place; /* owned */
    size_t sql_len;
    char sql[];
};

static size_t room_left(const struct client *c)
{
    size_t limit = (size_t)c->channel.shared->parts.settings->clients.max_packet_size;
    return limit - MIN(limit, c->prepared.bytes);
}

static size_t weight(const struct prepared *p)
{
    return p->sql_len + 2 * p->parameter_count;
}

static void drop_long_data(struct prepared *p)
{
    for (size_t i = 0; p->long_data && i < p->parameter_count; i++) {
        p->set->bytes -= sizeof *p->long_data + p->long_data[i].len;
        buf_free(&p->long_data[i]);
    }
    g_clear_pointer(&p->long_data, g_free);
    p->long_data_problem = NULL;
}

static void free_prepared(void *statement)
{
    struct prepared *p = statement;

    drop_long_data(p);
    p->set->bytes -= weight(p);
    p->set->overhead -= OVERHEAD;
    buf_free(&p->types);
    g_free((char *)p->place.catalog);
    g_free((char *)p->place.database);
    g_free(p->meaning);
    g_free(p);
}

void prepared_clear(struct client *c)
{
    g_clear_pointer(&c->prepared.by_id, g_hash_table_destroy);
}

/* The statement that a command's argument names, or NULL. */
static struct prepared *find_in(const struct client *c, struct wire_span argument)
{
    struct wire_reader r = wire_reader_of(argument);
    uint32_t id = (uint32_t)wire_get_int(&r, 4);

    return c->prepared.by_id && !r.bad ? g_hash_table_lookup(c->prepared.by_id, &id) : NULL;
}

static struct prepared *find(const struct client *c)
{
    return find_in(c, c->channel.command.argument);
}

static char *meaning_now(const struct session *session)
{
    if (!session->reading)
        return NULL;
    const struct session_state *state = &session->reading->state;
    return g_strdup_printf("%zu:%s%zu:%s%s %s %d", strlen(state->catalog), state->catalog,
                           strlen(state->database), state->database, state->sql_mode,
                           state->dialect, session->reading->ascii_only);
}

static void remember(struct client *c)
{
    const struct command *cmd = &c->channel.command;
    struct prepared *p = g_malloc(sizeof *p + cmd->sql_len);

    *p = (struct prepared){.set = &c->prepared,
                           .id = c->channel.link.reply.statement_id,
                           .parameter_count = c->channel.link.reply.parameter_count,
                           .types.limit = 2 * (size_t)c->channel.link.reply.parameter_count,
                           .session_changes = c->channel.session.changes,
                           .meaning = meaning_now(&c->channel.session),
                           .moves = c->scope.moves,
                           .sql_len = cmd->sql_len};
    memcpy(p->sql, cmd->sql, cmd->sql_len);
    if (c->scope.known)
        p->place = (struct statement_place){g_strdup(c->channel.session.catalog),
                                            g_strdup(c->channel.session.database)};
    if (!c->prepared.by_id)
        c->prepared.by_id = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, free_prepared);
    c->prepared.bytes += weight(p);
    c->prepared.overhead += OVERHEAD;
    g_hash_table_replace(c->prepared.by_id, &p->id, p);
}

bool prepared_admit(struct client *c)
{
    struct channel *ch = &c->channel;
    struct error why;

    if (ch->command.sql_len > room_left(c) ||
        (c->prepared.by_id && g_hash_table_size(c->prepared.by_id) >= PREPARED_MAX_STATEMENTS)) {
        channel_refuse(ch, ERROR_TOO_MANY_STATEMENTS,
                       "a connection may hold %d prepared statements, and "
                       "clients.max_packet_size of their text",
                       PREPARED_MAX_STATEMENTS);
        return false;
    }
    if (holdings_may_keep(c, OVERHEAD + ch->command.sql_len, &why))
        return true;
    verdict_miss(&ch->command.route.verdict, REASON_MEMORY_FULL,
                 "there is no memory for what the connection has prepared: %s", why.text);
    channel_refuse(ch, ERROR_OUT_OF_MEMORY, "%s", ch->command.route.verdict.detail.text);
    return false;
}

bool prepared_means_the_same(const struct client *c)
{
    if (!c->channel.command.execution)
        return true;
    struct prepared *p = c->channel.command.execution->statement;
    g_autofree char *meaning = meaning_now(&c->channel.session);

    if (!p->meaning && p->session_changes == c->channel.session.changes)
        p->meaning = g_strdup(meaning);
    return g_strcmp0(p->meaning, meaning) == 0;
}

static const char *keep_long_data(struct client *c, struct prepared *p)
{
    struct wire_reader r = wire_reader_of(c->channel.command.argument);

    wire_get_int(&r, 4);
    size_t index = wire_get_int(&r, 2);
    size_t slots = p->long_data ? 0 : p->parameter_count * sizeof *p->long_data;
    if (r.bad || index >= p->parameter_count)
        return "long data was sent for a parameter that does not exist";
    if (slots + wire_left(&r) > room_left(c))
        return "the long data is larger than clients.max_packet_size";
    if (!holdings_may_keep(c, slots + wire_left(&r), NULL))
        return no_memory;
    if (!p->long_data)
        p->long_data = g_malloc0(slots);

    struct buf *data = &p->long_data[index];
    size_t before = data->len;
    data->limit = SIZE_MAX / 2;
    buf_add(data, r.at, wire_left(&r));
    c->prepared.bytes += slots + data->len - before;
    return NULL;
}

/* Long data has no reply, so a problem waits for the execution. The data is of no use by then. */
static void spoil_long_data(struct prepared *p, const char *problem)
{
    drop_long_data(p);
    p->long_data_problem = problem;
}

enum client_event prepared_add_long_data(struct client *c)
{
    struct prepared *p = find(c);
    const char *problem = p && !p->long_data_problem ? keep_long_data(c, p) : NULL;

    if (problem)
        spoil_long_data(p, problem);
    return EVENT_FINISH;
}

enum client_event prepared_reset(struct client *c)
{
    struct prepared *p = find(c);

    if (p)
        drop_long_data(p);
    return EVENT_RELAY;
}

enum client_event prepared_close(struct client *c)
{
    struct prepared *p = find(c);

    if (p) {
        link_tell(&c->channel.link, WIRE_COM_STMT_CLOSE, c->channel.command.argument);
        g_hash_table_remove(c->prepared.by_id, &p->id);
    }
    return EVENT_FINISH;
}

static void keep_types(struct prepared *p, const struct wire_execute *execute)
{
    if (!execute->has_new_types)
        return;
    buf_clear(&p->types);
    buf_add(&p->types, execute->types.data, execute->types.len);
    p->backend_has_types = false;
}

/* A client does not send the types again, even if the execution that had them has failed. */
void prepared_skip(struct client *c, enum wire_command code, struct wire_span start)
{
    struct prepared *p = find_in(c, start);

    if (!p)
        return;
    spoil_long_data(p, code == WIRE_COM_STMT_LONG_DATA ? no_memory : NULL);
    if (code != WIRE_COM_STMT_EXECUTE)
        return;
    struct wire_execute execute = {.values = g_new0(struct wire_value, p->parameter_count),
                                   .count = p->parameter_count};
    wire_parse_execute(start, &execute);
    keep_types(p, &execute);
    g_free(execute.values);
}

static bool read_values(struct execution *e, struct wire_span argument)
{
    struct prepared *p = e->statement;
    size_t count = p->parameter_count;
    struct wire_value *values = arena_array(e->arena, count + 1, sizeof *values);
    struct sql_parameter *parameters = arena_array(e->arena, count + 1, sizeof *parameters);

    if (!values || !parameters)
        return false;
    for (size_t i = 0; p->long_data && i < count; i++) {
        values[i].sent_apart = p->long_data[i].data;
        values[i].bytes = wire_span_of(&p->long_data[i]);
    }
    e->wire =
        (struct wire_execute){.types = wire_span_of(&p->types), .values = values, .count = count};
    bool ok = wire_parse_execute(argument, &e->wire);
    keep_types(p, &e->wire);
    for (size_t i = 0; ok && i < count; i++)
        parameters[i] = wire_value_text(&values[i], e->arena);
    e->parameters = ok ? parameters : NULL;
    return ok;
}

enum client_event prepared_execute(struct client *c)
{
    struct command *cmd = &c->channel.command;
    struct prepared *p = find(c);

    if (!p) {
        channel_refuse(&c->channel, ERROR_UNKNOWN_STATEMENT, "no such prepared statement");
        return EVENT_FINISH;
    }
    cmd->kind = HISTORY_KIND_EXECUTE;
    cmd->sql = p->sql;
    cmd->sql_len = p->sql_len;
    struct arena *arena = arena_new(EXECUTION_MEMORY);
    struct execution *e = cmd->execution = arena_alloc(arena, sizeof *e);
    *e = (struct execution){.arena = arena,
                            .statement = p,
                            .prepared_at = p->moves != c->scope.moves ? &p->place : NULL};
    if (!read_values(e, cmd->argument) || p->long_data_problem) {
        bool full = p->long_data_problem == no_memory;
        if (full)
            verdict_miss(&cmd->route.verdict, REASON_MEMORY_FULL, "%s", no_memory);
        channel_refuse(&c->channel, full ? ERROR_OUT_OF_MEMORY : ERROR_BAD_ARGUMENTS, "%s",
                       p->long_data_problem ? p->long_data_problem
                                            : "the bound values are malformed");
        return EVENT_FINISH;
    }
    if (p->long_data || (p->parameter_count && !e->wire.has_new_types && !p->backend_has_types))
        wire_put_execute(command_rewrite(cmd), &e->wire);

    name_scope_scan(c);
    return EVENT_ROUTE;
}

void prepared_finish(struct client *c)
{
    const struct command *cmd = &c->channel.command;

    if (cmd->code == WIRE_COM_STMT_PREPARE && cmd->relayed && !cmd->error.code)
        remember(c);
    if (cmd->code == WIRE_COM_RESET_CONNECTION && c->channel.session.mysql && !cmd->error.code)
        prepared_clear(c); /* StarRocks keeps them */
    if (!cmd->execution)
        return;
    struct prepared *p = cmd->execution->statement;
    p->backend_has_types |= cmd->engine == HISTORY_ENGINE_STARROCKS && !cmd->error.code;
    drop_long_data(p);
    arena_free(cmd->execution->arena);
}
