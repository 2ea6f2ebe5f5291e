#include "router/connection/prepared.h"

#include "backends/starrocks/freshness/monitor.h"
#include "parser/wire/execute.h"
#include "router/connection/client.h"
#include "router/connection/route.h"

#include <stdlib.h>
#include <string.h>

enum {
    EXECUTION_MEMORY = 16 << 20, /* enough for the protocol's 65,535 parameters */
};

struct prepared {
    uint32_t id;
    size_t parameter_count;
    struct buf types;       /* as the client last bound them */
    bool backend_has_types; /* false if Kylin answered that execution */

    /* StarRocks answers long data with an error that no client expects. So it is kept here, and
     * sent with the other values. */
    struct buf *long_data; /* for each parameter, once any has some */
    const char *long_data_problem;

    uint64_t session_changes; /* when it was prepared */
    char *meaning;            /* the state that its names and syntax were read in, if known */
    size_t sql_len;
    char sql[];
};

struct prepared_set {
    GHashTable *by_id;
    size_t bytes; /* held for all of them; at most clients.max_packet_size */
};

struct execution {
    struct arena *arena; /* holds this too */
    struct prepared *statement;
    struct wire_execute wire;
    struct sql_parameter *parameters; /* NULL if the values cannot be read */
};

static size_t room_left(const struct client *c)
{
    size_t limit = (size_t)c->shared->parts.settings->clients.max_packet_size;
    return limit - MIN(limit, c->prepared ? c->prepared->bytes : 0);
}

static size_t weight(const struct prepared *p)
{
    return p->sql_len + 2 * p->parameter_count;
}

static void drop_long_data(struct prepared_set *set, struct prepared *p)
{
    for (size_t i = 0; p->long_data && i < p->parameter_count; i++) {
        set->bytes -= sizeof *p->long_data + p->long_data[i].len;
        buf_free(&p->long_data[i]);
    }
    free(p->long_data);
    p->long_data = NULL;
    p->long_data_problem = NULL;
}

static gboolean discard(void *id, void *statement, void *set)
{
    struct prepared *p = statement;
    (void)id;

    drop_long_data(set, p);
    ((struct prepared_set *)set)->bytes -= weight(p);
    buf_free(&p->types);
    g_free(p->meaning);
    free(p);
    return true;
}

static void forget(struct prepared_set *set, uint32_t id)
{
    void *statement;

    if (g_hash_table_steal_extended(set->by_id, &id, NULL, &statement))
        discard(NULL, statement, set);
}

void prepared_clear(struct client *c)
{
    if (!c->prepared)
        return;
    g_hash_table_foreach_remove(c->prepared->by_id, discard, c->prepared);
    g_hash_table_destroy(c->prepared->by_id);
    g_free(c->prepared);
    c->prepared = NULL;
}

/* The statement that the command names, or NULL. */
static struct prepared *find(const struct client *c)
{
    struct wire_reader r = wire_reader_of(c->command.argument);
    uint32_t id = (uint32_t)wire_get_int(&r, 4);

    return c->prepared && !r.bad ? g_hash_table_lookup(c->prepared->by_id, &id) : NULL;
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
    const struct command *cmd = &c->command;
    struct prepared *p = malloc(sizeof *p + cmd->sql_len);

    if (!p) /* its executions will be refused */
        return;
    *p = (struct prepared){.id = c->link.reply.statement_id,
                           .parameter_count = c->link.reply.parameter_count,
                           .types.limit = 2 * (size_t)c->link.reply.parameter_count,
                           .session_changes = c->session.changes,
                           .meaning = meaning_now(&c->session),
                           .sql_len = cmd->sql_len};
    memcpy(p->sql, cmd->sql, cmd->sql_len);
    if (!c->prepared) {
        c->prepared = g_new0(struct prepared_set, 1);
        c->prepared->by_id = g_hash_table_new(g_int_hash, g_int_equal);
    }
    forget(c->prepared, p->id);
    c->prepared->bytes += weight(p);
    g_hash_table_insert(c->prepared->by_id, &p->id, p);
}

static bool is_candidate(const struct client *c)
{
    const struct command *cmd = &c->command;
    struct monitor *monitor = c->shared->parts.monitor;

    if (!monitor || session_in_transaction(&c->session) || cmd->statement.kind != STATEMENT_QUERY)
        return false;
    struct sources *sources = monitor_sources(monitor);
    bool candidate = sources && plan_is_candidate(sources, cmd->sql, cmd->sql_len);
    sources_unref(sources);
    return candidate;
}

void prepared_prepare(struct client *c)
{
    if (c->command.sql_len > room_left(c) ||
        (c->prepared && g_hash_table_size(c->prepared->by_id) >= PREPARED_MAX_STATEMENTS))
        command_refuse(c, ERROR_TOO_MANY_STATEMENTS,
                       "a connection may hold %d prepared statements, and "
                       "clients.max_packet_size of their text",
                       PREPARED_MAX_STATEMENTS);
    else if (is_candidate(c))
        session_read(c, command_relay);
    else
        command_relay(c);
}

bool prepared_means_the_same(const struct client *c)
{
    if (!c->command.execution)
        return true;
    struct prepared *p = c->command.execution->statement;
    char *meaning = meaning_now(&c->session);

    if (!p->meaning && p->session_changes == c->session.changes)
        p->meaning = g_strdup(meaning);
    bool same = g_strcmp0(p->meaning, meaning) == 0;
    g_free(meaning);
    return same;
}

static const char *keep_long_data(struct client *c, struct prepared *p)
{
    struct wire_reader r = wire_reader_of(c->command.argument);

    wire_get_int(&r, 4);
    size_t index = wire_get_int(&r, 2);
    size_t slots = p->long_data ? 0 : p->parameter_count * sizeof *p->long_data;
    if (r.bad || index >= p->parameter_count)
        return "long data was sent for a parameter that does not exist";
    if (slots + wire_left(&r) > room_left(c))
        return "the long data is larger than clients.max_packet_size";
    if (!p->long_data && !(p->long_data = calloc(1, slots)))
        return "out of memory";

    struct buf *data = &p->long_data[index];
    size_t before = data->len;
    data->limit = SIZE_MAX / 2;
    buf_add(data, r.at, wire_left(&r));
    c->prepared->bytes += slots + data->len - before;
    return data->failed ? "out of memory" : NULL;
}

/* This command has no reply, so a problem waits for the execution. */
void prepared_add_long_data(struct client *c)
{
    struct prepared *p = find(c);

    if (p && !p->long_data_problem)
        p->long_data_problem = keep_long_data(c, p);
    command_finish(c);
}

void prepared_reset(struct client *c)
{
    struct prepared *p = find(c);

    if (p)
        drop_long_data(c->prepared, p);
    command_relay(c);
}

void prepared_close(struct client *c)
{
    struct prepared *p = find(c);

    if (p) {
        link_tell(&c->link, WIRE_COM_STMT_CLOSE, c->command.argument);
        forget(c->prepared, p->id);
    }
    command_finish(c);
}

static struct execution *execution_new(struct prepared *p)
{
    struct arena *arena = arena_new(EXECUTION_MEMORY);
    struct execution *e = arena ? arena_alloc(arena, sizeof *e) : NULL;

    if (!e) {
        arena_free(arena);
        return NULL;
    }
    *e = (struct execution){.arena = arena, .statement = p};
    return e;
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
    if (e->wire.has_new_types) {
        buf_clear(&p->types);
        buf_add(&p->types, e->wire.types.data, e->wire.types.len);
        p->backend_has_types = false;
    }
    for (size_t i = 0; ok && i < count; i++)
        parameters[i] = wire_value_text(&values[i], e->arena);
    e->parameters = ok ? parameters : NULL;
    return ok;
}

void prepared_execute(struct client *c)
{
    struct command *cmd = &c->command;
    struct prepared *p = find(c);

    if (!p) {
        command_refuse(c, ERROR_UNKNOWN_STATEMENT, "no such prepared statement");
        return;
    }
    cmd->kind = HISTORY_KIND_EXECUTE;
    cmd->sql = p->sql;
    cmd->sql_len = p->sql_len;
    struct execution *e = cmd->execution = execution_new(p);
    if (!e) {
        client_fail(c, ERROR_OUT_OF_MEMORY, "out of memory");
        return;
    }
    if (!read_values(e, cmd->argument) || p->long_data_problem) {
        command_refuse(c, ERROR_BAD_ARGUMENTS, "%s",
                       p->long_data_problem ? p->long_data_problem
                                            : "the bound values are malformed");
        return;
    }
    if (p->long_data || (p->parameter_count && !e->wire.has_new_types && !p->backend_has_types))
        wire_put_execute(command_rewrite(c), &e->wire);

    enforcement_scan(c);
    route_start(c);
}

void prepared_finish(struct client *c)
{
    const struct command *cmd = &c->command;

    if (cmd->code == WIRE_COM_STMT_PREPARE && cmd->relayed && !cmd->error.code)
        remember(c);
    if (!cmd->execution)
        return;
    struct prepared *p = cmd->execution->statement;
    p->backend_has_types |= cmd->engine == HISTORY_ENGINE_STARROCKS && !cmd->error.code;
    drop_long_data(c->prepared, p);
    arena_free(cmd->execution->arena);
}

const struct sql_parameter *prepared_parameters(const struct client *c, size_t *count)
{
    const struct execution *e = c->command.execution;

    *count = e && e->parameters ? e->wire.count : 0;
    return *count ? e->parameters : NULL;
}

bool prepared_wants_cursor(const struct client *c)
{
    /* StarRocks ignores the request. */
    return c->command.execution && c->command.execution->wire.flags && c->session.mysql;
}

void prepared_put_execute(const struct client *c, uint32_t statement_id, struct buf *out)
{
    struct wire_execute execute = c->command.execution->wire;

    execute.statement_id = statement_id;
    execute.flags = 0;
    wire_put_execute(out, &execute);
}

void prepared_put_picked(const struct client *c, uint32_t statement_id, const size_t *picks,
                         size_t count, struct buf *out)
{
    const struct wire_execute *bound = &c->command.execution->wire;
    struct wire_value *values = g_new(struct wire_value, count);
    uint8_t *types = g_new(uint8_t, 2 * count);

    for (size_t i = 0; i < count; i++) {
        values[i] = bound->values[picks[i]];
        memcpy(types + 2 * i, bound->types.data + 2 * picks[i], 2);
    }
    wire_put_execute(out, &(struct wire_execute){.statement_id = statement_id,
                                                 .types = {types, 2 * count},
                                                 .values = values,
                                                 .count = count});
    g_free(types);
    g_free(values);
}
